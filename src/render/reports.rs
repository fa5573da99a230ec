//! Reports for the forges' own viewers: SARIF for code scanning, and GitLab's Code Quality.

use itertools::Itertools;
use percent_encoding::utf8_percent_encode;
use serde_json::{Value, json};

use super::{inert, links::PATH_ESCAPES};
use crate::{
    digest::digest,
    findings::NO_FILE,
    record::Severity,
    store::result_v1::{Finding, Review},
};

/// Renders a review as SARIF.
///
/// An incomplete review is reported as a result, because GitHub discards all results of a run that has
/// `executionSuccessful: false`.
pub fn sarif(review: &Review) -> String {
    let incomplete = incomplete_entry(review);
    let findings = review.findings.iter().chain(&incomplete);
    let rules = findings.clone().map(rule).sorted().dedup();
    let problems = review
        .gaps
        .iter()
        .map(|gap| json!({"level": "error", "message": sarif_message(&gap.message)}));
    let skipped = review.skipped.iter().map(|why| {
        json!({"level": "warning", "message": sarif_message(&format!("Not reviewed: {why}"))})
    });
    serialized(&json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "fs-review",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules.map(|id| json!({"id": id, "shortDescription": {"text": id.replace('-', " ")}})).collect_vec(),
            }},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": problems.chain(skipped).collect_vec()}],
            "results": findings.map(|finding| sarif_result(review, finding)).collect_vec(),
            "properties": {"action": review.action, "complete": review.complete},
        }],
    }))
}

fn sarif_result(review: &Review, finding: &Finding) -> Value {
    let level = match finding.severity {
        Severity::Critical | Severity::High => "error",
        Severity::Medium => "warning",
        Severity::Low | Severity::Info => "note",
    };
    let (path, first, last) = location(review, finding);
    let artifact = json!({"uri": utf8_percent_encode(&path, PATH_ESCAPES).to_string(), "uriBaseId": "%SRCROOT%"});
    let region = json!({"startLine": first, "endLine": last});
    let mut result = json!({
        "ruleId": rule(finding),
        "level": level,
        "message": sarif_message(&description(finding)),
        "locations": [{"physicalLocation": {"artifactLocation": artifact, "region": region}}],
        // GitHub reads only `primaryLocationLineHash`.
        "partialFingerprints": {"fsReviewFinding/v1": fingerprint(finding), "primaryLocationLineHash": fingerprint(finding)},
        "properties": {"severity": finding.severity, "label": finding.label, "blocking": finding.blocking},
    });
    if let Some(text) = exact_replacement(finding) {
        let replacement = json!({"deletedRegion": region, "insertedContent": {"text": text}});
        result["fixes"] = json!([{"artifactChanges": [{"artifactLocation": artifact, "replacements": [replacement]}]}]);
    }
    result
}

/// Escapes text for a SARIF message, in which braces are placeholders and `[text](target)` is a link.
fn sarif_message(text: &str) -> Value {
    json!({"text": inert::plain(text).replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}

/// Returns the finding's replacement, unless it would need escaping or masking.
fn exact_replacement(finding: &Finding) -> Option<&str> {
    let text = finding
        .replacement
        .as_deref()
        .filter(|_| finding.line.is_some() && !finding.removed)?;
    (inert::plain(text) == text && !crate::redact::is_masked(text))
        .then(|| text.strip_suffix('\n').unwrap_or(text))
}

/// Returns an extra finding for an incomplete review, so that the review does not look clean.
fn incomplete_entry(review: &Review) -> Option<Finding> {
    let gaps = review
        .gaps
        .iter()
        .map(|gap| gap.message.as_str())
        .join("; ");
    (!review.complete && review.skipped.is_none()).then(|| Finding {
        severity: Severity::High,
        category: "incomplete-review".to_owned(),
        file: NO_FILE.to_owned(),
        description: format!("The review is incomplete. {gaps}"),
        ..Finding::default()
    })
}

/// Renders a review as a GitLab Code Quality report.
pub fn codequality(review: &Review) -> String {
    serialized(
        &review
            .findings
            .iter()
            .chain(&incomplete_entry(review))
            .map(|finding| codequality_entry(review, finding))
            .collect(),
    )
}

fn codequality_entry(review: &Review, finding: &Finding) -> Value {
    let severity = match finding.severity {
        Severity::Critical => "blocker",
        Severity::High => "critical",
        Severity::Medium => "major",
        Severity::Low => "minor",
        Severity::Info => "info",
    };
    let (path, first, last) = location(review, finding);
    json!({
        "description": inert::flat(&description(finding)),
        "check_name": rule(finding),
        "fingerprint": fingerprint(finding),
        "severity": severity,
        "location": {"path": path, "lines": {"begin": first, "end": last}},
    })
}

fn rule(finding: &Finding) -> String {
    inert::word(&finding.category)
}

fn description(finding: &Finding) -> String {
    let remediation = finding
        .remediation
        .as_deref()
        .map(|text| format!("\nRemediation: {text}"));
    format!("{}{}", finding.description, remediation.unwrap_or_default())
}

/// Returns a finding's path, first line and last line.
///
/// Both formats need a place in the head. The defaults are the first changed file and line 1.
fn location(review: &Review, finding: &Finding) -> (String, u32, u32) {
    let first_changed = || review.coverage.first().map_or(".", |file| &file.path);
    let path = if finding.file == NO_FILE {
        first_changed()
    } else {
        &finding.file
    };
    let (first, last) = finding
        .lines()
        .filter(|_| !finding.removed)
        .map_or((1, 1), |lines| lines.into_inner());
    (inert::plain(path), first.max(1), last.max(1))
}

fn fingerprint(finding: &Finding) -> String {
    match finding.id.as_str() {
        "" => digest([
            finding.file.as_str(),
            &finding.category,
            &finding.description,
        ]),
        id => inert::word(id),
    }
}

fn serialized(report: &Value) -> String {
    inert::json(&format!("{report:#}\n"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        record::{Gap, GapKind},
        render::testing::{assert_no_commands, hostile_review, report, review},
    };

    #[test]
    fn as_sarif() {
        insta::assert_snapshot!(
            sarif(&Review::of_report(&report(review()), String::new()))
                .replace(env!("CARGO_PKG_VERSION"), "VERSION")
        );
    }

    #[test]
    fn as_code_quality_where_an_incomplete_review_is_an_entry() {
        let gaps = vec![Gap::new(GapKind::Time, "ten minutes passed")];
        insta::assert_snapshot!(codequality(&Review {
            complete: false,
            gaps,
            ..review()
        }));
    }

    #[test]
    fn reports_are_json_and_hold_no_commands() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..100 {
            let review = hostile_review(&mut random);
            for report in [sarif(&review), codequality(&review)] {
                assert_no_commands(&report);
                serde_json::from_str::<Value>(&report).unwrap();
            }
        }
    }
}
