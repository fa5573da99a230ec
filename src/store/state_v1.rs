//! Reads format 1 of the state, and migrates it to the working type.

use std::{collections::BTreeSet, mem};

use serde::Deserialize;

use super::{result_v1, state_v2::Run};
use crate::{
    findings::{self, Status, finding_id},
    forge::StatusState,
    git::Oid,
    record::{Action, Score},
    state::{self, Diff, Posted},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct State {
    review: result_v1::Review,
    result: String,
    /// Whether the review is a placeholder that was stored so that a command could be answered.
    placeholder: bool,
    overflowed: bool,
    published: bool,
    dismissals: Vec<Dismissal>,
    overridden: Option<Override>,
    approved_by: Option<String>,
    void_approvals: BTreeSet<u64>,
    handled: BTreeSet<u64>,
    refused_writes: BTreeSet<String>,
    closed_for: BTreeSet<String>,
    by_agent: bool,
    failed_tries: u32,
    runs: Vec<Run>,
    scores: Vec<Score>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Dismissal {
    finding: result_v1::Finding,
    by: String,
    reason: String,
}

#[derive(Deserialize)]
struct Override {
    head: Oid,
    target: String,
    by: String,
    reason: String,
}

impl From<State> for state::State {
    fn from(old: State) -> Self {
        let action = old.review.action;
        let status = match action {
            _ if old.overridden.is_some() || old.approved_by.is_some() => StatusState::Success,
            Action::Approve => StatusState::Success,
            Action::Comment => StatusState::Pending,
            Action::Failure => StatusState::Error,
            Action::RequestChanges | Action::Reject => StatusState::Failure,
        };
        let is_real = old.review.version > 0 && !old.placeholder;
        let mut review = old.review.into_review();
        review.discarded.clear();
        let mut findings = mem::take(&mut review.findings);
        old.dismissals
            .into_iter()
            .for_each(|dismissal| add_dismissal(&mut findings, dismissal));
        for finding in &mut findings {
            finding.tracking.version = 1;
            finding.tracking.checked = review.revision.key();
            finding.tracking.rules = review.revision.rules_key();
        }
        let mut runs: Vec<state::Run> = old.runs.into_iter().map(Into::into).collect();
        if let Some(latest) = runs.last_mut() {
            latest.id.clone_from(&old.result);
        }
        let head = review.revision.diff.head.clone().filter(|_| is_real);
        Self {
            result: old.result,
            findings,
            overflowed: old.overflowed,
            failure: None,
            failed_tries: (old.failed_tries > 0)
                .then(|| (old.failed_tries, review.revision.pull_key())),
            spending: state::Spending::default(),
            admitted: head.clone(),
            by_agent: old.by_agent,
            overridden: old.overridden.map(|it| state::Override {
                diff: Diff {
                    uncommitted: None,
                    head: Some(it.head),
                    target: it.target,
                    merge_bases: Vec::new(),
                },
                by: it.by,
                reason: it.reason,
            }),
            ended_overrides: Vec::new(),
            void_approvals: old.void_approvals,
            handled: old.handled,
            commanded_at: None,
            questions: Default::default(),
            answers: Vec::new(),
            posted: head.map(|head| Posted {
                head,
                request: review.revision.pull_key(),
                action,
                status,
                digest: None,
            }),
            published: old.published,
            refused_writes: old.refused_writes,
            closed_for: old.closed_for,
            runs,
            scores: old.scores,
            review: is_real.then_some(review),
        }
    }
}

/// Adds a dismissal as a dismissed finding. Format 1 stored dismissals separately, and let a more severe finding reuse
/// the id of a dismissed one.
fn add_dismissal(
    findings: &mut Vec<findings::Finding>,
    Dismissal {
        finding,
        by,
        reason,
    }: Dismissal,
) {
    let mut dismissed = finding.with_status(Status::Dismissed(findings::Dismissal { by, reason }));
    if findings
        .iter()
        .any(|it| it.id == dismissed.id && it.exceeds(&dismissed))
    {
        dismissed.id = finding_id([dismissed.id.as_str()]);
    }
    findings.retain(|it| it.id != dismissed.id);
    findings.push(dismissed);
}
