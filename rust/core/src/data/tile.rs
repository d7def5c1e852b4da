//! One chunk's visible calls, laid out for the kernel.
//!
//! This is the only place where a fit reads genotypes. Hidden calls become missing here, before
//! any arithmetic, which is why they cannot touch their fold's fit.

use std::sync::Arc;

use wide::u32x4;

use super::genotypes::Calls;
use super::pairs::{PackedPairs, Pairs};
use super::{Chunk, Genotypes, Kind, View};
use crate::simd::BLOCK;

/// Sixteen missing calls.
const ALL_MISSING: u32 = 0x5555_5555;

/// 2-bit codes of 16 loci by 16 individuals: a word per locus.
pub type Patch = [u32; 16];

/// A tile of SNP rows, to be read with loci in the vector lanes or else individuals.
#[derive(Clone, Copy)]
pub struct Snps<'a, const LOCI_IN_LANES: bool> {
    pub patches: &'a [Patch],
    /// Patches that span the individuals.
    pub stride: usize,
}

/// A tile of count rows, as the kernel's steps x its lanes.
#[derive(Clone, Copy)]
pub struct Counts<'a> {
    pub counts: &'a [u8],
    /// The length of a step's counts.
    pub stride: usize,
    pub largest: u8,
}

#[derive(Default)]
pub struct Tile {
    kind: Kind,
    /// Individuals and rows, each padded to whole blocks.
    height: usize,
    width: usize,
    patches: Vec<Patch>,
    /// Room for a row of patches of what a view hides.
    masks: Vec<Patch>,
    /// With nothing hidden, the pairs that the genotypes keep are read where they lie.
    shared_pairs: Option<Arc<PackedPairs>>,
    own_pairs: PackedPairs,
    counts_by_row: Vec<u8>,
    counts_by_individual: Vec<u8>,
    largest_count: u8,
}

impl Tile {
    /// The bits that an individual takes in a row. Counts are held in two layouts.
    pub fn cell_bits(kind: Kind) -> usize {
        match kind {
            Kind::Snps => 2,
            Kind::Pairs => 8,
            Kind::Counts => 16,
        }
    }

    /// Overwrites the tile with the calls of a chunk that `view` shows.
    pub fn load(&mut self, genotypes: &Genotypes, chunk: &Chunk, view: View) {
        self.kind = chunk.kind;
        self.height = genotypes.n_individuals().next_multiple_of(BLOCK);
        self.width = chunk.rows.next_multiple_of(BLOCK);
        match chunk.kind {
            Kind::Snps => self.load_snps(genotypes, chunk, view),
            Kind::Pairs => self.load_pairs(genotypes, chunk, view),
            Kind::Counts => self.load_counts(genotypes, chunk, view),
        }
    }

    fn load_snps(&mut self, genotypes: &Genotypes, chunk: &Chunk, view: View) {
        let n = genotypes.n_individuals();
        let stride = self.height / 16;
        self.patches.resize(self.width / 16 * stride, [ALL_MISSING; 16]);
        // Sixteen loci are read side by side, so that their cache misses overlap and each patch is written once.
        let blank = vec![ALL_MISSING as u8; n.div_ceil(4)];
        let mut groups = chunk.loci.chunks(16);
        for patches in self.patches.chunks_mut(stride) {
            let loci = groups.next().unwrap_or_default();
            let rows: [_; 16] =
                std::array::from_fn(|row| match loci.get(row).map(|&locus| genotypes.calls(locus)) {
                    Some(Calls::Snp(codes)) => codes,
                    Some(_) => unreachable!("a chunk holds one kind of locus"),
                    None => blank.as_slice().into(),
                });
            interleave(rows.each_ref().map(|codes| &**codes), patches);
            if let Some((_, flip)) = loci.first().and_then(|&locus| view.mask(locus)) {
                let mask = |row: usize| loci.get(row).and_then(|&locus| view.mask(locus));
                self.masks.resize(stride, [0; 16]);
                interleave(
                    std::array::from_fn(|row| mask(row).map_or(&blank[..], |(mask, _)| mask)),
                    &mut self.masks,
                );
                let flip = u32::from_le_bytes([flip; 4]);
                for (word, mask) in patches.as_flattened_mut().iter_mut().zip(self.masks.as_flattened()) {
                    *word = missing_where(*word, mask ^ flip);
                }
            }
            for (at, patch) in patches.iter_mut().enumerate().skip(n / 16) {
                let padding = u32::MAX << (2 * n.saturating_sub(16 * at));
                patch.iter_mut().for_each(|word| *word = missing_where(*word, padding));
            }
        }
    }

    fn load_pairs(&mut self, genotypes: &Genotypes, chunk: &Chunk, view: View) {
        self.shared_pairs = if let View::All = view { genotypes.kept_pairs(chunk) } else { None };
        if self.shared_pairs.is_none() {
            self.own_pairs.load(genotypes, chunk, view);
        }
    }

    fn load_counts(&mut self, genotypes: &Genotypes, chunk: &Chunk, view: View) {
        let n = genotypes.n_individuals();
        self.counts_by_row.clear();
        self.counts_by_row.resize(self.width * self.height, 0);
        let mut rows = self.counts_by_row.chunks_mut(self.height);
        let mut shown = view.shown(n);
        for &locus in &chunk.loci {
            let Calls::Counts(counts) = genotypes.calls(locus) else {
                unreachable!("a chunk holds one kind of locus")
            };
            shown.move_to(locus);
            let keep = shown.bytes();
            for (counts, row) in counts.chunks(n).zip(&mut rows) {
                row.iter_mut().zip(counts).zip(keep).for_each(|((cell, count), keep)| *cell = count & keep);
            }
        }
        self.largest_count = self.counts_by_row.iter().copied().fold(0, u8::max);
        self.counts_by_individual.resize(self.width * self.height, 0);
        transpose(&self.counts_by_row, self.height, &mut self.counts_by_individual, self.width);
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The calls of a chunk of diploid SNPs.
    pub fn snps<const LOCI_IN_LANES: bool>(&self) -> Snps<'_, LOCI_IN_LANES> {
        Snps { patches: &self.patches, stride: self.height / 16 }
    }

    /// The calls of a chunk of other SNPs.
    pub fn pairs<const LOCI_IN_LANES: bool>(&self) -> Pairs<'_, LOCI_IN_LANES> {
        self.shared_pairs.as_deref().unwrap_or(&self.own_pairs).read()
    }

    /// The calls of a chunk of count rows: individuals x rows with `rows_in_lanes`, or else the transpose.
    pub fn counts(&self, rows_in_lanes: bool) -> Counts<'_> {
        let (counts, stride) = if rows_in_lanes {
            (&self.counts_by_individual, self.width)
        } else {
            (&self.counts_by_row, self.height)
        };
        Counts { counts, stride, largest: self.largest_count }
    }
}

fn missing_where(codes: u32, mask: u32) -> u32 {
    codes & !mask | ALL_MISSING & mask
}

/// Deals the words of 16 rows of equal length to the patches, as far as the rows reach.
fn interleave(rows: [&[u8]; 16], patches: &mut [Patch]) {
    let whole = rows[0].len() / 16;
    let quads = rows.map(|row| &row.as_chunks::<16>().0[..whole]);
    let (fours, _) = patches.as_chunks_mut::<4>();
    for (at, four) in fours[..whole].iter_mut().enumerate() {
        for first in (0..16).step_by(4) {
            let square = std::array::from_fn(|row| bytemuck::cast(quads[first + row][at]));
            for (patch, words) in four.iter_mut().zip(u32x4::transpose(square)) {
                patch[first..first + 4].copy_from_slice(&words.to_array().map(u32::from_le));
            }
        }
    }
    for (row, codes) in rows.iter().enumerate() {
        for (patch, bytes) in patches[4 * whole..].iter_mut().zip(codes[16 * whole..].chunks(4)) {
            patch[row] = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        }
    }
}

/// Transposes bytes in 8 x 8 squares held in words. Both strides are multiples of 8.
fn transpose(source: &[u8], source_stride: usize, target: &mut [u8], target_stride: usize) {
    let (source, target) = (source.as_chunks::<8>().0, target.as_chunks_mut::<8>().0);
    let (across, down) = (source_stride / 8, target_stride / 8);
    for column in 0..across {
        for row in 0..down {
            let mut square: [u64; 8] =
                std::array::from_fn(|j| u64::from_le_bytes(source[(8 * row + j) * across + column]));
            for (step, low) in
                [(4, 0x0000_0000_ffff_ffff), (2, 0x0000_ffff_0000_ffff), (1, 0x00ff_00ff_00ff_00ff)]
            {
                for j in 0..8 {
                    if j & step == 0 {
                        let swapped = (square[j] >> (8 * step) ^ square[j + step]) & low;
                        square[j] ^= swapped << (8 * step);
                        square[j + step] ^= swapped;
                    }
                }
            }
            for (j, word) in square.iter().enumerate() {
                target[(8 * column + j) * down + row] = word.to_le_bytes();
            }
        }
    }
}
