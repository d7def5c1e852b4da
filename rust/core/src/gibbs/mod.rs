//! The Gibbs sampler for the models of STRUCTURE (Pritchard et al. 2000) and InStruct.
//!
//! Memory does not grow with a chain's length, and each chain's random stream comes from the seed,
//! its K and its number alone.

mod chain;
mod dirichlet;
mod frequencies;
mod locations;
mod loci;
mod mating;
mod merge_clusters;
mod migrants;
mod pass;
mod pedigree;
mod posterior;
mod record;
mod source;
#[cfg(test)]
mod tests;
mod tree;
mod variates;

pub use posterior::{Outcome, Posterior, Summary};
pub(crate) use record::MAX_BATCHES;
pub use record::{Draw, Statistics};

use crate::data::Genotypes;
use crate::random::{Purpose, stream};
use crate::simd::{Choice, Isa, with_lanes};
use crate::{Error, Monitor, Result};
use chain::Chain;
use loci::{Loci, MAX_MIGRANT_PLOIDY};
use record::Record;

/// The fewest sweeps that give every statistic.
pub const MIN_SWEEPS: usize = 40;

/// The most generations back to an immigrant. An earlier one leaves under a thousandth.
const MAX_GENERATIONS_BACK: usize = 10;

/// What has its own inbreeding coefficient or selfing rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Each cluster.
    Cluster,
    /// Each individual.
    Individual,
}

/// A departure from Hardy-Weinberg proportions within clusters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inbreeding {
    /// Whether the parameters are selfing rates, and not inbreeding coefficients.
    pub selfing: bool,
    /// What each belongs to.
    pub unit: Unit,
}

/// The settings of STRUCTURE's USEPOPINFO.
#[derive(Clone, Copy, Debug)]
pub struct PopulationInfo<'a> {
    /// The cluster in which each individual was sampled, if it has a label.
    pub labels: &'a [Option<usize>],
    /// MIGRPRIOR: the prior probability that one with a label is, or descends from, an immigrant.
    pub migrant_prior: f64,
    /// GENSBACK: how many generations back that immigrant can be.
    pub generations: usize,
    /// PFROMPOPFLAGONLY: whether those without a label are kept from shaping the frequencies.
    pub frequencies_from_labelled: bool,
}

/// What is known of ancestry before the genotypes are seen.
#[derive(Clone, Copy, Debug)]
pub enum Prior<'a> {
    /// Nothing: all individuals are alike.
    Plain,
    /// USEPOPINFO: most individuals belong to the cluster of their label.
    Populations(PopulationInfo<'a>),
    /// LOCPRIOR: those of one location may be alike. It holds each individual's, numbered from 0.
    Locations(&'a [usize]),
}

/// The model to sample from.
#[derive(Clone, Copy, Debug)]
pub struct Model<'a> {
    /// Whether an individual can descend from several clusters.
    pub admixture: bool,
    /// Whether the clusters' frequencies drifted from one ancestor: the F model. With USEPOPINFO they did
    /// so along a tree, which is found from the labelled individuals.
    pub correlated: bool,
    /// It needs calls of at most two copies.
    pub inbreeding: Option<Inbreeding>,
    /// The prior of ancestry.
    pub prior: Prior<'a>,
}

impl Model<'_> {
    fn check_prior(&self, loci: &Loci, k: usize) -> Result<()> {
        let n = loci.n_individuals();
        match self.prior {
            Prior::Plain => Ok(()),
            Prior::Locations(of) => {
                let is_whole = of.len() == n && of.iter().all(|&location| location < n);
                Error::require(is_whole, "each individual needs a location")
            }
            Prior::Populations(PopulationInfo { labels, migrant_prior, generations, .. }) => {
                let are_clusters = labels.iter().flatten().all(|&label| label < k);
                Error::require(
                    k > 1 && labels.len() == n && are_clusters,
                    "the labels are not of K clusters",
                )?;
                let is_in_range = (0.0..=1.0).contains(&migrant_prior) && generations <= MAX_GENERATIONS_BACK;
                Error::require(is_in_range, "migrprior or gensback is out of range")?;
                Error::require(self.inbreeding.is_none(), "usepopinfo does not model inbreeding")?;
                let is_small = loci.highest_ploidy <= MAX_MIGRANT_PLOIDY;
                Error::require(is_small, "usepopinfo takes calls of at most 16 allele copies")
            }
        }
    }
}

/// How to sample.
#[derive(Clone, Copy, Debug)]
pub struct Sampler<'a> {
    /// The model.
    pub model: Model<'a>,
    /// A chain stops when its log-likelihood has this effective sample size, which may be infinite.
    pub effective_size: f64,
    /// Or else after this many sweeps.
    pub most_sweeps: usize,
    /// The seed.
    pub seed: u64,
    /// The instruction set.
    pub isa: Isa,
}

/// Where a chain starts.
#[derive(Clone, Copy, Debug)]
pub struct Start<'a> {
    /// Individuals x K.
    pub ancestry: &'a [f64],
    /// The chain's number among those of its K, from 0.
    pub number: usize,
}

/// A finished chain: its statistics, and evenly spaced draws, burn-in included.
pub type Sampled = (Statistics, Vec<Draw>);

impl Sampler<'_> {
    /// Checks the settings and the starts, and lays out the genotypes for all chains.
    pub(crate) fn prepare<'a>(
        &self,
        genotypes: &'a Genotypes,
        starts: &[Start],
        monitor: &Monitor,
    ) -> Result<Loci<'a>> {
        let (n, loci) = (genotypes.n_individuals(), Loci::new(genotypes, monitor)?);
        Error::require(genotypes.n_loci() > 0, "there are no loci")?;
        let fewest =
            MIN_SWEEPS.max(if self.effective_size.is_finite() { self.effective_size as usize } else { 0 });
        Error::require(self.most_sweeps >= fewest, "too few sweeps")?;
        Error::require(
            self.model.inbreeding.is_none() || loci.highest_ploidy <= 2,
            "inbreeding is modelled only in diploids, and some calls have more than two copies",
        )?;
        starts.iter().try_for_each(|start| crate::fit::check_ancestry(start.ancestry, n))?;
        starts.iter().try_for_each(|start| self.model.check_prior(&loci, start.ancestry.len() / n))?;
        Ok(loci)
    }

    /// Runs one chain to its end.
    pub(crate) fn run(&self, loci: &Loci, start: Start, monitor: &Monitor) -> Result<Sampled> {
        with_lanes!(self.isa, f32, |simd| self.run_chain(simd, loci, start, monitor))
    }

    fn run_chain<L: Choice>(
        &self,
        simd: L,
        loci: &Loci,
        Start { ancestry: start, number }: Start,
        monitor: &Monitor,
    ) -> Result<Sampled> {
        let random = stream(self.seed, Purpose::Chain, &[start.len() / loci.n_individuals(), number]);
        let (mut chain, mut record) =
            (Chain::new(simd, loci, self.model, start, random, monitor)?, Record::new(self.effective_size));
        while record.sweeps < self.most_sweeps {
            let likelihood = chain.sweep(loci)?;
            let is_precise = record.push(&likelihood, |sweep| Draw {
                sweep,
                log_likelihood: likelihood.total,
                alpha: chain.alpha,
                ancestry: chain.q.iter().map(|&q| q as f32).collect(),
                drift: chain.ancestors.iter().flat_map(|ancestors| ancestors.drift()).collect(),
                rates: chain.mating.as_ref().map(|mating| mating.rates.clone()).unwrap_or_default(),
                prior: chain.of_prior(),
            });
            // The likelihood of weak structure hardly shows whether the locations' prior has settled.
            if is_precise && (chain.locations.is_none() || record.has_mixed(|draw| draw.prior[0].ln().into()))
            {
                break;
            }
        }
        Ok(record.finish())
    }
}
