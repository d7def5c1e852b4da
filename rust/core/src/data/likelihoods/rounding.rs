//! Likelihoods in two bytes a genotype.
//!
//! A triple's code says which genotype is likeliest, and in which bin each other genotype's share of that
//! likelihood lies. A code stands for the mean of the triples that got it, not for the middle of its bins.
//! Sequencing gives few different triples, so most codes are exact, and the rest are right on average.

use std::sync::Mutex;

use crate::simd::{Isa, Lanes, with_lanes};

/// The probability of the reads given 0, 1 and 2 copies of the second allele, on any scale.
pub type Triple = [f32; 3];
pub type Code = u16;

/// The code of three equal likelihoods, which say nothing.
pub const MISSING: Code = 0;
const N_CODES: usize = 1 << Code::BITS;
/// The bins of a share, as many as three times their square allows. They are even in its fourth root, so
/// they are 3% wide at a half, and 15% wide at a thousandth. Shares under 1e-10 are in the lowest.
const BINS: u32 = 147;
/// Roots are summed as whole numbers of this fraction, so that their order cannot change the mean.
const UNIT: f32 = (1 << 24) as f32;
/// Triples that are encoded at a time.
const BLOCK: usize = 64;

/// For each code, its triple with the largest at one, and then its allele copies: 2, or 0 if it is missing.
pub type Rows = [[f32; 4]; N_CODES];

/// The likeliest number of copies of the second allele. The code must not be [`MISSING`].
pub fn likeliest(code: Code) -> usize {
    const PER_GENOTYPE: Code = (BINS * BINS) as Code;
    usize::from(code > PER_GENOTYPE) + usize::from(code > 2 * PER_GENOTYPE)
}

/// The whole part of a number from 0 to 2^32. Unlike a cast, it is vectorised.
#[inline(always)]
fn whole_part(value: f32) -> u32 {
    (f64::from(value.trunc()) + (1u64 << 52) as f64).to_bits() as u32
}

/// A triple's code, and the fourth roots of its two lesser shares in `UNIT`s.
#[inline(always)]
fn encode([x0, x1, x2]: Triple) -> (Code, [u32; 2]) {
    let top = x0.max(x1).max(x2);
    let likeliest = if x1 == top { 1 } else { 2 * u32::from(x2 > x0) };
    let others = if x1 == top { [x0, x2] } else { [x1, x0.min(x2)] };
    let roots = [(others[0] / top).sqrt().sqrt(), (others[1] / top).sqrt().sqrt()];
    let first = whole_part(roots[0] * (BINS - 1) as f32 + 0.5);
    let second = whole_part(roots[1] * (BINS - 1) as f32 + 0.5);
    let code = 1 + (likeliest * BINS + first) * BINS + second;
    let is_flat = first == BINS - 1 && second == BINS - 1;
    (if is_flat { MISSING } else { code as Code }, [whole_part(roots[0] * UNIT), whole_part(roots[1] * UNIT)])
}

/// For each code, the number of its triples and the sums of their two roots.
type Sums = Box<[[u64; 3]; N_CODES]>;

fn table_of<T: Copy + std::fmt::Debug>(value: T) -> Box<[T; N_CODES]> {
    vec![value; N_CODES].try_into().expect("the same length")
}

#[inline(always)]
fn encode_all(triples: &[Triple], codes: &mut Vec<Code>, sums: &mut Sums) {
    for block in triples.chunks(BLOCK) {
        // Apart from the sums, this loop is vectorised.
        let (mut own, mut firsts, mut seconds) = ([0; BLOCK], [0; BLOCK], [0; BLOCK]);
        let mut whole_block = [[1.0; 3]; BLOCK];
        whole_block[..block.len()].copy_from_slice(block);
        for (at, &triple) in whole_block.iter().enumerate() {
            (own[at], [firsts[at], seconds[at]]) = encode(triple);
        }
        for at in 0..block.len() {
            let sum = &mut sums[usize::from(own[at])];
            *sum = [sum[0] + 1, sum[1] + u64::from(firsts[at]), sum[2] + u64::from(seconds[at])];
        }
        codes.extend_from_slice(&own[..block.len()]);
    }
}

/// Gives triples their codes, from any number of threads, and remembers what each code stands for.
#[derive(Default)]
pub struct Rounder {
    /// Sums that no thread is adding to.
    idle: Mutex<Vec<Sums>>,
}

impl Rounder {
    /// Appends the triples' codes. Each must have a positive value, and none that is negative or infinite.
    pub fn round(&self, triples: &[Triple], codes: &mut Vec<Code>) {
        let taken = self.idle().pop();
        let mut sums = taken.unwrap_or_else(|| table_of([0; 3]));
        let isa = Isa::best();
        with_lanes!(isa, f32, |simd| simd.run(
            #[inline(always)]
            || encode_all(triples, codes, &mut sums)
        ));
        self.idle().push(sums);
    }

    fn idle(&self) -> std::sync::MutexGuard<'_, Vec<Sums>> {
        self.idle.lock().expect("nothing panics while it holds the lock")
    }

    /// What the codes so far stand for.
    pub fn meanings(&self) -> Meanings {
        let parts = self.idle();
        let mut rows = table_of([1.0, 1.0, 1.0, 0.0]);
        for code in 1..=Code::MAX {
            let total = |at: usize| parts.iter().map(|sums| sums[usize::from(code)][at]).sum::<u64>() as f64;
            if total(0) > 0.0 {
                let [first, second] =
                    [1, 2].map(|at| (total(at) / total(0) / f64::from(UNIT)).powi(4) as f32);
                rows[usize::from(code)] = match likeliest(code) {
                    0 => [1.0, first, second, 2.0],
                    1 => [first, 1.0, second, 2.0],
                    _ => [second, first, 1.0, 2.0],
                };
            }
        }
        Meanings::new(rows)
    }
}

/// What each code stands for.
pub struct Meanings {
    pub rows: Box<Rows>,
    /// The logarithms of what makes a triple sum to one, and of its likelihood at its best frequency.
    pub logarithms: Box<[[f64; 2]; N_CODES]>,
}

impl Meanings {
    fn new(rows: Box<Rows>) -> Self {
        let mut logarithms = table_of([0.0; 2]);
        for (logarithms, row) in logarithms.iter_mut().zip(&*rows).filter(|(_, row)| row[3] > 0.0) {
            let [x0, x1, x2, _] = row.map(f64::from);
            let has_peak_inside = x1 > x0.max(x2);
            let best = if has_peak_inside { (x1 * x1 - x0 * x2) / (2.0 * x1 - x0 - x2) } else { x0.max(x2) };
            *logarithms = [-(x0 + x1 + x2).ln(), best.ln()];
        }
        Self { rows, logarithms }
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self.rows.as_slice())
    }

    /// Takes what [`bytes`](Self::bytes) gave from the front of a slice.
    pub fn split_from(bytes: &mut &[u8]) -> Option<Self> {
        let rows: Vec<[f32; 4]> = bytemuck::pod_collect_to_vec(bytes.split_off(..size_of::<Rows>())?);
        Some(Self::new(rows.try_into().ok()?))
    }

    #[inline(always)]
    pub fn row(&self, code: Code) -> [f32; 4] {
        self.rows[usize::from(code)]
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::random::Stream;

    fn rounded(triples: &[Triple]) -> (Vec<Code>, Meanings) {
        let (rounder, mut codes) = (Rounder::default(), Vec::new());
        rounder.round(triples, &mut codes);
        (codes, rounder.meanings())
    }

    #[test]
    fn a_triple_that_has_its_bins_to_itself_comes_back() {
        let triples = [[0.0, 0.0, 3.0], [0.5, 0.25, 0.001], [1e-7, 1.0, 0.02], [0.002, 0.5, 1.0], [0.3; 3]];
        let (codes, meanings) = rounded(&triples);
        for (triple, &code) in triples.iter().zip(&codes) {
            let top = triple.iter().copied().fold(0.0, f32::max);
            let mut pairs = triple.iter().zip(meanings.row(code));
            assert!(pairs.all(|(given, kept)| (given / top - kept).abs() <= 2e-5 * kept));
        }
        assert_eq!(codes[..4].iter().map(|&code| likeliest(code)).collect::<Vec<_>>(), [2, 0, 1, 2]);
        assert_eq!((codes[4], meanings.row(codes[4])[3]), (MISSING, 0.0));
    }

    #[test]
    fn crowded_triples_stay_close_in_any_order() {
        let mut random = Stream::seed_from_u64(1);
        let mut triples: Vec<Triple> = (0..200_000).map(|_| [(); 3].map(|()| random.random())).collect();
        let (codes, meanings) = rounded(&triples);
        for (triple, code) in triples.iter().zip(codes) {
            let top = triple.iter().copied().fold(0.0, f32::max);
            assert!(
                triple.iter().zip(meanings.row(code)).all(|(given, kept)| (given / top - kept).abs() < 0.03)
            );
        }
        triples.reverse();
        assert!(rounded(&triples).1.bytes() == meanings.bytes());
    }
}
