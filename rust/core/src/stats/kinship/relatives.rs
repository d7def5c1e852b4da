//! Relatives of the first and second degree among diploids.
//!
//! KING's kinship tells a family from a small population, but is noisy. The covariance of genotypes has a
//! third of its variance, but is raised by both. So families are assembled by covariance, and then tested
//! by their mean kinship. Each pair is also tested by itself.

use super::counts::Counts;
use super::lineup::{Lineup, Reach};
use super::markers::Markers;
use super::reference::{self, MIN_MATE_KINSHIP};
use super::{FALSE_ALARMS, MAX_PARTNERS, critical_z, ln_choose};
use crate::{Monitor, Result};

/// The expected kinship of second-degree relatives.
const SECOND_DEGREE: f64 = 0.125;
/// Its lower bound (Manichaikul et al. 2010).
const MIN_SECOND_DEGREE: f64 = 0.0884;
/// The lower bound of the first degree.
const MIN_FIRST_DEGREE: f64 = 2.0 * MIN_SECOND_DEGREE;
/// The expected kinship of third-degree relatives, halfway between the second degree and none.
const THIRD_DEGREE: f64 = 0.0625;
/// A pair of a family is taken as related unless it lies this many standard errors below the second degree.
const MAX_SHORTFALL_Z: f64 = 2.5;
/// A group is picked by covariance, which leaves the rest of its kinship's noise to chance. For full sibs,
/// this many standard errors allow for that. Below 1, unrelated groups start to pass. At 3, ten full sibs are
/// mostly missed at 15 microsatellites.
const MIN_FAMILY_Z: f64 = 1.5;
/// Above this parental share, an individual is no clear hybrid, and KING's own estimate is reported.
const MAX_HYBRID_SHARE: f64 = 0.9;
/// Where heterozygotes are in excess throughout the genome, everybody has some kinship, and drift raises it
/// within a population. It may do so by this many times that kinship, or the population's isolation if less.
/// At 2 the most distinct bed of a red alga passes for a family, and higher values lose true families.
const DRIFT: f64 = 3.0;
/// Enough individuals for a steady median.
const MAX_PROBES: usize = 16;

/// Two relatives and their kinship, if it can be estimated.
type Related = ([usize; 2], Option<f64>);

/// One individual among the panel.
struct Profile {
    parental_share: f64,
    /// The mean squared difference per marker.
    mean_distance: f64,
    /// With each of the panel, and NaN with itself.
    kinships: Vec<f32>,
    /// Whether it is further from its nearest neighbours than its heterozygosity can explain.
    is_selfer: bool,
}

/// Sums over some pairs.
#[derive(Clone, Copy, Default)]
struct Links {
    pairs: f64,
    shared: f64,
    squared: f64,
    heterozygous: f64,
    /// Heterozygous calls, as many as the parental populations would have.
    parental: f64,
    variance: f64,
    /// Covariance, up to a constant: how much nearer the two are than each is to the panel.
    nearness: f64,
}

impl std::ops::Add for Links {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            pairs: self.pairs + other.pairs,
            shared: self.shared + other.shared,
            squared: self.squared + other.squared,
            heterozygous: self.heterozygous + other.heterozygous,
            parental: self.parental + other.parental,
            variance: self.variance + other.variance,
            nearness: self.nearness + other.nearness,
        }
    }
}

impl Links {
    /// The squared difference that unrelated individuals would show.
    fn unrelated(&self) -> f64 {
        self.heterozygous.min(self.parental)
    }

    fn kinship(&self) -> f64 {
        0.5 - 0.5 * self.squared / self.unrelated()
    }

    /// The standard error of one pair's kinship.
    fn pair_error(&self) -> f64 {
        (self.variance * self.pairs).sqrt() / self.unrelated()
    }

    fn mean_nearness(&self) -> f64 {
        self.nearness / self.shared
    }

    /// By how much these pairs' covariance exceeds that of `others`, on the scale of kinship.
    fn lead_over(&self, others: &Self) -> f64 {
        0.5 * (self.mean_nearness() - others.mean_nearness()) * self.shared / self.unrelated()
    }
}

/// The [`MAX_PARTNERS`] nearest individuals of those offered: the nearest first, and on a tie the earlier.
#[derive(Default)]
struct Nearest(Vec<(usize, Links)>);

impl Nearest {
    fn offer(&mut self, individual: usize, link: Links) {
        let nearness = link.mean_nearness();
        let stays_ahead = |(_, other): &(usize, Links)| other.mean_nearness().total_cmp(&nearness).is_ge();
        if self.0.get(MAX_PARTNERS - 1).is_some_and(stays_ahead) {
            return;
        }
        self.0.insert(self.0.partition_point(stays_ahead), (individual, link));
        self.0.truncate(MAX_PARTNERS);
    }
}

/// Of the individuals after one, those that may be of its family, and those that are related to it by themselves.
#[derive(Default)]
struct Partners {
    candidates: Nearest,
    related: Nearest,
}

struct Search<'a> {
    markers: &'a Markers,
    individuals: &'a [usize],
    panel: &'a [usize],
    /// By place in `individuals`, as are all indices below.
    profiles: Vec<Profile>,
    inflation: f64,
    /// The standard errors by which one pair among all must stand out.
    pair_z: f64,
}

/// The pairs of relatives among `individuals`, who are ascending, diploid and no copies of each other.
pub fn find(markers: &Markers, individuals: &[usize], monitor: &Monitor) -> Result<Vec<Related>> {
    let panel = reference::panel(individuals);
    let [mut lineup, of_panel] =
        [individuals, &panel].map(|some| Lineup::new(markers, some, markers.n_words()));
    let profile = |place: usize, row| Profile::of(row, panel.binary_search(&individuals[place]).ok());
    let profiles = lineup.with_each(&of_panel, profile, monitor)?;
    lineup.allow(profiles.iter().map(|profile| profile.mean_distance));
    let inflation = reference::inflation(markers, &panel).excess;
    let pair_z = critical_z(ln_choose(individuals.len(), 2).exp());
    let search = Search { markers, individuals, panel: &panel, profiles, inflation, pair_z };
    let reach = |i, partners: &Partners| search.reach(i, partners);
    let meet = |partners: &mut Partners, pair, counts| search.meet(partners, pair, counts);
    let mut pairs =
        lineup.with_later(reach, meet, |i, partners| search.pairs_around(i, partners), monitor)?.concat();
    pairs.sort_unstable();
    pairs.dedup();
    Ok(pairs.into_iter().map(|[i, j]| search.describe(i, j)).collect())
}

impl Profile {
    /// From its counts with each of the panel, and its own place there if it has one.
    fn of(mut row: Vec<Counts>, own_place: Option<usize>) -> Self {
        let mut kinships: Vec<f32> = row.iter().map(|counts| counts.kinship() as f32).collect();
        if let Some(place) = own_place {
            kinships[place] = f32::NAN;
            row.remove(place);
        }
        let squared: f64 = row.iter().map(Counts::squared).sum();
        let shared: f64 = row.iter().map(|counts| counts.shared).sum();
        let is_selfer =
            neighbours_kinship(kinships.iter().copied()).is_some_and(|kinship| kinship < MIN_MATE_KINSHIP);
        Self {
            is_selfer,
            parental_share: reference::parental_share(&row),
            mean_distance: squared / shared.max(1.0),
            kinships,
        }
    }
}

impl Search<'_> {
    fn link(&self, i: usize, j: usize) -> Links {
        self.link_from([i, j], self.markers.compare(self.individuals[i], self.individuals[j]))
    }

    #[inline(always)]
    fn link_from(&self, [i, j]: [usize; 2], counts: Counts) -> Links {
        let (a, b) = (&self.profiles[i], &self.profiles[j]);
        Links {
            pairs: 1.0,
            shared: counts.shared,
            squared: counts.squared(),
            heterozygous: counts.all_heterozygous(),
            parental: a.parental_share * counts.heterozygous[0] + b.parental_share * counts.heterozygous[1],
            variance: self.inflation * counts.variance,
            nearness: (a.mean_distance + b.mean_distance) * counts.shared - counts.squared(),
        }
    }

    fn describe(&self, i: usize, j: usize) -> Related {
        let pair = [i, j].map(|place| self.individuals[place]);
        let link = self.link(i, j);
        let is_hybrid = link.parental < MAX_HYBRID_SHARE * link.heterozygous;
        let king = self.markers.compare(pair[0], pair[1]).king().filter(|_| !is_hybrid);
        (pair, king.or(Some(link.kinship())))
    }

    /// Beyond it, an individual is neither of the second degree nor nearer to `i` than its last candidate.
    /// In a large sample, nearly all are.
    fn reach(&self, i: usize, partners: &Partners) -> Reach {
        partners.candidates.0.get(MAX_PARTNERS - 1).map_or(Reach::ALL, |(_, last)| Reach {
            per_marker: self.profiles[i].mean_distance - last.mean_nearness(),
            per_heterozygote: 1.0 - 2.0 * MIN_SECOND_DEGREE,
        })
    }

    /// Offers the second of a pair to the first one's partners.
    fn meet(&self, partners: &mut Partners, pair: [usize; 2], counts: Counts) {
        let link = self.link_from(pair, counts);
        let error = link.pair_error();
        if link.kinship() > -MAX_SHORTFALL_Z * error {
            partners.candidates.offer(pair[1], link);
            if self.stands_out(&pair, &link, self.pair_z * error) {
                partners.related.offer(pair[1], link);
            }
        }
    }

    /// The later individuals that are related to `i`, and the pairs of the family that grows from it.
    fn pairs_around(&self, i: usize, Partners { candidates, related }: Partners) -> Vec<[usize; 2]> {
        let mut pairs: Vec<_> = related.0.iter().map(|&(j, _)| [i, j]).collect();
        pairs.extend(self.pairs_within(&self.grow_family(i, candidates.0)));
        pairs
    }

    /// Adds the nearest candidate to `seed` again and again, and returns the largest group that was a family.
    /// Each candidate comes with its links to the members.
    fn grow_family(&self, seed: usize, mut candidates: Vec<(usize, Links)>) -> Vec<usize> {
        let nearest = |candidates: &[(usize, Links)]| {
            let nearness = |place: usize| candidates[place].1.mean_nearness();
            (0..candidates.len()).max_by(|&a, &b| nearness(a).total_cmp(&nearness(b)))
        };
        let (mut members, mut within, mut size) = (vec![seed], Links::default(), 0);
        while let Some(place) = nearest(&candidates) {
            let (newcomer, joining) = candidates.swap_remove(place);
            members.push(newcomer);
            within = within + joining;
            if within.kinship() + mean_error(&within, members.len()) < THIRD_DEGREE {
                break;
            }
            for (candidate, links) in &mut candidates {
                *links = *links + self.link(newcomer, *candidate);
            }
            let next = nearest(&candidates).map(|place| &candidates[place].1);
            if belongs(&joining, &within) && self.is_family(&members, &within, next) {
                size = members.len();
            }
        }
        members.truncate(size);
        members
    }

    /// `next` links the members to the nearest individual outside them.
    fn is_family(&self, members: &[usize], within: &Links, next: Option<&Links>) -> bool {
        let n = self.individuals.len();
        let pair_error = within.pair_error();
        // Picking the nearest of all such groups raises their covariance by at most this much. It is a sum of
        // squares over about 1 / pair_error² loci, whose tail Laurent & Massart (2000) bound.
        let surprise = ln_choose(n, members.len()) - FALSE_ALARMS.ln();
        let covariance_error = pair_error / (3.0 * within.pairs).sqrt();
        let selection = covariance_error * (2.0 * surprise).sqrt() * (1.0 + pair_error * surprise.sqrt());
        // A group that stands further apart than that was not picked by chance, and there are few such.
        let is_distinct = next.is_some_and(|next| within.lead_over(next) > selection);
        let error = mean_error(within, members.len());
        let noise = if is_distinct {
            critical_z((n / members.len()) as f64) * error
        } else {
            // Chance can lift distant relatives to the second degree, but hardly to the first.
            let as_full_sibs = MIN_FIRST_DEGREE.max(MIN_FAMILY_Z * error + selection);
            as_full_sibs.min(critical_z(n as f64) * error + selection)
        };
        self.stands_out(members, within, noise)
    }

    /// Whether the members are related beyond `noise`, and more than they are to the rest of their population.
    fn stands_out(&self, members: &[usize], within: &Links, noise: f64) -> bool {
        within.kinship() > noise.max(MIN_SECOND_DEGREE) && self.leads_the_rest(members, within, noise)
    }

    /// Without any rest, a family cannot be told from a population with fixed heterozygous loci.
    fn leads_the_rest(&self, members: &[usize], within: &Links, noise: f64) -> bool {
        let kinship = 0.5 - 0.5 * within.squared / within.heterozygous;
        // Fixed heterozygous loci move every kinship towards one half, and so narrow each degree.
        let lead_over =
            |background: f64| kinship - background - noise.max(MIN_SECOND_DEGREE * (1.0 - 2.0 * background));
        let mut mates = self.mates(members, within.pair_error());
        let Some(usual) = median(mates.iter().map(|mate| mate.1)) else {
            return self.is_among_selfers(members[0]) && lead_over(0.0) > 0.0;
        };
        // No drift could give a population so long a lead.
        if lead_over(usual) > DRIFT * usual.max(0.0) {
            return true;
        }

        // The rest are those who are nearer the background than the members. If most are as close as the
        // members, the family may outnumber the rest, whose kinship is then zero.
        let floor = if lead_over(usual) > 0.0 { usual } else { 0.0 };
        mates.retain(|mate| mate.1 < f64::midpoint(floor, kinship));
        let Some(background) = median(mates.iter().map(|mate| mate.1)) else { return false };
        let rest: Vec<usize> = mates.iter().map(|mate| mate.0).collect();
        let lead = lead_over(background);
        lead > 0.0
            && self
                .isolation(members, &rest)
                .is_some_and(|isolation| lead > isolation && lead > DRIFT * isolation.min(background))
    }

    /// The others of the panel who may be of the members' population: each one's place there, and its mean
    /// kinship with the members.
    fn mates(&self, members: &[usize], pair_error: f64) -> Vec<(usize, f64)> {
        let mut sums = vec![(0.0, 0.0); self.panel.len()];
        for &member in members {
            for (sum, &kinship) in sums.iter_mut().zip(&self.profiles[member].kinships) {
                if kinship.is_finite() {
                    *sum = (sum.0 + f64::from(kinship), sum.1 + 1.0);
                }
            }
        }
        for &member in members {
            if let Ok(place) = self.panel.binary_search(&self.individuals[member]) {
                sums[place] = (f64::NAN, 1.0);
            }
        }
        let means = sums.iter().map(|(sum, count)| sum / count).enumerate();
        means.filter(|&(_, kinship)| kinship > MIN_MATE_KINSHIP - pair_error).collect()
    }

    /// By how much the members' kinship with their neighbours among `rest` differs from that of the rest's own
    /// individuals. It is zero for a family of their population. `rest` has places in the panel.
    fn isolation(&self, members: &[usize], rest: &[usize]) -> Option<f64> {
        let with_neighbour =
            |i: usize| neighbours_kinship(rest.iter().map(|&place| self.profiles[i].kinships[place]));
        let own = reference::spaced(members, MAX_PROBES).into_iter().filter_map(with_neighbour);
        let probes = reference::spaced(rest, MAX_PROBES).into_iter();
        let theirs = probes
            .filter_map(|place| with_neighbour(self.individuals.binary_search(&self.panel[place]).ok()?));
        Some((median(own)? - median(theirs)?).abs())
    }

    /// Whether an outbred individual's population is in the panel, but too inbred for KING to show it.
    fn is_among_selfers(&self, i: usize) -> bool {
        let is_mate = |&k: &usize| {
            let counts = self.markers.compare(self.individuals[i], k);
            let [own, other] = counts.heterozygous;
            // Each heterozygous call that inbreeding took from the other adds one to their distance.
            0.5 - (counts.squared() - (own - other)) / (4.0 * own) > MIN_MATE_KINSHIP
        };
        let is_selfer =
            |k: &&usize| self.individuals.binary_search(k).is_ok_and(|place| self.profiles[place].is_selfer);
        self.panel.iter().filter(is_selfer).any(is_mate)
    }

    /// The pairs of a family that may be of the second degree, without those who joined it by chance.
    fn pairs_within(&self, family: &[usize]) -> Vec<[usize; 2]> {
        let (mut pairs, mut within) = (Vec::new(), Links::default());
        let mut ties = vec![Links::default(); family.len()];
        for a in 0..family.len() {
            for b in a + 1..family.len() {
                let link = self.link(family[a], family[b]);
                within = within + link;
                ties[a] = ties[a] + link;
                ties[b] = ties[b] + link;
                if link.kinship() > MIN_SECOND_DEGREE.min(SECOND_DEGREE - MAX_SHORTFALL_Z * link.pair_error())
                {
                    pairs.push([a, b]);
                }
            }
        }
        pairs.retain(|pair| pair.iter().all(|&place| belongs(&ties[place], &within)));
        pairs.iter().map(|&[a, b]| [family[a].min(family[b]), family[a].max(family[b])]).collect()
    }
}

/// The third highest of an individual's kinships, since the first two may be with its parents.
fn neighbours_kinship(kinships: impl Iterator<Item = f32>) -> Option<f64> {
    let mut known: Vec<f32> = kinships.filter(|kinship| kinship.is_finite()).collect();
    (known.len() > 2).then(|| f64::from(*known.select_nth_unstable_by(2, |a, b| b.total_cmp(a)).1))
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// Whether an individual with these `ties` to a family is nearer the second degree than no kinship, both by
/// its own kinship and by how far its covariance falls short of the family's.
fn belongs(ties: &Links, family: &Links) -> bool {
    // Where noise allows, half sibs belong to a family of full sibs. Otherwise half of its kinship is needed.
    let needed = THIRD_DEGREE.max(f64::min(3.0 * ties.pair_error(), 0.5 * family.kinship()));
    ties.kinship() > needed && family.kinship() - family.lead_over(ties) > needed
}

/// The standard error of the mean kinship within a group. Of a pair's variance, a third is its covariance's
/// and a third comes from each one's chance homozygosity, which all pairs with that individual share.
fn mean_error(within: &Links, size: usize) -> f64 {
    within.pair_error() * ((4.0 / size as f64 + 1.0 / within.pairs) / 3.0).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_are_the_head_of_a_stable_sort() {
        for n in [0, 5, MAX_PARTNERS, 500] {
            let nearness = |individual: usize| (individual * 7 % 23) as f64 - 11.0;
            let mut nearest = Nearest::default();
            for j in 0..n {
                nearest.offer(j, Links { nearness: nearness(j), shared: 1.0, ..Links::default() });
            }
            let mut expected: Vec<usize> = (0..n).collect();
            expected.sort_by(|&a, &b| nearness(b).total_cmp(&nearness(a)));
            expected.truncate(MAX_PARTNERS);
            assert_eq!(nearest.0.iter().map(|&(j, _)| j).collect::<Vec<_>>(), expected);
        }
    }
}
