//! VCF records from blocks of arrays, which Python fetches as they are needed.

use std::path::PathBuf;

use admixk_core::Error;
use admixk_core::variants::{self, Block, Field, Numbers};
use numpy::{PyArrayMethods, PyReadonlyArray3, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::sites::Columns;
use crate::variants::{Counted, Variants, Wanted, options};
use crate::worker::{self, require};

/// Records x samples x values, in C order.
#[derive(FromPyObject)]
enum Values<'py> {
    Tiny(PyReadonlyArray3<'py, i8>),
    Short(PyReadonlyArray3<'py, i16>),
    Long(PyReadonlyArray3<'py, i32>),
    Real(PyReadonlyArray3<'py, f32>),
}

fn block(fetched: Bound<'_, PyAny>, n_samples: usize) -> PyResult<Option<Block>> {
    let Some((sites, fields)) = fetched.extract::<Option<(Columns, Vec<(String, Values)>)>>()? else {
        return Ok(None);
    };
    let sites = sites.sites()?;
    let field = |(key, values): (String, Values)| {
        let (numbers, shape) = match &values {
            Values::Tiny(array) => (Numbers::Tiny(array.to_vec()?), array.shape()),
            Values::Short(array) => (Numbers::Short(array.to_vec()?), array.shape()),
            Values::Long(array) => (Numbers::Long(array.to_vec()?), array.shape()),
            Values::Real(array) => (Numbers::Real(array.to_vec()?), array.shape()),
        };
        require(
            shape[..2] == [sites.len(), n_samples] && shape[2] > 0,
            "a field needs values for each call",
        )?;
        Ok(Field { key, numbers, width: shape[2] })
    };
    let fields = fields.into_iter().map(field).collect::<PyResult<_>>()?;
    Ok(Some(Block { sites, fields }))
}

/// `blocks` is the samples, and a function that is told whether likelihoods are being read. It gives the next
/// records' sites and fields, or None. The rest is as for `read_variants`.
#[pyfunction]
pub fn read_blocks(
    py: Python<'_>,
    path: PathBuf,
    blocks: (Vec<String>, Py<PyAny>),
    limits: Vec<(String, f64)>,
    counted: Counted,
    likelihoods: Option<Wanted>,
    threads: Option<usize>,
) -> PyResult<Variants<'_>> {
    let options = options(limits, counted, likelihoods)?;
    let (samples, fetch) = blocks;
    let n_samples = samples.len();
    let mut raised = None;
    let next = |reads_likelihoods: bool| {
        Python::attach(|py| block(fetch.bind(py).call1((reads_likelihoods,))?, n_samples)).map_err(|error| {
            raised = Some(error);
            Error::Invalid("the next records could not be fetched".into())
        })
    };
    let read =
        worker::run(py, threads, |monitor| variants::read_blocks(&path, samples, next, &options, monitor));
    raised.map_or(read.map(|read| Variants::of(py, read)), Err)
}
