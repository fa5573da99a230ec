//! A poll of GitLab: list what moved, inspect each merge request, and run the usual job on those that are due.

mod inspect;
mod store;

use std::{cell::Cell, collections::BTreeMap, sync::Arc};

use chrono::{DateTime, Utc};
use futures::{
    FutureExt, StreamExt,
    future::{LocalBoxFuture, Shared},
    stream,
};
pub use store::Store;

use self::inspect::{Inspection, inspect};
use super::{
    Hosted, PipelineError, Result,
    ci::{Finished, Job, Phase},
};
use crate::{
    forge::GitLab,
    record::GapKind,
    redact,
    trigger::{
        poll::{Due, MAX_TRIES, gave_up_note},
        watermark::{Left, Watermark},
    },
};

/// So that one slow review does not hold up the rest. For more, emit a pipeline.
const AT_ONCE: usize = 4;

pub struct Poll<'a> {
    pub start: Option<DateTime<Utc>>,
    pub backfill: bool,
    /// How many more reviews may begin, in all projects together.
    pub allowance: Cell<usize>,
    /// What is due is only reported, for jobs of its own.
    pub delegate: bool,
    pub store: Store,
    pub cancelled: Shared<LocalBoxFuture<'a, ()>>,
    /// Hears of each merge request that was due or failed, by project and number.
    pub report: &'a dyn Fn(&str, u64, Handled),
}

/// One project, as a forge and as a source of activity.
pub struct Project {
    pub hosted: Hosted,
    pub gitlab: Arc<GitLab>,
}

pub enum Handled {
    Ran(Box<Finished>),
    Delegated,
    /// The cap was reached.
    Postponed,
    Failed(PipelineError),
}

impl Poll<'_> {
    /// Fails only when the project's merge requests cannot be listed.
    pub async fn sweep(&self, project: &Project) -> Result<()> {
        let (gitlab, name, began) = (
            &*project.gitlab,
            project.hosted.operator.speaker.name.as_deref(),
            Utc::now(),
        );
        let watermark = Watermark::resume(
            self.store.read(gitlab, name).await.as_deref(),
            self.start,
            began,
        );
        let watermark = if self.backfill {
            watermark.rewound()
        } else {
            watermark
        };
        let activity = match watermark.window() {
            Some(since) => gitlab.activity_since(since).await?,
            None => gitlab.all_activity(watermark.start()).await?,
        };
        let visits = watermark
            .candidates(&activity, self.backfill)
            .into_iter()
            .map(async |number| (number, self.visit(project, number, Some(&watermark)).await));
        let left: BTreeMap<u64, Left> = stream::iter(visits)
            .buffer_unordered(AT_ONCE)
            .collect()
            .await;
        self.store
            .write(gitlab, name, &watermark.advanced(began, &activity, &left))
            .await;
        Ok(())
    }

    /// Does what one merge request is owed now, which may be nothing. Without a watermark, none is backlog.
    pub async fn visit(
        &self,
        project: &Project,
        number: u64,
        watermark: Option<&Watermark>,
    ) -> Left {
        if self.is_cancelled() {
            return Left::Waiting;
        }
        let Project { hosted, gitlab } = project;
        let start = watermark.filter(|_| !self.backfill).map(Watermark::start);
        let (left, handled) = match inspect(hosted, gitlab, number, start).await {
            Ok(inspection) => self.act(hosted, inspection).await,
            Err(error) => (Left::Failed(None), Some(Handled::Failed(error))),
        };
        if let (Left::Failed(head), Some(error)) =
            (&left, handled.as_ref().and_then(Handled::error))
            && watermark.is_some_and(|watermark| {
                watermark.tries_after_failure(number, head.as_ref()) == MAX_TRIES
            })
            && let Err(unsaid) = give_up(hosted, number, error).await
        {
            tracing::warn!("{unsaid}");
        }
        if let Some(handled) = handled {
            (self.report)(hosted.forge.project(), number, handled);
        }
        left
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.clone().now_or_never().is_some()
    }

    async fn act(&self, hosted: &Hosted, inspection: Inspection) -> (Left, Option<Handled>) {
        let when_done = inspection.left_when_done();
        let Inspection {
            event,
            situation,
            due,
        } = inspection;
        match due {
            Due::Nothing => return (when_done, None),
            Due::Later => return (Left::Waiting, None),
            Due::Review if self.allowance.get() == 0 => {
                return (Left::Waiting, Some(Handled::Postponed));
            }
            Due::Review => self.allowance.update(|reviews| reviews - 1),
            Due::Settle => {}
        }
        if self.delegate {
            // It stays owed until a poll finds that its job has done the work.
            return (Left::Waiting, Some(Handled::Delegated));
        }
        let failed = Left::Failed(Some(situation.shown.pull.head.clone()));
        let job = Job {
            hosted,
            event: &event,
            progress: &|_| {},
        };
        let finished = match job.run(Phase::All, situation, self.cancelled.clone()).await {
            Ok(finished) => finished,
            Err(error) => return (failed, Some(Handled::Failed(error))),
        };
        let unfinished = finished
            .review
            .as_ref()
            .filter(|review| !review.complete && review.skipped.is_none());
        let left = match (unfinished, &finished.error) {
            (_, Some(PipelineError::Cancelled)) => Left::Waiting,
            (_, Some(_)) => failed,
            (Some(review), _)
                if review.has_gap(GapKind::Stale) || review.has_gap(GapKind::DailyLimit) =>
            {
                Left::Waiting
            }
            (Some(_), _) if finished.reviewed => failed,
            _ => when_done,
        };
        (left, Some(Handled::Ran(Box::new(finished))))
    }
}

impl Handled {
    fn error(&self) -> Option<&PipelineError> {
        match self {
            Self::Ran(finished) => finished.error.as_ref(),
            Self::Failed(error) => Some(error),
            Self::Delegated | Self::Postponed => None,
        }
    }
}

async fn give_up(hosted: &Hosted, number: u64, error: &PipelineError) -> Result<()> {
    tracing::warn!(
        "giving up on {}!{number} after {MAX_TRIES} tries",
        hosted.forge.project()
    );
    let pull = hosted.forge.pull(number).await?;
    let reason = redact::mask(&error.to_string()).replace('\r', "");
    hosted
        .forge
        .post_comment(
            &pull,
            &gave_up_note(&pull.head, &hosted.operator.speaker.status_name(), &reason),
        )
        .await?;
    Ok(())
}
