//! The counts of many pairs at once, from markers that are laid out with individuals in the vector lanes.

use rayon::prelude::*;

use super::counts::Counts;
use super::markers::Markers;
use crate::simd::{Aligned, Integers, MAX_TALLIED, Words, with_integers};
use crate::{Monitor, Result};

/// Individuals that are stored together: the lanes of the widest vector.
const GROUP: usize = 16;
/// A task compares up to this many groups with the others, which it then fetches from memory only once.
const MAX_TASK_GROUPS: usize = 4;
/// But only where that leaves this many tasks to share among threads.
const MIN_TASKS: usize = 64;

/// Thirty-two markers of a group: where each is homozygous, where heterozygous, and where it has the allele.
type Line = Aligned<[[u32; GROUP]; 3]>;
/// Five counts of one individual with each of a group.
type Row = [[u32; GROUP]; 5];
/// The rows of one group with another.
type Square = [Row; GROUP];

/// Two bounds on the squared distance from an individual. A pair of calls that is beyond both may be skipped.
#[derive(Clone, Copy, Default)]
pub struct Reach {
    /// For each marker that they share. The other individual's [allowance](Lineup::allow) is added to it.
    pub per_marker: f64,
    /// For each of their heterozygous calls.
    pub per_heterozygote: f64,
}

impl Reach {
    /// No two calls are further apart than opposite homozygotes.
    pub const ALL: Self = Self { per_marker: 4.0, per_heterozygote: 0.0 };

    /// A bit for each of a group that may be within it.
    #[inline(always)]
    fn mask(self, row: &Row, allowances: &[f32; GROUP]) -> u32 {
        let [shared, first, second, both, opposite] = row;
        let mut mask = 0;
        for lane in 0..GROUP {
            let heterozygous = (first[lane] + second[lane]) as i32;
            let squared = heterozygous - 2 * both[lane] as i32 + 4 * opposite[lane] as i32;
            let by_marker = (self.per_marker as f32 + allowances[lane]) * shared[lane] as i32 as f32;
            let by_heterozygote = self.per_heterozygote as f32 * heterozygous as f32;
            // One less leaves ample room for rounding.
            let least = (squared - 1) as f32;
            mask |= u32::from((least <= by_marker) | (least <= by_heterozygote)) << lane;
        }
        mask
    }
}

/// Some individuals at some markers.
pub struct Lineup<'a> {
    markers: &'a Markers,
    individuals: &'a [usize],
    /// Group after group, `depth` lines for each.
    lines: Vec<Line>,
    depth: usize,
    /// The markers that are called, if they are the same in everybody.
    called: Option<Vec<u64>>,
    /// Each individual's heterozygous markers, by group.
    heterozygous: Vec<[u32; GROUP]>,
    allowances: Vec<[f32; GROUP]>,
}

impl<'a> Lineup<'a> {
    /// At the first `n_words` words of markers, or at all if they are fewer.
    pub fn new(markers: &'a Markers, individuals: &'a [usize], n_words: usize) -> Self {
        let n_words = n_words.min(markers.n_words());
        let depth = 2 * n_words;
        let planes = |i: usize| markers.genotype(i)[..n_words].iter().map(|bits| bits.planes());
        let mut lines = vec![Aligned([[0; GROUP]; 3]); individuals.len().div_ceil(GROUP) * depth];
        lines.par_chunks_mut(depth.max(1)).zip(individuals.par_chunks(GROUP)).for_each(|(lines, group)| {
            for (lane, &i) in group.iter().enumerate() {
                for (halves, planes) in lines.chunks_mut(2).zip(planes(i)) {
                    for (plane, bits) in planes.into_iter().enumerate() {
                        halves[0].0[plane][lane] = bits as u32;
                        halves[1].0[plane][lane] = (bits >> 32) as u32;
                    }
                }
            }
        });
        let called_in = |i: usize| planes(i).map(|[homozygous, heterozygous, _]| homozygous | heterozygous);
        let called = individuals.first().map(|&i| called_in(i).collect::<Vec<_>>());
        let called =
            called.filter(|first| individuals.iter().all(|&i| called_in(i).eq(first.iter().copied())));
        let heterozygous =
            in_groups(individuals.iter().map(|&i| planes(i).map(|planes| planes[1].count_ones()).sum()));
        let allowances = vec![[0.0; GROUP]; heterozygous.len()];
        Self { markers, individuals, lines, depth, called, heterozygous, allowances }
    }

    /// Sets what each individual adds to the [`Reach`] of others. It is not negative.
    pub fn allow(&mut self, allowances: impl Iterator<Item = f64>) {
        self.allowances = in_groups(allowances.map(|allowance| allowance as f32));
    }

    /// Gives each individual a state, shows it the [`Counts`] with each later individual within its `reach`
    /// in turn, and returns what `finish` makes of it. A reach may shrink meanwhile, but not grow.
    /// All three count individuals by their places in the lineup.
    pub fn with_later<S: Default, R: Send>(
        &self,
        reach: impl Fn(usize, &S) -> Reach + Sync,
        visit: impl Fn(&mut S, [usize; 2], Counts) + Sync,
        finish: impl Fn(usize, S) -> R + Sync,
        monitor: &Monitor,
    ) -> Result<Vec<R>> {
        self.scan(self, |place| place + 1, reach, visit, finish, monitor)
    }

    /// What `finish` makes of each individual's place, and its counts with each of `others` at the same markers.
    pub fn with_each<R: Send>(
        &self,
        others: &Self,
        finish: impl Fn(usize, Vec<Counts>) -> R + Sync,
        monitor: &Monitor,
    ) -> Result<Vec<R>> {
        let keep = |row: &mut Vec<Counts>, _, counts| row.push(counts);
        self.scan(others, |_| 0, |_, _| Reach::ALL, keep, finish, monitor)
    }

    /// `first_other` gives the place among `others` from which an individual is compared. It never falls.
    fn scan<S: Default, R: Send>(
        &self,
        others: &Self,
        first_other: impl Fn(usize) -> usize + Sync,
        reach: impl Fn(usize, &S) -> Reach + Sync,
        visit: impl Fn(&mut S, [usize; 2], Counts) + Sync,
        finish: impl Fn(usize, S) -> R + Sync,
        monitor: &Monitor,
    ) -> Result<Vec<R>> {
        let (n, n_others) = (self.individuals.len(), others.individuals.len());
        let called = self.called.as_ref().filter(|_| self.called == others.called);
        let shared = called.map(|called| called.iter().map(|bits| bits.count_ones()).sum());
        // With likelihoods, the squared distance is not that of the counts.
        let reach = |i, state: &S| if self.markers.are_calls() { reach(i, state) } else { Reach::ALL };
        let size = GROUP * (n / (GROUP * MIN_TASKS)).clamp(1, MAX_TASK_GROUPS);
        let task = |start: usize| {
            let mut states: Vec<S> = (start..n.min(start + size)).map(|_| S::default()).collect();
            let mut reaches: Vec<Reach> = (start..).zip(&states).map(|(i, state)| reach(i, state)).collect();
            let mut square = Aligned(Square::default());
            for theirs in first_other(start) / GROUP..n_others.div_ceil(GROUP) {
                monitor.check()?;
                let groups = states.chunks_mut(GROUP).zip(reaches.chunks_mut(GROUP));
                for (ours, (states, reaches)) in (start / GROUP..).zip(groups) {
                    let masks = self.compare(others, [ours, theirs], shared, reaches, &mut square.0);
                    for (row, state) in states.iter_mut().enumerate().filter(|(row, _)| masks[*row] != 0) {
                        let i = ours * GROUP + row;
                        let places = first_other(i).max(theirs * GROUP)..n_others.min((theirs + 1) * GROUP);
                        for j in places.filter(|j| masks[row] >> (j % GROUP) & 1 == 1) {
                            let sums = square.0[row].each_ref().map(|counts| counts[j % GROUP]);
                            let pair = [self.individuals[i], others.individuals[j]];
                            visit(state, [i, j], self.markers.counts_from(pair, sums));
                        }
                        reaches[row] = reach(i, state);
                    }
                }
            }
            let finished = |(place, state)| monitor.check().map(|()| finish(place, state));
            (start..).zip(states).map(finished).collect::<Result<Vec<R>>>()
        };
        // The tasks differ much in length, so each is there for any thread to take.
        let starts = (0..n).into_par_iter().step_by(size).with_max_len(1);
        Ok(starts.map(task).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// Fills in the square of two groups, and returns the mask of each reach. `shared` is the number of
    /// called markers, if they are the same in everybody. Two of the kernel's counts are then enough.
    fn compare(
        &self,
        others: &Self,
        [ours, theirs]: [usize; 2],
        shared: Option<u32>,
        reaches: &[Reach],
        square: &mut Square,
    ) -> [u32; GROUP] {
        let own_lines = &self.lines[ours * self.depth..][..self.depth];
        let their_lines = &others.lines[theirs * self.depth..][..self.depth];
        with_integers!(self.markers.isa, |simd| {
            match shared {
                Some(_) => count::<_, 2>(simd, own_lines, their_lines, square),
                None => count::<_, 5>(simd, own_lines, their_lines, square),
            }
            simd.run(
                #[inline(always)]
                || {
                    let mut masks = [0; GROUP];
                    for (place, (row, reach)) in square.iter_mut().zip(reaches).enumerate() {
                        *row = match shared {
                            Some(shared) => {
                                let own = [self.heterozygous[ours][place]; GROUP];
                                [[shared; GROUP], own, others.heterozygous[theirs], row[0], row[1]]
                            }
                            None => totals(row),
                        };
                        masks[place] = reach.mask(row, &others.allowances[theirs]);
                    }
                    masks
                },
            )
        })
    }
}

/// From the kernel's five counts to those of [`Markers::counts_from`].
#[inline(always)]
fn totals(&[both, opposite, mut shared, mut first, mut second]: &Row) -> Row {
    for lane in 0..GROUP {
        shared[lane] += both[lane] + first[lane] + second[lane];
        first[lane] += both[lane];
        second[lane] += both[lane];
    }
    [shared, first, second, both, opposite]
}

fn in_groups<T: Copy + Default>(values: impl Iterator<Item = T>) -> Vec<[T; GROUP]> {
    let mut values: Vec<T> = values.collect();
    values.resize(values.len().next_multiple_of(GROUP), T::default());
    values.as_chunks().0.to_vec()
}

/// Counts the markers at which each pair are both heterozygous, opposite homozygotes and both homozygous, and
/// at which only the first or only the second is heterozygous: as many of these as there are `KINDS`.
fn count<I: Integers, const KINDS: usize>(simd: I, ours: &[Line], theirs: &[Line], square: &mut Square) {
    simd.run(
        #[inline(always)]
        || {
            let height = I::SUMS / 4;
            for (top, rows) in square.chunks_exact_mut(height).enumerate() {
                for left in 0..GROUP / I::N {
                    let (top, left) = (top * height, left * I::N);
                    let mut totals = [[simd.splat(0); KINDS]; 4];
                    for (ours, theirs) in ours.chunks(MAX_TALLIED).zip(theirs.chunks(MAX_TALLIED)) {
                        let tallies = tally::<I, KINDS>(simd, ours, top, theirs, left);
                        for row in 0..height {
                            for kind in 0..KINDS {
                                totals[row][kind] =
                                    simd.add(totals[row][kind], simd.ones(tallies[row][kind]));
                            }
                        }
                    }
                    for (row, totals) in rows.iter_mut().zip(totals) {
                        for kind in 0..KINDS {
                            simd.store(totals[kind], &mut row[kind][left..]);
                        }
                    }
                }
            }
        },
    )
}

/// The tallies of a few of `ours` from `top`, each with a vector of `theirs` from `left`.
#[inline(always)]
fn tally<I: Integers, const KINDS: usize>(
    simd: I,
    ours: &[Line],
    top: usize,
    theirs: &[Line],
    left: usize,
) -> [[Words<I>; KINDS]; 4] {
    let mut tallies = [[simd.splat(0); KINDS]; 4];
    for (Aligned(ours), Aligned(theirs)) in ours.iter().zip(theirs) {
        let homozygous = simd.load(&theirs[0][left..]);
        let heterozygous = simd.load(&theirs[1][left..]);
        let allele = simd.load(&theirs[2][left..]);
        for (row, tallies) in tallies[..I::SUMS / 4].iter_mut().enumerate() {
            let own_homozygous = simd.splat(ours[0][top + row]);
            let own_heterozygous = simd.splat(ours[1][top + row]);
            let both_homozygous = simd.and(own_homozygous, homozygous);
            let kinds = [
                simd.and(own_heterozygous, heterozygous),
                simd.and(both_homozygous, simd.xor(simd.splat(ours[2][top + row]), allele)),
                both_homozygous,
                simd.and(own_heterozygous, homozygous),
                simd.and(own_homozygous, heterozygous),
            ];
            for kind in 0..KINDS {
                tallies[kind] = simd.add_ones(tallies[kind], kinds[kind]);
            }
        }
    }
    tallies
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::data::GenotypesBuilder;
    use crate::random::Stream;
    use crate::simd::Isa;

    #[test]
    fn a_lineup_counts_as_one_pair_at_a_time_does() {
        let (monitor, n) = (Monitor::default(), 37);
        for lowest in [0, -1] {
            let (mut builder, mut random) = (GenotypesBuilder::new(n).unwrap(), Stream::seed_from_u64(1));
            for _ in 0..1100 {
                // The last two are heterozygous throughout, which fills the tallies.
                builder
                    .push_dosages((0..n).map(|i| if i < n - 2 { random.random_range(lowest..3) } else { 1 }));
            }
            let mut markers = Markers::sample(&builder.finish(), &monitor).unwrap();
            let individuals: Vec<usize> = (2..n).collect();
            for isa in Isa::available() {
                markers.isa = isa;
                let [mut all, few] =
                    [&individuals[..], &[0, 1, 9]].map(|who| Lineup::new(&markers, who, usize::MAX));
                let keep = |row: &mut Vec<Counts>, _, counts| row.push(counts);
                let later = all.with_later(|_, _| Reach::ALL, keep, |_, row| row, &monitor).unwrap();
                let each = all.with_each(&few, |_, row| row, &monitor).unwrap();
                for (place, &i) in individuals.iter().enumerate() {
                    assert_eq!(later[place], (i + 1..n).map(|j| markers.compare(i, j)).collect::<Vec<_>>());
                    assert_eq!(each[place], [0, 1, 9].map(|j| markers.compare(i, j)));
                }

                // About half of the pairs are within each bound.
                all.allow((0..n - 2).map(|place| 0.01 * (place % 3) as f64));
                let reach = Reach { per_marker: 1.3, per_heterozygote: 2.0 };
                let note = |seen: &mut Vec<usize>, [_, j]: [usize; 2], _| seen.push(j);
                let seen = all.with_later(|_, _| reach, note, |_, seen| seen, &monitor).unwrap();
                for (place, row) in later.iter().enumerate() {
                    for (other, counts) in (place + 1..).zip(row) {
                        let by_marker = (reach.per_marker + 0.01 * (other % 3) as f64) * counts.shared;
                        let beyond = counts.squared() - by_marker.max(2.0 * counts.all_heterozygous());
                        assert!(if seen[place].contains(&other) { beyond < 2.0 } else { beyond > 0.0 });
                    }
                }
            }
        }
    }
}
