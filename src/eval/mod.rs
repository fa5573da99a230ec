//! Measuring the reviewer: `mine` makes a corpus, `runner` reviews it, `score` and `compare` work out the figures, and
//! `report` shows them. `replay` and `stats` look at a repository's own pull requests.

mod compare;
pub mod corpus;
mod error;
mod interval;
pub mod jsonl;
mod judge;
mod judgements;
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
pub use judgements::Judgements;
pub use mine::{Wanted, mine};
pub use report::{REPORT_VERSION, Report};
pub use run::Run;
pub use runner::{Located, Runner};
pub use score::Scores;
