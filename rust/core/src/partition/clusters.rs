//! Individuals in clusters whose allele frequencies are integrated out.

use std::f64::consts::LN_2;

use super::copies::Copies;
use crate::simd::{Choice, Real};
use crate::special::ln_rising;

/// A vector holds one row's counts in several clusters, so an individual meets them all at once.
#[derive(Clone)]
pub struct Clusters<'a, L: Choice> {
    simd: L,
    pub copies: &'a Copies,
    /// The Dirichlet prior of every cluster's frequencies, by row. Values lie between 1e-6 and 1e6.
    pub prior: Vec<f32>,
    /// Each individual's cluster, if it is in one.
    pub labels: Vec<Option<usize>>,
    /// A cluster may be empty.
    pub sizes: Vec<usize>,
    /// Vectors of clusters x rows.
    counts: Vec<Vec<L::V>>,
}

impl<'a, L: Choice> Clusters<'a, L> {
    pub fn new(simd: L, copies: &'a Copies, prior: Vec<f32>, labels: &[usize], k: usize) -> Self {
        let unplaced = vec![None; copies.n_individuals()];
        let mut clusters =
            Self { simd, copies, prior, labels: unplaced, sizes: Vec::new(), counts: Vec::new() };
        (0..k).for_each(|_| clusters.open());
        labels.iter().enumerate().for_each(|(individual, &label)| clusters.place(individual, Some(label)));
        clusters
    }

    /// Nobody, in this many clusters with the same prior.
    pub fn blank(&self, k: usize) -> Self {
        Self::new(self.simd, self.copies, self.prior.clone(), &[], k)
    }

    fn open(&mut self) {
        if self.sizes.len().is_multiple_of(L::N) {
            self.counts.push(vec![self.simd.splat(0.0); self.copies.n_rows()]);
        }
        self.sizes.push(0);
    }

    /// An empty cluster, which is added if need be.
    pub fn vacancy(&mut self) -> usize {
        if !self.sizes.contains(&0) {
            self.open();
        }
        self.sizes.iter().position(|&size| size == 0).expect("one is empty")
    }

    pub fn occupied(&self) -> usize {
        self.sizes.iter().filter(|&&size| size > 0).count()
    }

    pub fn members(&self, cluster: usize) -> Vec<usize> {
        (0..self.labels.len()).filter(|&individual| self.labels[individual] == Some(cluster)).collect()
    }

    /// The labels, once everybody has one.
    pub fn assignment(&self) -> Vec<usize> {
        self.labels.iter().flatten().copied().collect()
    }

    /// A cluster's size without this individual.
    pub fn others(&self, cluster: usize, individual: usize) -> usize {
        self.sizes[cluster] - usize::from(self.labels[individual] == Some(cluster))
    }

    pub fn count(&self, row: usize, cluster: usize) -> f64 {
        L::unpack(&self.counts[cluster / L::N][row])[cluster % L::N].into()
    }

    pub fn place(&mut self, individual: usize, label: Option<usize>) {
        let old = std::mem::replace(&mut self.labels[individual], label);
        old.into_iter().for_each(|cluster| self.sizes[cluster] -= 1);
        label.into_iter().for_each(|cluster| self.sizes[cluster] += 1);
        let simd = self.simd;
        for (vector, counts) in self.counts.iter_mut().enumerate() {
            let (joins, leaves) = (mark::<L>(label, vector), mark::<L>(old, vector));
            if joins == leaves {
                continue;
            }
            simd.run(
                #[inline(always)]
                || {
                    let (change, counts) =
                        (simd.sub(simd.load(&joins), simd.load(&leaves)), counts.as_mut_slice());
                    for cell in self.copies.by_individual[individual].as_flattened() {
                        counts[cell.row()] = simd.add(counts[cell.row()], change);
                    }
                },
            );
        }
    }

    /// Sets `fits` to the log-probability of an individual's calls given each cluster's other members.
    pub fn predict(&self, individual: usize, fits: &mut Vec<f64>) {
        let (simd, copies, prior) = (self.simd, &self.copies.by_individual[individual], &self.prior[..]);
        fits.clear();
        for (vector, counts) in self.counts.iter().enumerate() {
            let own = mark::<L>(self.labels[individual], vector);
            let (mantissas, fields) = simd.run(
                #[inline(always)]
                || {
                    // A copy meets a count raised by its owner's earlier copies, or, in the cluster
                    // that already counts them all, lowered by itself and them.
                    let (counts, own, one) = (&counts[..prior.len()], simd.load(&own), simd.splat(1.0));
                    let (first, step) =
                        (simd.sub(simd.splat(0.0), own), simd.neg_mul_add(simd.splat(2.0), own, one));
                    let (mut mantissas, mut fields) = (one, simd.splat_word(0));
                    for pair in copies.chunks(2) {
                        let mut terms = [one; 2];
                        for cells in pair {
                            for (term, cell) in terms.iter_mut().zip(cells) {
                                let offset = simd.mul_add(simd.splat(cell.earlier() as f32), step, first);
                                let count = simd.add(counts[cell.row()], offset);
                                *term = simd.mul(*term, simd.add(count, simd.splat(prior[cell.row()])));
                            }
                        }
                        let product = simd.mul(mantissas, simd.div(terms[0], terms[1]));
                        mantissas = simd.take_exponent(product, 1.0, &mut fields);
                    }
                    (mantissas, fields)
                },
            );
            let bias = copies.len().div_ceil(2) as f64 * f64::from(1f32.exponent_field());
            let lanes = L::unpack(&mantissas)
                .iter()
                .zip(bytemuck::cast_slice::<_, u32>(std::slice::from_ref(&fields)));
            let lanes = lanes.take(self.sizes.len() - fits.len());
            fits.extend(
                lanes.map(|(mantissa, &field)| f64::from(mantissa.ln()) + (f64::from(field) - bias) * LN_2),
            );
        }
    }

    /// The log-probability of the calls of these clusters' members, taken as one cluster.
    pub fn marginal(&self, clusters: &[usize]) -> f64 {
        let term = |row: usize| {
            let term = ln_rising(
                self.prior[row].into(),
                clusters.iter().map(|&cluster| self.count(row, cluster)).sum(),
            );
            if row < self.copies.n_alleles() { term } else { -term }
        };
        (0..self.copies.n_rows()).map(term).sum()
    }

    /// The log-probability of all calls.
    pub fn score(&self) -> f64 {
        (0..self.sizes.len())
            .filter(|&cluster| self.sizes[cluster] > 0)
            .map(|cluster| self.marginal(&[cluster]))
            .sum()
    }
}

/// The lanes of one vector of clusters, with a one for this cluster.
fn mark<L: Choice>(cluster: Option<usize>, vector: usize) -> [f32; 16] {
    let mut lanes = [0.0; 16];
    if let Some(cluster) = cluster.filter(|cluster| cluster / L::N == vector) {
        lanes[cluster % L::N] = 1.0;
    }
    lanes
}
