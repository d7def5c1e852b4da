//! Products of the standardised calls, for principal components.
//!
//! An allele's column is its share of each call less its frequency, over the square root of that
//! frequency, so that each allele but one adds a variance of one for an outbred diploid. One extra copy
//! is added to the frequency, which tames singletons. A missing call is zero, and a locus with two
//! alleles needs only one column. Likelihoods have [columns of their own](super::expected).
//!
//! Those columns serve the screen and the rule for K. The PCA that users get has [the textbook's](pca).

mod columns;
mod pca;
mod projection;
mod regression;
mod residuals;
mod slabs;
mod snps;

use std::ops::Range;

use faer::Mat;
use nalgebra::{DMatrix, DMatrixView};
use rayon::prelude::*;

use super::products::{add_self_product, view};
use crate::data::Genotypes;
use crate::simd::Isa;
use crate::{Error, Monitor, Result};
use columns::{Columns, Gaps, Scaling, n_columns};
pub use pca::Pca;
use regression::Design;
pub use residuals::ResidualCorrelations;
use slabs::Slab;

/// Cells in the columns that one task multiplies by vectors: 512 kB in single precision, which stay in its cache.
const TASK_CELLS: usize = 1 << 17;
/// But it takes at least this many columns, or adding up the tasks' results would cost more than the tasks.
const MIN_TASK_COLUMNS: usize = 64;
/// Up to this many columns are multiplied without rounding. They take little time, and are too few for
/// rounding errors to average out.
const MAX_EXACT_COLUMNS: usize = 512;
/// Tasks whose results are held at once, which bounds memory.
const TASKS_AT_ONCE: usize = 16;

/// Runs of loci that have at most this many columns, or else one locus.
fn runs(genotypes: &Genotypes, most: usize) -> Vec<Range<usize>> {
    let (mut runs, mut columns) = (Vec::<Range<usize>>::new(), 0);
    for locus in 0..genotypes.n_loci() {
        let width = n_columns(genotypes.n_alleles(locus));
        match runs.last_mut() {
            Some(run) if columns + width <= most => (run.end, columns) = (locus + 1, columns + width),
            _ => {
                runs.push(locus..locus + 1);
                columns = width;
            }
        }
    }
    runs
}

/// The runs of loci for a product with vectors.
fn tasks(genotypes: &Genotypes) -> Vec<Range<usize>> {
    runs(genotypes, (TASK_CELLS / genotypes.n_individuals().max(1)).max(MIN_TASK_COLUMNS))
}

/// Adds A A' to `product`, where `part` gives the columns of A for a run of loci.
fn add_self_product_of_runs(
    isa: Isa,
    product: &mut DMatrix<f64>,
    runs: &[Range<usize>],
    part: impl Fn(Range<usize>) -> Vec<Slab> + Sync,
    monitor: &Monitor,
) -> Result<()> {
    for batch in runs.chunks(TASKS_AT_ONCE) {
        monitor.check()?;
        let slabs: Vec<Slab> = batch.par_iter().cloned().flat_map_iter(&part).collect();
        slabs::add_self_products(isa, &slabs, product);
    }
    product.fill_upper_triangle_with_lower_triangle();
    Ok(())
}

fn require_size(product: &DMatrix<f64>, size: usize) -> Result<()> {
    Error::require(product.shape() == (size, size), "the sums are those of other individuals")
}

impl Genotypes {
    /// X X', individuals x individuals, on the current rayon pool. Time and memory are quadratic.
    /// With many loci X is rounded to 16 bits, which moves the eigenvalues by about 1e-5 of their size.
    pub fn gram(&self, monitor: &Monitor) -> Result<DMatrix<f64>> {
        let n = self.n_individuals();
        let mut product = DMatrix::zeros(n, n);
        self.add_residual_gram(DMatrix::zeros(n, 0).as_view(), &mut product, monitor)?;
        Ok(product)
    }

    /// Adds to `product` the same for what a ridge regression of each column on `patterns` leaves, among
    /// those called. The regression's slopes count as further individuals, after the real ones.
    pub fn add_residual_gram(
        &self,
        patterns: DMatrixView<f64>,
        product: &mut DMatrix<f64>,
        monitor: &Monitor,
    ) -> Result<()> {
        let (isa, design) = (Isa::chosen()?, Design::new(self, patterns)?);
        require_size(product, self.n_individuals() + patterns.ncols())?;
        self.add_gram(isa, &|loci| design.residuals_and_slopes(isa, self, loci), product, monitor)
    }

    /// Adds A A' to `product`, where `columns_at` gives those of A for a run of loci.
    fn add_gram(
        &self,
        isa: Isa,
        columns_at: &(dyn Fn(Range<usize>) -> Columns + Sync),
        product: &mut DMatrix<f64>,
        monitor: &Monitor,
    ) -> Result<()> {
        let size = product.nrows();
        if self.n_gram_columns() <= MAX_EXACT_COLUMNS {
            let columns = columns_at(0..self.n_loci());
            let values = columns.values.chunks(columns.height).flat_map(|column| &column[..size]);
            add_self_product(product, &values.map(|&value| f64::from(value)).collect::<Vec<_>>());
            product.fill_upper_triangle_with_lower_triangle();
            return Ok(());
        }
        let part = |loci| {
            let columns = columns_at(loci);
            Slab::rounded(isa, &columns.values, columns.height)
        };
        add_self_product_of_runs(isa, product, &runs(self, slabs::ROUNDED_COLUMNS), part, monitor)
    }

    /// Adds to each pair's cell of `counts` the loci at which both are called. Each counts its alleles less one.
    pub fn add_shared_calls(&self, counts: &mut DMatrix<f64>, monitor: &Monitor) -> Result<()> {
        let n = self.n_individuals();
        require_size(counts, n)?;
        let part = |loci| Slab::of_ones(n, &Gaps::of(self, loci).by_free_allele());
        add_self_product_of_runs(Isa::chosen()?, counts, &runs(self, slabs::BIT_COLUMNS), part, monitor)
    }

    /// X' V for vectors over the individuals, with a row of it after another, and each column's frequency.
    pub fn loadings(&self, vectors: DMatrixView<f64>, monitor: &Monitor) -> Result<(Vec<f32>, Vec<f64>)> {
        self.scaled_loadings(Scaling::Tamed, vectors, monitor)
    }

    fn scaled_loadings(
        &self,
        scaling: Scaling,
        vectors: DMatrixView<f64>,
        monitor: &Monitor,
    ) -> Result<(Vec<f32>, Vec<f64>)> {
        let (isa, vectors) = (Isa::chosen()?, in_single_precision(self, vectors)?);
        let (mut values, mut frequencies) =
            (Vec::with_capacity(self.n_gram_columns() * vectors.ncols()), Vec::new());
        for batch in tasks(self).chunks(TASKS_AT_ONCE) {
            monitor.check()?;
            let task = |loci| {
                let columns = Columns::scaled(isa, self, loci, 0, scaling);
                (view(&vectors).transpose() * columns.calls(), columns.frequencies)
            };
            for (part, own) in batch.par_iter().cloned().map(task).collect::<Vec<(Mat<f32>, _)>>() {
                (0..part.ncols()).for_each(|column| values.extend(part.col_as_slice(column)));
                frequencies.extend(own.into_iter().map(f64::from));
            }
        }
        Ok((values, frequencies))
    }

    fn n_gram_columns(&self) -> usize {
        (0..self.n_loci()).map(|locus| n_columns(self.n_alleles(locus))).sum()
    }

    /// X X' V for vectors over the individuals, in linear time.
    pub fn gram_times(&self, vectors: DMatrixView<f64>, monitor: &Monitor) -> Result<DMatrix<f64>> {
        self.scaled_gram_times(Scaling::Tamed, vectors, monitor)
    }

    fn scaled_gram_times(
        &self,
        scaling: Scaling,
        vectors: DMatrixView<f64>,
        monitor: &Monitor,
    ) -> Result<DMatrix<f64>> {
        let (isa, vectors) = (Isa::chosen()?, in_single_precision(self, vectors)?);
        let mut image = DMatrix::<f64>::zeros(vectors.nrows(), vectors.ncols());
        for batch in tasks(self).chunks(TASKS_AT_ONCE) {
            monitor.check()?;
            let task = |loci| {
                let columns = Columns::scaled(isa, self, loci, 0, scaling);
                columns.calls() * (columns.calls().transpose() * view(&vectors))
            };
            let parts: Vec<Mat<f32>> = batch.par_iter().cloned().map(task).collect();
            // Added in order, so that the number of threads cannot change the bits.
            image.as_mut_slice().par_chunks_mut(vectors.nrows()).enumerate().for_each(|(vector, sums)| {
                for part in &parts {
                    let values = part.col_as_slice(vector);
                    sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += f64::from(value));
                }
            });
        }
        Ok(image)
    }
}

fn in_single_precision(genotypes: &Genotypes, vectors: DMatrixView<f64>) -> Result<DMatrix<f32>> {
    Error::require(
        vectors.nrows() == genotypes.n_individuals(),
        "a vector needs a value for each individual",
    )?;
    Ok(vectors.map(|value| value as f32))
}
