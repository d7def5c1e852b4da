//! The vector loops. Individuals lie in the lanes, and every row is padded to a multiple of [`PADDING`].

use crate::data::tile::Snps;
use crate::simd::{Choice, Isa, Lanes, with_lanes};

/// The individuals in a word of 2-bit codes, and in the widest vector.
pub const PADDING: usize = 16;
/// Products are taken this many rows by this many columns at a time, which fills AVX2's registers.
pub const SQUARE: usize = 4;
/// The byte of a share of one. It makes shares exact at ploidies 1 to 6, 8, 10 and 12.
pub const WHOLE: u8 = 240;
/// The byte of a missing call.
pub const ABSENT: u8 = u8::MAX;

/// Calls a function of this file with the lanes of an instruction set.
macro_rules! vectorised {
    ($isa:expr, $function:ident($($argument:expr),*)) => {
        with_lanes!($isa, f32, |simd| simd.run(#[inline(always)] || $function(simd, $($argument),*)))
    };
}

/// Writes a SNP's row: the value in `table` of each individual's code.
pub fn decode_snp(isa: Isa, snps: Snps<false>, locus: usize, table: [f32; 4], row: &mut [f32]) {
    #[inline(always)]
    fn decode<L: Choice>(simd: L, snps: Snps<false>, locus: usize, table: [f32; 4], row: &mut [f32]) {
        let shifts: [u32; PADDING] = std::array::from_fn(|lane| 2 * lane as u32);
        let patches = &snps.patches[locus / 16 * snps.stride..];
        for (patch, cells) in patches.iter().zip(row.as_chunks_mut::<PADDING>().0) {
            let word = simd.splat_word(patch[locus % 16]);
            for first in (0..PADDING).step_by(L::N) {
                let codes = simd.shift_right(word, simd.load_words(&shifts[first..]));
                simd.store(simd.lookup(table, codes), &mut cells[first..]);
            }
        }
    }
    vectorised!(isa, decode(snps, locus, table, row));
}

/// Writes each share less `mean`, and zero for a missing call.
pub fn decode_bytes(isa: Isa, bytes: &[u8], mean: f32, row: &mut [f32]) {
    #[inline(always)]
    fn decode<L: Choice>(simd: L, bytes: &[u8], mean: f32, row: &mut [f32]) {
        // Subtracting first makes the cells of a locus that does not vary exactly zero.
        let (unit, mean) = (simd.splat(1.0 / f32::from(WHOLE)), simd.splat(mean * f32::from(WHOLE)));
        for (bytes, cells) in bytes.chunks_exact(L::N).zip(row.chunks_exact_mut(L::N)) {
            let levels = simd.load_bytes(bytes);
            let is_called = simd.below(levels, simd.splat(ABSENT.into()));
            simd.store(simd.mul(simd.sub(levels, mean), simd.mul(unit, is_called)), cells);
        }
    }
    vectorised!(isa, decode(bytes, mean, row));
}

/// The sum of a row.
pub fn total(isa: Isa, row: &[f32]) -> f32 {
    #[inline(always)]
    fn add<L: Choice>(simd: L, row: &[f32]) -> f32 {
        let mut sum = simd.splat(0.0);
        for cells in row.chunks_exact(L::N) {
            sum = simd.add(sum, simd.load(cells));
        }
        simd.sum(sum)
    }
    vectorised!(isa, add(row))
}

/// Adds `weight` times the square of each cell of `row` to `sums`.
pub fn add_squares(isa: Isa, row: &[f32], weight: f32, sums: &mut [f32]) {
    #[inline(always)]
    fn add<L: Choice>(simd: L, row: &[f32], weight: f32, sums: &mut [f32]) {
        for (cells, sums) in row.chunks_exact(L::N).zip(sums.chunks_exact_mut(L::N)) {
            let cells = simd.load(cells);
            simd.store(simd.mul_add(simd.mul(cells, simd.splat(weight)), cells, simd.load(sums)), sums);
        }
    }
    vectorised!(isa, add(row, weight, sums));
}

/// `SQUARE` values for each individual, a vector's worth of individuals at a time.
pub type Strip = [[f32; PADDING]; SQUARE];

/// The dot products of `SQUARE` rows with the `SQUARE` columns in `strips`, as rows x columns.
pub fn dots(isa: Isa, rows: &[f32], strips: &[Strip]) -> [[f32; SQUARE]; SQUARE] {
    #[inline(always)]
    fn multiply<L: Choice>(simd: L, rows: &[f32], strips: &[Strip]) -> [[f32; SQUARE]; SQUARE] {
        let rows = split(rows, strips.len());
        let mut sums = [[simd.splat(0.0); SQUARE]; SQUARE];
        for (at, strip) in strips.iter().enumerate() {
            for first in (0..PADDING).step_by(L::N) {
                for (sums, row) in sums.iter_mut().zip(rows) {
                    let cells = simd.load(&row[at][first..]);
                    for (sum, column) in sums.iter_mut().zip(strip) {
                        *sum = simd.mul_add(cells, simd.load(&column[first..]), *sum);
                    }
                }
            }
        }
        let mut dots = [[0.0; SQUARE]; SQUARE];
        for (dot, sum) in dots.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
            *dot = simd.sum(*sum);
        }
        dots
    }
    vectorised!(isa, multiply(rows, strips))
}

/// Adds `SQUARE` rows to the columns in `strips`, with `factors` as rows x columns.
pub fn spread(isa: Isa, rows: &[f32], factors: [[f32; SQUARE]; SQUARE], strips: &mut [Strip]) {
    #[inline(always)]
    fn add<L: Choice>(simd: L, rows: &[f32], factors: [[f32; SQUARE]; SQUARE], strips: &mut [Strip]) {
        let rows = split(rows, strips.len());
        for (at, strip) in strips.iter_mut().enumerate() {
            for first in (0..PADDING).step_by(L::N) {
                let mut cells = [simd.splat(0.0); SQUARE];
                for (cells, row) in cells.iter_mut().zip(rows) {
                    *cells = simd.load(&row[at][first..]);
                }
                for (c, column) in strip.iter_mut().enumerate() {
                    let mut sum = simd.load(&column[first..]);
                    for (cells, factors) in cells.iter().zip(&factors) {
                        sum = simd.mul_add(*cells, simd.splat(factors[c]), sum);
                    }
                    simd.store(sum, &mut column[first..]);
                }
            }
        }
    }
    vectorised!(isa, add(rows, factors, strips));
}

#[inline(always)]
fn split(rows: &[f32], length: usize) -> [&[[f32; PADDING]]; SQUARE] {
    let runs = rows.as_chunks().0;
    [&runs[..length], &runs[length..][..length], &runs[2 * length..][..length], &runs[3 * length..][..length]]
}
