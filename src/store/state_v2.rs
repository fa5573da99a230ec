//! Format 2 of the state, and its conversion to and from the working type.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::result_v1;
use crate::{
    findings,
    forge::StatusState,
    git::Oid,
    record::{Action, Answer, Asked, Gap, OverrideRecord, Rebuttal, Score, Spend, is_default},
    state,
};

/// The stored state. `state::State` describes the fields.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub findings: Vec<Finding>,
    pub review: Option<result_v1::Review>,
    result: String,
    pub overflowed: bool,
    failure: Option<Failure>,
    failed_tries: Option<(u32, String)>,
    grant: Option<(DateTime<Utc>, u64)>,
    spent: BTreeSet<Spend>,
    admitted: Option<Oid>,
    by_agent: bool,
    overridden: Option<Override>,
    #[serde(skip_serializing_if = "is_default")]
    ended_overrides: Vec<OverrideRecord>,
    void_approvals: BTreeSet<u64>,
    handled: BTreeSet<u64>,
    commanded_at: Option<DateTime<Utc>>,
    questions: BTreeSet<Asked>,
    answers: Vec<Answer>,
    posted: Option<Posted>,
    published: bool,
    refused_writes: BTreeSet<String>,
    closed_for: BTreeSet<String>,
    runs: Vec<Run>,
    scores: Vec<Score>,
}

#[derive(Serialize, Deserialize)]
pub struct Finding {
    #[serde(flatten)]
    pub fields: result_v1::Finding,
    pub status: Status,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Open,
    Unlocated,
    Fixed(Option<Oid>),
    Withdrawn(String),
    Rebutted(Rebuttal),
    Exempt(String),
    Dismissed { by: String, reason: String },
}

#[derive(Serialize, Deserialize)]
struct Failure {
    request: String,
    gap: Gap,
    is_temporary: bool,
}

#[derive(Serialize, Deserialize)]
struct Override {
    head: Option<Oid>,
    target: String,
    merge_bases: Vec<Oid>,
    by: String,
    reason: String,
}

#[derive(Serialize, Deserialize)]
struct Posted {
    head: Oid,
    request: String,
    action: Action,
    status: StatusState,
    digest: Option<String>,
}

/// A stored run. Format 1 uses this type too, without the id.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    #[serde(skip_serializing_if = "is_default")]
    id: String,
    at: DateTime<Utc>,
    action: Action,
    counted: bool,
    push_to_status_seconds: Option<u64>,
}

impl From<&state::State> for State {
    fn from(state: &state::State) -> Self {
        let it = state.clone();
        Self {
            findings: it.findings.iter().map(Finding::from).collect(),
            review: it.review.as_ref().map(result_v1::Review::of_review),
            result: it.result,
            overflowed: it.overflowed,
            failure: it.failure.map(|it| Failure {
                request: it.request,
                gap: it.gap,
                is_temporary: it.is_temporary,
            }),
            failed_tries: it.failed_tries,
            grant: it.spending.grant.map(|it| (it.at, it.comment)),
            spent: it.spending.spends,
            admitted: it.admitted,
            by_agent: it.by_agent,
            overridden: it.overridden.map(|it| Override {
                head: it.diff.head,
                target: it.diff.target,
                merge_bases: it.diff.merge_bases,
                by: it.by,
                reason: it.reason,
            }),
            ended_overrides: it.ended_overrides,
            void_approvals: it.void_approvals,
            handled: it.handled,
            questions: it.questions.0,
            commanded_at: it.commanded_at,
            answers: it.answers,
            posted: it.posted.map(|it| Posted {
                head: it.head,
                request: it.request,
                action: it.action,
                status: it.status,
                digest: it.digest,
            }),
            published: it.published,
            refused_writes: it.refused_writes,
            closed_for: it.closed_for,
            runs: it
                .runs
                .into_iter()
                .map(|it| Run {
                    id: it.id,
                    at: it.at,
                    action: it.action,
                    counted: it.counted,
                    push_to_status_seconds: it.push_to_status_seconds,
                })
                .collect(),
            scores: it.scores,
        }
    }
}

impl From<State> for state::State {
    fn from(it: State) -> Self {
        Self {
            findings: it.findings.into_iter().map(Into::into).collect(),
            review: it.review.map(result_v1::Review::into_review),
            result: it.result,
            overflowed: it.overflowed,
            failure: it.failure.map(|it| state::Failure {
                request: it.request,
                gap: it.gap,
                is_temporary: it.is_temporary,
            }),
            failed_tries: it.failed_tries,
            spending: state::Spending {
                grant: it.grant.map(|(at, comment)| state::Grant { at, comment }),
                spends: it.spent,
            },
            admitted: it.admitted,
            by_agent: it.by_agent,
            overridden: it.overridden.map(|it| state::Override {
                diff: state::Diff {
                    uncommitted: None,
                    head: it.head,
                    target: it.target,
                    merge_bases: it.merge_bases,
                },
                by: it.by,
                reason: it.reason,
            }),
            ended_overrides: it.ended_overrides,
            void_approvals: it.void_approvals,
            handled: it.handled,
            questions: state::Questions(it.questions),
            commanded_at: it.commanded_at,
            answers: it.answers,
            posted: it.posted.map(|it| state::Posted {
                head: it.head,
                request: it.request,
                action: it.action,
                status: it.status,
                digest: it.digest,
            }),
            published: it.published,
            refused_writes: it.refused_writes,
            closed_for: it.closed_for,
            runs: it.runs.into_iter().map(Into::into).collect(),
            scores: it.scores,
        }
    }
}

impl From<Run> for state::Run {
    fn from(it: Run) -> Self {
        Self {
            id: it.id,
            at: it.at,
            action: it.action,
            counted: it.counted,
            push_to_status_seconds: it.push_to_status_seconds,
        }
    }
}

impl From<&findings::Finding> for Finding {
    fn from(finding: &findings::Finding) -> Self {
        let status = match finding.status.clone() {
            findings::Status::Open => Status::Open,
            findings::Status::Unlocated => Status::Unlocated,
            findings::Status::Fixed(commit) => Status::Fixed(commit),
            findings::Status::Withdrawn(why) => Status::Withdrawn(why),
            findings::Status::Rebutted(rebuttal) => Status::Rebutted(rebuttal),
            findings::Status::Exempt(why) => Status::Exempt(why),
            findings::Status::Dismissed(it) => Status::Dismissed {
                by: it.by,
                reason: it.reason,
            },
        };
        Self {
            fields: finding.into(),
            status,
        }
    }
}

impl From<Finding> for findings::Finding {
    fn from(finding: Finding) -> Self {
        finding.fields.with_status(match finding.status {
            Status::Open => findings::Status::Open,
            Status::Unlocated => findings::Status::Unlocated,
            Status::Fixed(commit) => findings::Status::Fixed(commit),
            Status::Withdrawn(why) => findings::Status::Withdrawn(why),
            Status::Rebutted(rebuttal) => findings::Status::Rebutted(rebuttal),
            Status::Exempt(why) => findings::Status::Exempt(why),
            Status::Dismissed { by, reason } => {
                findings::Status::Dismissed(findings::Dismissal { by, reason })
            }
        })
    }
}
