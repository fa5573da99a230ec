//! Reads the threads and comments of other recent pull requests.

use std::cmp::Reverse;

use chrono::{DateTime, Utc};
use futures::future::try_join_all;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    GitHub,
    threads::{
        COMMENT_PAGE_FIELDS, CommentNode, Page, READ, THREAD_FIELDS, ThreadNode, group, parse,
    },
    wire::{User, account},
};
use crate::forge::{
    Comment, CommentKind, Forge, MergedPull, PastPulls, PastThread, Pull, Result, markers,
};

/// How many pull requests' threads are read. GitHub charges one rate limit point for every 100 threads requested.
const RECENT_PULLS: usize = 20;
const THREADS_PER_PULL: usize = 25;
const MERGED_PULLS: usize = 50;
/// The sticky comment is posted at the first review, so it is usually among the first comments.
const COMMENTS_PER_PULL: usize = 20;
/// How many pull requests are read in full because their sticky comment was not found. Each takes two requests or more.
const PULLS_READ_IN_FULL: usize = 3;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PullNode {
    number: u64,
    #[serde(default)]
    url: String,
    #[serde(default)]
    updated_at: DateTime<Utc>,
    #[serde(default)]
    state: String,
    author: Option<User>,
    comments: Option<Page<CommentNode>>,
    review_threads: Option<Page<ThreadNode>>,
}

impl GitHub {
    pub(super) async fn read_past_pulls(&self, pull: &Pull) -> Result<PastPulls> {
        let mut past = PastPulls::default();
        if self.site.token.is_some() {
            for node in self.recent_and_merged_pulls().await? {
                node.add_to(&mut past);
            }
            let missed = missed_stickies(&past).map(|number| self.merged_pull(number));
            for merged in try_join_all(missed).await? {
                past.merged.retain(|other| other.number != merged.number);
                past.merged.push(merged);
            }
        } else {
            let path = "pulls/comments?sort=created&direction=desc&per_page=100";
            past.threads = group(self.api.get(READ, path).await?);
        }
        past.merged.retain(|other| other.number != pull.number);
        past.threads.retain(|other| other.pull != pull.number);
        past.threads
            .sort_by_key(|other| Reverse(other.thread.comments.last().map(|last| last.id)));
        Ok(past)
    }

    async fn merged_pull(&self, number: u64) -> Result<MergedPull> {
        let (pull, comments) = tokio::try_join!(self.pull(number), self.general_comments(number))?;
        Ok(MergedPull {
            number,
            author: pull.author,
            comments,
        })
    }

    /// Recent pull requests with their threads, then merged ones with their general comments.
    async fn recent_and_merged_pulls(&self) -> Result<Vec<PullNode>> {
        let latest_first = "orderBy: {field: UPDATED_AT, direction: DESC}";
        let query = format!(
            "query($owner: String!, $name: String!) {{ repository(owner: $owner, name: $name) {{ \
             pullRequests(first: {RECENT_PULLS}, {latest_first}) {{ \
             nodes {{ number url updatedAt state reviewThreads(first: {THREADS_PER_PULL}) {{ \
             nodes {{ {THREAD_FIELDS} comments(first: 100) {{ {COMMENT_PAGE_FIELDS} }} }} }} }} }} \
             merged: pullRequests(first: {MERGED_PULLS}, states: MERGED, {latest_first}) {{ \
             nodes {{ number url updatedAt state author {{ login __typename }} \
             comments(first: {COMMENTS_PER_PULL}) {{ {COMMENT_PAGE_FIELDS} }} }} }} }} }}"
        );
        let (owner, name) = self.project.split_once('/').unwrap_or_default();
        let variables = json!({ "owner": owner, "name": name });
        let data: Value = self.api.graphql(READ, &query, variables).await?;
        let recent: Page<PullNode> = parse(&data["repository"]["pullRequests"])?;
        let merged: Option<Page<PullNode>> = parse(&data["repository"]["merged"])?;
        Ok(items(Some(recent)).chain(items(merged)).collect())
    }
}

/// The merged pull requests that have a finding's thread, but no sticky comment among the comments that were read.
fn missed_stickies(past: &PastPulls) -> impl Iterator<Item = u64> {
    let has_finding = |comments: &[Comment]| {
        comments
            .iter()
            .any(|it| markers::contains_finding(&it.body))
    };
    let has_sticky = move |number: u64| {
        past.merged
            .iter()
            .filter(|merged| merged.number == number)
            .flat_map(|merged| &merged.comments)
            .any(|comment| markers::contains_state(&comment.body))
    };
    past.threads
        .iter()
        .filter(move |it| it.merged && has_finding(&it.thread.comments))
        .map(|it| it.pull)
        .unique()
        .filter(move |number| !has_sticky(*number))
        .take(PULLS_READ_IN_FULL)
}

fn items<T>(page: Option<Page<T>>) -> impl Iterator<Item = T> {
    page.into_iter().flat_map(|page| page.nodes).flatten()
}

impl PullNode {
    fn add_to(self, past: &mut PastPulls) {
        let merged = self.state == "MERGED";
        past.threads
            .extend(items(self.review_threads).filter_map(|node| {
                Some(PastThread {
                    pull: self.number,
                    merged,
                    thread: node.into_thread(&self.url, self.updated_at)?,
                })
            }));
        let comments = items(self.comments)
            .filter_map(|node| node.into_comment(&self.url, self.updated_at))
            .map(|comment| Comment {
                kind: CommentKind::General,
                ..comment
            })
            .collect_vec();
        if merged && !comments.is_empty() {
            past.merged.push(MergedPull {
                number: self.number,
                author: account(self.author),
                comments,
            });
        }
    }
}
