//! What two individuals share, as KING counts it.

use crate::stats::dropout::Dropout;

/// With fewer heterozygous calls, the error of a kinship exceeds the gap between degrees.
pub const MIN_HETEROZYGOUS: f64 = 50.0;

/// Numbers of markers, among those called in both of two individuals.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counts {
    pub shared: f64,
    pub heterozygous: [f64; 2],
    /// As called, even where the rest allows for dropout.
    pub both_heterozygous: f64,
    /// Unrelated members of a population are both heterozygous twice as often as they are opposite
    /// homozygotes, whatever the allele frequencies (Lee 2003). This is the excess over that.
    pub excess: f64,
    /// The binomial variance of `excess` for unrelated individuals and independent markers.
    pub marker_variance: f64,
    /// That, and what comes from not knowing how many heterozygotes dropped out.
    pub variance: f64,
    /// The part of `variance` that certain genotypes would not have.
    pub doubt: f64,
}

impl Counts {
    pub fn of_calls([shared, first, second, both_heterozygous, opposite]: [f64; 5]) -> Self {
        let variance = 2.0 * (both_heterozygous + opposite);
        Self {
            shared,
            heterozygous: [first, second],
            both_heterozygous,
            excess: both_heterozygous - 2.0 * opposite,
            marker_variance: variance,
            variance,
            doubt: 0.0,
        }
    }

    /// What the true genotypes would give, from the same five counts of the likeliest ones.
    ///
    /// With genotypes scored -1, 0 and 1, a marker adds to the excess the product of the two scores, and one
    /// for each heterozygote, less one. Dropout leaves the product right on average, and errors only shrink it.
    pub fn of_likeliest(seen: [f64; 5], dropouts: [&Dropout; 2]) -> Self {
        let [shared, first, second, both, opposite] = seen;
        let gains = dropouts.map(|dropout| dropout.chances[1] - dropout.chances[0]);
        let heterozygous =
            [0, 1].map(|side| dropouts[side].chances[0] * shared + gains[side] * seen[1 + side]);
        let product = 1.0 / (dropouts[0].fidelity * dropouts[1].fidelity);
        let alike = shared - first - second + both - opposite;
        let excess = product * (alike - opposite) + heterozygous[0] + heterozygous[1] - shared;

        // The markers of each kind, and what one adds, up to a constant.
        let kinds = [
            (both, gains[0] + gains[1]),
            (first - both, gains[0]),
            (second - both, gains[1]),
            (alike, product),
            (opposite, -product),
        ];
        let mean = kinds.iter().map(|(count, value)| count * value).sum::<f64>() / shared.max(1.0);
        let spread: f64 = kinds.iter().map(|(count, value)| count * (value - mean).powi(2)).sum();
        // Relatives have less spread than the unrelated, against whom they are tested.
        let marker_variance = spread.max(Self::of_calls(seen).variance);
        let from_dropout = dropouts.iter().map(|dropout| (shared * dropout.error).powi(2)).sum::<f64>();
        Self {
            shared,
            heterozygous,
            both_heterozygous: both,
            excess,
            marker_variance,
            variance: marker_variance + from_dropout,
            doubt: marker_variance * (1.0 - gains[0] * gains[1]) + from_dropout,
        }
    }

    /// The sum of squared differences in score.
    pub fn squared(&self) -> f64 {
        self.all_heterozygous() - 2.0 * self.excess
    }

    pub fn all_heterozygous(&self) -> f64 {
        self.heterozygous[0] + self.heterozygous[1]
    }

    /// The within-family KING-robust kinship (Manichaikul et al. 2010). NaN without heterozygous calls.
    pub fn kinship(&self) -> f64 {
        if self.all_heterozygous() > 0.0 { self.excess / self.all_heterozygous() } else { f64::NAN }
    }

    /// The between-family KING-robust kinship, which PLINK reports.
    pub fn king(&self) -> Option<f64> {
        let fewest = self.heterozygous[0].min(self.heterozygous[1]);
        (fewest >= MIN_HETEROZYGOUS).then(|| 0.5 - self.squared().max(0.0) / (4.0 * fewest))
    }
}
