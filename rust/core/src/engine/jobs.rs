//! What a sweep is asked to do, and what it gives back.

use crate::data::{Folds, Genotypes};
use crate::fit::{Estimate, Held, Leader, MAX_K, axes_for, check_ancestry};
use crate::stats::Tally;
use crate::{Error, Result};

/// What a run is for. Starts and folds are counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A maximum-likelihood fit to all calls.
    Start(usize),
    /// A fit without one fold, which is then scored on it.
    Fold(usize),
}

impl Role {
    pub(crate) fn fold(self) -> Option<usize> {
        match self {
            Self::Start(_) => None,
            Self::Fold(fold) => Some(fold),
        }
    }
}

/// One run to make. Its result depends on this, the data and the settings, and on nothing else.
#[derive(Clone, Debug)]
pub struct Job {
    /// The number of sources.
    pub k: usize,
    /// What the run is for.
    pub role: Role,
    /// Where to start, instead of the run's own choice.
    pub init: Option<Estimate>,
    /// What stays as in `init`. A run that holds anything takes Newton steps.
    pub held: Held,
    /// For a later start, the first. The run stops if it joins that, and is then marked as [`Run::joined`].
    pub leader: Option<Leader>,
    /// Whether a start need only converge as a fold does, if its K is plainly too large. Its last source
    /// then fits noise, and would creep on for hundreds of iterations.
    pub may_be_rough: bool,
}

impl Job {
    /// A run that chooses its own start, and fits everything.
    pub fn new(k: usize, role: Role) -> Self {
        Self { k, role, init: None, held: Held::Nothing, leader: None, may_be_rough: false }
    }

    /// The axes that its start is made from, if it needs any.
    pub fn axes(&self) -> Option<AxesKey> {
        (self.k > 1 && self.init.is_none())
            .then(|| AxesKey { fold: self.role.fold(), width: axes_for(self.k) })
    }
}

/// Names the [`Axes`](crate::Axes) that several jobs share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AxesKey {
    /// The fold that is hidden from them, if any.
    pub fold: Option<usize>,
    /// How many there are.
    pub width: usize,
}

/// How well a fit predicts some calls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// With the multinomial constant.
    pub log_likelihood: f64,
    /// The calls.
    pub calls: Tally,
}

impl Score {
    /// That of all these sets of calls together.
    pub(crate) fn total<'a>(scores: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let log_likelihood = scores.clone().map(|score| score.log_likelihood).sum();
        Self { log_likelihood, calls: scores.map(|score| score.calls).sum() }
    }

    pub(crate) fn per_genotype(&self) -> Option<f64> {
        (self.calls.genotypes > 0).then(|| self.log_likelihood / self.calls.genotypes as f64)
    }
}

/// A finished job.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    /// The fit. Individuals with no visible calls have equal ancestry in all sources.
    pub estimate: Estimate,
    /// The score of the calls that it was fitted to.
    pub fitted: Score,
    /// For a fold, the score of the hidden calls.
    pub hidden: Option<Score>,
    /// For a fold, how much better it scores a genotype that it was fitted to than a hidden one, in each of a few
    /// parts of the loci. Each part is spread along the genome, and has none if it lacks either kind. The
    /// difference cancels what some loci have more of than others, so its spread gives one fold a standard error.
    pub optimism: Vec<Option<f64>>,
    /// Passes of the optimiser over the data.
    pub iterations: usize,
    /// False if the run stopped at its cap.
    pub converged: bool,
    /// Whether it stopped on reaching its job's leader. It then has the leader's score, and an empty estimate.
    pub joined: bool,
    /// The gain in log-likelihood that counts as none for a run of its role.
    pub resolution: f64,
}

pub(crate) fn check(genotypes: &Genotypes, folds: Option<&Folds>, jobs: &[Job]) -> Result<()> {
    let (n, n_loci) = (genotypes.n_individuals(), genotypes.n_loci());
    let require = Error::require;
    require(n_loci > 0, "there are no loci")?;
    require(
        folds.is_none_or(|folds| folds.shape() == (n, n_loci)),
        "the folds were laid out for other data",
    )?;
    let columns = genotypes.n_frequencies();
    for Job { k, role, init, held, leader, .. } in jobs {
        require(leader.as_ref().is_none_or(|leader| leader.q.len() == n * k), "a leader has another K")?;
        require(*held == Held::Nothing || init.is_some(), "only a given start can be held")?;
        require(held.individuals().all(|i| i < n), "a held individual does not exist")?;
        require((1..=MAX_K.min(n)).contains(k), &format!("K must be from 1 to {}, not {k}", MAX_K.min(n)))?;
        require(
            role.fold().is_none_or(|f| f < folds.map_or(0, Folds::n_folds)),
            "a job names a fold that does not exist",
        )?;
        if let Some(Estimate { q, p }) = init {
            require(
                q.len() == n * k && p.len() == k * columns,
                &format!("a start for K = {k} must be {n} x {k} and {k} x {columns}"),
            )?;
            require(p.iter().all(|x| (0.0..=1.0).contains(x)), "a start's values must be from 0 to 1")?;
            check_ancestry(q, n)?;
        }
    }
    Ok(())
}
