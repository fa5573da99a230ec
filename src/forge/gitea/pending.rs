//! Clears the account's pending review, which Gitea would publish with its next review.
//!
//! An account has at most one pending review. A request that posts inline comments fills it and then submits it. So it
//! may be left from a failed request, be in use by an overlapping job, or be a draft by the token's owner.

use std::time::Duration;

use super::{Gitea, reviews::review_path, threads, wire};
use crate::forge::{ForgeError, Result};

/// A pending review that gains no comment for this long is not in use.
const IDLE: Duration = Duration::from_secs(2);

impl Gitea {
    /// Deletes a pending review left by a failed request of ours, and returns whether there was one.
    ///
    /// Any other pending review gives `Unavailable`, so that the caller reads the pull request again.
    pub(super) async fn discard_pending_review(&self, number: u64) -> Result<bool> {
        let Some(mut pending) = self.pending_review(number).await? else {
            return Ok(false);
        };
        let comments = self.inline_comments(number, pending.id).await?;
        if !comments.iter().all(|it| threads::is_ours(&it.comment.body)) {
            return Err(ForgeError::Unavailable(format!(
                "cannot submit a review: that would publish the pending review of {}\n\
                 help: submit or delete it under \"Files Changed\", or give fs-review an account of its own",
                pending.author().login
            )));
        }
        loop {
            tokio::time::sleep(IDLE).await;
            match self.pending_review(number).await? {
                Some(now)
                    if now.id == pending.id && now.comments_count > pending.comments_count =>
                {
                    pending = now
                }
                Some(now) if now.id == pending.id => break,
                _ => {
                    return Err(ForgeError::Unavailable(
                        "cannot submit a review: another job was submitting one\nhelp: run the job again".into(),
                    ));
                }
            }
        }
        let path = review_path(number, pending.id);
        self.api.delete("delete our pending review", &path).await?;
        Ok(true)
    }

    async fn pending_review(&self, number: u64) -> Result<Option<wire::Review>> {
        let own = self.own_reviews(number).await?;
        Ok(own.into_iter().find(wire::Review::is_pending))
    }
}
