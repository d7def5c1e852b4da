//! STRUCTURE's USEPOPINFO (Pritchard et al. 2000): a labelled individual is a resident of its cluster, or
//! has one immigrant ancestor from another.
//!
//! Pedigrees are drawn with the frequencies integrated out. Given them, an individual's own alleles
//! would hold it in the cluster where it started, the more firmly the more loci there are.

use super::PopulationInfo;
use super::loci::{Call, Loci};
use super::pass::Counts;
use super::pedigree::{self, ByCount, Frequencies, Given, Origins, Sides};
use crate::random::{Stream, pick};
use crate::special::softmax;
use crate::{Monitor, Result};

/// A running product moves to its logarithm below this. No call's probability can then make it underflow.
const SMALL_PRODUCT: f64 = 1e-100;

/// An immigrant ancestor. In generation 0 it is the individual itself, and in 1 a parent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Immigrant {
    pub source: usize,
    pub generation: usize,
}

/// A labelled individual.
pub struct Member {
    pub individual: usize,
    pub home: usize,
    pub immigrant: Option<Immigrant>,
    /// Those of each locus in this sweep, if it has ancestors on both sides.
    origins: Vec<Origins>,
}

pub struct Migrants {
    k: usize,
    /// The individual's own, and those of its ancestors.
    n_generations: usize,
    prior: f64,
    only_labelled: bool,
    pub members: Vec<Member>,
    pub has_unlabelled: bool,
    /// For each ploidy and generation, [`pedigree::chances`].
    chances: Vec<Vec<ByCount>>,
    /// For each member, as [`Self::probabilities`] last gave them.
    pub last_probabilities: Vec<f32>,
}

/// Frequencies that are integrated out: the shapes of their prior, and the copies that are counted so far.
struct Urns<'a> {
    k: usize,
    /// Alleles x clusters.
    shapes: &'a [f32],
    copies: &'a mut [u32],
    /// The sums of those, as loci x clusters.
    shape_totals: Vec<f64>,
    copy_totals: Vec<u32>,
}

impl Frequencies for Urns<'_> {
    const STEP: f64 = 1.0;

    fn weight(&self, row: usize, cluster: usize) -> f64 {
        let cell = row * self.k + cluster;
        f64::from(self.shapes[cell]) + f64::from(self.copies[cell])
    }

    fn total(&self, locus: usize, cluster: usize) -> f64 {
        let cell = locus * self.k + cluster;
        self.shape_totals[cell] + f64::from(self.copy_totals[cell])
    }
}

impl<'a> Urns<'a> {
    fn new(loci: &Loci, k: usize, shapes: &'a [f32], copies: &'a mut [u32]) -> Self {
        let columns =
            || loci.rows().flat_map(|rows| (0..k).map(move |z| rows.clone().map(move |row| row * k + z)));
        let shape_totals = columns().map(|cells| cells.map(|cell| f64::from(shapes[cell])).sum()).collect();
        let copy_totals = columns().map(|cells| cells.map(|cell| copies[cell]).sum()).collect();
        Self { k, shapes, copies, shape_totals, copy_totals }
    }

    /// Adds a member's copies, or with a `change` of -1 takes them out.
    fn count(&mut self, member: &Member, calls: &[Call], change: i32) {
        for call in calls {
            for (copy, row) in call.rows().iter().enumerate() {
                let cluster = member.origin(call.locus, copy);
                let copies = &mut self.copies[row * self.k + cluster];
                *copies = copies.wrapping_add_signed(change);
                let total = &mut self.copy_totals[call.locus * self.k + cluster];
                *total = total.wrapping_add_signed(change);
            }
        }
    }
}

impl Member {
    /// The one cluster of all its copies, if it has no ancestors elsewhere.
    fn only_cluster(&self) -> Option<usize> {
        match self.immigrant {
            None => Some(self.home),
            Some(Immigrant { source, generation }) => (generation == 0).then_some(source),
        }
    }

    fn origin(&self, locus: usize, copy: usize) -> usize {
        match self.immigrant {
            Some(Immigrant { source, generation })
                if generation == 0 || self.origins[locus] >> copy & 1 == 1 =>
            {
                source
            }
            _ => self.home,
        }
    }

    /// If it has ancestors on both sides, draws its copies' origins and returns its log-likelihood.
    fn draw_origins(
        &mut self,
        frequencies: &impl Frequencies,
        calls: &[Call],
        chances: &[Vec<ByCount>],
        random: &mut Stream,
    ) -> f64 {
        self.origins = Vec::new();
        let Some(Immigrant { source, generation: generation @ 1.. }) = self.immigrant else { return 0.0 };
        let (sides, mut likelihood) = (Sides { home: self.home, source }, Product::ONE);
        for call in calls {
            let chances = &chances[call.rows().len()][generation];
            let (origins, probability) = pedigree::draw_origins(frequencies, call, sides, chances, random);
            self.origins.push(origins);
            likelihood.multiply(probability);
        }
        likelihood.ln()
    }
}

impl Migrants {
    /// Everybody starts as a resident.
    pub fn new(info: PopulationInfo, loci: &Loci, k: usize) -> Self {
        let member = |(individual, home): (usize, &Option<usize>)| {
            home.map(|home| Member { individual, home, immigrant: None, origins: Vec::new() })
        };
        let n_generations = info.generations + 1;
        let chances =
            |ploidy| (0..n_generations).map(|generation| pedigree::chances(ploidy, generation)).collect();
        Self {
            k,
            n_generations,
            prior: info.migrant_prior,
            only_labelled: info.frequencies_from_labelled,
            members: info.labels.iter().enumerate().filter_map(member).collect(),
            has_unlabelled: info.labels.contains(&None),
            chances: (0..=loci.highest_ploidy).map(chances).collect(),
            last_probabilities: Vec::new(),
        }
    }

    /// Gives each member the ancestry that its pedigree leads one to expect.
    pub fn write_ancestry(&self, q: &mut [f64]) {
        for member in &self.members {
            let q = &mut q[member.individual * self.k..][..self.k];
            q.fill(0.0);
            q[member.home] = 1.0;
            if let Some(Immigrant { source, generation }) = member.immigrant {
                q[source] = 0.5f64.powi(generation as i32);
                q[member.home] -= q[source];
            }
        }
    }

    /// Everybody's likelihood and origins. The counts by individual are of the unlabelled alone.
    ///
    /// `pass` draws those of independent copies for some ancestry, and leaves out whoever has none.
    pub fn draw_origins(
        &mut self,
        loci: &Loci,
        q: &[f64],
        p: &[f32],
        mut pass: impl FnMut(&[f64]) -> Result<(Vec<f64>, Counts)>,
        random: &mut Stream,
    ) -> Result<(Vec<f64>, Counts)> {
        let k = self.k;
        let mut unlabelled = q.to_vec();
        self.members.iter().for_each(|member| unlabelled[member.individual * k..][..k].fill(0.0));
        let mut counted = if self.only_labelled { vec![0.0; q.len()] } else { unlabelled.clone() };
        for member in &self.members {
            if let Some(cluster) = member.only_cluster() {
                counted[member.individual * k + cluster] = 1.0;
            }
        }
        let (mut likelihoods, mut counts) = pass(&counted)?;
        if self.only_labelled && self.has_unlabelled {
            let (others, their_counts) = pass(&unlabelled)?;
            likelihoods.iter_mut().zip(others).for_each(|(likelihood, other)| *likelihood += other);
            counts.by_individual = their_counts.by_individual;
        }
        let mut calls = Vec::new();
        for member in &mut self.members {
            counts.by_individual[member.individual * k..][..k].fill(0);
            if member.only_cluster().is_some() {
                continue;
            }
            loci.read_calls(member.individual, &mut calls);
            likelihoods[member.individual] =
                member.draw_origins(&Given { k, p }, &calls, &self.chances, random);
            for call in &calls {
                for (copy, row) in call.rows().iter().enumerate() {
                    counts.by_allele[row * k + member.origin(call.locus, copy)] += 1;
                }
            }
        }
        Ok((likelihoods, counts))
    }

    /// Draws each member's pedigree and origins, given the `copies` of everybody else, and updates those.
    /// `shapes` is the prior of the frequencies, which must be drawn next.
    pub fn draw_pedigrees(
        &mut self,
        loci: &Loci,
        shapes: &[f32],
        copies: &mut [u32],
        random: &mut Stream,
        monitor: &Monitor,
    ) -> Result<()> {
        let (mut urns, mut calls) = (Urns::new(loci, self.k, shapes, copies), Vec::new());
        self.last_probabilities.clear();
        for index in 0..self.members.len() {
            monitor.check()?;
            let Member { individual, home, .. } = self.members[index];
            loci.read_calls(individual, &mut calls);
            urns.count(&self.members[index], &calls, -1);
            let probabilities = self.probabilities(&urns, &calls, home);
            self.last_probabilities.extend(probabilities.iter().map(|&probability| probability as f32));
            let chosen = pick(probabilities.into_iter(), random);
            let (source, generation) = (chosen / self.n_generations, chosen % self.n_generations);
            let member = &mut self.members[index];
            member.immigrant = (source != home).then_some(Immigrant { source, generation });
            member.draw_origins(&urns, &calls, &self.chances, random);
            urns.count(member, &calls, 1);
        }
        Ok(())
    }

    /// The probability of each pedigree, as sources x generations. A resident's is the first of its home's.
    pub fn probabilities(&self, frequencies: &impl Frequencies, calls: &[Call], home: usize) -> Vec<f64> {
        let (mut resident, mut given_count) = (Product::ONE, ByCount::default());
        let mut likelihoods = vec![Product::ONE; self.k * self.n_generations];
        for call in calls.iter().filter(|call| !call.rows().is_empty()) {
            let ploidy = call.rows().len();
            let by_source = likelihoods.chunks_exact_mut(self.n_generations).enumerate();
            for (source, likelihoods) in by_source.filter(|(source, _)| *source != home) {
                pedigree::probabilities(frequencies, call, Sides { home, source }, &mut given_count);
                for (likelihood, chances) in likelihoods.iter_mut().zip(&self.chances[ploidy]) {
                    likelihood
                        .multiply(chances[..=ploidy].iter().zip(&given_count).map(|(a, b)| a * b).sum());
                }
            }
            resident.multiply(given_count[0]);
        }
        // Each ancestor, of whom a generation has twice as many as the last, is as likely to be the immigrant.
        let of_one_ancestor = self.prior / ((self.k - 1) * ((1 << self.n_generations) - 1)) as f64;
        let weight = |(cell, likelihood): (usize, &Product)| match (
            cell / self.n_generations == home,
            cell % self.n_generations,
        ) {
            (true, 0) => (-self.prior).ln_1p() + resident.ln(),
            (true, _) => f64::NEG_INFINITY,
            (false, generation) => (of_one_ancestor * f64::from(1 << generation)).ln() + likelihood.ln(),
        };
        let mut weights: Vec<f64> = likelihoods.iter().enumerate().map(weight).collect();
        softmax(&mut weights);
        weights
    }
}

/// A product of many probabilities, which takes a logarithm only now and then.
#[derive(Clone, Copy)]
struct Product {
    ln_earlier: f64,
    recent: f64,
}

impl Product {
    const ONE: Self = Self { ln_earlier: 0.0, recent: 1.0 };

    #[inline(always)]
    fn multiply(&mut self, probability: f64) {
        self.recent *= probability;
        if self.recent < SMALL_PRODUCT {
            *self = Self { ln_earlier: self.ln(), recent: 1.0 };
        }
    }

    fn ln(&self) -> f64 {
        self.ln_earlier + self.recent.ln()
    }
}
