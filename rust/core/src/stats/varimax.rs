//! Kaiser's varimax rotation of loadings.

use faer::{Mat, MatRef};
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::products::view;
use crate::{Error, Monitor, Result};

/// A limit on the cost. Axes that rest on a few loci are found in the first rounds, and the others hardly settle.
const MAX_ROUNDS: usize = 30;
/// The rotation has settled when no entry moves by more than single precision can tell.
const MIN_CHANGE: f64 = 1e-6;
/// The alleles that one task takes, which stay in its cache.
const TASK_ROWS: usize = 1024;

/// Axes x axes: the directions, of unit length, that maximise the variance of the squared loadings once all
/// axes are scaled alike. `loadings` has a row of `n_axes` after another. It runs on the current rayon pool.
pub fn varimax(loadings: &[f32], n_axes: usize, monitor: &Monitor) -> Result<DMatrix<f64>> {
    Error::require(n_axes > 0 && loadings.len().is_multiple_of(n_axes), "the loadings are not whole rows")?;
    let n_rows = (loadings.len() / n_axes) as f64;
    let covariance = sum_over_tasks(loadings, n_axes, |rows| rows * rows.transpose()) / n_rows;
    let scaling = DMatrix::from_diagonal(&covariance.diagonal().map(|variance| variance.sqrt().recip()));
    Error::require(scaling.iter().all(|scale| scale.is_finite()), "an axis has no loadings")?;
    let mut rotation = DMatrix::identity(n_axes, n_axes);
    for _ in 0..MAX_ROUNDS {
        monitor.check()?;
        let directions = &scaling * &rotation;
        let turn = directions.transpose().cast::<f32>();
        let by_cubes = sum_over_tasks(loadings, n_axes, |rows| {
            let mut cubes = view(&turn) * rows;
            for row in 0..cubes.ncols() {
                cubes.col_as_slice_mut(row).iter_mut().for_each(|value| *value = *value * *value * *value);
            }
            rows * cubes.transpose()
        });
        let by_values = &covariance * &directions;
        let mean_squares: DVector<f64> = directions.tr_mul(&by_values).diagonal();
        let slopes = &scaling * (by_cubes / n_rows - by_values * DMatrix::from_diagonal(&mean_squares));
        let parts =
            view(&slopes).svd().map_err(|_| Error::Invalid("the rotation did not converge".into()))?;
        let nearest = parts.U() * parts.V().transpose();
        let before =
            std::mem::replace(&mut rotation, DMatrix::from_fn(n_axes, n_axes, |i, j| nearest[(i, j)]));
        if (&rotation - before).amax() < MIN_CHANGE {
            break;
        }
    }
    let mut directions = scaling * rotation;
    directions.column_iter_mut().for_each(|mut direction| direction /= direction.norm());
    Ok(directions)
}

/// `part` gets axes x alleles. Its results are added in order, so the number of threads cannot change the bits.
fn sum_over_tasks(
    loadings: &[f32],
    n_axes: usize,
    part: impl Fn(MatRef<f32>) -> Mat<f32> + Sync,
) -> DMatrix<f64> {
    let task = |rows: &[f32]| part(MatRef::from_column_major_slice(rows, n_axes, rows.len() / n_axes));
    let parts: Vec<_> = loadings.par_chunks(TASK_ROWS * n_axes).map(task).collect();
    DMatrix::from_fn(n_axes, n_axes, |i, j| parts.iter().map(|part| f64::from(part[(i, j)])).sum())
}
