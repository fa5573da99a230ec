//! What the forge should show.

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

/// The default only withdraws our approval and outcome labels.
#[derive(Clone, Default)]
pub struct Publication {
    pub outcome: Outcome,
    pub status_description: String,
    /// Without one, no comment is written.
    pub summary: Option<Summary>,
}

/// The sticky comment, and the findings whose threads go with it.
#[derive(Clone)]
pub struct Summary {
    pub state: State,
    pub report: Report,
    /// Without what only publishing finds out: see `pull_context`.
    pub pull: PullContext,
    /// Present when the review is of the head, so that its findings can be placed in the diff.
    pub change: Option<Arc<Change>>,
    /// Labels that describe the change.
    pub labels: Vec<LabelAction>,
    /// The keys of the answers that an outage kept this job from posting.
    pub postponed_answers: Vec<String>,
}

impl Summary {
    /// The state to store before or after the writes of publishing. After them, only postponed answers still wait.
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

    /// Adds the threads that the forge shows, and whether it refused our approval.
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
        // A finding that moved has a newer thread. Of duplicates, the oldest stays.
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

    /// Whether `visible` lists a finding without the link to its thread that there is room for.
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

    /// Whether the sticky comment already shows this, with `published` as given.
    ///
    /// The findings' text is not compared, since the state may hold less of it than this job does.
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
        let Some((_, old)) = view.sticky() else {
            return with_history(&[]);
        };
        let body = with_history(&old.history);
        // The old text goes into the history when it is that of another review.
        let stored = view.stored_state().ok().flatten();
        let is_same_result = stored
            .is_some_and(|stored| stored.result == self.state.result || stored.result.is_empty());
        let reads_the_same = || {
            render::parse_sticky(&body)
                .is_some_and(|new| new.head == old.head && new.visible == old.visible)
        };
        if is_same_result || reads_the_same() {
            return body;
        }
        with_history(&[vec![old.visible], old.history].concat())
    }
}
