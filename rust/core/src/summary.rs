//! Facts about genotypes that need no model: missingness, allele counts and a checksum.

use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3;

use crate::genotypes::Calls;
use crate::panel::{Chunk, Panel, View};
use crate::tally::tally_individuals;
use crate::{Genotypes, Monitor, Result, Tally};

/// Totals over the individuals at one locus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocusTotals {
    /// Genotypes with at least one allele called.
    pub genotypes: u64,
    /// Called allele copies.
    pub copies: u64,
    /// Copies of the commonest allele.
    pub major_copies: u64,
}

impl Genotypes {
    /// The called genotypes of each individual, counted on the current rayon pool.
    pub fn individual_totals(&self, monitor: &Monitor) -> Result<Vec<Tally>> {
        tally_individuals(&Panel { genotypes: self, chunks: &Chunk::cut(self), view: View::All, monitor })
    }

    /// The called genotypes at each locus, counted on the current rayon pool.
    pub fn locus_totals(&self, monitor: &Monitor) -> Result<Vec<LocusTotals>> {
        let totals = |locus| {
            monitor.check()?;
            let (counts, n) = (self.allele_counts(locus), self.n_individuals());
            let (mut called, mut copies, mut major_copies) = (vec![0; n], 0, 0);
            for row in counts.chunks(n) {
                called.iter_mut().zip(row).for_each(|(called, count)| *called |= count);
                let total = row.iter().map(|&count| u64::from(count)).sum();
                (copies, major_copies) = (copies + total, major_copies.max(total));
            }
            Ok(LocusTotals {
                genotypes: called.iter().filter(|&&any| any != 0).count() as u64,
                copies,
                major_copies,
            })
        };
        (0..self.n_loci()).into_par_iter().map(totals).collect()
    }

    /// A 128-bit XXH3 hash of the calls, which does not depend on the file that they came from.
    pub fn checksum(&self, monitor: &Monitor) -> Result<u128> {
        let n = self.n_individuals();
        let mut hash = Xxh3::new();
        hash.update(&(n as u64).to_le_bytes());
        for locus in 0..self.n_loci() {
            monitor.check()?;
            match self.calls(locus) {
                Calls::Snp(row) => {
                    // The spare bits of the last byte are the writer's choice.
                    let (whole, last) = row.split_at(n / 4);
                    hash.update(whole);
                    hash.update(&[last.first().map_or(0, |byte| byte & !(u8::MAX << (2 * (n % 4))))]);
                }
                Calls::Counts(counts) => {
                    hash.update(&(counts.len() as u64).to_le_bytes());
                    hash.update(counts);
                }
            }
        }
        Ok(hash.digest128())
    }
}
