//! OpenAI's chat completions API, which Azure, gateways and local servers also implement.

use serde_json::{Map, Value, json};

use super::{
    Post, Target,
    parts::{
        arguments, cache_mark, correction, count, items, join_path, marked_turns, message, of_type,
        openai_usage, system_message, text, text_block, tools,
    },
};
use crate::{
    json::without_nulls,
    model::{
        ToolSpec,
        capabilities::{Caching, EffortField, ResultMark},
        exchange::{Reply, Request, Stop, ToolCall, ToolResult, Turn},
        failure::Failure,
    },
};

/// The fields that carry reasoning or its signature. Each must be sent back under the name it arrived with, because
/// servers reject the other names.
pub const REASONING_FIELDS: [&str; 4] = [
    "reasoning_content",
    "reasoning_details",
    "thinking_blocks",
    "extra_content",
];

pub fn post(target: &Target<'_>, request: &Request<'_>) -> Post {
    let format = request.schema.map(|schema| {
        json!({ "type": "json_schema", "json_schema": { "name": request.stage, "strict": true, "schema": schema } })
    });
    let body = json!({
        "model": target.id.name,
        "messages": messages(target, request),
        target.capabilities.limit_field: target.answer_tokens,
        "tools": tools(request, function),
        "tool_choice": request.forbids_tools().then_some("none"),
        "response_format": format,
        "reasoning_effort": target.effort_as(EffortField::Level),
        "prompt_cache_key": cache_key(target, request),
    });
    Post {
        url: join_path(target.base, &["chat", "completions"]),
        headers: &[],
        body,
    }
}

pub fn function(tool: &ToolSpec) -> Value {
    json!({ "type": "function", "function": tool })
}

pub fn cache_key<'a>(target: &Target<'_>, request: &Request<'a>) -> Option<&'a str> {
    matches!(
        target.capabilities.caching,
        Caching::Key | Caching::Breakpoint
    )
    .then_some(request.cache_key)
}

/// Returns the content of the first message. It is a plain string unless the prefix needs a cache mark, because some
/// servers reject a list.
pub fn opening(target: &Target<'_>, request: &Request<'_>, text_type: &str) -> Value {
    let is_shared = request.is_worth_caching && !request.prefix.is_empty();
    let prefix = match target.capabilities.caching {
        Caching::Marks if is_shared && text_type == "text" => text_block(request.prefix, true),
        Caching::Breakpoint if is_shared => {
            json!({ "type": text_type, "text": request.prefix, "prompt_cache_breakpoint": { "mode": "explicit" } })
        }
        _ => return request.opening().into(),
    };
    json!([prefix, { "type": text_type, "text": request.task }])
}

fn messages(target: &Target<'_>, request: &Request<'_>) -> Vec<Value> {
    let mut messages = Vec::from_iter(system_message(request));
    messages.push(message("user", opening(target, request, "text")));
    let has_marks = target.marks_cache(request);
    for (turn, is_marked) in marked_turns(request, has_marks) {
        match turn {
            Turn::Tools {
                model_output,
                results,
            } => {
                messages.push(echo(model_output, target.capabilities.echoes_reasoning));
                let last = results.len().saturating_sub(1);
                let place = has_marks.then_some(target.capabilities.result_mark);
                let results = results.iter().enumerate();
                messages.extend(
                    results
                        .map(|(index, it)| result_message(it, place, is_marked && index == last)),
                );
            }
            Turn::Correction {
                model_output,
                request,
            } => messages.extend(correction(model_output, request)),
        }
    }
    messages
}

fn echo(model_output: &Value, with_reasoning: bool) -> Value {
    let reasoning = REASONING_FIELDS
        .into_iter()
        .filter(|name| with_reasoning && !model_output[name].is_null());
    let mut message: Map<_, _> = ["content", "tool_calls"]
        .into_iter()
        .chain(reasoning)
        .map(|name| (name.to_owned(), model_output[name].clone()))
        .collect();
    message.insert("role".into(), "assistant".into());
    message.into()
}

/// Builds the message for a tool result. Its format must stay the same when the cache mark moves to a later result.
fn result_message(result: &ToolResult, place: Option<ResultMark>, is_marked: bool) -> Value {
    let (content, mark) = match place {
        Some(ResultMark::Text) => (json!([text_block(&result.text, is_marked)]), None),
        _ => (json!(result.text), cache_mark(is_marked)),
    };
    without_nulls(
        json!({ "role": "tool", "tool_call_id": result.id, "content": content, "cache_control": mark }),
    )
}

pub fn reply(body: &Value) -> Result<Option<Reply>, Failure> {
    let Some(choices) = body["choices"].as_array() else {
        return Ok(None);
    };
    let choice = choices
        .first()
        .filter(|choice| choice["message"].is_object());
    let choice = choice.ok_or_else(|| Failure::Broken("the reply holds no choice".into()))?;
    let model_output = &choice["message"];
    let stop = match (
        text(&model_output["refusal"]),
        text(&choice["finish_reason"]),
    ) {
        (_, reason @ ("error" | "abort" | "insufficient_system_resource")) => {
            return Err(Failure::Broken(format!("the answer ended with `{reason}`")));
        }
        ("", "length" | "max_tokens") => Stop::Length,
        ("", "model_length") => Stop::Window,
        ("", reason @ ("content_filter" | "refusal")) => Stop::Refusal(reason.into()),
        ("", _) => Stop::Finished,
        (words, _) => Stop::Refusal(words.into()),
    };
    let content = &model_output["content"];
    let blocks = of_type(content, "text").map(|block| text(&block["text"]));
    let usage = &body["usage"];
    let mut counts = openai_usage(
        &usage["prompt_tokens"],
        &usage["prompt_tokens_details"],
        &usage["completion_tokens"],
    );
    counts.cache_writes = counts
        .cache_writes
        .max(count(&usage["cache_creation_input_tokens"]));
    // Gemini and xAI count thinking only in the total.
    let beyond_input = count(&usage["total_tokens"]).saturating_sub(counts.tokens.input_tokens);
    counts.tokens.output_tokens = counts.tokens.output_tokens.max(beyond_input);
    Ok(Some(Reply {
        model_output: with_valid_arguments(model_output.clone()),
        text: content.as_str().into_iter().chain(blocks).collect(),
        tool_calls: tool_calls(model_output),
        stop,
        counts: Some(counts),
        is_from_ollama: body["system_fingerprint"] == "fp_ollama",
    }))
}

pub fn tool_calls(model_output: &Value) -> Vec<ToolCall> {
    let call = |call: &Value| ToolCall {
        id: text(&call["id"]).into(),
        name: text(&call["function"]["name"]).into(),
        arguments: arguments(&call["function"]["arguments"]),
    };
    items(&model_output["tool_calls"]).map(call).collect()
}

/// Replaces tool arguments that are not JSON with `{}`, because servers reject a conversation that contains them.
fn with_valid_arguments(mut model_output: Value) -> Value {
    let calls = model_output
        .get_mut("tool_calls")
        .and_then(Value::as_array_mut);
    let all = calls
        .into_iter()
        .flatten()
        .filter_map(|call| call.pointer_mut("/function/arguments"));
    for value in all.filter(|value| {
        value
            .as_str()
            .is_some_and(|text| serde_json::from_str::<Value>(text).is_err())
    }) {
        *value = "{}".into();
    }
    model_output
}
