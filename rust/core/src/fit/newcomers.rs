//! The ancestry of a newcomer, as if it had been one more member of a fit.
//!
//! A member draws the frequencies towards its own calls. By the update formula of least squares, one with
//! ancestry q, allele shares y and m copies a call would move them from P to
//!
//! ```text
//! P* = P + w (y - q'P),   with w = m V q / (1 + h) and leverage h = m q'V q,
//! ```
//!
//! where V is the sampling covariance of P's rows, in units of one copy's variance. The newcomer's ancestry
//! is the q on the simplex that solves the likelihood equations at P*, whose slopes are the sums over
//! alleles of m P* (y - q'P*) / f. That undoes the attenuation that noise in P causes, as total least
//! squares does.
//!
//! The likelihood itself has f = q'P*. In a small reference that is mostly noise, which would drive
//! admixed individuals to the corners, so f is shrunk towards the pooled frequency as far as P is noise.
//! With V = 0, all this is plain projection.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use crate::data::Genotypes;
use crate::kernel::Matrix;
use crate::simd::{BLOCK, Isa, Lanes, with_lanes};
use crate::{Error, Monitor, Result};

/// Newton's method usually takes under ten.
const MAX_ITERATIONS: usize = 100;
/// A step this short ends the search. It is far below any standard error of ancestry.
const MIN_STEP: f64 = 1e-5;
/// The first limit on a step in each proportion. It is halved whenever the search turns back.
const MAX_STEP: f64 = 0.25;
/// While it does not turn back, the limit grows by this factor, as in Rprop.
const GROWTH: f64 = 1.2;
/// The curvature costs K times as much as the slopes, so it is kept after a step shorter than this.
const MAX_STALE_STEP: f64 = 0.02;
/// Exchanges between two sources, per source, in the search for one step.
const MAX_EXCHANGES: usize = 100;
/// The noise of a source with one diploid member. No more is allowed for, so that some variance is left.
const MAX_NOISE: f64 = 0.5;

/// How well a fit knows its frequencies.
#[derive(Clone, Debug, PartialEq)]
pub struct Sampling {
    /// K x K: the covariance of P's rows, in units of one copy's variance.
    pub noise: DMatrix<f64>,
    /// Each source's called copies at a locus.
    pub sizes: Vec<f64>,
    /// From 0 to 1: how far a newcomer's expected frequencies give way to pooled ones, as weights of loci.
    pub shrinkage: f64,
}

/// What all newcomers are compared with. Its rows are the columns of P at the `loci`.
struct Reference<'a> {
    /// Each source's frequency, and then that in the whole fit.
    p: Matrix<f64>,
    /// Whether a row also stands for the other allele of its locus.
    is_paired: bool,
    /// Each locus that anybody in the fit had a call at.
    loci: Vec<usize>,
    /// V.
    noise: &'a DMatrix<f64>,
    /// The fit's called copies at a locus.
    copies: f64,
    /// The share of the pooled frequency in f.
    shrinkage: f64,
}

impl<'a> Reference<'a> {
    fn new(genotypes: &Genotypes, p: &[f64], sampling: &'a Sampling) -> Self {
        let k = sampling.sizes.len();
        let sources: Vec<&[f64]> = p.chunks(p.len() / k).collect();
        let is_paired = sources[0].len() == genotypes.n_loci();
        let (mut loci, mut columns, mut first) = (Vec::new(), Vec::new(), 0);
        for locus in 0..genotypes.n_loci() {
            let own = first..first + if is_paired { 1 } else { genotypes.n_alleles(locus) };
            // A fit leaves a locus without calls at even frequencies, which hold no noise to undo.
            let even = if is_paired { 0.5 } else { sources[0][first] };
            first = own.end;
            if sources.iter().any(|source| source[own.clone()].iter().any(|&frequency| frequency != even)) {
                loci.push(locus);
                columns.extend(own);
            }
        }
        let copies: f64 = sampling.sizes.iter().sum();
        let pooled =
            |column: usize| sources.iter().zip(&sampling.sizes).map(move |(p, size)| p[column] * size);
        let entry = |row: usize, index: usize| match sources.get(index) {
            Some(source) => source[columns[row]],
            None => pooled(columns[row]).sum::<f64>() / copies,
        };
        let p = Matrix::from_fn(columns.len(), k + 1, 0.5, entry);
        Self { p, is_paired, loci, noise: &sampling.noise, copies, shrinkage: sampling.shrinkage }
    }

    /// q'P in one block of rows.
    #[inline(always)]
    fn mixture<L: Lanes<T = f64>>(&self, simd: L, block: usize, q: &[f64]) -> [f64; BLOCK] {
        let mut mixture = [0.0; BLOCK];
        for (source, &share) in self.p.block(block).iter().zip(q) {
            for (sum, p) in mixture.chunks_exact_mut(L::N).zip(source.0.chunks_exact(L::N)) {
                simd.store(simd.mul_add(simd.splat(share), simd.load(p), simd.load(sum)), sum);
            }
        }
        mixture
    }
}

/// Adds the products of two blocks to a vector of sums.
#[inline(always)]
fn add_products<L: Lanes<T = f64>>(simd: L, a: &[f64; BLOCK], b: &[f64; BLOCK], sums: &mut L::V) {
    for (a, b) in a.chunks_exact(L::N).zip(b.chunks_exact(L::N)) {
        *sums = simd.mul_add(simd.load(a), simd.load(b), *sums);
    }
}

/// One individual's calls, with an entry for each row of the reference, up to a whole block.
struct Newcomer<'a> {
    reference: &'a Reference<'a>,
    /// The allele's share of the call.
    shares: Vec<f32>,
    /// The call's copies. A missing call has none.
    ploidies: Vec<f32>,
    /// The mean number of copies in a call, or NaN without any.
    ploidy: f64,
}

impl<'a> Newcomer<'a> {
    fn new(genotypes: &Genotypes, individual: usize, reference: &'a Reference<'a>) -> Self {
        let length = reference.p.blocks() * BLOCK;
        let (mut shares, mut ploidies) = (Vec::with_capacity(length), Vec::with_capacity(length));
        let mut call: Vec<u8> = Vec::new();
        for &locus in &reference.loci {
            genotypes.read_call(locus, individual, &mut call);
            let ploidy: f32 = call.iter().map(|&copies| f32::from(copies)).sum();
            for &copies in &call[usize::from(reference.is_paired)..] {
                shares.push(f32::from(copies) / ploidy.max(1.0));
                ploidies.push(ploidy);
            }
        }
        shares.resize(length, 0.0);
        ploidies.resize(length, 0.0);
        let copies: u64 = ploidies.iter().map(|&ploidy| ploidy as u64).sum();
        let n_called = ploidies.iter().filter(|&&ploidy| ploidy > 0.0).count();
        Self { reference, shares, ploidies, ploidy: copies as f64 / n_called as f64 }
    }

    /// The shares and ploidies of a vector of rows.
    #[inline(always)]
    fn calls<L: Lanes<T = f64>>(&self, simd: L, first: usize) -> [L::V; 2] {
        [simd.load_singles(&self.shares[first..]), simd.load_singles(&self.ploidies[first..])]
    }

    /// The independent copies that a call is worth. Allelic dropout, inbreeding or foreign ancestry put
    /// calls further from q'P than sampling explains, which must not be taken for noise in P.
    #[inline(always)]
    fn effective_ploidy<L: Lanes<T = f64>>(&self, simd: L, q: &DVector<f64>) -> f64 {
        let [mut squares, mut variance, one] = [simd.constant(0.0), simd.constant(0.0), simd.constant(1.0)];
        for block in 0..self.reference.p.blocks() {
            let mixture = self.reference.mixture(simd, block, q.as_slice());
            for row in (0..BLOCK).step_by(L::N) {
                let [share, copies] = self.calls(simd, block * BLOCK + row);
                let (expected, is_called) = (simd.load(&mixture[row..]), simd.min(copies, one));
                let residual = simd.mul(is_called, simd.sub(share, expected));
                squares = simd.mul_add(residual, residual, squares);
                variance = simd.mul_add(simd.mul(is_called, expected), simd.sub(one, expected), variance);
            }
        }
        // Noise in q'P adds this share of a copy's variance to the squares, and takes it from the variance.
        let noise = q.dot(&(self.reference.noise * q)).min(MAX_NOISE);
        let per_call = simd.sum(squares) / simd.sum(variance) * (1.0 - noise) - noise;
        if per_call * self.ploidy > 1.0 { 1.0 / per_call } else { self.ploidy }
    }

    /// The slopes of the likelihood equations. If a `curvature` is given, it is set to the rate at which
    /// they fall, less some terms that average zero at the solution.
    #[inline(always)]
    fn slopes<L: Lanes<T = f64>>(
        &self,
        simd: L,
        q: &DVector<f64>,
        curvature: Option<&mut DMatrix<f64>>,
    ) -> DVector<f64> {
        let (k, reference) = (q.len(), self.reference);
        let ploidy = self.effective_ploidy(simd, q);
        let noise = reference.noise * ploidy;
        let leverage = q.dot(&(&noise * q));
        let pull = &noise * q / (1.0 + leverage);
        let share_of_fit = simd.splat(leverage / (1.0 + leverage));
        let share_of_pool = simd.splat(ploidy / (reference.copies + ploidy));
        let (zero, shrinkage) = (simd.constant(0.0), simd.splat(reference.shrinkage));
        let (mut slopes, mut information, mut misfit) = (vec![zero; k], vec![zero; k * k], zero);
        let [mut residuals, mut weights, mut weighted] = [[0.0; BLOCK]; 3];
        let mut moved = vec![[0.0; BLOCK]; k];
        for block in 0..reference.p.blocks() {
            let (p, mixture) = (reference.p.block(block), reference.mixture(simd, block, q.as_slice()));
            for row in (0..BLOCK).step_by(L::N) {
                let [share, copies] = self.calls(simd, block * BLOCK + row);
                let (expected, pooled) = (simd.load(&mixture[row..]), simd.load(&p[k].0[row..]));
                let residual = simd.sub(share, expected);
                let fitted = simd.mul_add(share_of_fit, residual, expected);
                let pooled = simd.mul_add(share_of_pool, simd.sub(share, pooled), pooled);
                let f = simd.mul_add(shrinkage, simd.sub(pooled, fitted), fitted);
                let variance = if reference.is_paired { simd.neg_mul_add(f, f, f) } else { f };
                let weight = simd.div(copies, simd.max(variance, simd.splat(f64::EPSILON)));
                simd.store(residual, &mut residuals[row..]);
                simd.store(weight, &mut weights[row..]);
                simd.store(simd.mul(weight, residual), &mut weighted[row..]);
            }
            add_products(simd, &weighted, &residuals, &mut misfit);
            for (slope, source) in slopes.iter_mut().zip(p) {
                add_products(simd, &weighted, &source.0, slope);
            }
            if curvature.is_some() {
                for a in 0..k {
                    for row in 0..BLOCK {
                        moved[a][row] = p[a].0[row] + pull[a] * residuals[row];
                        weighted[row] = weights[row] * moved[a][row];
                    }
                    for b in 0..=a {
                        add_products(simd, &weighted, &moved[b], &mut information[a * k + b]);
                    }
                }
            }
        }
        let misfit = simd.sum(misfit);
        if let Some(curvature) = curvature {
            let information = DMatrix::from_fn(k, k, |a, b| simd.sum(information[a.max(b) * k + a.min(b)]));
            *curvature = information - noise * (misfit / (1.0 + leverage));
            curvature.ger(misfit, &pull, &pull, 1.0);
        }
        DVector::from_fn(k, |source, _| simd.sum(slopes[source])) + pull * misfit
    }

    fn ancestry(&self, isa: Isa, mut q: DVector<f64>, monitor: &Monitor) -> Result<DVector<f64>> {
        let mut curvature = DMatrix::zeros(q.len(), q.len());
        let mut step = DVector::zeros(q.len());
        let mut limit = MAX_STEP;
        let mut travelled = f64::INFINITY;
        for _ in 0..MAX_ITERATIONS {
            monitor.check()?;
            let is_stale = travelled > MAX_STALE_STEP;
            let slopes = with_lanes!(isa, f64, |simd| simd.run(
                #[inline(always)]
                || self.slopes(simd, &q, is_stale.then_some(&mut curvature))
            ));
            let has_overshot = slopes.dot(&step) < 0.0;
            limit = if has_overshot { step.amax() / 2.0 } else { MAX_STEP.min(limit * GROWTH) };
            step = newton_step(&q, slopes, &curvature, limit);
            q += &step;
            travelled = step.amax() + if is_stale { 0.0 } else { travelled };
            if step.amax() < MIN_STEP {
                break;
            }
        }
        Ok(q)
    }
}

/// The best step for a quadratic, within the simplex and within `limit` in each proportion. It moves
/// ancestry between the two sources that gain most, which also works where the quadratic is not concave.
fn newton_step(
    q: &DVector<f64>,
    mut slopes: DVector<f64>,
    curvature: &DMatrix<f64>,
    limit: f64,
) -> DVector<f64> {
    let k = q.len();
    let mut step = DVector::<f64>::zeros(k);
    for _ in 0..MAX_EXCHANGES * k {
        let by_slope = |a: &usize, b: &usize| slopes[*a].total_cmp(&slopes[*b]);
        let rising = (0..k).filter(|&c| step[c] < limit).max_by(by_slope);
        let falling = (0..k).filter(|&c| step[c] > -q[c].min(limit)).min_by(by_slope);
        let Some((to, from)) = rising.zip(falling).filter(|&(to, from)| slopes[to] > slopes[from]) else {
            break;
        };
        let bend = curvature[(to, to)] + curvature[(from, from)] - 2.0 * curvature[(to, from)];
        let wanted = (slopes[to] - slopes[from]) / bend.max(f64::EPSILON);
        if wanted < MIN_STEP / 100.0 {
            break;
        }
        let lowest = -q[from].min(limit);
        let amount = wanted.min(limit - step[to]).min(step[from] - lowest);
        // A source that reaches its bound is put exactly on it, so that it is not chosen again.
        step[to] = if amount == limit - step[to] { limit } else { step[to] + amount };
        step[from] = if amount == step[from] - lowest { lowest } else { step[from] - amount };
        slopes.axpy(-amount, &curvature.column(to), 1.0);
        slopes.axpy(amount, &curvature.column(from), 1.0);
    }
    step
}

impl Genotypes {
    /// Individuals x K ancestry, each as one more member of the fit that gave `p`, on the current rayon pool.
    ///
    /// `p` is as in [`Estimate`](crate::Estimate). `start` has the plain projections, which those
    /// without calls keep.
    pub fn ancestry_as_members(
        &self,
        p: &[f64],
        sampling: &Sampling,
        start: &DMatrix<f64>,
        monitor: &Monitor,
    ) -> Result<DMatrix<f64>> {
        let (n, k) = (self.n_individuals(), sampling.sizes.len());
        Error::require(
            !p.is_empty() && p.len() == k * self.n_frequencies(),
            "the frequencies are those of other loci",
        )?;
        Error::require(sampling.noise.shape() == (k, k), "the noise is that of another K")?;
        Error::require(start.shape() == (n, k), "a start must be individuals x K")?;
        let (isa, reference) = (Isa::chosen()?, Reference::new(self, p, sampling));
        let ancestry = |individual: usize| {
            let newcomer = Newcomer::new(self, individual, &reference);
            let q = start.row(individual).transpose();
            if newcomer.ploidy.is_nan() { Ok(q) } else { newcomer.ancestry(isa, q, monitor) }
        };
        let rows = (0..n).into_par_iter().map(ancestry).collect::<Result<Vec<_>>>()?;
        Ok(DMatrix::from_fn(n, k, |individual, c| rows[individual][c]))
    }
}
