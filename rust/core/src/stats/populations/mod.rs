//! Diversity within populations and divergence between them, summed by blocks of loci for a bootstrap.

mod between;
mod reads;
mod within;

use rayon::prelude::*;

pub use within::WithinSums;

use self::reads::Reads;
use super::{GroupCounts, Membership};
use crate::data::Genotypes;
use crate::{Error, Monitor, Result};

/// Genotypes in populations, with their loci in blocks. Its methods work on the current rayon pool.
pub struct Populations {
    genotypes: Genotypes,
    membership: Membership,
    blocks: Vec<Vec<usize>>,
    reads: Option<Reads>,
}

/// The populations at one locus.
struct Locus {
    number: usize,
    /// Of the calls, or of the likeliest genotypes, which have the right frequencies but too few heterozygotes.
    counts: GroupCounts,
    /// Each population's true pairs of different copies within one member.
    own_differing: Vec<f64>,
    /// How much more often a homozygote is counted as itself than as the other homozygote. 1 for calls.
    fidelities: Vec<f64>,
}

impl Populations {
    /// `labels` are as for [`Membership::new`], and `blocks` lists each block's loci.
    ///
    /// `reads` are the same individuals and loci. If they are likelihoods, they take the place of `genotypes`
    /// at the loci that they have, in all but the counts of alleles. Otherwise they are not used.
    pub fn new(
        genotypes: &Genotypes,
        reads: &Genotypes,
        labels: &[i64],
        n_groups: usize,
        blocks: Vec<Vec<usize>>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let exist = blocks.iter().flatten().all(|&locus| locus < genotypes.n_loci());
        Error::require(exist, "a block has a locus that the data lack")?;
        let shape = |data: &Genotypes| (data.n_individuals(), data.n_loci());
        Error::require(shape(reads) == shape(genotypes), "the reads are of other individuals or loci")?;
        let membership = Membership::new(genotypes, labels, n_groups)?;
        let reads = Reads::new(reads, &membership, monitor)?;
        Ok(Self { genotypes: genotypes.clone(), membership, blocks, reads })
    }

    /// The genotypes.
    pub fn genotypes(&self) -> &Genotypes {
        &self.genotypes
    }

    /// The number of populations.
    pub fn n_groups(&self) -> usize {
        self.membership.n_groups()
    }

    /// Loci x populations: the called copies at these loci.
    pub fn copies(&self, loci: &[usize], monitor: &Monitor) -> Result<Vec<u32>> {
        Error::require(loci.iter().all(|&locus| locus < self.genotypes.n_loci()), "there is no such locus")?;
        let (mut copies, mut counts) = (Vec::new(), GroupCounts::default());
        for &locus in loci {
            monitor.check()?;
            self.membership.count(&self.genotypes, locus, &mut counts);
            copies.extend(counts.groups.iter().map(|group| group.copies));
        }
        Ok(copies)
    }

    /// One thread sums a whole block, in order, so the number of threads cannot change a bit.
    fn each_block<R: Send>(&self, sum: impl Fn(&[usize]) -> Result<R> + Sync) -> Result<Vec<R>> {
        self.blocks.par_iter().map(|loci| sum(loci)).collect()
    }

    fn each_locus(&self, loci: &[usize], monitor: &Monitor, mut add: impl FnMut(&Locus)) -> Result<()> {
        let n = self.n_groups();
        let mut locus = Locus {
            number: 0,
            counts: GroupCounts::default(),
            own_differing: vec![0.0; n],
            fidelities: vec![1.0; n],
        };
        for &number in loci {
            monitor.check()?;
            locus.number = number;
            if !self.reads.as_ref().is_some_and(|reads| reads.count(&self.membership, &mut locus)) {
                self.membership.count(&self.genotypes, number, &mut locus.counts);
                locus.fidelities.fill(1.0);
                for (differing, calls) in locus.own_differing.iter_mut().zip(&locus.counts.groups) {
                    *differing = calls.own_differing as f64;
                }
            }
            add(&locus);
        }
        Ok(())
    }
}

impl Locus {
    /// The chance that copies of two different members differ, which no inbreeding biases. For diploids it is
    /// Hs of Nei & Chesser (1983). `None` with fewer than two members called.
    fn diversity_among_members(&self, group: usize) -> Option<f64> {
        let calls = self.counts.groups[group];
        (calls.individuals > 1).then(|| {
            let copies = f64::from(calls.copies);
            let pairs = copies * (copies - 1.0) - calls.own_pairs as f64;
            let seen = (self.counts.differing(group) - calls.own_differing as f64) / pairs;
            without_errors(seen, self.fidelities[group])
        })
    }

    /// The chance that any two of a population's copies differ (Nei 1978). `None` with fewer than two.
    fn diversity_among_copies(&self, group: usize) -> Option<f64> {
        let calls = self.counts.groups[group];
        let pairs = f64::from(calls.copies) * (f64::from(calls.copies) - 1.0);
        let of_members =
            self.diversity_among_members(group).unwrap_or(0.0) * (pairs - calls.own_pairs as f64);
        (calls.copies > 1).then(|| (of_members + self.own_differing[group]) / pairs)
    }
}

/// A SNP's true diversity. Sequencing errors draw the one that is seen towards a half.
fn without_errors(seen: f64, fidelity: f64) -> f64 {
    seen + (seen - 0.5) * (fidelity.powi(-2) - 1.0)
}
