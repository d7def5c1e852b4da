//! Genotypes built from NumPy arrays.

use admixk_core::GenotypesBuilder;
use numpy::{PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;

use crate::calls::Calls;
use crate::worker::{raise, require};

#[pyclass(module = "admixk._core")]
pub struct Builder {
    inner: GenotypesBuilder,
    n_individuals: usize,
}

#[pymethods]
impl Builder {
    #[new]
    fn new(n_individuals: usize) -> PyResult<Self> {
        Ok(Self { inner: GenotypesBuilder::new(n_individuals).map_err(raise)?, n_individuals })
    }

    /// Diploid SNPs, as loci x individuals.
    fn push_dosages(&mut self, dosages: PyReadonlyArray2<i8>) -> PyResult<()> {
        let dosages = dosages.as_array();
        require(dosages.ncols() == self.n_individuals, "one column per individual is needed")?;
        dosages.rows().into_iter().for_each(|row| self.inner.push_dosages(row.iter().copied()));
        Ok(())
    }

    /// Any loci, as alleles x individuals, with the number of alleles of each.
    fn push_counts(&mut self, counts: PyReadonlyArray2<u8>, n_alleles: Vec<usize>) -> PyResult<()> {
        let fits = counts.as_array().dim() == (n_alleles.iter().sum(), self.n_individuals);
        require(
            fits && n_alleles.iter().all(|&alleles| alleles >= 2),
            "two or more rows per locus are needed",
        )?;
        let counts = counts.as_array();
        let counts = counts.as_standard_layout();
        let mut rest = counts.as_slice().expect("standard layout");
        for alleles in n_alleles {
            self.inner
                .push_counts(rest.split_off(..alleles * self.n_individuals).expect("rows were counted"));
        }
        Ok(())
    }

    /// Any loci, as loci x individuals x ploidy, with the values that are each locus's alleles.
    fn push_copies(&mut self, copies: PyReadonlyArray3<i32>, alleles: Vec<Vec<i32>>) -> PyResult<()> {
        let copies = copies.as_array();
        require(
            copies.dim().0 == alleles.len() && copies.dim().1 == self.n_individuals,
            "one call per individual and locus is needed",
        )?;
        for (locus, alleles) in copies.outer_iter().zip(&alleles) {
            let locus = locus.as_standard_layout();
            self.inner.push_copies(locus.as_slice().expect("standard layout"), alleles).map_err(raise)?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Calls {
        Calls(self.inner.finish())
    }
}
