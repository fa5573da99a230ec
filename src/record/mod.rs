//! Plain values that reviews are made of. Stored formats hold them unchanged, so only add to them.

mod coverage;
mod details;
mod kinds;
mod override_record;
mod reply;
mod spend;
mod summary;
mod tracking;
mod usage;

pub use coverage::*;
pub use details::*;
pub use kinds::*;
pub use override_record::OverrideRecord;
pub use reply::*;
pub use spend::Spend;
pub use summary::*;
pub use tracking::Tracking;
pub use usage::*;

/// For serde: a field with its default value is left out.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
