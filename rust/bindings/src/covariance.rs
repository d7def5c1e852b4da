//! Covariances between individuals, their eigenpairs, and loadings of loci, as Python sees them.

use admixk_core::DMatrix;
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2, PyReadwriteArray2};
use pyo3::prelude::*;

use crate::arrays::{Table, matrix, symmetric, table};
use crate::calls::Calls;
use crate::worker::{self, raise};

#[pyfunction]
fn residual_gram<'py>(
    py: Python<'py>,
    calls: &Calls,
    patterns: PyReadonlyArray2<f64>,
    threads: Option<usize>,
) -> PyResult<Table<'py>> {
    let patterns = matrix(&patterns);
    let mut gram = zeros(calls.0.n_individuals() + patterns.ncols());
    worker::run_on(py, &calls.0, threads, |monitor| {
        calls.0.add_residual_gram(patterns.as_view(), &mut gram, monitor)
    })?;
    Ok(symmetric(py, gram))
}

#[pyfunction]
fn shared_calls<'py>(py: Python<'py>, calls: &Calls, threads: Option<usize>) -> PyResult<Table<'py>> {
    let mut counts = zeros(calls.0.n_individuals());
    worker::run_on(py, &calls.0, threads, |monitor| calls.0.add_shared_calls(&mut counts, monitor))?;
    Ok(symmetric(py, counts))
}

/// For each fit: the means between cells, those between groups, and each group's normal deviate.
#[pyfunction]
fn residual_correlations<'py>(
    py: Python<'py>,
    calls: &Calls,
    ancestries: Vec<PyReadonlyArray2<f64>>,
    cell_sizes: Vec<usize>,
    group_sizes: Vec<usize>,
    threads: Option<usize>,
) -> PyResult<Vec<(Table<'py>, Table<'py>, Vec<f64>)>> {
    let ancestries: Vec<_> = ancestries.iter().map(matrix).collect();
    let found = worker::run_on(py, &calls.0, threads, |monitor| {
        calls.0.residual_correlations(&ancestries, &cell_sizes, &group_sizes, monitor)
    })?;
    Ok(found.into_iter().map(|fit| (table(py, &fit.cells), table(py, &fit.groups), fit.deviates)).collect())
}

/// Large results are made on the calling thread. The allocator keeps freed memory for the thread that asked
/// for it, so otherwise every worker would end up holding a few.
fn zeros(size: usize) -> DMatrix<f64> {
    DMatrix::from_vec(size, size, vec![0.0; size * size])
}

type Loadings<'py> = (Bound<'py, PyArray2<f32>>, Bound<'py, PyArray1<f64>>);

#[pyfunction]
fn loadings<'py>(
    py: Python<'py>,
    calls: &Calls,
    vectors: PyReadonlyArray2<f64>,
    threads: Option<usize>,
) -> PyResult<Loadings<'py>> {
    let vectors = matrix(&vectors);
    let (loadings, frequencies) =
        worker::run_on(py, &calls.0, threads, |monitor| calls.0.loadings(vectors.as_view(), monitor))?;
    let loadings =
        Array2::from_shape_vec((frequencies.len(), vectors.ncols()), loadings).expect("whole rows");
    Ok((loadings.into_pyarray(py), frequencies.into_pyarray(py)))
}

/// The eigenvalues, the eigenvectors, which have converged, the trace, and the later eigenvalues' squares.
type Pca<'py> = (Vec<f64>, Table<'py>, Vec<bool>, f64, f64);

#[pyfunction]
fn pca<'py>(py: Python<'py>, calls: &Calls, n_axes: usize, threads: Option<usize>) -> PyResult<Pca<'py>> {
    let found = worker::run_on(py, &calls.0, threads, |monitor| calls.0.pca(n_axes, monitor))?;
    Ok((found.values, table(py, &found.vectors), found.converged, found.trace, found.later_squares))
}

#[pyfunction]
fn pca_loadings<'py>(
    py: Python<'py>,
    calls: &Calls,
    vectors: PyReadonlyArray2<f64>,
    threads: Option<usize>,
) -> PyResult<Table<'py>> {
    let vectors = matrix(&vectors);
    let found =
        worker::run_on(py, &calls.0, threads, |monitor| calls.0.pca_loadings(vectors.as_view(), monitor))?;
    Ok(table(py, &found))
}

#[pyfunction]
fn pca_projection<'py>(
    py: Python<'py>,
    reference: &Calls,
    loadings: PyReadonlyArray2<f64>,
    new: &Calls,
    rows: Vec<usize>,
    places: Vec<isize>,
    threads: Option<usize>,
) -> PyResult<Table<'py>> {
    let loadings = matrix(&loadings);
    let places: Vec<_> = places.into_iter().map(|place| usize::try_from(place).ok()).collect();
    let found = worker::run_on(py, &new.0, threads, |monitor| {
        reference.0.pca_projection(&loadings, &new.0, &rows, &places, monitor)
    })?;
    worker::check(&reference.0)?;
    Ok(table(py, &found))
}

#[pyfunction]
fn varimax<'py>(
    py: Python<'py>,
    loadings: PyReadonlyArray2<f32>,
    threads: Option<usize>,
) -> PyResult<Table<'py>> {
    let loadings = loadings.as_array();
    let (n_axes, loadings) = (loadings.ncols(), loadings.as_standard_layout());
    let rows = loadings.as_slice().expect("it has the standard layout");
    Ok(table(py, &worker::run(py, threads, |monitor| admixk_core::varimax(rows, n_axes, monitor))?))
}

/// It runs on the calling thread, without the GIL.
#[pyfunction]
fn leading_eigenpairs<'py>(
    py: Python<'py>,
    matrix: PyReadonlyArray2<f32>,
    count: usize,
) -> PyResult<(Vec<f64>, Table<'py>)> {
    let cells = matrix.as_slice()?;
    let (values, vectors) = py.detach(|| admixk_core::leading_eigenpairs(cells, count)).map_err(raise)?;
    Ok((values, table(py, &vectors)))
}

#[pyfunction]
fn centre(
    py: Python<'_>,
    whole: PyReadonlyArray2<f64>,
    scales: Vec<f64>,
    mut out: PyReadwriteArray2<f32>,
    threads: Option<usize>,
) -> PyResult<()> {
    let (cells, out) = (whole.as_slice()?, out.as_slice_mut()?);
    worker::run(py, threads, |_| admixk_core::centre(cells, &scales, out))
}

#[pyfunction]
fn deflate<'py>(
    py: Python<'py>,
    mut whole: PyReadwriteArray2<f32>,
    values: Vec<f64>,
    vectors: PyReadonlyArray2<f64>,
    threads: Option<usize>,
) -> PyResult<Table<'py>> {
    let (cells, vectors) = (whole.as_slice_mut()?, matrix(&vectors));
    Ok(table(py, &worker::run(py, threads, |_| admixk_core::deflate(cells, &values, &vectors))?))
}

#[pyfunction]
fn ward(py: Python<'_>, points: PyReadonlyArray2<f64>) -> PyResult<Vec<[usize; 2]>> {
    let points = matrix(&points);
    py.detach(|| admixk_core::ward(&points)).map_err(raise)
}

/// It runs on the calling thread, without the GIL.
#[pyfunction]
fn squares_left(
    py: Python<'_>,
    whole: PyReadonlyArray2<f32>,
    changes: [PyReadonlyArray2<f64>; 2],
    weights: PyReadonlyArray2<f64>,
) -> PyResult<Vec<f64>> {
    let (cells, changes, weights) = (whole.as_slice()?, changes.each_ref().map(matrix), matrix(&weights));
    py.detach(|| admixk_core::squares_left(cells, changes.each_ref(), &weights)).map_err(raise)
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
    module.add_function(wrap_pyfunction!(residual_correlations, module)?)?;
    module.add_function(wrap_pyfunction!(shared_calls, module)?)?;
    module.add_function(wrap_pyfunction!(loadings, module)?)?;
    module.add_function(wrap_pyfunction!(pca, module)?)?;
    module.add_function(wrap_pyfunction!(pca_loadings, module)?)?;
    module.add_function(wrap_pyfunction!(pca_projection, module)?)?;
    module.add_function(wrap_pyfunction!(varimax, module)?)?;
    module.add_function(wrap_pyfunction!(leading_eigenpairs, module)?)?;
    module.add_function(wrap_pyfunction!(deflate, module)?)?;
    module.add_function(wrap_pyfunction!(centre, module)?)?;
    module.add_function(wrap_pyfunction!(ward, module)?)?;
    module.add_function(wrap_pyfunction!(squares_left, module)?)?;
    module.add_function(wrap_pyfunction!(fingerprints, module)?)
}
