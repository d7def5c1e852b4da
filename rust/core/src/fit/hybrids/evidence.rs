//! The one pass over the genotypes, which reduces each individual to a few hundred points.
//!
//! A call matters only through the ratios between its three probabilities. Calls with nearly the same ratios
//! fall in one bin, and stand together at their mean. The searches then cost the same at any number of loci.

use std::ops::Range;

use rayon::prelude::*;

use super::parents::{Parents, Prediction, SNP_CALLS};
use super::surface::{Point, dot};
use super::{States, TASK_LOCI};
use crate::data::genotypes::{CODE_OF_DOSAGE, code_at};
use crate::data::likelihoods::{Likelihoods, MISSING};
use crate::{Monitor, Result};

/// The individuals of one task. Their codes fill a quarter of a cache line.
const BLOCK: usize = 64;
/// Calls are scaled to have probability 1 in an F2, where their mean then has exactly their slopes.
const F2: States = [0.25, 0.5, 0.25];
/// No state is less likely than this against an F2. It only keeps rounding from giving zero.
const MIN_RATIO: f32 = 1e-12;
/// The logarithm of the ratio between the parents. Bins 9% wide move an index by under 0.001.
const PARENT_AXIS: Axis = Axis { lowest_power: -9, octaves: 13, bits: 3 };
/// That of the ratio between the mixed state and the parents' mean. It is about the square of the other.
const MIXED_AXIS: Axis = Axis { lowest_power: -11, octaves: 15, bits: 1 };

/// The first bins only count calls: those with nothing to compare, and those at a locus that does not vary in
/// the parents, with the parents' allele or with another.
const UNUSED: usize = 0;
const INVARIANT: usize = 1;
const NOVEL: usize = 2;
const FIRST_POINT: usize = 3;
const N_BINS: usize = FIRST_POINT + PARENT_AXIS.len() * MIXED_AXIS.len();

/// Bins whose width is in proportion to their distance from zero, on both sides of it.
struct Axis {
    lowest_power: i32,
    octaves: usize,
    /// An octave has two to this power of bins.
    bits: u32,
}

impl Axis {
    const fn len(&self) -> usize {
        (2 * self.octaves) << self.bits
    }

    /// A float's leading bits are its power of two, and then its place within that octave.
    fn bin(&self, value: f32) -> usize {
        let leading = value.abs().to_bits() >> (f32::MANTISSA_DIGITS - 1 - self.bits);
        let lowest = ((f32::MAX_EXP - 1 + self.lowest_power) as u32) << self.bits;
        let size = (leading.saturating_sub(lowest) as usize).min(self.len() / 2 - 1);
        2 * size + usize::from(value < 0.0)
    }
}

/// One call's bin and scaled probabilities.
#[derive(Clone, Copy)]
struct Entry {
    bin: u32,
    ratios: [f32; 3],
}

impl Entry {
    fn new(probabilities: States) -> Self {
        let scale = 1.0 / dot(F2, probabilities);
        let ratios = probabilities.map(|probability| ((probability * scale) as f32).max(MIN_RATIO));
        let [first, mixed, second] = ratios;
        let across = PARENT_AXIS.bin((first / second).ln());
        let up = MIXED_AXIS.bin((2.0 * mixed / (first + second)).ln());
        Self { bin: (FIRST_POINT + up * PARENT_AXIS.len() + across) as u32, ratios }
    }

    fn counted_in(bin: usize) -> Self {
        Self { bin: bin as u32, ratios: [0.0; 3] }
    }

    /// The entry of a call that says nothing of its origin, or `None` if it does say something.
    fn uninformative(prediction: &Prediction, call: &[u8]) -> Option<Self> {
        let bin = match prediction {
            _ if prediction.is_informative() => return None,
            _ if !prediction.can_compare() => UNUSED,
            _ if prediction.is_novel(call) => NOVEL,
            _ => INVARIANT,
        };
        Some(Self::counted_in(bin))
    }
}

/// One individual's calls. The counts are those of [`Hybrid`](super::Hybrid).
pub struct Summary {
    pub points: Vec<Point>,
    pub compared: f64,
    pub informative: f64,
    pub novel: f64,
}

#[derive(Clone)]
struct Bins {
    /// Each bin's weight, and the weighted sums of its ratios.
    sums: Vec<[f64; 4]>,
    /// The informative calls that also have a novel allele, as only those at loci of three or more can.
    novel: f64,
    /// The weight beyond 1 of the calls that are not diploid.
    surplus: f64,
}

impl Bins {
    #[inline(always)]
    fn add(&mut self, Entry { bin, ratios: [first, mixed, second] }: Entry, weight: f64) {
        let sums = &mut self.sums[bin as usize];
        sums.iter_mut().zip([1.0, first, mixed, second]).for_each(|(sum, x)| *sum += weight * f64::from(x));
    }

    /// A polyploid call counts as all its pairs of copies, weighted so that each copy is used once.
    fn add_call(&mut self, prediction: &Prediction, call: &[u8], ploidy: f64) {
        if let Some(entry) = Entry::uninformative(prediction, call) {
            return self.add(entry, 1.0);
        }
        self.novel += f64::from(u8::from(prediction.is_novel(call)));
        let carried =
            call.iter().map(|&copies| f64::from(copies)).enumerate().filter(|&(_, copies)| copies > 0.0);
        for (a, copies) in carried.clone() {
            if ploidy == 1.0 {
                return self.add(Entry::new(prediction.of_copy(a)), 1.0);
            }
            for (b, others) in carried.clone().take_while(|&(b, _)| b <= a) {
                let pairs = if a == b { copies * (copies - 1.0) / 2.0 } else { copies * others };
                if pairs > 0.0 {
                    self.add(Entry::new(prediction.of_pair(a, b)), pairs / (ploidy - 1.0));
                }
            }
        }
        self.surplus += ploidy / 2.0 - 1.0;
    }

    /// Leaves the bins empty.
    fn take(&mut self) -> Summary {
        let [invariant, novel] = [INVARIANT, NOVEL].map(|bin| self.sums[bin][0]);
        self.sums[..FIRST_POINT].fill([0.0; 4]);
        let point = |sums: &mut [f64; 4]| {
            let [weight, ratios @ ..] = std::mem::take(sums);
            Point { weight, ratios: ratios.map(|sum| sum / weight) }
        };
        let points: Vec<Point> = self.sums.iter_mut().filter(|sums| sums[0] > 0.0).map(point).collect();
        let weight: f64 = points.iter().map(|point| point.weight).sum();
        let informative = (weight - std::mem::take(&mut self.surplus)).round();
        let compared = informative + invariant + novel;
        Summary { points, compared, informative, novel: novel + std::mem::take(&mut self.novel) }
    }
}

pub struct Pass<'a> {
    parents: &'a Parents<'a>,
    /// The loci of diploid SNP calls, and all others.
    snps: Vec<usize>,
    others: Vec<usize>,
    /// For the first parent's members, the second's, and everyone else: each SNP's entry for each code.
    tables: [Vec<[Entry; 4]>; 3],
}

impl<'a> Pass<'a> {
    pub fn new(parents: &'a Parents<'a>) -> Self {
        let genotypes = parents.genotypes;
        let (snps, others): (Vec<_>, Vec<_>) = (0..genotypes.n_loci())
            .partition(|&locus| genotypes.is_diploid_snp(locus) && !genotypes.has_likelihoods());
        let tables = [Some(0), Some(1), None].map(|parent| {
            let entries = |prediction: &mut Prediction, &locus: &usize| {
                let mut entries = [Entry::counted_in(UNUSED); 4];
                for (dosage, call) in SNP_CALLS.iter().enumerate() {
                    parents.predict(locus, parent.map(|parent| (parent, &call[..])), prediction);
                    entries[usize::from(CODE_OF_DOSAGE[dosage])] = Entry::uninformative(prediction, call)
                        .unwrap_or_else(|| Entry::new(of_dosage(prediction, dosage)));
                }
                entries
            };
            snps.par_iter().map_init(Prediction::default, entries).collect()
        });
        Self { parents, snps, others, tables }
    }

    /// `finish(individual, summary)` for every individual. Each one's loci are added in order, by one thread.
    pub fn run<R: Send>(
        &self,
        finish: impl Fn(usize, Summary) -> R + Sync,
        monitor: &Monitor,
    ) -> Result<Vec<R>> {
        let n = self.parents.genotypes.n_individuals();
        let n_threads = rayon::current_num_threads();
        // A block starts on a whole byte, and is smaller if the threads would otherwise lack work.
        let block = n.div_ceil(n_threads).next_multiple_of(4).min(BLOCK);
        let share = n.div_ceil(n_threads).next_multiple_of(block);
        let task = |start: usize| {
            let mut bins = vec![Bins { sums: vec![[0.0; 4]; N_BINS], novel: 0.0, surplus: 0.0 }; block];
            let mut finished = Vec::new();
            for first in (start..n.min(start + share)).step_by(block) {
                let individuals = first..n.min(first + block);
                self.add_snps(individuals.clone(), &mut bins, monitor)?;
                self.add_others(individuals.clone(), &mut bins, monitor)?;
                finished.extend(individuals.zip(&mut bins).map(|(each, bins)| finish(each, bins.take())));
            }
            Ok(finished)
        };
        let parts: Vec<Vec<R>> = (0..n).into_par_iter().step_by(share).map(task).collect::<Result<_>>()?;
        Ok(parts.into_iter().flatten().collect())
    }

    fn add_snps(&self, individuals: Range<usize>, bins: &mut [Bins], monitor: &Monitor) -> Result<()> {
        let bytes = individuals.start / 4..individuals.end.div_ceil(4);
        let mut tile = vec![[0; BLOCK / 4]; TASK_LOCI];
        for (first, loci) in (0..).step_by(TASK_LOCI).zip(self.snps.chunks(TASK_LOCI)) {
            monitor.check()?;
            for (codes, &locus) in tile.iter_mut().zip(loci) {
                for (four, index) in codes.iter_mut().zip(bytes.clone()) {
                    *four = self.parents.genotypes.four_codes(locus, index);
                }
            }
            for (place, (individual, bins)) in individuals.clone().zip(bins.iter_mut()).enumerate() {
                let table =
                    &self.tables[self.parents.parent_of(individual).unwrap_or(2)][first..][..loci.len()];
                for (entries, codes) in table.iter().zip(&tile) {
                    bins.add(entries[usize::from(code_at(codes, place))], 1.0);
                }
            }
        }
        Ok(())
    }

    fn add_others(&self, individuals: Range<usize>, bins: &mut [Bins], monitor: &Monitor) -> Result<()> {
        let genotypes = self.parents.genotypes;
        let (mut whole, mut rest, mut call) = (Prediction::default(), Prediction::default(), Vec::new());
        for &locus in &self.others {
            monitor.check()?;
            self.parents.predict(locus, None, &mut whole);
            for (individual, bins) in individuals.clone().zip(bins.iter_mut()) {
                genotypes.read_call(locus, individual, &mut call);
                let ploidy: u32 = call.iter().map(|&copies| u32::from(copies)).sum();
                if ploidy == 0 {
                    continue;
                }
                let prediction = self.parents.parent_of(individual).map_or(&whole, |parent| {
                    self.parents.predict(locus, Some((parent, &call)), &mut rest);
                    &rest
                });
                match genotypes.likelihoods() {
                    Some(likelihoods) => bins.add(of_reads(prediction, likelihoods, locus, individual), 1.0),
                    None => bins.add_call(prediction, &call, ploidy.into()),
                }
            }
        }
        Ok(())
    }
}

fn of_dosage(prediction: &Prediction, dosage: usize) -> States {
    prediction.of_pair(dosage / 2, dosage.min(1))
}

fn of_reads(prediction: &Prediction, likelihoods: Likelihoods, locus: usize, individual: usize) -> Entry {
    let code = likelihoods.codes(locus)[individual];
    // One stray read looks like a novel allele, so none is counted.
    if code == MISSING || !prediction.is_informative() {
        return Entry::counted_in(UNUSED);
    }
    let [reads @ .., _] = likelihoods.meanings().row(code).map(f64::from);
    let genotypes = [0, 1, 2].map(|dosage| of_dosage(prediction, dosage));
    Entry::new([0, 1, 2].map(|state| dot(reads, genotypes.map(|genotype| genotype[state]))))
}
