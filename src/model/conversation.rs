//! The turns from a question to a valid answer: tool calls, then corrections. Turns are only ever appended, because
//! providers bind their caches and their thinking to what came before.

use futures::future::join_all;
use genai::chat::{CacheControl, ChatMessage, ToolCall, ToolResponse};
use serde_json::Value;

use super::{
    ModelError, ToolSpec,
    exchange::{Quirk, Quirks, Reply, Request},
    question::Question,
    schema::Shape,
    send::{Route, Sent, Turn},
    shared::Shared,
};
use crate::{
    digest::digest,
    record::Stage,
    redact::mask,
    text::{Limit, truncate},
};

const CORRECTIONS: usize = 2;
const CALLS_PER_TURN: usize = 12;
/// An answer that goes back for correction is cut to this, so that a rambling one cannot fill the window.
const MAX_ECHO_BYTES: usize = 40_000;
const ANSWER_NOW: &str =
    "No more tools can be called. Give your answer now, from what you have read.";
const TOO_MANY_CALLS: &str = "Not run: too many calls in one turn.";

pub async fn hold(
    shared: &Shared,
    route: &Route,
    question: &Question<'_>,
) -> Result<Value, ModelError> {
    let mut talk = Conversation::open(shared, route, question);
    loop {
        let reply = match route.send(shared, &talk.turn()).await? {
            Sent::Answered(reply) => *reply,
            Sent::Adapted => {
                talk = Conversation::open(shared, route, question);
                continue;
            }
        };
        if !reply.tool_calls.is_empty() && talk.tool_turns > 0 {
            talk.run_tools(reply).await;
            continue;
        }
        match question.shape.read(&reply.text) {
            Ok(answer) => return Ok(answer),
            Err(problem) if talk.corrections > 0 => talk.correct(&reply, &problem),
            Err(_) if !reply.tool_calls.is_empty() => {
                return Err(ModelError::malformed(
                    &route.id,
                    "it went on calling tools after its last turn",
                ));
            }
            Err(problem) => return Err(ModelError::malformed(&route.id, &problem)),
        }
    }
}

struct Conversation<'a> {
    question: &'a Question<'a>,
    quirks: Quirks,
    tools: &'a [ToolSpec],
    messages: Vec<ChatMessage>,
    cache_key: String,
    marks_cache: bool,
    tool_turns: usize,
    /// Bytes of tool results that the window still has room for.
    tool_room: usize,
    corrections: usize,
}

impl<'a> Conversation<'a> {
    fn open(shared: &Shared, route: &Route, question: &'a Question<'a>) -> Self {
        let quirks = route.quirks();
        let offers_tools = !question.tools.is_empty() && shared.settings.tool_turns > 0;
        let has_tools = offers_tools && !quirks.contains(&Quirk::NoTools);
        if offers_tools && !has_tools {
            shared.note(format!(
                "{} does not take tools, so it read only what it was shown.",
                route.id
            ));
        }
        // Claude caches only what is marked, and charges extra for it: worth it where the prefix is sent again.
        let marks_cache =
            route.id.provider.speaks_messages() && (has_tools || question.stage == Stage::Agent);
        let task = match quirks.contains(&Quirk::NoSchema) {
            true => format!("{}\n\n{}", question.task, demand(&question.shape)),
            false => question.task.to_string(),
        };
        Self {
            question,
            quirks,
            tools: if has_tools { &question.tools } else { &[] },
            messages: opening(&question.shared, &task, marks_cache),
            cache_key: digest([&*question.system, &*question.shared]),
            marks_cache,
            tool_turns: if has_tools {
                shared.settings.tool_turns
            } else {
                0
            },
            tool_room: shared.settings.batch_chars() * 3 / 4,
            corrections: CORRECTIONS,
        }
    }

    fn turn(&self) -> Turn<'_> {
        let request = Request {
            stage: self.question.stage,
            system: &self.question.system,
            messages: &self.messages,
            schema: (!self.quirks.contains(&Quirk::NoSchema))
                .then_some(&self.question.shape.portable),
            tools: self.tools,
            must_answer: self.tool_turns == 0,
            cache_key: &self.cache_key,
        };
        Turn {
            question: self.question,
            quirks: &self.quirks,
            request,
        }
    }

    async fn run_tools(&mut self, reply: Reply) {
        let calls = reply.tool_calls.iter().enumerate();
        let mut results = join_all(calls.map(|(index, call)| self.run_tool(index, call))).await;
        for result in &mut results {
            let room = Limit::Bytes(self.tool_room);
            result.content =
                truncate(&result.content, room, "\n[cut: no room for more]").into_owned();
            self.tool_room = self.tool_room.saturating_sub(result.content.len());
        }
        self.tool_turns = if self.tool_room == 0 {
            0
        } else {
            self.tool_turns - 1
        };
        // Inside the result, because some servers refuse a user's message straight after a tool's.
        if let Some(last) = results.last_mut().filter(|_| self.tool_turns == 0) {
            last.content = format!("{}\n\n{ANSWER_NOW}", last.content);
        }
        self.messages
            .extend([reply.message, ChatMessage::from(results)]);
        self.move_cache_mark();
    }

    async fn run_tool(&self, index: usize, call: &ToolCall) -> ToolResponse {
        let text = match self.question.toolbox.filter(|_| index < CALLS_PER_TURN) {
            Some(toolbox) => toolbox.call(&call.fn_name, call.fn_arguments.clone()).await,
            None => TOO_MANY_CALLS.into(),
        };
        ToolResponse::from_tool_call(
            call,
            if text.is_empty() {
                "(empty)".into()
            } else {
                mask(&text)
            },
        )
    }

    /// Only four marks are allowed: one stays on the shared prefix, and one follows the end.
    fn move_cache_mark(&mut self) {
        if let (true, [_, earlier @ .., last]) = (self.marks_cache, self.messages.as_mut_slice()) {
            earlier
                .iter_mut()
                .for_each(|message| message.options = None);
            last.options = Some(CacheControl::Ephemeral.into());
        }
    }

    fn correct(&mut self, reply: &Reply, problem: &str) {
        self.corrections -= 1;
        let said = mask(reply.text.trim());
        let said = if said.is_empty() {
            "(no answer)"
        } else {
            &said[..said.floor_char_boundary(MAX_ECHO_BYTES)]
        };
        let problem = if reply.tool_calls.is_empty() {
            mask(problem)
        } else {
            ANSWER_NOW.into()
        };
        let request = format!(
            "That answer cannot be used:\n{problem}\n\n{}",
            demand(&self.question.shape)
        );
        self.messages
            .extend([ChatMessage::assistant(said), ChatMessage::user(request)]);
    }
}

/// One message where possible, since some chat templates insist that the roles alternate.
fn opening(shared: &str, task: &str, marks_cache: bool) -> Vec<ChatMessage> {
    let parts: Vec<&str> = [shared, task]
        .into_iter()
        .filter(|part| !part.trim().is_empty())
        .collect();
    match parts[..] {
        [shared, task] if marks_cache => {
            vec![
                ChatMessage::user(shared).with_options(CacheControl::Ephemeral),
                ChatMessage::user(task),
            ]
        }
        _ => vec![ChatMessage::user(parts.join("\n\n"))],
    }
}

/// Some servers accept a schema and never show it to the model.
fn demand(shape: &Shape) -> String {
    format!(
        "Reply with one JSON object that fits this schema, and nothing else:\n{}",
        shape.portable
    )
}
