//! Pruning of loci in linkage disequilibrium.

use std::collections::VecDeque;

use rayon::prelude::*;

use crate::data::Genotypes;
use crate::simd::{Isa, Lanes, Precision, Real, with_lanes};
use crate::{Monitor, Result};

/// Between independent loci, r² times its degrees of freedom is about chi-squared on one degree. It passes
/// this once in 5,000 pairs, which is once in 100 windows of 50 loci.
const MIN_CHI_SQUARED: f64 = 13.8;

/// This many evenly spaced loci stand for the whole genome.
const N_PROBES: usize = 64;
/// A locus that is correlated with more than this share of the genome follows ancestry. With less, a large
/// inversion would pass for ancestry. With more, a panel's diagnostic loci would be pruned to one.
const MAX_LINKED_SHARE: f64 = 0.2;

/// The loci to keep, on the current rayon pool. Each of `contigs` lists loci in order of position.
///
/// A locus is kept unless its squared correlation with one of the last `window - 1` kept loci
/// exceeds both `threshold` and what chance gives. So no two kept loci within `window` of each other
/// do, whether the distance is counted before or after pruning. A correlation is over the individuals
/// called at both loci, between their shares of each locus's commonest allele.
pub fn prune(
    genotypes: &Genotypes,
    contigs: &[Vec<usize>],
    window: usize,
    threshold: f64,
    monitor: &Monitor,
) -> Result<Vec<usize>> {
    let isa = Isa::chosen()?;
    with_lanes!(isa, Precision::Single, |simd| {
        let is_linked = |shares: &_, recent: &VecDeque<_>| {
            // The nearest locus is the likeliest to be linked.
            recent.iter().rev().any(|earlier| {
                let (r2, shared) = r_squared(simd, earlier, shares);
                r2 > threshold && r2 * (shared - 1.0) > MIN_CHI_SQUARED
            })
        };
        let of_contig = |loci: &Vec<usize>| {
            scan(loci.iter().copied(), window, |locus| Shares::of(genotypes, locus), is_linked, monitor)
        };
        Ok(contigs.par_iter().map(of_contig).collect::<Result<Vec<_>>>()?.concat())
    })
}

/// As [`prune`], but sparing the loci that ancestry correlates, and fit for a window of any width.
///
/// A contig runs from one of `starts` to the next. Correlation is measured within `groups`, which number each
/// individual's group from 0. Of independent loci, at most about the share `by_chance` is pruned.
pub fn prune_within_groups(
    genotypes: &Genotypes,
    starts: &[usize],
    window: usize,
    (threshold, by_chance): (f64, f64),
    groups: &[usize],
    monitor: &Monitor,
) -> Result<Vec<usize>> {
    let n_loci = genotypes.n_loci();
    let isa = Isa::chosen()?;
    with_lanes!(isa, Precision::Single, |simd| {
        let members = indicators(groups);
        let read = |locus| {
            simd.run(
                #[inline(always)]
                || Residuals::of(simd, Shares::of(genotypes, locus), &members),
            )
        };
        let probes: Vec<_> = (0..n_loci).step_by(n_loci.div_ceil(N_PROBES).max(1)).map(read).collect();
        let is_correlated =
            |a: &Residuals<_>, b: &Residuals<_>| r_squared(simd, &a.shares, &b.shares).0 > threshold;
        let is_linked = |own: &Residuals<_>, recent: &VecDeque<Residuals<_>>| {
            // At these levels, a tail holds about a fifth of what Chernoff's bound allows.
            let least = (recent.len() as f64 / (5.0 * by_chance)).ln();
            let is_partner = |other| own.covaries(simd, other, least) && is_correlated(own, other);
            let n_distant = || probes.iter().filter(|probe| is_correlated(own, probe)).count();
            recent.iter().rev().any(is_partner)
                && n_distant() as f64 <= MAX_LINKED_SHARE * probes.len() as f64
        };
        let of_contig = |(contig, &start): (usize, &usize)| {
            let end = starts.get(contig + 1).copied().unwrap_or(n_loci);
            if end == start + 1 {
                Ok(vec![start])
            } else {
                scan(start..end, window, read, is_linked, monitor)
            }
        };
        Ok(starts.par_iter().enumerate().map(of_contig).collect::<Result<Vec<_>>>()?.concat())
    })
}

/// The loci that are not linked to any of the last `window - 1` that were kept.
fn scan<S>(
    loci: impl Iterator<Item = usize>,
    window: usize,
    read: impl Fn(usize) -> S,
    is_linked: impl Fn(&S, &VecDeque<S>) -> bool,
    monitor: &Monitor,
) -> Result<Vec<usize>> {
    let (mut kept, mut recent) = (Vec::new(), VecDeque::new());
    for locus in loci {
        monitor.check()?;
        let own = read(locus);
        if !is_linked(&own, &recent) {
            kept.push(locus);
            recent.push_back(own);
            if recent.len() >= window {
                recent.pop_front();
            }
        }
    }
    Ok(kept)
}

/// Per individual, padded with zeros to whole vectors: the share that is not the commonest allele, and 1 if called.
struct Shares<T> {
    values: Vec<T>,
    called: Vec<T>,
}

impl<T: Real> Shares<T> {
    #[inline(always)]
    fn of(genotypes: &Genotypes, locus: usize) -> Self {
        let (n, counts) = (genotypes.n_individuals(), genotypes.allele_counts(locus));
        let (mut values, one) = (vec![T::of(0.0); n.next_multiple_of(16)], T::of(1.0));
        let (mut commonest, mut most) = (&counts[..n], 0);
        for row in counts.chunks(n) {
            let mut copies = 0;
            for (ploidy, &count) in values.iter_mut().zip(row) {
                *ploidy += count.into();
                copies += u32::from(count);
            }
            if copies >= most {
                (commonest, most) = (row, copies);
            }
        }
        let mut called = values.clone();
        for ((value, called), &count) in values.iter_mut().zip(&mut called).zip(commonest) {
            *value = (*value - count.into()) / value.max(one);
            *called = called.min(one);
        }
        Self { values, called }
    }
}

/// For each group, 1 for its members and 0 for the others, padded as [`Shares`] are.
fn indicators<T: Real>(labels: &[usize]) -> Vec<Vec<T>> {
    let n_groups = labels.iter().max().map_or(1, |last| last + 1);
    let mut members = vec![vec![T::of(0.0); labels.len().next_multiple_of(16)]; n_groups];
    labels.iter().enumerate().for_each(|(individual, &group)| members[group][individual] = T::of(1.0));
    members
}

/// A locus's shares, less the mean of each individual's group.
struct Residuals<T> {
    shares: Shares<T>,
    groups: Vec<Moments>,
    /// The sum of all squares.
    spread: f64,
}

/// Sums over a group's called individuals.
#[derive(Clone, Copy, Default)]
struct Moments {
    count: f64,
    squares: f64,
    cubes: f64,
}

impl<T: Real> Residuals<T> {
    #[inline(always)]
    fn of<L: Lanes<T = T>>(simd: L, mut shares: Shares<T>, members: &[Vec<T>]) -> Self {
        let mut groups = Vec::with_capacity(members.len());
        for is_member in members {
            let counted = || is_member.chunks_exact(L::N).zip(shares.called.chunks_exact(L::N));
            let [mut count, mut total, mut squares, mut cubes] = [simd.constant(0.0); 4];
            for (values, (is_member, called)) in shares.values.chunks_exact(L::N).zip(counted()) {
                count = simd.mul_add(simd.load(is_member), simd.load(called), count);
                total = simd.mul_add(simd.load(is_member), simd.load(values), total);
            }
            let count = simd.sum(count).wide();
            let mean = simd.constant(simd.sum(total).wide() / count.max(1.0));
            for (values, (is_member, called)) in shares.values.chunks_exact_mut(L::N).zip(counted()) {
                let counts = simd.mul(simd.load(is_member), simd.load(called));
                let residuals = simd.neg_mul_add(counts, mean, simd.load(values));
                simd.store(residuals, values);
                let square = simd.mul(simd.mul(residuals, counts), residuals);
                (squares, cubes) = (simd.add(squares, square), simd.mul_add(square, residuals, cubes));
            }
            groups.push(Moments { count, squares: simd.sum(squares).wide(), cubes: simd.sum(cubes).wide() });
        }
        let spread = groups.iter().map(|group| group.squares).sum();
        Self { shares, groups, spread }
    }

    /// Whether Chernoff's bound on the chance of so large a covariance is under `exp(-least)`.
    ///
    /// Rare alleles often meet in one individual by chance, so the covariance is far from normal. It is taken
    /// as a Poisson count, with the variance and skew that shuffling within groups would give it.
    fn covaries<L: Lanes<T = T>>(&self, simd: L, other: &Self, least: f64) -> bool {
        let sum = dot(simd, &self.shares.values, &other.shares.values);
        // Nearly all pairs fail this quicker test, which asks half as much of a normal covariance.
        if sum * sum <= least * self.spread * other.spread / self.shares.values.len() as f64 {
            return false;
        }
        let (mut variance, mut third_moment, mut most_shared) = (0.0, 0.0, 0.0);
        for (a, b) in self.groups.iter().zip(&other.groups) {
            let freedom = (a.count.max(b.count) - 1.0).max(1.0);
            variance += a.squares * b.squares / freedom;
            third_moment += a.cubes * b.cubes / freedom;
            most_shared += a.count.min(b.count);
        }
        // Both are less where the two loci lack calls in different individuals.
        let overlap = dot(simd, &self.shares.called, &other.shares.called) / most_shared;
        // The size of each event of the count. As it shrinks, the count becomes normal.
        let step = (sum.signum() * third_moment / variance).max(1e-4);
        let (expected, excess) = (overlap * variance / step.powi(2), sum.abs() / step);
        (expected + excess) * (excess / expected).ln_1p() - excess > least
    }
}

fn dot<L: Lanes>(simd: L, a: &[L::T], b: &[L::T]) -> f64 {
    simd.run(
        #[inline(always)]
        || {
            let mut sum = simd.constant(0.0);
            for (a, b) in a.chunks_exact(L::N).zip(b.chunks_exact(L::N)) {
                sum = simd.mul_add(simd.load(a), simd.load(b), sum);
            }
            simd.sum(sum).wide()
        },
    )
}

/// The squared correlation, and the number of individuals called at both loci. The first is zero if
/// either locus does not vary among those.
fn r_squared<L: Lanes>(simd: L, a: &Shares<L::T>, b: &Shares<L::T>) -> (f64, f64) {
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
        (0.0, n)
    } else {
        ((n * xy - x * y).powi(2) / (spread_x * spread_y), n)
    }
}
