//! Estimates of the bytes that each kind of work needs, for deciding how many runs may be under way.
//!
//! The limits and sizes are those that the work itself uses. The small factors count its arrays, and are
//! rounded up.

use crate::data::chunks::{CHUNK_ROWS, max_partial_sums};
use crate::data::likelihoods::Code;
use crate::data::pairs::KEPT_PAIR_BYTES;
use crate::data::{Kind, Tile};
use crate::fit::{KEPT_TILE_BYTES, axes_for, bytes_for_groups, kept_curvature_bytes, krylov_products};
use crate::gibbs::MAX_BATCHES;
use crate::kernel::{NEWTON, sum_columns};
use crate::simd::{BLOCK, Precision};

/// The size of some genotypes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The number of individuals.
    pub n_individuals: usize,
    /// The number of loci.
    pub n_loci: usize,
    /// The number of columns of [`Estimate::p`](crate::Estimate::p).
    pub n_frequencies: usize,
    /// The number of biallelic loci with a call that is neither diploid nor missing.
    pub n_other_snps: usize,
    /// Whether there are likelihoods in place of calls.
    pub has_likelihoods: bool,
    /// The number of biallelic loci with a call of over two copies.
    pub n_polyploid_snps: usize,
}

impl Shape {
    /// What all runs and folds share: the packed copy of the SNPs of polyploids.
    pub fn bytes_for_packing(self) -> usize {
        (self.n_individuals.next_multiple_of(BLOCK) * self.n_polyploid_snps).min(KEPT_PAIR_BYTES)
    }

    /// What the runs of one fold share: decoded calls if they are few, tallies and pooled frequencies.
    pub fn bytes_for_view(self, precision: Precision) -> usize {
        let tiles = self.n_individuals * self.tile_bits() / 8;
        tiles.min(KEPT_TILE_BYTES)
            + 64 * self.n_individuals
            + (8 + 4 * precision.bytes()) * self.n_frequencies
    }

    /// One run on this many threads.
    pub fn bytes_for_run(self, k: usize, precision: Precision, threads: usize) -> usize {
        let width = precision.bytes();
        // The frequencies; a trial's, with its target, slopes and curvatures; and the result in double precision.
        let frequencies = self.n_frequencies * k * (5 * width + 8);
        let curvatures = kept_curvature_bytes(self.n_individuals, self.n_frequencies, k, width).unwrap_or(0);
        let sums = sum_columns(NEWTON, k) - k;
        let by_individual =
            80 * k + sums * width * (1 + self.partial_sums(threads)) + self.tile_bytes(threads);
        let groups = bytes_for_groups(self.n_individuals, self.n_frequencies, axes_for(k));
        frequencies + curvatures + groups + self.n_individuals * by_individual
    }

    /// The search for the axes from which runs at this K start.
    pub fn bytes_for_axes(self, k: usize, precision: Precision, threads: usize) -> usize {
        let axes = axes_for(k);
        let basis = axes * krylov_products(axes);
        let sums = axes * (24 + precision.bytes() * self.partial_sums(threads));
        self.n_individuals * (24 * basis + sums + self.tile_bytes(threads))
    }

    /// A finished chain of the Gibbs sampler: each draw's ancestry and rates.
    pub fn bytes_for_draws(self, k: usize) -> usize {
        MAX_BATCHES * self.n_individuals * (4 * k + 8)
    }

    /// A running chain: its draws, each batch's likelihoods, the frequencies and any decoded calls.
    pub fn bytes_for_chain(self, k: usize) -> usize {
        let likelihoods = 16 * MAX_BATCHES * self.n_individuals;
        let codes =
            4 * self.n_individuals * if self.is_biallelic() { self.n_other_snps } else { self.n_loci };
        self.bytes_for_draws(k) + likelihoods + (64 * k + 100) * self.n_frequencies + codes
    }

    /// The most that all tiles take, for one individual. With any locus of more alleles, the shape does not
    /// tell how many are SNPs, and none is taken to be.
    fn tile_bits(self) -> usize {
        if !self.is_biallelic() {
            return self.n_frequencies * Tile::cell_bits(Kind::Counts);
        }
        let n_diploid = self.n_loci.saturating_sub(self.n_other_snps);
        n_diploid * self.diploid_bits() + self.n_other_snps * Tile::cell_bits(Kind::Pairs)
    }

    /// The tiles that the threads decode into, for one individual.
    fn tile_bytes(self, threads: usize) -> usize {
        let pair_rows = self.n_other_snps.min(CHUNK_ROWS);
        threads * (CHUNK_ROWS * self.diploid_bits() + pair_rows * Tile::cell_bits(Kind::Pairs)) / 8
    }

    fn diploid_bits(self) -> usize {
        if self.has_likelihoods { Code::BITS as usize } else { Tile::cell_bits(Kind::Snps) }
    }

    fn is_biallelic(self) -> bool {
        self.n_frequencies == self.n_loci
    }

    fn partial_sums(self, threads: usize) -> usize {
        max_partial_sums(self.n_frequencies.div_ceil(CHUNK_ROWS), threads)
    }
}
