//! `fs-review poll`

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    sync::Arc,
};

use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use clap::{Args as _, builder::BoolishValueParser};
use futures::FutureExt;
use itertools::Itertools;

use super::{
    FAILED, Result,
    child_pipeline::{self, ChildPipeline},
    common::split_list,
    conclude::conclude,
    files,
    operator_options::{OperatorOptions, hosted},
    output,
    records::Records,
    report_files::ReportFiles,
    signals::cancellation,
    variable,
};
use crate::{
    error::RunError,
    forge::{
        Forge, GitLab, Job, MAX_EVENT_BYTES,
        address::{Kind, is_project},
    },
    job::Finished,
    poll::{
        Handled, Poll, Project, ReviewQuota, Store,
        webhook::{self, Focus},
    },
    target::Operator,
};

const EXAMPLES: &str = "\
Examples:
  fs-review poll --project acme/shop
  # Write a child pipeline for a whole group
  fs-review poll --group acme --emit-pipeline fs-review-jobs.yml";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    poll: PollOptions,
    #[command(flatten)]
    records: Records,
    #[command(flatten)]
    reports: ReportFiles,
    #[command(flatten)]
    operator: OperatorOptions,
}

#[derive(clap::Args)]
struct PollOptions {
    /// The paths of the projects to poll [default: this job's]
    #[arg(long, env = "FS_REVIEW_PROJECTS", value_name = "LIST")]
    project: Vec<String>,
    /// Poll every project of this group and its subgroups
    #[arg(long, env = "FS_REVIEW_GROUP", value_name = "PATH")]
    group: Option<String>,
    /// Ignore merge requests that were never reviewed and have no activity after this time [default: a day before the first poll]
    #[arg(long, env = "FS_REVIEW_SINCE", value_name = "TIME", value_parser = start_time)]
    since: Option<DateTime<Utc>>,
    /// Also review the open merge requests from before --since
    #[arg(long, env = "FS_REVIEW_BACKFILL", value_parser = BoolishValueParser::new())]
    backfill: bool,
    /// The maximum number of reviews that one poll starts. 0 means no limit
    #[arg(
        long,
        env = "FS_REVIEW_MAX_REVIEWS_PER_POLL",
        value_name = "N",
        default_value_t = 10
    )]
    max_reviews_per_poll: usize,
    /// Store the time of the last poll (the watermark) in this folder [default: a CI/CD variable in each project]
    #[arg(long, env = "FS_REVIEW_WATERMARK_DIR", value_name = "FOLDER")]
    watermark_dir: Option<PathBuf>,
    /// Instead of reviewing, write a child pipeline with one job for each merge request that needs a review
    #[arg(long, value_name = "FILE")]
    emit_pipeline: Option<PathBuf>,
    /// The container image of the child jobs [default: CI_JOB_IMAGE]
    #[arg(long, env = "FS_REVIEW_JOB_IMAGE", value_name = "IMAGE")]
    job_image: Option<String>,
    /// The runner tags of the child jobs
    #[arg(long, env = "FS_REVIEW_JOB_TAGS", value_name = "LIST")]
    job_tags: Option<String>,
    /// Handle only this merge request. The child jobs use this flag
    #[arg(long, value_name = "N", conflicts_with = "emit_pipeline")]
    merge_request: Option<u64>,
}

/// Counts what happened to the merge requests that were due.
#[derive(Default)]
struct Tally {
    ran: usize,
    postponed: usize,
    delegated: Vec<(String, u64)>,
    failed: bool,
}

pub async fn run(args: Args) -> Result<u8> {
    let options = &args.poll;
    let operator = args.operator.operator();
    let child = options
        .emit_pipeline
        .as_ref()
        .map(|_| options.child_pipeline(&operator))
        .transpose()?;
    let focus = options.focus()?;
    let mut projects = args.projects(&operator).await?;
    if let Focus::MergeRequest(webhook) = &focus {
        projects.retain(|project| project.gitlab.is_named(&webhook.project));
        if projects.is_empty() {
            tracing::warn!(
                "the webhook is for a project that this job does not poll\nhelp: add it to --project or --group"
            );
        }
    }
    let tally = RefCell::new(Tally::default());
    let poll = Poll {
        start: options.since,
        backfill: options.backfill,
        quota: ReviewQuota::new(
            Some(options.max_reviews_per_poll)
                .filter(|cap| *cap > 0)
                .unwrap_or(usize::MAX),
        ),
        delegate: child.is_some(),
        store: options
            .watermark_dir
            .clone()
            .map_or(Store::Variable, Store::Folder),
        cancelled: cancellation()?.boxed_local().shared(),
        report: &|project, number, handled| {
            let reports = if focus == Focus::Everything {
                args.reports.of_merge_request(project, number)
            } else {
                args.reports.clone()
            };
            let conclude = |finished| conclude(finished, &args.records, &reports, None);
            tally.borrow_mut().add(project, number, handled, conclude);
        },
    };
    let mut unreachable = 0;
    for project in &projects {
        let polled = match &focus {
            &Focus::Number(number) => {
                let ticket = poll.quota.ticket();
                poll.visit(project, number, None, ticket).await;
                Ok(())
            }
            Focus::Everything => poll.visit_active(project).await,
            Focus::MergeRequest(webhook) => poll.visit_for_webhook(project, webhook).await,
            Focus::Nothing => Ok(()),
        };
        if let Err(error) = polled {
            output::error(&error.to_string());
            unreachable += 1;
        }
        if poll.is_cancelled() {
            return Err(RunError::Cancelled.into());
        }
    }
    if unreachable > 0 && unreachable == projects.len() {
        return Ok(FAILED);
    }
    let tally = tally.take();
    output::print(&tally.summary())?;
    if let Some((file, child)) = options.emit_pipeline.as_ref().zip(child) {
        let due = tally.delegated.into_iter().sorted().collect_vec();
        files::write(file, &serde_saphyr::to_string(&child.with_jobs(&due))?)?;
        // Exit with 0 even if a merge request failed. Otherwise the child pipeline would not start for the others.
        return Ok(0);
    }
    Ok(if tally.failed || unreachable > 0 {
        FAILED
    } else {
        0
    })
}

impl Args {
    async fn projects(&self, operator: &Operator) -> Result<Vec<Project>> {
        let forge = &self.operator.forge;
        let client = operator.http()?;
        let paths = self
            .poll
            .project
            .iter()
            .flat_map(|paths| split_list(paths))
            .collect_vec();
        let group = self
            .poll
            .group
            .as_deref()
            .filter(|_| self.poll.merge_request.is_none());
        if let Some(path) = paths.iter().find(|path| !is_project(path)) {
            return Err(
                format!("`{path}` is not a project's path\nhelp: write it as GROUP/NAME").into(),
            );
        }
        let mut projects = Vec::new();
        if !paths.is_empty() || group.is_some() {
            let site = forge.site_with_token(Kind::GitLab, &client)?;
            projects.extend(
                paths
                    .iter()
                    .map(|path| GitLab::new(site.clone(), path, None, Job::default())),
            );
            if let Some(group) = group {
                projects.extend(GitLab::of_group(&site, group).await?);
            }
        } else if forge.ci() == Some(Kind::GitLab) {
            projects.push(forge.gitlab_in_ci(&client)?);
        } else {
            return Err("there is no GitLab project to poll\n\
                help: run this in a scheduled GitLab pipeline, or name one with --project; on GitHub and Gitea, use `fs-review run`"
                .into());
        }
        let distinct = projects
            .into_iter()
            .unique_by(|gitlab| gitlab.project().to_lowercase())
            .map(Arc::new);
        Ok(distinct
            .map(|gitlab| Project {
                hosted: hosted(gitlab.clone(), operator.clone()),
                gitlab,
            })
            .collect())
    }
}

impl PollOptions {
    /// Returns what to poll: the merge request from the flag, the one from this pipeline's webhook, or all of them.
    fn focus(&self) -> Result<Focus> {
        if let Some(number) = self.merge_request {
            return Ok(Focus::Number(number));
        }
        let Some(file) = variable("TRIGGER_PAYLOAD") else {
            return Ok(Focus::Everything);
        };
        let payload = files::read_text("TRIGGER_PAYLOAD", Path::new(&file), MAX_EVENT_BYTES)?;
        Ok(webhook::parse(&payload)?)
    }

    fn child_pipeline(&self, operator: &Operator) -> Result<ChildPipeline> {
        let image = self.job_image.clone().or_else(|| variable("CI_JOB_IMAGE"));
        let all_flags = Args::augment_args(clap::Command::new("poll"));
        let poll_flags = Self::augment_args(clap::Command::new("poll"));
        Ok(ChildPipeline {
            image: image
                .ok_or("the child jobs have no image: CI_JOB_IMAGE is not set\nhelp: name one with --job-image")?,
            tags: self.job_tags.as_deref().map(split_list).unwrap_or_default(),
            settings: child_pipeline::inherited_settings(&all_flags, &poll_flags),
            name: operator.bot.status_name(),
        })
    }
}

impl Tally {
    fn add(
        &mut self,
        project: &str,
        number: u64,
        handled: Handled,
        conclude: impl Fn(Finished) -> Result<u8>,
    ) {
        let status = match handled {
            Handled::Postponed => return self.postponed += 1,
            // The path goes into a shell script, so it must be a valid project path.
            Handled::Delegated if is_project(project) => {
                return self.delegated.push((project.to_owned(), number));
            }
            Handled::Delegated => Err(
                "no job can be written for this path\nhelp: poll it without --emit-pipeline".into(),
            ),
            Handled::Failed(error) => Err(error.into()),
            Handled::Ran(finished) => {
                self.ran += 1;
                output::print(&format!("{project}!{number}")).and_then(|()| conclude(*finished))
            }
        };
        if let Err(error) = &status {
            output::error(&format!("{project}!{number}: {error}"));
        }
        self.failed |= !matches!(status, Ok(0));
    }

    fn summary(&self) -> String {
        let counts = [
            (self.ran, "handled"),
            (self.delegated.len(), "given a job"),
            (self.postponed, "left for the next poll"),
        ];
        match counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} {what}"))
            .join(", ")
        {
            text if !text.is_empty() => format!("merge requests: {text}"),
            _ if self.failed => "nothing else is due".into(),
            _ => "nothing is due".into(),
        }
    }
}

fn start_time(text: &str) -> std::result::Result<DateTime<Utc>, &'static str> {
    let midnight = |_| {
        text.trim()
            .parse::<NaiveDate>()
            .map(|day| day.and_time(NaiveTime::MIN).and_utc())
    };
    text.trim()
        .parse()
        .or_else(midnight)
        .map_err(|_| "write a time like 2026-01-31T09:00:00Z, or a day like 2026-01-31")
}
