//! From a result, or from the state alone, to what the forge should show. The policy is applied again here. Pure.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use itertools::Itertools;

use super::{Situation, Subject};
use crate::{
    config::Settings,
    forge::{Dialect, PullState, StatusState},
    policy::{self, Outcome, Standing},
    publish::{Publication, Report},
    record::{Action, Gap, GapKind, LabelAction, Review, State, Tally},
    render,
};

const OUT_OF_DATE: &str =
    "The target, the rules or the intent changed. Comment `/fs-review` if no review follows";

pub struct Judge<'a> {
    pub situation: &'a Situation,
    /// Missing when the change or its rules could not be had.
    pub subject: Option<&'a Subject>,
    pub settings: &'a Settings,
    pub dialect: Dialect,
}

pub struct Judged {
    pub publication: Publication,
    pub review: Review,
    /// The forge has not seen this review before.
    pub is_new: bool,
}

impl Judge<'_> {
    /// While a review runs, or instead of one: an old approval and label go.
    pub fn undecided(&self, status: Option<StatusState>, description: &str) -> Publication {
        let state = self.situation.obeyed(None, self.settings);
        let outcome = Outcome::undecided(status, self.standing(&state));
        let status_description = if state.overridden.is_some() {
            let report = self.report(state);
            render::status_description(report.review(), &report.extras())
        } else {
            format!(
                "{}{description}",
                if self.settings.advisory {
                    "[advisory] "
                } else {
                    ""
                }
            )
        };
        Publication {
            dialect: self.dialect,
            outcome,
            status_description,
            report: None,
        }
    }

    pub fn result(
        &self,
        mut review: Review,
        reopened: bool,
        now: DateTime<Utc>,
        waited: Option<u64>,
    ) -> Judged {
        let situation = self.situation;
        self.distrust(&mut review);
        let mut state = situation.obeyed(Some(&review), self.settings);
        state.by_agent = situation.is_by_agent(self.settings);
        policy::judge(&mut review, self.settings, &state.dismissals, false);
        if review.skipped.is_some() || review.has_gap(GapKind::DailyLimit) {
            // What a person ordered is recorded all the same, or every later poll would find it unhandled.
            let recorded = (review.skipped.is_none() && situation.voices.has_orders())
                .then(|| self.earlier(state.clone()));
            let mut judged = self.status_only(State { review, ..state });
            judged.publication.report = recorded;
            return judged;
        }
        let is_new = situation.succeed(&mut state, review.clone(), now, waited);
        policy::judge(
            &mut review,
            self.settings,
            &state.dismissals,
            situation.shown.pull.draft,
        );
        Judged {
            review,
            ..self.conclude(state, is_new, reopened)
        }
    }

    /// No model is needed for what people say.
    pub fn state_alone(&self, now: DateTime<Utc>) -> Judged {
        let situation = self.situation;
        let state = situation.obeyed(None, self.settings);
        if state.review.version == 0 {
            let unreviewed = situation.failure(Gap::new(
                GapKind::NoOutput,
                "This commit has not been reviewed.",
            ));
            let mut judged = self.result(unreviewed, false, now, None);
            judged
                .publication
                .outcome
                .status
                .take_if(|_| state.overridden.is_none());
            judged
                .publication
                .report
                .iter_mut()
                .for_each(|report| report.state.placeholder = true);
            return judged;
        }
        if self
            .subject
            .is_some_and(|subject| situation.is_current(subject))
        {
            return self.conclude(state, false, false);
        }
        // The review of what is there now is another job's. This one only records what was said.
        let (status, why) = match self.subject {
            Some(Subject {
                intent_gap: None, ..
            }) => (StatusState::Pending, OUT_OF_DATE),
            _ => (
                StatusState::Error,
                "Cannot tell whether the verdict still holds. Run the job again",
            ),
        };
        let is_green = situation
            .shown
            .our_status()
            .is_some_and(|status| status.state == StatusState::Success);
        let has_a_verdict = state.review.head_sha.as_ref() == Some(&situation.shown.pull.head)
            && (state.review.complete || is_green);
        let mut publication = self.undecided(has_a_verdict.then_some(status), why);
        let report = self.earlier(state);
        let review = report.review().clone();
        publication.report = Some(report);
        Judged {
            publication,
            review,
            is_new: false,
        }
    }

    /// The stored review, which is no longer of what is there, and so is shown as no approval.
    fn earlier(&self, mut state: State) -> Report {
        policy::judge(&mut state.review, self.settings, &state.dismissals, true);
        self.report(state)
    }

    /// A result is only a claim: what it is of, and what it covers, is checked against git.
    fn distrust(&self, review: &mut Review) {
        let Some(subject) = self.subject.filter(|_| review.skipped.is_none()) else {
            return;
        };
        if review.imported {
            review.basis = subject.basis.clone();
            review.head_sha = review.head_sha.take().or(subject.head.clone());
        }
        if !review.imported
            && (review.head_sha != subject.head || self.situation.is_current(subject))
        {
            self.situation.carry_forgotten(review, &subject.rules);
        }
        self.situation.keep_unmet(review);
        let read_nothing = !review.gaps.is_empty() && review.coverage.is_empty();
        if review.head_sha != subject.head {
            let (old, new) = (
                review.head_sha.as_ref().map_or("", |id| id.short()),
                self.situation.shown.pull.head.short(),
            );
            let message = format!(
                "The head moved from {old} to {new} during this review. That commit gets its own."
            );
            review.gaps.insert(0, Gap::new(GapKind::Stale, message));
        } else if review.basis != subject.basis && !read_nothing {
            let message = "The target, the rules or the intent changed during this review. Comment `/fs-review` for another.";
            review.gaps.insert(
                0,
                subject
                    .intent_gap
                    .clone()
                    .unwrap_or(Gap::new(GapKind::Stale, message)),
            );
        } else if !review.imported && !read_nothing {
            review.tally = Tally::of(&review.coverage);
            review.gaps.extend(
                subject
                    .intent_gap
                    .clone()
                    .filter(|_| !review.has_gap(GapKind::Context)),
            );
            let covered: HashSet<&str> = review
                .coverage
                .iter()
                .map(|file| file.path.as_str())
                .collect();
            if let Some(file) = subject
                .change
                .files
                .iter()
                .find(|file| !covered.contains(file.path.as_str()))
            {
                review.gaps.push(Gap::new(
                    GapKind::Failure,
                    format!("The result does not account for `{}`.", file.path),
                ));
            }
        }
        review.gaps = review
            .gaps
            .drain(..)
            .unique_by(|gap| gap.message.clone())
            .collect();
        policy::add_own_findings(review, &subject.protected_paths());
    }

    fn conclude(&self, mut state: State, is_new: bool, reopened: bool) -> Judged {
        let (situation, pull) = (self.situation, &self.situation.shown.pull);
        let floor = state.overflowed.then_some(state.review.action);
        policy::judge(
            &mut state.review,
            self.settings,
            &state.dismissals,
            pull.draft,
        );
        state.review.action = state.review.action.max(floor.unwrap_or(Action::Approve));
        let awaits_a_person = state.review.action == Action::Comment;
        state.approved_by = situation
            .voices
            .approver(&state)
            .filter(|_| awaits_a_person)
            .map(str::to_owned);

        let mut outcome = Outcome::of(&state.review, self.standing(&state));
        if pull.state == PullState::Open && was_reopened(&mut state, &situation.state, reopened) {
            outcome.close = false;
        }
        let is_of_head = !state.review.has_gap(GapKind::Stale)
            && (state.review.imported || state.review.tally.total() > 0);
        // A person may take a contextual label off again, so each review offers its own only once.
        let labels = state
            .review
            .label_actions
            .iter()
            .filter(|_| is_of_head && (is_new || !situation.state.published));
        let labels = labels
            .flat_map(|labels| &labels.actions)
            .filter(|action| is_contextual(action))
            .cloned()
            .collect();
        let change = self
            .subject
            .filter(|_| is_of_head)
            .map(|subject| subject.change.clone());
        let report = Report {
            change,
            labels,
            supersedes: is_new,
            ..self.report(state)
        };
        let status_description = render::status_description(report.review(), &report.extras());
        let review = report.review().clone();
        Judged {
            publication: Publication {
                dialect: self.dialect,
                outcome,
                status_description,
                report: Some(report),
            },
            review,
            is_new,
        }
    }

    fn status_only(&self, state: State) -> Judged {
        let outcome = Outcome::of(&state.review, self.standing(&state));
        let report = self.report(state);
        let status_description = render::status_description(report.review(), &report.extras());
        let publication = Publication {
            dialect: self.dialect,
            outcome,
            status_description,
            report: None,
        };
        Judged {
            publication,
            is_new: report.review().skipped.is_none(),
            review: report.state.review,
        }
    }

    fn standing(&self, state: &State) -> Standing<'_> {
        Standing {
            settings: self.settings,
            dialect: self.dialect,
            overridden: state.overridden.is_some(),
            approved_by_a_person: state.approved_by.is_some(),
        }
    }

    fn report(&self, state: State) -> Report {
        Report {
            state,
            advisory: self.settings.advisory,
            change: None,
            supersedes: false,
            labels: Vec::new(),
        }
    }
}

/// Whether a person has reopened the pull request after we closed it for every finding that rejects it now.
fn was_reopened(state: &mut State, before: &State, reopened_event: bool) -> bool {
    let grounds = |review: &Review| {
        let rejecting = review
            .findings
            .iter()
            .filter(|finding| review.imported || finding.unrepairable);
        rejecting
            .filter(|_| review.action == Action::Reject)
            .map(|finding| finding.id.clone())
            .collect_vec()
    };
    // Closing is part of publishing, so a published rejection of an open pull request was undone by someone.
    if before.published || reopened_event {
        state.closed_for = state
            .closed_for
            .drain(..)
            .chain(grounds(&before.review))
            .unique()
            .collect();
    }
    grounds(&state.review)
        .iter()
        .all(|id| state.closed_for.contains(id))
}

fn is_contextual(action: &LabelAction) -> bool {
    let (LabelAction::Add(name) | LabelAction::Remove(name)) = action;
    !policy::is_control_label(name)
}
