//! X X' V for the textbook's columns of diploid SNPs, straight from their 2-bit codes.
//!
//! A large PCA spends its time here. Each cell is decoded in a register and used for a dozen vectors, which is
//! faster than writing the columns out.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::columns::{count_codes, textbook_scale};
use crate::data::chunks::sum_chunks;
use crate::data::tile::Patch;
use crate::data::{Chunk, Genotypes, Tile, View};
use crate::simd::{Aligned, Isa, Lanes, with_lanes};
use crate::{Monitor, Result};

/// Vectors that are multiplied at once, each with its sums in a register.
const WIDTH: usize = 12;
/// The loci and the individuals in a patch.
const SIDE: usize = 16;
/// Where each individual's code lies in a word.
const SHIFTS: [u32; SIDE] = [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30];
/// The share of the second allele under each code, and whether the code is a call.
const SHARES: [f32; 4] = [0.0, 0.0, 0.5, 1.0];
const IS_CALLED: [f32; 4] = [1.0, 0.0, 1.0, 1.0];

/// A value for each vector and each lane of a patch.
type Sums = Aligned<[[f32; SIDE]; WIDTH]>;
const ZEROS: Sums = Aligned([[0.0; SIDE]; WIDTH]);

/// Calls of diploid SNPs as the matrix X.
pub struct Snps {
    genotypes: Genotypes,
    chunks: Vec<Chunk>,
    /// Each locus's frequency and scale.
    standards: Vec<[f32; 2]>,
    /// The sum of the squares of X.
    pub trace: f64,
}

impl Snps {
    pub fn new(genotypes: Genotypes, monitor: &Monitor) -> Result<Self> {
        let n = genotypes.n_individuals();
        let measure = |locus| {
            monitor.check()?;
            let codes = genotypes.snp_codes(locus).expect("all loci are diploid SNPs");
            let [missing, ones, twos] = count_codes(&codes, n).map(f64::from);
            let copies = ones + 2.0 * twos;
            let frequency = copies / (2.0 * (n as f64 - missing)).max(1.0);
            let scale = textbook_scale(&[frequency as f32]);
            let squares = ones / 4.0 + twos - copies / 2.0 * frequency;
            Ok(([frequency as f32, scale], squares * f64::from(scale).powi(2)))
        };
        let loci: Vec<_> = (0..genotypes.n_loci()).into_par_iter().map(measure).collect::<Result<_>>()?;
        let (standards, squares): (_, Vec<f64>) = loci.into_iter().unzip();
        Ok(Self { chunks: genotypes.chunks(), genotypes, standards, trace: squares.iter().sum() })
    }

    /// Adds X X' V to `image`.
    pub fn add_gram_times(
        &self,
        vectors: &DMatrix<f64>,
        image: &mut DMatrix<f64>,
        monitor: &Monitor,
    ) -> Result<()> {
        let (isa, n) = (Isa::chosen()?, vectors.nrows());
        for first in (0..vectors.ncols()).step_by(WIDTH) {
            let entry = |i, place| vectors.get((i, first + place)).map_or(0.0, |&value| value as f32);
            let rows: Vec<[f32; WIDTH]> =
                (0..n.next_multiple_of(SIDE)).map(|i| std::array::from_fn(|place| entry(i, place))).collect();
            let task = |chunks: &[Chunk], _: &mut [()]| {
                let (mut tile, mut sums) = (Tile::default(), vec![ZEROS; n.div_ceil(SIDE)]);
                for chunk in chunks {
                    monitor.check()?;
                    tile.load(&self.genotypes, chunk, View::All);
                    with_lanes!(isa, f32, |simd| simd.run(
                        #[inline(always)]
                        || self.add_chunk(simd, chunk, &tile, &rows, &mut sums)
                    ));
                }
                Ok(sums)
            };
            let merge = |total: &mut Vec<Sums>, more: Vec<Sums>| {
                for (total, more) in total.iter_mut().zip(&more) {
                    total
                        .0
                        .as_flattened_mut()
                        .iter_mut()
                        .zip(more.0.as_flattened())
                        .for_each(|(a, b)| *a += b);
                }
            };
            let sums = sum_chunks(&self.chunks, &mut vec![(); self.chunks.len()], &task, &merge)?;
            for (place, mut column) in image.column_iter_mut().skip(first).take(WIDTH).enumerate() {
                column
                    .iter_mut()
                    .enumerate()
                    .for_each(|(i, cell)| *cell += f64::from(sums[i / SIDE].0[place][i % SIDE]));
            }
        }
        Ok(())
    }

    /// `rows` are those of the vectors, one for each individual.
    #[inline(always)]
    fn add_chunk<L: Lanes<T = f32>>(
        &self,
        simd: L,
        chunk: &Chunk,
        tile: &Tile,
        rows: &[[f32; WIDTH]],
        sums: &mut [Sums],
    ) {
        let snps = tile.snps::<true>();
        let mut bands = vec![Band::default(); chunk.loci.len().div_ceil(SIDE)];
        for ((band, loci), patches) in
            bands.iter_mut().zip(chunk.loci.chunks(SIDE)).zip(snps.patches.chunks(snps.stride))
        {
            let mut frequencies = [0.0; SIDE];
            frequencies
                .iter_mut()
                .zip(loci)
                .for_each(|(frequency, &locus)| *frequency = self.standards[locus][0]);
            let products = sum_by_locus(simd, patches, &frequencies, rows);
            for (lane, &locus) in loci.iter().enumerate() {
                let [frequency, scale] = self.standards[locus];
                band.cells[lane] = std::array::from_fn(|code| SHARES[code] - IS_CALLED[code] * frequency);
                band.weights[lane] = std::array::from_fn(|place| products.0[place][lane] * scale * scale);
            }
        }
        for (across, sums) in sums.iter_mut().enumerate() {
            add_by_individual(simd, &snps.patches[across..], snps.stride, &bands, sums);
        }
    }
}

/// The loci of a row of patches: the centred share under each code, and the factor on it for each vector.
#[derive(Clone, Default)]
struct Band {
    cells: [[f32; 4]; SIDE],
    weights: [[f32; WIDTH]; SIDE],
}

/// The centred shares of a row of patches times the vectors. Loci lie in the lanes.
#[inline(always)]
fn sum_by_locus<L: Lanes<T = f32>>(
    simd: L,
    patches: &[Patch],
    frequencies: &[f32; SIDE],
    rows: &[[f32; WIDTH]],
) -> Sums {
    let (mut products, rows) = (ZEROS, rows.as_chunks::<SIDE>().0);
    for part in 0..SIDE / L::N {
        let lane = part * L::N;
        let (frequencies, mut sums) = (simd.load(&frequencies[lane..]), [simd.splat(0.0); WIDTH]);
        for across in 0..rows.len() {
            let mut codes = simd.load_words(&patches[across][lane..]);
            for row in &rows[across] {
                let cells =
                    simd.neg_mul_add(simd.lookup(IS_CALLED, codes), frequencies, simd.lookup(SHARES, codes));
                add_multiples(simd, cells, row, &mut sums);
                codes = simd.shift_right(codes, simd.splat_word(2));
            }
        }
        add_sums(simd, sums, lane, &mut products);
    }
    products
}

/// Adds the centred shares of a column of patches times the loci's weights. Individuals lie in the lanes.
#[inline(always)]
fn add_by_individual<L: Lanes<T = f32>>(
    simd: L,
    patches: &[Patch],
    stride: usize,
    bands: &[Band],
    totals: &mut Sums,
) {
    for part in 0..SIDE / L::N {
        let lane = part * L::N;
        let (shifts, mut sums) = (simd.load_words(&SHIFTS[lane..]), [simd.splat(0.0); WIDTH]);
        for down in 0..bands.len() {
            let (band, patch) = (&bands[down], &patches[down * stride]);
            for (locus, &word) in patch.iter().enumerate() {
                let cells = simd.lookup(band.cells[locus], simd.shift_right(simd.splat_word(word), shifts));
                add_multiples(simd, cells, &band.weights[locus], &mut sums);
            }
        }
        add_sums(simd, sums, lane, totals);
    }
}

#[inline(always)]
fn add_multiples<L: Lanes<T = f32>>(simd: L, cells: L::V, factors: &[f32; WIDTH], sums: &mut [L::V; WIDTH]) {
    for place in 0..WIDTH {
        sums[place] = simd.mul_add(cells, simd.splat(factors[place]), sums[place]);
    }
}

#[inline(always)]
fn add_sums<L: Lanes<T = f32>>(simd: L, sums: [L::V; WIDTH], lane: usize, totals: &mut Sums) {
    for (place, totals) in totals.0.iter_mut().enumerate() {
        simd.store(simd.add(simd.load(&totals[lane..]), sums[place]), &mut totals[lane..]);
    }
}
