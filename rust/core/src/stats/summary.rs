//! Facts about genotypes that need no model: missingness, allele counts and a checksum.

use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3;

use crate::data::Genotypes;
use crate::data::genotypes::{Calls, code_at, ploidies};
use crate::{Monitor, Result};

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
    /// The called genotypes at each locus, counted on the current rayon pool.
    pub fn locus_totals(&self, monitor: &Monitor) -> Result<Vec<LocusTotals>> {
        let n = self.n_individuals();
        let totals = |locus| {
            monitor.check()?;
            if let Some(likelihoods) = self.likelihoods() {
                return Ok(likelihoods.totals(locus));
            }
            Ok(match self.calls(locus) {
                Calls::Snp(row) => snp_totals(&row, n),
                Calls::Counts(counts) => {
                    let alleles =
                        || counts.chunks(n).map(|row| row.iter().map(|&count| u64::from(count)).sum::<u64>());
                    let genotypes = ploidies(&counts, n).iter().filter(|&&ploidy| ploidy > 0).count() as u64;
                    LocusTotals {
                        genotypes,
                        copies: alleles().sum(),
                        major_copies: alleles().max().unwrap_or(0),
                    }
                }
            })
        };
        (0..self.n_loci()).into_par_iter().map(totals).collect()
    }

    /// The loci at which two or more alleles were seen, with only those alleles.
    ///
    /// In a Bayesian model every cluster would pay for predicting an allele that is never seen, so
    /// such alleles would vote for a small K.
    pub fn varying(&self, monitor: &Monitor) -> Result<Self> {
        let n = self.n_individuals();
        let totals = self.locus_totals(monitor)?;
        let loci: Vec<usize> =
            (0..self.n_loci()).filter(|&l| totals[l].major_copies < totals[l].copies).collect();
        let varying = self.select_loci(&loci)?;
        if loci.iter().all(|&locus| self.n_alleles(locus) == 2) {
            return Ok(varying);
        }
        varying.rebuild(n, monitor, |builder, locus| {
            let counts = varying.allele_counts(locus);
            let seen: Vec<&[u8]> =
                counts.chunks(n).filter(|row| row.iter().any(|&count| count > 0)).collect();
            builder.push_counts(&seen.concat());
        })
    }

    /// How many genotypes have each number of called copies, from 0 up.
    pub fn ploidy_counts(&self, monitor: &Monitor) -> Result<Vec<u64>> {
        let (n, mut histogram) = (self.n_individuals(), vec![0; 3]);
        for locus in 0..self.n_loci() {
            monitor.check()?;
            match self.calls(locus) {
                Calls::Snp(row) => {
                    let called = snp_totals(&row, n).genotypes;
                    histogram[0] += n as u64 - called;
                    histogram[2] += called;
                }
                Calls::Counts(counts) => {
                    for ploidy in ploidies(&counts, n) {
                        histogram.resize(histogram.len().max(ploidy as usize + 1), 0);
                        histogram[ploidy as usize] += 1;
                    }
                }
            }
        }
        Ok(histogram)
    }

    /// A 128-bit XXH3 hash of the calls, which does not depend on the file that they came from.
    pub fn checksum(&self, monitor: &Monitor) -> Result<u128> {
        let n = self.n_individuals();
        let mut hash = Xxh3::new();
        hash.update(&(n as u64).to_le_bytes());
        if let Some(likelihoods) = self.likelihoods() {
            hash.update(likelihoods.meanings().bytes());
            for locus in 0..self.n_loci() {
                monitor.check()?;
                hash.update(bytemuck::cast_slice(likelihoods.codes(locus)));
            }
            return Ok(hash.digest128());
        }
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
                    hash.update(&counts);
                }
            }
        }
        Ok(hash.digest128())
    }
}

fn snp_totals(row: &[u8], n: usize) -> LocusTotals {
    const LOW_BITS: u64 = 0x5555_5555_5555_5555;
    let words = row[..n / 32 * 8].as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
    let rest = (n / 32 * 32..n).rev().fold(0, |word, i| word << 2 | u64::from(code_at(row, i)));
    let (mut missing, mut second) = (0, 0);
    for word in words.chain([rest]) {
        let absent = u64::from((word & !(word >> 1) & LOW_BITS).count_ones());
        // The codes of called genotypes have a set bit for each copy of the second allele.
        (missing, second) = (missing + absent, second + u64::from(word.count_ones()) - absent);
    }
    let genotypes = n as u64 - missing;
    LocusTotals { genotypes, copies: 2 * genotypes, major_copies: second.max(2 * genotypes - second) }
}
