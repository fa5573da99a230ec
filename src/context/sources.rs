//! What the context is gathered from.

use crate::{
    change::{Change, FileChange},
    forge::{PastThread, Thread},
    git::Tree,
};

#[derive(Clone, Copy)]
pub struct Sources<'a> {
    /// The change, already masked.
    pub change: &'a Change,
    /// The source files to review.
    pub files: &'a [&'a FileChange],
    /// Data and snapshots, of which only the first changed lines are shown.
    pub sampled: &'a [&'a FileChange],
    pub rules_tree: Option<&'a Tree>,
    pub conventions: Option<&'a str>,
    pub other_repos: &'a [(String, Tree)],
    pub threads: &'a [Thread],
    pub past_threads: &'a [PastThread],
}
