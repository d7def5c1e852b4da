//! The correlation of residuals between individuals (Garcia-Erill & Albrechtsen 2020), in the projection
//! form of van Waaij et al. (2023).
//!
//! A residual is an allele's share of a call, less its regression on ancestry among those who are called.
//! The regression itself correlates residuals, by -1 / (n - 1) within a cluster of n. So the products that a
//! perfect fit would leave are taken off, and a good fit gives zero.
//!
//! Adjacent individuals form cells, and adjacent cells form groups. The products between two cells are those
//! of the cells' sums, so time and memory are linear in the individuals. A mean over pairs weighs each by the
//! loci at which both are called.

use std::collections::BTreeMap;
use std::ops::Range;

use faer::MatRef;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::columns::{Columns, Gaps, n_columns};
use super::regression::Design;
use super::slabs::{self, STRIP, Slab};
use super::{MIN_TASK_COLUMNS, TASK_CELLS};
use crate::data::Genotypes;
use crate::simd::Isa;
use crate::{Error, Monitor, Result};

/// The SD of the prior on a cluster's standardised frequency. It is so wide that it only settles the frequency
/// of a cluster that has no calls.
const FLAT_PRIOR: f64 = 30.0;
/// Columns are taken to be worth this share of as many independent ones. A locus's alleles are never worth less,
/// and it leaves room for the linkage that pruning misses.
const INDEPENDENT_SHARE: f64 = 0.5;
/// What a perfect fit leaves depends on a locus only through who is missing there. This many loci stand for all.
const NULL_LOCI: usize = 300;
/// An individual has no residuals if the regression leaves less than this share of its noise, as when it has
/// a cluster to itself. Standardising what is left would blow up the prior's trace and the rounding.
const MIN_FREE_SHARE: f64 = 0.02;
/// Nor has it any if their variance is below this, as in a cluster of identical haploids.
const MIN_VARIANCE: f64 = 1e-6;

/// Mean correlations over pairs of different individuals. They are NaN where no pair shares a locus.
pub struct ResidualCorrelations {
    /// Cells x cells.
    pub cells: DMatrix<f64>,
    /// Groups x groups.
    pub groups: DMatrix<f64>,
    /// The mean within each group as a normal deviate: how far it lies beyond chance, on the cautious side.
    pub deviates: Vec<f64>,
}

/// Sums over the columns of all loci.
struct Products {
    /// Cells x cells, over ordered pairs of different individuals.
    cells: DMatrix<f64>,
    /// For each group, its members' own squares.
    own: Vec<OwnSquares>,
}

/// A group's squares are added up within each column. This has the sum of those totals, and of their squares.
#[derive(Clone, Default)]
struct OwnSquares {
    sum: f64,
    squared: f64,
}

impl OwnSquares {
    /// The normal deviate of an `excess` of products between the members.
    ///
    /// If they are independent, their squared sum over their own squares is about a chi-square over its degrees
    /// of freedom. Those are Satterthwaite's, and the cube root is Wilson and Hilferty's.
    fn deviate(&self, excess: f64) -> f64 {
        let freedom = INDEPENDENT_SHARE * self.sum * self.sum / self.squared;
        let variance = 2.0 / (9.0 * freedom);
        ((1.0 + excess / self.sum).cbrt() - 1.0 + variance) / variance.sqrt()
    }
}

/// What the fits at all K share.
struct Sample<'a> {
    genotypes: &'a Genotypes,
    isa: Isa,
    monitor: &'a Monitor,
    /// The individuals of each cell.
    cells: Vec<Range<usize>>,
    /// The cells of each group.
    groups: Vec<Range<usize>>,
    /// The share of a call's information that each individual's likelihoods have. It is 1 for calls.
    reliabilities: DVector<f64>,
    /// The loci at which each individual is called.
    n_called: Vec<f64>,
    /// Each set of individuals that is missing at any of the `NULL_LOCI`, and at how many.
    gap_patterns: BTreeMap<Vec<u32>, f64>,
}

impl Genotypes {
    /// The correlations after each of some fits, on the current rayon pool.
    ///
    /// Each of `ancestries` is individuals x clusters. `cell_sizes` counts individuals, and `group_sizes` cells.
    pub fn residual_correlations(
        &self,
        ancestries: &[DMatrix<f64>],
        cell_sizes: &[usize],
        group_sizes: &[usize],
        monitor: &Monitor,
    ) -> Result<Vec<ResidualCorrelations>> {
        let sample = Sample::new(self, cell_sizes, group_sizes, monitor)?;
        let overlap = sample.products(|loci| sample.presence(loci))?;
        ancestries.par_iter().map(|q| sample.correlations(q, &overlap)).collect()
    }
}

impl<'a> Sample<'a> {
    fn new(
        genotypes: &'a Genotypes,
        cell_sizes: &[usize],
        group_sizes: &[usize],
        monitor: &'a Monitor,
    ) -> Result<Self> {
        let (n, n_loci) = (genotypes.n_individuals(), genotypes.n_loci());
        let total = |sizes: &[usize]| sizes.iter().sum::<usize>();
        Error::require(n > 0 && total(cell_sizes) == n, "the cells must hold every individual")?;
        Error::require(total(group_sizes) == cell_sizes.len(), "the groups must hold every cell")?;

        let mut n_called = vec![n_loci as f64; n];
        for loci in runs(0..n_loci, n) {
            for missing in Gaps::of(genotypes, loci).by_locus() {
                missing.iter().for_each(|&i| n_called[i as usize] -= 1.0);
            }
        }
        let mut gap_patterns = BTreeMap::new();
        let n_null = n_loci.min(NULL_LOCI);
        for locus in (0..n_null).map(|index| index * n_loci / n_null) {
            let gaps = Gaps::of(genotypes, locus..locus + 1);
            *gap_patterns.entry(gaps.by_locus().concat()).or_default() += 1.0;
        }
        Ok(Self {
            genotypes,
            isa: Isa::chosen()?,
            monitor,
            cells: end_to_end(cell_sizes),
            groups: end_to_end(group_sizes),
            reliabilities: genotypes.reliabilities(monitor)?.into(),
            n_called,
            gap_patterns,
        })
    }

    fn n(&self) -> usize {
        self.genotypes.n_individuals()
    }

    fn correlations(&self, q: &DMatrix<f64>, overlap: &Products) -> Result<ResidualCorrelations> {
        let patterns = q * FLAT_PRIOR;
        let design = Design::new(self.genotypes, patterns.as_view())?;
        let (noise, weights) = self.noise_and_weights(&patterns, &self.squares(&design)?)?;
        let single_weights: Vec<f32> = weights.iter().map(|&weight| weight as f32).collect();
        let observed = self.products(|loci| self.residuals(&design, loci, &single_weights))?;
        let excess = observed.cells - self.of_perfect_fit(&patterns, &noise, &weights)?;

        let of_groups = self.by_group(&excess);
        let deviates =
            observed.own.iter().enumerate().map(|(group, own)| own.deviate(of_groups[(group, group)]));
        Ok(ResidualCorrelations {
            cells: means(&excess, &overlap.cells),
            groups: means(&of_groups, &self.by_group(&overlap.cells)),
            deviates: deviates.collect(),
        })
    }

    /// The residuals at some loci, times each individual's weight. Rare alleles are not scaled up.
    fn residuals(&self, design: &Design, loci: Range<usize>, weights: &[f32]) -> Columns {
        let mut columns = design.residuals_and_slopes(self.isa, self.genotypes, loci.clone());
        // The one column of a locus with two alleles stands for both.
        let stands_for = loci.flat_map(|locus| {
            let n_alleles = self.genotypes.n_alleles(locus);
            std::iter::repeat_n(if n_alleles == 2 { 2f32 } else { 1.0 }, n_columns(n_alleles))
        });
        let factors = stands_for.zip(&columns.scales).map(|(alleles, scale)| alleles.sqrt() / scale);
        for (column, factor) in columns.values.chunks_mut(columns.height).zip(factors) {
            column.iter_mut().zip(weights).for_each(|(value, weight)| *value *= factor * weight);
        }
        columns
    }

    /// Columns whose products count the loci that a pair shares. Few reads weaken a correlation, so a locus
    /// then counts for less by as much.
    fn presence(&self, loci: Range<usize>) -> Columns {
        let roots: Vec<f32> = self.reliabilities.iter().map(|share| share.sqrt() as f32).collect();
        let mut columns = Columns::empty(self.n(), 0, loci.len());
        for missing in Gaps::of(self.genotypes, loci).by_locus() {
            let column = columns.push(0.0, 1.0);
            column[..roots.len()].copy_from_slice(&roots);
            missing.iter().for_each(|&i| column[i as usize] = 0.0);
        }
        columns
    }

    /// Each individual's sum of squared residuals.
    fn squares(&self, design: &Design) -> Result<DVector<f64>> {
        let (ones, mut sums) = (vec![1.0; self.n()], DVector::zeros(self.n()));
        for loci in runs(0..self.genotypes.n_loci(), self.n()) {
            self.monitor.check()?;
            let columns = self.residuals(design, loci, &ones);
            let mut squares = vec![0f32; self.n()];
            for column in columns.values.chunks(columns.height) {
                squares.iter_mut().zip(column).for_each(|(sum, value)| *sum += value * value);
            }
            sums += DVector::from_vec(squares).cast::<f64>();
        }
        Ok(sums)
    }

    /// Each individual's variance before the regression, on the scale at which the `NULL_LOCI` add up to its
    /// `squares`. And the weight that standardises its residuals, which is zero if it has none.
    fn noise_and_weights(
        &self,
        patterns: &DMatrix<f64>,
        squares: &DVector<f64>,
    ) -> Result<(DVector<f64>, DVector<f64>)> {
        let (mut calls, mut free) = (DVector::<f64>::zeros(self.n()), DVector::<f64>::zeros(self.n()));
        for (missing, &count) in &self.gap_patterns {
            self.monitor.check()?;
            let called = self.called(missing);
            let leverages = self.smoother(patterns, &called).component_mul(patterns).column_sum();
            free += (&called - leverages) * count;
            calls += called * count;
        }
        let (mut noise, mut weights) = (DVector::zeros(self.n()), DVector::zeros(self.n()));
        for i in 0..self.n() {
            let variance = squares[i] / self.n_called[i].max(1.0);
            if variance >= MIN_VARIANCE && free[i] >= MIN_FREE_SHARE * calls[i] {
                weights[i] = 1.0 / variance.sqrt();
                noise[i] = if calls[i] > 0.0 { squares[i] / free[i] } else { 0.0 };
            }
        }
        Ok((noise, weights))
    }

    /// The products between cells that independent `noise` would leave.
    ///
    /// At one locus the residuals' covariance is (I - A Q') D (I - Q A'), with the noise on the diagonal of D.
    /// That is D - A E' - E A', where E = D Q - A Q' D Q / 2. Both A and E have only a column for each cluster.
    fn of_perfect_fit(
        &self,
        q: &DMatrix<f64>,
        noise: &DVector<f64>,
        weights: &DVector<f64>,
    ) -> Result<DMatrix<f64>> {
        let (mut left, mut right) = (Vec::new(), Vec::new());
        let mut own = DVector::<f64>::zeros(self.n());
        for (missing, &count) in &self.gap_patterns {
            self.monitor.check()?;
            let called = self.called(missing);
            let a = self.smoother(q, &called);
            let dq = scale_rows(q, &noise.component_mul(&called));
            let e = &dq - &a * (q.tr_mul(&dq) / 2.0);
            let (a, e) = (scale_rows(&a, &(weights * count)), scale_rows(&e, weights));
            own += a.component_mul(&e).column_sum();
            left.extend(self.by_cell(a.as_slice()));
            right.extend(self.by_cell(e.as_slice()));
        }
        let size = self.cells.len();
        let [left, right] =
            [&left, &right].map(|sums| MatRef::from_column_major_slice(sums, size, sums.len() / size));
        let half = left * right.transpose();
        let mut expected = DMatrix::from_fn(size, size, |a, b| -half[(a, b)] - half[(b, a)]);
        // An individual is no pair with itself.
        self.by_cell(own.as_slice()).enumerate().for_each(|(cell, own)| expected[(cell, cell)] += 2.0 * own);
        Ok(expected)
    }

    /// One for each individual, but zero for the `missing`.
    fn called(&self, missing: &[u32]) -> DVector<f64> {
        let mut called = DVector::repeat(self.n(), 1.0);
        missing.iter().for_each(|&i| called[i as usize] = 0.0);
        called
    }

    /// The A for which A Q' takes the calls of a locus to their fitted values.
    fn smoother(&self, q: &DMatrix<f64>, called: &DVector<f64>) -> DMatrix<f64> {
        let weighted = scale_rows(q, &called.component_mul(&self.reliabilities));
        let normal = q.tr_mul(&weighted) + DMatrix::identity(q.ncols(), q.ncols());
        weighted * normal.cholesky().expect("the ridge makes it positive definite").inverse()
    }

    fn products(&self, columns_of: impl Fn(Range<usize>) -> Columns) -> Result<Products> {
        let (size, height) = (self.cells.len(), self.cells.len().next_multiple_of(STRIP));
        let (mut cells, mut within) = (DMatrix::zeros(size, size), DVector::<f64>::zeros(size));
        let (mut own, mut squares) = (vec![OwnSquares::default(); self.groups.len()], vec![0.0; size]);
        // The cells' sums wait here until they fill a slab.
        let mut waiting = Vec::new();
        for loci in runs(0..self.genotypes.n_loci(), self.n()) {
            self.monitor.check()?;
            let is_last = loci.end == self.genotypes.n_loci();
            let columns = columns_of(loci);
            for column in columns.values.chunks(columns.height) {
                for ((cell, within), squares) in
                    self.cells.iter().zip(within.as_mut_slice()).zip(&mut squares)
                {
                    let (mut sum, mut square) = (0f32, 0f32);
                    for value in &column[cell.clone()] {
                        sum += value;
                        square += value * value;
                    }
                    waiting.push(sum);
                    // A squared sum less the members' own squares leaves the products of different members.
                    *within += f64::from(sum * sum - square);
                    *squares = f64::from(square);
                }
                waiting.resize(waiting.len() + height - size, 0.0);
                for (own, total) in own.iter_mut().zip(sums_over(&self.groups, &squares)) {
                    own.sum += total;
                    own.squared += total * total;
                }
            }
            if is_last || waiting.len() >= slabs::ROUNDED_COLUMNS * height {
                slabs::add_self_products(self.isa, &Slab::rounded(self.isa, &waiting, height), &mut cells);
                waiting.clear();
            }
        }
        cells.fill_upper_triangle_with_lower_triangle();
        cells.set_diagonal(&within);
        Ok(Products { cells, own })
    }

    /// From columns over the individuals to columns over the cells.
    fn by_cell(&self, columns: &[f64]) -> impl Iterator<Item = f64> {
        columns.chunks(self.n()).flat_map(|column| sums_over(&self.cells, column))
    }

    /// From cells x cells to groups x groups.
    fn by_group(&self, cells: &DMatrix<f64>) -> DMatrix<f64> {
        DMatrix::from_fn(self.groups.len(), self.groups.len(), |a, b| {
            cells.view_range(self.groups[a].clone(), self.groups[b].clone()).sum()
        })
    }
}

/// With few shared loci a mean can stray beyond what a correlation can be, so it is clamped.
fn means(sums: &DMatrix<f64>, shared: &DMatrix<f64>) -> DMatrix<f64> {
    sums.zip_map(shared, |sum, shared| if shared > 0.0 { (sum / shared).clamp(-1.0, 1.0) } else { f64::NAN })
}

fn scale_rows(matrix: &DMatrix<f64>, factors: &DVector<f64>) -> DMatrix<f64> {
    let mut scaled = matrix.clone();
    for column in scaled.as_mut_slice().chunks_mut(factors.len()) {
        column.iter_mut().zip(factors.as_slice()).for_each(|(value, factor)| *value *= factor);
    }
    scaled
}

fn sums_over(parts: &[Range<usize>], values: &[f64]) -> impl Iterator<Item = f64> {
    parts.iter().map(|part| values[part.clone()].iter().sum())
}

/// Ranges of these sizes, one after another.
fn end_to_end(sizes: &[usize]) -> Vec<Range<usize>> {
    let mut end = 0;
    let next = |size: &usize| {
        end += size;
        end - size..end
    };
    sizes.iter().map(next).collect()
}

/// These loci in runs whose columns for `n` individuals stay in the cache.
fn runs(loci: Range<usize>, n: usize) -> impl Iterator<Item = Range<usize>> {
    let (length, end) = ((TASK_CELLS / n).max(MIN_TASK_COLUMNS), loci.end);
    loci.step_by(length).map(move |start| start..end.min(start + length))
}
