//! Reports on past reviews, for `fs-review stats`.
//!
//! `ledger` and `pulls` each read an `Activity`, `summary` computes the figures, and `text` and `page` show them.

mod activity;
mod agents;
pub mod ledger;
mod noise;
mod page;
pub mod pulls;
mod rules;
mod summary;
mod text;
mod wording;

pub use activity::Activity;
pub use page::html;
pub use summary::Stats;
pub use text::text;
