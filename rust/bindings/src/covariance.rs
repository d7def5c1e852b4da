//! Covariances between individuals, and loadings of loci, as Python sees them.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::{Table, matrix, table};
use crate::calls::Calls;
use crate::worker;

#[pyfunction]
fn residual_gram<'py>(
    py: Python<'py>,
    calls: &Calls,
    patterns: PyReadonlyArray2<f64>,
    threads: Option<usize>,
) -> PyResult<Table<'py>> {
    let patterns = matrix(&patterns);
    Ok(table(
        py,
        &worker::run_on(py, &calls.0, threads, |monitor| calls.0.residual_gram(patterns.as_view(), monitor))?,
    ))
}

#[pyfunction]
fn shared_calls<'py>(py: Python<'py>, calls: &Calls, threads: Option<usize>) -> PyResult<Table<'py>> {
    Ok(table(py, &worker::run_on(py, &calls.0, threads, |monitor| calls.0.shared_calls(monitor))?))
}

#[pyfunction]
fn loadings<'py>(
    py: Python<'py>,
    calls: &Calls,
    vectors: PyReadonlyArray2<f64>,
    threads: Option<usize>,
) -> PyResult<(Table<'py>, Bound<'py, PyArray1<f64>>)> {
    let vectors = matrix(&vectors);
    let (loadings, frequencies) =
        worker::run_on(py, &calls.0, threads, |monitor| calls.0.loadings(vectors.as_view(), monitor))?;
    Ok((table(py, &loadings), frequencies.into_pyarray(py)))
}

type Hashes<'py> = Bound<'py, PyArray1<u64>>;

/// A hash of each individual's calls and of each locus's, which put them in an order that is not the file's.
#[pyfunction]
fn fingerprints<'py>(
    py: Python<'py>,
    calls: &Calls,
    threads: Option<usize>,
) -> PyResult<(Hashes<'py>, Hashes<'py>)> {
    let found = worker::run_on(py, &calls.0, threads, |monitor| calls.0.fingerprints(monitor))?;
    Ok((found.individuals.into_pyarray(py), found.loci.into_pyarray(py)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(residual_gram, module)?)?;
    module.add_function(wrap_pyfunction!(shared_calls, module)?)?;
    module.add_function(wrap_pyfunction!(loadings, module)?)?;
    module.add_function(wrap_pyfunction!(fingerprints, module)?)
}
