//! fs-review: an AI code reviewer for GitHub, GitLab and the terminal. `docs/architecture.md` is the map.

mod change;
mod checks;
mod cli;
mod config;
mod context;
mod digest;
mod eval;
mod forge;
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

fn main() -> std::process::ExitCode {
    cli::main()
}
