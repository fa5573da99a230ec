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
mod decisions;
mod doctor;
mod eval;
mod finding_identity;
mod forge_limits;
mod formats;
mod gate;
mod histories;
mod hook;
mod init;
mod interruptions;
mod layers;
mod modes;
mod out_of_date;
mod output_files;
mod overflow;
mod overlap;
mod packaging;
mod past_threads;
mod people;
mod phases;
mod poll;
mod poll_limits;
mod replay;
mod reports;
mod rereview;
mod state;
mod stats;
mod support;
mod terminal;
mod test_command;
mod thread_states;
mod triggers;
mod untrusted;
mod upgrade;
mod verdict;
mod wording;
