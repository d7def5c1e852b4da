//! USEPOPINFO's probabilities at known frequencies.

use super::*;
use crate::gibbs::pedigree::Given;

#[test]
fn a_backcross_has_its_worked_probabilities() {
    let home = [0.9f32, 0.8, 0.95, 0.7, 0.9, 0.85];
    let other = [0.1f32, 0.2, 0.05, 0.1, 0.3, 0.1];
    let p: Vec<f32> = home.into_iter().zip(other).flat_map(|(a, b)| [1.0 - a, 1.0 - b, a, b]).collect();
    let calls = [1, 1, 2, 1, 1, 2].map(|count| vec![vec![count - 1, 1]]).to_vec();
    let genotypes = store(&calls, &[2; 6]);
    let loci = Loci::new(&genotypes, &Monitor::default()).unwrap();
    let info = PopulationInfo {
        labels: &[Some(0)],
        migrant_prior: 0.01,
        generations: 2,
        frequencies_from_labelled: false,
    };
    let mut calls = Vec::new();
    loci.read_calls(0, &mut calls);
    let found = Migrants::new(info, &loci, 2).probabilities(&Given { k: 2, p: &p }, &calls, 0);
    for (found, expected) in found.iter().zip([0.977420, 0.0, 0.0, 5.4e-8, 0.000974, 0.021606]) {
        assert!((found - expected).abs() < 6e-7, "{found} is not {expected}");
    }
    assert!((found[3] - 5.4e-8).abs() < 1e-9);
}
