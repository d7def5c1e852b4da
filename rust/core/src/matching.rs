//! Matching the clusters of two fits.

use pathfinding::kuhn_munkres::kuhn_munkres;
use pathfinding::matrix::Matrix;

/// For each of the reference's `k` clusters, a different one of `q`, which has as many or more.
///
/// Both are individuals x clusters. The match has the greatest overlap, and so, between equal numbers of
/// clusters, the least squared distance.
///
/// # Panics
/// If `q` has fewer clusters.
pub fn best_match<T: Copy + Into<f64>>(reference: &[f64], k: usize, q: &[T]) -> Vec<usize> {
    let width = q.len() / (reference.len() / k);
    let mut overlaps = vec![0.0; k * width];
    for (reference, q) in reference.chunks(k).zip(q.chunks(width)) {
        for (overlaps, share) in overlaps.chunks_mut(width).zip(reference) {
            overlaps.iter_mut().zip(q).for_each(|(overlap, &q)| *overlap += share * q.into());
        }
    }
    kuhn_munkres(&Matrix::from_fn(k, width, |(a, b)| (1e9 * overlaps[a * width + b]) as i64)).1
}
