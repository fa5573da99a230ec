//! `fs-review local`, the commit hook.

use std::{
    env,
    io::{self, IsTerminal},
    path::Path,
    time::Duration,
};

use clap::FromArgMatches;
use itertools::Itertools;

use super::{FAILED, Result, files, operator_options::OperatorOptions, output, progress, variable};
use crate::{
    change::MAX_PATCH_BYTES,
    checks,
    findings::{Finding, NO_FILE},
    record::Category,
    render,
    review::hook,
    target::local::{self, LocalChange},
};

const BLOCKED: u8 = 1;
const SKIP: &str = "or skip the hook with git's `--no-verify`";

/// An item of `--block`. An empty item is `None`.
type BlockItem = Option<Category>;

const EXAMPLES: &str = "\
Examples:
  fs-review local
  # Wait longer for the model, and block only on secrets
  fs-review local --budget 1m --block secret";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// How long to wait for the model
    #[arg(long, default_value = "20s", value_name = "TIME", value_parser = humantime::parse_duration)]
    budget: Duration,
    /// The categories that block the commit. Only secrets and certain or verified findings block. An empty list blocks nothing
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = category)]
    #[arg(default_value = "secret,destructive-migration,swallowed-error,disabled-test")]
    block: Vec<BlockItem>,
    #[command(flatten)]
    operator: OperatorOptions,
}

impl Args {
    /// Returns the arguments to use when a flag or a variable is invalid: only the checks, with default options.
    pub fn checks_only() -> Option<Self> {
        tracing::warn!("only the checks run, with the default options");
        let command = <Self as clap::Args>::augment_args(clap::Command::new("local"));
        let matches = command
            .mut_args(|arg| arg.env(None))
            .try_get_matches_from(["local", "--mode=checks"]);
        Self::from_arg_matches(&matches.ok()?).ok()
    }
}

pub async fn run(args: Args) -> Result<u8> {
    let text = if io::stdin().is_terminal() {
        Vec::new()
    } else {
        files::read("the diff", Path::new("-"), MAX_PATCH_BYTES)?
    };
    let change = if text.trim_ascii().is_empty() {
        pre_commit_change().unwrap_or(LocalChange::Staged)
    } else {
        LocalChange::Patch { text, base: None }
    };
    let operator = args.operator.operator();
    let target = local::load_for_hook(&env::current_dir()?, change, &operator).await?;
    if target.change.files.is_empty() {
        return Ok(0);
    }
    let block = args.block.into_iter().flatten().collect_vec();
    let report = hook::review(
        &target,
        &operator,
        args.budget,
        &block,
        &progress::reporter(),
    )
    .await?;
    output::print(&render::before_commit(&report, &target.change))?;

    let blocking = report
        .verdict
        .shown
        .iter()
        .filter(|finding| report.verdict.blocks(finding))
        .collect_vec();
    if blocking.is_empty() {
        return Ok(0);
    }
    output::error(&blocked_message(&blocking));
    Ok(BLOCKED)
}

/// Names the categories that block, and says how to fix or exempt each finding.
fn blocked_message(blocking: &[&Finding]) -> String {
    let help = |finding: &&Finding| {
        let place = finding.place();
        if checks::exemptable_lines(finding).is_some() && checks::has_place_for_comment(finding) {
            format!(
                "help: fix {place}, or stage a comment on that line: `fs-review: allow({}) REASON`",
                finding.category
            )
        } else if finding.file == NO_FILE {
            format!("help: fix \"{}\", {SKIP}", finding.title)
        } else {
            format!("help: no comment can exempt the finding at {place}, so fix it, {SKIP}")
        }
    };
    let categories = blocking.iter().map(|finding| &finding.category);
    format!(
        "the commit is blocked: {}\n{}",
        categories.unique().join(", "),
        blocking.iter().map(help).unique().join("\n")
    )
}

/// Returns the change that the pre-commit framework wants checked, if that is not the staged change.
fn pre_commit_change() -> Option<LocalChange> {
    // In a post-checkout hook the two refs are the old branch and the new one, which is not a change to review.
    let range = variable("PRE_COMMIT_FROM_REF")
        .zip(variable("PRE_COMMIT_TO_REF"))
        .filter(|_| variable("PRE_COMMIT_CHECKOUT_TYPE").is_none());
    match range {
        Some((from, to)) => Some(LocalChange::Range {
            base: Some(from),
            head: Some(to),
        }),
        // pre-commit does not tell a hook about `--all-files`.
        None => is_pre_commit_run().then_some(LocalChange::StagedOrAll),
    }
}

/// Whether a person or CI started `pre-commit run`. Git sets these variables for the hooks that it starts itself.
fn is_pre_commit_run() -> bool {
    let is_set = |name| env::var_os(name).is_some();
    is_set("PRE_COMMIT") && !is_set("GIT_PREFIX") && !is_set("GIT_INDEX_FILE")
}

/// Returns the exit code after one of the hook's own errors, which never block a commit or a push.
pub fn fail_open() -> u8 {
    if is_pre_commit_run() {
        return FAILED;
    }
    tracing::warn!("fs-review did not check this commit, and does not block it");
    0
}

fn category(name: &str) -> std::result::Result<BlockItem, String> {
    let known = || <Category as strum::IntoEnumIterator>::iter().join(", ");
    let name = Some(name.trim()).filter(|name| !name.is_empty());
    name.map(str::parse)
        .transpose()
        .map_err(|_| format!("the categories are {}", known()))
}
