//! The tree of the populations, from their alleles.

use super::*;

/// The clusters below each ancestor, for samples of these numbers of copies from the true tree.
fn clades_found(truth: &Tree, drift: &[f64], sizes: &[u64]) -> Vec<Vec<usize>> {
    const N_LOCI: usize = 2000;
    let (k, random) = (truth.k, &mut Stream::seed_from_u64(1));
    let mut copies = Vec::new();
    for _ in 0..N_LOCI {
        let mut nodes = vec![random.random_range(0.2..0.8); drift.len() + 1];
        for branch in (0..drift.len()).rev() {
            let (p, weight) = (nodes[k + truth.parents[branch]], 1.0 / drift[branch] - 1.0);
            nodes[branch] = dirichlet([weight * p, weight * (1.0 - p)].into_iter(), random)[0];
        }
        let draw = |cluster: usize| random.sample(Binomial::new(sizes[cluster], nodes[cluster]).unwrap());
        let firsts: Vec<u64> = (0..k).map(draw).collect();
        copies.extend(firsts.iter().map(|&count| count as u32));
        copies.extend(firsts.iter().zip(sizes).map(|(count, size)| (size - count) as u32));
    }
    let (monitor, genotypes) = (Monitor::default(), store(&vec![vec![vec![0, 1]]; N_LOCI], &[2; N_LOCI]));
    let tree = Tree::of(&Loci::new(&genotypes, &monitor).unwrap(), &copies, &monitor).unwrap();
    let below = |branch: usize| (0..k).filter(|&cluster| tree.path(cluster).any(|b| b == branch)).collect();
    let mut clades: Vec<Vec<usize>> = (k..tree.parents.len()).map(below).collect();
    clades.sort();
    clades
}

#[test]
fn sisters_are_found_whatever_their_drift_and_sample_sizes() {
    // Cluster 0 is nearer to 2 than to its sister 1, and 4 is the outgroup.
    let truth = Tree { k: 5, parents: vec![0, 0, 1, 1, 3, 2, 2, 3] };
    let drift = [0.005, 0.1, 0.005, 0.02, 0.2, 0.015, 0.015, 0.1];
    for sizes in [[40; 5], [200, 20, 6, 60, 20]] {
        assert_eq!(clades_found(&truth, &drift, &sizes), [vec![0, 1], vec![0, 1, 2, 3], vec![2, 3]]);
    }
}

#[test]
fn a_cluster_without_calls_still_gets_a_branch() {
    assert_eq!(clades_found(&Tree::star(4), &[0.1; 4], &[40, 0, 1, 40]).len(), 2);
}

#[test]
fn drift_adds_up_along_the_way_to_the_root() {
    let tree = Tree { k: 3, parents: vec![0, 1, 0, 1] };
    let ancestors =
        Ancestors { tree, frequencies: Vec::new(), ln_drift: [0.1, 0.2, 0.3, 0.5].map(f64::ln).into() };
    let drift = ancestors.drift();
    assert!(
        drift.iter().zip([0.55, 0.2, 0.65]).all(|(found, right)| (found - right).abs() < 1e-12),
        "{drift:?}"
    );
}
