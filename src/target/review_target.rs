//! A change with its rules and intent: everything that is known before a model is called.

use std::sync::Arc;

use super::{
    Operator, Selection,
    run_checks::{CheckResults, run_checks},
};
use crate::{
    change::Change,
    checks::{HistoryFinding, Raised},
    config::{self, Rules},
    context::{Intent, guidance},
    digest::digest,
    error::{Result, blocking},
    findings::Finding,
    git::Tree,
    policy::{Extent, Facts, SourceBranch},
    record::{FileCoverage, Gap, Mode},
    redact,
    state::Revision,
    tracker::{self, LinkedIssue},
};

#[derive(Clone)]
pub struct ReviewTarget {
    /// The change, with its secrets masked.
    pub change: Arc<Change>,
    pub rules: Arc<Rules>,
    pub rules_tree: Option<Tree>,
    /// Whether the repository has fullsend installed. This is only checked for a pull request.
    pub has_fullsend: bool,
    pub selection: Arc<Selection>,
    /// What the checks found. They run during loading, because they need the change before it is masked.
    pub raised: Vec<Raised>,
    /// The secrets that are only in earlier commits of the change.
    pub in_history: Vec<HistoryFinding>,
    /// The finding to report if the change would break the settings.
    pub broken_settings: Option<Finding>,
    pub revision: Revision,
    pub source_branch: SourceBranch,
    pub intent: Intent,
    /// The gap to report if the linked issues could not be fetched.
    pub intent_gap: Option<Gap>,
    /// The linked issues that are closed or missing, and so are not in the intent.
    pub unread_issues: tracker::Unread,
    /// Notes for the user on how a local change was determined.
    pub local_notes: Vec<String>,
    /// The files that were excluded from a local change: some untracked ones, and those outside the named paths.
    pub left_out: Vec<FileCoverage>,
    /// Whether this is only the staged files, or only some paths, of a branch's change.
    pub is_partial: bool,
}

impl ReviewTarget {
    /// Loads the rules, classifies the files, runs the checks and masks the change. Adds the rules' digest to
    /// `revision`.
    pub(super) async fn load(
        mut change: Change,
        rules_tree: Option<Tree>,
        revision: Revision,
        operator: &Operator,
    ) -> Result<Self> {
        // Fail early if git cannot read objects. Later steps would treat each failed read as one damaged file.
        if let Some(head) = &change.head {
            head.repo().check_readable()?;
        }
        let overrides = operator.overrides.clone()?;
        let mut rules = operator.load_rules(rules_tree.as_ref()).await?;
        blocking(move || {
            let conventions = rules.settings.conventions.as_deref();
            let (guidance_digest, guidance_files) =
                guidance::digest_and_files(rules_tree.as_ref(), conventions, &change);
            rules.files.extend(guidance_files);
            let mut selection = Selection::of(&change, &rules, rules_tree.as_ref());
            for file in &mut change.files {
                file.is_vendored = selection.is_vendored(&file.path);
            }
            let CheckResults { raised, in_history } = run_checks(
                &change,
                &mut selection,
                &rules,
                rules_tree.as_ref(),
                &revision.diff,
            );
            redact::mask_change(&mut change);
            Ok(Self {
                broken_settings: change
                    .head
                    .as_ref()
                    .and_then(|head| config::check_proposed(head, &change, &overrides)),
                revision: Revision {
                    rules: digest([&rules.digest, &guidance_digest]),
                    ..revision
                },
                change: Arc::new(change),
                rules: Arc::new(rules),
                has_fullsend: false,
                rules_tree,
                selection: Arc::new(selection),
                raised,
                in_history,
                source_branch: SourceBranch::NotListed,
                intent: Intent::default(),
                intent_gap: None,
                unread_issues: tracker::Unread::default(),
                local_notes: Vec::new(),
                left_out: Vec::new(),
                is_partial: false,
            })
        })
        .await
    }

    /// Returns the same change with other settings, agents and skills, to try them on an old change.
    ///
    /// Guidance files still come from the change's base, because newer ones may describe the fix for its bug.
    pub async fn under_rules(mut self, rules: Arc<Rules>) -> Result<Self> {
        blocking(move || {
            let selection = Selection::of(&self.change, &rules, self.rules_tree.as_ref());
            let checked = selection.checked(&self.change);
            self.raised
                .retain(|raised| checked.iter().any(|file| file.path == raised.finding.file));
            Ok(Self {
                selection: Arc::new(selection),
                revision: Revision {
                    rules: rules.digest.clone(),
                    ..self.revision
                },
                rules,
                ..self
            })
        })
        .await
    }

    pub fn protected_paths(&self) -> Vec<&str> {
        let paths = self.change.files.iter().flat_map(|file| file.paths());
        paths.filter(|path| self.rules.is_protected(path)).collect()
    }

    /// Returns the facts for a verdict that follow from the change and its rules.
    pub fn facts(&self) -> Facts<'_> {
        Facts {
            protected_paths: self.protected_paths(),
            extent: Extent::of(&self.change, &self.rules),
            ..Facts::default()
        }
    }

    /// Returns a digest of the edits to source files.
    pub fn edits(&self) -> String {
        self.selection.edits(&self.change)
    }

    /// Returns the notes for a review in `mode`: settings that have no effect, and criteria that are not judged.
    pub fn notes(&self, mode: Mode) -> Vec<String> {
        let not_judged = tracker::notes(&self.intent_for(mode).issues, &self.unread_issues);
        let not_skipped = Vec::from_iter(self.source_branch.note());
        [self.rules.warnings.clone(), not_skipped, not_judged].concat()
    }

    /// Returns the intent for a review in `mode`. Only the gate treats an issue's plain checklist as criteria.
    pub fn intent_for(&self, mode: Mode) -> Intent {
        let mut intent = self.intent.clone();
        intent
            .issues
            .iter_mut()
            .filter(|_| mode != Mode::Gate)
            .for_each(LinkedIssue::drop_plain_checklist);
        intent
    }
}
