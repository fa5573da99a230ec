//! The `--rules` flag, which replaces the rules from a change's base.

use std::env;

use super::Result;
use crate::git::{Repo, Tree};

/// The value that means the working tree. It is not a valid git revision.
const WORKING_TREE: &str = ".";

#[derive(clap::Args)]
pub struct RulesOption {
    /// Load the settings, agents and skills from this commit, or from the working tree with `.` [default: the change's base]
    #[arg(long = "rules", id = "rules", value_name = "REV")]
    pub revision: Option<String>,
}

impl RulesOption {
    pub fn tree(&self) -> Result<Option<Tree>> {
        let Some(revision) = &self.revision else {
            return Ok(None);
        };
        let repo = Repo::open(&env::current_dir()?)?;
        let id = match revision.as_str() {
            WORKING_TREE => repo.working_tree()?,
            commit => repo.resolve(commit)?,
        };
        Ok(Some(repo.tree(&id)))
    }
}

/// Describes the source of the rules, for use in a sentence.
pub fn describe(revision: &str) -> &str {
    match revision {
        WORKING_TREE => "the working tree",
        commit => commit,
    }
}
