//! A chain's state, and the sweep that moves it.

mod priors;
mod start;

use super::dirichlet::dirichlets;
use super::frequencies::{self, Ancestors};
use super::locations::Locations;
use super::loci::Loci;
use super::mating::Mating;
use super::migrants::Migrants;
use super::pass::{self, Counts, Parameters};
use super::variates::Uniforms;
use super::{Model, Prior};
use crate::random::{Stream, accepts, pick, walk};
use crate::series::mean;
use crate::simd::Choice;
use crate::special::{Histogram, softmax};
use crate::{Monitor, Result};

/// The prior of alpha is uniform up to here.
pub const MAX_ALPHA: f64 = 10.0;
/// Sweeps between two proposals of whole ancestries, which let a pure individual change cluster.
/// With over a hundred loci they are seldom accepted, and are made in proportion less often.
const ANCESTRY_JUMPS: usize = 10;
/// The same with LOCPRIOR. Its data are weak, so more proposals are accepted.
const LOCATION_JUMPS: usize = 3;
/// Sweeps between two updates of the ancestral population, and of the generations of selfing.
const SLOW_UPDATES: usize = 3;
/// Sweeps between two leaps of drift. Each costs several sweeps.
const DRIFT_LEAPS: usize = 5 * SLOW_UPDATES;
/// Sweeps in which the start's ancestry is held, while all else adapts to it.
const SETTLING: usize = 10;
/// Updates of the frequencies and of alpha in each of those sweeps. They need no pass over the calls.
const SETTLING_REPEATS: usize = 4;

/// Between sweeps the state is the parameters alone. The copies' origins are drawn afresh each time.
pub struct Chain<'a, L> {
    simd: L,
    monitor: &'a Monitor,
    admixture: bool,
    pub k: usize,
    /// Individuals x clusters. Without admixture, zeros and ones.
    pub q: Vec<f64>,
    /// Alleles x clusters.
    pub p: Vec<f32>,
    /// With LOCPRIOR, the mean of the clusters' global alphas.
    pub alpha: f64,
    pub ancestors: Option<Ancestors>,
    pub mating: Option<Mating>,
    pub locations: Option<Locations>,
    pub migrants: Option<Migrants>,
    pub random: Stream,
    uniforms: Uniforms,
    sweeps: usize,
}

/// The likelihood of the data at the start of a sweep.
pub struct Likelihood {
    /// Marginal over the origins of copies, and without admixture over the individual's cluster.
    pub by_individual: Vec<f64>,
    /// As STRUCTURE has it: without admixture, given each individual's cluster.
    pub total: f64,
}

impl<'a, L: Choice> Chain<'a, L> {
    pub fn new(
        simd: L,
        loci: &Loci,
        model: Model,
        q: &[f64],
        mut random: Stream,
        monitor: &'a Monitor,
    ) -> Result<Self> {
        let (n, k) = (loci.n_individuals(), q.len() / loci.n_individuals());
        let mut chain = Self {
            simd,
            monitor,
            admixture: model.admixture,
            k,
            q: q.to_vec(),
            p: vec![1.0; loci.n_rows() * k],
            alpha: 1.0,
            ancestors: None,
            mating: None,
            locations: match model.prior {
                Prior::Locations(of) if k > 1 => Some(Locations::new(of, k)),
                _ => None,
            },
            migrants: None,
            uniforms: Uniforms::new(&mut random),
            random,
            sweeps: 0,
        };
        if let Prior::Populations(info) = model.prior {
            chain.migrants = Some(Migrants::new(info, loci, k));
        } else if model.correlated {
            chain.join_surplus_clusters(loci)?;
        }
        if model.correlated {
            chain.ancestors = Some(Ancestors::new(loci, chain.tree(loci)?));
        }
        for round in 0..SETTLING {
            let (_, counts) = chain.draw_origins(loci)?;
            (0..SETTLING_REPEATS).for_each(|_| chain.draw_frequencies(loci, &counts));
            (0..SETTLING_REPEATS).for_each(|_| chain.draw_alpha(&counts));
            if round >= SETTLING / 2 {
                chain.purify(loci)?;
            }
        }
        chain.mating = model.inbreeding.map(|inbreeding| Mating::new(inbreeding, n, k));
        Ok(chain)
    }

    pub fn sweep(&mut self, loci: &Loci) -> Result<Likelihood> {
        self.sweeps += 1;
        if self.sweeps.is_multiple_of(SLOW_UPDATES) {
            self.jump_generations(loci)?;
        }
        let mut marginal = None;
        let with_few_loci = if self.locations.is_some() { LOCATION_JUMPS } else { ANCESTRY_JUMPS };
        let between_jumps = with_few_loci * loci.genotypes.n_loci().div_ceil(100);
        // The labelled take part in the steps for ancestry, which are then overruled by their pedigrees.
        let has_ancestry =
            self.k > 1 && self.migrants.as_ref().is_none_or(|migrants| migrants.has_unlabelled);
        if has_ancestry && !self.admixture {
            marginal = Some(self.draw_clusters(loci)?);
        } else if has_ancestry && self.sweeps.is_multiple_of(between_jumps) {
            self.jump_ancestry(loci)?;
            self.jump_locations(loci)?;
        }
        let (likelihoods, mut counts) = self.draw_origins(loci)?;
        self.draw_pedigrees(loci, &mut counts)?;
        if let Some(mating) = &mut self.mating {
            mating.update(&self.q, &mut counts, &mut self.random);
        }
        self.draw_frequencies(loci, &counts);
        if has_ancestry && self.admixture {
            self.draw_alpha(&counts);
            self.q = self.draw_ancestry(&counts.by_individual);
        }
        if let Some(migrants) = &self.migrants {
            migrants.write_ancestry(&mut self.q);
            if let Some(marginal) = &mut marginal {
                migrants
                    .members
                    .iter()
                    .for_each(|member| marginal[member.individual] = likelihoods[member.individual]);
            }
        }
        Ok(Likelihood { total: likelihoods.iter().sum(), by_individual: marginal.unwrap_or(likelihoods) })
    }

    /// The inbreeding coefficients, as individuals x clusters.
    pub fn coefficients(&self) -> Option<Vec<f64>> {
        self.mating.as_ref().map(|mating| mating.coefficients(self.q.len() / self.k, &mating.generations))
    }

    fn likelihoods(&self, loci: &Loci, q: &[f64], inbreeding: Option<&[f64]>) -> Result<Vec<f64>> {
        pass::likelihoods(self.simd, loci, Parameters { k: self.k, p: &self.p, q, inbreeding }, self.monitor)
    }

    fn support(&self, individual: usize, q: &[f64]) -> f64 {
        self.mating.as_ref().map_or(0.0, |mating| mating.support(individual, q))
    }

    fn draw_origins(&mut self, loci: &Loci) -> Result<(Vec<f64>, Counts)> {
        let inbreeding = self.coefficients();
        let at = Parameters { k: self.k, p: &self.p, q: &self.q, inbreeding: inbreeding.as_deref() };
        let mut pass =
            |q: &[f64]| pass::draw(self.simd, loci, Parameters { q, ..at }, &mut self.uniforms, self.monitor);
        match &mut self.migrants {
            Some(migrants) => migrants.draw_origins(loci, &self.q, &self.p, pass, &mut self.random),
            None => pass(&self.q),
        }
    }

    fn draw_frequencies(&mut self, loci: &Loci, counts: &Counts) {
        if let Some(ancestors) = self.ancestors.as_mut().filter(|_| self.sweeps.is_multiple_of(SLOW_UPDATES))
        {
            let leaps = self.sweeps.is_multiple_of(DRIFT_LEAPS);
            ancestors.update(self.simd, loci, &counts.by_allele, leaps, &mut self.uniforms, &mut self.random);
        }
        self.p = frequencies::draw(
            self.simd,
            loci,
            &counts.by_allele,
            self.ancestors.as_ref(),
            &mut self.uniforms,
        );
    }

    fn draw_ancestry(&mut self, copies: &[u32]) -> Vec<f64> {
        let mut shapes = match &self.locations {
            Some(locations) => locations.alphas(&locations.ln_local),
            None => vec![self.alpha as f32; copies.len()],
        };
        shapes.iter_mut().zip(copies).for_each(|(shape, &copies)| *shape += copies as f32);
        self.draw_dirichlets(shapes)
    }

    /// From shapes to ancestry, both as individuals x clusters.
    fn draw_dirichlets(&mut self, mut q: Vec<f32>) -> Vec<f64> {
        let individuals = (0..q.len()).step_by(self.k).map(|first| first..first + self.k);
        dirichlets(self.simd, &mut q, individuals, 1, &mut self.uniforms);
        q.into_iter().map(f64::from).collect()
    }

    /// With ancestry integrated out, which mixes far better than given it, so ancestry is drawn next.
    fn draw_alpha(&mut self, counts: &Counts) {
        if let Some(locations) = self.locations.as_mut() {
            if self.admixture {
                locations.draw_alphas(&counts.by_individual, &mut self.random);
                self.alpha = mean(&locations.global);
            }
            return;
        }
        let cells = Histogram::of(counts.by_individual.iter().copied());
        let totals = Histogram::of(counts.by_individual.chunks(self.k).map(|row| row.iter().sum()));
        let density = |ln_alpha: f64| match ln_alpha.exp() {
            alpha if alpha >= MAX_ALPHA => f64::NEG_INFINITY,
            alpha => ln_alpha + cells.ln_rising(alpha) - totals.ln_rising(alpha * self.k as f64),
        };
        self.alpha = walk(self.alpha.ln(), 2, 2.0, density, &mut self.random).exp();
    }

    /// Proposes each individual's ancestry from its prior.
    fn jump_ancestry(&mut self, loci: &Loci) -> Result<()> {
        let proposal = self.draw_ancestry(&vec![0; self.q.len()]);
        let gains = self.gains(loci, &proposal)?;
        for ((q, proposal), gain) in self.q.chunks_mut(self.k).zip(proposal.chunks(self.k)).zip(gains) {
            if accepts(gain, &mut self.random) {
                q.copy_from_slice(proposal);
            }
        }
        Ok(())
    }

    /// What each individual's log-likelihood would gain by another ancestry.
    fn gains(&self, loci: &Loci, proposal: &[f64]) -> Result<Vec<f64>> {
        let inbreeding = self.coefficients();
        let old = self.likelihoods(loci, &self.q, inbreeding.as_deref())?;
        let new = self.likelihoods(loci, proposal, inbreeding.as_deref())?;
        let pairs = self.q.chunks(self.k).zip(proposal.chunks(self.k)).enumerate();
        Ok(pairs
            .map(|(i, (q, proposal))| new[i] + self.support(i, proposal) - old[i] - self.support(i, q))
            .collect())
    }

    fn jump_generations(&mut self, loci: &Loci) -> Result<()> {
        let Some(mating) = self.mating.as_ref().filter(|mating| mating.model.selfing) else { return Ok(()) };
        let (mut proposal, ratios) = mating.propose(&self.q, &mut self.random);
        let at = |generations| {
            self.likelihoods(loci, &self.q, Some(&mating.coefficients(ratios.len(), generations)))
        };
        let (old, new) = (at(&mating.generations)?, at(&proposal)?);
        for (i, proposal) in proposal.iter_mut().enumerate() {
            if !accepts(ratios[i] + new[i] - old[i], &mut self.random) {
                *proposal = mating.generations[i];
            }
        }
        self.mating.as_mut().expect("checked above").generations = proposal;
        Ok(())
    }

    /// Without admixture, draws each individual's cluster, and returns its marginal log-likelihood.
    fn draw_clusters(&mut self, loci: &Loci) -> Result<Vec<f64>> {
        let (n, k, inbreeding) = (loci.n_individuals(), self.k, self.coefficients());
        let (whole, mut likelihoods) = (vec![1.0; n], Vec::new());
        for cluster in 0..k {
            let p: Vec<f32> = self.p.iter().skip(cluster).step_by(k).copied().collect();
            let own: Option<Vec<f64>> =
                inbreeding.as_ref().map(|f| f[cluster..].iter().step_by(k).copied().collect());
            let at = Parameters { k: 1, p: &p, q: &whole, inbreeding: own.as_deref() };
            likelihoods.push(pass::likelihoods(self.simd, loci, at, self.monitor)?);
        }
        let (mut pure, mut priors, mut weights) = (vec![0.0; k], vec![0.0; k], vec![0.0; k]);
        let mut seats = self.locations.as_ref().map(|locations| locations.seats(&self.q));
        let draw = |i: usize| {
            if let Some(seats) = &mut seats {
                seats.count(i, &self.q[i * k..][..k], -1.0);
            }
            for cluster in 0..k {
                set_cluster(&mut pure, cluster);
                let by_location = seats.as_ref().map_or(0.0, |seats| seats.ln_weight(i, cluster));
                priors[cluster] =
                    by_location + self.mating.as_ref().map_or(0.0, |mating| mating.support(i, &pure));
                weights[cluster] = priors[cluster] + likelihoods[cluster][i];
            }
            let marginal = softmax(&mut weights) - softmax(&mut priors);
            set_cluster(&mut self.q[i * k..][..k], pick(weights.iter().copied(), &mut self.random));
            if let Some(seats) = &mut seats {
                seats.count(i, &self.q[i * k..][..k], 1.0);
            }
            marginal
        };
        let marginals = (0..n).map(draw).collect();
        if let Some(locations) = &mut self.locations {
            locations.draw_shares(&self.q, &mut self.random);
        }
        Ok(marginals)
    }
}

pub fn set_cluster(q: &mut [f64], cluster: usize) {
    q.fill(0.0);
    q[cluster] = 1.0;
}
