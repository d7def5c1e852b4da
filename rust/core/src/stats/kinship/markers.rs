//! Genotypes as bits, and what two individuals share.
//!
//! A locus with two alleles is one marker, and a locus with more is a marker for each. A marker scores
//! 0, 1 or 2 for none, some or all of a call's copies, which for diploids is the dosage.

use super::counts::Counts;
use crate::data::Genotypes;
use crate::data::genotypes::ploidies;
use crate::simd::{Integers, Isa, with_integers};
use crate::stats::dropout::Dropout;
use crate::{Monitor, Result};

/// About this many markers, from evenly spaced loci, are compared. Kinship then has an error of about 0.01.
const MAX_MARKERS: usize = 8192;
/// Likelihoods need more, since two individuals at 0.5x both have reads at a sixth of them.
const MAX_UNCERTAIN_MARKERS: usize = 8 * MAX_MARKERS;
/// But their number times the square of the individuals is held to this, which takes a few seconds.
const MAX_UNCERTAIN_WORK: usize = 1 << 35;
/// The words of markers that a glance takes in.
pub const GLANCE_WORDS: usize = 8;
/// Linkage is measured by the variance among this many runs of loci.
const BLOCKS: usize = 8;
/// Standard deviations by which heterozygotes must exceed one half for a locus to be hidden.
const MIN_EXCESS_Z: f64 = 4.0;

/// Up to sixty-four markers of one individual.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Bits {
    called: u64,
    some: u64,
    all: u64,
}

impl Bits {
    #[inline(always)]
    fn heterozygous(self) -> u64 {
        self.some & !self.all
    }

    /// The called markers that are homozygous, those that are heterozygous, and the markers with the allele.
    pub fn planes(self) -> [u64; 3] {
        [self.called & !self.heterozygous(), self.called & self.heterozygous(), self.some]
    }

    pub fn is_heterozygous(self) -> bool {
        self.heterozygous() != 0
    }
}

/// Numbers of whole loci, among those called in both of two individuals.
#[derive(Clone, Copy)]
pub struct Mismatches {
    pub shared: f64,
    pub different: f64,
}

impl Mismatches {
    pub fn rate(&self) -> f64 {
        self.different / self.shared
    }
}

/// By what factor linkage, and the several alleles of a locus, raise the variance of two counts.
#[derive(Clone, Copy)]
pub struct Inflation {
    pub excess: f64,
    pub mismatches: f64,
}

pub struct Markers {
    individuals: Vec<Vec<Bits>>,
    /// Each locus's word, and its bits there. No locus spans two words.
    loci: Vec<(usize, u64)>,
    /// In each word, the highest bit of each locus.
    last_bits: Vec<u64>,
    pub is_diploid: Vec<bool>,
    /// The mean squared difference, per marker, between two random individuals.
    pub typical: f64,
    /// If the markers are the likeliest genotypes, and comparisons allow for that.
    dropouts: Option<Vec<Dropout>>,
    pub isa: Isa,
}

impl Markers {
    pub fn sample(genotypes: &Genotypes, monitor: &Monitor) -> Result<Self> {
        let isa = Isa::chosen()?;
        with_integers!(isa, |simd| simd.run(
            #[inline(always)]
            || Self::sample_with(isa, genotypes, monitor)
        ))
    }

    #[inline(always)]
    fn sample_with(isa: Isa, genotypes: &Genotypes, monitor: &Monitor) -> Result<Self> {
        let n = genotypes.n_individuals();
        let width = |locus| match genotypes.n_alleles(locus) {
            0..=2 => 1,
            alleles => alleles.min(64),
        };
        let available: usize = (0..genotypes.n_loci()).map(width).sum();
        let most = if genotypes.has_likelihoods() {
            (MAX_UNCERTAIN_WORK / (n * n)).clamp(MAX_MARKERS, MAX_UNCERTAIN_MARKERS)
        } else {
            MAX_MARKERS
        };
        let mut individuals = vec![Vec::<Bits>::new(); n];
        let (mut loci, mut last_bits) = (Vec::new(), Vec::<u64>::new());
        let (mut balance, mut next_bit, mut n_markers, mut spread) = (vec![0i64; n], 64, 0, 0.0);
        let mut word = [(); 3].map(|()| vec![0; n]);
        let mut store = |word: &mut [Vec<u64>; 3]| {
            for (i, words) in individuals.iter_mut().enumerate() {
                let [called, some, all] = word.each_mut().map(|plane| std::mem::take(&mut plane[i]));
                words.push(Bits { called, some, all });
            }
        };
        for locus in (0..genotypes.n_loci()).step_by(available.div_ceil(most).max(1)) {
            monitor.check()?;
            let counts = genotypes.allele_counts(locus);
            let ploidies = ploidies(&counts, n);
            for (balance, &ploidy) in balance.iter_mut().zip(&ploidies) {
                *balance += i64::from(ploidy == 2) - i64::from(ploidy != 2 && ploidy != 0);
            }
            if next_bit + width(locus) > 64 {
                if !last_bits.is_empty() {
                    store(&mut word);
                }
                last_bits.push(0);
                next_bit = 0;
            }
            let index = last_bits.len() - 1;
            loci.push((index, u64::MAX >> (64 - width(locus)) << next_bit));
            last_bits[index] |= 1 << (next_bit + width(locus) - 1);
            for row in counts.chunks(n).rev().take(width(locus)) {
                spread += set_marker(&mut word, next_bit, row, &ploidies);
                next_bit += 1;
                n_markers += 1;
            }
        }
        if !last_bits.is_empty() {
            store(&mut word);
        }
        Ok(Self {
            individuals,
            loci,
            last_bits,
            is_diploid: balance.iter().map(|&b| b > 0).collect(),
            typical: spread / f64::from(n_markers.max(1)),
            dropouts: None,
            isa,
        })
    }

    /// From now on, counts are those that the true genotypes would give. Mismatches stay as they are seen.
    pub fn allow_for(&mut self, dropouts: Vec<Dropout>) {
        let (mut called, mut lost) = (0.0, 0.0);
        for (i, dropout) in dropouts.iter().enumerate() {
            let seen = self.compare(i, i);
            called += seen.shared;
            lost += dropout.chances[0] * (seen.shared - seen.both_heterozygous)
                - (1.0 - dropout.chances[1]) * seen.both_heterozygous;
        }
        // A heterozygote that seems homozygous is off by one.
        self.typical -= 2.0 * lost / f64::max(called, 1.0);
        self.dropouts = Some(dropouts);
    }

    /// Whether the counts are taken as they are.
    pub fn are_calls(&self) -> bool {
        self.dropouts.is_none()
    }

    pub fn n_individuals(&self) -> usize {
        self.individuals.len()
    }

    pub fn n_loci(&self) -> usize {
        self.loci.len()
    }

    pub fn n_words(&self) -> usize {
        self.last_bits.len()
    }

    pub fn genotype(&self, i: usize) -> &[Bits] {
        &self.individuals[i]
    }

    /// The markers of `i` at each locus, if it is called there.
    pub fn calls(&self, i: usize) -> impl Iterator<Item = Option<Bits>> {
        self.loci.iter().map(move |&(word, mask)| {
            let Bits { called, some, all } = self.individuals[i][word];
            (called & mask != 0).then_some(Bits { called: mask, some: some & mask, all: all & mask })
        })
    }

    /// Whether `i` has an allele that `j` lacks, at a locus that is called in both.
    pub fn has_other_allele(&self, i: usize, j: usize) -> bool {
        let mut words = self.individuals[i].iter().zip(&self.individuals[j]);
        words.any(|(a, b)| ((a.some & !b.some) | (b.all & !a.all)) & a.called & b.called != 0)
    }

    pub fn n_called(&self, i: usize) -> u32 {
        self.individuals[i].iter().map(|bits| bits.called.count_ones()).sum()
    }

    /// The squared distance between two random individuals, at as many markers as `counts` has.
    pub fn typical(&self, counts: &Counts) -> f64 {
        self.typical * counts.shared
    }

    /// The squared distance as a share of that between two random individuals.
    pub fn distance(&self, counts: &Counts) -> f64 {
        counts.squared().max(0.0) / self.typical(counts).max(f64::MIN_POSITIVE)
    }

    pub fn compare(&self, i: usize, j: usize) -> Counts {
        self.counts([i, j], &self.individuals[i])
    }

    /// As `compare`, at the first 512 markers only.
    pub fn glance(&self, i: usize, j: usize) -> Counts {
        let words = self.n_words().min(GLANCE_WORDS);
        self.counts([i, j], &self.individuals[i][..words])
    }

    pub fn mismatches(&self, i: usize, j: usize) -> Mismatches {
        self.locus_counts(&self.individuals[i], &self.individuals[j])
    }

    /// `first` is all or a part of the markers of `i`.
    fn counts(&self, [i, j]: [usize; 2], first: &[Bits]) -> Counts {
        let second = &self.individuals[j];
        // `run` lets the compiler use the CPU's bit-count instruction.
        let sums = with_integers!(self.isa, |simd| simd.run(
            #[inline(always)]
            || {
                let mut sums = [0; 5];
                for (a, b) in first.iter().zip(second) {
                    let both = a.called & b.called;
                    sums[0] += both.count_ones();
                    sums[1] += (a.heterozygous() & both).count_ones();
                    sums[2] += (b.heterozygous() & both).count_ones();
                    sums[3] += (a.heterozygous() & b.heterozygous() & both).count_ones();
                    sums[4] += ((a.some ^ b.some) & (a.all ^ b.all) & both).count_ones();
                }
                sums
            }
        ));
        self.counts_from([i, j], sums)
    }

    /// From the markers that are called in both, heterozygous in each and in both, and opposite homozygotes.
    #[inline(always)]
    pub fn counts_from(&self, [i, j]: [usize; 2], sums: [u32; 5]) -> Counts {
        match &self.dropouts {
            Some(dropouts) => Counts::of_likeliest(sums.map(f64::from), [&dropouts[i], &dropouts[j]]),
            None => Counts::of_calls(sums.map(f64::from)),
        }
    }

    fn locus_counts(&self, first: &[Bits], second: &[Bits]) -> Mismatches {
        let (mut shared, mut different) = (0, 0);
        for ((a, b), &last) in first.iter().zip(second).zip(&self.last_bits) {
            let both = a.called & b.called;
            let unlike = ((a.some ^ b.some) | (a.all ^ b.all)) & both;
            // Adding ones carries any difference among a locus's lower bits into its highest.
            let carried = (unlike & !last).wrapping_add(!last);
            shared += (both & last).count_ones();
            different += ((carried | unlike) & last).count_ones();
        }
        Mismatches { shared: shared.into(), different: different.into() }
    }

    /// Compares the variance among runs of neighbouring loci with the binomial one, over some `pairs`.
    pub fn inflation(&self, pairs: &[[usize; 2]]) -> Inflation {
        let mut masks = vec![vec![0; self.last_bits.len()]; BLOCKS.min(self.loci.len())];
        let n_blocks = masks.len();
        for (locus, &(word, bits)) in self.loci.iter().enumerate() {
            masks[locus * n_blocks / self.loci.len()][word] |= bits;
        }
        let (mut excess, mut mismatches) = ([0.0; 2], [0.0; 2]);
        for &[i, j] in pairs {
            let (mut excesses, mut differences) = (Vec::new(), Vec::new());
            for mask in &masks {
                let masked = |(bits, mask): (&Bits, &u64)| Bits { called: bits.called & mask, ..*bits };
                let block: Vec<Bits> = self.individuals[i].iter().zip(mask).map(masked).collect();
                let counts = self.counts([i, j], &block);
                let loci = self.locus_counts(&block, &self.individuals[j]);
                excesses.push((counts.excess, loci.shared));
                differences.push((loci.different, loci.shared));
            }
            let loci = self.mismatches(i, j);
            excess[0] += variance_of_sum(&excesses);
            excess[1] += self.compare(i, j).marker_variance;
            mismatches[0] += variance_of_sum(&differences);
            mismatches[1] += loci.different * (1.0 - loci.different / loci.shared.max(1.0));
        }
        let ratio = |[found, binomial]: [f64; 2]| (found / binomial.max(1.0)).max(1.0);
        Inflation { excess: ratio(excess), mismatches: ratio(mismatches) }
    }

    /// For each locus, whether clearly over half of `diploids` are heterozygous for one allele. No mixture of
    /// populations gives that, but paralogs do, and they make everybody look related.
    pub fn fixed_heterozygotes(&self, diploids: &[usize]) -> Vec<bool> {
        let mut tallies = vec![[[0u32; 64]; 2]; self.last_bits.len()];
        with_integers!(self.isa, |simd| simd.run(
            #[inline(always)]
            || {
                for &i in diploids {
                    for (bits, [called, heterozygous]) in self.individuals[i].iter().zip(&mut tallies) {
                        for bit in 0..64 {
                            called[bit] += (bits.called >> bit & 1) as u32;
                            heterozygous[bit] += (bits.heterozygous() >> bit & 1) as u32;
                        }
                    }
                }
            }
        ));
        let in_excess = |[called, heterozygous]: &[[u32; 64]; 2]| {
            let is_fixed = |&bit: &usize| {
                let n = f64::from(called[bit]);
                2.0 * f64::from(heterozygous[bit]) - n > MIN_EXCESS_Z * n.sqrt()
            };
            (0..64).filter(is_fixed).fold(0, |mask, bit| mask | 1 << bit)
        };
        let fixed: Vec<u64> = tallies.iter().map(in_excess).collect();
        self.loci.iter().map(|&(word, bits)| fixed[word] & bits != 0).collect()
    }

    pub fn hide(&mut self, is_hidden: &[bool]) {
        for (&(word, bits), _) in self.loci.iter().zip(is_hidden).filter(|&(_, &is_hidden)| is_hidden) {
            self.individuals.iter_mut().for_each(|words| words[word].called &= !bits);
        }
    }
}

/// Sets one marker for everybody, and returns its mean squared difference between two random individuals.
/// `word` has each field of their [`Bits`].
#[inline(always)]
fn set_marker(word: &mut [Vec<u64>; 3], bit: usize, copies: &[u8], ploidies: &[u32]) -> f64 {
    #[inline(always)]
    fn set(plane: &mut [u64], bit: usize, flags: impl Iterator<Item = bool>) -> u64 {
        let mut count = 0;
        for (bits, flag) in plane.iter_mut().zip(flags) {
            *bits |= u64::from(flag) << bit;
            count += u64::from(flag);
        }
        count
    }
    let called = set(&mut word[0], bit, ploidies.iter().map(|&ploidy| ploidy > 0));
    let some = set(&mut word[1], bit, copies.iter().map(|&copies| copies > 0));
    let has_all = |(&copies, &ploidy): (&u8, &u32)| (copies > 0) & (u32::from(copies) == ploidy);
    let all = set(&mut word[2], bit, copies.iter().zip(ploidies).map(has_all));
    let (sum, squares) = (some + all, some + 3 * all);
    2.0 * (called * squares - sum * sum) as f64 / (called * called).max(1) as f64
}

/// The variance of a sum, from the (sum, number of loci) of each of its blocks.
fn variance_of_sum(blocks: &[(f64, f64)]) -> f64 {
    let (sum, loci) = blocks.iter().fold((0.0, 0.0), |total, block| (total.0 + block.0, total.1 + block.1));
    let mean = sum / f64::max(loci, 1.0);
    let squares: f64 = blocks.iter().map(|(sum, loci)| (sum - mean * loci).powi(2)).sum();
    squares * blocks.len() as f64 / (blocks.len().max(2) - 1) as f64
}
