//! Format 1 of the result, `review.json`. Threads and evaluation runs also store its `Finding`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    findings::{self, Source, Status},
    git::Oid,
    policy::{self, Filter, Reason, Report, Verdict},
    record::*,
    state::{self, Diff, DiscardReason, Discarded, Revision},
};

pub const REVIEW_VERSION: u32 = 1;

/// The result of a review. It extends fullsend's result with more fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "fs-review result", extend("required" = ["version", "action", "complete"]))]
pub struct Review {
    pub version: u32,
    pub action: Action,
    /// Whether the review finished without gaps. Filters and overrides do not change this.
    pub complete: bool,
    /// Whether only the staged files, or only some paths, of a local change were reviewed.
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
    /// fullsend's code for the cause of a failure. `gaps` has the details.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Why the change was not reviewed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
    /// Why a clean change needs a person's approval although `action` is `approve`. Publishing decides this again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_approval: Option<NoApproval>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pr_number: Option<u64>,
    /// The reviewed commit, or the commit that uncommitted work is based on. Missing for a patch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_sha: Option<Oid>,
    pub basis: Basis,
    pub mode: Mode,
    /// Whether this was imported from a plain fullsend result. If so, publishing can only make `action` stricter.
    #[serde(skip_serializing_if = "is_default")]
    pub imported: bool,
    /// The review as Markdown. Publishing renders it again from the other fields.
    pub body: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<ChangeSummary>,
    pub findings: Vec<Finding>,
    pub withheld: Vec<Withheld>,
    /// The findings of earlier reviews that this review found to be fixed.
    pub fixed: Vec<Finding>,
    pub criteria: Vec<Criterion>,
    /// Why the review is incomplete.
    pub gaps: Vec<Gap>,
    /// Every changed file, and whether it was read.
    pub coverage: Vec<FileCoverage>,
    pub tally: Tally,
    /// Every enabled agent, whether or not it ran.
    pub agents: Vec<AgentRun>,
    /// Notes for the user on how the review went.
    pub notes: Vec<String>,
    pub context: ContextReport,
    pub triage: TriageReport,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_actions: Option<LabelActions>,
    /// What was read, so that the next review can skip it.
    #[serde(skip_serializing_if = "is_default")]
    pub reading: Vec<Reading>,
    pub usage: Usage,
    /// The share of its commit's budget that a job's review used. Publishing adds it to the state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spent: Option<Spend>,
    /// The replies to people's comments that the review phase produced. Publishing checks and posts them.
    #[serde(skip_serializing_if = "is_default")]
    pub replies: Vec<Reply>,
}

/// What a verdict depends on, besides the head. If any of it changes, the verdict is out of date.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Basis {
    pub target: String,
    pub merge_bases: Vec<Oid>,
    /// A digest of the settings, agents, skills and guidance.
    pub rules: String,
    /// A digest of the title and the description.
    pub description: String,
    /// A digest of the linked issues.
    pub issues: String,
    /// A digest of the edits to source files. A rebase does not change it.
    #[serde(skip_serializing_if = "is_default")]
    pub edits: String,
}

/// One defect, question or suggestion.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The finding's id. It stays the same through rewording, shifted lines, renames and rebases.
    #[serde(default)]
    pub id: String,
    pub severity: Severity,
    #[serde(default)]
    pub label: Label,
    pub category: String,
    /// The file's path, or `N/A` if the finding is about the whole pull request.
    pub file: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub line: Option<u32>,
    /// The last quoted line, if there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end_line: Option<u32>,
    /// Whether the change removes the quoted lines. If so, they have their line numbers in the base.
    #[serde(default, skip_serializing_if = "is_default")]
    pub removed: bool,
    /// The complete lines that the finding is about, with secrets masked.
    #[serde(default)]
    pub quote: String,
    /// A few words that name the defect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub title: String,
    pub description: String,
    /// How the defect is triggered and what happens then, as described by the agent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scenario: String,
    /// Why verification confirmed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub evidence: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remediation: Option<String>,
    /// New text for the quoted lines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replacement: Option<String>,
    #[serde(default)]
    pub actionable: bool,
    /// What reported it: agent ids, `check:NAME` for a check, or `policy` if it follows from the rules alone.
    #[serde(default)]
    pub found_by: Vec<String>,
    #[serde(default)]
    pub verification: Verification,
    #[serde(default)]
    pub blocking: bool,
    /// Whether both the agent and verification say that the change's approach cannot be fixed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unrepairable: bool,
    /// Whether an earlier review reported it and its status has not changed since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub carried: bool,
    /// A digest of the code that the finding depends on. If this changes, the finding is verified again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code_digest: String,
    /// The data used to follow the finding between reviews. Missing for a claim that did not become a finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tracking: Option<Tracking>,
}

/// A finding that is not published, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Withheld {
    #[serde(flatten)]
    pub finding: Finding,
    pub reason: WithheldReason,
    #[serde(default, skip_serializing_if = "is_default")]
    pub detail: String,
    /// The person's argument that made verification withdraw it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rebuttal: Option<Rebuttal>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum WithheldReason {
    /// Its quote was not found in the reviewed code.
    Ungrounded,
    /// Verification did not confirm it, or withdrew it.
    Rejected,
    BelowThreshold,
    /// The comment level allows no more suggestions, nitpicks and questions.
    CommentLevel,
    Dismissed,
    /// Its line has an exemption, or its file is ignored.
    Exempt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NoApproval {
    /// The settings say `approve: never`.
    Never,
    SensitivePath,
    TooLarge,
    /// A changed file, such as a binary, has no lines to count.
    UnknownSize,
    HighRisk,
    UnknownRisk,
    OpenIssue,
    Dismissal,
    /// A finding was withdrawn on the argument of the author, or of someone without write permission.
    Rebuttal,
    FailedCheck,
    /// The results of the other checks could not be read.
    UnknownChecks,
}

impl From<&policy::NoApproval> for NoApproval {
    fn from(reason: &policy::NoApproval) -> Self {
        match reason {
            policy::NoApproval::Never => Self::Never,
            policy::NoApproval::SensitivePath(_) => Self::SensitivePath,
            policy::NoApproval::TooLarge { .. } => Self::TooLarge,
            policy::NoApproval::UnknownSize(_) => Self::UnknownSize,
            policy::NoApproval::HighRisk => Self::HighRisk,
            policy::NoApproval::UnknownRisk => Self::UnknownRisk,
            policy::NoApproval::OpenIssue => Self::OpenIssue,
            policy::NoApproval::Dismissal => Self::Dismissal,
            policy::NoApproval::Rebuttal => Self::Rebuttal,
            policy::NoApproval::FailedCheck(_) => Self::FailedCheck,
            policy::NoApproval::UnknownChecks => Self::UnknownChecks,
        }
    }
}

impl From<&findings::Finding> for Finding {
    fn from(finding: &findings::Finding) -> Self {
        let it = finding.clone();
        Self {
            id: it.id,
            severity: it.severity,
            label: it.label,
            category: it.category,
            file: it.file,
            line: it.line,
            end_line: it.end_line,
            removed: it.removed,
            quote: it.quote,
            title: it.title,
            description: it.description,
            scenario: it.scenario,
            evidence: it.evidence,
            remediation: it.remediation,
            replacement: it.replacement,
            actionable: it.actionable,
            found_by: it.found_by.iter().map(Source::to_string).collect(),
            verification: it.verification,
            blocking: false,
            unrepairable: it.unrepairable,
            carried: it.carried,
            code_digest: it.code_digest,
            tracking: Some(it.tracking),
        }
    }
}

impl Finding {
    pub fn with_status(self, status: Status) -> findings::Finding {
        findings::Finding {
            id: self.id,
            status,
            severity: self.severity,
            label: self.label,
            category: self.category,
            file: self.file,
            line: self.line,
            end_line: self.end_line,
            removed: self.removed,
            quote: self.quote,
            title: self.title,
            description: self.description,
            scenario: self.scenario,
            evidence: self.evidence,
            remediation: self.remediation,
            replacement: self.replacement,
            actionable: self.actionable,
            found_by: self
                .found_by
                .iter()
                .map(|source| source.as_str().into())
                .collect(),
            verification: self.verification,
            unrepairable: self.unrepairable,
            carried: self.carried,
            code_digest: self.code_digest,
            tracking: self.tracking.unwrap_or_default(),
        }
    }

    pub fn lines(&self) -> Option<std::ops::RangeInclusive<u32>> {
        self.line
            .map(|line| line..=self.end_line.unwrap_or(line).max(line))
    }

    /// Returns `file:line`, or only the file if there is no line.
    pub fn place(&self) -> String {
        self.line
            .map_or_else(|| self.file.clone(), |line| format!("{}:{line}", self.file))
    }
}

impl Review {
    /// Converts a review, without its findings and its verdict.
    pub(super) fn of_review(review: &state::Review) -> Self {
        let revision = review.revision.clone();
        Self {
            version: REVIEW_VERSION,
            action: review.imported.unwrap_or_default(),
            imported: review.imported.is_some(),
            head_sha: revision.diff.head,
            basis: Basis {
                target: revision.diff.target,
                merge_bases: revision.diff.merge_bases,
                rules: revision.rules,
                description: revision.description,
                issues: revision.issues,
                edits: review.edits.clone(),
            },
            mode: review.mode,
            partial: review.is_partial,
            summary: review.summary.clone(),
            criteria: review.criteria.clone(),
            gaps: review.gaps.clone(),
            coverage: review.coverage.clone(),
            tally: review.tally.clone(),
            agents: review.agents.clone(),
            notes: review.notes.clone(),
            context: review.context.clone(),
            triage: review.triage.clone(),
            label_actions: review.label_actions.clone(),
            reading: review.reading.clone(),
            usage: review.usage.clone(),
            spent: review.spent.clone(),
            ..Self::default()
        }
    }

    /// Converts a report. `body` is the report as Markdown.
    pub fn of_report(report: &Report, body: String) -> Self {
        let verdict = &report.verdict;
        let out_of_date = verdict
            .reasons
            .iter()
            .filter(|reason| matches!(reason, Reason::OutOfDate(..)));
        let out_of_date = out_of_date.map(|_| {
            Gap::new(
                GapKind::Stale,
                "The pull request has changed since it was reviewed.",
            )
        });
        let gaps: Vec<Gap> = verdict.gaps().cloned().chain(out_of_date).collect();
        let (repo, pr_number) = report.pull.clone().unzip();
        Self {
            action: verdict.action(),
            complete: verdict.is_complete(),
            reason: gaps
                .first()
                .filter(|_| verdict.action() == Action::Failure)
                .map(|gap| gap.kind.reason().to_owned()),
            skipped: verdict.skipped().map(str::to_owned),
            no_approval: verdict.no_approval.as_ref().map(Into::into),
            repo,
            pr_number,
            body,
            findings: shown(verdict),
            withheld: withheld(report),
            fixed: report.review.fixed().map(Finding::from).collect(),
            gaps,
            ..Self::of_review(&report.review)
        }
    }

    /// Converts the result to the working type. The result's verdict and its dismissals are ignored.
    pub fn into_review(self) -> state::Review {
        let fixed = self
            .fixed
            .into_iter()
            .map(|finding| finding.with_status(Status::Fixed(self.head_sha.clone())));
        let mut findings: Vec<_> = self
            .findings
            .into_iter()
            .map(|finding| finding.with_status(Status::Open))
            .chain(fixed)
            .collect();
        let mut discarded = Vec::new();
        for Withheld {
            finding,
            reason,
            detail,
            rebuttal,
        } in self.withheld
        {
            let (status, discard) = match reason {
                WithheldReason::Ungrounded => (Status::Unlocated, Some(DiscardReason::Ungrounded)),
                WithheldReason::Rejected => (
                    rebuttal.map_or(Status::Withdrawn(detail.clone()), Status::Rebutted),
                    Some(DiscardReason::Rejected(detail)),
                ),
                WithheldReason::Exempt => (Status::Exempt(detail), Some(DiscardReason::Ignored)),
                WithheldReason::BelowThreshold
                | WithheldReason::CommentLevel
                | WithheldReason::Dismissed => (Status::Open, None),
            };
            match discard.filter(|_| finding.tracking.is_none()) {
                Some(reason) => discarded.push(Discarded {
                    claim: finding.with_status(status),
                    reason,
                }),
                None => findings.push(finding.with_status(status)),
            }
        }
        // The finding about protected paths is dropped, because every verdict creates it again.
        findings.retain(|finding| finding.is_imported() || !finding.is_in(Category::ProtectedPath));
        let basis = self.basis;
        state::Review {
            revision: Revision {
                diff: Diff {
                    uncommitted: None,
                    head: self.head_sha,
                    target: basis.target,
                    merge_bases: basis.merge_bases,
                },
                rules: basis.rules,
                description: basis.description,
                issues: basis.issues,
            },
            edits: basis.edits,
            mode: self.mode,
            is_partial: self.partial,
            summary: self.summary,
            imported: self.imported.then_some(self.action),
            findings,
            discarded,
            criteria: self.criteria,
            gaps: self.gaps,
            coverage: self.coverage,
            tally: self.tally,
            agents: self.agents,
            notes: self.notes,
            context: self.context,
            triage: self.triage,
            label_actions: self.label_actions,
            reading: self.reading,
            usage: self.usage,
            spent: self.spent,
        }
    }
}

/// Returns the findings that a verdict shows, each with whether it blocks.
pub fn shown(verdict: &Verdict) -> Vec<Finding> {
    let show = |finding: &findings::Finding| Finding {
        blocking: verdict.blocks(finding),
        verification: if finding.is_unverified() {
            Verification::Unverified
        } else {
            finding.verification
        },
        ..finding.into()
    };
    verdict.shown.iter().map(show).collect()
}

/// Returns the findings and claims of a report that are not shown, each with the reason.
pub fn withheld(report: &Report) -> Vec<Withheld> {
    let withhold = |finding: Finding, reason, detail: &str| Withheld {
        finding,
        reason,
        detail: detail.to_owned(),
        rebuttal: None,
    };
    let discarded = report
        .review
        .discarded
        .iter()
        .map(|Discarded { claim, reason }| {
            let finding = Finding {
                tracking: None,
                ..claim.into()
            };
            match reason {
                DiscardReason::Ungrounded => withhold(finding, WithheldReason::Ungrounded, ""),
                DiscardReason::Rejected(why) => withhold(finding, WithheldReason::Rejected, why),
                DiscardReason::Ignored => withhold(finding, WithheldReason::Exempt, ""),
            }
        });
    let not_open = report
        .review
        .findings
        .iter()
        .filter_map(|finding| match &finding.status {
            Status::Unlocated => Some(withhold(finding.into(), WithheldReason::Ungrounded, "")),
            Status::Withdrawn(why) if !finding.carried => {
                Some(withhold(finding.into(), WithheldReason::Rejected, why))
            }
            Status::Exempt(why) if !finding.tracking.quote_gone => {
                Some(withhold(finding.into(), WithheldReason::Exempt, why))
            }
            Status::Rebutted(rebuttal) => Some(Withheld {
                rebuttal: Some(rebuttal.clone()),
                ..withhold(
                    finding.into(),
                    WithheldReason::Rejected,
                    &rebuttal.reasoning,
                )
            }),
            Status::Dismissed(_) => Some(withhold(finding.into(), WithheldReason::Dismissed, "")),
            _ => None,
        });
    let hidden = report
        .verdict
        .hidden
        .iter()
        .map(|(finding, filter)| match filter {
            Filter::SeverityThreshold => {
                withhold(finding.into(), WithheldReason::BelowThreshold, "")
            }
            Filter::CommentLevel => withhold(finding.into(), WithheldReason::CommentLevel, ""),
        });
    discarded.chain(not_open).chain(hidden).collect()
}
