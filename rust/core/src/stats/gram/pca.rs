//! The principal components of Patterson, Price & Reich (2006): the leading eigenpairs of X X', where X has
//! [the textbook's columns](super::columns::textbook_scale) and a missing call is at the mean.
//!
//! In a small sample X X' is formed and decomposed. A large one gets a block Lanczos method, whose time and
//! memory are linear in the individuals. Axes of structure converge in a few of its rounds. Axes of noise lie
//! so close together that they would take dozens, so they get only those that cost little.

use faer::{Col, Mat, MatRef};
use nalgebra::{DMatrix, DMatrixView};
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::columns::{Columns, Scaling};
use super::snps::Snps;
use super::tasks;
use crate::data::Genotypes;
use crate::random::Stream;
use crate::simd::Isa;
use crate::stats::products::view;
use crate::stats::spectrum::{eigenpairs, leading_eigenpairs};
use crate::{Error, Monitor, Result};

/// Up to this many individuals, forming X X' takes about as long as the rounds would, and 30 MB.
const MAX_GRAM_ROWS: usize = 1500;
/// The vectors of a block beyond the axes that are sought. They speed up the last of those.
const SPARE_VECTORS: usize = 2;
/// Until this round, a weak axis of structure may still be hidden in the noise.
const MIN_ROUNDS: usize = 8;
/// Axes of noise get more rounds, until this many cells of X have been read. That takes under a second.
const QUICK_CELLS: usize = 1_500_000_000;
/// The basis has at most this many vectors, or `MIN_ROUNDS` blocks. It is decomposed in every round.
const MAX_BASIS: usize = 480;
/// An axis has converged when its residual is this share of its eigenvalue.
const TOLERANCE: f64 = 1e-3;

/// The leading eigenpairs of X X', and what Patterson's test needs to know of the others.
pub struct Pca {
    /// The largest first.
    pub values: Vec<f64>,
    /// Individuals x axes. Each has unit length, and its largest entry is positive.
    pub vectors: DMatrix<f64>,
    /// For each axis, whether it met the tolerance.
    pub converged: Vec<bool>,
    /// The sum of all eigenvalues.
    pub trace: f64,
    /// The sum of the squares of those after `values`. In a large sample it is an estimate.
    pub later_squares: f64,
}

impl Genotypes {
    /// On the current rayon pool. There are no more axes than individuals.
    pub fn pca(&self, n_axes: usize, monitor: &Monitor) -> Result<Pca> {
        Error::require(n_axes > 0, "a PCA needs an axis")?;
        let n = self.n_individuals();
        // Lanczos's method needs room for its basis.
        let mut found = if n <= MAX_GRAM_ROWS.max(MIN_ROUNDS * (n_axes + SPARE_VECTORS)) {
            self.pca_of_gram(n_axes.min(n), monitor)?
        } else {
            self.pca_by_lanczos(n_axes, monitor)?
        };
        for mut vector in found.vectors.column_iter_mut() {
            if vector[vector.iamax()] < 0.0 {
                vector.neg_mut();
            }
        }
        Ok(found)
    }

    /// X' V, as columns x vectors. A locus of two alleles has a column for the second, and any other one for each.
    pub fn pca_loadings(&self, vectors: DMatrixView<f64>, monitor: &Monitor) -> Result<DMatrix<f64>> {
        let (values, frequencies) = self.scaled_loadings(Scaling::Textbook, vectors, monitor)?;
        Ok(DMatrix::from_row_iterator(frequencies.len(), vectors.ncols(), values.into_iter().map(f64::from)))
    }

    fn pca_of_gram(&self, n_axes: usize, monitor: &Monitor) -> Result<Pca> {
        let (isa, n) = (Isa::chosen()?, self.n_individuals());
        let mut gram = DMatrix::zeros(n, n);
        self.add_gram(
            isa,
            &|loci| Columns::scaled(isa, self, loci, 0, Scaling::Textbook),
            &mut gram,
            monitor,
        )?;
        let trace = gram.trace();
        let (values, vectors) = leading_eigenpairs(gram.map(|cell| cell as f32).as_slice(), n_axes)?;
        // The axes are taken out of the matrix, since their squares could swamp those of the rest.
        let scaled = DMatrix::from_fn(n_axes, n, |axis, row| values[axis] * vectors[(row, axis)]);
        gram.gemm(-1.0, &vectors, &scaled, 1.0);
        Ok(Pca { values, vectors, converged: vec![true; n_axes], trace, later_squares: gram.norm_squared() })
    }

    fn pca_by_lanczos(&self, n_axes: usize, monitor: &Monitor) -> Result<Pca> {
        let (n, width) = (self.n_individuals(), n_axes + SPARE_VECTORS);
        let max_rounds = (MAX_BASIS.min(n) / width).max(MIN_ROUNDS);
        let noise_rounds = (QUICK_CELLS / (n * self.n_gram_columns()).max(1)).max(MIN_ROUNDS);
        // Diploid SNPs have a quicker product than other loci do.
        let is_snp = |&locus: &usize| self.is_diploid_snp(locus) && !self.has_likelihoods();
        let (snps, others): (Vec<usize>, Vec<usize>) = (0..self.n_loci()).partition(is_snp);
        let (snps, others) = (Snps::new(self.select_loci(&snps)?, monitor)?, self.select_loci(&others)?);
        let mut random = Stream::seed_from_u64(0);
        let mut basis = Basis { cells: Vec::new(), n };
        let mut next = Mat::<f32>::from_fn(n, width, |_, _| random.random_range(-1.0..1.0));
        // The matrix as the basis sees it. Only its lower triangle is filled.
        let mut seen = DMatrix::<f64>::zeros(0, 0);
        let mut round = 0;
        loop {
            round += 1;
            let (known, size) = ((round - 1) * width, round * width);
            next.col_iter().for_each(|vector| basis.extend(vector.to_owned(), &mut random));
            let block =
                DMatrix::from_iterator(n, width, basis.cells[known * n..].iter().map(|&cell| cell.into()));
            let mut image = others.scaled_gram_times(Scaling::Textbook, block.as_view(), monitor)?;
            snps.add_gram_times(&block, &mut image, monitor)?;
            let image = image.map(|cell| cell as f32);
            let along = basis.matrix().transpose() * view(&image);
            next = view(&image) - basis.matrix() * &along;
            seen.resize_mut(size, size, 0.0);
            seen.rows_mut(known, width)
                .copy_from(&DMatrix::from_fn(width, size, |new, old| along[(old, new)].into()));

            let (mut values, mixtures) = eigenpairs(&seen, size)?;
            let leading = Mat::from_fn(size, n_axes, |row, axis| mixtures[(row, axis)] as f32);
            // Only the newest block has an image that leaves the basis.
            let residuals = &next * leading.subrows(known, width);
            // Single precision leaves a residual of about this share of the first eigenvalue.
            let rounding = 1e-6 * values[0];
            let has_converged =
                |axis: usize| f64::from(residuals.col(axis).norm_l2()) <= TOLERANCE * values[axis] + rounding;
            let converged: Vec<bool> = (0..n_axes).map(has_converged).collect();
            let noise = Noise::of(&values, &mixtures, n_axes);
            let is_done =
                |axis: usize| converged[axis] || (round >= noise_rounds && values[axis] < noise.edge());
            if round == max_rounds || (0..n_axes).all(is_done) {
                values.truncate(n_axes);
                let (vectors, trace) =
                    (basis.matrix() * leading, snps.trace + others.textbook_trace(monitor)?);
                let later = trace - values.iter().sum::<f64>();
                let later_squares = later * later / (n - n_axes) as f64 * (1.0 + noise.spread);
                let vectors = DMatrix::from_fn(n, n_axes, |row, axis| vectors[(row, axis)].into());
                return Ok(Pca { values, vectors, converged, trace, later_squares });
            }
        }
    }

    fn textbook_trace(&self, monitor: &Monitor) -> Result<f64> {
        let isa = Isa::chosen()?;
        let task = |loci| {
            monitor.check()?;
            Ok(f64::from(Columns::scaled(isa, self, loci, 0, Scaling::Textbook).calls().squared_norm_l2()))
        };
        // Added in order, so that the number of threads cannot change the bits.
        Ok(tasks(self).into_par_iter().map(task).collect::<Result<Vec<f64>>>()?.iter().sum())
    }
}

/// Orthonormal vectors of `n` cells, one after another.
struct Basis {
    cells: Vec<f32>,
    n: usize,
}

impl Basis {
    fn matrix(&self) -> MatRef<'_, f32> {
        MatRef::from_column_major_slice(&self.cells, self.n, self.cells.len() / self.n)
    }

    /// Adds the part of `vector` that is new. If there is none, as with few loci, any new direction will do.
    fn extend(&mut self, mut vector: Col<f32>, random: &mut Stream) {
        loop {
            let before = vector.norm_l2();
            if !before.is_normal() {
                vector = Col::from_fn(self.n, |_| random.random_range(-1.0..1.0));
                continue;
            }
            vector = &vector - self.matrix() * (self.matrix().transpose() * &vector);
            let length = vector.norm_l2();
            // If most of it went, the rest is partly rounding, and needs another go.
            if length >= before / 2.0 {
                return self.cells.extend(vector.iter().map(|cell| cell / length));
            }
        }
    }
}

/// The eigenvalues after the axes that are sought.
struct Noise {
    mean: f64,
    /// Their variance over the square of their mean.
    spread: f64,
}

impl Noise {
    /// The first block is random, so it lies about equally on all eigenvectors. Its weights on those that the
    /// basis sees therefore stand for the whole spectrum (stochastic Lanczos quadrature).
    fn of(values: &[f64], mixtures: &DMatrix<f64>, n_axes: usize) -> Self {
        let first_block = mixtures.rows(0, n_axes + SPARE_VECTORS);
        let later = || values.iter().zip(first_block.column_iter()).skip(n_axes);
        let [count, sum, squares] = [0, 1, 2].map(|power| {
            later().map(|(value, weights)| weights.norm_squared() * value.powi(power)).sum::<f64>()
        });
        Self { mean: sum / count, spread: (squares * count / (sum * sum) - 1.0).max(0.0) }
    }

    /// The largest eigenvalue that pure noise would give, by the law of Marchenko and Pastur.
    fn edge(&self) -> f64 {
        self.mean * (1.0 + self.spread.sqrt()).powi(2)
    }
}
