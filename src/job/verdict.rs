//! Decides the verdict from a job's inputs, and describes what the forge should show. Pure.

use super::{Finished, Inputs, due::why_waiting, types::ONLY_PUBLISH, withdraw::status_only};
use crate::{
    digest::short_digest,
    forge::{Event, StatusState},
    policy::{
        self, Admission, Basis, Conclusion, Facts, OtherChecks, Outcome, OutcomeLabel, Outdated,
        Report, SharedHead,
    },
    publish::{Publication, Summary},
    record::{self, LabelAction, Tally},
    render::{self, Links, PullContext},
    snapshot::ForgeView,
    state::{JobResult, Posted, Review, State},
    target::ReviewTarget,
};

impl Inputs {
    /// Decides the verdict with `policy::decide`, and returns it with its review.
    pub(super) fn report(
        &self,
        shared_heads: Vec<SharedHead>,
        other_checks: OtherChecks,
    ) -> Report {
        let state = &self.state;
        let view = &self.snapshot.view;
        let basis = self.basis();
        let mut review = match &basis {
            Basis::Reviewed(review) => (*review).clone(),
            // Keep the last review's revision, so that the comment names the commit that its findings are about.
            Basis::OutOfDate(..) => Review {
                revision: state
                    .review
                    .as_ref()
                    .map_or(&self.revision, |last| &last.revision)
                    .clone(),
                ..Review::default()
            },
            Basis::Skipped(_) | Basis::Failed(_) => Review {
                revision: self.revision.clone(),
                mode: self.settings.mode,
                ..Review::default()
            },
        };
        review.findings.clone_from(&state.findings);
        let facts = Facts {
            findings: &state.findings,
            other_checks,
            requires_our_approval: view.conversation.requires_our_approval && view.bot.votes(),
            draft: view.pull.draft,
            overflowed: state.overflowed || view.codec().overflows(state),
            decisions: self.snapshot.commands.clearances(state),
            shared_heads,
            reopened_despite: state.closed_for.clone(),
            ..self
                .target
                .as_ref()
                .map(ReviewTarget::facts)
                .unwrap_or_default()
        };
        let verdict = policy::decide(basis, &facts, &self.settings);
        Report {
            pull: Some((view.project.clone(), view.pull.number)),
            review,
            verdict,
        }
    }

    /// Returns what the verdict is based on: a current review, a skip, a failure, or the lack of a current review.
    fn basis(&self) -> Basis<'_> {
        if let Some(review) = self.state.review_of(&self.revision) {
            return Basis::Reviewed(review);
        }
        if let Admission::Skip(why) = self.admission()
            && self.waiting.is_none()
        {
            return Basis::Skipped(why);
        }
        if let Some(failure) = self.failure().or(self
            .target
            .as_ref()
            .err()
            .filter(|_| self.waiting.is_none()))
        {
            return Basis::Failed(failure.gap.clone());
        }
        let now = &self.revision;
        let what = match self.state.review.as_ref().map(|last| &last.revision) {
            None => Outdated::NotReviewed,
            Some(last) if last.diff.head != now.diff.head => Outdated::NewCommit,
            Some(last) if last.diff != now.diff => Outdated::Target,
            Some(last) if last.rules != now.rules => Outdated::Rules,
            Some(_) => Outdated::Intent,
        };
        Basis::OutOfDate(what, self.waiting)
    }

    /// Returns what the forge should show for a report.
    pub(super) fn publication(&self, report: &Report, event: &Event) -> Publication {
        let view = &self.snapshot.view;
        let verdict = &report.verdict;
        let mut outcome = Outcome::of(verdict);
        outcome.status = self.status_to_set(report);
        // Do not add `ready-for-merge` if pushes to the fork start no job that could remove it again.
        let could_not_be_removed = view.pull.fork
            && !event.follows_fork_pushes
            && !view.has_label(OutcomeLabel::ReadyForMerge.name());
        outcome
            .label
            .take_if(|label| *label == OutcomeLabel::ReadyForMerge && could_not_be_removed);

        let shown = verdict
            .shown
            .iter()
            .map(|finding| &finding.id)
            .collect::<Vec<_>>();
        // The digest of this text is stored in the state. It uses `Debug`, so renaming a variant or a field of these
        // types changes the digest, and the sticky comment is then rewritten.
        let displayed = format!(
            "{:?}",
            (
                &verdict.reasons,
                shown,
                &verdict.blocking,
                &verdict.cleared_by,
                verdict.shared_head,
                verdict.advisory
            )
        ) + &render::approval_note(verdict, str::to_owned).unwrap_or_default();
        let posted = Posted {
            head: view.pull.head.clone(),
            request: self.revision.pull_key(),
            action: verdict.action(),
            status: verdict.own_status(),
            digest: Some(short_digest([displayed])),
        };
        let state = &self.state;
        let has_state_to_store = state.review.is_some()
            || state.failure.is_some()
            || !state.findings.is_empty()
            || !state.handled.is_empty()
            || !state.answers.is_empty()
            || verdict.required_approval.is_some();
        let has_current_review = state.review_of(&self.revision).is_some();
        // Apply a review's labels only once, because the forge may not tell us that a person removed one.
        let labels = report
            .review
            .label_actions
            .iter()
            .filter(|_| !state.published)
            .flat_map(|labels| &labels.actions);
        let pull = self.pull_context();
        let status_description = render::status_description(report, &pull);
        let summary =
            (has_state_to_store || view.our_stickies().next().is_some()).then(|| Summary {
                state: State {
                    posted: Some(posted),
                    ..state.clone()
                },
                report: report.clone(),
                pull,
                postponed_answers: Vec::new(),
                change: self
                    .target
                    .as_ref()
                    .ok()
                    .filter(|_| has_current_review)
                    .map(|target| target.change.clone()),
                labels: labels
                    .filter(|(LabelAction::Add(name) | LabelAction::Remove(name))| {
                        policy::may_choose_label(name, &self.settings)
                    })
                    .cloned()
                    .collect(),
            });
        Publication {
            outcome,
            status_description,
            summary,
        }
    }

    /// Returns what rendering needs to know about the pull request, besides the report.
    fn pull_context(&self) -> PullContext {
        let pull = &self.snapshot.view.pull;
        let review = self.state.review.as_ref();
        PullContext {
            url: pull.url.clone(),
            job_name: self.snapshot.view.bot.name.clone(),
            links: review
                .map(|review| Links::new(&pull.url, review, self.snapshot.view.dialect))
                .unwrap_or_default(),
            author: pull.author.login.clone(),
            author_role: self.snapshot.commands.role(&pull.author),
            author_may_clear: self.settings.author_may_clear,
            replies: self.settings.allows_replies(),
            has_fullsend: self.has_fullsend(),
            approval_refused: false,
        }
    }

    /// Returns a publication with a status that is not a verdict. If there is an override, its green status is kept.
    pub(super) fn status_unless_overridden(
        &self,
        status: StatusState,
        description: &str,
        view: &ForgeView,
    ) -> Publication {
        let mut publication = status_only(status, description, self.settings.advisory, view);
        publication
            .outcome
            .status
            .take_if(|_| self.state.overridden.is_some());
        publication
    }

    /// Returns the commit status to set for a report, or `None` to leave the status as it is.
    fn status_to_set(&self, report: &Report) -> Option<StatusState> {
        let view = &self.snapshot.view;
        let verdict = &report.verdict;
        let existing = view.our_status();
        let is_under_review = view.is_under_review() && self.commit != view.pull.head;
        match verdict.status() {
            StatusState::Success => Some(StatusState::Success),
            // Any other status would block the pipeline, which an advisory review must not do. An existing success
            // cannot be removed, so it is set again with the correct description.
            _ if verdict.advisory && view.dialect.status_is_job => existing
                .map(|status| status.state)
                .filter(|state| *state == StatusState::Success),
            // The head's own job will set the status. Until then, a missing or pending status blocks the merge.
            _ if verdict.conclusion == Conclusion::OutOfDate
                && (existing.is_none() || is_under_review) =>
            {
                None
            }
            status => Some(status),
        }
    }

    /// Stores the report and the job's own result in `finished`.
    pub(super) fn finish(&self, mut report: Report, finished: &mut Finished) {
        let is_out_of_date = report.verdict.conclusion == Conclusion::OutOfDate;
        finished.reviewed = self.result.is_some();
        finished.gaps = match &self.result {
            Some(JobResult::Reviewed(own)) => {
                report.review = Review {
                    findings: report.review.findings,
                    ..(**own).clone()
                };
                own.gaps.clone()
            }
            Some(JobResult::Failed(failure)) => vec![failure.gap.clone()],
            None => {
                carry_over(&mut report.review);
                let unloaded = self
                    .target
                    .as_ref()
                    .err()
                    .filter(|_| report.verdict.cleared_by.is_none());
                Vec::from_iter(unloaded.map(|failure| failure.gap.clone()))
            }
        };
        // If the pull request changed during the review, the gaps must not fail this job.
        finished.gaps.retain(|_| !is_out_of_date);
        let waiting = self
            .waiting
            .filter(|_| is_out_of_date && self.result.is_none())
            .map(why_waiting);
        finished.skipped = report.verdict.skipped().or(waiting).map(str::to_owned);
        finished.pull_context = self.pull_context();
        finished.report = Some(report);
    }

    /// Returns the report of the review phase. It has no ledger entries, because the publish phase writes those.
    pub(super) fn finish_unpublished(&self) -> Finished {
        let mut finished = Finished::default();
        let report = self.report(Vec::new(), OtherChecks::AsReviewed);
        if self.result.is_none() && report.verdict.conclusion == Conclusion::OutOfDate {
            return Finished::skipping(self.waiting.map_or(ONLY_PUBLISH, why_waiting));
        }
        self.finish(report, &mut finished);
        finished
    }
}

/// Marks the findings and the read files of a stored review as carried over, for a job that reviewed nothing itself.
fn carry_over(review: &mut Review) {
    review
        .findings
        .iter_mut()
        .for_each(|finding| finding.carried = true);
    if review.coverage.len() == review.tally.total() {
        let read = review
            .coverage
            .iter_mut()
            .filter(|file| file.outcome == record::Outcome::Read);
        read.for_each(|file| file.outcome = record::Outcome::Carried);
        review.tally = Tally::of(&review.coverage);
    }
}
