//! The further operations that drawing from a categorical distribution needs, in single precision.

use super::vector::Lookup;
use super::{Lanes, Scalar, Single};

/// Rows of four values, so long that a row may start at any `u16` without a check of bounds.
pub type Table = [f32; (1 << 16) + 4];

/// A column of values so short that AVX-512 holds it in two registers.
pub type ShortColumn = [f32; 32];

#[inline(always)]
fn row_at(table: &Table, start: u16) -> [f32; 4] {
    *table[usize::from(start)..].first_chunk().expect("the table is long enough")
}

/// Vectors that start on a cache line. A store that straddles two lines costs several times as much.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Aligned<T>(pub T);

pub trait Choice: Lanes<T = f32> {
    /// Whether [`Self::permute`] is one instruction, and so faster than [`Self::gather`].
    const PERMUTES: bool = false;

    /// One where `a < b`, and zero elsewhere.
    fn below(self, a: Self::V, b: Self::V) -> Self::V;
    /// The columns of the table's rows at the first `N` starts.
    #[inline(always)]
    fn gather(self, table: &Table, starts: &[u16]) -> [Self::V; 4] {
        let starts = &starts[..Self::N];
        self.transposed(
            #[inline(always)]
            |lane| row_at(table, starts[lane]),
        )
    }
    /// The same for one short column. `starts` are still those of a [`Table`]: four times the row.
    fn permute(self, column: &ShortColumn, starts: &[u16]) -> Self::V;
}

impl Choice for Scalar<f32> {
    fn below(self, a: f32, b: f32) -> f32 {
        f32::from(a < b)
    }
    fn permute(self, column: &ShortColumn, starts: &[u16]) -> f32 {
        column[usize::from(starts[0] / 4)]
    }
}

impl<S: Lookup> Choice for Single<S> {
    const PERMUTES: bool = S::PERMUTES;

    #[inline(always)]
    fn below(self, a: S::f32s, b: S::f32s) -> S::f32s {
        let simd = self.0;
        simd.select_f32s(simd.less_than_f32s(a, b), simd.splat_f32s(1.0), simd.splat_f32s(0.0))
    }
    #[inline(always)]
    fn permute(self, column: &ShortColumn, starts: &[u16]) -> S::f32s {
        self.0.permute_f32(column, starts)
    }
}
