//! fs-review: an AI code reviewer for GitHub, GitLab and the terminal. `docs/architecture.md` is the map.
//!
//! This library has no public API. It exists for the `fs-review` program and its fuzz target, and may change in any
//! release.

mod change;
mod checks;
mod cli;
mod config;
mod context;
mod digest;
mod eval;
mod forge;
#[cfg(any(test, fuzzing))]
mod fuzzing;
mod git;
mod model;
mod net;
mod pipeline;
mod policy;
mod publish;
mod record;
mod redact;
mod render;
mod review;
mod save;
mod scratch;
mod symbols;
mod text;
mod tracker;
mod trigger;

pub use cli::main;
#[cfg(fuzzing)]
pub use fuzzing::fuzz;
