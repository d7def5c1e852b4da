//! Folds, jobs and their results as Python sees them.

use std::collections::BTreeMap;
use std::sync::Mutex;

use admixk_core::{self as core, Error, Estimate, Held, Isa, Job, Method, Precision, Role, Settings};
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::calls::{Calls, require};
use crate::worker::{self, raise};

#[pyclass(frozen, module = "admixk._core")]
pub struct Folds(core::Folds);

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

    #[getter]
    fn n_folds(&self) -> usize {
        self.0.n_folds()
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

#[pyfunction]
pub fn instruction_sets() -> Vec<&'static str> {
    Isa::available().into_iter().map(Isa::name).collect()
}

#[pyfunction]
pub fn best_match(reference: PyReadonlyArray2<f64>, q: PyReadonlyArray2<f64>) -> PyResult<Vec<usize>> {
    let ((n, k), (rows, width)) = (reference.as_array().dim(), q.as_array().dim());
    require(n > 0 && n == rows && (1..=width).contains(&k), "these fits cannot be matched")?;
    Ok(core::best_match(&flatten(&reference), k, &flatten(&q)))
}

pub fn find_isa(name: &str) -> core::Result<Isa> {
    let isa = Isa::available().into_iter().find(|isa| isa.name() == name);
    isa.ok_or_else(|| Error::Invalid(format!("this CPU has no {name}")))
}

/// Row by row, whatever the array's layout.
pub fn flatten(array: &PyReadonlyArray2<f64>) -> Vec<f64> {
    array.as_array().iter().copied().collect()
}

/// The attributes of `admixk.runs.Job`.
#[derive(FromPyObject)]
pub struct JobSpec<'py> {
    k: usize,
    role: String,
    number: usize,
    init: Option<(PyReadonlyArray2<'py, f64>, PyReadonlyArray2<'py, f64>)>,
    labelled: Option<Vec<usize>>,
    holds_frequencies: bool,
}

impl From<&JobSpec<'_>> for Job {
    fn from(spec: &JobSpec) -> Self {
        let index = spec.number.saturating_sub(1);
        let role = if spec.role == "fold" { Role::Fold(index) } else { Role::Start(index) };
        let held = if spec.holds_frequencies { Held::Frequencies } else { Held::Nothing };
        Self {
            k: spec.k,
            held: spec.labelled.clone().map_or(held, Held::Ancestry),
            role,
            init: spec.init.as_ref().map(|(q, p)| Estimate { q: flatten(q), p: flatten(p) }),
        }
    }
}

/// The attributes of `admixk.settings.Optimiser`.
#[derive(FromPyObject)]
pub struct Optimiser {
    method: String,
    precision: String,
    iterations: Option<usize>,
    tolerance: f64,
    fold_tolerance: f64,
    shrink: f64,
    seed: u64,
    instruction_set: String,
}

impl Optimiser {
    fn settings(&self) -> core::Result<Settings> {
        Ok(Settings {
            method: if self.method == "em" { Method::Em } else { Method::Newton },
            precision: if self.precision == "float64" { Precision::Double } else { Precision::Single },
            iterations: self.iterations,
            tolerance: self.tolerance,
            fold_tolerance: self.fold_tolerance,
            shrink: self.shrink,
            seed: self.seed,
            isa: find_isa(&self.instruction_set)?,
        })
    }
}

#[pyclass(frozen, get_all, module = "admixk._core")]
#[derive(Clone)]
pub struct Score {
    log_likelihood: f64,
    genotypes: u64,
    constant: f64,
    saturated: f64,
}

impl From<core::Score> for Score {
    fn from(core::Score { log_likelihood, calls }: core::Score) -> Self {
        Self {
            log_likelihood,
            genotypes: calls.genotypes,
            constant: calls.constant,
            saturated: calls.saturated,
        }
    }
}

#[pyclass(frozen, get_all, module = "admixk._core")]
pub struct Run {
    /// Flat, and empty if it was not kept.
    q: Py<PyArray1<f64>>,
    p: Py<PyArray1<f64>>,
    fitted: Score,
    hidden: Option<Score>,
    iterations: usize,
    converged: bool,
    resolution: f64,
}

/// Runs the jobs. Starts keep their Q, and only the best of each K its P, so memory holds one P per K.
#[pyfunction]
pub fn run_jobs(
    py: Python<'_>,
    calls: &Calls,
    folds: Option<&Folds>,
    jobs: Vec<JobSpec>,
    optimiser: Optimiser,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Vec<Run>> {
    let jobs: Vec<Job> = jobs.iter().map(Job::from).collect();
    let runs = worker::run(py, threads, progress.as_ref(), |pool, monitor| {
        let runs = Mutex::new(BTreeMap::new());
        let finished = |index: usize, run: core::Run| {
            let mut runs = runs.lock().expect("no holder panics");
            runs.insert(index, run);
            keep_only_best(&mut runs, &jobs, jobs[index].k);
        };
        core::run_jobs(
            pool,
            &calls.0,
            folds.map(|folds| &folds.0),
            &jobs,
            &optimiser.settings()?,
            monitor,
            &finished,
        )?;
        Ok(runs.into_inner().expect("no holder panics"))
    })?;
    let convert = |run: core::Run| Run {
        q: run.estimate.q.into_pyarray(py).unbind(),
        p: run.estimate.p.into_pyarray(py).unbind(),
        fitted: run.fitted.into(),
        hidden: run.hidden.map(Score::from),
        iterations: run.iterations,
        converged: run.converged,
        resolution: run.resolution,
    };
    Ok(runs.into_values().map(convert).collect())
}

/// A start beats a fold, and the earlier job wins a tie, so finishing order does not matter.
fn keep_only_best(runs: &mut BTreeMap<usize, core::Run>, jobs: &[Job], k: usize) {
    let mut rivals: Vec<_> =
        runs.iter_mut().filter(|(index, _)| jobs[**index].k == k).map(|(_, run)| run).collect();
    rivals.sort_by(|a, b| {
        let by_role = a.hidden.is_some().cmp(&b.hidden.is_some());
        by_role.then(b.fitted.log_likelihood.total_cmp(&a.fitted.log_likelihood))
    });
    for run in &mut rivals[1..] {
        run.estimate.p = Vec::new();
        if run.hidden.is_some() {
            run.estimate.q = Vec::new();
        }
    }
}
