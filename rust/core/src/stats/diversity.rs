//! How often allele copies of different individuals differ, summed by ancestry, for Fst between clusters.
//!
//! At a locus, d_ij is the chance that a random copy of individual i differs from one of j. Sums run over
//! the ordered pairs i != j that are both called, in time that is linear in individuals.
//! x_i is the share of each allele in i's call less its mean at the locus, or zero if the call is missing.

use std::array::from_fn;
use std::sync::LazyLock;

use faer::linalg::matmul::matmul;
use faer::{Accum, ColRef, MatMut, MatRef, Par};
use nalgebra::{DMatrix, DMatrixView, DMatrixViewMut, DVector};
use rayon::prelude::*;

use crate::data::Genotypes;
use crate::data::genotypes::{Calls, code_at, ploidies};
use crate::{Error, Monitor, Result};

/// The loci are cut into at most this many runs, which are added in order whatever the threads.
const MAX_RUNS: usize = 32;
/// A batch of loci has about this many shares, which stay in the second-level cache.
const BATCH_CELLS: usize = 1 << 15;
/// With many individuals it still has this many alleles, over which the reading of ancestry is spread.
const MIN_BATCH_ALLELES: usize = 8;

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

/// A run's sums. The matrices still hold each individual's pair with itself.
struct Run {
    excess: DMatrix<f64>,
    pairs: DMatrix<f64>,
    differing: f64,
    n_pairs: f64,
    n_paired_loci: usize,
    /// A row for each individual.
    own: DMatrix<f64>,
    own_diversity: DVector<f64>,
    n_frequencies: f64,
    /// Of the trace of the covariance matrix of one copy's alleles, and of the squares of its entries.
    variance: f64,
    squared_variance: f64,
}

/// A batch of loci as numbers, with a column of individuals after another. A missing call has zeros.
#[derive(Default)]
struct Batch {
    /// For each allele, its share of the call's copies.
    shares: Vec<f64>,
    /// For each locus, d_ii.
    own: Vec<f64>,
    n_alleles: Vec<usize>,
}

/// The numbers of the four SNP calls in a byte: the shares of the two alleles, and d_ii.
static NUMBERS_OF_BYTE: LazyLock<[[[f64; 4]; 256]; 3]> = LazyLock::new(|| {
    // The codes are the first homozygote, a missing call, the heterozygote and the second homozygote.
    let of_code = [[1.0, 0.0, 0.5, 0.0], [0.0, 0.0, 0.5, 1.0], [0.0, 0.0, 0.5, 0.0]];
    of_code.map(|numbers| from_fn(|byte| from_fn(|i| numbers[usize::from(code_at(&[byte as u8], i))])))
});

impl Batch {
    fn clear(&mut self) {
        self.shares.clear();
        self.own.clear();
        self.n_alleles.clear();
    }

    fn push(&mut self, calls: Calls, n: usize) {
        match calls {
            Calls::Snp(row) => {
                let decode = |numbers: &[[f64; 4]; 256], columns: &mut Vec<f64>| {
                    let end = columns.len() + n;
                    columns.extend(row.iter().flat_map(|&byte| numbers[usize::from(byte)]));
                    columns.truncate(end);
                };
                let [first, second, own] = &*NUMBERS_OF_BYTE;
                decode(first, &mut self.shares);
                decode(second, &mut self.shares);
                decode(own, &mut self.own);
                self.n_alleles.push(2);
            }
            Calls::Counts(counts) => {
                let per_copy = |ploidy: u32| if ploidy > 0 { 1.0 / f64::from(ploidy) } else { 0.0 };
                let per_copy: Vec<f64> = ploidies(&counts, n).into_iter().map(per_copy).collect();
                let mut own: Vec<f64> = per_copy.iter().map(|share| f64::from(*share > 0.0)).collect();
                for row in counts.chunks(n) {
                    let first = self.shares.len();
                    self.shares
                        .extend(row.iter().zip(&per_copy).map(|(&count, each)| f64::from(count) * each));
                    own.iter_mut().zip(&self.shares[first..]).for_each(|(own, share)| *own -= share * share);
                }
                self.own.extend(own);
                self.n_alleles.push(counts.len() / n);
            }
        }
    }
}

/// Adds the product of two matrices to `sums`. Each is given as its columns, back to back.
fn add_product(sums: &mut DMatrix<f64>, left: &[f64], right: &[f64]) {
    let (rows, columns) = sums.shape();
    let left = MatRef::from_column_major_slice(left, rows, left.len() / rows);
    let right = MatRef::from_column_major_slice(right, left.ncols(), columns);
    let sums = MatMut::from_column_major_slice_mut(sums.as_mut_slice(), rows, columns);
    matmul(sums, Accum::Add, left, right, 1.0, Par::Seq);
}

impl Run {
    fn new(n: usize, k: usize) -> Self {
        Self {
            excess: DMatrix::zeros(k, k),
            pairs: DMatrix::zeros(k, k),
            differing: 0.0,
            n_pairs: 0.0,
            n_paired_loci: 0,
            own: DMatrix::zeros(n, LIKENESS + k),
            own_diversity: DVector::zeros(n),
            n_frequencies: 0.0,
            variance: 0.0,
            squared_variance: 0.0,
        }
    }

    /// `ancestry` has a column for each individual, which ends with a one.
    fn add(&mut self, batch: &Batch, ancestry: &DMatrix<f64>) {
        let (width, n) = ancestry.shape();
        let mut by_allele = DMatrix::zeros(width, batch.shares.len() / n);
        add_product(&mut by_allele, ancestry.as_slice(), &batch.shares);
        // An individual's shares at a locus sum to one if it is called. So weights on the alleles give
        // all of its own sums, but for d_ii.
        let mut weights = DMatrix::zeros(by_allele.ncols(), self.own.ncols());
        let mut first = 0;
        for (&n_alleles, own) in batch.n_alleles.iter().zip(batch.own.chunks(n)) {
            let own_total = ColRef::from_slice(own).sum();
            let shares = by_allele.columns(first, n_alleles);
            if let Some(diversity) = self.add_locus(shares, own_total) {
                self.weigh_alleles(shares, diversity, weights.rows_mut(first, n_alleles));
                self.own_diversity.as_mut_slice().iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
            }
            first += n_alleles;
        }
        add_product(&mut self.own, &batch.shares, weights.as_slice());
    }

    /// `shares` is K + 1 x alleles: the sum of each allele's shares times ancestry, and last times one.
    /// Returns the locus's mean d_ij, unless it has no pair.
    fn add_locus(&mut self, shares: DMatrixView<f64>, own_total: f64) -> Option<f64> {
        let k = self.pairs.nrows();
        let totals: DVector<f64> = shares.column_sum();
        let n_called = totals[k].round();
        if n_called < 2.0 {
            return None;
        }
        let differing = n_called * n_called - shares.row(k).norm_squared() - own_total;
        let n_pairs = n_called * (n_called - 1.0);
        let diversity = differing / n_pairs;
        self.differing += differing;
        self.n_pairs += n_pairs;
        self.n_paired_loci += 1;
        let totals = totals.rows(0, k);
        self.pairs.ger(1.0, &totals, &totals, 1.0);
        self.excess.ger(1.0 - diversity, &totals, &totals, 1.0);
        for allele in shares.rows(0, k).column_iter() {
            self.excess.ger(-1.0, &allele, &allele, 1.0);
        }
        Some(diversity)
    }

    /// Fills in what a whole share of each allele adds to each column of `own`, and counts the frequencies.
    fn weigh_alleles(&mut self, shares: DMatrixView<f64>, diversity: f64, mut weights: DMatrixViewMut<f64>) {
        let k = self.pairs.nrows();
        let n_called = shares.row(k).sum();
        let frequencies = || (0..shares.ncols()).map(|allele| shares[(k, allele)] / n_called);
        let squares: f64 = frequencies().map(|p| p * p).sum();
        let cubes: f64 = frequencies().map(|p| p * p * p).sum();
        self.n_frequencies += frequencies().filter(|&p| p > 0.0).count() as f64 - 1.0;
        self.variance += 1.0 - squares;
        self.squared_variance += squares - 2.0 * cubes + squares * squares;

        for (allele, p) in frequencies().enumerate() {
            weights[(allele, EXCESS)] = -diversity;
            weights[(allele, PAIRS)] = 1.0;
            weights[(allele, OWN_LIKENESS)] = 1.0 - 2.0 * p + squares;
        }
        for cluster in 0..k {
            let total = shares.row(cluster).sum();
            let centred = |allele: usize, p: f64| shares[(cluster, allele)] - p * total;
            let mean: f64 = frequencies().enumerate().map(|(allele, p)| p * centred(allele, p)).sum();
            for (allele, p) in frequencies().enumerate() {
                weights[(allele, LIKENESS + cluster)] = centred(allele, p) - mean;
            }
        }
    }

    fn merge(mut self, other: &Self) -> Self {
        self.excess += &other.excess;
        self.pairs += &other.pairs;
        self.differing += other.differing;
        self.n_pairs += other.n_pairs;
        self.n_paired_loci += other.n_paired_loci;
        self.own += &other.own;
        self.own_diversity += &other.own_diversity;
        self.n_frequencies += other.n_frequencies;
        self.variance += other.variance;
        self.squared_variance += other.squared_variance;
        self
    }
}

impl Genotypes {
    /// The sums for ancestry `q`, individuals x K, on the current rayon pool.
    pub fn pair_sums(&self, q: DMatrixView<f64>, monitor: &Monitor) -> Result<PairSums> {
        let (n, k) = q.shape();
        Error::require(n == self.n_individuals(), "ancestry needs a row for each individual")?;
        let ancestry = q.transpose().insert_row(k, 1.0);
        let n_runs = MAX_RUNS.min(self.n_loci());
        let sum_run = |number: usize| {
            let mut run = Run::new(n, k);
            let mut batch = Batch::default();
            let end = (number + 1) * self.n_loci() / n_runs;
            for locus in number * self.n_loci() / n_runs..end {
                batch.push(self.calls(locus), n);
                if batch.shares.len() >= BATCH_CELLS.max(MIN_BATCH_ALLELES * n) || locus + 1 == end {
                    monitor.check()?;
                    run.add(&batch, &ancestry);
                    batch.clear();
                }
            }
            Ok(run)
        };
        let runs = (0..n_runs).into_par_iter().map(sum_run).collect::<Result<Vec<_>>>()?;
        let mut all = runs.iter().fold(Run::new(n, k), Run::merge);
        for (i, q) in ancestry.rows(0, k).column_iter().enumerate() {
            all.excess.ger(-all.own[(i, EXCESS)] - all.own_diversity[i], &q, &q, 1.0);
            all.pairs.ger(-all.own[(i, PAIRS)], &q, &q, 1.0);
        }
        Ok(PairSums {
            excess: all.excess,
            pairs: all.pairs,
            diversity: all.differing / all.n_pairs.max(1.0),
            n_loci: all.own.column(PAIRS).iter().map(|count| count.round()).collect(),
            n_paired_loci: all.n_paired_loci,
            own_likeness: (all.own.column(OWN_LIKENESS) - &all.own_diversity).data.into(),
            own_diversity: all.own_diversity.data.into(),
            likeness: all.own.columns(LIKENESS, k).into(),
            n_frequencies: all.n_frequencies,
            n_effective: all.variance.powi(2) / all.squared_variance.max(f64::MIN_POSITIVE),
        })
    }
}
