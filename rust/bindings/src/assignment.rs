//! How well individuals fit populations, or mixtures of clusters, as Python sees it.

use admixk_core::{Estimator, Matched, Mixtures, Panel, Sources};
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::{Table, matrix};
use crate::calls::Calls;
use crate::worker::{self, require};

pub type Numbers<'py> = PyReadonlyArray1<'py, isize>;

/// A negative number stands for none.
pub fn optional(numbers: &Numbers) -> Vec<Option<usize>> {
    numbers.as_array().iter().map(|&number| usize::try_from(number).ok()).collect()
}

fn rows<const WIDTH: usize>(py: Python<'_>, rows: Vec<[f64; WIDTH]>) -> Table<'_> {
    Array2::from_shape_vec((rows.len(), WIDTH), rows.into_flattened()).expect("whole rows").into_pyarray(py)
}

/// `Sources::score`, with a row for each individual and population. `unknowns` have their alleles' places.
#[pyfunction]
fn assignment_scores<'py>(
    py: Python<'py>,
    reference: &Calls,
    labels: Numbers,
    unknowns: Option<(PyRef<Calls>, Numbers)>,
    is_paetkau: bool,
    threads: Option<usize>,
) -> PyResult<Table<'py>> {
    let labels = optional(&labels);
    let estimator = if is_paetkau { Estimator::Paetkau } else { Estimator::RannalaMountain };
    let unknowns = unknowns.as_ref().map(|(calls, places)| (&calls.0, optional(places)));
    let has_same_loci = unknowns.iter().all(|(calls, _)| calls.n_loci() == reference.0.n_loci());
    require(has_same_loci, "the unknowns need the reference's loci")?;
    let scores = worker::run_on(py, &reference.0, threads, |monitor| {
        let n_known = |locus| reference.0.n_alleles(locus);
        let matched = unknowns.as_ref().map(|(calls, places)| Matched::new(calls, places, n_known));
        Sources::new(&reference.0, &labels, estimator)?.score(matched.transpose()?.as_ref(), monitor)
    })?;
    unknowns.iter().try_for_each(|(calls, _)| worker::check(calls))?;
    Ok(rows(py, scores))
}

/// Individuals x the fields of the core's `Misfit`, in order. `alleles` are the places of the calls' alleles,
/// and the reference's number of alleles at each locus. `mixtures` are the ancestry and the noise.
#[pyfunction]
fn misfits<'py>(
    py: Python<'py>,
    calls: &Calls,
    alleles: (Numbers, Vec<usize>),
    mixtures: (PyReadonlyArray2<f64>, Vec<f64>),
    p: PyReadonlyArray2<f64>,
    blocks: Vec<Vec<usize>>,
    threads: Option<usize>,
) -> PyResult<Table<'py>> {
    let (places, n_alleles) = (optional(&alleles.0), alleles.1);
    let (q, p) = (matrix(&mixtures.0), matrix(&p));
    let noise = mixtures.1;
    let misfits = worker::run_on(py, &calls.0, threads, |monitor| {
        Mixtures::new(&calls.0, &places, &n_alleles, &q, &noise, &p)?.misfits(&blocks, monitor)
    })?;
    let fields = misfits.iter().map(|m| {
        let [loss, square] = m.miscalled;
        [
            m.expected,
            m.excess,
            m.variance,
            m.third,
            m.block_variance,
            m.differing_pairs,
            m.expected_pairs,
            loss,
            square,
        ]
    });
    Ok(rows(py, fields.collect()))
}

/// The two tables of `Panel::strays` for a reference's members, with the arguments of `assignment_scores`.
#[pyfunction]
fn strays<'py>(
    py: Python<'py>,
    reference: &Calls,
    labels: Numbers,
    unknowns: Option<(PyRef<Calls>, Numbers)>,
    threads: Option<usize>,
) -> PyResult<(Table<'py>, Table<'py>)> {
    let labels = optional(&labels);
    let unknowns = unknowns.as_ref().map(|(calls, places)| (&calls.0, optional(places)));
    let has_same_loci = unknowns.iter().all(|(calls, _)| calls.n_loci() == reference.0.n_loci());
    require(has_same_loci, "the unknowns need the reference's loci")?;
    let found = worker::run_on(py, &reference.0, threads, |monitor| {
        let n_known = |locus| reference.0.n_alleles(locus);
        let matched = unknowns.as_ref().map(|(calls, places)| Matched::new(calls, places, n_known));
        Panel::Members(&reference.0, &labels).strays(matched.transpose()?.as_ref(), monitor)
    })?;
    Ok((rows(py, found.individuals), rows(py, found.populations)))
}

/// The same for fitted clusters with these `copies` of each allele. `alleles` are those of `misfits`.
#[pyfunction]
fn strays_of_clusters<'py>(
    py: Python<'py>,
    calls: &Calls,
    alleles: (Numbers, Vec<usize>),
    copies: PyReadonlyArray2<f64>,
    threads: Option<usize>,
) -> PyResult<(Table<'py>, Table<'py>)> {
    let (places, n_alleles, copies) = (optional(&alleles.0), alleles.1, matrix(&copies));
    require(n_alleles.len() == calls.0.n_loci(), "the unknowns need the reference's loci")?;
    let found = worker::run_on(py, &calls.0, threads, |monitor| {
        let matched = Matched::new(&calls.0, &places, |locus| n_alleles[locus])?;
        Panel::Fitted(&copies, &n_alleles).strays(Some(&matched), monitor)
    })?;
    Ok((rows(py, found.individuals), rows(py, found.populations)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(assignment_scores, module)?)?;
    module.add_function(wrap_pyfunction!(strays, module)?)?;
    module.add_function(wrap_pyfunction!(strays_of_clusters, module)?)?;
    module.add_function(wrap_pyfunction!(misfits, module)?)
}
