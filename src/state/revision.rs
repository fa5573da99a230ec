//! Identifies what a review, or a person's decision, applies to.

use crate::{
    digest::{digest, short_digest},
    forge::Pull,
    git::Oid,
    text,
};

/// Everything that a verdict depends on. If any of it changes, the verdict is out of date.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Revision {
    pub diff: Diff,
    /// A digest of the settings, agents, skills and guidance.
    pub rules: String,
    /// A digest of the title and the description.
    pub description: String,
    /// A digest of the linked issues.
    pub issues: String,
}

/// The commits that determine a diff.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diff {
    /// The head commit, or `None` for a patch.
    pub head: Option<Oid>,
    /// The reviewed tree, if it is not a commit's: the working tree, the index or a patched commit.
    pub uncommitted: Option<Oid>,
    /// The name of the target branch.
    pub target: String,
    /// The merge bases. Empty if the commits could not be fetched.
    pub merge_bases: Vec<Oid>,
}

impl Revision {
    /// Returns the part of a pull request's revision that is known from the forge's API alone.
    pub fn of_pull(pull: &Pull) -> Self {
        let description = text::unticked(&pull.description.replace('\r', ""));
        Self {
            diff: Diff {
                head: Some(pull.head.clone()),
                target: pull.target.clone(),
                ..Diff::default()
            },
            description: digest([pull.title.trim(), description.trim()]),
            ..Self::default()
        }
    }

    /// Returns a digest of the head, the target and the description, which is all that is known before git fetches
    /// anything.
    pub fn pull_key(&self) -> String {
        let head = self.diff.files().map_or("", Oid::as_str);
        digest([head, &self.diff.target, &self.description])
    }

    /// Returns a short digest of the whole revision.
    pub fn key(&self) -> String {
        let bases = self.diff.merge_bases.iter().map(Oid::as_str);
        short_digest(
            [self.pull_key().as_str(), &self.rules, &self.issues]
                .into_iter()
                .chain(bases),
        )
    }

    /// Returns a short digest of the rules.
    pub fn rules_key(&self) -> String {
        short_digest([&self.rules])
    }

    pub fn has_same_intent(&self, other: &Self) -> bool {
        self.description == other.description && self.issues == other.issues
    }
}

impl Diff {
    /// Returns the id of the reviewed files: the uncommitted tree if there is one, or else the head.
    pub fn files(&self) -> Option<&Oid> {
        self.uncommitted.as_ref().or(self.head.as_ref())
    }

    /// Returns the reviewed commit, or `None` if the reviewed files are not committed.
    pub fn commit(&self) -> Option<&Oid> {
        self.head.as_ref().filter(|_| self.uncommitted.is_none())
    }

    /// Returns whether both are the same diff. Merge bases are compared only if both are known.
    pub fn is_same(&self, other: &Self) -> bool {
        let is_unknown = self.merge_bases.is_empty() || other.merge_bases.is_empty();
        self.head == other.head
            && self.target == other.target
            && (is_unknown || self.merge_bases == other.merge_bases)
    }
}
