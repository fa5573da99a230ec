//! What was read, in this review or an earlier one, and what was not.

mod builder;
mod read_cache;

pub use builder::CoverageBuilder;
pub use read_cache::ReadCache;
