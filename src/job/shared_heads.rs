//! Finds the other open pull requests with the same head. A status belongs to a commit, so they share ours.

use super::Job;
use crate::{
    error::Result,
    forge::{Pull, StatusState},
    policy::SharedHead,
    snapshot::ForgeView,
};

impl Job<'_> {
    /// Returns the statuses of the other open pull requests that have the same head.
    pub(super) async fn shared_heads(&self, view: &ForgeView) -> Result<Vec<SharedHead>> {
        let forge = &*self.hosted.forge;
        let mut shared = Vec::new();
        for pull in self.pulls_with_head(&view.pull).await? {
            let conversation = forge.conversation(&pull).await?;
            let other = ForgeView::new(forge, &view.bot, pull, conversation);
            let status = match other
                .stored_state()
                .ok()
                .flatten()
                .and_then(|state| state.posted)
            {
                Some(posted) if posted.head == other.pull.head => posted.status,
                _ if other.our_stickies().next().is_some() || !other.our_threads().is_empty() => {
                    StatusState::Pending
                }
                _ => continue,
            };
            shared.push(SharedHead {
                number: other.pull.number,
                status,
            });
        }
        Ok(shared)
    }

    /// Returns the other open pull requests that have the same head.
    ///
    /// The result is cached for each head, because listing takes one request per 100 open pull requests. GitHub's list
    /// of a commit's pull requests cannot be used instead. It leaves out those from forks, and it leaves out every open
    /// one once the commit is on the default branch, as in a back-merge.
    async fn pulls_with_head(&self, pull: &Pull) -> Result<Vec<Pull>> {
        if let Some(known) = self.same_head.borrow().get(&pull.head) {
            return Ok(known.clone());
        }
        let mut listed = self.hosted.forge.open_pulls().await?;
        listed.retain(|other| other.head == pull.head && other.number != pull.number);
        self.same_head
            .borrow_mut()
            .insert(pull.head.clone(), listed.clone());
        Ok(listed)
    }
}
