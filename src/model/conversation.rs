//! Runs the turns from a question to a valid answer: tool calls, then corrections.
//!
//! Turns are only appended, because a provider's cache and thinking depend on the earlier turns staying unchanged.

use futures::future::join_all;
use serde_json::Value;

use super::{
    ModelError, ModelSettings, ToolSpec,
    capabilities::{Caching, Capabilities, Schemas},
    exchange::{Reply, Request, ToolCall, ToolResult, ToolUse, Turn},
    question::Question,
    schema::Shape,
    send::{Sender, Sent},
};
use crate::{
    digest::digest,
    record::Stage,
    redact::mask,
    text::{Limit, truncate},
};

const CORRECTIONS: usize = 2;
const CALLS_PER_TURN: usize = 12;
/// An invalid answer is truncated to this size before it is sent back, so that it cannot fill the context window.
const MAX_ECHO_BYTES: usize = 40_000;
const ANSWER_NOW: &str =
    "No more tools can be called. Give your answer now, from what you have read.";
const FEWER_TOOL_TURNS: &str = "To stay within the budget, the model was given fewer tool turns.";
const TOO_MANY_CALLS: &str = "Not run: too many calls in one turn.";
const BAD_ARGUMENTS: &str = "Not run: the arguments are not JSON.";

/// Runs a conversation until the model gives a valid answer or a request fails.
pub async fn run(mut sender: Sender<'_>) -> Result<Value, ModelError> {
    let Sender {
        shared,
        route,
        question,
        ..
    } = sender;
    let current_capabilities = || route.capabilities(&question.shape.digest);
    let open = || Conversation::open(question, current_capabilities(), &shared.settings);
    let mut conversation = open();
    let mut lost_tool_turns = false;
    loop {
        let reply = match sender
            .send(&conversation.capabilities, &conversation.request())
            .await?
        {
            Sent::Answered(reply) => *reply,
            Sent::EndTools => {
                lost_tool_turns |= conversation.tool_use == ToolUse::Allowed;
                conversation.end_tools();
                continue;
            }
            Sent::Adapted => {
                let capabilities = current_capabilities();
                if conversation.can_continue_with(&capabilities) {
                    conversation.capabilities = capabilities;
                } else {
                    conversation = open();
                }
                continue;
            }
        };
        if lost_tool_turns {
            shared.note(FEWER_TOOL_TURNS.into());
        }
        if !reply.tool_calls.is_empty() && conversation.tool_use == ToolUse::Allowed {
            conversation.run_tools(reply, &sender).await;
            continue;
        }
        // Text that comes with a tool call is commentary, not the answer.
        let answer = match reply.tool_calls.is_empty() {
            true => question.shape.read(&reply.text),
            false => Err("it went on calling tools after its last turn".into()),
        };
        match answer {
            Ok(answer) => return Ok(answer),
            Err(problem) if conversation.corrections > 0 => conversation.correct(&reply, &problem),
            Err(problem) => return Err(ModelError::malformed(&route.id, &problem)),
        }
    }
}

pub struct Conversation<'a> {
    question: &'a Question<'a>,
    pub capabilities: Capabilities,
    tools: &'a [ToolSpec],
    tool_use: ToolUse,
    task: String,
    turns: Vec<Turn>,
    cache_key: String,
    tool_turns: usize,
    /// The bytes of tool results that still fit in the context window.
    tool_room: usize,
    corrections: usize,
}

impl<'a> Conversation<'a> {
    pub fn open(
        question: &'a Question<'a>,
        capabilities: Capabilities,
        settings: &ModelSettings,
    ) -> Self {
        let has_tools =
            capabilities.has_tools && !question.tools.is_empty() && settings.tool_turns > 0;
        let mut conversation = Self {
            question,
            capabilities,
            tools: if has_tools { &question.tools } else { &[] },
            tool_use: if has_tools {
                ToolUse::Allowed
            } else {
                ToolUse::Forbidden
            },
            task: question.task.to_string(),
            turns: Vec::new(),
            cache_key: digest([&*question.system, &*question.shared]),
            tool_turns: settings.tool_turns,
            tool_room: settings.batch_chars() * 3 / 4,
            corrections: CORRECTIONS,
        };
        // Local servers compile the schema to a grammar, and do not show it to the model.
        if capabilities.schemas != Schemas::Always {
            conversation.task = format!(
                "{}\n\n{}",
                conversation.task,
                schema_instruction(&question.shape)
            );
        }
        conversation
    }

    pub fn request(&self) -> Request<'_> {
        let question = self.question;
        Request {
            stage: question.stage,
            system: &question.system,
            prefix: if question.shared.trim().is_empty() {
                ""
            } else {
                &question.shared
            },
            task: &self.task,
            turns: &self.turns,
            schema: self.sends_schema().then_some(&question.shape.strict),
            tools: self.tools,
            tool_use: self.tool_use,
            is_worth_caching: !question.tools.is_empty() || question.stage == Stage::Agent,
            cache_key: &self.cache_key,
        }
    }

    fn sends_schema(&self) -> bool {
        match self.capabilities.schemas {
            Schemas::Never => false,
            Schemas::WithoutTools => self.tools.is_empty(),
            Schemas::Always => true,
        }
    }

    /// Returns whether the turns so far are valid with these capabilities. A correction already includes the schema.
    fn can_continue_with(&self, capabilities: &Capabilities) -> bool {
        let keeps_schema =
            capabilities.schemas == self.capabilities.schemas || self.corrections < CORRECTIONS;
        capabilities.api == self.capabilities.api
            && capabilities.has_tools == self.capabilities.has_tools
            && keeps_schema
    }

    /// Moves one step from allowing tools to forbidding them. Claude is first only asked to stop, which keeps its
    /// cache.
    fn end_tools(&mut self) {
        if self.tool_use != ToolUse::Allowed {
            self.tool_use = ToolUse::Forbidden;
            return;
        }
        self.tool_use = match self.capabilities.caching {
            Caching::Marks => ToolUse::Discouraged,
            _ => ToolUse::Forbidden,
        };
        // Append to the last message, because some servers reject a user message directly after a tool message.
        let last = match self.turns.last_mut() {
            None => Some(&mut self.task),
            Some(Turn::Correction { request, .. }) => Some(request),
            Some(Turn::Tools { results, .. }) => results.last_mut().map(|result| &mut result.text),
        };
        if let Some(last) = last {
            *last = format!("{last}\n\n{ANSWER_NOW}");
        }
    }

    async fn run_tools(&mut self, reply: Reply, sender: &Sender<'_>) {
        let calls = reply.tool_calls.into_iter().enumerate();
        let mut results = join_all(calls.map(|(index, call)| self.run_tool(index, call))).await;
        let mut room = self.tool_room.min(sender.room_for_results());
        for result in &mut results {
            let text = truncate(
                &result.text,
                Limit::Bytes(room),
                "\n[cut: no room for more]",
            )
            .into_owned();
            room = room.saturating_sub(text.len());
            self.tool_room = self.tool_room.saturating_sub(text.len());
            result.text = text;
        }
        self.turns.push(Turn::Tools {
            model_output: reply.model_output,
            results,
        });
        self.tool_turns -= 1;
        if self.tool_turns == 0 || room == 0 {
            self.end_tools();
        }
    }

    async fn run_tool(
        &self,
        index: usize,
        ToolCall {
            id,
            name,
            arguments,
        }: ToolCall,
    ) -> ToolResult {
        let text = match (
            self.question.toolbox.filter(|_| index < CALLS_PER_TURN),
            arguments,
        ) {
            (Some(toolbox), Some(arguments)) => toolbox.call(&name, arguments).await,
            (Some(_), None) => BAD_ARGUMENTS.into(),
            (None, _) => TOO_MANY_CALLS.into(),
        };
        let text = if text.is_empty() {
            "(empty)".into()
        } else {
            mask(&text).into_owned()
        };
        ToolResult { id, name, text }
    }

    fn correct(&mut self, reply: &Reply, problem: &str) {
        self.corrections -= 1;
        // These servers enforce the schema only without tools. Claude keeps its tools, because its thinking depends on
        // them.
        let is_answering = self.tool_use != ToolUse::Allowed || !reply.text.trim().is_empty();
        if is_answering
            && self.capabilities.schemas == Schemas::WithoutTools
            && self.capabilities.caching != Caching::Marks
        {
            self.tools = &[];
        }
        if self.tools.is_empty() || !reply.tool_calls.is_empty() {
            self.tool_use = ToolUse::Forbidden;
        }
        let model_output = mask(reply.text.trim());
        let model_output = match &model_output[..model_output.floor_char_boundary(MAX_ECHO_BYTES)] {
            "" => "(no answer)",
            model_output => model_output,
        };
        let problem = match reply.tool_calls.is_empty() {
            true => mask(problem),
            false => ANSWER_NOW.into(),
        };
        self.turns.push(Turn::Correction {
            model_output: model_output.into(),
            request: format!(
                "That answer cannot be used:\n{problem}\n\n{}",
                schema_instruction(&self.question.shape)
            ),
        });
    }
}

/// Returns the prompt text that asks for an answer in the schema.
fn schema_instruction(shape: &Shape) -> String {
    format!(
        "Reply with one JSON object that fits this schema, and nothing else:\n{}",
        shape.strict
    )
}
