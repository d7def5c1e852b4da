//! NumPy arrays to and from the core's matrices.

use admixk_core::DMatrix;
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;

pub type Table<'py> = Bound<'py, PyArray2<f64>>;

pub fn table<'py>(py: Python<'py>, matrix: &DMatrix<f64>) -> Table<'py> {
    Array2::from_shape_fn(matrix.shape(), |cell| matrix[cell]).into_pyarray(py)
}

/// A symmetric matrix reads the same by rows as by columns, so it needs no copy.
pub fn symmetric(py: Python<'_>, matrix: DMatrix<f64>) -> Table<'_> {
    Array2::from_shape_vec(matrix.shape(), matrix.data.into()).expect("it is square").into_pyarray(py)
}

pub fn matrix(array: &PyReadonlyArray2<f64>) -> DMatrix<f64> {
    let array = array.as_array();
    DMatrix::from_fn(array.nrows(), array.ncols(), |row, column| array[(row, column)])
}

/// Row by row, whatever the array's layout.
pub fn flatten(array: &PyReadonlyArray2<f64>) -> Vec<f64> {
    array.as_array().iter().copied().collect()
}
