//! What the forge should show.

use std::sync::Arc;

use crate::{
    change::Change,
    policy::{Outcome, Report},
    record::LabelAction,
    render::{self, Audience, Sticky},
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
    /// Present when the review is of the head, so that its findings can be placed in the diff.
    pub change: Option<Arc<Change>>,
    /// Labels that describe the change.
    pub labels: Vec<LabelAction>,
}

impl Summary {
    /// Whether the sticky comment already shows this, with `published` as given.
    ///
    /// The findings' text is not compared, since the state may hold less of it than this job does.
    pub(super) fn is_written(&self, view: &ForgeView, published: bool) -> bool {
        let Some((_, sticky)) = view.our_stickies().next() else {
            return false;
        };
        let state = self.state.with_published(published);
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
        sticky.visible.contains(&render::headline(&self.report))
            && has_notice == view.fullsend_requests_changes().is_some()
            && is_same_state()
    }

    pub(super) fn sticky_body(&self, view: &ForgeView, published: bool) -> String {
        let hidden = view.codec().encode(&self.state.with_published(published));
        let notice = view
            .fullsend_requests_changes()
            .map(render::old_change_request);
        let with_history = |history: &[String]| {
            render::sticky(Sticky {
                report: &self.report,
                audience: Audience::Forge,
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
