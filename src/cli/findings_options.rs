//! The flags that select the review whose findings `findings` and `fix` read.

use std::env;

use super::{
    Result,
    common::is_in_ci,
    operator_options::{OperatorOptions, hosted},
    repo_options::RepoOptions,
};
use crate::{
    findings::is_finding_id,
    forge::Pull,
    git::Repo,
    local_loop::{Listing, Memory, branch_pull, pull_listing},
    target::{Hosted, local::working_files},
};

const NO_REVIEW: &str =
    "this branch has no local review, and no open pull request was found for it";
const NO_REVIEW_HELP: &str = "help: run `fs-review review`, or name a pull request with --pr";

#[derive(clap::Args)]
pub struct FindingsOptions {
    /// A pull request's URL or number [default: the last local review, or this branch's pull request]
    #[arg(long, value_name = "URL|NUMBER")]
    pr: Option<String>,
    #[command(flatten)]
    repo: RepoOptions,
    #[command(flatten)]
    operator: OperatorOptions,
}

/// Which version of the files the line numbers of a pull request's findings refer to.
#[derive(Clone, Copy, PartialEq)]
pub enum Lines {
    WorkingTree,
    /// The working tree if the pull request is checked out, otherwise its head commit.
    Nearest,
}

impl FindingsOptions {
    pub async fn load(&self, lines: Lines) -> Result<Listing> {
        let checkout = Repo::open(&env::current_dir()?);
        let (hosted, pull) = match &self.pr {
            Some(pr) => self.repo.pull(pr, &self.operator).await?,
            None => {
                let repo = checkout.as_ref().map_err(|_| {
                    "this is not a git repository\nhelp: run this in a checkout, or name a pull request with --pr"
                })?;
                let memory = Memory::of(repo, None)?;
                let dismissals = if is_in_ci() {
                    Vec::new()
                } else {
                    memory.dismissals()
                };
                if let Some(listing) = Listing::of_branch(&memory, &dismissals)? {
                    return Ok(listing);
                }
                self.pull_of(repo).await?
            }
        };
        let checkout = checkout.ok();
        let is_checked_out = checkout.as_ref().is_some_and(|repo| has_pull(repo, &pull));
        if lines == Lines::WorkingTree && !is_checked_out {
            tracing::warn!(
                "the pull request's branch, {}, is not checked out",
                pull.source
            );
        }
        let files = match checkout.filter(|_| is_checked_out || lines == Lines::WorkingTree) {
            Some(repo) => working_files(&repo)?,
            None => None,
        };
        Ok(pull_listing(&hosted, pull, files).await?)
    }

    /// Finds this branch's pull request in `origin`, and then in `upstream`, where a fork's pull requests are.
    async fn pull_of(&self, repo: &Repo) -> Result<(Hosted, Pull)> {
        let not_found = |why| format!("{NO_REVIEW}\n{NO_REVIEW_HELP}\nnote: {why}");
        let origin = self.repo.connect(&self.operator).map_err(not_found)?;
        let http = origin.operator.http()?;
        let upstream = repo
            .remote_url("upstream")
            .and_then(|url| self.operator.forge.for_project(Some(&url), &http).ok())
            .map(|forge| hosted(forge, origin.operator.clone()));
        for hosted in [origin].into_iter().chain(upstream) {
            let found = branch_pull(&*hosted.forge, repo).await;
            if let Some(pull) = found.map_err(|error| not_found(error.into()))? {
                return Ok((hosted, pull));
            }
        }
        Err(format!("{NO_REVIEW}\n{NO_REVIEW_HELP}").into())
    }
}

/// Whether the checkout is on a pull request's branch, or contains its head commit.
fn has_pull(repo: &Repo, pull: &Pull) -> bool {
    let is_on_branch = !pull.fork && repo.current_branch().as_ref() == Some(&pull.source);
    is_on_branch || (repo.resolve("HEAD")).is_ok_and(|head| repo.is_ancestor(&pull.head, &head))
}

/// Parses a finding's id as people paste it: in backticks, in capitals, or with the `f_` of its marker.
pub fn finding_id(text: &str) -> std::result::Result<String, &'static str> {
    let id = text
        .trim_matches(|it: char| !it.is_alphanumeric())
        .to_lowercase();
    let id = id.strip_prefix("f_").unwrap_or(&id);
    if is_finding_id(id) {
        Ok(id.to_owned())
    } else {
        Err(
            "an id has eight letters and digits, such as 0a1b2c3d\nhelp: `fs-review findings` lists them",
        )
    }
}
