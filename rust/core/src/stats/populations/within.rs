//! Heterozygosity, allelic richness and private alleles.

use super::{Locus, Populations};
use crate::special::ln_rising;
use crate::stats::GroupCounts;
use crate::{Monitor, Result};

/// One population's sums over the loci of one block.
#[derive(Clone, Copy, Debug, Default)]
pub struct WithinSums {
    /// The loci at which two or more members have a call. The next two are summed over those.
    pub loci: f64,
    /// The chance that copies of two different members differ.
    pub among_members: f64,
    /// The chance that any two copies differ.
    pub among_copies: f64,
    /// Those of the loci at which a call has several copies. The next two are summed over those.
    pub paired_loci: f64,
    /// The chance that two copies of one member differ.
    pub observed: f64,
    /// As `among_members`.
    pub expected: f64,
    /// The alleles that no other population has, at loci where another has calls.
    pub private_alleles: f64,
    /// The loci with enough copies to rarefy. The next three are summed over those.
    pub rarefied_loci: f64,
    /// The alleles that are expected in a draw of that many copies.
    pub richness: f64,
    /// Those of them that no other population's draw would have (Kalinowski 2004).
    pub private_richness: f64,
    /// The mean richness of all populations that have enough copies.
    pub mean_richness: f64,
    /// That mean again, but over every locus at which any population has enough. All have the same.
    pub overall_richness: f64,
    /// The number of those loci.
    pub overall_loci: f64,
}

/// Draws of a fixed number of copies, without replacement.
struct Rarefaction {
    drawn: u32,
    /// `ln_draws` for the numbers of copies that diploids can have.
    known: Vec<f64>,
}

impl Rarefaction {
    fn new(drawn: u32, max_copies: u32) -> Self {
        let unknown = Self { drawn, known: Vec::new() };
        Self { drawn, known: (0..=max_copies).map(|copies| unknown.ln_draws(copies)).collect() }
    }

    /// The logarithm of the number of ordered draws from this many copies.
    fn ln_draws(&self, copies: u32) -> f64 {
        match (self.known.get(copies as usize), copies.checked_sub(self.drawn)) {
            (Some(&known), _) => known,
            (None, Some(left)) => ln_rising(f64::from(left) + 1.0, f64::from(self.drawn)),
            (None, None) => f64::NEG_INFINITY,
        }
    }

    /// The chance that a draw from `total` copies has none of an allele's.
    fn absence(&self, copies: u32, total: u32) -> f64 {
        (self.ln_draws(total - copies) - self.ln_draws(total)).exp()
    }

    fn add(&self, counts: &GroupCounts, sums: &mut [WithinSums]) {
        let groups: Vec<usize> = (0..sums.len()).filter(|&g| counts.groups[g].copies >= self.drawn).collect();
        if groups.is_empty() {
            return;
        }
        let mut all_alleles = 0.0;
        // For each population: the allele's absence from it, and from all those before it.
        let mut absences = Vec::with_capacity(groups.len());
        for copies in counts.alleles() {
            let mut before = 1.0;
            for &group in &groups {
                let absence = self.absence(copies[group], counts.groups[group].copies);
                absences.push([absence, before]);
                before *= absence;
            }
            // A population that has nobody to be compared with has nothing private.
            let mut after = f64::from(groups.len() > 1);
            for (&group, [absence, before]) in groups.iter().zip(absences.drain(..)).rev() {
                sums[group].richness += 1.0 - absence;
                sums[group].private_richness += (1.0 - absence) * before * after;
                all_alleles += 1.0 - absence;
                after *= absence;
            }
        }
        let mean = all_alleles / groups.len() as f64;
        for &group in &groups {
            sums[group].rarefied_loci += 1.0;
            sums[group].mean_richness += mean;
        }
        for sum in sums {
            sum.overall_richness += mean;
            sum.overall_loci += 1.0;
        }
    }
}

fn add_private_alleles(counts: &GroupCounts, sums: &mut [WithinSums]) {
    if counts.groups.iter().filter(|group| group.copies > 0).nth(1).is_none() {
        return;
    }
    for copies in counts.alleles() {
        let mut carriers = (0..copies.len()).filter(|&group| copies[group] > 0);
        if let (Some(only), None) = (carriers.next(), carriers.next()) {
            sums[only].private_alleles += 1.0;
        }
    }
}

impl Populations {
    /// Blocks x populations. Richness is that of `rarefied_to` copies, and without that alleles are not counted.
    pub fn within(&self, rarefied_to: Option<u32>, monitor: &Monitor) -> Result<Vec<WithinSums>> {
        let largest = (0..self.n_groups()).map(|group| self.membership.members(group).len()).max();
        let rarefaction = rarefied_to.map(|drawn| Rarefaction::new(drawn, 2 * largest.unwrap_or(0) as u32));
        let blocks = self.each_block(|loci| {
            let mut sums = vec![WithinSums::default(); self.n_groups()];
            let mut of_calls = GroupCounts::default();
            self.each_locus(loci, monitor, |locus| {
                add_heterozygosity(locus, &mut sums);
                let Some(rarefaction) = &rarefaction else { return };
                // Among likeliest genotypes, a sequencing error looks like a rare allele. A caller knows better.
                if self.reads.is_some() {
                    self.membership.count(&self.genotypes, locus.number, &mut of_calls);
                }
                let counts = if self.reads.is_some() { &of_calls } else { &locus.counts };
                rarefaction.add(counts, &mut sums);
                add_private_alleles(counts, &mut sums);
            })?;
            Ok(sums)
        })?;
        Ok(blocks.concat())
    }
}

fn add_heterozygosity(locus: &Locus, sums: &mut [WithinSums]) {
    for (group, (sum, calls)) in sums.iter_mut().zip(&locus.counts.groups).enumerate() {
        let Some(among_members) = locus.diversity_among_members(group) else { continue };
        sum.loci += 1.0;
        sum.among_members += among_members;
        sum.among_copies += locus.diversity_among_copies(group).unwrap_or(0.0);
        if calls.own_pairs > 0 {
            sum.paired_loci += 1.0;
            sum.observed += locus.own_differing[group] / calls.own_pairs as f64;
            sum.expected += among_members;
        }
    }
}
