//! Thousands of Dirichlet draws at once, in loops without branches that the compiler vectorises.
//!
//! One at a time, a library's gamma variates took as long as the rest of a sweep.

use std::f32::consts::{LN_2, LOG2_E, PI};
use std::ops::Range;

use super::variates::Uniforms;
use crate::simd::Lanes;

/// Variates that are drawn together: few enough for their work space to stay in the first-level cache.
const BATCH: usize = 256;
/// Stands in for zero under a logarithm or a division. Its reciprocal is still a finite `f32`.
const TINY: f32 = 1e-30;

/// Replaces shapes by draws. `values` has `width` columns, and each column of each group of rows is one draw.
pub fn dirichlets(
    simd: impl Lanes,
    values: &mut [f32],
    groups: impl Iterator<Item = Range<usize>>,
    width: usize,
    uniforms: &mut Uniforms,
) {
    simd.run(
        #[inline(always)]
        || {
            for batch in values.chunks_mut(BATCH) {
                ln_gammas(batch, uniforms);
            }
            // Variates of small shapes underflow, so each is measured from its draw's largest.
            let groups: Vec<_> = groups.map(|rows| rows.start * width..rows.end * width).collect();
            let largest = |a: f32, b: f32| if a > b { a } else { b };
            by_column(values, &groups, width, largest, |top| top, |value, top| value - top);
            for value in values.iter_mut() {
                *value = exp(*value);
            }
            by_column(values, &groups, width, |a, b| a + b, f32::recip, |value, scale| value * scale);
        },
    );
}

#[inline(always)]
fn by_column(
    values: &mut [f32],
    groups: &[Range<usize>],
    width: usize,
    combine: impl Fn(f32, f32) -> f32,
    finish: impl Fn(f32) -> f32,
    apply: impl Fn(f32, f32) -> f32,
) {
    for cells in groups {
        let group = &mut values[cells.clone()];
        for column in 0..width {
            let (mut total, mut cell) = (group[column], column + width);
            while cell < group.len() {
                (total, cell) = (combine(total, group[cell]), cell + width);
            }
            (total, cell) = (finish(total), column);
            while cell < group.len() {
                (group[cell], cell) = (apply(group[cell], total), cell + width);
            }
        }
    }
}

/// Replaces shapes by logarithms of gamma variates. The few that are rejected are tried again together.
#[inline(always)]
fn ln_gammas(values: &mut [f32], uniforms: &mut Uniforms) {
    let (mut shapes, mut draws) = ([1.0; BATCH], [0.0; BATCH]);
    let (mut places, mut count) = (std::array::from_fn::<u8, BATCH, _>(|index| index as u8), values.len());
    shapes[..count].copy_from_slice(values);
    while count > 0 {
        let padded = count.next_multiple_of(8);
        let luck = uniforms.take(4 * padded);
        let luck: [&[f32]; 4] = std::array::from_fn(|part| &luck[part * padded..][..padded]);
        for (index, (draw, &shape)) in draws[..padded].iter_mut().zip(&shapes[..padded]).enumerate() {
            *draw = try_ln_gamma(shape, [luck[0][index], luck[1][index], luck[2][index], luck[3][index]]);
        }
        let mut left = 0;
        for index in 0..count {
            values[usize::from(places[index])] = draws[index];
            (places[left], shapes[left]) = (places[index], shapes[index]);
            left += usize::from(draws[index].is_nan());
        }
        count = left;
    }
}

/// One attempt of Marsaglia & Tsang (2000), or NaN. A shape below one is raised by one, and the
/// variate multiplied by U^(1 / shape).
#[inline(always)]
fn try_ln_gamma(shape: f32, [radius, angle, test, boost]: [f32; 4]) -> f32 {
    let is_small = shape < 1.0;
    let d = shape + if is_small { 2.0 / 3.0 } else { -1.0 / 3.0 };
    let normal = (-2.0 * ln(1.0 - radius)).sqrt() * sin(PI * (angle - 0.5));
    let t = normal / (9.0 * d).sqrt();
    let ln_root = ln(if t > -1.0 { 1.0 + t } else { TINY });
    // ln(1 + t) less the first three terms of its series, which cancel at a large shape.
    let square = t * t;
    let series = square * square * (-1.0 / 4.0 + t * (1.0 / 5.0 + t * (-1.0 / 6.0 + t / 7.0)));
    let rest = if square < 0.01 { series } else { ln_root - t + square / 2.0 - square * t / 3.0 };
    let decay = ln(1.0 - boost) / if shape > TINY { shape } else { TINY };
    let value = ln(d) + 3.0 * ln_root + if is_small { decay } else { 0.0 };
    if ln(1.0 - test) < 3.0 * d * rest { value } else { f32::NAN }
}

/// For a positive normal number.
#[inline(always)]
fn ln(x: f32) -> f32 {
    // The mantissa is brought between the square roots of a half and of two.
    let exponent = (x.to_bits() as i32 - 0x3f35_04f3) >> 23;
    let mantissa = f32::from_bits((x.to_bits() as i32 - (exponent << 23)) as u32);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let square = s * s;
    exponent as f32 * LN_2 + s * (2.0 + square * (2.0 / 3.0 + square * (2.0 / 5.0 + square * (2.0 / 7.0))))
}

/// For x up to zero. Results stop falling at about 1e-26, where products are still normal numbers.
#[inline(always)]
fn exp(x: f32) -> f32 {
    const ROUND: f32 = 1.5 * (1 << 23) as f32;
    let x = if x > -60.0 { x } else { -60.0 };
    let rounded = x * LOG2_E + ROUND;
    let r = x - (rounded - ROUND) * LN_2;
    let series = 1.0
        + r * (1.0
            + r * (1.0 / 2.0 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0))))));
    f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23))
}

/// For x within a right angle of zero.
#[inline(always)]
fn sin(x: f32) -> f32 {
    let s = x * x;
    x * (1.0 - s * (1.0 / 6.0 - s * (1.0 / 120.0 - s * (1.0 / 5040.0 - s * (1.0 / 362_880.0)))))
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_distr::{Beta, Distribution};

    use super::*;
    use crate::random::Stream;
    use crate::simd::with_lanes;

    #[test]
    fn elementary_functions_match_the_standard_library() {
        for step in 1..10_000 {
            let x = step as f32 / 10_000.0;
            assert!(
                (ln(x.powi(7)) - x.powi(7).ln()).abs() < 1e-5 && (ln(1.0 + x) - (1.0 + x).ln()).abs() < 2e-7
            );
            assert!((exp(-50.0 * x) / (-50.0 * x).exp() - 1.0).abs() < 5e-6);
            assert!((sin(x * PI / 2.0) - (x * PI / 2.0).sin()).abs() < 5e-6);
        }
    }

    /// Two-sample Kolmogorov-Smirnov against a library's beta, at a level of about 1e-4.
    #[test]
    fn draws_have_the_beta_distribution() {
        const N: usize = 200_000;
        let mut random = Stream::seed_from_u64(1);
        let mut uniforms = Uniforms::new(&mut random);
        for (a, b) in
            [(1.0, 1.0), (0.3, 40.0), (0.02, 0.05), (0.9, 1.1), (3.0, 500.0), (2e4, 7e4), (1.0, 1e8)]
        {
            let mut values = [a as f32, b as f32].repeat(N);
            let pairs = (0..N).map(|draw| 2 * draw..2 * draw + 2);
            with_lanes!(crate::simd::Isa::best(), f32, |simd| dirichlets(
                simd,
                &mut values,
                pairs,
                1,
                &mut uniforms
            ));
            let ours = values.iter().step_by(2).map(|&value| (f64::from(value), 1));
            let theirs = Beta::new(a, b).unwrap().sample_iter(&mut random).take(N).map(|value| (value, -1));
            let mut all: Vec<(f64, i32)> = ours.chain(theirs).collect();
            all.sort_by(|x, y| x.0.total_cmp(&y.0));
            let mut lead = 0;
            for (value, side) in all {
                lead += side;
                let is_resolved = (1e-20..1.0 - 1e-4).contains(&value);
                assert!(
                    !is_resolved || f64::from(lead.abs()) < 2.2 * (2.0 * N as f64).sqrt(),
                    "{a} {b} {value}"
                );
            }
        }
    }
}
