//! What all runs on the same calls share: tallies, pooled frequencies and the prior built on them.

use super::panel::Decoded;
use super::{Observations, Panel, Problem, em};
use crate::Result;
use crate::data::Chunk;
use crate::kernel::{MIN_FREQUENCY, Matrix};
use crate::simd::{BLOCK, Lanes, Real};
use crate::stats::Tally;

pub struct Pooled<T, D: Observations> {
    /// For [`Panel::tiles`].
    pub tiles: Vec<Decoded<D>>,
    /// Each individual's visible calls.
    pub tallies: Vec<Tally>,
    /// Those in each chunk.
    pub chunk_tallies: Vec<Tally>,
    /// The fit with one source, for each chunk.
    pub frequencies: Vec<Matrix<T>>,
    /// Each source's pseudo-counts, for each chunk: of a row's allele, and of a SNP's other allele.
    pub prior: Vec<Matrix<T>>,
    /// Allele frequencies that the calls can move: one fewer than the alleles seen at each locus.
    pub n_free: usize,
}

impl<T: Real, D: Observations> Pooled<T, D> {
    /// A locus gets `shrink` pseudo-counts for each allele that is seen, shared out by the pooled frequencies.
    /// Equal shares would make every source pay for predicting each rare allele, and so empty the small sources.
    pub fn new<L: Lanes<T = T>>(simd: L, panel: Panel<D>, shrink: f64) -> Result<Self> {
        let tiles = panel.decode_if_small();
        let panel = Panel { tiles: &tiles, ..panel };
        let (tallies, chunk_tallies) = panel.tallies()?;
        let prior: Vec<_> = panel.chunks.iter().map(|chunk| Matrix::filled(chunk.rows, 2, 0.0)).collect();
        let mut pooled =
            Self { tiles: Vec::new(), tallies, chunk_tallies, frequencies: Vec::new(), prior, n_free: 0 };
        let problem = Problem::new(simd, panel, &pooled, 0.0);
        let model = em::fit_one_source(&problem, vec![1.0; panel.n_individuals()])?;
        let mut seen = Vec::new();
        for ((chunk, p), prior) in panel.chunks.iter().zip(&model.p).zip(&mut pooled.prior) {
            // An unseen allele sits at the floor, give or take single precision's rounding near 1.
            let is_seen = |frequency: f64| frequency > 1.2 * MIN_FREQUENCY;
            for rows in chunk.row_ranges() {
                seen.clear();
                seen.extend(rows.clone().map(|row| ((row, 0), p[(row, 0)].wide())));
                if chunk.is_snps {
                    seen.push(((rows.start, 1), 1.0 - seen[0].1));
                }
                seen.retain(|&(_, frequency)| is_seen(frequency));
                if seen.len() > 1 {
                    let total = shrink * seen.len() as f64 / seen.iter().map(|allele| allele.1).sum::<f64>();
                    seen.iter().for_each(|&(cell, frequency)| prior[cell] = T::of(total * frequency));
                    pooled.n_free += seen.len() - 1;
                }
            }
        }
        Ok(Self { tiles, frequencies: model.p, ..pooled })
    }

    /// The allele copies that each source has at a locus, on average. `q` is individuals x K.
    pub fn copies_of_sources(&self, q: &[f64], n_loci: usize) -> Vec<f64> {
        let mut copies = vec![0.0; q.len() / self.tallies.len()];
        for (q, tally) in q.chunks(copies.len()).zip(&self.tallies) {
            let own = tally.copies as f64 / n_loci as f64;
            copies.iter_mut().zip(q).for_each(|(sum, share)| *sum += own * share);
        }
        copies
    }

    /// The logarithm of the prior at a chunk's frequencies.
    pub fn log_prior(&self, chunk: &Chunk, p: &Matrix<T>) -> f64 {
        let mut total = 0.0;
        for block in 0..p.blocks() {
            let weights = self.prior[chunk.index].block(block);
            if weights[0].0.iter().all(|weight| weight.wide() == 0.0) {
                continue;
            }
            // Thirty-two factors of 1e-6 do not underflow, and share one logarithm.
            for sources in p.block(block).chunks(32) {
                let mut products = [[1.0; BLOCK]; 2];
                for source in sources {
                    for (row, frequency) in source.0.iter().enumerate() {
                        products[0][row] *= frequency.wide();
                        products[1][row] *= 1.0 - frequency.wide();
                    }
                }
                for (products, weights) in products.iter().zip(weights) {
                    let terms = products.iter().zip(&weights.0).filter(|(_, weight)| weight.wide() > 0.0);
                    total += terms.map(|(product, weight)| weight.wide() * product.ln()).sum::<f64>();
                }
            }
        }
        total
    }
}
