//! Sums of products between all pairs of individuals, in double precision.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use nalgebra::DMatrix;
use rayon::prelude::*;

/// Columns of the sums in one task. A narrower band wastes less above the diagonal, and a wider one
/// multiplies faster.
const BAND: usize = 96;

/// A matrix of nalgebra's as one of faer's, whose products are faster.
pub fn view<T>(matrix: &DMatrix<T>) -> MatRef<'_, T> {
    MatRef::from_column_major_slice(matrix.as_slice(), matrix.nrows(), matrix.ncols())
}

/// Adds A A' to the lower triangle of `sums`, where `columns` holds those of A back to back.
/// What lies above the diagonal is left undefined. Each cell is summed by one task, so the bits do not
/// depend on the number of threads.
pub fn add_self_product(sums: &mut DMatrix<f64>, columns: &[f64]) {
    let n = sums.nrows();
    let whole = MatRef::from_column_major_slice(columns, n, columns.len() / n);
    sums.as_mut_slice().par_chunks_mut(BAND * n).enumerate().for_each(|(band, cells)| {
        let (first, width) = (band * BAND, cells.len() / n);
        let below = MatMut::from_column_major_slice_mut(cells, n, width).subrows_mut(first, n - first);
        let (down, across) = (whole.subrows(first, n - first), whole.subrows(first, width));
        matmul(below, Accum::Add, down, across.transpose(), 1.0, Par::Seq);
    });
}
