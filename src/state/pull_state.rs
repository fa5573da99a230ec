//! The state of a pull request, and how a job's result is added to it.

use std::{collections::BTreeSet, mem};

use chrono::{DateTime, TimeDelta, Utc};

use super::{Diff, Failure, Questions, Review, Revision, Spending};
use crate::{
    digest::digest,
    findings::{Finding, merge_findings},
    forge::StatusState,
    git::Oid,
    record::{Action, Answer, GapKind, OverrideRecord, Score},
};

const RUNS_KEPT: usize = 50;
const SCORES_KEPT: usize = 60;

/// What jobs remember about a pull request. It is stored in the sticky comment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// The latest review, without its findings and its usage.
    pub review: Option<Review>,
    /// The id of the latest review or failure.
    pub result: String,
    /// The findings of all reviews, in every status.
    pub findings: Vec<Finding>,
    /// Whether findings were lost because they did not fit in the comment.
    pub overflowed: bool,
    /// The failure that happened since the latest review, if any.
    pub failure: Option<Failure>,
    /// How many consecutive reviews were incomplete, and their `Revision::pull_key`.
    pub failed_tries: Option<(u32, String)>,
    pub spending: Spending,
    /// The last head that was allowed to be reviewed. Any later job may review that head again.
    pub admitted: Option<Oid>,
    /// Whether this is a coding agent's pull request. Once true, it stays true.
    pub by_agent: bool,
    pub overridden: Option<Override>,
    /// The latest overrides that have ended, oldest first.
    pub ended_overrides: Vec<OverrideRecord>,
    /// The ids of approvals that do not count: the forge reports them for the head, but they were given for another
    /// diff.
    pub void_approvals: BTreeSet<u64>,
    /// The ids of comments whose commands were run or refused.
    pub handled: BTreeSet<u64>,
    /// When the latest command or question that was handled was written.
    pub commanded_at: Option<DateTime<Utc>>,
    pub questions: Questions,
    /// The answers to comments that may not have been posted yet.
    pub answers: Vec<Answer>,
    /// The verdict that the comment shows.
    pub posted: Option<Posted>,
    /// Whether every step of publishing that verdict was completed.
    pub published: bool,
    /// Writes that the forge refused for the latest result. They are not tried again.
    pub refused_writes: BTreeSet<String>,
    /// The findings for which the pull request has been closed before.
    pub closed_for: BTreeSet<String>,
    /// The recent reviews and failures, oldest first.
    pub runs: Vec<Run>,
    pub scores: Vec<Score>,
}

/// A person's override of the verdict, which applies to one diff.
#[derive(Clone, Debug, PartialEq)]
pub struct Override {
    pub diff: Diff,
    pub by: String,
    pub reason: String,
}

/// The verdict that was last posted. It is stored for jobs that do not decide it again: those of a closed pull request,
/// and those of another pull request with the same head.
#[derive(Clone, Debug, PartialEq)]
pub struct Posted {
    pub head: Oid,
    /// The `Revision::pull_key` that the verdict is for.
    pub request: String,
    pub action: Action,
    pub status: StatusState,
    /// A digest of the verdict, or `None` in a state that was migrated from format 1.
    pub digest: Option<String>,
}

/// One review or failure, for the daily limit and for `stats`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    pub id: String,
    pub at: DateTime<Utc>,
    pub action: Action,
    /// Whether it counts toward the daily limit.
    pub counted: bool,
    pub push_to_status_seconds: Option<u64>,
}

impl State {
    /// Returns the latest review, if it is of this revision.
    pub fn review_of(&self, revision: &Revision) -> Option<&Review> {
        self.review
            .as_ref()
            .filter(|review| review.revision == *revision)
    }

    /// Returns whether the latest review has the same head, target and description as `now`. The rest of the revision
    /// is not compared, so this works before anything is fetched with git.
    pub fn looks_reviewed(&self, now: &Revision) -> bool {
        self.review
            .as_ref()
            .is_some_and(|review| review.revision.pull_key() == now.pull_key())
    }

    /// Returns how many consecutive reviews of `now` were incomplete.
    pub fn failed_tries(&self, now: &Revision) -> u32 {
        match &self.failed_tries {
            Some((tries, request)) if *request == now.pull_key() => *tries,
            _ => 0,
        }
    }

    pub fn reviews_today(&self, now: DateTime<Utc>) -> usize {
        self.runs.iter().filter(|run| run.counts_today(now)).count()
    }

    /// Adds an answer, unless there already is one with the same key.
    pub fn add_answer(&mut self, answer: Answer) {
        if self.answers.iter().all(|known| known.key != answer.key) {
            self.answers.push(answer);
        }
    }

    pub fn has_run(&self, id: &str) -> bool {
        self.runs.iter().any(|run| run.id == id)
    }

    /// Adds a review. Returns false if it only repeats what is already in the state.
    ///
    /// `run` gives the time and says whether the review may count toward the daily limit.
    pub fn add_review(&mut self, mut review: Review, run: Run) -> bool {
        let id = review.id();
        let is_own_and_complete = |it: &Review| it.is_complete() && it.imported.is_none();
        let repeats = review.usage.calls.is_empty()
            && is_own_and_complete(&review)
            && self
                .review_of(&review.revision)
                .is_some_and(is_own_and_complete);
        let is_new = !repeats && id != self.result;
        if is_new {
            self.combine_scores(review.scores(), u32::saturating_add);
        }
        merge_findings(
            &mut self.findings,
            mem::take(&mut review.findings),
            Some(&review.revision.key()),
        );
        if !repeats {
            if review.is_complete() {
                self.failed_tries = None;
            } else {
                self.count_failed_try(&review.revision.pull_key());
            }
            self.failure = None;
        }
        if is_new {
            self.add_run(Run {
                id,
                counted: run.counted && review.has_model_response(),
                ..run
            });
            self.review = Some(review.into_stored());
        }
        is_new
    }

    /// Adds a failure to review the revision `now`. Returns false if it is already in the state.
    ///
    /// A temporary failure does not affect an existing review of that revision. Any other makes it incomplete.
    pub fn add_failure(&mut self, failure: Failure, now: &Revision, run: Run) -> bool {
        let mut is_new = self.failure.as_ref() != Some(&failure);
        if !failure.is_temporary {
            self.count_failed_try(&failure.request);
            if let Some(review) = self
                .review
                .as_mut()
                .filter(|review| review.revision == *now)
            {
                is_new = !review.gaps.contains(&failure.gap);
                review.gaps.extend(is_new.then(|| failure.gap.clone()));
            }
        }
        if is_new && failure.gap.kind != GapKind::DailyLimit {
            let id =
                digest([&failure.request, &failure.gap.message, &self.result])[..16].to_owned();
            self.add_run(Run {
                id,
                counted: false,
                ..run
            });
        }
        self.failure = Some(failure);
        is_new
    }

    /// Counts one more incomplete review. The count starts again if the last one had another `pull_key`.
    fn count_failed_try(&mut self, pull_key: &str) {
        let before = self
            .failed_tries
            .take()
            .filter(|(_, failed)| failed == pull_key)
            .map_or(0, |(tries, _)| tries);
        self.failed_tries = Some((before.saturating_add(1), pull_key.to_owned()));
    }

    fn add_run(&mut self, run: Run) {
        self.result.clone_from(&run.id);
        self.published = false;
        self.refused_writes.clear();
        if !self.has_run(&run.id) {
            self.runs.push(run);
        }
        self.drop_old_runs();
    }

    /// Keeps the latest `RUNS_KEPT` runs, and any older ones that still count toward the daily limit.
    pub(super) fn drop_old_runs(&mut self) {
        self.runs.sort_by_key(|run| run.at);
        let Some(latest) = self.runs.last().map(|run| run.at) else {
            return;
        };
        let older = ..self.runs.len().saturating_sub(RUNS_KEPT);
        self.runs
            .extract_if(older, |run| !run.counts_today(latest))
            .for_each(drop);
    }

    /// Adds `scores`. If an agent already has a score for the same model and prompt, `combine` merges each count.
    pub(super) fn combine_scores(&mut self, scores: Vec<Score>, combine: fn(u32, u32) -> u32) {
        for new in scores {
            let same = |old: &&mut Score| {
                (&old.agent, &old.model, &old.prompt_version)
                    == (&new.agent, &new.model, &new.prompt_version)
            };
            let Some(old) = self.scores.iter_mut().find(same) else {
                self.scores.push(new);
                continue;
            };
            old.reviews = combine(old.reviews, new.reviews);
            old.valid = combine(old.valid, new.valid);
            old.invalid = combine(old.invalid, new.invalid);
            old.fixed = combine(old.fixed, new.fixed);
            old.dismissed = combine(old.dismissed, new.dismissed);
        }
        self.scores
            .drain(..self.scores.len().saturating_sub(SCORES_KEPT));
    }
}

impl Run {
    fn counts_today(&self, now: DateTime<Utc>) -> bool {
        self.counted && now - self.at < TimeDelta::days(1)
    }
}
