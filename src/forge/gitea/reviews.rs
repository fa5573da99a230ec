//! Reads, posts and withdraws reviews.
//!
//! Only an administrator may dismiss a review. Its author may delete it, which deletes its inline comments and people's
//! replies too. So a verdict is a review of its own with no comments, and we withdraw it by deleting it.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde_json::{Value, json};

use super::{
    Gitea,
    threads::{self, Place},
    wire,
};
use crate::{
    forge::{
        Account, Conversation, ForgeError, InlineComment, NativeReview, NativeVerdict, Pull,
        Result, ReviewDraft, Thread, markers::has_marker, transport::found,
    },
    git::Oid,
};

/// How many reviews' comments are read at once. Each review takes a request.
const AT_ONCE: usize = 4;

impl Gitea {
    async fn reviews(&self, number: u64) -> Result<Vec<wire::Review>> {
        let path = format!("pulls/{number}/reviews");
        self.api.all_pages("read the reviews", &path).await
    }

    /// The reviews of the token's account, the pending one included.
    pub(super) async fn own_reviews(&self, number: u64) -> Result<Vec<wire::Review>> {
        let (identity, mut reviews) = tokio::try_join!(self.identity(), self.reviews(number))?;
        reviews.retain(|review| review.author().is(identity));
        Ok(reviews)
    }

    pub(super) async fn read_conversation(&self, number: u64) -> Result<Conversation> {
        let (identity, comments, mut reviews) = tokio::try_join!(
            self.identity(),
            self.general_comments(number),
            self.reviews(number)
        )?;
        let submitted = submitted_reviews(&reviews);
        reviews.retain(|review| !review.is_pending());
        let by_people = reviews
            .iter()
            .filter_map(wire::Review::text)
            .filter(|text| !text.author.bot && !text.author.is(identity));
        let comments = comments.into_iter().chain(by_people);
        Ok(Conversation {
            identity: identity.clone(),
            comments: comments.sorted_by_key(|comment| comment.id).collect(),
            threads: self.threads(number, &reviews).await?,
            reviews: submitted,
            requires_our_approval: false,
        })
    }

    /// The threads that the comments of these reviews make.
    pub(super) async fn threads(
        &self,
        number: u64,
        reviews: &[wire::Review],
    ) -> Result<Vec<Thread>> {
        let reads = reviews
            .iter()
            .filter(|review| review.comments_count > 0)
            .map(|review| self.inline_comments(number, review.id))
            .collect_vec();
        let comments = stream::iter(reads).buffered(AT_ONCE).try_concat().await?;
        Ok(threads::group(comments, self.identity().await?))
    }

    /// Gives none if the review was deleted since it was listed.
    pub(super) async fn inline_comments(
        &self,
        number: u64,
        review: u64,
    ) -> Result<Vec<wire::InlineComment>> {
        let path = format!("pulls/{number}/reviews/{review}/comments");
        let read = self.api.unpaged("read the inline comments", &path);
        Ok(found(read.await)?.unwrap_or_default())
    }

    /// The verdict goes last, since the page shows each reviewer's latest review beside their name.
    pub(super) async fn post_review(
        &self,
        pull: &Pull,
        draft: &ReviewDraft,
    ) -> Result<Vec<Thread>> {
        let comments = draft.comments.iter().filter_map(placed).collect_vec();
        let post =
            |event, body, comments| self.submit(pull.number, &draft.commit, event, body, comments);
        let verdict = match draft.verdict {
            NativeVerdict::Approve => Some("APPROVED"),
            NativeVerdict::RequestChanges => Some("REQUEST_CHANGES"),
            NativeVerdict::Comment => None,
        };
        let mut with_comments = Vec::new();
        if verdict.is_none() || !comments.is_empty() {
            let body = if verdict.is_none() { &draft.body } else { "" };
            with_comments.push(post("COMMENT", body, comments).await?);
        }
        if let Some(verdict) = verdict
            && !self.has_given(pull.number, draft).await?
        {
            post(verdict, &draft.body, Vec::new()).await?;
        }
        // The review is posted, so a failure here is not its failure.
        let threads = self.threads(pull.number, &with_comments).await;
        Ok(threads.unwrap_or_default())
    }

    pub(super) async fn post_reply(&self, pull: &Pull, thread: &Thread, body: &str) -> Result<()> {
        let first = thread.comments.first().cloned().unwrap_or_default();
        let comment = Place::of(thread).comment(&threads::reply_body(&first, body));
        self.submit(pull.number, &pull.head, "COMMENT", "", vec![comment])
            .await
            .map(drop)
    }

    async fn submit(
        &self,
        number: u64,
        commit: &Oid,
        event: &str,
        body: &str,
        comments: Vec<Value>,
    ) -> Result<wire::Review> {
        let action = "submit a review";
        self.discard_pending_review(number).await?;
        let review =
            json!({ "commit_id": commit, "event": event, "body": body, "comments": comments });
        let path = format!("pulls/{number}/reviews");
        match self.api.post(action, &path, review).await {
            // Gitea fails every time at some comments, such as one in a file with a very long line. It then leaves the
            // review pending, which shows that nothing was published.
            Err(ForgeError::Unavailable(why)) if why.contains("answered 500") => {
                Err(match self.discard_pending_review(number).await? {
                    true => ForgeError::Refused(format!(
                        "cannot {action}: Gitea cannot place one of its comments\nhelp: read the finding in the review comment"
                    )),
                    false => ForgeError::Unavailable(why),
                })
            }
            answer => answer?.json(action),
        }
    }

    /// Whether our latest verdict is this one. An overlapping job may have given it since the reviews were read.
    async fn has_given(&self, number: u64, draft: &ReviewDraft) -> Result<bool> {
        let latest = submitted_reviews(&self.own_reviews(number).await?)
            .into_iter()
            .rfind(|it| it.verdict != NativeVerdict::Comment);
        Ok(latest.is_some_and(|it| {
            !it.withdrawn
                && it.verdict == draft.verdict
                && it.commit.as_ref() == Some(&draft.commit)
                && it.body.as_ref() == Some(&draft.body)
        }))
    }

    /// Deletes our reviews that have neither a text nor a comment left. The page would still show a line for each.
    pub(super) async fn delete_empty_reviews(&self, number: u64) -> Result<()> {
        let own = self.own_reviews(number).await?;
        for review in own.iter().filter(|it| it.is_empty()) {
            let path = format!("pulls/{number}/reviews/{}", review.id);
            self.api.delete("delete our empty review", &path).await?;
        }
        Ok(())
    }

    /// Deletes a verdict. One that Gitea published with an overlapping job's comments can only be dismissed.
    pub(super) async fn withdraw(
        &self,
        pull: &Pull,
        review: &NativeReview,
        why: &str,
    ) -> Result<()> {
        let action = "withdraw our review";
        let path = format!("pulls/{}/reviews/{}", pull.number, review.id);
        if self
            .inline_comments(pull.number, review.id)
            .await?
            .is_empty()
        {
            return self.api.delete(action, &path).await;
        }
        let (path, reason) = (format!("{path}/dismissals"), json!({ "message": why }));
        match self.api.post(action, &path, reason).await {
            Err(ForgeError::Denied(_)) => Err(ForgeError::Denied(format!(
                "cannot {action}: it has inline comments, which would be deleted with it\n\
                 help: ask an administrator of the repository to dismiss it"
            ))),
            other => other.map(drop),
        }
    }
}

/// Converts the submitted reviews.
///
/// Asking an account for a review again stops its verdict from counting, until the request is taken back. So such a
/// verdict of ours is taken to be about no commit, and is replaced.
fn submitted_reviews(reviews: &[wire::Review]) -> Vec<NativeReview> {
    let requests = reviews.iter().filter(|review| review.is_request());
    let requested: HashMap<Account, u64> = requests.map(|it| (it.author(), it.id)).collect();
    let mut submitted = reviews
        .iter()
        .filter_map(wire::Review::submitted)
        .collect_vec();
    for review in &mut submitted {
        let is_ours = review.body.as_deref().is_some_and(has_marker);
        if is_ours && requested.get(&review.author) > Some(&review.id) {
            review.commit = None;
        }
    }
    submitted
}

/// A comment is on one line, so it goes on the last of several. Gitea shows the lines above it.
fn placed(comment: &InlineComment) -> Option<Value> {
    let anchor = comment.anchor.as_ref()?;
    let old_line = anchor.old_line.filter(|_| anchor.new_line.is_none());
    let place = Place {
        path: anchor.path.clone(),
        old_line: old_line.unwrap_or(0),
        new_line: anchor.new_line.unwrap_or(0),
    };
    Some(place.comment(&comment.body))
}
