//! `fs-review publish`

use std::path::PathBuf;

use super::{
    Result,
    files::{self, Records},
    operator_options::OperatorOptions,
    report_files::ReportFiles,
    run::conclude,
};
use crate::{
    error::RunError,
    forge::{Event, EventKind},
    job::{Job, Phase},
    target::Hosted,
};

#[derive(clap::Args)]
pub struct Args {
    /// A review.json, or a plain fullsend result
    file: PathBuf,
    /// The pull request's address, outside CI
    #[arg(long, value_name = "URL")]
    pr: Option<String>,
    #[command(flatten)]
    records: Records,
    #[command(flatten)]
    operator: OperatorOptions,
}

pub async fn run(args: Args) -> Result<u8> {
    let result = files::read_result(&args.file).map_err(|error| error.to_string());
    // A result that cannot be read is published as a failure, if anything else says where.
    let claimed = result.as_ref().ok().and_then(|review| review.pr_number);
    let (hosted, number) = match (destination(&args, claimed), &result) {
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

fn destination(args: &Args, claimed: Option<u64>) -> Result<(Hosted, u64)> {
    if let Some(url) = &args.pr {
        return args.operator.at_url(url);
    }
    let hosted = args.operator.in_ci()?;
    // The job's own event says which pull request it may write to.
    let number = super::run::number_of_this_job()
        .or(claimed)
        .ok_or_else(|| RunError::WrongResult {
            found: "a local change".into(),
            expected: "a pull request".into(),
        })?;
    Ok((hosted, number))
}
