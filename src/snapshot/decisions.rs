//! Applies people's commands and approvals to the state. Pure.

use std::collections::HashSet;

use chrono::{DateTime, Utc};

use itertools::Itertools;

use super::{
    Commands,
    command_comment::{CommandComment, Topic},
    markers,
};
use crate::{
    command::Command,
    config::Settings,
    findings::{Dismissal, Evidence, Finding, Status, next_status},
    forge::{Pull, PushTime, Role},
    policy::{Clearance, withholds_approval},
    render::answers::{self, Refusal},
    state::{Diff, Override, State},
};

/// The number of handled comments whose ids the state keeps.
const HANDLED_KEPT: usize = 500;

/// A command that was applied. The strings are ids of findings.
#[derive(PartialEq)]
enum Done {
    Dismissed(String),
    Reopened(String),
    Overridden,
}

/// The name of a command, and whether it was applied or refused.
type Outcome<'a> = (&'a str, Result<Done, Refusal>);

impl Commands {
    /// Applies dismissals, reopenings and overrides to the state, and adds the answers to them.
    ///
    /// It also voids approvals and overrides that were given for another diff. A valid `/fs-review` is left for the job
    /// that reviews.
    pub fn apply(&self, state: &mut State, pull: &Pull, diff: &Diff, settings: &Settings) {
        let reviewed = state
            .review
            .as_ref()
            .map(|review| review.revision.diff.clone());
        let saw_diff =
            |at: Option<DateTime<Utc>>| self.came_after_diff(at, diff, reviewed.as_ref());
        let is_new_head = reviewed.as_ref().is_some_and(|last| last.head != diff.head);
        let void = self.approvals.iter().filter(|approval| {
            !saw_diff(approval.submitted) || self.came_before_push(approval.submitted, is_new_head)
        });
        state
            .void_approvals
            .extend(void.map(|approval| approval.id));

        let requests: HashSet<u64> = self.all_requests().map(|comment| comment.id).collect();
        for it in self
            .decisions()
            .map(|(it, _)| it)
            .unique_by(|it| it.comment.id)
        {
            let id = it.comment.id;
            // A comment with `/fs-review` stays unhandled until the review has run. Its other commands must not be
            // applied a second time until then.
            let awaits_review = requests.contains(&id);
            let was_applied =
                awaits_review && it.answered.contains(&Topic::Decision) && !self.state_is_lost;
            if was_applied || state.handled.contains(&id) {
                continue;
            }
            let seen = saw_diff(Some(it.comment.created)).then_some(diff);
            let outcomes = self.apply_comment(it, state, pull, seen, settings);
            if !outcomes.is_empty() && !awaits_review {
                state.handled.insert(id);
            }
            if it.is_ours_to_answer || !self.state_is_lost {
                add_answer(state, it, &outcomes, pull);
            }
        }
        while state.handled.len() > HANDLED_KEPT {
            state.handled.pop_first();
        }
        state.overridden.take_if(|given| !given.diff.is_same(diff));
    }

    /// Applies or refuses the permitted decisions in one comment.
    ///
    /// `seen` is the current diff, or `None` if the comment was written about an earlier diff of the same head.
    fn apply_comment<'a>(
        &self,
        it: &'a CommandComment,
        state: &mut State,
        pull: &Pull,
        seen: Option<&Diff>,
        settings: &Settings,
    ) -> Vec<Outcome<'a>> {
        let by = &it.comment.author;
        let abilities = self.abilities(by, pull, settings);
        let apply_command = |command: &'a Command| {
            let outcome = match (command, self.is_about_head(it)) {
                (Command::Dismiss { id, reason }, _) => {
                    let dismissal = Dismissal {
                        by: by.login.clone(),
                        reason: reason.clone(),
                    };
                    dismiss(
                        state,
                        id.as_deref(),
                        dismissal,
                        abilities.is_teammate,
                        settings,
                    )
                }
                (Command::Reopen { id }, _) => reopen(state, id.as_deref()),
                (_, Some(false)) => Err(Refusal::PushedSince),
                (Command::Override { reason }, Some(true)) => match seen {
                    _ if reason.is_empty() => Err(Refusal::NoReason),
                    _ if !abilities.is_teammate => Err(Refusal::NeedsTeammate),
                    None => Err(Refusal::Retargeted),
                    Some(diff) => {
                        state.overridden = Some(Override {
                            diff: diff.clone(),
                            by: by.login.clone(),
                            reason: reason.clone(),
                        });
                        Ok(Done::Overridden)
                    }
                },
                _ => return None,
            };
            Some((command.name(), outcome))
        };
        it.commands
            .iter()
            .filter(|command| command.is_decision() && abilities.role >= command.role())
            .filter_map(apply_command)
            .collect()
    }

    /// Returns whether an approval was given before the push of the head for which the forge reports it.
    ///
    /// Times are whole seconds. In a tie, the approval counts for the commit that was last reviewed.
    fn came_before_push(&self, at: Option<DateTime<Utc>>, is_new_head: bool) -> bool {
        let pushed = match self.pushed {
            Some(PushTime { at, exact: true }) => Some(at),
            estimate => estimate.map(|it| it.at).max(self.pushed_by_event),
        };
        at.zip(pushed)
            .is_some_and(|(at, pushed)| at < pushed || at == pushed && is_new_head)
    }

    /// Returns whether a decision made at time `at` was about `diff`, and not about an earlier diff of the same head.
    fn came_after_diff(
        &self,
        at: Option<DateTime<Utc>>,
        diff: &Diff,
        reviewed: Option<&Diff>,
    ) -> bool {
        let reviewed = reviewed.filter(|reviewed| reviewed.head == diff.head);
        let times = at.zip(self.retargeted);
        match reviewed {
            Some(reviewed) if reviewed.is_same(diff) => {
                times.is_none_or(|(at, retargeted)| at >= retargeted)
            }
            // The target's history was rewritten, and the forge does not say when.
            Some(reviewed) if reviewed.target == diff.target => false,
            Some(_) => times.is_some_and(|(at, retargeted)| at > retargeted),
            None => self
                .retargeted
                .is_none_or(|retargeted| at > Some(retargeted)),
        }
    }

    /// Marks the review requests as handled, and answers them. Unless they are refused, they grant a new budget.
    pub fn answer_requests(&self, state: &mut State, refusal: Option<Refusal>) {
        if refusal.is_none() {
            state.spending.grant = state.spending.grant.max(self.grant(state));
        }
        let text = match &refusal {
            Some(refusal) => answers::refusals([("review", refusal.clone())]).concat(),
            None => answers::REVIEWED.to_owned(),
        };
        for it in self.review_requests().filter(|it| it.is_ours_to_answer) {
            state.handled.insert(it.comment.id);
            it.add_answer(state, Topic::Review, text.clone(), refusal.is_none());
        }
    }

    /// Returns whether a person other than the author has approved the head.
    pub fn has_approvals(&self) -> bool {
        !self.approvals.is_empty()
    }

    /// Returns the override and the teammate's approval that are valid for the current diff. Call `apply` first.
    pub fn clearances(&self, state: &State) -> Vec<Clearance> {
        let overridden = state.overridden.clone().map(|given| Clearance::Override {
            by: given.by,
            reason: given.reason,
        });
        let mut valid = self
            .approvals
            .iter()
            .filter(|approval| !state.void_approvals.contains(&approval.id));
        let approval = valid.find(|it| it.is_official || self.role(&it.author) >= Role::Write);
        overridden
            .into_iter()
            .chain(approval.map(|it| Clearance::Approval {
                by: it.author.login.clone(),
            }))
            .collect()
    }
}

/// Adds one answer for all the decisions in a comment.
fn add_answer(state: &mut State, it: &CommandComment, outcomes: &[Outcome], pull: &Pull) {
    let done = outcomes
        .iter()
        .filter_map(|(_, outcome)| outcome.as_ref().ok())
        .collect_vec();
    let findings_that_are = |wanted: fn(String) -> Done| {
        let findings = state.findings.iter();
        findings
            .filter(|it| done.contains(&&wanted(it.id.clone())))
            .collect_vec()
    };
    let dismissed = findings_that_are(Done::Dismissed);
    let reopened = findings_that_are(Done::Reopened);
    let refused = outcomes
        .iter()
        .filter_map(|(name, outcome)| Some((*name, outcome.as_ref().err()?.clone())));
    let paragraphs = [
        (!dismissed.is_empty()).then(|| answers::dismissed(&dismissed, &pull.author.login)),
        (!reopened.is_empty()).then(|| answers::reopened(&reopened)),
        done.contains(&&Done::Overridden)
            .then(|| answers::OVERRIDDEN.to_owned()),
    ];
    let mut text = paragraphs
        .into_iter()
        .flatten()
        .chain(answers::refusals(refused))
        .join("\n\n");
    // In the finding's own thread, the answer also serves as the status reply, so it gets that marker.
    if let Some(own) = dismissed
        .iter()
        .chain(&reopened)
        .find(|own| it.finding.as_ref() == Some(&own.id))
    {
        text = format!("{}\n{text}", markers::status(own));
    }
    it.add_answer(state, Topic::Decision, text, !done.is_empty());
}

fn find<'a>(findings: &'a mut [Finding], id: Option<&str>) -> Result<&'a mut Finding, Refusal> {
    let id = id.ok_or(Refusal::NoId)?;
    let found = findings.iter_mut().find(|finding| finding.id == id);
    found.ok_or_else(|| Refusal::UnknownId(id.to_owned()))
}

/// Dismisses a finding. If it is already dismissed, a teammate's reason replaces the earlier one.
fn dismiss(
    state: &mut State,
    id: Option<&str>,
    dismissal: Dismissal,
    is_teammate: bool,
    settings: &Settings,
) -> Result<Done, Refusal> {
    let finding = find(&mut state.findings, id)?;
    let id = finding.id.clone();
    match &mut finding.status {
        Status::Dismissed(earlier) => {
            if is_teammate && !dismissal.reason.is_empty() && *earlier != dismissal {
                *earlier = dismissal;
                finding.tracking.version = finding.tracking.version.saturating_add(1);
            }
            return Ok(Done::Dismissed(id));
        }
        // `Fixed(None)` is recovered from a closed thread, which does not say if the finding was fixed or dismissed.
        Status::Open | Status::Unlocated | Status::Rebutted(_) | Status::Fixed(None) => {}
        _ => return Err(Refusal::NotOpen(id)),
    }
    if !finding.may_be_dismissed() {
        return Err(Refusal::NeedsApproval(id));
    }
    if !is_teammate && withholds_approval(finding, settings) {
        return Err(Refusal::NeedsTeammate);
    }
    finding.status = next_status(&finding.status, &Evidence::Dismissed(dismissal));
    Ok(Done::Dismissed(id))
}

/// Reopens a finding that was dismissed, or withdrawn after an argument.
fn reopen(state: &mut State, id: Option<&str>) -> Result<Done, Refusal> {
    let finding = find(&mut state.findings, id)?;
    if finding.status.is_closed_by_person() {
        finding.reverse(&Evidence::Reopened);
    }
    match finding.status {
        // This also matches if another job has already applied this comment.
        Status::Open if finding.tracking.reopened => Ok(Done::Reopened(finding.id.clone())),
        _ => Err(Refusal::NotDismissed(finding.id.clone())),
    }
}
