//! The one pass over the genotypes, which reduces each individual to a few hundred points.
//!
//! A call matters only through the ratios between its probabilities. Calls with nearly the same ratios
//! fall in one bin, and stand together at their mean. The searches then cost the same at any number of loci.

use rayon::prelude::*;

use super::parents::{Parents, Prediction, SNP_CALLS};
use super::surface::{Point, Surface, along, dot};
use super::{States, TASK_LOCI};
use crate::data::genotypes::{CODE_OF_DOSAGE, code_at};
use crate::data::likelihoods::{Likelihoods, MISSING};
use crate::special::quick_ln;
use crate::stats::call_errors::with_dropout;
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
/// That of the ratio between a lone copy's probability and a pair's, which is what dropout changes.
const LONE_AXIS: Axis = Axis { lowest_power: -3, octaves: 5, bits: 1 };
/// Under this rate of dropout, bins that differ only on that axis stand together, which is quicker.
const NEGLIGIBLE_RATE: f64 = 0.02;
/// Rates of miscalls are rounded to multiples of this, since each needs its own table.
const MISCALL_STEP: f64 = 0.005;

/// The first bins only count calls: those with nothing to compare, and those at a locus that does not vary in
/// the parents, with the parents' allele or with another.
const UNUSED: usize = 0;
const INVARIANT: usize = 1;
const NOVEL: usize = 2;
const FIRST_POINT: usize = 3;
const N_BINS: usize = FIRST_POINT + PARENT_AXIS.len() * MIXED_AXIS.len() * LONE_AXIS.len();

/// Bins whose width is in proportion to their distance from zero, on both sides of it.
pub struct Axis {
    pub lowest_power: i32,
    pub octaves: usize,
    /// An octave has two to this power of bins.
    pub bits: u32,
}

impl Axis {
    pub const fn len(&self) -> usize {
        (2 * self.octaves) << self.bits
    }

    /// A float's leading bits are its power of two, and then its place within that octave.
    #[inline(always)]
    pub fn bin(&self, value: f32) -> usize {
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
    /// As a pair in each state, and as a lone copy from each parent.
    ratios: [f32; 5],
}

impl Entry {
    fn new(paired: States, lone: States) -> Self {
        let scale = 1.0 / dot(F2, paired);
        let ratios = [paired[0], paired[1], paired[2], lone[0], lone[2]]
            .map(|probability| ((probability * scale) as f32).max(MIN_RATIO));
        let [first, mixed, second, lone_first, lone_second] = ratios;
        let across = PARENT_AXIS.bin((first / second).ln());
        let up = MIXED_AXIS.bin((2.0 * mixed / (first + second)).ln());
        let deep = LONE_AXIS.bin(quick_ln((lone_first + lone_second) / 2.0));
        Self {
            bin: (FIRST_POINT + (up * PARENT_AXIS.len() + across) * LONE_AXIS.len() + deep) as u32,
            ratios,
        }
    }

    fn of_pair(prediction: &Prediction, a: usize, b: usize) -> Self {
        Self::new(prediction.of_pair(a, b), prediction.of_lone(a, b))
    }

    fn counted_in(bin: usize) -> Self {
        Self { bin: bin as u32, ratios: [0.0; 5] }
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

/// The calls of one bin, with their mean scaled probability in each state, as a pair and as a lone copy.
pub struct Alike {
    /// The bin's place on the two axes that matter without dropout.
    place: usize,
    pub weight: f64,
    paired: States,
    pub lone: States,
}

impl Alike {
    /// Inbreeding is like dropout, but only where both copies are from the same parent.
    #[inline(always)]
    pub fn chances(&self, dropout: f64, inbreeding: f64) -> States {
        let either = dropout + (1.0 - dropout) * inbreeding;
        let (paired, lone) = (self.paired, self.lone);
        [
            with_dropout(either, paired[0], lone[0]),
            with_dropout(dropout, paired[1], lone[1]),
            with_dropout(either, paired[2], lone[2]),
        ]
    }
}

/// One individual's calls. The counts are those of [`Hybrid`](super::Hybrid).
pub struct Summary {
    pub calls: Vec<Alike>,
    pub compared: f64,
    pub informative: f64,
    pub novel: f64,
}

impl Summary {
    pub fn surface(&self, dropout: f64, inbreeding: f64) -> Surface {
        let point = |bins: &[Alike]| {
            let (mut weight, mut sums) = (0.0, [0.0; 3]);
            for calls in bins {
                weight += calls.weight;
                sums = along(sums, calls.chances(dropout, inbreeding), calls.weight);
            }
            Point { weight, ratios: along([0.0; 3], sums, 1.0 / weight) }
        };
        let is_plain = dropout + inbreeding < NEGLIGIBLE_RATE;
        Surface(self.calls.chunk_by(|a, b| is_plain && a.place == b.place).map(point).collect())
    }
}

/// The bins of a block's individuals. Few of all bins are ever used, so each gets its row when it first is.
struct Bins {
    /// Each bin's row, or `NO_ROW`.
    rows: Vec<u32>,
    /// The bins that have one.
    used: Vec<usize>,
    individuals: Vec<Sums>,
}

const NO_ROW: u32 = u32::MAX;

#[derive(Clone, Default)]
struct Sums {
    /// Each row's weight, and the weighted sums of its ratios.
    rows: Vec<[f64; 6]>,
    /// The informative calls that also have a novel allele, as only those at loci of three or more can.
    novel: f64,
    /// The weight beyond 1 of the calls that are not diploid.
    surplus: f64,
}

impl Bins {
    fn new(n_individuals: usize) -> Self {
        let individuals = vec![Sums::default(); n_individuals];
        let mut bins = Self { rows: vec![NO_ROW; N_BINS], used: Vec::new(), individuals };
        (0..FIRST_POINT).for_each(|bin| bins.open(bin));
        bins
    }

    #[cold]
    fn open(&mut self, bin: usize) {
        self.rows[bin] = self.used.len() as u32;
        self.used.push(bin);
        self.individuals.iter_mut().for_each(|sums| sums.rows.push([0.0; 6]));
    }

    #[inline(always)]
    fn add(&mut self, place: usize, Entry { bin, ratios: [a, b, c, d, e] }: Entry, weight: f64) {
        if self.rows[bin as usize] == NO_ROW {
            self.open(bin as usize);
        }
        let sums = &mut self.individuals[place].rows[self.rows[bin as usize] as usize];
        sums.iter_mut().zip(&[1.0, a, b, c, d, e]).for_each(|(sum, &x)| *sum += weight * f64::from(x));
    }

    /// A polyploid call counts as all its pairs of copies, weighted so that each copy is used once.
    fn add_call(&mut self, place: usize, prediction: &Prediction, call: &[u8], ploidy: f64) {
        if let Some(entry) = Entry::uninformative(prediction, call) {
            return self.add(place, entry, 1.0);
        }
        self.individuals[place].novel += f64::from(u8::from(prediction.is_novel(call)));
        let carried =
            call.iter().map(|&copies| f64::from(copies)).enumerate().filter(|&(_, copies)| copies > 0.0);
        for (a, copies) in carried.clone() {
            if ploidy == 1.0 {
                return self.add(place, Entry::new(prediction.of_copy(a), prediction.of_copy(a)), 1.0);
            }
            for (b, others) in carried.clone().take_while(|&(b, _)| b <= a) {
                let pairs = if a == b { copies * (copies - 1.0) / 2.0 } else { copies * others };
                if pairs > 0.0 {
                    self.add(place, Entry::of_pair(prediction, a, b), pairs / (ploidy - 1.0));
                }
            }
        }
        self.individuals[place].surplus += ploidy / 2.0 - 1.0;
    }

    /// Leaves an individual's bins empty.
    fn take(&mut self, place: usize) -> Summary {
        // In the order of the bins, the sums do not depend on who else was in the block.
        self.used.sort_unstable();
        let Sums { rows, novel: also_novel, surplus } = &mut self.individuals[place];
        let [invariant, novel] = [INVARIANT, NOVEL].map(|bin| rows[bin][0]);
        rows[..FIRST_POINT].fill([0.0; 6]);
        let alike = |&bin: &usize| {
            let [weight, sums @ ..] = std::mem::take(&mut rows[self.rows[bin] as usize]);
            (weight > 0.0).then(|| {
                let [paired @ .., first, second] = sums.map(|sum| sum / weight);
                Alike {
                    place: (bin - FIRST_POINT) / LONE_AXIS.len(),
                    weight,
                    paired,
                    lone: [first, (first + second) / 2.0, second],
                }
            })
        };
        let calls: Vec<Alike> = self.used.iter().filter_map(alike).collect();
        let weight: f64 = calls.iter().map(|calls| calls.weight).sum();
        let informative = (weight - std::mem::take(surplus)).round();
        let compared = informative + invariant + novel;
        Summary { calls, compared, informative, novel: novel + std::mem::take(also_novel) }
    }
}

/// The parent that an individual is left out of, and its rate of miscalls.
type Case = (Option<usize>, f64);

pub struct Pass<'a> {
    parents: &'a Parents<'a>,
    /// The loci of diploid SNP calls, and all others.
    snps: Vec<usize>,
    others: Vec<usize>,
    /// The distinct cases, and each individual's place among them.
    cases: Vec<Case>,
    case_of: Vec<usize>,
    /// For each case, each SNP's entry for each code.
    tables: Vec<Vec<[Entry; 4]>>,
}

impl<'a> Pass<'a> {
    pub fn new(parents: &'a Parents<'a>, miscall_rates: &[f64]) -> Self {
        let genotypes = parents.genotypes;
        let (snps, others): (Vec<_>, Vec<_>) = (0..genotypes.n_loci())
            .partition(|&locus| genotypes.is_diploid_snp(locus) && !genotypes.has_likelihoods());
        let mut cases: Vec<Case> = Vec::new();
        let place = |(individual, rate): (usize, &f64)| {
            let parent = parents.parent_of(individual);
            // The members' miscalls are in the frequencies already.
            let case =
                (parent, if parent.is_some() { 0.0 } else { (rate / MISCALL_STEP).round() * MISCALL_STEP });
            cases.iter().position(|&known| known == case).unwrap_or_else(|| {
                cases.push(case);
                cases.len() - 1
            })
        };
        let case_of = miscall_rates.iter().enumerate().map(place).collect();
        let table = |&(parent, rate): &Case| {
            let entries = |prediction: &mut Prediction, &locus: &usize| {
                let mut entries = [Entry::counted_in(UNUSED); 4];
                prediction.miscall_rate = rate;
                for (dosage, call) in SNP_CALLS.iter().enumerate() {
                    if parent.is_some() || dosage == 0 {
                        parents.predict(locus, parent.map(|parent| (parent, &call[..])), prediction);
                    }
                    entries[usize::from(CODE_OF_DOSAGE[dosage])] = Entry::uninformative(prediction, call)
                        .unwrap_or_else(|| Entry::of_pair(prediction, dosage / 2, dosage.min(1)));
                }
                entries
            };
            snps.par_iter().map_init(Prediction::default, entries).collect()
        };
        let tables = cases.iter().map(table).collect();
        Self { parents, snps, others, cases, case_of, tables }
    }

    /// `finish(individual, summary)` for these individuals, who are in ascending order. Each one's loci are
    /// added in order, by one thread.
    pub fn run<R: Send>(
        &self,
        individuals: &[usize],
        finish: impl Fn(usize, Summary) -> R + Sync,
        monitor: &Monitor,
    ) -> Result<Vec<R>> {
        let task = |share: &[usize]| {
            let mut bins = Bins::new(share.len().min(BLOCK));
            let mut finished = Vec::new();
            for block in share.chunk_by(|a, b| a / BLOCK == b / BLOCK) {
                self.add_snps(block, &mut bins, monitor)?;
                self.add_others(block, &mut bins, monitor)?;
                finished
                    .extend(block.iter().enumerate().map(|(place, &each)| finish(each, bins.take(place))));
            }
            Ok(finished)
        };
        let share = individuals.len().div_ceil(rayon::current_num_threads()).max(1);
        let parts: Vec<Vec<R>> = individuals.par_chunks(share).map(task).collect::<Result<_>>()?;
        Ok(parts.into_iter().flatten().collect())
    }

    fn add_snps(&self, block: &[usize], bins: &mut Bins, monitor: &Monitor) -> Result<()> {
        let bytes = block[0] / 4..block[block.len() - 1] / 4 + 1;
        let mut tile = vec![[0; BLOCK / 4]; TASK_LOCI];
        for (first, loci) in (0..).step_by(TASK_LOCI).zip(self.snps.chunks(TASK_LOCI)) {
            monitor.check()?;
            for (codes, &locus) in tile.iter_mut().zip(loci) {
                for (four, index) in codes.iter_mut().zip(bytes.clone()) {
                    *four = self.parents.genotypes.four_codes(locus, index);
                }
            }
            for (place, &individual) in block.iter().enumerate() {
                let table = &self.tables[self.case_of[individual]][first..][..loci.len()];
                for (entries, codes) in table.iter().zip(&tile) {
                    bins.add(place, entries[usize::from(code_at(codes, individual - 4 * bytes.start))], 1.0);
                }
            }
        }
        Ok(())
    }

    fn add_others(&self, block: &[usize], bins: &mut Bins, monitor: &Monitor) -> Result<()> {
        let genotypes = self.parents.genotypes;
        let (mut whole, mut rest, mut call) = (Prediction::default(), Prediction::default(), Vec::new());
        for &locus in &self.others {
            monitor.check()?;
            self.parents.predict(locus, None, &mut whole);
            for (place, &individual) in block.iter().enumerate() {
                genotypes.read_call(locus, individual, &mut call);
                let ploidy: u32 = call.iter().map(|&copies| u32::from(copies)).sum();
                if ploidy == 0 {
                    continue;
                }
                let (parent, rate) = self.cases[self.case_of[individual]];
                whole.miscall_rate = rate;
                let prediction = parent.map_or(&whole, |parent| {
                    self.parents.predict(locus, Some((parent, &call)), &mut rest);
                    &rest
                });
                match genotypes.likelihoods() {
                    Some(reads) => bins.add(place, of_reads(prediction, reads, locus, individual), 1.0),
                    None => bins.add_call(place, prediction, &call, ploidy.into()),
                }
            }
        }
        Ok(())
    }
}

fn of_reads(prediction: &Prediction, likelihoods: Likelihoods, locus: usize, individual: usize) -> Entry {
    let code = likelihoods.codes(locus)[individual];
    // One stray read looks like a novel allele, so none is counted.
    if code == MISSING || !prediction.is_informative() {
        return Entry::counted_in(UNUSED);
    }
    let [reads @ .., _] = likelihoods.meanings().row(code).map(f64::from);
    let of_reads =
        |genotypes: [States; 3]| [0, 1, 2].map(|state| dot(reads, genotypes.map(|each| each[state])));
    let alleles = [(0, 0), (0, 1), (1, 1)];
    let paired = of_reads(alleles.map(|(a, b)| prediction.of_pair(a, b)));
    Entry::new(paired, of_reads(alleles.map(|(a, b)| prediction.of_lone(a, b))))
}
