//! `fs-review publish`

use std::path::PathBuf;

use super::{
    Result, conclude::conclude, event, files, operator_options::OperatorOptions, records::Records,
    report_files::ReportFiles,
};
use crate::{
    error::RunError,
    forge::{Event, EventKind},
    job::{Job, Phase},
    target::Hosted,
};

const EXAMPLES: &str = "\
Examples:
  fs-review publish review.json --pr https://github.com/acme/shop/pull/12";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The result to post: a `review.json`, or a result in fullsend's format
    file: PathBuf,
    /// The pull request's URL. It is required outside CI
    #[arg(long, value_name = "URL")]
    pr: Option<String>,
    #[command(flatten)]
    records: Records,
    #[command(flatten)]
    operator: OperatorOptions,
}

pub async fn run(args: Args) -> Result<u8> {
    let result = files::read_result(&args.file).map_err(|error| error.to_string());
    // An unreadable result is published as a failure, if --pr or the event identifies the pull request.
    let number_in_result = result.as_ref().ok().and_then(|review| review.pr_number);
    let (hosted, number) = match (destination(&args, number_in_result), &result) {
        (Err(_), Err(unreadable)) => return Err(unreadable.as_str().into()),
        (found, _) => found?,
    };
    let event = Event::new(number, EventKind::Changed);
    let finished = Job::new(
        &hosted,
        &event,
        Phase::Import(result.map(Box::new)),
        &|_| (),
    )
    .run()
    .await?;
    conclude(finished, &args.records, &ReportFiles::default(), None)
}

fn destination(args: &Args, number_in_result: Option<u64>) -> Result<(Hosted, u64)> {
    if let Some(url) = &args.pr {
        return args.operator.at_url(url);
    }
    let hosted = args.operator.in_ci()?;
    // Prefer the job's event to the result, so that a result cannot direct the job to another pull request.
    let number = event::number_of_this_job(args.operator.forge.ci())
        .or(number_in_result)
        .ok_or_else(|| RunError::WrongResult {
            found: "a local change".into(),
            expected: "a pull request".into(),
        })?;
    Ok((hosted, number))
}
