//! The results of people's questions and arguments, and our answers to them.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Severity, Usage};

/// A person's argument that verification accepted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Rebuttal {
    pub by: String,
    /// Whether the person could also have dismissed the finding. If so, the change can still be approved.
    pub by_teammate: bool,
    /// The person's words.
    pub argument: String,
    /// Why verification agreed.
    pub reasoning: String,
}

/// The model's response to one person's comment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    /// The comment's id.
    pub comment: u64,
    pub outcome: ReplyOutcome,
    #[serde(default)]
    pub usage: Usage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum ReplyOutcome {
    /// The comment was not meant for us.
    Silent,
    Answer {
        text: String,
    },
    Failed {
        why: String,
    },
    /// The comment argues against a finding, but is not allowed to start another verification of it.
    NotVerified {
        finding: String,
    },
    /// Verification accepted the argument.
    Withdrawn {
        finding: String,
        reasoning: String,
        /// The `file:line` of the code that supports the argument.
        place: String,
        quote: String,
    },
    /// Verification confirmed the finding again.
    #[serde(rename = "stands")]
    Confirmed {
        finding: String,
        reasoning: String,
        /// The input or state that triggers the defect.
        trigger: String,
        harm: String,
        severity: Severity,
    },
}

/// The record of a question that was handled, so that it is not answered twice.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Asked {
    pub comment: u64,
    /// When a model was asked about it.
    pub model_called: Option<DateTime<Utc>>,
    /// The finding that was verified again for it.
    pub verified: Option<String>,
}

/// Our answer to a comment. The state holds it until it is posted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// Identifies the comment, and which part of it is answered. The posted answer has this key in a hidden marker.
    pub key: String,
    /// The id of the comment's thread.
    pub thread: Option<String>,
    /// The answer as Markdown, with untrusted text escaped.
    pub text: String,
    /// Whether the verdict is added to the text when it is posted.
    pub with_verdict: bool,
}
