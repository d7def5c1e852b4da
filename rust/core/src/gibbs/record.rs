//! What is kept of a chain: a bounded number of batches, which double in length as it grows.
//!
//! The first quarter of the batches is burn-in, so the burn-in grows with the chain.
//!
//! With many loci, an average of an individual's likelihood is ruled by its few largest values, and
//! keeps rising with the number averaged. The shortest chain would then have the lowest DIC. So
//! chains that choose their own lengths all average the same number of sweeps.

use super::chain::Likelihood;
use crate::series::{mean, standard_error};

/// Neighbours merge when there are this many, which bounds a chain's memory. Each batch keeps one draw.
pub const MAX_BATCHES: usize = 128;
/// The fewest batches of a chain that stops by itself.
const MIN_BATCHES: usize = MAX_BATCHES / 2;

/// The parameters after a sweep.
#[derive(Clone, Debug)]
pub struct Draw {
    /// The sweep, from 1.
    pub sweep: usize,
    /// The log-likelihood, without the multinomial constant.
    pub log_likelihood: f64,
    /// The Dirichlet parameter of ancestry.
    pub alpha: f64,
    /// Individuals x clusters.
    pub ancestry: Vec<f32>,
    /// Each cluster's F since the ancestor of all, with correlated frequencies.
    pub drift: Vec<f64>,
    /// Inbreeding coefficients or selfing rates, by cluster or by individual.
    pub rates: Vec<f64>,
    /// With LOCPRIOR, r. With USEPOPINFO, the probability of each pedigree, as labelled individuals x
    /// sources x generations, where a resident's is the first of its own cluster's.
    pub prior: Vec<f32>,
}

/// What one chain says about the fit of its model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Statistics {
    /// All sweeps made.
    pub sweeps: usize,
    /// The first sweeps, which the statistics leave out.
    pub burn_in: usize,
    /// The effective sample size of the log-likelihood.
    pub effective_size: f64,
    /// The mean log-likelihood, without the multinomial constant.
    pub mean_log_likelihood: f64,
    /// That mean less half the variance: STRUCTURE's estimate of ln P(D).
    pub ln_pd: f64,
    /// Its Monte Carlo standard error.
    pub ln_pd_error: f64,
    /// DIC3 of Celeux et al. (2006), which averages each individual's likelihood.
    pub dic: f64,
    /// Its Monte Carlo standard error.
    pub dic_error: f64,
    /// Its effective number of parameters.
    pub dic_parameters: f64,
}

/// A sum of exponentials, as the largest exponent and the sum relative to it.
#[derive(Clone, Copy)]
struct ExpSum(f64, f64);

impl ExpSum {
    const EMPTY: Self = Self(f64::NEG_INFINITY, 0.0);

    fn add(&mut self, other: Self) {
        let (high, low) = if self.0 >= other.0 { (*self, other) } else { (other, *self) };
        *self = Self(high.0, high.1 + low.1 * (low.0 - high.0).exp());
    }
}

/// Sums over some sweeps. Totals are measured from the chain's first, so that their squares keep digits.
struct Batch {
    totals: f64,
    squares: f64,
    marginals: f64,
    /// The sweeps whose likelihoods are averaged, with their own sum of marginals.
    averaged: (usize, f64),
    by_individual: Vec<ExpSum>,
}

pub struct Record {
    pub sweeps: usize,
    /// The effective size at which the chain stops. It is infinite if the length is fixed.
    target: f64,
    first_length: usize,
    length: usize,
    origin: f64,
    batches: Vec<Batch>,
    /// One for each whole batch: its last.
    draws: Vec<Draw>,
}

impl Record {
    pub fn new(target: f64) -> Self {
        let length = if target.is_finite() { (target / 10.0).max(5.0) as usize } else { 5 };
        Self {
            sweeps: 0,
            target,
            first_length: length,
            length,
            origin: 0.0,
            batches: Vec::new(),
            draws: Vec::new(),
        }
    }

    /// Takes a sweep, and says whether the chain is now precise enough.
    pub fn push(&mut self, likelihood: &Likelihood, draw: impl FnOnce(usize) -> Draw) -> bool {
        if self.sweeps == 0 {
            self.origin = likelihood.total;
        }
        if self.sweeps.is_multiple_of(self.length) {
            let by_individual = vec![ExpSum::EMPTY; likelihood.by_individual.len()];
            self.batches.push(Batch {
                totals: 0.0,
                squares: 0.0,
                marginals: 0.0,
                averaged: (0, 0.0),
                by_individual,
            });
        }
        let (batch, total) = (&mut self.batches[self.sweeps / self.length], likelihood.total - self.origin);
        batch.totals += total;
        batch.squares += total * total;
        let marginal: f64 = likelihood.by_individual.iter().sum();
        batch.marginals += marginal;
        if self.target.is_infinite() || batch.averaged.0 < self.first_length {
            batch.averaged = (batch.averaged.0 + 1, batch.averaged.1 + marginal);
            let values = likelihood.by_individual.iter();
            batch.by_individual.iter_mut().zip(values).for_each(|(sum, &value)| sum.add(ExpSum(value, 1.0)));
        }
        self.sweeps += 1;
        if !self.sweeps.is_multiple_of(self.length) {
            return false;
        }
        self.draws.push(draw(self.sweeps));
        if self.draws.len() == MAX_BATCHES {
            self.halve();
        }
        self.draws.len() >= MIN_BATCHES && self.effective_size() >= self.target
    }

    fn halve(&mut self) {
        let mut batches = std::mem::take(&mut self.batches).into_iter();
        while let (Some(mut first), Some(second)) = (batches.next(), batches.next()) {
            first.totals += second.totals;
            first.squares += second.squares;
            first.marginals += second.marginals;
            if self.target.is_infinite() {
                first.averaged = (first.averaged.0 + second.averaged.0, first.averaged.1 + second.averaged.1);
                first.by_individual.iter_mut().zip(second.by_individual).for_each(|(a, b)| a.add(b));
            }
            self.batches.push(first);
        }
        self.length *= 2;
        self.draws.retain(|draw| draw.sweep.is_multiple_of(self.length));
    }

    fn kept(&self) -> &[Batch] {
        &self.batches[self.draws.len() / 4..self.draws.len()]
    }

    /// A value for each kept batch, per sweep.
    fn series(&self, value: impl Fn(&Batch) -> f64) -> Vec<f64> {
        self.kept().iter().map(|batch| value(batch) / self.length as f64).collect()
    }

    fn effective_size(&self) -> f64 {
        let totals = self.series(|batch| batch.totals);
        let variance = mean(&self.series(|batch| batch.squares)) - mean(&totals).powi(2);
        // `min` also settles 0 / 0.
        (variance / standard_error(&totals).powi(2)).min((totals.len() * self.length) as f64)
    }

    /// Whether some value of the kept draws has mixed too. They are few, so less is asked of them.
    pub fn has_mixed(&self, value: impl Fn(&Draw) -> f64) -> bool {
        let values: Vec<f64> = self.draws[self.draws.len() / 4..].iter().map(value).collect();
        let centre = mean(&values);
        let squares: Vec<f64> = values.iter().map(|value| (value - centre).powi(2)).collect();
        mean(&squares) >= standard_error(&values).powi(2) * self.target.min(MIN_BATCHES as f64) / 2.0
    }

    fn dic_parameters_and_error(&self) -> (f64, f64) {
        let used = if self.target.is_finite() { MIN_BATCHES * 3 / 4 } else { MAX_BATCHES };
        let batches = &self.kept()[self.kept().len().saturating_sub(used)..];
        let (each, mut sums) =
            (batches[0].averaged.0 as f64, vec![ExpSum::EMPTY; batches[0].by_individual.len()]);
        for batch in batches {
            sums.iter_mut().zip(&batch.by_individual).for_each(|(sum, &part)| sum.add(part));
        }
        let averages: Vec<f64> =
            sums.iter().map(|sum| sum.0 + (sum.1 / each / batches.len() as f64).ln()).collect();
        let share = |batch: &Batch| {
            let ratios =
                batch.by_individual.iter().zip(&averages).map(|(sum, mean)| sum.1 * (sum.0 - mean).exp());
            2.0 * (ratios.sum::<f64>() - batch.averaged.1) / each - 2.0 * batch.marginals / self.length as f64
        };
        let marginal =
            batches.iter().map(|batch| batch.averaged.1).sum::<f64>() / each / batches.len() as f64;
        (
            2.0 * (averages.iter().sum::<f64>() - marginal),
            standard_error(&batches.iter().map(share).collect::<Vec<_>>()),
        )
    }

    /// The statistics and all draws, burn-in included. Errors come from each batch's first-order share.
    pub fn finish(self) -> (Statistics, Vec<Draw>) {
        let n = (self.kept().len() * self.length) as f64;
        let centre = mean(&self.series(|batch| batch.totals));
        let ln_pd = self.series(|batch| {
            let spread = batch.squares - 2.0 * centre * batch.totals + self.length as f64 * centre * centre;
            batch.totals - spread / 2.0 * n / (n - 1.0)
        });
        let (dic_parameters, dic_error) = self.dic_parameters_and_error();
        let statistics = Statistics {
            sweeps: self.sweeps,
            burn_in: self.draws.len() / 4 * self.length,
            effective_size: self.effective_size(),
            mean_log_likelihood: self.origin + centre,
            ln_pd: self.origin + mean(&ln_pd),
            ln_pd_error: standard_error(&ln_pd),
            dic: dic_parameters - 2.0 * mean(&self.series(|batch| batch.marginals)),
            dic_error,
            dic_parameters,
        };
        (statistics, self.draws)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(cycle: &[&[f64]], sweeps: usize) -> (Statistics, Vec<Draw>) {
        let mut record = Record::new(f64::INFINITY);
        for values in cycle.iter().cycle().take(sweeps) {
            let likelihood = Likelihood { by_individual: values.to_vec(), total: values.iter().sum() };
            let (ancestry, drift, rates, prior) = Default::default();
            record.push(&likelihood, |sweep| Draw {
                sweep,
                log_likelihood: 0.0,
                alpha: 0.0,
                ancestry,
                drift,
                rates,
                prior,
            });
        }
        record.finish()
    }

    #[test]
    fn dic_has_its_worked_value_and_bounded_memory() {
        let (found, draws) = record(&[&[0.2, 0.1].map(f64::ln), &[0.4, 0.3].map(f64::ln)], 100_000);
        assert!(
            (found.dic - 6.437752).abs() < 1e-6 && (found.dic - found.dic_parameters - 6.032287).abs() < 1e-6
        );
        assert!(draws.len() < MAX_BATCHES && found.burn_in > 20_000);
    }

    #[test]
    fn ln_pd_is_the_mean_less_half_the_sample_variance() {
        let (found, _) = record(&[&[-10.0], &[-12.0], &[-14.0]], 40);
        assert!((found.ln_pd - (-12.0 - 80.0 / 29.0 / 2.0)).abs() < 1e-12);
    }
}
