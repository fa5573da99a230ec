//! The commands, a file each. Only code in this folder reads flags or the environment.

mod actions;
mod agents;
mod change_options;
mod child_pipeline;
mod common;
mod completions;
mod context;
mod dismiss;
mod doctor;
mod eval;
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
mod replay;
mod repo_options;
mod report_files;
mod review;
mod rules_option;
mod run;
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

/// An AI code reviewer for GitHub, GitLab, Gitea and the terminal
#[derive(Parser)]
#[command(name = "fs-review", version, arg_required_else_help = true)]
#[command(mut_subcommands = hide_unused_model_flags)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Review a change, and post nothing. A second review of a branch reads only what changed
    Review(review::Args),
    /// Print the open findings of the last local review or of a pull request, and call no model
    Findings(findings::Args),
    /// Apply the findings' suggested changes to the working tree
    Fix(fix::Args),
    /// Dismiss a finding of the last local review, for this branch on this machine
    Dismiss(dismiss::Args),
    /// In CI: read the event, review the pull request and publish the verdict
    Run(run::Args),
    /// On GitLab, from a webhook or a schedule: find the merge requests that are due, and review them
    Poll(poll::Args),
    /// In CI: run the project's tests on a trusted author's pull request, and set the status fs-review/tests
    Tests(test_command::Args),
    /// Write a workflow or pipeline and a settings file, the commit hook, or a skill for coding agents
    Init(init::Args),
    /// Try git, the token, the settings and the model, and say how to mend what fails
    Doctor(doctor::Args),
    /// Post a result on its pull request
    Publish(publish::Args),
    /// The commit hook: review a diff on standard input, else the staged change
    Local(local::Args),
    /// Print what the agents would be shown, and call no model
    Context(context::Args),
    /// List, show and scaffold agents, and explain which would run
    Agents(agents::Args),
    /// Review merged pull requests as they then stood, and post nothing
    Replay(replay::Args),
    /// Report what was fixed, dismissed, withdrawn and overridden, with noise, suggested rules and cost
    Stats(stats::Args),
    /// Measure the reviewer on changes whose bugs are known
    Eval(eval::Args),
    /// Print a script that completes commands and flags in a shell
    Completions(completions::Args),
}

impl Command {
    /// Whether it catches SIGINT and SIGTERM itself, to tell the forge that it was cancelled.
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

fn hide_unused_model_flags(command: clap::Command) -> clap::Command {
    match command.get_name() {
        "agents" | "context" | "findings" | "fix" | "publish" | "stats" | "tests" => {
            model_options::hidden(command)
        }
        _ => command,
    }
}

/// Runs the command that the arguments name.
pub fn main() -> ExitCode {
    let is_hook = env::args_os()
        .nth(1)
        .is_some_and(|command| command == "local");
    let failed = || if is_hook { local::fail_open() } else { FAILED };
    output::start_logging();
    actions::warn_of_ignored_inputs();
    let parsed = ignoring_empty_variables(Cli::command())
        .try_get_matches()
        .and_then(|found| Cli::from_arg_matches(&found));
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
        signals::cleaning_up(|| run_to_end(command))?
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
