//! Gamma functions and logarithms as the count models need them.

/// ln of x (x + 1) ... (x + n - 1), for any real `n` from 0 up. It keeps its digits when x is huge.
pub fn ln_rising(x: f64, n: f64) -> f64 {
    if n == 0.0 {
        return 0.0;
    }
    // Stirling's series is good to 1e-9 from here up, and a product brings a smaller x there.
    const LARGE: f64 = 7.0;
    let (mut x, mut above, mut below) = (x, 1.0, 1.0);
    while x < LARGE {
        (above, below, x) = (above * x, below * (x + n), x + 1.0);
    }
    let series = |x: f64| {
        let (inverse, square) = (x.recip(), (x * x).recip());
        inverse * (1.0 / 12.0 - square * (1.0 / 360.0 - square / 1260.0))
    };
    let shift = if above == below { 0.0 } else { (above / below).ln() };
    (x - 0.5) * (n / x).ln_1p() + n * ((x + n).ln() - 1.0) + series(x + n) - series(x) + shift
}

/// The logarithm of a positive, normal number, to the last digit or two. Unlike `ln`, it is vectorised.
#[inline(always)]
pub fn quick_ln(x: f32) -> f32 {
    // A power of two is taken out, which leaves a number near one, where the series of atanh is short.
    let power = (x.to_bits() as i32).wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let rest = f32::from_bits((x.to_bits() as i32).wrapping_sub(power << 23) as u32);
    let z = (rest - 1.0) / (rest + 1.0);
    let square = z * z;
    power as f32 * std::f32::consts::LN_2
        + z * (2.0 + square * (2.0 / 3.0 + square * (0.4 + square * (2.0 / 7.0))))
}

/// How often each whole number occurs, for sums of [`ln_rising`] over many repeats.
pub struct Histogram(Vec<(f64, f64)>);

impl Histogram {
    pub fn of(counts: impl Iterator<Item = u32>) -> Self {
        let mut counts: Vec<u32> = counts.filter(|&count| count > 0).collect();
        counts.sort_unstable();
        Self(counts.chunk_by(|a, b| a == b).map(|run| (f64::from(run[0]), run.len() as f64)).collect())
    }

    pub fn ln_rising(&self, x: f64) -> f64 {
        self.0.iter().map(|&(count, times)| times * ln_rising(x, count)).sum()
    }
}

/// Turns logarithms of weights into probabilities, and returns the logarithm of the weights' sum.
pub fn softmax(values: &mut [f64]) -> f64 {
    let top = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    values.iter_mut().for_each(|value| *value = (*value - top).exp());
    let total: f64 = values.iter().sum();
    values.iter_mut().for_each(|value| *value /= total);
    top + total.ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ln_rising_is_a_sum_of_logarithms() {
        for x in [1e-30, 0.04, 1.0, 6.9, 7.0, 350.0, 1e15] {
            for n in [0, 1, 2, 9, 5000] {
                let exact: f64 = (0..n).map(|j| (x + f64::from(j)).ln()).sum();
                assert!((ln_rising(x, f64::from(n)) - exact).abs() < 1e-8 + 1e-13 * exact.abs(), "{x} {n}");
            }
        }
        // Gamma(1) / Gamma(1/2) = 1 / sqrt(pi).
        assert!((ln_rising(0.5, 0.5) + std::f64::consts::PI.ln() / 2.0).abs() < 1e-8);
    }
}
