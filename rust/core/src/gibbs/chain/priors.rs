//! The steps of a sweep that only LOCPRIOR and USEPOPINFO have.

use super::Chain;
use crate::Result;
use crate::gibbs::frequencies::add_prior;
use crate::gibbs::loci::Loci;
use crate::gibbs::pass::{self, Counts, Parameters};
use crate::gibbs::tree::Tree;
use crate::random::accepts;
use crate::simd::Choice;

/// Sweeps between two updates of the pedigrees, which cost many sweeps each. No draws are kept more often.
const PEDIGREE_UPDATES: usize = 5;
/// They are that far apart for each so many loci. Many loci leave little doubt of a pedigree.
const LOCI_PER_PEDIGREE_GAP: usize = 500;
/// But no further than this, so that the shortest chain has two.
const MAX_PEDIGREE_GAP: usize = 25;

impl<L: Choice> Chain<'_, L> {
    /// As [`Draw::prior`](crate::gibbs::Draw::prior).
    pub fn of_prior(&self) -> Vec<f32> {
        match (&self.locations, &self.migrants) {
            (Some(locations), _) => vec![locations.r as f32],
            (_, Some(migrants)) => migrants.last_probabilities.clone(),
            _ => Vec::new(),
        }
    }

    /// With USEPOPINFO, that of the labelled individuals. Other clusters can change, and so have a star.
    pub(super) fn tree(&mut self, loci: &Loci) -> Result<Tree> {
        let Some(migrants) = &self.migrants else { return Ok(Tree::star(self.k)) };
        let mut labelled = vec![0.0; self.q.len()];
        migrants.write_ancestry(&mut labelled);
        let at = Parameters { k: self.k, p: &self.p, q: &labelled, inbreeding: None };
        let (_, counts) = pass::draw(self.simd, loci, at, &mut self.uniforms, self.monitor)?;
        Tree::of(loci, &counts.by_allele, self.monitor)
    }

    /// In the first sweep and now and then after it. The frequencies must be drawn next.
    pub(super) fn draw_pedigrees(&mut self, loci: &Loci, counts: &mut Counts) -> Result<()> {
        let Some(migrants) = &mut self.migrants else { return Ok(()) };
        let gap = PEDIGREE_UPDATES * loci.genotypes.n_loci().div_ceil(LOCI_PER_PEDIGREE_GAP);
        if !(self.sweeps - 1).is_multiple_of(gap.min(MAX_PEDIGREE_GAP)) {
            return Ok(());
        }
        let mut shapes = vec![0.0; self.p.len()];
        add_prior(&mut shapes, self.k, self.ancestors.as_ref());
        migrants.draw_pedigrees(loci, &shapes, &mut counts.by_allele, &mut self.random, self.monitor)
    }

    /// Proposes each location's alphas and ancestries together from their prior. One by one, its
    /// individuals could hardly leave a cluster that all the others are in.
    pub(super) fn jump_locations(&mut self, loci: &Loci) -> Result<()> {
        let Some(locations) = &self.locations else { return Ok(()) };
        let ln_local = locations.propose(&mut self.random);
        let proposal = self.draw_dirichlets(locations.alphas(&ln_local));
        let gains = self.gains(loci, &proposal)?;
        let locations = self.locations.as_mut().expect("checked above");
        let row = |index: usize| index * self.k..(index + 1) * self.k;
        for (location, individuals) in locations.individuals.iter().enumerate() {
            if accepts(individuals.iter().map(|&i| gains[i]).sum(), &mut self.random) {
                locations.ln_local[row(location)].copy_from_slice(&ln_local[row(location)]);
                individuals.iter().for_each(|&i| self.q[row(i)].copy_from_slice(&proposal[row(i)]));
            }
        }
        Ok(())
    }
}
