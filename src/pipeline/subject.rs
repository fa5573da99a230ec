//! A change with its rules: all that is known before any model is called.

use std::sync::Arc;

use super::{Operator, Result, blocking};
use crate::{
    change::Change,
    checks::{self, Raised},
    config::{self, Rules},
    context::{Intent, guidance},
    digest::digest,
    git::{Oid, Tree},
    record::{Basis, Finding, Gap, Mode, REVIEW_VERSION, Review},
    redact,
    review::Selection,
    tracker::LinkedIssue,
};

#[derive(Clone)]
pub struct Subject {
    /// With its secrets masked.
    pub change: Arc<Change>,
    pub rules: Arc<Rules>,
    pub rules_tree: Option<Tree>,
    pub selection: Arc<Selection>,
    pub raised: Vec<Raised>,
    /// Set when the change would break the settings.
    pub broken_settings: Option<Finding>,
    pub head: Option<Oid>,
    pub basis: Basis,
    pub intent: Intent,
    /// The linked issues could not be fetched.
    pub intent_gap: Option<Gap>,
}

impl Subject {
    pub(super) async fn of(
        mut change: Change,
        rules_tree: Option<Tree>,
        operator: &Operator,
    ) -> Result<Self> {
        let overrides = operator.overrides.clone()?;
        let http = if overrides.remote_bases.is_empty() {
            None
        } else {
            Some(operator.http()?)
        };
        let mut rules = config::load(rules_tree.as_ref(), &overrides, http.as_ref()).await?;
        blocking(move || {
            let conventions = rules.settings.conventions.as_deref();
            let (guidance_digest, guidance_files) =
                guidance::digest_and_files(rules_tree.as_ref(), conventions, &change);
            rules.files.extend(guidance_files);
            let selection = Selection::of(&change, &rules, rules_tree.as_ref());
            let raised = checks::run(&selection.checked(&change), change.head.as_ref());
            redact::mask_change(&mut change);
            Ok(Self {
                broken_settings: change
                    .head
                    .as_ref()
                    .and_then(|head| config::check_proposed(head, &change, &overrides)),
                basis: Basis {
                    rules: digest([&rules.digest, &guidance_digest]),
                    ..Basis::default()
                },
                change: Arc::new(change),
                rules: Arc::new(rules),
                rules_tree,
                selection: Arc::new(selection),
                raised,
                head: None,
                intent: Intent::default(),
                intent_gap: None,
            })
        })
        .await
    }

    pub fn protected_paths(&self) -> Vec<&str> {
        let paths = self.change.files.iter().flat_map(|file| file.paths());
        paths.filter(|path| self.rules.is_protected(path)).collect()
    }

    /// The issues were read before it was known which mode this pull request gets.
    pub(super) fn intent_for(&self, mode: Mode) -> Intent {
        let mut intent = self.intent.clone();
        intent
            .issues
            .iter_mut()
            .filter(|_| mode != Mode::Gate)
            .for_each(LinkedIssue::drop_plain_checklist);
        intent
    }

    /// Whether a review read another head, or this one on another basis.
    pub fn has_outgrown(&self, review: &Review) -> bool {
        let has_a_basis = !review.imported && !review.coverage.is_empty();
        self.is_past_head_of(review) || has_a_basis && review.basis != self.basis
    }

    pub(super) fn is_past_head_of(&self, review: &Review) -> bool {
        review.head_sha.is_some() && review.head_sha != self.head
    }

    /// Says what a review is a review of.
    pub fn stamp(&self, review: Review) -> Review {
        Review {
            version: REVIEW_VERSION,
            head_sha: self.head.clone(),
            basis: self.basis.clone(),
            ..review
        }
    }
}
