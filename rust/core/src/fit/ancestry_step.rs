//! The Newton step for ancestry: a simplex-constrained quadratic programme per individual.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::basis::{Gain, MAX_TASKS, count_pairs, pair};
use super::model::normalise;
use crate::kernel::{Matrix, curvature_column};
use crate::simd::Real;
use crate::{Monitor, Result};

/// A step may take a proportion down to this share of its value, as for frequencies.
const MIN_KEPT_SHARE: f64 = 0.125;
/// A proportion this small may go to zero, which steps by a share would never reach. It is far below
/// any standard error of ancestry.
const NEGLIGIBLE: f64 = 1e-4;
/// Individuals per parallel task: enough to repay setting up a solver.
const TASK_INDIVIDUALS: usize = 128;

/// The slopes in the sums of a gradient or Newton pass, as individuals x K.
///
/// Slopes and curvatures are along p_c - p_K, and so zero for the last source. On the simplex this
/// loses nothing, and it avoids the cancellation between nearly equal frequencies.
pub fn slopes<T: Real>(sums: &Matrix<T>, k: usize) -> Vec<f64> {
    let mut slopes = vec![0.0; sums.rows() * k];
    for (i, slopes) in slopes.chunks_mut(k).enumerate() {
        (0..k - 1).for_each(|c| slopes[c] = sums[(i, c)].wide());
    }
    slopes
}

/// Each individual's curvature at `q`, and the region that a step from there may reach.
pub struct Neighbourhood<'a, T> {
    pub k: usize,
    pub q: &'a [f64],
    /// The sums of a Newton pass.
    pub curvatures: &'a Matrix<T>,
    pub monitor: &'a Monitor,
}

fn lowest(proportion: f64) -> f64 {
    if proportion > NEGLIGIBLE { MIN_KEPT_SHARE * proportion } else { 0.0 }
}

impl<T: Real> Neighbourhood<'_, T> {
    /// Where this share of a Newton step leads.
    pub fn step(&self, slopes: &[f64], length: f64) -> Result<Vec<f64>> {
        self.for_each(slopes, |solver, individual, slopes, q| {
            solver.load(self.curvatures, individual, q);
            solver.slope.iter_mut().zip(slopes).for_each(|(own, slope)| *own = length * slope);
            solver.solve(q);
        })
    }

    /// The reachable ancestry nearest to `target`, with distance measured by the curvature.
    pub fn project(&self, target: &[f64]) -> Result<Vec<f64>> {
        self.for_each(target, |solver, individual, target, q| {
            if q.iter().zip(target).all(|(&q, &target)| target >= lowest(q)) {
                return q.copy_from_slice(target);
            }
            solver.load(self.curvatures, individual, q);
            solver.aim(target, q);
            solver.solve(q);
        })
    }

    /// Where the Newton step leads after the [change of basis](super::basis) I + `change`, and what it gains.
    /// The search starts from `guess`, which must be reachable.
    pub fn step_after(
        &self,
        change: &DMatrix<f64>,
        slopes: &[f64],
        guess: &[f64],
    ) -> Result<(Vec<f64>, Gain)> {
        let k = self.k;
        let task_size = TASK_INDIVIDUALS.max((guess.len() / k).div_ceil(MAX_TASKS));
        let mut moved = guess.to_vec();
        let tasks = moved.par_chunks_mut(task_size * k).enumerate().map(|(task, rows)| {
            self.monitor.check()?;
            let (mut solver, mut gain) = (Solver::new(k), Gain::zero(k));
            let mut centre = vec![0.0; k];
            for (individual, moved) in (task * task_size..).zip(rows.chunks_mut(k)) {
                let (q, slopes) = (&self.q[individual * k..][..k], &slopes[individual * k..][..k]);
                for (c, column) in change.as_slice().chunks(k).enumerate() {
                    centre[c] = q[c] + q.iter().zip(column).map(|(q, a)| q * a).sum::<f64>();
                }
                solver.load(self.curvatures, individual, q);
                solver.aim(&centre, moved);
                solver.slope.iter_mut().zip(slopes).for_each(|(own, slope)| *own += slope);
                solver.solve(moved);
                // Along a quadratic, the gain is the distance times the mean of the slopes at both ends.
                let twice = |c: usize| (moved[c] - centre[c]) * (slopes[c] + solver.slope[c]);
                gain.value += (0..k).map(twice).sum::<f64>() / 2.0;
                solver.add_derivatives(q, &mut gain);
                normalise(moved);
            }
            Ok(gain)
        });
        let gain = Gain::total(k, tasks.collect::<Result<Vec<_>>>()?);
        Ok((moved, gain))
    }

    /// About what [`Gain::curvatures`] would be if nobody could follow a change of basis.
    pub fn curvatures_if_all_were_bound(&self) -> DMatrix<f64> {
        let (k, n) = (self.k, self.curvatures.rows());
        let total = |column: usize| (0..n).map(|i| self.curvatures[(i, k - 1 + column)].wide()).sum::<f64>();
        let means = DMatrix::from_fn(count_pairs(k - 1), 1, |column, _| total(column) / n as f64);
        let mut products = vec![0.0; count_pairs(k)];
        for q in self.q.chunks(k) {
            for a in 0..k {
                products[pair(a, 0)..].iter_mut().zip(&q[..=a]).for_each(|(sum, other)| *sum += q[a] * other);
            }
        }
        means * DMatrix::from_vec(1, products.len(), products)
    }

    fn for_each(
        &self,
        inputs: &[f64],
        update: impl Fn(&mut Solver, usize, &[f64], &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let k = self.k;
        let mut moved = self.q.to_vec();
        moved.par_chunks_mut(TASK_INDIVIDUALS * k).enumerate().try_for_each(|(task, rows)| {
            self.monitor.check()?;
            let mut solver = Solver::new(k);
            for (individual, q) in (task * TASK_INDIVIDUALS..).zip(rows.chunks_mut(k)) {
                update(&mut solver, individual, &inputs[individual * k..][..k], q);
                normalise(q);
            }
            Ok::<_, crate::Error>(())
        })?;
        Ok(moved)
    }
}

/// A primal active-set method, with its work space.
struct Solver {
    k: usize,
    curvature: Vec<f64>,
    slope: Vec<f64>,
    lowest: Vec<f64>,
    free: Vec<usize>,
    factor: Vec<f64>,
    direction: Vec<f64>,
    packed: Vec<f64>,
}

impl Solver {
    fn new(k: usize) -> Self {
        let (square, line) = (vec![0.0; k * k], vec![0.0; k]);
        Self {
            k,
            curvature: square.clone(),
            slope: line.clone(),
            lowest: line.clone(),
            free: Vec::new(),
            factor: square,
            direction: line,
            packed: Vec::new(),
        }
    }

    fn load<T: Real>(&mut self, sums: &Matrix<T>, individual: usize, q: &[f64]) {
        let k = self.k;
        self.lowest.iter_mut().zip(q).for_each(|(bound, &q)| *bound = lowest(q));
        let mut trace = 0.0;
        for a in 0..k - 1 {
            for b in 0..=a {
                let value = sums[(individual, curvature_column(k - 1, a, b))].wide();
                (self.curvature[a * k + b], self.curvature[b * k + a]) = (value, value);
            }
            trace += self.curvature[a * k + a];
        }
        // The ridge outweighs single-precision rounding, and decides between identical sources.
        let ridge = 1e-6 * trace / k as f64 + 1e-9;
        self.curvature[k * k - 1] = 0.0;
        (0..k).for_each(|a| self.curvature[a * k + a] += ridge);
    }

    /// Sets the slope at `q` to that of a quadratic whose top is at `target`.
    fn aim(&mut self, target: &[f64], q: &[f64]) {
        self.direction.iter_mut().zip(target).zip(q).for_each(|((way, target), q)| *way = target - q);
        for (slope, curvature) in self.slope.iter_mut().zip(self.curvature.chunks(self.k)) {
            *slope = curvature.iter().zip(&self.direction).map(|(h, way)| h * way).sum();
        }
    }

    /// Adds the derivatives of a solution's gain in the change of basis, for an individual of ancestry `q`.
    /// The free sources follow such a change at no cost, so only what the bounds hold back counts.
    fn add_derivatives(&mut self, q: &[f64], gain: &mut Gain) {
        let k = self.k;
        if self.free.len() == k {
            return;
        }
        for (slopes, left) in gain.slopes.as_mut_slice().chunks_mut(k).zip(&self.slope) {
            slopes.iter_mut().zip(q).for_each(|(sum, q)| *sum -= q * (left - self.slope[k - 1]));
        }
        // Eliminating each free direction in turn leaves the Schur complement of the curvature.
        let (held, along) = (&mut self.factor, &mut self.direction);
        held.copy_from_slice(&self.curvature);
        let first = self.free[0];
        for &c in &self.free[1..] {
            let rows = held[c * k..][..k].iter().zip(&held[first * k..][..k]);
            along.iter_mut().zip(rows).for_each(|(along, (own, other))| *along = own - other);
            let give = 1.0 / (along[c] - along[first]).max(1e-12);
            for (row, own) in held.chunks_mut(k).zip(along.iter()) {
                row.iter_mut().zip(along.iter()).for_each(|(cell, other)| *cell -= own * give * other);
            }
        }
        // The last source balances the others.
        let last = &held[(k - 1) * k..];
        self.packed.clear();
        for (a, row) in held.chunks(k).take(k - 1).enumerate() {
            self.packed.extend((0..=a).map(|b| row[b] - last[a] - last[b] + last[k - 1]));
        }
        let size = self.packed.len();
        for a in (0..k).filter(|&a| q[a] > 0.0) {
            for b in (0..=a).filter(|&b| q[b] > 0.0) {
                let (sums, weight) = (&mut gain.curvatures.as_mut_slice()[pair(a, b) * size..], q[a] * q[b]);
                sums.iter_mut().zip(&self.packed).for_each(|(sum, held)| *sum += weight * held);
            }
        }
    }

    /// Moves the feasible point `q`, at which `self.slope` holds, to the optimum.
    fn solve(&mut self, q: &mut [f64]) {
        let k = self.k;
        self.free.clear();
        self.free.extend((0..k).filter(|&c| q[c] > self.lowest[c]));
        for _ in 0..4 * k {
            self.find_direction();
            let (mut length, mut blocking) = (1.0, None);
            for (place, (&c, &change)) in self.free.iter().zip(&self.direction).enumerate() {
                if q[c] + length * change < self.lowest[c] {
                    (length, blocking) = ((self.lowest[c] - q[c]) / change, Some(place));
                }
            }
            for (&c, &change) in self.free.iter().zip(&self.direction) {
                q[c] = (q[c] + length * change).max(self.lowest[c]);
                let curvature = &self.curvature[c * k..][..k];
                self.slope.iter_mut().zip(curvature).for_each(|(slope, h)| *slope -= length * change * h);
            }
            if let Some(place) = blocking {
                let c = self.free.remove(place);
                q[c] = self.lowest[c];
                continue;
            }
            // The free sources now share one slope. Release the bound source that beats it most.
            let level = self.slope[self.free[0]] + 1e-9;
            let eager = (0..k).filter(|c| self.slope[*c] > level && !self.free.contains(c));
            match eager.max_by(|&a, &b| self.slope[a].total_cmp(&self.slope[b])) {
                Some(c) => self.free.push(c),
                None => return,
            }
        }
    }

    /// The Newton direction among the free sources, the last of which balances the others.
    fn find_direction(&mut self) {
        let (k, n) = (self.k, self.free.len() - 1);
        let last = self.free[n];
        let h = |a: usize, b: usize| self.curvature[a * k + b];
        let (factor, x) = (&mut self.factor, &mut self.direction);
        // Cholesky, with inverted pivots, and forward substitution.
        for (row, &a) in self.free[..n].iter().enumerate() {
            let (done, current) = factor.split_at_mut(row * k);
            let shared = h(last, last) - h(a, last);
            let (mut pivot, mut rest) = (h(a, a) - h(last, a) + shared, self.slope[a] - self.slope[last]);
            let smallest = 1e-9 * pivot.abs() + 1e-12;
            for (column, &b) in self.free[..row].iter().enumerate() {
                let above = &done[column * k..][..=column];
                let overlap: f64 = current[..column].iter().zip(above).map(|(u, v)| u * v).sum();
                current[column] = (h(a, b) - h(last, b) + shared - overlap) * above[column];
                pivot -= current[column] * current[column];
                rest -= current[column] * x[column];
            }
            current[row] = 1.0 / pivot.max(smallest).sqrt();
            x[row] = rest * current[row];
        }
        for row in (0..n).rev() {
            x[row] *= factor[row * k + row];
            for column in 0..row {
                x[column] -= factor[row * k + column] * x[row];
            }
        }
        x[n] = -x[..n].iter().sum::<f64>();
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::random::Stream;

    /// At the optimum, free sources share one slope and bound ones have no more.
    #[test]
    fn solutions_meet_the_optimality_conditions() {
        let mut random = Stream::seed_from_u64(1);
        let mut bound_sources = 0;
        for k in (2..14).cycle().take(300) {
            let mut draw =
                |count: usize| (0..count).map(|_| random.random_range(-1.0..1.0)).collect::<Vec<f64>>();
            let (root, slope) = (draw(k * k), draw(k));
            let mut q: Vec<f64> = draw(k).iter().map(|x| x.max(0.0)).collect();
            q[0] += 0.1;
            normalise(&mut q);
            let mut solver = Solver::new(k);
            for (at, cell) in solver.curvature.iter_mut().enumerate() {
                *cell = (0..k).map(|j| root[at / k * k + j] * root[at % k * k + j]).sum();
            }
            solver.slope.copy_from_slice(&slope);
            let mut best = q.clone();
            solver.solve(&mut best);
            let slope_at = |a: usize| {
                slope[a] - (0..k).map(|b| solver.curvature[a * k + b] * (best[b] - q[b])).sum::<f64>()
            };
            let level = (0..k).map(slope_at).fold(f64::MIN, f64::max);
            assert!((best.iter().sum::<f64>() - 1.0).abs() < 1e-12);
            assert!((0..k).all(|c| best[c] == 0.0 || best[c] > 0.0 && level - slope_at(c) < 1e-7));
            bound_sources += best.iter().filter(|&&q| q == 0.0).count();
        }
        assert!(bound_sources > 300, "the constraints must have been exercised");
    }
}
