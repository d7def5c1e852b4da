//! How an individual's likeliest genotypes differ from its true ones.
//!
//! Its heterozygosity is fitted to its own likelihoods, with both homozygotes equally likely. That needs no
//! allele frequencies, so neither structure nor inbreeding can bias it.

use rayon::prelude::*;

use crate::data::Genotypes;
use crate::data::likelihoods::{Code, Likelihoods, MISSING};
use crate::{Monitor, Result};

/// At most this many evenly spaced loci are read. At 0.5x, a heterozygosity then has an error of about 2%.
const MAX_LOCI: usize = 1 << 17;
/// The individuals of one task, whose codes at a locus fill a cache line.
const TASK_INDIVIDUALS: usize = 32;
/// Each halves the interval that holds the heterozygosity, which ends under a millionth.
const BISECTIONS: usize = 21;

/// What the likeliest genotypes of one individual stand for. The default is that of certain calls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dropout {
    /// The share of its genotypes with reads that are heterozygous.
    pub heterozygosity: f64,
    /// The chance that a genotype is heterozygous, if it seems homozygous and if it seems heterozygous.
    pub chances: [f64; 2],
    /// The standard error that the fitted heterozygosity gives the mean of those chances.
    pub error: f64,
    /// How much more often a homozygote seems to be itself than the other homozygote.
    pub fidelity: f64,
    /// The genotypes with reads that it was fitted to.
    pub n_loci: f64,
    /// The mean slope of its genotypes' log-likelihoods at that heterozygosity, and their mean square.
    scores: [f64; 2],
}

impl Default for Dropout {
    fn default() -> Self {
        Self {
            heterozygosity: f64::NAN,
            chances: [0.0, 1.0],
            error: 0.0,
            fidelity: 1.0,
            n_loci: 0.0,
            scores: [0.0, 1.0],
        }
    }
}

/// An individual's genotypes that have the same likelihoods.
struct Kind {
    count: f64,
    /// The heterozygote's likelihood. The largest of the three is one.
    one: f64,
    /// The mean of the homozygotes' likelihoods, and half of their difference.
    homozygous: f64,
    lead: f64,
}

impl Kind {
    fn new(count: usize, [none, one, two, _]: [f32; 4]) -> Self {
        let [none, one, two] = [none, one, two].map(f64::from);
        Self { count: count as f64, one, homozygous: (none + two) / 2.0, lead: (none - two).abs() / 2.0 }
    }

    fn likelihood(&self, heterozygosity: f64) -> f64 {
        heterozygosity * self.one + (1.0 - heterozygosity) * self.homozygous
    }

    /// The slope of its log-likelihood.
    fn score(&self, heterozygosity: f64) -> f64 {
        (self.one - self.homozygous) / self.likelihood(heterozygosity)
    }

    fn seems_heterozygous(&self) -> bool {
        self.one >= 1.0
    }
}

impl Dropout {
    /// What a genotype with these likelihoods adds to a count of the individual's heterozygotes.
    ///
    /// It is the genotype's influence on the fitted heterozygosity. So it averages 1 in heterozygotes and 0 in
    /// homozygotes, and its sums over any loci are unbiased and can be resampled as those of calls are.
    #[inline]
    pub(crate) fn heterozygotes(&self, likelihoods: [f32; 4]) -> f64 {
        let kind = Kind::new(1, likelihoods);
        // The few loci that it has were not among those fitted.
        if self.heterozygosity.is_nan() {
            return f64::from(kind.seems_heterozygous());
        }
        let [mean, mean_square] = self.scores;
        // No fitted genotype has a larger score. Another may, without bound, if none of those was heterozygous.
        let score = kind.score(self.heterozygosity).min((self.n_loci * mean_square).sqrt());
        self.heterozygosity + (score - mean) / mean_square
    }

    fn fit(kinds: &[Kind]) -> Self {
        if kinds.is_empty() {
            return Self::default();
        }
        let sum = |term: &dyn Fn(&Kind) -> f64| kinds.iter().map(|kind| kind.count * term(kind)).sum::<f64>();
        let mut h = 0.5;
        for halvings in 2..2 + BISECTIONS as i32 {
            h += 0.5f64.powi(halvings).copysign(sum(&|kind| kind.score(h)));
        }
        let chance = |kind: &Kind| h * kind.one / kind.likelihood(h);
        let chances = [false, true].map(|seeming| {
            let seems = |kind: &Kind| f64::from(kind.seems_heterozygous() == seeming);
            let count = sum(&seems);
            if count > 0.0 { sum(&|kind| seems(kind) * chance(kind)) / count } else { f64::from(seeming) }
        });
        // Single reads say nothing of heterozygosity. The one added bounds its error all the same.
        let information = 1.0 + sum(&|kind| kind.score(h).powi(2));
        let slope = sum(&|kind| kind.one * kind.homozygous / kind.likelihood(h).powi(2)) / sum(&|_| 1.0);
        let leads = sum(&|kind| f64::from(!kind.seems_heterozygous()) * kind.lead / kind.likelihood(h));
        let fidelity = leads / sum(&|kind| kind.homozygous / kind.likelihood(h));
        let fidelity = if fidelity > 0.0 { fidelity } else { 1.0 };
        let n_loci = sum(&|_| 1.0);
        let scores = [sum(&|kind| kind.score(h)), information].map(|total| total / n_loci);
        Self { heterozygosity: h, chances, error: slope / information.sqrt(), fidelity, n_loci, scores }
    }
}

fn kinds(likelihoods: Likelihoods, mut codes: Vec<Code>) -> Vec<Kind> {
    codes.sort_unstable();
    let kind = |same: &[Code]| Kind::new(same.len(), likelihoods.meanings().row(same[0]));
    codes.chunk_by(|a, b| a == b).filter(|same| same[0] != MISSING).map(kind).collect()
}

impl Genotypes {
    /// For each individual, on the current rayon pool. `None` for calls.
    pub fn dropouts(&self, monitor: &Monitor) -> Result<Option<Vec<Dropout>>> {
        let Some(likelihoods) = self.likelihoods() else { return Ok(None) };
        let n = self.n_individuals();
        let task = |first: usize| {
            monitor.check()?;
            let mut rows = vec![Vec::new(); TASK_INDIVIDUALS.min(n - first)];
            for locus in (0..self.n_loci()).step_by(self.n_loci().div_ceil(MAX_LOCI).max(1)) {
                rows.iter_mut()
                    .zip(&likelihoods.codes(locus)[first..])
                    .for_each(|(row, &code)| row.push(code));
            }
            Ok(rows.into_iter().map(|row| Dropout::fit(&kinds(likelihoods, row))).collect::<Vec<_>>())
        };
        let parts = (0..n).into_par_iter().step_by(TASK_INDIVIDUALS).map(task).collect::<Result<Vec<_>>>()?;
        Ok(Some(parts.concat()))
    }
}
