//! `admixk._core`: conversions, GIL release, progress and cancellation. Nothing else.

mod calls;
mod runs;
mod worker;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("MAX_K", admixk_core::MAX_K)?;
    module.add_class::<calls::Calls>()?;
    module.add_class::<calls::Builder>()?;
    module.add_class::<runs::Folds>()?;
    module.add_class::<runs::Run>()?;
    module.add_function(wrap_pyfunction!(calls::read_variants, module)?)?;
    module.add_function(wrap_pyfunction!(runs::run_jobs, module)?)?;
    module.add_function(wrap_pyfunction!(runs::linkage_blocks, module)?)?;
    module.add_function(wrap_pyfunction!(runs::instruction_sets, module)?)
}
