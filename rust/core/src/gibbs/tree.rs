//! The tree along which the clusters' frequencies drifted.
//!
//! The F model has a star, in which a population's sister says no more about it than any other does. The
//! sister's sample then makes up for the noise in its own, and residents pass for migrants' descendants.

use nalgebra::DMatrix;

use super::loci::Loci;
use crate::{Monitor, Result};

/// Branch b leads to cluster b, and branch K + a to ancestor a. The last ancestor is the root, and has none.
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    pub k: usize,
    /// The ancestor that each branch starts from. A branch comes before that of its ancestor.
    pub parents: Vec<usize>,
}

impl Tree {
    pub fn star(k: usize) -> Self {
        Self { k, parents: vec![0; k] }
    }

    /// Joins the clusters that share most drift, as seen from the middle of the longest path.
    /// Unlike joining the nearest, that is right however unequally they drifted.
    ///
    /// `copies` is alleles x clusters. Where the truth is a star, the sampler shrinks the inner branches away.
    pub fn of(loci: &Loci, copies: &[u32], monitor: &Monitor) -> Result<Self> {
        let k = copies.len() / loci.n_rows();
        let pairs = || (0..k).flat_map(|a| (a + 1..k).map(move |b| (a, b)));
        let mut distances = DMatrix::zeros(k, k);
        for (a, b) in pairs() {
            monitor.check()?;
            distances[(a, b)] = f2(loci, |row| [copies[row * k + a], copies[row * k + b]]);
            distances[(b, a)] = distances[(a, b)];
        }
        let Some(ends) = pairs().max_by(|&x, &y| distances[x].total_cmp(&distances[y])) else {
            return Ok(Self::star(k));
        };
        // The distance from the root, plus a constant.
        let depth = |cluster: usize| distances[(cluster, ends.0)].max(distances[(cluster, ends.1)]);
        let mut unshared: Vec<f64> = pairs().map(|(a, b)| distances[(a, b)] - depth(a) - depth(b)).collect();
        let joins = kodama::linkage(&mut unshared, k, kodama::Method::Average);
        let mut parents = vec![0; 2 * k - 2];
        for (ancestor, join) in joins.steps().iter().enumerate() {
            parents[join.cluster1] = ancestor;
            parents[join.cluster2] = ancestor;
        }
        Ok(Self { k, parents })
    }

    pub fn n_ancestors(&self) -> usize {
        self.parents.len() - self.k + 1
    }

    /// The branches from a cluster up to the root.
    pub fn path(&self, cluster: usize) -> impl Iterator<Item = usize> {
        let above = |&branch: &usize| Some(self.k + self.parents[branch]).filter(|&b| b < self.parents.len());
        std::iter::successors(Some(cluster), above)
    }
}

/// The mean squared difference between two clusters' frequencies, less what sampling adds to it.
/// `copies` gives those of an allele in both.
fn f2(loci: &Loci, copies: impl Fn(usize) -> [u32; 2]) -> f64 {
    let (mut sum, mut n_loci) = (0.0, 0);
    for rows in loci.rows() {
        let totals = [0, 1].map(|side| rows.clone().map(|row| f64::from(copies(row)[side])).sum::<f64>());
        if totals[0] < 2.0 || totals[1] < 2.0 {
            continue;
        }
        for row in rows {
            let shares = [0, 1].map(|side| f64::from(copies(row)[side]) / totals[side]);
            let noise = |side: usize| shares[side] * (1.0 - shares[side]) / (totals[side] - 1.0);
            sum += (shares[0] - shares[1]).powi(2) - noise(0) - noise(1);
        }
        n_loci += 1;
    }
    sum / f64::from(n_loci.max(1))
}
