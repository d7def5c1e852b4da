#![doc = include_str!("../README.md")]
#![warn(missing_docs)]
#![deny(unsafe_code)]

// Small helpers, which any directory may use.
mod error;
mod matching;
mod monitor;
mod random;
mod series;
mod special;

// The directories. The README gives their order: each uses only those before it.
mod data;
mod engine;
mod fit;
pub mod gibbs;
mod kernel;
pub mod migration;
pub mod partition;
mod simd;
pub mod squares;
mod stats;

pub use data::genotypes::TableShape;
pub use data::text;
pub use data::{
    BedFile, Folds, Genotypes, GenotypesBuilder, LikelihoodsBuilder, MAX_FOLDS, MAX_PLOIDY, Site, Sites, bed,
    eigenstrat, linkage_blocks, variants,
};
pub use engine::{AxesKey, Job, LARGE_DATA, Role, Run, Score, Shape, Sweep, available_cores, thread_pool};
pub use error::{Error, Result};
pub use fit::{
    Axes, Cross, Estimate, Held, Hybrid, Hybrids, Leader, MAX_EM_STEPS, MAX_K, MAX_NEWTON_ITERATIONS, Method,
    Sampling, Settings, States, axes_for,
};
pub use kernel::MIN_FREQUENCY;
pub use matching::best_match;
pub use monitor::Monitor;
pub use nalgebra::DMatrix;
pub use rayon::ThreadPool;
pub use simd::{Isa, Precision};
pub use stats::ResidualCorrelations;
pub use stats::{
    AlleleSharing, Fingerprints, GroupCalls, GroupCounts, GroupDistances, Grouped, Heterozygosity,
    LocusTotals, MAX_PARTNERS, Membership, Pair, PairSums, Pca, Pools, Populations, Tally, WithinSums,
    centre, close_pairs, deflate, eigenpairs, leading_eigenpairs, prune, prune_within_groups, squares_left,
    varimax, ward,
};
pub use stats::{BlockDiversity, ClusterFrequencies, ClusterTree, LocusContrast, TREE_REPLICATES, TreeNode};
pub use stats::{Estimator, Matched, Misfit, Mixtures, Panel, Sketches, Sources, Strays};
