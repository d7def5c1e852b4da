//! STRUCTURE's LOCPRIOR (Hubisz et al. 2009): each sampling location has its own prior of ancestry.
//!
//! With admixture, ancestry is Dirichlet with a location's own alphas. Each is gamma with rate r about its
//! cluster's global alpha. Without, a location's shares of the clusters are Dirichlet(r eta), and are
//! integrated out. Either way, a large r makes the locations alike.

use super::chain::MAX_ALPHA;
use super::variates::ln_gamma_variate;
use crate::random::{Stream, walk};
use crate::special::{Histogram, ln_rising};

/// The prior of r is uniform up to here, as in STRUCTURE.
const MAX_R: f64 = 20.0;
/// No data can tell a smaller alpha from this, which single precision still holds.
const MIN_ALPHA: f64 = 1e-25;
/// The widest step of a logarithm, as for the plain model's alpha.
const STEP: f64 = 2.0;
/// The same for a location's alpha. The logarithm of a gamma variate of small shape has a long tail.
const LOCAL_STEP: f64 = 30.0;
/// Metropolis steps for r and each global value in a sweep. They cost little beside the rest.
const GLOBAL_STEPS: usize = 3;

pub struct Locations {
    k: usize,
    /// Each individual's location.
    pub of: Vec<usize>,
    /// Each location's individuals.
    pub individuals: Vec<Vec<usize>>,
    pub r: f64,
    /// For each cluster, its global alpha. Without admixture, a standard exponential, whose share is its eta.
    pub global: Vec<f64>,
    /// With admixture, the logarithms of the alphas, as locations x clusters.
    pub ln_local: Vec<f64>,
}

/// What the origins of one location's copies say about its alphas, with ancestry integrated out.
struct Tally {
    by_cluster: Vec<Histogram>,
    totals: Histogram,
}

fn alpha_of(ln_alpha: f64) -> f64 {
    ln_alpha.exp().max(MIN_ALPHA)
}

impl Locations {
    pub fn new(of: &[usize], k: usize) -> Self {
        let mut individuals = vec![Vec::new(); of.iter().max().map_or(0, |last| last + 1)];
        of.iter().enumerate().for_each(|(individual, &location)| individuals[location].push(individual));
        let ln_local = vec![0.0; individuals.len() * k];
        Self { k, of: of.to_vec(), individuals, r: 1.0, global: vec![1.0; k], ln_local }
    }

    /// Individuals x clusters, from the logarithms of the locations' alphas.
    pub fn alphas(&self, ln_local: &[f64]) -> Vec<f32> {
        let local: Vec<f32> = ln_local.iter().map(|&ln_alpha| alpha_of(ln_alpha) as f32).collect();
        self.of.iter().flat_map(|location| &local[location * self.k..][..self.k]).copied().collect()
    }

    /// By how much each location's mean ancestry is above everybody's, as locations x clusters.
    pub fn leanings(&self, q: &[f64]) -> Vec<f64> {
        let mean = |individuals: &[usize], cluster: usize| {
            individuals.iter().map(|individual| q[individual * self.k + cluster]).sum::<f64>()
                / individuals.len() as f64
        };
        let everybody: Vec<usize> = (0..self.of.len()).collect();
        let overall: Vec<f64> = (0..self.k).map(|cluster| mean(&everybody, cluster)).collect();
        let lean =
            |cell: usize| mean(&self.individuals[cell / self.k], cell % self.k) - overall[cell % self.k];
        (0..self.ln_local.len()).map(lean).collect()
    }

    /// New values of `ln_local`, from their prior.
    pub fn propose(&self, random: &mut Stream) -> Vec<f64> {
        let draw = |cell: usize| ln_gamma_variate(self.r * self.global[cell % self.k], random) - self.r.ln();
        (0..self.ln_local.len()).map(draw).collect()
    }

    /// With admixture. `copies` is individuals x clusters. Ancestry is integrated out, so it is drawn next.
    pub fn draw_alphas(&mut self, copies: &[u32], random: &mut Stream) {
        let k = self.k;
        let tally = |individuals: &Vec<usize>| {
            let rows = || individuals.iter().map(|individual| &copies[individual * k..][..k]);
            Tally {
                by_cluster: (0..k).map(|cluster| Histogram::of(rows().map(|row| row[cluster]))).collect(),
                totals: Histogram::of(rows().map(|row| row.iter().sum())),
            }
        };
        let tallies: Vec<Tally> = self.individuals.iter().map(tally).collect();
        self.draw_local(&tallies, random);
        self.draw_scale(&tallies, random);
        self.draw_global(random);
    }

    fn draw_local(&mut self, tallies: &[Tally], random: &mut Stream) {
        for (ln_local, tally) in self.ln_local.chunks_mut(self.k).zip(tallies) {
            for (cluster, global) in self.global.iter().enumerate() {
                let others = (0..self.k).filter(|&other| other != cluster);
                let rest: f64 = others.map(|other| alpha_of(ln_local[other])).sum();
                let density = |ln_alpha: f64| {
                    let alpha = alpha_of(ln_alpha);
                    let prior = self.r * (global * ln_alpha - alpha);
                    prior + tally.by_cluster[cluster].ln_rising(alpha) - tally.totals.ln_rising(alpha + rest)
                };
                ln_local[cluster] = walk(ln_local[cluster], 2, LOCAL_STEP, density, random);
            }
        }
    }

    /// Multiplies all alphas by one factor. At a large r, each is too closely tied to the rest to move far.
    fn draw_scale(&mut self, tallies: &[Tally], random: &mut Stream) {
        let sums = self.sums();
        let density = |ln_factor: f64| {
            let mut density = 0.0;
            for (global, [logarithms, alphas]) in self.global.iter().zip(&sums) {
                let scaled = [logarithms + ln_factor * tallies.len() as f64, alphas * ln_factor.exp()];
                density += self.ln_prior(self.r, global * ln_factor.exp(), scaled);
            }
            for (ln_local, tally) in self.ln_local.chunks(self.k).zip(tallies) {
                let mut total = 0.0;
                for (ln_alpha, copies) in ln_local.iter().zip(&tally.by_cluster) {
                    let alpha = alpha_of(ln_alpha + ln_factor);
                    density += copies.ln_rising(alpha);
                    total += alpha;
                }
                density -= tally.totals.ln_rising(total);
            }
            density
        };
        let ln_factor = walk(0.0, 1, STEP, density, random);
        self.global.iter_mut().for_each(|global| *global *= ln_factor.exp());
        self.ln_local.iter_mut().for_each(|ln_alpha| *ln_alpha += ln_factor);
    }

    fn draw_global(&mut self, random: &mut Stream) {
        let sums = self.sums();
        for (cluster, &sums) in sums.iter().enumerate() {
            let density = |ln_global: f64| self.ln_prior(self.r, ln_global.exp(), sums);
            self.global[cluster] = walk(self.global[cluster].ln(), GLOBAL_STEPS, STEP, density, random).exp();
        }
        let given = |r: f64| {
            self.global.iter().zip(&sums).map(|(&global, &sums)| self.ln_prior(r, global, sums)).sum()
        };
        self.r = draw_r(self.r, given, random);
    }

    /// For each cluster, the sums over the locations of their alphas' logarithms, and of their alphas.
    fn sums(&self) -> Vec<[f64; 2]> {
        let column = |cluster: usize| self.ln_local[cluster..].iter().step_by(self.k);
        (0..self.k).map(|cluster| [column(cluster).sum(), column(cluster).map(|ln| ln.exp()).sum()]).collect()
    }

    /// The prior density of the logarithms of one cluster's global and local alphas.
    fn ln_prior(&self, r: f64, global: f64, [logarithms, alphas]: [f64; 2]) -> f64 {
        if global >= MAX_ALPHA {
            return f64::NEG_INFINITY;
        }
        let shape = r * global;
        let ln_gamma = ln_rising(1.0, shape) - shape.ln();
        global.ln() + self.individuals.len() as f64 * (shape * r.ln() - ln_gamma) + shape * logarithms
            - r * alphas
    }

    /// Without admixture, everybody's cluster, counted by location.
    pub fn seats(&self, q: &[f64]) -> Seats<'_> {
        let members = vec![0.0; self.ln_local.len()];
        let mut seats = Seats { of: &self.of, weights: weights(self.r, &self.global), members };
        q.chunks(self.k).enumerate().for_each(|(individual, q)| seats.count(individual, q, 1.0));
        seats
    }

    /// Without admixture, draws r and eta given everybody's cluster.
    pub fn draw_shares(&mut self, q: &[f64], random: &mut Stream) {
        let members = self.seats(q).members;
        let column = |cluster: usize| members[cluster..].iter().step_by(self.k).map(|&count| count as u32);
        let by_cluster: Vec<Histogram> = (0..self.k).map(|cluster| Histogram::of(column(cluster))).collect();
        let totals = Histogram::of(self.individuals.iter().map(|individuals| individuals.len() as u32));
        let likelihood = |r: f64, global: &[f64]| {
            let of_clusters =
                by_cluster.iter().zip(weights(r, global)).map(|(counts, weight)| counts.ln_rising(weight));
            of_clusters.sum::<f64>() - totals.ln_rising(r)
        };
        for cluster in 0..self.k {
            let density = |ln_global: f64| {
                let mut global = self.global.clone();
                global[cluster] = ln_global.exp();
                ln_global - global[cluster] + likelihood(self.r, &global)
            };
            self.global[cluster] = walk(self.global[cluster].ln(), GLOBAL_STEPS, STEP, density, random).exp();
        }
        self.r = draw_r(self.r, |r| likelihood(r, &self.global), random);
    }
}

/// Without admixture, an individual joins a cluster in proportion to r eta plus its location's members there.
pub struct Seats<'a> {
    of: &'a [usize],
    weights: Vec<f64>,
    /// Locations x clusters.
    members: Vec<f64>,
}

impl Seats<'_> {
    /// Adds an individual to its cluster, or with a `change` of -1 takes it out.
    pub fn count(&mut self, individual: usize, q: &[f64], change: f64) {
        let members = &mut self.members[self.of[individual] * q.len()..];
        members.iter_mut().zip(q).for_each(|(members, q)| *members += change * q);
    }

    pub fn ln_weight(&self, individual: usize, cluster: usize) -> f64 {
        (self.weights[cluster] + self.members[self.of[individual] * self.weights.len() + cluster]).ln()
    }
}

/// Each cluster's r eta.
fn weights(r: f64, global: &[f64]) -> Vec<f64> {
    let total: f64 = global.iter().sum();
    global.iter().map(|global| r * global / total).collect()
}

fn draw_r(r: f64, likelihood: impl Fn(f64) -> f64, random: &mut Stream) -> f64 {
    let density = |ln_r: f64| match ln_r.exp() {
        r if r >= MAX_R => f64::NEG_INFINITY,
        r => ln_r + likelihood(r),
    };
    walk(r.ln(), GLOBAL_STEPS, STEP, density, random).exp()
}
