//! Conversations with the real binary. `support` has the fake forges, the scripted model and the harness.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stderr,
    reason = "this is all test code"
)]

mod agents;
mod doctor;
mod eval;
mod formats;
mod init;
mod packaging;
mod poll;
mod replay;
mod stats;
mod support;
mod test_command;
