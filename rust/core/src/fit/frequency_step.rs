//! The Newton step for allele frequencies: a small constrained quadratic programme per locus.

use num_traits::Float;

use super::model::normalise_alleles;
use super::simplex_step;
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
pub const SWEEP_TOLERANCE: f64 = 1e-3;
/// Sweeps crawl where two sources are nearly alike. The next iteration then carries on.
pub const MAX_SWEEPS: usize = 20;
/// Added to curvatures, so that a source with no calls at a locus stays where it is. It is
/// negligible beside one call's curvature, which is at least 1 for a pure individual.
pub const RIDGE: f64 = 1e-5;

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
    let mut scales = vec![Strip([L::T::of(0.0); BLOCK]); k];
    simd.run(
        #[inline(always)]
        || {
            let ridge = simd.constant(RIDGE);
            for block in 0..diagonal.blocks() {
                let old = curvatures.block_mut(block);
                for (a, new) in diagonal.block(block)[k..].iter().enumerate() {
                    let own = std::mem::replace(&mut old[curvature_column(k, a, a)], *new);
                    for at in (0..BLOCK).step_by(L::N) {
                        let ratio =
                            simd.div(simd.load(&new.0[at..]), simd.add(simd.load(&own.0[at..]), ridge));
                        simd.store(simd.sqrt(ratio), &mut scales[a].0[at..]);
                    }
                    for (couplings, other) in old[curvature_column(k, a, 0)..].iter_mut().zip(&scales[..a]) {
                        for at in (0..BLOCK).step_by(L::N) {
                            let scale = simd.mul(simd.load(&scales[a].0[at..]), simd.load(&other.0[at..]));
                            simd.store(
                                simd.mul(scale, simd.load(&couplings.0[at..])),
                                &mut couplings.0[at..],
                            );
                        }
                    }
                }
            }
        },
    );
}

/// Moves `p` to the optimum of the quadratic model, with the prior added.
///
/// `left` gets two columns for each source: the slopes that are left where a bound stopped the step, which are
/// zero elsewhere, and then the curvatures without the prior's.
pub fn step<L: Lanes>(
    simd: L,
    chunk: &Chunk,
    prior: &Matrix<L::T>,
    derivatives: Derivatives<L::T>,
    p: &mut Matrix<L::T>,
    left: Option<&mut Matrix<L::T>>,
) {
    if chunk.is_snps {
        step_snps(simd, prior, derivatives, p, left);
    } else {
        simplex_step::step(simd, chunk, prior, derivatives, p, left);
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

/// 1 in the lanes that are above zero, and 0 in the others.
#[inline(always)]
pub fn is_positive<L: Lanes>(simd: L, x: L::V) -> L::V {
    let scaled = simd.mul(x, simd.splat(L::T::max_value()));
    simd.min(simd.max(scaled, simd.constant(0.0)), simd.constant(1.0))
}

/// The slope of the prior's logarithm at a vector of frequencies, and its curvature with the ridge.
#[inline(always)]
pub fn prior_terms<L: Lanes>(simd: L, prior: &[Strip<L::T>], at: usize, frequency: L::V) -> (L::V, L::V) {
    let one = simd.constant(1.0);
    // The only allele of a locus has a frequency of one.
    let other = simd.max(simd.sub(one, frequency), simd.constant(MIN_FREQUENCY / 2.0));
    let inverse = simd.div(one, simd.mul(frequency, other));
    let (a, b) = (simd.mul(other, inverse), simd.mul(frequency, inverse));
    let up = simd.mul(a, simd.load(&prior[0].0[at..]));
    let down = simd.mul(b, simd.load(&prior[1].0[at..]));
    (simd.sub(up, down), simd.mul_add(up, a, simd.mul_add(down, b, simd.constant(RIDGE))))
}

/// The lowest and highest frequency that a step from `p` may reach.
#[inline(always)]
pub fn bounds<L: Lanes>(simd: L, p: L::V) -> (L::V, L::V) {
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
    /// What the true slope has more than the one that is followed.
    withheld: Strip<T>,
    curvature: Strip<T>,
    inverse_curvature: Strip<T>,
    lowest: Strip<T>,
    highest: Strip<T>,
}

/// Coordinate ascent within a box, a locus in each lane.
fn step_snps<L: Lanes>(
    simd: L,
    prior: &Matrix<L::T>,
    derivatives: Derivatives<L::T>,
    p: &mut Matrix<L::T>,
    mut left: Option<&mut Matrix<L::T>>,
) {
    let k = p.columns();
    let zeros = Strip([L::T::of(0.0); BLOCK]);
    let blank = Coordinate {
        slope: zeros,
        withheld: zeros,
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
                        let (pull, bend) = prior_terms(simd, prior.block(block), at, frequency);
                        let true_slope = simd.add(pull, simd.load(&slopes[c].0[at..]));
                        let slope = match derivatives.copies {
                            Some(copies) => stretched(simd, true_slope, frequency, copies[c]),
                            None => true_slope,
                        };
                        let slope = simd.mul(slope, simd.constant(derivatives.length));
                        let curvature =
                            simd.add(simd.load(&curvatures[curvature_column(k, c, c)].0[at..]), bend);
                        let (lowest, highest) = bounds(simd, frequency);
                        simd.store(slope, &mut own.slope.0[at..]);
                        simd.store(simd.sub(true_slope, slope), &mut own.withheld.0[at..]);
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
                if let Some(left) = &mut left {
                    let left = left.block_mut(block);
                    for (c, own) in coordinates.iter().enumerate() {
                        own.store_slope_at_bounds(simd, &p[c], &mut left[c]);
                        left[k + c] = curvatures[curvature_column(k, c, c)];
                    }
                }
            }
        },
    )
}

impl<T: Real> Coordinate<T> {
    /// The true slope where it presses `p` against a bound, and zero elsewhere.
    #[inline(always)]
    fn store_slope_at_bounds<L: Lanes<T = T>>(&self, simd: L, p: &Strip<T>, target: &mut Strip<T>) {
        let zero = simd.constant(0.0);
        for at in (0..BLOCK).step_by(L::N) {
            let p = simd.load(&p.0[at..]);
            let slope = simd.add(simd.load(&self.slope.0[at..]), simd.load(&self.withheld.0[at..]));
            let can_fall = is_positive(simd, simd.sub(p, simd.load(&self.lowest.0[at..])));
            let can_rise = is_positive(simd, simd.sub(simd.load(&self.highest.0[at..]), p));
            let free =
                simd.mul_add(can_fall, simd.min(slope, zero), simd.mul(can_rise, simd.max(slope, zero)));
            simd.store(simd.sub(slope, free), &mut target.0[at..]);
        }
    }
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
