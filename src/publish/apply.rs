//! Executes the steps of a plan.
//!
//! If a write's outcome is unknown, it is not simply repeated, because that could post a duplicate. The caller reads
//! the pull request again and makes a new plan.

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

/// The number of times that a write is tried while the forge is unavailable.
const TRIES: u32 = 3;
/// The pause after the first failed try. It grows with each try.
const PAUSE: Duration = Duration::from_millis(200);

/// How one pass over a plan ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pass {
    NothingToWrite,
    Written,
    /// The pass stopped at a write that may or may not have been applied.
    Interrupted,
}

/// Writes to one pull request, and remembers between passes what it has tried.
pub struct Publisher<'a> {
    forge: &'a dyn Forge,
    /// The number of failed tries, by the key of the step.
    tries: HashMap<String, u32>,
    /// The `post_key` of everything posted. The forge's listing can lag behind our writes, which must not cause a
    /// repeat.
    posted: HashSet<String>,
    /// The threads opened since the pull request was last read, so that the sticky comment can link to them.
    opened: Vec<Thread>,
    /// The keys of the answers that could not be posted during an outage.
    postponed_answers: Vec<String>,
    /// The keys of refused writes that later jobs should not try again.
    pub refused: BTreeSet<String>,
    /// Whether the forge refused to set the status.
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

    /// Publishes a publication that has no summary, reading `view` again after an interrupted pass.
    ///
    /// It stops if the head moves.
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

    /// Plans the missing writes and executes them. It stops at the first write whose outcome is unknown.
    pub async fn pass(
        &mut self,
        mut publication: Publication,
        view: &mut ForgeView,
    ) -> Result<Pass> {
        if labels::may_change(&publication, view)
            && let Err(error) = view.read_label_events(self.forge).await
        {
            // A publication without a summary only withdraws, and that must go ahead even without the label events.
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
        let pass = if steps.is_empty() {
            Pass::NothingToWrite
        } else {
            Pass::Written
        };
        while let Some(step) = steps.pop_front() {
            let sticky_id = |view: &ForgeView| view.sticky().map(|(comment, _)| comment.id);
            let sticky_before = sticky_id(view);
            let post = post_key(&step, view);
            match self.execute(&step, &publication, view).await {
                // The sticky comment was just created. Plan again, so that later steps link to it.
                Ok(()) if sticky_id(view) != sticky_before => steps = self.plan(&publication, view),
                Ok(()) => self.posted.extend(post),
                Err(error @ ForgeError::Unavailable(_)) => {
                    return self.record_unknown_outcome(&step, error).await;
                }
                Err(error) if matches!(step, Step::Sticky { .. }) => return Err(error),
                Err(error @ ForgeError::StatusRequired(_)) if publication.outcome.needs_status => {
                    return Err(error);
                }
                Err(error) => {
                    let may_be_half_done = view.dialect.reviews_in_parts && step.has_parts();
                    let fallback = self.record_refusal(step, &error, &mut publication);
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
        Ok(pass)
    }

    /// Returns the plan, without the steps that this publisher has already posted or given up on.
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

    /// Counts a try whose outcome is unknown, and pauses before the next pass.
    ///
    /// After the last try, an essential step fails the job. Any other step is given up with a warning.
    async fn record_unknown_outcome(&mut self, step: &Step, error: ForgeError) -> Result<Pass> {
        let tries = self.tries.entry(step.key()).or_default();
        *tries += 1;
        if *tries < TRIES {
            tracing::info!("checking whether a write was applied: {error}");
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

    /// Records that the forge refused a step, and returns the steps to try instead.
    fn record_refusal(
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

    /// Executes one step, and updates `view` where later steps depend on the result.
    async fn execute(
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

    /// Edits the sticky comment, or posts a new one if there is none that we can edit.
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
                // Post a new comment if the old one is fullsend's and we may not edit it, or if it was just deleted.
                Err(ForgeError::Denied(_) | ForgeError::Refused(_)) if !view.is_us(&old.author) => {
                }
                Err(ForgeError::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        let posted = self.forge.post_comment(&view.pull, &body).await?;
        if !view.is_us(&posted.author) {
            return Err(ForgeError::Denied(format!(
                "the token posts as {}, so later runs would not recognise this comment\nhelp: set FS_REVIEW_LOGIN to that name",
                posted.author.login
            )));
        }
        view.conversation
            .comments
            .insert(0, Comment { body, ..posted });
        Ok(())
    }
}

/// Returns whether the forge already shows all of a publication.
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

/// Returns a key for a step that posts something, or `None` for any other step.
///
/// The key includes the length of the listing that the step was planned from, so it changes once the forge lists the
/// new post. A plain approval has no key: giving it twice does no harm, and another job may have withdrawn it without
/// changing the listing.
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

/// Runs a write that is not part of a plan, and retries it while the forge is unavailable.
///
/// A failed try may still have been applied, so `attempt` must check that the write is needed.
pub async fn with_retries(attempt: impl AsyncFn() -> Result<()>) -> Result<()> {
    let is_unknown = |error: &ForgeError| matches!(error, ForgeError::Unavailable(_));
    (|| attempt())
        .retry((1..TRIES).map(|tries| PAUSE * tries))
        .when(is_unknown)
        .await
}

/// Posts answers outside of publishing a review, unless they are already posted.
pub async fn post_answers(forge: &dyn Forge, answers: &[Answer], view: &ForgeView) -> Result<()> {
    with_retries(async || {
        let conversation = forge.conversation(&view.pull).await?;
        let mut view = ForgeView::new(forge, &view.bot, view.pull.clone(), conversation);
        for step in answers::steps(answers, "", &view) {
            Publisher::new(forge)
                .execute(&step, &Publication::default(), &mut view)
                .await?;
        }
        Ok(())
    })
    .await
}

/// Sets a status outside of publishing a review, unless the commit already has it.
pub async fn ensure_status(
    forge: &dyn Forge,
    target: StatusTarget<'_>,
    status: &Status,
) -> Result<()> {
    let is_same = |old: &Status| {
        (&old.name, old.state, &old.description)
            == (&status.name, status.state, &status.description)
    };
    with_retries(
        async || match forge.statuses(target).await?.iter().any(is_same) {
            true => Ok(()),
            false => forge.set_status(target, status).await,
        },
    )
    .await
}
