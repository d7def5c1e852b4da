//! Random streams that depend on what they are for, never on who runs them.

use rand::{Rng, SeedableRng, rngs::Xoshiro256PlusPlus};

/// A named generator, whose output is the same in every release of `rand`.
pub type Stream = Xoshiro256PlusPlus;

/// Keeps the streams of different steps apart.
#[derive(Clone, Copy)]
pub enum Purpose {
    Folds = 1,
    Axes = 2,
    Start = 3,
}

/// The stream for one step of one job.
pub fn stream(seed: u64, purpose: Purpose, identity: &[usize]) -> Stream {
    let mix = |state: u64, part: &usize| Stream::seed_from_u64(state).next_u64() ^ *part as u64;
    Stream::seed_from_u64(identity.iter().fold(mix(seed, &(purpose as usize)), mix))
}
