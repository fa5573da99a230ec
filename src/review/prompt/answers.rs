//! The types of the answers that models return. Their JSON schemas are sent with each request.
//!
//! A doc comment on one of these types or fields would be sent to the model, so use `//` comments here. A model writes
//! the fields in order, so reasoning comes before conclusions. Fields that start with `_` are never read.
//!
//! A request's stage can be recognised from its schema: only triage has `agents`, only agents have `findings`, only
//! verification has `verdict`, and only the summary has `summary`.

use std::sync::Arc;

use itertools::Itertools;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use strum::IntoEnumIterator;

use super::shorten::{display_line, display_text};
use crate::{
    model::{ModelError, Shape},
    record::{Category, Judgement, Label, Risk, Severity, Stage},
};

const REASONING_CHARS: usize = 800;
const DETAIL_CHARS: usize = 300;

/// Returns every schema that a review sends, with its stage.
pub fn answer_shapes() -> Result<Vec<(Stage, Arc<Shape>)>, ModelError> {
    Ok(vec![
        (Stage::Reply, Shape::of::<Response>()?),
        (Stage::Triage, Shape::of::<Picks>()?),
        (Stage::Triage, Shape::of::<Sorting>()?),
        (Stage::Agent, Shape::of::<Findings>()?),
        (Stage::Verification, Shape::of::<Ruling>()?),
        (Stage::Verification, Shape::of::<RulingWithMatch>()?),
        (Stage::Summary, Shape::of::<Summary>()?),
        (Stage::Criteria, Shape::of::<Judgements>()?),
        (Stage::Labels, Shape::of::<Labels>()?),
    ])
}

// The answer of triage in mode `agents`: the change's risk, and the agents that should run.
#[derive(Deserialize, JsonSchema)]
pub struct Picks {
    #[serde(default, rename = "reasoning")]
    _reasoning: String,
    #[serde(default)]
    pub risk: Option<Risk>,
    pub agents: Vec<String>,
}

// The answer of an agent.
#[derive(Deserialize, JsonSchema)]
pub struct Findings {
    #[serde(default, rename = "analysis")]
    _analysis: String,
    pub findings: Vec<Claim>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct Claim {
    // The id of the agent that reports it, if several agents share the call.
    #[serde(default)]
    pub part: Option<String>,
    pub file: String,
    #[serde(default)]
    pub line: i64,
    pub quote: String,
    #[serde(default)]
    pub scenario: String,
    pub description: String,
    #[serde(default)]
    pub title: String,
    #[schemars(schema_with = "agent_categories")]
    pub category: String,
    pub label: Label,
    pub severity: Severity,
    #[serde(default)]
    pub remediation: String,
    #[serde(default)]
    pub replacement: Option<String>,
    #[serde(default)]
    pub unrepairable: bool,
}

/// Lists the categories that an agent may use. The others are for findings that come from the rules.
fn agent_categories(_: &mut SchemaGenerator) -> Schema {
    use Category::{AcceptanceCriteria, Exemption, ProtectedPath, Settings};
    let is_for_agents = |category: &Category| {
        !matches!(
            category,
            AcceptanceCriteria | ProtectedPath | Exemption | Settings
        )
    };
    json_schema!({ "type": "string", "enum": Category::iter().filter(is_for_agents).collect::<Vec<_>>() })
}

/// Lists the severities as the prompt does, the most severe first.
fn severities(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "string", "enum": Severity::iter().rev().collect::<Vec<_>>() })
}

// The answer of verification.
#[derive(Deserialize, JsonSchema)]
pub struct Ruling {
    #[serde(default)]
    pub reasoning: String,
    #[serde(default, rename = "author_reply")]
    _author_reply: String,
    #[serde(default)]
    pub trigger: String,
    #[serde(default)]
    pub harm: String,
    pub verdict: Verdict,
    #[schemars(schema_with = "severities")]
    pub severity: Severity,
    #[serde(default)]
    pub file: String,
    #[serde(default)]
    pub line: i64,
    #[serde(default)]
    pub quote: String,
    #[serde(default)]
    pub unrepairable: bool,
}

impl Ruling {
    /// Returns the explanation for the author of why the claim was confirmed.
    pub fn evidence(&self) -> String {
        let parts = [
            ("", display_text(&self.reasoning, REASONING_CHARS)),
            (
                "When it happens: ",
                display_line(&self.trigger, DETAIL_CHARS),
            ),
            ("Effect: ", display_line(&self.harm, DETAIL_CHARS)),
        ];
        let written = parts.iter().filter(|(_, text)| !text.is_empty());
        written
            .map(|(opening, text)| format!("{opening}{text}"))
            .join("\n\n")
    }
}

// The answer of verification about a claim whose lines already have findings.
#[derive(Deserialize, JsonSchema)]
pub struct RulingWithMatch {
    #[serde(flatten)]
    pub ruling: Ruling,
    #[serde(default)]
    pub same_as: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Confirmed,
    Rejected,
}

// The answer to a person's comment.
#[derive(Deserialize, JsonSchema)]
pub struct Response {
    #[serde(default, rename = "reasoning")]
    _reasoning: String,
    pub stance: Stance,
    #[serde(default)]
    pub finding_id: String,
    pub reply: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Stance {
    Answer,
    Withdraw,
    None,
}

// The answer with the summary of the change.
#[derive(Deserialize, JsonSchema)]
pub struct Summary {
    pub summary: String,
    #[serde(default)]
    pub read_first: Vec<NamedPlace>,
}

#[derive(Deserialize, JsonSchema)]
pub struct NamedPlace {
    #[serde(default)]
    pub file: String,
    #[serde(default)]
    pub line: i64,
    #[serde(default)]
    pub why: String,
}

// The answer about acceptance criteria.
#[derive(Deserialize, JsonSchema)]
pub struct Judgements {
    pub criteria: Vec<Judged>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Judged {
    pub number: usize,
    #[serde(default)]
    pub explanation: String,
    #[serde(default)]
    pub file: String,
    #[serde(default)]
    pub line: i64,
    #[serde(default)]
    pub quote: String,
    pub judgement: Judgement,
}

// The answer with the chosen labels.
#[derive(Deserialize, JsonSchema)]
pub struct Labels {
    #[serde(default)]
    pub reason: String,
    pub labels: Vec<String>,
}

// The answer of triage in mode `triage`: a category for each hunk, and scores for each category.
#[derive(Deserialize, JsonSchema)]
pub struct Sorting {
    #[serde(default)]
    pub claims: Vec<String>,
    pub hunks: Vec<Tag>,
    pub batches: Vec<Scores>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Tag {
    pub number: usize,
    pub category: Area,
}

#[derive(Deserialize, JsonSchema)]
pub struct Scores {
    pub category: Area,
    #[serde(default, rename = "reasoning")]
    _reasoning: String,
    pub concern: f64,
    pub drift: f64,
    pub risk: f64,
    pub rules: f64,
}

#[derive(
    Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Area {
    #[default]
    Logic,
    Auth,
    Database,
    Api,
    Build,
    Ui,
    Tests,
    Docs,
}
