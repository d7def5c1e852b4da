//! EIGENSOFT's packed files with a record for each locus, of which large ones are read through a memory map.
//!
//! A record has two bits for each individual, the first in a byte's highest. They are the copies of the
//! counted allele, or 3 for a missing call.

use std::path::Path;
use std::sync::Arc;

use crate::data::Genotypes;
use crate::data::genotypes::Backing;
use crate::data::watched::WatchedFile;
use crate::{Error, Result};

/// Opens a file whose header lists this many individuals and loci, and takes `record_bytes` as each locus does.
///
/// If the file is then written to, [`Genotypes::check_unchanged`] says so.
pub fn read(path: &Path, n_individuals: usize, n_loci: usize, record_bytes: usize) -> Result<Genotypes> {
    Error::require((1..=record_bytes).contains(&n_individuals.div_ceil(4)), "a record must hold everybody")?;
    let file = WatchedFile::open(path).map_err(Error::io(path))?;
    file.check()?;
    let bytes = file.bytes();
    if Some(bytes.len()) != record_bytes.checked_mul(n_loci.saturating_add(1)) {
        return Err(Error::format(path, "its size does not fit its header. Copy it again."));
    }
    let backing = Backing::Eigenstrat(Arc::new(file));
    Ok(Genotypes::from_snp_rows(bytes, (record_bytes, record_bytes), n_individuals, n_loci, backing))
}

/// A byte's four calls, in PLINK's order and coding.
#[inline(always)]
pub(super) fn plink_codes(byte: u8) -> u8 {
    let swapped = byte.rotate_left(4);
    let reversed = (swapped & 0x33) << 2 | swapped >> 2 & 0x33;
    // 0, 1, 2 and 3 become 0, 2, 3 and 1.
    let (low, high) = (reversed & 0x55, reversed >> 1 & 0x55);
    (low ^ high) << 1 | high
}

/// The same for the bytes of all individuals, with zeros after the last call.
pub(super) fn plink_row(record: &[u8], n_individuals: usize) -> Vec<u8> {
    let mut row: Vec<u8> = record.iter().map(|&byte| plink_codes(byte)).collect();
    row[record.len() - 1] &= u8::MAX >> (2 * (n_individuals.next_multiple_of(4) - n_individuals));
    row
}
