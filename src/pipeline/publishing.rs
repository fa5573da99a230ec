//! The publish phase of a job. It calls no model, and takes no result on trust.

use chrono::Utc;

use super::{
    PipelineError, Result, Situation,
    ci::{Finished, Job, Prepared},
    verdict::Judged,
};
use crate::{
    config::Settings,
    forge::StatusState,
    policy::{Admission, OutcomeLabel},
    publish::{self, Applied, Publication},
    record::{Gap, GapKind, LabelAction, Review, ledger::LedgerEntry},
    render,
    trigger::EventKind,
};

impl Job<'_> {
    pub(super) async fn check_and_publish(
        &self,
        situation: &Situation,
        prepared: &Prepared,
        review: Review,
    ) -> Result<Finished> {
        let (project, pull) = (self.hosted.forge.project(), &situation.shown.pull);
        let expected = format!("{project}#{} at {}", pull.number, pull.head.short());
        let is_for_this_pull = review.repo.as_ref().is_some_and(|repo| repo.eq_ignore_ascii_case(project))
            && review.pr_number == Some(pull.number);
        let is_for_a_head = match (&review.head_sha, prepared) {
            (Some(commit), Ok(subject)) if *commit != pull.head => self.hosted.was_a_head(commit, subject).await?,
            _ => true,
        };
        if !is_for_this_pull || !is_for_a_head {
            let number = review.pr_number.map(|number| format!("#{number}")).unwrap_or_default();
            let commit = review.head_sha.as_ref().map(|commit| format!(" at {}", commit.short())).unwrap_or_default();
            let found = format!("{}{number}{commit}", review.repo.as_deref().unwrap_or("a local change"));
            return Err(PipelineError::WrongResult { found, expected });
        }
        let review = match prepared {
            Err(gap) => situation.failure(gap.clone()),
            // A skip is the rules' to give, not the result's.
            Ok(subject)
                if review.skipped.is_some() && matches!(self.admission(situation, subject), Admission::Review(_)) =>
            {
                situation.failure(Gap::new(GapKind::NoOutput, "The review phase skipped a change that needs a review."))
            }
            Ok(_) => self.with_known_labels(review).await,
        };
        Ok(self.publish(situation, prepared, Some(review)).await)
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
    pub(super) async fn publish(&self, situation: &Situation, prepared: &Prepared, review: Option<Review>) -> Finished {
        let (settings, pull, now) = (self.settings(prepared), &situation.shown.pull, Utc::now());
        let is_stale = review.as_ref().is_some_and(|review| {
            review.head_sha.as_ref().is_some_and(|head| *head != pull.head)
                || !review.imported
                    && !review.coverage.is_empty()
                    && prepared.as_ref().is_ok_and(|subject| subject.basis != review.basis)
        });
        if is_stale && prepared.as_ref().is_ok_and(|subject| situation.is_current(subject)) {
            return Finished::skipping("a newer review was published meanwhile");
        }
        let waited = self.event.pushed_at.and_then(|pushed| u64::try_from((now - pushed).num_seconds()).ok());
        let (judge, reviewed) = (self.judge(situation, prepared.as_ref().ok(), &settings), review.is_some());
        let Judged { mut publication, mut review, is_new } = match review {
            Some(review) => judge.result(review, matches!(self.event.kind, EventKind::Reopened), now, waited),
            None => judge.state_alone(now),
        };
        if review.head_sha.as_ref().is_some_and(|head| *head != pull.head) && reviewed {
            // The new head's status is for the job that reviews it.
            publication.outcome.status = None;
        }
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
            ..Finished::default()
        };
        let invites_a_merge = publication.outcome.label == Some(OutcomeLabel::ReadyForMerge) && is_new;
        match self.apply(publication, situation).await {
            Ok(applied) => finished.comment_url = applied.comment_url,
            Err(error) => {
                self.retract(situation, prepared, "The review could not be published").await;
                (finished.status, finished.error) = (Some(StatusState::Error), Some(error));
            }
        }
        // A label belongs to no commit, so a push during those last writes would inherit it.
        if invites_a_merge && self.hosted.forge.pull(pull.number).await.is_ok_and(|latest| latest.head != pull.head) {
            self.withdraw_after_push().await;
        }
        finished
    }

    async fn withdraw_after_push(&self) {
        match Situation::fetch(self.hosted, self.event, None).await {
            Ok(now) if now.looks_reviewed() => {}
            Ok(now) => self.apply_or_warn(self.judge(&now, None, &Settings::default()).undecided(None, ""), &now).await,
            Err(error) => tracing::warn!("{error}"),
        }
    }

    /// As far as the forge lets us: no approval, no label, and an error for a status.
    pub(super) async fn retract(&self, before: &Situation, prepared: &Prepared, why: &str) {
        let now = Situation::fetch(self.hosted, self.event, Some(&before.voices)).await.ok();
        let situation = now.as_ref().filter(|now| now.shown.pull.head == before.shown.pull.head).unwrap_or(before);
        let publication =
            self.judge(situation, None, &self.settings(prepared)).undecided(Some(StatusState::Error), why);
        self.apply_or_warn(publication, situation).await;
    }

    pub(super) async fn apply(&self, publication: Publication, situation: &Situation) -> Result<Applied> {
        let applied = publish::apply(&*self.hosted.forge, publication, situation.shown.clone()).await?;
        applied.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(applied)
    }

    pub(super) async fn apply_or_warn(&self, publication: Publication, situation: &Situation) {
        if let Err(error) = self.apply(publication, situation).await {
            tracing::warn!("{error}");
        }
    }
}
