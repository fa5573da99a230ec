//! Reads and writes `review.json` and fullsend's `agent-result.json`.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::result_v1::{Finding, REVIEW_VERSION, Review};
use crate::{
    findings::{finding_id, is_finding_id},
    git::Oid,
    json::without_nulls,
    record::{Action, Gap, GapKind, LabelActions, Verification},
    redact,
};

pub const MAX_RESULT_BYTES: usize = 32 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ResultError {
    #[error(
        "it is not a review result: {0}\nhelp: make one with `fs-review review --pr URL --format json`"
    )]
    Invalid(String),
    #[error(
        "it has format {0}, and this fs-review reads format {REVIEW_VERSION}\nhelp: upgrade fs-review"
    )]
    Newer(u64),
}

/// A result in fullsend's own format, which has no `version`.
#[derive(Deserialize)]
struct FullsendResult {
    action: Action,
    pr_number: u64,
    repo: String,
    head_sha: Option<Oid>,
    #[serde(default)]
    body: String,
    #[serde(default)]
    findings: Vec<Finding>,
    reason: Option<String>,
    label_actions: Option<LabelActions>,
}

/// Parses a result. One without a `version` is imported as a plain fullsend result.
pub fn parse(text: &str) -> Result<Review, ResultError> {
    let invalid = |error: serde_json::Error| ResultError::Invalid(error.to_string());
    let fields: serde_json::Map<String, Value> = serde_json::from_str(text).map_err(invalid)?;
    let mut review: Review = match fields.get("version").map(Value::as_u64) {
        None => import(serde_json::from_str(text).map_err(invalid)?),
        Some(Some(version)) if version > REVIEW_VERSION.into() => {
            return Err(ResultError::Newer(version));
        }
        Some(_) => serde_json::from_str(text).map_err(invalid)?,
    };
    if !fields.contains_key("action") {
        return Err(ResultError::Invalid("it has no `action`".into()));
    }
    if review.head_sha.is_none() && review.action != Action::Failure {
        return Err(ResultError::Invalid("it has no `head_sha`".into()));
    }
    if review.gaps.is_empty()
        && review.skipped.is_none()
        && (!review.complete || review.action == Action::Failure)
    {
        let reason = review.reason.as_deref().unwrap_or("no reason given");
        let kinds = [GapKind::Limit, GapKind::Time, GapKind::Context];
        let kind = kinds
            .into_iter()
            .find(|kind| kind.reason() == reason)
            .unwrap_or(GapKind::Failure);
        review.gaps.push(Gap::new(
            kind,
            format!("The reviewer did not finish ({reason})."),
        ));
    }
    sanitize(&mut review);
    Ok(review)
}

/// Masks secrets, and replaces malformed finding ids, because ids are written into markers.
fn sanitize(review: &mut Review) {
    let mask = |text: &mut String| *text = redact::mask(text).into_owned();
    let mut assigned_ids = HashSet::new();
    let withheld = review
        .withheld
        .iter_mut()
        .map(|withheld| &mut withheld.finding);
    for finding in review
        .findings
        .iter_mut()
        .chain(&mut review.fixed)
        .chain(withheld)
    {
        if !is_finding_id(&finding.id) {
            finding.id = finding_id([finding.place().as_str(), &finding.category]);
            while !assigned_ids.insert(finding.id.clone()) {
                finding.id = finding_id([finding.id.as_str()]);
            }
        }
        let optional = finding
            .remediation
            .iter_mut()
            .chain(&mut finding.replacement);
        optional
            .chain([
                &mut finding.title,
                &mut finding.description,
                &mut finding.scenario,
                &mut finding.evidence,
                &mut finding.quote,
            ])
            .for_each(mask);
    }
    if let Some(summary) = &mut review.summary {
        let reasons = summary.read_first.iter_mut().map(|place| &mut place.why);
        reasons.chain([&mut summary.text]).for_each(mask);
    }
    review.notes.iter_mut().for_each(mask);
}

fn import(plain: FullsendResult) -> Review {
    let as_imported = |finding| Finding {
        verification: Verification::Waived,
        found_by: Vec::new(),
        tracking: None,
        ..finding
    };
    Review {
        version: REVIEW_VERSION,
        imported: true,
        action: plain.action,
        complete: true,
        reason: plain.reason,
        repo: Some(plain.repo),
        pr_number: Some(plain.pr_number),
        head_sha: plain.head_sha,
        findings: plain.findings.into_iter().map(as_imported).collect(),
        notes: Vec::from_iter((!plain.body.trim().is_empty()).then_some(plain.body)),
        label_actions: plain.label_actions,
        ..Review::default()
    }
}

/// Converts a result to fullsend's format, with only the keys and values that its schema allows.
pub fn strict(review: &Review) -> Value {
    let finding = |finding: &Finding| {
        without_nulls(json!({
            "severity": finding.severity, "category": finding.category, "file": finding.file, "line": finding.line,
            "description": finding.description, "remediation": finding.remediation, "actionable": finding.actionable,
        }))
    };
    let findings: Vec<Value> = review.findings.iter().map(finding).collect();
    let reason = review.reason.as_deref().map(|reason| match reason {
        "token-limit" | "time-budget" => "token-limit",
        "missing-context" | "ambiguous-findings" => reason,
        _ => "tool-failure",
    });
    without_nulls(json!({
        "action": review.action, "pr_number": review.pr_number, "repo": review.repo, "head_sha": review.head_sha,
        "body": review.body, "findings": (!findings.is_empty()).then_some(findings), "reason": reason,
        "label_actions": review.label_actions,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_published_schema_is_current() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/schemas/review.schema.json");
        let schema = serde_json::to_string_pretty(&schemars::schema_for!(Review)).unwrap() + "\n";
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(path, &schema).unwrap();
        }
        assert!(
            std::fs::read_to_string(path).unwrap() == schema,
            "stale: run `UPDATE_SCHEMAS=1 cargo test schema`"
        );
    }

    #[test]
    fn imported_findings_on_one_line_get_different_ids_and_are_masked() {
        let token = ["ghp", "R7kq2ZtV9mXw4LpB8nYc3HdF6sJg1AeU5oTi"].join("_");
        let finding = json!({ "severity": "high", "category": "secret", "file": "a", "line": 1, "description": token,
            "title": token, "scenario": token, "evidence": token });
        let result = json!({ "action": "failure", "pr_number": 1, "repo": "a/b", "body": token, "findings": [finding, finding] });
        let review = parse(&result.to_string()).unwrap();
        assert_ne!(review.findings[0].id, review.findings[1].id);
        assert!(!serde_json::to_string(&review).unwrap().contains(&token));
    }

    #[test]
    fn a_result_with_missing_fields_never_counts_as_complete() {
        let head = "a".repeat(40);
        assert!(parse(r#"{"version": 1}"#).is_err());
        assert!(parse(r#"{"version": 1, "action": "approve", "complete": true}"#).is_err());
        assert!(matches!(
            parse(r#"{"version": 2}"#),
            Err(ResultError::Newer(2))
        ));
        let review = parse(&format!(
            "{{\"version\": 1, \"action\": \"approve\",\r\n\"head_sha\": \"{head}\"}}"
        ));
        assert_eq!(review.unwrap().gaps.len(), 1);
    }
}
