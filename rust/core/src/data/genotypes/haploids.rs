//! Haploid calls in two bits.
//!
//! A haploid call has the code of a homozygote, which is how PLINK and EIGENSOFT write one. A row of *flags*
//! says whose homozygotes are one copy. It is laid out as the codes are, with the lower of an individual's
//! two bits set for a haploid. The flag of a missing call means nothing, so one row serves all the loci
//! at which the same individuals are haploid, and a mapped file is read where it lies.

use std::collections::HashMap;
use std::sync::Arc;

use super::subsets::check_indices;
use super::{Genotypes, LOW_BITS, Slot};
use crate::{Error, Monitor, Result};

/// The copies of the first allele and of the second in four calls, each laid out as the codes are.
/// Unlike a look-up in a table, this is done for many bytes at once.
#[inline(always)]
pub(crate) fn copies_of_four(codes: u8, flags: u8) -> [u8; 2] {
    let (has_first, has_second) = (!codes & LOW_BITS, codes >> 1 & LOW_BITS);
    let is_doubled = (has_first ^ has_second) & !flags;
    [has_first + (has_first & is_doubled), has_second + (has_second & is_doubled)]
}

/// The flags of those of four calls that are heterozygous.
pub(super) fn heterozygous(codes: u8) -> u8 {
    codes >> 1 & !codes & LOW_BITS
}

/// The flags of those of four calls that are not missing.
pub(super) fn called(codes: u8) -> u8 {
    (codes >> 1 | !codes) & LOW_BITS
}

/// Whether any individual has its flag set in both rows.
pub(super) fn overlap(ours: impl Iterator<Item = u8>, theirs: &[u8]) -> bool {
    ours.zip(theirs).fold(0, |both, (ours, theirs)| both | ours & theirs) != 0
}

impl Genotypes {
    /// Genotypes in which these individuals' homozygous calls have one or two `copies`, and their others are
    /// missing. The calls are shared, unless some must become missing or there are count rows.
    pub fn with_copies(&self, individuals: &[usize], copies: u8, monitor: &Monitor) -> Result<Self> {
        let n = self.n_individuals;
        check_indices(individuals, n, "individual")?;
        Error::require(!self.has_likelihoods(), "genotype likelihoods are always diploid")?;
        Error::require(copies == 1 || copies == 2, "a call can be given one copy or two")?;
        if let Some(shared) = self.with_flags(individuals, copies == 1, monitor)? {
            return Ok(shared);
        }
        self.rebuild(n, monitor, |builder, locus| {
            let mut counts = self.allele_counts(locus);
            let mut carried = vec![0_u8; n];
            for row in counts.chunks(n) {
                carried.iter_mut().zip(row).for_each(|(sum, &count)| *sum += u8::from(count > 0));
            }
            for row in counts.chunks_mut(n) {
                for &i in individuals {
                    row[i] = copies * u8::from((row[i] > 0) & (carried[i] == 1));
                }
            }
            builder.push_counts(&counts);
        })
    }

    /// The same codes, with these individuals' flags set or cleared. `None` if flags alone cannot say that.
    fn with_flags(&self, individuals: &[usize], is_haploid: bool, monitor: &Monitor) -> Result<Option<Self>> {
        let stride = self.n_individuals.div_ceil(4);
        let (mut chosen, no_flags) = (vec![0; stride], vec![0; stride]);
        individuals.iter().for_each(|i| chosen[i / 4] |= 1 << (2 * (i % 4)));
        // The new rows of flags, and where the one that replaces each old row lies among them.
        let (mut rows, mut places) = (Vec::new(), HashMap::new());
        let mut slots = Vec::with_capacity(self.n_loci());
        for &slot in &self.slots {
            monitor.check()?;
            let (offset, old_place) = match slot {
                Slot::Snp { offset } => (offset, None),
                Slot::Haploids { offset, flags } => (offset, Some(flags)),
                Slot::Counts { .. } => return Ok(None),
            };
            let codes = self.codes_at(offset);
            if overlap(codes.iter().copied().map(heterozygous), &chosen) {
                return Ok(None);
            }
            let flags = *places.entry(old_place).or_insert_with(|| {
                let old = old_place.map_or(&no_flags[..], |place| &self.counts[place..]);
                let change =
                    |(old, chosen): (&u8, &u8)| if is_haploid { old | chosen } else { old & !chosen };
                rows.extend(old.iter().zip(&chosen).map(change));
                rows.len() - stride
            });
            // Where no haploid was called the locus is a diploid SNP, as it would be from any other file.
            let has_haploid = overlap(codes.iter().copied().map(called), &rows[flags..]);
            slots.push(if has_haploid { Slot::Haploids { offset, flags } } else { Slot::Snp { offset } });
        }
        Ok(Some(Self::new(
            self.n_individuals,
            slots,
            self.snps.clone(),
            Arc::new(rows),
            self.backing.clone(),
        )))
    }
}
