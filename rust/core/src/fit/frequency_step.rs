//! The Newton step for allele frequencies: a small constrained quadratic programme per locus.

use std::ops::Range;

use num_traits::Float;

use super::model::normalise_alleles;
use crate::data::Chunk;
use crate::kernel::{MIN_FREQUENCY, Matrix, Strip, curvature_column};
use crate::simd::{BLOCK, Lanes, Real};

/// A step may take a frequency down to this share of its distance from 0 or 1. The quadratic
/// model overshoots near the boundary, and Newton steps climb back from there only by doubling,
/// so a fall to an eighth costs three steps to undo.
const MIN_KEPT_SHARE: f64 = 0.125;
/// The most that [`stretched`] lengthens or shortens a step by. It is a judgement, and undoes one such fall.
const MAX_STRETCH: f64 = 8.0;
/// Coordinate sweeps stop once one gains this share of what the first gained. The quadratic is only
/// a model, so solving it more exactly would be wasted.
const SWEEP_TOLERANCE: f64 = 1e-3;
/// Sweeps crawl where two sources are nearly alike. The next iteration then carries on.
const MAX_SWEEPS: usize = 20;
/// Added to curvatures, so that a source with no calls at a locus stays where it is. It is
/// negligible beside one call's curvature, which is at least 1 for a pure individual.
const RIDGE: f64 = 1e-5;

/// The quadratic model of the log-likelihood in a chunk's frequencies.
#[derive(Clone, Copy)]
pub struct Derivatives<'a, T> {
    /// The sums of a diagonal or Newton pass.
    pub slopes: &'a Matrix<T>,
    /// The sums of a Newton pass, perhaps an earlier one.
    pub curvatures: &'a Matrix<T>,
    /// The share of the Newton step to take.
    pub length: f64,
    /// The allele copies that each source has at a locus, on average. With them, steps are [`stretched`].
    pub copies: Option<&'a [f64]>,
}

/// Gives the curvatures of an earlier Newton pass the diagonal of a later pass, and keeps their correlations.
pub fn rescale<L: Lanes>(simd: L, curvatures: &mut Matrix<L::T>, diagonal: &Matrix<L::T>) {
    let k = diagonal.columns() / 2;
    let ridge = L::T::of(RIDGE);
    let mut scales = vec![[L::T::of(0.0); BLOCK]; k];
    simd.run(
        #[inline(always)]
        || {
            for block in 0..diagonal.blocks() {
                let old = curvatures.block_mut(block);
                for (a, new) in diagonal.block(block)[k..].iter().enumerate() {
                    let own = std::mem::replace(&mut old[curvature_column(k, a, a)], *new);
                    for (row, scale) in scales[a].iter_mut().enumerate() {
                        *scale = (new.0[row] / (own.0[row] + ridge)).sqrt();
                    }
                    for b in 0..a {
                        for (row, coupling) in old[curvature_column(k, a, b)].0.iter_mut().enumerate() {
                            *coupling *= scales[a][row] * scales[b][row];
                        }
                    }
                }
            }
        },
    );
}

/// Moves `p` to the optimum of the quadratic model, with the prior added.
pub fn step<L: Lanes>(
    simd: L,
    chunk: &Chunk,
    prior: &Matrix<L::T>,
    derivatives: Derivatives<L::T>,
    p: &mut Matrix<L::T>,
) {
    if chunk.is_snps {
        step_snps(simd, prior, derivatives, p);
    } else {
        let mut solver = SimplexSolver::default();
        for rows in chunk.row_ranges() {
            solver.step(rows, prior, derivatives, p);
        }
    }
}

/// Overwrites `earlier` with `now + momentum (now - earlier)`, kept off the boundary.
pub fn extrapolate<L: Lanes>(
    simd: L,
    chunk: &Chunk,
    now: &Matrix<L::T>,
    momentum: f64,
    earlier: &mut Matrix<L::T>,
) {
    simd.run(
        #[inline(always)]
        || {
            for block in 0..now.blocks() {
                for (earlier, now) in earlier.block_mut(block).iter_mut().zip(now.block(block)) {
                    for at in (0..BLOCK).step_by(L::N) {
                        let now = simd.load(&now.0[at..]);
                        let ahead = simd.mul_add(
                            simd.constant(momentum),
                            simd.sub(now, simd.load(&earlier.0[at..])),
                            now,
                        );
                        let (lowest, highest) = bounds(simd, now);
                        simd.store(simd.min(simd.max(ahead, lowest), highest), &mut earlier.0[at..]);
                    }
                }
            }
        },
    );
    normalise_alleles(chunk, earlier);
}

#[inline(always)]
fn bounds<L: Lanes>(simd: L, p: L::V) -> (L::V, L::V) {
    let (one, keep, floor) =
        (simd.constant(1.0), simd.constant(MIN_KEPT_SHARE), simd.constant(MIN_FREQUENCY));
    (simd.max(simd.mul(p, keep), floor), simd.sub(one, simd.max(simd.mul(simd.sub(one, p), keep), floor)))
}

/// A slope that corrects the Newton step of a rare allele.
///
/// In a source with n copies, a rare allele's log-likelihood is about a ln(p + b) - n p. Its optimum lies
/// (1 + slope / n) Newton steps away. That factor is mirrored for an allele near 1, and fades between.
#[inline(always)]
fn stretched<L: Lanes>(simd: L, slope: L::V, frequency: L::V, copies: f64) -> L::V {
    let one = simd.constant(1.0);
    let rarity = simd.neg_mul_add(frequency, simd.constant(2.0), one);
    let stretch = simd.mul_add(simd.mul(slope, rarity), simd.constant(1.0 / (copies + 1.0)), one);
    let stretch = simd.min(simd.max(stretch, simd.constant(1.0 / MAX_STRETCH)), simd.constant(MAX_STRETCH));
    simd.mul(slope, stretch)
}

/// One source's state in the coordinate ascent, for a block of loci.
#[derive(Clone, Copy)]
struct Coordinate<T> {
    slope: Strip<T>,
    curvature: Strip<T>,
    inverse_curvature: Strip<T>,
    lowest: Strip<T>,
    highest: Strip<T>,
}

/// Coordinate ascent within a box, a locus in each lane.
fn step_snps<L: Lanes>(simd: L, prior: &Matrix<L::T>, derivatives: Derivatives<L::T>, p: &mut Matrix<L::T>) {
    let k = p.columns();
    let zeros = Strip([L::T::of(0.0); BLOCK]);
    let blank = Coordinate {
        slope: zeros,
        curvature: zeros,
        inverse_curvature: zeros,
        lowest: zeros,
        highest: zeros,
    };
    let mut coordinates = vec![blank; k];
    simd.run(
        #[inline(always)]
        || {
            let one = simd.constant(1.0);
            for block in 0..p.blocks() {
                let p = p.block_mut(block);
                let (slopes, curvatures) =
                    (derivatives.slopes.block(block), derivatives.curvatures.block(block));
                for (c, own) in coordinates.iter_mut().enumerate() {
                    for at in (0..BLOCK).step_by(L::N) {
                        let frequency = simd.load(&p[c].0[at..]);
                        let (a, b) = (simd.div(one, frequency), simd.div(one, simd.sub(one, frequency)));
                        let up = simd.mul(a, simd.load(&prior.block(block)[0].0[at..]));
                        let down = simd.mul(b, simd.load(&prior.block(block)[1].0[at..]));
                        let slope = simd.add(simd.sub(up, down), simd.load(&slopes[c].0[at..]));
                        let slope = match derivatives.copies {
                            Some(copies) => stretched(simd, slope, frequency, copies[c]),
                            None => slope,
                        };
                        let bend = simd.mul_add(up, a, simd.mul_add(down, b, simd.constant(RIDGE)));
                        let curvature =
                            simd.add(simd.load(&curvatures[curvature_column(k, c, c)].0[at..]), bend);
                        let (lowest, highest) = bounds(simd, frequency);
                        simd.store(
                            simd.mul(slope, simd.constant(derivatives.length)),
                            &mut own.slope.0[at..],
                        );
                        simd.store(curvature, &mut own.curvature.0[at..]);
                        simd.store(simd.div(one, curvature), &mut own.inverse_curvature.0[at..]);
                        simd.store(lowest, &mut own.lowest.0[at..]);
                        simd.store(highest, &mut own.highest.0[at..]);
                    }
                }
                let first_gain = sweep_sources(simd, &mut coordinates, curvatures, p);
                for _ in 1..MAX_SWEEPS {
                    if sweep_sources(simd, &mut coordinates, curvatures, p) <= SWEEP_TOLERANCE * first_gain {
                        break;
                    }
                }
            }
        },
    )
}

/// Moves each source in turn to its optimum, and returns the first-order gain.
#[inline(always)]
fn sweep_sources<L: Lanes>(
    simd: L,
    coordinates: &mut [Coordinate<L::T>],
    curvatures: &[Strip<L::T>],
    p: &mut [Strip<L::T>],
) -> f64 {
    let k = p.len();
    let mut gains = simd.constant(0.0);
    for (c, p) in p.iter_mut().enumerate() {
        let own = &coordinates[c];
        let mut falls = Strip([L::T::of(0.0); BLOCK]);
        for at in (0..BLOCK).step_by(L::N) {
            let (old, slope) = (simd.load(&p.0[at..]), simd.load(&own.slope.0[at..]));
            let free = simd.mul_add(slope, simd.load(&own.inverse_curvature.0[at..]), old);
            let new =
                simd.min(simd.max(free, simd.load(&own.lowest.0[at..])), simd.load(&own.highest.0[at..]));
            simd.store(new, &mut p.0[at..]);
            simd.store(simd.sub(old, new), &mut falls.0[at..]);
            gains = simd.mul_add(simd.sub(new, old), slope, gains);
        }
        for (other, Coordinate { slope, curvature, .. }) in coordinates.iter_mut().enumerate() {
            let coupling = if other == c { curvature } else { &curvatures[curvature_column(k, c, other)] };
            for at in (0..BLOCK).step_by(L::N) {
                let (fall, old) = (simd.load(&falls.0[at..]), simd.load(&slope.0[at..]));
                simd.store(simd.mul_add(fall, simd.load(&coupling.0[at..]), old), &mut slope.0[at..]);
            }
        }
    }
    L::unpack(&gains).iter().map(|gain| gain.wide()).sum()
}

/// Block-coordinate ascent for a locus of count rows. Alleles interact only through each source's
/// frequencies summing to one, so one source's subproblem is solved exactly by water-filling.
#[derive(Default)]
struct SimplexSolver {
    /// Sources x alleles.
    cells: Vec<Cell>,
}

#[derive(Clone, Copy)]
struct Cell {
    frequency: f64,
    lowest: f64,
    slope: f64,
    inverse_curvature: f64,
}

impl Cell {
    fn room(&self) -> f64 {
        self.lowest - self.frequency
    }

    fn free_move(&self, level: f64) -> f64 {
        (self.slope - level) * self.inverse_curvature
    }
}

impl SimplexSolver {
    fn step<T: Real>(
        &mut self,
        rows: Range<usize>,
        prior: &Matrix<T>,
        derivatives: Derivatives<T>,
        p: &mut Matrix<T>,
    ) {
        let Derivatives { slopes, curvatures, length, .. } = derivatives;
        let (k, alleles) = (p.columns(), rows.len());
        self.cells.clear();
        for c in 0..k {
            self.cells.extend(rows.clone().map(|row| {
                let frequency = p[(row, c)].wide();
                let pull = prior[(row, 0)].wide() / frequency;
                let curvature =
                    curvatures[(row, curvature_column(k, c, c))].wide() + pull / frequency + RIDGE;
                Cell {
                    frequency,
                    lowest: (MIN_KEPT_SHARE * frequency).max(MIN_FREQUENCY).min(frequency),
                    slope: (slopes[(row, c)].wide() + pull) * length,
                    inverse_curvature: 1.0 / curvature,
                }
            }));
        }
        let mut first_gain = 0.0;
        for sweep in 0..MAX_SWEEPS {
            let mut gain = 0.0;
            for c in 0..k {
                let level = water_level(&self.cells[c * alleles..][..alleles]);
                for (allele, row) in rows.clone().enumerate() {
                    let cell = &mut self.cells[c * alleles + allele];
                    let change = cell.free_move(level).max(cell.room());
                    if change != 0.0 {
                        gain += change * (cell.slope - level);
                        cell.frequency += change;
                        cell.slope -= change / cell.inverse_curvature;
                        for other in (0..k).filter(|&other| other != c) {
                            let coupling = curvatures[(row, curvature_column(k, c, other))].wide();
                            self.cells[other * alleles + allele].slope -= change * coupling;
                        }
                    }
                }
            }
            if sweep == 0 {
                first_gain = gain;
            }
            if gain <= SWEEP_TOLERANCE * first_gain + 1e-14 {
                break;
            }
        }
        for (c, cells) in self.cells.chunks(alleles).enumerate() {
            let scale = 1.0 / cells.iter().map(|cell| cell.frequency).sum::<f64>();
            rows.clone().zip(cells).for_each(|(row, cell)| p[(row, c)] = T::of(cell.frequency * scale));
        }
    }
}

/// The common slope at which the moves of a source's alleles, each stopped at its bound, sum to zero.
fn water_level(cells: &[Cell]) -> f64 {
    let (mut level, mut n_free) = (f64::NEG_INFINITY, usize::MAX);
    loop {
        let (mut total, mut give, mut count) = (0.0, 0.0, 0);
        for cell in cells {
            if cell.free_move(level) > cell.room() {
                total += cell.slope * cell.inverse_curvature;
                give += cell.inverse_curvature;
                count += 1;
            } else {
                total += cell.room();
            }
        }
        // The level only rises, so the free set only shrinks.
        if count >= n_free || count == 0 {
            return level;
        }
        (level, n_free) = (total / give, count);
    }
}
