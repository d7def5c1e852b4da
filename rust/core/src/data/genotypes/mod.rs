//! The genotype store, shared by all runs.
//!
//! A locus has two or more alleles and a call has its own ploidy. A biallelic locus whose calls
//! are all diploid or wholly missing is a *SNP row*: 2 bits a genotype, in PLINK's coding. With
//! [`haploids`] it is such a row too, and a row of flags that many loci share. Any other locus is
//! a set of *count rows*, one per allele, with a byte per individual.
//!
//! Statistics read a locus through [`Genotypes::calls`], which shows one with haploids as count rows.
//! A fit reads all biallelic loci that are not wholly diploid as [`pairs`](super::pairs).
//! In place of calls there may be [`likelihoods`](super::likelihoods).

mod builder;
mod haploids;
mod merging;
mod packed;
mod subsets;
mod tables;
mod zygosity;

use std::borrow::Cow;
use std::fs::File;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

pub use builder::GenotypesBuilder;
pub(super) use haploids::copies_of_four;
pub use tables::TableShape;

use super::likelihoods::{Likelihoods, Store};
use super::mapping::Mapping;
use super::pairs::{KeptPairs, MAX_PAIR_PLOIDY, PackedPairs};
use super::watched::WatchedFile;
use super::{Chunk, Columns, Kind, eigenstrat};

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
/// The lower bit of each of a byte's codes.
const LOW_BITS: u8 = 0x55;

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
    Haploids {
        offset: usize,
        /// Where its flags lie, among the count rows.
        flags: usize,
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
            Self::Haploids { offset, flags } => {
                Self::Haploids { offset: offset + snp_bytes, flags: flags + count_bytes }
            }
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

/// The calls of one locus. Getting them may take a pass over it, so for one call use [`Genotypes::read_call`].
pub(crate) enum Calls<'a> {
    /// 2-bit codes of diploids.
    Snp(Cow<'a, [u8]>),
    /// Alleles x individuals. A missing call has no copies of any allele.
    Counts(Cow<'a, [u8]>),
}

/// The same before any haploids' codes are turned into counts.
pub(super) enum Stored<'a> {
    Snp(Cow<'a, [u8]>),
    /// 2-bit codes, and the flags of those that are of haploids.
    Haploids(Cow<'a, [u8]>, &'a [u8]),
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
    /// A packed EIGENSTRAT file, whose codes are turned into PLINK's as they are read.
    Eigenstrat(Arc<WatchedFile>),
    /// Likelihoods, whose likeliest genotypes are the calls.
    Likelihoods(Arc<Store>),
}

/// All that another process needs to map the same calls from a `.bed` file.
pub struct BedFile<'a> {
    /// Absolute.
    pub path: &'a Path,
    /// The number of loci in the file.
    pub n_loci: usize,
    /// The file's row of each locus.
    pub rows: Vec<usize>,
    /// The individuals that [`Genotypes::with_copies`] made haploid.
    pub haploids: Vec<usize>,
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

    /// SNP rows that lie `stride` bytes apart in `bytes`, after `start` bytes.
    pub(crate) fn from_snp_rows(
        bytes: Bytes,
        (start, stride): (usize, usize),
        n_individuals: usize,
        n_loci: usize,
        backing: Backing,
    ) -> Self {
        let slots = (0..n_loci).map(|l| Slot::Snp { offset: start + l * stride }).collect();
        Self::new(n_individuals, slots, bytes, Arc::new(Vec::new()), backing)
    }

    /// Where the calls are, if they are still those of a mapped `.bed` file.
    pub fn bed_file(&self) -> Option<BedFile<'_>> {
        let Backing::Bed(file, n_loci) = &self.backing else { return None };
        let stride = self.n_individuals.div_ceil(4);
        // A header can be longer than a row.
        let header_rows = (self.snps.len() - n_loci * stride) / stride;
        let rows = (0..self.n_loci()).map(|locus| self.snp_row(locus) - header_rows).collect();
        // Such a file has no count rows, so all that is held in their place is flags.
        let is_flagged = |&i: &usize| self.counts.chunks(stride).any(|flags| code_at(flags, i) != 0);
        let haploids = (0..self.n_individuals).filter(is_flagged).collect();
        Some(BedFile { path: &file.path, n_loci: *n_loci, rows, haploids })
    }

    /// Whether the calls are still read from the user's file.
    pub fn is_mapped(&self) -> bool {
        matches!(self.backing, Backing::Bed(..) | Backing::Eigenstrat(_))
    }

    /// The bytes that hold the calls, in memory or in a temporary file, beside those of a user's file.
    pub fn own_bytes(&self) -> usize {
        let is_one_buffer = Arc::ptr_eq(&self.snps, &self.counts);
        self.counts.len() + if self.is_mapped() || is_one_buffer { 0 } else { self.snps.len() }
    }

    /// The bytes of a copy with this many individuals, but for the few of any flags.
    pub fn bytes_for_copy(&self, n_individuals: usize) -> usize {
        let bytes = |slot: &Slot| match *slot {
            Slot::Snp { .. } | Slot::Haploids { .. } => n_individuals.div_ceil(4),
            Slot::Counts { alleles, .. } => alleles as usize * n_individuals,
        };
        self.slots.iter().map(bytes).sum()
    }

    /// How many rows lie before a locus's, where all loci are SNPs.
    pub(super) fn snp_row(&self, locus: usize) -> usize {
        self.offset(locus) / self.n_individuals.div_ceil(4)
    }

    fn offset(&self, locus: usize) -> usize {
        let (Slot::Snp { offset } | Slot::Haploids { offset, .. } | Slot::Counts { offset, .. }) =
            self.slots[locus];
        offset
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

    /// Fails if the calls are those of a mapped file that was written to since it was read. Call it after a
    /// computation, and before its result is kept. It costs one system call.
    pub fn check_unchanged(&self) -> crate::Result<()> {
        match &self.backing {
            Backing::Bed(file, _) | Backing::Eigenstrat(file) => file.check(),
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
            Slot::Snp { .. } | Slot::Haploids { .. } => 2,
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
        self.slots
            .iter()
            .filter(|slot| matches!(slot, Slot::Haploids { .. } | Slot::Counts { alleles: 2, .. }))
            .count()
    }

    /// The number of those that are stored as count rows, as all with a call of over two copies are.
    pub fn n_polyploid_snps(&self) -> usize {
        (0..self.n_loci()).filter(|&locus| self.is_polyploid_snp(locus)).count()
    }

    pub(super) fn is_polyploid_snp(&self, locus: usize) -> bool {
        matches!(self.slots[locus], Slot::Counts { alleles: 2, .. })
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
            Slot::Haploids { .. } | Slot::Counts { is_pair: true, .. } => Kind::Pairs,
            Slot::Counts { .. } => Kind::Counts,
        }
    }

    pub(crate) fn chunks(&self) -> Vec<Chunk> {
        Chunk::cut(self.n_loci(), |locus| self.kind(locus), |locus| self.n_rows(locus))
    }

    /// All the calls of a chunk of [`Kind::Pairs`], if it is one of those that are kept.
    pub(super) fn kept_pairs(&self, chunk: &Chunk) -> Option<Arc<PackedPairs>> {
        self.kept_pairs.get(self, chunk)
    }

    pub(super) fn stored(&self, locus: usize) -> Stored<'_> {
        let n = self.n_individuals;
        match self.slots[locus] {
            Slot::Snp { offset } => Stored::Snp(self.codes_at(offset)),
            Slot::Haploids { offset, flags } => {
                Stored::Haploids(self.codes_at(offset), &self.counts[flags..][..n.div_ceil(4)])
            }
            Slot::Counts { offset, alleles, .. } => {
                Stored::Counts(&self.counts[offset..][..alleles as usize * n])
            }
        }
    }

    fn codes_at(&self, offset: usize) -> Cow<'_, [u8]> {
        let row = &self.snps[offset..][..self.n_individuals.div_ceil(4)];
        match self.backing {
            Backing::Eigenstrat(_) => eigenstrat::plink_row(row, self.n_individuals).into(),
            _ => row.into(),
        }
    }

    /// One byte of the codes of a locus that has no count rows: those of four individuals, from `4 * index` on.
    pub(crate) fn four_codes(&self, locus: usize, index: usize) -> u8 {
        let byte = self.snps[self.offset(locus) + index];
        if let Backing::Eigenstrat(_) = self.backing { eigenstrat::plink_codes(byte) } else { byte }
    }

    /// The codes of a diploid SNP. Unlike [`Self::calls`], it costs nothing at any other locus.
    pub(crate) fn snp_codes(&self, locus: usize) -> Option<Cow<'_, [u8]>> {
        self.is_diploid_snp(locus).then(|| self.codes_at(self.offset(locus)))
    }

    pub(crate) fn calls(&self, locus: usize) -> Calls<'_> {
        match self.stored(locus) {
            Stored::Snp(codes) => Calls::Snp(codes),
            Stored::Haploids(..) => Calls::Counts(self.allele_counts(locus).into()),
            Stored::Counts(counts) => Calls::Counts(counts.into()),
        }
    }

    /// Each individual's copies of each allele of a locus, as alleles x individuals.
    pub fn allele_counts(&self, locus: usize) -> Vec<u8> {
        let (n, padded) = (self.n_individuals, self.n_individuals.next_multiple_of(4));
        let (codes, flags) = match self.stored(locus) {
            Stored::Snp(codes) => (codes, Cow::from(vec![0; padded / 4])),
            Stored::Haploids(codes, flags) => (codes, flags.into()),
            Stored::Counts(counts) => return counts.to_vec(),
        };
        let mut counts = vec![0; 2 * padded];
        let (first, second) = counts.as_chunks_mut().0.split_at_mut(padded / 4);
        count_copies(&codes, &flags, first, second);
        counts.drain(n..padded);
        counts.truncate(2 * n);
        counts
    }

    /// Sets `call` to one individual's copies of each allele of a locus.
    #[inline]
    pub(crate) fn read_call(&self, locus: usize, individual: usize, call: &mut Vec<u8>) {
        call.clear();
        let (n, index) = (self.n_individuals, individual / 4);
        let flags = match self.slots[locus] {
            Slot::Snp { .. } => 0,
            Slot::Haploids { flags, .. } => self.counts[flags + index],
            Slot::Counts { offset, alleles, .. } => {
                return call
                    .extend(self.counts[offset + individual..].iter().step_by(n).take(alleles as usize));
            }
        };
        let copies = copies_of_four(self.four_codes(locus, index), flags);
        call.extend(copies.map(|four| code_at(&[four], individual % 4)));
    }
}

/// Writes each individual's copies of the first allele and of the second. If it is inlined, the compiler
/// forgets that the rows do not overlap, and takes one byte at a time.
#[inline(never)]
fn count_copies(codes: &[u8], flags: &[u8], first: &mut [[u8; 4]], second: &mut [[u8; 4]]) {
    for (((first, second), &codes), &flags) in first.iter_mut().zip(second).zip(codes).zip(flags) {
        let copies = copies_of_four(codes, flags);
        for place in 0..4 {
            first[place] = copies[0] >> (2 * place) & 3;
            second[place] = copies[1] >> (2 * place) & 3;
        }
    }
}
