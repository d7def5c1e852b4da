//! Sketches of individuals, as the arrays that a result keeps.

use admixk_core::{DMatrix, Matched, Sketches};
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::matrix;
use crate::assignment::{Numbers, optional};
use crate::calls::Calls;
use crate::worker::{self, require};

/// The fields of `Sketches`. Its matrices are transposed, so that a locus or an individual has a row.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
struct Arrays<'py> {
    loci: Bound<'py, PyArray1<usize>>,
    alleles: Bound<'py, PyArray1<usize>>,
    p: Bound<'py, PyArray2<f32>>,
    bits: Bound<'py, PyArray2<u8>>,
    n_called: Bound<'py, PyArray1<u32>>,
    own_scores: Bound<'py, PyArray1<f32>>,
    variances: Bound<'py, PyArray1<f32>>,
}

#[pyfunction]
fn sketch<'py>(
    py: Python<'py>,
    calls: &Calls,
    usable: PyReadonlyArray1<isize>,
    q: PyReadonlyArray2<f64>,
    p: PyReadonlyArray2<f64>,
    threads: Option<usize>,
) -> PyResult<Option<Arrays<'py>>> {
    let (usable, q, p) = (indices(&usable), matrix(&q), p.as_array());
    require(p.dim() == (q.ncols(), calls.0.n_frequencies()), "the frequencies do not fit the genotypes")?;
    let found = worker::run_on(py, &calls.0, threads, |monitor| {
        Sketches::of(&calls.0, &usable, &q, |cluster, column| p[(cluster, column)], monitor)
    })?;
    Ok(found.map(|Sketches { loci, alleles, p, bits, n_called, own_scores, variances }| Arrays {
        loci: loci.into_pyarray(py),
        alleles: alleles.into_pyarray(py),
        p: Array2::from_shape_fn((p.ncols(), p.nrows()), |(at, cluster)| p[(cluster, at)]).into_pyarray(py),
        bits: Array2::from_shape_fn((bits.ncols(), bits.nrows()), |(i, byte)| bits[(byte, i)])
            .into_pyarray(py),
        n_called: n_called.into_pyarray(py),
        own_scores: own_scores.into_pyarray(py),
        variances: variances.into_pyarray(py),
    }))
}

fn indices(numbers: &Numbers) -> Vec<usize> {
    numbers.as_array().iter().map(|&number| number as usize).collect()
}

/// `Sketches::recognise`, with -1 for none. `matched` are the rows of the calls' loci and their alleles' places.
#[pyfunction]
fn recognise<'py>(
    py: Python<'py>,
    sketches: Arrays<'py>,
    calls: &Calls,
    matched: (Numbers, Numbers),
    candidates: Numbers,
    hints: Numbers,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyArray1<isize>>> {
    let (p, bits) = (sketches.p.to_owned_array(), sketches.bits.to_owned_array());
    let sketches = Sketches {
        loci: sketches.loci.to_vec()?,
        alleles: sketches.alleles.to_vec()?,
        p: DMatrix::from_iterator(p.ncols(), p.nrows(), p.iter().copied()),
        bits: DMatrix::from_iterator(bits.ncols(), bits.nrows(), bits.iter().copied()),
        n_called: sketches.n_called.to_vec()?,
        own_scores: sketches.own_scores.to_vec()?,
        variances: sketches.variances.to_vec()?,
    };
    let (rows, places) = (indices(&matched.0), optional(&matched.1));
    let (candidates, hints) = (indices(&candidates), optional(&hints));
    let found = worker::run_on(py, &calls.0, threads, |monitor| {
        // Places are only compared, so none can be out of range.
        let new = Matched::new(&calls.0, &places, |_| usize::MAX)?;
        sketches.recognise(&new, &rows, &candidates, &hints, monitor)
    })?;
    Ok(PyArray1::from_iter(py, found.into_iter().map(|row| row.map_or(-1, |row| row as isize))))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(sketch, module)?)?;
    module.add_function(wrap_pyfunction!(recognise, module)?)
}
