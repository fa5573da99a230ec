//! Describes what the forge should show, and builds the sticky comment.

use std::{cmp::Reverse, sync::Arc};

use itertools::Itertools;

use super::step::Step;
use crate::{
    change::Change,
    forge::{NativeVerdict, ReviewDraft},
    policy::{Outcome, Report},
    record::LabelAction,
    render::{self, Audience, PullContext, Sticky},
    snapshot::ForgeView,
    state::State,
};

/// Everything that the forge should show. The default only withdraws our approval and outcome labels.
#[derive(Clone, Default)]
pub struct Publication {
    pub outcome: Outcome,
    pub status_description: String,
    /// The content of the comments, or `None` to write no comment.
    pub summary: Option<Summary>,
}

/// The content of the sticky comment and of the findings' threads.
#[derive(Clone)]
pub struct Summary {
    pub state: State,
    pub report: Report,
    /// The context for rendering. `pull_context` adds the parts that are known only while publishing.
    pub pull: PullContext,
    /// The change, for placing findings in the diff. It is `None` unless the review is of the current revision.
    pub change: Option<Arc<Change>>,
    /// The descriptive labels to add or remove.
    pub labels: Vec<LabelAction>,
    /// The keys of the answers that this job could not post because of an outage.
    pub postponed_answers: Vec<String>,
}

impl Summary {
    /// Returns the state to store at this stage. After the other writes, it keeps only the answers that were postponed.
    fn state_to_store(&self, published: bool) -> State {
        let mut state = State {
            published,
            ..self.state.clone()
        };
        state
            .answers
            .retain(|it| !published || self.postponed_answers.contains(&it.key));
        state
    }

    /// Returns the context for rendering, with the links to our threads and whether the forge refused our approval.
    fn pull_context(&self, view: &ForgeView) -> PullContext {
        let approval = Step::Submit(ReviewDraft {
            commit: view.pull.head.clone(),
            verdict: NativeVerdict::Approve,
            body: String::new(),
            hand_off: false,
            keep_body: false,
            comments: Vec::new(),
        });
        let mut pull = self.pull.clone();
        pull.approval_refused = self.state.refused_writes.contains(&approval.key());
        // Link to the newest thread of a finding that moved. Among duplicates, link to the oldest, which is kept.
        let mut threads = view.our_threads();
        threads.sort_by_key(|ours| Reverse(ours.finding.tracking.moves));
        for ours in threads {
            if let Some(first) = ours.thread.comments.first() {
                let url = pull.links.threads.entry(ours.finding.id);
                url.or_insert_with(|| first.url.clone());
            }
        }
        pull
    }

    /// Returns whether `visible` lists a finding without a link to its thread, and a rewrite would add that link.
    fn lacks_link(&self, visible: &str, pull: &PullContext, view: &ForgeView) -> bool {
        let shown = &self.report.verdict.shown;
        let missing = shown
            .iter()
            .filter(|finding| visible.contains(&finding.id))
            .filter_map(|finding| Some(format!("({})", pull.links.threads.get(&finding.id)?)))
            .filter(|target| !visible.contains(target))
            .collect_vec();
        !missing.is_empty()
            && render::parse_sticky(&self.sticky_body(view, true))
                .is_some_and(|new| missing.iter().any(|target| new.visible.contains(target)))
    }

    /// Returns whether the sticky comment already shows this summary, with the state for this stage.
    ///
    /// The findings' text is not compared, because the stored state may hold a shortened copy of it.
    pub(super) fn is_written(&self, view: &ForgeView, published: bool) -> bool {
        let Some((_, sticky)) = view.our_stickies().next() else {
            return false;
        };
        let state = self.state_to_store(published);
        let hidden = sticky.hidden.unwrap_or_default();
        let codec = view.codec();
        let is_same_state = || {
            codec
                .decode(&hidden)
                .is_ok_and(|stored| view.recover(stored) == state)
                || codec.encode(&state) == hidden
        };
        let mut paragraphs = sticky.visible.lines();
        let has_notice = paragraphs.any(|line| line.starts_with(render::OLD_CHANGE_REQUEST));
        let pull = self.pull_context(view);
        sticky
            .visible
            .starts_with(&render::first_line(&self.report, Audience::Forge(&pull)))
            && has_notice == view.fullsend_requests_changes().is_some()
            && is_same_state()
            && !(published && self.lacks_link(&sticky.visible, &pull, view))
    }

    /// Renders the sticky comment, with the state for this stage and the history of earlier reviews.
    pub(super) fn sticky_body(&self, view: &ForgeView, published: bool) -> String {
        let hidden = view.codec().encode(&self.state_to_store(published));
        let notice = view
            .fullsend_requests_changes()
            .map(render::old_change_request);
        let pull = self.pull_context(view);
        let with_history = |history: &[String]| {
            render::sticky(Sticky {
                report: &self.report,
                audience: Audience::Forge(&pull),
                name: view.bot.name.as_deref(),
                notice: notice.as_deref(),
                hidden: &hidden,
                history,
                max_bytes: view.dialect.max_comment_bytes,
            })
        };
        let Some((_, old)) = view.previous_sticky() else {
            return with_history(&[]);
        };
        let body = with_history(&old.history);
        // Move the old text into the history only if it is from another review, and differs from the new text.
        let stored = view.stored_state().ok().flatten();
        let is_same_result = stored
            .is_some_and(|stored| stored.result == self.state.result || stored.result.is_empty());
        let has_same_text = || {
            render::parse_sticky(&body)
                .is_some_and(|new| new.head == old.head && new.visible == old.visible)
        };
        if is_same_result || has_same_text() {
            return body;
        }
        with_history(&[vec![old.visible], old.history].concat())
    }
}
