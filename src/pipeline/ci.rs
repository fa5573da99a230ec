//! A job on a pull request, in three phases: begin, review and publish. Each can be a process of its own.

use chrono::Utc;

use super::{Assessment, Hosted, PipelineError, Result, Situation, Subject, assess, verdict::Judge};
use crate::{
    config::Settings,
    forge::{CommentKind, PullState, StatusState},
    policy::{self, Admission, Applicant},
    record::{Gap, GapKind, Mode, Review, ledger::LedgerEntry},
    redact, render,
    review::Progress,
    trigger::{Decision, Event, EventKind},
};

pub enum Phase {
    All,
    Begin,
    Review,
    /// With the result of the review phase, or why there is none.
    Publish(std::result::Result<Box<Review>, String>),
}

#[derive(Default)]
pub struct Finished {
    /// Why nothing was reviewed.
    pub skipped: Option<String>,
    /// After the begin phase: a review phase has work to do.
    pub review_is_due: bool,
    pub review: Option<Review>,
    /// The review is this job's own, and not one that it only settled.
    pub reviewed: bool,
    pub status: Option<StatusState>,
    pub comment_url: Option<String>,
    pub ledger: Option<LedgerEntry>,
    /// Publishing failed. The review is still here, so that it is not lost.
    pub error: Option<PipelineError>,
}

impl Finished {
    pub fn skipping(reason: &str) -> Self {
        Self { skipped: Some(reason.to_owned()), ..Self::default() }
    }
}

pub struct Job<'a> {
    pub hosted: &'a Hosted,
    pub event: &'a Event,
    pub progress: &'a (dyn Fn(Progress) + Sync),
}

/// The subject, or what kept us from it. Either way the pull request gets a status.
pub(super) type Prepared = std::result::Result<Subject, Gap>;

impl Job<'_> {
    /// When `cancelled` completes, the job sets its status and ends.
    pub async fn run(
        &self,
        phase: Phase,
        situation: Situation,
        cancelled: impl Future<Output = ()>,
    ) -> Result<Finished> {
        let may_write = !matches!(phase, Phase::Review);
        let decision = situation.decide(self.event, self.hosted.operator.has_model_key);
        if let Decision::Skip(reason) = decision {
            if may_write {
                self.withdraw_unreviewed(&situation).await;
            }
            return Ok(Finished::skipping(reason));
        }
        if matches!(phase, Phase::All | Phase::Begin) {
            self.acknowledge(&situation).await;
        }
        if decision == Decision::Settle && matches!(phase, Phase::Begin | Phase::Review) {
            return Ok(Finished::skipping("this needs no review, only the publish phase"));
        }

        let prepared = self.prepare(&situation).await;
        let work = async {
            match phase {
                _ if decision == Decision::Settle => Ok(self.publish(&situation, &prepared, None).await),
                Phase::Begin => self
                    .begin(&situation, &prepared)
                    .await
                    .map(|()| Finished { review_is_due: true, ..Finished::default() }),
                Phase::Review => Ok(self.only_review(&situation, &prepared).await),
                Phase::Publish(result) => {
                    let review =
                        result.map_or_else(|why| situation.failure(Gap::new(GapKind::NoOutput, why)), |review| *review);
                    self.check_and_publish(&situation, &prepared, review).await
                }
                Phase::All => self.all_phases(&situation, &prepared).await,
            }
        };
        let error = tokio::select! {
            finished = work => return finished,
            () = cancelled => PipelineError::Cancelled,
        };
        if may_write {
            self.retract(&situation, &prepared, "The job was cancelled before it finished").await;
        }
        let review =
            self.judged_alone(&situation, &prepared, situation.failure(Gap::new(GapKind::Failure, error.to_string())));
        let ledger = Some(LedgerEntry::of(&review, Utc::now(), None));
        Ok(Finished { review: Some(review), reviewed: true, ledger, error: Some(error), ..Finished::default() })
    }

    /// Publishes a result that was made elsewhere.
    pub async fn publish_result(&self, situation: Situation, review: Review) -> Result<Finished> {
        if situation.shown.pull.state != PullState::Open && situation.state.published {
            return Ok(Finished::skipping("the pull request is closed"));
        }
        let prepared = self.prepare(&situation).await;
        self.check_and_publish(&situation, &prepared, review).await
    }

    async fn all_phases(&self, situation: &Situation, prepared: &Prepared) -> Result<Finished> {
        self.begin(situation, prepared).await?;
        let review = self.review(situation, prepared).await;
        // Anything may have happened while the model worked.
        let now = match Situation::fetch(self.hosted, self.event, Some(&situation.voices)).await {
            Ok(now) => now,
            Err(error) => {
                self.retract(situation, prepared, "The review could not be published").await;
                let review = self.judged_alone(situation, prepared, review);
                return Ok(Finished {
                    review: Some(review),
                    reviewed: true,
                    error: Some(error),
                    ..Finished::default()
                });
            }
        };
        let (before, after) = (&situation.shown.pull, &now.shown.pull);
        if after.state != PullState::Open {
            return Ok(Finished::skipping("the pull request was closed meanwhile"));
        }
        if (&before.head, &before.target, &before.title, &before.description)
            == (&after.head, &after.target, &after.title, &after.description)
        {
            return Ok(self.publish(&now, prepared, Some(review)).await);
        }
        Ok(self.publish(&now, &self.prepare(&now).await, Some(review)).await)
    }

    async fn prepare(&self, situation: &Situation) -> Prepared {
        self.hosted.subject(&situation.shown.pull).await.map_err(failure)
    }

    async fn acknowledge(&self, situation: &Situation) {
        for comment in situation.voices.accepted().filter(|comment| comment.kind != CommentKind::Review) {
            if let Err(error) = self.hosted.forge.acknowledge(&situation.shown.pull, comment).await {
                tracing::warn!("{error}");
            }
        }
    }

    /// A push that we do not review must not inherit the approval of the commit before it.
    async fn withdraw_unreviewed(&self, situation: &Situation) {
        let (shown, pull) = (&situation.shown, &situation.shown.pull);
        let is_about_the_change =
            matches!(self.event.kind, EventKind::Changed | EventKind::Reopened | EventKind::Swept);
        let can_write = !(pull.fork && self.event.restricted_for_forks) || self.hosted.operator.has_model_key;
        let was_ours = shown.sticky().is_some() && !situation.looks_reviewed();
        if pull.state == PullState::Open && is_about_the_change && can_write && was_ours {
            let publication = self.judge(situation, None, &Settings::default()).undecided(None, "");
            self.apply_or_warn(publication, situation).await;
        }
    }

    async fn begin(&self, situation: &Situation, prepared: &Prepared) -> Result<()> {
        let settled = prepared.as_ref().is_ok_and(|subject| {
            situation.is_settled(subject) || matches!(self.admission(situation, subject), Admission::Skip(_))
        });
        if settled || situation.is_past_daily_limit(self.hosted.operator.reviews_per_day, Utc::now()) {
            return Ok(());
        }
        let settings = self.settings(prepared);
        let publication = self.judge(situation, None, &settings).undecided(Some(StatusState::Pending), "Reviewing");
        self.apply(publication, situation).await.map(drop)
    }

    pub(super) fn admission(&self, situation: &Situation, subject: &Subject) -> Admission {
        let (pull, state, settings) = (&situation.shown.pull, &situation.state, &subject.rules.settings);
        let applicant = Applicant {
            pull,
            change: &subject.change,
            by_agent: state.by_agent || policy::is_by_agent(pull, settings),
            asked: situation.voices.review_asked_by().is_some() || situation.is_current(subject),
            touches_protected: !subject.protected_paths().is_empty(),
        };
        policy::admit(&applicant, settings)
    }

    async fn review(&self, situation: &Situation, prepared: &Prepared) -> Review {
        let subject = match prepared {
            Ok(subject) => subject,
            Err(gap) => return situation.failure(gap.clone()),
        };
        let (forge, operator) = (&self.hosted.forge, &self.hosted.operator);
        let mode = match self.admission(situation, subject) {
            Admission::Review(mode) => mode,
            Admission::Skip(reason) => {
                let (repo, pr_number) = (Some(forge.project().to_owned()), Some(self.event.number));
                return subject.stamp(Review { skipped: Some(reason), repo, pr_number, ..Review::default() });
            }
        };
        let limit = operator.reviews_per_day;
        if mode != Mode::Checks && !situation.is_settled(subject) && situation.is_past_daily_limit(limit, Utc::now()) {
            let message = format!(
                "Past the limit of {limit} reviews a day. `/fs-review` by a person with write permission gets one more."
            );
            return situation.failure(Gap::new(GapKind::DailyLimit, message));
        }
        let (hosted, memory) = (Some((forge, &situation.shown)), situation.memory(subject));
        let assessment = Assessment { subject, operator, mode, hosted, in_ci: true, memory, progress: self.progress };
        let mut review = assess(assessment).await.unwrap_or_else(|error| situation.failure(failure(error)));
        review.notes.extend(
            situation
                .untrusted
                .iter()
                .map(|why| format!("This is a full review. The stored state was not trusted: {why}.")),
        );
        review
    }

    async fn only_review(&self, situation: &Situation, prepared: &Prepared) -> Finished {
        let review = self.judged_alone(situation, prepared, self.review(situation, prepared).await);
        Finished { skipped: review.skipped.clone(), review: Some(review), reviewed: true, ..Finished::default() }
    }

    /// With its verdict and its text, for a review that is not published here.
    fn judged_alone(&self, situation: &Situation, prepared: &Prepared, mut review: Review) -> Review {
        let settings = self.settings(prepared);
        policy::judge(
            &mut review,
            &settings,
            &situation.obeyed(None, &settings).dismissals,
            situation.shown.pull.draft,
        );
        Review { body: render::markdown(&review, &render::Extras::default()), ..review }
    }

    pub(super) fn settings(&self, prepared: &Prepared) -> Settings {
        let advisory = self.hosted.operator.overrides.as_ref().is_ok_and(|overrides| overrides.advisory == Some(true));
        prepared
            .as_ref()
            .map_or_else(|_| Settings { advisory, ..Settings::default() }, |subject| subject.rules.settings.clone())
    }

    pub(super) fn judge<'a>(
        &self,
        situation: &'a Situation,
        subject: Option<&'a Subject>,
        settings: &'a Settings,
    ) -> Judge<'a> {
        Judge { situation, subject, settings, dialect: self.hosted.forge.dialect() }
    }
}

fn failure(error: PipelineError) -> Gap {
    Gap::new(GapKind::Failure, redact::mask(&error.to_string()))
}
