//! The marginal likelihood of K clusters without admixture, whose frequencies are correlated.
//!
//! A short Gibbs run fits the drift and each individual's probabilities of membership. Annealed
//! importance sampling (Neal 2001) from those then sums over all assignments. A variational bound
//! alone is 10 to 25 units too low where membership is uncertain, which is where the choice is close.

use super::clusters::Clusters;
use super::copies::Copies;
use super::drift::Counts;
use crate::random::{Stream, pick};
use crate::simd::Choice;
use crate::special::{ln_rising, softmax};
use crate::{Monitor, Result};

/// Where (1 - F) / F starts: at a drift of F = 0.1.
const FIRST_WEIGHT: f64 = 9.0;
// The next four set the length of the run. They trade time against Monte Carlo error.
/// Updates of the drift. The second half of the rounds estimates the probabilities of membership.
const ROUNDS: usize = 8;
/// Gibbs sweeps after each update.
const SWEEPS_IN_ROUND: usize = 4;
/// Steps of one annealing, from those probabilities to the posterior.
const TEMPERATURES: usize = 50;
/// Annealings whose estimates are averaged.
const ANNEALINGS: usize = 3;
/// Membership counts as settled when the expected number of individuals in doubt is below this.
const MAX_DOUBT: f64 = 0.5;
/// Added to every probability of membership, so that annealing can reach every assignment.
const MIN_MEMBERSHIP: f64 = 1e-4;
/// Above this log Bayes factor, a cluster is taken for a blend of the others. It is a judgement:
/// odds of 3,000 to 1, since a false alarm would end the count of clusters.
const BLEND_ODDS: f64 = 8.0;

/// What the calls say about one K.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// The log marginal likelihood, without the multinomial constant. `None` if a cluster is a blend
    /// of the others, as admixed individuals are: the model then does not describe the data.
    pub log_evidence: Option<f64>,
    /// Each individual's likeliest cluster.
    pub labels: Vec<usize>,
}

pub struct Mixture<'a, L: Choice> {
    pub clusters: Clusters<'a, L>,
    /// The likelihood is raised to this power.
    pub power: f64,
    /// Shares are either equal, as in STRUCTURE, or uniform on the simplex.
    pub is_even: bool,
}

pub fn weigh<L: Choice>(
    simd: L,
    copies: &Copies,
    (k, start): (usize, &[usize]),
    power: f64,
    random: &mut Stream,
    monitor: &Monitor,
) -> Result<Evidence> {
    let (n, mut weight) = (start.len(), FIRST_WEIGHT);
    let mut mixture =
        Mixture { clusters: Clusters::new(simd, copies, Vec::new(), start, k), power, is_even: true };
    if k == 1 {
        let log_evidence = Some(power * Counts::of(&mixture.clusters).evidence(1e12));
        return Ok(Evidence { log_evidence, labels: start.to_vec() });
    }
    let (mut membership, mut occam) = (vec![MIN_MEMBERSHIP; n * k], 0.0);
    for round in 0..ROUNDS {
        let counts = Counts::of(&mixture.clusters);
        weight = counts.improve(weight);
        mixture.clusters.prior = counts.prior(weight);
        if round == ROUNDS / 4 && counts.blend_odds(weight) * power > 4.0 * BLEND_ODDS {
            return Ok(Evidence { log_evidence: None, labels: mixture.clusters.assignment() });
        }
        // What holding the ancestor at its mean overlooks.
        occam = if round + 1 == ROUNDS {
            power * (counts.evidence(weight) - mixture.clusters.score())
        } else {
            0.0
        };
        mixture.is_even = round == 0 || mixture.ln_prior(true) > mixture.ln_prior(false);
        for _ in 0..SWEEPS_IN_ROUND {
            mixture.sweep(None, (round >= ROUNDS / 2).then_some(&mut membership), random, monitor)?;
        }
    }
    let mut doubt = 0.0;
    for row in membership.chunks_mut(k) {
        let total: f64 = row.iter().sum();
        doubt += 1.0 - row.iter().fold(0.0, |most, &share| share.max(most)) / total;
        row.iter_mut().for_each(|share| *share = (*share / total).ln());
    }
    let likeliest =
        |row: &[f64]| (0..k).fold(0, |best, next| if row[next] > row[best] { next } else { best });
    let labels = membership.chunks(k).map(likeliest).collect();
    let mut evidence = Evidence { log_evidence: None, labels };
    if Counts::of(&mixture.clusters).blend_odds(weight) * power <= BLEND_ODDS {
        let (runs, temperatures) = if doubt < MAX_DOUBT { (1, 2) } else { (ANNEALINGS, TEMPERATURES) };
        let anneal = |_| mixture.anneal(&membership, temperatures, random, monitor);
        let mut estimates = (0..runs).map(anneal).collect::<Result<Vec<_>>>()?;
        evidence.log_evidence =
            Some(occam + softmax(&mut estimates) - (runs as f64).ln() + ln_relabellings(&membership, k));
    }
    Ok(evidence)
}

impl<L: Choice> Mixture<'_, L> {
    fn ln_prior(&self, is_even: bool) -> f64 {
        let (n, sizes) = (self.clusters.labels.len() as f64, &self.clusters.sizes);
        if is_even {
            return -n * (sizes.len() as f64).ln();
        }
        sizes.iter().map(|&size| ln_rising(1.0, size as f64)).sum::<f64>() - ln_rising(sizes.len() as f64, n)
    }

    /// A Gibbs sweep over the posterior, or over a geometric mean of it and a reference, which is
    /// log-probabilities of membership. Returns the change in the log of their ratio, and adds
    /// each individual's conditional probabilities to `membership`.
    fn sweep(
        &mut self,
        blend: Option<(&[f64], f64)>,
        mut membership: Option<&mut Vec<f64>>,
        random: &mut Stream,
        monitor: &Monitor,
    ) -> Result<f64> {
        monitor.check()?;
        let (clusters, mut change) = (&mut self.clusters, 0.0);
        let (k, mut ratios, mut weights) = (clusters.sizes.len(), Vec::new(), Vec::new());
        for individual in 0..clusters.labels.len() {
            clusters.predict(individual, &mut ratios);
            weights.clear();
            for (cluster, ratio) in ratios.iter_mut().enumerate() {
                let (reference, heat) =
                    blend.map_or((0.0, 1.0), |(logs, heat)| (logs[individual * k + cluster], heat));
                let share =
                    if self.is_even { 0.0 } else { (clusters.others(cluster, individual) as f64).ln_1p() };
                *ratio = self.power * *ratio + share - reference;
                weights.push(reference + heat * *ratio);
            }
            softmax(&mut weights);
            if let Some(membership) = &mut membership {
                membership[individual * k..]
                    .iter_mut()
                    .zip(&weights)
                    .for_each(|(sum, weight)| *sum += weight);
            }
            let label = pick(weights.iter().copied(), random);
            change += clusters.labels[individual].map_or(0.0, |old| ratios[label] - ratios[old]);
            clusters.place(individual, Some(label));
        }
        Ok(change)
    }

    /// The logarithm of an unbiased estimate of the sum over the assignments near the reference.
    pub fn anneal(
        &mut self,
        reference: &[f64],
        temperatures: usize,
        random: &mut Stream,
        monitor: &Monitor,
    ) -> Result<f64> {
        let (mut ratio, mut estimate) = (0.0, 0.0);
        for (individual, logs) in reference.chunks(self.clusters.sizes.len()).enumerate() {
            let label = pick(logs.iter().map(|log| log.exp()), random);
            self.clusters.place(individual, Some(label));
            ratio -= logs[label];
        }
        ratio += self.power * self.clusters.score() + self.ln_prior(self.is_even);
        for step in 0..temperatures {
            if step > 0 {
                ratio +=
                    self.sweep(Some((reference, step as f64 / temperatures as f64)), None, random, monitor)?;
            }
            estimate += ratio / temperatures as f64;
        }
        Ok(estimate)
    }
}

/// ln K!, less the relabellings that annealing reaches by itself, which swap look-alike clusters.
fn ln_relabellings(reference: &[f64], k: usize) -> f64 {
    let cost = |a: usize, b: usize| -> f64 {
        reference.chunks(k).map(|logs| (logs[a].exp() - logs[b].exp()) * (logs[a] - logs[b])).sum()
    };
    (0..k).map(|b| ((b + 1) as f64 / (0..=b).map(|a| (-cost(a, b) / 2.0).exp()).sum::<f64>()).ln()).sum()
}
