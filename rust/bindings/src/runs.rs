//! Jobs and their results as Python sees them.

use std::collections::BTreeMap;

use admixk_core::{self as core, Estimate, Held, Job, Leader, Method, Monitor, Precision, Role, Settings};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::{flatten, matrix, table};
use crate::calls::Calls;
use crate::folds::Folds;
use crate::machine::find_isa;
use crate::worker::{self, raise};

/// The attributes of `admixk.models.runs.Job`.
#[derive(FromPyObject)]
pub struct JobSpec<'py> {
    k: usize,
    role: String,
    number: usize,
    init: Option<(PyReadonlyArray2<'py, f64>, PyReadonlyArray2<'py, f64>)>,
    labelled: Option<Vec<usize>>,
    holds_frequencies: bool,
    /// Its ancestry, and its log-likelihood without the constant.
    leader: Option<(PyReadonlyArray2<'py, f64>, f64)>,
    may_be_rough: bool,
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
            may_be_rough: spec.may_be_rough,
            leader: spec
                .leader
                .as_ref()
                .map(|&(ref q, log_likelihood)| Leader { q: flatten(q), log_likelihood }),
            init: spec.init.as_ref().map(|(q, p)| Estimate { q: flatten(q), p: flatten(p) }),
        }
    }
}

/// The attributes of `admixk.models.optimiser.Optimiser`.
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

pub fn method_name(method: Method) -> &'static str {
    match method {
        Method::Newton => "newton",
        Method::Em => "em",
    }
}

pub fn precision_name(precision: Precision) -> &'static str {
    match precision {
        Precision::Single => "float32",
        Precision::Double => "float64",
    }
}

pub fn precision_named(name: &str) -> Precision {
    if name == precision_name(Precision::Double) { Precision::Double } else { Precision::Single }
}

impl Optimiser {
    fn settings(&self) -> core::Result<Settings> {
        Ok(Settings {
            method: if self.method == method_name(Method::Em) { Method::Em } else { Method::Newton },
            precision: precision_named(&self.precision),
            iterations: self.iterations,
            tolerance: self.tolerance,
            fold_tolerance: self.fold_tolerance,
            shrink: self.shrink,
            seed: self.seed,
            isa: find_isa(&self.instruction_set)?,
        })
    }
}

/// The fields of `admixk.models.runs.Score`.
type Score = (f64, u64, f64, f64);

/// The fields of `admixk.models.runs.Run`.
#[derive(IntoPyObject)]
struct Run {
    q: Py<PyArray1<f64>>,
    p: Py<PyArray1<f64>>,
    fitted: Score,
    hidden: Option<Score>,
    optimism: Vec<Option<f64>>,
    iterations: usize,
    converged: bool,
    joined: bool,
    resolution: f64,
}

impl Run {
    fn of(py: Python<'_>, run: core::Run) -> Self {
        let score = |core::Score { log_likelihood, calls }| {
            (log_likelihood, calls.genotypes, calls.constant, calls.saturated)
        };
        Self {
            q: run.estimate.q.into_pyarray(py).unbind(),
            p: run.estimate.p.into_pyarray(py).unbind(),
            fitted: score(run.fitted),
            hidden: run.hidden.map(score),
            optimism: run.optimism,
            iterations: run.iterations,
            converged: run.converged,
            joined: run.joined,
            resolution: run.resolution,
        }
    }
}

#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct Axes {
    scores: Py<PyArray2<f64>>,
    eigenvalues: Vec<f64>,
}

/// What the runs of one call share.
#[pyclass(frozen, module = "admixk._core")]
pub struct Sweep {
    calls: Py<Calls>,
    folds: Option<Py<Folds>>,
    settings: Settings,
    threads: Option<usize>,
    at_once: Option<usize>,
}

impl Sweep {
    fn core<'a>(&'a self, monitor: &'a Monitor) -> core::Sweep<'a> {
        let usual =
            core::Sweep::new(&self.calls.get().0, self.folds.as_ref().map(|folds| &folds.get().0), monitor);
        core::Sweep { settings: self.settings, at_once: self.at_once.unwrap_or(usual.at_once), ..usual }
    }
}

#[pymethods]
impl Sweep {
    #[new]
    fn new(
        calls: Py<Calls>,
        folds: Option<Py<Folds>>,
        optimiser: Optimiser,
        threads: Option<usize>,
        at_once: Option<usize>,
    ) -> PyResult<Self> {
        Ok(Self { calls, folds, settings: optimiser.settings().map_err(raise)?, threads, at_once })
    }

    fn find_axes(&self, py: Python<'_>, jobs: Vec<JobSpec>, deliver: Py<PyAny>) -> PyResult<()> {
        let jobs: Vec<Job> = jobs.iter().map(Job::from).collect();
        let convert = |py: Python<'_>, axes: core::Axes| Axes {
            scores: table(py, &axes.scores).unbind(),
            eigenvalues: axes.eigenvalues,
        };
        worker::run_each(py, &self.calls.get().0, self.threads, &deliver, convert, |monitor, finished| {
            self.core(monitor).find_axes(&jobs, finished)
        })
    }

    /// `axes` has those of each job, or `None` where they are unknown or not needed.
    fn run(
        &self,
        py: Python<'_>,
        jobs: Vec<JobSpec>,
        axes: Vec<Option<Axes>>,
        deliver: Py<PyAny>,
    ) -> PyResult<()> {
        let jobs: Vec<Job> = jobs.iter().map(Job::from).collect();
        let mut known = BTreeMap::new();
        for (key, Axes { scores, eigenvalues }) in
            jobs.iter().zip(axes).filter_map(|(job, axes)| job.axes().zip(axes))
        {
            known
                .entry(key)
                .or_insert_with(|| core::Axes { scores: matrix(&scores.bind(py).readonly()), eigenvalues });
        }
        worker::run_each(py, &self.calls.get().0, self.threads, &deliver, Run::of, |monitor, finished| {
            core::Sweep { axes: known, ..self.core(monitor) }.run_each(&jobs, finished)
        })
    }
}

#[pyfunction]
pub fn axes_for(k: usize) -> usize {
    core::axes_for(k)
}
