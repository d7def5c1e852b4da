//! Building genotypes from likelihoods, locus by locus.

use std::sync::Arc;

use super::Store;
use super::rounding::{Code, Rounder, Triple};
use crate::data::Genotypes;
use crate::{Error, Result};

/// Collects the genotype likelihoods of diploids at biallelic loci.
pub struct LikelihoodsBuilder {
    n_individuals: usize,
    codes: Vec<Code>,
    rounder: Arc<Rounder>,
}

impl LikelihoodsBuilder {
    /// A builder with no loci yet.
    pub fn new(n_individuals: usize) -> Result<Self> {
        Error::require(n_individuals > 0, "there are no individuals")?;
        Ok(Self { n_individuals, codes: Vec::new(), rounder: Arc::default() })
    }

    /// An empty builder for the same individuals, to [`append`](Self::append) later.
    pub fn sibling(&self) -> Self {
        Self { n_individuals: self.n_individuals, codes: Vec::new(), rounder: self.rounder.clone() }
    }

    /// Adds a locus from each individual's likelihoods of 0, 1 and 2 copies of the second allele. Their scale
    /// does not matter, and three equal ones are a missing genotype.
    ///
    /// Fails with the index of the first individual whose values are all zero, or have one that is negative
    /// or not finite.
    ///
    /// # Panics
    /// If there is not one triple per individual.
    pub fn push(&mut self, triples: &[Triple]) -> std::result::Result<(), usize> {
        assert_eq!(triples.len(), self.n_individuals, "one triple per individual");
        let is_valid = |&[x0, x1, x2]: &Triple| {
            let sum = x0 + x1 + x2;
            (x0 >= 0.0) & (x1 >= 0.0) & (x2 >= 0.0) & (sum > 0.0) & sum.is_finite()
        };
        // A look at them all is vectorised, unlike a search that stops.
        if !triples.iter().fold(true, |all, triple| all & is_valid(triple))
            && let Some(individual) = triples.iter().position(|triple| !is_valid(triple))
        {
            return Err(individual);
        }
        self.rounder.round(triples, &mut self.codes);
        Ok(())
    }

    /// Adds the loci of a [`sibling`](Self::sibling).
    ///
    /// # Panics
    /// If it is no sibling.
    pub fn append(&mut self, other: Self) {
        assert!(Arc::ptr_eq(&self.rounder, &other.rounder), "the codes must mean the same");
        self.codes.extend(other.codes);
    }

    /// The loci added so far.
    pub fn finish(mut self) -> Genotypes {
        self.codes.shrink_to_fit();
        Store::genotypes(self.n_individuals, self.codes, Arc::new(self.rounder.meanings()))
    }
}
