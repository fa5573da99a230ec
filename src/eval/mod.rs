//! Measures the reviewer.
//!
//! `mine` makes a corpus, `runner` reviews it, and `score` matches the findings with the known bugs. `figures` and
//! `compare` compute the results, and `report` shows them. `replay` and `stats` work on a repository's pull requests.

mod compare;
pub mod corpus;
mod error;
mod figures;
mod interval;
pub mod jsonl;
mod judge;
mod judgements;
mod locate;
mod mine;
mod opinion;
pub mod replay;
mod report;
mod run;
mod runner;
mod score;
pub mod stats;

pub use compare::{Comparison, Goals};
pub use corpus::{Case, Kind};
pub use error::EvalError;
pub use figures::Scores;
pub use judgements::Judgements;
pub use locate::Located;
pub use mine::{Wanted, mine};
pub use report::{REPORT_VERSION, Report};
pub use run::Run;
pub use runner::Runner;
