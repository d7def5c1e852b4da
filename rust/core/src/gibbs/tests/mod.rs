//! The sweep against its prior, the passes against their definitions, the start, the tree, and the undoing of
//! label switching.

mod joint_distribution;
mod labels;
mod passes;
mod pedigrees;
mod starts;
mod trees;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::{Binomial, Gamma};

use super::chain::{Chain, set_cluster};
use super::frequencies::{self, Ancestors};
use super::loci::Loci;
use super::mating::Mating;
use super::migrants::{Immigrant, Migrants};
use super::pass::{self, MIN_PROBABILITY, Parameters};
use super::tree::Tree;
use super::variates::Uniforms;
use super::{Draw, Inbreeding, Model, PopulationInfo, Posterior, Prior, Statistics, Summary, Unit};
use crate::Monitor;
use crate::data::{Genotypes, GenotypesBuilder};
use crate::random::{Stream, pick};
use crate::simd::{Choice, Isa, Scalar, Single, with_lanes};
use crate::special::softmax;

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
