//! The genotypes as the sampler reads them: two allele copies of each individual at a time.

use crate::data::Genotypes;
use crate::data::genotypes::{Calls, ploidies};
use crate::simd::BLOCK;
use crate::{Error, Monitor, Result};

/// Counts are kept in single precision, which is exact up to here.
const MAX_COPIES: usize = 1 << 24;

/// So that an allele and an origin together have a 16-bit number.
const MAX_ALLELES: usize = 400;

/// Where an allele's row starts in a [`Table`](crate::simd::Table).
pub fn code_of(allele: usize) -> u16 {
    4 * allele as u16
}

/// The most copies of a call with USEPOPINFO, which keeps a bit for each.
pub const MAX_MIGRANT_PLOIDY: usize = 16;

/// One individual's call at one locus.
#[derive(Clone, Copy, Default)]
pub struct Call {
    pub locus: usize,
    ploidy: usize,
    rows: [usize; MAX_MIGRANT_PLOIDY],
}

impl Call {
    /// Each called copy's allele among those of all loci, ascending.
    #[inline(always)]
    pub fn rows(&self) -> &[usize] {
        &self.rows[..self.ploidy]
    }
}

pub struct Loci<'a> {
    pub genotypes: &'a Genotypes,
    /// Where each locus's alleles start among those of all loci, and where the last ends.
    starts: Vec<usize>,
    /// For a locus that is no diploid SNP: copies x padded individuals, with an even number of copies.
    /// Called copies come first, and the rest have the code after the last allele's.
    pub codes: Vec<Vec<u16>>,
    /// The number of individuals, rounded up to whole blocks.
    pub padded: usize,
    pub highest_ploidy: usize,
}

impl<'a> Loci<'a> {
    pub fn new(genotypes: &'a Genotypes, monitor: &Monitor) -> Result<Self> {
        let n = genotypes.n_individuals();
        let padded = n.next_multiple_of(BLOCK);
        let mut loci = Self { genotypes, starts: vec![0], codes: Vec::new(), padded, highest_ploidy: 2 };
        for locus in 0..genotypes.n_loci() {
            monitor.check()?;
            let n_alleles = genotypes.n_alleles(locus);
            Error::require(n_alleles <= MAX_ALLELES, "the sampler takes at most 400 alleles at a locus")?;
            loci.starts.push(loci.starts[locus] + n_alleles);
            let mut codes = Vec::new();
            if let Calls::Counts(counts) = genotypes.calls(locus) {
                let ploidy = ploidies(&counts, n).into_iter().max().unwrap_or(0) as usize;
                loci.highest_ploidy = loci.highest_ploidy.max(ploidy);
                codes = vec![code_of(n_alleles); ploidy.max(1).next_multiple_of(2) * padded];
                let mut next: Vec<usize> = (0..n).collect();
                for (allele, row) in counts.chunks(n).enumerate() {
                    for (next, &count) in next.iter_mut().zip(row) {
                        for _ in 0..count {
                            codes[*next] = code_of(allele);
                            *next += padded;
                        }
                    }
                }
            }
            loci.codes.push(codes);
        }
        if loci.highest_ploidy * genotypes.n_loci().max(n) > MAX_COPIES {
            return Err(Error::Invalid(format!(
                "the sampler takes at most {MAX_COPIES} allele copies in an individual or at a locus. \
                 Thin the data."
            )));
        }
        Ok(loci)
    }

    pub fn n_individuals(&self) -> usize {
        self.genotypes.n_individuals()
    }

    /// One individual's calls, which must have at most [`MAX_MIGRANT_PLOIDY`] copies.
    pub fn read_calls(&self, individual: usize, calls: &mut Vec<Call>) {
        calls.resize(self.codes.len(), Call::default());
        for (locus, (call, rows)) in calls.iter_mut().zip(self.rows()).enumerate() {
            call.locus = locus;
            if self.genotypes.is_diploid_snp(locus) {
                // The codes are two first alleles, missing, one of each, and two second alleles.
                let code = usize::from(
                    self.genotypes.four_codes(locus, individual / 4) >> (2 * (individual % 4)) & 3,
                );
                call.ploidy = if code == 1 { 0 } else { 2 };
                call.rows[0] = rows.start + usize::from(code == 3);
                call.rows[1] = rows.start + usize::from(code >= 2);
                continue;
            }
            let codes = self.codes[locus][individual..].iter().step_by(self.padded);
            call.ploidy = 0;
            for &code in codes.take_while(|&&code| code < code_of(rows.len())) {
                call.rows[call.ploidy] = rows.start + usize::from(code / code_of(1));
                call.ploidy += 1;
            }
        }
    }

    /// The number of alleles over all loci.
    pub fn n_rows(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// Each locus's alleles among them.
    pub fn rows(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.starts.windows(2).map(|ends| ends[0]..ends[1])
    }
}
