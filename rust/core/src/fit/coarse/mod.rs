//! Starts from a fit to a coarse copy of the data: groups of like individuals, at a few thousand loci.
//!
//! That copy is so small that modes can be searched at little cost, and it keeps what sets them apart.
//! Its best fit then gives every individual and locus a start that is a few steps from the optimum.

mod grouped;
mod groups;
mod search;

use std::sync::Arc;

use super::frequency_step::{self, Derivatives};
use super::model::ancestry_matrix;
use super::panel::Decoded;
use super::{Axes, Leader, Model, Observations, Panel, Pooled, Problem, em, start};
use crate::Result;
use crate::data::{Chunk, View};
use crate::kernel::{Matrix, NEWTON};
use crate::random::Stream;
use crate::simd::{BLOCK, Lanes};
use grouped::{GroupTile, Grouped};
use groups::Groups;
use search::Search;

/// The groups for each axis, which is about one for each source. It is a judgement, between
/// the detail of the copy and its cost.
const GROUPS_PER_AXIS: usize = 5;
/// Groups come in multiples of this, which fill the widest vectors of the kernel.
const GROUP_STEP: usize = 32;
/// The coarse copy must be this many times smaller than the data, by its groups or by its loci.
const MIN_SAVING: usize = 6;
/// Fewer individuals have modes that differ in one of them, which a share of the loci ranks wrongly. On a real
/// panel of 40, five starts from groups ended 1,873 below five without.
const MIN_TO_THIN: usize = 128;
/// With fewer rows, simulated fits took a third longer from groups, and their optima were no better.
const MIN_ROWS: usize = 256;
/// The rows of the coarse copy for a first start. On the HapMap founders, 2,560 ranked close modes wrongly.
const FIRST_ROWS: usize = 7680;
/// Other runs get fewer. Modes that are so close predict a fold's hidden calls about equally well, and later
/// starts are meant to differ.
const OTHER_ROWS: usize = 4096;
/// A first start's search ends when this many moves have failed. With two, one seed in twenty missed the best
/// mode of the 1000 Genomes at K = 6, by 10,600.
const FIRST_FAILURES: usize = 3;
/// The same for a fold. Most better modes are found by the first or second move, and folds are most of a sweep.
const FOLD_FAILURES: usize = 2;
/// The gain in log-likelihood that ends a coarse fit. It is a judgement: at 3, some fits stopped on plateaus.
const TOLERANCE: f64 = 1.0;
/// A coarse fit has found a known mode once it is this near, in the sense of [`Leader`]. On the real panels,
/// later starts that ended in other modes of all the data were 0.5 or more away.
const MAX_GAP: f64 = 0.25;
/// The Newton steps that fit all loci to the groups. More made the fit to the individuals no shorter.
const FREQUENCY_STEPS: usize = 2;

/// The groups for this many axes, or none if the individuals or rows are too few.
fn count_groups(n_individuals: usize, n_rows: usize, n_axes: usize) -> Option<usize> {
    let wanted = (GROUPS_PER_AXIS * n_axes).next_multiple_of(GROUP_STEP);
    let thinning = if n_individuals < MIN_TO_THIN { 1 } else { n_rows.div_ceil(FIRST_ROWS) };
    let count = wanted.min(n_individuals * thinning.min(MIN_SAVING) / MIN_SAVING / GROUP_STEP * GROUP_STEP);
    (n_rows >= MIN_ROWS && 2 * count >= GROUPS_PER_AXIS * n_axes).then_some(count)
}

/// The most that the coarse copy takes: two layouts of two counts in single precision.
pub fn bytes_for_groups(n_individuals: usize, n_rows: usize, n_axes: usize) -> usize {
    let rows = n_rows.min(FIRST_ROWS);
    count_groups(n_individuals, n_rows, n_axes).map_or(0, |n_groups| 16 * n_groups.max(BLOCK) * rows)
}

/// The coarse copy. Each run has groups of its own, so that no mode is hidden from them all.
pub struct Coarse<L: Lanes> {
    groups: Groups,
    /// Each individual's group, in the kernel's layout.
    labels: Matrix<L::T>,
    chunks: Vec<Chunk>,
    data: Grouped,
    pooled: Pooled<L::T, Grouped>,
}

impl<L: Lanes> Coarse<L> {
    /// `number` counts a K's starts from 0, and a fold has none.
    /// None if the data are small, or too few individuals differ.
    pub fn new(
        problem: &Problem<L, impl Observations>,
        axes: &Axes,
        number: Option<usize>,
        random: &mut Stream,
    ) -> Result<Option<Self>> {
        let n = problem.panel.n_individuals();
        let all_rows = problem.panel.chunks.iter().map(|chunk| chunk.rows).sum();
        let Some(mut n_groups) = count_groups(n, all_rows, axes.scores.ncols()) else { return Ok(None) };
        // Which of two close modes a start finds depends on the size of the groups, so later starts try
        // another. With half as many groups they cost less, and on the real panels found as good modes.
        if number.is_some_and(|number| number > 0) {
            n_groups = (n_groups / 2).next_multiple_of(GROUP_STEP);
        }
        let groups = Groups::new(axes, n_groups, random);
        if groups.count() < n_groups {
            return Ok(None);
        }
        let labels = Matrix::from_fn(n, 1, 0.0, |i, _| groups.labels[i] as f64);
        let mut chunks =
            Chunk::thinned(problem.panel.chunks, if number == Some(0) { FIRST_ROWS } else { OTHER_ROWS });
        let mut tiles = vec![Arc::default(); chunks.len()];
        let thinned = Panel { chunks: &chunks, tiles: &[], ..problem.panel };
        thinned.total::<_, L::T>(&mut tiles, 0, |chunk, tile, pooled, _| {
            let copies = GroupTile::by_row(problem.simd, chunk, tile, &labels, n_groups);
            *pooled = Arc::new(copies.with_both_layouts(n_groups));
        })?;
        let n_rows = chunks.iter().flat_map(Chunk::row_ranges).map(|rows| rows.len()).collect();
        let data = Grouped { n_rows, n_groups, tiles };
        // From here on, the loci are numbered among those that were kept.
        let loci = chunks.iter_mut().flat_map(|chunk| &mut chunk.loci);
        loci.enumerate().for_each(|(place, locus)| *locus = place);
        // A fold gets no pseudo-counts here. They would favour modes with an empty source, unlike any start's.
        let pooled = Pooled::new(problem.simd, Panel::new(&data, &chunks, problem.panel.monitor), 0.0)?;
        Ok(Some(Self { groups, labels, chunks, data, pooled }))
    }

    /// Start 0 is the best mode that a search finds. A later one is the mode nearest to a random ancestry,
    /// or none if that is the mode of the problem's leader.
    pub fn start(
        &self,
        problem: &Problem<L, impl Observations>,
        axes: &Axes,
        k: usize,
        number: usize,
        random: &mut Stream,
    ) -> Result<Option<Model<L::T>>> {
        let monitor = problem.panel.monitor;
        let panel = Panel { tiles: &self.pooled.tiles, ..Panel::new(&self.data, &self.chunks, monitor) };
        // With so few groups, a change of basis costs as much as the iterations that it saves.
        let coarse = Problem {
            may_change_basis: false,
            max_gap: MAX_GAP,
            ..Problem::new(problem.simd, panel, &self.pooled, TOLERANCE)
        };
        let search = Search { problem: coarse, sizes: &self.groups.sizes };
        let centres = Axes { scores: self.groups.centres.clone(), eigenvalues: axes.eigenvalues.clone() };
        // The leader's score on these groups and loci is not known.
        let leader = problem.leader.map(|leader| Leader {
            q: self.groups.mean_ancestry(&leader.q, k),
            log_likelihood: f64::INFINITY,
        });
        let q = start::ancestry(&centres, k, number, random, monitor)?;
        let Some(mut mode) = search.climb(q, leader.as_ref())? else { return Ok(None) };
        if number == 0 {
            let is_fold = !matches!(problem.panel.view, View::All);
            mode = search.improve(mode, if is_fold { FOLD_FAILURES } else { FIRST_FAILURES })?;
        }
        let of_group = |&group: &usize| &mode.model.q[group * k..][..k];
        let mut q: Vec<f64> = self.groups.labels.iter().flat_map(of_group).copied().collect();
        start::loosen(&mut q, k, number, random);
        let mut model = Model::with_even_frequencies(problem.panel.chunks, k, q);
        self.fit_frequencies(problem, &mode.model, &mut model)?;
        Ok(Some(model))
    }

    /// Fits the frequencies of all loci to the groups' ancestry, in one pass over the data.
    fn fit_frequencies(
        &self,
        problem: &Problem<L, impl Observations>,
        coarse: &Model<L::T>,
        model: &mut Model<L::T>,
    ) -> Result<()> {
        let (simd, n_groups) = (problem.simd, self.groups.count());
        let q = ancestry_matrix(&coarse.q, coarse.k);
        let copies = self.pooled.copies_of_sources(&coarse.q, self.data.n_loci());
        problem.panel.total::<_, L::T>(&mut model.p, 0, |chunk, tile, p, _| {
            let pooled = GroupTile::by_row(simd, chunk, tile, &self.labels, n_groups);
            let tile = Decoded::<Grouped>::new(Arc::new(pooled));
            let prior = &problem.pooled.prior[chunk.index];
            em::update_chunk(simd, chunk, &tile, prior, &q, p);
            for _ in 0..FREQUENCY_STEPS {
                let sums = tile.sum_by_row::<L, NEWTON>(simd, &q, p, &q);
                let derivatives =
                    Derivatives { slopes: &sums, curvatures: &sums, length: 1.0, copies: Some(&copies) };
                frequency_step::step(simd, chunk, prior, derivatives, p, None);
            }
        })?;
        Ok(())
    }
}
