//! The publish phase of a job. It calls no model, and takes no result on trust.

use chrono::{DateTime, Utc};

use super::{
    PipelineError, Result, Situation, Subject,
    ci::{Finished, Job, Prepared, REVIEWING},
    verdict::Judged,
};
use crate::{
    config::Settings,
    forge::{Pull, Status, StatusState},
    git::Oid,
    policy::{Admission, OutcomeLabel},
    publish::{self, Applied, Publication},
    record::{Gap, GapKind, LabelAction, Review, ledger::LedgerEntry},
    render,
    trigger::EventKind,
};

impl Job<'_> {
    /// A result from another process, if it is one of this pull request.
    pub(super) async fn checked(
        &self,
        situation: &Situation,
        prepared: &Prepared,
        review: Review,
    ) -> Result<Review> {
        let (project, pull) = (self.hosted.forge.project(), &situation.shown.pull);
        let expected = format!("{project}#{} at {}", pull.number, pull.head.short());
        let is_for_this_pull = review
            .repo
            .as_ref()
            .is_some_and(|repo| repo.eq_ignore_ascii_case(project))
            && review.pr_number == Some(pull.number);
        let is_for_a_head = match (&review.head_sha, prepared) {
            (Some(commit), Ok(subject)) if *commit != pull.head => {
                self.hosted.was_a_head(commit, subject).await?
            }
            _ => true,
        };
        if !is_for_this_pull || !is_for_a_head {
            let number = review
                .pr_number
                .map(|number| format!("#{number}"))
                .unwrap_or_default();
            let commit = review
                .head_sha
                .as_ref()
                .map(|commit| format!(" at {}", commit.short()))
                .unwrap_or_default();
            let found = format!(
                "{}{number}{commit}",
                review.repo.as_deref().unwrap_or("a local change")
            );
            return Err(PipelineError::WrongResult { found, expected });
        }
        Ok(self.with_known_labels(review).await)
    }

    /// Adding a label would create it, and only those that the repository has may be added.
    async fn with_known_labels(&self, mut review: Review) -> Review {
        if let Some(labels) = &mut review.label_actions {
            let known = self.hosted.forge.labels().await.unwrap_or_default();
            labels.actions.retain(|action| match action {
                LabelAction::Add(name) => known.iter().any(|label| label.name == *name),
                LabelAction::Remove(_) => true,
            });
        }
        review
    }

    /// Without a review, the verdict is worked out again from the state.
    pub(super) async fn publish(
        &self,
        before: &Situation,
        prepared: &Prepared,
        review: Option<Review>,
    ) -> Finished {
        // Anything may have happened while git or the model worked, another job's publishing too.
        let now = match before.fetch_again(self.hosted, self.event).await {
            Ok(now) => now,
            Err(error) => {
                self.retract(before, prepared, "The review could not be published")
                    .await;
                return Finished {
                    error: Some(error),
                    ..self.unpublished(before, prepared, review)
                };
            }
        };
        let reviewed_head = review.as_ref().and_then(|review| review.head_sha.as_ref());
        if let Some(head) =
            reviewed_head.filter(|head| now.is_over() || **head != now.shown.pull.head)
        {
            self.leave_nothing_pending(head).await;
        }
        let skipping = |reason: &str, review| Finished {
            skipped: Some(reason.into()),
            reviewed: false,
            ..self.unpublished(before, prepared, review)
        };
        if now.is_over() {
            return skipping("the pull request was closed meanwhile", review);
        }
        let afresh = match is_same_request(&before.shown.pull, &now.shown.pull) {
            true => None,
            false => Some(self.prepare(&now).await),
        };
        let prepared = afresh.as_ref().unwrap_or(prepared);
        let review = match (review, prepared) {
            (None, _) => None,
            (Some(review), Ok(subject))
                if subject.has_outgrown(&review) && now.is_current(subject) =>
            {
                return skipping("a newer review was published meanwhile", Some(review));
            }
            (Some(review), Ok(subject))
                if review.skipped.is_some() && subject.is_past_head_of(&review) =>
            {
                return skipping("a commit was pushed meanwhile", Some(review));
            }
            (Some(review), Ok(subject)) => Some(self.without_unfounded_skip(&now, subject, review)),
            // Without the change and its rules, nothing in the result can be checked.
            (Some(review), Err(gap)) => Some(Review {
                usage: review.usage,
                ..now.failure(gap.clone())
            }),
        };
        self.post(&now, prepared, review).await
    }

    /// A skip is the rules' to give, not the result's.
    fn without_unfounded_skip(
        &self,
        situation: &Situation,
        subject: &Subject,
        review: Review,
    ) -> Review {
        if review.skipped.is_some()
            && matches!(self.admission(situation, subject), Admission::Review(_))
        {
            return situation.failure(Gap::new(
                GapKind::NoOutput,
                "A change that needs a review was skipped.",
            ));
        }
        review
    }

    /// No other job will come for a commit that is no longer the head of an open pull request.
    async fn leave_nothing_pending(&self, commit: &Oid) {
        let (forge, name) = (
            &self.hosted.forge,
            self.hosted.operator.speaker.status_name(),
        );
        let is_ours = |status: &Status| status.name == name && status.state == StatusState::Pending;
        let Some(begun) = forge
            .statuses(commit)
            .await
            .unwrap_or_default()
            .into_iter()
            .find(is_ours)
        else {
            return;
        };
        let Some(prefix) = begun.description.strip_suffix(REVIEWING) else {
            return;
        };
        let description =
            format!("{prefix}The pull request changed before this review was published");
        let status = Status {
            state: StatusState::Error,
            description,
            ..begun
        };
        if let Err(error) = publish::ensure_status(&**forge, commit, &status).await {
            tracing::warn!("{error}");
        }
    }

    async fn post(
        &self,
        situation: &Situation,
        prepared: &Prepared,
        review: Option<Review>,
    ) -> Finished {
        let pushed_at = if review.is_some() {
            self.pushed_at(situation).await
        } else {
            None
        };
        let (settings, pull, now) = (self.settings(prepared), &situation.shown.pull, Utc::now());
        // The forge's clock may be ahead of ours.
        let waited = pushed_at.map(|pushed| (now - pushed).num_seconds().max(0).unsigned_abs());
        let (judge, reviewed) = (
            self.judge(situation, prepared.as_ref().ok(), &settings),
            review.is_some(),
        );
        let Judged {
            mut publication,
            mut review,
            is_new,
        } = match review {
            Some(review) => judge.result(
                review,
                matches!(self.event.kind, EventKind::Reopened),
                now,
                waited,
            ),
            None => judge.state_alone(now),
        };
        if review
            .head_sha
            .as_ref()
            .is_some_and(|head| *head != pull.head)
            && reviewed
        {
            // The new head's status is for the job that reviews it.
            publication.outcome.status = None;
        }
        let is_overridden = publication
            .report
            .as_ref()
            .is_some_and(|report| report.state.overridden.is_some());
        let unknown = prepared
            .as_ref()
            .map_or_else(Some, |subject| subject.intent_gap.as_ref());
        review.body = match &publication.report {
            Some(report) => render::markdown(report.review(), &report.extras()),
            None => render::markdown(&review, &render::Extras::default()),
        };
        let mut finished = Finished {
            skipped: review.skipped.clone(),
            status: publication.outcome.status,
            ledger: (is_new && reviewed).then(|| LedgerEntry::of(&review, now, waited)),
            review: Some(review),
            reviewed,
            error: unknown
                .filter(|_| !reviewed && !is_overridden)
                .map(|gap| PipelineError::Unsettled(gap.message.clone())),
            ..Finished::default()
        };
        let invites_a_merge =
            publication.outcome.label == Some(OutcomeLabel::ReadyForMerge) && is_new;
        match self.apply(publication, situation).await {
            Ok(applied) => {
                finished.status.take_if(|_| applied.status_refused);
                finished.comment_url = applied.comment_url;
            }
            Err(error) => {
                finished.status = self
                    .retract(situation, prepared, "The review could not be published")
                    .await;
                finished.error = Some(error);
            }
        }
        // A label belongs to no commit, so a push during those last writes would inherit it.
        if invites_a_merge
            && self
                .hosted
                .forge
                .pull(pull.number)
                .await
                .is_ok_and(|latest| latest.head != pull.head)
        {
            self.withdraw_after_push(situation).await;
        }
        finished
    }

    /// When the push was that started this review. Where no event tells, the forge is asked about a new head.
    async fn pushed_at(&self, situation: &Situation) -> Option<DateTime<Utc>> {
        let pull = &situation.shown.pull;
        let is_new_head = situation.state.review.head_sha.as_ref() != Some(&pull.head);
        if matches!(self.event.kind, EventKind::Swept)
            && is_new_head
            && situation.voices.review_asked_by().is_none()
        {
            return self
                .hosted
                .forge
                .head_pushed_at(pull)
                .await
                .ok()?
                .map(|push| push.at);
        }
        self.event.pushed_at
    }

    async fn withdraw_after_push(&self, before: &Situation) {
        match before.fetch_again(self.hosted, self.event).await {
            Ok(now) if now.looks_reviewed() => {}
            Ok(now) => {
                self.apply_or_warn(
                    self.judge(&now, None, &Settings::default())
                        .undecided(None, ""),
                    &now,
                )
                .await
            }
            Err(error) => tracing::warn!("{error}"),
        }
    }

    /// As far as the forge lets us: no approval, no label, and an error for a status. Gives the status that it set.
    pub(super) async fn retract(
        &self,
        before: &Situation,
        prepared: &Prepared,
        why: &str,
    ) -> Option<StatusState> {
        let now = before.fetch_again(self.hosted, self.event).await.ok();
        let situation = now
            .as_ref()
            .filter(|now| now.shown.pull.head == before.shown.pull.head)
            .unwrap_or(before);
        let publication = self
            .judge(situation, None, &self.settings(prepared))
            .undecided(Some(StatusState::Error), why);
        let status = publication.outcome.status;
        let applied = self
            .apply(publication, situation)
            .await
            .inspect_err(|error| tracing::warn!("{error}"))
            .ok()?;
        status.filter(|_| !applied.status_refused)
    }

    pub(super) async fn apply(
        &self,
        publication: Publication,
        situation: &Situation,
    ) -> Result<Applied> {
        let applied =
            publish::apply(&*self.hosted.forge, publication, situation.shown.clone()).await?;
        applied
            .warnings
            .iter()
            .for_each(|warning| tracing::warn!("{warning}"));
        Ok(applied)
    }

    pub(super) async fn apply_or_warn(&self, publication: Publication, situation: &Situation) {
        if let Err(error) = self.apply(publication, situation).await {
            tracing::warn!("{error}");
        }
    }
}

/// Whether all that the forge knows of a verdict's basis is the same.
fn is_same_request(one: &Pull, other: &Pull) -> bool {
    (&one.head, &one.target, &one.title, &one.description)
        == (&other.head, &other.target, &other.title, &other.description)
}
