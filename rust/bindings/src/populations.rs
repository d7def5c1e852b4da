//! Diversity, Fst and merging, as Python sees them.

use admixk_core::{self as core, Genotypes, WithinSums};
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::Table;
use crate::calls::Calls;
use crate::worker;

type Field = (&'static str, fn(&WithinSums) -> f64);

const WITHIN_FIELDS: [Field; 13] = [
    ("loci", |sums| sums.loci),
    ("among_members", |sums| sums.among_members),
    ("among_copies", |sums| sums.among_copies),
    ("paired_loci", |sums| sums.paired_loci),
    ("observed", |sums| sums.observed),
    ("expected", |sums| sums.expected),
    ("private_alleles", |sums| sums.private_alleles),
    ("rarefied_loci", |sums| sums.rarefied_loci),
    ("richness", |sums| sums.richness),
    ("private_richness", |sums| sums.private_richness),
    ("mean_richness", |sums| sums.mean_richness),
    ("overall_richness", |sums| sums.overall_richness),
    ("overall_loci", |sums| sums.overall_loci),
];

fn rows<T: numpy::Element>(py: Python<'_>, values: Vec<T>, width: usize) -> Bound<'_, PyArray2<T>> {
    Array2::from_shape_vec((values.len() / width, width), values).expect("whole rows").into_pyarray(py)
}

/// For each block, pairs x 2.
fn by_block(py: Python<'_>, blocks: Vec<Vec<[f64; 2]>>) -> Vec<Table<'_>> {
    blocks.into_iter().map(|pairs| rows(py, pairs.into_flattened(), 2)).collect()
}

#[pyclass(frozen, module = "admixk._core")]
struct Populations {
    inner: core::Populations,
    threads: Option<usize>,
}

impl Populations {
    fn run<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&core::Monitor) -> core::Result<R> + Send,
    ) -> PyResult<R> {
        worker::run_on(py, self.inner.genotypes(), self.threads, work)
    }
}

#[pymethods]
impl Populations {
    #[new]
    fn new(
        py: Python<'_>,
        calls: &Calls,
        reads: &Calls,
        labels: Vec<i64>,
        n_groups: usize,
        blocks: Vec<Vec<usize>>,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let inner = worker::run_on(py, &calls.0, threads, |monitor| {
            core::Populations::new(&calls.0, &reads.0, &labels, n_groups, blocks, monitor)
        })?;
        Ok(Self { inner, threads })
    }

    fn copies<'py>(&self, py: Python<'py>, loci: Vec<usize>) -> PyResult<Bound<'py, PyArray2<u32>>> {
        Ok(rows(py, self.run(py, |monitor| self.inner.copies(&loci, monitor))?, self.inner.n_groups()))
    }

    /// Each field of the core's `WithinSums`, as blocks x populations.
    fn within<'py>(&self, py: Python<'py>, rarefied_to: Option<u32>) -> PyResult<Bound<'py, PyDict>> {
        let sums = self.run(py, |monitor| self.inner.within(rarefied_to, monitor))?;
        let fields = PyDict::new(py);
        for (name, field) in WITHIN_FIELDS {
            fields.set_item(name, rows(py, sums.iter().map(field).collect(), self.inner.n_groups()))?;
        }
        Ok(fields)
    }

    fn hudson<'py>(&self, py: Python<'py>, is_inbred: Vec<bool>) -> PyResult<Vec<Table<'py>>> {
        Ok(by_block(py, self.run(py, |monitor| self.inner.hudson(&is_inbred, monitor))?))
    }

    fn weir_cockerham<'py>(&self, py: Python<'py>) -> PyResult<Vec<Table<'py>>> {
        Ok(by_block(py, self.run(py, |monitor| self.inner.weir_cockerham(monitor))?))
    }

    /// Blocks x 3.
    fn variance_components<'py>(&self, py: Python<'py>) -> PyResult<Table<'py>> {
        Ok(rows(py, self.run(py, |monitor| self.inner.variance_components(monitor))?.into_flattened(), 3))
    }
}

/// Individuals x 2: the `heterozygosity` and `fidelity` of the core's `Dropout`. No rows for calls.
#[pyfunction]
fn dropouts<'py>(py: Python<'py>, calls: &Calls, threads: Option<usize>) -> PyResult<Table<'py>> {
    let found = worker::run_on(py, &calls.0, threads, |monitor| calls.0.dropouts(monitor))?;
    Ok(rows(py, found.iter().flatten().flat_map(|each| [each.heterozygosity, each.fidelity]).collect(), 2))
}

#[pyfunction]
fn merge(
    py: Python<'_>,
    sets: Vec<(PyRef<'_, Calls>, PyReadonlyArray1<'_, usize>)>,
    n_alleles: PyReadonlyArray1<'_, usize>,
    threads: Option<usize>,
) -> PyResult<Calls> {
    let sets: Vec<_> =
        sets.iter().map(|(calls, places)| (calls.0.clone(), places.as_array().to_vec())).collect();
    let n_alleles = n_alleles.as_array().to_vec();
    let check = || sets.iter().try_for_each(|(genotypes, _)| worker::check(genotypes));
    check()?;
    let merged = worker::run(py, threads, |monitor| Genotypes::merge(&sets, &n_alleles, monitor))?;
    check().map(|()| Calls(merged))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Populations>()?;
    module.add_function(wrap_pyfunction!(dropouts, module)?)?;
    module.add_function(wrap_pyfunction!(merge, module)?)
}
