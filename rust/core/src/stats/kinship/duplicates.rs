//! Copies of one genotype: repeated samples, clones and inbred lines.
//!
//! Two individuals are copies if they differ at far fewer loci than they do from their nearest other
//! neighbours, and chance cannot explain it. Neighbours stand in for allele frequencies, which would
//! overstate the diversity of a poor population in a rich sample.

use std::sync::OnceLock;

use super::counts::{Counts, MIN_HETEROZYGOUS};
use super::lineup::{Lineup, Reach};
use super::markers::{GLANCE_WORDS, Markers, Mismatches};
use super::reference::{self, MIN_MATE_KINSHIP};
use super::{FALSE_ALARMS, MAX_PARTNERS, critical_z, ln_choose};
use crate::{Monitor, Result};

/// Copies differ by at most this share of what unrelated individuals do. It is KING's bound, a kinship of 0.354.
const MAX_SHARE: f64 = 0.292;
/// The same where no heterozygous calls can confirm it. It allows errors in about 1% of calls.
const MAX_UNCONFIRMED_SHARE: f64 = 0.08;
/// The same for three or more homozygous diploids, who may be a population that lost its diversity.
const MAX_INBRED_SHARE: f64 = 0.01;
/// Under random mating, twice an individual's heterozygous calls equal its squared distance from its neighbours.
/// An inbreeding coefficient of one half brings that share down to this. It does about the same to
/// heterozygous calls as a share of the loci that differ from the nearest neighbour.
pub const MIN_OUTBRED_SHARE: f64 = 1.0 / 3.0;
/// Neighbours are at most this many times as far as the nearest.
const MAX_NEIGHBOUR_RATIO: f64 = 1.5;
/// Enough neighbours for a steady mean.
const MAX_NEIGHBOURS: usize = 10;
/// Relatives of the first degree differ by this share of what unrelated individuals do.
const SIB_SHARE: f64 = 0.5;
/// Uncertain copies lie this many standard errors below that. The rest are listed as relatives.
const MIN_SIB_Z: f64 = 3.5;

struct Search<'a> {
    markers: &'a Markers,
    panel: Vec<usize>,
    /// Minus the log of the probability below which chance is ruled out, given the number of pairs.
    min_surprise: f64,
    inflation: OnceLock<f64>,
    /// For each individual, the rate of mismatches with its nearest neighbour.
    spacings: Vec<OnceLock<f64>>,
}

/// One individual among the panel.
struct Surroundings {
    /// The others, the nearest first.
    others: Vec<(usize, Mismatches)>,
    parental_share: f64,
}

/// The copies of one individual so far, and what is worked out about it once it seems to have one.
struct Copies<T> {
    pairs: Vec<[usize; 2]>,
    context: Option<T>,
}

impl<T> Default for Copies<T> {
    fn default() -> Self {
        Self { pairs: Vec::new(), context: None }
    }
}

impl<T> Copies<T> {
    fn has_room(&self) -> bool {
        self.pairs.len() < MAX_PARTNERS
    }
}

/// Pairs of copies, enough to connect each clone.
pub fn find(markers: &Markers, monitor: &Monitor) -> Result<Vec<[usize; 2]>> {
    let n = markers.n_individuals();
    let everybody: Vec<usize> = (0..n).collect();
    let panel = reference::panel(&everybody);
    let min_surprise = ln_choose(n, 2) - FALSE_ALARMS.ln();
    let search = Search {
        markers,
        panel,
        min_surprise,
        inflation: OnceLock::new(),
        spacings: vec![OnceLock::new(); n],
    };
    let visit = |copies: &mut Copies<Surroundings>, [i, j]: [usize; 2], glance: Counts| {
        // The first test is loose and quick. It leaves room for the noise of few markers.
        if markers.distance(&glance) <= 2.0 * MAX_SHARE
            && copies.has_room()
            && markers.distance(&markers.compare(i, j)) <= MAX_SHARE
            && search.are_copies(i, j, copies.context.get_or_insert_with(|| search.surroundings(i)))
        {
            copies.pairs.push([i, j]);
        }
    };
    let lineup = Lineup::new(markers, &everybody, GLANCE_WORDS);
    let reach = |_, copies: &Copies<_>| match copies.has_room() {
        true => Reach { per_marker: 2.0 * MAX_SHARE * markers.typical, per_heterozygote: 0.0 },
        false => Reach::default(),
    };
    Ok(lineup.with_later(reach, visit, |_, copies| copies.pairs, monitor)?.concat())
}

/// Further copies among uncertain genotypes, whose mismatches are mostly noise. Only their kinship shows them.
pub fn find_by_kinship(markers: &Markers, monitor: &Monitor) -> Result<Vec<[usize; 2]>> {
    let n = markers.n_individuals();
    let everybody: Vec<usize> = (0..n).collect();
    let panel = reference::panel(&everybody);
    let inflation = reference::inflation(markers, &panel).excess;
    let z = critical_z(ln_choose(n, 2).exp());
    // The share of an individual's heterozygous calls by which it would differ from the unrelated. That is
    // unknown without any such neighbour, since a population may have fixed heterozygous loci.
    let unrelated_share = |i: usize| {
        let row: Vec<_> = panel.iter().filter(|&&k| k != i).map(|&k| markers.compare(i, k)).collect();
        let has_mate = row.iter().any(|counts| counts.kinship().abs() < -MIN_MATE_KINSHIP);
        if has_mate { reference::parental_share(&row).min(1.0) } else { 0.0 }
    };
    let visit = |copies: &mut Copies<f64>, [i, j]: [usize; 2], counts: Counts| {
        let error = 2.0 * (inflation * counts.variance).sqrt();
        let is_far_below = |unrelated: f64| {
            counts.squared() < MAX_SHARE * unrelated
                && counts.squared() + MIN_SIB_Z * error < SIB_SHARE * unrelated
                && counts.squared() + z * error < unrelated
        };
        let heterozygous = counts.all_heterozygous();
        if heterozygous >= 2.0 * MIN_HETEROZYGOUS
            && is_far_below(heterozygous)
            && copies.has_room()
            && is_far_below(heterozygous * *copies.context.get_or_insert_with(|| unrelated_share(i)))
        {
            copies.pairs.push([i, j]);
        }
    };
    let lineup = Lineup::new(markers, &everybody, markers.n_words());
    Ok(lineup.with_later(|_, _| Reach::ALL, visit, |_, copies| copies.pairs, monitor)?.concat())
}

impl Search<'_> {
    fn others(&self, i: usize) -> Vec<(usize, Mismatches)> {
        let others = self.panel.iter().filter(|&&k| k != i).map(|&k| (k, self.markers.mismatches(i, k)));
        let mut others: Vec<_> = others.filter(|(_, loci)| loci.shared > 0.0).collect();
        others.sort_by(|a, b| a.1.rate().total_cmp(&b.1.rate()));
        others
    }

    fn surroundings(&self, i: usize) -> Surroundings {
        let others = self.others(i);
        let diploids = others.iter().filter(|&&(k, _)| self.markers.is_diploid[k]);
        let row: Vec<_> = diploids.map(|&(k, _)| self.markers.compare(i, k)).collect();
        Surroundings { others, parental_share: reference::parental_share(&row).min(1.0) }
    }

    fn spacing(&self, i: usize) -> f64 {
        *self.spacings[i].get_or_init(|| self.others(i).first().map_or(0.0, |(_, loci)| loci.rate()))
    }

    fn are_copies(&self, i: usize, j: usize, surroundings: &Surroundings) -> bool {
        let (markers, loci) = (self.markers, self.markers.mismatches(i, j));
        if loci.shared == 0.0 {
            return false;
        }
        // Those about as near as the pair may be further copies, so they are no neighbours.
        let near = (2.0 * loci.different + 2.0) / loci.shared;
        let (alike, beyond) = surroundings
            .others
            .split_at(surroundings.others.partition_point(|(_, loci)| loci.rate() <= near));
        let Some((_, nearest)) = beyond.first() else { return false };
        let is_neighbour =
            |(_, loci): &&(usize, Mismatches)| loci.rate() <= MAX_NEIGHBOUR_RATIO * nearest.rate();
        let neighbours = &beyond[..beyond.iter().take(MAX_NEIGHBOURS).take_while(is_neighbour).count()];
        // Laplace's rule keeps the rate below one.
        let usual = (1.0 + neighbours.iter().map(|(_, loci)| loci.different).sum::<f64>())
            / (2.0 + neighbours.iter().map(|(_, loci)| loci.shared).sum::<f64>());
        if loci.rate() > MAX_SHARE * usual || !self.is_beyond_chance(loci, usual) {
            return false;
        }

        let is_lone_pair = alike.iter().all(|&(k, _)| k == j);
        // A clone lies within a population. A uniform species lies far from others that are near each other.
        let is_within_population =
            neighbours.iter().any(|(k, loci)| loci.rate() <= MAX_NEIGHBOUR_RATIO * self.spacing(*k));
        // The mismatches are counted at their upper bound, two standard deviations above what was seen.
        let share = (loci.different + 2.0 * loci.different.sqrt()) / (usual * loci.shared);
        if !(markers.is_diploid[i] && markers.is_diploid[j]) {
            return is_within_population && share <= MAX_UNCONFIRMED_SHARE;
        }

        // Members of a population with little diversity are alike too, but share few heterozygous calls.
        let counts = markers.compare(i, j);
        let unrelated = surroundings.parental_share * counts.all_heterozygous();
        let is_confirmed = unrelated > self.min_surprise
            && counts.squared() + counts.squared().sqrt() <= MAX_SHARE * unrelated;
        let around: Vec<Counts> = neighbours.iter().map(|&(k, _)| markers.compare(i, k)).collect();
        let heterozygous = |side: usize| around.iter().map(|counts| counts.heterozygous[side]).sum::<f64>();
        let is_outbred =
            2.0 * heterozygous(0) >= MIN_OUTBRED_SHARE * around.iter().map(Counts::squared).sum::<f64>();
        if is_confirmed && is_outbred {
            let has_mate = around.iter().any(|counts| counts.kinship().abs() < -MIN_MATE_KINSHIP);
            return is_lone_pair || is_within_population || has_mate;
        }
        if is_confirmed && is_lone_pair && counts.both_heterozygous >= MIN_HETEROZYGOUS {
            return true;
        }
        // Among outbred neighbours, homozygous individuals that are alike are an inbred population.
        let spacings: f64 = neighbours.iter().map(|(k, loci)| self.spacing(*k) * loci.shared).sum();
        let is_among_selfers = is_within_population && heterozygous(1) < MIN_OUTBRED_SHARE * spacings;
        let most = if is_lone_pair { MAX_UNCONFIRMED_SHARE } else { MAX_INBRED_SHARE };
        is_among_selfers && (is_confirmed || (!is_outbred && share <= most))
    }

    /// Whether so few mismatches are unlikely in any pair of the sample, by Chernoff's bound on the binomial.
    fn is_beyond_chance(&self, loci: Mismatches, usual: f64) -> bool {
        let term =
            |found: f64, expected: f64| if found > 0.0 { found * (found / expected).ln() } else { 0.0 };
        let surprise = loci.shared * (term(loci.rate(), usual) + term(1.0 - loci.rate(), 1.0 - usual));
        let inflation =
            self.inflation.get_or_init(|| reference::inflation(self.markers, &self.panel).mismatches);
        surprise / inflation > self.min_surprise
    }
}
