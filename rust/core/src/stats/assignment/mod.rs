//! How well individuals fit the populations that they may have come from.

mod kinds;
mod misfit;
mod population;
mod strays;

use rayon::prelude::*;

pub use misfit::{Misfit, Mixtures};
pub use population::Estimator;
pub use strays::{Panel, Strays};

use crate::data::Genotypes;
use crate::{Error, Monitor, Result};
use kinds::Kinds;
use population::{Logarithms, Population, Terms};

/// Up to this many loci are looked up as one, in a table of all their combinations of genotypes.
const BUNDLE_LOCI: usize = 4;
/// Such a table has at most this many rows, which four SNPs fill.
const MAX_BUNDLE_ROWS: usize = 256;
/// Loci whose tables are made together. They stay in the cache, and their sum is short enough for an `f32`.
const BATCH_LOCI: usize = 64;

/// New genotypes, whose loci are those of a reference, in its order.
pub struct Matched<'a> {
    pub(super) genotypes: &'a Genotypes,
    places: &'a [Option<usize>],
    firsts: Vec<usize>,
}

impl<'a> Matched<'a> {
    /// `places` has, for each allele of each locus in turn, its place among the reference's alleles there.
    /// `n_known` gives the number of those.
    pub fn new(
        genotypes: &'a Genotypes,
        places: &'a [Option<usize>],
        n_known: impl Fn(usize) -> usize,
    ) -> Result<Self> {
        let firsts = starts((0..genotypes.n_loci()).map(|locus| genotypes.n_alleles(locus)));
        Error::require(firsts.last() == Some(&places.len()), "each allele needs a place")?;
        let matched = Self { genotypes, places, firsts };
        let is_known = |locus| matched.places(locus).iter().flatten().all(|&place| place < n_known(locus));
        Error::require((0..genotypes.n_loci()).all(is_known), "an allele's place is not in the reference")?;
        Ok(matched)
    }

    pub(super) fn places(&self, locus: usize) -> &[Option<usize>] {
        &self.places[self.firsts[locus]..self.firsts[locus + 1]]
    }
}

/// Where each of these lengths starts if they lie back to back, and then where the last ends.
pub(super) fn starts(lengths: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut starts = vec![0];
    lengths.for_each(|length| starts.push(starts[starts.len() - 1] + length));
    starts
}

/// The terms of one locus or several, for each genotype or combination of them.
struct Table {
    /// Each individual's row.
    rows: Vec<u32>,
    /// Rows x populations, for an individual that is not among the population's members.
    outside: Vec<Terms>,
    /// The same for one that is.
    inside: Vec<Terms>,
}

fn add(a: &Terms, b: &Terms) -> Terms {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]]
}

impl Table {
    /// Takes in another locus.
    fn join(&mut self, other: &Self, width: usize) {
        let every_sum = |ours: &[Terms], theirs: &[Terms]| {
            let mut sums = Vec::with_capacity(ours.len() * theirs.len() / width);
            for first in ours.chunks(width) {
                for second in theirs.chunks(width) {
                    sums.extend(first.iter().zip(second).map(|(a, b)| add(a, b)));
                }
            }
            sums
        };
        let n_rows = (other.outside.len() / width) as u32;
        self.rows.iter_mut().zip(&other.rows).for_each(|(row, theirs)| *row = *row * n_rows + theirs);
        self.outside = every_sum(&self.outside, &other.outside);
        self.inside = every_sum(&self.inside, &other.inside);
    }
}

/// Labelled individuals, against which they themselves and others are scored.
pub struct Sources<'a> {
    reference: &'a Genotypes,
    labels: &'a [Option<usize>],
    n_populations: usize,
    estimator: Estimator,
    logarithms: Logarithms,
}

impl<'a> Sources<'a> {
    /// `labels` number each individual's population from 0.
    pub fn new(reference: &'a Genotypes, labels: &'a [Option<usize>], estimator: Estimator) -> Result<Self> {
        let n = reference.n_individuals();
        let last = labels.iter().flatten().max();
        Error::require(labels.len() == n && last.is_some_and(|&last| last < n), "populations are needed")?;
        let n_populations = last.map_or(0, |last| last + 1);
        Ok(Self { reference, labels, n_populations, estimator, logarithms: Logarithms::new(n) })
    }

    /// Individuals x populations, for the reference and then the `unknowns`. Each has the log-probability of
    /// the genotypes, and then the exclusion score less its mean, with its variance and third cumulant.
    /// A member is left out of its own population. Likelihoods count as their likeliest genotypes.
    pub fn score(&self, unknowns: Option<&Matched>, monitor: &Monitor) -> Result<Vec<[f64; 4]>> {
        let n_loci = self.reference.n_loci();
        let is_matched = unknowns.is_none_or(|unknowns| unknowns.genotypes.n_loci() == n_loci);
        Error::require(is_matched, "the unknowns need the reference's loci")?;
        let width = self.n_populations;
        let n = self.labels.len() + unknowns.map_or(0, |unknowns| unknowns.genotypes.n_individuals());
        let mut totals = vec![[0.0; 4]; n * width];
        let loci: Vec<usize> = (0..n_loci).collect();
        for batch in loci.chunks(BATCH_LOCI) {
            monitor.check()?;
            let bundles = batch.par_chunks(BUNDLE_LOCI);
            let tables: Vec<Table> = bundles.flat_map_iter(|loci| self.bundle(loci, unknowns)).collect();
            totals.par_chunks_mut(width).enumerate().with_min_len(256).for_each_init(
                || vec![[0.0; 4]; width],
                |sums, (individual, totals)| {
                    self.look_up(individual, &tables, sums);
                    let cells = totals.as_flattened_mut().iter_mut().zip(sums.as_flattened());
                    cells.for_each(|(total, &sum)| *total += f64::from(sum));
                },
            );
        }
        Ok(totals)
    }

    /// Sets `sums` to one individual's terms for each population.
    fn look_up(&self, individual: usize, tables: &[Table], sums: &mut [Terms]) {
        let width = self.n_populations;
        let label = self.labels.get(individual).copied().flatten();
        let mut at_home = [0.0; 4];
        sums.fill([0.0; 4]);
        for table in tables {
            let first = table.rows[individual] as usize * width;
            sums.iter_mut().zip(&table.outside[first..]).for_each(|(sum, terms)| *sum = add(sum, terms));
            at_home = add(&at_home, &table.inside[first + label.unwrap_or(0)]);
        }
        if let Some(label) = label {
            sums[label] = at_home;
        }
    }

    /// The loci's tables, joined as long as that saves more look-ups than it makes rows.
    fn bundle(&self, loci: &[usize], unknowns: Option<&Matched>) -> Vec<Table> {
        let width = self.n_populations;
        let mut tables: Vec<Table> = Vec::new();
        for &locus in loci {
            let table = self.table(locus, unknowns);
            let max_rows = MAX_BUNDLE_ROWS.min(table.rows.len() / 4);
            match tables.last_mut() {
                Some(last) if last.outside.len() / width * (table.outside.len() / width) <= max_rows => {
                    last.join(&table, width);
                }
                _ => tables.push(table),
            }
        }
        tables
    }

    fn table(&self, locus: usize, unknowns: Option<&Matched>) -> Table {
        let mut kinds = Kinds::of(self.reference, locus);
        if let Some(unknowns) = unknowns {
            kinds.append(Kinds::of(unknowns.genotypes, locus), unknowns.places(locus));
        }
        let (n_kinds, width) = (kinds.genotypes.len(), self.n_populations);
        // The last row counts those of no population.
        let mut members = vec![0u32; (width + 1) * n_kinds];
        let (known, new) = kinds.of_individual.split_at(self.labels.len());
        for (&kind, label) in known.iter().zip(self.labels) {
            members[label.unwrap_or(width) * n_kinds + kind as usize] += 1;
        }
        new.iter().for_each(|&kind| members[width * n_kinds + kind as usize] += 1);
        let is_carried: Vec<bool> =
            (0..n_kinds).map(|kind| members.chunks(n_kinds).any(|row| row[kind] > 0)).collect();
        let n_seen = kinds.n_seen_alleles(&is_carried);

        let mut outside = vec![[0.0; 4]; n_kinds * width];
        let mut inside = outside.clone();
        let mut population = Population::new(&kinds, n_seen, self.estimator, &self.logarithms);
        for (label, members) in members.chunks(n_kinds).take(width).enumerate() {
            population.fill(members);
            for kind in (0..n_kinds).filter(|&kind| is_carried[kind] && !kinds.genotypes[kind].is_empty()) {
                outside[kind * width + label] = population.terms_of_newcomer(kind);
                if members[kind] > 0 {
                    inside[kind * width + label] = population.terms_of_member(kind);
                }
            }
        }
        Table { rows: kinds.of_individual, outside, inside }
    }
}
