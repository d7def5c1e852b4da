//! The Gibbs sampler and its posteriors as Python sees them.

use admixk_core::gibbs::{self, Inbreeding, Model, Summary, Unit};
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::calls::Calls;
use crate::runs::{find_isa, flatten};
use crate::worker;

/// The attributes of `admixk.sampling.Sampler`.
#[derive(FromPyObject)]
pub struct Sampler {
    admixture: bool,
    frequencies: String,
    inbreeding: Option<String>,
    chains: usize,
    target_size: f64,
    most_sweeps: usize,
    seed: u64,
    instruction_set: String,
}

/// Tables with the columns that `admixk.sampling` names.
#[pyclass(frozen, get_all, module = "admixk._core")]
pub struct Posterior {
    chains: Py<PyArray2<f64>>,
    traces: Py<PyArray2<f64>>,
    log_likelihood: Py<PyArray2<f64>>,
    alpha: Py<PyArray2<f64>>,
    ancestry: Py<PyArray2<f64>>,
    drift: Py<PyArray2<f64>>,
    rates: Py<PyArray2<f64>>,
}

fn table<const N: usize>(py: Python<'_>, rows: impl Iterator<Item = [f64; N]>) -> Py<PyArray2<f64>> {
    Array2::from(rows.collect::<Vec<_>>()).into_pyarray(py).unbind()
}

fn convert(py: Python<'_>, posterior: &gibbs::Posterior) -> Posterior {
    let summaries = |rows: &[Summary]| {
        table(py, rows.iter().map(|s| [s.mean, s.interval[0], s.interval[1], s.r_hat, s.effective_size]))
    };
    let chains = posterior.chains.iter().map(|chain| {
        let (s, occupied, is_best) =
            (chain.statistics, chain.occupied as f64, f64::from(chain.is_in_best_mode));
        let (sweeps, burn_in, mean) = (s.sweeps as f64, s.burn_in as f64, s.mean_log_likelihood);
        [
            sweeps,
            burn_in,
            occupied,
            s.effective_size,
            mean,
            s.ln_pd,
            s.ln_pd_error,
            s.dic,
            s.dic_error,
            s.dic_parameters,
            is_best,
        ]
    });
    let traces = (1..).zip(&posterior.chains).flat_map(|(number, chain)| {
        chain
            .trace
            .iter()
            .map(move |draw| [f64::from(number), draw.sweep as f64, draw.log_likelihood, draw.alpha])
    });
    Posterior {
        chains: table(py, chains),
        traces: table(py, traces),
        log_likelihood: summaries(&[posterior.log_likelihood]),
        alpha: summaries(&[posterior.alpha]),
        ancestry: summaries(&posterior.ancestry),
        drift: summaries(&posterior.drift),
        rates: summaries(&posterior.rates),
    }
}

#[pyfunction]
pub fn sample(
    py: Python<'_>,
    calls: &Calls,
    starts: Vec<Vec<PyReadonlyArray2<f64>>>,
    sampler: Sampler,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Vec<Posterior>> {
    let starts: Vec<Vec<_>> = starts.iter().map(|starts| starts.iter().map(flatten).collect()).collect();
    let inbreeding = sampler.inbreeding.map(|name| Inbreeding {
        selfing: name.ends_with("selfing"),
        unit: if name.starts_with("cluster") { Unit::Cluster } else { Unit::Individual },
    });
    let sampler = gibbs::Sampler {
        model: Model {
            admixture: sampler.admixture,
            correlated: sampler.frequencies == "correlated",
            inbreeding,
        },
        chains: sampler.chains,
        effective_size: sampler.target_size,
        most_sweeps: sampler.most_sweeps,
        seed: sampler.seed,
        isa: find_isa(&sampler.instruction_set).map_err(worker::raise)?,
    };
    let posteriors =
        worker::run(py, threads, progress.as_ref(), |_, monitor| sampler.run(&calls.0, &starts, monitor))?;
    Ok(posteriors.iter().map(|posterior| convert(py, posterior)).collect())
}
