//! Sketches, by which a result knows its individuals again without holding their calls.
//!
//! One allele is counted at each of a few thousand variable loci. An individual's residuals from its mixture of
//! the clusters get fixed random signs and are summed over runs of loci, and only the sign of each sum is kept.
//! A new individual's sums, at whichever of the loci it has, agree with those bits as far as the two are related.

use std::f32::consts::{FRAC_2_PI, PI};

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::Matched;
use crate::data::Genotypes;
use crate::data::genotypes::ploidies;
use crate::random::{Purpose, stream};
use crate::{Error, Monitor, Result};

/// The loci behind one bit. With fewer, a bit would say too much about each.
const BIT_LOCI: usize = 8;
const BYTE_LOCI: usize = 8 * BIT_LOCI;
/// A prime, which keeps evenly spaced loci from falling in step with a subset such as every second locus.
const MAX_BYTES: usize = 127;
/// With fewer, not even the same calls would stand out from chance.
const MIN_BYTES: usize = 4;
/// A locus that is less heterozygous within clusters hides no other, and adds little but typing errors.
const MIN_HETEROZYGOSITY: f64 = 0.1;
/// Noise brings each sum's variance up to this, which is twice the most that a diploid call has. Otherwise a bit
/// would show the one call that varies among missing or fixed ones.
const MIN_VARIANCE: f32 = 1.0;
/// Copies correlate by more than this, and sibs by a half. It is KING's bound, a kinship of 0.354.
const MIN_CORRELATION: f32 = 0.708;
/// Typing errors may raise the variance of an individual's residuals by this factor. Full inbreeding doubles it.
const MAX_ERROR_INFLATION: f32 = 1.25;
/// Sketches that correlate by more than this are of one genotype, and so say nothing of its population.
const CLONE_CORRELATION: f32 = 0.95;
/// Hoeffding's bound on the chance that an unrelated individual passes for anybody. The truth is under a tenth of it.
const FALSE_ALARMS: f32 = 0.01;
/// Two are different individuals if they fall short of copies by this many standard errors.
const MIN_DENIAL_Z: f32 = 3.0;
/// Individuals that are compared at a time, on either side.
const BATCH: usize = 256;

/// The sketches of a fit's individuals.
pub struct Sketches {
    /// The sketched loci, among those of the fit.
    pub loci: Vec<usize>,
    /// The place of each one's counted allele.
    pub alleles: Vec<usize>,
    /// Its frequencies, as K x sketched loci.
    pub p: DMatrix<f32>,
    /// A column of bytes for each individual.
    pub bits: DMatrix<u8>,
    /// How many of the loci each individual has.
    pub n_called: Vec<u32>,
    /// How well each one's own sums agree with its bits, in standard errors of an unrelated individual's.
    pub own_scores: Vec<f32>,
    /// The mean of each one's squared residuals.
    pub variances: Vec<f32>,
}

/// At one locus: twice the counted allele's share of each individual's copies, and 1 where there is a call.
struct Dosages {
    values: DVector<f32>,
    called: DVector<f32>,
}

impl Dosages {
    /// `allele` is `None` if these genotypes lack it.
    fn at(genotypes: &Genotypes, locus: usize, allele: Option<usize>) -> Self {
        let n = genotypes.n_individuals();
        let counts = genotypes.allele_counts(locus);
        let copies = ploidies(&counts, n);
        let dosage = |(&count, &copies): (&u8, &u32)| 2.0 * f32::from(count) / (copies as f32).max(1.0);
        let values = match allele {
            Some(allele) => counts[allele * n..].iter().zip(&copies).map(dosage).collect(),
            None => vec![0.0; n],
        };
        let called: Vec<_> = copies.iter().map(|&copies| (copies as f32).min(1.0)).collect();
        Self { values: values.into(), called: called.into() }
    }
}

/// Each individual's totals over the loci of one bit.
struct Run {
    sums: Vec<f32>,
    squares: Vec<f32>,
    /// The variances that the sums would have under random mating.
    variances: Vec<f32>,
    n_called: Vec<f32>,
}

/// A new individual's totals over all the sketched loci.
#[derive(Clone, Copy, Default)]
struct Totals {
    squares: f32,
    n_called: f32,
}

impl Sketches {
    /// On the current rayon pool. There are none if too few of the `usable` loci vary.
    ///
    /// `q` is individuals x K, with NaN for those without calls. `p` gives a cluster's frequency in a column
    /// of [`Estimate::p`](crate::Estimate::p).
    pub fn of(
        genotypes: &Genotypes,
        usable: &[usize],
        q: &DMatrix<f64>,
        p: impl Fn(usize, usize) -> f64,
        monitor: &Monitor,
    ) -> Result<Option<Self>> {
        let n = genotypes.n_individuals();
        let fits = q.nrows() == n && usable.iter().all(|&locus| locus < genotypes.n_loci());
        Error::require(fits, "the ancestry and loci do not fit the genotypes")?;
        let q = q.map(|share| if share.is_finite() { share } else { 0.0 });
        let variable = variable_alleles(genotypes, usable, &q, &p);
        let n_bytes = (variable.len() / BYTE_LOCI).min(MAX_BYTES);
        if n_bytes < MIN_BYTES {
            return Ok(None);
        }
        let n_loci = n_bytes * BYTE_LOCI;
        let chosen: Vec<_> = (0..n_loci).map(|at| variable[at * variable.len() / n_loci]).collect();
        let mut sketches = Self {
            loci: chosen.iter().map(|each| each.locus).collect(),
            alleles: chosen.iter().map(|each| each.place).collect(),
            p: DMatrix::from_fn(q.ncols(), n_loci, |cluster, at| p(cluster, chosen[at].column) as f32),
            bits: DMatrix::zeros(n_bytes, n),
            n_called: Vec::new(),
            own_scores: Vec::new(),
            variances: Vec::new(),
        };
        let q = q.cast();
        let bytes = (0..n_bytes).into_par_iter().map(|byte| {
            monitor.check()?;
            Ok(sketches.byte(genotypes, &q, byte))
        });
        let mut totals = DMatrix::zeros(4, n);
        for (byte, (bits, part)) in bytes.collect::<Result<Vec<_>>>()?.into_iter().enumerate() {
            sketches.bits.row_mut(byte).copy_from_slice(&bits);
            totals += part;
        }
        for &[signed, squared_sums, squares, n_called] in totals.as_slice().as_chunks().0 {
            // Further digits would say more about the calls, and nothing more about identity.
            sketches.own_scores.push((10.0 * signed / squared_sums.sqrt().max(f32::EPSILON)).round() / 10.0);
            sketches.variances.push((1000.0 * squares / n_called.max(1.0)).round() / 1000.0);
            sketches.n_called.push(n_called as u32);
        }
        Ok(Some(sketches))
    }

    /// Each individual's byte, and a column of totals: its sums signed by its bits, their squares, its squared
    /// residuals, and its calls.
    fn byte(&self, genotypes: &Genotypes, q: &DMatrix<f32>, byte: usize) -> (Vec<u8>, DMatrix<f32>) {
        let mut bits = vec![0; q.nrows()];
        let mut totals = DMatrix::zeros(4, q.nrows());
        for bit in 0..8 {
            let dosages = |at: usize| Some(Dosages::at(genotypes, self.loci[at], Some(self.alleles[at])));
            let run = self.run(8 * byte + bit, q, dosages);
            // Only somebody who has the calls can draw this noise again.
            let mut random = stream(xxh3_64(bytemuck::cast_slice(&run.sums)), Purpose::Sketch, &[]);
            for (i, total) in totals.as_mut_slice().chunks_mut(4).enumerate() {
                let (sum, lacking) = (run.sums[i], (MIN_VARIANCE - run.variances[i]).max(0.0));
                let is_positive = sum + lacking.sqrt() * random.sample::<f32, _>(StandardNormal) > 0.0;
                bits[i] |= u8::from(is_positive) << bit;
                total[0] += if is_positive { sum } else { -sum };
                total[1] += sum * sum;
                total[2] += run.squares[i];
                total[3] += run.n_called[i];
            }
        }
        (bits, totals)
    }

    /// `dosages` gives those at a sketched locus, if the individuals were typed there.
    fn run(&self, bit: usize, q: &DMatrix<f32>, dosages: impl Fn(usize) -> Option<Dosages>) -> Run {
        let n = q.nrows();
        let [mut sums, mut squares, mut variances, mut n_called] = [(); 4].map(|()| vec![0.0; n]);
        for at in bit * BIT_LOCI..(bit + 1) * BIT_LOCI {
            let Some(Dosages { values, called }) = dosages(at) else { continue };
            // Without signs, a bias towards the reference allele would make two samples look alike.
            let sign = if xxh3_64(&(at as u64).to_le_bytes()) & 1 == 0 { 1.0 } else { -1.0 };
            let own = q * self.p.column(at);
            let (values, called, own) =
                (&values.as_slice()[..n], &called.as_slice()[..n], &own.as_slice()[..n]);
            for i in 0..n {
                let residual = called[i] * (values[i] - 2.0 * own[i]);
                sums[i] += sign * residual;
                squares[i] += residual * residual;
                variances[i] += called[i] * 2.0 * own[i] * (1.0 - own[i]);
                n_called[i] += called[i];
            }
        }
        Run { sums, squares, variances, n_called }
    }

    /// On the current rayon pool: which of the `candidates` each new individual is, if any.
    ///
    /// `rows` are the new loci's among the fit's. An individual that is not recognised is taken for its
    /// entry in `hints`, unless its calls deny that.
    pub fn recognise(
        &self,
        new: &Matched,
        rows: &[usize],
        candidates: &[usize],
        hints: &[Option<usize>],
        monitor: &Monitor,
    ) -> Result<Vec<Option<usize>>> {
        self.check(candidates.iter().chain(hints.iter().flatten()))?;
        let fits = rows.len() == new.genotypes.n_loci() && hints.len() == new.genotypes.n_individuals();
        Error::require(fits, "each locus needs a row, and each individual a hint")?;
        let (sums, totals) = self.unit_sums(new, rows, monitor)?;
        let mut found = hints.to_vec();
        found.par_chunks_mut(BATCH).enumerate().try_for_each(|(batch, found)| {
            let first = batch * BATCH;
            let (sums, totals) = (sums.rows(first, found.len()).into_owned(), &totals[first..]);
            let nearest = self.nearest(&sums, totals, candidates, monitor)?;
            for (i, found) in found.iter_mut().enumerate() {
                let copied = nearest[i].filter(|&(known, alike)| alike > self.bound(known, candidates));
                let hinted = found.filter(|&known| {
                    let score = sums.row(i).tr_dot(&self.signs(&[known]));
                    // Here the two are taken to lack calls independently, which asks less of a copy.
                    let overlap =
                        (totals[i].n_called * self.n_called[known] as f32).sqrt() / self.loci.len() as f32;
                    score + MIN_DENIAL_Z > MIN_CORRELATION * overlap * self.own_scores[known]
                });
                *found = copied.map(|(known, _)| known).or(hinted);
            }
            Ok::<_, Error>(())
        })?;
        Ok(found)
    }

    fn check<'a>(&self, mut individuals: impl Iterator<Item = &'a usize>) -> Result<()> {
        let (n_loci, n) = (self.bits.nrows() * BYTE_LOCI, self.bits.ncols());
        let is_whole = [self.loci.len(), self.alleles.len(), self.p.ncols()] == [n_loci; 3]
            && [self.n_called.len(), self.own_scores.len(), self.variances.len()] == [n; 3]
            && individuals.all(|&individual| individual < n);
        Error::require(
            is_whole,
            "the sketches are not this result's. Delete exact/sketches.npz from its folder",
        )
    }

    /// Individuals x bits, with each row scaled to length one; and each individual's totals.
    fn unit_sums(
        &self,
        new: &Matched,
        rows: &[usize],
        monitor: &Monitor,
    ) -> Result<(DMatrix<f32>, Vec<Totals>)> {
        let mut sources = vec![None; self.loci.len()];
        for (locus, row) in rows.iter().enumerate() {
            if let Ok(at) = self.loci.binary_search(row) {
                let allele = new.places(locus).iter().position(|&place| place == Some(self.alleles[at]));
                sources[at] = Some((locus, allele));
            }
        }
        let dosages =
            |at: usize| sources[at].map(|(locus, allele)| Dosages::at(new.genotypes, locus, allele));
        let n = new.genotypes.n_individuals();
        let q = self.mixtures(n, dosages, monitor)?;
        let (mut sums, mut totals) = (DMatrix::zeros(n, 8 * self.bits.nrows()), vec![Totals::default(); n]);
        for (bit, mut column) in sums.column_iter_mut().enumerate() {
            monitor.check()?;
            let run = self.run(bit, &q, dosages);
            column.copy_from_slice(&run.sums);
            for (i, total) in totals.iter_mut().enumerate() {
                total.squares += run.squares[i];
                total.n_called += run.n_called[i];
            }
        }
        for mut row in sums.row_iter_mut() {
            row.unscale_mut(row.norm().max(f32::EPSILON));
        }
        Ok((sums, totals))
    }

    /// Individuals x K: mixtures by least squares, clipped to proportions. A ridge allows for few calls.
    fn mixtures(
        &self,
        n: usize,
        dosages: impl Fn(usize) -> Option<Dosages>,
        monitor: &Monitor,
    ) -> Result<DMatrix<f32>> {
        let k = self.p.nrows();
        let (mut products, mut grams) = (DMatrix::zeros(n, k), DMatrix::zeros(n, k * k));
        for (at, p) in self.p.column_iter().enumerate() {
            monitor.check()?;
            if let Some(Dosages { values, called }) = dosages(at) {
                products.ger(2.0, &values, &p, 1.0);
                grams.ger(4.0, &called, &p.kronecker(&p), 1.0);
            }
        }
        for (mut row, gram) in products.row_iter_mut().zip(grams.row_iter()) {
            let ridged = DMatrix::from_iterator(k, k, gram.iter().copied()) + DMatrix::identity(k, k);
            let shares = ridged.cholesky().map_or(DVector::zeros(k), |factor| factor.solve(&row.transpose()));
            let shares = shares.map(|share: f32| share.max(f32::EPSILON));
            row.tr_copy_from(&shares.unscale(shares.sum()));
        }
        Ok(products)
    }

    /// Bits x these individuals, as 1 and -1.
    fn signs(&self, individuals: &[usize]) -> DMatrix<f32> {
        DMatrix::from_fn(8 * self.bits.nrows(), individuals.len(), |bit, at| {
            2.0 * f32::from(self.bits[(bit / 8, individuals[at])] >> (bit % 8) & 1) - 1.0
        })
    }

    /// For each row of `sums`: of the candidates that chance does not explain, the most correlated, and how much.
    fn nearest(
        &self,
        sums: &DMatrix<f32>,
        totals: &[Totals],
        candidates: &[usize],
        monitor: &Monitor,
    ) -> Result<Vec<Option<(usize, f32)>>> {
        let min_score = (2.0 * (candidates.len() as f32 / FALSE_ALARMS).ln()).sqrt();
        let mut nearest = vec![None; sums.nrows()];
        for batch in candidates.chunks(BATCH) {
            monitor.check()?;
            let scores = sums * self.signs(batch);
            for (&known, scores) in batch.iter().zip(scores.column_iter()) {
                for (i, &score) in scores.iter().enumerate().filter(|(_, score)| **score > min_score) {
                    // One whom its own calls would barely show cannot be told from its relatives.
                    let of_copy = self.score_of_copy(known, totals[i]).max(min_score);
                    let correlation = score / of_copy * self.discount(known, totals[i]);
                    if nearest[i].is_none_or(|(_, best)| correlation > best) {
                        nearest[i] = Some((known, correlation));
                    }
                }
            }
        }
        Ok(nearest)
    }

    /// The two are taken to share all the calls that they can, so that a sib is never overrated.
    fn score_of_copy(&self, known: usize, new: Totals) -> f32 {
        let ratio = new.n_called / self.n_called[known] as f32;
        self.own_scores[known] * ratio.min(1.0 / ratio).sqrt()
    }

    /// An inbred line correlates with its F1 by 0.71, but varies twice as much. This brings that down to about a half.
    fn discount(&self, known: usize, new: Totals) -> f32 {
        let ratio = new.squares / new.n_called / self.variances[known];
        ratio.min(MAX_ERROR_INFLATION / ratio).min(1.0).sqrt()
    }

    /// The correlation that makes a copy of this individual. It is at least halfway from its nearest neighbour's
    /// to one, since the members of a population that has no cluster of its own share much of their residuals.
    fn bound(&self, known: usize, candidates: &[usize]) -> f32 {
        let n_bytes = self.bits.nrows();
        let n_bits = (8 * n_bytes) as f32;
        let bytes = |individual: usize| &self.bits.as_slice()[individual * n_bytes..][..n_bytes];
        // Noise lowers an individual's own score and its correlations alike.
        let clarity =
            |individual: usize| (self.own_scores[individual] / (FRAC_2_PI * n_bits).sqrt()).clamp(0.5, 1.0);
        let correlation = |&other: &usize| {
            let differing: u32 =
                bytes(known).iter().zip(bytes(other)).map(|(a, b)| (a ^ b).count_ones()).sum();
            // The share of signs that differ is the angle between the sums, as a share of a half turn.
            (PI * differing as f32 / n_bits).cos() / (clarity(known) * clarity(other))
        };
        let neighbours = candidates.iter().map(correlation).filter(|&alike| alike < CLONE_CORRELATION);
        neighbours.map(|alike| (1.0 + alike) / 2.0).fold(MIN_CORRELATION, f32::max)
    }
}

/// An allele's locus, its place there, and its column of P.
#[derive(Clone, Copy)]
struct Allele {
    locus: usize,
    place: usize,
    column: usize,
}

/// Of each usable locus, the allele that varies most within clusters, if it varies enough.
fn variable_alleles(
    genotypes: &Genotypes,
    usable: &[usize],
    q: &DMatrix<f64>,
    p: impl Fn(usize, usize) -> f64,
) -> Vec<Allele> {
    let sizes = q.row_sum() / q.sum();
    let has_all_alleles = genotypes.n_frequencies() > genotypes.n_loci();
    let firsts = super::assignment::starts((0..genotypes.n_loci()).map(|locus| genotypes.n_alleles(locus)));
    let most_variable = |&locus: &usize| {
        let mut best = (None, MIN_HETEROZYGOSITY);
        for place in usize::from(!has_all_alleles)..genotypes.n_alleles(locus) {
            let column = if has_all_alleles { firsts[locus] + place } else { locus };
            let within = |(cluster, size)| 2.0 * size * p(cluster, column) * (1.0 - p(cluster, column));
            let heterozygosity = sizes.iter().copied().enumerate().map::<f64, _>(within).sum();
            if heterozygosity > best.1 {
                best = (Some(Allele { locus, place, column }), heterozygosity);
            }
        }
        best.0
    };
    usable.iter().filter_map(most_variable).collect()
}
