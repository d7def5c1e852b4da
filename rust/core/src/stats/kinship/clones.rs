//! Clones in a small panel, where any one pair could match by chance.
//!
//! More matches than sex can explain, of one genotype or of many together, show that the sample holds clones
//! or replicates. Other matches are then taken for clones too, as in the usual clone correction.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::f64::consts::LN_2;

use rayon::prelude::*;

use super::duplicates::MIN_OUTBRED_SHARE;
use super::markers::{Markers, Mismatches};
use super::{FALSE_ALARMS, ln_choose, reference};
use crate::{Monitor, Result};

/// With more loci, errors leave few exact matches, and each pair is enough for the search for duplicates.
const MAX_LOCI: usize = 300;
/// Members of a clone differ by at most this share of what unrelated individuals do, which is one allele at
/// about eight microsatellites. Any less splits a clone at each mutation, and more takes in its sibs.
const MAX_SHARE: f64 = 0.1;

/// How often some genotypes recur.
#[derive(Clone, Copy, Default)]
struct Matches {
    /// The comparisons that came near enough to have been a match.
    n_trials: usize,
    n_copies: usize,
    /// Minus the log of the most chance that sex gives these very copies.
    surprise: f64,
}

impl Matches {
    /// Whether chance is ruled out, in a sample of `n` individuals and so about as many tests.
    fn are_beyond_chance(&self, n: usize) -> bool {
        // Any of the trials could have been the copies.
        self.surprise > ln_choose(self.n_trials, self.n_copies) + (n as f64 / FALSE_ALARMS).ln()
    }
}

/// Pairs of copies, enough to connect each clone.
pub fn find(markers: &Markers, monitor: &Monitor) -> Result<Vec<[usize; 2]>> {
    if markers.n_loci() > MAX_LOCI {
        return Ok(Vec::new());
    }
    let founders = founders(markers);
    if !has_clones(markers, &founders, monitor)? {
        return Ok(Vec::new());
    }

    // Each member is compared with the founder, so that no chain of near matches joins two clones.
    let mut is_taken = vec![false; markers.n_individuals()];
    let mut pairs = Vec::new();
    for &founder in &founders {
        monitor.check()?;
        if std::mem::replace(&mut is_taken[founder], true) {
            continue;
        }
        let is_member = membership(markers, founder, &founders);
        for (j, is_taken) in is_taken.iter_mut().enumerate() {
            if !*is_taken && is_member(j) {
                *is_taken = true;
                pairs.push([founder, j]);
            }
        }
    }
    Ok(pairs)
}

/// One individual of each genotype that could be a clone's: the best called first, and then the commonest.
fn founders(markers: &Markers) -> Vec<usize> {
    // Diploids with few heterozygous calls also match where a population is inbred or has lost its diversity.
    let is_inbred = |i: usize| {
        let own = markers.compare(i, i);
        markers.is_diploid[i] && own.all_heterozygous() <= MIN_OUTBRED_SHARE * markers.typical(&own)
    };
    let mut genotypes = HashMap::new();
    for i in (0..markers.n_individuals()).filter(|&i| !is_inbred(i)) {
        genotypes.entry(markers.genotype(i)).or_insert((i, 0)).1 += 1;
    }
    let mut founders: Vec<(usize, usize)> = genotypes.into_values().collect();
    founders
        .sort_by_cached_key(|&(i, copies)| (Reverse(markers.calls(i).flatten().count()), Reverse(copies), i));
    founders.into_iter().map(|(i, _)| i).collect()
}

/// Whether each locus is heterozygous for some other reason than cloning.
fn paralogs(markers: &Markers, founders: &[usize]) -> Vec<bool> {
    let diploids: Vec<usize> = founders.iter().copied().filter(|&i| markers.is_diploid[i]).collect();
    let mut is_fixed = markers.fixed_heterozygotes(&diploids);
    // Where most loci are like that, the genotypes are mutants of a few lineages.
    if 2 * is_fixed.iter().filter(|&&is_fixed| is_fixed).count() >= is_fixed.len() {
        is_fixed.fill(false);
    }
    is_fixed
}

/// For each individual and locus, minus the log of the most chance that sex gives another the same call.
fn surprises(markers: &Markers, is_paralog: &[bool]) -> Vec<Vec<f64>> {
    let n = markers.n_individuals();
    let mut tallies = vec![HashMap::new(); markers.n_loci()];
    for i in (0..n).filter(|&i| !markers.is_diploid[i]) {
        for (call, tally) in markers.calls(i).zip(&mut tallies) {
            if let Some(call) = call {
                *tally.entry(call).or_insert(0.0) += 1.0;
            }
        }
    }
    let totals: Vec<f64> = tallies.iter().map(|tally| tally.values().sum()).collect();
    let of_individual = |i: usize| {
        let calls = markers.calls(i).enumerate();
        let surprises = calls.map(|(locus, call)| match call {
            None => 0.0,
            Some(_) if is_paralog[locus] => 0.0,
            // Of the diploids that have no third allele, at most half are heterozygous. That holds at any
            // frequencies, and with any structure or inbreeding.
            Some(call) if markers.is_diploid[i] => LN_2 * f64::from(call.is_heterozygous()),
            // Other ploidies have no such bound. Halfway from the call's frequency to one allows for structure.
            Some(call) => LN_2 - f64::ln_1p(tallies[locus][&call] / totals[locus]),
        });
        surprises.collect()
    };
    (0..n).map(of_individual).collect()
}

/// Whether one genotype recurs beyond chance, or the least likely genotypes do together.
fn has_clones(markers: &Markers, founders: &[usize], monitor: &Monitor) -> Result<bool> {
    let n = markers.n_individuals();
    let surprises = surprises(markers, &paralogs(markers, founders));
    let panel = reference::panel(&(0..n).filter(|&i| markers.is_diploid[i]).collect::<Vec<_>>());
    let inflation = reference::inflation(markers, &panel).mismatches;
    let mut rarest_first = founders.to_vec();
    let rarity: Vec<f64> = surprises.iter().map(|of_loci| of_loci.iter().sum()).collect();
    // Ties must not keep the founders' order, which puts those with copies first.
    rarest_first.sort_by(|&i, &j| rarity[j].total_cmp(&rarity[i]).then(i.cmp(&j)));

    let of_founder = |&i: &usize| {
        monitor.check()?;
        let mut found = matches(markers, i, &surprises[i]);
        if markers.is_diploid[i] && found.n_copies > 0 {
            found.surprise *= independent_share(markers, i, &panel, inflation);
        }
        Ok(found)
    };
    let of_founders: Vec<Matches> = rarest_first.par_iter().map(of_founder).collect::<Result<_>>()?;

    let mut together = Matches::default();
    for own in of_founders {
        together.n_trials += own.n_trials;
        if own.n_copies == 0 {
            continue;
        }
        // Missing calls give a clone several founders. With one copy each, its members still count only once.
        together.n_copies += 1;
        together.surprise += own.surprise / own.n_copies as f64;
        if own.are_beyond_chance(n) || together.are_beyond_chance(n) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The matches with the genotype of `i`. Only later individuals count as copies, so that a pair counts once.
fn matches(markers: &Markers, i: usize, surprises: &[f64]) -> Matches {
    let is_diploid = markers.is_diploid[i];
    let mut found = Matches::default();
    for j in (0..markers.n_individuals()).filter(|&j| j != i && markers.is_diploid[j] == is_diploid) {
        let loci = markers.mismatches(i, j);
        // Sibs match more often than their alleles suggest, but then many more differ at just one locus.
        let is_near = !is_diploid || !markers.has_other_allele(j, i) || loci.different <= 1.0;
        let is_earlier_copy = loci.different == 0.0 && j < i;
        if !is_near || is_earlier_copy || !is_comparable(markers, loci) {
            continue;
        }
        found.n_trials += 1;
        if loci.different == 0.0 {
            found.n_copies += 1;
            found.surprise +=
                markers.calls(j).zip(surprises).filter_map(|(call, each)| call.and(Some(each))).sum::<f64>();
        }
    }
    found
}

/// Whether two individuals share enough calls to be told apart. One with few calls matches many.
fn is_comparable(markers: &Markers, loci: Mismatches) -> bool {
    2.0 * loci.shared > markers.n_loci() as f64
}

/// The share of a diploid's heterozygous loci that are each a new draw. Linked loci are drawn together, and
/// first-generation hybrids are all heterozygous wherever their parental populations differ.
fn independent_share(markers: &Markers, i: usize, panel: &[usize], inflation: f64) -> f64 {
    let row: Vec<_> = panel.iter().filter(|&&k| k != i).map(|&k| markers.compare(i, k)).collect();
    (reference::parental_share(&row) / inflation).min(1.0)
}

/// Whether an individual is of the clone of `founder`.
fn membership(markers: &Markers, founder: usize, founders: &[usize]) -> impl Fn(usize) -> bool {
    // A deep split makes the sample's typical distance far more than that within a population. Unrelated
    // diploids differ by their heterozygous calls. For others, the nearest quarter of the genotypes stand in.
    let is_diploid = markers.is_diploid[founder];
    let quartile = (!is_diploid).then(|| {
        let mut distances: Vec<f64> =
            founders.iter().map(|&k| markers.distance(&markers.compare(founder, k))).collect();
        *distances.select_nth_unstable_by(founders.len() / 4, f64::total_cmp).1
    });
    move |j| {
        let counts = markers.compare(founder, j);
        let typical = markers.typical(&counts);
        let unrelated = quartile.map_or(typical.min(counts.all_heterozygous()), |share| share * typical);
        markers.is_diploid[j] == is_diploid
            && counts.squared() <= MAX_SHARE * unrelated
            && is_comparable(markers, markers.mismatches(founder, j))
    }
}
