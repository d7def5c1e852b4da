//! Products of the standardised calls with themselves, for principal components.
//!
//! An allele's column is its count less the expected count, over the square roots of the call's
//! ploidy and of the allele's frequency. One extra copy is added to that frequency, which tames
//! singletons. A missing call is zero, and a locus with two alleles needs only one column.

use nalgebra::{DMatrix, DMatrixView};
use rayon::prelude::*;

use crate::genotypes::{Calls, ploidies};
use crate::{Error, Genotypes, Monitor, Result};

/// Cells in the columns that one task standardises.
const TASK_CELLS: usize = 1 << 20;
/// Individuals along each side of a tile of the product.
const TILE: usize = 256;

/// Appends a locus's columns.
fn standardise(genotypes: &Genotypes, locus: usize, columns: &mut Vec<f32>) {
    let (n, counts) = (genotypes.n_individuals(), genotypes.allele_counts(locus));
    let totals: Vec<f32> =
        counts.chunks(n).map(|row| row.iter().map(|&count| u32::from(count)).sum::<u32>() as f32).collect();
    let all = totals.iter().sum::<f32>().max(1.0);
    let precision = |total: f32| all / (total + 1.0);
    let is_pair = totals.len() == 2;
    let scale =
        |total| if is_pair { precision(totals[0]) + precision(totals[1]) } else { precision(total) }.sqrt();
    if let Calls::Snp(_) = genotypes.calls(locus) {
        let (frequency, scale) = (totals[1] / all, scale(0.0) / 2f32.sqrt());
        let calls = counts[..n].iter().zip(&counts[n..]);
        columns.extend(calls.map(|(&a, &b)| (f32::from(b) - f32::from(a + b) * frequency) * scale));
        return;
    }
    let ploidies = ploidies(&counts, n);
    for (row, &total) in counts.chunks(n).zip(&totals).skip(is_pair.into()) {
        let (frequency, scale) = (total / all, scale(total));
        let calls = row.iter().zip(&ploidies).map(|(&count, &ploidy)| (f32::from(count), ploidy as f32));
        columns.extend(
            calls.map(|(count, ploidy)| (count - ploidy * frequency) * scale / ploidy.max(1.0).sqrt()),
        );
    }
}

fn columns_of(genotypes: &Genotypes, loci: &[usize]) -> DMatrix<f32> {
    let (n, mut columns) = (genotypes.n_individuals(), Vec::new());
    loci.iter().for_each(|&locus| standardise(genotypes, locus, &mut columns));
    DMatrix::from_vec(n, columns.len() / n, columns)
}

/// Runs of these loci that have about [`TASK_CELLS`] cells.
fn tasks(genotypes: &Genotypes, loci: std::ops::Range<usize>) -> Vec<Vec<usize>> {
    let (mut tasks, mut cells) = (Vec::<Vec<usize>>::new(), TASK_CELLS);
    for locus in loci {
        if cells >= TASK_CELLS {
            tasks.push(Vec::new());
            cells = 0;
        }
        cells += genotypes.n_individuals() * (genotypes.n_alleles(locus) - 1);
        tasks.last_mut().expect("one was pushed").push(locus);
    }
    tasks
}

impl Genotypes {
    /// X X', individuals x individuals, on the current rayon pool. Time and memory are quadratic.
    pub fn gram(&self, monitor: &Monitor) -> Result<DMatrix<f64>> {
        let n = self.n_individuals();
        let corners =
            (0..n).step_by(TILE).flat_map(|row| (0..=row).step_by(TILE).map(move |column| (row, column)));
        let mut tiles: Vec<_> = corners
            .map(|(row, column)| {
                (row, column, DMatrix::<f64>::zeros(TILE.min(n - row), TILE.min(n - column)))
            })
            .collect();
        for batch in tasks(self, 0..self.n_loci()).chunks(4) {
            monitor.check()?;
            let parts: Vec<_> = batch.par_iter().map(|loci| columns_of(self, loci)).collect();
            tiles.par_iter_mut().for_each(|(row, column, tile)| {
                for part in &parts {
                    let across = part.rows(*column, tile.ncols()).transpose();
                    let product = part.rows(*row, tile.nrows()) * across;
                    tile.zip_apply(&product, |sum, value| *sum += f64::from(value));
                }
            });
        }
        let mut gram = DMatrix::zeros(n, n);
        tiles
            .iter()
            .for_each(|(row, column, tile)| gram.view_mut((*row, *column), tile.shape()).copy_from(tile));
        gram.fill_upper_triangle_with_lower_triangle();
        Ok(gram)
    }

    /// X X' V for vectors over the individuals, in linear time. Also cuts the loci into `blocks` runs,
    /// and gives each run's share of V' X X' V, as blocks x vectors.
    pub fn gram_times(
        &self,
        vectors: DMatrixView<f64>,
        blocks: usize,
        monitor: &Monitor,
    ) -> Result<[DMatrix<f64>; 2]> {
        let (n, width, across) = (self.n_individuals(), vectors.ncols(), vectors.transpose().cast::<f32>());
        Error::require(vectors.nrows() == n, "a vector needs a value for each individual")?;
        let block = |block: usize| {
            let (mut image, mut energy) = (DMatrix::<f64>::zeros(n, width), vec![0.0; width]);
            for loci in tasks(self, block * self.n_loci() / blocks..(block + 1) * self.n_loci() / blocks) {
                monitor.check()?;
                let part = columns_of(self, &loci);
                let loadings = (&across * &part).transpose();
                energy
                    .iter_mut()
                    .zip(loadings.column_iter())
                    .for_each(|(sum, column)| *sum += f64::from(column.norm_squared()));
                image.zip_apply(&(part * loadings), |sum, value| *sum += f64::from(value));
            }
            Ok((image, energy))
        };
        let parts = (0..blocks).into_par_iter().map(block).collect::<Result<Vec<_>>>()?;
        let image = parts.iter().fold(DMatrix::zeros(n, width), |sum, (image, _)| sum + image);
        Ok([image, DMatrix::from_fn(blocks, width, |block, vector| parts[block].1[vector])])
    }
}

/// A symmetric matrix's eigenvalues, the largest first, and its first eigenvectors as columns.
pub fn eigenpairs(matrix: &DMatrix<f64>, n_vectors: usize) -> Result<(Vec<f64>, DMatrix<f64>)> {
    let n = matrix.nrows();
    Error::require(matrix.is_square(), "the matrix is not square")?;
    // nalgebra's own solver is not blocked, and is slow at thousands of rows.
    let found =
        faer::MatRef::from_column_major_slice(matrix.as_slice(), n, n).self_adjoint_eigen(faer::Side::Lower);
    let found = found.map_err(|_| Error::Invalid("the eigenvalues did not converge".into()))?;
    let vectors = DMatrix::from_fn(n, n_vectors.min(n), |row, column| found.U()[(row, n - 1 - column)]);
    Ok(((0..n).rev().map(|index| found.S()[index]).collect(), vectors))
}
