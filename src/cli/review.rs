//! `fs-review review`

use std::path::PathBuf;

use chrono::Utc;

use super::{
    FAILED, Result,
    change_options::{ChangeOptions, LoadedChange},
    common::is_in_ci,
    files,
    operator_options::OperatorOptions,
    output, progress,
    records::Records,
};
use crate::{
    change::Change,
    findings::Finding,
    local_loop::{self, Memory, Recall},
    policy::Report,
    record::Action,
    render::{self, Audience},
    review::review_and_decide,
    store::{ledger::LedgerEntry, result_v1},
};

const EXAMPLES: &str = "\
Examples:
  # Review this branch with its uncommitted work
  fs-review review
  # Review a pull request, and save a web page
  fs-review review --pr 12 --output review.html
  # Review one folder, and exit with the verdict's code
  fs-review review --base main --exit-code src/billing";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    change: ChangeOptions,
    /// Review the whole change again, and not only what changed since the last review. Dismissals still apply
    #[arg(long)]
    fresh: bool,
    /// The output format [default: from the extension of --output, or `text`]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write the review to this file
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Exit with the verdict's code: 0 approve, 1 request-changes, 2 comment, 3 failure, 4 reject
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    records: Records,
    #[command(flatten)]
    operator: OperatorOptions,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    Html,
    Sarif,
    Codequality,
}

pub async fn run(args: Args) -> Result<u8> {
    let loaded = args.change.load(&args.operator).await?;
    let memory = loaded.memory()?;
    let mut report = review(&loaded, memory.as_ref(), args.fresh).await?;
    let note = |why| {
        format!(
            "The pull request's dismissals and open findings may be missing here, because its stored state was not trusted: {why}."
        )
    };
    report.review.notes.extend(loaded.untrusted().map(note));
    let result = render::result(&report, Audience::Local);
    let format = output::choose_format(args.format, args.output.as_deref());
    let mut text = format.render(&report, &result, &loaded.target.change)?;
    // `fix` and `dismiss` act on the branch that is checked out, and --head may name another.
    if memory.is_some() && loaded.local_request.head.is_none() && matches!(format, Format::Text) {
        text += &next_steps(&report.verdict.shown);
    }
    let delivered = output::deliver(&text, args.output.as_deref());
    args.records
        .save(Some(&result), &[LedgerEntry::of(&report, Utc::now(), None)])?;
    delivered?;
    // Log the notes too: SARIF and Code Quality cannot hold them, and the user may not open an output file.
    if args.output.is_some() || matches!(format, Format::Sarif | Format::Codequality) {
        for note in &loaded.target.local_notes {
            tracing::info!("{note}");
        }
    }
    output::gaps(&result.gaps);
    Ok(match report.verdict.action() {
        Action::RequestChanges if args.exit_code => 1,
        Action::Comment if args.exit_code => 2,
        Action::Reject if args.exit_code => 4,
        _ if report.verdict.is_complete() => 0,
        _ => FAILED,
    })
}

async fn review(loaded: &LoadedChange, memory: Option<&Memory>, is_fresh: bool) -> Result<Report> {
    let progress = progress::reporter();
    let request = loaded.review_request(&progress);
    let Some(memory) = memory else {
        return Ok(review_and_decide(request, None).await?);
    };
    // Recording and playback need every model call, so they cannot reuse an earlier review.
    let is_recorded = (loaded.operator.models.iter().flatten()).any(|it| it.recording.is_some());
    let recall = if is_in_ci() {
        Recall::Nothing
    } else if is_fresh || is_recorded {
        Recall::OnlyDismissals
    } else {
        Recall::Everything
    };
    Ok(local_loop::review(request, memory, loaded.local_request.clone(), recall).await?)
}

/// Names the commands that act on the findings.
fn next_steps(shown: &[Finding]) -> String {
    let fixable = shown.iter().filter(|it| it.replacement.is_some()).count();
    let fix = (fixable > 0).then(|| {
        let changes = render::count(fixable, "suggested change");
        format!("  `fs-review fix` applies {changes}.\n")
    });
    let dismiss = shown
        .iter()
        .any(Finding::may_be_dismissed)
        .then(|| "  `fs-review dismiss ID REASON` dismisses a finding that is wrong.\n".to_owned());
    fix.into_iter().chain(dismiss).collect()
}

impl Format {
    fn render(
        self,
        report: &Report,
        result: &result_v1::Review,
        change: &Change,
    ) -> Result<String> {
        Ok(match self {
            Self::Text => render::terminal(report, Some(change)),
            Self::Json => files::json(result)?,
            Self::Markdown => result.body.clone(),
            Self::Html => render::html(report, Some(change)),
            Self::Sarif => render::sarif(result),
            Self::Codequality => render::codequality(result),
        })
    }
}
