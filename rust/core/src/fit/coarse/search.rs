//! The search for the best mode, by moving sources to where they are needed.
//!
//! Modes differ in which groups have a source of their own, and no small step leads from one to another.
//! So a move gives a new source to the group that is fitted worst, and then merges the closest two others.

use super::grouped::Grouped;
use crate::Result;
use crate::fit::model::normalise;
use crate::fit::{Held, Leader, MAX_NEWTON_ITERATIONS, Model, Problem, em, newton};
use crate::simd::{Lanes, Real};

// These values are judgements, tried on the real panels. They choose a start, and not when a run stops.

/// The steps that let a new source take its members, before two others are merged.
const SETTLING_STEPS: usize = 6;
/// Added to every proportion of a start, so that a source can reach any group.
const SPREAD: f64 = 0.002;
/// The new source's weight in every group but its own, whose other sources sum to one.
const NEW_SHARE: f64 = 0.02;
/// Its weight in its own group.
const OWN_SHARE: f64 = 10.0;
/// What a move must gain. The groups flatter a source that is one group's own, since the individuals of a
/// widespread source have more to gain later. On the HapMap founders, a move that gained 28 here lost 283 there.
const MIN_GAIN: f64 = 100.0;

/// A fit to the groups.
pub struct Mode<T> {
    pub model: Model<T>,
    objective: f64,
}

pub struct Search<'a, L: Lanes> {
    pub problem: Problem<'a, L, Grouped>,
    /// The individuals in each group.
    pub sizes: &'a [f64],
}

impl<L: Lanes> Search<'_, L> {
    /// The optimum nearest to an ancestry, which is groups x K, or none if that is the `known` one.
    pub fn climb(&self, q: Vec<f64>, known: Option<&Leader>) -> Result<Option<Mode<L::T>>> {
        let mut model = self.model_of(q)?;
        let problem = Problem { leader: known, ..self.problem };
        let outcome = newton::optimise(&problem, &mut model, MAX_NEWTON_ITERATIONS, &Held::Nothing)?;
        Ok((!outcome.joined).then_some(Mode { model, objective: outcome.objective }))
    }

    fn model_of(&self, q: Vec<f64>) -> Result<Model<L::T>> {
        let k = q.len() / self.sizes.len();
        let mut model = Model::with_even_frequencies(self.problem.panel.chunks, k, q);
        em::fit_frequencies(&self.problem, &mut model)?;
        Ok(model)
    }

    /// Makes moves until this many have failed.
    pub fn improve(&self, mut best: Mode<L::T>, max_failures: usize) -> Result<Mode<L::T>> {
        let k = best.model.k;
        let mut is_tried = vec![false; self.sizes.len()];
        let mut failures = 0;
        let mut misfits = self.misfits(&best.model)?;
        while failures < max_failures {
            let untried = (0..misfits.len()).filter(|&group| !is_tried[group]);
            let Some(worst) = untried.max_by(|&a, &b| misfits[a].total_cmp(&misfits[b])) else { break };
            let mut wider = self.model_of(with_source_for(&best.model, worst))?;
            newton::optimise(&self.problem, &mut wider, SETTLING_STEPS, &Held::Nothing)?;
            // The groups that the new source took would only give the same move again.
            is_tried[worst] = true;
            for (is_tried, q) in is_tried.iter_mut().zip(wider.q.chunks(k + 1)) {
                *is_tried |= q[k] > 0.5;
            }
            let known = Leader { q: best.model.q.clone(), log_likelihood: best.objective };
            match self.climb(with_merged(&wider, self.closest_pair(&wider)), Some(&known))? {
                Some(rival) if rival.objective > best.objective + MIN_GAIN => {
                    misfits = self.misfits(&rival.model)?;
                    best = rival;
                }
                _ => failures += 1,
            }
        }
        Ok(best)
    }

    /// Pearson's chi-square for each group.
    fn misfits(&self, model: &Model<L::T>) -> Result<Vec<f64>> {
        let panel = self.problem.panel;
        let totals =
            panel.total::<_, f64>(&mut vec![(); panel.chunks.len()], 1, |chunk, _, (), totals| {
                let (tile, p) = (&panel.data.tiles[chunk.index], &model.p[chunk.index]);
                let mut sources = vec![0.0; model.k];
                for rows in chunk.row_ranges() {
                    for row in rows.clone() {
                        sources.iter_mut().enumerate().for_each(|(c, source)| *source = p[(row, c)].wide());
                        for (group, q) in model.q.chunks(model.k).enumerate() {
                            let f: f64 = q.iter().zip(&sources).map(|(q, p)| q * p).sum();
                            let total: f64 = rows.clone().flat_map(|row| tile.copies(row, group)).sum();
                            let variance = total * f * if chunk.is_snps { 1.0 - f } else { 1.0 };
                            if variance > 0.0 {
                                totals.sums[(group, 0)] +=
                                    (tile.copies(row, group)[0] - total * f).powi(2) / variance;
                            }
                        }
                    }
                }
            })?;
        Ok((0..self.sizes.len()).map(|group| totals.sums[(group, 0)]).collect())
    }

    /// Among all sources but the last, the two whose merging loses least, by Ward's criterion.
    fn closest_pair(&self, model: &Model<L::T>) -> [usize; 2] {
        let size_of = |c: usize| model.q.chunks(model.k).zip(self.sizes).map(|(q, n)| q[c] * n).sum::<f64>();
        let loss = |[a, b]: [usize; 2]| {
            let (size_a, size_b) = (size_of(a), size_of(b));
            let share = size_a / (size_a + size_b).max(f64::MIN_POSITIVE);
            let mut distance = 0.0;
            for (chunk, p) in self.problem.panel.chunks.iter().zip(&model.p) {
                for row in 0..chunk.rows {
                    let (first, second) = (p[(row, a)].wide(), p[(row, b)].wide());
                    let mean = share * first + (1.0 - share) * second;
                    distance +=
                        (first - second).powi(2) / (mean * if chunk.is_snps { 1.0 - mean } else { 1.0 });
                }
            }
            distance * share * size_b
        };
        let pairs = (1..model.k - 1).flat_map(|b| (0..b).map(move |a| [a, b]));
        let losses = pairs.map(|pair| (pair, loss(pair)));
        losses.min_by(|a, b| a.1.total_cmp(&b.1)).expect("K is at least two").0
    }
}

/// An ancestry with one more source, which starts as this group's own.
fn with_source_for<T>(model: &Model<T>, group: usize) -> Vec<f64> {
    let mut wider = Vec::new();
    for (index, q) in model.q.chunks(model.k).enumerate() {
        wider.extend(q);
        wider.push(if index == group { OWN_SHARE } else { NEW_SHARE });
    }
    spread(wider, model.k + 1)
}

/// An ancestry in which two sources are one. The first has the lower number.
fn with_merged<T>(model: &Model<T>, [kept, dropped]: [usize; 2]) -> Vec<f64> {
    let mut merged = Vec::new();
    for q in model.q.chunks(model.k) {
        let mut q = q.to_vec();
        q[kept] += q.remove(dropped);
        merged.extend(q);
    }
    spread(merged, model.k - 1)
}

fn spread(mut q: Vec<f64>, k: usize) -> Vec<f64> {
    q.iter_mut().for_each(|proportion| *proportion += SPREAD);
    q.chunks_mut(k).for_each(normalise);
    q
}
