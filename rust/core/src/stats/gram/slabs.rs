//! A A' in integer arithmetic, from slabs of the columns of A.
//!
//! A word holds one row's entries in two columns as 16-bit integers, or in 32 columns as bits. The kernel
//! has rows in its lanes, and multiplies them by one word of each of a few other rows at a time.

use bytemuck::Zeroable;
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::simd::{Aligned, Integers, Isa, MAX_TALLIED, low_bits_of_nearest, with_integers};

/// Rows that are stored together: two of the widest vectors.
pub const STRIP: usize = 32;
/// The most columns in a slab of rounded numbers. More would be rounded more coarsely.
pub const ROUNDED_COLUMNS: usize = 160;
/// The most columns in a slab of bits.
pub const BIT_COLUMNS: usize = 32 * MAX_TALLIED;
/// Each row of a slab is scaled up as far as these allow. Its products with other rows then fit in 32 bits,
/// and its entries in 16.
const MAX_LENGTH: f32 = 46_000.0;
const MAX_ENTRY: f32 = 32_700.0;

/// Single-precision sums for two strips: a line for each row of the second.
type Square = Aligned<[[f32; STRIP]; STRIP]>;

/// Some adjacent columns.
pub struct Slab {
    /// Strip after strip, `depth` lines of a word for each row.
    lines: Vec<Aligned<[u32; STRIP]>>,
    depth: usize,
    /// For each strip, what one stands for in each row.
    units: Vec<[f32; STRIP]>,
    is_bits: bool,
}

impl Slab {
    /// `values` holds columns of `height` rows, which are whole strips.
    pub fn rounded(isa: Isa, values: &[f32], height: usize) -> Vec<Self> {
        let round = |values: &[f32]| {
            with_integers!(isa, |simd| simd.run(
                #[inline(always)]
                || Self::round(values, height)
            ))
        };
        values.chunks(ROUNDED_COLUMNS * height).map(round).collect()
    }

    #[inline(always)]
    fn round(values: &[f32], height: usize) -> Self {
        let (n_strips, depth) = (height / STRIP, (values.len() / height).div_ceil(2));
        let (mut squares, mut largest) = (vec![0.0; height], vec![f32::MIN_POSITIVE; height]);
        for column in values.chunks_exact(height) {
            for ((sum, largest), value) in squares.iter_mut().zip(&mut largest).zip(column) {
                *sum += value * value;
                *largest = largest.max(value * value);
            }
        }
        let (mut lines, mut units) = (Vec::with_capacity(n_strips * depth), vec![[0.0; STRIP]; n_strips]);
        let values = values.as_chunks::<STRIP>().0;
        for (strip, (squares, largest)) in squares.chunks(STRIP).zip(largest.chunks(STRIP)).enumerate() {
            let mut scales = [0.0; STRIP];
            for row in 0..STRIP {
                units[strip][row] =
                    f32::max(f32::sqrt(squares[row]) / MAX_LENGTH, largest[row].sqrt() / MAX_ENTRY);
                scales[row] = 1.0 / units[strip][row];
            }
            for pair in values.chunks(2 * n_strips) {
                let (low, high) = (&pair[strip], pair.get(n_strips + strip).unwrap_or(&[0.0; STRIP]));
                let mut line = [0; STRIP];
                for row in 0..STRIP {
                    let bits = |value: f32| low_bits_of_nearest(value * scales[row]);
                    line[row] = bits(low[row]) & 0xffff | bits(high[row]) << 16;
                }
                lines.push(Aligned(line));
            }
        }
        Self { lines, depth, units, is_bits: false }
    }

    /// Columns that are one in each of `n` rows, but for those that `zeros` lists.
    pub fn of_ones(n: usize, zeros: &[&[u32]]) -> Vec<Self> {
        let slab = |zeros: &[&[u32]]| {
            let (n_strips, depth) = (n.div_ceil(STRIP), zeros.len().div_ceil(32));
            let ones = zeros.chunks(32).map(|columns| Aligned([u32::MAX >> (32 - columns.len()); STRIP]));
            let mut lines: Vec<_> = ones.cycle().take(n_strips * depth).collect();
            for (column, rows) in zeros.iter().enumerate() {
                for row in rows.iter().map(|&row| row as usize) {
                    lines[row / STRIP * depth + column / 32].0[row % STRIP] &= !(1 << (column % 32));
                }
            }
            Self { lines, depth, units: vec![[1.0; STRIP]; n_strips], is_bits: true }
        };
        zeros.chunks(BIT_COLUMNS).map(slab).collect()
    }

    /// Adds the products of the rows of one strip with those of another.
    #[inline(always)]
    fn add_products<I: Integers, const IS_BITS: bool>(&self, simd: I, strips: [usize; 2], sums: &mut Square) {
        let [down, across] = strips.map(|strip| &self.lines[strip * self.depth..][..self.depth]);
        let [down_units, across_units] = strips.map(|strip| &self.units[strip]);
        let width = I::SUMS / 2;
        let mut totals = Aligned([[0; STRIP]; STRIP]);
        // The counters are scaled in the loops' bodies, which shows the compiler that no load leaves a line.
        for top in 0..STRIP / (2 * I::N) {
            for left in 0..STRIP / width {
                let (top, left) = (top * 2 * I::N, left * width);
                let mut products = [[I::Sums::zeroed(); 2]; 8];
                let mut tallies = [[simd.splat(0); 2]; 8];
                for (down, across) in down.iter().zip(across) {
                    let rows = [simd.load(&down.0[top..]), simd.load(&down.0[top + I::N..])];
                    for j in 0..width {
                        let other = simd.splat(across.0[left + j]);
                        for (half, &row) in rows.iter().enumerate() {
                            if IS_BITS {
                                tallies[j][half] = simd.add_ones(tallies[j][half], simd.and(row, other));
                            } else {
                                products[j][half] = simd.add_half_products(products[j][half], row, other);
                            }
                        }
                    }
                }
                for j in 0..width {
                    for half in 0..2 {
                        let total =
                            if IS_BITS { simd.ones(tallies[j][half]) } else { simd.total(products[j][half]) };
                        simd.store(total, &mut totals.0[left + j][top + half * I::N..]);
                    }
                }
            }
        }
        for ((sums, totals), unit) in sums.0.iter_mut().zip(&totals.0).zip(across_units) {
            let mut line = *sums;
            for row in 0..STRIP {
                line[row] += totals[row] as i32 as f32 * down_units[row] * unit;
            }
            *sums = line;
        }
    }
}

/// Adds A A' to the lower triangle of `sums`, and leaves the rest undefined. Each cell is summed by one task,
/// so the bits do not depend on the number of threads.
pub fn add_self_products(isa: Isa, slabs: &[Slab], sums: &mut DMatrix<f64>) {
    let size = sums.nrows();
    sums.as_mut_slice().par_chunks_mut(STRIP * size).enumerate().for_each(|(across, band)| {
        for down in across..size.div_ceil(STRIP) {
            let square = with_integers!(isa, |simd| square(simd, slabs, [down, across]));
            for (column, values) in band.chunks_mut(size).zip(&square.0) {
                let cells = column[down * STRIP..].iter_mut();
                cells.zip(values).for_each(|(sum, &value)| *sum += f64::from(value));
            }
        }
    });
}

fn square<I: Integers>(simd: I, slabs: &[Slab], strips: [usize; 2]) -> Square {
    simd.run(
        #[inline(always)]
        || {
            let mut sums = Aligned([[0.0; STRIP]; STRIP]);
            for slab in slabs {
                if slab.is_bits {
                    slab.add_products::<I, true>(simd, strips, &mut sums);
                } else {
                    slab.add_products::<I, false>(simd, strips, &mut sums);
                }
            }
            sums
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn product(isa: Isa, slabs: &[Slab], size: usize) -> DMatrix<f64> {
        let mut sums = DMatrix::zeros(size, size);
        add_self_products(isa, slabs, &mut sums);
        sums.fill_upper_triangle_with_lower_triangle();
        sums
    }

    #[test]
    fn rounded_products_are_near_the_exact_ones_and_alike_on_every_instruction_set() {
        // Rows differ greatly in size. One is empty, and one has a single entry, which takes all 16 bits.
        let columns = DMatrix::from_fn(96, 2 * ROUNDED_COLUMNS + 7, |row, column| match row {
            3 | 70.. => 0.0,
            4 => -f32::from(column == 9),
            _ => ((row * column * column) as f32).sin() * 10f32.powi(row as i32 % 7 - 4),
        });
        let rows = columns.rows(0, 70).map(f64::from);
        let exact = &rows * rows.transpose();
        let found = |isa| product(isa, &Slab::rounded(isa, columns.as_slice(), 96), 70);
        let twin = found(Isa::Scalar);
        for (i, j) in (0..70).flat_map(|i| (0..70).map(move |j| (i, j))) {
            assert!((twin[(i, j)] - exact[(i, j)]).abs() <= 5e-5 * (exact[(i, i)] * exact[(j, j)]).sqrt());
        }
        Isa::available().into_iter().for_each(|isa| assert_eq!(found(isa), twin));
    }

    #[test]
    fn products_of_bits_are_exact() {
        // The first row is all ones, which fills the tallies.
        let is_zero = |row: usize, column: usize| (row * column + row / 3) % 5 == 1;
        let ones = DMatrix::from_fn(37, BIT_COLUMNS + 40, |row, column| f64::from(!is_zero(row, column)));
        let zeros_of = |column| (0..37).filter(|&row| is_zero(row as usize, column)).collect();
        let zeros: Vec<Vec<u32>> = (0..ones.ncols()).map(zeros_of).collect();
        let slabs = Slab::of_ones(37, &zeros.iter().map(Vec::as_slice).collect::<Vec<_>>());
        for isa in Isa::available() {
            assert_eq!(product(isa, &slabs, 37), &ones * ones.transpose());
        }
    }
}
