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

/// One call's share of the allele in one column of P.
struct Observation {
    column: u32,
    share: f32,
    ploidy: f32,
}

/// What all newcomers are compared with.
struct Reference<'a> {
    /// K x columns.
    p: &'a DMatrix<f64>,
    /// Whether a column also stands for the other allele of its locus.
    is_paired: bool,
    /// Each locus that anybody in the fit had a call at, and its first column.
    loci: Vec<(usize, usize)>,
    /// V.
    noise: &'a DMatrix<f64>,
    /// Each column's frequency in the whole fit.
    pooled: Vec<f64>,
    /// The fit's called copies at a locus.
    copies: f64,
    /// The share of the pooled frequency in f.
    shrinkage: f64,
}

impl<'a> Reference<'a> {
    fn new(genotypes: &Genotypes, p: &'a DMatrix<f64>, sampling: &'a Sampling) -> Self {
        let is_paired = p.ncols() == genotypes.n_loci();
        let (mut loci, mut first) = (Vec::new(), 0);
        for locus in 0..genotypes.n_loci() {
            let width = if is_paired { 1 } else { genotypes.n_alleles(locus) };
            // A fit leaves a locus without calls at even frequencies, which hold no noise to undo.
            let even = if is_paired { 0.5 } else { p[(0, first)] };
            if p.columns(first, width).iter().any(|&frequency| frequency != even) {
                loci.push((locus, first));
            }
            first += width;
        }
        let copies: f64 = sampling.sizes.iter().sum();
        let pooled = p.column_iter().map(|column| dot(column.as_slice(), &sampling.sizes) / copies).collect();
        Self { p, is_paired, loci, noise: &sampling.noise, pooled, copies, shrinkage: sampling.shrinkage }
    }

    fn column(&self, observation: &Observation) -> &[f64] {
        let k = self.p.nrows();
        &self.p.as_slice()[observation.column as usize * k..][..k]
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// One individual's calls.
struct Newcomer<'a> {
    reference: &'a Reference<'a>,
    observations: Vec<Observation>,
    /// The mean number of copies in a call.
    ploidy: f64,
}

impl<'a> Newcomer<'a> {
    fn new(genotypes: &Genotypes, individual: usize, reference: &'a Reference<'a>) -> Self {
        let mut observations = Vec::new();
        let mut call: Vec<u8> = Vec::new();
        for &(locus, first) in &reference.loci {
            genotypes.read_call(locus, individual, &mut call);
            let ploidy: f32 = call.iter().map(|&copies| f32::from(copies)).sum();
            if ploidy > 0.0 {
                let alleles = (first as u32..).zip(&call[usize::from(reference.is_paired)..]);
                let observe =
                    |(column, &copies)| Observation { column, share: f32::from(copies) / ploidy, ploidy };
                observations.extend(alleles.map(observe));
            }
        }
        let copies: f64 = observations.iter().map(|observation| f64::from(observation.ploidy)).sum();
        Self { reference, ploidy: copies / observations.len() as f64, observations }
    }

    /// The independent copies that a call is worth. Allelic dropout, inbreeding or foreign ancestry put
    /// calls further from q'P than sampling explains, which must not be taken for noise in P.
    fn effective_ploidy(&self, q: &DVector<f64>) -> f64 {
        let (mut squares, mut variance) = (0.0, 0.0);
        for observation in &self.observations {
            let expected = dot(self.reference.column(observation), q.as_slice());
            squares += (f64::from(observation.share) - expected).powi(2);
            variance += expected * (1.0 - expected);
        }
        // Noise in q'P adds this share of a copy's variance to the squares, and takes it from the variance.
        let noise = q.dot(&(self.reference.noise * q)).min(MAX_NOISE);
        let per_call = squares / variance * (1.0 - noise) - noise;
        if per_call * self.ploidy > 1.0 { 1.0 / per_call } else { self.ploidy }
    }

    /// The slopes of the likelihood equations. If a `curvature` is given, it is set to the rate at which
    /// they fall, less some terms that average zero at the solution.
    fn slopes(&self, q: &DVector<f64>, curvature: Option<&mut DMatrix<f64>>) -> DVector<f64> {
        let (k, reference) = (q.len(), self.reference);
        let ploidy = self.effective_ploidy(q);
        let noise = reference.noise * ploidy;
        let leverage = q.dot(&(&noise * q));
        let pull = &noise * q / (1.0 + leverage);
        let share_of_fit = leverage / (1.0 + leverage);
        let share_of_pool = ploidy / (reference.copies + ploidy);
        let (mut slopes, mut moved) = (vec![0.0; k], vec![0.0; k]);
        let mut information = DMatrix::<f64>::zeros(k, k);
        let mut misfit = 0.0;
        for observation in &self.observations {
            let (p, share) = (reference.column(observation), f64::from(observation.share));
            let expected = dot(p, q.as_slice());
            let residual = share - expected;
            let fitted = expected + share_of_fit * residual;
            let pooled = reference.pooled[observation.column as usize];
            let pooled = pooled + share_of_pool * (share - pooled);
            let f = fitted + reference.shrinkage * (pooled - fitted);
            let variance = if reference.is_paired { f * (1.0 - f) } else { f };
            let weight = f64::from(observation.ploidy) / variance.max(f64::EPSILON);
            misfit += weight * residual * residual;
            slopes.iter_mut().zip(p).for_each(|(slope, p)| *slope += weight * residual * p);
            if curvature.is_some() {
                for ((moved, p), pull) in moved.iter_mut().zip(p).zip(pull.as_slice()) {
                    *moved = p + pull * residual;
                }
                for (column, across) in information.as_mut_slice().chunks_exact_mut(k).zip(&moved) {
                    column.iter_mut().zip(&moved).for_each(|(sum, down)| *sum += weight * across * down);
                }
            }
        }
        if let Some(curvature) = curvature {
            *curvature = information - noise * (misfit / (1.0 + leverage));
            curvature.ger(misfit, &pull, &pull, 1.0);
        }
        DVector::from_vec(slopes) + pull * misfit
    }

    fn ancestry(&self, mut q: DVector<f64>, monitor: &Monitor) -> Result<DVector<f64>> {
        let mut curvature = DMatrix::zeros(q.len(), q.len());
        let mut step = DVector::zeros(q.len());
        let mut limit = MAX_STEP;
        let mut travelled = f64::INFINITY;
        for _ in 0..MAX_ITERATIONS {
            monitor.check()?;
            let is_stale = travelled > MAX_STALE_STEP;
            let slopes = self.slopes(&q, is_stale.then_some(&mut curvature));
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
        p: &DMatrix<f64>,
        sampling: &Sampling,
        start: &DMatrix<f64>,
        monitor: &Monitor,
    ) -> Result<DMatrix<f64>> {
        let (n, k) = (self.n_individuals(), p.nrows());
        Error::require(p.ncols() == self.n_frequencies(), "the frequencies are those of other loci")?;
        Error::require(
            sampling.noise.shape() == (k, k) && sampling.sizes.len() == k,
            "the noise is that of another K",
        )?;
        Error::require(start.shape() == (n, k), "a start must be individuals x K")?;
        let reference = Reference::new(self, p, sampling);
        let ancestry = |individual: usize| {
            let newcomer = Newcomer::new(self, individual, &reference);
            let q = start.row(individual).transpose();
            if newcomer.observations.is_empty() { Ok(q) } else { newcomer.ancestry(q, monitor) }
        };
        let rows = (0..n).into_par_iter().map(ancestry).collect::<Result<Vec<_>>>()?;
        Ok(DMatrix::from_fn(n, k, |individual, c| rows[individual][c]))
    }
}
