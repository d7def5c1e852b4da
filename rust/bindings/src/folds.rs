//! Folds as Python sees them.

use admixk_core as core;
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::worker::{raise, require};

#[pyclass(frozen, module = "admixk._core")]
pub struct Folds(pub core::Folds);

#[pymethods]
impl Folds {
    #[staticmethod]
    fn deal(
        n_individuals: usize,
        blocks: PyReadonlyArray1<usize>,
        n_folds: usize,
        seed: u64,
        whole_individuals: bool,
    ) -> PyResult<Self> {
        let deal = if whole_individuals { core::Folds::of_individuals } else { core::Folds::deal };
        deal(n_individuals, blocks.as_slice()?, n_folds, seed).map(Self).map_err(raise)
    }

    /// From fold numbers that count from 0, as individuals x loci.
    #[staticmethod]
    fn explicit(py: Python<'_>, numbers: PyReadonlyArray2<u8>, n_folds: usize) -> PyResult<Self> {
        let numbers = numbers.as_array();
        let fold_of = |i, locus| usize::from(numbers[(i, locus)]);
        py.detach(|| core::Folds::explicit(numbers.nrows(), numbers.ncols(), n_folds, fold_of))
            .map(Self)
            .map_err(raise)
    }

    fn numbers<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<u8>> {
        let fold_of = |(i, locus)| {
            (0..self.0.n_folds()).take_while(|&fold| !self.0.hides(fold, i, locus)).count() as u8
        };
        py.detach(|| Array2::from_shape_fn(self.0.shape(), fold_of)).into_pyarray(py)
    }
}

#[pyfunction]
pub fn linkage_blocks<'py>(
    py: Python<'py>,
    contigs: PyReadonlyArray1<u32>,
    positions: PyReadonlyArray1<i64>,
    n_folds: usize,
) -> PyResult<Bound<'py, PyArray1<usize>>> {
    let (contigs, positions) = (contigs.as_slice()?, positions.as_slice()?);
    require(contigs.len() == positions.len(), "one position per contig name is needed")?;
    Ok(core::linkage_blocks(contigs, positions, n_folds).into_pyarray(py))
}
