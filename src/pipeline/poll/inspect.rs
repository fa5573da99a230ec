//! Finds out what one merge request is owed. It writes nothing.

use chrono::{DateTime, Utc};

use crate::{
    forge::{GitLab, StatusState},
    pipeline::{Hosted, Result, Situation, Subject, ci::Job},
    policy::Admission,
    policy::REVIEW_LABEL,
    publish,
    record::Action,
    trigger::{
        Event, EventKind,
        poll::{Comparison, Due, Glance},
        watermark::Left,
    },
};

pub struct Inspection {
    pub event: Event,
    pub situation: Situation,
    pub due: Due,
}

/// Without a `start`, nothing is backlog.
pub async fn inspect(
    hosted: &Hosted,
    gitlab: &GitLab,
    number: u64,
    start: Option<DateTime<Utc>>,
) -> Result<Inspection> {
    let mut event = Event::new(number, EventKind::Swept);
    let situation = Situation::fetch(hosted, &event).await?;
    let glance = glance(hosted, &situation, start);
    if !glance.commanded
        && !glance.review_asked
        && !glance.in_backlog
        && label_asks_for_review(hosted, gitlab, &situation).await?
    {
        event.kind = EventKind::Labelled;
    }
    let decision = situation.decide(&event, hosted.operator.has_model_key);
    let due = match glance.due(&decision) {
        Some(due) => due,
        None => {
            let job = Job {
                hosted,
                event: &event,
                progress: &|_| {},
            };
            glance.due_after(
                compare(
                    &job,
                    &situation,
                    &hosted.subject(&situation.shown.pull).await?,
                ),
                &decision,
            )
        }
    };
    Ok(Inspection {
        event,
        situation,
        due,
    })
}

impl Inspection {
    /// How the merge request is left once whatever is due has been done.
    pub fn left_when_done(&self) -> Left {
        let Situation {
            shown,
            voices,
            state,
            ..
        } = &self.situation;
        let author = Some(shown.pull.author.clone()).filter(|author| !author.bot);
        // A failed lookup denies for now. It must not lose the event for good.
        if voices
            .speakers()
            .into_iter()
            .chain(author)
            .any(|account| !voices.roles.contains_key(&account.login))
        {
            return Left::Waiting;
        }
        if state.review.action == Action::Comment {
            Left::Watched
        } else {
            Left::Done
        }
    }
}

fn glance(hosted: &Hosted, situation: &Situation, start: Option<DateTime<Utc>>) -> Glance {
    let Situation {
        shown,
        state,
        voices,
        ..
    } = situation;
    let was_begun = shown
        .sticky()
        .is_some_and(|(sticky, _)| shown.is_us(&sticky.author))
        || shown
            .our_status()
            .is_some_and(|status| status.state == StatusState::Pending);
    Glance {
        in_backlog: !was_begun && start.is_some_and(|start| shown.pull.updated < start),
        review_asked: voices.review_asked_by().is_some(),
        commanded: voices.has_orders(),
        looks_reviewed: situation.looks_reviewed(),
        past_daily_limit: situation
            .is_past_daily_limit(hosted.operator.reviews_per_day, Utc::now()),
        ..Glance::of(shown, state)
    }
}

/// The label matters only to a draft, and like a command only for the commit that it was given to.
async fn label_asks_for_review(
    hosted: &Hosted,
    gitlab: &GitLab,
    situation: &Situation,
) -> Result<bool> {
    let pull = &situation.shown.pull;
    if !pull.draft || !situation.shown.has_label(REVIEW_LABEL) {
        return Ok(false);
    }
    let (labelled, pushed) = tokio::try_join!(
        gitlab.labelled_at(pull, REVIEW_LABEL),
        hosted.forge.head_pushed_at(pull)
    )?;
    // One that was opened with the label got it a moment before its first diff.
    let opening = pull.created + chrono::TimeDelta::minutes(1);
    let was_opened_with_it =
        |pushed: DateTime<Utc>| pushed < opening && situation.state.review.version == 0;
    Ok(pushed.map(|push| push.at).is_none_or(|pushed| {
        labelled.is_none_or(|labelled| labelled >= pushed) || was_opened_with_it(pushed)
    }))
}

fn compare(job: &Job, situation: &Situation, subject: &Subject) -> Comparison {
    if matches!(job.admission(situation, subject), Admission::Skip(_)) {
        return Comparison::SkippedByRule;
    }
    // An override is a verdict too, although the review under it is incomplete.
    if !situation.is_current(subject)
        || !(situation.state.review.complete || situation.state.overridden.is_some())
    {
        return Comparison::Outdated {
            advisory: subject.rules.settings.advisory,
        };
    }
    let judged = job
        .judge(situation, Some(subject), &subject.rules.settings)
        .state_alone(Utc::now());
    Comparison::Stands {
        is_shown: publish::plan(&judged.publication, &situation.shown).is_empty(),
    }
}
