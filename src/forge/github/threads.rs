//! Reads and resolves inline threads. Only the GraphQL API shows whether a thread is resolved.

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    GitHub,
    api::{Purpose, purpose},
    wire::{self, User, account},
};
use crate::forge::{Account, Comment, CommentKind, PastThread, Pull, Result, Thread, transport};

pub(super) const READ: Purpose = purpose("read the review threads", "pull-requests: read");
const MAX_PAGES: usize = 100;
pub(super) const THREAD_FIELDS: &str =
    "id path line isResolved resolvedBy { login } viewerCanResolve viewerCanUnresolve";
pub(super) const COMMENT_PAGE_FIELDS: &str = "nodes { fullDatabaseId body url createdAt author { login __typename } } \
                        pageInfo { hasNextPage endCursor }";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Page<T> {
    pub(super) nodes: Vec<Option<T>>,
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
pub(super) struct ThreadNode {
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
pub(super) struct CommentNode {
    /// The id that the REST API takes, as text because it overflows GraphQL's integers.
    full_database_id: Option<String>,
    body: String,
    url: Option<String>,
    created_at: Option<DateTime<Utc>>,
    author: Option<User>,
}

impl GitHub {
    pub(super) async fn identity_and_threads(&self, pull: &Pull) -> Result<(Account, Vec<Thread>)> {
        if self.site.token.is_none() {
            // GraphQL requires a token.
            return Ok((Account::default(), self.threads_by_rest(pull).await?));
        }
        let mut threads = Vec::new();
        let mut after = None;
        for _ in 0..MAX_PAGES {
            let (viewer, page) = self.page_of_threads(pull, after).await?;
            after = page.next();
            for mut node in page.nodes.into_iter().flatten() {
                self.read_remaining_comments(&mut node).await?;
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
        Err(transport::too_many_pages(READ.action))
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
             nodes {{ {THREAD_FIELDS} comments(first: 100) {{ {COMMENT_PAGE_FIELDS} }} }} }} }} }} }}"
        );
        let (owner, name) = self.project.split_once('/').unwrap_or_default();
        let variables =
            json!({ "owner": owner, "name": name, "number": pull.number, "after": after });
        let data: Value = self.api.graphql(READ, &query, variables).await?;
        Ok((
            parse(&data["viewer"])?,
            parse(&data["repository"]["pullRequest"]["reviewThreads"])?,
        ))
    }

    /// Adds the comments beyond a thread's first page.
    async fn read_remaining_comments(&self, thread: &mut ThreadNode) -> Result<()> {
        for _ in 0..MAX_PAGES {
            let Some(after) = thread.comments.next() else {
                return Ok(());
            };
            let query = format!(
                "query($id: ID!, $after: String) {{ node(id: $id) {{ ... on PullRequestReviewThread {{ \
                 comments(first: 100, after: $after) {{ {COMMENT_PAGE_FIELDS} }} }} }} }}"
            );
            let data: Value = self
                .api
                .graphql(READ, &query, json!({ "id": thread.id, "after": after }))
                .await?;
            let page: Page<CommentNode> = parse(&data["node"]["comments"])?;
            thread.comments.nodes.extend(page.nodes);
            thread.comments.page_info = page.page_info;
        }
        Err(transport::too_many_pages(READ.action))
    }

    /// Lists the threads, without whether they are resolved.
    pub(super) async fn threads_by_rest(&self, pull: &Pull) -> Result<Vec<Thread>> {
        let path = format!("pulls/{}/comments", pull.number);
        let threads = group(self.api.list(READ, &path).await?);
        Ok(threads.into_iter().map(|past| past.thread).collect())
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

pub(super) fn parse<'a, T: Deserialize<'a>>(value: &'a Value) -> Result<T> {
    T::deserialize(value).map_err(|error| transport::unreadable(READ.action, &error))
}

impl ThreadNode {
    pub(super) fn into_thread(self, pull_url: &str, pull_updated: DateTime<Utc>) -> Option<Thread> {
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
    pub(super) fn into_comment(
        self,
        pull_url: &str,
        pull_updated: DateTime<Utc>,
    ) -> Option<Comment> {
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

/// Groups REST comments into threads. Each reply names the first comment of its thread. REST does not show whether a
/// thread is resolved.
pub(super) fn group(comments: Vec<wire::InlineComment>) -> Vec<PastThread> {
    let root = |inline: &wire::InlineComment| inline.in_reply_to_id.unwrap_or(inline.comment.id);
    let ordered = comments
        .into_iter()
        .sorted_by_key(|inline| (root(inline), inline.comment.id));
    let thread = |(root, members): (u64, Vec<wire::InlineComment>)| {
        let first = members.first()?;
        let pull = first.pull_request_url.rsplit('/').next()?.parse().ok()?;
        let path = first.path.clone();
        let line = first.line;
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
