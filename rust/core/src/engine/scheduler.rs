//! Schedules starts, folds and values of K on a rayon pool, for any kind of data.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use super::threads::take_turns;
use super::{AxesKey, Job, Role, Run, Score};
use crate::Result;
use crate::data::{Folds, View};
use crate::fit::{
    Axes, Coarse, Estimate, MAX_K, MAX_WARM_GAP, Method, Model, Observations, Panel, Pooled, Problem,
    Settings,
};
use crate::random::{Purpose, stream};
use crate::simd::{Lanes, Real, with_lanes};
use crate::stats::Tally;

/// The tolerance is per genotype. Smaller data count as this many, or it would sink below single
/// precision's rounding.
const MIN_COUNTED_GENOTYPES: f64 = 1e5;

/// A fold that starts from its groups' fit has no plateau left to cross, so it need not wait as long to
/// see that it has converged.
const WARM_FOLD_WINDOW: usize = 1;

/// The parts of [`Run::optimism`], to which chunks are dealt in turn. A standard error from this many is
/// itself known to a fifth.
const PARTS: usize = 16;

/// A [`Sweep`](super::Sweep) whose loci have been cut into chunks. Its jobs must have been checked.
pub struct Scheduler<'a, D: Observations> {
    /// All the data.
    pub panel: Panel<'a, D>,
    pub folds: Option<&'a Folds>,
    pub settings: &'a Settings,
    pub at_once: usize,
    pub axes: &'a BTreeMap<AxesKey, Axes>,
}

impl<D: Observations> Scheduler<'_, D> {
    /// Hands each job's axes, with its index, to `finished`.
    pub fn axes_of_each<L: Lanes>(
        &self,
        simd: L,
        jobs: &[Job],
        finished: &(dyn Fn(usize, Axes) + Sync),
    ) -> Result<()> {
        take_turns(jobs.len(), self.at_once, |index| {
            let Some(key) = jobs[index].axes() else { return Ok(()) };
            let axes = self.find_axes(simd, key, &self.pooled(simd, key.fold)?)?;
            finished(index, axes);
            Ok(())
        })
    }

    /// Hands each job's run, with its index, to `finished`.
    pub fn run_each<L: Lanes>(
        &self,
        simd: L,
        jobs: &[Job],
        finished: &(dyn Fn(usize, Run) + Sync),
    ) -> Result<()> {
        // What runs share is computed per fold, from that fold's training calls alone.
        let shared = self.for_each(jobs.iter().map(|job| job.role.fold()), |fold| {
            let hidden = fold.map(|_| self.scored(fold).tallies()).transpose()?;
            Ok((self.pooled(simd, fold)?, hidden.map(|(_, by_chunk)| by_chunk)))
        })?;
        let unknown = jobs.iter().filter_map(Job::axes).filter(|key| !self.axes.contains_key(key));
        let found = self.for_each(unknown, |key| self.find_axes(simd, key, &shared[&key.fold].0))?;
        let axes_of = |key: AxesKey| self.axes.get(&key).unwrap_or_else(|| &found[&key]);
        // The slowest runs go first, so that the threads finish together.
        let queue =
            jobs.iter().enumerate().map(|(index, job)| (job.role.fold().is_some(), MAX_K - job.k, index));
        self.for_each(queue, |(.., index)| {
            let (job, fold) = (&jobs[index], jobs[index].role.fold());
            let (pooled, hidden) = &shared[&fold];
            let mut problem = self.problem(simd, fold, pooled);
            let run = match self.start(&mut problem, job, job.axes().map(axes_of))? {
                Some(model) => self.run_one(&problem, job, model, hidden.as_deref())?,
                None => self.joined(&problem, 0),
            };
            finished(index, run);
            Ok(())
        })?;
        Ok(())
    }

    /// For a run that starts from its groups' fit. Smaller data cost little to follow to their ends.
    fn allow_shortcuts<L: Lanes>(&self, problem: &mut Problem<L, D>, job: &Job, axes: &Axes) {
        problem.is_warm = true;
        problem.max_gap = MAX_WARM_GAP;
        if job.role.fold().is_some() && self.settings.fold_tolerance > 0.0 {
            problem.window = WARM_FOLD_WINDOW;
        }
        if job.may_be_rough && axes.is_surplus(job.k) {
            problem.tolerance = self.tolerance(problem.pooled, true);
        }
    }

    /// The gain that counts as none for a start, or the rougher one for a fold.
    fn tolerance<T>(&self, pooled: &Pooled<T, D>, is_rough: bool) -> f64 {
        let genotypes: u64 = pooled.tallies.iter().map(|tally| tally.genotypes).sum();
        let strict = self.settings.tolerance * (genotypes as f64).max(MIN_COUNTED_GENOTYPES);
        let rough = self.settings.fold_tolerance * (pooled.tallies.len() + pooled.n_free) as f64;
        if is_rough { strict.max(rough) } else { strict }
    }

    fn pooled<L: Lanes>(&self, simd: L, fold: Option<usize>) -> Result<Pooled<L::T, D>> {
        Pooled::new(simd, self.panel(fold, View::Training), fold.map_or(0.0, |_| self.settings.shrink))
    }

    fn find_axes<L: Lanes>(&self, simd: L, key: AxesKey, pooled: &Pooled<L::T, D>) -> Result<Axes> {
        let random = stream(self.settings.seed, Purpose::Axes, &[key.fold.map_or(0, |f| f + 1), key.width]);
        Axes::compute(&self.problem(simd, key.fold, pooled), self.settings.isa, key.width, random)
    }

    fn panel<'a>(&'a self, fold: Option<usize>, view: fn(&'a Folds, usize) -> View<'a>) -> Panel<'a, D> {
        Panel {
            view: self.folds.zip(fold).map_or(View::All, |(folds, fold)| view(folds, fold)),
            ..self.panel
        }
    }

    fn scored(&self, fold: Option<usize>) -> Panel<'_, D> {
        self.panel(fold, |folds, fold| View::Hidden(folds.scored(), fold))
    }

    fn problem<'a, L: Lanes>(
        &'a self,
        simd: L,
        fold: Option<usize>,
        pooled: &'a Pooled<L::T, D>,
    ) -> Problem<'a, L, D> {
        let panel = Panel { tiles: &pooled.tiles, ..self.panel(fold, View::Training) };
        Problem::new(simd, panel, pooled, self.tolerance(pooled, fold.is_some()))
    }

    /// A start from groups also lets the problem take shortcuts. There is none if the groups join the leader.
    fn start<'a, L: Lanes>(
        &self,
        problem: &mut Problem<'a, L, D>,
        job: &'a Job,
        axes: Option<&Axes>,
    ) -> Result<Option<Model<L::T>>> {
        if let Some(estimate) = &job.init {
            return Ok(Some(Model::from_estimate(&problem.panel, job.k, estimate)));
        }
        problem.leader = job.leader.as_ref();
        let (number, fold) = match job.role {
            Role::Start(number) => (number, 0),
            Role::Fold(fold) => (0, fold + 1),
        };
        let mut random = stream(self.settings.seed, Purpose::Start, &[job.k, number, fold]);
        // EM is for replaying textbook results, so it gets no help from Newton's method.
        if let Some(axes) = axes.filter(|_| self.settings.method == Method::Newton)
            && let Some(coarse) = Coarse::new(problem, axes, (fold == 0).then_some(number), &mut random)?
        {
            self.allow_shortcuts(problem, job, axes);
            return coarse.start(problem, axes, job.k, number, &mut random);
        }
        problem.start(job.k, axes, number, random).map(Some)
    }

    /// A run that joined its leader after this many iterations.
    fn joined<L: Lanes>(&self, problem: &Problem<L, D>, iterations: usize) -> Run {
        let leader = problem.leader.expect("only a run with a leader joins it");
        let calls: Tally = problem.pooled.tallies.iter().copied().sum();
        Run {
            estimate: Estimate { q: Vec::new(), p: Vec::new() },
            fitted: Score { log_likelihood: leader.log_likelihood + calls.constant, calls },
            hidden: None,
            optimism: Vec::new(),
            iterations,
            converged: true,
            joined: true,
            resolution: self.tolerance(problem.pooled, false),
        }
    }

    fn run_one<L: Lanes>(
        &self,
        problem: &Problem<L, D>,
        job: &Job,
        mut model: Model<L::T>,
        hidden: Option<&[Tally]>,
    ) -> Result<Run> {
        let mut outcome = problem.optimise(&mut model, self.settings, &job.held)?;
        if outcome.joined {
            return Ok(self.joined(problem, outcome.iterations));
        }
        // Nothing is known of an individual without visible calls.
        for (q, _) in
            model.q.chunks_mut(job.k).zip(&problem.pooled.tallies).filter(|(_, tally)| tally.copies == 0)
        {
            q.fill(1.0 / job.k as f64);
        }
        if let Some((probed, fold)) = self.folds.and_then(Folds::probed).zip(job.role.fold()) {
            // Whole individuals were hidden. Half of their calls now give them an ancestry to be scored with.
            let (k, trained) = (job.k, model.q.clone());
            let panel = Panel { view: View::Hidden(probed, fold), ..self.panel };
            outcome.converged &= Problem { panel, ..*problem }.project(&mut model)?.converged;
            for (i, _) in problem.pooled.tallies.iter().enumerate().filter(|(_, tally)| tally.copies > 0) {
                model.q[i * k..][..k].copy_from_slice(&trained[i * k..][..k]);
            }
        }
        let fitted = self.score(&model, &problem.panel, &problem.pooled.chunk_tallies)?;
        let hidden =
            hidden.map(|calls| self.score(&model, &self.scored(job.role.fold()), calls)).transpose()?;
        let parts = fitted.iter().zip(hidden.iter().flatten());
        Ok(Run {
            fitted: Score::total(fitted.iter()),
            hidden: hidden.as_ref().map(|parts| Score::total(parts.iter())),
            optimism: parts
                .map(|(fitted, hidden)| Some(fitted.per_genotype()? - hidden.per_genotype()?))
                .collect(),
            estimate: model.to_estimate(&problem.panel),
            iterations: outcome.iterations,
            converged: outcome.converged,
            joined: false,
            resolution: self.tolerance(problem.pooled, job.role.fold().is_some()),
        })
    }

    /// The score of the panel's visible calls in each of [`PARTS`] parts. `calls` has their tally in each chunk.
    fn score<T: Real>(&self, model: &Model<T>, panel: &Panel<D>, calls: &[Tally]) -> Result<Vec<Score>> {
        let kernels = with_lanes!(self.settings.isa, f64, |simd| model.log_likelihoods(simd, panel))?;
        let score =
            |(kernel, &calls): (f64, &Tally)| Score { log_likelihood: kernel + calls.constant, calls };
        let scores: Vec<_> = kernels.into_iter().zip(calls).map(score).collect();
        Ok((0..PARTS).map(|part| Score::total(scores.iter().skip(part).step_by(PARTS))).collect())
    }

    /// Works through the distinct keys in ascending order, one to a thread.
    fn for_each<K: Ord + Copy + Send + Sync, R: Send>(
        &self,
        keys: impl Iterator<Item = K>,
        work: impl Fn(K) -> Result<R> + Sync,
    ) -> Result<BTreeMap<K, R>> {
        let keys: Vec<K> = keys.collect::<BTreeSet<K>>().into_iter().collect();
        let results = Mutex::new(BTreeMap::new());
        take_turns(keys.len(), self.at_once, |index| {
            let result = work(keys[index])?;
            results.lock().expect("no taker panics while it holds the lock").insert(keys[index], result);
            Ok(())
        })?;
        Ok(results.into_inner().expect("no taker panics while it holds the lock"))
    }
}
