//! The cores and instruction sets at hand.

use admixk_core::{self as core, Error, Isa};
use pyo3::prelude::*;

#[pyfunction]
pub fn available_cores() -> usize {
    core::available_cores()
}

#[pyfunction]
pub fn best_instruction_set() -> &'static str {
    Isa::best().name()
}

#[pyfunction]
pub fn instruction_sets() -> Vec<&'static str> {
    Isa::available().into_iter().map(Isa::name).collect()
}

pub fn find_isa(name: &str) -> core::Result<Isa> {
    let isa = Isa::available().into_iter().find(|isa| isa.name() == name);
    isa.ok_or_else(|| Error::Invalid(format!("this CPU has no {name}")))
}
