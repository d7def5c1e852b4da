//! Whether to read a VCF's calls or its likelihoods, where the user has not said.
//!
//! The first records are read both ways, so one pass is enough, and a deep file costs little more than its calls.

use super::evidence::{Evidence, Reading};
use super::support::Call;

/// The trial has about this many genotypes, which take under a tenth of a second.
const TRIAL_GENOTYPES: usize = 1_000_000;
/// Under limits the calls are kept anyway, and the trial only looks for dropout, which needs fewer.
const LIMITED_TRIAL_GENOTYPES: usize = 100_000;
/// But no fewer records than this, to judge each sample by.
const MIN_TRIAL_RECORDS: usize = 200;
/// Fewer homozygous calls than this do not show a sample's depth.
const MIN_HOMOZYGOTES: usize = 20;
/// A sample is shallow if its calls miss more than this share of heterozygotes, as below a mean of six reads.
const MAX_MISSED: f64 = 0.1;
/// Calls that miss this share of heterozygotes, as below a mean of 14 reads, lose about 1% with those that
/// show an allele only once. Ho, Fis and hybrid classes then need the likelihoods, though ancestry does not.
const MAX_HARMLESS: f64 = 0.002;
/// Depth biases the calls if this share of the samples is shallow.
const MIN_SHALLOW_SHARE: f64 = 0.1;
/// The calls are kept if the likelihoods would lose, or overrule, more than this share of them.
const MAX_LOST_SHARE: f64 = 0.2;

/// Why calls or likelihoods were read. A number is that of the samples whose depth biases their calls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Choice {
    /// The caller chose, or else the calls were read because there are too few likelihoods to judge by.
    #[default]
    Unjudged,
    /// Likelihoods, as there is nothing else.
    NoCalls,
    /// Likelihoods, as the calls are biased.
    Shallow(usize),
    /// Calls, which have reads enough.
    Deep,
    /// Calls, as some likelihoods are of polyploids or cannot be read, or many contradict the calls.
    Unusable,
    /// Calls, as they are imputed, and so know more than the reads.
    Imputed(usize),
    /// Calls, as many have more than two alleles or no likelihoods.
    Incomplete(usize),
    /// Calls, as someone has made many missing that have likelihoods.
    Filtered(usize),
    /// Calls, as limits on depth and quality are how users deal with shallow calls themselves.
    Limited(usize),
}

impl Choice {
    pub(super) fn under_limits(self) -> Self {
        match self {
            Self::Shallow(n_samples) => Self::Limited(n_samples),
            Self::NoCalls | Self::Deep => Self::Unjudged,
            other => other,
        }
    }

    pub(super) fn is_likelihoods(self) -> bool {
        matches!(self, Self::NoCalls | Self::Shallow(_))
    }
}

fn is_much(part: usize, whole: usize) -> bool {
    part as f64 > MAX_LOST_SHARE * whole as f64
}

/// For each sample that has enough calls to tell, the share of heterozygotes that they miss.
fn missed_shares(tallies: &[(f64, f64)]) -> impl Iterator<Item = f64> {
    let judged = tallies.iter().filter(|(count, _)| *count >= MIN_HOMOZYGOTES as f64);
    judged.map(|(count, sum)| sum / count)
}

/// What the genotypes whose likelihoods say something have shown so far.
#[derive(Default)]
pub struct Trial {
    /// For each sample, its expected homozygotes, and their summed chances that a heterozygote looks the same.
    homozygotes: Vec<(f64, f64)>,
    /// The same for its calls that have only a depth. They show dropout, but have no say in the choice.
    bare_calls: Vec<(f64, f64)>,
    n_called: usize,
    n_uncalled: usize,
    n_imputed: usize,
    pub has_fault: bool,
}

impl Trial {
    pub fn new(n_samples: usize) -> Self {
        let zeros = vec![(0.0, 0.0); n_samples];
        Self { homozygotes: zeros.clone(), bare_calls: zeros, ..Self::default() }
    }

    /// How many records with an ALT are read both ways.
    pub fn n_records(&self, has_limits: bool) -> usize {
        let n_genotypes = if has_limits { LIMITED_TRIAL_GENOTYPES } else { TRIAL_GENOTYPES };
        (n_genotypes / self.homozygotes.len()).max(MIN_TRIAL_RECORDS)
    }

    #[inline]
    pub fn see(&mut self, sample: usize, reading: &Reading, is_imputed: bool) {
        let Reading { call, depth, triple: [x0, x1, x2], .. } = *reading;
        if !call.is_called {
            self.n_uncalled += 1;
            return;
        }
        self.n_called += 1;
        self.n_imputed += usize::from(is_imputed);
        let top = x0.max(x2);
        if top > x1 {
            // Some that look homozygous are not, so each counts by the chance that it is.
            let weight = f64::from(top / (top + x1));
            // With d reads of one allele, x1 / top is 2^-d. A heterozygote's d reads agree twice as often as that.
            let by_likelihoods = f64::from(2.0 * x1 / top);
            // Badly mapped reads leave deep calls in doubt too, but that is not the bias of low depth.
            let by_depth = depth.map_or(f64::INFINITY, |depth| (1.0 - depth).exp2());
            let missed = if call.ploidy == 2 { by_likelihoods.min(by_depth) } else { 0.0 };
            let (count, sum) = &mut self.homozygotes[sample];
            *count += weight;
            *sum += weight * missed;
        }
    }

    /// Notes a call in a record without likelihoods.
    pub fn see_depth(&mut self, sample: usize, call: Call, depth: f64) {
        // A depth of 0 or 1 may be a filler. Where it is real, other calls have two or three reads.
        if call.is_called && call.ploidy == 2 && depth > 1.0 {
            let (count, sum) = &mut self.bare_calls[sample];
            *count += 1.0;
            *sum += (1.0 - depth).exp2();
        }
    }

    pub fn add(&mut self, other: &Self) {
        let own = self.homozygotes.iter_mut().chain(&mut self.bare_calls);
        for (own, other) in own.zip(other.homozygotes.iter().chain(&other.bare_calls)) {
            *own = (own.0 + other.0, own.1 + other.1);
        }
        self.n_called += other.n_called;
        self.n_uncalled += other.n_uncalled;
        self.n_imputed += other.n_imputed;
        self.has_fault |= other.has_fault;
    }

    /// Whether any sample's calls miss enough heterozygotes to bias what counts them.
    pub fn shows_dropout(&self) -> bool {
        let is_usable = !self.has_fault && !is_much(self.n_imputed, self.n_called);
        let mut shares = missed_shares(&self.homozygotes).chain(missed_shares(&self.bare_calls));
        is_usable && shares.any(|share| share > MAX_HARMLESS)
    }

    pub fn choose(&self, evidence: &Evidence, n_records: usize) -> Choice {
        let losses = &evidence.losses;
        let n_variable = n_records - losses.invariant.len();
        if self.has_fault || is_much(losses.contradictory.len(), n_variable) {
            return if n_variable < MIN_HOMOZYGOTES { Choice::Unjudged } else { Choice::Unusable };
        }
        let n_bare_records = losses.without_likelihoods.len();
        let has_bare_calls = is_much(losses.bare_calls, losses.bare_calls + self.n_called + self.n_uncalled);
        if self.n_called == 0
            && self.n_uncalled > 0
            && !has_bare_calls
            && !is_much(n_bare_records, n_variable)
        {
            return Choice::NoCalls;
        }
        let n_shallow = missed_shares(&self.homozygotes).filter(|&share| share > MAX_MISSED).count();
        let n_judged = missed_shares(&self.homozygotes).count();
        if n_judged == 0 {
            Choice::Unjudged
        } else if (n_shallow as f64) < MIN_SHALLOW_SHARE * n_judged as f64 {
            Choice::Deep
        } else if is_much(self.n_imputed, self.n_called) {
            Choice::Imputed(n_shallow)
        } else if has_bare_calls || is_much(n_bare_records + losses.multiallelic.len(), n_variable) {
            Choice::Incomplete(n_shallow)
        } else if is_much(self.n_uncalled, self.n_called + self.n_uncalled) {
            Choice::Filtered(n_shallow)
        } else {
            Choice::Shallow(n_shallow)
        }
    }
}
