//! Posts and withdraws reviews. A review is an approval or a note, then a discussion for each finding.

use gitlab::api::projects::merge_requests::discussions::{
    CreateMergeRequestDiscussion, Position, TextPosition,
};

use super::{
    GitLab, change_request, quick_actions,
    wire::{Discussion, Version},
};
use crate::forge::{
    Anchor, Forge, ForgeError, InlineComment, NativeReview, NativeVerdict, Pull, Result,
    ReviewDraft, Thread,
};

impl GitLab {
    /// Posts the verdict, then each discussion.
    ///
    /// The verdict is first so that nothing is posted if it is refused, as on GitHub. Draft notes are not used: GitLab
    /// would publish them together with those left by a crashed run, and it silently drops invalid ones.
    pub(super) async fn post_review(
        &self,
        pull: &Pull,
        review: &ReviewDraft,
    ) -> Result<Vec<Thread>> {
        match review.verdict {
            NativeVerdict::Approve => self.approve(pull.number, &review.commit).await?,
            NativeVerdict::RequestChanges => drop(
                self.post_comment(pull, &change_request::note(review))
                    .await?,
            ),
            NativeVerdict::Comment => {}
        }
        // The note of a change request holds the body already.
        if review.keep_body && review.verdict != NativeVerdict::RequestChanges {
            self.post_comment(pull, &review.body).await?;
        }
        if review.comments.is_empty() {
            return Ok(Vec::new());
        }
        let versions = self.versions(pull).await?;
        let version = versions
            .first()
            .filter(|newest| newest.is_of(&review.commit));
        // GitLab always answers 500 to some positions. One such error must not stop the other comments.
        let mut outage = None;
        let mut threads = Vec::new();
        for comment in &review.comments {
            match self.post_finding(pull, comment, version).await {
                Err(error @ ForgeError::Unavailable(_)) if outage.is_none() => outage = Some(error),
                other => threads.extend(other?),
            }
        }
        outage.map_or(Ok(threads), Err)
    }

    pub(super) async fn dismiss_review(
        &self,
        pull: &Pull,
        review: &NativeReview,
        why: &str,
    ) -> Result<()> {
        if review.verdict != NativeVerdict::Approve {
            return self
                .edit_note(
                    pull,
                    review.id,
                    &change_request::dismissed_note(review, why),
                )
                .await;
        }
        self.unapprove(pull.number).await
    }

    async fn post_finding(
        &self,
        pull: &Pull,
        comment: &InlineComment,
        version: Option<&Version>,
    ) -> Result<Option<Thread>> {
        if let Some(position) = comment
            .anchor
            .as_ref()
            .zip(version)
            .and_then(|(anchor, version)| position(anchor, version))
        {
            // Escaping a line of a suggestion would corrupt the code that it applies.
            let body = if quick_actions::has_command(&comment.body) {
                &comment.unplaced_body
            } else {
                &comment.body
            };
            match self.start_discussion(pull, body, Some(position)).await {
                Err(ForgeError::Refused(why)) => tracing::debug!("{why}"),
                other => return other,
            }
        }
        self.start_discussion(pull, &comment.unplaced_body, None)
            .await
    }

    async fn start_discussion(
        &self,
        pull: &Pull,
        body: &str,
        position: Option<Position<'_>>,
    ) -> Result<Option<Thread>> {
        let mut discussion = CreateMergeRequestDiscussion::builder();
        discussion
            .project(self.id())
            .merge_request(pull.number)
            .body(quick_actions::escape_commands(body));
        if let Some(position) = position {
            discussion.position(position);
        }
        let call = self.call("start a discussion", discussion.build())?;
        // The discussion is already posted, so a response that cannot be parsed is ignored.
        let posted = serde_json::from_str::<Discussion>(&call.text().await?).ok();
        Ok(posted.and_then(|posted| posted.thread(&pull.url)))
    }
}

fn position<'a>(anchor: &'a Anchor, version: &'a Version) -> Option<Position<'a>> {
    let mut text = TextPosition::builder();
    text.old_path(anchor.old_path.as_str())
        .new_path(anchor.path.as_str());
    if let Some(line) = anchor.old_line {
        text.old_line(line.into());
    }
    if let Some(line) = anchor.new_line {
        text.new_line(line.into());
    }
    Position::builder()
        .base_sha(version.base_commit_sha.as_deref()?)
        .start_sha(version.start_commit_sha.as_deref()?)
        .head_sha(version.head_commit_sha.as_deref()?)
        .text_position(text.build().ok()?)
        .build()
        .ok()
}
