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
            let (q, cell) = (&case.q[i * k..][..k], |allele: usize, z: usize| (first_row + allele) * k + z);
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
        with_lanes!(isa, f32, |simd| check(simd, case, draws, isa.name()));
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
        check_every_path(&case(shape, &[(2, &[4]), (2, &[0, 2]), (5, &[0, 1, 2, 3, 4, 7])], false), DRAWS);
    }
}

#[test]
fn loci_on_either_side_of_a_short_column_match_the_definitions() {
    let loci: [(usize, &[usize]); 3] = [(31, &[0, 2, 2]), (32, &[0, 2, 2]), (17, &[0, 1, 2])];
    for inbred in [false, true] {
        check_every_path(&case((65, 5), &loci, inbred), DRAWS);
    }
}

#[test]
fn the_most_alleles_and_clusters_fit_the_tallies() {
    check_every_path(&case((9, crate::fit::MAX_K), &[(400, &[0, 8, 8]), (3, &[2])], false), 10);
}

#[test]
fn the_least_likely_calls_do_not_underflow_the_product() {
    for inbred in [false, true] {
        let mut case = case((5, 2), &[(2, &[2][..]), (3, &[2])].repeat(100), inbred);
        case.p.fill(MIN_PROBABILITY);
        case.inbreeding.iter_mut().for_each(|f| f.fill(1.0 - 1e-6));
        check_every_path(&case, 20);
    }
}
