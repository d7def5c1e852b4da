//! The one kernel behind every pass over the genotypes.
//!
//! One side of the data (loci or individuals) lies in the vector lanes and the kernel steps along
//! the other. For each tile it forms the mixture frequencies, gets two weights from the [`Terms`],
//! and adds the weights times the steps' features to each lane's sums. The weights of a tile stay
//! in the first-level cache, so no individuals x loci matrix ever exists.

mod accumulate;
mod calls;
mod dosages;
mod groups;
mod likelihoods;
mod matrix;
mod pairs;
mod product;
mod terms;
#[cfg(test)]
mod tests;

pub use crate::data::MIN_FREQUENCY;
pub use calls::{em_pass_over_calls, pass_over_calls};
pub use dosages::{Dosages, Rounded};
pub use groups::Copies;
pub use matrix::{Matrix, Strip};
pub use product::LogProduct;
pub use terms::{STEPS, Terms, Weights};

use crate::simd::{BLOCK, Lanes};
use accumulate::{Across, accumulate, accumulate_across};

/// No sums.
pub const LIKELIHOOD: u8 = 0;
/// Sums of slope x feature.
pub const GRADIENT: u8 = 1;
/// The gradient, then the lower triangle, row by row, of curvature x feature x feature.
pub const NEWTON: u8 = 2;
/// For [`em_pass`]: the gradient, then sums of ((2 - g) / (1 - f)) x feature.
pub const RATIOS: u8 = 3;
/// Sums of the slope and the curvature within each group. A step's one feature is its group.
pub const BY_GROUP: u8 = 4;
/// The gradient, then the diagonal of the curvatures of a [`NEWTON`] pass.
pub const DIAGONAL: u8 = 5;

/// The number of sums per lane.
pub const fn sum_columns(mode: u8, features: usize) -> usize {
    match mode {
        LIKELIHOOD => 0,
        GRADIENT => features,
        NEWTON => features + features * (features + 1) / 2,
        _ => 2 * features,
    }
}

/// The column of a [`NEWTON`] pass's sums that holds the curvature of features `a` and `b`.
#[inline(always)]
pub fn curvature_column(features: usize, a: usize, b: usize) -> usize {
    let (row, column) = (a.max(b), a.min(b));
    features + row * (row + 1) / 2 + column
}

/// The matrices of a pass. A lane's row of `lanes` times a step's row of `steps` is a frequency.
#[derive(Clone, Copy)]
pub struct Operands<'a, T> {
    pub lanes: &'a Matrix<T>,
    pub steps: &'a Matrix<T>,
    /// A row per step.
    pub features: &'a Matrix<T>,
}

/// Adds to `sums`, and with `LOG` returns the log-likelihood without the multinomial constant.
pub fn pass<L: Lanes, const MODE: u8, const LOG: bool>(
    simd: L,
    terms: impl Terms<L>,
    operands: Operands<L::T>,
    sums: &mut Matrix<L::T>,
) -> f64 {
    if MODE == BY_GROUP {
        groups::add_by_group(simd, terms, operands, sums);
        return 0.0;
    }
    let n_features = if MODE == LIKELIHOOD { 0 } else { operands.features.columns() };
    assert_eq!(sums.columns(), sum_columns(MODE, n_features));
    let mut pairs = vec![Strip([L::T::default(); BLOCK]); sums.columns() - n_features];
    simd.run(
        #[inline(always)]
        || {
            let mut tile = TileWeights::new(simd);
            for block in 0..operands.steps.blocks() {
                let features = &operands.features.block(block)[..n_features];
                multiply_pairs::<L, MODE>(simd, features, &mut pairs);
                for lane in (0..operands.lanes.rows()).step_by(2 * L::N) {
                    let [slopes, curvatures] = match MODE {
                        DIAGONAL => tile.fill::<NEWTON, LOG>(simd, terms, operands, lane, block),
                        _ => tile.fill::<MODE, LOG>(simd, terms, operands, lane, block),
                    };
                    let (first, second) = sums.block_mut(lane / BLOCK).split_at_mut(n_features);
                    accumulate(simd, slopes, features, first, lane % BLOCK);
                    if MODE == NEWTON || MODE == DIAGONAL {
                        accumulate(simd, curvatures, &pairs, second, lane % BLOCK);
                    }
                }
            }
            if LOG { tile.product.logarithm(simd) } else { 0.0 }
        },
    )
}

/// Both halves of an EM step on SNPs from one decoding. The `terms` have loci in the lanes.
///
/// Adds each individual's gradient along the contrasts of `p` to `by_individual`. Returns each
/// locus's [`RATIOS`] sums, with `q` for features, and with `LOG` the log-likelihood.
pub fn em_pass<L: Lanes, const LOG: bool>(
    simd: L,
    terms: impl Terms<L>,
    q: &Matrix<L::T>,
    p: &Matrix<L::T>,
    by_individual: &mut Matrix<L::T>,
) -> (Matrix<L::T>, f64) {
    let operands = Operands { lanes: p, steps: q, features: q };
    let (k, contrasts) = (q.columns(), p.contrasts());
    let mut by_locus = Matrix::filled(p.rows(), sum_columns(RATIOS, k), 0.0);
    let log_likelihood = simd.run(
        #[inline(always)]
        || {
            let mut tile = TileWeights::new(simd);
            let mut partial = vec![Across([simd.constant(0.0); _]); k - 1];
            for block in 0..q.blocks() {
                for lane in (0..p.rows()).step_by(2 * L::N) {
                    let [slopes, ratios] = tile.fill::<RATIOS, LOG>(simd, terms, operands, lane, block);
                    let (first, second) = by_locus.block_mut(lane / BLOCK).split_at_mut(k);
                    accumulate(simd, slopes, q.block(block), first, lane % BLOCK);
                    accumulate(simd, ratios, q.block(block), second, lane % BLOCK);
                    accumulate_across(
                        simd,
                        slopes,
                        contrasts.block(lane / BLOCK),
                        &mut partial,
                        lane % BLOCK,
                    );
                }
                for (sums, partial) in by_individual.block_mut(block).iter_mut().zip(&mut partial) {
                    for (sum, vector) in sums.0.iter_mut().zip(&mut partial.0) {
                        *sum += simd.sum(std::mem::replace(vector, simd.constant(0.0)));
                    }
                }
            }
            if LOG { tile.product.logarithm(simd) } else { 0.0 }
        },
    );
    (by_locus, log_likelihood)
}

/// The two weights of a tile, which is two vectors of lanes by a block of steps.
#[repr(C, align(64))]
struct TileWeights<L: Lanes> {
    weights: [[[L::V; 2]; BLOCK]; 2],
    /// The likelihood of all tiles so far.
    product: LogProduct<L>,
}

impl<L: Lanes> TileWeights<L> {
    #[inline(always)]
    fn new(simd: L) -> Self {
        Self { weights: [[[simd.constant(0.0); 2]; BLOCK]; 2], product: LogProduct::new(simd) }
    }

    #[inline(always)]
    fn fill<const MODE: u8, const LOG: bool>(
        &mut self,
        simd: L,
        terms: impl Terms<L>,
        operands: Operands<L::T>,
        lane: usize,
        block: usize,
    ) -> [&[[L::V; 2]]; 2] {
        let n_steps = operands.steps.rows_in(block).next_multiple_of(STEPS).min(BLOCK);
        let (own, other) = (operands.lanes.block(lane / BLOCK), operands.steps.block(block));
        let offset = lane % BLOCK / (2 * L::N) * (2 * L::N);
        // A local copy stays in registers.
        let mut product = self.product;
        for group in 0..n_steps / STEPS {
            let step = group * STEPS;
            let [low, high] = mix(simd, own, offset, other, step);
            // In a loop, long terms would not be unrolled, and the frequencies would leave the registers.
            let first = block * BLOCK + step;
            let weights = terms.weights::<MODE, LOG>(simd, lane, first, low, &mut product);
            self.keep::<MODE>(step, 0, weights);
            let weights = terms.weights::<MODE, LOG>(simd, lane + L::N, first, high, &mut product);
            self.keep::<MODE>(step, 1, weights);
        }
        if LOG {
            if lane.is_multiple_of(256) {
                product.flush(simd);
            }
            self.product = product;
        }
        [&self.weights[0][..n_steps], &self.weights[1][..n_steps]]
    }

    /// Stores the weights that `MODE` reads, for one of the two vectors of lanes.
    #[inline(always)]
    fn keep<const MODE: u8>(&mut self, step: usize, half: usize, weights: [Weights<L>; STEPS]) {
        for (j, [slope, second]) in weights.into_iter().enumerate() {
            if MODE != LIKELIHOOD {
                self.weights[0][step + j][half] = slope;
            }
            if MODE == NEWTON || MODE == RATIOS {
                self.weights[1][step + j][half] = second;
            }
        }
    }
}

/// The products of features that the curvatures of a pass in this `MODE` are summed with.
#[inline(always)]
pub fn multiply_pairs<L: Lanes, const MODE: u8>(
    simd: L,
    features: &[Strip<L::T>],
    pairs: &mut [Strip<L::T>],
) {
    let mut pairs = pairs.iter_mut();
    for (index, a) in features.iter().enumerate() {
        let first = if MODE == DIAGONAL { index } else { 0 };
        for (b, pair) in features[first..=index].iter().zip(&mut pairs) {
            for at in (0..BLOCK).step_by(L::N) {
                simd.store(simd.mul(simd.load(&a.0[at..]), simd.load(&b.0[at..])), &mut pair.0[at..]);
            }
        }
    }
}

/// Mixture frequencies of two vectors of lanes at [`STEPS`] steps.
#[inline(always)]
fn mix<L: Lanes>(
    simd: L,
    own: &[Strip<L::T>],
    offset: usize,
    other: &[Strip<L::T>],
    step: usize,
) -> [[L::V; STEPS]; 2] {
    let mut frequencies = [[simd.constant(0.0); STEPS]; 2];
    for (own, other) in own.iter().zip(other) {
        let (low, high) = (simd.load(&own.0[offset..]), simd.load(&own.0[offset + L::N..]));
        for (j, &factor) in other.0[step..][..STEPS].iter().enumerate() {
            let factor = simd.splat(factor);
            frequencies[0][j] = simd.mul_add(low, factor, frequencies[0][j]);
            frequencies[1][j] = simd.mul_add(high, factor, frequencies[1][j]);
        }
    }
    // With many sources, rounding could carry a mixture across the floor's width to 1.
    if own.len() > 16 {
        for frequency in frequencies.as_flattened_mut() {
            *frequency = simd.min(*frequency, simd.constant(1.0 - MIN_FREQUENCY));
        }
    }
    frequencies
}
