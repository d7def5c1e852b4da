//! Individuals between two parent populations, as Python sees them.

use admixk_core::{Cross, DMatrix, Hybrid};
use numpy::PyArray2;
use pyo3::prelude::*;

use crate::arrays::table;
use crate::calls::Calls;
use crate::worker;

/// The fields of the core's `Hybrid`, with a row for each individual, and the `distances` of its `Hybrids`.
#[pyclass(frozen, get_all, module = "admixk._core")]
struct Hybrids {
    index: Py<PyArray2<f64>>,
    states: Py<PyArray2<f64>>,
    probabilities: Py<PyArray2<f64>>,
    deficits: Vec<f64>,
    shortfalls: Py<PyArray2<f64>>,
    /// Compared, informative and novel.
    calls: Py<PyArray2<f64>>,
    distances: Py<PyArray2<f64>>,
}

/// The arguments are the fields of the core's `Cross`.
#[pyfunction]
#[allow(clippy::too_many_arguments)]
fn hybrids(
    py: Python<'_>,
    calls: &Calls,
    labels: Vec<i64>,
    reliabilities: [f64; 2],
    classes: Vec<[f64; 3]>,
    widenings: Vec<f64>,
    miscall_rates: Vec<f64>,
    threads: Option<usize>,
) -> PyResult<Hybrids> {
    let cross = Cross {
        labels: &labels,
        reliabilities,
        classes: &classes,
        widenings: &widenings,
        miscall_rates: &miscall_rates,
    };
    let found = worker::run_on(py, &calls.0, threads, |monitor| calls.0.hybrids(&cross, monitor))?;
    let (rows, n_classes) = (&found.individuals, classes.len());
    let field = |width, value: fn(&Hybrid, usize) -> f64| {
        table(py, &DMatrix::from_fn(rows.len(), width, |row, column| value(&rows[row], column))).unbind()
    };
    Ok(Hybrids {
        index: field(3, |each, column| each.index[column]),
        states: field(3, |each, column| each.states[column]),
        probabilities: field(n_classes, |each, column| each.probabilities[column]),
        deficits: rows.iter().map(|each| each.deficit).collect(),
        shortfalls: field(n_classes, |each, column| each.shortfalls[column]),
        calls: field(3, |each, column| [each.compared, each.informative, each.novel][column]),
        distances: table(py, &DMatrix::from_vec(n_classes, n_classes, found.distances)).unbind(),
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Hybrids>()?;
    module.add_function(wrap_pyfunction!(hybrids, module)?)
}
