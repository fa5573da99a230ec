//! What a review found. The verdict is not part of it, because `policy` decides that.

use itertools::Itertools;

use super::Revision;
use crate::{
    digest::digest,
    findings::{Finding, Status},
    record::{
        Action, AgentRun, AgentStatus, ChangeSummary, ContextReport, Criterion, FileCoverage, Gap,
        GapKind, LabelActions, Mode, Outcome, Reading, Score, Spend, Stage, Tally, TriageReport,
        Usage,
    },
};

/// What the review step of a job produced.
#[derive(Clone, Debug, PartialEq)]
pub enum JobResult {
    Reviewed(Box<Review>),
    /// The job failed before it could read the change.
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    /// The `Revision::pull_key` of the review that failed.
    pub request: String,
    pub gap: Gap,
    /// Whether it goes away by itself, like a forge outage or the daily limit. Polls do not count those as tries.
    pub is_temporary: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Review {
    pub revision: Revision,
    /// A digest of the edits to source files. A rebase does not change it.
    pub edits: String,
    pub mode: Mode,
    /// Whether only the staged files, or only some paths, of a local change were reviewed.
    pub is_partial: bool,
    pub summary: Option<ChangeSummary>,
    /// The action of another reviewer's result, if this was imported from one.
    pub imported: Option<Action>,
    /// The findings in every status, including those of earlier reviews.
    pub findings: Vec<Finding>,
    pub discarded: Vec<Discarded>,
    pub criteria: Vec<Criterion>,
    /// Why the review is incomplete.
    pub gaps: Vec<Gap>,
    pub coverage: Vec<FileCoverage>,
    pub tally: Tally,
    pub agents: Vec<AgentRun>,
    pub notes: Vec<String>,
    pub context: ContextReport,
    pub triage: TriageReport,
    pub label_actions: Option<LabelActions>,
    /// What was read, so that the next review can skip it.
    pub reading: Vec<Reading>,
    pub usage: Usage,
    /// The share of the commit's budget that was used. `None` for a local review, which has its own budget.
    pub spent: Option<Spend>,
}

/// A claim that did not become a finding.
#[derive(Clone, Debug, PartialEq)]
pub struct Discarded {
    pub claim: Finding,
    pub reason: DiscardReason,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DiscardReason {
    /// Its quote is not in the code.
    Ungrounded,
    /// Verification rejected it, for this reason.
    Rejected(String),
    /// Its file is ignored.
    Ignored,
}

impl Review {
    /// Returns whether the change edits any file that a model could read.
    pub fn has_edits(&self) -> bool {
        self.edits != digest([""; 0])
    }

    pub fn is_complete(&self) -> bool {
        self.gaps.is_empty() && self.tally.count(Outcome::Missed) == 0
    }

    /// Returns whether the cost or token budget stopped the review.
    pub fn ran_out(&self) -> bool {
        self.gaps.iter().any(|gap| gap.kind == GapKind::Budget)
    }

    /// Returns whether an agent or verification got a response from a model. Only such a review counts toward the daily
    /// limit.
    pub fn has_model_response(&self) -> bool {
        let mut answered = self.usage.calls.iter().filter(|call| call.error.is_none());
        answered.any(|call| !matches!(call.stage, Stage::Triage | Stage::Labels | Stage::Summary))
    }

    /// Returns a digest that identifies the review, so that publishing it twice records it once.
    pub fn id(&self) -> String {
        let open = self.findings.iter().filter(|finding| finding.is_open());
        let open = open
            .map(|finding| (&finding.id, finding.severity, &finding.description))
            .sorted()
            .collect_vec();
        let fields = (
            self.revision.key(),
            &self.gaps,
            &self.usage.calls,
            &self.notes,
            self.imported,
            open,
        );
        digest([serde_json::to_vec(&fields).unwrap_or_default()])[..16].to_owned()
    }

    /// Returns the review as the state stores it: without its usage and spend, and without its findings, which are
    /// stored separately.
    pub fn into_stored(self) -> Self {
        Self {
            findings: Vec::new(),
            discarded: Vec::new(),
            usage: Usage::default(),
            spent: None,
            ..self
        }
    }

    /// Returns the findings that this review found to be fixed.
    pub fn fixed(&self) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(|finding| matches!(finding.status, Status::Fixed(_)) && !finding.carried)
    }

    /// Returns what this review adds to each agent's score.
    pub fn scores(&self) -> Vec<Score> {
        let score = |agent: &AgentRun| Score {
            agent: agent.id.clone(),
            model: agent.model.clone(),
            prompt_version: agent.prompt_version.clone(),
            reviews: matches!(agent.status, AgentStatus::Ran | AgentStatus::Failed).into(),
            valid: agent.valid,
            invalid: agent.invalid,
            fixed: self
                .fixed()
                .filter(|finding| finding.is_by_agent(&agent.id))
                .count() as u32,
            dismissed: 0,
        };
        self.agents
            .iter()
            .map(score)
            .filter(|score| score.reviews + score.fixed > 0)
            .collect()
    }
}
