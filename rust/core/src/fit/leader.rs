//! A finished start, which a later one at the same K need not follow to the end.

use crate::matching::best_match;

/// A run has joined its leader when every proportion of every individual is this near, as a share of the most
/// that anybody has of that source. Modes differ in where some individuals mostly belong. Two modes of the
/// HapMap founders, 12 units apart, were still told apart at 0.15.
pub const MAX_WARM_GAP: f64 = 0.1;
/// The same for a start that is not from groups. Few individuals have modes that lie closer: at 0.1, starts on
/// a panel of 166 joined a leader that they would have beaten by 91.
pub const MAX_COLD_GAP: f64 = 0.02;
/// A run that lies far below its leader matters only for how far, so it has converged when it gains less
/// than this share of the difference. That leaves the difference right to about 1%.
const LAG_SHARE: f64 = 0.003;

/// The first start of a K, once it has converged.
#[derive(Clone, Debug, PartialEq)]
pub struct Leader {
    /// Individuals x K, row by row.
    pub q: Vec<f64>,
    /// Without the multinomial constant.
    pub log_likelihood: f64,
}

impl Leader {
    /// Whether a run has come so near to this optimum that it would end there.
    pub(crate) fn is_joined_by(&self, q: &[f64], k: usize, log_likelihood: f64, max_gap: f64) -> bool {
        let is_near = |(ours, &theirs): (usize, &usize)| {
            let (ours, theirs) = (self.q[ours..].iter().step_by(k), q[theirs..].iter().step_by(k));
            // Two faint sources are near to each other whatever they stand for.
            let most = ours.clone().copied().fold(0.0, f64::max);
            ours.zip(theirs).all(|(ours, theirs)| (ours - theirs).abs() < max_gap * most)
        };
        log_likelihood <= self.log_likelihood && best_match(&self.q, k, q).iter().enumerate().all(is_near)
    }

    /// The gain that counts as none for a run at this log-likelihood.
    pub(crate) fn tolerance_at(&self, log_likelihood: f64) -> f64 {
        LAG_SHARE * (self.log_likelihood - log_likelihood)
    }
}
