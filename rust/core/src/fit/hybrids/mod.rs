//! Individuals between two parent populations: the hybrid index, heterozygosity between sources, and the
//! likelihoods of the hybrid classes (Anderson & Thompson 2002).
//!
//! At each locus an individual's two copies are both from the first parent, one from each, or both from the
//! second. With these three [`States`] in proportions `phi`, and a call's probability `t` in each, the
//! log-likelihood is the sum of `ln(phi . t)`. Everything here is a value or a peak of that one function,
//! with `t` passed through the model of [wrong calls](crate::stats::call_errors).

mod classes;
mod evidence;
mod parents;
mod prior;
mod surface;

use rayon::prelude::*;

use crate::data::Genotypes;
use crate::stats::call_errors::with_dropout;
use crate::{Error, Monitor, Result};
use classes::{Classified, Curves, Dropouts, Pedigree};
use evidence::{Pass, Summary};
use parents::{Parents, Prediction};
use surface::{dot, mated_at_random};

/// A value for each origin of two copies: both from the first parent, one from each, both from the second.
pub type States = [f64; 3];

/// Loci in one task of a sum. It is fixed, so that the sum does not depend on the number of threads.
const TASK_LOCI: usize = 1024;
/// Dropout is learnt from at most this many members of each parent, and this many others.
const MAX_STUDIED: [usize; 2] = [32, 160];
/// Half the 95% point of chi-squared with one degree of freedom.
const INTERVAL_DROP: f64 = 1.920729;

/// What [`Genotypes::hybrids`] is asked.
pub struct Cross<'a> {
    /// 0 for a member of the first parent population, 1 for one of the second, and negative for the others.
    pub labels: &'a [i64],
    /// For each parent, what a called copy is worth: 1, or less for genotype likelihoods.
    pub reliabilities: [f64; 2],
    /// The proportions of the states in each class. Their indices are the five multiples of a quarter.
    pub classes: &'a [States],
    /// For each individual, how many calls are worth one.
    pub widenings: &'a [f64],
    /// For each individual, the share of its copies that are miscalled, beyond the parents' share.
    pub miscall_rates: &'a [f64],
}

/// One individual's estimates. They mean nothing if it has no informative call.
#[derive(Clone, Debug, PartialEq)]
pub struct Hybrid {
    /// The likeliest share from the first parent, and the lower and upper ends of its interval.
    pub index: [f64; 3],
    /// The likeliest proportions of the states.
    pub states: States,
    /// Each class's probability.
    pub probabilities: Vec<f64>,
    /// The share of its heterozygotes that it lacks in its likeliest class, by dropout or inbreeding.
    pub deficit: f64,
    /// How far each class's log-likelihood is below that of `states`, over its widening.
    pub shortfalls: Vec<f64>,
    /// Its calls at loci where both parents have calls.
    pub compared: f64,
    /// Those of them at loci that vary in the parents.
    pub informative: f64,
    /// Those of them with an allele that neither parent has.
    pub novel: f64,
}

/// What [`Genotypes::hybrids`] finds.
#[derive(Clone, Debug, PartialEq)]
pub struct Hybrids {
    /// In the order of the genotypes.
    pub individuals: Vec<Hybrid>,
    /// Classes x classes: the Bhattacharyya distance between diploids that are called at every locus.
    pub distances: Vec<f64>,
}

impl Genotypes {
    /// Places every individual between two parent populations, on the current rayon pool. A member of either
    /// is left out of its frequencies.
    pub fn hybrids(&self, cross: &Cross, monitor: &Monitor) -> Result<Hybrids> {
        let n = self.n_individuals();
        let is_whole = cross.widenings.len() == n && cross.miscall_rates.len() == n;
        Error::require(is_whole, "each individual needs a widening and a rate of miscalls")?;
        let parents = Parents::new(self, cross, monitor)?;
        let (pass, pedigrees) = (Pass::new(&parents, cross.miscall_rates), Pedigree::all(cross.classes));
        let study = |individual: usize, summary: Summary| {
            let curves =
                Curves::new(&pedigrees, &summary, &summary.surface(0.0, 0.0), cross.widenings[individual]);
            (individual, summary, curves)
        };
        let sample = sample(&parents);
        let studied = pass.run(&sample, study, monitor)?;
        let labelled = studied.iter().map(|(individual, _, curves)| (parents.parent_of(*individual), curves));
        let dropouts = Dropouts::fit(&labelled.collect::<Vec<_>>());

        let offset = parents.offset_of_f1();
        let finish = |(individual, summary, curves): (usize, Summary, Curves)| {
            let classified = dropouts.classify(&curves, cross.classes.len());
            (individual, estimate(&summary, classified, cross.classes, cross.widenings[individual], offset))
        };
        let mut found: Vec<(usize, Hybrid)> = studied.into_par_iter().map(finish).collect();
        let rest: Vec<usize> = (0..n).filter(|each| sample.binary_search(each).is_err()).collect();
        found.extend(pass.run(&rest, |individual, summary| finish(study(individual, summary)), monitor)?);
        found.sort_unstable_by_key(|(individual, _)| *individual);
        Ok(Hybrids {
            individuals: found.into_iter().map(|(_, hybrid)| hybrid).collect(),
            distances: distances(&parents, cross.classes, dropouts.mean(), monitor)?,
        })
    }
}

/// Evenly spaced members of each parent, and others, in ascending order.
fn sample(parents: &Parents) -> Vec<usize> {
    let mut sample = Vec::new();
    for parent in [Some(0), Some(1), None] {
        let everybody = 0..parents.genotypes.n_individuals();
        let group: Vec<usize> = everybody.filter(|&each| parents.parent_of(each) == parent).collect();
        let step = group.len().div_ceil(MAX_STUDIED[usize::from(parent.is_none())]);
        sample.extend(group.into_iter().step_by(step.max(1)));
    }
    sample.sort_unstable();
    sample
}

fn estimate(
    summary: &Summary,
    classified: Classified,
    classes: &[States],
    widening: f64,
    offset_of_f1: f64,
) -> Hybrid {
    let Classified { probabilities, dropout, inbreeding, deficit } = classified;
    // Dropout and inbreeding do not bias the index. They only make two copies worth less.
    let plain = summary.surface(0.0, 0.0);
    let drop = INTERVAL_DROP * widening * (1.0 + deficit);
    let index = plain.likeliest_index();
    let floor = plain.log_likelihood(mated_at_random(index)) - drop;
    let [lower, upper] = [0.0, 1.0].map(|end| plain.falls_to(floor, drop, index, end));
    let surface = summary.surface(dropout, inbreeding);
    let states = surface.likeliest_states(index);
    let peak = surface.log_likelihood(states);
    let shortfall = |&class: &States| (peak - surface.log_likelihood(class)).max(0.0) / widening;
    Hybrid {
        // The correction is whole in the middle, and nothing at either parent.
        index: [index, lower, upper].map(|index| index - 4.0 * index * (1.0 - index) * offset_of_f1),
        states,
        probabilities,
        deficit,
        shortfalls: classes.iter().map(shortfall).collect(),
        compared: summary.compared,
        informative: summary.informative,
        novel: summary.novel,
    }
}

fn distances(parents: &Parents, classes: &[States], dropout: f64, monitor: &Monitor) -> Result<Vec<f64>> {
    let (n, n_loci) = (classes.len(), parents.genotypes.n_loci());
    let task = |first: usize| {
        let mut prediction = Prediction::default();
        let (mut sums, mut overlaps, mut roots) = (vec![0.0; n * n], vec![0.0; n * n], vec![0.0; n]);
        for locus in first..n_loci.min(first + TASK_LOCI) {
            parents.predict(locus, None, &mut prediction);
            if !prediction.is_informative() {
                continue;
            }
            overlaps.fill(0.0);
            for (a, b) in (0..parents.genotypes.n_alleles(locus)).flat_map(|a| (0..=a).map(move |b| (a, b))) {
                let (paired, lone) = (prediction.of_pair(a, b), prediction.of_lone(a, b));
                let genotype = [0, 1, 2].map(|state| with_dropout(dropout, paired[state], lone[state]));
                roots.iter_mut().zip(classes).for_each(|(root, &class)| *root = dot(class, genotype).sqrt());
                overlaps
                    .iter_mut()
                    .enumerate()
                    .for_each(|(cell, sum)| *sum += roots[cell / n] * roots[cell % n]);
            }
            sums.iter_mut().zip(&overlaps).for_each(|(sum, overlap)| *sum -= overlap.min(1.0).ln());
        }
        monitor.check().map(|()| sums)
    };
    let parts: Vec<Vec<f64>> =
        (0..n_loci).into_par_iter().step_by(TASK_LOCI).map(task).collect::<Result<_>>()?;
    Ok((0..n * n).map(|cell| parts.iter().map(|part| part[cell]).sum()).collect())
}
