//! Random streams that depend on what they are for, never on who runs them.

use rand::{Rng, RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::{Exp1, StandardNormal};

/// A named generator, whose output is the same in every release of `rand`.
pub type Stream = Xoshiro256PlusPlus;

/// Keeps the streams of different steps apart.
#[derive(Clone, Copy)]
pub enum Purpose {
    Folds = 1,
    Axes = 2,
    Start = 3,
    Chain = 4,
    Evidence = 5,
    Process = 6,
    Search = 7,
    Field = 8,
    Tree = 9,
    Sketch = 10,
}

/// The stream for one step of one job.
pub fn stream(seed: u64, purpose: Purpose, identity: &[usize]) -> Stream {
    let mix = |state: u64, part: &usize| Stream::seed_from_u64(state).next_u64() ^ *part as u64;
    Stream::seed_from_u64(identity.iter().fold(mix(seed, &(purpose as usize)), mix))
}

/// An index, in proportion to the weights.
pub fn pick(weights: impl Iterator<Item = f64> + Clone, random: &mut Stream) -> usize {
    let (mut rest, mut chosen) = (random.random::<f64>() * weights.clone().sum::<f64>(), 0);
    for (index, weight) in weights.enumerate().filter(|&(_, weight)| weight > 0.0) {
        (chosen, rest) = (index, rest - weight);
        if rest < 0.0 {
            break;
        }
    }
    chosen
}

/// The Metropolis rule, for the logarithm of a ratio.
pub fn accepts(ln_ratio: f64, random: &mut Stream) -> bool {
    ln_ratio > -random.sample::<f64, _>(Exp1)
}

/// Random-walk Metropolis steps. Each has its own size, from 0.01 to `widest`, so none needs tuning.
pub fn walk(start: f64, steps: usize, widest: f64, density: impl Fn(f64) -> f64, random: &mut Stream) -> f64 {
    let (mut value, mut height) = (start, density(start));
    for _ in 0..steps {
        let size = 0.01 * (100.0 * widest).powf(random.random());
        let proposal = value + size * random.sample::<f64, _>(StandardNormal);
        let proposed = density(proposal);
        if accepts(proposed - height, random) {
            (value, height) = (proposal, proposed);
        }
    }
    value
}
