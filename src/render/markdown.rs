//! The review as it is shown on a pull request, in fullsend's layout. It never holds a cost or a time.

use itertools::Itertools;

use super::{
    Extras,
    inert::{self, cell, code},
    summary::{self, count},
};
use crate::{
    policy,
    record::{Action, Category, Criterion, Finding, Judgement, NO_FILE, Review},
};

const LINE_CHARS: usize = 400;
const LIST_ITEMS: usize = 20;

/// How much is shown. Less than everything only where a comment would not fit.
#[derive(Clone, Copy)]
pub(super) struct Room {
    /// Findings, and also criteria.
    pub items: usize,
    /// For each description and remediation.
    pub chars: usize,
}

impl Room {
    pub const UNLIMITED: Self = Self {
        items: usize::MAX,
        chars: usize::MAX,
    };
}

pub fn markdown(review: &Review, extras: &Extras) -> String {
    within(review, extras, Room::UNLIMITED)
}

pub(super) fn within(review: &Review, extras: &Extras, room: Room) -> String {
    let mut blocks = vec!["## Review".to_owned()];
    blocks.extend(headline(review, extras));
    blocks.extend(findings(review, room));
    blocks.extend(criteria(&review.criteria, room));
    blocks.extend(closed(review, extras));
    blocks.extend(not_checked(review));
    for footer in [
        protected_paths(review),
        labels(review),
        account(review, extras, room),
        next_steps(review, extras),
    ] {
        blocks.extend(footer.map(|footer| format!("---\n\n{footer}")));
    }
    blocks.join("\n\n") + "\n"
}

fn line(text: &str) -> String {
    inert::line(text, LINE_CHARS)
}

fn list(items: impl IntoIterator<Item = String, IntoIter: ExactSizeIterator>) -> String {
    let items = items.into_iter();
    let more = items
        .len()
        .checked_sub(LIST_ITEMS)
        .filter(|more| *more > 0)
        .map(|more| format!("and {more} more"));
    items
        .take(LIST_ITEMS)
        .chain(more)
        .map(|item| format!("- {item}"))
        .join("\n")
}

fn section(title: &str, body: String) -> Option<String> {
    (!body.is_empty()).then(|| format!("### {title}\n\n{body}"))
}

fn headline(review: &Review, extras: &Extras) -> Vec<String> {
    let verdict = summary::verdict(review, extras.advisory);
    let reviewed = review.skipped.is_none() && !review.has_nothing_to_review();
    let clean = reviewed && review.action == Action::Approve && review.findings.is_empty();
    let advisory = if extras.advisory {
        " This review is advisory."
    } else {
        ""
    };
    let praise = if clean { " Looks good to me." } else { "" };
    let mut blocks = vec![format!(
        "**{}:** {}.{praise}{advisory}",
        verdict.title,
        line(&verdict.why)
    )];
    if review.skipped.is_none() && (!review.complete || review.action == Action::Failure) {
        blocks.extend(
            review
                .reason
                .as_deref()
                .map(|reason| format!("**Reason:** {}", inert::word(reason))),
        );
        blocks.push(
            "This change was not reviewed in full. Do not take this for an approval.".to_owned(),
        );
        blocks.push(list(
            review
                .gaps
                .iter()
                .map(|gap| line(&gap.message.replace("\nhelp:", "; help:"))),
        ));
    }
    blocks.extend(
        extras
            .overridden
            .map(|it| format!("**Overridden** by {}: {}", code(&it.by), line(&it.reason))),
    );
    blocks.extend(extras.approved_by.map(|by| {
        format!(
            "The manual review is settled: {} approved this commit.",
            code(by)
        )
    }));
    blocks.extend(
        extras
            .refusals
            .iter()
            .take(LIST_ITEMS)
            .map(|refusal| format!("**Command refused:** {}", line(refusal))),
    );
    blocks.retain(|block| !block.is_empty());
    blocks
}

fn findings(review: &Review, room: Room) -> Option<String> {
    let carried = review
        .findings
        .iter()
        .filter(|finding| finding.carried)
        .count();
    let is_rereview = carried > 0 || !review.fixed.is_empty();
    let mut blocks = Vec::new();
    if is_rereview && !review.findings.is_empty() {
        let new = review.findings.len() - carried;
        blocks.push(format!(
            "{new} new, {carried} still open, {} fixed.",
            review.fixed.len()
        ));
    }
    let mut shown = summary::by_gravity(&review.findings);
    if shown.len() > room.items {
        shown.sort_by_key(|finding| !finding.blocking);
        shown.truncate(room.items);
        shown.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    }
    for (severity, group) in &shown.iter().chunk_by(|finding| finding.severity) {
        blocks.push(format!("#### {severity:?}"));
        blocks.push(
            group
                .map(|finding| item(finding, is_rereview, room.chars))
                .join("\n"),
        );
    }
    let left_out = review.findings.len() - shown.len();
    if left_out > 0 {
        blocks.push(format!(
            "No room here for {}. The result file lists them all.",
            count(left_out, "more finding")
        ));
    }
    section("Findings", blocks.join("\n\n"))
}

fn lead(finding: &Finding) -> String {
    let place = if finding.file == NO_FILE {
        String::new()
    } else {
        format!(" {}", code(&finding.place()))
    };
    format!("**[{}]**{place} —", inert::word(&finding.category))
}

fn item(finding: &Finding, is_rereview: bool, chars: usize) -> String {
    let shorten = |text: &str| inert::clip(inert::plain(text).trim(), chars).into_owned();
    let mut text = shorten(&finding.description);
    if let Some(remediation) = finding
        .remediation
        .as_deref()
        .map(shorten)
        .filter(|text| !text.is_empty())
    {
        text = format!("{text}\n{}", after("Remediation:", &remediation));
    }
    let age = is_rereview.then(|| if finding.carried { "still open" } else { "new" }.to_owned());
    let lines = [
        after(&lead(finding), &inert::markdown(&text)),
        byline(finding, age),
    ];
    let indent = |line: &str| {
        if line.is_empty() {
            String::new()
        } else {
            format!("  {line}")
        }
    };
    format!(
        "- {}",
        lines
            .iter()
            .flat_map(|text| text.lines())
            .map(indent)
            .join("\n")
            .trim_start()
    )
}

/// A fence opens a code block only at the start of a line.
pub(super) fn after(lead: &str, text: &str) -> String {
    format!(
        "{lead}{}{text}",
        if text.starts_with("```") { "\n" } else { " " }
    )
}

pub(super) fn byline(finding: &Finding, age: Option<String>) -> String {
    let id = (!finding.id.is_empty()).then(|| code(&inert::word(&finding.id)));
    id.into_iter()
        .chain(age)
        .chain(summary::traits(finding))
        .join(" · ")
}

fn criteria(criteria: &[Criterion], room: Room) -> Option<String> {
    let chars = room.chars.min(LINE_CHARS);
    let row = |criterion: &Criterion| {
        let judgement = summary::judgement(criterion.judgement);
        let result = match (criterion.binding, criterion.judgement) {
            (false, _) => format!("{judgement} (reported only)"),
            (true, Judgement::Met) => judgement.to_owned(),
            (true, _) => format!("**{judgement}**"),
        };
        let quote = criterion
            .quote
            .as_deref()
            .map(|quote| inert::clip(&inert::flat(quote), 80).into_owned());
        let code = [criterion.place.clone(), quote]
            .into_iter()
            .flatten()
            .filter(|it| !it.is_empty())
            .map(|it| code(&it));
        let evidence = code
            .chain([inert::line(&criterion.explanation, chars)])
            .join(" ");
        let cells = [
            inert::line(&criterion.issue, 40),
            inert::line(&criterion.text, chars),
            result,
            evidence,
        ];
        format!(
            "| {} |",
            cells.iter().map(|text| cell(text.trim())).join(" | ")
        )
    };
    let rows = criteria.iter().take(room.items).map(row).join("\n");
    let left_out = criteria.len().saturating_sub(room.items);
    let more = if left_out > 0 {
        format!("\n\nNo room here for {left_out} more.")
    } else {
        String::new()
    };
    let table =
        format!("| Issue | Criterion | Result | Evidence |\n|---|---|---|---|\n{rows}{more}");
    section("Acceptance criteria", table).filter(|_| !criteria.is_empty())
}

fn closed(review: &Review, extras: &Extras) -> Vec<String> {
    let brief = |finding: &Finding, text: &str| {
        let place = if finding.file == NO_FILE {
            String::new()
        } else {
            format!(" {}", code(&finding.place()))
        };
        format!(
            "{}{place} — {}",
            code(&inert::word(&finding.id)),
            inert::line(text, 200)
        )
    };
    let fixed = list(
        review
            .fixed
            .iter()
            .map(|finding| brief(finding, &finding.description)),
    );
    let is_outweighed = |id: &String| review.findings.iter().any(|open| open.id == *id);
    let in_force = extras
        .dismissals
        .iter()
        .rev()
        .filter(|it| !is_outweighed(&it.finding.id))
        .collect_vec();
    let dismissed = list(in_force.into_iter().map(|dismissal| {
        let reason = if dismissal.reason.trim().is_empty() {
            "no reason given"
        } else {
            &dismissal.reason
        };
        format!(
            "By {}: {}",
            code(&dismissal.by),
            brief(&dismissal.finding, reason)
        )
    }));
    [section("Fixed", fixed), section("Dismissed", dismissed)]
        .into_iter()
        .flatten()
        .collect()
}

fn not_checked(review: &Review) -> Option<String> {
    let mut items = Vec::new();
    if review.skipped.is_none() && summary::no_model_read(review) {
        items.push("No model read this change.".to_owned());
    }
    items.extend(summary::files_not_read(review, code, |reason| {
        inert::line(reason, 120)
    }));
    items.extend(
        review
            .context
            .problems
            .iter()
            .map(|it| line(&format!("{}: {}", it.source, it.problem))),
    );
    section("Not checked", list(items))
}

fn protected_paths(review: &Review) -> Option<String> {
    let found = review
        .findings
        .iter()
        .filter(|finding| finding.is_in(Category::ProtectedPath))
        .collect_vec();
    let files = found
        .iter()
        .map(|finding| finding.file.as_str())
        .filter(|file| *file != NO_FILE)
        .unique();
    let files = list(files.map(code).collect_vec());
    let lead = "> **Protected paths detected**: a person has to approve this change.".to_owned();
    (!found.is_empty()).then(|| {
        [lead]
            .into_iter()
            .chain(files.lines().map(|file| format!("> {file}")))
            .join("\n")
    })
}

fn labels(review: &Review) -> Option<String> {
    let labels = review
        .label_actions
        .as_ref()
        .filter(|labels| !labels.actions.is_empty())?;
    Some(format!("**Labels:** {}", line(&labels.reason)))
}

/// How the review went.
fn account(review: &Review, extras: &Extras, room: Room) -> Option<String> {
    if review.imported {
        // Its notes hold another reviewer's whole text, which may say what no finding does.
        let said = review
            .notes
            .iter()
            .filter(|note| note.trim().trim_end_matches('.') != "Looks good to me")
            .join("\n\n");
        let heading = |line: &str| {
            Some(
                line.strip_prefix("##")?
                    .trim_start_matches('#')
                    .strip_prefix(' ')?
                    .trim()
                    .to_owned(),
            )
        };
        let said = said
            .lines()
            .map(|line| heading(line).map_or(line.to_owned(), |title| format!("**{title}**\n")))
            .join("\n");
        let text = inert::markdown(&inert::clip(&inert::plain(&said), room.chars));
        // Quoted, so that no line of its code can pass for the start of the history.
        return (!text.is_empty()).then(|| text.lines().map(|line| format!("> {line}")).join("\n"));
    }
    // The comment outlives a push, and an unreviewed commit must not seem to have its verdict.
    let commit = review
        .head_sha
        .as_ref()
        .filter(|_| extras.on_forge)
        .map(|head| format!("Commit {}.", head.short()));
    let facts = [
        commit,
        summary::agents(review),
        summary::files_read(review),
        summary::ci(review, code),
    ];
    let blocks = [
        facts.into_iter().flatten().join(" "),
        list(review.notes.iter().map(|note| line(note))),
    ];
    Some(
        blocks
            .into_iter()
            .filter(|block| !block.is_empty())
            .join("\n\n"),
    )
    .filter(|text| !text.is_empty())
}

fn next_steps(review: &Review, extras: &Extras) -> Option<String> {
    if !extras.on_forge || review.skipped.is_some() || review.has_nothing_to_review() {
        return None;
    }
    let is_open = extras.overridden.is_none() && extras.approved_by.is_none();
    let step = match review.action {
        Action::RequestChanges => Some(
            "**Next steps:** push a fix, and what changed is reviewed again. \
             Where fullsend's fix agent is installed, `/fs-fix` starts it and `/fs-fix-stop` stops it.",
        ),
        Action::Failure => Some(
            "Comment `/fs-review` to try again. Someone with write permission can pass this commit with `/fs-override REASON`.",
        ),
        Action::Comment if !extras.advisory => Some(
            "An approval of this commit by someone with write permission, other than the author, settles this.",
        ),
        Action::Comment | Action::Approve | Action::Reject => None,
    };
    let dismissing = (review.findings.iter().any(policy::may_be_dismissed))
        .then_some("If a finding is wrong, comment `/fs-dismiss ID REASON`. Resolving its thread dismisses nothing.");
    Some(
        step.filter(|_| is_open)
            .into_iter()
            .chain(dismissing)
            .join("\n\n"),
    )
    .filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        record::{Dismissal, Gap, GapKind, Mode, Outcome},
        render::testing::{assert_inert, covering, finding, hostile_review, review},
    };

    #[test]
    fn a_second_review_that_requests_changes() {
        // The second is outweighed by an open finding, and so is not listed.
        let dismissals = [
            Finding {
                id: "7a7a7a7a".into(),
                ..finding()
            },
            finding(),
        ]
        .map(|finding| Dismissal {
            alone: false,
            finding,
            by: "maintainer".into(),
            reason: "It is intended.".into(),
        });
        let refusals = ["The author cannot dismiss a blocking finding.".to_owned()];
        let extras = Extras {
            dismissals: &dismissals,
            refusals: &refusals,
            on_forge: true,
            ..Extras::default()
        };
        insta::assert_snapshot!(markdown(&review(), &extras));
    }

    #[test]
    fn reviews_without_findings() {
        let passed = |action, outcome| Review {
            action,
            complete: true,
            ..covering(&[("a.py", outcome, "")])
        };
        let failed = Review {
            reason: Some("tool-failure".into()),
            gaps: vec![Gap::new(
                GapKind::Failure,
                "correctness: the key was refused\nhelp: check FS_REVIEW_API_KEY",
            )],
            ..covering(&[("a.py", Outcome::Missed, "the agent failed")])
        };
        let reviews = [
            passed(Action::Approve, Outcome::Read),
            passed(Action::Approve, Outcome::Skipped),
            Review {
                mode: Mode::Checks,
                ..passed(Action::Comment, Outcome::Unread)
            },
            Review {
                skipped: Some("the author is on the skip list".into()),
                ..Review::default()
            },
            failed,
        ];
        let extras = Extras {
            on_forge: true,
            ..Extras::default()
        };
        insta::assert_snapshot!(
            reviews
                .iter()
                .map(|review| markdown(review, &extras))
                .join("\n=====\n\n")
        );
    }

    #[test]
    fn another_reviewers_text_is_kept_whole() {
        let body = format!("First.\n\n{}Last.", "More. ".repeat(200));
        let imported = Review {
            imported: true,
            notes: vec![body.clone()],
            ..review()
        };
        assert!(
            markdown(&imported, &Extras::default())
                .contains(&format!("> {}", body.replace('\n', "\n> ")))
        );
    }

    #[test]
    fn no_field_of_a_review_is_active() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            assert_inert(&markdown(&hostile_review(&mut random), &Extras::default()));
        }
    }
}
