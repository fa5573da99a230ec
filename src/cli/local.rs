//! `fs-review local`, the commit hook.

use std::{
    env,
    io::{self, IsTerminal},
    path::Path,
    time::Duration,
};

use itertools::Itertools;

use super::{Result, files, operator_options::OperatorOptions, output, progress};
use crate::{
    change::MAX_PATCH_BYTES,
    pipeline::{
        hook,
        local::{self, Target},
    },
    record::Category,
    render,
};

const BLOCKED: u8 = 1;

#[derive(clap::Args)]
pub struct Args {
    /// How long to wait for the model
    #[arg(long, default_value = "20s", value_name = "TIME", value_parser = humantime::parse_duration)]
    budget: Duration,
    /// The categories that block the commit
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = category)]
    #[arg(default_value = "secret,destructive-migration,swallowed-error,disabled-test")]
    block: Vec<Category>,
    #[command(flatten)]
    operator: OperatorOptions,
}

pub async fn run(args: Args) -> Result<u8> {
    let text =
        if io::stdin().is_terminal() { Vec::new() } else { files::read("the diff", Path::new("-"), MAX_PATCH_BYTES)? };
    let target = if text.trim_ascii().is_empty() { Target::Staged } else { Target::Patch { text, base: None } };
    let operator = args.operator.operator();
    let subject = local::subject(&env::current_dir()?, target, &operator).await?;
    if subject.change.files.is_empty() {
        return Ok(0);
    }
    let review = hook::review(&subject, &operator, args.budget, &args.block, &progress::reporter()).await?;
    output::print(&render::terminal(&review, Some(&subject.change)))?;

    let blocking = review.findings.iter().filter(|finding| finding.blocking).map(|finding| &finding.category);
    let Some(category) = blocking.clone().next() else { return Ok(0) };
    output::error(&format!(
        "the commit is blocked: {}\nhelp: mend it, or exempt the line with a comment: `fs-review: allow({category}) REASON`",
        blocking.unique().join(", ")
    ));
    Ok(BLOCKED)
}

fn category(name: &str) -> std::result::Result<Category, String> {
    let known = || <Category as strum::IntoEnumIterator>::iter().join(", ");
    name.trim().parse().map_err(|_| format!("the categories are {}", known()))
}
