//! The command line, with one file for each command. Only this folder reads flags and environment variables.

mod actions;
mod agents;
mod change_options;
mod child_pipeline;
mod common;
mod completions;
mod conclude;
mod context;
mod dismiss;
mod doctor;
mod eval;
mod event;
mod files;
mod findings;
mod findings_options;
mod fix;
mod forge_options;
mod init;
mod local;
mod model_options;
mod operator_options;
mod output;
mod poll;
mod progress;
mod publish;
mod records;
mod replay;
mod repo_options;
mod report_files;
mod review;
mod rules_option;
mod run;
mod shared_flags;
mod signals;
mod stats;
#[cfg(test)]
mod surface;
mod test_command;
mod tracker_options;

use std::{env, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::common::{Error, FAILED, Result, ignoring_empty_variables, variable};
use crate::scratch;

const EXAMPLES: &str = "\
Examples:
  # Review this branch
  fs-review review
  # Set up reviews in CI, then check the setup
  fs-review init
  fs-review doctor";

/// An AI code reviewer for GitHub, GitLab, Gitea and the terminal
#[derive(Parser)]
#[command(name = "fs-review", version, arg_required_else_help = true)]
#[command(mut_subcommands = shared_flags::hide_unused)]
#[command(after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Review a local change or a pull request, and post nothing
    Review(review::Args),
    /// List the open findings of the last local review or of a pull request
    Findings(findings::Args),
    /// Apply the findings' suggested changes to the working tree
    Fix(fix::Args),
    /// Dismiss a finding of the last local review, for this branch on this machine
    Dismiss(dismiss::Args),
    /// Review a pull request in CI, and publish the verdict
    Run(run::Args),
    /// Find the GitLab merge requests that need a review, and review them
    Poll(poll::Args),
    /// Run the tests of a trusted author's pull request in CI, and set the status `fs-review/tests`
    Tests(test_command::Args),
    /// Write the CI files and settings, the commit hook, or a skill for coding agents
    Init(init::Args),
    /// Check git, the token, the settings and the model, and say how to fix each problem
    Doctor(doctor::Args),
    /// Post a saved result on its pull request
    Publish(publish::Args),
    /// Review the staged change, or a diff on standard input, as a commit hook
    Local(local::Args),
    /// Print the context that the agents would get, without calling a model
    Context(context::Args),
    /// List, show and create agents, and explain which would run
    Agents(agents::Args),
    /// Review pull requests that are already merged, and post nothing
    Replay(replay::Args),
    /// Report on past reviews: fixed and dismissed findings, noise, suggested rules and cost
    Stats(stats::Args),
    /// Measure review quality on changes with known bugs
    Eval(eval::Args),
    /// Print a shell completion script
    Completions(completions::Args),
}

impl Command {
    /// Whether the command handles SIGINT and SIGTERM itself, to report the cancellation on the forge.
    fn handles_signals(&self) -> bool {
        matches!(self, Self::Run(_) | Self::Poll(_) | Self::Tests(_))
    }

    async fn run(self) -> Result<u8> {
        match self {
            Self::Review(args) => review::run(args).await,
            Self::Findings(args) => findings::run(args).await,
            Self::Fix(args) => fix::run(args).await,
            Self::Dismiss(args) => dismiss::run(&args),
            Self::Run(args) => run::run(args).await,
            Self::Poll(args) => poll::run(args).await,
            Self::Tests(args) => test_command::run(args).await,
            Self::Init(args) => init::run(&args),
            Self::Doctor(args) => doctor::run(args).await,
            Self::Publish(args) => publish::run(args).await,
            Self::Local(args) => local::run(args).await,
            Self::Context(args) => context::run(args).await,
            Self::Agents(args) => agents::run(args).await,
            Self::Replay(args) => replay::run(args).await,
            Self::Stats(args) => stats::run(args).await,
            Self::Eval(args) => eval::run(args).await,
            Self::Completions(args) => completions::run(&args, Cli::command()),
        }
    }
}

/// Parses the arguments and runs the command.
pub fn main() -> ExitCode {
    let is_hook = env::args_os()
        .nth(1)
        .is_some_and(|command| command == "local");
    let failed = || if is_hook { local::fail_open() } else { FAILED };
    output::start_logging();
    actions::warn_of_ignored_inputs();
    let parsed = ignoring_empty_variables(Cli::command())
        .try_get_matches()
        .and_then(|matches| Cli::from_arg_matches(&matches));
    let command = match parsed {
        Ok(cli) => Some(cli.command),
        Err(usage) => {
            let _ = usage.print();
            if !usage.use_stderr() {
                return ExitCode::SUCCESS;
            }
            is_hook
                .then(local::Args::checks_only)
                .flatten()
                .map(Command::Local)
        }
    };
    ExitCode::from(command.map_or_else(failed, |command| {
        execute(command).unwrap_or_else(|error| {
            output::error(&error.to_string());
            failed()
        })
    }))
}

fn execute(command: Command) -> Result<u8> {
    if command.handles_signals() {
        run_to_end(command)
    } else {
        signals::with_cleanup(|| run_to_end(command))?
    }
}

fn run_to_end(command: Command) -> Result<u8> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()?;
    let status = runtime.block_on(command.run());
    // A cancelled job does not wait for a fetch that is still running.
    runtime.shutdown_background();
    scratch::remove_all_then(|| ());
    status
}
