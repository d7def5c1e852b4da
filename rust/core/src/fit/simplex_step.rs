//! The frequency step for loci with a row for each allele, a locus in each lane.
//!
//! It is block-coordinate ascent. Alleles interact only through each source's frequencies summing to one,
//! so one source's subproblem is solved exactly by water-filling.

use std::ops::Range;

use num_traits::Float;

use super::frequency_step::{Derivatives, MAX_SWEEPS, RIDGE, SWEEP_TOLERANCE, bounds, is_positive};
use crate::data::Chunk;
use crate::kernel::{Matrix, curvature_column};
use crate::simd::{Lanes, Real};

/// One allele in one source. A lane whose locus has no such allele has zeros, and so never moves.
#[derive(Clone, Copy)]
struct Cell<V> {
    frequency: V,
    /// How far the frequency may still fall, as a number that is not positive.
    room: V,
    /// Less the level that the source's free alleles share.
    slope: V,
    curvature: V,
    inverse_curvature: V,
}

/// As [`step`](super::frequency_step::step), for a chunk that is not of SNPs.
pub fn step<L: Lanes>(
    simd: L,
    chunk: &Chunk,
    prior: &Matrix<L::T>,
    derivatives: Derivatives<L::T>,
    p: &mut Matrix<L::T>,
    mut left: Option<&mut Matrix<L::T>>,
) {
    let k = p.columns();
    // Loci that share a vector all cost as much as the one with the most alleles.
    let mut loci: Vec<_> = chunk.row_ranges().collect();
    loci.sort_by_key(Range::len);
    simd.run(
        #[inline(always)]
        || {
            let mut batch = Batch { simd, k, alleles: 0, cells: Vec::new(), couplings: Vec::new() };
            for loci in loci.chunks(L::N) {
                batch.load(loci, prior, derivatives, p);
                let first_gain = batch.sweep_sources();
                for _ in 1..MAX_SWEEPS {
                    if batch.sweep_sources() <= SWEEP_TOLERANCE * first_gain {
                        break;
                    }
                }
                batch.store(loci, p);
                if let Some(left) = &mut left {
                    batch.store_left(loci, left);
                }
            }
        },
    )
}

/// A vector of loci.
struct Batch<L: Lanes> {
    simd: L,
    k: usize,
    /// The most that any of them has.
    alleles: usize,
    /// Sources x alleles.
    cells: Vec<Cell<L::V>>,
    /// Alleles x the columns of a Newton pass.
    couplings: Vec<L::V>,
}

/// The lanes of some vectors, as plain numbers.
#[inline(always)]
fn lanes<L: Lanes>(vectors: &mut [L::V]) -> &mut [L::T] {
    bytemuck::cast_slice_mut(vectors)
}

impl<L: Lanes> Batch<L> {
    #[inline(always)]
    fn load(
        &mut self,
        loci: &[Range<usize>],
        prior: &Matrix<L::T>,
        derivatives: Derivatives<L::T>,
        p: &Matrix<L::T>,
    ) {
        let (simd, k, columns) = (self.simd, self.k, derivatives.curvatures.columns());
        let zero = simd.constant(0.0);
        self.alleles = loci[loci.len() - 1].len();
        let blank =
            Cell { frequency: zero, room: zero, slope: zero, curvature: zero, inverse_curvature: zero };
        self.cells.resize(k * self.alleles, blank);
        self.couplings.clear();
        self.couplings.resize(self.alleles * columns, zero);
        let mut frequencies = vec![zero; k];
        for (allele, sums) in self.couplings.chunks_mut(columns).enumerate() {
            let mut pseudo_counts = [zero];
            frequencies.fill(zero);
            for (lane, rows) in loci.iter().enumerate().filter(|(_, rows)| allele < rows.len()) {
                let row = rows.start + allele;
                derivatives.curvatures.copy_row(row, &mut lanes::<L>(sums)[lane..], L::N);
                // The slopes may be of a later pass than the curvatures.
                derivatives.slopes.copy_row(row, &mut lanes::<L>(&mut sums[..k])[lane..], L::N);
                p.copy_row(row, &mut lanes::<L>(&mut frequencies)[lane..], L::N);
                lanes::<L>(&mut pseudo_counts)[lane] = prior[(row, 0)];
            }
            for (c, &frequency) in frequencies.iter().enumerate() {
                let exists = is_positive(simd, frequency);
                let inverse = simd.div(exists, simd.add(frequency, simd.sub(simd.constant(1.0), exists)));
                let pull = simd.mul(pseudo_counts[0], inverse);
                let bend = simd.mul_add(pull, inverse, simd.constant(RIDGE));
                let curvature = simd.add(sums[curvature_column(k, c, c)], bend);
                self.cells[c * self.alleles + allele] = Cell {
                    frequency,
                    room: simd.min(simd.sub(bounds(simd, frequency).0, frequency), zero),
                    slope: simd.mul(simd.add(sums[c], pull), simd.constant(derivatives.length)),
                    curvature,
                    inverse_curvature: simd.div(exists, curvature),
                };
            }
        }
    }

    /// Moves each source in turn to its optimum, and returns the first-order gain.
    #[inline(always)]
    fn sweep_sources(&mut self) -> f64 {
        let (simd, k, alleles) = (self.simd, self.k, self.alleles);
        let mut gains = simd.constant(0.0);
        for c in 0..k {
            let level = water_level(simd, &self.cells[c * alleles..][..alleles]);
            for (allele, couplings) in self.couplings.chunks(self.couplings.len() / alleles).enumerate() {
                let cell = &mut self.cells[c * alleles + allele];
                let slope = simd.sub(cell.slope, level);
                let change = simd.max(simd.mul(slope, cell.inverse_curvature), cell.room);
                gains = simd.mul_add(change, slope, gains);
                cell.frequency = simd.add(cell.frequency, change);
                cell.room = simd.sub(cell.room, change);
                cell.slope = simd.neg_mul_add(change, cell.curvature, slope);
                for other in 0..k {
                    if other != c {
                        let slope = &mut self.cells[other * alleles + allele].slope;
                        *slope = simd.neg_mul_add(change, couplings[curvature_column(k, c, other)], *slope);
                    }
                }
            }
        }
        simd.sum(gains).wide()
    }

    #[inline(always)]
    fn store(&self, loci: &[Range<usize>], p: &mut Matrix<L::T>) {
        let simd = self.simd;
        for (c, cells) in self.cells.chunks(self.alleles).enumerate() {
            let mut total = simd.constant(0.0);
            for cell in cells {
                total = simd.add(total, cell.frequency);
            }
            for (allele, cell) in cells.iter().enumerate() {
                scatter::<L>(simd.div(cell.frequency, total), loci, allele, c, p);
            }
        }
    }

    #[inline(always)]
    fn store_left(&self, loci: &[Range<usize>], left: &mut Matrix<L::T>) {
        let (simd, k) = (self.simd, self.k);
        let zero = simd.constant(0.0);
        for (allele, couplings) in self.couplings.chunks(self.couplings.len() / self.alleles).enumerate() {
            for c in 0..k {
                let cell = &self.cells[c * self.alleles + allele];
                let slope = simd.min(cell.slope, zero);
                let at_bound = simd.neg_mul_add(is_positive(simd, simd.sub(zero, cell.room)), slope, slope);
                scatter::<L>(at_bound, loci, allele, c, left);
                scatter::<L>(couplings[curvature_column(k, c, c)], loci, allele, k + c, left);
            }
        }
    }
}

/// Writes each lane to its locus's row for an allele, if the locus has one.
#[inline(always)]
fn scatter<L: Lanes>(
    values: L::V,
    loci: &[Range<usize>],
    allele: usize,
    column: usize,
    to: &mut Matrix<L::T>,
) {
    for (rows, &value) in loci.iter().zip(L::unpack(&values)) {
        if allele < rows.len() {
            to[(rows.start + allele, column)] = value;
        }
    }
}

/// The common slope at which the moves of a source's alleles, each stopped at its bound, sum to zero.
#[inline(always)]
fn water_level<L: Lanes>(simd: L, cells: &[Cell<L::V>]) -> L::V {
    // From far below, an allele that has no curvature would be free, and rounding would stop the search there.
    let mut level = simd.constant(0.0);
    for cell in cells {
        level = simd.mul_add(cell.frequency, cell.slope, level);
    }
    // The sum of the moves is convex and piecewise linear, so Newton's method takes a step a piece at most.
    for step in 0..=cells.len() {
        let [mut excess, mut total, mut give] = [simd.constant(0.0); 3];
        for cell in cells {
            let free_move = simd.mul(simd.sub(cell.slope, level), cell.inverse_curvature);
            let is_free = is_positive(simd, simd.sub(free_move, cell.room));
            let weight = simd.mul(is_free, cell.inverse_curvature);
            excess = simd.add(excess, simd.max(free_move, cell.room));
            total = simd.add(total, simd.neg_mul_add(is_free, cell.room, cell.room));
            total = simd.mul_add(weight, cell.slope, total);
            give = simd.add(give, weight);
        }
        let rounding = L::T::epsilon().wide() * L::N as f64;
        if step > 0 && simd.sum(simd.mul(excess, excess)).wide() < rounding * rounding {
            break;
        }
        // A lane without a locus has nothing to give.
        let is_empty = simd.sub(simd.constant(1.0), is_positive(simd, give));
        // A correction to the last level would round away the tiny one that frees an allele without curvature.
        level = simd.div(simd.mul_add(is_empty, level, total), simd.add(give, is_empty));
    }
    level
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::data::Kind;
    use crate::fit::model::normalise_alleles;
    use crate::kernel::{NEWTON, sum_columns};
    use crate::random::Stream;
    use crate::simd::{Isa, Precision, with_lanes};

    const K: usize = 3;

    /// At the optimum, a source's free alleles share one slope and its bound ones have no more. Every third
    /// allele has no carrier, and so neither slope nor curvature.
    fn check<L: Lanes>(simd: L) {
        let chunk = &Chunk::cut(37, |_| Kind::Counts, |locus| 3 + locus % 6)[0];
        let mut random = Stream::seed_from_u64(1);
        let x: Vec<f64> = (0..2 * K * chunk.rows).map(|_| random.random_range(0.05..1.0)).collect();
        let mut before = Matrix::<L::T>::from_fn(chunk.rows, K, 0.5, |row, c| x[2 * K * row + c]);
        normalise_alleles(chunk, &mut before);
        let sums =
            Matrix::<L::T>::from_fn(chunk.rows, sum_columns(NEWTON, K), 0.0, |row, column| match column {
                _ if row % 3 == 0 => 0.0,
                c if c < K => 300.0 + 200.0 * x[2 * K * row + K + c],
                _ if (0..K).any(|c| column == curvature_column(K, c, c)) => 1000.0,
                _ => 10.0,
            });
        let derivatives = Derivatives { slopes: &sums, curvatures: &sums, length: 1.0, copies: None };
        let (mut p, mut left) = (before.clone(), Matrix::filled(chunk.rows, 2 * K, 0.0));
        step(simd, chunk, &Matrix::filled(chunk.rows, 2, 0.0), derivatives, &mut p, Some(&mut left));
        for (rows, c) in chunk.row_ranges().flat_map(|rows| (0..K).map(move |c| (rows.clone(), c))) {
            let slope = |row: usize| {
                let fall = |d| sums[(row, curvature_column(K, c, d))] * (p[(row, d)] - before[(row, d)]);
                sums[(row, c)].wide() - (0..K).map(|d| fall(d).wide()).sum::<f64>()
            };
            let level = rows.clone().map(slope).fold(f64::MIN, f64::max);
            assert!((rows.clone().map(|row| p[(row, c)].wide()).sum::<f64>() - 1.0).abs() < 1e-6);
            for row in rows {
                let is_bound = (p[(row, c)].wide() - before[(row, c)].wide() / 8.0).abs() < 1e-5;
                assert!(is_bound || level - slope(row) < 0.5);
                assert!((left[(row, c)].wide() - (slope(row) - level)).abs() < 0.5);
            }
        }
    }

    #[test]
    fn steps_meet_the_optimality_conditions() {
        for isa in Isa::available() {
            for precision in [Precision::Single, Precision::Double] {
                with_lanes!(isa, precision, |simd| check(simd));
            }
        }
    }
}
