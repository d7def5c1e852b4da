//! Groups of like individuals, by k-means on their leading axes.

use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::fit::Axes;
use crate::random::{Stream, pick};

/// Lloyd's rounds. The groups need only be compact, and a few rounds make most of the gain.
const ROUNDS: usize = 4;

pub struct Groups {
    /// Each individual's group.
    pub labels: Vec<usize>,
    pub sizes: Vec<f64>,
    /// Groups x axes: the mean scores.
    pub centres: DMatrix<f64>,
}

impl Groups {
    /// At most `count` groups. The first centres are drawn far apart (Arthur & Vassilvitskii 2007), so a few
    /// distinct individuals get a group of their own.
    pub fn new(axes: &Axes, count: usize, random: &mut Stream) -> Self {
        let width = axes.scores.ncols();
        let points = axes.scores.transpose();
        let points: Vec<&[f64]> = points.as_slice().chunks(width).collect();
        let mut centres: Vec<f64> = Vec::new();
        let mut distances = vec![1.0; points.len()];
        while centres.len() < count * width && distances.iter().any(|&distance| distance > 0.0) {
            let centre = points[pick(distances.iter().copied(), random)];
            for (distance, point) in distances.iter_mut().zip(&points) {
                let new = squared_distance(point, centre);
                *distance = if centres.is_empty() { new } else { new.min(*distance) };
            }
            centres.extend(centre);
        }
        let (mut labels, mut sizes) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            labels = points.par_iter().with_min_len(256).map(|point| nearest(point, &centres)).collect();
            sizes = vec![0.0; centres.len() / width];
            for (point, &label) in points.iter().zip(&labels) {
                sizes[label] += 1.0;
                // A running mean, which leaves the centre of an empty group where it is.
                for (centre, x) in centres[label * width..].iter_mut().zip(*point) {
                    *centre += (x - *centre) / sizes[label];
                }
            }
        }
        Self { labels, centres: DMatrix::from_row_slice(sizes.len(), width, &centres), sizes }
    }

    pub fn count(&self) -> usize {
        self.sizes.len()
    }

    /// Groups x K: the mean of the members' ancestry.
    pub fn mean_ancestry(&self, q: &[f64], k: usize) -> Vec<f64> {
        let mut means = vec![0.0; self.count() * k];
        for (q, &group) in q.chunks(k).zip(&self.labels) {
            means[group * k..].iter_mut().zip(q).for_each(|(mean, q)| *mean += q / self.sizes[group]);
        }
        means
    }
}

fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

fn nearest(point: &[f64], centres: &[f64]) -> usize {
    let distances = centres.chunks(point.len()).map(|centre| squared_distance(point, centre));
    distances.enumerate().fold((0, f64::INFINITY), |best, next| if next.1 < best.1 { next } else { best }).0
}
