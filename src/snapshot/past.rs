//! Reads what teammates dismissed on merged pull requests, from our state on each. Pure.

use super::ForgeView;
use crate::{
    context::PastDismissal,
    findings::Finding,
    forge::{Conversation, MergedPull, Pull},
};

impl ForgeView {
    /// The findings that someone other than the author dismissed there. A state that is not trusted gives none.
    pub fn dismissals_on(&self, merged: MergedPull) -> Vec<PastDismissal> {
        let MergedPull {
            number,
            author,
            comments,
        } = merged;
        // Of the pull request, only the number decides whether a state is ours.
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
