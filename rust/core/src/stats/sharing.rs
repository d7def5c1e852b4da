//! How many alleles each pair of individuals has in common, for genetic distances.
//!
//! An individual's share of an allele is its copies of that allele over its called copies.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::products::add_self_product;
use crate::data::Genotypes;
use crate::data::genotypes::ploidies;
use crate::simd::{Isa, Lanes, with_lanes};
use crate::{Monitor, Result};

/// Loci whose shares are held at once: 5 MB of SNPs for 600 individuals.
const BATCH_LOCI: usize = 512;

/// Sums over loci. The matrices are individuals x individuals.
#[derive(Clone, Debug, PartialEq)]
pub struct AlleleSharing {
    /// The loci at which both are called.
    pub loci: DMatrix<f64>,
    /// The lesser of their two shares of each allele: the share of their copies that they have in common.
    pub overlap: DMatrix<f64>,
    /// The product of their two shares of each allele: the chance that a random copy of each is the same.
    pub identity: DMatrix<f64>,
    /// For each individual, the ordered pairs of different copies within a call that are the same allele.
    pub own_alike: Vec<f64>,
    /// And all such pairs.
    pub own_pairs: Vec<f64>,
}

/// The calls of some loci.
#[derive(Default)]
struct Batch {
    /// Alleles x individuals.
    shares: Vec<f64>,
    /// Loci x individuals.
    ploidies: Vec<u32>,
}

impl Batch {
    /// Zero and every share that a call of one of the batch's ploidies can have, ascending.
    fn levels(&self) -> Vec<f64> {
        let mut is_seen = vec![false; self.ploidies.iter().copied().fold(0, u32::max) as usize + 1];
        self.ploidies.iter().for_each(|&ploidy| is_seen[ploidy as usize] = true);
        let mut levels = Vec::new();
        for ploidy in (1..is_seen.len()).filter(|&ploidy| is_seen[ploidy]) {
            levels.extend((0..=ploidy).map(|copies| copies as f64 / ploidy as f64));
        }
        // Division rounds correctly, so equal fractions have equal bits.
        levels.sort_by(f64::total_cmp);
        levels.dedup();
        levels
    }
}

impl AlleleSharing {
    /// Appends a locus to the batch, and adds the pairs of copies within its calls.
    fn read_locus(&mut self, counts: &[u8], batch: &mut Batch) {
        let n = self.own_pairs.len();
        let ploidies = ploidies(counts, n);
        let pairs = |copies: u32| f64::from(copies) * (f64::from(copies) - 1.0);
        self.own_pairs.iter_mut().zip(&ploidies).for_each(|(sum, &ploidy)| *sum += pairs(ploidy));
        for row in counts.chunks(n) {
            self.own_alike.iter_mut().zip(row).for_each(|(sum, &count)| *sum += pairs(count.into()));
            let share = |(&count, &ploidy): (&u8, &u32)| f64::from(count) / f64::from(ploidy.max(1));
            batch.shares.extend(row.iter().zip(&ploidies).map(share));
        }
        batch.ploidies.extend(ploidies);
    }

    fn add(&mut self, simd: impl Lanes, batch: &Batch) {
        add_self_product(&mut self.identity, &batch.shares);
        add_both_reaching(simd, &mut self.loci, &batch.ploidies, 1, 1.0);
        // The lesser of two shares is the sum of the steps up to each level that both reach.
        for step in batch.levels().windows(2) {
            add_both_reaching(simd, &mut self.overlap, &batch.shares, step[1], step[1] - step[0]);
        }
    }
}

/// Adds `weight` to the lower triangle of `sums` for each row of `values` in which both individuals
/// reach `level`. Rows become bits, so that 64 are counted at once.
fn add_both_reaching<T: PartialOrd + Copy + Sync>(
    simd: impl Lanes,
    sums: &mut DMatrix<f64>,
    values: &[T],
    level: T,
    weight: f64,
) {
    let n = sums.nrows();
    let mut words = vec![0u64; (values.len() / n).div_ceil(64) * n];
    words.par_chunks_mut(n).zip(values.par_chunks(64 * n)).for_each(|(words, rows)| {
        simd.run(
            #[inline(always)]
            || {
                for (bit, row) in rows.chunks(n).enumerate() {
                    for (word, &value) in words.iter_mut().zip(row) {
                        *word |= u64::from(value >= level) << bit;
                    }
                }
            },
        );
    });
    sums.as_mut_slice().par_chunks_mut(n).enumerate().for_each(|(individual, column)| {
        simd.run(
            #[inline(always)]
            || {
                let mut counts = vec![0u64; n - individual];
                for words in words.chunks(n) {
                    let own = words[individual];
                    for (count, other) in counts.iter_mut().zip(&words[individual..]) {
                        *count += u64::from((own & other).count_ones());
                    }
                }
                for (sum, count) in column[individual..].iter_mut().zip(counts) {
                    *sum += weight * count as f64;
                }
            },
        );
    });
}

impl Genotypes {
    /// What each pair of individuals has in common, on the current rayon pool. Time and memory are
    /// quadratic. The sums are exact where every ploidy is a power of two.
    pub fn allele_sharing(&self, monitor: &Monitor) -> Result<AlleleSharing> {
        let n = self.n_individuals();
        let [loci, overlap, identity] = [(); 3].map(|()| DMatrix::zeros(n, n));
        let mut sums =
            AlleleSharing { loci, overlap, identity, own_alike: vec![0.0; n], own_pairs: vec![0.0; n] };
        let (isa, mut batch) = (Isa::chosen()?, Batch::default());
        for first in (0..self.n_loci()).step_by(BATCH_LOCI) {
            monitor.check()?;
            batch.shares.clear();
            batch.ploidies.clear();
            for locus in first..self.n_loci().min(first + BATCH_LOCI) {
                sums.read_locus(&self.allele_counts(locus), &mut batch);
            }
            with_lanes!(isa, f32, |simd| sums.add(simd, &batch));
        }
        for matrix in [&mut sums.loci, &mut sums.overlap, &mut sums.identity] {
            matrix.fill_upper_triangle_with_lower_triangle();
        }
        Ok(sums)
    }
}
