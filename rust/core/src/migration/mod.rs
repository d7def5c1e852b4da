//! Effective migration on a graph, fitted to the covariance of sampled nodes (Marcus et al. 2021).

mod band;
mod lbfgs;
mod likelihood;
mod problems;

use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{Error, Monitor, Result};
use band::{Envelope, PANEL};
use lbfgs::{Problem, minimise, too_extreme};
use problems::{Constant, Smooth};

/// The most nodes times width of the band. Each fit then holds about 150 MB.
const MAX_BAND_CELLS: usize = 1_500_000;

/// The penalties on roughness.
#[derive(Clone, Copy, Debug)]
pub struct Penalty {
    /// The constant fit's weight, which is the unit of the weights.
    pub weight: f64,
    /// The same for the variances.
    pub variance: f64,
    /// λ, on the differences between edges that share a node.
    pub smoothing: f64,
    /// λ_q, on the differences between neighbouring nodes' variances. Without it, all stay at `variance`.
    pub variance_smoothing: Option<f64>,
}

/// The model at some weights and variances.
#[derive(Clone, Debug)]
pub struct Surface {
    /// Each edge's weight, and then each node's variance.
    pub values: Vec<f64>,
    /// The deviance with its penalties.
    pub objective: f64,
    /// Its derivative by each of the values that are free.
    pub gradient: Vec<f64>,
    /// Each sample's mean squared error. For a hidden one, that is the error of its prediction.
    pub errors: Vec<f64>,
    /// The optimiser's steps.
    pub steps: usize,
    /// Whether they sufficed.
    pub converged: bool,
}

/// A connected graph with samples at some nodes. Time grows as the square of the largest difference between
/// the numbers of an edge's two nodes, so nodes should be numbered along the graph's length.
pub struct MigrationModel {
    edges: Vec<[usize; 2]>,
    degrees: Vec<f64>,
    envelope: Envelope,
    sampled: Vec<usize>,
    sizes: Vec<f64>,
    /// The root of the covariance, a panel of columns at a time, with a row for each sample.
    panels: Vec<[f64; PANEL]>,
    n_loci: f64,
}

impl MigrationModel {
    /// Sample `i` has `sizes[i]` individuals at node `sampled[i]`. Their covariance is `root` times its transpose.
    pub fn new(
        edges: Vec<[usize; 2]>,
        sampled: Vec<usize>,
        sizes: Vec<f64>,
        root: &DMatrix<f64>,
        n_loci: f64,
    ) -> Result<Self> {
        let n_nodes = edges.iter().flatten().max().map_or(0, |last| last + 1);
        let is_graph = n_nodes <= edges.len() + 1 && edges.iter().all(|[u, v]| u != v);
        Error::require(is_graph, "the edges must join different nodes, and connect them all")?;
        let is_placed = sampled.len() > 1 && sampled.iter().all(|&node| node < n_nodes);
        let is_described = sizes.len() == sampled.len() && root.nrows() == sampled.len();
        Error::require(is_placed && is_described, "each sample needs a node, a size and a covariance")?;
        let envelope = Envelope::new(n_nodes, &edges);
        Error::require(
            n_nodes * envelope.width <= MAX_BAND_CELLS,
            "The graph is too large or too densely joined. Give fewer nodes, or join only near neighbours.",
        )?;
        let mut panels = Vec::new();
        for first in (0..root.ncols()).step_by(PANEL) {
            let cell = |row: usize, lane: usize| root.get((row, first + lane)).copied().unwrap_or(0.0);
            panels.extend((0..sampled.len()).map(|row| std::array::from_fn(|lane| cell(row, lane))));
        }
        let mut degrees = vec![0.0; n_nodes];
        edges.iter().flatten().for_each(|&node| degrees[node] += 1.0);
        Ok(Self { edges, degrees, envelope, sampled, sizes, panels, n_loci })
    }

    /// For each node, the sum of its edges' values.
    fn sum_at_nodes(&self, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.degrees.len()];
        for (ends, value) in self.edges.iter().zip(values) {
            ends.iter().for_each(|&node| sums[node] += value);
        }
        sums
    }

    /// The likeliest weight and variance, if all edges and all nodes are alike, from a guess of the two.
    pub fn fit_constant(&self, guess: [f64; 2], tolerance: f64, monitor: &Monitor) -> Result<[f64; 2]> {
        let mut logarithms = guess.map(f64::ln);
        minimise(&mut Constant::new(self), &mut logarithms, tolerance, monitor)?;
        Ok(logarithms.map(f64::exp))
    }

    /// A fit from each start, in parallel. A start has its values, and the samples that it hides.
    /// Without a `tolerance`, each start is only evaluated.
    pub fn fit(
        &self,
        starts: &[(Vec<f64>, Vec<usize>)],
        penalty: Penalty,
        tolerance: Option<f64>,
        monitor: &Monitor,
    ) -> Result<Vec<Surface>> {
        let fit = |(values, hidden): &(Vec<f64>, Vec<usize>)| {
            let is_whole = values.len() == self.edges.len() + self.degrees.len();
            let are_samples = hidden.iter().all(|&sample| sample < self.sampled.len());
            Error::require(is_whole && are_samples, "a start does not suit the graph")?;
            let mut problem = Smooth::new(self, penalty, hidden);
            let mut t = problem.start(values);
            let (steps, converged) = match tolerance {
                Some(tolerance) => minimise(&mut problem, &mut t, tolerance, monitor)?,
                None => (0, false),
            };
            let (objective, by_t) = problem.evaluate(&t).ok_or_else(too_extreme)?;
            let gradient = by_t.iter().zip(&problem.slopes).map(|(by_t, slope)| by_t / slope).collect();
            let errors = problem.deviance.errors;
            Ok(Surface { values: problem.values, objective, gradient, errors, steps, converged })
        };
        starts.par_iter().with_max_len(1).map(fit).collect()
    }
}
