//! Renders a whole review as one HTML file.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{
    diff_rows,
    effect::Effect,
    finding_parts::reasons,
    headline::Headline,
    page::{Bar, Plot, Tone, page},
    summary,
    title::heading,
};
use crate::{
    change::Change,
    findings::{Finding, NO_FILE, Status},
    policy::Report,
    record::{Action, Call, ScoredBatch, Severity},
    store::result_v1::{Review, Withheld},
};

/// The limit on diff lines in the page, as more would slow a browser down. Findings always keep their excerpts.
const MAX_DIFF_LINES: usize = 10_000;

/// Renders the review page.
///
/// `change` must already be masked. A secret key is recognised by the lines around it, which an excerpt may lack.
pub fn html(report: &Report, change: Option<&Change>) -> String {
    let review = &Review::of_report(report, String::new());
    let verdict = Headline::of(report);
    let cards = summary::by_severity(&report.verdict)
        .into_iter()
        .map(|it| card(it, Some(Effect::of(it, &report.verdict)), change));
    let tone = if review.skipped.is_some() {
        Tone::Plain
    } else {
        action_tone(review.action)
    };
    let (diffs, diffs_left_out) = change.map(diffs).unwrap_or_default();
    let data = json!({
        "review": review,
        "verdict": {"title": verdict.title, "why": verdict.why, "tone": tone},
        "approval_note": super::approval_note(&report.verdict, str::to_owned),
        "no_model": review.skipped.is_none() && summary::no_model_read(&report.review),
        "summary": summary::change_summary(&report.review),
        "figures": figures(review),
        "findings": cards.collect_vec(),
        "fixed": report.review.fixed().map(fixed_card).collect_vec(),
        "withheld": review.withheld.iter().map(withheld_card).collect_vec(),
        "judgements": review.criteria.iter().map(|criterion| summary::judgement(criterion.judgement)).collect_vec(),
        "diffs": diffs,
        "diffs_left_out": diffs_left_out,
        "scores": review.triage.batches.iter().map(scores).collect_vec(),
        "spending": summary::spending(&review.usage),
        "timeline": Plot::fitted(review.usage.calls.iter().sorted_by_key(|call| call.start_ms).map(timeline_bar)),
    });
    page(include_str!("review_page.html"), data)
}

pub fn action_tone(action: Action) -> Tone {
    match action {
        Action::Approve => Tone::Good,
        Action::Comment => Tone::Warn,
        Action::Failure | Action::RequestChanges | Action::Reject => Tone::Bad,
    }
}

/// Returns the captions and values of the tiles at the top of the page.
fn figures(review: &Review) -> Vec<(&'static str, String)> {
    let read = summary::files_read_count(&review.tally);
    let mut figures = vec![
        ("Findings", review.findings.len().to_string()),
        ("Withheld", review.withheld.len().to_string()),
        ("Files read", format!("{read} of {}", review.tally.total())),
    ];
    if !review.usage.calls.is_empty() {
        figures.push((
            "Cost",
            review
                .usage
                .cost_usd
                .map_or_else(|| "unknown".to_owned(), |cost| format!("${cost:.3}")),
        ));
        figures.push(("Time", format!("{:.1} s", review.usage.seconds)));
    }
    figures
}

/// Returns the template's data for one finding.
fn card(finding: &Finding, effect: Option<Effect>, change: Option<&Change>) -> Value {
    let tone = match finding.severity {
        Severity::Critical | Severity::High => Tone::Bad,
        Severity::Medium => Tone::Warn,
        Severity::Low | Severity::Info => Tone::Plain,
    };
    let lead = [
        finding.id.clone(),
        if finding.carried {
            "still open".to_owned()
        } else {
            String::new()
        },
    ];
    json!({
        "finding": crate::store::result_v1::Finding::from(finding),
        "tone": tone,
        "lead": effect.map(|it| it.to_string()).into_iter().chain(heading(finding)).join(": "),
        "reasons": reasons(finding).collect_vec(),
        "place": (finding.file != NO_FILE).then(|| finding.place()),
        "rows": diff_rows::around(finding, change),
        "patch": diff_rows::patch(finding),
        "byline": lead.into_iter().filter(|text| !text.is_empty()).chain(summary::tags(finding)).join(" · "),
    })
}

fn fixed_card(finding: &Finding) -> Value {
    card(
        &Finding {
            carried: false,
            replacement: None,
            remediation: None,
            ..finding.clone()
        },
        None,
        None,
    )
}

fn withheld_card(withheld: &Withheld) -> Value {
    let mut card = card(
        &withheld.finding.clone().with_status(Status::Open),
        None,
        None,
    );
    card["withheld"] = format!(
        "{}. {}",
        summary::why_withheld(withheld.reason),
        withheld.detail
    )
    .trim()
    .into();
    card
}

/// Returns the diffs that fit in the page, and the number of files that are left out.
fn diffs(change: &Change) -> (Vec<Value>, usize) {
    let mut diffs = Vec::new();
    let mut left_out = 0;
    let mut lines_left = MAX_DIFF_LINES;
    for file in change.files.iter().filter(|file| !file.hunks.is_empty()) {
        let Some(left) = lines_left.checked_sub(file.lines().count()) else {
            left_out += 1;
            continue;
        };
        lines_left = left;
        let added = file.added().count();
        let removed = file.removed().count();
        diffs.push(json!({"path": file.path, "added": added, "removed": removed, "rows": diff_rows::whole(file)}));
    }
    (diffs, left_out)
}

fn scores(batch: &ScoredBatch) -> Plot {
    let scores = [
        ("concern", batch.concern),
        ("drift", batch.drift),
        ("risk", batch.risk),
        ("rules", batch.rules),
    ];
    Plot::up_to(
        1.0,
        scores.map(|(name, score)| Bar::new(name, score, format!("{score:.2}"))),
    )
}

/// Returns a model call as a bar in the timeline.
fn timeline_bar(call: &Call) -> Bar {
    let start = call.start_ms as f64 / 1000.0;
    let seconds = call.duration_ms as f64 / 1000.0;
    let cost = call
        .cost_usd
        .map(|cost| format!(", ${cost:.3}"))
        .unwrap_or_default();
    let label = [call.stage.to_string(), call.name.clone()]
        .iter()
        .dedup()
        .join(" ");
    let bar = Bar::new(label, start + seconds, format!("{seconds:.1} s{cost}"));
    Bar {
        from: start,
        ..bar.toned(if call.error.is_some() {
            Tone::Bad
        } else {
            Tone::Plain
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::testing::{
        assert_no_commands, change, explained_report, hostile_review, report, review,
    };

    #[test]
    fn the_page_shows_every_part_of_a_review() {
        let page = html(&report(review()), Some(&change()));
        let parts = [
            "<tr class=\"added cited\">",
            "Suggested change",
            "rejected by verification. Every caller checks it.",
            "could not be determined",
            "lockfile",
            "Pages no longer overlap.",
            "0.80",
            "verification 1a2b3c4d",
            "unit: ",
            "$0.036",
        ];
        for part in parts {
            assert!(page.contains(part), "no {part} in {page}");
        }
        assert!(html(&report(Review::default()), None).contains("Nothing to review"));
    }

    #[test]
    fn the_page_shows_the_summary_and_why_a_finding_blocks() {
        let page = html(&explained_report(), Some(&change()));
        let parts = [
            "Blocks merging: Every page loses a row",
            "<b>Scenario:</b>",
            "<b>Evidence:</b>",
            "Pages no longer overlap",
            "<a href=\"#file-1\">",
            "<table class=\"diff\" id=\"file-1\">",
        ];
        assert_eq!(parts.iter().find(|part| !page.contains(*part)), None);
    }

    #[test]
    fn untrusted_text_adds_no_element() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..40 {
            let page = html(&report(hostile_review(&mut random)), None);
            assert!(page.starts_with("<!doctype html>"));
            assert_no_commands(&page);
            assert!(
                ["<img", "<script", "<!--", "<summary>Previous"]
                    .iter()
                    .all(|tag| !page.contains(tag)),
                "{page}"
            );
        }
    }
}
