//! Conversations with the real binary. `support` has the fake forges, the scripted model and the harness.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::print_stderr,
    reason = "this is all test code"
)]

mod agent_prompt;
mod agents;
mod approval;
mod bad_input;
mod blocking;
mod budgets;
mod checkouts;
mod cloud_credentials;
mod coderabbit;
mod commands;
mod commit_budget;
mod completions;
mod decisions;
mod doctor;
mod eval;
mod exemptions;
mod explanations;
mod file_classes;
mod finding_identity;
mod forge_limits;
mod formats;
mod gate;
mod gitea;
mod github;
mod github_schemas;
mod gitlab_required;
mod gitlab_webhook;
mod grading;
mod guidance;
mod histories;
mod hook;
mod init;
mod interruptions;
mod labels;
mod language;
mod layers;
mod learning;
mod local_dismissals;
mod local_fix;
mod local_input;
mod local_memory;
mod local_partial;
mod manual;
mod modes;
mod old_git;
mod out_of_date;
mod output_files;
mod overflow;
mod overlap;
mod packaging;
mod past_threads;
mod patches;
mod people;
mod phases;
mod poll;
mod poll_limits;
mod privacy;
mod providers;
mod pull_findings;
mod pushes;
mod real_server;
mod replay;
mod replies;
mod reports;
mod rereview;
mod secrets;
mod skip_branches;
mod state;
mod stats;
mod stats_sources;
mod stories;
mod suggestions;
mod summary;
mod support;
mod terminal;
mod test_command;
mod thread_states;
mod trackers;
mod triggers;
mod typed_input;
mod untrusted;
mod upgrade;
mod verdict;
mod wording;
