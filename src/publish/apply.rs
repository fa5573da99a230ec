//! Carries out a plan. A write whose outcome is unknown is never simply repeated: the caller reads and plans again.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    time::Duration,
};

use backon::Retryable;

use super::{Publication, answers, labels, native_review, plan::plan, step::Step};
use crate::{
    digest::digest,
    forge::{Comment, Forge, ForgeError, NativeVerdict, Result, Status, StatusTarget, Thread},
    record::Answer,
    snapshot::ForgeView,
};

const TRIES: u32 = 3;
const PAUSE: Duration = Duration::from_millis(200);

/// How one pass over a plan ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pass {
    NothingToWrite,
    Written,
    /// A write may or may not have arrived.
    Interrupted,
}

/// Writes to one pull request, and remembers from pass to pass what it has tried.
pub struct Publisher<'a> {
    forge: &'a dyn Forge,
    /// Failures, by the key of the step.
    tries: HashMap<String, u32>,
    /// What was posted. A listing that lags behind our writes must not have it posted again.
    posted: HashSet<String>,
    /// The threads that were opened since the pull request was read, for the sticky comment to link to.
    opened: Vec<Thread>,
    postponed_answers: Vec<String>,
    /// The keys of refused writes that later jobs should not try again.
    pub refused: BTreeSet<String>,
    pub status_refused: bool,
}

impl<'a> Publisher<'a> {
    pub fn new(forge: &'a dyn Forge) -> Self {
        Self {
            forge,
            tries: HashMap::new(),
            posted: HashSet::new(),
            opened: Vec::new(),
            postponed_answers: Vec::new(),
            refused: BTreeSet::new(),
            status_refused: false,
        }
    }

    /// Publishes something that has no comment, and keeps `view` up to date. It stops if the head moves.
    pub async fn publish(&mut self, publication: &Publication, view: &mut ForgeView) -> Result<()> {
        while self.pass(publication.clone(), view).await? == Pass::Interrupted {
            let pull = self.forge.pull(view.pull.number).await?;
            if pull.head != view.pull.head {
                break;
            }
            *view = ForgeView::fetch(self.forge, &view.bot, pull).await?;
        }
        Ok(())
    }

    /// Takes the steps of the plan, up to the first whose outcome is unknown.
    pub async fn pass(
        &mut self,
        mut publication: Publication,
        view: &mut ForgeView,
    ) -> Result<Pass> {
        if labels::may_change(&publication, view)
            && let Err(error) = view.read_label_events(self.forge).await
        {
            // Without a summary this only withdraws, and nothing may hold that up.
            if publication.summary.is_some() {
                return Err(error);
            }
            tracing::warn!("{error}");
        }
        if let Some(summary) = &mut publication.summary {
            summary
                .postponed_answers
                .clone_from(&self.postponed_answers);
        }
        self.opened.clear();
        let mut steps = self.plan(&publication, view);
        let outcome = if steps.is_empty() {
            Pass::NothingToWrite
        } else {
            Pass::Written
        };
        while let Some(step) = steps.pop_front() {
            let sticky_id = |view: &ForgeView| view.sticky().map(|(comment, _)| comment.id);
            let sticky_before = sticky_id(view);
            let post = post_key(&step, view);
            match self.take(&step, &publication, view).await {
                // Later steps link to the new comment.
                Ok(()) if sticky_id(view) != sticky_before => steps = self.plan(&publication, view),
                Ok(()) => self.posted.extend(post),
                Err(error @ ForgeError::Unavailable(_)) => {
                    return self.note_unknown_outcome(&step, error).await;
                }
                Err(error) if matches!(step, Step::Sticky { .. }) => return Err(error),
                Err(error @ ForgeError::StatusRequired(_)) if publication.outcome.needs_status => {
                    return Err(error);
                }
                Err(error) => {
                    let may_be_half_done = view.dialect.piecemeal_reviews && step.has_parts();
                    let fallback = self.note_refusal(step, &error, &mut publication);
                    if may_be_half_done {
                        return Ok(Pass::Interrupted);
                    }
                    fallback
                        .into_iter()
                        .rev()
                        .for_each(|step| steps.push_front(step));
                }
            }
        }
        Ok(outcome)
    }

    fn plan(&self, publication: &Publication, view: &ForgeView) -> VecDeque<Step> {
        let is_given_up = |step: &Step| {
            self.tries
                .get(&step.key())
                .is_some_and(|tries| *tries >= TRIES)
        };
        let is_posted =
            |step: &Step| post_key(step, view).is_some_and(|key| self.posted.contains(&key));
        plan(publication, view)
            .into_iter()
            .filter(|step| !is_given_up(step) && !is_posted(step))
            .collect()
    }

    async fn note_unknown_outcome(&mut self, step: &Step, error: ForgeError) -> Result<Pass> {
        let tries = self.tries.entry(step.key()).or_default();
        *tries += 1;
        if *tries < TRIES {
            tracing::info!("looking whether a write arrived: {error}");
            tokio::time::sleep(PAUSE * *tries).await;
        } else if step.is_essential() {
            return Err(error);
        } else {
            tracing::warn!("{error}");
            if let Step::Answer { key, .. } = step {
                self.postponed_answers.push(key.clone());
            }
        }
        Ok(Pass::Interrupted)
    }

    /// Returns what to try instead.
    fn note_refusal(
        &mut self,
        step: Step,
        error: &ForgeError,
        publication: &mut Publication,
    ) -> Vec<Step> {
        self.status_refused |= matches!(step, Step::SetStatus(_));
        match &mut publication.summary {
            Some(summary) if !step.is_essential() => {
                summary.state.refused_writes.insert(step.key());
                self.refused.insert(step.key());
            }
            _ => drop(self.tries.insert(step.key(), TRIES)),
        }
        let fallback = step.fallback();
        if fallback.is_empty() {
            tracing::warn!("{error}");
        }
        fallback
    }

    async fn take(
        &mut self,
        step: &Step,
        publication: &Publication,
        view: &mut ForgeView,
    ) -> Result<()> {
        let forge = self.forge;
        let pull = &view.pull;
        tracing::debug!("publishing: {}", step.key());
        match step {
            Step::Sticky { published } => match &publication.summary {
                Some(summary) => {
                    let mut current = view.clone();
                    current.conversation.threads.append(&mut self.opened);
                    self.write_sticky(summary.sticky_body(&current, *published), view)
                        .await
                }
                None => Ok(()),
            },
            Step::Withdraw { review, .. } => {
                forge
                    .withdraw_review(
                        pull,
                        review,
                        &native_review::why_withdrawn(review, publication),
                    )
                    .await?;
                view.conversation
                    .reviews
                    .iter_mut()
                    .filter(|it| *it == review)
                    .for_each(|it| it.withdrawn = true);
                Ok(())
            }
            Step::Submit(draft) => {
                self.opened.extend(forge.submit_review(pull, draft).await?);
                Ok(())
            }
            Step::Delete(comment) => forge.delete_comment(pull, comment).await,
            Step::Resolve { thread, .. } => forge.set_resolved(pull, thread, true).await,
            Step::Reopen(thread) => forge.set_resolved(pull, thread, false).await,
            Step::Reply(thread, body) => forge.reply(pull, thread, body).await,
            Step::Answer {
                thread: Some(thread),
                body,
                ..
            } => forge.reply(pull, thread, body).await,
            Step::Answer { body, .. } => forge.post_comment(pull, body).await.map(drop),
            Step::AddLabel { name, colour } => forge.add_label(pull, name, *colour).await,
            Step::RemoveLabel(name) => {
                forge.remove_label(pull, name).await?;
                view.pull
                    .labels
                    .retain(|label| !label.eq_ignore_ascii_case(name));
                Ok(())
            }
            Step::SetStatus(status) => forge.set_status(pull.into(), status).await,
            Step::Close => forge.close(pull).await,
        }
    }

    async fn write_sticky(&self, body: String, view: &mut ForgeView) -> Result<()> {
        if let Some((old, _)) = view.sticky() {
            match self.forge.edit_comment(&view.pull, old, &body).await {
                Ok(()) => {
                    let id = old.id;
                    let comments = view.conversation.comments.iter_mut();
                    comments
                        .filter(|comment| comment.id == id)
                        .for_each(|comment| comment.body.clone_from(&body));
                    return Ok(());
                }
                // It is fullsend's and we may not edit it, or it was just deleted.
                Err(ForgeError::Denied(_) | ForgeError::Refused(_)) if !view.is_us(&old.author) => {
                }
                Err(ForgeError::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let posted = self.forge.post_comment(&view.pull, &body).await?;
        if !view.is_us(&posted.author) {
            return Err(ForgeError::Denied(format!(
                "the token posts as {}, so later runs would not know this comment\nhelp: set FS_REVIEW_LOGIN to that name",
                posted.author.login
            )));
        }
        view.conversation
            .comments
            .insert(0, Comment { body, ..posted });
        Ok(())
    }
}

/// Whether the forge already shows all of a publication.
pub async fn is_shown(
    forge: &dyn Forge,
    publication: &Publication,
    view: &ForgeView,
) -> Result<bool> {
    let mut view = view.clone();
    if labels::may_change(publication, &view) {
        view.read_label_events(forge).await?;
    }
    Ok(plan(publication, &view).is_empty())
}

/// Identifies a step that posts something, together with the listing that it was planned from.
///
/// An approval has none: giving it twice does no harm, and another job may have withdrawn it without a trace.
fn post_key(step: &Step, view: &ForgeView) -> Option<String> {
    let listed = match step {
        Step::Submit(draft)
            if draft.verdict == NativeVerdict::Approve && draft.comments.is_empty() =>
        {
            return None;
        }
        Step::Submit(_) => {
            view.conversation.reviews.len()
                + view.conversation.threads.len()
                + view.conversation.comments.len()
        }
        Step::Reply(thread, _) => thread.comments.len(),
        Step::Answer { .. } => 0,
        _ => return None,
    };
    Some(digest([
        step.key(),
        listed.to_string(),
        view.pull.head.to_string(),
    ]))
}

/// Tries a write outside a plan again after an outage. `attempt` must look whether it is needed before it writes.
pub async fn with_retries(attempt: impl AsyncFn() -> Result<()>) -> Result<()> {
    let is_unknown = |error: &ForgeError| matches!(error, ForgeError::Unavailable(_));
    (|| attempt())
        .retry((1..TRIES).map(|tries| PAUSE * tries))
        .when(is_unknown)
        .await
}

/// Posts answers that go with no review, unless the forge has them.
pub async fn post_answers(forge: &dyn Forge, answers: &[Answer], view: &ForgeView) -> Result<()> {
    with_retries(async || {
        let conversation = forge.conversation(&view.pull).await?;
        let mut view = ForgeView::new(forge, &view.bot, view.pull.clone(), conversation);
        for step in answers::steps(answers, "", &view) {
            Publisher::new(forge)
                .take(&step, &Publication::default(), &mut view)
                .await?;
        }
        Ok(())
    })
    .await
}

/// Sets a status that goes with no review, unless the commit has it.
pub async fn ensure_status(
    forge: &dyn Forge,
    target: StatusTarget<'_>,
    status: &Status,
) -> Result<()> {
    let is_it = |old: &Status| {
        (&old.name, old.state, &old.description)
            == (&status.name, status.state, &status.description)
    };
    with_retries(
        async || match forge.statuses(target).await?.iter().any(is_it) {
            true => Ok(()),
            false => forge.set_status(target, status).await,
        },
    )
    .await
}
