//! Clones in a small panel, where any one pair could match by chance.
//!
//! A genotype that occurs more often than sex can explain shows that the sample holds clones. Other matches
//! are then taken for clones too, as in the usual clone correction.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::f64::consts::LN_2;

use rayon::prelude::*;

use super::duplicates::MIN_OUTBRED_SHARE;
use super::markers::Markers;
use super::{FALSE_ALARMS, ln_choose, reference};
use crate::{Monitor, Result};

/// With more loci, errors leave few exact matches, and each pair is enough for the search for duplicates.
const MAX_LOCI: usize = 300;
/// Members of a clone differ by at most this share of what unrelated individuals do, which is one allele at
/// about eight microsatellites. Any less splits a clone at each mutation, and more takes in its sibs.
const MAX_SHARE: f64 = 0.1;

/// Pairs of copies, enough to connect each clone.
pub fn find(markers: &Markers, monitor: &Monitor) -> Result<Vec<[usize; 2]>> {
    if markers.n_loci() > MAX_LOCI {
        return Ok(Vec::new());
    }
    let founders = founders(markers);
    let surprises = surprises(markers, &paralogs(markers, &founders));
    let is_clonal = |&i: &usize| monitor.check().is_ok() && recurs_beyond_chance(markers, i, &surprises[i]);
    let has_clones = founders.par_iter().any(is_clonal);
    monitor.check()?;
    if !has_clones {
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

/// Whether more individuals have the genotype of `i` than chance allows for any genotype of the sample.
fn recurs_beyond_chance(markers: &Markers, i: usize, surprises: &[f64]) -> bool {
    let n = markers.n_individuals();
    let is_diploid = markers.is_diploid[i];
    let (mut n_trials, mut n_copies, mut surprise) = (0, 0, 0.0);
    for j in (0..n).filter(|&j| j != i && markers.is_diploid[j] == is_diploid) {
        if is_diploid && markers.has_other_allele(j, i) {
            continue;
        }
        n_trials += 1;
        if markers.mismatches(i, j).different == 0.0 {
            n_copies += 1;
            surprise +=
                markers.calls(j).zip(surprises).filter_map(|(call, each)| call.and(Some(each))).sum::<f64>();
        }
    }
    // Any of the trials could have been the copies, and any individual their original.
    let needed = ln_choose(n_trials, n_copies) + (n as f64 / FALSE_ALARMS).ln();
    surprise > needed && (!is_diploid || surprise * independent_share(markers, i) > needed)
}

/// The share of a diploid's heterozygous loci that are each a new draw. Linked loci are drawn together, and
/// first-generation hybrids are all heterozygous wherever their parental populations differ.
fn independent_share(markers: &Markers, i: usize) -> f64 {
    let is_other = |&k: &usize| k != i && markers.is_diploid[k];
    let panel = reference::panel(&(0..markers.n_individuals()).filter(is_other).collect::<Vec<_>>());
    let row: Vec<_> = panel.iter().map(|&k| markers.compare(i, k)).collect();
    reference::parental_share(&row) / reference::inflation(markers, &panel).mismatches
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
            // An individual with few calls matches many.
            && 2.0 * markers.mismatches(founder, j).shared > markers.n_loci() as f64
    }
}
