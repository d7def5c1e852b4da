//! Products of the centred dosages of diploid SNPs with a few vectors, in 8-bit arithmetic.
//!
//! The vectors are rounded to 255 levels, which is plenty for the axes that starts are made from. As in the
//! other kernel, one side of the data lies in the vector lanes and the kernel steps along the other.

use super::Matrix;
use crate::data::tile::{Patch, Snps};
use crate::simd::{Aligned, BLOCK, Integers, Isa, Real, low_bits_of_nearest, with_integers};

/// Vectors that are multiplied at once, each with its sums in a register.
const WIDTH: usize = 12;
/// The byte of one copy of the allele. A missing call is filled with the locus's mean, to within 1/128.
const ONE_COPY: f64 = 64.0;
/// The most patches in one sum, which then fits in 32 bits.
const MAX_PATCHES: usize = 4096;

/// Sixteen steps as bytes. Word `s` holds steps `s`, `s + 4`, `s + 8` and `s + 12`, since those are the codes
/// that one shift and one mask take from a word of a patch.
type Sixteen = [u32; 4];
/// A sum for each vector and lane of a patch.
type Sums = Aligned<[[u32; 16]; WIDTH]>;

fn interleaved(bytes: &[u8; 16]) -> Sixteen {
    std::array::from_fn(|s| u32::from_le_bytes([bytes[s], bytes[s + 4], bytes[s + 8], bytes[s + 12]]))
}

/// Up to [`WIDTH`] vectors as bytes.
struct Bundle {
    /// The vectors that they are.
    columns: std::ops::Range<usize>,
    patches: Vec<[Sixteen; WIDTH]>,
    /// What one stands for in each vector, per copy of the allele.
    units: [f64; WIDTH],
}

/// Vectors that are rounded to bytes.
pub struct Rounded {
    isa: Isa,
    bundles: Vec<Bundle>,
    /// The sum of each vector's bytes.
    totals: Vec<f64>,
}

impl Rounded {
    pub fn new<T: Real>(isa: Isa, vectors: &Matrix<T>) -> Self {
        with_integers!(isa, |simd| simd.run(
            #[inline(always)]
            || Self::round(isa, vectors)
        ))
    }

    #[inline(always)]
    fn round<T: Real>(isa: Isa, vectors: &Matrix<T>) -> Self {
        let (mut bundles, mut totals) = (Vec::new(), Vec::new());
        for first in (0..vectors.columns()).step_by(WIDTH) {
            let columns = first..vectors.columns().min(first + WIDTH);
            let (mut patches, mut units) =
                (vec![[[0; 4]; WIDTH]; vectors.blocks() * BLOCK / 16], [0.0; WIDTH]);
            for (place, column) in columns.clone().enumerate() {
                // The sizes of floating-point numbers are in the order of their bits.
                let mut largest = f32::MIN_POSITIVE.sqrt().to_bits();
                for block in 0..vectors.blocks() {
                    for value in &vectors.block(block)[column].0 {
                        largest = largest.max(value.narrow().abs().to_bits());
                    }
                }
                let (scale, mut total) = (127.0 / f32::from_bits(largest), 0);
                for (block, patches) in patches.chunks_exact_mut(BLOCK / 16).enumerate() {
                    let mut bytes = [0; BLOCK];
                    for (byte, value) in bytes.iter_mut().zip(&vectors.block(block)[column].0) {
                        *byte = low_bits_of_nearest(value.narrow() * scale) as u8;
                    }
                    total += i64::from(bytes.iter().map(|&byte| i32::from(byte as i8)).sum::<i32>());
                    for (patch, bytes) in patches.iter_mut().zip(bytes.as_chunks().0) {
                        patch[place] = interleaved(bytes);
                    }
                }
                units[place] = 1.0 / (f64::from(scale) * ONE_COPY);
                totals.push(total as f64);
            }
            bundles.push(Bundle { columns, patches, units });
        }
        Self { isa, bundles, totals }
    }
}

/// A tile's dosages less their means, and zero where a call is missing.
pub struct Dosages<'a> {
    tile: Snps<'a, true>,
    /// Each locus's mean as a byte, up to a whole block.
    means: Vec<u8>,
    n_loci: usize,
}

impl<'a> Dosages<'a> {
    pub fn new<T: Real>(tile: Snps<'a, true>, frequencies: &Matrix<T>) -> Self {
        let mean = |frequency: &T| low_bits_of_nearest(frequency.narrow() * 2.0 * ONE_COPY as f32) as u8;
        let blocks =
            (0..frequencies.blocks()).map(|block| frequencies.block(block)[0].0.each_ref().map(mean));
        Self { tile, means: blocks.collect::<Vec<_>>().into_flattened(), n_loci: frequencies.rows() }
    }

    /// For each locus, the sums over individuals of the dosages times each of `vectors`.
    pub fn sum_by_locus<T: Real>(&self, vectors: &Rounded) -> Matrix<T> {
        let mut sums = Matrix::filled(self.n_loci, vectors.totals.len(), 0.0);
        let rows = self.tile.patches.chunks(self.tile.stride).zip(self.means.as_chunks::<16>().0);
        for (row, (patches, means)) in rows.take(self.n_loci.div_ceil(16)).enumerate() {
            let fills = means.map(|mean| u32::from_le_bytes([mean; 4]));
            for bundle in &vectors.bundles {
                let mut exact = [[0.0; 16]; WIDTH];
                for (patches, steps) in patches.chunks(MAX_PATCHES).zip(bundle.patches.chunks(MAX_PATCHES)) {
                    let part = multiply(vectors.isa, patches, Fills::ByLane(&fills), steps);
                    for (sum, &part) in exact.as_flattened_mut().iter_mut().zip(part.0.as_flattened()) {
                        *sum += f64::from(part as i32);
                    }
                }
                for (place, column) in bundle.columns.clone().enumerate() {
                    let cells = &mut sums.block_mut(row * 16 / BLOCK)[column].0[row * 16 % BLOCK..][..16];
                    for ((cell, sum), &mean) in cells.iter_mut().zip(&exact[place]).zip(means) {
                        *cell = T::of((sum - f64::from(mean) * vectors.totals[column]) * bundle.units[place]);
                    }
                }
            }
        }
        sums
    }

    /// Adds to each individual's `sums` those over loci of the dosages times each of `vectors`.
    pub fn add_by_individual<T: Real>(&self, vectors: &Rounded, sums: &mut Matrix<T>) {
        with_integers!(vectors.isa, |simd| simd.run(
            #[inline(always)]
            || self.add_transposed(vectors, sums)
        ));
    }

    #[inline(always)]
    fn add_transposed<T: Real>(&self, vectors: &Rounded, sums: &mut Matrix<T>) {
        let fills: Vec<Sixteen> = self.means.as_chunks().0.iter().map(interleaved).collect();
        let fills = Fills::ByStep(&fills);
        let mut patches = vec![[0x5555_5555; 16]; self.n_loci.div_ceil(16)];
        // Somebody without any calls is at the means, which gives the sums that centre everybody's.
        let centre = |bundle: &Bundle| multiply(vectors.isa, &patches, fills, &bundle.patches);
        let centres: Vec<Sums> = vectors.bundles.iter().map(centre).collect();
        for across in 0..sums.rows().div_ceil(16) {
            for (down, patch) in patches.iter_mut().enumerate() {
                *patch = transposed(self.tile.patches[down * self.tile.stride + across]);
            }
            let block = sums.block_mut(across * 16 / BLOCK);
            for (bundle, centres) in vectors.bundles.iter().zip(&centres) {
                let parts = multiply(vectors.isa, &patches, fills, &bundle.patches);
                for (place, strip) in block[bundle.columns.clone()].iter_mut().enumerate() {
                    let (centre, unit) = (centres.0[place][0], T::of(bundle.units[place]));
                    for (sum, part) in strip.0[across * 16 % BLOCK..][..16].iter_mut().zip(parts.0[place]) {
                        *sum += T::of(f64::from(part.wrapping_sub(centre) as i32)) * unit;
                    }
                }
            }
        }
    }
}

/// The bytes that stand in for missing calls: each locus's, whichever side the loci are on.
#[derive(Clone, Copy)]
enum Fills<'a> {
    ByLane(&'a [u32; 16]),
    ByStep(&'a [Sixteen]),
}

/// The sums over the steps of these patches, which have a word for each lane, of the dosages times `steps`.
#[inline(never)]
fn multiply(isa: Isa, patches: &[Patch], fills: Fills, steps: &[[Sixteen; WIDTH]]) -> Sums {
    with_integers!(isa, |simd| simd.run(
        #[inline(always)]
        || multiply_with(simd, patches, fills, steps)
    ))
}

#[inline(always)]
fn multiply_with<I: Integers>(simd: I, patches: &[Patch], fills: Fills, steps: &[[Sixteen; WIDTH]]) -> Sums {
    let mut result = Aligned([[0; 16]; WIDTH]);
    for lane in 0..16 / I::N {
        let lane = lane * I::N;
        let mut sums = [simd.splat(0); WIDTH];
        for (index, (patch, steps)) in patches.iter().zip(steps).enumerate() {
            // The codes 0, 1, 2 and 3 are no copy, a missing call, one copy and two.
            let codes = simd.load(&patch[lane..]);
            let high = simd.and(simd.shift_right(codes, 1), simd.splat(0x5555_5555));
            let low = simd.and(codes, simd.splat(0x5555_5555));
            let two = simd.and(low, high);
            let (dosages, missing) = (simd.add(high, two), simd.xor(low, two));
            for s in 0..4 {
                let fill = match fills {
                    Fills::ByLane(fills) => simd.load(&fills[lane..]),
                    Fills::ByStep(fills) => simd.splat(fills[index][s]),
                };
                let called = simd.and(simd.shift_left(dosages, 6 - 2 * s as u32), simd.splat(0xc0c0_c0c0));
                let flags = simd.and(simd.shift_right(missing, 2 * s as u32), simd.splat(0x0101_0101));
                let bytes = simd.xor(called, simd.and(fill, simd.sub(simd.shift_left(flags, 8), flags)));
                for (sum, step) in sums.iter_mut().zip(steps) {
                    *sum = simd.add_byte_products(*sum, bytes, simd.splat(step[s]));
                }
            }
        }
        for (row, sum) in result.0.iter_mut().zip(sums) {
            simd.store(sum, &mut row[lane..]);
        }
    }
    result
}

/// A patch with a word for each individual. Each round swaps the corners of squares that are half as large.
#[inline(always)]
fn transposed(patch: Patch) -> Patch {
    swap_corners::<1>(swap_corners::<2>(swap_corners::<4>(swap_corners::<8>(patch))))
}

#[inline(always)]
fn swap_corners<const SIDE: usize>(patch: Patch) -> Patch {
    let bits = 2 * SIDE as u32;
    let lower = u32::MAX / ((1 << bits) + 1);
    let mut swapped = patch;
    for row in 0..16 {
        let (kept, turn) = if row & SIDE == 0 { (lower, bits) } else { (!lower, 32 - bits) };
        swapped[row] = patch[row] & kept | patch[row ^ SIDE].rotate_left(turn) & !kept;
    }
    swapped
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::data::{GenotypesBuilder, Tile, View};
    use crate::random::Stream;

    #[test]
    fn products_are_exact_for_numbers_that_need_no_rounding() {
        // More vectors than a bundle has, and more individuals than one sum could hold.
        for (n, n_loci, width) in [(83, 150, WIDTH + 2), (140_000, 1, 1)] {
            let mut random = Stream::seed_from_u64(2);
            let mut draw = |locus| if locus == 0 { 2 } else { random.random_range(-1..3) };
            let calls: Vec<Vec<i8>> =
                (0..n_loci).map(|locus| (0..n).map(|_| draw(locus)).collect()).collect();
            let mut builder = GenotypesBuilder::new(n).unwrap();
            calls.iter().for_each(|row| builder.push_dosages(row.iter().copied()));
            let (genotypes, mut tile) = (builder.finish(), Tile::default());
            tile.load(&genotypes, &genotypes.chunks()[0], View::All);
            let frequencies = Matrix::<f64>::from_fn(n_loci, 1, 0.5, |locus, _| (locus % 129) as f64 / 128.0);
            let centred = |locus: usize, i: usize| match calls[locus][i] {
                -1 => 0.0,
                dosage => f64::from(dosage) - 2.0 * frequencies[(locus, 0)],
            };
            let entry = |row: usize, column: usize| 127.0 - (row * column * 37 % 255) as f64;
            let dosages = Dosages::new(tile.snps(), &frequencies);
            for isa in Isa::available() {
                let vectors = |rows| Rounded::new(isa, &Matrix::<f64>::from_fn(rows, width, 0.0, entry));
                let by_locus: Matrix<f64> = dosages.sum_by_locus(&vectors(n));
                let mut by_individual = Matrix::<f64>::filled(n, width, 0.0);
                dosages.add_by_individual(&vectors(n_loci), &mut by_individual);
                for column in 0..width {
                    for locus in 0..n_loci {
                        let expected: f64 = (0..n).map(|i| centred(locus, i) * entry(i, column)).sum();
                        assert_eq!(by_locus[(locus, column)], expected);
                    }
                    for i in 0..n {
                        let expected: f64 = (0..n_loci).map(|l| centred(l, i) * entry(l, column)).sum();
                        assert_eq!(by_individual[(i, column)], expected);
                    }
                }
            }
        }
    }
}
