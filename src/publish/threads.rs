//! Plans the steps that make each of our threads show its finding's status.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::step::Step;
use crate::{
    findings::{Finding, Status},
    forge::Comment,
    git::Oid,
    policy::Verdict,
    render,
    snapshot::{OurThread, StatusReply, markers},
};

/// Returns the steps that reply in, resolve, reopen or delete our threads.
pub fn steps(
    findings: &[Finding],
    verdict: &Verdict,
    threads: &[OurThread],
    head: &Oid,
) -> Vec<Step> {
    let by_id: HashMap<&str, &Finding> = findings
        .iter()
        .map(|finding| (finding.id.as_str(), finding))
        .collect();
    let mut seen = HashSet::new();
    let mut steps = Vec::new();
    for ours in threads {
        steps.extend(repeated_replies(ours));
        let posted = &ours.finding;
        let is_duplicate = !seen.insert((&posted.id, posted.tracking.moves));
        match (by_id.get(posted.id.as_str()), &ours.thread.comments[..]) {
            // Overlapping jobs both opened this thread. Delete the duplicate, unless someone has replied in it.
            (_, [only]) if is_duplicate => steps.push(Step::Delete(only.clone())),
            (Some(finding), _)
                if finding.status.is_closed() || finding.tracking.moves > posted.tracking.moves =>
            {
                steps.extend(close(finding, ours, head))
            }
            (Some(finding), _) => steps.extend(keep_open(finding, verdict, ours, head)),
            (None, _) => {}
        }
    }
    steps
}

/// Returns the steps that delete a status reply that repeats the previous one. Overlapping jobs post such repeats.
fn repeated_replies(ours: &OurThread) -> impl Iterator<Item = Step> {
    let comments = &ours.thread.comments;
    let is_our_status = |reply: &Comment| {
        comments
            .first()
            .is_some_and(|first| first.author.is(&reply.author))
            && StatusReply::of(reply).is_some()
    };
    let pairs = comments.iter().tuple_windows();
    pairs
        .filter(move |(one, next)| {
            is_our_status(one) && is_our_status(next) && one.body == next.body
        })
        .map(|(_, next)| Step::Delete(next.clone()))
}

/// Returns the steps that close the thread of a finding that is closed, or that has moved to a newer thread.
fn close(finding: &Finding, ours: &OurThread, head: &Oid) -> Vec<Step> {
    let thread = ours.thread;
    if ours.shows_closed() && (thread.resolved || !thread.can_resolve) {
        return Vec::new();
    }
    let reply = (!ours.shows_closed()).then(|| {
        // If the finding is still open, it has moved to another thread, and only this thread is closed.
        let marker = match finding.status.is_closed() {
            true => markers::status(finding),
            false => markers::CLOSED.to_owned(),
        };
        format!("{marker}\n{}", render::closing_reply(finding, head))
    });
    let can_resolve = thread.can_resolve && !thread.resolved;
    // For a fix or a dismissal, resolving the thread is enough, unless an earlier reply says that it is open.
    let needs_reply = ours.status_reply.is_some()
        || !matches!(finding.status, Status::Fixed(_) | Status::Dismissed(_));
    let (first, if_refused) = if can_resolve && !needs_reply {
        (None, reply)
    } else {
        (reply, None)
    };
    let first = first.map(|reply| Step::Reply(thread.clone(), reply));
    first
        .into_iter()
        .chain(can_resolve.then(|| Step::Resolve {
            thread: thread.clone(),
            if_refused,
        }))
        .collect()
}

/// Returns the steps for an open finding: a reply if it is open again or its rank changed, and reopening the thread if
/// we had resolved it.
fn keep_open(finding: &Finding, verdict: &Verdict, ours: &OurThread, head: &Oid) -> Vec<Step> {
    let was_closed = ours.shows_closed();
    let reply = (was_closed || finding.rank() != ours.finding.rank()).then(|| {
        let text = render::open_reply(
            finding,
            (!was_closed).then_some(&ours.finding),
            verdict,
            head,
        );
        Step::Reply(
            ours.thread.clone(),
            format!("{}\n{text}", markers::status(finding)),
        )
    });
    let reopen =
        (ours.resolved_by_us && ours.thread.can_resolve).then(|| Step::Reopen(ours.thread.clone()));
    reply.into_iter().chain(reopen).collect()
}
