//! What likelihoods say of a genotype once its allele frequency is known, and the totals built on that.

use rayon::prelude::*;

use super::{LocusTotals, Tally};
use crate::data::chunks::sum_chunks;
use crate::data::likelihoods::{Codes, LikelihoodTile, Likelihoods, MISSING};
use crate::data::{Chunk, Genotypes};
use crate::simd::{BLOCK, Isa, Lanes, with_lanes};
use crate::{Monitor, Result};

/// The search for a pooled frequency usually takes four steps, and a dozen if an allele is absent.
const MAX_STEPS: usize = 40;
/// It ends with a step under this share of the frequency. Newton's method leaves about the square of that.
const LAST_STEP: f32 = 1e-2;
/// A pooled frequency stays this far from 0 and 1: a tenth of a copy among half a million individuals.
const MIN_POOLED: f32 = 1e-7;
/// An individual's genotypes count as at least this reliable. That keeps weights finite.
const MIN_RELIABILITY: f64 = 0.02;

/// Individuals whose sums are kept apart, so that they can be worked on as one vector.
const LANES: usize = 16;

/// The mean and variance of the copies of the second allele, given its frequency `f`.
#[inline(always)]
pub fn posterior([x0, x1, x2, _]: [f32; 4], f: f32) -> [f32; 2] {
    let joint = [x0 * (1.0 - f) * (1.0 - f), x1 * 2.0 * f * (1.0 - f), x2 * f * f];
    let scale = 1.0 / (joint[0] + joint[1] + joint[2]);
    let [none, one, two] = [joint[0] * scale, joint[1] * scale, joint[2] * scale];
    [one + 2.0 * two, one * (none + two) + 4.0 * none * two]
}

impl Likelihoods<'_> {
    /// The likeliest frequency of a locus's second allele if all individuals are one population.
    pub fn pooled_frequency(self, locus: usize) -> f32 {
        *self.kept_frequency(locus).get_or_init(|| {
            let rows = self.rows(locus);
            let isa = Isa::best();
            with_lanes!(isa, f32, |simd| simd.run(
                #[inline(always)]
                || likeliest_frequency(&rows)
            ))
        })
    }

    /// What a locus's codes stand for, and then missing genotypes up to a multiple of `LANES`.
    fn rows(self, locus: usize) -> Vec<[f32; 4]> {
        let meanings = self.meanings();
        let length = self.n_individuals().next_multiple_of(LANES);
        let mut rows = Vec::with_capacity(length);
        rows.extend(self.codes(locus).iter().map(|&code| meanings.row(code)));
        rows.resize(length, meanings.row(MISSING));
        rows
    }

    /// Alleles are counted as the pooled frequency expects them, to the nearest copy.
    pub fn totals(self, locus: usize) -> LocusTotals {
        let genotypes = self.codes(locus).iter().filter(|&&code| code != MISSING).count() as u64;
        let frequency = f64::from(self.pooled_frequency(locus));
        let major_copies = (2.0 * genotypes as f64 * frequency.max(1.0 - frequency)).round() as u64;
        LocusTotals { genotypes, copies: 2 * genotypes, major_copies }
    }

    /// Each individual's genotypes that are not missing, and their copies.
    pub fn counts(self, monitor: &Monitor) -> Result<Vec<Tally>> {
        let zeros = || vec![0u32; self.n_individuals()];
        let count = |mut counts: Vec<u32>, locus| {
            counts.iter_mut().zip(self.codes(locus)).for_each(|(n, &code)| *n += u32::from(code != MISSING));
            monitor.check().map(|()| counts)
        };
        let add =
            |ours: Vec<u32>, theirs: Vec<u32>| Ok(ours.iter().zip(theirs).map(|(a, b)| a + b).collect());
        let counts = (0..self.n_loci()).into_par_iter().try_fold(zeros, count).try_reduce(zeros, add)?;
        let tally = |&n: &u32| Tally { genotypes: n.into(), copies: 2 * u64::from(n), ..Tally::default() };
        Ok(counts.iter().map(tally).collect())
    }
}

/// Newton's method from a half. A step that leaves the interval known to hold the peak goes most of the way
/// to that end.
#[inline(always)]
fn likeliest_frequency(rows: &[[f32; 4]]) -> f32 {
    let (mut low, mut high, mut f) = (0.0, 1.0, 0.5f32);
    let copies = rows.iter().map(|row| if row[3] > 0.0 { 2u32 } else { 0 }).sum::<u32>() as f32;
    let mut terms = vec![[0.0; 2]; rows.len()];
    for _ in 0..if copies == 0.0 { 0 } else { MAX_STEPS } {
        for (term, &row) in terms.iter_mut().zip(rows) {
            let [mean, spread] = posterior(row, f);
            let is_called = row[3] / 2.0;
            *term = [is_called * (mean - 2.0 * f), is_called * spread];
        }
        let mut sums = [0.0; 2 * LANES];
        for terms in terms.as_flattened().as_chunks::<{ 2 * LANES }>().0 {
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
        let excess: f32 = sums.iter().step_by(2).sum();
        let variance: f32 = sums[1..].iter().step_by(2).sum();
        *(if excess > 0.0 { &mut low } else { &mut high }) = f;
        let information = (copies - variance / (f * (1.0 - f))).max(1e-3 * copies);
        let free = f + excess / information;
        let inside = free.clamp(low + (f - low) / 16.0, high - (high - f) / 16.0);
        let next = inside.clamp(MIN_POOLED, 1.0 - MIN_POOLED);
        let step = (next - std::mem::replace(&mut f, next)).abs();
        if step <= LAST_STEP * f.min(1.0 - f) {
            break;
        }
    }
    f
}

/// Adds each individual's likelihoods in a tile to its tally.
pub fn tally_likelihoods(chunk: &Chunk, tile: &LikelihoodTile, tallies: &mut [Tally]) {
    let codes: Codes<false> = tile.read();
    for (first, tallies) in (0..).step_by(BLOCK).zip(tallies.chunks_mut(BLOCK)) {
        let (mut counts, mut sums) = ([0u16; BLOCK], [[0.0; 2]; BLOCK]);
        for cells in codes.around(first, 0, chunk.rows) {
            counts.iter_mut().zip(cells).for_each(|(count, &code)| *count += u16::from(code != MISSING));
            for (sum, &code) in sums.iter_mut().zip(cells) {
                let [constant, saturated] = codes.meanings.logarithms[usize::from(code)];
                *sum = [sum[0] + constant, sum[1] + saturated];
            }
        }
        for ((tally, count), [constant, saturated]) in tallies.iter_mut().zip(counts).zip(sums) {
            *tally += Tally { genotypes: count.into(), copies: 2 * u64::from(count), constant, saturated };
        }
    }
}

/// Adds each genotype's variance before its reads, and after, given the frequency `f`.
#[inline(always)]
fn add_variances(rows: &[[f32; 4]], f: f32, sums: &mut [[f64; 2]]) {
    for (sum, &row) in sums.iter_mut().zip(rows) {
        let (copies, [_, variance]) = (row[3], posterior(row, f));
        sum[0] += f64::from(copies * f * (1.0 - f));
        sum[1] += f64::from(copies / 2.0 * variance);
    }
}

impl Genotypes {
    /// For each individual, the share of its genotypes' variance that its likelihoods reveal, where they are
    /// not missing. It is 1 for calls, and a half for single reads.
    pub fn reliabilities(&self, monitor: &Monitor) -> Result<Vec<f64>> {
        let n = self.n_individuals();
        let Some(likelihoods) = self.likelihoods() else { return Ok(vec![1.0; n]) };
        let isa = Isa::best();
        let task = |chunks: &[Chunk], _: &mut [()]| {
            // The variance before the reads, and after.
            let mut sums = vec![[0.0; 2]; n];
            for &locus in chunks.iter().flat_map(|chunk| &chunk.loci) {
                let f = likelihoods.pooled_frequency(locus);
                let rows = likelihoods.rows(locus);
                with_lanes!(isa, f32, |simd| simd.run(
                    #[inline(always)]
                    || add_variances(&rows, f, &mut sums)
                ));
            }
            monitor.check().map(|()| sums)
        };
        let merge = |ours: &mut Vec<[f64; 2]>, theirs: Vec<[f64; 2]>| {
            ours.as_flattened_mut()
                .iter_mut()
                .zip(theirs.as_flattened())
                .for_each(|(sum, part)| *sum += part);
        };
        let chunks = self.chunks();
        let sums = sum_chunks(&chunks, &mut vec![(); chunks.len()], &task, &merge)?;
        Ok(sums.iter().map(|[before, after]| (1.0 - after / before).max(MIN_RELIABILITY)).collect())
    }
}
