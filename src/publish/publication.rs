//! What the forge should show.

use std::sync::Arc;

use super::Shown;
use crate::{
    change::Change,
    forge::Dialect,
    policy::Outcome,
    record::{LabelAction, Review, State, hidden},
    render::{self, Extras, Sticky},
};

#[derive(Clone)]
pub struct Publication {
    pub dialect: Dialect,
    pub outcome: Outcome,
    pub status_description: String,
    /// Without one, no comment is written.
    pub report: Option<Report>,
}

#[derive(Clone)]
pub struct Report {
    pub state: State,
    pub advisory: bool,
    /// Present when the findings are about the head, and so can be placed in its diff.
    pub change: Option<Arc<Change>>,
    /// The review is a new one, so the one that it replaces goes into the history.
    pub supersedes: bool,
    pub labels: Vec<LabelAction>,
}

impl Report {
    pub fn review(&self) -> &Review {
        &self.state.review
    }

    pub fn extras(&self) -> Extras<'_> {
        let state = &self.state;
        Extras {
            advisory: self.advisory,
            dismissals: &state.dismissals,
            overridden: state.overridden.as_ref(),
            approved_by: state.approved_by.as_deref(),
            refusals: &state.refusals,
            on_forge: true,
        }
    }

    pub(super) fn sticky_body(&self, shown: &Shown, dialect: Dialect, published: bool) -> String {
        let max_bytes = dialect.max_comment_bytes;
        let state = State {
            review: hidden::for_keeping(self.review()),
            published,
            ..self.state.clone()
        };
        let hidden = shown
            .speaker
            .seal(&shown.project, shown.pull.number)
            .close(&state, max_bytes / 2);
        let with_history = |history: &[String]| {
            let name = shown.speaker.name.as_deref();
            render::sticky(Sticky {
                review: &state.review,
                extras: &self.extras(),
                name,
                hidden: &hidden,
                history,
                max_bytes,
            })
        };
        let Some((_, old)) = shown.sticky() else {
            return with_history(&[]);
        };
        let body = with_history(&old.history);
        // Once the comment holds this review, writing it again must not push it into its own history.
        let already_there = shown
            .state()
            .is_ok_and(|old| old.is_some_and(|old| old.result == state.result));
        let reads_the_same = || {
            render::parse_sticky(&body).is_some_and(|new| {
                (new.head, new.visible) == (old.head.clone(), old.visible.clone())
            })
        };
        if !self.supersedes || already_there || reads_the_same() {
            return body;
        }
        with_history(&[vec![old.visible], old.history].concat())
    }
}
