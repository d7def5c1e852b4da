//! The probability of one call, if a given number of its copies come from another cluster than the home.
//!
//! The frequencies are either given, or integrated out. Then each cluster is a Pólya urn, in which a
//! copy that is drawn makes its allele likelier for the next.

use super::loci::{Call, MAX_MIGRANT_PLOIDY};
use super::pass::MIN_PROBABILITY;
use crate::random::{Stream, pick};

/// A value for each number of copies, from none to all.
pub type ByCount = [f64; MAX_MIGRANT_PLOIDY + 1];
/// A bit for each copy of a call, which is set if it is from the other cluster.
pub type Origins = u16;

/// The clusters' alleles, as weights.
pub trait Frequencies {
    /// What a copy that is drawn adds to its allele's weight.
    const STEP: f64;
    fn weight(&self, row: usize, cluster: usize) -> f64;
    fn total(&self, locus: usize, cluster: usize) -> f64;
}

/// Frequencies that are known.
pub struct Given<'a> {
    pub k: usize,
    /// Alleles x clusters.
    pub p: &'a [f32],
}

impl Frequencies for Given<'_> {
    const STEP: f64 = 0.0;

    fn weight(&self, row: usize, cluster: usize) -> f64 {
        self.p[row * self.k + cluster].into()
    }

    fn total(&self, _: usize, _: usize) -> f64 {
        1.0
    }
}

/// The two clusters that an individual's copies can come from.
#[derive(Clone, Copy)]
pub struct Sides {
    pub home: usize,
    pub source: usize,
}

/// The chance that so many of a call's copies are from the source, if one ancestor came from there.
///
/// Half of the copies are one parent's gamete. If that parent's ancestor was the immigrant, each copy of
/// the gamete is from the source independently. An odd copy, such as a haploid's, is either parent's.
pub fn chances(ploidy: usize, generation: usize) -> ByCount {
    let mut chances = ByCount::default();
    if generation == 0 {
        chances[ploidy] = 1.0;
        return chances;
    }
    let share = 0.5f64.powi(generation as i32 - 1);
    for gamete in [ploidy / 2, ploidy.div_ceil(2)] {
        for (count, chance) in chances[..=gamete].iter_mut().enumerate() {
            let one_way = share.powi(count as i32) * (1.0 - share).powi((gamete - count) as i32);
            *chance += choose(gamete, count) * one_way / 2.0;
        }
    }
    chances
}

fn choose(n: usize, k: usize) -> f64 {
    (0..k).map(|index| (n - index) as f64 / (index + 1) as f64).product()
}

/// Writes the probability of the call, in a fixed order of its copies, for each number from the source.
#[inline(always)]
pub fn probabilities<F: Frequencies>(frequencies: &F, call: &Call, sides: Sides, found: &mut ByCount) {
    if let &[a, b] = call.rows() {
        let [home_a, home_b, home_both] = pair(frequencies, call.locus, [a, b], sides.home);
        let [source_a, source_b, source_both] = pair(frequencies, call.locus, [a, b], sides.source);
        found[0] = home_both;
        found[1] = (home_a * source_b + source_a * home_b) / 2.0;
        found[2] = source_both;
        return;
    }
    let ploidy = call.rows().len();
    *found = ways(frequencies, call.locus, call.rows(), sides);
    for (count, found) in found[..=ploidy].iter_mut().enumerate() {
        let all = |cluster: usize, copies: usize| {
            let total = frequencies.total(call.locus, cluster);
            repeats::<F>(total, total, copies)
        };
        *found /= choose(ploidy, count) * all(sides.source, count) * all(sides.home, ploidy - count);
    }
}

/// The probabilities in one cluster of a diploid's first copy, of its second, and of both.
#[inline(always)]
fn pair<F: Frequencies>(frequencies: &F, locus: usize, [a, b]: [usize; 2], cluster: usize) -> [f64; 3] {
    let total = frequencies.total(locus, cluster);
    let floor = f64::from(MIN_PROBABILITY) * total;
    let [weight_a, weight_b] = [a, b].map(|row| frequencies.weight(row, cluster).max(floor));
    let weight_after_a = weight_b + if a == b { F::STEP } else { 0.0 };
    let scale = (total * (total + F::STEP)).recip();
    let scale_of_one = scale * (total + F::STEP);
    [weight_a * scale_of_one, weight_b * scale_of_one, weight_a * weight_after_a * scale]
}

/// The product of an allele's weights over so many draws of it, each as a share of the first total.
fn repeats<F: Frequencies>(weight: f64, total: f64, copies: usize) -> f64 {
    let weight = weight.max(f64::from(MIN_PROBABILITY) * total);
    (0..copies).map(|earlier| (weight + F::STEP * earlier as f64) / total).product()
}

/// The summed weights of all ways in which so many of these copies are from the source.
fn ways<F: Frequencies>(frequencies: &F, locus: usize, rows: &[usize], sides: Sides) -> ByCount {
    let mut product = ByCount::default();
    product[0] = 1.0;
    let mut earlier = 0;
    for alike in rows.chunk_by(|a, b| a == b) {
        let of = |cluster: usize, copies: usize| {
            repeats::<F>(frequencies.weight(alike[0], cluster), frequencies.total(locus, cluster), copies)
        };
        let before = std::mem::take(&mut product);
        for count in 0..=alike.len() {
            let own =
                choose(alike.len(), count) * of(sides.source, count) * of(sides.home, alike.len() - count);
            for (sum, before) in product[count..].iter_mut().zip(&before[..=earlier]) {
                *sum += own * before;
            }
        }
        earlier += alike.len();
    }
    product
}

/// Draws which copies are from the source, given the `chances` of their number. Also returns the call's
/// probability.
pub fn draw_origins<F: Frequencies>(
    frequencies: &F,
    call: &Call,
    sides: Sides,
    chances: &ByCount,
    random: &mut Stream,
) -> (Origins, f64) {
    let (rows, mut given_count) = (call.rows(), ByCount::default());
    probabilities(frequencies, call, sides, &mut given_count);
    let weights = (0..=rows.len()).map(|count| chances[count] * given_count[count]);
    let probability = weights.clone().sum();
    let mut left = pick(weights, random);
    if let (&[a, b], 1) = (rows, left) {
        // A diploid with a copy from each side, which is most of the work.
        let [home, source] =
            [sides.home, sides.source].map(|cluster| pair(frequencies, call.locus, [a, b], cluster));
        return (1 << pick([source[0] * home[1], home[0] * source[1]].into_iter(), random), probability);
    }
    let (mut origins, mut first) = (0u32, 0);
    for alike in rows.chunk_by(|a, b| a == b) {
        let later = &rows[first + alike.len()..];
        let count = if left == 0 || later.is_empty() {
            left
        } else {
            let [own, others] = [alike, later].map(|rows| ways(frequencies, call.locus, rows, sides));
            pick((0..=left).map(|count| own[count] * others[left - count]), random)
        };
        origins |= ((1 << count) - 1) << first;
        left -= count;
        first += alike.len();
    }
    (origins as Origins, probability)
}
