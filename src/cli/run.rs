//! `fs-review run`

use std::path::{Path, PathBuf};

use super::{
    Result,
    conclude::conclude,
    event::{number_in_ref, trigger},
    files,
    operator_options::OperatorOptions,
    output, progress,
    records::Records,
    report_files::ReportFiles,
    signals::cancellation,
};
use crate::{
    forge::{Event, EventKind, Trigger},
    job::{self, Finished, Job, merge_queue},
};

const RESULT_FILE: &str = "review.json";

const EXAMPLES: &str = "\
Examples:
  fs-review run --model anthropic/claude-sonnet-5 --advisory
  # Publish the result of an earlier review phase
  fs-review run --phase publish --result review.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Run only one phase, so that the job with the model's key needs no write token
    #[arg(long, env = "FS_REVIEW_PHASE", value_enum, default_value = "all")]
    phase: Phase,
    /// The result file, which the review phase writes and the publish phase reads [default: `review.json` for a single phase]
    #[arg(long, env = "FS_REVIEW_RESULT", value_name = "FILE")]
    result: Option<PathBuf>,
    /// The pull request's number, for a job that was not started by a pull request event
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
    // The change may have put a file or a symlink at these paths. Remove it, so that we neither publish it nor follow it.
    let outputs = args.reports.paths().chain(written);
    for file in outputs.filter(|file| file.is_relative()) {
        let _ = std::fs::remove_file(file);
    }
    let trigger = trigger(args.number, args.operator.forge.ci());
    // If the event is unreadable, still withdraw our approval from code that was not reviewed.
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
            let status = merge_queue::set_group_status(&args.operator.in_ci()?, &group).await?;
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
