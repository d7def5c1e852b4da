//! Genotypes made from others: with fewer loci, individuals, calls or copies, or with more alleles.

use std::io::Write;

use rayon::prelude::*;

use super::{Backing, Calls, Genotypes, GenotypesBuilder, code_at, map, ploidies};
use crate::data::likelihoods;
use crate::{Error, Monitor, Result};

/// A mapped file may be larger than memory, so a copy of more bytes than this is made on disk.
const MAX_BYTES_IN_MEMORY: usize = if cfg!(test) { 1000 } else { 128 << 20 };

impl Genotypes {
    /// The given loci, in the given order.
    pub fn select_loci(&self, loci: &[usize]) -> Result<Self> {
        check_indices(loci, self.n_loci(), "locus")?;
        let slots = loci.iter().map(|&l| self.slots[l]).collect();
        let (snps, counts, backing) = (self.snps.clone(), self.counts.clone(), self.backing.clone());
        Ok(Self::new(self.n_individuals, slots, snps, counts, backing))
    }

    /// A copy with the given individuals, in the given order. That of a large mapped file is made in
    /// the temporary folder.
    pub fn select_individuals(&self, individuals: &[usize], monitor: &Monitor) -> Result<Self> {
        check_indices(individuals, self.n_individuals, "individual")?;
        if let Some(likelihoods) = self.likelihoods() {
            return likelihoods.rebuild(individuals.len(), |at, _, codes| codes[individuals[at]], monitor);
        }
        self.rebuild(individuals.len(), monitor, |builder, locus| match self.calls(locus) {
            Calls::Snp(row) => {
                builder.push_codes(&individuals.iter().map(|&i| code_at(&row, i)).collect::<Vec<_>>());
            }
            Calls::Counts(counts) => {
                let mut chosen = Vec::with_capacity(self.n_alleles(locus) * individuals.len());
                for row in counts.chunks(self.n_individuals) {
                    chosen.extend(individuals.iter().map(|&i| row[i]));
                }
                builder.push_counts(&chosen);
            }
        })
    }

    /// A copy in which the calls where `observed(individual, locus)` is false are missing.
    pub fn masked(&self, observed: impl Fn(usize, usize) -> bool + Sync, monitor: &Monitor) -> Result<Self> {
        if let Some(uncertain) = self.likelihoods() {
            let code =
                |i, locus, codes: &[_]| if observed(i, locus) { codes[i] } else { likelihoods::MISSING };
            return uncertain.rebuild(self.n_individuals, code, monitor);
        }
        self.rebuild(self.n_individuals, monitor, |builder, locus| {
            let mut counts = self.allele_counts(locus);
            for row in counts.chunks_mut(self.n_individuals) {
                for (i, count) in row.iter_mut().enumerate() {
                    *count *= u8::from(observed(i, locus));
                }
            }
            builder.push_counts(&counts);
        })
    }

    /// Haploid calls: one of the copies of each call. `uniform(individual, locus)`, from 0 to below 1,
    /// chooses among them in the order of their alleles.
    pub fn one_copy_each(
        &self,
        uniform: impl Fn(usize, usize) -> f64 + Sync,
        monitor: &Monitor,
    ) -> Result<Self> {
        let n = self.n_individuals;
        self.rebuild(n, monitor, |builder, locus| {
            let counts = self.allele_counts(locus);
            let mut chosen = vec![0; counts.len()];
            for (individual, ploidy) in ploidies(&counts, n).into_iter().enumerate() {
                let place = uniform(individual, locus) * f64::from(ploidy);
                let mut passed = 0.0;
                for cell in (individual..counts.len()).step_by(n) {
                    passed += f64::from(counts[cell]);
                    if passed > place {
                        chosen[cell] = 1;
                        break;
                    }
                }
            }
            builder.push_counts(&chosen);
        })
    }

    /// A copy in which each locus that `is_extended` has one more allele, the last, which nobody carries.
    pub fn with_unseen_allele(&self, is_extended: &[bool], monitor: &Monitor) -> Result<Self> {
        Error::require(is_extended.len() == self.n_loci(), "a flag is needed for each locus")?;
        if !is_extended.contains(&true) {
            return Ok(self.clone());
        }
        Error::require(!self.has_likelihoods(), "genotype likelihoods have no room for a third allele")?;
        self.rebuild(self.n_individuals, monitor, |builder, locus| match self.calls(locus) {
            _ if is_extended[locus] => builder.push_count_rows(&self.allele_counts(locus), 1),
            Calls::Snp(row) => builder.push_snp_row(&row),
            Calls::Counts(counts) => builder.push_counts(&counts),
        })
    }

    /// New genotypes, for which `push` adds one locus for each of ours.
    pub(crate) fn rebuild(
        &self,
        n_individuals: usize,
        monitor: &Monitor,
        push: impl Fn(&mut GenotypesBuilder, usize) + Sync,
    ) -> Result<Self> {
        let mut whole = GenotypesBuilder::new(n_individuals)?;
        let (n_loci, n_bytes) = (self.n_loci(), self.bytes_for_copy(n_individuals));
        let no_room = |error| {
            Error::Exhausted(format!(
                "{}: no copy of the genotypes can be made here ({error}). Set TMPDIR to a folder with {} MB free.",
                std::env::temp_dir().display(),
                n_bytes.div_ceil(1_000_000)
            ))
        };
        let goes_to_disk = !matches!(self.backing, Backing::Memory) && n_bytes > MAX_BYTES_IN_MEMORY;
        let (mut slots, mut n_written) = (Vec::new(), 0);
        let mut scratch = goes_to_disk.then(tempfile::tempfile).transpose().map_err(no_room)?;
        if !goes_to_disk {
            whole.reserve_snp_rows((0..n_loci).filter(|&locus| self.is_diploid_snp(locus)).count());
        }
        // Batches keep the second copy, held by the parts, small.
        let loci_per_task = ((64 << 10) * n_loci / n_bytes.max(1)).clamp(1, 256);
        let firsts: Vec<usize> = (0..n_loci).step_by(loci_per_task).collect();
        for batch in firsts.chunks(64) {
            monitor.check()?;
            let parts = batch.par_iter().map(|&first| {
                let mut part = whole.sibling();
                (first..n_loci.min(first + loci_per_task)).for_each(|l| push(&mut part, l));
                part
            });
            for mut part in parts.collect::<Vec<_>>() {
                match &mut scratch {
                    Some(file) => {
                        let part = part.finish();
                        let counts_start = n_written + part.snps.len();
                        slots.extend(part.slots.iter().map(|slot| slot.moved(n_written, counts_start)));
                        n_written = counts_start + part.counts.len();
                        file.write_all(&part.snps)
                            .and_then(|()| file.write_all(&part.counts))
                            .map_err(no_room)?;
                    }
                    None => whole.append(part),
                }
            }
        }
        Ok(match scratch {
            Some(file) => {
                let bytes = map(&file).map_err(no_room)?;
                Self::new(n_individuals, slots, bytes.clone(), bytes, Backing::Scratch)
            }
            None => whole.finish(),
        })
    }
}

pub(super) fn check_indices(indices: &[usize], len: usize, what: &str) -> Result<()> {
    match indices.iter().find(|&&index| index >= len) {
        Some(index) => Err(Error::Invalid(format!("there is no {what} {index}: the data have {len}"))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::bed;

    #[test]
    fn a_large_copy_of_a_mapped_file_is_made_on_disk() {
        let (folder, monitor) = (tempfile::tempdir().unwrap(), Monitor::default());
        let (path, mut builder) = (folder.path().join("x.bed"), GenotypesBuilder::new(30).unwrap());
        (0..20_000).for_each(|locus: usize| builder.push_dosages((0..30).map(|i| (locus * i % 7) as i8 / 2)));
        let in_memory = builder.finish();
        bed::write(&path, &in_memory).unwrap();
        let mapped = bed::read_calls(&path, 30, 20_000).unwrap();
        let [ours, theirs] =
            [&mapped, &in_memory].map(|genotypes| genotypes.one_copy_each(|_, _| 0.5, &monitor).unwrap());
        assert_eq!(ours.checksum(&monitor).unwrap(), theirs.checksum(&monitor).unwrap());
        let mixed = mapped.with_copies(&[2, 29], 1, &monitor).unwrap();
        assert!(matches!(mixed.backing, Backing::Scratch));
        for locus in 0..20_000 {
            let mut expected = in_memory.allele_counts(locus);
            [2, 29, 32, 59].into_iter().for_each(|cell| expected[cell] /= 2);
            assert_eq!(mixed.allele_counts(locus), expected);
        }
        let [ours, theirs] = [mapped, in_memory]
            .map(|genotypes| genotypes.select_individuals(&[29, 3, 4, 11, 8], &monitor).unwrap());
        assert!(matches!((&ours.backing, &theirs.backing), (Backing::Scratch, Backing::Memory)));
        assert_eq!(ours.checksum(&monitor).unwrap(), theirs.checksum(&monitor).unwrap());
    }
}
