//! A search of all pairs of individuals for duplicates and close relatives.
//!
//! Duplicates are found first. Relatives are then sought among one individual of each clone, so that a
//! large clone cannot pass for its population.

mod clones;
mod counts;
mod duplicates;
mod lineup;
mod markers;
mod reference;
mod relatives;

use std::collections::HashMap;

use crate::data::Genotypes;
use crate::{Monitor, Result};
use markers::Markers;

/// Pairs that [`close_pairs`] keeps per individual, the closest first, so that a large clone cannot fill memory.
pub const MAX_PARTNERS: usize = 64;
/// The share of data sets without relatives in which each kind of test may find some.
const FALSE_ALARMS: f64 = 0.001;

/// Two individuals that are much closer than chance allows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    /// Their indices, the lower first.
    pub individuals: [usize; 2],
    /// `None` unless both are diploid and have enough heterozygous calls.
    pub kinship: Option<f64>,
    /// Their squared distance as a share of that between two random individuals.
    pub distance: f64,
    /// Whether they are copies of one genotype.
    pub is_duplicate: bool,
}

/// Duplicates, and relatives of the second degree or closer, on the current rayon pool.
/// The time grows with the square of the number of individuals.
pub fn close_pairs(genotypes: &Genotypes, monitor: &Monitor) -> Result<Vec<Pair>> {
    let n = genotypes.n_individuals();
    let mut markers = Markers::sample(genotypes, monitor)?;
    let mut copies = duplicates::find(&markers, monitor)?;
    if let Some(dropouts) = genotypes.dropouts(monitor)? {
        markers.allow_for(dropouts);
        copies.extend(duplicates::find_by_kinship(&markers, monitor)?);
    } else {
        copies.extend(clones::find(&markers, monitor)?);
    }
    let clones = connected(n, &copies);
    let mut partners = vec![Vec::new(); n];
    for clone in &clones {
        for (place, &i) in clone.iter().enumerate() {
            for &j in clone[place + 1..].iter().take(MAX_PARTNERS) {
                let counts = markers.compare(i, j);
                let kinship = (markers.is_diploid[i] && markers.is_diploid[j]).then(|| counts.king());
                let (kinship, distance) = (kinship.flatten(), markers.distance(&counts));
                partners[i].push(Pair { individuals: [i, j], kinship, distance, is_duplicate: true });
            }
        }
    }

    let best_called = |clone: &[usize]| clone.iter().copied().max_by_key(|&i| markers.n_called(i));
    let clone_of: HashMap<usize, &[usize]> =
        clones.iter().filter_map(|clone| Some((best_called(clone)?, clone.as_slice()))).collect();
    let diploids: Vec<usize> =
        (0..n).filter(|&i| markers.is_diploid[i] && clone_of.contains_key(&i)).collect();
    markers.hide(&markers.fixed_heterozygotes(&diploids));
    for ([first, second], kinship) in relatives::find(&markers, &diploids, monitor)? {
        let distance = markers.distance(&markers.compare(first, second));
        for &i in clone_of[&first].iter().take(MAX_PARTNERS) {
            for &j in clone_of[&second].iter().take(MAX_PARTNERS) {
                let individuals = [i.min(j), i.max(j)];
                partners[i.min(j)].push(Pair { individuals, kinship, distance, is_duplicate: false });
            }
        }
    }
    for pairs in &mut partners {
        pairs.sort_by(|a, b| b.is_duplicate.cmp(&a.is_duplicate).then(a.distance.total_cmp(&b.distance)));
        pairs.truncate(MAX_PARTNERS);
    }
    Ok(partners.concat())
}

/// The sets of individuals that `copies` connect, each ascending. Everybody is in one.
fn connected(n: usize, copies: &[[usize; 2]]) -> Vec<Vec<usize>> {
    let mut parents: Vec<usize> = (0..n).collect();
    let root = |parents: &mut [usize], mut i: usize| {
        while parents[i] != i {
            parents[i] = parents[parents[i]];
            i = parents[i];
        }
        i
    };
    for &pair in copies {
        let [a, b] = pair.map(|i| root(&mut parents, i));
        parents[a.max(b)] = a.min(b);
    }
    let mut clones = vec![Vec::new(); n];
    for i in 0..n {
        clones[root(&mut parents, i)].push(i);
    }
    clones.retain(|clone| !clone.is_empty());
    clones
}

/// The log of the number of ways to choose `m` of `n`.
fn ln_choose(n: usize, m: usize) -> f64 {
    (0..m.min(n)).map(|i| ((n - i) as f64 / (i + 1) as f64).ln()).sum()
}

/// The standard normal deviate that the largest of `tests` passes with probability `FALSE_ALARMS`.
fn critical_z(tests: f64) -> f64 {
    // The leading terms of the normal quantile's expansion for a small tail.
    let squared = 2.0 * (tests.max(1.0) / FALSE_ALARMS).ln();
    (squared - (std::f64::consts::TAU * squared).ln()).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_match_the_normal_table() {
        for (tests, z) in [(1.0, 3.090), (1e3, 4.753), (1e6, 5.998)] {
            assert!((critical_z(tests) - z).abs() < 0.04);
        }
    }

    #[test]
    fn copies_of_copies_are_one_clone() {
        assert_eq!(connected(5, &[[3, 4], [0, 4]]), [vec![0, 3, 4], vec![1], vec![2]]);
    }
}
