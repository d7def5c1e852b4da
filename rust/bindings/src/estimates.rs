//! What is estimated from genotypes once a fit is known, as Python sees it.

use admixk_core::Sampling;
use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Table, matrix, table};
use crate::calls::Calls;
use crate::worker;

/// The fields of the core's `PairSums`, by name.
#[pyfunction]
fn pair_sums<'py>(
    py: Python<'py>,
    calls: &Calls,
    q: PyReadonlyArray2<f64>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyDict>> {
    let q = matrix(&q);
    let sums = worker::run_on(py, &calls.0, threads, |monitor| calls.0.pair_sums(q.as_view(), monitor))?;
    let fields = PyDict::new(py);
    fields.set_item("excess", table(py, &sums.excess))?;
    fields.set_item("pairs", table(py, &sums.pairs))?;
    fields.set_item("diversity", sums.diversity)?;
    fields.set_item("n_loci", sums.n_loci.into_pyarray(py))?;
    fields.set_item("n_paired_loci", sums.n_paired_loci)?;
    fields.set_item("own_diversity", sums.own_diversity.into_pyarray(py))?;
    fields.set_item("own_likeness", sums.own_likeness.into_pyarray(py))?;
    fields.set_item("likeness", table(py, &sums.likeness))?;
    fields.set_item("n_frequencies", sums.n_frequencies)?;
    fields.set_item("n_effective", sums.n_effective)?;
    Ok(fields)
}

/// `sampling` has the fields of the core's `Sampling`, in order.
#[pyfunction]
fn ancestry_as_members<'py>(
    py: Python<'py>,
    calls: &Calls,
    p: PyReadonlyArray2<f64>,
    sampling: (PyReadonlyArray2<f64>, Vec<f64>, f64),
    start: PyReadonlyArray2<f64>,
    threads: Option<usize>,
) -> PyResult<Table<'py>> {
    let (p, start) = (p.as_slice()?, matrix(&start));
    let (noise, sizes, shrinkage) = sampling;
    let sampling = Sampling { noise: matrix(&noise), sizes, shrinkage };
    let q = worker::run_on(py, &calls.0, threads, |monitor| {
        calls.0.ancestry_as_members(p, &sampling, &start, monitor)
    })?;
    Ok(table(py, &q))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(pair_sums, module)?)?;
    module.add_function(wrap_pyfunction!(ancestry_as_members, module)?)
}
