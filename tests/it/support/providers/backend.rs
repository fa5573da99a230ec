//! The code that all fake APIs share: a common request type, the scripted answer, token counts and the request log.

use std::sync::Mutex;

use serde_json::{Value, json};

use super::{
    Refusal,
    cache::{Cache, Caching},
};
use crate::support::{Call, Reply, Request, Script, scripted_reply};

/// The reasoning text that every model produces before its answer.
pub const THOUGHT: &str =
    r#"Perhaps {"findings": [], "verdict": "rejected"} is right. Let me look."#;
/// The signature or the encrypted form of `THOUGHT`.
pub const SIGNATURE: &str = "c2lnbmVkIHRob3VnaHQ=";
const BYTES_PER_TOKEN: usize = 4;

/// How a service and its models are set up.
#[derive(Clone, Default)]
pub struct Setup {
    /// The model names that the service accepts. The other settings apply only to the first.
    pub models: Vec<String>,
    /// The real model behind the name, if the name is an Azure deployment or an alias.
    pub alias_of: Option<&'static str>,
    /// The longest prompt that the model can read, in tokens.
    pub window: Option<usize>,
    /// Whether the start of a longer prompt is silently dropped, as on a server that shifts its context.
    pub cuts_long_prompts: bool,
    /// How many tokens the model thinks for. They count against the answer's limit.
    pub thinking_tokens: usize,
    /// A message that the Responses API puts before each answer and tool call.
    pub commentary: Option<String>,
    /// A property that makes Claude reject a schema as too complex.
    pub too_complex: Option<&'static str>,
    /// Whether structured outputs are forbidden, which is Vertex's default policy.
    pub forbids_structured_outputs: bool,
    pub lacks_tools: bool,
    pub lacks_thinking: bool,
}

#[derive(Default)]
pub struct Records {
    pub setup: Setup,
    pub answered: Vec<Answered>,
    pub refused: Vec<String>,
    cache: Cache,
}

/// A request that the model answered.
#[derive(Clone, Debug)]
pub struct Answered {
    pub call: Call,
    pub path: String,
    /// The request's body, as it was sent.
    pub body: Value,
    /// Whether the request had a schema for the answer outside its prompt.
    pub had_schema: bool,
    pub limit: Option<usize>,
    /// The answer, or a tool's arguments.
    pub text: String,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// The input tokens, including those read from the cache and written to it.
    pub input: usize,
    pub cache_read: usize,
    pub cache_written: usize,
    /// The output tokens, including thinking.
    pub output: usize,
    pub thinking: usize,
}

/// A request, in the same form for all APIs.
#[derive(Default)]
pub struct ModelRequest {
    pub model: String,
    pub blocks: Vec<Block>,
    /// The tools, each with `name` and `parameters`.
    pub tools: Vec<Value>,
    /// Whether the model is shown the tools but cannot call them.
    pub must_answer: bool,
    pub schema: Value,
    pub limit: Option<usize>,
    pub caching: Caching,
}

/// One piece of a message.
#[derive(Clone)]
pub struct Block {
    /// `system`, `user`, `assistant` or `tool`.
    pub role: String,
    pub text: String,
    /// Whether the request asks to cache everything up to its end.
    pub is_marked: bool,
}

impl Block {
    pub fn new(role: &str, text: impl Into<String>) -> Self {
        Self {
            role: role.into(),
            text: text.into(),
            is_marked: false,
        }
    }

    pub fn marked_if(self, is_marked: bool) -> Self {
        Self { is_marked, ..self }
    }
}

impl ModelRequest {
    pub fn tokens(&self) -> usize {
        self.tool_tokens()
            + self
                .blocks
                .iter()
                .map(|block| tokens(&block.text))
                .sum::<usize>()
    }

    pub fn tool_tokens(&self) -> usize {
        self.tools
            .iter()
            .map(|tool| tokens(&tool.to_string()))
            .sum()
    }

    pub fn has_schema(&self) -> bool {
        !self.schema.is_null()
    }

    pub fn has_schema_and_tools(&self) -> bool {
        self.has_schema() && !self.tools.is_empty()
    }

    /// Removes text from the start until about `kept` tokens are left.
    pub fn keep_last(&mut self, kept: usize) {
        let mut excess = self.tokens().saturating_sub(kept) * BYTES_PER_TOKEN;
        for block in &mut self.blocks {
            let cut = block.text.ceil_char_boundary(excess);
            block.text.drain(..cut);
            excess = excess.saturating_sub(cut);
        }
    }

    fn call(&self) -> Call {
        let message = |block: &Block| json!({ "role": block.role, "content": block.text });
        Call::read(json!({
            "model": self.model,
            "messages": self.blocks.iter().map(message).collect::<Value>(),
            "tools": self.tools.iter().map(|tool| json!({ "function": tool })).collect::<Value>(),
            "response_format": { "json_schema": { "schema": self.schema } },
        }))
    }
}

pub enum Output {
    Text(String),
    Tool {
        id: String,
        name: &'static str,
        arguments: Value,
    },
    /// The text up to the limit. It is empty if thinking used all the tokens.
    CutOff(String),
    Refusal,
}

pub struct Answer {
    pub output: Output,
    pub usage: Usage,
}

/// Access to the scripted model and the records during one request.
pub struct Backend<'a> {
    script: &'a Mutex<Script>,
    records: &'a Mutex<Records>,
    request: &'a Request,
}

impl<'a> Backend<'a> {
    pub fn new(
        script: &'a Mutex<Script>,
        records: &'a Mutex<Records>,
        request: &'a Request,
    ) -> Self {
        Self {
            script,
            records,
            request,
        }
    }

    /// Finds the model with exactly this name.
    pub fn model(&self, name: &str) -> Result<HostedModel, Refusal> {
        let setup = self.records.lock().unwrap().setup.clone();
        let setup = match setup.models.iter().position(|model| model == name) {
            Some(0) => setup,
            Some(_) => Setup::default(),
            None => {
                return Err(Refusal::new(
                    404,
                    format!("The model `{name}` does not exist"),
                ));
            }
        };
        Ok(HostedModel {
            name: setup.alias_of.unwrap_or(name).into(),
            setup,
        })
    }

    pub fn answer(&self, ask: &ModelRequest) -> Result<Answer, Refusal> {
        let setup = self.model(&ask.model)?.setup;
        let call = ask.call();
        let lookup = self.records.lock().unwrap().cache.look_up(ask);
        let may_call_tools = !ask.tools.is_empty() && !ask.must_answer;
        let possible = |reply: &Reply| may_call_tools || !matches!(reply, Reply::Tool(..));
        let mut output = match scripted_reply(self.script, &call, possible) {
            Reply::Status(status) => return Err(Refusal::new(status, "the scripted model failed")),
            Reply::Json(value) => Output::Text(value.to_string()),
            Reply::Text(text) => Output::Text(text),
            Reply::Truncated => Output::CutOff(r#"{"findings": ["#.into()),
            Reply::Refusal => Output::Refusal,
            Reply::Tool(name, arguments) => {
                let id = format!("call_{}", call.tool_results().len());
                Output::Tool {
                    id,
                    name,
                    arguments,
                }
            }
        };
        let mut usage = Usage {
            input: ask.tokens(),
            cache_read: lookup.read,
            cache_written: lookup.written,
            output: setup.thinking_tokens + tokens(&output.text()),
            thinking: setup.thinking_tokens,
        };
        if let Some(limit) = ask.limit.filter(|limit| usage.output > *limit) {
            output = Output::CutOff(String::new());
            usage.output = limit;
            usage.thinking = limit;
        }
        let mut records = self.records.lock().unwrap();
        records.cache.write(lookup);
        records.answered.push(Answered {
            call,
            path: self.request.path.clone(),
            body: serde_json::from_slice(&self.request.body).unwrap(),
            had_schema: ask.has_schema(),
            limit: ask.limit,
            text: output.text(),
            usage,
        });
        Ok(Answer { output, usage })
    }
}

/// A model that the service has.
pub struct HostedModel {
    /// The model's real name, even if it was requested by an alias.
    pub name: String,
    pub setup: Setup,
}

impl HostedModel {
    /// Returns the size of the context window if the prompt exceeds it.
    pub fn window_exceeded_by(&self, ask: &ModelRequest) -> Option<usize> {
        self.setup.window.filter(|window| ask.tokens() > *window)
    }
}

impl Output {
    fn text(&self) -> String {
        match self {
            Self::Text(text) | Self::CutOff(text) => text.clone(),
            Self::Tool { arguments, .. } => arguments.to_string(),
            Self::Refusal => String::new(),
        }
    }
}

pub fn tokens(text: &str) -> usize {
    text.len().div_ceil(BYTES_PER_TOKEN)
}

pub fn count(value: &Value) -> Option<usize> {
    value.as_u64()?.try_into().ok()
}
