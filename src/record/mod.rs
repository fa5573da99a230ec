//! The result and the hidden state: the shared types, and their versions.

mod coverage;
mod finding;
pub mod hidden;
pub mod ledger;
pub mod result_file;
mod review;
mod state;
#[cfg(test)]
mod tests;
mod usage;

pub use coverage::*;
pub use finding::*;
pub use review::*;
pub use state::*;
pub use usage::*;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
