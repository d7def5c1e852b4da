//! Pruning of loci in linkage disequilibrium.

use std::collections::VecDeque;

use rayon::prelude::*;

use crate::genotypes::ploidies;
use crate::simd::{Lanes, Real, with_lanes};
use crate::{Genotypes, Monitor, Precision, Result};

/// The loci to keep, on the current rayon pool. Each of `contigs` lists loci in order of position.
///
/// A locus is kept unless its squared correlation with one of the last `window - 1` kept loci
/// exceeds `threshold`. So no two kept loci within `window` of each other exceed it, whether the
/// distance is counted before or after pruning. A correlation is over the individuals called at
/// both loci, between their shares of each locus's commonest allele.
pub fn prune(
    genotypes: &Genotypes,
    contigs: &[Vec<usize>],
    window: usize,
    threshold: f64,
    monitor: &Monitor,
) -> Result<Vec<usize>> {
    let prune_contig = |loci: &Vec<usize>| {
        with_lanes!(crate::Isa::best(), Precision::Single, |simd| {
            let (mut kept, mut recent) = (Vec::new(), VecDeque::new());
            for &locus in loci {
                monitor.check()?;
                let shares = Shares::of(genotypes, locus);
                // The nearest locus is the likeliest to be linked.
                if !recent.iter().rev().any(|earlier| r_squared(simd, earlier, &shares) > threshold) {
                    kept.push(locus);
                    recent.push_back(shares);
                    if recent.len() >= window {
                        recent.pop_front();
                    }
                }
            }
            Ok(kept)
        })
    };
    Ok(contigs.par_iter().map(prune_contig).collect::<Result<Vec<_>>>()?.concat())
}

/// Per individual, padded with zeros to whole vectors: the share that is not the commonest allele, and 1 if called.
struct Shares<T> {
    values: Vec<T>,
    called: Vec<T>,
}

impl<T: Real> Shares<T> {
    fn of(genotypes: &Genotypes, locus: usize) -> Self {
        let (n, counts) = (genotypes.n_individuals(), genotypes.allele_counts(locus));
        let mut ploidies: Vec<T> = ploidies(&counts, n).iter().map(|&ploidy| T::of(ploidy.into())).collect();
        ploidies.resize(n.next_multiple_of(16), T::of(0.0));
        let commonest =
            counts.chunks(n).max_by_key(|row| row.iter().map(|&count| u64::from(count)).sum::<u64>());
        let (mut values, one) = (ploidies.clone(), T::of(1.0));
        for (value, &count) in values.iter_mut().zip(commonest.unwrap_or_default()) {
            *value = (*value - count.into()) / value.max(one);
        }
        Self { values, called: ploidies.iter().map(|ploidy| ploidy.min(one)).collect() }
    }
}

/// Zero if either locus does not vary among the shared individuals.
fn r_squared<L: Lanes>(simd: L, a: &Shares<L::T>, b: &Shares<L::T>) -> f64 {
    let [n, x, y, xx, yy, xy] = simd.run(
        #[inline(always)]
        || {
            let mut sums = [simd.constant(0.0); 6];
            let left = a.values.chunks_exact(L::N).zip(a.called.chunks_exact(L::N));
            let right = b.values.chunks_exact(L::N).zip(b.called.chunks_exact(L::N));
            for ((x, a_called), (y, b_called)) in left.zip(right) {
                let both = simd.mul(simd.load(a_called), simd.load(b_called));
                let (x, y) = (simd.mul(simd.load(x), both), simd.mul(simd.load(y), both));
                let [n, sx, sy, xx, yy, xy] = sums;
                sums = [
                    simd.add(n, both),
                    simd.add(sx, x),
                    simd.add(sy, y),
                    simd.mul_add(x, x, xx),
                    simd.mul_add(y, y, yy),
                    simd.mul_add(x, y, xy),
                ];
            }
            sums.map(|sum| L::unpack(&sum).iter().map(|lane| lane.wide()).sum::<f64>())
        },
    );
    let (spread_x, spread_y) = (n * xx - x * x, n * yy - y * y);
    // Shares such as a third are rounded, so a constant locus may show a trace of spread.
    if spread_x <= 1e-6 * n * xx || spread_y <= 1e-6 * n * yy {
        0.0
    } else {
        (n * xy - x * y).powi(2) / (spread_x * spread_y)
    }
}
