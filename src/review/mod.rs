//! Has models read a change, and keeps only the findings that cite real code and survive verification.
//! `flow` has the stages in order.

mod account;
mod answers;
mod attributes;
mod batch;
mod candidates;
mod code;
mod criteria;
mod docket;
mod flow;
mod forecast;
mod ground;
mod labels;
mod ledger;
mod material;
mod merge;
mod prompts;
mod reader;
mod relocate;
mod replacement;
mod scoring;
mod selection;
mod session;
pub mod sheet;
#[cfg(test)]
mod tests;
mod tools;
mod triage;
mod verify;

use std::sync::Arc;

use self::{
    batch::Batch,
    material::{Audience, Material},
};
pub use self::{
    flow::review,
    forecast::{Forecast, Runs, forecast},
    prompts::{prompts_digest, untrusted},
    selection::Selection,
};
use crate::{
    change::Change,
    checks::Raised,
    config::Rules,
    context::Context,
    forge::RepoLabel,
    git::Tree,
    model::Models,
    record::{Criterion, Dismissal, Finding, Mode, Reading},
};

pub struct Input<'a> {
    /// Masked.
    pub change: Arc<Change>,
    pub selection: &'a Selection,
    pub raised: Vec<Raised>,
    pub context: Arc<Context>,
    pub rules: &'a Rules,
    pub mode: Mode,
    pub models: Option<&'a Models>,
    pub memory: Memory,
    pub repo_labels: &'a [RepoLabel],
    pub other_repos: &'a [(String, Tree)],
    pub progress: &'a (dyn Fn(Progress) + Sync),
}

/// What earlier reviews of the same pull request left.
#[derive(Clone, Default)]
pub struct Memory {
    /// With those that the threshold or the comment level withheld: their files may not be read again.
    pub open: Vec<Finding>,
    pub dismissals: Vec<Dismissal>,
    /// Empty for a full review, and when the rules have changed.
    pub reading: Vec<Reading>,
    pub criteria: Vec<Criterion>,
    pub intent_changed: bool,
    pub previous_head: Option<Tree>,
}

/// Model calls. The total grows as each stage starts.
#[derive(Clone, Debug)]
pub struct Progress {
    pub done: usize,
    pub total: usize,
    pub doing: String,
}

/// What an agent that matches every file is shown, if its model has room for all of it.
pub fn shown(
    change: &Change,
    selection: &Selection,
    context: &Context,
    rules: &Rules,
    mode: Mode,
) -> String {
    let pieces = selection
        .source(change)
        .into_iter()
        .flat_map(|file| material::pieces(context, file));
    let batch = Batch {
        pieces: pieces.collect(),
        limit: usize::MAX,
    };
    let material = Material {
        change,
        context,
        rules,
        mode,
        dismissals: &[],
    };
    let shared = material.shared(Audience::Agent, &batch.paths(), &batch.text(), batch.limit);
    shared.map_or_else(|gap| gap.message, |shared| shared.text)
}
