//! Genotype storage as Python sees it.

use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;

use admixk_core::{Error, Genotypes, bed, close_pairs, eigenstrat, prune, prune_within_groups};
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arrays::{Table, matrix, table};
use crate::worker::{self, os_error, raise, require};

type Vector<'py, T> = Bound<'py, PyArray1<T>>;

type PairRow = (usize, usize, Option<f64>, f64, bool);

#[pyclass(frozen, module = "admixk._core")]
pub struct Calls(pub Genotypes);

#[pymethods]
impl Calls {
    /// From packed bytes, which is how a pickle holds them.
    #[new]
    fn new(packed: &[u8]) -> PyResult<Self> {
        Genotypes::unpack(packed.to_vec()).map(Self).map_err(raise)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        let mut packed = Vec::new();
        py.detach(|| self.0.pack(&mut packed))?;
        worker::check(&self.0)?;
        Ok((PyBytes::new(py, &packed),))
    }

    #[staticmethod]
    fn open_packed(path: PathBuf) -> PyResult<Self> {
        Genotypes::open_packed(&path).map(Self).map_err(raise)
    }

    fn write_packed(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let written = py.detach(|| self.0.pack(BufWriter::new(File::create(path)?)));
        worker::check(&self.0).and(written.map_err(os_error))
    }

    fn check_unchanged(&self) -> PyResult<()> {
        worker::check(&self.0)
    }

    fn bed_file<'py>(&self, py: Python<'py>) -> Option<(PathBuf, usize, Vector<'py, usize>, Vec<usize>)> {
        self.0
            .bed_file()
            .map(|bed| (bed.path.to_owned(), bed.n_loci, bed.rows.into_pyarray(py), bed.haploids))
    }

    #[getter]
    fn is_mapped(&self) -> bool {
        self.0.is_mapped()
    }

    #[getter]
    fn own_bytes(&self) -> usize {
        self.0.own_bytes()
    }

    fn bytes_for_copy(&self, n_individuals: usize) -> usize {
        self.0.bytes_for_copy(n_individuals)
    }

    #[staticmethod]
    fn read_eigenstrat(
        path: PathBuf,
        n_individuals: usize,
        n_loci: usize,
        record_bytes: usize,
    ) -> PyResult<Self> {
        eigenstrat::read(&path, n_individuals, n_loci, record_bytes).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn read_bed(path: PathBuf, n_individuals: usize, n_loci: usize) -> PyResult<Self> {
        bed::read_calls(&path, n_individuals, n_loci).map(Self).map_err(raise)
    }

    fn write_bed(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let written = py.detach(|| bed::write(&path, &self.0)).map_err(|error| match error {
            Error::Io { source, .. } => os_error(source),
            other => raise(other),
        });
        worker::check(&self.0).and(written)
    }

    #[getter]
    fn n_individuals(&self) -> usize {
        self.0.n_individuals()
    }

    #[getter]
    fn n_loci(&self) -> usize {
        self.0.n_loci()
    }

    #[getter]
    fn n_frequencies(&self) -> usize {
        self.0.n_frequencies()
    }

    #[getter]
    fn n_other_snps(&self) -> usize {
        self.0.n_other_snps()
    }

    #[getter]
    fn n_polyploid_snps(&self) -> usize {
        self.0.n_polyploid_snps()
    }

    #[getter]
    fn has_likelihoods(&self) -> bool {
        self.0.has_likelihoods()
    }

    fn as_calls(&self) -> Self {
        Self(self.0.as_calls())
    }

    fn n_alleles<'py>(&self, py: Python<'py>) -> Vector<'py, i64> {
        PyArray1::from_iter(py, (0..self.0.n_loci()).map(|locus| self.0.n_alleles(locus) as i64))
    }

    /// Alleles x individuals, for the loci from `start` to before `stop`.
    fn allele_counts<'py>(
        &self,
        py: Python<'py>,
        start: usize,
        stop: usize,
    ) -> PyResult<Bound<'py, PyArray2<u8>>> {
        let loci = start..stop.min(self.0.n_loci());
        let counts = loci.map(|locus| self.0.allele_counts(locus)).collect::<Vec<_>>().concat();
        let n = self.0.n_individuals();
        worker::check(&self.0)?;
        Ok(Array2::from_shape_vec((counts.len() / n, n), counts).expect("whole rows").into_pyarray(py))
    }

    /// Each individual's called genotypes and allele copies.
    fn individual_totals<'py>(
        &self,
        py: Python<'py>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray2<i64>>> {
        let totals = worker::run_on(py, &self.0, threads, |monitor| self.0.individual_totals(monitor))?;
        let rows: Vec<_> = totals.iter().map(|t| [t.genotypes as i64, t.copies as i64]).collect();
        Ok(Array2::from(rows).into_pyarray(py))
    }

    /// Each locus's called genotypes, allele copies and copies of its commonest allele.
    fn locus_totals<'py>(
        &self,
        py: Python<'py>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray2<i64>>> {
        let totals = worker::run_on(py, &self.0, threads, |monitor| self.0.locus_totals(monitor))?;
        let rows: Vec<_> =
            totals.iter().map(|t| [t.genotypes as i64, t.copies as i64, t.major_copies as i64]).collect();
        Ok(Array2::from(rows).into_pyarray(py))
    }

    fn ploidy_counts(&self, py: Python<'_>) -> PyResult<Vec<u64>> {
        worker::run_on(py, &self.0, Some(1), |monitor| self.0.ploidy_counts(monitor))
    }

    fn prune(
        &self,
        py: Python<'_>,
        contigs: Vec<Vec<usize>>,
        window: usize,
        threshold: f64,
        threads: Option<usize>,
    ) -> PyResult<Vec<usize>> {
        require(contigs.iter().flatten().all(|&locus| locus < self.0.n_loci()), "no such locus")?;
        worker::run_on(py, &self.0, threads, |monitor| prune(&self.0, &contigs, window, threshold, monitor))
    }

    /// `limits` are those of the squared correlation, and of the share of loci that chance prunes.
    fn prune_within_groups(
        &self,
        py: Python<'_>,
        starts: Vec<usize>,
        window: usize,
        limits: (f64, f64),
        groups: Vec<usize>,
        threads: Option<usize>,
    ) -> PyResult<Vec<usize>> {
        let n = self.0.n_individuals();
        require(groups.len() == n && groups.iter().all(|&group| group < n), "each individual needs a group")?;
        require(starts.iter().all(|&locus| locus < self.0.n_loci()), "no such locus")?;
        worker::run_on(py, &self.0, threads, |monitor| {
            prune_within_groups(&self.0, &starts, window, limits, &groups, monitor)
        })
    }

    fn close_pairs(&self, py: Python<'_>, threads: Option<usize>) -> PyResult<Vec<PairRow>> {
        let pairs = worker::run_on(py, &self.0, threads, |monitor| close_pairs(&self.0, monitor))?;
        Ok(pairs
            .iter()
            .map(|p| (p.individuals[0], p.individuals[1], p.kinship, p.distance, p.is_duplicate))
            .collect())
    }

    fn checksum(&self, py: Python<'_>) -> PyResult<String> {
        worker::run_on(py, &self.0, Some(1), |monitor| self.0.checksum(monitor))
            .map(|hash| format!("xxh3-128:{hash:032x}"))
    }

    fn gram<'py>(&self, py: Python<'py>, threads: Option<usize>) -> PyResult<Table<'py>> {
        Ok(table(py, &worker::run_on(py, &self.0, threads, |monitor| self.0.gram(monitor))?))
    }

    fn gram_times<'py>(
        &self,
        py: Python<'py>,
        vectors: PyReadonlyArray2<f64>,
        threads: Option<usize>,
    ) -> PyResult<Table<'py>> {
        let vectors = matrix(&vectors);
        Ok(table(
            py,
            &worker::run_on(py, &self.0, threads, |monitor| self.0.gram_times(vectors.as_view(), monitor))?,
        ))
    }

    fn varying(&self, py: Python<'_>, threads: Option<usize>) -> PyResult<Self> {
        worker::run_on(py, &self.0, threads, |monitor| self.0.varying(monitor)).map(Self)
    }

    fn select_loci(&self, loci: Vec<usize>) -> PyResult<Self> {
        self.0.select_loci(&loci).map(Self).map_err(raise)
    }

    fn select_individuals(
        &self,
        py: Python<'_>,
        individuals: Vec<usize>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        worker::run_on(py, &self.0, threads, |monitor| self.0.select_individuals(&individuals, monitor))
            .map(Self)
    }

    /// `uniforms` is loci x individuals.
    fn one_copy_each(
        &self,
        py: Python<'_>,
        uniforms: PyReadonlyArray2<f64>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let uniforms = uniforms.as_array();
        require(
            uniforms.dim() == (self.0.n_loci(), self.0.n_individuals()),
            "the draws must be loci x individuals",
        )?;
        worker::run_on(py, &self.0, threads, |monitor| {
            self.0.one_copy_each(|i, locus| uniforms[(locus, i)], monitor)
        })
        .map(Self)
    }

    fn with_copies(
        &self,
        py: Python<'_>,
        individuals: Vec<usize>,
        copies: u8,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        worker::run_on(py, &self.0, threads, |monitor| self.0.with_copies(&individuals, copies, monitor))
            .map(Self)
    }

    fn homozygous_diploids(&self, py: Python<'_>) -> PyResult<Vec<usize>> {
        worker::run_on(py, &self.0, Some(1), |monitor| self.0.homozygous_diploids(monitor))
    }

    /// Each individual's calls of several copies, heterozygous calls, and expected heterozygous calls.
    fn heterozygous_calls<'py>(
        &self,
        py: Python<'py>,
        threads: Option<usize>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let rows = worker::run_on(py, &self.0, threads, |monitor| self.0.heterozygous_calls(monitor))?;
        Ok(Array2::from(rows).into_pyarray(py))
    }

    fn with_unseen_allele(&self, py: Python<'_>, is_extended: Vec<bool>) -> PyResult<Self> {
        worker::run_on(py, &self.0, Some(1), |monitor| self.0.with_unseen_allele(&is_extended, monitor))
            .map(Self)
    }

    fn masked(
        &self,
        py: Python<'_>,
        observed: PyReadonlyArray2<bool>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let observed = observed.as_array();
        require(
            observed.dim() == (self.0.n_individuals(), self.0.n_loci()),
            "the mask must be individuals x loci",
        )?;
        worker::run_on(py, &self.0, threads, |monitor| {
            self.0.masked(|i, locus| observed[(i, locus)], monitor)
        })
        .map(Self)
    }
}
