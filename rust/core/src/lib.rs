//! Maximum-likelihood admixture fits and cross-validated sweeps over K.
//!
//! Individual `i` has ancestry `q[i][k]` over K sources, and source `k` has allele frequencies
//! `p[k]`. Each allele copy is drawn from the mixture. Data flow one way: [`Genotypes`] and
//! [`Folds`] go into [`run_jobs`], which returns a [`Run`] for each [`Job`].
//!
//! The same seed gives the same bits at any thread count: a job's random stream comes from its
//! identity, and every sum is reduced in an order that depends on the data's shape alone.
#![warn(missing_docs)]
#![deny(unsafe_code)]

pub mod bed;
mod error;
mod fit;
mod folds;
mod genotypes;
pub mod gibbs;
mod gram;
mod kernel;
#[cfg(test)]
mod kernel_tests;
mod kinship;
mod matching;
mod monitor;
mod panel;
pub mod partition;
mod prune;
mod random;
mod series;
mod simd;
mod special;
mod summary;
mod sweep;
mod tally;
mod tile;
pub mod variants;

pub use error::{Error, Result};
pub use fit::{Estimate, Held, MAX_K, Method, Precision, Settings};
pub use folds::{Folds, linkage_blocks};
pub use genotypes::{Genotypes, GenotypesBuilder};
pub use gram::eigenpairs;
pub use kinship::{Pair, close_pairs};
pub use matching::best_match;
pub use monitor::Monitor;
pub use nalgebra::DMatrix;
pub use prune::prune;
pub use rayon::ThreadPool;
pub use simd::Isa;
pub use summary::LocusTotals;
pub use sweep::{Job, Role, Run, Score, run_jobs, thread_pool};
pub use tally::Tally;
