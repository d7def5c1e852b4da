//! The one trait through which a fit reaches its data, and its implementations for calls and likelihoods.

use crate::data::likelihoods::{Code, LikelihoodTile, Likelihoods};
use crate::data::tile::Snps;
use crate::data::{Chunk, Genotypes, Kind, Tile, View};
use crate::kernel::{self, Matrix, Operands};
use crate::simd::Lanes;
use crate::stats::{Tally, tally_likelihoods, tally_tile};

/// What was observed of each individual at each locus.
///
/// Starts, both optimisers, folds and the scheduler are written against this trait alone. Another kind
/// of data implements it and [`kernel::Terms`]. The methods that do
/// arithmetic take a whole chunk, and are dispatched statically.
pub trait Observations: Sync {
    /// A chunk's visible observations, laid out for the kernel.
    type Tile: Default + Send + Sync;

    /// Whether every genotype is known or missing. One EM step then fits a single source exactly.
    const IS_CERTAIN: bool;

    fn n_individuals(&self) -> usize;

    fn n_loci(&self) -> usize;

    /// The frequencies that a source has at a locus: 1 for a SNP, and otherwise one per allele.
    fn n_rows(&self, locus: usize) -> usize;

    /// The size of a chunk's tile, in bits per individual. It decides whether tiles are kept.
    fn tile_bits(chunk: &Chunk) -> usize;

    /// Overwrites `tile` with a chunk. Whatever `view` hides must become missing here, as must the
    /// padding: no other method can see the stored data, so this alone keeps a fold out of its fit.
    fn load(&self, chunk: &Chunk, view: View, tile: &mut Self::Tile);

    /// Adds what each individual has in the tile to its tally.
    fn tally(chunk: &Chunk, tile: &Self::Tile, tallies: &mut [Tally]);

    /// The tile's codes, if it holds calls of diploid SNPs.
    fn snps(_: &Self::Tile) -> Option<Snps<'_, true>> {
        None
    }

    /// [`kernel::pass`] with the tile's terms. The lanes hold its rows, or else its individuals.
    fn pass<L: Lanes, const MODE: u8, const LOG: bool, const ROWS_IN_LANES: bool>(
        simd: L,
        tile: &Self::Tile,
        operands: Operands<L::T>,
        sums: &mut Matrix<L::T>,
    ) -> f64;

    /// [`kernel::em_pass`] with the terms of a tile of SNPs.
    fn em_pass<L: Lanes, const LOG: bool>(
        simd: L,
        tile: &Self::Tile,
        q: &Matrix<L::T>,
        p: &Matrix<L::T>,
        by_individual: &mut Matrix<L::T>,
    ) -> (Matrix<L::T>, f64);
}

impl Observations for Genotypes {
    type Tile = Tile;

    const IS_CERTAIN: bool = true;

    fn n_individuals(&self) -> usize {
        Genotypes::n_individuals(self)
    }

    fn n_loci(&self) -> usize {
        Genotypes::n_loci(self)
    }

    fn n_rows(&self, locus: usize) -> usize {
        Genotypes::n_rows(self, locus)
    }

    fn tile_bits(chunk: &Chunk) -> usize {
        chunk.rows * Tile::cell_bits(chunk.kind)
    }

    fn load(&self, chunk: &Chunk, view: View, tile: &mut Tile) {
        tile.load(self, chunk, view);
    }

    fn tally(chunk: &Chunk, tile: &Tile, tallies: &mut [Tally]) {
        tally_tile(chunk, tile, tallies);
    }

    fn snps(tile: &Tile) -> Option<Snps<'_, true>> {
        (tile.kind() == Kind::Snps).then(|| tile.snps())
    }

    fn pass<L: Lanes, const MODE: u8, const LOG: bool, const ROWS_IN_LANES: bool>(
        simd: L,
        tile: &Tile,
        operands: Operands<L::T>,
        sums: &mut Matrix<L::T>,
    ) -> f64 {
        kernel::pass_over_calls::<L, MODE, LOG, ROWS_IN_LANES>(simd, tile, operands, sums)
    }

    fn em_pass<L: Lanes, const LOG: bool>(
        simd: L,
        tile: &Tile,
        q: &Matrix<L::T>,
        p: &Matrix<L::T>,
        by_individual: &mut Matrix<L::T>,
    ) -> (Matrix<L::T>, f64) {
        kernel::em_pass_over_calls::<L, LOG>(simd, tile, q, p, by_individual)
    }
}

impl Observations for Likelihoods<'_> {
    type Tile = LikelihoodTile;

    const IS_CERTAIN: bool = false;

    fn n_individuals(&self) -> usize {
        Likelihoods::n_individuals(*self)
    }

    fn n_loci(&self) -> usize {
        Likelihoods::n_loci(*self)
    }

    fn n_rows(&self, _: usize) -> usize {
        1
    }

    fn tile_bits(chunk: &Chunk) -> usize {
        chunk.rows * Code::BITS as usize
    }

    fn load(&self, chunk: &Chunk, view: View, tile: &mut LikelihoodTile) {
        tile.load(*self, chunk, view);
    }

    fn tally(chunk: &Chunk, tile: &LikelihoodTile, tallies: &mut [Tally]) {
        tally_likelihoods(chunk, tile, tallies);
    }

    fn pass<L: Lanes, const MODE: u8, const LOG: bool, const ROWS_IN_LANES: bool>(
        simd: L,
        tile: &LikelihoodTile,
        operands: Operands<L::T>,
        sums: &mut Matrix<L::T>,
    ) -> f64 {
        kernel::pass::<L, MODE, LOG>(simd, tile.read::<ROWS_IN_LANES>(), operands, sums)
    }

    fn em_pass<L: Lanes, const LOG: bool>(
        simd: L,
        tile: &LikelihoodTile,
        q: &Matrix<L::T>,
        p: &Matrix<L::T>,
        by_individual: &mut Matrix<L::T>,
    ) -> (Matrix<L::T>, f64) {
        kernel::em_pass::<L, LOG>(simd, tile.read::<true>(), q, p, by_individual)
    }
}
