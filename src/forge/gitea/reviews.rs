//! Reads, posts and withdraws reviews.
//!
//! Only an administrator may dismiss a review. Its author may delete it, which deletes its inline comments and people's
//! replies too. So a verdict is a review of its own with no comments, and we withdraw it by deleting it.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use http::{Method, StatusCode};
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
const CONCURRENT_READS: usize = 4;

impl Gitea {
    async fn reviews(&self, number: u64) -> Result<Vec<wire::Review>> {
        let path = reviews_path(number);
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

    /// Reads the inline comments of these reviews, and groups them into threads.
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
        let comments = stream::iter(reads)
            .buffered(CONCURRENT_READS)
            .try_concat()
            .await?;
        Ok(threads::group(comments, self.identity().await?))
    }

    /// Reads a review's inline comments. Empty if the review was deleted after it was listed.
    pub(super) async fn inline_comments(
        &self,
        number: u64,
        review: u64,
    ) -> Result<Vec<wire::InlineComment>> {
        let path = format!("{}/comments", review_path(number, review));
        let read = self.api.unpaged("read the inline comments", &path);
        Ok(found(read.await)?.unwrap_or_default())
    }

    /// Posts the inline comments, then the verdict. The verdict is last because the page shows each reviewer's latest
    /// review beside their name.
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
            && !self.is_latest_verdict(pull.number, draft).await?
        {
            post(verdict, &draft.body, Vec::new()).await?;
        }
        // The review is already posted, so a failed read is ignored.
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
        let path = reviews_path(number);
        let response = self
            .api
            .send_unchecked(action, Method::POST, &path, review)
            .await?;
        // Gitea always answers 500 to some comments, such as one in a file with a very long line. It then leaves the
        // review pending, which proves that nothing was published.
        if response.status == StatusCode::INTERNAL_SERVER_ERROR
            && self.discard_pending_review(number).await?
        {
            return Err(ForgeError::Refused(format!(
                "cannot {action}: Gitea cannot place one of its comments\nhelp: read the finding in the review comment"
            )));
        }
        self.api.check(action, response)?.json(action)
    }

    /// Whether our latest verdict is this one. An overlapping job may have given it since the reviews were read.
    async fn is_latest_verdict(&self, number: u64, draft: &ReviewDraft) -> Result<bool> {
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
            let path = review_path(number, review.id);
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
        let path = review_path(pull.number, review.id);
        if self
            .inline_comments(pull.number, review.id)
            .await?
            .is_empty()
        {
            return self.api.delete(action, &path).await;
        }
        let path = format!("{path}/dismissals");
        let reason = json!({ "message": why });
        match self.api.post(action, &path, reason).await {
            Err(ForgeError::Denied(_)) => Err(ForgeError::Denied(format!(
                "cannot {action}: it has inline comments, which would be deleted with it\n\
                 help: ask an administrator of the repository to dismiss it"
            ))),
            other => other.map(drop),
        }
    }
}

pub(super) fn reviews_path(number: u64) -> String {
    format!("pulls/{number}/reviews")
}

pub(super) fn review_path(number: u64, review: u64) -> String {
    format!("{}/{review}", reviews_path(number))
}

/// Converts the submitted reviews.
///
/// While a new review is requested from an account, its earlier verdict does not count. Such a verdict of ours is
/// returned without a commit, so that it is replaced.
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

/// Builds the request for an inline comment. Gitea has no ranges, so it goes on the last line, and Gitea shows the
/// lines above it.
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
