//! Reads the event that started this CI job.

use std::path::Path;

use itertools::Itertools;

use super::{Result, files, variable};
use crate::{
    command,
    forge::{
        AlsoAnswers, Event, EventKind, GitHub, Gitea, MAX_EVENT_BYTES, Trigger, address::Kind,
    },
};

/// Returns what started this job. `number` is a pull request that a flag names, and `ci` is the forge that runs the job.
pub fn trigger(number: Option<u64>, ci: Option<Kind>) -> Result<Trigger> {
    let on_gitlab = variable("GITLAB_CI").is_some();
    if let Some(number) =
        number.map_or_else(merge_request_of_pipeline, |number| Ok(Some(number)))?
    {
        let event = Event::new(
            number,
            if on_gitlab {
                EventKind::Pipeline
            } else {
                EventKind::Changed
            },
        );
        let follows = match variable("GITHUB_EVENT_PATH") {
            Some(path) if variable("GITHUB_EVENT_NAME").as_deref() == Some("workflow_run") => {
                Some(GitHub::followed_job(&read_payload(&path)?))
            }
            _ => None,
        };
        // A team that uses Gitea without Actions starts every job this way, so no comment has a job of its own.
        let also_answers = match ci {
            Some(Kind::Gitea) => AlsoAnswers::All,
            _ => AlsoAnswers::Nothing,
        };
        return Ok(Trigger::from(Event {
            follows,
            also_answers,
            ..event
        }));
    }
    match variable("GITHUB_EVENT_NAME").zip(variable("GITHUB_EVENT_PATH")) {
        Some((name, path)) if ci == Some(Kind::Gitea) => Ok(Gitea::read_event(&name, &read_payload(&path)?)?),
        Some((name, path)) => {
            let has_command = |comment: &str| !command::parse(comment).is_empty();
            Ok(GitHub::read_event(&name, &read_payload(&path)?, has_command)?)
        }
        None if on_gitlab => {
            Err("this is not a merge request pipeline, and its branch has no open merge request in this project\nhelp: in a scheduled one, use `fs-review poll`".into())
        }
        None => Err("there is no event to read: GITHUB_EVENT_NAME or GITHUB_EVENT_PATH is not set\n\
            help: `run` is for GitHub Actions, GitLab CI and Gitea Actions; on your own machine, use `fs-review review`"
            .into()),
    }
}

fn read_payload(path: &str) -> Result<String> {
    Ok(files::read_text(
        "the event",
        Path::new(path),
        MAX_EVENT_BYTES,
    )?)
}

/// Returns the merge request of this GitLab pipeline.
///
/// A branch pipeline lists its branch's open merge requests, as `group/project!7,upstream/project!9`.
fn merge_request_of_pipeline() -> Result<Option<u64>> {
    if let Some(number) = variable("CI_MERGE_REQUEST_IID") {
        return Ok(number.parse().ok());
    }
    let prefix = format!("{}!", variable("CI_PROJECT_PATH").unwrap_or_default());
    let open = variable("CI_OPEN_MERGE_REQUESTS").unwrap_or_default();
    open.split(',')
        .filter_map(|open| open.strip_prefix(&prefix)?.parse().ok())
        .at_most_one()
        .map_err(|_| {
            "this branch has several open merge requests, and its pipeline counts for all of them\n\
            help: use merge request pipelines or `fs-review poll`, or close all but one"
                .into()
        })
}

/// Returns the pull request's number from `GITHUB_REF`.
pub fn number_in_ref() -> Option<u64> {
    variable("GITHUB_REF")?
        .strip_prefix("refs/pull/")?
        .split('/')
        .next()?
        .parse()
        .ok()
}

/// Returns the number of the pull request whose event started this job.
pub fn number_of_this_job(ci: Option<Kind>) -> Option<u64> {
    match trigger(None, ci) {
        Ok(Trigger::Pull(event)) => Some(event.number),
        _ => None,
    }
}
