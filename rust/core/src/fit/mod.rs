//! One fit: a start, then an optimiser.

mod ancestry_step;
mod axes;
mod basis;
mod coarse;
mod em;
mod frequency_step;
mod hybrids;
mod leader;
mod model;
mod momentum;
mod newcomers;
mod newton;
mod observations;
mod panel;
mod pooled;
mod refresh;
mod simplex_step;
mod start;

pub(crate) use axes::krylov_products;
pub use axes::{Axes, axes_for};
pub(crate) use coarse::{Coarse, bytes_for_groups};
pub use hybrids::{Cross, Hybrid, Hybrids, States};
pub use leader::Leader;
pub(crate) use leader::MAX_WARM_GAP;
pub(crate) use model::Model;
pub use newcomers::Sampling;
pub(crate) use newton::kept_curvature_bytes;
pub(crate) use observations::Observations;
pub(crate) use panel::{KEPT_TILE_BYTES, Panel};
pub(crate) use pooled::Pooled;

use crate::Result;
use crate::random::Stream;
use crate::simd::{Isa, Lanes, Precision};

/// The largest K that can be fitted. It is far above any in use, and bounds the work of a Newton step,
/// which grows with the cube of K.
pub const MAX_K: usize = 128;

/// Where Newton's method gives up by default. A run usually takes under a hundred iterations, so this
/// only ends one that crawls.
pub const MAX_NEWTON_ITERATIONS: usize = 2_000;
/// The same for EM, whose steps are much shorter.
pub const MAX_EM_STEPS: usize = 20_000;

/// The usual [`Problem::window`]. One iteration would not do, since the step after a restart of the
/// momentum gains little.
const WINDOW: usize = 3;

/// The optimiser.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Block Newton steps with quasi-Newton extrapolation.
    Newton,
    /// Textbook EM.
    Em,
}

/// What all runs of a sweep share.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The optimiser.
    pub method: Method,
    /// Its arithmetic.
    pub precision: Precision,
    /// For Newton, the cap on iterations. For EM, the exact number of steps.
    /// With `None`, either runs until it converges or reaches [`MAX_NEWTON_ITERATIONS`] or [`MAX_EM_STEPS`].
    pub iterations: Option<usize>,
    /// A full-data run has converged when it gains less than this per called genotype.
    pub tolerance: f64,
    /// A fold's run, which needs less precision, has converged when it gains less than this per
    /// individual and free allele frequency. So has a [rough](crate::Job::may_be_rough) start. A source that fits only noise gains about 0.5 on that scale.
    pub fold_tolerance: f64,
    /// Pseudo-counts per allele and source in a fold's run, on average. A locus's alleles share them by
    /// their frequencies in the fold's training calls. Full-data runs get none.
    pub shrink: f64,
    /// The root of every random stream.
    pub seed: u64,
    /// The instruction set of the kernels.
    pub isa: Isa,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            method: Method::Newton,
            precision: Precision::Single,
            iterations: None,
            tolerance: 1e-9,
            fold_tolerance: 2e-3,
            shrink: 0.5,
            seed: 1,
            isa: Isa::best(),
        }
    }
}

/// Ancestry and allele frequencies, each stored row by row.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimate {
    /// Individuals x K.
    pub q: Vec<f64>,
    /// K x loci, the frequency of each second allele, if all loci are biallelic.
    /// Otherwise K x alleles, locus by locus.
    pub p: Vec<f64>,
}

/// What a run leaves as its start has it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Held {
    /// Everything is fitted.
    #[default]
    Nothing,
    /// The frequencies: the individuals are projected on them.
    Frequencies,
    /// These individuals' ancestry: the fit is supervised.
    Ancestry(Vec<usize>),
}

impl Held {
    pub(crate) fn individuals(&self) -> impl Iterator<Item = usize> {
        if let Self::Ancestry(individuals) = self { individuals.as_slice() } else { &[] }.iter().copied()
    }
}

/// What an optimiser works on.
pub(crate) struct Problem<'a, L: Lanes, D: Observations> {
    pub simd: L,
    pub panel: Panel<'a, D>,
    pub pooled: &'a Pooled<L::T, D>,
    /// The gain in log-likelihood that counts as none.
    pub tolerance: f64,
    /// A run has converged when this many iterations together gain less than the tolerance. It may
    /// end sooner, once less than that is left to gain.
    pub window: usize,
    pub leader: Option<&'a Leader>,
    /// How near to its leader a run has joined it.
    pub max_gap: f64,
    /// Whether the start's frequencies already suit its ancestry, so that the first step is in ancestry.
    pub is_warm: bool,
    /// Whether Newton's method may solve for the [change of basis](basis).
    pub may_change_basis: bool,
}

pub(crate) struct Outcome {
    pub iterations: usize,
    pub converged: bool,
    /// Whether the run stopped because it had joined its leader.
    pub joined: bool,
    /// The last objective that was accepted, for the runs that compute one.
    pub objective: f64,
}

impl Outcome {
    fn new(iterations: usize, converged: bool) -> Self {
        Self { iterations, converged, joined: false, objective: f64::NEG_INFINITY }
    }
}

impl<'a, L: Lanes, D: Observations> Problem<'a, L, D> {
    pub fn new(simd: L, panel: Panel<'a, D>, pooled: &'a Pooled<L::T, D>, tolerance: f64) -> Self {
        Self {
            simd,
            panel,
            pooled,
            tolerance,
            window: WINDOW,
            leader: None,
            max_gap: leader::MAX_COLD_GAP,
            is_warm: false,
            may_change_basis: true,
        }
    }

    /// A start from the leading axes, which K = 1 does without. `number` counts a K's starts from 0.
    pub fn start(
        &self,
        k: usize,
        axes: Option<&Axes>,
        number: usize,
        mut random: Stream,
    ) -> Result<Model<L::T>> {
        let q = match axes {
            Some(axes) => start::ancestry(axes, k, number, &mut random, self.panel.monitor)?,
            None => vec![1.0; self.panel.n_individuals()],
        };
        let mut model = Model::with_even_frequencies(self.panel.chunks, k, q);
        em::fit_frequencies(self, &mut model)?;
        Ok(model)
    }

    pub fn optimise(&self, model: &mut Model<L::T>, settings: &Settings, held: &Held) -> Result<Outcome> {
        if *held == Held::Frequencies {
            return self.project(model);
        }
        match (settings.method, settings.iterations) {
            (_, Some(0)) => Ok(Outcome::new(0, false)),
            (_, cap) if *held != Held::Nothing && model.k > 1 => {
                newton::optimise(self, model, cap.unwrap_or(MAX_NEWTON_ITERATIONS), held)
            }
            (Method::Em, Some(steps)) if model.k > 1 => em::optimise(self, model, steps, false),
            _ if model.k == 1 => {
                *model = em::fit_one_source(self, std::mem::take(&mut model.q))?;
                Ok(Outcome::new(1, true))
            }
            (Method::Em, _) => em::optimise(self, model, MAX_EM_STEPS, true),
            (Method::Newton, cap) => {
                newton::optimise(self, model, cap.unwrap_or(MAX_NEWTON_ITERATIONS), held)
            }
        }
    }

    /// Fits everybody's ancestry anew, to the model's frequencies as they are.
    pub fn project(&self, model: &mut Model<L::T>) -> Result<Outcome> {
        model.q.fill(1.0 / model.k as f64);
        if model.k == 1 {
            return Ok(Outcome::new(0, true));
        }
        newton::optimise(self, model, MAX_NEWTON_ITERATIONS, &Held::Frequencies)
    }
}

/// Checks that a start is individuals x K, for some K that is allowed.
pub(crate) fn check_ancestry(q: &[f64], n_individuals: usize) -> Result<()> {
    let (require, k) = (crate::Error::require, q.len() / n_individuals);
    require(q.len() == k * n_individuals && (1..=MAX_K).contains(&k), "a start must be individuals x K")?;
    require(q.iter().all(|x| (0.0..=1.0).contains(x)), "a start's values must be from 0 to 1")?;
    require(q.chunks(k).all(|row| row.iter().sum::<f64>() > 0.0), "a start's ancestry has a row of zeros")
}
