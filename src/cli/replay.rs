//! `fs-review replay`

use std::sync::Arc;

use itertools::Itertools;
use serde_json::json;

use super::{
    FAILED, Result, files,
    operator_options::OperatorOptions,
    output::{self, TextOrJson},
    progress,
    repo_options::{RepoOptions, pull_number},
    rules_option::RulesOption,
};
use crate::{
    eval::replay::{Replayed, Totals, replay},
    render::{self, Audience, inert},
};

const EXAMPLES: &str = "\
Examples:
  fs-review replay 101 102 103
  # Try your uncommitted settings on a merged pull request
  fs-review replay 101 --rules .";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The numbers of merged pull requests
    #[arg(required = true, value_name = "NUMBER", value_parser = number)]
    numbers: Vec<u64>,
    #[command(flatten)]
    repo: RepoOptions,
    #[command(flatten)]
    rules: RulesOption,
    /// The output format
    #[arg(long, value_enum, default_value = "text")]
    format: TextOrJson,
    #[command(flatten)]
    operator: OperatorOptions,
}

pub async fn run(args: Args) -> Result<u8> {
    let hosted = args.repo.connect(&args.operator)?;
    let rules = match args.rules.tree()? {
        Some(tree) => Some(Arc::new(hosted.operator.load_rules(Some(&tree)).await?)),
        None => None,
    };
    let mut totals = Totals::default();
    let mut reviews = Vec::new();
    for number in args.numbers.into_iter().unique() {
        let replayed = replay(&hosted, number, rules.clone(), &progress::reporter()).await;
        totals.add(replayed.as_ref().ok().map(|it| &it.report.verdict));
        match replayed {
            Ok(Replayed {
                title,
                target,
                report,
            }) => {
                if args.format == TextOrJson::Text {
                    let text = render::terminal(&report, Some(&target.change));
                    output::print(&format!(
                        "#{number} {}\n\n{text}\n",
                        inert::one_line(&title)
                    ))?;
                }
                let review = render::result(&report, Audience::Local);
                output::gaps(&review.gaps);
                reviews.push(review);
            }
            Err(error) => output::error(&format!("cannot replay #{number}: {error}")),
        }
    }
    output::print(&match args.format {
        TextOrJson::Text => totals.to_string(),
        TextOrJson::Json => {
            files::json(&json!({"version": 1, "summary": totals, "reviews": reviews}))?
        }
    })?;
    Ok(
        if totals.unjudged == 0 && reviews.iter().all(|review| review.complete) {
            0
        } else {
            FAILED
        },
    )
}

fn number(text: &str) -> std::result::Result<u64, &'static str> {
    pull_number(text).ok_or("use a number, such as 12, and pass the repository's URL with --repo")
}
