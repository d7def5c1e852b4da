//! A sum of logarithms kept as a product, so that the kernels take no logarithms.

use std::f64::consts::LN_2;

use crate::simd::{Lanes, Real};

/// The exponent that the running product is reset to. Four factors of 1e-12, the least likely
/// genotype, then leave it a normal `f32`.
const LIFT: f64 = (1u128 << 100) as f64;

#[derive(Clone, Copy)]
pub struct LogProduct<L: Lanes> {
    mantissas: L::V,
    /// Exponent fields taken out since the last [`LogProduct::flush`].
    fields: L::Words,
    resets: i64,
    exponent: i64,
}

impl<L: Lanes> LogProduct<L> {
    #[inline(always)]
    pub fn new(simd: L) -> Self {
        Self { mantissas: simd.constant(LIFT), fields: simd.splat_word(0), resets: 0, exponent: 0 }
    }

    /// Multiplies by four factors, each between 1e-12 and 1 in size. Signs are ignored.
    #[inline(always)]
    pub fn multiply(&mut self, simd: L, [a, b, c, d]: [L::V; 4]) {
        let product = simd.mul(simd.mul(self.mantissas, simd.mul(a, b)), simd.mul(c, d));
        self.mantissas = simd.take_exponent(product, L::T::of(LIFT), &mut self.fields);
        self.resets += 1;
    }

    /// Empties the 32-bit counters. They hold a million calls of [`LogProduct::multiply`].
    #[inline(always)]
    pub fn flush(&mut self, simd: L) {
        let fields = [std::mem::replace(&mut self.fields, simd.splat_word(0))];
        let total: i64 = bytemuck::cast_slice::<_, u32>(&fields).iter().map(|&field| i64::from(field)).sum();
        let lift = i64::from(L::T::of(LIFT).exponent_field());
        self.exponent += total - std::mem::take(&mut self.resets) * L::N as i64 * lift;
    }

    #[inline(always)]
    pub fn logarithm(mut self, simd: L) -> f64 {
        self.flush(simd);
        let mantissas = self.mantissas;
        let rest: f64 = L::unpack(&mantissas).iter().map(|m| m.wide().abs() / LIFT).product();
        self.exponent as f64 * LN_2 + rest.ln()
    }
}
