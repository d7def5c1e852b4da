//! Products of the standardised calls, for principal components.
//!
//! An allele's column is its share of each call less its frequency, over the square root of that
//! frequency, so that each allele but one adds a variance of one for an outbred diploid. One extra copy
//! is added to the frequency, which tames singletons. A missing call is zero, and a locus with two
//! alleles needs only one column. Likelihoods have [columns of their own](super::expected).

mod columns;
mod regression;
mod slabs;

use std::ops::Range;

use faer::{Mat, MatRef};
use nalgebra::{DMatrix, DMatrixView};
use rayon::prelude::*;

use super::products::add_self_product;
use crate::data::Genotypes;
use crate::simd::Isa;
use crate::{Error, Monitor, Result};
use columns::{Columns, Gaps, n_columns};
use regression::Design;
use slabs::Slab;

/// Cells in the columns that one task multiplies by vectors: 2 MB in single precision.
const TASK_CELLS: usize = 1 << 19;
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

/// A A', where `part` gives the columns of A, each `size` long, for a run of loci.
fn self_product(
    isa: Isa,
    size: usize,
    runs: &[Range<usize>],
    part: impl Fn(Range<usize>) -> Vec<Slab> + Sync,
    monitor: &Monitor,
) -> Result<DMatrix<f64>> {
    let mut product = DMatrix::zeros(size, size);
    for batch in runs.chunks(TASKS_AT_ONCE) {
        monitor.check()?;
        let slabs: Vec<Slab> = batch.par_iter().cloned().flat_map_iter(&part).collect();
        slabs::add_self_products(isa, &slabs, &mut product);
    }
    product.fill_upper_triangle_with_lower_triangle();
    Ok(product)
}

impl Genotypes {
    /// X X', individuals x individuals, on the current rayon pool. Time and memory are quadratic.
    /// With many loci X is rounded to 16 bits, which moves the eigenvalues by about 1e-5 of their size.
    pub fn gram(&self, monitor: &Monitor) -> Result<DMatrix<f64>> {
        self.residual_gram(DMatrix::zeros(self.n_individuals(), 0).as_view(), monitor)
    }

    /// The same for what a ridge regression of each column on `patterns` leaves, among those called.
    /// The regression's slopes count as further individuals, after the real ones.
    pub fn residual_gram(&self, patterns: DMatrixView<f64>, monitor: &Monitor) -> Result<DMatrix<f64>> {
        let (isa, design) = (Isa::chosen()?, Design::new(self, patterns)?);
        let size = self.n_individuals() + patterns.ncols();
        if (0..self.n_loci()).map(|locus| n_columns(self.n_alleles(locus))).sum::<usize>()
            <= MAX_EXACT_COLUMNS
        {
            let columns = design.residuals_and_slopes(isa, self, 0..self.n_loci());
            let values = columns.values.chunks(columns.height).flat_map(|column| &column[..size]);
            let mut product = DMatrix::zeros(size, size);
            add_self_product(&mut product, &values.map(|&value| f64::from(value)).collect::<Vec<_>>());
            product.fill_upper_triangle_with_lower_triangle();
            return Ok(product);
        }
        let part = |loci| {
            let columns = design.residuals_and_slopes(isa, self, loci);
            Slab::rounded(isa, &columns.values, columns.height)
        };
        self_product(isa, size, &runs(self, slabs::ROUNDED_COLUMNS), part, monitor)
    }

    /// For each pair of individuals, the loci at which both are called. Each counts its alleles less one.
    pub fn shared_calls(&self, monitor: &Monitor) -> Result<DMatrix<f64>> {
        let n = self.n_individuals();
        let part = |loci| Slab::of_ones(n, &Gaps::of(self, loci).by_free_allele());
        self_product(Isa::chosen()?, n, &runs(self, slabs::BIT_COLUMNS), part, monitor)
    }

    /// X' V for vectors over the individuals, as columns x vectors, and each column's frequency.
    pub fn loadings(&self, vectors: DMatrixView<f64>, monitor: &Monitor) -> Result<(DMatrix<f64>, Vec<f64>)> {
        let (isa, vectors) = (Isa::chosen()?, in_single_precision(self, vectors)?);
        let task = |loci| {
            monitor.check()?;
            let columns = Columns::of(isa, self, loci, 0);
            Ok((view(&vectors).transpose() * columns.calls(), columns.frequencies))
        };
        let parts: Vec<(Mat<f32>, _)> = tasks(self).into_par_iter().map(task).collect::<Result<_>>()?;
        let frequencies: Vec<f64> = parts.iter().flat_map(|part| &part.1).map(|&f| f64::from(f)).collect();
        let values = parts.iter().flat_map(|part| part.0.col_iter()).flat_map(|column| column.iter());
        let values = values.map(|&value| f64::from(value));
        Ok((DMatrix::from_row_iterator(frequencies.len(), vectors.ncols(), values), frequencies))
    }

    /// X X' V for vectors over the individuals, in linear time.
    pub fn gram_times(&self, vectors: DMatrixView<f64>, monitor: &Monitor) -> Result<DMatrix<f64>> {
        let (isa, vectors) = (Isa::chosen()?, in_single_precision(self, vectors)?);
        let mut image = DMatrix::<f64>::zeros(vectors.nrows(), vectors.ncols());
        for batch in tasks(self).chunks(TASKS_AT_ONCE) {
            monitor.check()?;
            let task = |loci| {
                let columns = Columns::of(isa, self, loci, 0);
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

fn view<T>(matrix: &DMatrix<T>) -> MatRef<'_, T> {
    MatRef::from_column_major_slice(matrix.as_slice(), matrix.nrows(), matrix.ncols())
}

/// A symmetric matrix's eigenvalues, the largest first, and its first eigenvectors as columns.
pub fn eigenpairs(matrix: &DMatrix<f64>, n_vectors: usize) -> Result<(Vec<f64>, DMatrix<f64>)> {
    let n = matrix.nrows();
    Error::require(matrix.is_square(), "the matrix is not square")?;
    // nalgebra's own solver is not blocked, and is slow at thousands of rows.
    let found = view(matrix).self_adjoint_eigen(faer::Side::Lower);
    let found = found.map_err(|_| Error::Invalid("the eigenvalues did not converge".into()))?;
    let vectors = DMatrix::from_fn(n, n_vectors.min(n), |row, column| found.U()[(row, n - 1 - column)]);
    Ok(((0..n).rev().map(|index| found.S()[index]).collect(), vectors))
}
