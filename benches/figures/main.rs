//! Measures the figures in `docs/background/performance.md`. Run `cargo bench`, or `cargo bench -- NAME...` for only
//! some groups.
//!
//! It runs the real binary against the fakes from the tests. A run with a wrong result fails the benchmark, but a slow
//! run does not.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stdout,
    clippy::print_stderr,
    reason = "this is all test code"
)]

mod growth;
mod hook;
mod limits;
mod local;
mod meter;
mod prompts;
mod review;
mod search;
mod shop;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/it/support/mod.rs"]
mod support;

const GROUPS: [(&str, fn()); 7] = [
    ("review", review::measure),
    ("prompts", prompts::measure),
    ("hook", hook::measure),
    ("local", local::measure),
    ("search", search::measure),
    ("growth", growth::measure),
    ("limits", limits::measure),
];

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if let Some(arguments) = args.strip_prefix(&[meter::FLAG.to_owned()]) {
        return meter::run_and_report(arguments);
    }
    // `cargo test --all-targets` also runs this program, but without this flag.
    if !args.iter().any(|arg| arg == "--bench") {
        return;
    }
    let wanted: Vec<&str> = args
        .iter()
        .map(String::as_str)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    let names = GROUPS.map(|(name, _)| name);
    assert!(
        wanted.iter().all(|name| names.contains(name)),
        "the groups are {}",
        names.join(", ")
    );
    for (name, measure) in GROUPS
        .into_iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.contains(name))
    {
        println!("\n{name}");
        measure();
    }
}

fn row(what: &str, figure: impl std::fmt::Display) {
    println!("  {what:<52} {figure}");
}
