//! The steps from what the forge shows to what it should show. With nothing to change there are none.

use std::collections::HashSet;

use itertools::Itertools;
use strum::IntoEnumIterator;

use super::{Publication, Report, Shown, markers, placement, shown::OurThread, step::Step};
use crate::{
    forge::{
        InlineComment, NativeReview, NativeVerdict, PullState, ReviewDraft, Status, StatusState,
    },
    policy::OutcomeLabel,
    record::{self, LabelAction, WithheldReason},
    render,
};

/// More would bury the diff, and run into the forge's limit on new content. The sticky comment has the rest.
const MAX_THREADS: usize = 50;

pub fn plan(publication: &Publication, shown: &Shown) -> Vec<Step> {
    let report = publication.report.as_ref();
    let refused = report.map_or(&[][..], |report| &report.state.refused_writes);
    let allowed = |steps: Vec<Step>| {
        steps
            .into_iter()
            .flat_map(|step| step.without(refused))
            .collect_vec()
    };
    // What looks like consent goes first, so that no later failure can leave it standing.
    let mut steps = allowed(retractions(publication, shown));
    let work = allowed(additions(publication, shown));
    let Some(report) = report else {
        return [steps, work].concat();
    };

    let body = shown
        .sticky()
        .map(|(comment, _)| comment.body.replace('\r', ""));
    let is_written = |published| {
        body.as_ref().is_some_and(|body| {
            body.trim()
                == report
                    .sticky_body(shown, publication.dialect, published)
                    .trim()
        })
    };
    let marked = is_written(true);
    if !work.is_empty() && !marked && !is_written(false) {
        steps.push(Step::Sticky { published: false });
    }
    let finished = marked && work.is_empty();
    steps.extend(work);
    steps.extend((!finished).then_some(Step::Sticky { published: true }));
    steps
}

/// What two jobs said twice, because each looked before the other wrote. Both pick the same copy to keep.
pub(super) fn repetitions(shown: &Shown) -> Vec<Step> {
    let mut seen = HashSet::new();
    let threads = (shown
        .our_threads()
        .sorted_by_key(|ours| ours.thread.comments.first().map(|opening| opening.id)))
    .filter(|ours| !seen.insert(ours.finding.id.clone()))
    .filter_map(|ours| ours.thread.comments.iter().exactly_one().ok());
    // The forge goes by a reviewer's latest verdict, so of these the last one stays.
    let requests = (shown.our_standing_reviews())
        .filter(|given| {
            given.verdict == NativeVerdict::RequestChanges
                && given.commit.as_ref() == Some(&shown.pull.head)
        })
        .collect_vec();
    let earlier = requests
        .into_iter()
        .dropping_back(1)
        .cloned()
        .map(Step::Withdraw);
    shown
        .later_stickies()
        .chain(threads)
        .cloned()
        .map(Step::Delete)
        .chain(earlier)
        .collect()
}

/// A named job speaks only through its comment, threads and status: reviews and labels are shared by all jobs.
fn has_a_vote(shown: &Shown) -> bool {
    shown.speaker.name.is_none()
}

fn retractions(publication: &Publication, shown: &Shown) -> Vec<Step> {
    let outcome = &publication.outcome;
    let no_longer_holds = |review: &&NativeReview| match review.verdict {
        NativeVerdict::Approve => {
            outcome.native != Some(NativeVerdict::Approve)
                || review.commit.as_ref() != Some(&shown.pull.head)
        }
        NativeVerdict::RequestChanges => outcome.lifts_change_request,
        NativeVerdict::Comment => false,
    };
    let stale_labels = OutcomeLabel::iter().filter(|label| {
        has_a_vote(shown) && outcome.label != Some(*label) && shown.has_label(label.name())
    });
    let withdrawals = shown
        .our_standing_reviews()
        .filter(no_longer_holds)
        .cloned()
        .map(Step::Withdraw);
    withdrawals
        .chain(stale_labels.map(|label| Step::RemoveLabel(label.name().into())))
        .collect()
}

fn additions(publication: &Publication, shown: &Shown) -> Vec<Step> {
    let outcome = &publication.outcome;
    let url = shown
        .sticky()
        .map(|(comment, _)| comment.url.clone())
        .filter(|url| !url.is_empty());
    let mut steps = Vec::new();
    if let Some(report) = &publication.report {
        let threads = shown.our_threads().collect_vec();
        steps.extend(repetitions(shown));
        steps.extend(native_review(
            publication,
            report,
            shown,
            &threads,
            url.as_deref().unwrap_or(&shown.pull.url),
        ));
        steps.extend(
            threads
                .iter()
                .filter_map(|ours| thread_step(report, ours, shown)),
        );
        steps.extend(
            report
                .labels
                .iter()
                .filter_map(|action| label_step(action, shown)),
        );
    }
    let label = outcome
        .label
        .filter(|label| has_a_vote(shown) && !shown.has_label(label.name()));
    steps.extend(label.map(|label| Step::AddLabel {
        name: label.name().into(),
        colour: Some(label.colour()),
    }));

    let description = publication.status_description.clone();
    let state = outcome
        .status
        .or_else(|| standing_advice(publication, shown));
    let status = state.map(|state| Status {
        name: shown.speaker.status_name(),
        state,
        description,
        url,
    });
    let is_new = |new: &Status| {
        shown
            .our_status()
            .is_none_or(|old| (old.state, &old.description) != (new.state, &new.description))
    };
    steps.extend(status.filter(is_new).map(Step::SetStatus));
    steps.extend(
        (outcome.close && has_a_vote(shown) && shown.pull.state == PullState::Open)
            .then_some(Step::Close),
    );
    steps
}

/// Where advice may set no status but success, one that was set cannot be taken back. Its words can be corrected.
fn standing_advice(publication: &Publication, shown: &Shown) -> Option<StatusState> {
    let report = publication
        .report
        .as_ref()
        .filter(|report| report.advisory && report.change.is_some())?;
    let is_of_head = report.review().head_sha.as_ref() == Some(&shown.pull.head);
    Some(shown.our_status()?.state).filter(|state| is_of_head && *state == StatusState::Success)
}

fn native_review(
    publication: &Publication,
    report: &Report,
    shown: &Shown,
    threads: &[OurThread],
    url: &str,
) -> Option<Step> {
    let (review, pull, name) = (report.review(), &shown.pull, shown.speaker.name.as_deref());
    let has_thread: HashSet<&str> = threads
        .iter()
        .map(|ours| ours.finding.id.as_str())
        .collect();
    let comments: Vec<InlineComment> = (review.findings.iter().unique_by(|finding| &finding.id))
        .filter_map(|finding| {
            placement::inline_comment(finding, report.change.as_ref()?, publication.dialect, name)
        })
        .take(MAX_THREADS)
        .filter(|comment| !has_thread.contains(comment.finding.as_str()))
        .collect();

    // A change request is repeated for a push that does not mend it, which starts a fix agent again. Not for a rebase.
    let is_conclusive = review.complete
        || review
            .findings
            .iter()
            .any(|finding| finding.blocking && !finding.carried);
    let read_anew =
        review.imported || is_conclusive && review.tally.count(record::Outcome::Read) > 0;
    let is_given = |verdict: &NativeVerdict| {
        let mut given = shown
            .our_standing_reviews()
            .filter(|given| given.verdict == *verdict);
        given.any(|given| {
            given.commit.as_ref() == Some(&pull.head)
                || *verdict != NativeVerdict::Approve && !read_anew
        })
    };
    let verdict = publication
        .outcome
        .native
        .filter(|verdict| has_a_vote(shown) && !is_given(verdict));
    (verdict.is_some() || !comments.is_empty()).then(|| {
        Step::Submit(ReviewDraft {
            commit: pull.head.clone(),
            verdict: verdict.unwrap_or(NativeVerdict::Comment),
            body: format!(
                "{}\n\n{}",
                render::review_body(review, url),
                markers::review(name)
            ),
            keep_body: false,
            hand_off: verdict == Some(NativeVerdict::RequestChanges)
                && !pull.fork
                && !shown.has_label("fullsend-no-fix"),
            comments,
        })
    })
}

fn thread_step(report: &Report, ours: &OurThread, shown: &Shown) -> Option<Step> {
    let (review, id, thread) = (report.review(), &ours.finding.id, ours.thread);
    if review.findings.iter().any(|finding| finding.id == *id) {
        return ours.resolved_by_us.then(|| Step::Reopen(thread.clone()));
    }
    let dismissed = review
        .withheld
        .iter()
        .any(|held| held.reason == WithheldReason::Dismissed && held.finding.id == *id);
    // An interrupted run may have found it fixed, and then a complete review no longer knows it.
    let accounts_for_all =
        review.complete && !review.imported && !report.state.overflowed && report.change.is_some();
    let fixed = review.fixed.iter().any(|finding| finding.id == *id)
        || accounts_for_all && review.standing().all(|finding| finding.id != *id);
    if thread.resolved || ours.answered_as_fixed || !(fixed || dismissed) {
        return None;
    }
    let was_dismissed = dismissed
        || report
            .state
            .dismissals
            .iter()
            .any(|dismissal| dismissal.finding.id == *id);
    let answer = (!was_dismissed).then(|| {
        format!(
            "{}\n{}",
            markers::FIXED,
            render::fixed_reply(&shown.pull.head)
        )
    });
    if thread.can_resolve {
        Some(Step::Resolve {
            thread: thread.clone(),
            otherwise: answer,
        })
    } else {
        answer.map(|answer| Step::Reply(thread.clone(), answer))
    }
}

fn label_step(action: &LabelAction, shown: &Shown) -> Option<Step> {
    match action {
        LabelAction::Add(name) => (!shown.has_label(name)).then(|| Step::AddLabel {
            name: name.clone(),
            colour: None,
        }),
        LabelAction::Remove(name) => shown
            .has_label(name)
            .then(|| Step::RemoveLabel(name.clone())),
    }
}

#[cfg(test)]
mod tests;
