//! The two fits: one weight for all edges, and then a weight for each under a penalty on roughness.

use super::band::Factor;
use super::lbfgs::Problem;
use super::likelihood::{Deviance, Likelihood};
use super::{MigrationModel, Penalty};

/// The most that one step may change the logarithm of a weight or variance.
const MAX_LOG_STEP: f64 = 2.0;
/// Curvature is at least this share of the number of loci, so that its estimate can always be factored.
const MIN_CURVATURE: f64 = 1e-7;
/// The likelihood's estimate of curvature holds for broad changes, and is too high for all others. This share
/// of it took the fewest steps on the poplars of FEEMS, among shares from 0.03 to 1.
const CURVATURE_SHARE: f64 = 0.3;

/// The logarithms of one weight and one variance.
pub struct Constant<'a> {
    model: &'a MigrationModel,
    likelihood: Likelihood<'a>,
    curvature: [f64; 2],
}

impl<'a> Constant<'a> {
    pub fn new(model: &'a MigrationModel) -> Self {
        Self { model, likelihood: Likelihood::new(model, &[]), curvature: [1.0; 2] }
    }
}

impl Problem for Constant<'_> {
    fn evaluate(&mut self, x: &[f64]) -> Option<(f64, Vec<f64>)> {
        let (weight, variance, n_edges) = (x[0].exp(), x[1].exp(), self.model.edges.len());
        let found = self.likelihood.at(&vec![weight; n_edges], &vec![variance; self.model.degrees.len()])?;
        let totals = |all: &[f64]| [all[..n_edges].iter().sum::<f64>(), all[n_edges..].iter().sum()];
        self.curvature = totals(&found.curvature).map(|total| total + MIN_CURVATURE * self.model.n_loci);
        let [by_weight, by_variance] = totals(&found.gradient);
        Some((found.value, vec![by_weight * weight, by_variance * variance]))
    }

    fn estimate_curvature(&mut self) -> Option<()> {
        Some(())
    }

    fn precondition(&self, vector: &mut [f64]) {
        vector.iter_mut().zip(self.curvature).for_each(|(part, curvature)| *part /= curvature);
    }

    fn longest_step(&self, _: &[f64], direction: &[f64]) -> f64 {
        MAX_LOG_STEP / direction[0].abs().max(direction[1].abs())
    }
}

/// The paper's t = ln(exp(z) - 1), for a weight or variance z in units of the constant fit's.
fn to_t(z: f64) -> f64 {
    z + (-(-z).exp_m1()).ln()
}

/// z, and its derivative by t.
fn from_t(t: f64) -> (f64, f64) {
    let small = (-t.abs()).exp();
    let slope = if t > 0.0 { 1.0 } else { small } / (1.0 + small);
    (t.max(0.0) + small.ln_1p(), slope)
}

/// The t of each edge, and then of each node if nodes have their own variances.
///
/// The penalty is quadratic in t, and it is what makes plain L-BFGS slow. So the estimate of curvature is the
/// penalty's exactly, with a diagonal for the likelihood.
pub struct Smooth<'a> {
    model: &'a MigrationModel,
    penalty: Penalty,
    likelihood: Likelihood<'a>,
    /// At the point that was evaluated last: the weights and variances, their derivatives by t, and the fit.
    pub values: Vec<f64>,
    pub slopes: Vec<f64>,
    pub deviance: Deviance,
    /// With E the incidence of nodes and edges, the edges' curvature is C - λ E'E for a diagonal C. These are
    /// C⁻¹ and the factor of I/λ - E C⁻¹ E', from which Woodbury's identity gives its inverse.
    reciprocals: Vec<f64>,
    edge_factor: Factor<'a>,
    node_factor: Factor<'a>,
}

impl<'a> Smooth<'a> {
    pub fn new(model: &'a MigrationModel, penalty: Penalty, hidden: &[usize]) -> Self {
        let values = vec![penalty.variance; model.edges.len() + model.degrees.len()];
        Self {
            model,
            penalty,
            likelihood: Likelihood::new(model, hidden),
            slopes: values.clone(),
            values,
            deviance: Deviance::default(),
            reciprocals: Vec::new(),
            edge_factor: Factor::new(&model.envelope),
            node_factor: Factor::new(&model.envelope),
        }
    }

    fn unit(&self, index: usize) -> f64 {
        if index < self.model.edges.len() { self.penalty.weight } else { self.penalty.variance }
    }

    /// The t of these weights and variances.
    pub fn start(&self, values: &[f64]) -> Vec<f64> {
        let n_free =
            if self.penalty.variance_smoothing.is_some() { values.len() } else { self.model.edges.len() };
        (0..n_free).map(|index| to_t(values[index] / self.unit(index))).collect()
    }

    /// The likelihood's curvature in one t.
    fn curvature(&self, index: usize) -> f64 {
        let by_log = CURVATURE_SHARE * self.deviance.curvature[index] + MIN_CURVATURE * self.model.n_loci;
        by_log * (self.slopes[index] / self.values[index]).powi(2)
    }
}

impl Problem for Smooth<'_> {
    fn evaluate(&mut self, t: &[f64]) -> Option<(f64, Vec<f64>)> {
        let MigrationModel { edges, degrees, .. } = self.model;
        for (index, &t) in t.iter().enumerate() {
            let (z, slope) = from_t(t);
            (self.values[index], self.slopes[index]) = (z * self.unit(index), slope * self.unit(index));
        }
        let (weights, variances) = self.values.split_at(edges.len());
        self.deviance = self.likelihood.at(weights, variances)?;
        let mut value = self.deviance.value;
        let by_t = |index: usize| self.deviance.gradient[index] * self.slopes[index];
        let mut gradient: Vec<f64> = (0..t.len()).map(by_t).collect();

        // The squares over the pairs of a node's edges sum to its degree times those about their mean.
        let sums = self.model.sum_at_nodes(t);
        for (edge, ends) in edges.iter().enumerate() {
            for &node in ends {
                let excess = degrees[node] * t[edge] - sums[node];
                value += self.penalty.smoothing * excess * excess / degrees[node] / 2.0;
                gradient[edge] += self.penalty.smoothing * excess;
            }
        }
        if let Some(smoothing) = self.penalty.variance_smoothing {
            for [u, v] in edges.iter().map(|ends| ends.map(|node| edges.len() + node)) {
                value += smoothing * (t[u] - t[v]).powi(2) / 2.0;
                gradient[u] += smoothing * (t[u] - t[v]);
                gradient[v] -= smoothing * (t[u] - t[v]);
            }
        }
        Some((value, gradient))
    }

    fn estimate_curvature(&mut self) -> Option<()> {
        let (MigrationModel { edges, degrees, .. }, smoothing) = (self.model, self.penalty.smoothing);
        let reciprocal = |(edge, &[u, v]): (usize, &[usize; 2])| {
            (self.curvature(edge) + smoothing * (degrees[u] + degrees[v])).recip()
        };
        self.reciprocals = edges.iter().enumerate().map(reciprocal).collect();
        let sums = self.model.sum_at_nodes(&self.reciprocals);
        let diagonal: Vec<f64> = sums.iter().map(|sum| smoothing.recip() - sum).collect();
        self.edge_factor.set(&diagonal, edges, &self.reciprocals)?;
        if let Some(smoothing) = self.penalty.variance_smoothing {
            let entry = |node: usize| self.curvature(edges.len() + node) + smoothing * degrees[node];
            let diagonal: Vec<f64> = (0..degrees.len()).map(entry).collect();
            self.node_factor.set(&diagonal, edges, &vec![smoothing; edges.len()])?;
        }
        Some(())
    }

    fn precondition(&self, vector: &mut [f64]) {
        let (at_edges, at_nodes) = vector.split_at_mut(self.model.edges.len());
        at_edges.iter_mut().zip(&self.reciprocals).for_each(|(part, reciprocal)| *part *= reciprocal);
        let mut shared = self.model.sum_at_nodes(at_edges);
        self.edge_factor.solve(&mut shared);
        for ((part, reciprocal), &[u, v]) in at_edges.iter_mut().zip(&self.reciprocals).zip(&self.model.edges)
        {
            *part += reciprocal * (shared[u] + shared[v]);
        }
        self.node_factor.solve(at_nodes);
    }

    fn longest_step(&self, t: &[f64], direction: &[f64]) -> f64 {
        // Below 1, t is about a logarithm. Above, it is about the value itself.
        let changes = t.iter().zip(direction).map(|(t, part)| part.abs() / t.max(1.0));
        MAX_LOG_STEP / changes.fold(0.0, f64::max)
    }
}
