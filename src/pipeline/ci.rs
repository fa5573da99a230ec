//! A job on a pull request, in three phases: begin, review and publish. Each can be a process of its own.

use std::{cell::OnceCell, sync::OnceLock, time::Instant};

use chrono::Utc;

use super::{
    Assessment, Hosted, PipelineError, Result, Situation, Subject, assess, verdict::Judge,
};
use crate::{
    config::Settings,
    forge::{CommentKind, PullState, StatusState},
    model::Models,
    policy::{self, Admission, Applicant},
    publish,
    record::{Gap, GapKind, Mode, Review, Usage, ledger::LedgerEntry},
    redact, render,
    review::Progress,
    trigger::{Decision, Event, EventKind, poll::MAX_TRIES},
};

/// The status from the begin phase until there is a verdict.
pub(super) const REVIEWING: &str = "Reviewing";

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
        Self {
            skipped: Some(reason.to_owned()),
            ..Self::default()
        }
    }
}

pub struct Job<'a> {
    pub hosted: &'a Hosted,
    pub event: &'a Event,
    pub progress: &'a (dyn Fn(Progress) + Sync),
}

/// The subject, or what kept us from it. Either way the pull request gets a status.
pub(super) type Prepared = std::result::Result<Subject, Gap>;

/// For a job that cannot start: whatever it was to review must not keep the approval of what came before.
pub async fn withdraw_outdated(hosted: &Hosted, number: u64) -> Result<()> {
    let event = Event::new(number, EventKind::Changed);
    let situation = Situation::fetch(hosted, &event).await?;
    Job {
        hosted,
        event: &event,
        progress: &|_| {},
    }
    .withdraw_unreviewed(&situation)
    .await;
    Ok(())
}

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
            return Ok(Finished::skipping(
                "this needs no review, only the publish phase",
            ));
        }

        // Fetching a large repository can take longer than a runner waits after it cancels.
        let (kept, meter, started) = (OnceCell::new(), OnceLock::new(), Instant::now());
        let work = async {
            let prepared = self.prepare(&situation).await;
            let prepared = kept.get_or_init(|| prepared);
            // On GitLab any job may be the one that finds a command, and obeying it must not need a model.
            let only_obeys = matches!(phase, Phase::All)
                && situation.voices.accepted().next().is_some()
                && prepared
                    .as_ref()
                    .is_ok_and(|subject| situation.is_settled(subject));
            let is_overridden =
                matches!((&phase, &self.event.kind), (Phase::All, EventKind::Swept))
                    && situation.voices.review_asked_by().is_none()
                    && situation
                        .obeyed(None, &self.settings(prepared))
                        .overridden
                        .is_some();
            if decision == Decision::Settle || only_obeys || is_overridden {
                return Ok(self.publish(&situation, prepared, None).await);
            }
            self.run_phase(phase, &situation, prepared, &meter).await
        };
        tokio::select! {
            finished = work => return finished,
            () = cancelled => {}
        }
        let prepared = kept.get_or_init(|| Err(failure(PipelineError::Cancelled)));
        if may_write {
            self.retract(
                &situation,
                prepared,
                "The job was cancelled before it finished",
            )
            .await;
        }
        let spent = meter.get().map(Models::usage).unwrap_or_default();
        let usage = Usage {
            seconds: started.elapsed().as_secs_f64(),
            ..spent
        };
        let review = Review {
            usage,
            ..situation.failure(failure(PipelineError::Cancelled))
        };
        Ok(Finished {
            error: Some(PipelineError::Cancelled),
            ..self.unpublished(&situation, prepared, Some(review))
        })
    }

    async fn run_phase(
        &self,
        phase: Phase,
        situation: &Situation,
        prepared: &Prepared,
        meter: &OnceLock<Models>,
    ) -> Result<Finished> {
        let review = match phase {
            Phase::Begin => {
                self.begin(situation, prepared).await?;
                return Ok(Finished {
                    review_is_due: true,
                    ..Finished::default()
                });
            }
            Phase::Review => {
                let review = self.review(situation, prepared, meter).await;
                // The line in the ledger is the publish phase's to write.
                return Ok(Finished {
                    ledger: None,
                    ..self.unpublished(situation, prepared, Some(review))
                });
            }
            Phase::Publish(Ok(review)) => {
                let checked = self.checked(situation, prepared, *review).await;
                checked.unwrap_or_else(|error| situation.failure(failure(error)))
            }
            Phase::Publish(Err(why)) => situation.failure(Gap::new(GapKind::NoOutput, why)),
            Phase::All => {
                self.begin(situation, prepared).await?;
                let mut review = self.review(situation, prepared, meter).await;
                let failed = !review.complete && review.skipped.is_none();
                if failed
                    && matches!(self.event.kind, EventKind::Swept)
                    && situation.failed_tries() >= MAX_TRIES - 1
                {
                    let note = format!(
                        "Polls give up after {MAX_TRIES} tries. Push, or comment `/fs-review`, for another."
                    );
                    review.notes.push(note);
                }
                review
            }
        };
        Ok(self.publish(situation, prepared, Some(review)).await)
    }

    /// Publishes a result that was made elsewhere, or that it could not be read.
    pub async fn publish_result(
        &self,
        situation: Situation,
        result: std::result::Result<Review, String>,
    ) -> Result<Finished> {
        if situation.is_over() {
            return Ok(Finished::skipping("the pull request is closed"));
        }
        let prepared = self.prepare(&situation).await;
        let review = match result {
            Ok(review) => self.checked(&situation, &prepared, review).await?,
            Err(why) => situation.failure(Gap::new(GapKind::NoOutput, why)),
        };
        Ok(self.publish(&situation, &prepared, Some(review)).await)
    }

    pub(super) async fn prepare(&self, situation: &Situation) -> Prepared {
        self.hosted
            .subject(&situation.shown.pull)
            .await
            .map_err(failure)
    }

    async fn acknowledge(&self, situation: &Situation) {
        for comment in situation
            .voices
            .accepted()
            .filter(|comment| comment.kind != CommentKind::Review)
        {
            if let Err(error) = publish::converge(async || {
                self.hosted
                    .forge
                    .acknowledge(&situation.shown.pull, comment)
                    .await
            })
            .await
            {
                tracing::warn!("{error}");
            }
        }
    }

    /// A push that we do not review must not inherit the approval of the commit before it.
    async fn withdraw_unreviewed(&self, situation: &Situation) {
        let (shown, pull) = (&situation.shown, &situation.shown.pull);
        let is_about_the_change = matches!(
            self.event.kind,
            EventKind::Changed | EventKind::Reopened | EventKind::Swept
        );
        let can_write =
            !(pull.fork && self.event.restricted_for_forks) || self.hosted.operator.has_model_key;
        let was_ours = shown.sticky().is_some() && !situation.looks_reviewed();
        if pull.state == PullState::Open && is_about_the_change && can_write && was_ours {
            let publication = self
                .judge(situation, None, &Settings::default())
                .undecided(None, "");
            self.apply_or_warn(publication, situation).await;
        }
    }

    async fn begin(&self, situation: &Situation, prepared: &Prepared) -> Result<()> {
        let subject = prepared.as_ref().ok();
        if subject.is_some_and(|subject| situation.is_settled(subject)) {
            return Ok(());
        }
        // Where no model will be called, the verdict follows at once. An old approval goes all the same.
        let is_brief = situation
            .is_past_daily_limit(self.hosted.operator.reviews_per_day, Utc::now())
            || subject.is_some_and(|subject| {
                matches!(self.admission(situation, subject), Admission::Skip(_))
            });
        let (status, settings) = (
            (!is_brief).then_some(StatusState::Pending),
            self.settings(prepared),
        );
        self.apply(
            self.judge(situation, None, &settings)
                .undecided(status, REVIEWING),
            situation,
        )
        .await
        .map(drop)
    }

    pub(super) fn admission(&self, situation: &Situation, subject: &Subject) -> Admission {
        let settings = &subject.rules.settings;
        let applicant = Applicant {
            pull: &situation.shown.pull,
            change: &subject.change,
            by_agent: situation.is_by_agent(settings),
            asked: situation.voices.review_asked_by().is_some() || situation.is_current(subject),
            touches_protected: !subject.protected_paths().is_empty(),
        };
        policy::admit(&applicant, settings)
    }

    async fn review(
        &self,
        situation: &Situation,
        prepared: &Prepared,
        meter: &OnceLock<Models>,
    ) -> Review {
        let subject = match prepared {
            Ok(subject) => subject,
            Err(gap) => return situation.failure(gap.clone()),
        };
        let (forge, operator) = (&self.hosted.forge, &self.hosted.operator);
        let mode = match self.admission(situation, subject) {
            Admission::Review(mode) => mode,
            Admission::Skip(reason) => {
                let (repo, pr_number) = (Some(forge.project().to_owned()), Some(self.event.number));
                return subject.stamp(Review {
                    skipped: Some(reason),
                    repo,
                    pr_number,
                    ..Review::default()
                });
            }
        };
        let limit = operator.reviews_per_day;
        let is_past_limit = mode != Mode::Checks
            && !situation.is_settled(subject)
            && situation.is_past_daily_limit(limit, Utc::now());
        // A rebase of what was read needs no model, so the limit does not hold it up.
        let operator = &if is_past_limit {
            operator.without_budget()
        } else {
            operator.clone()
        };
        let (hosted, memory) = (Some((forge, &situation.shown)), situation.memory(subject));
        let (progress, meter) = (self.progress, Some(meter));
        let assessment = Assessment {
            subject,
            operator,
            mode,
            hosted,
            in_ci: true,
            memory,
            progress,
            meter,
        };
        let mut review = assess(assessment)
            .await
            .unwrap_or_else(|error| situation.failure(failure(error)));
        if is_past_limit && !review.complete {
            let message = format!(
                "Past the limit of {limit} reviews a day. `/fs-review` by a person with write permission gets one more."
            );
            return situation.failure(Gap::new(GapKind::DailyLimit, message));
        }
        if let Some(why) = &situation.untrusted {
            review.notes.push(format!(
                "This is a full review. The stored state was not trusted: {why}."
            ));
        }
        review
    }

    /// How a job ends that posts no verdict. Its review, if it made one, still gets a verdict and a line in the ledger.
    pub(super) fn unpublished(
        &self,
        situation: &Situation,
        prepared: &Prepared,
        review: Option<Review>,
    ) -> Finished {
        let Some(mut review) = review else {
            return Finished::default();
        };
        let settings = self.settings(prepared);
        let dismissals = situation.obeyed(None, &settings).dismissals;
        policy::judge(
            &mut review,
            &settings,
            &dismissals,
            situation.shown.pull.draft,
        );
        review.body = render::markdown(
            &review,
            &render::Extras {
                dismissals: &dismissals,
                ..Default::default()
            },
        );
        Finished {
            skipped: review.skipped.clone(),
            ledger: review
                .skipped
                .is_none()
                .then(|| LedgerEntry::of(&review, Utc::now(), None)),
            review: Some(review),
            reviewed: true,
            ..Finished::default()
        }
    }

    pub(super) fn settings(&self, prepared: &Prepared) -> Settings {
        let advisory = self
            .hosted
            .operator
            .overrides
            .as_ref()
            .is_ok_and(|overrides| overrides.advisory == Some(true));
        prepared.as_ref().map_or_else(
            |_| Settings {
                advisory,
                ..Settings::default()
            },
            |subject| subject.rules.settings.clone(),
        )
    }

    pub(super) fn judge<'a>(
        &self,
        situation: &'a Situation,
        subject: Option<&'a Subject>,
        settings: &'a Settings,
    ) -> Judge<'a> {
        Judge {
            situation,
            subject,
            settings,
            dialect: self.hosted.forge.dialect(),
        }
    }
}

fn failure(error: PipelineError) -> Gap {
    Gap::new(GapKind::Failure, redact::mask(&error.to_string()))
}
