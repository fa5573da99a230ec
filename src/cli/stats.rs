//! `fs-review stats`

use std::path::PathBuf;

use chrono::{DateTime, TimeDelta, Utc};

use super::{
    FAILED, Result, files, operator_options::OperatorOptions, output, repo_options::RepoOptions,
    variable,
};
use crate::eval::{stats::Stats, stats_ledger, stats_pulls, stats_report};

const MAX_LEDGER_BYTES: usize = 64 << 20;
const DAYS_OF_PULLS: u32 = 30;
const PROBLEMS_SHOWN: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// Ledgers to read, or - for standard input [default: FS_REVIEW_LEDGER, else the repository's pull requests]
    #[arg(value_name = "LEDGER", conflicts_with = "repo")]
    ledgers: Vec<PathBuf>,
    /// One more ledger, named as for `run` and `review`
    #[arg(long, value_name = "FILE", conflicts_with = "repo")]
    ledger: Vec<PathBuf>,
    #[command(flatten)]
    repo: RepoOptions,
    /// Only the last N days [default: all of a ledger, and 30 for pull requests]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=36_500))]
    days: Option<u32>,
    /// [default: text, or what the extension of --output names]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write the report to this file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    operator: OperatorOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Html,
}

pub async fn run(args: Args) -> Result<u8> {
    let stats = gather(&args).await?;
    let report = match args
        .format
        .or_else(|| files::format_of(args.output.as_deref()))
        .unwrap_or(Format::Text)
    {
        Format::Text => stats_report::text(&stats) + "\n",
        Format::Json => files::json(&stats)?,
        Format::Html => stats_report::html(&stats),
    };
    output::deliver(&report, args.output.as_deref())?;
    if stats.left_out.is_empty() {
        return Ok(0);
    }
    let shown = &stats.left_out[..stats.left_out.len().min(PROBLEMS_SHOWN)];
    output::error(&format!(
        "the figures leave out what could not be read\n{}\nhelp: mend or remove it; `--format json` lists every case",
        shown.join("\n")
    ));
    Ok(FAILED)
}

async fn gather(args: &Args) -> Result<Stats> {
    let since = |days: u32| Utc::now() - TimeDelta::days(days.into());
    let mut paths = [args.ledgers.clone(), args.ledger.clone()].concat();
    if paths.is_empty() && args.repo.repo.is_none() {
        paths.extend(variable("FS_REVIEW_LEDGER").map(PathBuf::from));
    }
    if paths.is_empty() {
        let (hosted, days) = (
            args.repo.connect(&args.operator)?,
            args.days.unwrap_or(DAYS_OF_PULLS),
        );
        let activity =
            stats_pulls::activity(&*hosted.forge, &hosted.operator.bot, since(days)).await?;
        return Ok(Stats::of(activity, Some(days)));
    }
    let read = |path: &PathBuf| {
        Ok((
            path.display().to_string(),
            files::read("the ledger", path, MAX_LEDGER_BYTES)?,
        ))
    };
    let ledgers = paths.iter().map(read).collect::<Result<Vec<_>>>()?;
    Ok(Stats::of(
        stats_ledger::activity(&ledgers, args.days.map_or(DateTime::<Utc>::MIN_UTC, since)),
        args.days,
    ))
}
