//! Precision and convergence of Markov chains, from their series of values.

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn autocovariance(values: &[f64], mean: f64, lag: usize) -> f64 {
    values.iter().zip(&values[lag..]).map(|(a, b)| (a - mean) * (b - mean)).sum::<f64>() / values.len() as f64
}

/// One plus twice the sum of the autocorrelations, cut where pairs stop being positive (Geyer 1992).
fn autocorrelation_time(length: usize, correlation: impl Fn(usize) -> f64) -> f64 {
    let (mut time, mut last) = (-1.0, f64::INFINITY);
    for lag in (0..length - 1).step_by(2) {
        last = (correlation(lag) + correlation(lag + 1)).min(last);
        if last <= 0.0 {
            break;
        }
        time += 2.0 * last;
    }
    time.max(1.0)
}

/// The standard error of a series' mean.
pub fn standard_error(values: &[f64]) -> f64 {
    let centre = mean(values);
    let variance = autocovariance(values, centre, 0);
    if variance == 0.0 {
        return 0.0;
    }
    let time = autocorrelation_time(values.len(), |lag| autocovariance(values, centre, lag) / variance);
    (variance * time / (values.len() - 1) as f64).sqrt()
}

/// Split R-hat and the effective sample size (Gelman et al. 2013), from the chains' last values,
/// as many as the shortest has. Both are NaN for a constant.
pub fn diagnose(chains: &[Vec<f64>]) -> (f64, f64) {
    let length = chains.iter().map(Vec::len).min().unwrap_or(0) / 2;
    let halves: Vec<&[f64]> = chains.iter().flat_map(|chain| chain.rchunks_exact(length).take(2)).collect();
    let means: Vec<f64> = halves.iter().map(|half| mean(half)).collect();
    let (n, m) = (length as f64, halves.len() as f64);
    let covariance =
        |lag| halves.iter().zip(&means).map(|(half, &mean)| autocovariance(half, mean, lag)).sum::<f64>() / m;
    let within = covariance(0) * n / (n - 1.0);
    let total = covariance(0) + autocovariance(&means, mean(&means), 0) * m / (m - 1.0);
    if total < 1e-24 {
        return (f64::NAN, f64::NAN);
    }
    let correlation = |lag| if lag == 0 { 1.0 } else { 1.0 - (within - covariance(lag)) / total };
    ((total / within).sqrt(), n * m / autocorrelation_time(length, correlation))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;

    use super::*;
    use crate::random::Stream;

    /// Unit variance, and an autocorrelation time of (1 + 0.8) / (1 - 0.8) = 9.
    fn autoregression(seed: u64, centre: f64) -> Vec<f64> {
        let mut random = Stream::seed_from_u64(seed);
        let step = |x: &mut f64, _| {
            *x = 0.8 * *x + 0.6 * random.sample::<f64, _>(StandardNormal);
            Some(centre + *x)
        };
        (0..36_000).scan(0.0, step).collect()
    }

    #[test]
    fn an_autoregression_has_its_known_precision() {
        assert!((standard_error(&autoregression(1, 0.0)) * 4000f64.sqrt() - 1.0).abs() < 0.1);
        let (r_hat, size) = diagnose(&[autoregression(2, 0.0), autoregression(3, 0.0)]);
        assert!(r_hat < 1.005 && (size / 8000.0 - 1.0).abs() < 0.15, "{r_hat} {size}");
    }

    #[test]
    fn chains_that_disagree_are_flagged() {
        // The four halves' means have a variance of 4/3.
        let (r_hat, size) = diagnose(&[autoregression(4, -1.0), autoregression(5, 1.0)]);
        assert!((r_hat - (7f64 / 3.0).sqrt()).abs() < 0.05 && size < 10.0, "{r_hat} {size}");
    }
}
