//! Notes that quote the threads on the changed files, so that agents do not raise a resolved point again.

use std::collections::HashMap;

use itertools::Itertools;

use super::{
    Sources,
    notes::{Note, Notes, clipped},
};
use crate::{
    forge::{Comment, PastThread, Thread},
    redact,
};

/// Matched anywhere in a comment and with any id, unlike in `forge::markers`. A match hides a thread from
/// verification, so a false match is safer than a missed one.
const FINDING_MARKER: &str = "<!-- finding:";
const REPLY_MARKER: &str = "<!-- fs-review";
const DISMISS_COMMAND: &str = "/fs-dismiss";
const MAX_COMMENT_BYTES: usize = 500;
/// Of a long thread, only the first comment and this many of the last replies are shown.
const LAST_REPLIES: usize = 3;

pub fn notes(sources: &Sources) -> Notes {
    let current_paths: HashMap<&str, &str> = sources
        .files
        .iter()
        .flat_map(|file| file.paths().map(|path| (path, file.path.as_str())))
        .collect();
    let current = sources.threads.iter().map(|thread| (None, thread));
    let past = sources
        .past_threads
        .iter()
        .filter_map(|past| Some((past.pull, usable_past_thread(past)?)))
        .collect_vec();
    let past = past.iter().map(|(pull, thread)| (Some(*pull), thread));
    let mut notes = Notes::default();
    for (pull, thread) in current
        .chain(past)
        .filter(|(_, thread)| is_worth_showing(thread))
    {
        let file = thread
            .path
            .as_deref()
            .and_then(|path| current_paths.get(path).copied());
        if file.is_some() || thread.path.is_none() && pull.is_none() {
            let mut note = Note::new("threads", &title(pull, thread), &transcript(thread));
            // An argument against a finding may reach verification only as a rebuttal, because rebuttals have limits.
            note.is_for_agents_only = is_ours(thread) || has_our_answer(thread);
            notes.add(file, note);
        }
    }
    notes
}

/// Returns a thread of an earlier pull request, without our replies.
///
/// `None` if it may contain a dismissal, because only the state says which dismissals are valid. Also `None` if we
/// answered an argument in it, or if it is about our finding on a pull request that was not merged.
fn usable_past_thread(past: &PastThread) -> Option<Thread> {
    let mut thread = past.thread.clone();
    let is_finding = is_ours(&thread);
    let mut replies = thread.comments.split_off(1.min(thread.comments.len()));
    replies.retain(|reply| !reply.body.contains(REPLY_MARKER));
    thread.comments.extend(replies);
    // Skip our own first comment, which mentions the command in its instructions.
    let mut by_people = thread.comments.iter().skip(is_finding.into());
    let has_command = by_people.any(|it| it.body.to_lowercase().contains(DISMISS_COMMAND));
    (!has_command && !has_our_answer(&past.thread) && (past.merged || !is_finding))
        .then_some(thread)
}

fn has_our_answer(thread: &Thread) -> bool {
    let mut lines = thread
        .comments
        .iter()
        .flat_map(|comment| comment.body.lines());
    lines.any(|line| line.starts_with(REPLY_MARKER) && line.contains(":answer "))
}

/// Whether it starts with one of our findings, or with a general comment that a program wrote.
fn is_ours(thread: &Thread) -> bool {
    thread.comments.first().is_some_and(|first| {
        first.body.contains(FINDING_MARKER) || thread.path.is_none() && first.body.contains("<!--")
    })
}

/// Whether the model should see a thread. Our own findings and summaries are left out unless a person replied.
fn is_worth_showing(thread: &Thread) -> bool {
    let Some((first, replies)) = thread.comments.split_first() else {
        return false;
    };
    let is_automatic = |reply: &Comment| {
        reply.author.bot || reply.author.is(&first.author) && reply.body.contains("<!--")
    };
    !is_ours(thread) || !replies.iter().all(is_automatic)
}

fn title(pull: Option<u64>, thread: &Thread) -> String {
    let kind = if thread.resolution_unknown {
        "Thread"
    } else if thread.resolved {
        "Resolved thread"
    } else {
        "Open thread"
    };
    let place = match (&thread.path, thread.line) {
        (Some(path), Some(line)) => format!(" at {path}:{line}"),
        (Some(path), None) => format!(" on {path}"),
        (None, _) => String::new(),
    };
    let pull = pull.map_or("this pull request".to_owned(), |number| {
        format!("the earlier pull request {number}")
    });
    format!("{kind}{place}, in {pull}")
}

fn transcript(thread: &Thread) -> String {
    let skipped = thread.comments.len().saturating_sub(1 + LAST_REPLIES);
    let format_comment = |comment: &Comment| {
        let words = visible(&redact::mask_prose(&comment.body))
            .split_whitespace()
            .join(" ");
        format!(
            "{}: {}",
            comment.author.login,
            clipped(&words, MAX_COMMENT_BYTES)
        )
    };
    let cut = (skipped > 0).then(|| format!("[cut: {skipped} replies]"));
    thread
        .comments
        .iter()
        .take(1)
        .map(format_comment)
        .chain(cut)
        .chain(thread.comments.iter().skip(1 + skipped).map(format_comment))
        .join("\n")
}

/// Removes HTML comments, which people in the thread could not see.
fn visible(body: &str) -> String {
    let mut parts = body.split("<!--");
    let first = parts.next();
    first
        .into_iter()
        .chain(parts.filter_map(|part| Some(part.split_once("-->")?.1)))
        .collect()
}
