//! `fs-review findings`

use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use super::{
    Result, files,
    findings_options::{FindingsOptions, Lines},
    output::{self, TextOrJson},
};
use crate::{
    local_loop::{Listing, OpenFinding},
    record::is_default,
    render::{self, inert},
    store::result_v1,
};

const EXAMPLES: &str = "\
Examples:
  fs-review findings
  fs-review findings --pr 12 --format json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The output format
    #[arg(long, value_enum, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    source: FindingsOptions,
}

/// A finding in the JSON output: the fields of a result, and two that only a listing has.
#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    finding: result_v1::Finding,
    #[serde(skip_serializing_if = "is_default")]
    code_changed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<&'a str>,
}

pub async fn run(args: Args) -> Result<u8> {
    let listing = args.source.load(Lines::Nearest).await?;
    output::print(&match args.format {
        TextOrJson::Text => text(&listing),
        TextOrJson::Json => files::json(&json!({
            "version": 1,
            "current": listing.is_current,
            "findings": listing.findings.iter().map(listed).collect_vec(),
            "notes": listing.notes,
        }))?,
    })?;
    listing.problem.map_or(Ok(0), |problem| Err(problem.into()))
}

fn listed(open: &OpenFinding) -> Listed<'_> {
    Listed {
        finding: result_v1::Finding {
            blocking: open.blocking,
            carried: false,
            code_digest: String::new(),
            tracking: None,
            ..(&open.finding).into()
        },
        code_changed: open.finding.tracking.quote_gone,
        url: open.url.as_deref(),
    }
}

fn text(listing: &Listing) -> String {
    let findings = listing.findings.iter();
    let blocking = findings.clone().filter(|it| it.blocking).count();
    let total = match listing.findings.len() {
        0 if listing.problem.is_some() => "No findings could be read.".to_owned(),
        0 => "No open findings.".to_owned(),
        open => format!(
            "{}, {blocking} blocking.",
            render::count(open, "open finding")
        ),
    };
    let notes = listing.notes.iter().map(|note| inert::one_line(note));
    findings
        .map(|it| render::listed_finding(&it.finding, it.blocking, it.url.as_deref()))
        .chain([[total].into_iter().chain(notes).join("\n  ")])
        .join("\n\n")
}
