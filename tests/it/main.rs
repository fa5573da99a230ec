//! Conversations with the real binary. `support` has the fake forges, the scripted model and the harness.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stderr,
    reason = "this is all test code"
)]

mod agents;
mod bad_input;
mod budgets;
mod checkouts;
mod doctor;
mod eval;
mod forge_limits;
mod formats;
mod gate;
mod hook;
mod init;
mod interruptions;
mod layers;
mod modes;
mod output_files;
mod packaging;
mod past_threads;
mod people;
mod phases;
mod poll;
mod replay;
mod reports;
mod rereview;
mod state;
mod stats;
mod support;
mod terminal;
mod test_command;
mod triggers;
mod untrusted;
mod verdict;
