//! Ward's hierarchical clustering of points.

use nalgebra::DMatrix;

use crate::{Error, Result};

/// The pairs of clusters that are joined, in order. `points` has a row for each point, which is the cluster of
/// that number. Each join makes the cluster with the next number.
pub fn ward(points: &DMatrix<f64>) -> Result<Vec<[usize; 2]>> {
    let n = points.nrows();
    Error::require(n > 0 && points.iter().all(|value| value.is_finite()), "the points are not finite")?;
    let mut distances = Vec::with_capacity(n * (n - 1) / 2);
    for first in 0..n {
        let start = distances.len();
        distances.resize(start + n - 1 - first, 0.0_f64);
        for axis in points.as_slice().chunks(n) {
            let later = distances[start..].iter_mut().zip(&axis[first + 1..]);
            later.for_each(|(sum, value)| *sum += (value - axis[first]).powi(2));
        }
    }
    distances.iter_mut().for_each(|square| *square = square.sqrt());
    let tree = kodama::linkage(&mut distances, n, kodama::Method::Ward);
    Ok(tree.steps().iter().map(|step| [step.cluster1, step.cluster2]).collect())
}
