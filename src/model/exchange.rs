//! One request and its reply, the same for every provider.

use genai::chat::{ChatMessage, ToolCall};
use serde_json::Value;

use super::ToolSpec;
use crate::record::{Stage, Tokens};

pub const MAX_ANSWER_MEGABYTES: usize = 4;
pub const MAX_ANSWER_BYTES: usize = MAX_ANSWER_MEGABYTES << 20;

pub struct Request<'a> {
    pub stage: Stage,
    pub system: &'a str,
    pub messages: &'a [ChatMessage],
    pub schema: Option<&'a Value>,
    pub tools: &'a [ToolSpec],
    /// Tools stay listed on the last turn, since removing them would discard the cached prefix.
    pub must_answer: bool,
    /// Equal for requests that share a prefix.
    pub cache_key: &'a str,
}

impl Request<'_> {
    pub fn text_bytes(&self) -> u64 {
        (self.system.len() + self.messages.iter().map(ChatMessage::size).sum::<usize>()) as u64
    }

    /// On the high side: code takes three to four bytes a token, and providers add instructions of their own.
    pub fn estimated_tokens(&self) -> u64 {
        const PROVIDER_TOKENS: u64 = 500;
        let definitions =
            serde_json::to_vec(&(self.schema, self.tools)).map_or(0, |json| json.len() as u64);
        (self.text_bytes() + definitions) * 2 / 5 + PROVIDER_TOKENS
    }
}

pub struct Reply {
    /// The turn as it must be sent back, with its signatures.
    pub message: ChatMessage,
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
    pub stop: Stop,
    /// None when the server did not say.
    pub counted: Option<Counted>,
}

#[derive(Debug, PartialEq)]
pub enum Stop {
    Finished,
    Length,
    Window,
    Refusal(String),
}

impl Stop {
    pub fn from_reason(reason: &str) -> Self {
        use genai::chat::StopReason;
        match StopReason::from(reason.to_owned()) {
            _ if reason == "model_context_window_exceeded" => Self::Window,
            _ if matches!(reason, "schema_enforcement_failed" | "error" | "failed") => {
                Self::Refusal(reason.into())
            }
            StopReason::MaxTokens(_) => Self::Length,
            StopReason::ContentFilter(reason) => Self::Refusal(reason),
            _ => Self::Finished,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counted {
    pub tokens: Tokens,
    /// The part of the input that was written to the cache, which costs more.
    pub cache_writes: u64,
}

/// Something that a server turned out not to support. It is learnt from a refusal, and lasts for the review.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quirk {
    NoTools,
    NoSchema,
    /// `max_completion_tokens` in place of `max_tokens`.
    NewLimitName,
    /// OpenAI's Responses API in place of chat completions.
    Responses,
    /// The `anthropic_version` that older models on Bedrock and Vertex need.
    OldVersion,
}

pub type Quirks = std::collections::BTreeSet<Quirk>;
