//! Schedules starts, folds and values of K on a rayon pool.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::ThreadPool;

use crate::fit::{Axes, Columns, Model, Pooled, Problem, axes_for, check_ancestry};
use crate::panel::{Chunk, Panel, View};
use crate::random::{Purpose, stream};
use crate::simd::{Lanes, with_lanes};
use crate::tally::tally_individuals;
use crate::{Error, Estimate, Folds, Genotypes, Held, MAX_K, Monitor, Precision, Result, Settings, Tally};

/// Above this many genotypes one run keeps every thread busy, so runs take turns and memory holds one.
const LARGE: usize = 500_000_000;

/// What a run is for. Starts and folds are counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A maximum-likelihood fit to all calls.
    Start(usize),
    /// A fit without one fold, which is then scored on it.
    Fold(usize),
}

impl Role {
    fn fold(self) -> Option<usize> {
        match self {
            Self::Start(_) => None,
            Self::Fold(fold) => Some(fold),
        }
    }
}

/// One run to make. Its result depends on this, the data and the settings, and on no other job.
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
}

/// How well a fit predicts some calls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// With the multinomial constant.
    pub log_likelihood: f64,
    /// The calls.
    pub calls: Tally,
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
    /// Passes of the optimiser over the data.
    pub iterations: usize,
    /// False if the run stopped at its cap.
    pub converged: bool,
    /// The gain in log-likelihood that the optimiser took for none.
    pub resolution: f64,
}

/// A pool of this many threads, or of one per available core.
pub fn thread_pool(threads: Option<usize>) -> Result<ThreadPool> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).build();
    pool.map_err(|error| Error::Invalid(format!("could not start the threads: {error}")))
}

/// Runs every job, and hands each result with its index in `jobs` to `finished` as it ends.
///
/// Each thread of `pool` takes whole runs while there are any, and then helps with the others'.
pub fn run_jobs(
    pool: &ThreadPool,
    genotypes: &Genotypes,
    folds: Option<&Folds>,
    jobs: &[Job],
    settings: &Settings,
    monitor: &Monitor,
    finished: &(dyn Fn(usize, Run) + Sync),
) -> Result<()> {
    check(genotypes, folds, jobs)?;
    let chunks = Chunk::cut(genotypes);
    let panel = Panel::new(genotypes, &chunks, monitor);
    let sweep = Sweep { pool, panel, folds, settings };
    with_lanes!(settings.isa, settings.precision, |simd| sweep.run(simd, jobs, finished))
}

fn check(genotypes: &Genotypes, folds: Option<&Folds>, jobs: &[Job]) -> Result<()> {
    let (n, n_loci) = (genotypes.n_individuals(), genotypes.n_loci());
    let require = Error::require;
    require(n_loci > 0, "there are no loci")?;
    require(
        folds.is_none_or(|folds| folds.shape() == (n, n_loci)),
        "the folds were laid out for other data",
    )?;
    let columns = Columns::new(genotypes).count();
    for Job { k, role, init, held } in jobs {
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

struct Sweep<'a> {
    pool: &'a ThreadPool,
    panel: Panel<'a>,
    folds: Option<&'a Folds>,
    settings: &'a Settings,
}

impl Sweep<'_> {
    fn run<L: Lanes>(&self, simd: L, jobs: &[Job], finished: &(dyn Fn(usize, Run) + Sync)) -> Result<()> {
        // What runs share is computed per fold, from that fold's training calls alone.
        let shared = self.for_each(jobs.iter().map(|job| job.role.fold()), |&fold| {
            let hidden = fold.map(|_| tally_individuals(&self.scored(fold))).transpose()?;
            let shrink = fold.map_or(0.0, |_| self.settings.shrink);
            let pooled = Pooled::new(simd, self.panel(fold, View::Training), shrink)?;
            Ok((pooled, hidden.map(|tallies| tallies.into_iter().sum())))
        })?;
        let problem = |fold: Option<usize>| self.problem(simd, fold, &shared[&fold].0);
        let axes_key =
            |job: &Job| (job.k > 1 && job.init.is_none()).then(|| (job.role.fold(), axes_for(job.k)));
        let axes = self.for_each(jobs.iter().filter_map(axes_key), |&(fold, width)| {
            let random = stream(self.settings.seed, Purpose::Axes, &[fold.map_or(0, |f| f + 1), width]);
            Axes::compute(&problem(fold), width, random)
        })?;
        // The slowest runs go first, so that the threads finish together.
        let queue =
            jobs.iter().enumerate().map(|(index, job)| (job.role.fold().is_some(), MAX_K - job.k, index));
        self.for_each(queue, |&(.., index)| {
            let job = &jobs[index];
            let fold = job.role.fold();
            finished(
                index,
                self.run_one(&problem(fold), job, axes_key(job).map(|key| &axes[&key]), shared[&fold].1)?,
            );
            self.panel.monitor.finish_one();
            Ok(())
        })?;
        Ok(())
    }

    fn panel<'a>(&'a self, fold: Option<usize>, view: fn(&'a Folds, usize) -> View<'a>) -> Panel<'a> {
        Panel {
            view: self.folds.zip(fold).map_or(View::All, |(folds, fold)| view(folds, fold)),
            ..self.panel
        }
    }

    fn scored(&self, fold: Option<usize>) -> Panel<'_> {
        self.panel(fold, |folds, fold| View::Hidden(folds.scored(), fold))
    }

    fn problem<'a, L: Lanes>(
        &'a self,
        simd: L,
        fold: Option<usize>,
        pooled: &'a Pooled<L::T>,
    ) -> Problem<'a, L> {
        let genotypes: u64 = pooled.tallies.iter().map(|tally| tally.genotypes).sum();
        // On small data the tolerance would otherwise sink below single precision's rounding.
        let mut tolerance = self.settings.tolerance * (genotypes as f64).max(1e5);
        if fold.is_some() {
            tolerance =
                tolerance.max(self.settings.fold_tolerance * (pooled.tallies.len() + pooled.n_free) as f64);
        }
        let panel = Panel { tiles: &pooled.tiles, ..self.panel(fold, View::Training) };
        Problem { simd, panel, pooled, tolerance }
    }

    fn run_one<L: Lanes>(
        &self,
        problem: &Problem<L>,
        job: &Job,
        axes: Option<&Axes>,
        hidden: Option<Tally>,
    ) -> Result<Run> {
        let mut model = match (&job.init, job.role) {
            (Some(estimate), _) => Model::from_estimate(&problem.panel, job.k, estimate),
            (None, role) => {
                let (number, fold) = match role {
                    Role::Start(number) => (number, 0),
                    Role::Fold(fold) => (0, fold + 1),
                };
                problem.start(
                    job.k,
                    axes,
                    number,
                    stream(self.settings.seed, Purpose::Start, &[job.k, number, fold]),
                )?
            }
        };
        let mut outcome = problem.optimise(&mut model, self.settings, &job.held)?;
        for (q, _) in
            model.q.chunks_mut(job.k).zip(&problem.pooled.tallies).filter(|(_, tally)| tally.copies == 0)
        {
            q.fill(1.0 / job.k as f64);
        }
        if let Some((probed, fold)) = self.folds.and_then(Folds::probed).zip(job.role.fold()) {
            let (k, trained) = (job.k, model.q.clone());
            let panel = Panel { view: View::Hidden(probed, fold), ..self.panel };
            outcome.converged &= Problem { panel, ..*problem }.project(&mut model)?.converged;
            for (i, _) in problem.pooled.tallies.iter().enumerate().filter(|(_, tally)| tally.copies > 0) {
                model.q[i * k..][..k].copy_from_slice(&trained[i * k..][..k]);
            }
        }
        let score = |panel: &Panel, calls: Tally| {
            let kernel =
                with_lanes!(self.settings.isa, Precision::Double, |simd| model.log_likelihood(simd, panel))?;
            Ok(Score { log_likelihood: kernel + calls.constant, calls })
        };
        Ok(Run {
            fitted: score(&problem.panel, problem.pooled.tallies.iter().copied().sum())?,
            hidden: hidden.map(|calls| score(&self.scored(job.role.fold()), calls)).transpose()?,
            estimate: model.to_estimate(&problem.panel),
            iterations: outcome.iterations,
            converged: outcome.converged,
            resolution: problem.tolerance,
        })
    }

    /// Works through the distinct keys in ascending order, one to a thread.
    ///
    /// The takers are pinned by `broadcast`. As ordinary rayon tasks, a thread that waits inside
    /// one run could steal a second and hold both in memory, with the first stalled.
    fn for_each<K: Ord + Copy + Send + Sync, R: Send>(
        &self,
        keys: impl Iterator<Item = K>,
        work: impl Fn(&K) -> Result<R> + Sync,
    ) -> Result<BTreeMap<K, R>> {
        let keys: Vec<K> = keys.collect::<BTreeSet<K>>().into_iter().collect();
        let size = self.panel.n_individuals().saturating_mul(self.panel.genotypes.n_loci());
        let (next, results) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()));
        let takers = self.pool.broadcast(|thread| {
            while (size <= LARGE || thread.index() == 0)
                && let Some(key) = keys.get(next.fetch_add(1, Relaxed))
            {
                let result = work(key)?;
                results.lock().expect("no taker panics while it holds the lock").insert(*key, result);
            }
            Ok(())
        });
        takers.into_iter().collect::<Result<()>>()?;
        Ok(results.into_inner().expect("no taker panics while it holds the lock"))
    }
}
