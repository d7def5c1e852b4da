//! Models without admixture, in which each individual belongs to one cluster.
//!
//! Allele frequencies are integrated out. Each run begins from a start, a label for every individual,
//! and its random stream comes from the seed and that start's K.

mod clusters;
mod copies;
mod drift;
mod evidence;
mod field;
mod process;
mod search;
#[cfg(test)]
mod tests;

use rayon::prelude::*;

pub use evidence::Evidence;
pub use field::Field;

use crate::data::Genotypes;
use crate::fit::MAX_K;
use crate::random::{Purpose, Stream, stream};
use crate::simd::with_lanes;
use crate::{Error, Monitor, Result};
use clusters::Clusters;
use copies::Copies;
use process::Process;

/// A partition to start from.
#[derive(Clone, Debug)]
pub struct Start {
    /// The number of clusters, some of which may be empty.
    pub k: usize,
    /// Each individual's cluster, from 0.
    pub labels: Vec<usize>,
}

/// Genotypes made ready for the partition models, at 8 bytes an allele copy. Each method gives a
/// result for every start, on the current rayon pool.
pub struct Partitioner<'a> {
    copies: Copies,
    starts: &'a [Start],
    seed: u64,
    monitor: &'a Monitor,
}

impl<'a> Partitioner<'a> {
    /// Lists the individuals' allele copies.
    pub fn new(genotypes: &Genotypes, starts: &'a [Start], seed: u64, monitor: &'a Monitor) -> Result<Self> {
        for Start { k, labels } in starts {
            let fits = labels.len() == genotypes.n_individuals() && labels.iter().all(|label| label < k);
            Error::require(fits && *k <= MAX_K, "a start needs a label below K for each individual")?;
        }
        Ok(Self { copies: Copies::new(genotypes, monitor)?, starts, seed, monitor })
    }

    fn each<R: Send>(
        &self,
        purpose: Purpose,
        run: impl Fn(&Start, &mut Stream) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let run = |start: &Start| run(start, &mut stream(self.seed, purpose, &[start.k]));
        self.starts.par_iter().with_max_len(1).map(run).collect()
    }

    /// The evidence for each start's K. A `power` below one discounts loci that are not independent.
    pub fn evidence(&self, power: f64) -> Result<Vec<Evidence>> {
        self.each(Purpose::Evidence, |Start { k, labels }, random| {
            with_lanes!(crate::simd::Isa::best(), f32, |simd| evidence::weigh(
                simd,
                &self.copies,
                (*k, labels),
                power,
                random,
                self.monitor
            ))
        })
    }

    /// Draws of the number of clusters under a Dirichlet process, after burn-in. Each allele has this
    /// pseudo-count. Without a `concentration`, that has an exponential prior with mean one.
    pub fn dirichlet_process(
        &self,
        pseudocount: f64,
        concentration: Option<f64>,
        most_sweeps: usize,
    ) -> Result<Vec<Vec<usize>>> {
        self.each(Purpose::Process, |Start { k, labels }, random| {
            with_lanes!(crate::simd::Isa::best(), f32, |simd| {
                let clusters =
                    Clusters::new(simd, &self.copies, self.copies.prior(|_, _| pseudocount), labels, *k);
                let (is_fixed, concentration) = (concentration.is_some(), concentration.unwrap_or(1.0));
                Process { clusters, concentration, is_fixed }.run(most_sweeps, random, self.monitor)
            })
        })
    }

    /// The best partition found, into at most as many clusters as any start has, and its log
    /// marginal likelihood. A locus's alleles share one pseudo-count.
    pub fn search(&self) -> Result<Vec<(Vec<usize>, f64)>> {
        let most = self.starts.iter().map(|start| start.k).max().unwrap_or(1);
        self.each(Purpose::Search, |start, random| {
            with_lanes!(crate::simd::Isa::best(), f32, |simd| {
                let prior = self.copies.prior(|_, rows| 1.0 / rows.len() as f64);
                let mut clusters = Clusters::new(simd, &self.copies, prior, &start.labels, most);
                search::climb(&mut clusters, random, self.monitor)?;
                Ok((clusters.assignment(), clusters.score()))
            })
        })
    }

    /// Each individual's most frequent label in a chain with the start's K labels and a spatial prior.
    pub fn regularise(&self, pseudocount: f64, field: Field, most_sweeps: usize) -> Result<Vec<Vec<usize>>> {
        let (n, neighbours) = (self.copies.n_individuals(), field.neighbours);
        Error::require(
            neighbours.len() == n && neighbours.iter().flatten().all(|&j| j < n),
            "no such neighbour",
        )?;
        self.each(Purpose::Field, |Start { k, labels }, random| {
            with_lanes!(crate::simd::Isa::best(), f32, |simd| {
                let mut clusters =
                    Clusters::new(simd, &self.copies, self.copies.prior(|_, _| pseudocount), labels, *k);
                field.run(&mut clusters, most_sweeps, random, self.monitor)
            })
        })
    }
}
