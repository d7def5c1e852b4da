//! The columns of X for one chunk of loci.
//!
//! A locus's columns sum to one, so its first is implied. The others are its *rows* here.

use std::ops::Range;

use super::products::{self, ABSENT, WHOLE};
use crate::data::genotypes::{COPIES_OF_CODE, Calls, MISSING, code_at};
use crate::data::{Chunk, Genotypes, Kind, Tile, View};
use crate::simd::Isa;

/// What the columns of a locus hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coding {
    /// A column for each allele, with its share of the call's copies.
    Shares,
    /// A column for each number of copies of the second allele, with one for the call's and zero for the
    /// others. Loci with more alleles, or with calls of several ploidies, get shares.
    Genotypes,
}

pub struct Locus {
    pub coding: Coding,
    /// Its rows among the chunk's.
    pub rows: Range<usize>,
}

impl Locus {
    /// A column's value for a call with these copies of each allele, which are `ploidy` in all.
    pub fn value(&self, column: usize, copies: impl Fn(usize) -> u8, ploidy: f32) -> f32 {
        match self.coding {
            Coding::Shares => f32::from(copies(column)) / ploidy,
            Coding::Genotypes => f32::from(usize::from(copies(1)) == column),
        }
    }
}

#[derive(Default)]
pub struct Coded {
    pub loci: Vec<Locus>,
    /// Each row's mean over the visible calls.
    pub means: Vec<f32>,
    /// Rows x padded individuals. Diploid SNPs have none, since they are read from a tile.
    bytes: Vec<u8>,
}

impl Coded {
    /// Until they are set, the means are zero.
    pub fn new(genotypes: &Genotypes, chunk: &Chunk, coding: Coding, view: View, height: usize) -> Self {
        let mut coded = Self::default();
        for &locus in &chunk.loci {
            match genotypes.calls(locus) {
                Calls::Snp(_) => coded.push(coding, if coding == Coding::Shares { 1 } else { 2 }),
                Calls::Counts(counts) => {
                    coded.push_counts(&counts, genotypes.n_individuals(), coding, view.mask(locus), height);
                }
            }
        }
        coded
    }

    fn push(&mut self, coding: Coding, n_rows: usize) {
        let rows = self.means.len()..self.means.len() + n_rows;
        self.means.resize(rows.end, 0.0);
        self.loci.push(Locus { coding, rows });
    }

    fn push_counts(
        &mut self,
        counts: &[u8],
        n: usize,
        wanted: Coding,
        mask: Option<(&[u8], u8)>,
        height: usize,
    ) {
        // No call has more copies than a byte holds.
        let mut ploidies = counts[..n].to_vec();
        for row in counts[n..].chunks(n) {
            ploidies.iter_mut().zip(row).for_each(|(ploidy, &count)| *ploidy = ploidy.saturating_add(count));
        }
        let highest = ploidies.iter().copied().fold(1, u8::max);
        let is_uniform =
            ploidies.iter().fold(true, |all, &ploidy| all & ((ploidy == 0) | (ploidy == highest)));
        let has_classes = wanted == Coding::Genotypes && counts.len() == 2 * n && is_uniform;
        let n_rows = if has_classes { usize::from(highest) } else { counts.len() / n - 1 };
        self.push(if has_classes { Coding::Genotypes } else { Coding::Shares }, n_rows);
        if let Some((mask, flip)) = mask {
            for (i, ploidy) in ploidies.iter_mut().enumerate() {
                *ploidy *= u8::from(code_at(mask, i) == flip & 3);
            }
        }
        for column in 1..=n_rows {
            let start = self.bytes.len();
            self.bytes.resize(start + height, ABSENT);
            let row = &mut self.bytes[start..];
            let copies = &counts[if has_classes { n } else { column * n }..][..n];
            if has_classes {
                row.iter_mut().zip(copies).for_each(|(cell, &c)| *cell = WHOLE * u8::from(c == column as u8));
            } else if is_uniform && WHOLE.is_multiple_of(highest) {
                row.iter_mut().zip(copies).for_each(|(cell, &c)| *cell = c * (WHOLE / highest));
            } else {
                for ((cell, &c), &ploidy) in row.iter_mut().zip(copies).zip(&ploidies) {
                    // Adding 2^23 rounds to a whole number, and leaves it in the lowest bits.
                    let share = f32::from(WHOLE) * f32::from(c) / f32::from(ploidy.max(1));
                    *cell = (share + 8_388_608.0).to_bits() as u8;
                }
            }
            row.iter_mut().zip(&ploidies).for_each(|(cell, &ploidy)| *cell |= ABSENT * u8::from(ploidy == 0));
        }
    }

    /// Writes a row of locus number `at`, less `mean`, with zero for a missing call. `tile` has the
    /// chunk's calls if they are diploid SNPs.
    pub fn decode(&self, isa: Isa, tile: &Tile, at: usize, row: usize, mean: f32, cells: &mut [f32]) {
        if !self.bytes.is_empty() {
            return products::decode_bytes(isa, &self.bytes[row * cells.len()..], mean, cells);
        }
        let locus = &self.loci[at];
        let column = row - locus.rows.start + 1;
        let mut table =
            [0, 1, 2, 3].map(|code| locus.value(column, |allele| COPIES_OF_CODE[allele][code], 2.0) - mean);
        table[usize::from(MISSING)] = 0.0;
        products::decode_snp(isa, tile.snps(), at, table, cells);
    }

    /// The mean of each of a locus's columns.
    pub fn column_means(&self, locus: &Locus) -> impl Iterator<Item = f32> {
        let means = &self.means[locus.rows.clone()];
        std::iter::once((1.0 - means.iter().sum::<f32>()).max(0.0)).chain(means.iter().copied())
    }
}

/// Loads the tile, if the chunk is read from one.
pub fn load(tile: &mut Tile, genotypes: &Genotypes, chunk: &Chunk, view: View) {
    if chunk.kind == Kind::Snps {
        tile.load(genotypes, chunk, view);
    }
}

/// An individual's copies of an allele.
pub fn copies_of(calls: &Calls, n_individuals: usize, individual: usize, allele: usize) -> u8 {
    match calls {
        Calls::Snp(codes) => COPIES_OF_CODE[allele][usize::from(code_at(codes, individual))],
        Calls::Counts(counts) => counts[allele * n_individuals + individual],
    }
}
