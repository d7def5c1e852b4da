//! The data as one run sees them: cut into chunks, with some observations hidden.

use rayon::prelude::*;

use super::Observations;
use crate::data::chunks::sum_chunks;
use crate::data::tile::Snps;
use crate::data::{Chunk, Columns, View};
use crate::kernel::{BY_GROUP, Matrix, Operands, sum_columns};
use crate::simd::{Lanes, Real};
use crate::stats::{Tally, merge_tallies};
use crate::{Monitor, Result};

/// With few individuals, decoding is a large share of a pass. Up to this size it is done once per view.
/// Every fold holds its own tiles, so the limit is kept small beside a process's other memory.
pub const KEPT_TILE_BYTES: usize = 12 << 20;

pub struct Panel<'a, D: Observations> {
    pub data: &'a D,
    pub chunks: &'a [Chunk],
    pub view: View<'a>,
    pub monitor: &'a Monitor,
    /// The view's chunks, already decoded, or else empty.
    pub tiles: &'a [Decoded<D>],
}

// Deriving these would demand them of the data too.
impl<D: Observations> Copy for Panel<'_, D> {}
impl<D: Observations> Clone for Panel<'_, D> {
    fn clone(&self) -> Self {
        *self
    }
}

/// What a scan adds up over loci.
pub struct Totals<T> {
    pub objective: f64,
    /// A row per individual.
    pub sums: Matrix<T>,
}

impl<'a, D: Observations> Panel<'a, D> {
    /// All observations of these chunks.
    pub fn new(data: &'a D, chunks: &'a [Chunk], monitor: &'a Monitor) -> Self {
        Self { data, chunks, view: View::All, monitor, tiles: &[] }
    }

    pub fn n_individuals(&self) -> usize {
        self.data.n_individuals()
    }

    pub fn columns(&self) -> Columns {
        Columns::new(self.data.n_loci(), |locus| self.data.n_rows(locus))
    }

    /// The decoded chunks if they are small enough to keep, and otherwise none.
    pub fn decode_if_small(&self) -> Vec<Decoded<D>> {
        if self.chunks.iter().map(D::tile_bits).sum::<usize>() * self.n_individuals() / 8 > KEPT_TILE_BYTES {
            return Vec::new();
        }
        let decode = |chunk| {
            let mut tile = D::Tile::default();
            self.data.load(chunk, self.view, &mut tile);
            Decoded(tile)
        };
        self.chunks.par_iter().map(decode).collect()
    }

    /// The tallies of what is visible: of each individual, and in each chunk.
    pub fn tallies(&self) -> Result<(Vec<Tally>, Vec<Tally>)> {
        let blank = || vec![Tally::default(); self.n_individuals()];
        let mut by_chunk = vec![Tally::default(); self.chunks.len()];
        let count = |chunk: &Chunk, tile: &Decoded<D>, total: &mut Tally, tallies: &mut Vec<Tally>| {
            let mut own = blank();
            D::tally(chunk, &tile.0, &mut own);
            *total = own.iter().copied().sum();
            merge_tallies(tallies, own);
        };
        let by_individual =
            self.scan(&mut by_chunk, blank, count, |ours, theirs| merge_tallies(ours, theirs))?;
        Ok((by_individual, by_chunk))
    }

    /// Visits every chunk, with its own element of `states`, and adds up [`Totals`] with this many sums
    /// per individual. The result has the same bits at any thread count.
    pub fn total<S: Send, T: Real>(
        &self,
        states: &mut [S],
        columns: usize,
        visit: impl Fn(&Chunk, &Decoded<D>, &mut S, &mut Totals<T>) + Sync,
    ) -> Result<Totals<T>> {
        let empty = || Totals { objective: 0.0, sums: Matrix::filled(self.n_individuals(), columns, 0.0) };
        self.scan(states, empty, visit, |ours, theirs| {
            ours.objective += theirs.objective;
            ours.sums.add(&theirs.sums);
        })
    }

    fn scan<S: Send, A: Send>(
        &self,
        states: &mut [S],
        empty: impl Fn() -> A + Sync,
        visit: impl Fn(&Chunk, &Decoded<D>, &mut S, &mut A) + Sync,
        merge: impl Fn(&mut A, A) + Sync,
    ) -> Result<A> {
        let task = |chunks: &[Chunk], states: &mut [S]| {
            let mut total = empty();
            let mut scratch = Decoded(D::Tile::default());
            for (chunk, state) in chunks.iter().zip(states) {
                self.monitor.check()?;
                let tile = self.tiles.get(chunk.index).unwrap_or_else(|| {
                    self.data.load(chunk, self.view, &mut scratch.0);
                    &scratch
                });
                visit(chunk, tile, state, &mut total);
            }
            Ok(total)
        };
        sum_chunks(self.chunks, states, &task, &merge)
    }
}

/// A chunk's tile, with the sums that the optimisers take over it.
pub struct Decoded<D: Observations>(D::Tile);

impl<D: Observations> Decoded<D> {
    pub fn new(tile: D::Tile) -> Self {
        Self(tile)
    }

    /// As [`Observations::snps`].
    pub fn snps(&self) -> Option<Snps<'_, true>> {
        D::snps(&self.0)
    }

    /// For each of the chunk's rows, the slope and curvature at a frequency of a half, summed within each
    /// group. `labels` has each individual's group, and `columns` allows two for each.
    pub fn sum_by_group<L: Lanes>(
        &self,
        simd: L,
        rows: usize,
        labels: &Matrix<L::T>,
        columns: usize,
    ) -> Matrix<L::T> {
        let (halves, ones) = (Matrix::filled(rows, 1, 0.5), Matrix::filled(labels.rows(), 1, 1.0));
        let mut sums = Matrix::filled(rows, columns, 0.0);
        let operands = Operands { lanes: &halves, steps: &ones, features: labels };
        D::pass::<L, BY_GROUP, false, true>(simd, &self.0, operands, &mut sums);
        sums
    }

    /// Sums over individuals, for each row of the chunk. `features` has a row per individual.
    pub fn sum_by_row<L: Lanes, const MODE: u8>(
        &self,
        simd: L,
        q: &Matrix<L::T>,
        p: &Matrix<L::T>,
        features: &Matrix<L::T>,
    ) -> Matrix<L::T> {
        let mut sums = Matrix::filled(p.rows(), sum_columns(MODE, features.columns()), 0.0);
        D::pass::<L, MODE, false, true>(simd, &self.0, Operands { lanes: p, steps: q, features }, &mut sums);
        sums
    }

    /// Adds sums over the chunk's rows to each individual's. `features` has a row per chunk row.
    /// With `LOG`, returns the chunk's log-likelihood.
    pub fn sum_by_individual<L: Lanes, const MODE: u8, const LOG: bool>(
        &self,
        simd: L,
        q: &Matrix<L::T>,
        p: &Matrix<L::T>,
        features: &Matrix<L::T>,
        sums: &mut Matrix<L::T>,
    ) -> f64 {
        D::pass::<L, MODE, LOG, false>(simd, &self.0, Operands { lanes: q, steps: p, features }, sums)
    }

    /// Both halves of an EM step on a chunk of SNPs, as in [`em_pass`](crate::kernel::em_pass).
    pub fn em_pass<L: Lanes, const LOG: bool>(
        &self,
        simd: L,
        q: &Matrix<L::T>,
        p: &Matrix<L::T>,
        by_individual: &mut Matrix<L::T>,
    ) -> (Matrix<L::T>, f64) {
        D::em_pass::<L, LOG>(simd, &self.0, q, p, by_individual)
    }
}
