//! How often allele copies of different individuals differ, summed by ancestry, for Fst between clusters.
//!
//! At a locus, d_ij is the chance that a random copy of individual i differs from one of j. Sums run over
//! the ordered pairs i != j that are both called, in time that is linear in individuals.
//! x_i is the share of each allele in i's call less its mean at the locus, or zero if the call is missing.

use std::array::from_fn;
use std::ops::Range;
use std::sync::LazyLock;

use nalgebra::{DMatrix, DMatrixView};
use rayon::prelude::*;

use crate::data::Genotypes;
use crate::data::genotypes::{Calls, code_at, ploidies};
use crate::simd::{Aligned, Isa, Lanes, with_lanes};
use crate::{Error, Monitor, Result};

/// The loci are cut into at most this many runs, which are added in order whatever the threads.
const MAX_RUNS: usize = 16;
/// Columns that are handled at once, as one vector.
const STRIP: usize = 8;
/// Alleles that share one reading of each individual's row.
const GROUP: usize = 8;
/// A batch ends with a whole number of groups, or else once it has this many alleles or loci.
const MAX_BATCH: usize = 4 * GROUP;
/// A frequency under this is what rounding left of zero. One copy among a million individuals is far more.
const ROUNDING: f64 = 1e-10;

/// Sums over loci and pairs of individuals.
#[derive(Clone, Debug, PartialEq)]
pub struct PairSums {
    /// K x K: of q_i q_j' times d_ij less the mean of d_ij at the locus. Taking that off keeps the
    /// differences between loci out of a comparison of pairs that were called at different loci.
    pub excess: DMatrix<f64>,
    /// K x K: of q_i q_j'.
    pub pairs: DMatrix<f64>,
    /// The mean of d_ij, or zero if there is no pair.
    pub diversity: f64,
    /// Each individual's number of loci at which it is in a pair.
    pub n_loci: Vec<f64>,
    /// The number of loci that have a pair.
    pub n_paired_loci: usize,
    /// Each individual's sum of d_ii.
    pub own_diversity: Vec<f64>,
    /// Each individual's sum of x_i' x_i.
    pub own_likeness: Vec<f64>,
    /// Individuals x K: of (x_i' x_j) q_j over every j, with i itself.
    pub likeness: DMatrix<f64>,
    /// The number of independent allele frequencies: at each locus, one fewer than the alleles seen.
    pub n_frequencies: f64,
    /// The number of equally variable frequencies that would make x_i' x_j as precise as these do.
    pub n_effective: f64,
}

/// The columns of `Run::own`: what an individual's pair with itself added to `excess` and to `pairs`, its
/// likeness to itself, and the first of its K likenesses. The first and third lack their term in d_ii.
const EXCESS: usize = 0;
const PAIRS: usize = 1;
const OWN_LIKENESS: usize = 2;
const LIKENESS: usize = 3;

type Strip = [f64; STRIP];

#[inline(always)]
fn add_times(sum: &mut Strip, factor: f64, strip: Strip) {
    for lane in 0..STRIP {
        sum[lane] += factor * strip[lane];
    }
}

/// A matrix in strips of columns: the first strip of every row, then the second, and so on.
#[derive(Default)]
struct Strips {
    cells: Vec<Aligned<Strip>>,
    n_rows: usize,
}

impl Strips {
    fn zeros(n_rows: usize, n_columns: usize) -> Self {
        let mut zeros = Self::default();
        zeros.reset(n_rows, n_columns);
        zeros
    }

    #[inline(always)]
    fn reset(&mut self, n_rows: usize, n_columns: usize) {
        self.n_rows = n_rows;
        self.cells.clear();
        self.cells.resize(n_rows * n_columns.div_ceil(STRIP), Aligned([0.0; STRIP]));
    }

    #[inline(always)]
    fn strips(&self) -> impl Iterator<Item = &[Aligned<Strip>]> {
        self.cells.chunks(self.n_rows.max(1))
    }

    #[inline(always)]
    fn strips_mut(&mut self) -> impl Iterator<Item = &mut [Aligned<Strip>]> {
        self.cells.chunks_mut(self.n_rows.max(1))
    }

    #[inline(always)]
    fn get(&self, row: usize, column: usize) -> f64 {
        self.cells[column / STRIP * self.n_rows + row].0[column % STRIP]
    }

    #[inline(always)]
    fn set(&mut self, row: usize, column: usize, value: f64) {
        self.cells[column / STRIP * self.n_rows + row].0[column % STRIP] = value;
    }

    fn add(&mut self, other: &Self) {
        self.cells.iter_mut().zip(&other.cells).for_each(|(sum, part)| add_times(&mut sum.0, 1.0, part.0));
    }
}

/// A row for each individual, with its ancestry and then a one.
struct Ancestry {
    k: usize,
    rows: Strips,
    /// One row: the sum of them all.
    total: Strips,
}

impl Ancestry {
    fn new(q: DMatrixView<f64>) -> Self {
        let (n, k) = q.shape();
        let (mut rows, mut total) = (Strips::zeros(n, k + 1), Strips::zeros(1, k + 1));
        for (column, values) in q.insert_column(k, 1.0).column_iter().enumerate() {
            values.iter().enumerate().for_each(|(i, &value)| rows.set(i, column, value));
            total.set(0, column, values.sum());
        }
        Self { k, rows, total }
    }
}

/// The second allele's share of each of the four SNP calls in a byte.
static SHARES_OF_BYTE: LazyLock<[[f64; 4]; 256]> = LazyLock::new(|| {
    // The codes are the first homozygote, a missing call, the heterozygote and the second homozygote.
    from_fn(|byte| from_fn(|i| [0.0, 0.0, 0.5, 1.0][usize::from(code_at(&[byte as u8], i))]))
});

/// A locus of a batch.
struct Entry {
    /// Its places in the batch's `shares` and `missing`.
    alleles: Range<usize>,
    missing: Range<usize>,
    /// The sum of d_ii.
    own_total: f64,
}

/// Some loci that have a pair. The first allele of each is left out, as its share is what the others leave.
#[derive(Default)]
struct Batch {
    loci: Vec<Entry>,
    n_alleles: usize,
    /// For each allele, its share of each individual's copies, or zero. Those from `n_alleles` on are stale.
    shares: Vec<Vec<f64>>,
    /// For each locus, the individuals without a call.
    missing: Vec<usize>,
}

impl Batch {
    fn is_full(&self) -> bool {
        self.n_alleles.is_multiple_of(GROUP) || self.n_alleles.max(self.loci.len()) >= MAX_BATCH
    }

    fn clear(&mut self) {
        self.loci.clear();
        self.missing.clear();
        self.n_alleles = 0;
    }

    /// The row for one more allele. It has room for the spare calls of a last byte.
    #[inline(always)]
    fn next_shares(&mut self, n: usize) -> &mut [f64] {
        self.n_alleles += 1;
        self.shares
            .resize_with(self.shares.len().max(self.n_alleles.next_multiple_of(GROUP)), || vec![0.0; n + 3]);
        &mut self.shares[self.n_alleles - 1]
    }

    /// Adds a locus unless it has no pair, and each individual's d_ii to `own_diversity`.
    #[inline(always)]
    fn push(&mut self, calls: Calls, own_diversity: &mut [f64]) {
        let (first_allele, first_missing) = (self.n_alleles, self.missing.len());
        let own_total = match calls {
            Calls::Snp(row) => self.push_snp(&row, own_diversity),
            Calls::Counts(counts) => self.push_counts(&counts, own_diversity),
        };
        if let Some(own_total) = own_total {
            let (alleles, missing) = (first_allele..self.n_alleles, first_missing..self.missing.len());
            self.loci.push(Entry { alleles, missing, own_total });
        } else {
            self.missing.truncate(first_missing);
        }
    }

    /// Returns the sum of d_ii, or nothing if the locus has no pair.
    #[inline(always)]
    fn push_snp(&mut self, row: &[u8], own_diversity: &mut [f64]) -> Option<f64> {
        const LOW_BITS: u64 = 0x5555_5555_5555_5555;
        let (n, first_missing) = (own_diversity.len(), self.missing.len());
        let whole_words = row[..n / 32 * 8].as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        let last_word = (n / 32 * 32..n).rev().fold(0, |word, i| word << 2 | u64::from(code_at(row, i)));
        let mut n_heterozygous = 0;
        for (index, word) in whole_words.chain([last_word]).enumerate() {
            n_heterozygous += (word >> 1 & !word & LOW_BITS).count_ones();
            let mut missing = word & !(word >> 1) & LOW_BITS;
            while missing != 0 {
                self.missing.push(32 * index + missing.trailing_zeros() as usize / 2);
                missing &= missing - 1;
            }
        }
        if self.missing.len() - first_missing + 2 > n {
            return None;
        }
        let (shares, of_byte) = (self.next_shares(n), &*SHARES_OF_BYTE);
        for (four, &byte) in shares.as_chunks_mut().0.iter_mut().zip(row) {
            *four = of_byte[usize::from(byte)];
        }
        for (sum, share) in own_diversity.iter_mut().zip(&*shares) {
            *sum += 2.0 * share * (1.0 - share);
        }
        Some(0.5 * f64::from(n_heterozygous))
    }

    /// The same for any other locus.
    #[inline(always)]
    fn push_counts(&mut self, counts: &[u8], own_diversity: &mut [f64]) -> Option<f64> {
        let (n, first_missing) = (own_diversity.len(), self.missing.len());
        let ploidies = ploidies(counts, n);
        self.missing.extend((0..n).filter(|&i| ploidies[i] == 0));
        if self.missing.len() - first_missing + 2 > n {
            return None;
        }
        let per_copy: Vec<f64> = ploidies.iter().map(|&ploidy| 1.0 / f64::from(ploidy.max(1))).collect();
        let mut own_total = 0.0;
        for (allele, counts) in counts.chunks(n).enumerate() {
            let shares = || counts.iter().zip(&per_copy).map(|(&count, each)| f64::from(count) * each);
            for (sum, share) in own_diversity.iter_mut().zip(shares()) {
                *sum += share * (1.0 - share);
                own_total += share * (1.0 - share);
            }
            if allele > 0 {
                self.next_shares(n).iter_mut().zip(shares()).for_each(|(cell, share)| *cell = share);
            }
        }
        Some(own_total)
    }

    #[inline(always)]
    fn groups(&self) -> &[[Vec<f64>; GROUP]] {
        &self.shares.as_chunks().0[..self.n_alleles.div_ceil(GROUP)]
    }

    /// Fills in a row of `sums` for each allele: its shares times ancestry.
    #[inline(always)]
    fn sum_ancestry(&self, simd: impl Lanes<T = f64>, ancestry: &Ancestry, sums: &mut Strips) {
        sums.reset(self.groups().len() * GROUP, ancestry.k + 1);
        for (rows, sums) in ancestry.rows.strips().zip(sums.strips_mut()) {
            for (group, sums) in self.groups().iter().zip(sums.as_chunks_mut().0) {
                sum_group(simd, group, rows, sums);
            }
        }
    }

    /// Adds to each individual's row of `own` its shares times the alleles' rows of `weights`.
    #[inline(always)]
    fn add_weights(&self, simd: impl Lanes<T = f64>, weights: &Strips, own: &mut Strips) {
        for (weights, own) in weights.strips().zip(own.strips_mut()) {
            for (group, weights) in self.groups().iter().zip(weights.as_chunks().0) {
                add_group(simd, group, weights, own);
            }
        }
    }
}

/// The first `n` shares of each allele. With their length known, the loops below check no bounds.
#[inline(always)]
fn cut_to(group: &[Vec<f64>; GROUP], n: usize) -> [&[f64]; GROUP] {
    let mut shares = [&group[0][..n]; GROUP];
    for allele in 0..GROUP {
        shares[allele] = &group[allele][..n];
    }
    shares
}

#[inline(always)]
fn sum_group<S: Lanes<T = f64>>(
    simd: S,
    group: &[Vec<f64>; GROUP],
    rows: &[Aligned<Strip>],
    sums: &mut [Aligned<Strip>; GROUP],
) {
    let shares = cut_to(group, rows.len());
    for lane in 0..STRIP / S::N {
        let mut totals = [simd.splat(0.0); GROUP];
        for (i, row) in rows.iter().enumerate() {
            let row = simd.load(&row.0[lane * S::N..]);
            for allele in 0..GROUP {
                totals[allele] = simd.mul_add(simd.splat(shares[allele][i]), row, totals[allele]);
            }
        }
        for (sum, total) in sums.iter_mut().zip(totals) {
            simd.store(total, &mut sum.0[lane * S::N..]);
        }
    }
}

#[inline(always)]
fn add_group<S: Lanes<T = f64>>(
    simd: S,
    group: &[Vec<f64>; GROUP],
    weights: &[Aligned<Strip>; GROUP],
    own: &mut [Aligned<Strip>],
) {
    let shares = cut_to(group, own.len());
    for lane in 0..STRIP / S::N {
        let mut vectors = [simd.splat(0.0); GROUP];
        for (vector, weights) in vectors.iter_mut().zip(weights) {
            *vector = simd.load(&weights.0[lane * S::N..]);
        }
        for (i, row) in own.iter_mut().enumerate() {
            let mut sum = simd.load(&row.0[lane * S::N..]);
            for allele in 0..GROUP {
                sum = simd.mul_add(simd.splat(shares[allele][i]), vectors[allele], sum);
            }
            simd.store(sum, &mut row.0[lane * S::N..]);
        }
    }
}

/// A run's sums. The matrices still hold each individual's pair with itself.
struct Run {
    k: usize,
    excess: Strips,
    pairs: Strips,
    differing: f64,
    n_pairs: f64,
    n_paired_loci: usize,
    /// A row for each individual, to each of which the one row of `shared` is still to be added.
    own: Strips,
    shared: Strips,
    own_diversity: Vec<f64>,
    n_frequencies: f64,
    /// Of the trace of the covariance matrix of one copy's alleles, and of the squares of its entries.
    variance: f64,
    squared_variance: f64,
}

/// What is known of the locus at hand.
#[derive(Default)]
struct Locus {
    /// Alleles x K + 1: the sum of each allele's shares times ancestry, and last times one.
    by_allele: Strips,
    /// One row: the sum of those, which is the ancestry of all who are called, and last their number.
    called: Strips,
    frequencies: Vec<f64>,
    /// What a whole share of each allele adds to each column of `Run::own`. An individual's shares sum to one
    /// if it is called, so these give all of its own sums, but for d_ii.
    weights: Strips,
}

/// Adds to a K x K matrix the product of a row of `vectors` with itself, times `factor`.
#[inline(always)]
fn add_outer(sums: &mut Strips, factor: f64, vectors: &Strips, row: usize) {
    for (sums, strip) in sums.strips_mut().zip(vectors.strips()) {
        for (cluster, sum) in sums.iter_mut().enumerate() {
            add_times(&mut sum.0, factor * vectors.get(row, cluster), strip[row].0);
        }
    }
}

impl Run {
    fn new(n: usize, k: usize) -> Self {
        Self {
            k,
            excess: Strips::zeros(k, k),
            pairs: Strips::zeros(k, k),
            differing: 0.0,
            n_pairs: 0.0,
            n_paired_loci: 0,
            own: Strips::zeros(n, LIKENESS + k),
            shared: Strips::zeros(1, LIKENESS + k),
            own_diversity: vec![0.0; n],
            n_frequencies: 0.0,
            variance: 0.0,
            squared_variance: 0.0,
        }
    }

    #[inline(always)]
    fn over(
        simd: impl Lanes<T = f64>,
        genotypes: &Genotypes,
        loci: Range<usize>,
        ancestry: &Ancestry,
        monitor: &Monitor,
    ) -> Result<Self> {
        let mut run = Self::new(genotypes.n_individuals(), ancestry.k);
        let (mut batch, mut locus) = (Batch::default(), Locus::default());
        let (mut sums, mut weights) = (Strips::default(), Strips::default());
        for index in loci.clone() {
            batch.push(genotypes.calls(index), &mut run.own_diversity);
            if batch.is_full() || index + 1 == loci.end {
                monitor.check()?;
                batch.sum_ancestry(simd, ancestry, &mut sums);
                weights.reset(sums.n_rows, LIKENESS + ancestry.k);
                for entry in &batch.loci {
                    let missing = &batch.missing[entry.missing.clone()];
                    locus.load(ancestry, &sums, entry.alleles.clone(), missing);
                    run.add_locus(&mut locus, entry.own_total);
                    run.add_first_allele(&locus.weights, missing);
                    locus.weigh_against_first(&mut weights, entry.alleles.clone());
                }
                batch.add_weights(simd, &weights, &mut run.own);
                batch.clear();
            }
        }
        Ok(run)
    }

    /// Gives all who are called the weights of a whole share of the first allele.
    #[inline(always)]
    fn add_first_allele(&mut self, weights: &Strips, missing: &[usize]) {
        for ((weights, own), shared) in
            weights.strips().zip(self.own.strips_mut()).zip(self.shared.strips_mut())
        {
            let first = weights[0].0;
            add_times(&mut shared[0].0, 1.0, first);
            for &i in missing {
                add_times(&mut own[i].0, -1.0, first);
            }
        }
    }

    /// Adds the sums of a locus that is loaded, and fills in the rest of it.
    #[inline(always)]
    fn add_locus(&mut self, locus: &mut Locus, own_total: f64) {
        let Locus { by_allele, called, frequencies, .. } = locus;
        let n_called = called.get(0, self.k);
        frequencies.clear();
        frequencies.extend((0..by_allele.n_rows).map(|allele| by_allele.get(allele, self.k) / n_called));
        let squares: f64 = frequencies.iter().map(|p| p * p).sum();
        let cubes: f64 = frequencies.iter().map(|p| p * p * p).sum();
        self.n_frequencies += frequencies.iter().filter(|&&p| p > ROUNDING).count() as f64 - 1.0;
        self.variance += 1.0 - squares;
        self.squared_variance += squares - 2.0 * cubes + squares * squares;

        let differing = n_called * n_called * (1.0 - squares) - own_total;
        let n_pairs = n_called * (n_called - 1.0);
        let diversity = differing / n_pairs;
        self.differing += differing;
        self.n_pairs += n_pairs;
        self.n_paired_loci += 1;
        add_outer(&mut self.pairs, 1.0, called, 0);
        add_outer(&mut self.excess, 1.0 - diversity, called, 0);
        for allele in 0..frequencies.len() {
            add_outer(&mut self.excess, -1.0, by_allele, allele);
        }
        locus.weigh_alleles(self.k, diversity, squares);
    }

    fn merge(mut self, other: Self) -> Self {
        self.excess.add(&other.excess);
        self.pairs.add(&other.pairs);
        self.differing += other.differing;
        self.n_pairs += other.n_pairs;
        self.n_paired_loci += other.n_paired_loci;
        self.own.add(&other.own);
        self.shared.add(&other.shared);
        self.own_diversity.iter_mut().zip(other.own_diversity).for_each(|(sum, part)| *sum += part);
        self.n_frequencies += other.n_frequencies;
        self.variance += other.variance;
        self.squared_variance += other.squared_variance;
        self
    }
}

impl Locus {
    /// Fills in `called` and `by_allele`. These rows of `sums` are those of all its alleles but the first.
    #[inline(always)]
    fn load(&mut self, ancestry: &Ancestry, sums: &Strips, alleles: Range<usize>, missing: &[usize]) {
        self.called.cells.clone_from(&ancestry.total.cells);
        self.called.n_rows = 1;
        self.by_allele.reset(1 + alleles.len(), ancestry.k + 1);
        let strips = ancestry.rows.strips().zip(self.by_allele.strips_mut());
        for (strip, (rows, by_allele)) in strips.enumerate() {
            let mut rest = self.called.cells[strip].0;
            for &i in missing {
                add_times(&mut rest, -1.0, rows[i].0);
            }
            self.called.cells[strip].0 = rest;
            for (own, row) in by_allele[1..].iter_mut().zip(alleles.clone()) {
                *own = sums.cells[strip * sums.n_rows + row];
                add_times(&mut rest, -1.0, own.0);
            }
            by_allele[0].0 = rest;
        }
    }

    /// Fills in these rows of `differences`: what a share of each later allele adds, in place of the first.
    #[inline(always)]
    fn weigh_against_first(&self, differences: &mut Strips, alleles: Range<usize>) {
        for (weights, differences) in self.weights.strips().zip(differences.strips_mut()) {
            for (own, difference) in weights[1..].iter().zip(&mut differences[alleles.clone()]) {
                *difference = *own;
                add_times(&mut difference.0, -1.0, weights[0].0);
            }
        }
    }

    /// `squares` is the sum of the squared frequencies.
    #[inline(always)]
    fn weigh_alleles(&mut self, k: usize, diversity: f64, squares: f64) {
        let Self { by_allele, called, frequencies, weights } = self;
        weights.reset(frequencies.len(), LIKENESS + k);
        for (allele, p) in frequencies.iter().enumerate() {
            weights.set(allele, EXCESS, -diversity);
            weights.set(allele, PAIRS, 1.0);
            weights.set(allele, OWN_LIKENESS, 1.0 - 2.0 * p + squares);
        }
        for cluster in 0..k {
            let centred = |allele: usize, p: f64| by_allele.get(allele, cluster) - p * called.get(0, cluster);
            let mean: f64 = frequencies.iter().enumerate().map(|(allele, &p)| p * centred(allele, p)).sum();
            for (allele, &p) in frequencies.iter().enumerate() {
                weights.set(allele, LIKENESS + cluster, centred(allele, p) - mean);
            }
        }
    }
}

impl Genotypes {
    /// The sums for ancestry `q`, individuals x K, on the current rayon pool.
    pub fn pair_sums(&self, q: DMatrixView<f64>, monitor: &Monitor) -> Result<PairSums> {
        let (n, k) = q.shape();
        Error::require(n == self.n_individuals(), "ancestry needs a row for each individual")?;
        let ancestry = Ancestry::new(q);
        let n_runs = MAX_RUNS.min(self.n_loci());
        let isa = Isa::best();
        let sum_run = |number: usize| {
            let loci = number * self.n_loci() / n_runs..(number + 1) * self.n_loci() / n_runs;
            with_lanes!(isa, f64, |simd| simd.run(
                #[inline(always)]
                || Run::over(simd, self, loci, &ancestry, monitor)
            ))
        };
        let runs = (0..n_runs).into_par_iter().map(sum_run).collect::<Result<Vec<_>>>()?;
        let all = runs.into_iter().reduce(Run::merge).unwrap_or_else(|| Run::new(n, k));
        let own =
            DMatrix::from_fn(n, LIKENESS + k, |i, column| all.own.get(i, column) + all.shared.get(0, column));
        let mut excess = DMatrix::from_fn(k, k, |a, b| all.excess.get(a, b));
        let mut pairs = DMatrix::from_fn(k, k, |a, b| all.pairs.get(a, b));
        for (i, q) in q.transpose().column_iter().enumerate() {
            excess.ger(-own[(i, EXCESS)] - all.own_diversity[i], &q, &q, 1.0);
            pairs.ger(-own[(i, PAIRS)], &q, &q, 1.0);
        }
        Ok(PairSums {
            excess,
            pairs,
            diversity: all.differing / all.n_pairs.max(1.0),
            n_loci: own.column(PAIRS).iter().map(|count| count.round()).collect(),
            n_paired_loci: all.n_paired_loci,
            own_likeness: own
                .column(OWN_LIKENESS)
                .iter()
                .zip(&all.own_diversity)
                .map(|(sum, own)| sum - own)
                .collect(),
            own_diversity: all.own_diversity,
            likeness: own.columns(LIKENESS, k).into(),
            n_frequencies: all.n_frequencies,
            n_effective: all.variance.powi(2) / all.squared_variance.max(f64::MIN_POSITIVE),
        })
    }
}
