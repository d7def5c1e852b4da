//! Work on small matrices.

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

use crate::arrays::{Table, flatten, matrix, table};
use crate::worker::{raise, require};

/// NumPy's solver would start threads of its own, whatever `threads` says, and leave them spinning.
#[pyfunction]
pub fn eigenpairs<'py>(
    py: Python<'py>,
    array: PyReadonlyArray2<f64>,
    n_vectors: usize,
) -> PyResult<(Vec<f64>, Table<'py>)> {
    let matrix = matrix(&array);
    let (values, vectors) = py.detach(|| admixk_core::eigenpairs(&matrix, n_vectors)).map_err(raise)?;
    Ok((values, table(py, &vectors)))
}

#[pyfunction]
pub fn best_match(reference: PyReadonlyArray2<f64>, q: PyReadonlyArray2<f64>) -> PyResult<Vec<usize>> {
    let ((n, k), (rows, width)) = (reference.as_array().dim(), q.as_array().dim());
    require(n > 0 && n == rows && (1..=width).contains(&k), "these fits cannot be matched")?;
    Ok(admixk_core::best_match(&flatten(&reference), k, &flatten(&q)))
}
