//! Allele frequencies: independent with a flat prior, or correlated (Falush et al. 2003).

use super::dirichlet::dirichlets;
use super::loci::Loci;
use super::pass::MIN_PROBABILITY;
use super::tree::Tree;
use super::variates::Uniforms;
use crate::random::{Stream, walk};
use crate::simd::Lanes;
use crate::special::{Histogram, ln_rising};

/// The gamma prior of each branch's drift F, which has mean 0.01 and SD 0.05 before it is cut at 1.
pub const DRIFT_SHAPE: f64 = 0.04;
pub const DRIFT_RATE: f64 = 4.0;
/// Where a chain's F starts: a moderate Fst, which the first sweeps replace.
const FIRST_DRIFT: f64 = 0.05;
/// The widest proposal for ln F, which crosses the prior's long tail where the data say nothing.
const WIDEST_STEP: f64 = 30.0;
/// The same in a leap. That matters where the data say much, and wider ones would be rejected at a high cost.
const WIDEST_LEAP: f64 = 0.5;

/// The populations that the clusters drifted from. The root's frequencies have a flat prior.
pub struct Ancestors {
    pub tree: Tree,
    /// Ancestors x alleles.
    pub frequencies: Vec<Vec<f32>>,
    /// ln F of each branch. The prior reaches far below the smallest `f64`.
    pub ln_drift: Vec<f64>,
}

/// (1 - F) / F. No data can tell a smaller F from 1e-12.
pub fn concentration(ln_drift: f64) -> f64 {
    (-ln_drift).exp_m1().clamp(1e-12, 1e12)
}

/// Alleles x clusters, given the copies of each allele in each cluster.
pub fn draw(
    simd: impl Lanes,
    loci: &Loci,
    copies: &[u32],
    ancestors: Option<&Ancestors>,
    uniforms: &mut Uniforms,
) -> Vec<f32> {
    let k = copies.len() / loci.n_rows();
    let mut p: Vec<f32> = copies.iter().map(|&copies| copies as f32).collect();
    add_prior(&mut p, k, ancestors);
    dirichlets(simd, &mut p, loci.rows(), k, uniforms);
    p.iter_mut().for_each(|p| *p = p.max(MIN_PROBABILITY));
    p
}

/// Adds the shapes of the frequencies' Dirichlet prior to `p`, which is alleles x clusters.
pub fn add_prior(p: &mut [f32], k: usize, ancestors: Option<&Ancestors>) {
    let Some(ancestors) = ancestors else { return p.iter_mut().for_each(|shape| *shape += 1.0) };
    for cluster in 0..k {
        let column = p[cluster..].iter_mut().step_by(k);
        column.zip(ancestors.shapes(cluster)).for_each(|(shape, prior)| *shape += prior);
    }
}

impl Ancestors {
    pub fn new(loci: &Loci, tree: Tree) -> Self {
        let even = loci.rows().flat_map(|rows| std::iter::repeat_n(1.0 / rows.len() as f32, rows.len()));
        Self {
            frequencies: vec![even.collect(); tree.n_ancestors()],
            ln_drift: vec![FIRST_DRIFT.ln(); tree.parents.len()],
            tree,
        }
    }

    /// Each cluster's F since the root.
    pub fn drift(&self) -> Vec<f64> {
        let add = |below: f64, branch: usize| below + (1.0 - below) * self.ln_drift[branch].exp();
        (0..self.tree.k).map(|cluster| self.tree.path(cluster).fold(0.0, add)).collect()
    }

    /// The shapes of the Dirichlet prior at the end of a branch.
    fn shapes(&self, branch: usize) -> impl Iterator<Item = f32> {
        let weight = concentration(self.ln_drift[branch]) as f32;
        self.frequencies[self.tree.parents[branch]].iter().map(move |frequency| weight * frequency)
    }

    /// Draws the ancestors with the clusters' frequencies integrated out, so they must be drawn next.
    ///
    /// Given those an ancestor could barely move at a small F. Instead, each copy in a cluster either repeats
    /// an earlier one or comes afresh from its ancestor (Teh et al. 2006). The fresh ones are that ancestor's
    /// copies, and so on up to the root. With `leaps`, each F first makes a [leap](Self::leap).
    pub fn update(
        &mut self,
        simd: impl Lanes,
        loci: &Loci,
        copies: &[u32],
        leaps: bool,
        uniforms: &mut Uniforms,
        random: &mut Stream,
    ) {
        let (k, n_branches) = (self.tree.k, self.tree.parents.len());
        let mut by_ancestor = vec![vec![0; loci.n_rows()]; self.tree.n_ancestors()];
        for branch in 0..n_branches {
            let own: Vec<u32> = match branch.checked_sub(k) {
                None => copies[branch..].iter().step_by(k).copied().collect(),
                Some(ancestor) => by_ancestor[ancestor].clone(),
            };
            let totals = Histogram::of(loci.rows().map(|rows| own[rows].iter().sum()));
            if leaps {
                self.leap(branch, &own, &totals, random);
            }
            let (above, mut n_fresh) = (&mut by_ancestor[self.tree.parents[branch]], 0.0);
            simd.run(
                #[inline(always)]
                || {
                    for ((&copies, shape), above) in own.iter().zip(self.shapes(branch)).zip(above) {
                        let fresh = if copies > 0 { count_fresh(copies, shape, uniforms) } else { 0 };
                        *above += fresh;
                        n_fresh += f64::from(fresh);
                    }
                },
            );
            let of_alleles = |weight: f64| n_fresh * weight.ln();
            self.ln_drift[branch] =
                draw_drift(self.ln_drift[branch], &totals, of_alleles, WIDEST_STEP, random);
        }
        for (ancestor, copies) in by_ancestor.iter().enumerate().rev() {
            let is_root = k + ancestor == n_branches;
            let mut shapes =
                if is_root { vec![1.0; copies.len()] } else { self.shapes(k + ancestor).collect() };
            shapes.iter_mut().zip(copies).for_each(|(shape, &copies)| *shape += copies as f32);
            dirichlets(simd, &mut shapes, loci.rows(), 1, uniforms);
            self.frequencies[ancestor] = shapes;
        }
    }

    /// Draws a branch's F without counting fresh copies, given which it moves by a fraction of a percent at
    /// thousands of loci. This costs a gamma function for each allele.
    fn leap(&mut self, branch: usize, copies: &[u32], totals: &Histogram, random: &mut Stream) {
        let alleles = self.frequencies[self.tree.parents[branch]].iter().zip(copies);
        let of_alleles = |weight: f64| {
            let term =
                |(&frequency, &copies): (&f32, &u32)| ln_rising(weight * f64::from(frequency), copies.into());
            alleles.clone().map(term).sum()
        };
        self.ln_drift[branch] = draw_drift(self.ln_drift[branch], totals, of_alleles, WIDEST_LEAP, random);
    }
}

/// One branch's ln F. `totals` has the copies at its end by locus, and `of_alleles` gives the alleles' part
/// of the log-likelihood of a [`concentration`].
fn draw_drift(
    ln_drift: f64,
    totals: &Histogram,
    of_alleles: impl Fn(f64) -> f64,
    widest: f64,
    random: &mut Stream,
) -> f64 {
    let density = |ln_drift: f64| {
        let weight = concentration(ln_drift);
        let prior = if ln_drift < 0.0 { DRIFT_SHAPE * ln_drift } else { f64::NEG_INFINITY };
        prior - DRIFT_RATE * ln_drift.exp() + of_alleles(weight) - totals.ln_rising(weight)
    };
    walk(ln_drift, 4, widest, density, random)
}

/// The copy that follows j others is fresh with probability `weight / (weight + j)`.
#[inline(always)]
fn count_fresh(copies: u32, weight: f32, uniforms: &mut Uniforms) -> u32 {
    const WIDTH: usize = 16;
    let (strips, _) = uniforms.take((copies as usize - 1).next_multiple_of(WIDTH)).as_chunks::<WIDTH>();
    let (mut fresh, mut earlier) =
        ([0; WIDTH], std::array::from_fn::<f32, WIDTH, _>(|lane| lane as f32 + 1.0));
    for strip in strips {
        for lane in 0..WIDTH {
            let is_fresh = strip[lane] * (weight + earlier[lane]) < weight;
            fresh[lane] += u32::from(is_fresh & (earlier[lane] < copies as f32));
            earlier[lane] += WIDTH as f32;
        }
    }
    1 + fresh.iter().sum::<u32>()
}
