//! The steps for the forge's own review: our approval or change request, and the inline comments.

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

/// More would bury the diff, and run into the forge's limit on new content. The sticky comment has the rest.
const MAX_THREADS: usize = 50;
/// How many findings are copied into reviews.
const MAX_COPIES: usize = 200;

/// Our verdicts that the forge counts.
fn standing(view: &ForgeView) -> Vec<&NativeReview> {
    let all = view.our_verdicts();
    if !view.dialect.replaces_verdicts {
        return all;
    }
    all.chunk_by(|one, next| one.verdict == next.verdict)
        .last()
        .unwrap_or_default()
        .to_vec()
}

pub fn withdrawals(publication: &Publication, view: &ForgeView) -> Vec<Step> {
    let outcome = &publication.outcome;
    let head = Some(&view.pull.head);
    let standing = standing(view);
    let is_approval = |review: &&NativeReview| review.verdict == NativeVerdict::Approve;
    // A change request that replaces an approval which we could not dismiss stays until the status is green.
    let hides_approval =
        view.our_verdicts().iter().any(is_approval) && !standing.iter().any(is_approval);
    let lifts = outcome.lifts_change_request
        && (!hides_approval || outcome.status == Some(StatusState::Success));
    let last_request = standing
        .iter()
        .rposition(|review| !is_approval(review) && review.commit.as_ref() == head);
    let no_longer_holds = |(index, review): &(usize, &NativeReview)| match review.verdict {
        NativeVerdict::Approve => {
            outcome.native != Some(NativeVerdict::Approve) || review.commit.as_ref() != head
        }
        // Overlapping jobs may both have requested changes.
        _ => lifts || review.commit.as_ref() == head && Some(*index) != last_request,
    };
    let must_replace = view.dialect.replaces_verdicts && outcome.native.is_none();
    let withdraw = |(_, review): (usize, &NativeReview)| Step::Withdraw {
        review: review.clone(),
        otherwise: (must_replace && is_approval(&review)).then(|| ReviewDraft {
            commit: view.pull.head.clone(),
            verdict: NativeVerdict::RequestChanges,
            body: format!("{}\n\n{}", render::APPROVAL_REPLACED, markers::review(None)),
            hand_off: false,
            keep_body: false,
            comments: Vec::new(),
        }),
    };
    standing
        .iter()
        .copied()
        .enumerate()
        .filter(no_longer_holds)
        .map(withdraw)
        .collect()
}

/// The reason that the forge shows beside a withdrawn review.
pub fn why_withdrawn(review: &NativeReview, publication: &Publication) -> String {
    let summary = publication.summary.as_ref();
    summary
        .filter(|_| review.verdict == NativeVerdict::Approve)
        .and_then(|summary| render::approval_withdrawn(&summary.report.verdict))
        .unwrap_or("Superseded by updated review".into())
}

/// The review with whatever the forge lacks: a verdict, inline comments, or copies of findings that have no thread.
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
    let mut to_copy = uncopied(summary, view, threads);
    // A verdict is posted anyway, so it also records which findings were confirmed again.
    to_copy.retain(|(finding, is_needed)| {
        !is_inline(finding) && (verdict.is_some() || *is_needed && lacks_thread(finding))
    });
    let to_copy = to_copy
        .into_iter()
        .map(|(finding, _)| finding)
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

/// The findings that withhold approval and are newer than their posted copies.
///
/// Each comes with whether it has no copy yet, or has been reopened or become more severe since.
fn uncopied<'a>(
    summary: &'a Summary,
    view: &ForgeView,
    threads: &[OurThread],
) -> Vec<(&'a Finding, bool)> {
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
    let compare = |finding: &'a Finding| match latest.get(&finding.id) {
        None => Some((finding, true)),
        Some(copy) if copy.tracking.version < finding.tracking.version => {
            Some((finding, !finding.carried || copy.rank() < finding.rank()))
        }
        Some(_) => None,
    };
    important
        .sorted_by_key(|it| (Reverse(it.rank()), &it.id))
        .take(MAX_COPIES)
        .filter_map(compare)
        .collect()
}

/// A change request is repeated after a push that does not fix it, which starts a fix agent again. Not after a rebase.
fn is_given(verdict: NativeVerdict, summary: &Summary, view: &ForgeView) -> bool {
    let review = &summary.report.review;
    let decided = &summary.report.verdict;
    let is_conclusive = decided.is_complete()
        || decided
            .shown
            .iter()
            .any(|it| decided.blocks(it) && !it.carried);
    let read_anew =
        review.imported.is_some() || is_conclusive && review.tally.count(record::Outcome::Read) > 0;
    let mut given = standing(view)
        .into_iter()
        .filter(|given| given.verdict == verdict && !view.is_behind_dismissal(given));
    given.any(|given| {
        given.commit.as_ref() == Some(&view.pull.head)
            || verdict != NativeVerdict::Approve && !read_anew
    })
}
