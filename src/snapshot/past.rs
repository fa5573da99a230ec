//! Reads the findings that teammates dismissed on merged pull requests, from our state on each. Pure.

use super::ForgeView;
use crate::{
    context::PastDismissal,
    findings::Finding,
    forge::{Conversation, MergedPull, Pull},
};

impl ForgeView {
    /// Returns the findings that someone other than the author dismissed on a merged pull request.
    ///
    /// If its state is not trusted, there are none.
    pub fn dismissals_on(&self, merged: MergedPull) -> Vec<PastDismissal> {
        let MergedPull {
            number,
            author,
            comments,
        } = merged;
        // Reading a state needs only the pull request's number, so the other fields can be this one's.
        let view = Self {
            bot: self.bot.clone(),
            project: self.project.clone(),
            dialect: self.dialect,
            pull: Pull {
                number,
                ..self.pull.clone()
            },
            conversation: Conversation {
                identity: self.conversation.identity.clone(),
                comments,
                ..Conversation::default()
            },
            statuses: Vec::new(),
            label_events: None,
        };
        let is_by_teammate = |finding: &Finding| {
            let dismissal = finding.status.dismissal();
            dismissal.is_some_and(|it| !it.by.eq_ignore_ascii_case(&author.login))
        };
        let state = view.stored_state().ok().flatten().unwrap_or_default();
        let dismissed = state.findings.into_iter().filter(is_by_teammate);
        dismissed
            .map(|finding| PastDismissal {
                pull: number,
                finding,
            })
            .collect()
    }
}
