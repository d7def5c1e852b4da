//! What shows the rates of [wrong calls](crate::stats::call_errors): rare alleles, and heterozygotes.
//!
//! A miscall is seen where it gives an allele that everybody, reference and unknowns together, lacks or hardly
//! has. Such a stray copy may be real. But the alleles are chosen on the pooled counts, so real ones are as
//! common in an unknown as in its population's members. And an allele that strangers share is not rare.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::kinds::Kinds;
use super::{Matched, starts};
use crate::data::Genotypes;
use crate::stats::call_errors::miscall_loss;
use crate::{Error, Monitor, Result};

/// An allele is rare up to this share of the other copies. With much less, miscalls of 1% would make every
/// allele common. With much more, drift would pass for miscalls.
const MAX_RARE: f64 = 0.03;
/// At most this many evenly spaced loci are read.
const MAX_LOCI: usize = 1 << 15;
/// The parts of the sum. Their number is fixed, so that it does not depend on the number of threads.
const N_TASKS: usize = 16;

/// The populations or clusters that individuals are compared with.
pub enum Panel<'a> {
    /// Individuals, and each one's population from 0.
    Members(&'a Genotypes, &'a [Option<usize>]),
    /// Clusters x alleles, with the copies that shaped a fit; and each locus's number of alleles.
    Fitted(&'a DMatrix<f64>, &'a [usize]),
}

/// What [`Panel::strays`] counts.
pub struct Strays {
    /// For the members and then the unknowns: the copies of rare alleles; the copies that would show one if
    /// all were miscalled; the calls of two or more copies; and the sum of their heterozygosities.
    pub individuals: Vec<[f64; 4]>,
    /// For each population: the first two of those; its expected heterozygosity; and the mean and mean square
    /// of what a miscall takes from the log-frequency of a copy's allele.
    pub populations: Vec<[f64; 5]>,
}

/// As in [`Strays`], but with sums for a population's means, and then the loci that are in them.
struct Sums(Vec<[f32; 4]>, Vec<[f64; 6]>);

impl Panel<'_> {
    /// On the current rayon pool. Likelihoods count as their likeliest genotypes.
    pub fn strays(&self, unknowns: Option<&Matched>, monitor: &Monitor) -> Result<Strays> {
        let (n_members, n_populations, firsts) = match *self {
            Self::Members(genotypes, labels) => {
                Error::require(labels.len() == genotypes.n_individuals(), "each member needs a label")?;
                let firsts = starts((0..genotypes.n_loci()).map(|locus| genotypes.n_alleles(locus)));
                (labels.len(), labels.iter().flatten().max().map_or(0, |last| last + 1), firsts)
            }
            Self::Fitted(copies, n_alleles) => {
                let firsts = starts(n_alleles.iter().copied());
                Error::require(firsts.last() == Some(&copies.ncols()), "each allele needs its copies")?;
                (0, copies.nrows(), firsts)
            }
        };
        let n_loci = firsts.len() - 1;
        let is_matched = unknowns.is_none_or(|unknowns| unknowns.genotypes.n_loci() == n_loci);
        Error::require(is_matched && n_populations > 0, "populations with the unknowns' loci are needed")?;
        let n = n_members + unknowns.map_or(0, |unknowns| unknowns.genotypes.n_individuals());
        let step = n_loci.div_ceil(MAX_LOCI).max(1);
        let task = |number: usize| {
            let mut sums = Sums(vec![[0.0; 4]; n], vec![[0.0; 6]; n_populations]);
            for locus in (number * step..n_loci).step_by(N_TASKS * step) {
                monitor.check()?;
                self.add_locus(locus, &firsts, unknowns, &mut sums);
            }
            Ok(sums)
        };
        let parts: Vec<Sums> = (0..N_TASKS).into_par_iter().map(task).collect::<Result<_>>()?;
        let individual =
            |row: usize| std::array::from_fn(|at| parts.iter().map(|part| f64::from(part.0[row][at])).sum());
        let population = |row: usize| {
            let [strays, exposed, diversity, loss, square, loci]: [f64; 6] =
                std::array::from_fn(|at| parts.iter().map(|part| part.1[row][at]).sum());
            let loci = loci.max(1.0);
            [strays, exposed, diversity / loci, loss / loci, square / loci]
        };
        Ok(Strays {
            individuals: (0..n).map(individual).collect(),
            populations: (0..n_populations).map(population).collect(),
        })
    }

    fn add_locus(&self, locus: usize, firsts: &[usize], unknowns: Option<&Matched>, sums: &mut Sums) {
        let n_known = firsts[locus + 1] - firsts[locus];
        let (mut kinds, labels) = match *self {
            Self::Members(genotypes, labels) => (Kinds::of(genotypes, locus), labels),
            Self::Fitted(..) => {
                (Kinds { genotypes: Vec::new(), of_individual: Vec::new(), n_alleles: n_known }, &[][..])
            }
        };
        if let Some(unknowns) = unknowns {
            kinds.append(Kinds::of(unknowns.genotypes, locus), unknowns.places(locus));
        }
        let (n_kinds, n_populations, width) = (kinds.genotypes.len(), sums.1.len(), kinds.n_alleles);
        // The last row of each table counts those of no population.
        let mut carriers = vec![0u32; (n_populations + 1) * n_kinds];
        for (individual, &kind) in kinds.of_individual.iter().enumerate() {
            let row = labels.get(individual).copied().flatten().unwrap_or(n_populations);
            carriers[row * n_kinds + kind as usize] += 1;
        }
        let mut counts = vec![0.0; (n_populations + 1) * width];
        for (row, counts) in counts.chunks_mut(width).enumerate() {
            for (genotype, &number) in kinds.genotypes.iter().zip(&carriers[row * n_kinds..]) {
                genotype.iter().for_each(|&(allele, copies)| counts[allele] += f64::from(number * copies));
            }
            if let Self::Fitted(copies, _) = self
                && row < n_populations
            {
                (0..n_known).for_each(|allele| counts[allele] = copies[(row, firsts[locus] + allele)]);
            }
        }
        let pooled: Vec<f64> =
            (0..width).map(|allele| counts[allele..].iter().step_by(width).sum::<f64>().round()).collect();
        let limit = (MAX_RARE * pooled.iter().sum::<f64>()).floor();
        let n_seen = pooled.iter().filter(|&&copies| copies > 0.0).count();
        let n_others = (n_seen.max(2) - 1) as f64;
        let n_common = pooled.iter().filter(|&&copies| copies > limit).count();
        let exposure = (1.0 - (n_common.max(1) - 1) as f64 / n_others).max(0.0);
        // A copy has no say in whether its own allele is rare.
        let is_stray = |allele: usize| pooled[allele] - 1.0 <= limit;

        let terms = kinds.genotypes.iter().map(|genotype| {
            let (mut ploidy, mut alike, mut strays) = (0.0, 0.0, 0.0);
            for &(allele, copies) in genotype {
                let copies = copies as f32;
                ploidy += copies;
                alike += copies * (copies - 1.0);
                strays += if is_stray(allele) { copies } else { 0.0 };
            }
            let paired = if ploidy > 1.0 { [1.0, 1.0 - alike / (ploidy * (ploidy - 1.0))] } else { [0.0; 2] };
            [strays, ploidy * exposure as f32, paired[0], paired[1]]
        });
        let terms: Vec<[f32; 4]> = terms.collect();
        for (sums, &kind) in sums.0.iter_mut().zip(&kinds.of_individual) {
            sums.iter_mut().zip(&terms[kind as usize]).for_each(|(sum, term)| *sum += term);
        }
        for (sums, counts) in sums.1.iter_mut().zip(counts.chunks(width)) {
            let total: f64 = counts.iter().sum();
            sums[0] += (0..width).filter(|&allele| is_stray(allele)).map(|at| counts[at]).sum::<f64>();
            sums[1] += total * exposure;
            if total > 1.0 {
                let seen = counts.iter().zip(&pooled).filter(|(_, pooled)| **pooled > 0.0);
                let terms = of_population(seen.map(|(&count, _)| count), total, n_seen);
                sums[2..].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            }
        }
    }
}

/// One locus's part in the last four sums of a population, from its counts of the alleles that anybody has.
fn of_population(counts: impl Iterator<Item = f64>, total: f64, n_seen: usize) -> [f64; 4] {
    let (mut differing, mut weighted, mut summed) = (0.0, [0.0; 2], [0.0; 2]);
    // A locus with one allele can be miscalled as a second.
    for count in counts.chain((n_seen < 2).then_some(0.0)) {
        differing += count * (total - count);
        let (share, score) = ((count / total) as f32, (count as f32 + 0.5).ln());
        weighted = [weighted[0] + share * score, weighted[1] + share * score * score];
        summed = [summed[0] + score, summed[1] + score * score];
    }
    let [loss, square] = miscall_loss(weighted, summed, n_seen.max(2)).map(f64::from);
    [differing / (total * (total - 1.0)), loss, square, 1.0]
}
