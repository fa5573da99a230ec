//! Reads the threads and comments of other recent merge requests. Each takes a request, so only a few are read.

use futures::future::try_join_all;
use gitlab::api::projects::merge_requests::{MergeRequestOrderBy, MergeRequests};
use itertools::Itertools;

use super::{GitLab, wire};
use crate::forge::{CommentKind, MergedPull, PastPulls, PastThread, Pull, Result};

/// How many merge requests with notes are read, in any state.
const RECENT_PULLS: usize = 4;
/// How many merged ones are read besides those.
const MERGED_PULLS: usize = 6;
/// The fewest notes that a merge request with a dismissal has: the sticky comment and a person's command.
const NOTES_FOR_A_DISMISSAL: u64 = 2;

impl GitLab {
    pub(super) async fn read_past_pulls(&self, pull: &Pull) -> Result<PastPulls> {
        let mut past = PastPulls::default();
        if self.site.token.is_none() {
            return Ok(past);
        }
        let listed = MergeRequests::builder()
            .project(self.id())
            .order_by(MergeRequestOrderBy::UpdatedAt)
            .build();
        let listed = self.call("list the merge requests", listed)?;
        let chosen = worth_reading(listed.first_page().await?, pull.number);
        let read = chosen.iter().map(|other| self.first_discussions(other.iid));
        for (other, discussions) in chosen.iter().zip(try_join_all(read).await?) {
            add(&mut past, other, &discussions);
        }
        Ok(past)
    }

    async fn first_discussions(&self, number: u64) -> Result<Vec<wire::Discussion>> {
        self.discussions(number)?.first_page().await
    }
}

fn worth_reading(listed: Vec<wire::MergeRequest>, own: u64) -> Vec<wire::MergeRequest> {
    let has_notes = |other: &wire::MergeRequest, least: u64| {
        other.user_notes_count.is_none_or(|count| count >= least)
    };
    let mut others = listed
        .into_iter()
        .filter(|other| other.iid != own && has_notes(other, 1));
    let mut chosen = others.by_ref().take(RECENT_PULLS).collect_vec();
    let merged =
        others.filter(|other| other.is_merged() && has_notes(other, NOTES_FOR_A_DISMISSAL));
    chosen.extend(merged.take(MERGED_PULLS));
    chosen
}

fn add(past: &mut PastPulls, other: &wire::MergeRequest, discussions: &[wire::Discussion]) {
    let url = &other.web_url;
    let threads = discussions.iter().rev().filter_map(|it| it.thread(url));
    let inline = threads.filter(|thread| thread.path.is_some());
    past.threads.extend(inline.map(|thread| PastThread {
        pull: other.iid,
        merged: other.is_merged(),
        thread,
    }));
    if other.is_merged() {
        let notes = discussions.iter().flat_map(|it| it.comments(url));
        past.merged.push(MergedPull {
            number: other.iid,
            author: other.author.clone().unwrap_or_default().into(),
            comments: notes.filter(|it| it.kind == CommentKind::General).collect(),
        });
    }
}
