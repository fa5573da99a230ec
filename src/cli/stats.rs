//! `fs-review stats`

use std::path::PathBuf;

use chrono::{DateTime, TimeDelta, Utc};

use super::{
    FAILED, Result, files,
    operator_options::OperatorOptions,
    output::{self, ReportFormat},
    repo_options::RepoOptions,
    variable,
};
use crate::eval::stats::{self, Activity, Stats};

const MAX_LEDGER_BYTES: usize = 64 << 20;
const DAYS_OF_PULLS: u32 = 30;
const PROBLEMS_SHOWN: usize = 20;

const EXAMPLES: &str = "\
Examples:
  # Read the pull requests of the last 90 days
  fs-review stats --days 90
  # Read a ledger, and save a web page
  fs-review stats ledger.jsonl --output stats.html";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The ledger files to read, or `-` for standard input [default: FS_REVIEW_LEDGER, or the repository's pull requests]
    #[arg(value_name = "LEDGER", conflicts_with = "repo")]
    ledgers: Vec<PathBuf>,
    /// A ledger file to read. It is the same as LEDGER
    #[arg(long, value_name = "FILE", conflicts_with = "repo")]
    ledger: Vec<PathBuf>,
    #[command(flatten)]
    repo: RepoOptions,
    /// Include only the last N days [default: all of a ledger, or 30 days of pull requests]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=36_500))]
    days: Option<u32>,
    /// The output format [default: from the extension of --output, or `text`]
    #[arg(long, value_enum)]
    format: Option<ReportFormat>,
    /// Write the report to this file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    operator: OperatorOptions,
}

pub async fn run(args: Args) -> Result<u8> {
    let stats = gather(&args).await?;
    let report = match output::choose_format(args.format, args.output.as_deref()) {
        ReportFormat::Text => stats::text(&stats) + "\n",
        ReportFormat::Json => files::json(&stats)?,
        ReportFormat::Html => stats::html(&stats),
    };
    output::deliver(&report, args.output.as_deref())?;
    if stats.left_out.is_empty() {
        return Ok(0);
    }
    let shown = &stats.left_out[..stats.left_out.len().min(PROBLEMS_SHOWN)];
    output::error(&format!(
        "the figures leave out what could not be read\n{}\nhelp: fix or remove it; `--format json` lists every case",
        shown.join("\n")
    ));
    Ok(FAILED)
}

async fn gather(args: &Args) -> Result<Stats> {
    let mut paths = [args.ledgers.clone(), args.ledger.clone()].concat();
    if paths.is_empty() && args.repo.repo.is_none() {
        paths.extend(variable("FS_REVIEW_LEDGER").map(PathBuf::from));
    }
    let days = args.days.or(paths.is_empty().then_some(DAYS_OF_PULLS));
    let since = days.map_or(DateTime::<Utc>::MIN_UTC, |days| {
        Utc::now() - TimeDelta::days(days.into())
    });
    let mut activity = if paths.is_empty() {
        let hosted = args.repo.connect(&args.operator)?;
        stats::pulls::activity(&*hosted.forge, &hosted.operator.bot, since).await?
    } else {
        let read = |path: &PathBuf| {
            let content = files::read("the ledger", path, MAX_LEDGER_BYTES)?;
            Ok((path.display().to_string(), content))
        };
        let ledgers = paths.iter().map(read).collect::<Result<Vec<_>>>()?;
        stats::ledger::activity(&ledgers, since)
    };
    if activity.latest() < Some(since) && activity.left_out.is_empty() {
        tracing::warn!("{}", why_empty(&activity, &paths));
    }
    activity.keep_since(since);
    Ok(Stats::of(activity, days))
}

/// Says why the period has no activity, and what to do.
fn why_empty(activity: &Activity, ledgers: &[PathBuf]) -> String {
    match activity.latest() {
        Some(latest) => format!(
            "the latest review or decision was on {}\nhelp: raise --days",
            latest.date_naive()
        ),
        None if ledgers.is_empty() => "no pull request that was updated in this period has a comment by fs-review\n\
            help: raise --days, check --repo, or add --name if the review job has a name"
            .to_owned(),
        None => "the ledger has no review in this period\n\
            help: give the review job --ledger and keep its file, or name no ledger to read the pull requests"
            .to_owned(),
    }
}
