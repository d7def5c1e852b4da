//! Statistics within groups of individuals: pooled frequencies, heterozygosity and the redundancy of loci.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::products::add_self_product;
use super::{GroupCalls, GroupCounts, Membership};
use crate::data::Genotypes;
use crate::data::genotypes::ploidies;
use crate::{Error, Monitor, Result};

/// Loci that are worked on in parallel before their results are gathered, which bounds memory.
const BATCH_LOCI: usize = 256;
/// Added to an allele's frequency before a residual is divided by its root, so that rare alleles do not
/// rule the likeness. Alleles rarer than this all get about the same weight.
const FREQUENCY_FLOOR: f64 = 0.1;

/// Each group's individuals, pooled into one sample.
#[derive(Clone, Debug, PartialEq)]
pub struct Pools {
    /// Groups x alleles, for all alleles but each locus's first. NaN where a group has no call.
    pub frequencies: DMatrix<f64>,
    /// Each group's mean number of called copies at a locus.
    pub copies: Vec<f64>,
}

/// The pairs of copies within a call that are different alleles, summed over all calls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Heterozygosity {
    /// As counted. For diploids, this is the number of heterozygous calls.
    pub observed: f64,
    /// If each individual's copies were drawn from its group without replacement.
    pub expected: f64,
}

/// Alleles x groups, without the first allele.
fn shares(counts: &GroupCounts) -> Vec<f64> {
    let share = |(&copies, group): (&u32, &GroupCalls)| f64::from(copies) / f64::from(group.copies);
    counts.alleles().skip(1).flat_map(|copies| copies.iter().zip(&counts.groups).map(share)).collect()
}

fn heterozygosity(counts: &GroupCounts) -> Heterozygosity {
    let mut sums = Heterozygosity::default();
    for (group, calls) in counts.groups.iter().enumerate() {
        let copies = f64::from(calls.copies);
        let diversity = counts.differing(group) / (copies * (copies - 1.0)).max(1.0);
        sums.observed += calls.own_differing as f64 / 2.0;
        sums.expected += calls.own_pairs as f64 / 2.0 * diversity;
    }
    sums
}

/// The sum of squares of R R' off its diagonal, without forming it.
fn squared_likeness(residuals: &DMatrix<f64>) -> f64 {
    let diagonal: f64 = residuals.row_iter().map(|row| row.norm_squared().powi(2)).sum();
    residuals.tr_mul(residuals).norm_squared() - diagonal
}

/// Genotypes whose individuals are in groups. Its methods work on the current rayon pool.
pub struct Grouped<'a> {
    genotypes: &'a Genotypes,
    labels: &'a [usize],
    pub(super) membership: Membership,
    monitor: &'a Monitor,
}

impl<'a> Grouped<'a> {
    /// `labels` number each individual's group from 0. A group may be empty.
    pub fn new(genotypes: &'a Genotypes, labels: &'a [usize], monitor: &'a Monitor) -> Result<Self> {
        let n = genotypes.n_individuals();
        let fits = labels.len() == n && labels.iter().all(|&label| label < n);
        Error::require(fits, "each individual needs a group")?;
        let n_groups = labels.iter().max().map_or(1, |last| last + 1);
        let signed: Vec<i64> = labels.iter().map(|&label| label as i64).collect();
        Ok(Self { genotypes, labels, membership: Membership::new(genotypes, &signed, n_groups)?, monitor })
    }

    /// Individuals x alleles: the copies less those expected in the individual's group, standardised.
    fn residuals(&self, locus: usize, pooled: &GroupCounts) -> DMatrix<f64> {
        let n = self.labels.len();
        let counts = self.genotypes.allele_counts(locus);
        let ploidies = ploidies(&counts, n);
        let totals: Vec<f64> = pooled.groups.iter().map(|group| f64::from(group.copies)).collect();
        let all_copies = totals.iter().sum::<f64>().max(1.0);
        let mut residuals = Vec::with_capacity(counts.len());
        for (counts, copies) in counts.chunks(n).zip(pooled.alleles()) {
            let scale = (f64::from(copies.iter().sum::<u32>()) / all_copies + FREQUENCY_FLOOR).sqrt();
            let calls = counts.iter().zip(&ploidies).zip(self.labels);
            residuals.extend(calls.map(|((&count, &ploidy), &label)| {
                let frequency = f64::from(copies[label]) / totals[label].max(1.0);
                (f64::from(count) - f64::from(ploidy) * frequency) / scale
            }));
        }
        DMatrix::from_vec(n, counts.len() / n, residuals)
    }

    /// Measures the loci in parallel, and hands the results to `gather` in order, a batch at a time.
    pub(super) fn scan<R: Send>(
        &self,
        measure: impl Fn(usize, &GroupCounts) -> R + Sync,
        mut gather: impl FnMut(Vec<R>),
    ) -> Result<()> {
        let n_loci = self.genotypes.n_loci();
        for first in (0..n_loci).step_by(BATCH_LOCI) {
            self.monitor.check()?;
            let read = |counts: &mut GroupCounts, locus| {
                self.membership.count(self.genotypes, locus, counts);
                measure(locus, counts)
            };
            let batch = (first..n_loci.min(first + BATCH_LOCI)).into_par_iter();
            gather(batch.map_init(GroupCounts::default, read).collect());
        }
        Ok(())
    }

    /// Each group's allele frequencies and size.
    pub fn pools(&self) -> Result<Pools> {
        let n_loci = self.genotypes.n_loci();
        let n_columns: usize = (0..n_loci).map(|locus| self.genotypes.n_alleles(locus) - 1).sum();
        let mut frequencies = Vec::with_capacity(self.membership.n_groups() * n_columns);
        let mut copies = vec![0.0; self.membership.n_groups()];
        self.scan(
            |_, counts| (shares(counts), counts.groups.clone()),
            |batch| {
                for (shares, groups) in batch {
                    frequencies.extend(shares);
                    copies.iter_mut().zip(groups).for_each(|(sum, group)| *sum += f64::from(group.copies));
                }
            },
        )?;
        copies.iter_mut().for_each(|sum| *sum /= n_loci as f64);
        Ok(Pools {
            frequencies: DMatrix::from_vec(self.membership.n_groups(), n_columns, frequencies),
            copies,
        })
    }

    /// Observed heterozygosity, and that expected of random mating within groups.
    pub fn heterozygosity(&self) -> Result<Heterozygosity> {
        let mut sums = Heterozygosity::default();
        self.scan(
            |_, counts| heterozygosity(counts),
            |batch| {
                for Heterozygosity { observed, expected } in batch {
                    sums.observed += observed;
                    sums.expected += expected;
                }
            },
        )?;
        Ok(sums)
    }

    /// The variance of two individuals' likeness within groups, over what independent loci would give.
    /// It is about 1 without linkage, and 2 if every locus is there twice. Likeness is the sum of the
    /// products of two individuals' residuals. Time and memory are quadratic in individuals.
    pub fn redundancy(&self) -> Result<f64> {
        let n = self.labels.len();
        let mut likeness = DMatrix::zeros(n, n);
        let mut if_independent = 0.0;
        self.scan(
            |locus, counts| {
                let residuals = self.residuals(locus, counts);
                (squared_likeness(&residuals), residuals)
            },
            |batch| {
                batch.iter().for_each(|(squares, _)| if_independent += squares);
                let columns: Vec<&[f64]> = batch.iter().map(|(_, residuals)| residuals.as_slice()).collect();
                add_self_product(&mut likeness, &columns.concat());
            },
        )?;
        // Centring on a group's mean makes its members slightly unlike, which is undone here.
        let mut sizes = vec![0.0; self.membership.n_groups()];
        self.labels.iter().for_each(|&label| sizes[label] += 1.0);
        let centring: Vec<f64> =
            (0..n).map(|i| likeness[(i, i)] / f64::max(sizes[self.labels[i]] - 1.0, 1.0)).collect();
        let mut squares = 0.0;
        for i in 0..n {
            for j in i + 1..n {
                let undone =
                    if self.labels[i] == self.labels[j] { (centring[i] + centring[j]) / 2.0 } else { 0.0 };
                squares += 2.0 * (likeness[(j, i)] + undone).powi(2);
            }
        }
        Ok(if if_independent > 0.0 { squares / if_independent } else { 1.0 })
    }
}
