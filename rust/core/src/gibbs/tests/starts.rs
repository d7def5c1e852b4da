//! Which clusters of a start are joined.

use super::*;
use crate::gibbs::merge_clusters::joins;

/// The joins among groups of 25 diploids, given each one's copies of the first allele at 100 SNPs.
fn joins_among(first_alleles: &[[u32; 100]]) -> Vec<[usize; 2]> {
    let (monitor, genotypes) = (Monitor::default(), store(&vec![vec![vec![0, 1]]; 100], &[2; 100]));
    let mut copies = Vec::new();
    for locus in 0..100 {
        copies.extend(first_alleles.iter().map(|group| group[locus]));
        copies.extend(first_alleles.iter().map(|group| 50 - group[locus]));
    }
    let loci = Loci::new(&genotypes, &monitor).unwrap();
    joins(&loci, &vec![25; first_alleles.len()], &copies, &monitor).unwrap()
}

#[test]
fn a_cut_stays_only_if_it_gains_more_than_it_costs() {
    // Chi-square is 1.44 and 2.56 a locus, which gains 3.8 and 31.0, and then 4, which gains 80.7.
    // Naming the sides of 50 individuals costs 50 ln 2 = 34.7.
    assert_eq!(joins_among(&[[22; 100], [28; 100]]), [[0, 1]]);
    assert_eq!(joins_among(&[[21; 100], [29; 100]]), [[0, 1]]);
    assert!(joins_among(&[[20; 100], [30; 100]]).is_empty());
}

#[test]
fn a_population_in_three_parts_is_joined_and_its_neighbour_is_not() {
    assert_eq!(joins_among(&[[11; 100], [40; 100], [10; 100], [9; 100]]), [[0, 2], [0, 3]]);
}

#[test]
fn groups_without_variation_are_joined() {
    assert_eq!(joins_among(&[[0; 100], [0; 100]]), [[0, 1]]);
}
