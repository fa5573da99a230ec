//! `fs-review tests`

use std::{env, ffi::OsStr, time::Duration};

use super::{
    Result, common::split_list, event::trigger, operator_options::OperatorOptions, output,
    signals::cancellation,
};
use crate::{
    forge::Trigger,
    render::inert,
    test_run::{self, TestPlan, Tested},
};

const EXAMPLES: &str = "\
Examples:
  fs-review tests --authors 'my-agent[bot]' --command 'make test'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell command that runs the project's tests
    #[arg(long, env = "FS_REVIEW_TEST_COMMAND")]
    command: Option<String>,
    /// The authors whose code may run. The tests do not run in a sandbox
    #[arg(long, env = "FS_REVIEW_TEST_AUTHORS", value_name = "LIST")]
    authors: Option<String>,
    /// The time limit for the command. 0 means no limit
    #[arg(
        long,
        env = "FS_REVIEW_TEST_TIMEOUT",
        value_name = "TIME",
        default_value = "15m"
    )]
    #[arg(value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// The pull request's number, for a job that was not started by a pull request event
    #[arg(long, env = "FS_REVIEW_NUMBER", value_name = "N")]
    number: Option<u64>,
    #[command(flatten)]
    operator: OperatorOptions,
}

/// Runs the tests. Failing tests exit with 0: their status reports the failure, and the job continues to the review.
pub async fn run(args: Args) -> Result<u8> {
    let plan = args.plan()?;
    let tested = match trigger(args.number, args.operator.forge.ci())? {
        Trigger::Pull(event) => {
            test_run::run(
                &args.operator.in_ci()?,
                event.number,
                &plan,
                cancellation()?,
            )
            .await?
        }
        Trigger::MergeGroup(_) => Tested::Skipped("a merge group has no single author".into()),
        Trigger::Nothing(reason) => Tested::Skipped(reason),
    };
    output::print(&inert::terminal(&match tested {
        Tested::Skipped(reason) => format!("skipped: {reason}"),
        Tested::Ran { summary, output } if output.is_empty() => summary,
        Tested::Ran { summary, output } => format!("{output}\n\n{summary}"),
    }))?;
    Ok(0)
}

impl Args {
    fn plan(&self) -> Result<TestPlan> {
        let command = self
            .command
            .clone()
            .filter(|command| !command.trim().is_empty());
        let command = command
            .ok_or("there is no test command\nhelp: set --command or FS_REVIEW_TEST_COMMAND")?;
        let authors = self
            .authors
            .as_deref()
            .map(split_list)
            .filter(|authors| !authors.is_empty());
        let authors = authors.ok_or(
            "no author is allowed to run tests\nhelp: list the logins in --authors or FS_REVIEW_TEST_AUTHORS",
        )?;
        let inherited = env::vars_os()
            .filter(|(name, _)| is_inherited(name))
            .collect();
        Ok(TestPlan {
            command,
            authors,
            timeout: self.timeout,
            inherited,
        })
    }
}

/// Whether the test command inherits a variable. The locale variables are listed one by one, because the prefix `LC_` is
/// also used to pass other values through ssh.
fn is_inherited(name: &OsStr) -> bool {
    let locale = [
        "LC_ALL",
        "LC_COLLATE",
        "LC_CTYPE",
        "LC_MESSAGES",
        "LC_MONETARY",
        "LC_NUMERIC",
        "LC_TIME",
    ];
    ["PATH", "LANG", "LANGUAGE"]
        .iter()
        .chain(&locale)
        .any(|known| name == *known)
}
