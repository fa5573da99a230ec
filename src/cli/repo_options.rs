//! The flag that names a repository on a forge.

use std::env;

use super::{
    Result,
    operator_options::{OperatorOptions, hosted},
};
use crate::{forge::Pull, git::Repo, target::Hosted};

#[derive(clap::Args)]
pub struct RepoOptions {
    /// The repository's web or clone URL [default: this CI job's, or the remote `origin`]
    #[arg(long, value_name = "URL")]
    pub repo: Option<String>,
}

impl RepoOptions {
    /// Fetches a pull request by its URL, or by its number in this repository.
    pub async fn pull(&self, pr: &str, options: &OperatorOptions) -> Result<(Hosted, Pull)> {
        let (hosted, number) = match pull_number(pr) {
            Some(number) => (self.connect(options)?, number),
            None => options.at_url(pr)?,
        };
        let pull = hosted.forge.pull(number).await?;
        Ok((hosted, pull))
    }

    pub fn connect(&self, options: &OperatorOptions) -> Result<Hosted> {
        let url = match (&self.repo, options.forge.ci()) {
            (Some(url), _) => Some(url.clone()),
            (None, Some(_)) => None,
            (None, None) => Some(origin().ok_or(
                "cannot determine the repository: this is not a checkout with a remote `origin`\nhelp: name it with --repo URL",
            )?),
        };
        let operator = options.operator();
        let forge = options
            .forge
            .for_project(url.as_deref(), &operator.http()?)?;
        Ok(hosted(forge, operator))
    }
}

/// Parses `12`, `#12` or `!12`.
pub fn pull_number(text: &str) -> Option<u64> {
    text.trim().trim_start_matches(['#', '!']).parse().ok()
}

fn origin() -> Option<String> {
    Repo::open(&env::current_dir().ok()?).ok()?.origin_url()
}
