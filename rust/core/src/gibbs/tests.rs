//! The sweep against its prior, the passes against their definitions, and the undoing of label switching.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::Gamma;

use super::chain::{Chain, set_cluster};
use super::frequencies::Ancestor;
use super::loci::Loci;
use super::mating::Mating;
use super::pass::{self, Parameters, SMALLEST};
use super::variates::Uniforms;
use super::{Draw, Inbreeding, Model, Posterior, Statistics, Summary, Unit};
use crate::random::{Stream, pick};
use crate::simd::{Choice, Scalar, Single, with_single};
use crate::special::softmax;
use crate::{Genotypes, GenotypesBuilder, Isa, Monitor};

/// In logarithms, as small shapes underflow.
fn dirichlet(shapes: impl Iterator<Item = f64>, random: &mut Stream) -> Vec<f64> {
    let mut draw = |shape: f64| {
        random.sample(Gamma::new(shape + 1.0, 1.0).unwrap()).ln() + random.random::<f64>().ln() / shape
    };
    let mut values: Vec<f64> = shapes.map(|shape| draw(shape.max(1e-200))).collect();
    softmax(&mut values);
    values
}

/// Loci x individuals x the alleles of the called copies.
type Calls = Vec<Vec<Vec<usize>>>;

fn store(calls: &Calls, n_alleles: &[usize]) -> Genotypes {
    let n = calls[0].len();
    let mut builder = GenotypesBuilder::new(n).unwrap();
    for (locus, n_alleles) in calls.iter().zip(n_alleles) {
        let mut counts = vec![0; n_alleles * n];
        for (i, call) in locus.iter().enumerate() {
            call.iter().for_each(|allele| counts[allele * n + i] += 1);
        }
        builder.push_counts(&counts);
    }
    builder.finish()
}

/// Geweke (2004): drawing data and sweeping in turn must leave the prior as it is.
///
/// One long run would hardly cross the prior of drift, so there are many short ones, each from an
/// exact draw. They are independent, which also makes the standard errors exact.
mod joint_distribution {
    use super::*;

    const N: usize = 3;
    const K: usize = 2;
    const ALLELES: [usize; 2] = [2, 3];
    const PLOIDIES: [[usize; N]; 2] = [[2, 2, 2], [2, 1, 0]];
    const RUNS: usize = 2000;
    const SWEEPS: usize = 15;

    type State<'a> = Chain<'a, Scalar<f32>>;

    fn flat(count: usize, random: &mut Stream) -> Vec<f64> {
        dirichlet(std::iter::repeat_n(1.0, count), random)
    }

    fn selfing_rate(chain: &State, mating: &Mating, i: usize) -> f64 {
        match mating.model.unit {
            Unit::Cluster => (0..K).map(|k| chain.q[i * K + k] * mating.rates[k]).sum(),
            Unit::Individual => mating.rates[i],
        }
    }

    fn coefficient(chain: &State, i: usize, cluster: usize) -> f64 {
        chain.mating.as_ref().map_or(0.0, |mating| match mating.model {
            Inbreeding { selfing: true, .. } => 1.0 - 0.5f64.powi(mating.generations[i] as i32 - 1),
            Inbreeding { unit: Unit::Cluster, .. } => mating.rates[cluster],
            Inbreeding { unit: Unit::Individual, .. } => mating.rates[i],
        })
    }

    fn draw_ln_drift(random: &mut Stream) -> f64 {
        let gamma = Gamma::new(1.04f64, 0.25).unwrap();
        let draw = || random.sample(gamma).ln() + random.random::<f64>().ln() / 0.04;
        std::iter::repeat_with(draw).find(|&value| value < 0.0).unwrap()
    }

    /// The priors are written out, and not taken from the sampler's constants.
    fn draw_prior(chain: &mut State, model: Model, random: &mut Stream) {
        chain.alpha = random.random_range(0.0..10.0);
        for q in chain.q.chunks_mut(K) {
            q.copy_from_slice(&dirichlet([chain.alpha; K].into_iter(), random));
            if !model.admixture {
                set_cluster(q, random.random_range(0..K));
            }
        }
        let ln_drift: Vec<f64> = (0..K).map(|_| draw_ln_drift(random)).collect();
        let ancestral = ALLELES.map(|count| flat(count, random));
        chain.p.clear();
        for e in &ancestral {
            let cluster = |ln_drift: &f64| match model.correlated {
                true => dirichlet(e.iter().map(|e| e * (-ln_drift).exp_m1().min(1e12)), random),
                false => flat(e.len(), random),
            };
            let p: Vec<_> = ln_drift.iter().map(cluster).collect();
            chain.p.extend((0..e.len()).flat_map(|a| p.iter().map(move |p| (p[a] as f32).max(SMALLEST))));
        }
        let frequencies = ancestral.concat().into_iter().map(|e| e as f32).collect();
        chain.ancestor = model.correlated.then_some(Ancestor { frequencies, ln_drift });
        chain.mating = chain.mating.take().map(|mut mating| {
            mating.rates.fill_with(|| random.random());
            for i in 0..mating.generations.len() {
                let rate = selfing_rate(chain, &mating, i);
                mating.generations[i] = (1..50).find(|_| random.random::<f64>() >= rate).unwrap_or(50);
            }
            mating
        });
    }

    fn draw_calls(chain: &State, random: &mut Stream) -> Calls {
        let mut call = |locus: usize, i: usize| {
            let p = &chain.p[K * ALLELES[..locus].iter().sum::<usize>()..][..K * ALLELES[locus]];
            let origins = [(); 2].map(|()| pick(chain.q[i * K..][..K].iter().copied(), random));
            let mut alleles = origins.map(|z| pick(p[z..].iter().step_by(K).map(|&p| p.into()), random));
            if origins[0] == origins[1] && random.random::<f64>() < coefficient(chain, i, origins[0]) {
                alleles[1] = alleles[0];
            }
            alleles[..PLOIDIES[locus][i]].to_vec()
        };
        (0..ALLELES.len()).map(|locus| (0..N).map(|i| call(locus, i)).collect()).collect()
    }

    /// Bounded functions of the state and the calls.
    fn observe(chain: &State, calls: &Calls) -> Vec<(&'static str, f64)> {
        let (q, p) =
            (|i: usize, k: usize| chain.q[i * K + k], |row: usize, k: usize| f64::from(chain.p[row * K + k]));
        let sum = |count: usize, term: &dyn Fn(usize) -> f64| (0..count).map(term).sum::<f64>();
        let fit = |i: usize, row: usize| sum(K, &|k| q(i, k) * p(row, k));
        let purity = sum(N, &|i| (q(i, 0) - q(i, 1)).powi(2));
        let homozygous = |i: usize| f64::from(calls[0][i][0] == calls[0][i][1]) - 0.7;
        let distance = sum(5, &|row| (p(row, 0) - p(row, 1)).abs());
        let mut found = vec![
            ("q", sum(N, &|i| q(i, 0))),
            ("purity", purity),
            ("shared ancestry", sum(N, &|i| sum(K, &|k| q(i, k) * q((i + 1) % N, k)))),
            ("alpha", chain.alpha),
            ("small alpha", (-chain.alpha).exp()),
            ("alpha and purity", chain.alpha * purity),
            ("SNP frequency", p(0, 0) + p(0, 1)),
            ("marker frequency", p(4, 0) + p(4, 1)),
            ("SNP diversity", sum(K, &|k| p(0, k) * p(1, k))),
            ("marker diversity", sum(3 * K, &|cell| p(2 + cell / K, cell % K).powi(2))),
            ("distance", distance),
            ("SNP fit", sum(N, &|i| fit(i, calls[0][i][0]) * fit(i, calls[0][i][1]))),
            ("diploid fit", fit(0, 2 + calls[1][0][0]) * fit(0, 2 + calls[1][0][1])),
            ("haploid fit", fit(1, 2 + calls[1][1][0])),
            (
                "ancestry and calls",
                sum(N, &|i| (q(i, 0) - 0.5) * (p(calls[0][i][0], 0) - p(calls[0][i][0], 1))),
            ),
            ("homozygotes", sum(N, &homozygous)),
        ];
        if let Some(Ancestor { frequencies, ln_drift }) = &chain.ancestor {
            let (e, drift) = (
                |row: usize| f64::from(frequencies[row]),
                |k: usize, power: f64| (power * ln_drift[k]).exp(),
            );
            found.extend([
                ("drift", sum(K, &|k| drift(k, 0.5))),
                ("tail of drift", sum(K, &|k| drift(k, 0.04))),
                ("ancestor", sum(5, &|row| e(row).powi(2))),
                ("ancestor and p", sum(5 * K, &|cell| (e(cell / K) - p(cell / K, cell % K)).abs())),
                ("ancestor and calls", sum(N, &|i| e(calls[0][i][0]))),
                ("drift and distance", distance * sum(K, &|k| (1.0 - drift(k, 0.5)).powi(8))),
            ]);
        }
        if let Some(mating) = &chain.mating {
            let (rate, own) = (
                |i| selfing_rate(chain, mating, i) - 0.5,
                |i| sum(K, &|k| q(i, k) * coefficient(chain, i, k)),
            );
            found.extend([
                ("rates", mating.rates.iter().sum()),
                ("spread of rates", mating.rates.iter().map(|rate| (rate - 0.5).powi(2)).sum()),
                ("own rate", sum(N, &|i| rate(i).powi(2))),
                ("rates and calls", sum(N, &|i| rate(i) * homozygous(i))),
                ("coefficients", sum(N, &own)),
                ("coefficients and rates", sum(N, &|i| (own(i) - 0.4) * rate(i))),
                ("coefficients and calls", sum(N, &|i| (own(i) - 0.4) * homozygous(i))),
                ("outcrossed", mating.generations.iter().filter(|&&g| g == 1).count() as f64),
                ("long selfed", mating.generations.iter().map(|&g| f64::from(g)).sum()),
            ]);
            if mating.model.unit == Unit::Cluster {
                let gap = mating.rates[0] - mating.rates[1];
                found.push(("ancestry and rates", sum(N, &|i| (q(i, 0) - 0.5) * gap * (own(i) - 0.4))));
            }
        }
        found
    }

    fn check(model: Model) {
        let (monitor, random) = (Monitor::default(), &mut Stream::seed_from_u64(1));
        let first = store(&vec![vec![vec![0, 1]; N]; 2], &ALLELES);
        let (loci, own) = (Loci::new(&first, &monitor).unwrap(), Stream::seed_from_u64(2));
        let mut chain = Chain::new(Scalar::default(), &loci, model, &[0.5; N * K], own, &monitor).unwrap();
        // For each function, the sum and the sum of squares of its mean in a run less that in the prior.
        let mut sums: Vec<(&str, f64, f64)> = Vec::new();
        for _ in 0..RUNS {
            let mut gaps = Vec::new();
            let mut add = |values: Vec<(&'static str, f64)>, sign: f64| {
                gaps.resize(values.len(), ("", 0.0));
                gaps.iter_mut()
                    .zip(values)
                    .for_each(|(gap, (name, value))| *gap = (name, gap.1 + sign * value));
            };
            for _ in 0..SWEEPS {
                draw_prior(&mut chain, model, random);
                add(observe(&chain, &draw_calls(&chain, random)), -1.0);
            }
            for _ in 0..SWEEPS {
                let calls = draw_calls(&chain, random);
                chain.sweep(&Loci::new(&store(&calls, &ALLELES), &monitor).unwrap()).unwrap();
                add(observe(&chain, &calls), 1.0);
            }
            sums.resize(gaps.len(), ("", 0.0, 0.0));
            sums.iter_mut()
                .zip(gaps)
                .for_each(|(sum, (name, gap))| *sum = (name, sum.1 + gap, sum.2 + gap * gap));
        }
        for (name, sum, squares) in sums {
            // An exact sampler passes all 600 or so of these in 99.5% of seeds.
            assert!(
                sum.abs() <= 4.5 * squares.sqrt(),
                "{name} has z = {:.1} in {model:?}",
                sum / squares.sqrt()
            );
        }
    }

    /// With as few copies as above nearly all come afresh from the ancestor, so repeats need more.
    #[test]
    fn holds_for_the_ancestor_of_large_clusters() {
        let (monitor, random) = (Monitor::default(), &mut Stream::seed_from_u64(1));
        let genotypes = store(&vec![vec![vec![0, 1]]; 4], &[3; 4]);
        let (loci, mut uniforms) = (Loci::new(&genotypes, &monitor).unwrap(), Uniforms::new(random));
        let observe = |Ancestor { frequencies, ln_drift }: &Ancestor| {
            let purity = frequencies.iter().map(|&e| f64::from(e * e)).sum::<f64>() - 2.0;
            let drift = ln_drift.iter().map(|f| (f / 2.0).exp()).sum::<f64>();
            [purity, drift, drift * drift, purity * drift]
        };
        let mut sums = [(0.0, 0.0); 4];
        for _ in 0..10 * RUNS {
            let frequencies = (0..4).flat_map(|_| flat(3, random)).map(|e| e as f32).collect();
            let mut ancestor =
                Ancestor { frequencies, ln_drift: (0..K).map(|_| draw_ln_drift(random)).collect() };
            let (before, mut copies) = (observe(&ancestor), [0; 12 * K]);
            for (rows, k) in loci.rows().flat_map(|rows| (0..K).map(move |k| (rows.clone(), k))) {
                let weight = (-ancestor.ln_drift[k]).exp_m1().min(1e12);
                let p =
                    dirichlet(rows.clone().map(|row| weight * f64::from(ancestor.frequencies[row])), random);
                (0..40).for_each(|_| copies[(rows.start + pick(p.iter().copied(), random)) * K + k] += 1);
            }
            ancestor.update(Scalar::<f32>::default(), &loci, &copies, &mut uniforms, random);
            for ((sum, after), before) in sums.iter_mut().zip(observe(&ancestor)).zip(before) {
                *sum = (sum.0 + after - before, sum.1 + (after - before).powi(2));
            }
        }
        let scores = sums.map(|(sum, squares)| sum / f64::sqrt(squares));
        assert!(scores.iter().all(|z| z.abs() < 4.0), "the ancestor has z = {scores:.1?}");
    }

    fn check_all(inbreeding: Option<Inbreeding>) {
        for (admixture, correlated) in [(true, false), (false, false), (true, true), (false, true)] {
            check(Model { admixture, correlated, inbreeding });
        }
    }

    #[test]
    fn holds_without_inbreeding() {
        check_all(None);
    }

    #[test]
    fn holds_with_coefficients_by_cluster() {
        check_all(Some(Inbreeding { selfing: false, unit: Unit::Cluster }));
    }

    #[test]
    fn holds_with_coefficients_by_individual() {
        check_all(Some(Inbreeding { selfing: false, unit: Unit::Individual }));
    }

    #[test]
    fn holds_with_selfing_by_cluster() {
        check_all(Some(Inbreeding { selfing: true, unit: Unit::Cluster }));
    }

    #[test]
    fn holds_with_selfing_by_individual() {
        check_all(Some(Inbreeding { selfing: true, unit: Unit::Individual }));
    }
}

mod passes {
    use super::*;

    /// Individuals and K, chosen to straddle vectors, words, blocks, tables and the unrolled loops.
    const SHAPES: [(usize, usize); 11] =
        [(1, 1), (3, 2), (17, 3), (16, 4), (33, 5), (7, 6), (9, 7), (65, 8), (21, 9), (18, 13), (2, 128)];
    const DRAWS: usize = 300;

    struct Case {
        calls: Calls,
        n_alleles: Vec<usize>,
        k: usize,
        p: Vec<f32>,
        q: Vec<f64>,
        inbreeding: Option<Vec<f64>>,
    }

    /// `loci` has each one's number of alleles, and the ploidies that its calls may have.
    fn case((n, k): (usize, usize), loci: &[(usize, &[usize])], inbred: bool) -> Case {
        let random = &mut Stream::seed_from_u64((n + k) as u64);
        let (mut calls, mut p) = (Calls::new(), Vec::new());
        for &(n_alleles, ploidies) in loci {
            let call = |_| {
                let ploidy = ploidies[random.random_range(0..ploidies.len())];
                (0..ploidy).map(|_| random.random_range(0..n_alleles)).collect()
            };
            calls.push((0..n).map(call).collect());
            p.extend((0..n_alleles * k).map(|_| random.random_range(0.05..1.0f32)));
        }
        let mut q: Vec<f64> = (0..n).flat_map(|_| dirichlet(std::iter::repeat_n(1.0, k), random)).collect();
        q.chunks_mut(k).skip(1).step_by(4).for_each(|q| set_cluster(q, random.random_range(0..k)));
        let inbreeding =
            inbred.then(|| (0..n * k).map(|_| random.random_range(-0.2..0.95f64).max(0.0)).collect());
        Case { calls, n_alleles: loci.iter().map(|locus| locus.0).collect(), k, p, q, inbreeding }
    }

    /// The log-likelihoods, and the expected counts: by allele, by individual, identical and distinct.
    fn defined(case: &Case) -> (Vec<f64>, [Vec<f64>; 4]) {
        let (k, cells) = (case.k, case.q.len());
        let (mut likelihoods, mut first_row) = (vec![0.0; cells / k], 0);
        let mut counts = [case.p.len(), cells, cells, cells].map(|length| vec![0.0; length]);
        for (locus, n_alleles) in case.calls.iter().zip(&case.n_alleles) {
            for (i, call) in locus.iter().enumerate() {
                let (q, cell) =
                    (&case.q[i * k..][..k], |allele: usize, z: usize| (first_row + allele) * k + z);
                let share = |allele: usize, z: usize| q[z] * f64::from(case.p[cell(allele, z)]);
                // A state has a weight, and adds one to some cells of the counts.
                let mut settle = |states: Vec<(f64, Vec<(usize, usize)>)>| {
                    let total: f64 = states.iter().map(|state| state.0).sum();
                    likelihoods[i] += total.ln();
                    for (weight, cells) in states {
                        cells.into_iter().for_each(|(table, cell)| counts[table][cell] += weight / total);
                    }
                };
                let copy = |allele: usize, z: usize| vec![(0, cell(allele, z)), (1, i * k + z)];
                let (Some(f), &[a, b]) = (&case.inbreeding, &call[..]) else {
                    call.iter().for_each(|&a| settle((0..k).map(|z| (share(a, z), copy(a, z))).collect()));
                    continue;
                };
                let mut states = Vec::new();
                for (y, z) in (0..k).flat_map(|y| (0..k).map(move |z| (y, z))) {
                    let (weight, both, own) =
                        (share(a, y) * share(b, z), [copy(a, y), copy(b, z)].concat(), i * k + z);
                    if y != z {
                        states.push((weight, both));
                        continue;
                    }
                    states.push((weight * (1.0 - f[own]), [both, vec![(3, own)]].concat()));
                    let identical = share(a, z) * q[z] * f[own] * f64::from(a == b);
                    states.push((identical, [copy(a, z), vec![(1, own), (2, own)]].concat()));
                }
                settle(states);
            }
            first_row += n_alleles;
        }
        (likelihoods, counts)
    }

    fn check<L: Choice>(simd: L, case: &Case, draws: usize, name: &str) {
        let (monitor, genotypes, k) = (Monitor::default(), store(&case.calls, &case.n_alleles), case.k);
        let (loci, (expected, means)) = (Loci::new(&genotypes, &monitor).unwrap(), defined(case));
        let at = Parameters { k, p: &case.p, q: &case.q, inbreeding: case.inbreeding.as_deref() };
        let what = format!("{name}, N = {}, K = {k}, inbred: {}", expected.len(), at.inbreeding.is_some());
        let likelihoods = pass::likelihoods(simd, &loci, at, &monitor).unwrap();
        assert_eq!(likelihoods.len(), expected.len());
        for (found, expected) in likelihoods.iter().zip(&expected) {
            assert!(
                (found - expected).abs() < 1e-5 * (1.0 + expected.abs()),
                "{what}: {found} is not {expected}"
            );
        }
        let mut uniforms = Uniforms::new(&mut Stream::seed_from_u64(1));
        let mut totals = means.clone().map(|means| vec![0; means.len()]);
        for _ in 0..draws {
            let (found, counts) = pass::draw(simd, &loci, at, &mut uniforms, &monitor).unwrap();
            assert_eq!(found, likelihoods, "{what}");
            for (i, copies) in counts.by_individual.chunks(k).enumerate() {
                let called: usize = case.calls.iter().map(|locus| locus[i].len()).sum();
                assert_eq!(copies.iter().sum::<u32>() as usize, called, "{what}");
            }
            let [identical, distinct] = &counts.pairs;
            for z in 0..k {
                let column = |counts: &[u32]| counts.iter().skip(z).step_by(k).sum::<u32>();
                assert_eq!(
                    column(&counts.by_allele) + column(identical),
                    column(&counts.by_individual),
                    "{what}"
                );
            }
            let tables = [&counts.by_allele, &counts.by_individual, identical, distinct];
            for (totals, counts) in totals.iter_mut().zip(tables) {
                totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
            }
        }
        for (table, (totals, means)) in totals.iter().zip(&means).enumerate() {
            for (&total, mean) in totals.iter().zip(means) {
                // A count's variance is at most twice its mean. The constant is for the skew of rare ones.
                let (total, mean) = (f64::from(total), mean * draws as f64);
                let limit = if mean > 0.0 { 5.0 * (2.0 * mean).sqrt() + 4.0 } else { 0.0 };
                assert!((total - mean).abs() <= limit, "{what}, table {table}: {total} is not {mean}");
            }
        }
    }

    fn check_every_path(case: &Case, draws: usize) {
        for isa in Isa::available() {
            with_single!(isa, |simd| check(simd, case, draws, isa.name()));
        }
        check(Single(pulp::Scalar128b), case, draws, "4 singles");
        check(Single(pulp::Scalar512b), case, draws, "16 singles");
    }

    #[test]
    fn diploid_and_haploid_calls_match_the_definitions() {
        let loci: [(usize, &[usize]); 6] =
            [(2, &[2]), (7, &[2]), (2, &[0, 2, 2]), (3, &[0, 1, 2, 2]), (2, &[1]), (4, &[0])];
        for (shape, inbred) in SHAPES.into_iter().flat_map(|shape| [(shape, false), (shape, true)]) {
            check_every_path(&case(shape, &loci, inbred), DRAWS);
        }
    }

    #[test]
    fn polyploid_calls_match_the_definitions() {
        for shape in SHAPES {
            check_every_path(
                &case(shape, &[(2, &[4]), (2, &[0, 2]), (5, &[0, 1, 2, 3, 4, 7])], false),
                DRAWS,
            );
        }
    }

    #[test]
    fn the_most_alleles_and_clusters_fit_the_tallies() {
        check_every_path(&case((9, crate::MAX_K), &[(400, &[0, 8, 8]), (3, &[2])], false), 10);
    }

    #[test]
    fn the_least_likely_calls_do_not_underflow_the_product() {
        for inbred in [false, true] {
            let mut case = case((5, 2), &[(2, &[2][..]), (3, &[2])].repeat(100), inbred);
            case.p.fill(SMALLEST);
            case.inbreeding.iter_mut().for_each(|f| f.fill(1.0 - 1e-6));
            check_every_path(&case, 20);
        }
    }
}

mod labels {
    use super::*;

    const K: usize = 3;
    const N: usize = 90;
    const DRIFT: [f64; K] = [0.01, 0.2, 0.05];
    const RATES: [f64; K] = [0.9, 0.1, 0.5];

    fn ancestry(n: usize, cluster_of: fn(usize) -> usize) -> Vec<f64> {
        (0..n * K).map(|cell| if cell % K == cluster_of(cell / K) { 0.75 } else { 0.125 }).collect()
    }

    /// Every draw is the same but for its labels, except in the burn-in.
    fn chain(q: &[f64], unit: Unit, dic: f64, random: &mut Stream) -> (Statistics, Vec<Draw>) {
        let draw = |sweep| {
            let mut order: [usize; K] = std::array::from_fn(|cluster| cluster);
            order.shuffle(random);
            Draw {
                sweep,
                log_likelihood: -dic / 2.0,
                alpha: if sweep <= 10 { 9.0 } else { dic },
                ancestry: q.chunks(K).flat_map(|q| order.map(|cluster| q[cluster] as f32)).collect(),
                drift: order.map(|cluster| DRIFT[cluster]).into(),
                rates: if unit == Unit::Cluster { order.map(|cluster| RATES[cluster]) } else { RATES }.into(),
            }
        };
        let statistics = Statistics {
            sweeps: 40,
            burn_in: 10,
            effective_size: 30.0,
            mean_log_likelihood: 0.0,
            ln_pd: 0.0,
            ln_pd_error: 0.0,
            dic,
            dic_error: 0.0,
            dic_parameters: 0.0,
        };
        (statistics, (1..=40).map(draw).collect())
    }

    fn posterior(chains: &[(&[f64], f64)], start: &[f64], unit: Unit) -> Posterior {
        let random = &mut Stream::seed_from_u64(1);
        let model =
            Model { admixture: true, correlated: true, inbreeding: Some(Inbreeding { selfing: true, unit }) };
        let chains = chains.iter().map(|&(q, dic)| chain(q, unit, dic, random)).collect();
        Posterior::new(chains, start, K, model, &Monitor::default()).unwrap()
    }

    fn assert_always(found: &[Summary], expected: &[f64]) {
        assert_eq!(found.len(), expected.len());
        for (found, &expected) in found.iter().zip(expected) {
            assert!(found.interval == [expected; 2] && (found.mean - expected).abs() < 1e-12, "{found:?}");
        }
    }

    #[test]
    fn switching_is_undone_in_all_that_belongs_to_a_cluster() {
        // With as many individuals as clusters, only the model says whose the rates are.
        let q = ancestry(K, |i| (i + 1) % K);
        for unit in [Unit::Cluster, Unit::Individual] {
            let found = posterior(&[(&q, 1.0), (&q, 1.0)], &q, unit);
            assert_always(&found.ancestry, &q);
            assert_always(&found.drift, &DRIFT);
            assert_always(&found.rates, &RATES);
            assert!(found.chains.iter().all(|chain| chain.is_in_best_mode && chain.occupied == K));
        }
    }

    #[test]
    fn a_chain_in_another_mode_counts_only_in_the_log_likelihood() {
        let (q, other) = (ancestry(N, |i| i % K), ancestry(N, |i| i * K / N));
        let found = posterior(&[(&other, 4.0), (&q, 1.0), (&q, 1.0)], &q, Unit::Cluster);
        assert!(found.chains.iter().map(|chain| chain.is_in_best_mode).eq([false, true, true]));
        assert_always(&found.ancestry, &q);
        assert_always(&[found.alpha], &[1.0]);
        assert!(found.log_likelihood.mean == -1.0 && found.log_likelihood.r_hat > 2.0);
    }
}
