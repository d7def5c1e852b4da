//! From the fit's ancestry to that at which a chain starts.

use super::{Chain, set_cluster};
use crate::Result;
use crate::gibbs::loci::Loci;
use crate::gibbs::merge_clusters;
use crate::gibbs::pass::{self, Parameters};
use crate::simd::Choice;

/// An individual starts as pure unless its admixture is worth this much log-likelihood. It is a
/// judgement: odds of 20 to 1.
const ADMIXTURE_GAIN: f64 = 3.0;

/// The clusters to join, and how many that have members are then left.
struct Joins {
    pairs: Vec<[usize; 2]>,
    n_left: usize,
}

impl<L: Choice> Chain<'_, L> {
    /// Empties the clusters of the start that only cut a population in two. [`merge_clusters`] says why.
    ///
    /// A cut between whole locations has far fewer sides to name, so it can stand where the fit's cannot.
    /// With LOCPRIOR the chain starts from such cuts, if that leaves more clusters.
    pub(super) fn join_surplus_clusters(&mut self, loci: &Loci) -> Result<()> {
        let (k, pure) = (self.k, self.pure(&self.q));
        let mut joins = self.find_joins(loci, &pure, &pure)?;
        if let Some(locations) = &self.locations {
            let by_location = self.pure(&locations.leanings(&self.q));
            let pooled: Vec<f64> =
                locations.of.iter().flat_map(|own| &by_location[own * k..][..k]).copied().collect();
            let other = self.find_joins(loci, &pooled, &by_location)?;
            if other.n_left > joins.n_left {
                self.q = pooled;
                joins = other;
            }
        }
        for [stays, goes] in joins.pairs {
            for q in self.q.chunks_mut(k) {
                q[stays] += std::mem::take(&mut q[goes]);
            }
        }
        Ok(())
    }

    /// `pure` has the individuals' clusters, and `sides` those of whatever chose one: they, or their locations.
    fn find_joins(&mut self, loci: &Loci, pure: &[f64], sides: &[f64]) -> Result<Joins> {
        let k = self.k;
        let members = |cluster: usize| sides[cluster..].iter().step_by(k).filter(|&&q| q > 0.0).count();
        let members: Vec<usize> = (0..k).map(members).collect();
        let at = Parameters { k, p: &self.p, q: pure, inbreeding: None };
        let (_, counts) = pass::draw(self.simd, loci, at, &mut self.uniforms, self.monitor)?;
        let pairs = merge_clusters::joins(loci, &members, &counts.by_allele, self.monitor)?;
        Ok(Joins { n_left: members.iter().filter(|&&count| count > 0).count() - pairs.len(), pairs })
    }

    /// Each individual wholly in the cluster where it has most ancestry.
    fn pure(&self, q: &[f64]) -> Vec<f64> {
        let mut pure = q.to_vec();
        for q in pure.chunks_mut(self.k) {
            set_cluster(q, (0..self.k).fold(0, |best, next| if q[next] > q[best] { next } else { best }));
        }
        pure
    }

    /// Maximum likelihood makes everybody slightly admixed, which a chain takes thousands of sweeps
    /// to forget. So the start keeps only the admixture that the data clearly support.
    pub(super) fn purify(&mut self, loci: &Loci) -> Result<()> {
        let (k, pure) = (self.k, self.pure(&self.q));
        let (mixed, plain) = (self.likelihoods(loci, &self.q, None)?, self.likelihoods(loci, &pure, None)?);
        for (i, (q, pure)) in self.q.chunks_mut(k).zip(pure.chunks(k)).enumerate() {
            if !self.admixture || mixed[i] - plain[i] < ADMIXTURE_GAIN {
                q.copy_from_slice(pure);
            }
        }
        Ok(())
    }
}
