//! `admixk._core`: conversions, GIL release, progress and cancellation. Nothing else.

mod algebra;
mod arrays;
mod assignment;
mod blocks;
mod builder;
mod calls;
mod covariance;
mod divergence;
mod estimates;
mod folds;
mod hybrids;
mod likelihoods;
mod machine;
mod migration;
mod partitions;
mod populations;
mod rules;
mod runs;
mod samplers;
mod sites;
mod sketches;
mod squares;
mod statistics;
mod text;
mod variants;
mod worker;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    rules::register(module)?;
    module.add_class::<calls::Calls>()?;
    assignment::register(module)?;
    covariance::register(module)?;
    divergence::register(module)?;
    estimates::register(module)?;
    hybrids::register(module)?;
    likelihoods::register(module)?;
    migration::register(module)?;
    populations::register(module)?;
    sketches::register(module)?;
    statistics::register(module)?;
    text::register(module)?;
    module.add_class::<builder::Builder>()?;
    module.add_class::<partitions::Partitioner>()?;
    module.add_class::<folds::Folds>()?;
    module.add_class::<squares::LeastSquares>()?;
    module.add_class::<runs::Sweep>()?;
    module.add_class::<samplers::Posterior>()?;
    module.add_function(wrap_pyfunction!(algebra::eigenpairs, module)?)?;
    module.add_function(wrap_pyfunction!(variants::read_beagle, module)?)?;
    module.add_function(wrap_pyfunction!(variants::read_variants, module)?)?;
    module.add_function(wrap_pyfunction!(blocks::read_blocks, module)?)?;
    module.add_function(wrap_pyfunction!(samplers::run_chains, module)?)?;
    module.add_function(wrap_pyfunction!(samplers::summarise_chains, module)?)?;
    module.add_function(wrap_pyfunction!(algebra::best_match, module)?)?;
    module.add_function(wrap_pyfunction!(machine::available_cores, module)?)?;
    module.add_function(wrap_pyfunction!(machine::best_instruction_set, module)?)?;
    module.add_function(wrap_pyfunction!(runs::axes_for, module)?)?;
    module.add_function(wrap_pyfunction!(folds::linkage_blocks, module)?)?;
    module.add_function(wrap_pyfunction!(machine::instruction_sets, module)?)
}
