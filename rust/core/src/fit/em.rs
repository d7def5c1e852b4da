//! The textbook EM algorithm, which updates Q and P at once from the old values.

use super::frequency_step::{self, Derivatives};
use super::model::{Model, ancestry_matrix, normalise};
use super::panel::{Decoded, Totals};
use super::{Observations, Outcome, Problem};
use crate::Result;
use crate::data::Chunk;
use crate::kernel::{GRADIENT, MIN_FREQUENCY, Matrix, NEWTON};
use crate::simd::{BLOCK, Lanes, Real};

/// EM shrinks a proportion by a factor in each step. This keeps it from the subnormal numbers, which are
/// slow, and from zero, which it could never leave.
const MIN_PROPORTION: f64 = 1e-200;
/// Newton steps fit one source to likelihoods in about four, or in eight where an allele is absent.
const MAX_ONE_SOURCE_STEPS: usize = 30;
/// They end when no locus gains this much. Inside the bounds, about the square of it is left to gain.
const LAST_GAIN: f64 = 1e-3;

/// Takes `cap` steps, or fewer if `stop_early` and a step gains less than the tolerance.
pub fn optimise<L: Lanes>(
    problem: &Problem<L, impl Observations>,
    model: &mut Model<L::T>,
    cap: usize,
    stop_early: bool,
) -> Result<Outcome> {
    let (mut previous, mut converged) = (f64::NEG_INFINITY, false);
    for iteration in 1..=cap {
        if stop_early || iteration + 2 > cap {
            let objective = step::<L, _, true>(problem, model)?;
            converged = objective - previous < problem.tolerance;
            previous = objective;
        } else {
            step::<L, _, false>(problem, model)?;
        }
        if converged && stop_early {
            return Ok(Outcome::new(iteration, converged));
        }
    }
    Ok(Outcome::new(cap, converged))
}

/// One step. With `LOG`, returns the objective before it.
fn step<L: Lanes, D: Observations, const LOG: bool>(
    problem: &Problem<L, D>,
    model: &mut Model<L::T>,
) -> Result<f64> {
    let k = model.k;
    let totals = update_frequencies::<L, _, LOG>(problem, model)?;
    // The copies that EM assigns to source c are q_c (n + s_c - q.s), where n is the individual's
    // called copies and s the slope of the log-likelihood along p_c - p_K.
    for (i, (q, tally)) in model.q.chunks_mut(k).zip(&problem.pooled.tallies).enumerate() {
        if tally.copies > 0 {
            // The last source's slope is zero.
            let slopes = || totals.sums.block(i / BLOCK).iter().map(|sums| sums.0[i % BLOCK].wide());
            let base = tally.copies as f64 - q.iter().zip(slopes()).map(|(q, s)| q * s).sum::<f64>();
            q.iter_mut().zip(slopes()).for_each(|(q, slope)| *q = (*q * (base + slope)).max(MIN_PROPORTION));
            q[k - 1] = (q[k - 1] * base).max(MIN_PROPORTION);
            normalise(q);
        }
    }
    Ok(totals.objective)
}

/// The P half of a step alone.
pub fn fit_frequencies<L: Lanes>(
    problem: &Problem<L, impl Observations>,
    model: &mut Model<L::T>,
) -> Result<()> {
    update_frequencies::<L, _, false>(problem, model).map(drop)
}

/// The fit with one source, from even frequencies, where its steps are best conditioned.
pub fn fit_one_source<L: Lanes, D: Observations>(
    problem: &Problem<L, D>,
    q: Vec<f64>,
) -> Result<Model<L::T>> {
    let mut model = Model::with_even_frequencies(problem.panel.chunks, 1, q);
    let (simd, q) = (problem.simd, ancestry_matrix(&model.q, 1));
    problem.panel.total::<_, L::T>(&mut model.p, 0, |chunk, tile, p, _| {
        let prior = &problem.pooled.prior[chunk.index];
        update_chunk(simd, chunk, tile, prior, &q, p);
        // Expected genotypes depend on the frequency, and EM would follow them only slowly.
        for _ in 0..if D::IS_CERTAIN { 0 } else { MAX_ONE_SOURCE_STEPS } {
            let (before, sums) = (p.clone(), tile.sum_by_row::<L, NEWTON>(simd, &q, p, &q));
            let derivatives = Derivatives { slopes: &sums, curvatures: &sums, length: 1.0, copies: None };
            frequency_step::step(simd, chunk, prior, derivatives, p, None);
            let gain = |row| ((p[(row, 0)] - before[(row, 0)]) * sums[(row, 0)]).wide().abs();
            if (0..chunk.rows).all(|row| gain(row) < LAST_GAIN) {
                break;
            }
        }
    })?;
    Ok(model)
}

/// Updates P, and returns the individuals' gradients and the objective from before.
fn update_frequencies<L: Lanes, D: Observations, const LOG: bool>(
    problem: &Problem<L, D>,
    model: &mut Model<L::T>,
) -> Result<Totals<L::T>> {
    let (simd, q) = (problem.simd, ancestry_matrix(&model.q, model.k));
    problem.panel.total(&mut model.p, model.k - 1, |chunk, tile, p, totals| {
        if LOG {
            totals.objective += problem.pooled.log_prior(chunk, p);
        }
        let prior = &problem.pooled.prior[chunk.index];
        if chunk.is_snps {
            let (sums, log_likelihood) = tile.em_pass::<L, LOG>(simd, &q, p, &mut totals.sums);
            totals.objective += log_likelihood;
            update_snps(simd, prior, &sums, p);
        } else {
            totals.objective +=
                tile.sum_by_individual::<L, GRADIENT, LOG>(simd, &q, p, &p.contrasts(), &mut totals.sums);
            update_counts(chunk, prior, &tile.sum_by_row::<L, GRADIENT>(simd, &q, p, &q), p);
        }
    })
}

/// The P half of a step for one chunk.
pub fn update_chunk<L: Lanes>(
    simd: L,
    chunk: &Chunk,
    tile: &Decoded<impl Observations>,
    prior: &Matrix<L::T>,
    q: &Matrix<L::T>,
    p: &mut Matrix<L::T>,
) {
    if chunk.is_snps {
        let mut unused = Matrix::filled(q.rows(), q.columns() - 1, 0.0);
        update_snps(simd, prior, &tile.em_pass::<L, false>(simd, q, p, &mut unused).0, p);
    } else {
        update_counts(chunk, prior, &tile.sum_by_row::<L, GRADIENT>(simd, q, p, q), p);
    }
}

/// `sums` has Q'(A - B), then Q'B. The expected copies of the alleles are p Q'A and (1 - p) Q'B.
fn update_snps<L: Lanes>(simd: L, prior: &Matrix<L::T>, sums: &Matrix<L::T>, p: &mut Matrix<L::T>) {
    simd.run(
        #[inline(always)]
        || {
            // As a floor under both Q'A and Q'B, this leaves a source with no calls at a locus where it is.
            let trace = simd.constant(1e-18);
            for block in 0..p.blocks() {
                let (slopes, ratios) = sums.block(block).split_at(p.columns());
                for ((p, slopes), ratios) in p.block_mut(block).iter_mut().zip(slopes).zip(ratios) {
                    for at in (0..BLOCK).step_by(L::N) {
                        let (old, b) = (simd.load(&p.0[at..]), simd.load(&ratios.0[at..]));
                        let prior_second = simd.load(&prior.block(block)[0].0[at..]);
                        let prior_first = simd.load(&prior.block(block)[1].0[at..]);
                        let a = simd.add(simd.load(&slopes.0[at..]), b);
                        let second = simd.mul_add(old, simd.max(a, trace), prior_second);
                        let first =
                            simd.mul_add(simd.sub(simd.constant(1.0), old), simd.max(b, trace), prior_first);
                        let share =
                            simd.max(simd.div(second, simd.add(second, first)), simd.constant(MIN_FREQUENCY));
                        simd.store(simd.min(share, simd.constant(1.0 - MIN_FREQUENCY)), &mut p.0[at..]);
                    }
                }
            }
        },
    )
}

fn update_counts<T: Real>(chunk: &Chunk, prior: &Matrix<T>, slopes: &Matrix<T>, p: &mut Matrix<T>) {
    let mut copies = Vec::new();
    for rows in chunk.row_ranges() {
        for c in 0..p.columns() {
            copies.clear();
            copies.extend(
                rows.clone().map(|row| p[(row, c)].wide() * slopes[(row, c)].wide() + prior[(row, 0)].wide()),
            );
            let total: f64 = copies.iter().sum();
            if total > 0.0 {
                copies.iter_mut().for_each(|copies| *copies = (*copies / total).max(MIN_FREQUENCY));
                normalise(&mut copies);
                rows.clone().zip(&copies).for_each(|(row, &share)| p[(row, c)] = T::of(share));
            }
        }
    }
}
