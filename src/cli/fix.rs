//! `fs-review fix`

use std::env;

use itertools::Itertools;
use serde_json::json;

use super::{
    Result, files,
    findings_options::{FindingsOptions, Lines, finding_id},
    output::{self, TextOrJson},
};
use crate::{
    git::Repo,
    json::without_nulls,
    local_loop::{
        Listing, OpenFinding,
        fix::{self, FileFix, Skip},
    },
    render::{self, inert},
};

const EXAMPLES: &str = "\
Examples:
  # Show the diff without applying it
  fs-review fix --dry-run
  # Apply one finding's suggested change
  fs-review fix 0a1b2c3d";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The findings to fix [default: all open findings]
    #[arg(value_name = "ID", value_parser = finding_id)]
    ids: Vec<String>,
    /// Print the diff without changing any file
    #[arg(long)]
    dry_run: bool,
    /// The output format
    #[arg(long, value_enum, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    source: FindingsOptions,
}

type Outcome<'a> = (&'a OpenFinding, std::result::Result<(), Skip>);

pub async fn run(args: Args) -> Result<u8> {
    let repo = Repo::open(&env::current_dir()?).ok();
    let root = repo.as_ref().and_then(Repo::work_tree);
    let root = root.ok_or("there is no working tree to fix\nhelp: run this in a checkout")?;
    let listing = args.source.load(Lines::WorkingTree).await?;
    let mut fixes = fix::plan(root, &selected(&listing, &args.ids)?);
    if !args.dry_run {
        fixes.iter_mut().for_each(FileFix::write);
    }

    let outcomes = fixes.iter().flat_map(|fix| &fix.outcomes).collect_vec();
    let diff = args
        .dry_run
        .then(|| fixes.iter().map(FileFix::diff).join(""));
    match (args.format, diff) {
        (TextOrJson::Json, diff) => output::print(&as_json(&outcomes, diff)?)?,
        (TextOrJson::Text, None) => output::print(&as_text(&outcomes, "Applied"))?,
        (TextOrJson::Text, Some(diff)) => {
            output::print_patch(&diff)?;
            tracing::info!("{}", as_text(&outcomes, "Would apply"));
        }
    }
    listing.problem.map_or(Ok(0), |problem| Err(problem.into()))
}

fn selected<'a>(listing: &'a Listing, ids: &[String]) -> Result<Vec<&'a OpenFinding>> {
    if ids.is_empty() {
        return Ok(listing.findings.iter().collect());
    }
    let find = |id: &String| {
        let found = listing.findings.iter().find(|it| it.finding.id == *id);
        found.ok_or_else(|| {
            format!("`{id}` is fixed, dismissed or unknown, so nothing was changed\nhelp: `fs-review findings` lists the open ones").into()
        })
    };
    ids.iter().unique().map(find).collect()
}

fn as_text(outcomes: &[&Outcome], applied: &str) -> String {
    let line = |(open, outcome): &&Outcome| match outcome {
        Ok(()) => format!("{applied} {}", render::name_of(&open.finding)),
        Err(why) => inert::one_line(&format!(
            "Skipped {} {}: {why}.",
            open.finding.id,
            open.finding.place()
        )),
    };
    let count = outcomes.iter().filter(|(_, it)| it.is_ok()).count();
    let ending = match (outcomes.len(), count) {
        (0, _) => "No open finding was found.".to_owned(),
        (_, 0) => "No file was changed.".to_owned(),
        _ => format!(
            "{applied} {}. A model wrote {}: read the diff, run your tests, and review again.",
            render::count(count, "suggested change"),
            if count == 1 { "it" } else { "them" }
        ),
    };
    outcomes.iter().map(line).chain([ending]).join("\n")
}

fn as_json(outcomes: &[&Outcome], diff: Option<String>) -> Result<String> {
    let entry = |(open, outcome): &&Outcome| {
        let finding = &open.finding;
        let reason = outcome.as_ref().err().map(Skip::to_string);
        let entry = json!({ "id": finding.id, "file": finding.file, "line": finding.line, "reason": reason });
        without_nulls(entry)
    };
    let (applied, skipped): (Vec<_>, Vec<_>) = outcomes.iter().partition(|(_, it)| it.is_ok());
    Ok(files::json(&without_nulls(json!({
        "version": 1,
        "applied": applied.into_iter().map(entry).collect_vec(),
        "skipped": skipped.into_iter().map(entry).collect_vec(),
        "diff": diff,
    })))?)
}
