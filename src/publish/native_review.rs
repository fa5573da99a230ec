//! Plans the steps for the native review: our approval or change request, and the inline comments.

use std::{cmp::Reverse, collections::HashSet};

use itertools::Itertools;

use super::{Publication, Summary, placement, step::Step};
use crate::{
    findings::Finding,
    forge::{InlineComment, NativeReview, NativeVerdict, ReviewDraft, StatusState},
    policy::Outcome,
    record, render,
    snapshot::{ForgeView, OurThread, markers},
    store,
};

/// The limit on findings that get a thread. More would hide the diff and reach the forge's rate limit on new content.
/// The sticky comment lists the rest.
const MAX_THREADS: usize = 50;
/// The limit on findings that get a hidden copy in a review's body.
const MAX_COPIES: usize = 200;

/// Returns our approvals and change requests that the forge still counts.
fn active_reviews(view: &ForgeView) -> Vec<&NativeReview> {
    let all = view.our_verdicts();
    if !view.dialect.replaces_verdicts {
        return all;
    }
    all.chunk_by(|one, next| one.verdict == next.verdict)
        .last()
        .unwrap_or_default()
        .to_vec()
}

/// Returns the steps that withdraw our approvals and change requests that do not match the outcome.
pub fn withdrawals(publication: &Publication, view: &ForgeView) -> Vec<Step> {
    let outcome = &publication.outcome;
    let head = Some(&view.pull.head);
    let active = active_reviews(view);
    let is_approval = |review: &&NativeReview| review.verdict == NativeVerdict::Approve;
    // If we could not dismiss an approval, a change request replaced it. Withdrawing that request would bring the
    // approval back, so it stays until the status is green.
    let hides_approval =
        view.our_verdicts().iter().any(is_approval) && !active.iter().any(is_approval);
    let lifts = outcome.lifts_change_request
        && (!hides_approval || outcome.status == Some(StatusState::Success));
    let last_request = active
        .iter()
        .rposition(|review| !is_approval(review) && review.commit.as_ref() == head);
    let no_longer_holds = |(index, review): &(usize, &NativeReview)| match review.verdict {
        NativeVerdict::Approve => {
            outcome.native != Some(NativeVerdict::Approve) || review.commit.as_ref() != head
        }
        // Overlapping jobs may both have requested changes to the head. Keep only the last request.
        _ => lifts || review.commit.as_ref() == head && Some(*index) != last_request,
    };
    let must_replace = view.dialect.replaces_verdicts && outcome.native.is_none();
    let withdraw = |(_, review): (usize, &NativeReview)| Step::Withdraw {
        review: review.clone(),
        if_refused: (must_replace && is_approval(&review)).then(|| ReviewDraft {
            commit: view.pull.head.clone(),
            verdict: NativeVerdict::RequestChanges,
            body: format!("{}\n\n{}", render::APPROVAL_REPLACED, markers::review(None)),
            hand_off: false,
            keep_body: false,
            comments: Vec::new(),
        }),
    };
    active
        .iter()
        .copied()
        .enumerate()
        .filter(no_longer_holds)
        .map(withdraw)
        .collect()
}

/// Returns the reason that the forge shows beside a withdrawn review.
pub fn why_withdrawn(review: &NativeReview, publication: &Publication) -> String {
    let summary = publication.summary.as_ref();
    summary
        .filter(|_| review.verdict == NativeVerdict::Approve)
        .and_then(|summary| render::approval_withdrawn(&summary.report.verdict))
        .unwrap_or("Superseded by updated review".into())
}

/// Returns the step that submits a review with everything that is missing on the forge, or `None` if nothing is.
///
/// That can be a verdict, inline comments, and hidden copies of findings that have no thread. The copies restore the
/// findings if the sticky comment is overwritten. `url` is the sticky comment's.
pub fn submission(
    outcome: &Outcome,
    summary: &Summary,
    view: &ForgeView,
    threads: &[OurThread],
    url: &str,
) -> Option<Step> {
    let pull = &view.pull;
    let name = view.bot.name.as_deref();
    let has_thread: HashSet<_> = threads
        .iter()
        .map(|ours| (&ours.finding.id, ours.finding.tracking.moves))
        .collect();
    let lacks_thread =
        |finding: &Finding| !has_thread.contains(&(&finding.id, finding.tracking.moves));
    let place = |finding| {
        Some((
            finding,
            placement::inline_comment(
                finding,
                &summary.report.verdict,
                &summary.pull,
                summary.change.as_ref()?,
                view.dialect,
                name,
            )?,
        ))
    };
    let placed = summary
        .report
        .verdict
        .shown
        .iter()
        .filter(|it| !it.tracking.quote_gone)
        .filter_map(place)
        .take(MAX_THREADS);
    let comments: Vec<InlineComment> = placed
        .filter(|(finding, _)| lacks_thread(finding))
        .map(|(_, comment)| comment)
        .collect();

    let verdict = outcome
        .native
        .filter(|verdict| view.bot.votes() && !is_given(*verdict, summary, view));
    let is_inline =
        |finding: &Finding| comments.iter().any(|comment| comment.finding == finding.id);
    // If a verdict is submitted anyway, it also carries the copies of findings that were only confirmed again.
    let to_copy = missing_copies(summary, view, threads)
        .into_iter()
        .filter(|it| verdict.is_some() || it.needs_own_review && lacks_thread(it.finding))
        .map(|it| it.finding)
        .filter(|finding| !is_inline(finding))
        .collect_vec();
    if verdict.is_none() && comments.is_empty() && to_copy.is_empty() {
        return None;
    }
    let copies = (!to_copy.is_empty()).then(|| store::hide_findings(&to_copy));
    let lead = render::review_body(&summary.report.verdict, url) + "\n\n";
    let hidden = [markers::review(name)]
        .into_iter()
        .chain(copies)
        .join("\n\n");
    let dialect = view.dialect;
    let listed =
        if verdict == Some(NativeVerdict::RequestChanges) && dialect.findings_in_change_request {
            let room = dialect
                .max_comment_bytes
                .saturating_sub(lead.len() + hidden.len());
            render::findings_block(&summary.report, &summary.pull, room)
        } else {
            String::new()
        };
    Some(Step::Submit(ReviewDraft {
        commit: pull.head.clone(),
        verdict: verdict.unwrap_or(NativeVerdict::Comment),
        body: format!("{lead}{listed}{hidden}"),
        hand_off: verdict == Some(NativeVerdict::RequestChanges)
            && !pull.fork
            && !view.has_label("fullsend-no-fix"),
        keep_body: !to_copy.is_empty(),
        comments,
    }))
}

/// A finding whose posted copy is missing or older.
struct MissingCopy<'a> {
    finding: &'a Finding,
    /// Whether to submit a review only for this copy. That is so if the finding has no copy yet, or was reopened or
    /// became more severe since.
    needs_own_review: bool,
}

/// Returns the findings that withhold approval and need a new copy.
fn missing_copies<'a>(
    summary: &'a Summary,
    view: &ForgeView,
    threads: &[OurThread],
) -> Vec<MissingCopy<'a>> {
    let copies = view
        .findings_in_reviews()
        .into_iter()
        .chain(threads.iter().map(|ours| ours.finding.clone()));
    let latest = copies
        .into_grouping_map_by(|copy| copy.id.clone())
        .max_by_key(|_, copy| copy.tracking.version);
    let withholding = &summary.report.verdict.withholding;
    let important = summary
        .state
        .findings
        .iter()
        .filter(|it| withholding.contains(&it.id) && !it.is_imported());
    let compare = |finding: &'a Finding| {
        let needs_own_review = match latest.get(&finding.id) {
            None => true,
            Some(copy) if copy.tracking.version < finding.tracking.version => {
                !finding.carried || copy.rank() < finding.rank()
            }
            Some(_) => return None,
        };
        Some(MissingCopy {
            finding,
            needs_own_review,
        })
    };
    important
        .sorted_by_key(|it| (Reverse(it.rank()), &it.id))
        .take(MAX_COPIES)
        .filter_map(compare)
        .collect()
}

/// Returns whether the forge already has this verdict of ours, so that it need not be submitted.
///
/// A change request is repeated after a push that does not fix the findings, which starts a fix agent again. It is not
/// repeated after a rebase.
fn is_given(verdict: NativeVerdict, summary: &Summary, view: &ForgeView) -> bool {
    let review = &summary.report.review;
    let decided = &summary.report.verdict;
    let is_conclusive = decided.is_complete()
        || decided
            .shown
            .iter()
            .any(|it| decided.blocks(it) && !it.carried);
    let has_new_review =
        review.imported.is_some() || is_conclusive && review.tally.count(record::Outcome::Read) > 0;
    let mut given = active_reviews(view)
        .into_iter()
        .filter(|given| given.verdict == verdict && !view.is_behind_dismissal(given));
    given.any(|given| {
        given.commit.as_ref() == Some(&view.pull.head)
            || verdict != NativeVerdict::Approve && !has_new_review
    })
}
