//! The exclusion test of [`population`](super::population), for a mixture of clusters in place of members.
//!
//! A copy is scored by the log-frequency of its allele in the mixture. If the individual was drawn from the
//! mixture, that averages to the score of the mixture's own copies, each left out, however inbred it is.

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::{Matched, starts};
use crate::data::genotypes::ploidies;
use crate::data::{Genotypes, MIN_FREQUENCY};
use crate::special::quick_ln;
use crate::stats::call_errors::miscall_loss;
use crate::stats::posterior::posterior;
use crate::{Error, Monitor, Result};

/// Blocks that are summed at a time, which bounds memory.
const BATCH_BLOCKS: usize = 16;
/// One copy of the reference and then this is added to each frequency. Fitted frequencies are not exact enough
/// for rarer alleles to count for more.
const MIN_FREQUENCY_SCORED: f32 = 0.01;

/// One individual's sums over its called copies.
#[derive(Clone, Copy, Debug, Default)]
pub struct Misfit {
    /// The excess that would arise if the mixture had drifted from the individual's source by an Fst of one.
    pub expected: f64,
    /// How far its score is below that of the mixture's own copies, with none left out.
    pub excess: f64,
    /// Of the excess, if copies were independent.
    pub variance: f64,
    /// Its third cumulant, likewise.
    pub third: f64,
    /// The variance that the scatter of the excess among the blocks gives instead.
    pub block_variance: f64,
    /// Ordered pairs of copies within a call that differ.
    pub differing_pairs: f64,
    /// Those that the mixture would give.
    pub expected_pairs: f64,
    /// The mean and mean square of what a miscall adds to the excess.
    pub miscalled: [f64; 2],
}

/// Clusters' frequencies, and individuals' shares of the clusters.
pub struct Mixtures<'a> {
    matched: Matched<'a>,
    q: DMatrix<f32>,
    noise: Vec<f32>,
    p: &'a DMatrix<f64>,
    firsts: Vec<usize>,
}

impl<'a> Mixtures<'a> {
    /// `q` is individuals x K. `p` is K x all the reference's alleles, of which each locus has `n_alleles`.
    /// `places` are those of [`Matched::new`]. `noise` is one over the copies that each mixture is known from.
    pub fn new(
        genotypes: &'a Genotypes,
        places: &'a [Option<usize>],
        n_alleles: &[usize],
        q: &DMatrix<f64>,
        noise: &[f64],
        p: &'a DMatrix<f64>,
    ) -> Result<Self> {
        let firsts = starts(n_alleles.iter().copied());
        let fits = n_alleles.len() == genotypes.n_loci()
            && firsts.last() == Some(&p.ncols())
            && q.shape() == (genotypes.n_individuals(), p.nrows())
            && noise.len() == q.nrows();
        Error::require(fits, "the ancestry and frequencies do not fit the genotypes")?;
        let matched = Matched::new(genotypes, places, |locus| n_alleles[locus])?;
        Ok(Self {
            matched,
            q: q.clone().cast(),
            noise: noise.iter().map(|&noise| noise as f32).collect(),
            p,
            firsts,
        })
    }

    /// Each individual's misfit. `blocks` hold the loci, with linked ones together.
    pub fn misfits(&self, blocks: &[Vec<usize>], monitor: &Monitor) -> Result<Vec<Misfit>> {
        let are_loci = blocks.iter().flatten().all(|&locus| locus < self.matched.genotypes.n_loci());
        Error::require(are_loci, "a block has a locus that the genotypes lack")?;
        let mut totals = vec![Misfit::default(); self.q.nrows()];
        // Over blocks: the excess squared, times the expected, and that squared.
        let mut products = vec![[0.0; 3]; totals.len()];
        for batch in blocks.chunks(BATCH_BLOCKS) {
            let sums = batch.par_iter().map(|loci| self.sum(loci, monitor)).collect::<Result<Vec<_>>>()?;
            for block in sums {
                for ((total, products), part) in totals.iter_mut().zip(&mut products).zip(block) {
                    total.expected += part.expected;
                    total.excess += part.excess;
                    total.variance += part.variance;
                    total.third += part.third;
                    total.differing_pairs += part.differing_pairs;
                    total.expected_pairs += part.expected_pairs;
                    total.miscalled = [0, 1].map(|at| total.miscalled[at] + part.miscalled[at]);
                    products[0] += part.excess * part.excess;
                    products[1] += part.excess * part.expected;
                    products[2] += part.expected * part.expected;
                }
            }
        }
        for (total, [squares, cross, weights]) in totals.iter_mut().zip(products) {
            let rate = total.excess / total.expected;
            // Estimating the rate uses up one block.
            let freedom = 1.0 - weights / total.expected.powi(2);
            if freedom > 1e-6 {
                total.block_variance = (squares - 2.0 * rate * cross + rate * rate * weights) / freedom;
            }
        }
        Ok(totals)
    }

    fn sum(&self, loci: &[usize], monitor: &Monitor) -> Result<Vec<Misfit>> {
        let mut sums = vec![Misfit::default(); self.q.nrows()];
        for &locus in loci {
            monitor.check()?;
            let scored = Scored::new(self.frequencies(locus), &self.noise);
            if self.matched.genotypes.has_likelihoods() {
                self.add_likelihoods(locus, &scored, &mut sums);
            } else {
                self.add_calls(locus, &scored, &mut sums);
            }
        }
        Ok(sums)
    }

    /// The reference's alleles x individuals.
    fn frequencies(&self, locus: usize) -> Vec<f32> {
        let n = self.q.nrows();
        let columns = self.firsts[locus]..self.firsts[locus + 1];
        let mut frequencies = vec![0.0; columns.len() * n];
        for (row, column) in frequencies.chunks_mut(n).zip(columns) {
            for (shares, &p) in self.q.as_slice().chunks(n).zip(self.p.column(column)) {
                row.iter_mut().zip(shares).for_each(|(f, share)| *f += share * p as f32);
            }
        }
        frequencies
    }

    fn add_calls(&self, locus: usize, scored: &Scored, sums: &mut [Misfit]) {
        let n = sums.len();
        let counts = self.matched.genotypes.allele_counts(locus);
        let (mut scores, mut squares) = (vec![0.0; n], vec![0.0; n]);
        for (row, &place) in counts.chunks(n).zip(self.matched.places(locus)) {
            squares.iter_mut().zip(row).for_each(|(sum, &copies)| *sum += f32::from(copies).powi(2));
            let terms = row.iter().zip(scored.of_allele(place));
            scores
                .iter_mut()
                .zip(terms)
                .for_each(|(sum, (&copies, score))| *sum += f32::from(copies) * score);
        }
        for (i, (sum, copies)) in sums.iter_mut().zip(ploidies(&counts, n)).enumerate() {
            let (copies, moments) = (copies as f32, scored.moments(i));
            sum.add(copies, copies * moments.mean - scores[i], &moments);
            sum.differing_pairs += f64::from(copies * copies - squares[i]);
            sum.expected_pairs += f64::from(copies * (copies - 1.0) * moments.heterozygosity);
        }
    }

    /// A genotype is its mean given the reads, and is worth the copies whose variance those remove.
    fn add_likelihoods(&self, locus: usize, scored: &Scored, sums: &mut [Misfit]) {
        let Some(likelihoods) = self.matched.genotypes.likelihoods() else { return };
        let &[other, Some(place)] = self.matched.places(locus) else { return };
        let frequencies = &scored.frequencies[place * sums.len()..];
        let [first, second] = [other, Some(place)].map(|place| scored.of_allele(place));
        for (i, (sum, &code)) in sums.iter_mut().zip(likelihoods.codes(locus)).enumerate() {
            let row = likelihoods.meanings().row(code);
            if row[3] > 0.0 {
                let f = frequencies[i].clamp(MIN_FREQUENCY as f32, 1.0 - MIN_FREQUENCY as f32);
                let [mean, variance] = posterior(row, f);
                let worth = 2.0 - variance / (f * (1.0 - f));
                sum.add(worth, (mean - 2.0 * f) * (first[i] - second[i]), &scored.moments(i));
            }
        }
    }
}

/// One locus in each individual's mixture, as the reference's alleles x individuals.
struct Scored<'a> {
    noise: &'a [f32],
    frequencies: Vec<f32>,
    /// They have one more row, for an allele that the reference lacks.
    scores: Vec<f32>,
    /// What a score loses, for each unit of noise, when a copy of its allele is left out.
    slopes: Vec<f32>,
}

/// Of a random copy of one mixture. Most are one copy's part in the fields of [`Misfit`].
struct Moments {
    mean: f32,
    expected: f32,
    variance: f32,
    third: f32,
    heterozygosity: f32,
    miscalled: [f32; 2],
}

impl<'a> Scored<'a> {
    fn new(frequencies: Vec<f32>, noise: &'a [f32]) -> Self {
        let n = noise.len();
        let (mut scores, mut slopes) = (Vec::with_capacity(frequencies.len() + n), Vec::new());
        for row in frequencies.chunks(n) {
            let cells =
                || row.iter().zip(noise).map(|(f, noise)| (f + noise + MIN_FREQUENCY_SCORED, 1.0 - f, noise));
            scores.extend(cells().map(|(smoothed, ..)| quick_ln(smoothed)));
            slopes.extend(cells().map(|(smoothed, rest, noise)| rest / (smoothed - noise * rest / 2.0)));
        }
        scores.extend(noise.iter().map(|noise| quick_ln(noise + MIN_FREQUENCY_SCORED)));
        Self { noise, frequencies, scores, slopes }
    }

    fn of_allele(&self, place: Option<usize>) -> &[f32] {
        &self.scores[place.map_or(self.frequencies.len(), |place| place * self.noise.len())..]
    }

    #[inline(always)]
    fn moments(&self, individual: usize) -> Moments {
        let (mut weighted, mut summed, mut left_out) = ([0.0; 2], [0.0; 2], [0.0; 3]);
        let (mut expected, mut alike, mut n_alleles, mut cell) = (0.0, 0.0, 0, individual);
        while let Some(&f) = self.frequencies.get(cell) {
            let (score, slope) = (self.scores[cell], self.slopes[cell]);
            weighted = [weighted[0] + f * score, weighted[1] + f * score * score];
            summed = [summed[0] + score, summed[1] + score * score];
            let less = score - self.noise[individual] * slope;
            left_out =
                [left_out[0] + f * less, left_out[1] + f * less * less, left_out[2] + f * less * less * less];
            expected += f * slope;
            alike += f * f;
            n_alleles += 1;
            cell += self.noise.len();
        }
        let [first, second, third] = left_out;
        Moments {
            mean: weighted[0],
            expected,
            variance: second - first * first,
            third: -(third - 3.0 * first * second + 2.0 * first * first * first),
            heterozygosity: 1.0 - alike,
            miscalled: miscall_loss(weighted, summed, n_alleles),
        }
    }
}

impl Misfit {
    #[inline(always)]
    fn add(&mut self, copies: f32, excess: f32, moments: &Moments) {
        self.expected += f64::from(copies * moments.expected);
        self.excess += f64::from(excess);
        self.variance += f64::from(copies * moments.variance);
        self.third += f64::from(copies * moments.third);
        self.miscalled[0] += f64::from(copies * moments.miscalled[0]);
        self.miscalled[1] += f64::from(copies * moments.miscalled[1]);
    }
}
