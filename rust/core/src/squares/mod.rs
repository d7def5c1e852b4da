//! The passes of least-squares ancestry (Caye et al. 2016), which fits X by QG.
//!
//! X has a few columns for each locus, as [`Coding`] says, and a missing call takes their means. Z is X
//! less those means. G, clusters x columns, is `weights' X`. No pass forms X or keeps G.

mod coding;
mod passes;
mod products;

use nalgebra::DMatrix;

use coding::Coded;
pub use coding::Coding;
pub use passes::Products;
use products::PADDING;

use crate::data::chunks::sum_chunks;
use crate::data::{Chunk, Folds, Genotypes, Tile, View};
use crate::simd::Isa;
use crate::{Error, Monitor, Result};

/// Added to a column's mean before dividing by it. Rarer alleles all weigh about the
/// same, so that the few carriers of one cannot make an axis.
const RARE: f32 = 0.05;

/// A pass over this many cells takes about as long as starting a pool of threads.
const MAX_SMALL_CELLS: usize = 1 << 20;

/// The weight that gives a column about the same sampling variance as any other.
fn standard_weight(mean: f32) -> f32 {
    1.0 / (mean + RARE)
}

/// Genotypes as the matrix X, with any fold's calls hidden.
pub struct LeastSquares {
    genotypes: Genotypes,
    hidden: Option<(Folds, usize)>,
    chunks: Vec<Chunk>,
    coded: Vec<Coded>,
    isa: Isa,
    totals: DMatrix<f64>,
}

impl LeastSquares {
    /// Codes the calls, and finds the columns' means. `hidden` names a fold that no pass but
    /// [`score`](Self::score) sees.
    pub fn new(
        genotypes: &Genotypes,
        coding: Coding,
        hidden: Option<(Folds, usize)>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let shape = (genotypes.n_individuals(), genotypes.n_loci());
        let fits = |(folds, fold): &(Folds, usize)| folds.shape() == shape && *fold < folds.n_folds();
        Error::require(hidden.as_ref().is_none_or(fits), "the folds are those of other data")?;
        let (chunks, isa) = (genotypes.chunks(), Isa::chosen()?);
        let mut coded: Vec<Coded> = chunks.iter().map(|_| Coded::default()).collect();
        let totals = DMatrix::zeros(0, 0);
        let blank = Self { genotypes: genotypes.clone(), hidden, chunks, coded: Vec::new(), isa, totals };
        let task = |chunks: &[Chunk], coded: &mut [Coded]| {
            let (mut tile, mut totals) = (Tile::default(), DMatrix::zeros(shape.0, 3));
            for (chunk, coded) in chunks.iter().zip(coded) {
                monitor.check()?;
                *coded = Coded::new(genotypes, chunk, coding, blank.view(), blank.height());
                coding::load(&mut tile, genotypes, chunk, blank.view());
                let sums = blank.centre(coded, &tile);
                totals += DMatrix::from_fn(shape.0, 3, |i, column| f64::from(sums[column][i]));
            }
            Ok(totals)
        };
        let totals = sum_chunks(&blank.chunks, &mut coded, &task, &|total, more| *total += more)?;
        Ok(Self { coded, totals, ..blank })
    }

    /// Sets a chunk's means, and gives its part of the [`totals`](Self::totals).
    fn centre(&self, coded: &mut Coded, tile: &Tile) -> [Vec<f32>; 3] {
        let isa = self.isa;
        let [mut cells, mut implied, mut called, mut plain, mut standard] =
            [(); 5].map(|()| vec![0.0; self.height()]);
        for at in 0..coded.loci.len() {
            let rows = coded.loci[at].rows.clone();
            // A row less -1 differs from the row itself by one for each call.
            coded.decode(isa, tile, at, rows.start, -1.0, &mut implied);
            let mut n_calls = 0.0;
            for row in rows.clone() {
                coded.decode(isa, tile, at, row, 0.0, &mut cells);
                if row == rows.start {
                    implied.iter_mut().zip(&cells).for_each(|(is_called, cell)| *is_called -= cell);
                    products::add_squares(isa, &implied, 1.0, &mut called);
                    n_calls = products::total(isa, &implied).round();
                }
                coded.means[row] = products::total(isa, &cells) / n_calls.max(1.0);
            }
            implied.fill(0.0);
            for row in rows {
                coded.decode(isa, tile, at, row, coded.means[row], &mut cells);
                implied.iter_mut().zip(&cells).for_each(|(implied, cell)| *implied -= cell);
                products::add_squares(isa, &cells, 1.0, &mut plain);
                products::add_squares(isa, &cells, standard_weight(coded.means[row]), &mut standard);
            }
            let mean = coded.column_means(&coded.loci[at]).next().expect("a locus has columns");
            products::add_squares(isa, &implied, 1.0, &mut plain);
            products::add_squares(isa, &implied, standard_weight(mean), &mut standard);
        }
        [called, plain, standard]
    }

    /// For each individual: its visible calls, its sum of squares in Z, and its entry on the diagonal
    /// of the matrix in [`covariance_times`](Self::covariance_times).
    pub fn totals(&self) -> &DMatrix<f64> {
        &self.totals
    }

    /// The number of columns of X, and the sum of the squares of their means.
    pub fn columns(&self) -> (usize, f64) {
        let means = self.coded.iter().flat_map(|coded| coded.loci.iter().flat_map(|l| coded.column_means(l)));
        means.fold((0, 0.0), |(count, sum), mean| (count + 1, sum + f64::from(mean).powi(2)))
    }

    /// The calls that X was made from.
    pub fn genotypes(&self) -> &Genotypes {
        &self.genotypes
    }

    /// Whether a pass is so short that it runs on the calling thread, and needs no pool.
    pub fn is_small(&self) -> bool {
        self.height() * self.coded.iter().map(|coded| coded.means.len()).sum::<usize>() <= MAX_SMALL_CELLS
    }

    fn view(&self) -> View<'_> {
        self.hidden.as_ref().map_or(View::All, |(folds, fold)| View::Training(folds, *fold))
    }

    fn height(&self) -> usize {
        self.genotypes.n_individuals().next_multiple_of(PADDING)
    }
}
