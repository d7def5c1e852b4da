//! The core's defaults, limits and estimates of memory, so that Python needs no copy of them.

use admixk_core::{self as core, Settings, Shape};
use pyo3::prelude::*;

use crate::runs::{method_name, precision_name, precision_named};

/// The fields of the core's `Shape`, in order.
type Sizes = (usize, usize, usize, usize, bool, usize);

fn shape(
    (n_individuals, n_loci, n_frequencies, n_other_snps, has_likelihoods, n_polyploid_snps): Sizes,
) -> Shape {
    Shape { n_individuals, n_loci, n_frequencies, n_other_snps, has_likelihoods, n_polyploid_snps }
}

#[pyfunction]
fn bytes_for_packing(sizes: Sizes) -> usize {
    shape(sizes).bytes_for_packing()
}

#[pyfunction]
fn bytes_for_view(sizes: Sizes, precision: &str) -> usize {
    shape(sizes).bytes_for_view(precision_named(precision))
}

#[pyfunction]
fn bytes_for_run(sizes: Sizes, k: usize, precision: &str, threads: usize) -> usize {
    shape(sizes).bytes_for_run(k, precision_named(precision), threads)
}

#[pyfunction]
fn bytes_for_axes(sizes: Sizes, k: usize, precision: &str, threads: usize) -> usize {
    shape(sizes).bytes_for_axes(k, precision_named(precision), threads)
}

#[pyfunction]
fn bytes_for_draws(sizes: Sizes, k: usize) -> usize {
    shape(sizes).bytes_for_draws(k)
}

#[pyfunction]
fn bytes_for_chain(sizes: Sizes, k: usize) -> usize {
    shape(sizes).bytes_for_chain(k)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let defaults = Settings::default();
    module.add("DEFAULT_METHOD", method_name(defaults.method))?;
    module.add("DEFAULT_PRECISION", precision_name(defaults.precision))?;
    module.add("DEFAULT_TOLERANCE", defaults.tolerance)?;
    module.add("DEFAULT_FOLD_TOLERANCE", defaults.fold_tolerance)?;
    module.add("DEFAULT_SHRINK", defaults.shrink)?;
    module.add("DEFAULT_SEED", defaults.seed)?;
    module.add("MAX_NEWTON_ITERATIONS", core::MAX_NEWTON_ITERATIONS)?;
    module.add("MAX_EM_STEPS", core::MAX_EM_STEPS)?;
    module.add("MAX_K", core::MAX_K)?;
    module.add("MAX_FOLDS", core::MAX_FOLDS)?;
    module.add("MAX_PLOIDY", core::MAX_PLOIDY)?;
    module.add("MAX_PARTNERS", core::MAX_PARTNERS)?;
    module.add("MIN_FREQUENCY", core::MIN_FREQUENCY)?;
    module.add("MIN_SWEEPS", core::gibbs::MIN_SWEEPS)?;
    module.add("LARGE_DATA", core::LARGE_DATA)?;
    module.add_function(wrap_pyfunction!(bytes_for_packing, module)?)?;
    module.add_function(wrap_pyfunction!(bytes_for_view, module)?)?;
    module.add_function(wrap_pyfunction!(bytes_for_run, module)?)?;
    module.add_function(wrap_pyfunction!(bytes_for_axes, module)?)?;
    module.add_function(wrap_pyfunction!(bytes_for_draws, module)?)?;
    module.add_function(wrap_pyfunction!(bytes_for_chain, module)?)
}
