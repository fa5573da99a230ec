//! The review as it is shown on a pull request, in fullsend's layout. It never holds a cost or a time.

use itertools::Itertools;

use super::{
    approval_note,
    headline::{self, Headline},
    inert::{self, cell, code},
    summary::{self, count},
};
use crate::{
    findings::{Finding, NO_FILE, Status},
    policy::{Conclusion, Reason, Report, Verdict, Waiting},
    record::{Criterion, Judgement},
    state::Review,
    store::result_v1,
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

/// Who reads it.
#[derive(Clone, Copy)]
pub enum Audience {
    Local,
    /// People on the pull request, who can give commands.
    Forge,
}

pub fn markdown(report: &Report, audience: Audience) -> String {
    within(report, audience, Room::UNLIMITED)
}

/// The result file's content, with the Markdown as its `body`.
pub fn result(report: &Report, audience: Audience) -> result_v1::Review {
    result_v1::Review::of_report(report, markdown(report, audience))
}

pub(super) fn within(report: &Report, audience: Audience, room: Room) -> String {
    let Report {
        review, verdict, ..
    } = report;
    let mut blocks = vec!["## Review".to_owned(), headline(report)];
    blocks.extend(explanation(report));
    blocks.extend(findings(report, room));
    blocks.extend(criteria(&review.criteria, room));
    blocks.extend(closed(review));
    blocks.extend(not_checked(review));
    for footer in [
        protected_paths(verdict, room),
        labels(review),
        details(review, audience, room),
        next_steps(verdict, audience),
    ] {
        blocks.extend(footer.map(|footer| format!("---\n\n{footer}")));
    }
    blocks.join("\n\n") + "\n"
}

/// Renders a report within a size. It shortens descriptions first, then counts the findings that there is no room for.
pub(super) fn fitted(report: &Report, max_bytes: usize, render: impl Fn(Room) -> String) -> String {
    const SHORTEST: usize = 100;
    let render = |items, chars| render(Room { items, chars }).trim_end().to_owned();
    let mut whole = [usize::MAX, 2000, 600, 250, SHORTEST]
        .into_iter()
        .map(|chars| render(usize::MAX, chars));
    whole
        .find(|text| text.len() <= max_bytes)
        .unwrap_or_else(|| {
            let counts =
                (1..=report.verdict.shown.len().max(report.review.criteria.len())).collect_vec();
            let items = counts.partition_point(|items| render(*items, SHORTEST).len() <= max_bytes);
            cut(render(items, SHORTEST), max_bytes)
        })
}

/// Cuts between lines, so that no code span is left open.
fn cut(text: String, max_bytes: usize) -> String {
    const NOTICE: &str = "\n\nThe rest did not fit in this comment.";
    if text.len() <= max_bytes {
        return text;
    }
    let Some(room) = max_bytes.checked_sub(NOTICE.len()) else {
        return String::new();
    };
    let kept = text[..text.floor_char_boundary(room)]
        .rsplit_once('\n')
        .map_or("", |(kept, _)| kept);
    format!("{}{NOTICE}", kept.trim_end())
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

/// The first line of the comment.
pub fn headline(report: &Report) -> String {
    let Headline { title, why } = Headline::of(report);
    let verdict = &report.verdict;
    let is_dismissed = |finding: &Finding| finding.status.dismissal().is_some();
    let is_clean = verdict.conclusion == Conclusion::Approved
        && verdict.shown.is_empty()
        && !report.review.findings.iter().any(is_dismissed);
    let praise = if is_clean { " Looks good to me." } else { "" };
    let advisory = if verdict.advisory {
        " This review is advisory."
    } else {
        ""
    };
    format!(
        "**{title}:** {}.{praise}{advisory}",
        line(why.trim_end_matches('.'))
    )
}

/// What the headline has no room for.
fn explanation(report: &Report) -> Vec<String> {
    let verdict = &report.verdict;
    let mut blocks = Vec::from_iter(approval_note(verdict, |name| {
        code(&inert::clip(name, LINE_CHARS))
    }));
    if verdict.cleared_by.is_some() {
        blocks.push(format!(
            "This was cleared: {}.",
            line(&headline::why(report))
        ));
    }
    blocks.extend(verdict.shared_head.map(|other| format!("The status is not green, because #{} has the same head commit and its review has not passed.", other.number)));
    if let Some(first) = verdict.gaps().next() {
        blocks.extend(
            (verdict.conclusion == Conclusion::Incomplete)
                .then(|| format!("**Reason:** {}", first.kind.reason())),
        );
        let warning = if verdict.cleared_by.is_none() {
            " Do not take this for an approval."
        } else {
            ""
        };
        blocks.push(format!("This change was not reviewed in full.{warning}"));
        blocks.push(list(
            verdict
                .gaps()
                .map(|gap| line(&gap.message.replace("\nhelp:", "; help:")))
                .collect_vec(),
        ));
    }
    let read_them =
        "To read them, run `fs-review review --pr URL --format json` and see `withheld`.";
    blocks.extend(verdict.reasons.iter().filter_map(|reason| match reason {
Reason::HiddenByThreshold(issues) => Some(format!("Not shown: {} below the severity threshold. {read_them}", count(*issues, "issue"))),
Reason::Unlocated(issues) => Some(format!("Not shown: {} that could not be located in the code. {read_them}", count(*issues, "issue"))),
Reason::Overflowed => Some("There were too many findings for this comment to keep, so some were lost. fs-review will not approve this pull request.".to_owned()),
_ => None }));
    blocks
}

pub(super) fn findings(report: &Report, room: Room) -> Option<String> {
    let verdict = &report.verdict;
    let carried = verdict
        .shown
        .iter()
        .filter(|finding| finding.carried)
        .count();
    let fixed = report.review.fixed().count();
    let is_rereview = carried > 0 || fixed > 0;
    let mut blocks = Vec::new();
    if is_rereview && !verdict.shown.is_empty() {
        blocks.push(format!(
            "{} new, {carried} still open, {fixed} fixed.",
            verdict.shown.len() - carried
        ));
    }
    let mut listed = summary::by_severity(verdict);
    if listed.len() > room.items {
        listed.sort_by_key(|finding| !verdict.blocks(finding));
        listed.truncate(room.items);
        listed.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    }
    let left_out = verdict.shown.len() - listed.len();
    let mut blocking = 0;
    let later = listed
        .extract_if(.., |finding| {
            blocking += usize::from(verdict.blocks(finding));
            verdict.blocks(finding) && blocking > verdict.listed_first
        })
        .collect_vec();
    let items = |findings: &[&Finding]| {
        findings
            .iter()
            .map(|finding| item(finding, verdict.blocks(finding), is_rereview, room.chars))
            .join("\n")
    };
    for group in listed.chunk_by(|one, next| one.severity == next.severity) {
        blocks.push(format!("#### {:?}\n\n{}", group[0].severity, items(group)));
    }
    if !later.is_empty() {
        blocks.push(format!("#### Also blocking\n\n{}", items(&later)));
    }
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

fn item(finding: &Finding, blocking: bool, is_rereview: bool, chars: usize) -> String {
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
        byline(finding, blocking, age),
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

pub(super) fn byline(finding: &Finding, blocking: bool, age: Option<String>) -> String {
    let id = (!finding.id.is_empty()).then(|| code(&inert::word(&finding.id)));
    id.into_iter()
        .chain(age)
        .chain(summary::traits(finding, blocking))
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
            inert::issue(&criterion.issue),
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

fn closed(review: &Review) -> Vec<String> {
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
    let fixed = review
        .fixed()
        .map(|finding| brief(finding, &finding.description));
    let withdrawn = review
        .findings
        .iter()
        .filter(|finding| !finding.carried && finding.tracking.version > 1)
        .filter_map(|finding| match &finding.status {
            Status::Withdrawn(why) => Some(brief(finding, &format!("withdrawn. {why}"))),
            Status::Exempt(why) => Some(brief(finding, &format!("exempt. {why}"))),
            _ => None,
        });
    let dismissed = review.findings.iter().filter_map(|finding| {
        let dismissal = finding.status.dismissal()?;
        let reason = if dismissal.reason.trim().is_empty() {
            "no reason given"
        } else {
            &dismissal.reason
        };
        Some(format!(
            "By {}: {}",
            code(&dismissal.by),
            brief(finding, reason)
        ))
    });
    let sections = [
        ("Fixed", fixed.collect_vec()),
        ("No longer open", withdrawn.collect()),
        ("Dismissed", dismissed.collect()),
    ];
    sections
        .into_iter()
        .filter_map(|(title, items)| section(title, list(items)))
        .collect()
}

fn not_checked(review: &Review) -> Option<String> {
    let mut items = Vec::new();
    if review.tally.total() > 0 && summary::no_model_read(review) {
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

fn protected_paths(verdict: &Verdict, room: Room) -> Option<String> {
    let paths = verdict.reasons.iter().find_map(|reason| match reason {
        Reason::ProtectedPaths(paths) => Some(paths),
        _ => None,
    })?;
    let listed = paths
        .iter()
        .take(room.items.max(LIST_ITEMS))
        .map(|path| format!("\n> - {}", code(path)))
        .collect_vec();
    let more = (paths.len() > listed.len())
        .then(|| format!("\n> - and {} more", paths.len() - listed.len()));
    Some(format!(
        "> **Protected paths detected**: a person has to approve this change.{}{}",
        listed.concat(),
        more.unwrap_or_default()
    ))
}

fn labels(review: &Review) -> Option<String> {
    let labels = review
        .label_actions
        .as_ref()
        .filter(|labels| !labels.actions.is_empty())?;
    Some(format!("**Labels:** {}", line(&labels.reason)))
}

/// How the review went.
fn details(review: &Review, audience: Audience, room: Room) -> Option<String> {
    if review.imported.is_some() {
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
        let text = inert::markdown_with_bold(&inert::clip(&inert::plain(&said), room.chars));
        // Quoted, so that no line of its code can pass for the start of the history.
        return (!text.is_empty()).then(|| text.lines().map(|line| format!("> {line}")).join("\n"));
    }
    // The comment outlives a push, and an unreviewed commit must not seem to have its verdict.
    let commit = review
        .revision
        .diff
        .head
        .as_ref()
        .filter(|_| matches!(audience, Audience::Forge))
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

fn next_steps(verdict: &Verdict, audience: Audience) -> Option<String> {
    let Audience::Forge = audience else {
        return None;
    };
    let step = match (verdict.conclusion, verdict.reasons.first()) {
        _ if verdict.cleared_by.is_some() => None,
        (Conclusion::ChangesRequested, _) => Some(
            "**Next steps:** push a fix, and what changed is reviewed again. \
             Where fullsend's fix agent is installed, `/fs-fix` starts it and `/fs-fix-stop` stops it.",
        ),
        (Conclusion::Incomplete, _) => Some(
            "Comment `/fs-review` to try again. Someone with write permission can pass this commit with `/fs-override REASON`.",
        ),
        (Conclusion::NeedsPerson, _) if !verdict.advisory => {
            Some("A teammate with write permission must approve this commit.")
        }
        (_, Some(Reason::OutOfDate(_, Some(Waiting::Draft)))) => Some(
            "A review starts when this is no longer a draft, or when someone comments `/fs-review`.",
        ),
        (_, Some(Reason::OutOfDate(_, Some(Waiting::Outsider)))) => {
            Some("A review starts when a maintainer comments `/fs-review`.")
        }
        (Conclusion::OutOfDate, _) => Some("If no review starts by itself, comment `/fs-review`."),
        _ => None,
    };
    let dismissing = verdict.shown.iter().any(Finding::may_be_dismissed).then_some("If a finding is wrong, comment `/fs-dismiss ID REASON`. Resolving the thread does not dismiss the finding.");
    Some(step.into_iter().chain(dismissing).join("\n\n")).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        findings::Dismissal,
        policy::Facts,
        record::{Gap, GapKind, Mode, Outcome},
        render::testing::{
            assert_inert, covering, finding, hostile_review, report, report_with, review,
        },
        store::result_v1::Review,
    };

    #[test]
    fn a_second_review_that_requests_changes() {
        let dismissal = Dismissal {
            by: "maintainer".into(),
            reason: "It is intended.".into(),
        };
        let dismissed = Finding {
            id: "7a7a7a7a".into(),
            status: Status::Dismissed(dismissal),
            ..finding()
        };
        insta::assert_snapshot!(markdown(
            &report_with(review(), Facts::default(), vec![dismissed]),
            Audience::Forge
        ));
    }

    #[test]
    fn reviews_without_findings() {
        let with = |outcome| covering(&[("a.py", outcome, "")]);
        let failed = Review {
            gaps: vec![Gap::new(
                GapKind::Failure,
                "correctness: the key was refused\nhelp: check FS_REVIEW_API_KEY",
            )],
            ..covering(&[("a.py", Outcome::Missed, "the agent failed")])
        };
        let reviews = [
            with(Outcome::Read),
            with(Outcome::Skipped),
            Review {
                mode: Mode::Checks,
                ..with(Outcome::Unread)
            },
            Review {
                skipped: Some("the author is on the skip list".into()),
                ..Review::default()
            },
            failed,
        ];
        insta::assert_snapshot!(
            reviews
                .map(|review| markdown(&report(review), Audience::Forge))
                .join("\n=====\n\n")
        );
    }

    #[test]
    fn another_reviewers_text_is_kept_whole() {
        let body = format!("First.\n\n{}Last.", "More. ".repeat(200));
        let imported = report(Review {
            imported: true,
            notes: vec![body.clone()],
            ..review()
        });
        assert!(
            markdown(&imported, Audience::Local)
                .contains(&format!("> {}", body.replace('\n', "\n> ")))
        );
    }

    #[test]
    fn no_field_of_a_review_is_active() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            assert_inert(&markdown(
                &report(hostile_review(&mut random)),
                Audience::Local,
            ));
        }
    }
}
