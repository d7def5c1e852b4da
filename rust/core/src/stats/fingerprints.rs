//! What puts individuals and loci in an order that follows from the calls, and not from the file.

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use crate::data::Genotypes;
use crate::data::genotypes::{COPIES_OF_CODE, Calls};
use crate::{Monitor, Result};

/// Hashes of the calls, which the order of individuals, of loci and of alleles does not change.
pub struct Fingerprints {
    /// One for each individual. Those with the same calls have the same hash.
    pub individuals: Vec<u64>,
    /// One for each locus, likewise.
    pub loci: Vec<u64>,
}

impl Genotypes {
    /// On the current rayon pool. An allele is known by its carriers, and an individual by its alleles.
    pub fn fingerprints(&self, monitor: &Monitor) -> Result<Fingerprints> {
        // At first all carriers are alike, so an allele is known only by its number of copies.
        let rough = self.refine(&vec![1; self.n_individuals()], monitor)?;
        self.refine(&rough.individuals, monitor)
    }

    /// New hashes from those of the individuals. They are made of sums, which no order can change.
    fn refine(&self, known: &[u64], monitor: &Monitor) -> Result<Fingerprints> {
        let mut loci = vec![0; self.n_loci()];
        let zeros = || vec![0_u64; known.len()];
        let add_locus = |mut sums: Vec<u64>, (locus, hash): (usize, &mut u64)| -> Result<_> {
            monitor.check()?;
            *hash = match self.calls(locus) {
                Calls::Snp(row) => add_snp(&row, known, &mut sums),
                Calls::Counts(counts) => {
                    let alleles = counts.chunks(known.len()).map(|row| add_allele(row, known, &mut sums));
                    alleles.fold(0, u64::wrapping_add)
                }
            };
            Ok(sums)
        };
        let parts = loci.par_iter_mut().enumerate().try_fold(zeros, add_locus);
        let add = |a: Vec<u64>, b: Vec<u64>| Ok(a.iter().zip(b).map(|(a, b)| a.wrapping_add(b)).collect());
        let individuals = parts.try_reduce(zeros, add)?.into_iter().map(scramble).collect();
        Ok(Fingerprints { individuals, loci })
    }
}

fn scramble(sum: u64) -> u64 {
    xxh3_64(&sum.to_le_bytes())
}

/// Returns an allele's hash, which it adds to an individual's sum once for each copy.
fn add_allele(copies: &[u8], known: &[u64], sums: &mut [u64]) -> u64 {
    let carriers = known.iter().zip(copies).map(|(hash, &count)| hash.wrapping_mul(count.into()));
    let allele = scramble(carriers.fold(0, u64::wrapping_add));
    for (sum, &count) in sums.iter_mut().zip(copies) {
        *sum = sum.wrapping_add(allele.wrapping_mul(count.into()));
    }
    allele
}

/// As [`add_allele`] for both alleles, without unpacking the row.
fn add_snp(row: &[u8], known: &[u64], sums: &mut [u64]) -> u64 {
    let codes = |byte: u8| [0, 2, 4, 6].map(|shift| usize::from(byte >> shift & 3));
    let mut carriers = [0_u64; 2];
    for (hashes, &byte) in known.chunks(4).zip(row) {
        for (hash, code) in hashes.iter().zip(codes(byte)) {
            for (sum, copies) in carriers.iter_mut().zip(COPIES_OF_CODE) {
                *sum = sum.wrapping_add(hash.wrapping_mul(copies[code].into()));
            }
        }
    }
    let [first, second] = carriers.map(scramble);
    let of_code = [first.wrapping_mul(2), 0, first.wrapping_add(second), second.wrapping_mul(2)];
    for (sums, &byte) in sums.chunks_mut(4).zip(row) {
        for (sum, code) in sums.iter_mut().zip(codes(byte)) {
            *sum = sum.wrapping_add(of_code[code]);
        }
    }
    first.wrapping_add(second)
}
