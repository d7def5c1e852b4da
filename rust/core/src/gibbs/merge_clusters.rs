//! Finds the clusters of a start that are parts of one population.
//!
//! Given a cluster too many, maximum likelihood cuts a population along its noise. A chain that starts
//! there can keep the cut for tens of thousands of sweeps, although the posterior has next to no weight
//! on it. So the parts are joined first. This only chooses the start: a chain is free to cut them again.

use super::loci::Loci;
use crate::{Monitor, Result};

/// The individuals that have most of their ancestry in one cluster.
struct Group {
    members: usize,
    /// Their copies of each allele.
    copies: Vec<u32>,
}

/// The clusters to join, in order, each as the one that stays and the one that it takes in.
///
/// `members` has the size of each cluster's group, and `copies` is alleles x groups.
pub fn joins(loci: &Loci, members: &[usize], copies: &[u32], monitor: &Monitor) -> Result<Vec<[usize; 2]>> {
    let k = members.len();
    let group = |cluster: usize| Group {
        members: members[cluster],
        copies: copies[cluster..].iter().step_by(k).copied().collect(),
    };
    let mut groups: Vec<Group> = (0..k).map(group).collect();
    let pairs: Vec<[usize; 2]> = (0..k).flat_map(|b| (0..b).map(move |a| [a, b])).collect();
    let mut evidence: Vec<Option<f64>> = vec![None; pairs.len()];
    let mut joins = Vec::new();
    loop {
        let mut weakest = (0.0, None);
        for (&[a, b], known) in pairs.iter().zip(&mut evidence) {
            if groups[a].members > 0 && groups[b].members > 0 {
                monitor.check()?;
                let value = *known.get_or_insert_with(|| evidence_for_two(loci, &groups[a], &groups[b]));
                if value < weakest.0 {
                    weakest = (value, Some([a, b]));
                }
            }
        }
        let Some([a, b]) = weakest.1 else { return Ok(joins) };
        let [stays, goes] = if groups[a].members >= groups[b].members { [a, b] } else { [b, a] };
        let gone = std::mem::replace(&mut groups[goes], Group { members: 0, copies: Vec::new() });
        groups[stays].members += gone.members;
        groups[stays].copies.iter_mut().zip(gone.copies).for_each(|(copies, more)| *copies += more);
        for (pair, known) in pairs.iter().zip(&mut evidence) {
            if pair.contains(&stays) {
                *known = None;
            }
        }
        joins.push([stays, goes]);
    }
}

/// The log of the odds that two groups are two populations, in a normal approximation.
///
/// In one population, Pearson's chi-square of the groups' alleles is about its degrees of freedom, d.
/// Drift multiplies it by some ratio r, and the best r gains d (r - 1 - ln r) / 2 in log-likelihood.
/// The groups were chosen to differ, so the cut pays its prior cost: that of naming each member's side.
fn evidence_for_two(loci: &Loci, a: &Group, b: &Group) -> f64 {
    let (mut chi_square, mut freedom) = (0.0, 0.0);
    for rows in loci.rows() {
        let sides = [&a.copies[rows.clone()], &b.copies[rows]];
        let [total_a, total_b] = sides.map(|copies| f64::from(copies.iter().sum::<u32>()));
        if total_a == 0.0 || total_b == 0.0 {
            continue;
        }
        for (&in_a, &in_b) in sides[0].iter().zip(sides[1]).filter(|&(in_a, in_b)| in_a + in_b > 0) {
            let gap = f64::from(in_a) * total_b - f64::from(in_b) * total_a;
            chi_square += gap * gap / (total_a * total_b * f64::from(in_a + in_b));
            freedom += 1.0;
        }
        freedom -= 1.0;
    }
    let ratio = if chi_square > freedom && freedom > 0.0 { chi_square / freedom } else { 1.0 };
    let everybody = (a.members + b.members) as f64;
    let cost = |side: &Group| side.members as f64 * (everybody / side.members as f64).ln();
    freedom * (ratio - 1.0 - ratio.ln()) / 2.0 - cost(a) - cost(b)
}
