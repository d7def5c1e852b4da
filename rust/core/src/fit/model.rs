//! The parameters of a run, in the kernel's layout, and their conversion from and to plain arrays.

use super::{Estimate, Observations, Panel};
use crate::Result;
use crate::data::Chunk;
use crate::kernel::{LIKELIHOOD, MIN_FREQUENCY, Matrix};
use crate::simd::{BLOCK, Lanes, Real};

/// What pads a frequency matrix: any value that is safe to divide by.
pub const PADDING: f64 = 0.5;

#[derive(Clone)]
pub struct Model<T> {
    pub k: usize,
    /// Individuals x K, row by row.
    pub q: Vec<f64>,
    /// Rows x K for each chunk.
    pub p: Vec<Matrix<T>>,
}

/// Ancestry in the kernel's layout, rounded so that each row still sums to exactly one.
///
/// A sum that is off by one rounding would shift the log-likelihood of count rows by that much
/// for every allele copy. The rounding also keeps slow subnormal numbers out of the kernels.
pub fn ancestry_matrix<T: Real>(q: &[f64], k: usize) -> Matrix<T> {
    let mut matrix = Matrix::filled(q.len() / k, k, 1.0 / k as f64);
    // Adding one rounds to the spacing of the numbers just above one.
    let one = T::of(1.0);
    for (i, row) in q.chunks(k).enumerate() {
        let (block, lane) = (matrix.block_mut(i / BLOCK), i % BLOCK);
        let (mut left, mut largest, mut most) = (one, 0, 0.0);
        for (c, (column, &proportion)) in block.iter_mut().zip(row).enumerate() {
            column.0[lane] = T::of(proportion) + one - one;
            left -= column.0[lane];
            (largest, most) = if proportion > most { (c, proportion) } else { (largest, most) };
        }
        block[largest].0[lane] += left;
    }
    matrix
}

/// Scales values to sum to one.
pub fn normalise(values: &mut [f64]) {
    let total: f64 = values.iter().sum();
    values.iter_mut().for_each(|value| *value /= total);
}

/// Scales each source's frequencies at each locus of count rows to sum to one.
pub fn normalise_alleles<T: Real>(chunk: &Chunk, p: &mut Matrix<T>) {
    if !chunk.is_snps {
        for rows in chunk.row_ranges() {
            for cluster in 0..p.columns() {
                let scale = T::of(1.0 / rows.clone().map(|row| p[(row, cluster)].wide()).sum::<f64>());
                rows.clone().for_each(|row| p[(row, cluster)] *= scale);
            }
        }
    }
}

impl<T: Real> Model<T> {
    /// Equal frequencies for the alleles of each locus.
    pub fn with_even_frequencies(chunks: &[Chunk], k: usize, q: Vec<f64>) -> Self {
        let even = |chunk: &Chunk| {
            let shares: Vec<f64> = chunk
                .row_ranges()
                .flat_map(|rows| std::iter::repeat_n(1.0 / rows.len().max(2) as f64, rows.len()))
                .collect();
            Matrix::from_fn(chunk.rows, k, PADDING, |row, _| shares[row])
        };
        Self { k, q, p: chunks.iter().map(even).collect() }
    }

    pub fn from_estimate(panel: &Panel<impl Observations>, k: usize, estimate: &Estimate) -> Self {
        let columns = panel.columns();
        let mut model = Self::with_even_frequencies(panel.chunks, k, estimate.q.clone());
        model.q.chunks_mut(k).for_each(normalise);
        let mut alleles = Vec::new();
        for (chunk, p) in panel.chunks.iter().zip(&mut model.p) {
            for (&locus, rows) in chunk.loci.iter().zip(chunk.row_ranges()) {
                for (cluster, given) in estimate.p.chunks(columns.count()).enumerate() {
                    let given = &given[columns.of(locus)];
                    alleles.clear();
                    alleles.extend((!columns.every_allele).then(|| 1.0 - given[0]));
                    alleles.extend(given);
                    let stored = &alleles[alleles.len() - rows.len()..];
                    for (row, frequency) in rows.clone().zip(stored) {
                        p[(row, cluster)] = T::of(frequency.clamp(MIN_FREQUENCY, 1.0 - MIN_FREQUENCY));
                    }
                }
            }
            normalise_alleles(chunk, p);
        }
        model
    }

    pub fn to_estimate(&self, panel: &Panel<impl Observations>) -> Estimate {
        let columns = panel.columns();
        let mut frequencies = vec![0.0; self.k * columns.count()];
        for (chunk, p) in panel.chunks.iter().zip(&self.p) {
            for (cluster, target) in frequencies.chunks_mut(columns.count()).enumerate() {
                for (&locus, rows) in chunk.loci.iter().zip(chunk.row_ranges()) {
                    let target = &mut target[columns.of(locus)];
                    if rows.len() == target.len() {
                        target.iter_mut().zip(rows).for_each(|(cell, row)| *cell = p[(row, cluster)].wide());
                    } else {
                        let second = p[(rows.end - 1, cluster)].wide();
                        target.copy_from_slice(&[1.0 - second, second][2 - target.len()..]);
                    }
                }
            }
        }
        Estimate { q: self.q.clone(), p: frequencies }
    }

    /// The log-likelihood of the panel's visible calls in each chunk, without the multinomial constant,
    /// in the precision of `simd`.
    pub fn log_likelihoods<L: Lanes>(&self, simd: L, panel: &Panel<impl Observations>) -> Result<Vec<f64>> {
        let q = ancestry_matrix(&self.q, self.k);
        let mut values = vec![0.0; self.p.len()];
        panel.total(&mut values, 0, |chunk, tile, value, totals| {
            let mut p =
                Matrix::from_fn(chunk.rows, self.k, PADDING, |row, c| self.p[chunk.index][(row, c)].wide());
            // Rounding to single precision leaves a locus's frequencies a hair off the simplex.
            normalise_alleles(chunk, &mut p);
            *value = tile.sum_by_individual::<L, LIKELIHOOD, true>(simd, &q, &p, &p, &mut totals.sums);
        })?;
        Ok(values)
    }
}
