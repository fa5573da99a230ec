//! What came of people's questions and arguments.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Severity, Usage};

/// A person's argument that verification accepted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Rebuttal {
    pub by: String,
    /// The person could also have dismissed the finding, so the change may still be approved.
    pub by_teammate: bool,
    /// The person's words.
    pub argument: String,
    /// Why verification agreed.
    pub reasoning: String,
}

/// What the models made of one person's comment.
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
    /// The comment argues against a finding that it may not send to verification.
    NotVerified {
        finding: String,
    },
    /// Verification accepted the argument.
    Withdrawn {
        finding: String,
        reasoning: String,
        /// `file:line` of the code that shows it.
        place: String,
        quote: String,
    },
    /// Verification confirmed the finding again.
    Stands {
        finding: String,
        reasoning: String,
        /// The input or state that meets the defect.
        trigger: String,
        harm: String,
        severity: Severity,
    },
}

/// A question that was dealt with.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Asked {
    pub comment: u64,
    /// When a model was asked about it.
    pub model_called: Option<DateTime<Utc>>,
    /// The finding that was verified again for it.
    pub verified: Option<String>,
}

/// Our answer to a comment, from when it is decided until it is posted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// Names the comment and what in it is answered. The posted answer holds it in a marker.
    pub key: String,
    /// The id of the comment's thread.
    pub thread: Option<String>,
    /// Markdown, with untrusted text made inert.
    pub text: String,
    /// The verdict is added to the text when it is posted.
    pub with_verdict: bool,
}
