//! The textbook EM algorithm, which updates Q and P at once from the old values.

use super::model::{Model, ancestry_matrix, log_prior, normalise};
use super::{Outcome, Problem};
use crate::Result;
use crate::kernel::{FLOOR, GRADIENT, Matrix, RATIOS};
use crate::panel::Chunk;
use crate::simd::{Lanes, Real};
use crate::tile::Tile;

/// Takes `cap` steps, or fewer if `stop_early` and a step gains less than the tolerance.
pub fn optimise<L: Lanes>(
    problem: &Problem<L>,
    model: &mut Model<L::T>,
    cap: usize,
    stop_early: bool,
) -> Result<Outcome> {
    let (mut previous, mut converged) = (f64::NEG_INFINITY, false);
    for iteration in 1..=cap {
        if stop_early || iteration + 2 > cap {
            let objective = step::<L, true>(problem, model)?;
            converged = objective - previous < problem.tolerance;
            previous = objective;
        } else {
            step::<L, false>(problem, model)?;
        }
        if converged && stop_early {
            return Ok(Outcome { iterations: iteration, converged });
        }
    }
    Ok(Outcome { iterations: cap, converged })
}

/// One step. With `LOG`, returns the objective before it.
pub fn step<L: Lanes, const LOG: bool>(problem: &Problem<L>, model: &mut Model<L::T>) -> Result<f64> {
    let (simd, k) = (problem.simd, model.k);
    let q = ancestry_matrix(&model.q, k);
    let totals = problem.panel.total(&mut model.p, k - 1, |chunk, tile, p, totals| {
        totals.objective +=
            tile.sum_by_individual::<L, GRADIENT, LOG>(simd, &q, p, &p.contrasts(), &mut totals.sums);
        if LOG {
            totals.objective += log_prior(chunk, p, problem.shrink);
        }
        update_frequencies(problem, chunk, tile, &q, p);
    })?;
    // The copies that EM assigns to source c are q_c (n + s_c - q.s), where n is the individual's
    // called copies and s the slope of the log-likelihood along p_c - p_K.
    for (i, (q, tally)) in model.q.chunks_mut(k).zip(problem.tallies).enumerate() {
        if tally.copies > 0 {
            let slope = |c: usize| if c + 1 < k { totals.sums[(i, c)].wide() } else { 0.0 };
            let base = tally.copies as f64 - (0..k).map(|c| q[c] * slope(c)).sum::<f64>();
            (0..k).for_each(|c| q[c] = (q[c] * (base + slope(c))).max(1e-200));
            normalise(q);
        }
    }
    Ok(totals.objective)
}

/// The P half of a step alone.
pub fn fit_frequencies<L: Lanes>(problem: &Problem<L>, model: &mut Model<L::T>) -> Result<()> {
    let q = ancestry_matrix(&model.q, model.k);
    problem.panel.total::<_, L::T>(&mut model.p, 0, |chunk, tile, p, _| {
        update_frequencies(problem, chunk, tile, &q, p)
    })?;
    Ok(())
}

fn update_frequencies<L: Lanes>(
    problem: &Problem<L>,
    chunk: &Chunk,
    tile: &Tile,
    q: &Matrix<L::T>,
    p: &mut Matrix<L::T>,
) {
    let (simd, k) = (problem.simd, q.columns());
    if chunk.is_snps {
        let ratios = tile.sum_by_row::<L, RATIOS>(simd, q, p, q);
        let [one, floor, shrink] = [1.0, FLOOR, problem.shrink].map(L::T::of);
        for block in 0..p.blocks() {
            let (seconds, firsts) = ratios.block(block).split_at(k);
            for ((p, seconds), firsts) in p.block_mut(block).iter_mut().zip(seconds).zip(firsts) {
                for ((p, &second), &first) in p.0.iter_mut().zip(&seconds.0).zip(&firsts.0) {
                    let second = *p * second + shrink;
                    let both = second + (one - *p) * first + shrink;
                    let share = if both > L::T::of(0.0) { second / both } else { *p };
                    *p = num_traits::clamp(share, floor, one - floor);
                }
            }
        }
    } else {
        let ratios = tile.sum_by_row::<L, GRADIENT>(simd, q, p, q);
        let mut copies = Vec::new();
        for rows in chunk.row_ranges(problem.panel.genotypes) {
            for c in 0..k {
                copies.clear();
                copies.extend(
                    rows.clone().map(|row| p[(row, c)].wide() * ratios[(row, c)].wide() + problem.shrink),
                );
                let total: f64 = copies.iter().sum();
                if total > 0.0 {
                    copies.iter_mut().for_each(|copies| *copies = (*copies / total).max(FLOOR));
                    normalise(&mut copies);
                    rows.clone().zip(&copies).for_each(|(row, &share)| p[(row, c)] = L::T::of(share));
                }
            }
        }
    }
}
