//! The change of basis between ancestry and frequencies.
//!
//! With q a row and p a column, (q M)(M^-1 p) = q p for any M = I + A whose rows sum to one. Only the
//! bounds and the prior fix M, so steps in one block at a time creep along these K (K - 1) directions.
//!
//! An iteration leaves each individual and each frequency a quadratic model of the log-likelihood. A change
//! of basis moves that model's centre and leaves the bounds where they are. So the gain F(A) of the next
//! step follows without reading a genotype, and a few Newton steps in A maximise it.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::ancestry_step::Neighbourhood;
use super::frequency_step::{bounds, is_positive, prior_terms};
use crate::Result;
use crate::data::Chunk;
use crate::kernel::{Matrix, NEWTON, Strip, curvature_column, multiply_pairs};
use crate::simd::{BLOCK, Lanes, Real};

/// With fewer rows than this times K squared, noise presses so many individuals against the bounds that little
/// creeps, and the solve costs more than an iteration. Such panels took up to five times as long.
const MIN_ROWS_PER_ENTRY: usize = 64;
/// The solve grows with K to the sixth, and its memory with K to the fourth.
const MAX_SOURCES: usize = 20;
/// A share of the curvature that A would have if nobody could follow it. It keeps a step finite along
/// directions that no bound holds yet.
const RIDGE: f64 = 1e-4;
/// The largest entry of one step in A. Beyond it, other bounds matter than those that gave the step.
const MAX_ENTRY: f64 = 0.2;
/// The most steps in A. One or two are usual.
const MAX_STEPS: usize = 4;
/// They end when the next would add less than this share to F, which is itself only a model.
const LAST_SHARE: f64 = 0.05;
/// A solve has paid if it multiplies the next step's gain by this much.
const USEFUL_RATIO: f64 = 1.1;
/// The most iterations between two solves.
const MAX_PAUSE: usize = 16;
/// Chunks per parallel task: enough to repay adding up the lanes of its sums.
const TASK_CHUNKS: usize = 8;
/// The most tasks on either side. Each returns a [`Gain`], which grows with K to the fourth.
pub const MAX_TASKS: usize = 32;

/// The number of pairs a >= b among this many things.
pub fn count_pairs(count: usize) -> usize {
    count * (count + 1) / 2
}

/// The place of a pair among those of [`count_pairs`].
pub fn pair(a: usize, b: usize) -> usize {
    curvature_column(0, a, b)
}

/// F at some A, with its derivatives in all columns of A but the last, which balances the others.
pub struct Gain {
    pub value: f64,
    /// K x (K - 1).
    pub slopes: DMatrix<f64>,
    /// Pairs of A's columns x pairs of its rows.
    pub curvatures: DMatrix<f64>,
}

impl Gain {
    pub fn zero(k: usize) -> Self {
        let curvatures = DMatrix::zeros(count_pairs(k - 1), count_pairs(k));
        Self { value: 0.0, slopes: DMatrix::zeros(k, k - 1), curvatures }
    }

    /// Adds up in the order given, so that the thread count changes no bit.
    pub fn total(k: usize, parts: impl IntoIterator<Item = Self>) -> Self {
        let mut total = Self::zero(k);
        for part in parts {
            total.value += part.value;
            total.slopes += part.slopes;
            total.curvatures += part.curvatures;
        }
        total
    }

    /// The Newton step in A, and the gain that it promises.
    fn newton_step(&self, ridge: &DMatrix<f64>) -> Option<(DMatrix<f64>, f64)> {
        let (k, size) = (self.slopes.nrows(), self.slopes.len());
        let curvatures = &self.curvatures + ridge;
        let places: Vec<_> = (0..size).map(|at| (at % k, at / k)).collect();
        let mut hessian = DMatrix::from_fn(size, size, |one, other| {
            let ((a, b), (c, d)) = (places[one], places[other]);
            curvatures[(pair(b, d), pair(a, c))]
        });
        // A source that nobody has leaves a row of zeros.
        let least = 1e-9 * hessian.trace() / size as f64;
        (0..size).for_each(|at| hessian[(at, at)] += least);
        let slopes = DVector::from_column_slice(self.slopes.as_slice());
        let step = hessian.cholesky()?.solve(&slopes);
        let promise = step.dot(&slopes) / 2.0;
        let mut step = DMatrix::from_column_slice(k, k - 1, step.as_slice()).insert_column(k - 1, 0.0);
        step.set_column(k - 1, &-step.column_sum());
        Some((step, promise))
    }
}

/// The next Newton step in ancestry, perhaps after a change of basis.
pub struct Step {
    /// Individuals x K.
    pub q: Vec<f64>,
    /// M^-1 - I, which the frequencies must [`follow`](Frequencies::follow). None if the basis stays.
    pub shift: Option<DMatrix<f64>>,
    /// The gain in log-likelihood that the models promise.
    pub promise: f64,
}

/// When a run solves for the basis. Each time that a solve does not pay, the next waits twice as long.
#[derive(Default)]
pub struct Basis {
    pause: usize,
    wait: usize,
}

impl Basis {
    /// None where the solve would cost more than it saves.
    pub fn if_useful(rows: usize, k: usize) -> Option<Self> {
        (k <= MAX_SOURCES && rows >= MIN_ROWS_PER_ENTRY * k * k).then(Self::default)
    }

    /// Counts an iteration, and says whether it should solve.
    pub fn is_due(&mut self) -> bool {
        let is_due = self.wait == 0;
        self.wait = self.wait.saturating_sub(1);
        is_due
    }

    pub fn back_off(&mut self) {
        self.pause = (2 * self.pause).clamp(1, MAX_PAUSE);
        self.wait = self.pause;
    }

    /// Maximises F. `slopes` are the individuals', and `loci` has every chunk.
    pub fn solve<L: Lanes>(
        &mut self,
        simd: L,
        individuals: &Neighbourhood<L::T>,
        slopes: &[f64],
        loci: &[Frequencies<L::T>],
    ) -> Result<Step> {
        let k = individuals.k;
        let evaluate = |change: &DMatrix<f64>, guess: &[f64]| {
            let (q, of_individuals) = individuals.step_after(change, slopes, guess)?;
            let tasks = loci.par_chunks(TASK_CHUNKS.max(loci.len().div_ceil(MAX_TASKS)));
            let mut parts: Vec<_> = tasks.map(|loci| gain_of_loci(simd, loci, change)).collect();
            parts.push(of_individuals);
            Ok::<_, crate::Error>((q, Gain::total(k, parts)))
        };
        let ridge = individuals.curvatures_if_all_were_bound() * RIDGE;
        let identity = DMatrix::identity(k, k);
        let mut change = DMatrix::zeros(k, k);
        let (q, unchanged) = evaluate(&change, individuals.q)?;
        let mut best = Step { q, shift: None, promise: unchanged.value };
        let mut newton = unchanged.newton_step(&ridge);
        let mut length: f64 = 1.0;
        for _ in 0..MAX_STEPS {
            let Some((step, promise)) = &newton else { break };
            length = length.min(MAX_ENTRY / step.amax());
            if length * promise <= LAST_SHARE * best.promise {
                break;
            }
            let trial = &change + step * length;
            let Some(inverse) = (&identity + &trial).try_inverse() else { break };
            let (q, gain) = evaluate(&trial, &best.q)?;
            if gain.value > best.promise {
                best = Step { q, shift: Some(inverse - &identity), promise: gain.value };
                (change, newton, length) = (trial, gain.newton_step(&ridge), 1.0);
            } else {
                length /= 4.0;
            }
        }
        if best.promise < USEFUL_RATIO * unchanged.value {
            self.back_off();
        }
        Ok(best)
    }
}

/// A chunk's frequencies, each with a quadratic model of its own. Leaving out how sources are coupled
/// changes only the curvature of F, and the next frequency step makes up for that.
pub struct Frequencies<'a, T> {
    pub chunk: &'a Chunk,
    pub p: &'a Matrix<T>,
    pub prior: &'a Matrix<T>,
    /// What the last [frequency step](super::frequency_step::step) left.
    pub left: &'a Matrix<T>,
}

/// What a change of basis does to a vector of one source's frequencies.
struct Response<L: Lanes> {
    frequency: L::V,
    gain: L::V,
    /// The derivatives of the gain in the shift of the model's centre.
    slope: L::V,
    curvature: L::V,
}

impl<T: Real> Frequencies<'_, T> {
    /// Overwrites `target` with the best frequencies in the new basis.
    pub fn follow<L: Lanes<T = T>>(&self, simd: L, shift: &DMatrix<f64>, target: &mut Matrix<T>) {
        let (shift, contrasts) = (shift.transpose().map(T::of), self.p.contrasts());
        let k = self.p.columns();
        simd.run(
            #[inline(always)]
            || {
                for block in 0..self.p.blocks() {
                    for (c, shift) in shift.as_slice().chunks(k).enumerate() {
                        for at in (0..BLOCK).step_by(L::N) {
                            let response = self.respond(simd, shift, contrasts.block(block), block, c, at);
                            simd.store(response.frequency, &mut target.block_mut(block)[c].0[at..]);
                        }
                    }
                }
            },
        );
    }

    /// `shift` is source `c`'s row of M^-1 - I.
    #[inline(always)]
    fn respond<L: Lanes<T = T>>(
        &self,
        simd: L,
        shift: &[T],
        contrasts: &[Strip<T>],
        block: usize,
        c: usize,
        at: usize,
    ) -> Response<L> {
        let mut centre = simd.constant(0.0);
        for (&weight, contrast) in shift.iter().zip(contrasts) {
            centre = simd.mul_add(simd.splat(weight), simd.load(&contrast.0[at..]), centre);
        }
        let frequency = simd.load(&self.p.block(block)[c].0[at..]);
        let slope = simd.load(&self.left.block(block)[c].0[at..]);
        let curvature = simd.load(&self.left.block(block)[shift.len() + c].0[at..]);
        let (pull, bend) = prior_terms(simd, self.prior.block(block), at, frequency);
        let (lowest, highest) = bounds(simd, frequency);
        // Where each allele has a row, one's upper bound is only the others' lower bounds again.
        let highest = if self.chunk.is_snps { highest } else { simd.constant(2.0) };
        let fall = simd.min(simd.sub(lowest, frequency), simd.constant(0.0));
        let rise = simd.max(simd.sub(highest, frequency), simd.constant(0.0));
        let give = simd.div(simd.constant(1.0), simd.add(curvature, bend));
        let free = simd.mul(simd.mul_add(curvature, centre, slope), give);
        let change = simd.min(simd.max(free, fall), rise);
        let is_free = is_positive(simd, simd.min(simd.sub(free, fall), simd.sub(rise, free)));
        // The calls see only the part of the change that the basis does not explain. The prior sees it all.
        let seen = simd.sub(change, centre);
        let resistance = simd.mul(curvature, seen);
        let loss = simd.mul_add(resistance, seen, simd.mul(simd.mul(bend, change), change));
        let linear = simd.mul_add(slope, seen, simd.mul(pull, centre));
        let yielding = simd.mul(is_free, simd.mul(curvature, give));
        Response {
            frequency: simd.add(frequency, change),
            gain: simd.neg_mul_add(simd.constant(0.5), loss, linear),
            slope: simd.add(simd.sub(pull, slope), resistance),
            curvature: simd.neg_mul_add(yielding, curvature, curvature),
        }
    }
}

/// These chunks' part of F, with M^-1 taken as I - A.
///
/// That keeps F concave. Where bounds hold both sides, the term in A squared would promise large gains that
/// the coupling of individuals and loci, which F lacks, takes away again.
fn gain_of_loci<L: Lanes>(simd: L, loci: &[Frequencies<L::T>], change: &DMatrix<f64>) -> Gain {
    let k = change.nrows();
    let shift = change.transpose().map(|entry| L::T::of(-entry));
    let zeros = Strip([L::T::of(0.0); BLOCK]);
    let mut pairs = vec![zeros; count_pairs(k - 1)];
    let mut gain = Gain::zero(k);
    simd.run(
        #[inline(always)]
        || {
            let mut slopes = vec![simd.constant(0.0); k * (k - 1)];
            let mut curvatures = vec![simd.constant(0.0); k * pairs.len()];
            for chunk in loci {
                let contrasts = chunk.p.contrasts();
                let mut value = simd.constant(0.0);
                for block in 0..chunk.p.blocks() {
                    let contrasts = contrasts.block(block);
                    multiply_pairs::<L, NEWTON>(simd, contrasts, &mut pairs);
                    let mut is_row = zeros;
                    is_row.0[..chunk.p.rows_in(block)].fill(L::T::of(1.0));
                    for (c, shift) in shift.as_slice().chunks(k).enumerate() {
                        let (mut slope, mut curvature) = (zeros, zeros);
                        for at in (0..BLOCK).step_by(L::N) {
                            let response = chunk.respond(simd, shift, contrasts, block, c, at);
                            let is_row = simd.load(&is_row.0[at..]);
                            value = simd.mul_add(is_row, response.gain, value);
                            simd.store(simd.mul(is_row, response.slope), &mut slope.0[at..]);
                            simd.store(simd.mul(is_row, response.curvature), &mut curvature.0[at..]);
                        }
                        add_products(simd, &slope, contrasts, &mut slopes[c * (k - 1)..]);
                        add_products(simd, &curvature, &pairs, &mut curvatures[c * pairs.len()..]);
                    }
                }
                gain.value += simd.sum(value).wide();
            }
            for c in 0..k {
                for b in 0..k - 1 {
                    gain.slopes[(c, b)] = -simd.sum(slopes[c * (k - 1) + b]).wide();
                }
                for at in 0..pairs.len() {
                    gain.curvatures[(at, pair(c, c))] = simd.sum(curvatures[c * pairs.len() + at]).wide();
                }
            }
        },
    );
    gain
}

/// Adds the weights times each feature to that feature's sum, which stays spread over the lanes.
#[inline(always)]
fn add_products<L: Lanes>(simd: L, weights: &Strip<L::T>, features: &[Strip<L::T>], sums: &mut [L::V]) {
    for (feature, sum) in features.iter().zip(sums) {
        let mut total = *sum;
        for at in (0..BLOCK).step_by(L::N) {
            total = simd.mul_add(simd.load(&weights.0[at..]), simd.load(&feature.0[at..]), total);
        }
        *sum = total;
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::Monitor;
    use crate::data::Kind;
    use crate::fit::model::normalise;
    use crate::kernel::sum_columns;
    use crate::random::Stream;
    use crate::simd::{Isa, Precision, Scalar, with_lanes};

    const K: usize = 4;
    const ROWS: usize = 100;

    fn draws(seed: u64, count: usize) -> Vec<f64> {
        let mut random = Stream::seed_from_u64(seed);
        (0..count).map(|_| random.random_range(0.0..1.0)).collect()
    }

    /// A change of basis in the columns that are free.
    fn balanced(free: DMatrix<f64>) -> DMatrix<f64> {
        let mut change = free.insert_column(K - 1, 0.0);
        change.set_column(K - 1, &-change.column_sum());
        change
    }

    fn some_change() -> DMatrix<f64> {
        balanced(DMatrix::from_vec(K, K - 1, draws(1, K * (K - 1))).map(|x| 0.1 * (x - 0.5)))
    }

    fn check_derivatives(gain_at: impl Fn(&DMatrix<f64>) -> Gain) {
        let (gain, tiny) = (gain_at(&some_change()), 1e-6);
        assert!(gain.slopes.amax() > 1.0 && gain.curvatures.amax() > 1.0);
        for (a, b) in (0..K).flat_map(|a| (0..K - 1).map(move |b| (a, b))) {
            let nudge =
                balanced(DMatrix::from_fn(K, K - 1, |c, d| if (c, d) == (a, b) { tiny } else { 0.0 }));
            let (above, below) = (gain_at(&(some_change() + &nudge)), gain_at(&(some_change() - &nudge)));
            assert!(((above.value - below.value) / (2.0 * tiny) - gain.slopes[(a, b)]).abs() < 1e-3);
            let bend = (below.slopes - above.slopes) / (2.0 * tiny);
            let expected = DMatrix::from_fn(K, K - 1, |c, d| gain.curvatures[(pair(b, d), pair(a, c))]);
            assert!((bend - expected).amax() < 1e-2);
        }
    }

    /// Rare and common alleles with a prior, some of them pressed against a bound.
    fn gain_of_some_loci<L: Lanes>(simd: L, change: &DMatrix<f64>) -> Gain {
        let chunks = Chunk::cut(ROWS, |_| Kind::Snps, |_| 1);
        let x = draws(2, ROWS * 3 * K);
        let x = |row: usize, column: usize| x[row * 3 * K + column];
        let p = Matrix::from_fn(ROWS, K, 0.5, |row, c| 0.001 + 0.99 * x(row, 2 * K + c).powi(4));
        let left = Matrix::from_fn(ROWS, 2 * K, 0.0, |row, c| if c < K { -20.0 } else { 200.0 } * x(row, c));
        let prior = Matrix::filled(ROWS, 2, 0.01);
        gain_of_loci(simd, &[Frequencies { chunk: &chunks[0], p: &p, prior: &prior, left: &left }], change)
    }

    #[test]
    fn the_locis_derivatives_are_those_of_their_gain_on_every_instruction_set() {
        let twin = |change: &DMatrix<f64>| gain_of_some_loci(Scalar::<f64>::default(), change);
        check_derivatives(twin);
        let expected = twin(&some_change());
        for isa in Isa::available() {
            let found = with_lanes!(isa, Precision::Single, |simd| gain_of_some_loci(simd, &some_change()));
            assert!((found.value - expected.value).abs() < 1e-2);
            assert!((found.slopes - &expected.slopes).amax() < 1e-2);
            assert!((found.curvatures - &expected.curvatures).amax() < 1e-1);
        }
    }

    #[test]
    fn the_individuals_derivatives_are_those_of_their_gain() {
        let mut q: Vec<f64> = draws(3, ROWS * K).iter().map(|x| x.powi(4)).collect();
        q.chunks_mut(K).for_each(normalise);
        let mut slopes: Vec<f64> = draws(4, ROWS * K).iter().map(|x| 10.0 * (x - 0.5)).collect();
        slopes.chunks_mut(K).for_each(|slopes| slopes[K - 1] = 0.0);
        let is_diagonal = |column| (0..K - 1).any(|c| column == curvature_column(K - 1, c, c));
        let curvatures = Matrix::<f64>::from_fn(ROWS, sum_columns(NEWTON, K - 1), 0.0, |i, column| {
            if is_diagonal(column) { 100.0 + i as f64 } else { 40.0 }
        });
        let here = Neighbourhood { k: K, q: &q, curvatures: &curvatures, monitor: &Monitor::default() };
        check_derivatives(|change| here.step_after(change, &slopes, &q).unwrap().1);
    }
}
