//! `fs-review run`

use std::path::{Path, PathBuf};

use itertools::Itertools;
use tokio::signal::unix::{SignalKind, signal};

use super::{
    FAILED, Result, actions,
    files::{self, Records},
    forge_options::is_gitea_job,
    operator_options::OperatorOptions,
    output, progress,
    report_files::ReportFiles,
    review::report_gaps,
    variable,
};
use crate::{
    forge::{AlsoAnswers, Event, EventKind, GitHub, Gitea, MAX_EVENT_BYTES, Trigger},
    job::{self, Finished, Job, merge_queue},
    render::{self, Audience},
    store::result_v1::{REVIEW_VERSION, Review},
    trigger::command,
};

const RESULT_FILE: &str = "review.json";

#[derive(clap::Args)]
pub struct Args {
    /// Run one phase only, so that the job with the model's key needs no write token
    #[arg(long, env = "FS_REVIEW_PHASE", value_enum, default_value = "all")]
    phase: Phase,
    /// Where the review phase writes its result and the publish phase reads it [default: review.json]
    #[arg(long, env = "FS_REVIEW_RESULT", value_name = "FILE")]
    result: Option<PathBuf>,
    /// The pull request to look at, in a job that no pull request's event started
    #[arg(long, env = "FS_REVIEW_NUMBER", value_name = "N")]
    number: Option<u64>,
    #[command(flatten)]
    records: Records,
    #[command(flatten)]
    reports: ReportFiles,
    #[command(flatten)]
    operator: OperatorOptions,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Phase {
    All,
    Begin,
    Review,
    Publish,
    Withdraw,
}

pub async fn run(args: Args) -> Result<u8> {
    let result_file = args
        .result
        .clone()
        .or((args.phase != Phase::All).then(|| RESULT_FILE.into()));
    let written = result_file
        .as_deref()
        .filter(|_| matches!(args.phase, Phase::All | Phase::Review));
    // The change may have put a file or a link there. It must be neither published nor written through.
    let outputs = args.reports.paths().chain(written);
    for file in outputs.filter(|file| file.is_relative()) {
        let _ = std::fs::remove_file(file);
    }
    let trigger = trigger(args.number);
    // A job that cannot read its event must still take our approval off unread code.
    if trigger.is_err()
        && args.phase != Phase::Review
        && let Some((hosted, number)) = args.operator.in_ci().ok().zip(number_in_ref())
        && let Err(error) = Job::new(
            &hosted,
            &Event::new(number, EventKind::Changed),
            job::Phase::Withdraw,
            &|_| {},
        )
        .run()
        .await
    {
        tracing::warn!("{error}");
    }
    let finished = match trigger? {
        Trigger::Pull(event) => run_job(&args, &event, result_file.as_deref()).await?,
        Trigger::MergeGroup(group) if matches!(args.phase, Phase::All | Phase::Publish) => {
            let status = merge_queue::settle(&args.operator.in_ci()?, &group).await?;
            output::print(&format!("{}: {}", status.state, status.description))?;
            Finished {
                status: Some(status.state),
                ..Finished::default()
            }
        }
        Trigger::MergeGroup(_) => Finished::skipping("a merge group needs only the publish phase"),
        Trigger::Nothing(reason) => Finished::skipping(&reason),
    };
    conclude(finished, &args.records, &args.reports, written)
}

async fn run_job(args: &Args, event: &Event, result_file: Option<&Path>) -> Result<Finished> {
    let hosted = args.operator.in_ci()?;
    let phase = match (args.phase, result_file) {
        (Phase::Publish, Some(file)) => job::Phase::Publish(
            files::read_result(file)
                .map(Box::new)
                .map_err(|why| why.to_string()),
        ),
        (Phase::Withdraw, _) => job::Phase::Withdraw,
        (Phase::Begin, _) => job::Phase::Begin,
        (Phase::Review, _) => job::Phase::Review,
        _ => job::Phase::All,
    };
    let progress = progress::reporter();
    let job = Job::new(&hosted, event, phase, &progress);
    Ok(job.unless_cancelled(job.run(), cancellation()?).await?)
}

pub fn trigger(number: Option<u64>) -> Result<Trigger> {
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
                Some(GitHub::followed_job(&read_event(&path)?))
            }
            _ => None,
        };
        // A fork's own job cannot write, so the one that follows it answers for it.
        let also_answers = match follows {
            Some(_) => AlsoAnswers::ReviewsOnForks,
            None => AlsoAnswers::Nothing,
        };
        return Ok(Trigger::from(Event {
            follows,
            also_answers,
            ..event
        }));
    }
    match variable("GITHUB_EVENT_NAME").zip(variable("GITHUB_EVENT_PATH")) {
        Some((name, path)) if is_gitea_job() => Ok(Gitea::read_event(&name, &read_event(&path)?)?),
        Some((name, path)) => {
            let has_command = |comment: &str| !command::parse(comment).is_empty();
            Ok(GitHub::read_event(&name, &read_event(&path)?, has_command)?)
        }
        None if on_gitlab => {
            Err("this is not a merge request pipeline, and its branch has no open merge request in this project\nhelp: in a scheduled one, use `fs-review poll`".into())
        }
        None => Err("there is no event to read: GITHUB_EVENT_NAME or GITHUB_EVENT_PATH is not set\n\
            help: `run` is for GitHub Actions, GitLab CI and Gitea Actions; on your own machine, use `fs-review review`"
            .into()),
    }
}

fn read_event(path: &str) -> Result<String> {
    Ok(files::read_text(
        "the event",
        Path::new(path),
        MAX_EVENT_BYTES,
    )?)
}

/// A branch pipeline names its branch's open merge requests, as `group/project!7,upstream/project!9`.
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

fn number_in_ref() -> Option<u64> {
    variable("GITHUB_REF")?
        .strip_prefix("refs/pull/")?
        .split('/')
        .next()?
        .parse()
        .ok()
}

/// Completes when the runner cancels the job. GitHub sends SIGINT first.
pub fn cancellation() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Tells the log, the runner and the ledger how a job ended, and gives its exit status.
///
/// Every file is written, also if writing another one fails.
pub fn conclude(
    finished: Finished,
    records: &Records,
    reports: &ReportFiles,
    result_file: Option<&Path>,
) -> Result<u8> {
    let result = finished
        .report
        .as_ref()
        .map(|report| render::result(report, Audience::Forge(&finished.pull_context)));
    let skip = Review {
        version: REVIEW_VERSION,
        skipped: finished.skipped.clone(),
        ..Review::default()
    };
    let shown = result.as_ref().filter(|_| finished.skipped.is_none());
    let text = match (&finished.skipped, &finished.report) {
        (Some(reason), _) => Some(format!("skipped: {}", render::inert::terminal(reason))),
        (None, Some(report)) if finished.reviewed => Some(render::terminal(report, None)),
        _ => None,
    };
    let stored = Review {
        skipped: finished.skipped.clone(),
        replies: finished.replies.clone(),
        ..result.clone().unwrap_or(skip)
    };
    let written = [
        result_file.map_or(Ok(()), |file| {
            Ok(files::write(file, &files::json(&stored)?)?)
        }),
        records.keep(shown, &finished.ledger),
        shown.map_or(Ok(()), |review| reports.write(review)),
        actions::write_outputs(&finished, shown, result_file),
        actions::write_summary(&finished, shown),
        text.map_or(Ok(()), |text| output::print(&text)),
    ];
    if let Some(status) = finished.status {
        tracing::info!("the status is {status}");
    }
    report_gaps(if finished.error.is_none() {
        &finished.gaps
    } else {
        &[]
    });
    let mut errors = written
        .into_iter()
        .filter_map(Result::err)
        .chain(finished.error.map(Into::into))
        .collect::<Vec<_>>();
    let last = errors.pop();
    errors
        .iter()
        .for_each(|error| output::error(&error.to_string()));
    last.map_or(Ok(if finished.gaps.is_empty() { 0 } else { FAILED }), Err)
}

pub fn number_of_this_job() -> Option<u64> {
    match trigger(None) {
        Ok(Trigger::Pull(event)) => Some(event.number),
        _ => None,
    }
}
