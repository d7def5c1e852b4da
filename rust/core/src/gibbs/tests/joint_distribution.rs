//! Geweke (2004): drawing data and sweeping in turn must leave the prior as it is.
//!
//! One long run would hardly cross the prior of drift, so there are many short ones, each from an
//! exact draw. They are independent, which also makes the standard errors exact.

mod priors;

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
    priors::draw_prior(chain, model, random);
    let ln_drift: Vec<f64> = (0..K).map(|_| draw_ln_drift(random)).collect();
    let ancestral = ALLELES.map(|count| flat(count, random));
    chain.p.clear();
    for e in &ancestral {
        let cluster = |ln_drift: &f64| match model.correlated {
            true => dirichlet(e.iter().map(|e| e * (-ln_drift).exp_m1().min(1e12)), random),
            false => flat(e.len(), random),
        };
        let p: Vec<_> = ln_drift.iter().map(cluster).collect();
        chain.p.extend((0..e.len()).flat_map(|a| p.iter().map(move |p| (p[a] as f32).max(MIN_PROBABILITY))));
    }
    if let Some(ancestors) = &mut chain.ancestors {
        ancestors.frequencies = vec![ancestral.concat().into_iter().map(|e| e as f32).collect()];
        ancestors.ln_drift = ln_drift;
    }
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
        if let Some(origins) = priors::draw_origins(chain, locus, i, random) {
            return origins
                .into_iter()
                .map(|z| pick(p[z..].iter().step_by(K).map(|&p| p.into()), random))
                .collect();
        }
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
        ("ancestry and calls", sum(N, &|i| (q(i, 0) - 0.5) * (p(calls[0][i][0], 0) - p(calls[0][i][0], 1)))),
        ("homozygotes", sum(N, &homozygous)),
    ];
    if let Some(Ancestors { frequencies, ln_drift, .. }) = &chain.ancestors {
        let (e, drift) =
            (|row: usize| f64::from(frequencies[0][row]), |k: usize, power: f64| (power * ln_drift[k]).exp());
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
        let (rate, own) =
            (|i| selfing_rate(chain, mating, i) - 0.5, |i| sum(K, &|k| q(i, k) * coefficient(chain, i, k)));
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
    found.extend(priors::observe(chain, calls, purity));
    found
}

fn check(model: Model) {
    let (monitor, random) = (Monitor::default(), &mut Stream::seed_from_u64(1));
    let first = store(&vec![vec![vec![0, 1]; N], vec![vec![0, 1, 1, 2, 2]; N]], &ALLELES);
    let (loci, own) = (Loci::new(&first, &monitor).unwrap(), Stream::seed_from_u64(2));
    let mut chain = Chain::new(Scalar::default(), &loci, model, &[0.5; N * K], own, &monitor).unwrap();
    // For each function, the sum and the sum of squares of its mean in a run less that in the prior.
    let mut sums: Vec<(&str, f64, f64)> = Vec::new();
    for _ in 0..RUNS {
        let mut gaps = Vec::new();
        let mut add = |values: Vec<(&'static str, f64)>, sign: f64| {
            gaps.resize(values.len(), ("", 0.0));
            gaps.iter_mut().zip(values).for_each(|(gap, (name, value))| *gap = (name, gap.1 + sign * value));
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
        // An exact sampler passes all 900 or so of these in 99% of seeds.
        assert!(sum.abs() <= 4.5 * squares.sqrt(), "{name} has z = {:.1} in {model:?}", sum / squares.sqrt());
    }
}

/// With as few copies as above nearly all come afresh from the ancestor, so repeats need more.
fn check_large_clusters(tree: &Tree, leaps: bool) {
    let (monitor, random) = (Monitor::default(), &mut Stream::seed_from_u64(1));
    let genotypes = store(&vec![vec![vec![0, 1]]; 4], &[3; 4]);
    let (loci, mut uniforms) = (Loci::new(&genotypes, &monitor).unwrap(), Uniforms::new(random));
    let (k, n_branches, simd) = (tree.k, tree.parents.len(), Scalar::<f32>::default());
    // `nodes` has the frequencies at the end of each branch, and then the root's.
    let observe = |nodes: &[Vec<f32>], ln_drift: &[f64]| {
        let purity = |node: usize| nodes[node].iter().map(|&e| f64::from(e * e)).sum::<f64>() - 2.0;
        let mut found = vec![purity(n_branches)];
        for (branch, &parent) in tree.parents.iter().enumerate() {
            let gaps = nodes[branch].iter().zip(&nodes[k + parent]).map(|(a, b)| f64::from(a - b).abs());
            let (length, drift) = (gaps.sum::<f64>().max(0.01), (ln_drift[branch] / 2.0).exp());
            found.extend([purity(branch), length, drift, drift * drift, drift * length]);
            found.push(drift * purity(k + parent));
        }
        found
    };
    let mut sums = vec![(0.0, 0.0); 1 + 6 * n_branches];
    for _ in 0..5 * RUNS {
        let ln_drift: Vec<f64> = (0..n_branches).map(|_| draw_ln_drift(random)).collect();
        let mut nodes = vec![Vec::new(); n_branches];
        nodes.push((0..4).flat_map(|_| flat(3, random)).map(|e| e as f32).collect());
        for branch in (0..n_branches).rev() {
            let weight = (-ln_drift[branch]).exp_m1().min(1e12);
            let drifted = |e: &[f32]| dirichlet(e.iter().map(|&e| weight * f64::from(e)), random);
            let above = nodes[k + tree.parents[branch]].chunks(3);
            nodes[branch] = above.flat_map(drifted).map(|p| (p as f32).max(MIN_PROBABILITY)).collect();
        }
        let mut copies = vec![0; 12 * k];
        for (rows, cluster) in loci.rows().flat_map(|rows| (0..k).map(move |z| (rows.clone(), z))) {
            let p = nodes[cluster][rows.clone()].iter().map(|&p| f64::from(p));
            (0..40).for_each(|_| copies[(rows.start + pick(p.clone(), random)) * k + cluster] += 1);
        }
        let before = observe(&nodes, &ln_drift);
        let mut ancestors = Ancestors { tree: tree.clone(), frequencies: nodes.split_off(k), ln_drift };
        (0..3).for_each(|_| ancestors.update(simd, &loci, &copies, leaps, &mut uniforms, random));
        let p = frequencies::draw(simd, &loci, &copies, Some(&ancestors), &mut uniforms);
        let clusters = (0..k).map(|cluster| p[cluster..].iter().step_by(k).copied().collect());
        let nodes: Vec<Vec<f32>> = clusters.chain(ancestors.frequencies).collect();
        for ((sum, after), before) in sums.iter_mut().zip(observe(&nodes, &ancestors.ln_drift)).zip(before) {
            *sum = (sum.0 + after - before, sum.1 + (after - before).powi(2));
        }
    }
    let scores: Vec<f64> = sums.iter().map(|&(sum, squares)| sum / f64::sqrt(squares)).collect();
    assert!(scores.iter().all(|z| z.abs() < 4.0), "{tree:?} has z = {scores:.1?}");
}

#[test]
fn holds_for_the_ancestors_of_large_clusters() {
    for leaps in [false, true] {
        check_large_clusters(&Tree::star(K), leaps);
        check_large_clusters(&Tree { k: 4, parents: vec![0, 2, 0, 1, 1, 2] }, leaps);
    }
}

fn check_all(inbreeding: Option<Inbreeding>) {
    check_all_with(inbreeding, Prior::Plain);
}

fn check_all_with(inbreeding: Option<Inbreeding>, prior: Prior) {
    for (admixture, correlated) in [(true, false), (false, false), (true, true), (false, true)] {
        check(Model { admixture, correlated, inbreeding, prior });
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
