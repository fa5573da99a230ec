//! Anthropic's Messages API, and its forms on Bedrock and Vertex.

use serde_json::{Value, json};

use super::{
    Post, Target,
    parts::{
        cache_mark, correction, count, join_path, marked_turns, message, of_type, text, text_block,
        tools,
    },
};
use crate::{
    json::without_nulls,
    model::{
        Effort, Provider,
        capabilities::EffortField,
        exchange::{Reply, Request, Stop, TokenCounts, ToolCall, ToolResult, Turn},
    },
};

/// The minimum `budget_tokens` that Claude accepts.
const MIN_THINKING_TOKENS: u32 = 1024;

pub fn post(target: &Target<'_>, request: &Request<'_>) -> Post {
    let name = target.id.name.as_str();
    let mut body = body(target, request);
    // These versions are the ones that every model accepts.
    let (url, headers): (_, &[_]) = match target.id.provider {
        Provider::Bedrock => {
            body["anthropic_version"] = "bedrock-2023-05-31".into();
            (join_path(target.base, &["model", name, "invoke"]), &[])
        }
        Provider::Vertex => {
            body["anthropic_version"] = "vertex-2023-10-16".into();
            let project = target.access.project.as_deref().unwrap_or_default();
            let place = join_path(
                target.base,
                &[
                    "projects",
                    project,
                    "locations",
                    target.access.vertex_region(),
                ],
            );
            (
                join_path(
                    &place,
                    &[
                        "publishers",
                        "anthropic",
                        "models",
                        &format!("{name}:rawPredict"),
                    ],
                ),
                &[],
            )
        }
        _ => {
            body["model"] = name.into();
            (
                join_path(target.base, &["messages"]),
                &[("anthropic-version", "2023-06-01")],
            )
        }
    };
    Post { url, headers, body }
}

fn body(target: &Target<'_>, request: &Request<'_>) -> Value {
    let level = target.effort_as(EffortField::Level);
    let output = without_nulls(json!({
        "format": request.schema.map(|schema| json!({ "type": "json_schema", "schema": schema })),
        "effort": level.map(|level| level.max(Effort::Low)),
    }));
    let tools = tools(
        request,
        |tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters }),
    );
    json!({
        "max_tokens": target.answer_tokens,
        "system": (!request.system.is_empty()).then_some(request.system),
        "messages": messages(request, target.marks_cache(request)),
        "tools": tools,
        "tool_choice": request.forbids_tools().then(|| json!({ "type": "none" })),
        "output_config": (output != json!({})).then_some(output),
        "thinking": thinking(target),
    })
}

/// Builds the `thinking` field. It never disables thinking, because the newest models reject that.
fn thinking(target: &Target<'_>) -> Option<Value> {
    let effort = target.effort.filter(|effort| *effort > Effort::None)?;
    match target.capabilities.effort {
        EffortField::Absent => None,
        EffortField::Level => Some(json!({ "type": "adaptive" })),
        EffortField::Tokens => {
            let tokens = effort.thinking_tokens().min(target.answer_tokens / 4 * 3);
            (tokens >= MIN_THINKING_TOKENS)
                .then(|| json!({ "type": "enabled", "budget_tokens": tokens }))
        }
    }
}

fn messages(request: &Request<'_>, has_marks: bool) -> Vec<Value> {
    let prefix = (!request.prefix.is_empty()).then(|| text_block(request.prefix, has_marks));
    let opening: Vec<_> = prefix
        .into_iter()
        .chain([text_block(request.task, false)])
        .collect();
    let turns = marked_turns(request, has_marks).flat_map(|(turn, is_marked)| match turn {
        Turn::Tools {
            model_output,
            results,
        } => [
            message("assistant", model_output.clone()),
            message("user", result_blocks(results, is_marked)),
        ],
        Turn::Correction {
            model_output,
            request,
        } => correction(model_output, request),
    });
    [message("user", opening)]
        .into_iter()
        .chain(turns)
        .collect()
}

fn result_blocks(results: &[ToolResult], is_marked: bool) -> Vec<Value> {
    let block = |(index, result): (usize, &ToolResult)| {
        let mark = cache_mark(is_marked && index + 1 == results.len());
        without_nulls(json!({
            "type": "tool_result", "tool_use_id": result.id, "content": result.text, "cache_control": mark,
        }))
    };
    results.iter().enumerate().map(block).collect()
}

pub fn reply(body: &Value) -> Option<Reply> {
    let blocks = body.get("content").filter(|blocks| blocks.is_array())?;
    let tool_calls = of_type(blocks, "tool_use").map(|block| ToolCall {
        id: text(&block["id"]).into(),
        name: text(&block["name"]).into(),
        arguments: Some(block["input"].clone()),
    });
    let stop = match text(&body["stop_reason"]) {
        "" | "end_turn" | "tool_use" | "stop_sequence" => Stop::Finished,
        "max_tokens" => Stop::Length,
        "model_context_window_exceeded" => Stop::Window,
        other => Stop::Refusal(other.into()),
    };
    // `input_tokens` leaves out what was read from the cache or written to it.
    let usage = &body["usage"];
    let reads = count(&usage["cache_read_input_tokens"]);
    let writes = count(&usage["cache_creation_input_tokens"]);
    let input = count(&usage["input_tokens"]) + reads + writes;
    Some(Reply {
        model_output: blocks.clone(),
        text: of_type(blocks, "text")
            .map(|block| text(&block["text"]))
            .collect(),
        tool_calls: tool_calls.collect(),
        stop,
        counts: Some(TokenCounts::new(
            input,
            reads,
            writes,
            count(&usage["output_tokens"]),
        )),
        ..Reply::default()
    })
}
