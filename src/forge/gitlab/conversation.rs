//! Notes, discussions and approvals, read as one conversation.

use chrono::{DateTime, Days, Utc};
use gitlab::api::projects::merge_requests::discussions::MergeRequestDiscussions;
use itertools::{Either, Itertools};

use super::{GitLab, api::Call, approval::Approval, change_request, endpoints, wire};
use crate::forge::{
    Account, CommentKind, Conversation, NativeReview, NativeVerdict, Pull, Result,
    transport::optional,
};

impl GitLab {
    pub(super) async fn read_conversation(&self, pull: &Pull) -> Result<Conversation> {
        if self.site.token.is_none() {
            // Even a public project shows its notes only to a token.
            return Ok(Conversation::default());
        }
        let (identity, discussions, approvals) = tokio::try_join!(
            self.identity(),
            self.all_discussions(pull.number),
            self.approvals(pull.number)
        )?;
        let mut conversation = to_conversation(identity, &discussions, &pull.url);
        conversation.requires_our_approval =
            self.is_required_approver(pull.number, &approvals).await?;
        let approvals = self
            .without_owners_approval(pull.number, approvals.approved_by, &discussions)
            .await?;
        conversation.reviews.extend(
            self.approvals_as_reviews(pull, approvals, &discussions)
                .await?,
        );
        Ok(conversation)
    }

    /// Reads every discussion, and remembers when the target last changed.
    async fn all_discussions(&self, number: u64) -> Result<Vec<wire::Discussion>> {
        let discussions = self.discussions(number)?.all().await?;
        let retargeted = wire::retargeted_at(&discussions);
        self.retargets.lock().await.insert(number, retargeted);
        Ok(discussions)
    }

    pub(super) async fn last_retarget(&self, number: u64) -> Result<Option<DateTime<Utc>>> {
        if self.site.token.is_none() {
            return Ok(None);
        }
        if let Some(known) = self.retargets.lock().await.get(&number) {
            return Ok(*known);
        }
        Ok(wire::retargeted_at(&self.all_discussions(number).await?))
    }

    pub(super) async fn read_own_approvals(&self, number: u64) -> Result<Vec<NativeReview>> {
        if self.site.token.is_none() {
            return Ok(Vec::new());
        }
        let (identity, approvals) = tokio::try_join!(self.identity(), self.approvals(number))?;
        Ok(self
            .without_owners_approval(number, approvals.approved_by, &[])
            .await?
            .into_iter()
            .filter(|approval| approval.is_by(identity))
            .map(|approval| approval.into_review(None, &[]))
            .collect())
    }

    pub(super) fn discussions(&self, number: u64) -> Result<Call<'_>> {
        self.call(
            "read the discussions",
            MergeRequestDiscussions::builder()
                .project(self.id())
                .merge_request(number)
                .build(),
        )
    }

    /// Converts approvals to native reviews. An approval names no commit and may remain after a push, so it counts for
    /// the head only if it is known to have been given for it.
    async fn approvals_as_reviews(
        &self,
        pull: &Pull,
        approvals: Vec<Approval>,
        discussions: &[wire::Discussion],
    ) -> Result<Vec<NativeReview>> {
        if approvals.is_empty() {
            return Ok(Vec::new());
        }
        let versions = self.versions(pull).await?;
        let Some(pushed) = wire::pushed_at(&versions, &pull.head) else {
            return Ok(approvals
                .into_iter()
                .map(|approval| approval.into_review(None, discussions))
                .collect());
        };
        let only_head = versions.iter().all(|version| version.is_of(&pull.head));
        let is_after_push =
            |approval: &Approval| approval.time(discussions).map(|time| time >= pushed);
        let undated = !only_head
            && approvals
                .iter()
                .any(|approval| is_after_push(approval).is_none());
        let later_approvers = if undated {
            self.approvers_since(pull, pushed).await?
        } else {
            Vec::new()
        };
        let review = |approval: Approval| {
            let of_head = only_head
                || is_after_push(&approval)
                    .unwrap_or_else(|| later_approvers.contains(&approval.user.id));
            approval.into_review(of_head.then_some(pull), discussions)
        };
        Ok(approvals.into_iter().map(review).collect())
    }

    async fn approvers_since(&self, pull: &Pull, since: DateTime<Utc>) -> Result<Vec<u64>> {
        let events = optional(self.events("approved", since).await)?.unwrap_or_default();
        Ok(events
            .iter()
            .filter(|event| event.target_iid == Some(pull.number))
            .filter_map(|event| event.author_id)
            .collect())
    }

    pub(super) async fn events(
        &self,
        action: &str,
        since: DateTime<Utc>,
    ) -> Result<Vec<wire::Event>> {
        // The filter is a day in the server's time zone and excludes that day, so go back two days.
        let day = since
            .date_naive()
            .checked_sub_days(Days::new(2))
            .unwrap_or_default();
        let events = self.call(
            "read the project's events",
            endpoints::events(self.id(), action, day),
        )?;
        events
            .all_while(|event: &wire::Event| event.created_at >= since)
            .await
    }
}

impl Approval {
    fn into_review(self, of_head: Option<&Pull>, discussions: &[wire::Discussion]) -> NativeReview {
        let submitted = self.time(discussions);
        NativeReview {
            // An approval has no id. Its time distinguishes it from the same person's next one.
            id: submitted.map_or(self.user.id, |time| time.timestamp_millis().unsigned_abs()),
            author: self.user.into(),
            verdict: NativeVerdict::Approve,
            is_official: false,
            withdrawn: false,
            commit: of_head.map(|pull| pull.head.clone()),
            body: None,
            submitted,
        }
    }
}

fn to_conversation(
    identity: &Account,
    discussions: &[wire::Discussion],
    pull_url: &str,
) -> Conversation {
    let notes = discussions
        .iter()
        .flat_map(|discussion| discussion.comments(pull_url));
    let general = notes
        .filter(|note| note.kind == CommentKind::General)
        .sorted_by_key(|note| (note.created, note.id));
    let (reviews, comments) = general.partition_map(|note| match change_request::read(&note) {
        Some(review) if note.author.is(identity) => Either::Left(review),
        _ => Either::Right(note),
    });
    let threads = discussions
        .iter()
        .filter_map(|discussion| discussion.thread(pull_url))
        .collect();
    Conversation {
        identity: identity.clone(),
        comments,
        threads,
        reviews,
        requires_our_approval: false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn only_our_own_marked_note_is_a_change_request() {
        let marked = |id: u64, login: &str| {
            let note = json!({"id": id, "body": "<!-- fullsend:changes-requested -->", "author": {"username": login}});
            json!({"id": id.to_string(), "individual_note": true, "notes": [note]})
        };
        let discussions: Vec<_> =
            from_value(json!([marked(1, "author"), marked(2, "reviewer")])).unwrap();
        let conversation = to_conversation(
            &Account {
                login: "reviewer".into(),
                ..Account::default()
            },
            &discussions,
            "",
        );
        assert_eq!(
            conversation
                .comments
                .iter()
                .map(|comment| comment.id)
                .collect_vec(),
            [1]
        );
        assert_eq!(
            conversation
                .reviews
                .iter()
                .map(|review| review.id)
                .collect_vec(),
            [2]
        );
    }
}
