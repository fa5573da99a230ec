//! `fs-review tests`

use std::{env, ffi::OsStr, time::Duration};

use super::{
    Result,
    operator_options::{OperatorOptions, list},
    output,
    run::{cancellation, trigger},
};
use crate::{
    forge::Trigger,
    render::inert,
    test_run::{self, TestPlan, Tested},
};

#[derive(clap::Args)]
pub struct Args {
    /// The shell command that runs the project's tests
    #[arg(long, env = "FS_REVIEW_TEST_COMMAND")]
    command: Option<String>,
    /// The logins whose code may run. It is no sandbox
    #[arg(long, env = "FS_REVIEW_TEST_AUTHORS", value_name = "LIST")]
    authors: Option<String>,
    /// When to stop the command; 0 means never
    #[arg(
        long,
        env = "FS_REVIEW_TEST_TIMEOUT",
        value_name = "TIME",
        default_value = "15m"
    )]
    #[arg(value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// The pull request to test, in a job that no pull request's event started
    #[arg(long, env = "FS_REVIEW_NUMBER", value_name = "N")]
    number: Option<u64>,
    #[command(flatten)]
    operator: OperatorOptions,
}

/// Tests that fail are a result, not an error: their status says so, and the job goes on to the review.
pub async fn run(args: Args) -> Result<u8> {
    let plan = args.plan()?;
    let tested = match trigger(args.number)? {
        Trigger::Pull(event) => {
            test_run::run(
                &args.operator.in_ci()?,
                event.number,
                &plan,
                cancellation()?,
            )
            .await?
        }
        Trigger::MergeGroup(_) => Tested::Skipped("a merge group has no one author".into()),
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
            .map(list)
            .filter(|authors| !authors.is_empty());
        let authors = authors.ok_or(
            "nobody's code may run\nhelp: list the logins in --authors or FS_REVIEW_TEST_AUTHORS",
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

/// By name, since `LC_` is also a well-known prefix for carrying other values through ssh.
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
