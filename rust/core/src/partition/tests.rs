//! The partition models against plain definitions, enumeration, and their own priors.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;

use super::evidence::Mixture;
use super::*;
use crate::data::GenotypesBuilder;
use crate::random::pick;
use crate::series::{mean, standard_error};
use crate::simd::{Choice, Isa, Scalar};
use crate::special::softmax;

type Plain<'a> = Clusters<'a, Scalar<f32>>;

/// Each locus's number of alleles, and each individual's copies at it.
struct Data(Vec<(usize, Vec<Vec<usize>>)>);

impl Data {
    /// Draws calls from the model: each cluster has a Polya urn at each locus.
    fn draw(
        labels: &[usize],
        n_alleles: &[usize],
        ploidy: impl Fn(usize, usize) -> usize,
        pseudocount: f64,
        random: &mut Stream,
    ) -> Self {
        let locus = |(locus, &n_alleles): (usize, &usize)| {
            let mut urns = BTreeMap::new();
            let call = |(individual, label)| {
                let urn = urns.entry(label).or_insert_with(|| vec![pseudocount; n_alleles]);
                let copy = |_| {
                    let allele = pick(urn.iter().copied(), random);
                    urn[allele] += 1.0;
                    allele
                };
                (0..ploidy(individual, locus)).map(copy).collect()
            };
            (n_alleles, labels.iter().enumerate().map(call).collect())
        };
        Self(n_alleles.iter().enumerate().map(locus).collect())
    }

    /// Calls that are missing, haploid, diploid and polyploid, at loci of two to four alleles.
    fn mixed(labels: &[usize], n_loci: usize, seed: u64) -> Self {
        let n_alleles: Vec<usize> = (0..n_loci).map(|locus| 2 + locus % 3).collect();
        let ploidy = |individual: usize, locus: usize| [2, 1, 4, 2, 0, 3, 2][(individual + 3 * locus) % 7];
        Self::draw(labels, &n_alleles, ploidy, 0.7, &mut Stream::seed_from_u64(seed))
    }

    fn genotypes(&self) -> Genotypes {
        let n = self.0[0].1.len();
        let mut builder = GenotypesBuilder::new(n).unwrap();
        for (n_alleles, calls) in &self.0 {
            let mut counts = vec![0; n_alleles * n];
            for (individual, call) in calls.iter().enumerate() {
                call.iter().for_each(|allele| counts[allele * n + individual] += 1);
            }
            builder.push_counts(&counts);
        }
        builder.finish()
    }

    fn copies(&self) -> Copies {
        Copies::new(&self.genotypes(), &Monitor::default()).unwrap()
    }

    /// The log-probability of one cluster's calls, copy by copy, from a locus's pseudo-count per allele.
    fn marginal(&self, members: &[usize], pseudocount: impl Fn(usize) -> f64) -> f64 {
        let mut total = 0.0;
        for (n_alleles, calls) in &self.0 {
            let mut urn = vec![pseudocount(*n_alleles); *n_alleles];
            for &allele in members.iter().flat_map(|&member| &calls[member]) {
                total += (urn[allele] / urn.iter().sum::<f64>()).ln();
                urn[allele] += 1.0;
            }
        }
        total
    }

    fn score(&self, labels: &[usize], pseudocount: impl Fn(usize) -> f64) -> f64 {
        groups(labels).iter().map(|members| self.marginal(members, &pseudocount)).sum()
    }
}

fn plain<'a>(copies: &'a Copies, labels: &[usize], k: usize) -> Plain<'a> {
    Clusters::new(Scalar::default(), copies, copies.prior(|_, _| 1.0), labels, k)
}

/// The members of each cluster, in order of their first members.
fn groups(labels: &[usize]) -> Vec<Vec<usize>> {
    let firsts = (0..labels.len()).filter(|&i| !labels[..i].contains(&labels[i]));
    firsts.map(|i| (i..labels.len()).filter(|&j| labels[j] == labels[i]).collect()).collect()
}

/// The same partition, with labels in order of first use.
fn canonical(labels: &[usize]) -> Vec<usize> {
    let groups = groups(labels);
    (0..labels.len()).flat_map(|i| groups.iter().position(|members| members.contains(&i))).collect()
}

fn assignments(n: usize, k: usize) -> Vec<Vec<usize>> {
    let digits = |code: usize| (0..n as u32).map(|place| code / k.pow(place) % k).collect();
    (0..k.pow(n as u32)).map(digits).collect()
}

/// The partitions into at most `k` clusters.
fn partitions(n: usize, k: usize) -> Vec<Vec<usize>> {
    assignments(n, k).into_iter().filter(|labels| *labels == canonical(labels)).collect()
}

fn ln_factorial(n: usize) -> f64 {
    (1..=n).map(|factor| (factor as f64).ln()).sum()
}

/// The Chinese restaurant's prior, up to a factor that depends on the concentration alone.
fn ln_restaurant(labels: &[usize], concentration: f64) -> f64 {
    groups(labels).iter().map(|members| concentration.ln() + ln_factorial(members.len() - 1)).sum()
}

/// A triangle, a tail, and an individual without neighbours.
const EDGES: [(usize, usize); 4] = [(0, 1), (1, 2), (0, 2), (2, 3)];

fn neighbours() -> Vec<Vec<usize>> {
    let of = |i| EDGES.iter().filter(|&&(a, b)| a == i || b == i).map(|(a, b)| a + b - i).collect();
    (0..5).map(of).collect()
}

fn agreeing(labels: &[usize]) -> f64 {
    EDGES.iter().filter(|&&(a, b)| labels[a] == labels[b]).count() as f64
}

fn expectation(
    states: &[Vec<usize>],
    ln_weight: impl Fn(&[usize]) -> f64,
    value: impl Fn(&[usize]) -> f64,
) -> f64 {
    let mut shares: Vec<f64> = states.iter().map(|state| ln_weight(state)).collect();
    softmax(&mut shares);
    states.iter().zip(shares).map(|(state, share)| share * value(state)).sum()
}

#[track_caller]
fn assert_mean(series: impl IntoIterator<Item = f64>, expected: f64) {
    let series: Vec<f64> = series.into_iter().collect();
    let (found, error) = (mean(&series), standard_error(&series));
    assert!((found - expected).abs() < 4.0 * error, "{found} +- {error}, not {expected}");
    assert!(error < 0.02 * expected, "an error of {error} proves little about {expected}");
}

/// Asserts that a chain visits each state as often as its weight says.
#[track_caller]
fn assert_visits(
    states: &[Vec<usize>],
    ln_weight: impl Fn(&[usize]) -> f64,
    mut step: impl FnMut() -> Vec<usize>,
) {
    const STEPS: usize = 100_000;
    let (mut visits, mut shares) = (BTreeMap::new(), states.iter().map(|s| ln_weight(s)).collect::<Vec<_>>());
    softmax(&mut shares);
    (0..STEPS).for_each(|_| *visits.entry(step()).or_insert(0.0) += 1.0);
    for (state, share) in states.iter().zip(shares) {
        let (found, expected) = (visits.get(state).copied().unwrap_or(0.0), share * STEPS as f64);
        // Autocorrelation widens the Poisson error a little.
        assert!(
            (found - expected).abs() < 6.0 * (expected + 1.0).sqrt(),
            "{state:?}: {found}, not {expected}"
        );
    }
}

fn check_clusters<L: Choice>(simd: L, data: &Data, labels: &[usize], k: usize, pseudocount: f64) {
    let copies = data.copies();
    let mut clusters = Clusters::new(simd, &copies, copies.prior(|_, _| pseudocount), labels, k);
    // Within a vector, between vectors, to where it already is, and out of every cluster.
    for (individual, label) in [(0, Some(1)), (1, Some(k - 2)), (2, Some(labels[2])), (3, None)] {
        clusters.place(individual, label);
    }
    let exact = |members: &[usize]| data.marginal(members, |_| pseudocount);
    let is_close = |found: f64, expected: f64| (found - expected).abs() < 1e-4 + 2e-6 * expected.abs();
    let mut fits = Vec::new();
    for individual in 0..labels.len() {
        clusters.predict(individual, &mut fits);
        assert_eq!(fits.len(), k);
        for (cluster, &fit) in fits.iter().enumerate() {
            let mut trial = clusters.clone();
            trial.place(individual, None);
            let (without, others) = (trial.marginal(&[cluster]), trial.members(cluster));
            trial.place(individual, Some(cluster));
            let expected = exact(&trial.members(cluster)) - exact(&others);
            assert!(is_close(without, exact(&others)), "{without}");
            assert!(is_close(fit, expected), "{fit}, not {expected}");
            assert!(is_close(fit, trial.marginal(&[cluster]) - without), "{fit}");
        }
    }
    let union = [clusters.members(1), clusters.members(k - 2)].concat();
    assert!(is_close(clusters.marginal(&[1, k - 2]), exact(&union)));
    assert!(is_close(clusters.score(), (0..k).map(|cluster| exact(&clusters.members(cluster))).sum()));
}

#[test]
fn predictions_and_marginals_match_their_definition() {
    // More clusters than any vector has lanes, and the last is empty.
    let labels: Vec<usize> = (0..30).map(|individual| individual % 18).collect();
    let data = Data::mixed(&labels, 22, 1);
    for isa in Isa::available() {
        for pseudocount in [1e-6, 0.5, 1e6] {
            with_lanes!(isa, f32, |simd| check_clusters(simd, &data, &labels, 19, pseudocount));
        }
    }
}

#[test]
fn predictions_do_not_underflow_over_many_loci() {
    let labels = [0, 1, 2, 0, 1];
    let data = Data::mixed(&labels, 3000, 2);
    for isa in Isa::available() {
        with_lanes!(isa, f32, |simd| check_clusters(simd, &data, &labels, 4, 1.0));
    }
}

fn check_move(step: impl Fn(&mut Process<Scalar<f32>>, &mut Stream)) {
    let (data, states) = (Data::mixed(&[0, 0, 0, 1, 1], 3, 3), partitions(5, 5));
    assert_eq!(states.len(), 52);
    let (copies, mut random) = (data.copies(), Stream::seed_from_u64(4));
    let mut process = Process { clusters: plain(&copies, &[0; 5], 1), concentration: 0.7, is_fixed: true };
    assert_visits(
        &states,
        |labels| ln_restaurant(labels, 0.7) + data.score(labels, |_| 1.0),
        || {
            step(&mut process, &mut random);
            canonical(&process.clusters.assignment())
        },
    );
}

#[test]
fn reassignment_alone_has_the_exact_posterior() {
    check_move(|process, random| process.reassign(random, &Monitor::default()).unwrap());
}

#[test]
fn splits_and_merges_alone_have_the_exact_posterior() {
    check_move(|process, random| (0..6).for_each(|_| process.split_or_merge(random)));
}

#[test]
fn the_potts_sweep_has_the_exact_posterior() {
    let (data, neighbours) = (Data::mixed(&[0, 0, 0, 1, 1], 2, 5), neighbours());
    let (copies, mut random) = (data.copies(), Stream::seed_from_u64(6));
    let (mut clusters, field) =
        (plain(&copies, &[0; 5], 3), Field { neighbours: &neighbours, interaction: 0.6 });
    assert_visits(
        &partitions(5, 3),
        // Of three labels, one cluster can take three, and two or three clusters six.
        |labels| {
            let relabellings = ln_factorial(3) - ln_factorial(3 - groups(labels).len());
            relabellings + 0.6 * agreeing(labels) + data.score(labels, |_| 1.0)
        },
        || {
            field.sweep(&mut clusters, &mut random, &Monitor::default()).unwrap();
            canonical(&clusters.assignment())
        },
    );
}

/// Alternates drawing calls given the labels with a step given the calls, so the labels should follow
/// their prior (Geweke 2004). Returns the labels after each step.
fn redrawn(k: usize, mut step: impl FnMut(Plain, &mut Stream) -> Vec<usize>) -> Vec<Vec<usize>> {
    let (mut labels, mut random) = (vec![0; 5], Stream::seed_from_u64(7));
    let round = |_| {
        let copies = Data::draw(&labels, &[2, 3], |i, locus| (i + locus) % 4, 1.0, &mut random).copies();
        labels = step(plain(&copies, &labels, k), &mut random);
        labels.clone()
    };
    (0..40_000).map(round).collect()
}

#[test]
fn the_process_and_its_concentration_keep_their_joint_prior() {
    let (mut concentration, mut concentrations) = (1.0, Vec::new());
    let draws = redrawn(5, |clusters, random| {
        let mut process = Process { clusters, concentration, is_fixed: false };
        process.run(1, random, &Monitor::default()).unwrap();
        concentration = process.concentration;
        concentrations.push(concentration);
        canonical(&process.clusters.assignment())
    });
    assert_mean(concentrations.iter().copied(), 1.0);
    assert_mean(concentrations.iter().map(|&theta| f64::from(theta < 0.5)), 1.0 - f64::exp(-0.5));
    let mut random = Stream::seed_from_u64(8);
    let prior: Vec<f64> = (0..1_000_000).map(|_| random.sample(Exp1)).collect();
    let over_prior = |value: fn(f64) -> f64| prior.iter().map(|&theta| value(theta)).sum::<f64>() / 1e6;
    assert_mean(
        draws.iter().map(|labels| groups(labels).len() as f64),
        over_prior(|theta| (0..5).map(|i| theta / (theta + f64::from(i))).sum()),
    );
    assert_mean(
        draws.iter().map(|labels| f64::from(labels[0] == labels[3])),
        over_prior(|theta| 1.0 / (1.0 + theta)),
    );
}

#[test]
fn the_field_keeps_its_prior() {
    let neighbours = neighbours();
    let field = Field { neighbours: &neighbours, interaction: 0.8 };
    let draws = redrawn(3, |mut clusters, random| {
        field.sweep(&mut clusters, random, &Monitor::default()).unwrap();
        clusters.assignment()
    });
    let statistics: [fn(&[usize]) -> f64; 3] =
        [agreeing, |labels| groups(labels).len() as f64, |labels| f64::from(labels[4] == labels[0])];
    for statistic in statistics {
        let expected = expectation(&assignments(5, 3), |labels| 0.8 * agreeing(labels), statistic);
        assert_mean(draws.iter().map(|labels| statistic(labels)), expected);
    }
}

#[test]
fn annealing_estimates_the_sum_over_assignments() {
    let (n, k, data) = (6, 3, Data::mixed(&[0, 0, 0, 1, 1, 2], 4, 9));
    let (copies, mut random) = (data.copies(), Stream::seed_from_u64(10));
    let reference: Vec<f64> = (0..n * k).map(|cell| [0.5f64, 0.3, 0.2][(cell + cell / k) % k].ln()).collect();
    for (is_even, power, temperatures) in [(true, 1.0, 12), (false, 1.0, 12), (false, 0.4, 2)] {
        let ln_prior = |labels: &[usize]| {
            let sizes: f64 = groups(labels).iter().map(|members| ln_factorial(members.len())).sum();
            let uneven = sizes + ln_factorial(k - 1) - ln_factorial(n + k - 1);
            if is_even { -(n as f64) * (k as f64).ln() } else { uneven }
        };
        let term = |labels: &Vec<usize>| ln_prior(labels) + power * data.score(labels, |_| 1.0);
        let exact = softmax(&mut assignments(n, k).iter().map(term).collect::<Vec<_>>());
        let mut mixture = Mixture { clusters: plain(&copies, &[0; 6], k), power, is_even };
        let estimate =
            |_| mixture.anneal(&reference, temperatures, &mut random, &Monitor::default()).unwrap();
        assert_mean((0..12_000).map(estimate).map(|estimate| (estimate - exact).exp()), 1.0);
    }
}

#[test]
fn the_search_finds_the_best_partition() {
    let (monitor, shared) = (Monitor::default(), |n_alleles: usize| 1.0 / n_alleles as f64);
    for most in [2, 4] {
        let states = partitions(8, most);
        // None of these starts knows the answer.
        let starts: Vec<Start> =
            (1..=most).map(|k| Start { k, labels: (0..8).map(|i| i % k).collect() }).collect();
        for seed in 0..12 {
            let data = Data::mixed(&[0, 0, 0, 1, 1, 1, 2, 2], 9, seed);
            let found =
                Partitioner::new(&data.genotypes(), &starts, seed, &monitor).unwrap().search().unwrap();
            for (labels, score) in &found {
                assert!(groups(labels).len() <= most && (score - data.score(labels, shared)).abs() < 1e-4);
            }
            let best = states.iter().map(|labels| data.score(labels, shared)).fold(f64::MIN, f64::max);
            assert!(found.iter().any(|(_, score)| *score > best - 0.02), "{most} {seed}: {found:?} {best}");
        }
    }
}

#[test]
fn starts_and_neighbours_that_do_not_fit_are_refused() {
    let (genotypes, monitor) = (Data::mixed(&[0; 5], 2, 11).genotypes(), Monitor::default());
    for labels in [vec![0; 4], vec![0, 0, 0, 0, 2]] {
        assert!(Partitioner::new(&genotypes, &[Start { k: 2, labels }], 1, &monitor).is_err());
    }
    let starts = [Start { k: 2, labels: vec![0; 5] }];
    let partitioner = Partitioner::new(&genotypes, &starts, 1, &monitor).unwrap();
    for neighbours in [vec![vec![]; 4], vec![vec![5]; 5]] {
        assert!(
            partitioner.regularise(1.0, Field { neighbours: &neighbours, interaction: 0.6 }, 10).is_err()
        );
    }
}
