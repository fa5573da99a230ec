//! Tracks which files were read, in this review or an earlier one, and which were not.

mod builder;
mod read_cache;

pub use builder::CoverageBuilder;
pub use read_cache::ReadCache;
