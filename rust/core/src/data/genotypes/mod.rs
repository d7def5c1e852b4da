//! The genotype store, shared by all runs.
//!
//! A locus has two or more alleles and a call has its own ploidy. A biallelic locus whose calls
//! are all diploid or wholly missing is a *SNP row*: 2 bits a genotype, in PLINK's coding. Any
//! other locus is a set of *count rows*, one per allele, with a byte per individual.
//!
//! A fit reads biallelic count rows as one row, from a packed copy: see [`pairs`](super::pairs).
//! In place of calls there may be [`likelihoods`](super::likelihoods).

mod builder;
mod merging;
mod packed;
mod subsets;
mod tables;
mod zygosity;

use std::fs::File;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

pub use builder::GenotypesBuilder;
pub(crate) use subsets::SnpRows;
pub use tables::TableShape;

use super::likelihoods::{Likelihoods, Store};
use super::mapping::Mapping;
use super::pairs::{KeptPairs, MAX_PAIR_PLOIDY, PackedPairs};
use super::watched::WatchedFile;
use super::{Chunk, Columns, Kind};

/// The most alleles that a locus may have. More suggest that a column of the file holds something else.
pub(crate) const MAX_ALLELES: usize = 1000;
/// The most copies that a call may have, since a count is stored in a byte.
pub const MAX_PLOIDY: usize = u8::MAX as usize;
/// PLINK's code of a missing call. 0, 2 and 3 are none, one and two copies of the second allele.
pub(crate) const MISSING: u8 = 1;
/// The code of each number of copies of the second allele.
pub(crate) const CODE_OF_DOSAGE: [u8; 3] = [0, 2, 3];
/// Copies of the first and second allele under each code.
pub(crate) const COPIES_OF_CODE: [[u8; 4]; 2] = [[2, 0, 1, 0], [0, 0, 1, 2]];
/// The same for the four codes of each byte.
static COPIES_OF_BYTE: [[[u8; 4]; 256]; 2] = {
    let (mut table, mut cell) = ([[[0; 4]; 256]; 2], 0);
    while cell < 2 * 256 * 4 {
        let (allele, byte, place) = (cell / 1024, cell / 4 % 256, cell % 4);
        table[allele][byte][place] = COPIES_OF_CODE[allele][byte >> (2 * place) & 3];
        cell += 1;
    }
    table
};

pub(crate) fn code_at(row: &[u8], individual: usize) -> u8 {
    (row[individual / 4] >> (2 * (individual % 4))) & 3
}

/// Appends 2-bit codes, four to a byte, with zeros after the last.
pub(crate) fn pack_codes(codes: &[u8], packed: &mut Vec<u8>) {
    let (whole, rest) = codes.as_chunks::<4>();
    packed.extend(whole.iter().map(|c| c[0] | c[1] << 2 | c[2] << 4 | c[3] << 6));
    if !rest.is_empty() {
        packed.push(rest.iter().rev().fold(0, |byte, code| byte << 2 | code));
    }
}

/// Each individual's called copies, from a locus's counts.
#[inline(always)]
pub(crate) fn ploidies(counts: &[u8], n_individuals: usize) -> Vec<u32> {
    let mut ploidies = vec![0; n_individuals];
    for row in counts.chunks(n_individuals) {
        ploidies.iter_mut().zip(row).for_each(|(ploidy, &count)| *ploidy += u32::from(count));
    }
    ploidies
}

/// Where a locus is stored.
#[derive(Clone, Copy, Debug)]
enum Slot {
    Snp {
        offset: usize,
    },
    Counts {
        offset: usize,
        alleles: u32,
        /// Whether there are two alleles, and no ploidy above [`MAX_PAIR_PLOIDY`].
        is_pair: bool,
    },
}

impl Slot {
    /// The slot after this many bytes were put before the SNP rows, and before the count rows.
    fn moved(self, snp_bytes: usize, count_bytes: usize) -> Self {
        match self {
            Self::Snp { offset } => Self::Snp { offset: offset + snp_bytes },
            Self::Counts { offset, alleles, is_pair } => {
                Self::Counts { offset: offset + count_bytes, alleles, is_pair }
            }
        }
    }

    /// The slot of these count rows. It looks only at ploidies, so that the alleles of a call that a fold
    /// hides cannot change how the others are fitted.
    fn of_counts(offset: usize, counts: &[u8], n_individuals: usize) -> Option<Self> {
        let alleles = u32::try_from(counts.len().checked_div(n_individuals)?).ok()?;
        let (first, second) = counts.split_at(n_individuals);
        let highest_ploidy = || first.iter().zip(second).map(|(a, b)| a.saturating_add(*b)).fold(0, u8::max);
        Some(Self::Counts { offset, alleles, is_pair: alleles == 2 && highest_ploidy() <= MAX_PAIR_PLOIDY })
    }
}

/// The stored calls of one locus.
#[derive(Clone, Copy)]
pub(crate) enum Calls<'a> {
    /// 2-bit codes.
    Snp(&'a [u8]),
    /// Alleles x individuals. A missing call has no copies of any allele.
    Counts(&'a [u8]),
}

pub(crate) type Bytes = Arc<dyn Deref<Target = [u8]> + Send + Sync>;

pub(crate) fn map(file: &File) -> std::io::Result<Bytes> {
    Ok(Arc::new(Mapping::new(file)?))
}

/// What holds the bytes.
#[derive(Clone)]
pub(crate) enum Backing {
    Memory,
    /// A mapped file of this crate's own.
    Scratch,
    /// A `.bed` file, with its number of loci.
    Bed(Arc<WatchedFile>, usize),
    /// Likelihoods, whose likeliest genotypes are the calls.
    Likelihoods(Arc<Store>),
}

/// Calls or genotype likelihoods of individuals at loci. Cloning and selecting loci share them.
#[derive(Clone)]
pub struct Genotypes {
    n_individuals: usize,
    slots: Vec<Slot>,
    snps: Bytes,
    counts: Bytes,
    backing: Backing,
    kept_pairs: Arc<KeptPairs>,
}

impl Genotypes {
    fn new(n_individuals: usize, slots: Vec<Slot>, snps: Bytes, counts: Bytes, backing: Backing) -> Self {
        Self { n_individuals, slots, snps, counts, backing, kept_pairs: Arc::default() }
    }

    /// SNP rows that lie back to back in `bytes`, after `start` bytes.
    pub(crate) fn from_snp_rows(
        bytes: Bytes,
        start: usize,
        n_individuals: usize,
        n_loci: usize,
        backing: Backing,
    ) -> Self {
        let stride = n_individuals.div_ceil(4);
        let slots = (0..n_loci).map(|l| Slot::Snp { offset: start + l * stride }).collect();
        Self::new(n_individuals, slots, bytes, Arc::new(Vec::new()), backing)
    }

    /// If the calls are still those of a mapped `.bed` file: its path, its number of loci, and the row
    /// of each of ours in it. With these, another process can map the same calls.
    pub fn bed_file(&self) -> Option<(&Path, usize, Vec<usize>)> {
        let Backing::Bed(file, n_loci) = &self.backing else { return None };
        let stride = self.n_individuals.div_ceil(4);
        // A header can be longer than a row.
        let header_rows = (self.snps.len() - n_loci * stride) / stride;
        Some((
            &file.path,
            *n_loci,
            (0..self.n_loci()).map(|locus| self.snp_row(locus) - header_rows).collect(),
        ))
    }

    /// How many rows lie before a locus's, where all loci are SNPs.
    pub(super) fn snp_row(&self, locus: usize) -> usize {
        let (Slot::Snp { offset } | Slot::Counts { offset, .. }) = self.slots[locus];
        offset / self.n_individuals.div_ceil(4)
    }

    pub(crate) fn likelihoods(&self) -> Option<Likelihoods<'_>> {
        let Backing::Likelihoods(store) = &self.backing else { return None };
        Some(Likelihoods { genotypes: self, store })
    }

    /// Calls as they are, and in place of likelihoods the likeliest genotypes.
    pub fn as_calls(&self) -> Self {
        let backing = if self.has_likelihoods() { Backing::Memory } else { self.backing.clone() };
        Self { backing, ..self.clone() }
    }

    /// Fails if the calls are those of a `.bed` file that was written to since it was read. Call it after a
    /// computation, and before its result is kept. It costs one system call.
    pub fn check_unchanged(&self) -> crate::Result<()> {
        match &self.backing {
            Backing::Bed(file, _) => file.check(),
            Backing::Memory | Backing::Scratch | Backing::Likelihoods(_) => Ok(()),
        }
    }

    /// The number of individuals.
    pub fn n_individuals(&self) -> usize {
        self.n_individuals
    }

    /// The number of loci.
    pub fn n_loci(&self) -> usize {
        self.slots.len()
    }

    /// The number of alleles of a locus, at least two.
    pub fn n_alleles(&self, locus: usize) -> usize {
        match self.slots[locus] {
            Slot::Snp { .. } => 2,
            Slot::Counts { alleles, .. } => alleles as usize,
        }
    }

    /// The number of columns of [`Estimate::p`](crate::Estimate::p).
    pub fn n_frequencies(&self) -> usize {
        Columns::new(self.n_loci(), |locus| self.n_rows(locus)).count()
    }

    /// Whether a locus is biallelic with only diploid and missing calls: the fast case.
    pub fn is_diploid_snp(&self, locus: usize) -> bool {
        matches!(self.slots[locus], Slot::Snp { .. })
    }

    /// The number of biallelic loci with a call that is neither diploid nor missing.
    pub fn n_other_snps(&self) -> usize {
        self.slots.iter().filter(|slot| matches!(slot, Slot::Counts { alleles: 2, .. })).count()
    }

    /// The rows that a locus has in a fit: one for a SNP with ploidies up to [`MAX_PAIR_PLOIDY`], and
    /// otherwise one per allele.
    pub(crate) fn n_rows(&self, locus: usize) -> usize {
        if self.kind(locus) == Kind::Counts { self.n_alleles(locus) } else { 1 }
    }

    /// The form in which a fit reads a locus.
    fn kind(&self, locus: usize) -> Kind {
        match self.slots[locus] {
            Slot::Snp { .. } => Kind::Snps,
            Slot::Counts { is_pair: true, .. } => Kind::Pairs,
            Slot::Counts { .. } => Kind::Counts,
        }
    }

    pub(crate) fn chunks(&self) -> Vec<Chunk> {
        Chunk::cut(self.n_loci(), |locus| self.kind(locus), |locus| self.n_rows(locus))
    }

    /// The calls of a chunk of [`Kind::Pairs`].
    pub(super) fn packed_pairs(&self, chunk: &Chunk) -> Arc<PackedPairs> {
        self.kept_pairs.get(self, chunk)
    }

    pub(crate) fn calls(&self, locus: usize) -> Calls<'_> {
        let n = self.n_individuals;
        match self.slots[locus] {
            Slot::Snp { offset } => Calls::Snp(&self.snps[offset..][..n.div_ceil(4)]),
            Slot::Counts { offset, alleles, .. } => {
                Calls::Counts(&self.counts[offset..][..alleles as usize * n])
            }
        }
    }

    /// Each individual's copies of each allele of a locus, as alleles x individuals.
    pub fn allele_counts(&self, locus: usize) -> Vec<u8> {
        match self.calls(locus) {
            Calls::Counts(counts) => counts.to_vec(),
            Calls::Snp(row) => {
                let n = self.n_individuals;
                let mut counts = Vec::with_capacity(2 * n + 3);
                for (allele, copies) in COPIES_OF_BYTE.iter().enumerate() {
                    counts.resize(allele * n + 4 * row.len(), 0);
                    for (four, &byte) in counts[allele * n..].as_chunks_mut().0.iter_mut().zip(row) {
                        *four = copies[usize::from(byte)];
                    }
                    counts.truncate((allele + 1) * n);
                }
                counts
            }
        }
    }
}
