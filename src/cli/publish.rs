//! `fs-review publish`

use std::path::PathBuf;

use super::{
    Result,
    files::{self, Records},
    operator_options::OperatorOptions,
    run::conclude,
};
use crate::{
    pipeline::{PipelineError, Situation, ci::Job},
    trigger::{Event, EventKind},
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
    let review = files::read_result(&args.file)?;
    let (hosted, number) = match &args.pr {
        Some(url) => args.operator.at_url(url).map(|(hosted, number)| (hosted, Some(number)))?,
        // The job's own event says which pull request it may write to.
        None => (args.operator.in_ci()?, super::run::number_of_this_job().or(review.pr_number)),
    };
    let number = number.ok_or_else(|| PipelineError::WrongResult {
        found: "a local change".into(),
        expected: "a pull request".into(),
    })?;
    let event = Event::new(number, EventKind::Changed);
    let situation = Situation::fetch(&hosted, &event, None).await?;
    let finished = Job { hosted: &hosted, event: &event, progress: &|_| () }.publish_result(situation, review).await?;
    conclude(finished, &args.records, None)
}
