//! The plain values that a review consists of, such as severity, coverage and usage.
//!
//! The stored formats serialize these types directly, so do not rename or remove a field or a variant. Doc comments on
//! types that derive `JsonSchema` become descriptions in `schemas/`.

mod action;
mod agent;
mod context;
mod coverage;
mod criterion;
mod gap;
mod kinds;
mod override_record;
mod reply;
mod spend;
mod summary;
mod tracking;
mod triage;
mod usage;

pub use action::*;
pub use agent::*;
pub use context::*;
pub use coverage::*;
pub use criterion::*;
pub use gap::*;
pub use kinds::*;
pub use override_record::OverrideRecord;
pub use reply::*;
pub use spend::Spend;
pub use summary::*;
pub use tracking::Tracking;
pub use triage::*;
pub use usage::*;

/// Returns whether a value equals its default. It is used with serde's `skip_serializing_if`.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
