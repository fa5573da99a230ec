//! Decides whether a pull request is due for a review. Events and polls use the same rules.

use super::may_block;
use crate::{
    config::Settings,
    state::{Review, Revision, State},
};

/// The number of times that polls try a review that keeps failing.
pub const MAX_TRIES: u32 = 3;

/// What a job does next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NextStep {
    /// Publish the verdict that follows from the state and from people's decisions. No review runs.
    Publish,
    /// Run a review, and then publish.
    Review(Scope),
    /// A review is due, but the daily limit is reached.
    Wait,
    /// The last review used up the commit's budget. It is published as incomplete until a person grants a new budget.
    OutOfBudget,
}

/// How much of the change a review reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    /// Only the parts that no earlier review has read.
    Changes,
    /// The whole change, because a person asked for a review.
    Everything,
}

/// The kind of event that started the job.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Cause {
    /// A push, an edit, or a job that was run again.
    #[default]
    Change,
    /// A person's command or approval.
    Decision,
    Poll,
}

/// A person's `/fs-review` of the head, by that person's permission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Request {
    ByTriager,
    /// The person has write permission, so the daily limit does not apply.
    ByWriter,
}

/// The reason why a pull request is not reviewed until a person asks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Waiting {
    Draft,
    /// The author lacks triage permission.
    Outsider,
}

/// The facts from which `next_step` decides.
#[derive(Clone)]
pub struct Due<'a> {
    pub state: &'a State,
    pub settings: &'a Settings,
    /// The current revision. If the change could not be loaded, it has only the parts that the forge provides.
    pub revision: &'a Revision,
    /// A digest of the edits to source files, or `None` if the change could not be loaded.
    pub edits: Option<String>,
    pub cause: Cause,
    /// The `/fs-review` that this job has to answer, if any.
    pub request: Option<Request>,
    pub waiting: Option<Waiting>,
    /// Whether the pull request shows signs of an earlier review, even if its state is lost.
    pub was_reviewed: bool,
    /// Whether the repository's rules skip the pull request, or this job may not start a review.
    pub skipped: bool,
    /// Whether the review mode calls a model. Mode `checks` does not.
    pub needs_model: bool,
    pub has_model: bool,
    pub past_daily_limit: bool,
    /// Whether the reviews of this head have spent all of its budget.
    pub budget_is_used_up: bool,
    /// Whether a separate comment says that polls gave up on this head. They post it if they cannot save the state.
    pub given_up: bool,
}

/// Decides whether to review, to wait, or only to publish.
///
/// A person's request takes priority over the reasons to skip. The daily limit is applied last.
pub fn next_step(due: &Due) -> NextStep {
    let ran_out = due
        .state
        .review_of(due.revision)
        .is_some_and(Review::ran_out);
    let scope = match due.request {
        // Continue the last review. Starting over would spend the new budget on the same files again.
        Some(_) if ran_out => Scope::Changes,
        Some(_) => Scope::Everything,
        None if due.waiting.is_some() || due.skipped || !needs_review(due) => {
            return NextStep::Publish;
        }
        None if ran_out && due.budget_is_used_up => return NextStep::OutOfBudget,
        // Even with no budget left, this runs the checks, keeps the earlier results, and lists the unread files.
        None => Scope::Changes,
    };
    let needs_no_model_call = !due.needs_model || scope == Scope::Changes && was_read(due);
    if due.past_daily_limit && !needs_no_model_call && due.request != Some(Request::ByWriter) {
        NextStep::Wait
    } else {
        NextStep::Review(scope)
    }
}

/// Returns whether a review is needed although no person asked for one.
///
/// A change or a poll also retries an incomplete review. A person's decision only updates one that is out of date.
fn needs_review(due: &Due) -> bool {
    let state = due.state;
    let current = state.review_of(due.revision);
    let is_finished = |review: &Review| {
        review.is_complete() && (review.imported.is_none() || due.cause == Cause::Decision)
    };
    let is_out_of_date =
        current.is_none_or(|review| review.is_complete() && has_unchecked_finding(due));
    let is_unfinished = is_out_of_date || !current.is_some_and(is_finished);
    match due.cause {
        Cause::Change => is_unfinished,
        _ if state.overridden.is_some() => false,
        Cause::Decision => {
            due.was_reviewed && is_out_of_date && (due.has_model || !due.needs_model)
        }
        Cause::Poll => {
            is_unfinished && !due.given_up && state.failed_tries(due.revision) < MAX_TRIES
        }
    }
}

/// Returns whether an open finding has not been checked at this revision, or still needs verification.
///
/// This happens when an overlapping job adds a finding that the review of this revision did not see.
fn has_unchecked_finding(due: &Due) -> bool {
    let key = due.revision.key();
    let mut open = due
        .state
        .findings
        .iter()
        .filter(|it| !it.status.is_closed() && !it.is_imported());
    open.any(|it| {
        it.tracking.checked != key
            || due.needs_model && may_block(it, due.settings) && it.is_open() && it.is_unverified()
    })
}

/// Returns whether a complete review has read the same edits under the same rules and intent, as after a rebase.
fn was_read(due: &Due) -> bool {
    due.state.review.as_ref().is_some_and(|last| {
        let same_task = last.revision.rules == due.revision.rules
            && last.revision.has_same_intent(due.revision);
        last.is_complete() && Some(&last.edits) == due.edits.as_ref() && same_task
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{
        Cause::*,
        NextStep::{OutOfBudget, Publish, Wait},
        *,
    };
    use crate::{
        findings::Finding,
        record::{Gap, GapKind},
        state::{Diff, Override},
    };

    const CHANGES: NextStep = NextStep::Review(Scope::Changes);
    const EVERYTHING: NextStep = NextStep::Review(Scope::Everything);

    /// Returns the next step for a situation. `facts` describes it with the phrases that `has` looks for below.
    fn step(cause: Cause, facts: &str) -> NextStep {
        let has = |word: &str| facts.contains(word);
        let mut revision = Revision::default();
        let gaps = [("incomplete", GapKind::Time), ("ran out", GapKind::Budget)];
        let review = Review {
            gaps: gaps
                .into_iter()
                .filter(|(words, _)| has(words))
                .map(|(_, kind)| Gap::new(kind, ""))
                .collect(),
            ..Review::default()
        };
        if has("pushed") || has("rebased") {
            revision.diff.head = "a".repeat(40).parse().ok();
        }
        if has("new rules") {
            revision.rules = "new".into();
        }
        let state = State {
            review: Some(review).filter(|_| !has("first")),
            findings: Vec::from_iter(has("unchecked").then(|| Finding {
                found_by: vec!["agent".into()],
                ..Finding::default()
            })),
            overridden: has("overridden").then(|| Override {
                diff: Diff::default(),
                by: String::new(),
                reason: String::new(),
            }),
            failed_tries: has("no tries left").then(|| (MAX_TRIES, revision.pull_key())),
            ..State::default()
        };
        let requests = [
            ("triager asks", Request::ByTriager),
            ("writer asks", Request::ByWriter),
        ];
        next_step(&Due {
            state: &state,
            settings: &Settings::default(),
            revision: &revision,
            edits: Some(if has("pushed") { "new" } else { "" }.into()),
            cause,
            request: requests
                .into_iter()
                .find(|(words, _)| has(words))
                .map(|(_, request)| request),
            waiting: has("draft").then_some(Waiting::Draft),
            was_reviewed: !has("first"),
            skipped: has("skipped"),
            needs_model: !has("checks only"),
            has_model: !has("no model"),
            past_daily_limit: has("limit"),
            budget_is_used_up: has("used up"),
            given_up: has("given up"),
        })
    }

    #[rstest]
    #[case("", [Publish, Publish, Publish])]
    #[case("first", [CHANGES, Publish, CHANGES])]
    #[case("pushed", [CHANGES, CHANGES, CHANGES])]
    #[case("new rules", [CHANGES, CHANGES, CHANGES])]
    #[case("unchecked", [CHANGES, CHANGES, CHANGES])]
    #[case("new rules, no model", [CHANGES, Publish, CHANGES])]
    #[case("incomplete", [CHANGES, Publish, CHANGES])]
    #[case("incomplete, no tries left", [CHANGES, Publish, Publish])]
    #[case("incomplete, overridden", [CHANGES, Publish, Publish])]
    #[case("ran out, used up", [OutOfBudget, Publish, OutOfBudget])]
    #[case("ran out", [CHANGES, Publish, CHANGES])]
    #[case("ran out, used up, new rules", [CHANGES; 3])]
    #[case("ran out, used up, triager asks", [CHANGES; 3])]
    #[case("ran out, used up, triager asks, limit", [Wait; 3])]
    #[case("incomplete, used up", [CHANGES, Publish, CHANGES])]
    #[case("used up", [Publish; 3])]
    #[case("pushed, given up", [CHANGES, CHANGES, Publish])]
    #[case("pushed, draft", [Publish; 3])]
    #[case("pushed, skipped", [Publish; 3])]
    #[case("pushed, limit", [Wait; 3])]
    #[case("new rules, limit", [Wait; 3])]
    #[case("limit", [Publish; 3])]
    #[case("rebased, limit", [CHANGES; 3])]
    #[case("pushed, limit, checks only", [CHANGES; 3])]
    #[case("triager asks, draft, skipped, no tries left", [EVERYTHING; 3])]
    #[case("triager asks, limit", [Wait; 3])]
    #[case("writer asks, limit", [EVERYTHING; 3])]
    fn the_next_step_depends_on_the_cause_and_the_state(
        #[case] facts: &str,
        #[case] expected: [NextStep; 3],
    ) {
        assert_eq!(
            [Change, Decision, Poll].map(|cause| step(cause, facts)),
            expected
        );
    }
}
