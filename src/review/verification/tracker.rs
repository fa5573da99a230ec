//! Matches new claims with known findings, and decides what to verify next. Pure.
//!
//! The caller alternates between `next_tasks` and `apply_result` until no task is left. A claim is dropped only if it
//! was itself rejected, or if it is the same defect as a finding that was not rejected.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    mem,
};

use itertools::Itertools;

use super::{
    known::{Known, is_near},
    task::{Origin, Task, TaskResult},
};
use crate::{
    config::Settings,
    findings::{CodeChange, Finding, Group, Likeness, Ruling, Status, group, likeness, overlap},
    policy::{is_in_blocking_category, may_block},
    record::{Label, Verification},
    state::{DiscardReason, Discarded},
};

/// The findings and claims of one review while they are being verified.
pub struct Tracker<'a> {
    options: Options<'a>,
    /// The findings of earlier reviews, followed by those that this review has accepted.
    pub known: Vec<Known>,
    /// The indexes of the known findings that are or were in each file.
    by_file: HashMap<String, BTreeSet<usize>>,
    /// The ids that are in use.
    ids: HashSet<String>,
    pub discarded: Vec<Discarded>,
    /// The files that the next review must read again, because a claim in them was neither verified nor stored.
    pub unresolved: Vec<String>,
    /// Groups whose lead waits for verification.
    pending: Vec<Group>,
    /// Groups that repeat a known finding, each with that finding's index. If the finding is rejected, the group is
    /// considered again.
    repeats: Vec<(usize, Group)>,
}

/// The facts about a review that decide which claims are verified.
pub struct Options<'a> {
    pub has_model: bool,
    /// Whether the mode skips verification of the agents' claims.
    pub skips_verification: bool,
    pub settings: &'a Settings,
    /// Returns whether an earlier review with a model finished reading the same edit of a file.
    pub is_finished: &'a (dyn Fn(&str) -> bool + Sync),
}

impl<'a> Tracker<'a> {
    pub fn new(known: Vec<Known>, claims: Vec<Finding>, options: Options<'a>) -> Self {
        let mut tracker = Self {
            options,
            known: Vec::new(),
            by_file: HashMap::new(),
            ids: HashSet::new(),
            discarded: Vec::new(),
            unresolved: Vec::new(),
            pending: Vec::new(),
            repeats: Vec::new(),
        };
        known.into_iter().for_each(|known| tracker.add(known));
        let check_claims = claims
            .iter()
            .filter(|claim| claim.only_checks_found())
            .into_group_map_by(|claim| &claim.file);
        // A check runs on the whole change every time, so a finding that it does not report again is rejected.
        let not_reported = || Ruling::Rejected("The check no longer reports it.".to_owned());
        let follows_check =
            |known: &&mut Known| known.finding.follows_check() && known.finding.is_open();
        for known in tracker.known.iter_mut().filter(follows_check) {
            let mut in_file = check_claims.get(&known.finding.file).into_iter().flatten();
            if !in_file.any(|hit| likeness(&known.finding, hit) == Likeness::Same) {
                known.observed.ruling = not_reported();
            }
        }
        tracker.add_claims(claims);
        // If the quote is still gone, the matching report above belonged to a different finding.
        for known in tracker.known.iter_mut().filter(follows_check) {
            if known.finding.verification == Verification::Certain
                && known.finding.tracking.quote_gone
            {
                known.observed.ruling = not_reported();
            }
        }
        tracker
    }

    fn add(&mut self, known: Known) {
        self.ids.insert(known.finding.id.clone());
        self.known.push(known);
        self.index_by_file(self.known.len() - 1);
    }

    /// Adds the known finding at `index` to `by_file`, under its current file.
    fn index_by_file(&mut self, index: usize) {
        let file = self.known[index].finding.file.clone();
        self.by_file.entry(file).or_default().insert(index);
    }

    /// Returns the known findings that are or were in the claim's file, with their indexes.
    fn in_file_of(&self, claim: &Finding) -> impl Iterator<Item = (usize, &Known)> {
        let indexes = self.by_file.get(&claim.file).into_iter().flatten();
        indexes.map(|index| (*index, &self.known[*index]))
    }

    /// Returns the tasks that can be verified concurrently in the next round. An empty list means that all is done.
    pub fn next_tasks(&mut self) -> Vec<Task> {
        let (rejected, remaining): (Vec<_>, Vec<_>) = mem::take(&mut self.repeats)
            .into_iter()
            .partition(|(index, _)| self.known[*index].is_rejected());
        self.repeats = remaining;
        for (index, group) in rejected {
            let description = self.known[index].finding.description.clone();
            self.add_claims(
                group
                    .claims()
                    .filter(|claim| claim.description != description)
                    .cloned()
                    .collect(),
            );
        }

        // A known finding is verified only after the claims that may repeat it.
        let awaited: HashSet<usize> = self
            .pending
            .iter()
            .filter_map(|group| Some(self.best_match(&group.lead)?.0))
            .collect();
        let mut tasks = Vec::new();
        for (index, known) in self.known.iter_mut().enumerate() {
            let is_due = known.needs_verification(self.options.skips_verification)
                && !known.is_hidden
                && !known.was_sent;
            if is_due && !awaited.contains(&index) {
                known.was_sent = true;
                tasks.push(Task {
                    finding: known.finding.clone(),
                    neighbours: Vec::new(),
                    earlier_grade: known.earlier_grade(),
                    origin: Origin::Known(index),
                });
            }
        }
        // A claim waits until other tasks on its lines are done, so that it is not compared with a rejected one.
        for group in mem::take(&mut self.pending) {
            if tasks
                .iter()
                .any(|asked| overlap(&asked.finding, &group.lead))
            {
                self.pending.push(group);
                continue;
            }
            let neighbours = self
                .in_file_of(&group.lead)
                .filter(|(_, known)| known.is_neighbour_of(&group.lead))
                .map(|(_, known)| &known.finding);
            let matched = self.best_match(&group.lead);
            tasks.push(Task {
                earlier_grade: matched.and_then(|(index, _)| self.known[index].earlier_grade()),
                neighbours: neighbours.cloned().collect(),
                finding: group.lead,
                origin: Origin::Claim(group.others),
            });
        }
        tasks
    }

    /// Marks a finding as a duplicate if its line was rewritten and another finding there has the same description.
    ///
    /// This happens when jobs overlap on two commits: they quote different lines for one defect, so it gets two ids.
    pub fn mark_duplicates(&mut self) {
        let is_open = |known: &Known| {
            known.finding.is_open() && !known.is_rejected() && !known.finding.follows_check()
        };
        let has_moved = |known: &Known| known.observed.code == CodeChange::Gone;
        for index in 0..self.known.len() {
            let moved = &self.known[index];
            if !is_open(moved) || !has_moved(moved) || moved.finding.tracking.quote_gone {
                continue;
            }
            let original = self.in_file_of(&moved.finding).find(|(_, other)| {
                is_open(other)
                    && !has_moved(other)
                    && overlap(&other.finding, &moved.finding)
                    && other.finding.description == moved.finding.description
                    && other.finding.category == moved.finding.category
                    && other.covers(&moved.finding)
            });
            self.known[index].duplicate_of = original.map(|(_, other)| other.finding.id.clone());
        }
    }

    /// Records the result of a task.
    pub fn apply_result(&mut self, task: Task, result: TaskResult) {
        match task.origin {
            Origin::Known(index) => self.apply_to_known(index, result),
            Origin::Claim(others) => self.apply_to_claim(
                Group {
                    lead: task.finding,
                    others,
                },
                result,
            ),
        }
    }

    fn apply_to_known(&mut self, index: usize, result: TaskResult) {
        let known = &mut self.known[index];
        let confirmation = match result {
            TaskResult::Confirmed(confirmation) => confirmation,
            TaskResult::Rejected(why) => {
                known.observed.ruling = Ruling::Rejected(why);
                return;
            }
            TaskResult::Failed => return,
        };
        let before = known.finding.clone();
        confirmation.apply_to(&mut known.finding);
        known.observed.ruling = Ruling::Confirmed;
        match (&confirmation.place, before.tracking.quote_gone) {
            (Some(_), true) => {
                let moved = u32::from(!is_near(&before, &known.finding));
                known.finding.tracking.moves = before.tracking.moves.saturating_add(moved);
            }
            (Some(_), false) => known.observed.reported_again = true,
            (None, true) => {
                known.observed.ruling = Ruling::Rejected("Its code is gone.".to_owned())
            }
            (None, false) => {}
        }
        self.index_by_file(index);
    }

    fn apply_to_claim(&mut self, mut group: Group, result: TaskResult) {
        let matched = self.best_match(&group.lead);
        let repeated = matched.filter(|(index, likeness)| {
            *likeness == Likeness::Same && self.known[*index].covers_once_graded(&group.lead)
        });
        match (result, repeated) {
            (TaskResult::Confirmed(confirmation), _) => {
                confirmation.apply_to(&mut group.lead);
                let ungraded = self.take_ungraded_claims(&mut group);
                if confirmation.place.is_some() {
                    group.lead.status = Status::Open;
                }
                let index = self.same_defect(&group.lead, &confirmation.same_as);
                self.accept(group, index);
                self.add_claims(ungraded);
            }
            // An earlier review confirmed this defect and it was reported again, so one rejection does not close it.
            (TaskResult::Rejected(_), Some((index, _))) => self.repeat(index, group),
            (TaskResult::Rejected(why), None) => {
                let Group {
                    mut lead,
                    mut others,
                } = group;
                let description = lead.description.clone();
                others
                    .extract_if(.., |other| other.description == description)
                    .for_each(|other| lead.add_sources(&other));
                self.discarded.push(Discarded {
                    claim: lead,
                    reason: DiscardReason::Rejected(why),
                });
                self.add_claims(others);
            }
            (TaskResult::Failed, _) => {
                let index = matched.map(|(index, _)| index);
                if index.is_some()
                    || group
                        .others
                        .iter()
                        .any(|other| other.description != group.lead.description)
                {
                    self.unresolved
                        .extend(group.claims().map(|claim| claim.file.clone()));
                }
                if index.is_none_or(|index| !self.known[index].finding.is_open()) {
                    self.accept(group, index);
                }
            }
        }
    }

    /// Removes and returns the claims that need their own verification because the lead was graded too low to block.
    ///
    /// These are the claims with a different description that could still block.
    fn take_ungraded_claims(&self, group: &mut Group) -> Vec<Finding> {
        let Group { lead, others } = group;
        let settings = self.options.settings;
        let is_ungraded = |other: &mut Finding| {
            lead.severity < settings.blocking.severity
                && other.description != lead.description
                && may_block(other, settings)
        };
        others.extract_if(.., is_ungraded).collect()
    }

    /// Returns whether the group has an issue in a blocking category while the known finding's category does not block.
    fn adds_blocking_category(&self, index: usize, group: &Group) -> bool {
        let settings = self.options.settings;
        group
            .claims()
            .any(|claim| is_issue_in_blocking_category(claim, settings))
            && !is_in_blocking_category(&self.known[index].finding, settings)
    }

    fn finding_of(&self, group: Group) -> Finding {
        group.into_finding(|it| is_in_blocking_category(it, self.options.settings))
    }

    /// Merges the group into the known finding at `index`. If only one of their categories blocks, that one is kept.
    fn update(&mut self, index: usize, group: Group) {
        let report = self.finding_of(group);
        let settings = self.options.settings;
        let known = &mut self.known[index];
        let blocking = [&known.finding, &report]
            .into_iter()
            .find(|it| is_issue_in_blocking_category(it, settings));
        let category = blocking.map(|it| it.category.clone());
        known.update(report);
        if let Some(category) =
            category.filter(|_| !is_issue_in_blocking_category(&known.finding, settings))
        {
            known.finding.category = category;
        }
    }

    /// Returns the index of the known finding that a confirmed claim repeats.
    ///
    /// `same_as` is verification's answer. The descriptions are compared only where that answer does not decide.
    fn same_defect(&self, claim: &Finding, same_as: &str) -> Option<usize> {
        let named = self
            .in_file_of(claim)
            .find(|(_, known)| known.finding.id == same_as && overlap(&known.finding, claim));
        let by_wording = self.best_match(claim).filter(|(index, likeness)| {
            let known = &self.known[*index];
            let was_shown = known.is_neighbour_of(claim) && !is_verbatim(&known.finding, claim);
            let is_doubtful =
                *likeness == Likeness::Probable && known.finding.status.is_closed_by_person();
            !(was_shown && same_as == "new" || is_doubtful)
        });
        named
            .map(|(index, _)| index)
            .or(by_wording.map(|(index, _)| index))
    }

    /// Groups the claims. Each group is then merged into a known finding, queued for verification, accepted as a new
    /// finding or discarded.
    pub fn add_claims(&mut self, claims: Vec<Finding>) {
        for mut group in group(claims) {
            let lead = &group.lead;
            // An exemption covers only the category that it names.
            let matched = self.best_match(lead).filter(|(index, _)| {
                !matches!(lead.status, Status::Exempt(_))
                    || self.known[*index].finding.category == lead.category
            });
            let index = matched.map(|(index, _)| index);
            let is_check = lead.only_checks_found();
            if let Status::Exempt(reason) = &lead.status
                && let Some(index) = index
            {
                self.known[index].exemption = Some(reason.clone());
            } else if let Some((index, Likeness::Same)) = matched
                && self.is_plain_repeat(index, &group)
            {
                self.repeat(index, group);
            } else if lead.verification != Verification::Unverified
                || lead.status.is_closed()
                || !self.options.has_model
            {
                self.accept(group, index);
            } else if self.options.skips_verification && !is_check {
                group.lead.verification = Verification::Waived;
                self.accept(group, index);
            } else if is_check
                && (self.options.is_finished)(&lead.file)
                && index.is_none_or(|index| self.known[index].finding.status.is_closed())
            {
                let reason = DiscardReason::Rejected(
                    "An earlier review of the same edit did not keep it.".to_owned(),
                );
                self.discarded.push(Discarded {
                    claim: group.lead,
                    reason,
                });
                self.add_claims(group.others);
            } else {
                self.pending.push(group);
            }
        }
    }

    /// Returns whether the group adds nothing to the known finding at `index`, and needs no verification to show that.
    fn is_plain_repeat(&self, index: usize, group: &Group) -> bool {
        let known = &self.known[index];
        let lead = &group.lead;
        let is_covered = if lead.only_checks_found() {
            known.covers_once_graded(lead)
        } else {
            known.covers(lead)
        };
        is_covered
            && !self.adds_blocking_category(index, group)
            && (is_verbatim(&known.finding, lead) || !known.is_neighbour_of(lead))
    }

    /// Records that the group reports the known finding at `index` again and adds nothing to it.
    fn repeat(&mut self, index: usize, group: Group) {
        let known = &mut self.known[index];
        if known.finding.status.dismissal().is_none() {
            group
                .claims()
                .for_each(|claim| known.finding.add_sources(claim));
        }
        // An uncertain check reports the same pattern in every review, so its report is no new evidence.
        let is_evidence = |claim: &Finding| {
            claim.is_open()
                && claim.label >= known.finding.label
                && (claim.verification == Verification::Certain || !claim.only_checks_found())
        };
        known.observed.reported_again |= group.claims().any(is_evidence);
        self.repeats.push((index, group));
    }

    /// Accepts a group that was not rejected, as a report of the known finding at `index` or as a new finding.
    fn accept(&mut self, group: Group, index: Option<usize>) {
        let lead = &group.lead;
        match index.map(|index| (index, &self.known[index])) {
            Some((index, known))
                if known.covers(lead) && !self.adds_blocking_category(index, &group) =>
            {
                if lead.verification == Verification::Confirmed
                    && lead.is_open()
                    && known.finding.is_open()
                    && known.observed.code != CodeChange::Gone
                    && lead.label >= known.finding.label
                {
                    self.update(index, group);
                } else {
                    self.repeat(index, group);
                }
            }
            Some((index, known))
                if known.finding.status.dismissal().is_none() && lead.is_open() =>
            {
                self.update(index, group);
            }
            _ => {
                let mut finding = self.finding_of(group);
                while self.ids.contains(&finding.id) {
                    finding.id = finding.next_id();
                }
                let exemption = match &finding.status {
                    Status::Exempt(reason) => Some(reason.clone()),
                    _ => None,
                };
                self.add(Known {
                    finding,
                    exemption,
                    is_new: true,
                    ..Known::default()
                });
            }
        }
    }

    /// Returns the index of the known finding that is most likely the same defect, and how certain that is.
    fn best_match(&self, claim: &Finding) -> Option<(usize, Likeness)> {
        let compare = |known: &Known| match likeness(&known.finding, claim) {
            // Verification has just moved the known finding to these lines.
            Likeness::Different
                if known.observed.code == CodeChange::Gone
                    && known.was_sent
                    && known.observed.ruling == Ruling::Confirmed
                    && known.finding.tracking.moves > 0
                    && known.finding.category == claim.category
                    && overlap(&known.finding, claim) =>
            {
                Likeness::Probable
            }
            // Each report of a check is a separate finding.
            _ if claim.only_checks_found()
                && known.observed.code == CodeChange::Gone
                && known.observed.reported_again
                && !overlap(&known.finding, claim) =>
            {
                Likeness::Different
            }
            // Both come from the same agent in this review, and grouping decided that they differ.
            Likeness::Probable
                if known.is_new
                    && known
                        .finding
                        .found_by
                        .iter()
                        .any(|source| claim.found_by.contains(source)) =>
            {
                Likeness::Different
            }
            likeness => likeness,
        };
        let compared = self
            .in_file_of(claim)
            .map(|(index, known)| (index, compare(known), known));
        let matches = compared.filter(|(_, likeness, _)| *likeness != Likeness::Different);
        let best = matches.max_by_key(|(_, likeness, known)| {
            (
                *likeness,
                known.covers(claim),
                known.observed.code != CodeChange::Gone,
                known.finding.is_open(),
            )
        });
        best.map(|(index, likeness, _)| (index, likeness))
    }
}

/// Returns whether a finding is an issue in a category that blocks.
fn is_issue_in_blocking_category(finding: &Finding, settings: &Settings) -> bool {
    finding.label == Label::Issue && is_in_blocking_category(finding, settings)
}

/// Returns whether the two have the same description, or one of them comes from a check. Verification then does not
/// have to compare them.
fn is_verbatim(known: &Finding, claim: &Finding) -> bool {
    known.description == claim.description
        || known.tracking.claim == claim.tracking.claim
        || known.follows_check()
        || claim.only_checks_found()
}
