//! The numerators and denominators of Fst.
//!
//! Pairs of populations are in the order (0, 1), (0, 2) ... (1, 2) ...

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use nalgebra::DMatrix;

use super::{Locus, Populations, without_errors};
use crate::stats::GroupCounts;
use crate::{Error, Monitor, Result};

/// Loci whose terms go into one matrix product. For hundreds of populations, they fit the cache.
const BATCH_LOCI: usize = 128;

/// The columns of two matrices, of which the first is to be multiplied by the second's transpose.
#[derive(Default)]
struct Factors {
    left: Vec<f64>,
    right: Vec<f64>,
}

impl Factors {
    fn push(&mut self, left: f64, right: f64) {
        self.left.push(left);
        self.right.push(right);
    }

    fn add_product_to(self, sum: &mut DMatrix<f64>) {
        let n = sum.nrows();
        let [left, right] = [&self.left, &self.right]
            .map(|values| MatRef::from_column_major_slice(values, n, values.len() / n));
        let sum = MatMut::from_column_major_slice_mut(sum.as_mut_slice(), n, n);
        matmul(sum, Accum::Add, left, right.transpose(), 1.0, Par::Seq);
    }
}

impl Populations {
    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        let n = self.n_groups();
        (0..n).flat_map(move |first| (first + 1..n).map(move |second| (first, second)))
    }

    /// For each block and pair, Hudson's numerator and denominator: the diversity between the two less their
    /// mean diversity within, and that between, summed over the loci at which both have a diversity.
    ///
    /// Within a population that `is_inbred`, only copies of different individuals are compared.
    pub fn hudson(&self, is_inbred: &[bool], monitor: &Monitor) -> Result<Vec<Vec<[f64; 2]>>> {
        let n = self.n_groups();
        Error::require(is_inbred.len() == n, "a flag is needed for each population")?;
        self.each_block(|loci| {
            // Each is half of its sum. Its transpose is the other half.
            let (mut within, mut between) = (DMatrix::zeros(n, n), DMatrix::zeros(n, n));
            for batch in loci.chunks(BATCH_LOCI) {
                let mut factors = [Factors::default(), Factors::default()];
                self.each_locus(batch, monitor, |locus| Self::push_factors(locus, is_inbred, &mut factors))?;
                let [of_within, of_between] = factors;
                of_within.add_product_to(&mut within);
                of_between.add_product_to(&mut between);
            }
            let terms = |(a, b)| {
                let denominator = between[(a, b)] + between[(b, a)];
                [denominator - within[(a, b)] - within[(b, a)], denominator]
            };
            Ok(self.pairs().map(terms).collect())
        })
    }

    fn push_factors(locus: &Locus, is_inbred: &[bool], [within, between]: &mut [Factors; 2]) {
        let counts = &locus.counts;
        let first = within.right.len();
        for (group, &is_inbred) in is_inbred.iter().enumerate() {
            let diversity = match is_inbred {
                true => locus.diversity_among_members(group),
                false => locus.diversity_among_copies(group),
            };
            within.push(diversity.unwrap_or(0.0) / 2.0, f64::from(diversity.is_some()));
        }
        let are_used = &within.right[first..];
        // A SNP's second allele gives the transpose of what its first gives.
        let n_alleles = counts.alleles().len();
        let (n_needed, weight) = if n_alleles == 2 { (1, 1.0) } else { (n_alleles, 0.5) };
        for copies in counts.alleles().take(n_needed) {
            for (group, &is_used) in are_used.iter().enumerate() {
                let seen = f64::from(copies[group]) / f64::from(counts.groups[group].copies.max(1));
                let frequency = seen + (seen - 0.5) * (1.0 / locus.fidelities[group] - 1.0);
                between.push(is_used * weight * frequency, is_used * (1.0 - frequency));
            }
        }
    }

    /// For each block and pair, a and a + b + c of Weir & Cockerham (1984).
    pub fn weir_cockerham(&self, monitor: &Monitor) -> Result<Vec<Vec<[f64; 2]>>> {
        self.each_block(|loci| {
            let mut sums = vec![[0.0; 2]; self.pairs().count()];
            self.each_locus(loci, monitor, |locus| {
                let samples = samples(&locus.counts);
                for (sum, (first, second)) in sums.iter_mut().zip(self.pairs()) {
                    let [a, b, c] = self.components(locus, &samples, &[first, second]);
                    *sum = [sum[0] + a, sum[1] + a + b + c];
                }
            })?;
            Ok(sums)
        })
    }

    /// For each block, their a, b and c among all the populations.
    pub fn variance_components(&self, monitor: &Monitor) -> Result<Vec<[f64; 3]>> {
        let groups: Vec<usize> = (0..self.n_groups()).collect();
        self.each_block(|loci| {
            let mut sums = [0.0; 3];
            self.each_locus(loci, monitor, |locus| {
                let terms = self.components(locus, &samples(&locus.counts), &groups);
                sums = [0, 1, 2].map(|at| sums[at] + terms[at]);
            })?;
            Ok(sums)
        })
    }

    /// Missed heterozygotes only move variance from c to b, so it is moved back. Errors shrink a and swell b + c.
    fn components(&self, locus: &Locus, samples: &[Option<Sample>], groups: &[usize]) -> [f64; 3] {
        let Some([a, b, c]) = components(&locus.counts, samples, groups) else { return [0.0; 3] };
        if self.reads.is_none() {
            return [a, b, c];
        }
        let sum = |term: &dyn Fn(usize) -> f64| groups.iter().map(|&group| term(group)).sum::<f64>();
        let copies = |group: usize| f64::from(locus.counts.groups[group].copies);
        let fidelity = sum(&|group| copies(group) * locus.fidelities[group]) / sum(&copies);
        let own_pairs = sum(&|group| locus.counts.groups[group].own_pairs as f64);
        let true_c = sum(&|group| locus.own_differing[group]) / own_pairs.max(1.0);
        [a / fidelity.powi(2), without_errors(b + c, fidelity) - true_c, true_c]
    }
}

/// What a population adds to the analysis of variance at one locus.
#[derive(Clone, Copy)]
struct Sample {
    /// The sum of squares of its copies about their mean.
    squares: f64,
    /// The ploidy of a random copy's call.
    ploidy: f64,
}

/// `None` for a population without calls.
fn samples(counts: &GroupCounts) -> Vec<Option<Sample>> {
    let sample = |group: usize| {
        let calls = counts.groups[group];
        let copies = f64::from(calls.copies);
        (calls.copies > 0).then(|| Sample {
            squares: counts.differing(group) / copies,
            ploidy: 1.0 + calls.own_pairs as f64 / copies,
        })
    };
    (0..counts.groups.len()).map(sample).collect()
}

/// The variance between these populations, between their individuals, and within individuals.
///
/// It is the nested analysis of variance of the copies, which for diploids gives Weir & Cockerham's formulas,
/// and holds for any ploidies. There are none unless two populations have calls, and one has two.
fn components(counts: &GroupCounts, samples: &[Option<Sample>], groups: &[usize]) -> Option<[f64; 3]> {
    let [mut n_groups, mut copies, mut squared_copies, mut squares_within, mut ploidies] = [0.0; 5];
    let (mut individuals, mut own_pairs, mut own_differing) = (0, 0.0, 0.0);
    for &group in groups {
        let Some(sample) = samples[group] else { continue };
        let calls = counts.groups[group];
        n_groups += 1.0;
        copies += f64::from(calls.copies);
        squared_copies += f64::from(calls.copies).powi(2);
        squares_within += sample.squares;
        ploidies += sample.ploidy;
        individuals += calls.individuals;
        own_pairs += calls.own_pairs as f64;
        own_differing += calls.own_differing as f64;
    }
    if n_groups < 2.0 || f64::from(individuals) == n_groups {
        return None;
    }
    let pooled = |of_allele: &[u32]| f64::from(groups.iter().map(|&group| of_allele[group]).sum::<u32>());
    let alike: f64 = counts.alleles().map(|of_allele| pooled(of_allele).powi(2)).sum();
    let squares_between = copies - alike / copies - squares_within;

    // Each sum of squares is set equal to its expectation. Among haploids, b takes the place of c.
    let c = own_differing / f64::max(own_pairs, 1.0);
    let b = (squares_within - c * (copies - n_groups)) / (copies - ploidies);
    let mean_ploidy = 1.0 + own_pairs / copies;
    let by_chance = c * (n_groups - 1.0) + b * (ploidies - mean_ploidy);
    Some([(squares_between - by_chance) / (copies - squared_copies / copies), b, c])
}
