//! Gemini's `generateContent`.

use serde_json::{Value, json};

use super::{
    Post, Target,
    parts::{arguments, count, items, join_path, text, tools},
};
use crate::{
    json::without_nulls,
    model::{
        Effort,
        capabilities::EffortField,
        exchange::{Reply, Request, Stop, TokenCounts, ToolCall, ToolResult, Turn},
    },
};

pub fn post(target: &Target<'_>, request: &Request<'_>) -> Post {
    let functions = tools(
        request,
        |tool| json!({ "name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters }),
    );
    let generation = json!({
        "maxOutputTokens": target.answer_tokens,
        "responseMimeType": request.schema.map(|_| "application/json"),
        "responseJsonSchema": request.schema,
        "thinkingConfig": thinking(target),
    });
    let body = json!({
        "systemInstruction": (!request.system.is_empty()).then(|| json!({ "parts": [{ "text": request.system }] })),
        "contents": contents(request),
        "tools": functions.map(|functions| json!([{ "functionDeclarations": functions }])),
        "toolConfig": request.forbids_tools().then(|| json!({ "functionCallingConfig": { "mode": "NONE" } })),
        "generationConfig": without_nulls(generation),
    });
    Post {
        url: join_path(
            target.base,
            &[
                "models",
                &format!(
                    "{}:generateContent",
                    target.id.name.trim_start_matches("models/")
                ),
            ],
        ),
        headers: &[],
        body,
    }
}

/// Builds `thinkingConfig`. Only the levels from low to high work on all Gemini models.
fn thinking(target: &Target<'_>) -> Option<Value> {
    // The Pro models cannot stop thinking.
    let least = if target.id.name.contains("-pro") {
        Effort::Minimal
    } else {
        Effort::None
    };
    let effort = target.effort?.max(least);
    match target.capabilities.effort {
        EffortField::Absent => None,
        EffortField::Tokens => Some(json!({ "thinkingBudget": effort.thinking_tokens() })),
        EffortField::Level => {
            let level = effort.clamp(Effort::Low, Effort::High);
            Some(json!({ "thinkingLevel": level.to_string().to_uppercase() }))
        }
    }
}

fn contents(request: &Request<'_>) -> Vec<Value> {
    let say = |role: &str, text: &str| json!({ "role": role, "parts": [{ "text": text }] });
    let turns = request.turns.iter().flat_map(|turn| match turn {
        Turn::Tools {
            model_output,
            results,
        } => [
            json!({ "role": "model", "parts": model_output }),
            json!({ "role": "user", "parts": results.iter().map(result_part).collect::<Vec<_>>() }),
        ],
        Turn::Correction {
            model_output,
            request,
        } => [say("model", model_output), say("user", request)],
    });
    [say("user", &request.opening())]
        .into_iter()
        .chain(turns)
        .collect()
}

fn result_part(result: &ToolResult) -> Value {
    let id = (!result.id.is_empty()).then_some(&result.id);
    let response = json!({ "id": id, "name": result.name, "response": { "output": result.text } });
    json!({ "functionResponse": without_nulls(response) })
}

pub fn reply(body: &Value) -> Option<Reply> {
    let candidate = &body["candidates"][0];
    let stop = match (
        body["promptFeedback"]["blockReason"].as_str(),
        text(&candidate["finishReason"]),
    ) {
        (Some(reason), _) => Stop::Refusal(reason.into()),
        _ if candidate.is_null() => return None,
        (_, "" | "STOP") => Stop::Finished,
        (_, "MAX_TOKENS" | "CONTINUATION") => Stop::Length,
        // The model produced invalid output. Return an empty reply, so that it is asked again.
        (_, "MALFORMED_FUNCTION_CALL" | "MALFORMED_RESPONSE" | "UNEXPECTED_TOOL_CALL") => {
            return Some(Reply {
                counts: Some(counts(body)),
                ..Reply::default()
            });
        }
        (_, reason) => Stop::Refusal(reason.into()),
    };
    let parts = &candidate["content"]["parts"];
    let calls = items(parts).filter_map(|part| part.get("functionCall"));
    let tool_calls = calls.map(|call| ToolCall {
        id: text(&call["id"]).into(),
        name: text(&call["name"]).into(),
        arguments: arguments(&call["args"]),
    });
    let answer = items(parts).filter(|part| part["thought"] != true);
    Some(Reply {
        model_output: parts.clone(),
        text: answer.map(|part| text(&part["text"])).collect(),
        tool_calls: tool_calls.collect(),
        stop,
        counts: Some(counts(body)),
        ..Reply::default()
    })
}

fn counts(body: &Value) -> TokenCounts {
    let count = |name: &str| count(&body["usageMetadata"][name]);
    let output = count("candidatesTokenCount") + count("thoughtsTokenCount");
    TokenCounts::new(
        count("promptTokenCount"),
        count("cachedContentTokenCount"),
        0,
        output,
    )
}
