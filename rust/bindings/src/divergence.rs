//! What parts a fit's clusters, as Python sees it.

use admixk_core::{ClusterFrequencies, ClusterTree, Result, TREE_REPLICATES};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::matrix;
use crate::worker::raise;

type Vector<'py> = Bound<'py, PyArray1<f64>>;
/// The fields of the core's `TreeNode`, in order.
type Node = (usize, Option<usize>, f64, f64, Option<usize>);

fn frequencies<'a>(
    rows: &'a [PyReadonlyArray1<f64>],
    n_alleles: &PyReadonlyArray1<u32>,
) -> PyResult<ClusterFrequencies<'a>> {
    let rows = rows.iter().map(|row| Ok(row.as_slice()?)).collect::<PyResult<_>>()?;
    let n_alleles: Vec<usize> = n_alleles.as_array().iter().map(|&count| count as usize).collect();
    ClusterFrequencies::new(rows, &n_alleles).map_err(raise)
}

/// Each locus's informativeness, and its Fst. `rows` are the clusters' rows of P.
#[pyfunction]
fn locus_contrasts<'py>(
    py: Python<'py>,
    rows: Vec<PyReadonlyArray1<f64>>,
    n_alleles: PyReadonlyArray1<u32>,
) -> PyResult<(Vector<'py>, Vector<'py>)> {
    let frequencies = frequencies(&rows, &n_alleles)?;
    let (informativeness, fst): (Vec<f64>, Vec<f64>) =
        py.detach(|| frequencies.contrasts().map(|each| (each.informativeness, each.fst)).unzip());
    Ok((informativeness.into_pyarray(py), fst.into_pyarray(py)))
}

/// The tree in Newick's format, and its nodes. `blocks` has the loci of each block.
#[pyfunction]
fn cluster_tree(
    py: Python<'_>,
    rows: Vec<PyReadonlyArray1<f64>>,
    n_alleles: PyReadonlyArray1<u32>,
    fst: PyReadonlyArray2<f64>,
    blocks: Vec<Vec<usize>>,
    names: Vec<String>,
    seed: u64,
) -> PyResult<(String, Vec<Node>)> {
    let (frequencies, fst) = (frequencies(&rows, &n_alleles)?, matrix(&fst));
    let grow = || {
        let blocks = blocks.iter().map(|loci| frequencies.diversity(loci)).collect::<Result<Vec<_>>>()?;
        ClusterTree::new(&fst, &blocks, seed)
    };
    let tree = py.detach(grow).map_err(raise)?;
    let nodes = tree.nodes.iter().map(|node| (node.parent, node.tip, node.depth, node.row, node.support));
    Ok((tree.newick(&names).map_err(raise)?, nodes.collect()))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("TREE_REPLICATES", TREE_REPLICATES)?;
    module.add_function(wrap_pyfunction!(locus_contrasts, module)?)?;
    module.add_function(wrap_pyfunction!(cluster_tree, module)?)
}
