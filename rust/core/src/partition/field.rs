//! Regularisation as in TESS (Francois, Ancelet & Guillot 2006): surplus clusters empty out.

use super::clusters::Clusters;
use crate::random::{Stream, pick};
use crate::simd::Choice;
use crate::special::softmax;
use crate::{Monitor, Result};

/// A Potts prior: each pair of neighbours that share a cluster multiplies it by exp(`interaction`).
#[derive(Clone, Copy)]
pub struct Field<'a> {
    /// Each individual's neighbours. If `j` is listed for `i`, so is `i` for `j`.
    pub neighbours: &'a [Vec<usize>],
    /// Psi.
    pub interaction: f64,
}

impl Field<'_> {
    pub(super) fn sweep<L: Choice>(
        &self,
        clusters: &mut Clusters<L>,
        random: &mut Stream,
        monitor: &Monitor,
    ) -> Result<()> {
        let mut weights = Vec::new();
        for (individual, neighbours) in self.neighbours.iter().enumerate() {
            monitor.check()?;
            clusters.predict(individual, &mut weights);
            neighbours
                .iter()
                .flat_map(|&j| clusters.labels[j])
                .for_each(|label| weights[label] += self.interaction);
            softmax(&mut weights);
            clusters.place(individual, Some(pick(weights.iter().copied(), random)));
        }
        Ok(())
    }

    /// Each individual's most frequent label, over rounds that double until two use as many labels.
    pub(super) fn run<L: Choice>(
        &self,
        clusters: &mut Clusters<L>,
        most_sweeps: usize,
        random: &mut Stream,
        monitor: &Monitor,
    ) -> Result<Vec<usize>> {
        let (k, mut sweeps, mut used_before) = (clusters.sizes.len(), 0, 0);
        loop {
            let mut visits = vec![vec![0; k]; clusters.labels.len()];
            for _ in 0..sweeps.max(100).min(most_sweeps - sweeps) {
                self.sweep(clusters, random, monitor)?;
                visits.iter_mut().zip(clusters.assignment()).for_each(|(visits, label)| visits[label] += 1);
                sweeps += 1;
            }
            let labels: Vec<usize> =
                visits.iter().flat_map(|visits| (0..k).max_by_key(|&label| visits[label])).collect();
            let used = (0..k).filter(|label| labels.contains(label)).count();
            if std::mem::replace(&mut used_before, used) == used || sweeps >= most_sweeps {
                return Ok(labels);
            }
        }
    }
}
