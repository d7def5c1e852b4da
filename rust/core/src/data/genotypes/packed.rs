//! Any genotypes as one run of bytes, for handing them to another process.
//!
//! The bytes are the numbers of individuals and of loci, each locus's number of count rows or the mark of a
//! SNP row, and then every locus's rows as they are stored. Numbers have eight bytes, the lowest first.
//! For likelihoods, a mark stands in place of the number of loci, and their own bytes follow.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use super::{Backing, Bytes, Genotypes, Slot, Stored, map};
use crate::data::likelihoods::Store;
use crate::{Error, Result};

const LIKELIHOODS_MARK: usize = usize::MAX;
/// The marks of a SNP row: of diploids, under the latest flags of haploids, or followed by new flags.
const DIPLOIDS: usize = 0;
const SAME_FLAGS: usize = 1;
const NEW_FLAGS: usize = usize::MAX;

impl Genotypes {
    /// Writes what [`unpack`](Self::unpack) and [`open_packed`](Self::open_packed) read.
    pub fn pack(&self, mut writer: impl Write) -> io::Result<()> {
        if let Some(likelihoods) = self.likelihoods() {
            writer.write_all(
                [self.n_individuals, LIKELIHOODS_MARK].map(|n| (n as u64).to_le_bytes()).as_flattened(),
            )?;
            likelihoods.pack(&mut writer)?;
            return writer.flush();
        }
        let mut latest_flags = None;
        let mark = |slot: &Slot| match *slot {
            Slot::Snp { .. } => DIPLOIDS,
            Slot::Haploids { flags, .. } if latest_flags.replace(flags) == Some(flags) => SAME_FLAGS,
            Slot::Haploids { .. } => NEW_FLAGS,
            Slot::Counts { alleles, .. } => alleles as usize,
        };
        let marks: Vec<usize> = self.slots.iter().map(mark).collect();
        for &number in [self.n_individuals, self.n_loci()].iter().chain(&marks) {
            writer.write_all(&(number as u64).to_le_bytes())?;
        }
        for (locus, &mark) in marks.iter().enumerate() {
            match self.stored(locus) {
                Stored::Haploids(codes, flags) if mark == NEW_FLAGS => {
                    writer.write_all(&[&codes, flags].concat())?
                }
                Stored::Snp(codes) | Stored::Haploids(codes, _) => writer.write_all(&codes)?,
                Stored::Counts(counts) => writer.write_all(counts)?,
            }
        }
        writer.flush()
    }

    /// The genotypes that were packed into these bytes.
    pub fn unpack(bytes: Vec<u8>) -> Result<Self> {
        Self::over(Arc::new(bytes), Backing::Memory)
            .ok_or_else(|| Error::Invalid("these packed genotypes are damaged".into()))
    }

    /// Maps a file of packed genotypes, which must not be changed while the result is alive.
    pub fn open_packed(path: &Path) -> Result<Self> {
        let bytes = File::open(path).and_then(|file| map(&file)).map_err(Error::io(path))?;
        Self::over(bytes, Backing::Scratch).ok_or_else(|| Error::format(path, "the file is damaged"))
    }

    fn over(bytes: Bytes, backing: Backing) -> Option<Self> {
        let mut numbers =
            bytes.as_chunks().0.iter().map(|word| usize::try_from(u64::from_le_bytes(*word)).ok());
        let (n_individuals, n_loci) = (numbers.next()??, numbers.next()??);
        if n_loci == LIKELIHOODS_MARK {
            return Store::unpack(n_individuals, &bytes[16..]);
        }
        let mut end = n_loci.checked_add(2)?.checked_mul(8)?;
        let (stride, mut latest_flags) = (n_individuals.div_ceil(4), None);
        let slot = |_| {
            let offset = end;
            let (slot, size) = match numbers.next()?? {
                DIPLOIDS => (Slot::Snp { offset }, stride),
                SAME_FLAGS => (Slot::Haploids { offset, flags: latest_flags? }, stride),
                NEW_FLAGS => {
                    latest_flags = offset.checked_add(stride);
                    (Slot::Haploids { offset, flags: latest_flags? }, 2 * stride)
                }
                rows => {
                    let counts = bytes.get(offset..)?.get(..rows.checked_mul(n_individuals)?)?;
                    (Slot::of_counts(offset, counts, n_individuals)?, counts.len())
                }
            };
            end = end.checked_add(size)?;
            Some(slot)
        };
        let slots = (0..n_loci).map(slot).collect::<Option<_>>()?;
        let is_whole = n_individuals > 0 && end == bytes.len();
        is_whole.then(|| Self::new(n_individuals, slots, bytes.clone(), bytes, backing))
    }
}
