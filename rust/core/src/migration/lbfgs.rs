//! L-BFGS that starts each step from the problem's own estimate of its curvature.

use std::collections::VecDeque;

use crate::{Error, Monitor, Result};

/// Earlier steps that shape the next, as in FEEMS.
const MEMORY: usize = 10;
/// Ten times what real data have needed.
const MAX_STEPS: usize = 5000;
/// The share of the predicted fall that a step must bring: Armijo's usual constant.
const SUFFICIENT: f64 = 1e-4;
/// A direction along which a billionth of the step fails is lost in rounding.
const MAX_HALVINGS: usize = 30;
/// One small step can be a pause, and this many in a row are the end.
const SMALL_STEPS: usize = 3;

pub trait Problem {
    /// The value and the gradient, or `None` where they cannot be computed.
    fn evaluate(&mut self, x: &[f64]) -> Option<(f64, Vec<f64>)>;
    /// Estimates the curvature at the point that was evaluated last.
    fn estimate_curvature(&mut self) -> Option<()>;
    /// Multiplies by the inverse of that estimate.
    fn precondition(&self, vector: &mut [f64]);
    /// The longest multiple of `direction` that is worth trying from `x`.
    fn longest_step(&self, x: &[f64], direction: &[f64]) -> f64;
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    // Several sums, so that they need not wait for one another.
    let mut sums = [0.0; 8];
    for (a, b) in a.chunks(8).zip(b.chunks(8)) {
        sums.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, (a, b))| *sum += a * b);
    }
    sums.iter().sum()
}

fn add(to: &mut [f64], scale: f64, other: &[f64]) {
    to.iter_mut().zip(other).for_each(|(to, other)| *to += scale * other);
}

/// An earlier step, the change of the gradient along it, and their product.
struct Secant {
    step: Vec<f64>,
    change: Vec<f64>,
    product: f64,
}

/// The two loops of Nocedal (1980). The newest secant is first.
fn direction(problem: &impl Problem, gradient: &[f64], secants: &VecDeque<Secant>) -> Vec<f64> {
    let mut direction: Vec<f64> = gradient.iter().map(|slope| -slope).collect();
    let mut shares = Vec::new();
    for secant in secants {
        let share = dot(&secant.step, &direction) / secant.product;
        add(&mut direction, -share, &secant.change);
        shares.push(share);
    }
    problem.precondition(&mut direction);
    for (secant, share) in secants.iter().zip(shares).rev() {
        let back = dot(&secant.change, &direction) / secant.product;
        add(&mut direction, share - back, &secant.step);
    }
    direction
}

/// Moves `x` downhill until steps gain less than `tolerance`. Returns the steps taken, and whether they sufficed.
pub fn minimise(
    problem: &mut impl Problem,
    x: &mut [f64],
    tolerance: f64,
    monitor: &Monitor,
) -> Result<(usize, bool)> {
    let (mut value, mut gradient) = problem.evaluate(x).ok_or_else(too_extreme)?;
    let mut secants = VecDeque::new();
    let mut n_small = 0;
    for n_steps in 0..MAX_STEPS {
        monitor.check()?;
        if n_small == SMALL_STEPS || problem.estimate_curvature().is_none() {
            return Ok((n_steps, n_small == SMALL_STEPS));
        }
        let direction = direction(problem, &gradient, &secants);
        let slope = dot(&gradient, &direction);
        let longest = problem.longest_step(x, &direction).min(1.0);
        let lengths = std::iter::successors(Some(longest), |length| Some(length / 2.0));
        let accepted = lengths.take(MAX_HALVINGS).find_map(|length| {
            let mut trial = x.to_vec();
            add(&mut trial, length, &direction);
            let (new_value, new_gradient) = problem.evaluate(&trial)?;
            (new_value <= value + SUFFICIENT * length * slope).then_some((length, new_value, new_gradient))
        });
        let Some((length, new_value, new_gradient)) = accepted else { return Ok((n_steps, true)) };

        let step: Vec<f64> = direction.iter().map(|part| length * part).collect();
        let change: Vec<f64> = new_gradient.iter().zip(&gradient).map(|(new, old)| new - old).collect();
        add(x, 1.0, &step);
        n_small = if value - new_value < tolerance { n_small + 1 } else { 0 };
        (value, gradient) = (new_value, new_gradient);
        // Where the function curves downwards, a secant would turn later directions uphill.
        let product = dot(&step, &change);
        if product > 0.0 {
            secants.truncate(MEMORY - 1);
            secants.push_front(Secant { step, change, product });
        }
    }
    Ok((MAX_STEPS, false))
}

pub fn too_extreme() -> Error {
    Error::Invalid("the migration weights are too extreme to compute with; give more smoothing".into())
}
