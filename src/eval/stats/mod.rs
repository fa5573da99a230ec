//! How the reviewer has done over time. `ledger` and `pulls` each read an `Activity`, `summary` works out the figures,
//! and `text` and `page` show them.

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
