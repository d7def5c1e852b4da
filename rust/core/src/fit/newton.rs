//! Block Newton steps with quasi-Newton extrapolation and a monotone fallback.
//!
//! An iteration reads the genotypes once. For each chunk it moves the frequencies to suit a
//! proposed ancestry, and then, with the chunk still in cache, adds up the likelihood and each
//! individual's derivatives. A proposal that lowers the objective is dropped, and the next is more
//! cautious: first without momentum or a [change of basis](super::basis), then with ever shorter steps.

use nalgebra::DMatrix;

use super::ancestry_step::{self, Neighbourhood};
use super::basis::{Basis, Frequencies, Step};
use super::frequency_step::{self, Derivatives};
use super::model::{Model, ancestry_matrix};
use super::momentum::Momentum;
use super::panel::Totals;
use super::refresh::{Fresh, Refresh};
use super::{Held, Observations, Outcome, Problem};
use crate::Result;
use crate::data::Chunk;
use crate::kernel::{DIAGONAL, GRADIENT, Matrix, NEWTON, sum_columns};
use crate::simd::Lanes;

/// After a second failure in a row, and each further one, the step shrinks to this share.
const BACKTRACK: f64 = 0.25;
/// After this many failures in a row a step is a millionth of its length: too short to tell from rounding.
const MAX_FAILURES: i32 = 10;
/// A step promises about a quarter of the gain that is left, and of what the step before it gained. A run
/// ends when its promise, scaled by this, is within the tolerance, and its last gain agrees.
const GAIN_PER_PROMISE: f64 = 4.0;

/// One chunk's part of a proposal.
struct Trial<T> {
    p: Matrix<T>,
    /// The frequencies that the last proposal extrapolated from.
    target: Matrix<T>,
    /// What the last frequency step left, if the run solves for the basis.
    left: Option<Matrix<T>>,
    /// The sums of the last Newton pass, if they are kept.
    curvatures: Option<Matrix<T>>,
}

struct Proposal {
    q: Vec<f64>,
    /// As in [`Step::shift`].
    shift: Option<DMatrix<f64>>,
    momentum: f64,
    /// The share of the Newton step to take in the frequencies.
    length: f64,
    fresh: Fresh,
}

pub fn optimise<L: Lanes>(
    problem: &Problem<L, impl Observations>,
    model: &mut Model<L::T>,
    cap: usize,
    held: &Held,
) -> Result<Outcome> {
    let k = model.k;
    let rows = model.p.iter().map(Matrix::rows).sum();
    // Whatever is held fixes the basis.
    let is_free = *held == Held::Nothing;
    let mut basis = Basis::if_useful(rows, k).filter(|_| is_free && problem.may_change_basis);
    let trial = |p: &Matrix<L::T>| {
        let left = basis.as_ref().map(|_| Matrix::filled(p.rows(), 2 * k, 0.0));
        Trial { p: p.clone(), target: p.clone(), left, curvatures: None }
    };
    let mut trials: Vec<_> = model.p.iter().map(trial).collect();
    let mut proposal =
        Proposal { q: model.q.clone(), shift: None, momentum: 0.0, length: 1.0, fresh: Fresh::ALL };
    let (mut slopes, mut curvatures) = (Vec::new(), Matrix::filled(0, 0, 0.0));
    let mut momentum = Momentum::default();
    let (mut best, mut history, mut failures) = (f64::NEG_INFINITY, Vec::new(), 0);
    let mut refresh = Refresh::default();
    for iteration in 1..=cap {
        let keeps_frequencies = *held == Held::Frequencies || iteration == 1 && problem.is_warm;
        let Totals { objective, sums } =
            evaluate(problem, model, &proposal, &mut trials, !keeps_frequencies)?;
        let mut proposed_slopes = ancestry_step::slopes(&sums, k);
        held.individuals().for_each(|i| proposed_slopes[i * k..][..k].fill(0.0));
        // The product that gives the likelihood swallows a NaN, but the slopes show it.
        let is_sound = proposed_slopes.iter().all(|slope| slope.is_finite());
        let gain = if is_sound { objective - best } else { f64::NEG_INFINITY };
        if !is_sound && iteration == 1 {
            break;
        }
        if gain >= 0.0 {
            (best, failures) = (objective, 0);
            model.q = std::mem::take(&mut proposal.q);
            model.p.iter_mut().zip(&mut trials).for_each(|(p, trial)| std::mem::swap(p, &mut trial.p));
            slopes = proposed_slopes;
            if proposal.fresh.ancestry {
                curvatures = sums;
            }
        } else {
            failures += 1;
            momentum.restart();
            if let Some(basis) = basis.as_mut().filter(|_| proposal.shift.is_some()) {
                basis.back_off();
            }
        }
        // A real fall says that the step was bad, not that the run has converged. So does any fall that
        // momentum may have caused.
        if gain >= 0.0 || gain > -problem.tolerance && proposal.momentum == 0.0 {
            history.push(best);
        }
        if gain >= 0.0
            && problem.leader.is_some_and(|leader| leader.is_joined_by(&model.q, k, best, problem.max_gap))
        {
            return Ok(Outcome { joined: true, objective: best, ..Outcome::new(iteration, true) });
        }
        // A cold start can lag on a plateau, and still catch up.
        let lagged = problem.leader.filter(|_| problem.is_warm);
        let tolerance = problem.tolerance.max(lagged.map_or(0.0, |leader| leader.tolerance_at(best)));
        let settled =
            history.iter().nth_back(problem.window).is_some_and(|earlier| best - earlier < tolerance);
        if settled || failures > MAX_FAILURES {
            return Ok(Outcome { objective: best, ..Outcome::new(iteration, is_sound) });
        }
        let here = Neighbourhood { k, q: &model.q, curvatures: &curvatures, monitor: problem.panel.monitor };
        let length = BACKTRACK.powi((failures - 1).max(0));
        let may_solve = gain >= 0.0 && !keeps_frequencies;
        let Step { q: target, shift, promise } = if let Some(basis) = basis.as_mut().filter(|_| may_solve)
            && basis.is_due()
        {
            let chunks = problem.panel.chunks.iter().zip(&trials);
            let loci: Vec<_> =
                chunks.filter_map(|(chunk, trial)| frequencies(problem, model, chunk, &trial.left)).collect();
            basis.solve(problem.simd, &here, &slopes, &loci)?
        } else {
            let q = here.step(&slopes, length)?;
            let promise = (0..q.len()).map(|at| slopes[at] * (q[at] - model.q[at])).sum();
            Step { q, shift: None, promise }
        };
        let is_slow = (0.0..GAIN_PER_PROMISE * tolerance).contains(&gain);
        if is_free && is_slow && GAIN_PER_PROMISE * promise < tolerance {
            return Ok(Outcome { objective: best, ..Outcome::new(iteration, true) });
        }
        if shift.is_some() {
            momentum.restart_schedule();
        }
        let (ahead, momentum) = momentum.extrapolate(&model.q, &slopes, target);
        let fresh = refresh.after(iteration, proposal.fresh, gain, problem.tolerance);
        proposal = Proposal { q: here.project(&ahead)?, shift, momentum, length, fresh };
        held.individuals().for_each(|i| proposal.q[i * k..][..k].copy_from_slice(&model.q[i * k..][..k]));
    }
    Ok(Outcome { objective: best, ..Outcome::new(cap, false) })
}

/// A chunk as the change of basis sees it, if the run makes any.
fn frequencies<'a, L: Lanes>(
    problem: &'a Problem<L, impl Observations>,
    model: &'a Model<L::T>,
    chunk: &'a Chunk,
    left: &'a Option<Matrix<L::T>>,
) -> Option<Frequencies<'a, L::T>> {
    let (p, prior) = (&model.p[chunk.index], &problem.pooled.prior[chunk.index]);
    left.as_ref().map(|left| Frequencies { chunk, p, prior, left })
}

/// Fits `trials` to the proposed ancestry.
fn evaluate<L: Lanes>(
    problem: &Problem<L, impl Observations>,
    model: &Model<L::T>,
    proposal: &Proposal,
    trials: &mut [Trial<L::T>],
    moves_frequencies: bool,
) -> Result<Totals<L::T>> {
    let (simd, k) = (problem.simd, model.k);
    let q = ancestry_matrix(&proposal.q, k);
    // From a cold start, longer steps let one individual's rare alleles take over a source.
    let copies =
        problem.is_warm.then(|| problem.pooled.copies_of_sources(&proposal.q, problem.panel.data.n_loci()));
    let rows = model.p.iter().map(Matrix::rows).sum();
    let keep_curvatures =
        kept_curvature_bytes(problem.panel.n_individuals(), rows, k, size_of::<L::T>()).is_some();
    let columns = sum_columns(if proposal.fresh.ancestry { NEWTON } else { GRADIENT }, k - 1);
    problem.panel.total(trials, columns, |chunk, tile, Trial { p, target, left, curvatures }, totals| {
        if moves_frequencies {
            match proposal.shift.as_ref().zip(frequencies(problem, model, chunk, left)) {
                Some((shift, frequencies)) => frequencies.follow(simd, shift, p),
                None => p.clone_from(&model.p[chunk.index]),
            }
            std::mem::swap(p, target);
            frequency_step::extrapolate(simd, chunk, target, proposal.momentum, p);
            let mut kept = curvatures.take().filter(|_| !proposal.fresh.frequencies);
            let sums = match &mut kept {
                Some(kept) => {
                    let sums = tile.sum_by_row::<L, DIAGONAL>(simd, &q, p, &q);
                    frequency_step::rescale(simd, kept, &sums);
                    sums
                }
                None => tile.sum_by_row::<L, NEWTON>(simd, &q, p, &q),
            };
            let derivatives = Derivatives {
                slopes: &sums,
                curvatures: kept.as_ref().unwrap_or(&sums),
                length: proposal.length,
                copies: copies.as_deref(),
            };
            frequency_step::step(
                simd,
                chunk,
                &problem.pooled.prior[chunk.index],
                derivatives,
                p,
                left.as_mut(),
            );
            *curvatures = keep_curvatures.then(|| kept.unwrap_or(sums));
        }
        totals.objective += problem.pooled.log_prior(chunk, p);
        totals.objective += if proposal.fresh.ancestry {
            tile.sum_by_individual::<L, NEWTON, true>(simd, &q, p, &p.contrasts(), &mut totals.sums)
        } else {
            tile.sum_by_individual::<L, GRADIENT, true>(simd, &q, p, &p.contrasts(), &mut totals.sums)
        };
    })
}

/// The size of the curvatures of this many rows, if they are kept between iterations. They grow with K
/// squared, so they are kept only up to 48 MB or a sixth of the packed genotypes: a small part of the
/// memory that a process holds anyway.
pub fn kept_curvature_bytes(
    n_individuals: usize,
    rows: usize,
    k: usize,
    number_bytes: usize,
) -> Option<usize> {
    let packed = rows * n_individuals / 4;
    let bytes = rows * sum_columns(NEWTON, k) * number_bytes;
    (bytes <= (packed / 6).max(48 << 20)).then_some(bytes)
}
