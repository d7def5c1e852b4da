//! A finished start, which a later one at the same K need not follow to the end.

use crate::matching::best_match;

/// A run has joined its leader when every proportion of every individual is this near. Modes differ in
/// where some individuals mostly belong. Two modes of the HapMap founders, 12 units apart, were still
/// told apart at 0.15.
const MAX_GAP: f64 = 0.1;
/// The same for a start that is not from groups. Few individuals have modes that lie closer: at 0.1, starts on
/// a panel of 166 joined a leader that they would have beaten by 91.
const MAX_COLD_GAP: f64 = 0.02;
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
    pub(crate) fn is_joined_by(&self, q: &[f64], k: usize, log_likelihood: f64, is_warm: bool) -> bool {
        let max_gap = if is_warm { MAX_GAP } else { MAX_COLD_GAP };
        let order = best_match(&self.q, k, q);
        let is_near =
            |(ours, theirs): (&[f64], &[f64])| (0..k).all(|c| (ours[c] - theirs[order[c]]).abs() < max_gap);
        log_likelihood <= self.log_likelihood && self.q.chunks(k).zip(q.chunks(k)).all(is_near)
    }

    /// The gain that counts as none for a run at this log-likelihood.
    pub(crate) fn tolerance_at(&self, log_likelihood: f64) -> f64 {
        LAG_SHARE * (self.log_likelihood - log_likelihood)
    }
}
