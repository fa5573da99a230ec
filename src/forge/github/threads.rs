//! Inline threads. Only GraphQL knows whether one is resolved, and which account an installation's token belongs to.

use std::cmp::Reverse;

use chrono::{DateTime, Utc};
use futures::future::try_join_all;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    GitHub,
    api::{Purpose, purpose},
    wire::{self, User, account},
};
use crate::forge::{
    Account, Comment, CommentKind, Forge, MergedPull, PastPulls, PastThread, Pull, Result, Thread,
    transport,
};

const READ: Purpose = purpose("read the review threads", "pull-requests: read");
const MAX_PAGES: usize = 100;
/// How much is read of other pull requests. GitHub charges a rate limit point for every 100 threads asked for.
const RECENT_PULLS: usize = 20;
const THREADS_PER_PULL: usize = 25;
const MERGED_PULLS: usize = 50;
/// The sticky comment is posted at the first review, so it is usually among the first comments.
const COMMENTS_PER_PULL: usize = 20;
/// Where it is not, all comments are read. That takes two requests or more.
const PULLS_READ_IN_FULL: usize = 3;
const THREAD: &str =
    "id path line isResolved resolvedBy { login } viewerCanResolve viewerCanUnresolve";
const COMMENTS: &str = "nodes { fullDatabaseId body url createdAt author { login __typename } } \
                        pageInfo { hasNextPage endCursor }";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    nodes: Vec<Option<T>>,
    #[serde(default)]
    page_info: Value,
}

impl<T> Page<T> {
    fn next(&self) -> Option<String> {
        self.page_info["endCursor"]
            .as_str()
            .filter(|_| self.page_info["hasNextPage"] == true)
            .map(str::to_owned)
    }
}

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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThreadNode {
    id: String,
    path: Option<String>,
    line: Option<u32>,
    is_resolved: bool,
    resolved_by: Option<User>,
    viewer_can_resolve: Option<bool>,
    viewer_can_unresolve: Option<bool>,
    comments: Page<CommentNode>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommentNode {
    /// The id that the REST API takes, as text because it overflows GraphQL's integers.
    full_database_id: Option<String>,
    body: String,
    url: Option<String>,
    created_at: Option<DateTime<Utc>>,
    author: Option<User>,
}

impl GitHub {
    /// The token's own account. REST refuses to name that of an installation.
    pub(super) async fn identity(&self) -> Result<&Account> {
        let ask = || async {
            let read = purpose("find the token's account", "pull-requests: read");
            let data: Value = self
                .api
                .graphql(read, "query { viewer { login } }", json!({}))
                .await?;
            let viewer = User::deserialize(&data["viewer"])
                .map_err(|error| transport::unreadable(read.action, &error))?;
            Ok(account(Some(viewer)))
        };
        self.identity.get_or_try_init(ask).await
    }

    pub(super) async fn identity_and_threads(&self, pull: &Pull) -> Result<(Account, Vec<Thread>)> {
        if self.site.token.is_none() {
            // GraphQL requires a token.
            return Ok((Account::default(), self.threads_by_rest(pull).await?));
        }
        let (mut threads, mut after) = (Vec::new(), None);
        for _ in 0..MAX_PAGES {
            let (viewer, page) = self.page_of_threads(pull, after).await?;
            after = page.next();
            for mut node in page.nodes.into_iter().flatten() {
                self.complete(&mut node).await?;
                threads.extend(node.into_thread(&pull.url, pull.updated));
            }
            if after.is_none() {
                let identity = self
                    .identity
                    .get_or_init(|| async { account(Some(viewer)) })
                    .await;
                return Ok((identity.clone(), threads));
            }
        }
        Err(transport::endless(READ.action))
    }

    async fn page_of_threads(
        &self,
        pull: &Pull,
        after: Option<String>,
    ) -> Result<(User, Page<ThreadNode>)> {
        let query = format!(
            "query($owner: String!, $name: String!, $number: Int!, $after: String) {{ viewer {{ login }} \
             repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{ \
             reviewThreads(first: 100, after: $after) {{ pageInfo {{ hasNextPage endCursor }} \
             nodes {{ {THREAD} comments(first: 100) {{ {COMMENTS} }} }} }} }} }} }}"
        );
        let (owner, name) = self.project.split_once('/').unwrap_or_default();
        let variables =
            json!({ "owner": owner, "name": name, "number": pull.number, "after": after });
        let data: Value = self.api.graphql(READ, &query, variables).await?;
        Ok((
            part(&data["viewer"])?,
            part(&data["repository"]["pullRequest"]["reviewThreads"])?,
        ))
    }

    /// Adds the comments beyond a thread's first page.
    async fn complete(&self, thread: &mut ThreadNode) -> Result<()> {
        for _ in 0..MAX_PAGES {
            let Some(after) = thread.comments.next() else {
                return Ok(());
            };
            let query = format!(
                "query($id: ID!, $after: String) {{ node(id: $id) {{ ... on PullRequestReviewThread {{ \
                 comments(first: 100, after: $after) {{ {COMMENTS} }} }} }} }}"
            );
            let data: Value = self
                .api
                .graphql(READ, &query, json!({ "id": thread.id, "after": after }))
                .await?;
            let page: Page<CommentNode> = part(&data["node"]["comments"])?;
            thread.comments.nodes.extend(page.nodes);
            thread.comments.page_info = page.page_info;
        }
        Err(transport::endless(READ.action))
    }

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

    /// Lists the threads, without whether they are resolved.
    pub(super) async fn threads_by_rest(&self, pull: &Pull) -> Result<Vec<Thread>> {
        let path = format!("pulls/{}/comments", pull.number);
        let threads = group(self.api.list(READ, &path).await?);
        Ok(threads.into_iter().map(|past| past.thread).collect())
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
             nodes {{ {THREAD} comments(first: 100) {{ {COMMENTS} }} }} }} }} }} \
             merged: pullRequests(first: {MERGED_PULLS}, states: MERGED, {latest_first}) {{ \
             nodes {{ number url updatedAt state author {{ login __typename }} \
             comments(first: {COMMENTS_PER_PULL}) {{ {COMMENTS} }} }} }} }} }}"
        );
        let (owner, name) = self.project.split_once('/').unwrap_or_default();
        let variables = json!({ "owner": owner, "name": name });
        let data: Value = self.api.graphql(READ, &query, variables).await?;
        let recent: Page<PullNode> = part(&data["repository"]["pullRequests"])?;
        let merged: Option<Page<PullNode>> = part(&data["repository"]["merged"])?;
        Ok(items(Some(recent)).chain(items(merged)).collect())
    }

    pub(super) async fn resolve(&self, thread: &Thread, resolved: bool) -> Result<()> {
        let verb = if resolved { "resolve" } else { "unresolve" };
        let query = format!(
            "mutation($id: ID!) {{ {verb}ReviewThread(input: {{threadId: $id}}) {{ thread {{ id }} }} }}"
        );
        let action = format!("{verb} a thread");
        self.api
            .graphql::<Value>(
                purpose(&action, "contents: write"),
                &query,
                json!({ "id": thread.id }),
            )
            .await
            .map(drop)
    }
}

/// The merged pull requests that have a finding's thread, and no sticky comment among the comments that were read.
fn missed_stickies(past: &PastPulls) -> impl Iterator<Item = u64> {
    let has_line =
        |comments: &[Comment], start: &str| comments.iter().any(|it| it.body.contains(start));
    let has_sticky = move |number: &u64| {
        let mut merged = past.merged.iter();
        merged.any(|it| it.number == *number && has_line(&it.comments, "<!-- fs-review:state:"))
    };
    past.threads
        .iter()
        .filter(move |it| it.merged && has_line(&it.thread.comments, "<!-- finding:"))
        .map(|it| it.pull)
        .unique()
        .filter(move |number| !has_sticky(number))
        .take(PULLS_READ_IN_FULL)
}

fn part<'a, T: Deserialize<'a>>(value: &'a Value) -> Result<T> {
    T::deserialize(value).map_err(|error| transport::unreadable(READ.action, &error))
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

impl ThreadNode {
    fn into_thread(self, pull_url: &str, pull_updated: DateTime<Utc>) -> Option<Thread> {
        let comments = self
            .comments
            .nodes
            .into_iter()
            .flatten()
            .filter_map(|node| node.into_comment(pull_url, pull_updated))
            .collect_vec();
        let can_toggle = if self.is_resolved {
            self.viewer_can_unresolve
        } else {
            self.viewer_can_resolve
        };
        (!comments.is_empty()).then(|| Thread {
            id: self.id,
            path: self.path,
            line: self.line,
            resolved: self.is_resolved,
            resolution_unknown: false,
            shares_replies: false,
            resolved_by: self.resolved_by.map(|user| account(Some(user)).login),
            can_resolve: can_toggle.unwrap_or(true),
            comments,
        })
    }
}

impl CommentNode {
    fn into_comment(self, pull_url: &str, pull_updated: DateTime<Utc>) -> Option<Comment> {
        let id = self.full_database_id?.parse().ok()?;
        Some(Comment {
            id,
            kind: CommentKind::Inline,
            author: account(self.author),
            body: self.body,
            url: self
                .url
                .unwrap_or_else(|| format!("{pull_url}#discussion_r{id}")),
            created: self.created_at.unwrap_or(pull_updated),
        })
    }
}

/// Groups REST comments into threads. Each reply names the first comment of its thread; none says if it is resolved.
fn group(comments: Vec<wire::InlineComment>) -> Vec<PastThread> {
    let root = |inline: &wire::InlineComment| inline.in_reply_to_id.unwrap_or(inline.comment.id);
    let ordered = comments
        .into_iter()
        .sorted_by_key(|inline| (root(inline), inline.comment.id));
    let thread = |(root, members): (u64, Vec<wire::InlineComment>)| {
        let first = members.first()?;
        let pull = first.pull_request_url.rsplit('/').next()?.parse().ok()?;
        let (path, line) = (first.path.clone(), first.line);
        let comments = members
            .into_iter()
            .map(|inline| inline.comment.into_kind(CommentKind::Inline))
            .collect();
        Some(PastThread {
            pull,
            merged: false,
            thread: Thread {
                id: root.to_string(),
                path,
                line,
                comments,
                resolution_unknown: true,
                ..Thread::default()
            },
        })
    };
    ordered
        .chunk_by(root)
        .into_iter()
        .map(|(root, members)| (root, members.collect()))
        .filter_map(thread)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_join_their_thread_oldest_first() {
        let comment = |id: u64, parent: Option<u64>| json!({"id": id, "in_reply_to_id": parent, "pull_request_url": "x/pulls/7"});
        let listed = json!([
            comment(4, Some(1)),
            comment(3, None),
            comment(2, Some(1)),
            comment(1, None)
        ]);
        let threads = group(serde_json::from_value(listed).unwrap());
        let ids = |past: &PastThread| {
            (
                past.pull,
                past.thread
                    .comments
                    .iter()
                    .map(|comment| comment.id)
                    .collect_vec(),
            )
        };
        assert_eq!(
            threads.iter().map(ids).collect_vec(),
            [(7, vec![1, 2, 4]), (7, vec![3])]
        );
    }
}
