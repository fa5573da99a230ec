//! Runs a pull request's tests for `fs-review tests`. This is the only place that runs a change's code, and it is not a
//! sandbox.

mod orphans;
mod process;

use std::time::Duration;

use itertools::Itertools;

pub use self::process::TestPlan;
use self::process::{Outcome, Ran};
use crate::{
    config::names_login,
    error::{Result, RunError, blocking},
    forge::{self, Forge, Pull, PullState, Status, StatusState, TESTS_STATUS},
    git::{GitError, Repo},
    publish, redact,
    render::{self, inert},
    scratch::Scratch,
    target::Hosted,
};

const MARKER: &str = "<!-- fs-review:tests -->";
const MAX_DESCRIPTION_CHARS: usize = 140;
const LINES_SHOWN: usize = 200;

pub enum Tested {
    Skipped(String),
    /// `output` is the end of the command's output, with secrets masked.
    Ran {
        summary: String,
        output: String,
    },
}

/// Runs the tests and sets their status. When `cancelled` completes, the command is stopped and the status becomes an error.
pub async fn run(
    hosted: &Hosted,
    number: u64,
    plan: &TestPlan,
    cancelled: impl Future<Output = ()>,
) -> Result<Tested> {
    let pull = hosted.forge.pull(number).await?;
    if let Some(reason) = skip_reason(&pull, &plan.authors) {
        return Ok(Tested::Skipped(reason));
    }
    set_status(hosted, &pull, StatusState::Pending, "The tests are running").await?;
    let ran = tokio::select! {
        ran = test_head(hosted, &pull, plan) => ran,
        () = cancelled => Err(RunError::Cancelled),
    };
    let Ran { outcome, output } = match ran {
        Ok(ran) => ran,
        Err(error) => {
            let why = if matches!(error, RunError::Cancelled) {
                "The job was cancelled"
            } else {
                "The tests could not be run"
            };
            if let Err(status_error) = set_status(hosted, &pull, StatusState::Error, why).await {
                tracing::warn!("{status_error}");
            }
            return Err(error);
        }
    };
    let output = redact::mask(&anstream::adapter::strip_str(&output).to_string())
        .lines()
        .tail(LINES_SHOWN)
        .join("\n");
    let (state, summary) = summarise(outcome, plan.timeout);
    let description = if state == StatusState::Success {
        summary.clone()
    } else {
        status_description(&output, &summary)
    };
    set_status(hosted, &pull, state, &description).await?;
    let failure = Some(&*output).filter(|_| state != StatusState::Success);
    if let Err(error) = publish::with_retries(async || {
        comment(&*hosted.forge, &pull, &plan.command, &summary, failure).await
    })
    .await
    {
        tracing::warn!("{error}");
    }
    Ok(Tested::Ran { summary, output })
}

/// Returns why the tests must not run. Only the operator's list of authors is used, because anyone can write a signature
/// or edit the repository's settings.
fn skip_reason(pull: &Pull, authors: &[String]) -> Option<String> {
    let login = &pull.author.login;
    if pull.state != PullState::Open {
        Some("the pull request is closed".into())
    } else if pull.fork {
        Some("a fork's code is never run".into())
    } else if !authors.iter().any(|author| names_login(author, login)) {
        Some(format!(
            "{login} is not among the authors whose code may run"
        ))
    } else {
        None
    }
}

async fn test_head(hosted: &Hosted, pull: &Pull, plan: &TestPlan) -> Result<Ran> {
    let remote = hosted.forge.remote();
    let head = pull.head.clone();
    // Do not borrow objects from the job's checkout. Its git config may hold a token, and an alternates file would reveal
    // its path.
    let (_repo, worktree) = blocking(move || {
        let repo = Repo::temporary(None)?;
        let worktree = Scratch::new().map_err(GitError::Scratch)?;
        repo.obtain(&remote, &[&head])?;
        repo.check_out(&head, worktree.path())?;
        Ok((repo, worktree))
    })
    .await?;
    tracing::info!("testing {}", pull.head.short());
    process::run(plan, worktree.path())
        .await
        .map_err(RunError::TestCommand)
}

fn summarise(outcome: Outcome, timeout: Duration) -> (StatusState, String) {
    let summary = match outcome {
        Outcome::Exited(status) if status.success() => {
            return (StatusState::Success, "The tests passed".into());
        }
        Outcome::Exited(status) => format!("The tests failed ({status})"),
        Outcome::TimedOut => format!(
            "The tests timed out after {}",
            humantime::format_duration(timeout)
        ),
    };
    (StatusState::Failure, summary)
}

/// Returns the summary, followed by as much of the end of the output as fits in a status.
fn status_description(output: &str, summary: &str) -> String {
    // GitHub refuses a description with a character beyond the basic plane, such as most emoji.
    let line = inert::one_line(&output.replace(|letter| letter > '\u{ffff}', " "))
        .split_whitespace()
        .join(" ");
    let room = MAX_DESCRIPTION_CHARS.saturating_sub(summary.chars().count() + ": ".len());
    match line.chars().count() {
        0 => summary.to_owned(),
        length if length <= room => format!("{summary}: {line}"),
        _ => format!(
            "{summary}: …{}",
            line.chars()
                .tail(room.saturating_sub(1))
                .collect::<String>()
        ),
    }
}

async fn set_status(
    hosted: &Hosted,
    pull: &Pull,
    state: StatusState,
    description: &str,
) -> Result<()> {
    let status = Status {
        name: TESTS_STATUS.into(),
        state,
        description: description.into(),
        url: None,
    };
    Ok(publish::ensure_status(&*hosted.forge, pull.into(), &status).await?)
}

/// Posts a comment for the first failure, and edits it on later runs.
async fn comment(
    forge: &dyn Forge,
    pull: &Pull,
    command: &str,
    summary: &str,
    failure: Option<&str>,
) -> forge::Result<()> {
    let summary = format!("{summary} on {}", pull.head.short());
    let text = render::tests_comment(
        &redact::mask(command),
        &summary,
        failure.unwrap_or_default(),
    );
    let body = format!("{MARKER}\n{text}");
    let conversation = forge.conversation(pull).await?;
    match conversation
        .comments
        .iter()
        .find(|old| old.author.is(&conversation.identity) && old.body.starts_with(MARKER))
    {
        Some(old) if old.body != body => forge.edit_comment(pull, old, &body).await?,
        None if failure.is_some() => drop(forge.post_comment(pull, &body).await?),
        _ => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_description_shows_the_end_of_the_output() {
        assert_eq!(status_description(" \n", "Failed"), "Failed");
        assert_eq!(
            status_description("one\n\u{1f4a5}  two\n", "Failed"),
            "Failed: one two"
        );
        let long = status_description(&format!("{}\n1 failed", "é".repeat(500)), "Failed");
        assert!(
            long.starts_with("Failed: …é") && long.ends_with("é 1 failed"),
            "{long}"
        );
        assert_eq!(long.chars().count(), MAX_DESCRIPTION_CHARS);
    }
}
