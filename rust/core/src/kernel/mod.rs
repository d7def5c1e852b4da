//! The one kernel behind every pass over the genotypes.
//!
//! One side of the data (loci or individuals) lies in the vector lanes and the kernel steps along
//! the other. For each tile it forms the mixture frequencies, decodes the calls into two weights,
//! and adds the weights times the steps' features to each lane's sums. The weights of a tile stay
//! in the first-level cache, so no individuals x loci matrix ever exists.

mod matrix;
mod product;
mod terms;

pub use matrix::{BLOCK, Matrix, Strip};
pub use terms::{Counts, Patch, Snps};

use crate::simd::Lanes;
use product::LogProduct;
use terms::{STEPS, Terms};

/// Allele frequencies stay at least this far from 0 and 1.
pub const FLOOR: f64 = 1e-6;

/// No sums.
pub const LIKELIHOOD: u8 = 0;
/// Sums of slope x feature.
pub const GRADIENT: u8 = 1;
/// The gradient, then the lower triangle, row by row, of curvature x feature x feature.
pub const NEWTON: u8 = 2;
/// SNPs only: sums of (g / f) x feature, then of ((2 - g) / (1 - f)) x feature.
pub const RATIOS: u8 = 3;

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

/// One weight for two vectors of lanes at each step of a block.
#[repr(align(64))]
struct Tile<V>([[V; 2]; BLOCK]);

/// Adds to `sums`, and with `LOG` returns the log-likelihood without the multinomial constant.
pub fn pass<L: Lanes, const MODE: u8, const LOG: bool>(
    simd: L,
    calls: impl Terms<L>,
    operands: Operands<L::T>,
    sums: &mut Matrix<L::T>,
) -> f64 {
    let Operands { lanes, steps, features } = operands;
    let n_features = if MODE == LIKELIHOOD { 0 } else { features.columns() };
    assert_eq!(sums.columns(), sum_columns(MODE, n_features));
    let n_pairs = if MODE == NEWTON { sums.columns() - n_features } else { 0 };
    let mut pairs = vec![Strip([L::T::default(); BLOCK]); n_pairs];
    simd.run(
        #[inline(always)]
        || {
            let mut product = LogProduct::new(simd);
            let mut tiles = [Tile([[simd.constant(0.0); 2]; BLOCK]), Tile([[simd.constant(0.0); 2]; BLOCK])];
            for step_block in 0..steps.blocks() {
                let n_steps = steps.rows_in(step_block).next_multiple_of(STEPS).min(BLOCK);
                let step_features = &features.block(step_block)[..n_features];
                if MODE == NEWTON {
                    multiply_pairs(simd, step_features, &mut pairs);
                }
                for lane in (0..lanes.rows()).step_by(2 * L::N) {
                    let (own, other) = (lanes.block(lane / BLOCK), steps.block(step_block));
                    let offset = lane % BLOCK / (2 * L::N) * (2 * L::N);
                    for group in 0..n_steps / STEPS {
                        let step = group * STEPS;
                        let frequencies = mix(simd, own, offset, other, step);
                        for half in 0..2 {
                            let (lane, first) = (lane + half * L::N, step_block * BLOCK + step);
                            let weights = calls.weights::<MODE, LOG>(
                                simd,
                                lane,
                                first,
                                frequencies[half],
                                &mut product,
                            );
                            for j in 0..STEPS {
                                if MODE != LIKELIHOOD {
                                    tiles[0].0[step + j][half] = weights[j][0];
                                }
                                if MODE == NEWTON || MODE == RATIOS {
                                    tiles[1].0[step + j][half] = weights[j][1];
                                }
                            }
                        }
                    }
                    let (first, second) = sums.block_mut(lane / BLOCK).split_at_mut(n_features);
                    accumulate(simd, &tiles[0].0[..n_steps], step_features, first, offset);
                    let second_features = if MODE == NEWTON { &pairs } else { step_features };
                    accumulate(simd, &tiles[1].0[..n_steps], second_features, second, offset);
                    if LOG && lane % 256 == 0 {
                        product.flush(simd);
                    }
                }
            }
            if LOG { product.logarithm(simd) } else { 0.0 }
        },
    )
}

#[inline(always)]
fn multiply_pairs<L: Lanes>(simd: L, features: &[Strip<L::T>], pairs: &mut [Strip<L::T>]) {
    let mut pairs = pairs.iter_mut();
    for (index, a) in features.iter().enumerate() {
        for (b, pair) in features[..=index].iter().zip(&mut pairs) {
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
        for j in 0..STEPS {
            let factor = simd.splat(other.0[step + j]);
            frequencies[0][j] = simd.mul_add(low, factor, frequencies[0][j]);
            frequencies[1][j] = simd.mul_add(high, factor, frequencies[1][j]);
        }
    }
    frequencies
}

/// `sums += weights x features`: a matrix product, a register-sized group of columns at a time.
#[inline(never)]
fn accumulate<L: Lanes>(
    simd: L,
    weights: &[[L::V; 2]],
    features: &[Strip<L::T>],
    sums: &mut [Strip<L::T>],
    offset: usize,
) {
    // Twelve sums, two weights and a feature fill AVX2's sixteen registers.
    const WIDEST: usize = 6;
    simd.run(
        #[inline(always)]
        || {
            let mut done = 0;
            while done < sums.len() {
                // Even groups: a narrow one would wait on the latency of its few sums.
                let left = sums.len() - done;
                let width = left.div_ceil(left.div_ceil(WIDEST));
                let (features, sums) = (&features[done..], &mut sums[done..]);
                match width {
                    1 => accumulate_group::<L, 1, 4>(simd, weights, features, sums, offset),
                    2 => accumulate_group::<L, 2, 2>(simd, weights, features, sums, offset),
                    3 => accumulate_group::<L, 3, 2>(simd, weights, features, sums, offset),
                    4 => accumulate_group::<L, 4, 1>(simd, weights, features, sums, offset),
                    5 => accumulate_group::<L, 5, 1>(simd, weights, features, sums, offset),
                    _ => accumulate_group::<L, WIDEST, 1>(simd, weights, features, sums, offset),
                }
                done += width;
            }
        },
    )
}

/// `WIDTH` columns, each summed in `CHAINS` independent chains.
#[inline(always)]
fn accumulate_group<L: Lanes, const WIDTH: usize, const CHAINS: usize>(
    simd: L,
    weights: &[[L::V; 2]],
    features: &[Strip<L::T>],
    sums: &mut [Strip<L::T>],
    offset: usize,
) {
    let (features, sums) = (&features[..WIDTH], &mut sums[..WIDTH]);
    let mut totals = [[[simd.constant(0.0); 2]; WIDTH]; CHAINS];
    for (round, weights) in weights.as_chunks::<CHAINS>().0.iter().take(BLOCK / CHAINS).enumerate() {
        for chain in 0..CHAINS {
            for column in 0..WIDTH {
                let feature = simd.splat(features[column].0[round * CHAINS + chain]);
                let [low, high] = &mut totals[chain][column];
                *low = simd.mul_add(weights[chain][0], feature, *low);
                *high = simd.mul_add(weights[chain][1], feature, *high);
            }
        }
    }
    for column in 0..WIDTH {
        for half in 0..2 {
            let cells = &mut sums[column].0[offset + half * L::N..];
            let mut total = simd.load(cells);
            for chain in &totals {
                total = simd.add(total, chain[column][half]);
            }
            simd.store(total, cells);
        }
    }
}
