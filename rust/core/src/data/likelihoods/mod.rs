//! Genotype likelihoods of diploids at biallelic loci (Skotte et al. 2013).
//!
//! [`Genotypes`] may hold these in place of calls. Fits, totals and principal components then read the
//! likelihoods. Whatever needs calls gets the likeliest genotypes, which are made on first use. Those lack
//! heterozygotes at low depth. But no prior chose them, so they are right on average at any depth.

mod builder;
mod rounding;
mod tile;

use std::io::{self, Write};
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

pub use builder::LikelihoodsBuilder;
pub use rounding::{Code, MISSING, Meanings, Triple};
pub use tile::{Codes, LikelihoodTile};

use super::Genotypes;
use super::genotypes::{self, Backing, CODE_OF_DOSAGE, pack_codes};
use crate::{Monitor, Result};

/// The likelihoods that genotypes share with every selection of their loci.
pub struct Store {
    n_individuals: usize,
    /// Loci x individuals.
    codes: Vec<Code>,
    meanings: Arc<Meanings>,
    pooled_frequencies: Vec<OnceLock<f32>>,
    likeliest: OnceLock<Vec<u8>>,
}

impl Store {
    fn genotypes(n_individuals: usize, codes: Vec<Code>, meanings: Arc<Meanings>) -> Genotypes {
        let n_loci = codes.len() / n_individuals;
        let pooled_frequencies = vec![OnceLock::new(); n_loci];
        let store =
            Arc::new(Self { n_individuals, codes, meanings, pooled_frequencies, likeliest: OnceLock::new() });
        Genotypes::from_snp_rows(
            store.clone(),
            (0, n_individuals.div_ceil(4)),
            n_individuals,
            n_loci,
            Backing::Likelihoods(store),
        )
    }

    /// The genotypes that [`Likelihoods::pack`] wrote, unless the bytes are damaged.
    pub(super) fn unpack(n_individuals: usize, mut bytes: &[u8]) -> Option<Genotypes> {
        let meanings = Arc::new(Meanings::split_from(&mut bytes)?);
        let is_whole = n_individuals > 0 && bytes.len().is_multiple_of(n_individuals.checked_mul(2)?);
        is_whole.then(|| Self::genotypes(n_individuals, bytemuck::pod_collect_to_vec(bytes), meanings))
    }
}

impl Deref for Store {
    /// The likeliest genotypes, as SNP rows.
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // One thread does this, since the others of its pool may be waiting here.
        self.likeliest.get_or_init(|| {
            let call = |&code: &Code| match code {
                MISSING => genotypes::MISSING,
                _ => CODE_OF_DOSAGE[rounding::likeliest(code)],
            };
            let mut rows = Vec::with_capacity(self.pooled_frequencies.len() * self.n_individuals.div_ceil(4));
            for codes in self.codes.chunks(self.n_individuals) {
                pack_codes(&codes.iter().map(call).collect::<Vec<_>>(), &mut rows);
            }
            rows
        })
    }
}

/// The likelihoods of some genotypes.
#[derive(Clone, Copy)]
pub struct Likelihoods<'a> {
    pub(super) genotypes: &'a Genotypes,
    pub(super) store: &'a Store,
}

impl<'a> Likelihoods<'a> {
    pub fn n_individuals(self) -> usize {
        self.store.n_individuals
    }

    pub fn n_loci(self) -> usize {
        self.genotypes.n_loci()
    }

    pub fn meanings(self) -> &'a Meanings {
        &self.store.meanings
    }

    /// Each individual's code at a locus.
    pub fn codes(self, locus: usize) -> &'a [Code] {
        let n = self.n_individuals();
        &self.store.codes[self.genotypes.snp_row(locus) * n..][..n]
    }

    /// The place that keeps a locus's pooled frequency once it is known.
    pub fn kept_frequency(self, locus: usize) -> &'a OnceLock<f32> {
        &self.store.pooled_frequencies[self.genotypes.snp_row(locus)]
    }

    /// New genotypes at the same loci, in which `code(individual, locus, old codes)` gives each code.
    pub(super) fn rebuild(
        self,
        n_individuals: usize,
        code: impl Fn(usize, usize, &[Code]) -> Code + Sync,
        monitor: &Monitor,
    ) -> Result<Genotypes> {
        crate::Error::require(n_individuals > 0, "there are no individuals")?;
        let mut codes = vec![MISSING; n_individuals * self.n_loci()];
        codes.par_chunks_mut(n_individuals).enumerate().try_for_each(|(locus, row)| {
            let old = self.codes(locus);
            row.iter_mut().enumerate().for_each(|(individual, cell)| *cell = code(individual, locus, old));
            monitor.check()
        })?;
        Ok(Store::genotypes(n_individuals, codes, self.store.meanings.clone()))
    }

    /// Writes the meanings of the codes, and then the codes.
    pub fn pack(self, mut writer: impl Write) -> io::Result<()> {
        writer.write_all(self.meanings().bytes())?;
        (0..self.n_loci()).try_for_each(|locus| writer.write_all(bytemuck::cast_slice(self.codes(locus))))
    }
}

impl Genotypes {
    /// Whether these are genotype likelihoods rather than calls.
    pub fn has_likelihoods(&self) -> bool {
        self.likelihoods().is_some()
    }

    /// Each individual's likelihoods of 0, 1 and 2 copies of the second allele at a locus, as they are stored
    /// and summing to one. `None` for calls.
    pub fn triples(&self, locus: usize) -> Option<impl Iterator<Item = Triple>> {
        let likelihoods = self.likelihoods()?;
        Some(likelihoods.codes(locus).iter().map(move |&code| {
            let [x0, x1, x2, _] = likelihoods.meanings().row(code);
            [x0, x1, x2].map(|x| x / (x0 + x1 + x2))
        }))
    }
}
