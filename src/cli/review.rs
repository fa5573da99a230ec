//! `fs-review review`

use std::path::PathBuf;

use chrono::Utc;

use super::{
    FAILED, Result,
    change_options::ChangeOptions,
    files::{self, Records},
    operator_options::OperatorOptions,
    output, progress,
};
use crate::{
    change::Change,
    pipeline::assess,
    record::{Action, Review, ledger::LedgerEntry},
    render,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    change: ChangeOptions,
    /// [default: text, or what the extension of --output names]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write the review to this file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Exit with the verdict: 0 approve, 1 request-changes, 2 comment, 3 failure, 4 reject
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    records: Records,
    #[command(flatten)]
    operator: OperatorOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
    Html,
    Sarif,
    Codequality,
}

pub async fn run(args: Args) -> Result<u8> {
    let named = args.change.load(&args.operator).await?;
    let review = assess(named.assessment(&progress::reporter())).await?;

    let format = args
        .format
        .or_else(|| files::format_of(args.output.as_deref()))
        .unwrap_or(Format::Text);
    output::deliver(
        &format.render(&review, &named.subject.change)?,
        args.output.as_deref(),
    )?;
    args.records
        .keep(&review, Some(&LedgerEntry::of(&review, Utc::now(), None)))?;
    report_gaps(&review);
    Ok(match review.action {
        Action::RequestChanges if args.exit_code => 1,
        Action::Comment if args.exit_code => 2,
        Action::Reject if args.exit_code => 4,
        _ if review.complete => 0,
        _ => FAILED,
    })
}

/// On standard error too, since the review itself may have gone to a file.
pub fn report_gaps(review: &Review) {
    for gap in &review.gaps {
        output::error(&format!("the review is incomplete: {}", gap.message));
    }
}

impl Format {
    fn render(self, review: &Review, change: &Change) -> Result<String> {
        Ok(match self {
            Self::Text => render::terminal(review, Some(change)),
            Self::Json => files::json(review)?,
            Self::Markdown => review.body.clone(),
            Self::Html => render::html(review, Some(change)),
            Self::Sarif => render::sarif(review),
            Self::Codequality => render::codequality(review),
        })
    }
}
