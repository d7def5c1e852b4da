//! Storage of genotypes, the readers of large files, folds, and the tiles in which fits read calls.

pub mod bed;
pub mod chunks;
mod columns;
pub mod eigenstrat;
mod folds;
pub mod genotypes;
pub mod likelihoods;
mod mapping;
pub mod pairs;
mod sites;
pub mod text;
pub mod tile;
pub mod variants;
mod watched;

pub use chunks::{Chunk, Kind};
pub use columns::Columns;
pub use folds::{Folds, MAX_FOLDS, View, linkage_blocks};
pub use genotypes::{BedFile, Genotypes, GenotypesBuilder, MAX_PLOIDY};
pub use likelihoods::LikelihoodsBuilder;
pub use sites::{Site, Sites};
pub use tile::Tile;

/// Fitted allele frequencies stay at least this far from 0 and 1. Single precision spaces its numbers
/// 6e-8 apart below 1, so a much smaller distance could not be held.
pub const MIN_FREQUENCY: f64 = 1e-6;
