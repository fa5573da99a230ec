//! An AI code reviewer for GitHub, GitLab, Gitea and the terminal. See `docs/background/architecture.md` for an overview.
//!
//! This library has no public API. It exists for the `fs-review` program and its fuzz target, and may change in any
//! release.

mod change;
mod checks;
mod cli;
mod command;
mod config;
mod context;
mod digest;
mod error;
mod eval;
mod files;
mod findings;
mod forge;
#[cfg(any(test, feature = "fuzzing"))]
mod fuzzing;
mod git;
mod job;
mod json;
mod local_loop;
mod model;
mod net;
mod policy;
mod poll;
mod publish;
mod record;
mod redact;
mod render;
mod review;
mod save;
mod scratch;
mod setup;
mod snapshot;
mod state;
mod store;
mod symbols;
mod target;
mod test_run;
mod text;
mod tracker;

pub use cli::main;
#[cfg(feature = "fuzzing")]
pub use fuzzing::fuzz;
