//! Provider-independent types for one request and its reply.

use serde_json::Value;

use super::ToolSpec;
use crate::record::{Stage, Tokens};

pub const MAX_ANSWER_MEGABYTES: usize = 4;
pub const MAX_ANSWER_BYTES: usize = MAX_ANSWER_MEGABYTES << 20;
/// A low value, so that token estimates are high. Code has three to four bytes per token.
pub const BYTES_PER_TOKEN: f64 = 2.5;

pub struct Request<'a> {
    pub stage: Stage,
    pub system: &'a str,
    /// The start of the first message, which other questions repeat. It may be empty.
    pub prefix: &'a str,
    /// The rest of the first message.
    pub task: &'a str,
    pub turns: &'a [Turn],
    pub schema: Option<&'a Value>,
    /// Tools stay listed after the last tool turn, since removing them would discard the cached prefix.
    pub tools: &'a [ToolSpec],
    pub tool_use: ToolUse,
    /// Whether the prefix will be sent again, so that it is worth the price of caching it.
    pub is_worth_caching: bool,
    /// Equal for requests that share a prefix.
    pub cache_key: &'a str,
}

/// One model reply, and our response to it.
pub enum Turn {
    Tools {
        /// The reply in the API's own format, because signatures and thinking must be sent back unchanged.
        model_output: Value,
        results: Vec<ToolResult>,
    },
    Correction {
        model_output: String,
        request: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolUse {
    Allowed,
    /// The prompt asks for the answer, but the request would let the model call a tool.
    Discouraged,
    /// The request forbids tool calls, or has no tools.
    Forbidden,
}

pub struct ToolCall {
    /// Empty where the API gives none.
    pub id: String,
    pub name: String,
    /// `None` when the model's arguments were not JSON.
    pub arguments: Option<Value>,
}

pub struct ToolResult {
    pub id: String,
    pub name: String,
    pub text: String,
}

/// An estimate of a prompt's tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PromptSize {
    pub tokens: u64,
    /// The part that the provider will probably read from its cache.
    pub cached: u64,
}

impl Request<'_> {
    /// Returns the first message as one string.
    pub fn opening(&self) -> String {
        match self.prefix {
            "" => self.task.to_owned(),
            prefix => format!("{prefix}\n\n{}", self.task),
        }
    }

    pub fn forbids_tools(&self) -> bool {
        self.tool_use == ToolUse::Forbidden && !self.tools.is_empty()
    }

    /// Returns the plain text in the prompt, without the schema, the tool definitions and the model's tool calls.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let turns = self.turns.iter().flat_map(|turn| match turn {
            Turn::Tools { results, .. } => results.iter().map(|it| it.text.as_str()).collect(),
            Turn::Correction {
                model_output,
                request,
            } => vec![model_output.as_str(), request.as_str()],
        });
        [self.system, self.prefix, self.task]
            .into_iter()
            .chain(turns)
    }

    /// Returns the size of the whole prompt in bytes.
    pub fn bytes(&self) -> usize {
        let model_output = self.turns.iter().filter_map(|turn| match turn {
            Turn::Tools { model_output, .. } => Some(model_output),
            Turn::Correction { .. } => None,
        });
        let json = serde_json::to_vec(&(self.schema, self.tools, model_output.collect::<Vec<_>>()));
        self.texts().map(str::len).sum::<usize>() + json.map_or(0, |json| json.len())
    }

    /// Names the request in an error, such as "agent request".
    pub fn describe(&self) -> String {
        match self.turns.last() {
            Some(Turn::Tools { .. }) => {
                format!("{} request that carried a tool's result", self.stage)
            }
            _ => format!("{} request", self.stage),
        }
    }
}

pub fn tokens_in(bytes: usize) -> u64 {
    (bytes as f64 / BYTES_PER_TOKEN) as u64
}

#[derive(Default)]
pub struct Reply {
    /// The reply as it must be sent back after a tool call.
    pub model_output: Value,
    pub text: String,
    pub tool_calls: Vec<ToolCall>,
    pub stop: Stop,
    /// None when the server did not say.
    pub counts: Option<TokenCounts>,
    /// The reply came from Ollama's OpenAI-compatible API.
    pub is_from_ollama: bool,
}

#[derive(Debug, Default, PartialEq)]
pub enum Stop {
    #[default]
    Finished,
    /// The answer reached its length limit.
    Length,
    /// The answer reached the end of the context window.
    Window,
    Refusal(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TokenCounts {
    pub tokens: Tokens,
    /// The part of the input that was written to the cache, which costs more.
    pub cache_writes: u64,
}

impl TokenCounts {
    /// Returns how many prompt tokens are in the provider's cache after this request.
    pub fn in_cache(self) -> u64 {
        self.tokens.cached_tokens + self.cache_writes
    }

    /// `input` includes what was read from the cache and what was written to it.
    pub fn new(input: u64, cache_reads: u64, cache_writes: u64, output: u64) -> Self {
        let tokens = Tokens {
            input_tokens: input,
            cached_tokens: cache_reads,
            output_tokens: output,
        };
        Self {
            tokens,
            cache_writes,
        }
    }
}
