//! Carries a plan out. A write whose outcome is unknown is never simply repeated: we look, and plan again.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use backon::Retryable;

use super::{
    Publication, Shown,
    plan::{plan, repetitions},
    step::Step,
};
use crate::{
    forge::{Comment, Forge, ForgeError, NativeVerdict, Result, Status},
    git::Oid,
};

const TRIES: u32 = 3;
const PAUSE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Applied {
    pub comment_url: Option<String>,
    /// The forge did not let us set the status.
    pub status_refused: bool,
    /// Writes that failed, and that the verdict can do without.
    pub warnings: Vec<String>,
}

pub async fn apply(forge: &dyn Forge, publication: Publication, shown: Shown) -> Result<Applied> {
    let mut run = Run {
        forge,
        publication,
        shown,
        applied: Applied::default(),
        tries: HashMap::new(),
        posted: false,
    };
    let mut steps = run.plan();
    while let Some(step) = steps.pop_front() {
        let had_sticky = run.shown.sticky().map(|(comment, _)| comment.id);
        match run.take(&step).await {
            // Later steps link to the new comment.
            Ok(()) if run.shown.sticky().map(|(comment, _)| comment.id) != had_sticky => {
                steps = run.plan()
            }
            Ok(()) => {}
            Err(error @ ForgeError::Unavailable(_)) => {
                run.note_unknown_outcome(&step, error)?;
                tokio::time::sleep(PAUSE * run.tries[&step.key()]).await;
                steps = run.look_and_plan().await?;
            }
            Err(error) if matches!(step, Step::Sticky { .. }) => return Err(error),
            Err(error) if forge.dialect().piecemeal_reviews && step.has_parts() => {
                run.note_refusal(step, &error);
                steps = run.look_and_plan().await?;
            }
            Err(error) => run
                .note_refusal(step, &error)
                .into_iter()
                .rev()
                .for_each(|step| steps.push_front(step)),
        }
    }
    if run.posted
        && let Err(error) = run.take_back_repetitions().await
    {
        run.applied.warnings.push(error.to_string());
    }
    Ok(Applied {
        comment_url: run.shown.sticky().map(|(comment, _)| comment.url.clone()),
        ..run.applied
    })
}

/// For a write outside a plan. `attempt` must look whether it is needed before it writes.
pub async fn converge(attempt: impl AsyncFn() -> Result<()>) -> Result<()> {
    let is_unknown = |error: &ForgeError| matches!(error, ForgeError::Unavailable(_));
    (|| attempt())
        .retry((1..TRIES).map(|tries| PAUSE * tries))
        .when(is_unknown)
        .await
}

/// Sets a status that goes with no review, unless the commit has it.
pub async fn ensure_status(forge: &dyn Forge, commit: &Oid, status: &Status) -> Result<()> {
    let is_it = |old: &Status| {
        (&old.name, old.state, &old.description)
            == (&status.name, status.state, &status.description)
    };
    converge(
        async || match forge.statuses(commit).await?.iter().any(is_it) {
            true => Ok(()),
            false => forge.set_status(commit, status).await,
        },
    )
    .await
}

struct Run<'a> {
    forge: &'a dyn Forge,
    publication: Publication,
    shown: Shown,
    applied: Applied,
    /// By the key of the step.
    tries: HashMap<String, u32>,
    /// We made something new, as a job beside us may have done too.
    posted: bool,
}

impl Run<'_> {
    fn plan(&self) -> VecDeque<Step> {
        let given_up = |step: &Step| {
            self.tries
                .get(&step.key())
                .is_some_and(|tries| *tries >= TRIES)
        };
        plan(&self.publication, &self.shown)
            .into_iter()
            .filter(|step| !given_up(step))
            .collect()
    }

    async fn look_and_plan(&mut self) -> Result<VecDeque<Step>> {
        let now = Shown::fetch(self.forge, &self.shown.speaker, self.shown.pull.number).await?;
        if now.pull.head != self.shown.pull.head {
            return Err(ForgeError::Unavailable(
                "the pull request got a new commit while publishing".into(),
            ));
        }
        self.shown = now;
        Ok(self.plan())
    }

    fn note_unknown_outcome(&mut self, step: &Step, error: ForgeError) -> Result<()> {
        let tries = self.tries.entry(step.key()).or_default();
        *tries += 1;
        match step {
            _ if *tries < TRIES => tracing::info!("looking whether a write arrived: {error}"),
            Step::Sticky { .. } | Step::SetStatus(_) | Step::Withdraw(_) | Step::RemoveLabel(_) => {
                return Err(error);
            }
            _ => self.applied.warnings.push(error.to_string()),
        }
        Ok(())
    }

    /// Returns what to try instead.
    fn note_refusal(&mut self, step: Step, error: &ForgeError) -> Vec<Step> {
        self.applied.status_refused |= matches!(step, Step::SetStatus(_));
        // Trying these again notifies nobody, and succeeds as soon as the permission is granted.
        let worth_repeating = matches!(
            step,
            Step::SetStatus(_) | Step::Withdraw(_) | Step::RemoveLabel(_)
        );
        match &mut self.publication.report {
            Some(report) if !worth_repeating => report.state.refused_writes.push(step.key()),
            _ => drop(self.tries.insert(step.key(), TRIES)),
        }
        let fallback = step.fallback();
        if fallback.is_empty() {
            self.applied.warnings.push(error.to_string());
        }
        fallback
    }

    /// No whole plan is made from this look: a listing that lags behind our writes would have them repeated.
    async fn take_back_repetitions(&mut self) -> Result<()> {
        let now = Shown {
            conversation: self.forge.conversation(&self.shown.pull).await?,
            ..self.shown.clone()
        };
        let steps = repetitions(&now);
        if !steps.is_empty() {
            self.shown = now;
        }
        for step in &steps {
            self.take(step).await?;
        }
        Ok(())
    }

    async fn take(&mut self, step: &Step) -> Result<()> {
        let (forge, pull) = (self.forge, &self.shown.pull);
        tracing::debug!("publishing: {}", step.key());
        match step {
            Step::Sticky { published } => self.write_sticky(*published).await,
            Step::Withdraw(review) => {
                forge
                    .withdraw_review(pull, review, "Superseded by updated review")
                    .await?;
                self.shown
                    .conversation
                    .reviews
                    .retain(|standing| standing != review);
                Ok(())
            }
            Step::Submit(draft) => {
                self.posted |=
                    draft.verdict == NativeVerdict::RequestChanges || !draft.comments.is_empty();
                forge.submit_review(pull, draft).await
            }
            Step::Delete(comment) => forge.delete_comment(pull, comment).await,
            Step::Resolve { thread, .. } => forge.set_resolved(pull, thread, true).await,
            Step::Reopen(thread) => forge.set_resolved(pull, thread, false).await,
            Step::Reply(thread, body) => forge.reply(pull, thread, body).await,
            Step::AddLabel { name, colour } => forge.add_label(pull, name, *colour).await,
            Step::RemoveLabel(name) => {
                forge.remove_label(pull, name).await?;
                self.shown
                    .pull
                    .labels
                    .retain(|label| !label.eq_ignore_ascii_case(name));
                Ok(())
            }
            Step::SetStatus(status) => forge.set_status(&pull.head, status).await,
            Step::Close => forge.close(pull).await,
        }
    }

    async fn write_sticky(&mut self, published: bool) -> Result<()> {
        let Some(report) = &self.publication.report else {
            return Ok(());
        };
        let body = report.sticky_body(&self.shown, self.publication.dialect, published);
        if let Some((old, _)) = self.shown.sticky() {
            let edit = if old.body == body {
                Ok(())
            } else {
                self.forge.edit_comment(&self.shown.pull, old, &body).await
            };
            match edit {
                Ok(()) => {
                    let id = old.id;
                    let comments = self.shown.conversation.comments.iter_mut();
                    comments
                        .filter(|comment| comment.id == id)
                        .for_each(|comment| comment.body.clone_from(&body));
                    return Ok(());
                }
                // It is fullsend's and we may not edit it, or it was just deleted.
                Err(ForgeError::Denied(_) | ForgeError::Refused(_))
                    if !self.shown.is_us(&old.author) => {}
                Err(ForgeError::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        self.posted = true;
        let posted = self.forge.post_comment(&self.shown.pull, &body).await?;
        if !self.shown.is_us(&posted.author) {
            return Err(ForgeError::Denied(format!(
                "the token posts as {}, so later runs would not know this comment\nhelp: set FS_REVIEW_LOGIN to that name",
                posted.author.login
            )));
        }
        self.shown
            .conversation
            .comments
            .insert(0, Comment { body, ..posted });
        Ok(())
    }
}
