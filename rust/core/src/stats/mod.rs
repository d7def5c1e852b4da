//! Statistics that take one pass over the genotypes and fit no model, and the algebra on what they give.

mod assignment;
mod cluster_fst;
mod distances;
mod dropout;
mod expected;
mod fingerprints;
mod gram;
mod groups;
mod kinship;
mod membership;
mod populations;
mod posterior;
mod products;
mod prune;
mod sharing;
mod spectrum;
mod summary;
mod tally;
mod varimax;
mod ward;

pub use assignment::{Estimator, Matched, Misfit, Mixtures, Sources};
pub use cluster_fst::PairSums;
pub use distances::GroupDistances;
pub use fingerprints::Fingerprints;
pub use groups::{Grouped, Heterozygosity, Pools};
pub use kinship::{MAX_PARTNERS, Pair, close_pairs};
pub use membership::{GroupCalls, GroupCounts, Membership};
pub use populations::{Populations, WithinSums};
pub use posterior::tally_likelihoods;
pub use prune::{prune, prune_within_groups};
pub use sharing::AlleleSharing;
pub use spectrum::{centre, deflate, eigenpairs, leading_eigenpairs, squares_left};
pub use summary::LocusTotals;
pub use tally::{Tally, merge_tallies, tally_tile};
pub use varimax::varimax;
pub use ward::ward;
