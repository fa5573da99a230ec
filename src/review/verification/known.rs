//! A finding together with what the current review has learned about it.

use std::collections::HashSet;

use crate::{
    context::Context,
    findings::{CodeChange, Evidence, Finding, Observation, Ruling, Status, next_status, overlap},
    git::{Oid, Tree},
    record::{Severity, Verification},
    review::code::{ReviewedCode, code_digest, relocate},
    symbols::words_in,
};

/// How many lines above a finding are searched for the name of its function, or for a call that guards it.
const LINES_ABOVE: u32 = 25;

/// A finding from an earlier review, or one that this review has just accepted.
///
/// Its status stays as it was until `into_finding` decides the new one.
#[derive(Default)]
pub struct Known {
    pub finding: Finding,
    /// What this review has learned about it so far.
    pub observed: Observation,
    /// The reason why it is exempt in this commit, if it is.
    pub exemption: Option<String>,
    /// The id of another finding that is the same defect.
    pub duplicate_of: Option<String>,
    /// Whether the settings hide it and it cannot block. Such a finding is not verified again.
    pub is_hidden: bool,
    /// Whether its severity is too low to block but its code has changed, so that it must be graded again.
    pub needs_regrading: bool,
    /// Whether this review was the first to report it.
    pub is_new: bool,
    /// Whether this review has sent it to verification.
    pub was_sent: bool,
}

impl Known {
    /// Locates an earlier finding in the reviewed code, and notes whether its code or the rules changed.
    ///
    /// `previous` is the head of the last review, and `rules` is the short digest of the current rules.
    pub fn locate(
        mut finding: Finding,
        code: &ReviewedCode,
        context: &Context,
        previous: Option<&Tree>,
        rules: &str,
    ) -> Self {
        // Reopen an exempt finding. It becomes exempt again if this review finds the exemption.
        finding.status = next_status(&finding.status, &Evidence::Reviewed(Observation::default()));
        let was_gone = finding.tracking.quote_gone;
        relocate(code, previous, &mut finding);
        let is_same_code = || {
            finding
                .code_digest
                .starts_with(&code_digest(code, context, &finding))
        };
        let change = match finding.status {
            _ if finding.tracking.quote_gone => CodeChange::Gone,
            // There is no digest to compare, and the quote is still there, so assume no change.
            Status::Open | Status::Unlocated if finding.code_digest.is_empty() => {
                CodeChange::Unchanged
            }
            _ if is_same_code() => CodeChange::Unchanged,
            Status::Fixed(_) if was_gone => CodeChange::Restored,
            _ => CodeChange::Changed,
        };
        let observed = Observation {
            code: change,
            rules_changed: !finding.tracking.rules.is_empty() && finding.tracking.rules != rules,
            was_confirmed: !finding.only_checks_found()
                && matches!(
                    finding.verification,
                    Verification::Confirmed | Verification::NotNeeded
                ),
            ..Observation::default()
        };
        finding.carried = true;
        Self {
            finding,
            observed,
            ..Self::default()
        }
    }

    /// Marks an open finding's code as changed if one of the pushed symbol `names` appears near it.
    ///
    /// A push may fix a finding without touching its file, by editing a caller or a function that it calls.
    pub fn note_pushed_names(&mut self, code: &ReviewedCode, names: &HashSet<String>) {
        let finding = &self.finding;
        let may_change = self.observed.code == CodeChange::Unchanged
            && finding.is_open()
            && !finding.follows_check();
        let Some(lines) = finding.lines().filter(|_| may_change && !names.is_empty()) else {
            return;
        };
        let first = lines.start().saturating_sub(LINES_ABOVE);
        let nearby = code.excerpt(&finding.file, first, *lines.end());
        if nearby
            .iter()
            .flat_map(|line| words_in(line))
            .any(|word| names.contains(word))
        {
            self.observed.code = CodeChange::Changed;
        }
    }

    /// Returns the severity that verification gave it in an earlier review.
    pub fn earlier_grade(&self) -> Option<Severity> {
        let is_graded = !self.is_new && self.finding.verification == Verification::Confirmed;
        is_graded.then_some(self.finding.severity)
    }

    /// Returns whether this review rejected it.
    pub fn is_rejected(&self) -> bool {
        // If verification saw the person's argument, a rejection only means that the rebuttal still applies.
        let stays_rebutted =
            self.finding.status.rebuttal().is_some() && self.observed.code != CodeChange::Gone;
        matches!(self.observed.ruling, Ruling::Rejected(_)) && !stays_rebutted
    }

    /// Returns whether the verification of `claim` is shown this finding, to decide if they are the same defect.
    pub fn is_neighbour_of(&self, claim: &Finding) -> bool {
        let is_relevant = self.finding.is_open() || self.finding.status.is_closed_by_person();
        is_relevant && !self.is_rejected() && overlap(&self.finding, claim)
    }

    /// Returns whether it must be verified before its new status can be decided.
    ///
    /// `skips_verification` is true in a mode that does not verify new issues.
    pub fn needs_verification(&self, skips_verification: bool) -> bool {
        let finding = &self.finding;
        let observed = &self.observed;
        if self.is_new || self.exemption.is_some() || observed.ruling != Ruling::None {
            return false;
        }
        let is_unverified = match finding.verification {
            Verification::Unverified => finding.is_graded(),
            Verification::Waived => !skips_verification,
            Verification::Certain => return false,
            _ => false,
        };
        let has_changed = observed.code != CodeChange::Unchanged
            && (!observed.reported_again || self.needs_regrading);
        match finding.status {
            Status::Open | Status::Unlocated => {
                is_unverified || observed.rules_changed || has_changed
            }
            Status::Rebutted(_) => observed.code != CodeChange::Unchanged,
            Status::Fixed(_) => {
                matches!(observed.code, CodeChange::Unchanged | CodeChange::Restored)
                    && !observed.reported_again
                    && !finding.only_checks_found()
            }
            _ => false,
        }
    }

    /// Returns whether `claim`, which is about the same defect, adds nothing to this finding.
    pub fn covers(&self, claim: &Finding) -> bool {
        let finding = &self.finding;
        let is_gone = self.observed.code == CodeChange::Gone;
        // A different description from the same check means that it found something else on those lines.
        let is_other_hit = finding.follows_check()
            && claim.only_checks_found()
            && !finding.tracking.claim.is_empty()
            && finding.tracking.claim != claim.tracking.claim;
        let adds_nothing = claim.rank() <= finding.rank() && !is_other_hit && !self.is_rejected();
        let is_more_certain = claim.verification == Verification::Certain
            && finding.verification != Verification::Certain;
        match finding.status {
            // A dismissal does not apply to new code that replaced the dismissed code.
            Status::Dismissed(_) => {
                !claim.exceeds(finding) && !is_other_hit && (!is_gone || claim.id == finding.id)
            }
            Status::Open
                if finding.only_checks_found()
                    && !claim.only_checks_found()
                    && finding.verification != Verification::Certain =>
            {
                false
            }
            Status::Open => {
                adds_nothing
                    && !is_more_certain
                    && (!is_gone
                        || claim.label < finding.label
                        || claim.status == Status::Unlocated)
            }
            Status::Unlocated => adds_nothing && claim.status == Status::Unlocated,
            Status::Fixed(_) => {
                adds_nothing
                    && self.observed.code == CodeChange::Unchanged
                    && finding.verification == Verification::Confirmed
            }
            Status::Rebutted(_) => adds_nothing && !is_more_certain && !is_gone,
            Status::Withdrawn(_) | Status::Exempt(_) => false,
        }
    }

    /// Like `covers`, but assumes that verification would give an unverified claim the same severity as this finding.
    pub fn covers_once_graded(&self, claim: &Finding) -> bool {
        let mut claim = claim.clone();
        if claim.verification == Verification::Unverified
            && self.finding.verification == Verification::Confirmed
        {
            claim.severity = self.finding.severity;
        }
        self.covers(&claim)
    }

    /// Merges in a new report of the same defect that was not rejected.
    pub fn update(&mut self, mut report: Finding) {
        let is_gone = self.observed.code == CodeChange::Gone;
        let is_replaced = !self.finding.is_open()
            || self.is_rejected()
            || self.finding.only_checks_found()
            || self.finding.verification == Verification::Unverified;
        let old = &mut self.finding;
        old.add_sources(&report);
        old.add_explanation(&report);
        if is_replaced
            || is_gone
            || report.rank() > old.rank()
            || report.verification == Verification::Certain
        {
            // A less severe report does not lower an open finding, unless it is the only grade of the current code.
            let is_regraded = report.verification == Verification::Confirmed
                && (is_gone || old.verification == Verification::Unverified);
            if old.is_open()
                && old.rank() > report.rank()
                && !report.only_checks_found()
                && !is_regraded
            {
                report.severity = old.severity;
                report.label = old.label;
            }
            let mut tracking = old.tracking.clone();
            let has_moved =
                is_gone && old.is_open() && !report.only_checks_found() && !is_near(old, &report);
            tracking.moves = tracking.moves.saturating_add(u32::from(has_moved));
            tracking.quote_gone = false;
            tracking.dropped_quote = None;
            if report.only_checks_found() {
                tracking.claim.clone_from(&report.tracking.claim);
            }
            *old = Finding {
                id: old.id.clone(),
                status: old.status.clone(),
                found_by: old.found_by.clone(),
                carried: old.carried,
                tracking,
                ..report
            };
        }
        self.observed.reported_again = true;
        self.observed.ruling = Ruling::Confirmed;
    }

    /// Returns the finding with its new status. `commit` is the reviewed commit.
    pub fn into_finding(mut self, commit: Option<&Oid>) -> Finding {
        // Raise the version, so that this copy is preferred to one from an overlapping job that found it fixed.
        let is_confirmed =
            self.observed.reported_again || self.observed.ruling == Ruling::Confirmed;
        if is_confirmed
            && self.finding.is_open()
            && !self.is_new
            && self.exemption.is_none()
            && !self.finding.follows_check()
        {
            self.finding.tracking.version = self.finding.tracking.version.saturating_add(1);
        }
        let evidence = match (self.exemption, self.duplicate_of) {
            (Some(reason), _) => Evidence::Exempt(reason),
            (None, Some(id)) => Evidence::Duplicate(id),
            (None, None) => Evidence::Reviewed(Observation {
                commit: commit.cloned(),
                ..self.observed
            }),
        };
        Finding {
            status: next_status(&self.finding.status, &evidence),
            ..self.finding
        }
    }
}

/// Returns whether `new` is in or next to the lines that replaced `old`.
pub fn is_near(old: &Finding, new: &Finding) -> bool {
    let Some(lines) = old.lines() else {
        return true;
    };
    let widened = Finding {
        line: Some(lines.start().saturating_sub(1)),
        end_line: Some(lines.end().saturating_add(1)),
        ..old.clone()
    };
    old.removed != new.removed || overlap(&widened, new)
}
