//! The core's sites to and from Python, a column at a time.
//!
//! A Python string for each of millions of words would take longer than reading the file. So a column of text
//! travels as one string with a line for each site, which Polars splits. Tabs part a site's alleles.

use admixk_core::{Site, Sites};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::prelude::*;

#[derive(IntoPyObject, FromPyObject)]
#[pyo3(from_item_all)]
pub struct Columns<'py> {
    contig: String,
    position: Bound<'py, PyArray1<i64>>,
    id: String,
    filter: String,
    alleles: String,
}

impl<'py> Columns<'py> {
    pub fn of(py: Python<'py>, sites: Sites) -> Self {
        let (position, [contig, id, filter, alleles]) = sites.into_columns();
        Self { contig, position: position.into_pyarray(py), id, filter, alleles }
    }

    pub fn sites(&self) -> PyResult<Sites> {
        let mut texts = [&self.contig, &self.id, &self.filter, &self.alleles].map(|text| text.split('\n'));
        let mut sites = Sites::default();
        for position in self.position.to_vec()? {
            let [contig, id, filter, alleles] =
                texts.each_mut().map(|lines| lines.next().unwrap_or_default());
            sites.push(&Site { contig, position, id, filter, alleles: alleles.split('\t').collect() });
        }
        Ok(sites)
    }
}
