//! Groups inline comments into threads. It does no I/O.
//!
//! Gitea's API has no threads, no replies and no way to resolve. So our reply is a new comment on the same line that
//! names its thread, and we resolve our thread by folding its first comment. Reading removes both kinds of markup.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::{Value, json};

use super::wire;
use crate::forge::{Account, Comment, CommentKind, Thread, markers::is_finding};

const REPLY_LINK: &str = "\n\n[In reply to this thread](";
const REPLY_MARKER: &str = ")\n<!-- fs-review:thread ";
const FOLD_START: &str =
    "<!-- fs-review:resolved -->\n<details>\n<summary>This finding is closed.</summary>\n\n";
const FOLD_END: &str = "\n\n</details>";

/// A line of the diff. The number is 0 on the side that does not have the line.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub path: String,
    pub old_line: u32,
    pub new_line: u32,
}

impl Place {
    /// The place of a thread that `group` made.
    pub fn of(thread: &Thread) -> Self {
        let old_line = thread.id.split_once('-').map(|(_, line)| line.parse());
        Self {
            path: thread.path.clone().unwrap_or_default(),
            old_line: old_line.and_then(Result::ok).unwrap_or(0),
            new_line: thread.line.unwrap_or(0),
        }
    }

    /// The JSON for a comment at this place, as part of a review.
    pub fn comment(&self, body: &str) -> Value {
        json!({ "path": self.path, "old_position": self.old_line, "new_position": self.new_line, "body": body })
    }
}

/// The text of a reply in the thread that starts with `first`.
pub fn reply_body(first: &Comment, body: &str) -> String {
    format!(
        "{body}{REPLY_LINK}{}{REPLY_MARKER}{} -->",
        first.url, first.id
    )
}

/// The text of a first comment that shows its thread as resolved.
pub fn folded(body: &str) -> String {
    format!("{FOLD_START}{body}{FOLD_END}")
}

/// Whether we wrote this text for an inline comment.
pub fn is_ours(body: &str) -> bool {
    is_finding(body) || split_reply(body).is_some()
}

/// The text of a reply of ours, and the id of its thread's first comment.
fn split_reply(body: &str) -> Option<(&str, u64)> {
    let (text, ending) = body.rsplit_once(REPLY_LINK)?;
    let (_, id) = ending.split_once(REPLY_MARKER)?;
    Some((text, id.strip_suffix(" -->")?.parse().ok()?))
}

fn unfolded(body: &str) -> Option<&str> {
    body.strip_prefix(FOLD_START)?.strip_suffix(FOLD_END)
}

/// One inline comment, without our reply or folding markup.
struct Entry {
    comment: Comment,
    place: Place,
    review: u64,
    /// The commit that last changed the line. "Files changed" shows all comments with one place and commit together.
    commit: String,
    first_comment: Option<u64>,
    is_folded: bool,
    resolver: Option<String>,
}

impl From<wire::InlineComment> for Entry {
    fn from(inline: wire::InlineComment) -> Self {
        let comment = inline.comment.into_kind(CommentKind::Inline);
        let reply = split_reply(&comment.body);
        let unfolded = unfolded(&comment.body);
        let body = unfolded.or(reply.map(|(text, _)| text));
        Self {
            place: Place {
                path: inline.path,
                old_line: inline.original_position,
                new_line: inline.position,
            },
            review: inline.pull_request_review_id,
            commit: inline.commit_id,
            first_comment: reply.map(|(_, id)| id),
            is_folded: unfolded.is_some(),
            resolver: inline.resolver.map(|user| user.login),
            comment: Comment {
                body: body.unwrap_or(&comment.body).to_owned(),
                ..comment
            },
        }
    }
}

impl Entry {
    /// Starts a thread with this comment.
    fn into_thread(self, identity: &Account) -> Thread {
        let Self { comment, place, .. } = self;
        let folded_by = self.is_folded.then(|| comment.author.login.clone());
        let resolved = self.is_folded || self.resolver.is_some();
        // With a personal token, the owner may have resolved the thread on the web page. We cannot undo that, so it
        // must not count as resolved by us.
        let resolver = self.resolver.filter(|login| *login != comment.author.login);
        Thread {
            id: match place.old_line {
                0 => comment.id.to_string(),
                old_line => format!("{}-{old_line}", comment.id),
            },
            path: Some(place.path),
            line: Some(place.new_line).filter(|line| *line > 0),
            resolved,
            resolved_by: folded_by.or(resolver),
            can_resolve: comment.author.is(identity),
            comments: vec![comment],
            ..Thread::default()
        }
    }
}

/// Groups the inline comments of a pull request.
///
/// A finding starts a thread. A reply on the web page joins the review of the comment that it answers. Any other
/// comment continues the thread that Gitea shows it with.
pub fn group(comments: Vec<wire::InlineComment>, identity: &Account) -> Vec<Thread> {
    let mut threads: Vec<Thread> = Vec::new();
    let mut by_first_comment = HashMap::new();
    let mut by_review = HashMap::new();
    let mut by_commit = HashMap::new();
    let mut findings_by_commit: HashMap<_, Vec<usize>> = HashMap::new();
    let entries = comments.into_iter().map(Entry::from);
    for entry in entries.sorted_by_key(|entry| entry.comment.id) {
        let in_review = (entry.place.clone(), entry.review);
        let on_commit = (entry.place.clone(), entry.commit.clone());
        let starts_finding = is_finding(&entry.comment.body);
        let continued = match entry.first_comment {
            Some(id) => by_first_comment.get(&id),
            None if starts_finding => None,
            None => by_review.get(&in_review).or(by_commit.get(&on_commit)),
        };
        let index = continued.copied().unwrap_or(threads.len());
        by_review.insert(in_review, index);
        if let Some(thread) = threads.get_mut(index) {
            by_commit.entry(on_commit).or_insert(index);
            thread.comments.push(entry.comment);
            continue;
        }
        by_first_comment.insert(entry.comment.id, index);
        by_commit.insert(on_commit.clone(), index);
        if starts_finding {
            findings_by_commit.entry(on_commit).or_default().push(index);
        }
        threads.push(entry.into_thread(identity));
    }
    let together = findings_by_commit.into_values().filter(|it| it.len() > 1);
    for index in together.flatten() {
        threads[index].shares_replies = true;
    }
    threads
}

#[cfg(test)]
mod tests {
    use super::*;

    const FINDING: &str = "<!-- finding:f_0a1b2c3d -->\nWrong.";

    fn reviewer() -> Account {
        Account {
            login: "reviewer".into(),
            ..Account::default()
        }
    }

    /// Groups comments on one line. Each has its review, the line's commit and its text. Their ids count from 1.
    fn grouped(comments: &[(u64, &str, &str)]) -> Vec<Thread> {
        let inline = |(id, (review, commit, body)): (u64, &(u64, &str, &str))| {
            serde_json::from_value(json!({
                "id": id, "user": { "id": 3, "login": "reviewer" }, "body": body, "html_url": "https://forge.test/c",
                "created_at": "2026-01-01T01:00:00+01:00", "pull_request_review_id": review, "path": "a.py",
                "position": 0, "original_position": 7, "commit_id": commit,
            }))
            .unwrap()
        };
        group((1..).zip(comments).map(inline).collect(), &reviewer())
    }

    fn ids(threads: &[Thread]) -> Vec<Vec<u64>> {
        let ids = |thread: &Thread| thread.comments.iter().map(|it| it.id).collect();
        threads.iter().map(ids).collect()
    }

    fn reply_to(id: u64, body: &str) -> String {
        let first = Comment {
            id,
            ..Comment::default()
        };
        reply_body(&first, body)
    }

    #[test]
    fn a_reply_finds_its_thread_after_the_line_has_another_finding() {
        let threads = grouped(&[
            (1, "old", FINDING),
            (2, "new", FINDING),
            (3, "new", &reply_to(1, "Partly fixed.")),
            (1, "old", "Below the first finding"),
            (3, "new", "Below our reply"),
            (4, "new", "In a review of its own"),
        ]);
        assert_eq!(ids(&threads), [vec![1, 3, 4, 5], vec![2, 6]]);
        assert_eq!(threads[0].comments[1].body, "Partly fixed.");
        assert!(threads.iter().all(|thread| !thread.shares_replies));
    }

    #[test]
    fn a_comment_on_other_code_at_the_same_line_starts_a_thread() {
        let threads = grouped(&[(1, "old", FINDING), (2, "new", "Why?")]);
        assert_eq!(ids(&threads), [[1], [2]]);
    }

    #[test]
    fn two_findings_on_one_line_have_two_threads_that_share_replies() {
        let threads = grouped(&[(1, "a", FINDING), (1, "a", FINDING), (1, "a", "Why?")]);
        assert_eq!(ids(&threads), [vec![1], vec![2, 3]]);
        assert!(threads.iter().all(|thread| thread.shares_replies));
    }

    #[test]
    fn a_folded_finding_reads_as_resolved_by_us() {
        let thread = grouped(&[(1, "a", &folded(FINDING))]).remove(0);
        assert_eq!(thread.comments[0].body, FINDING);
        assert_eq!(thread.resolved_by.as_deref(), Some("reviewer"));
        assert!(thread.resolved && thread.can_resolve);
    }

    #[test]
    fn a_thread_on_a_removed_line_keeps_its_place() {
        let place = Place::of(&grouped(&[(1, "a", FINDING)])[0]);
        assert_eq!((place.old_line, place.new_line), (7, 0));
    }
}
