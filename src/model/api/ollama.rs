//! Ollama's native `/api/chat`. Unlike its chat completions API, it can set the context window and disable truncation.

use serde_json::{Value, json};
use url::Url;

use super::{
    Post, Target,
    chat::{function, tool_calls},
    parts::{correction, count, join_path, message, system_message, text, tools},
};
use crate::model::{
    Effort,
    capabilities::EffortField,
    exchange::{Reply, Request, Stop, TokenCounts, Turn},
};

pub fn post(target: &Target<'_>, request: &Request<'_>) -> Post {
    let think = target
        .effort_as(EffortField::Level)
        .map(|effort| match effort {
            Effort::None => json!(false),
            effort => json!(effort.clamp(Effort::Low, Effort::High)),
        });
    let body = json!({
        "model": target.id.name,
        "messages": messages(request),
        "stream": false,
        // Without these, Ollama drops messages when the prompt or the answer overflows the context window.
        "truncate": false,
        "shift": false,
        "tools": tools(request, function),
        "format": request.schema,
        "think": think,
        "options": { "num_ctx": target.window_tokens, "num_predict": target.answer_tokens },
    });
    Post {
        url: join_path(&root(target.base), &["api", "chat"]),
        headers: &[],
        body,
    }
}

/// Returns the server's address without a trailing `/v1` or `/api`.
fn root(base: &Url) -> Url {
    let path = base.path().trim_end_matches('/');
    let mut root = base.clone();
    root.set_path(path.trim_end_matches("/v1").trim_end_matches("/api"));
    root
}

fn messages(request: &Request<'_>) -> Vec<Value> {
    let mut messages = Vec::from_iter(system_message(request));
    messages.push(message("user", request.opening()));
    for turn in request.turns {
        match turn {
            Turn::Tools {
                model_output,
                results,
            } => {
                messages.push(model_output.clone());
                messages.extend(results.iter().map(|result| {
                    json!({ "role": "tool", "tool_name": result.name, "tool_call_id": result.id, "content": result.text })
                }));
            }
            Turn::Correction {
                model_output,
                request,
            } => messages.extend(correction(model_output, request)),
        }
    }
    messages
}

pub fn reply(body: &Value, answer_tokens: u32) -> Option<Reply> {
    let model_output = body
        .get("message")
        .filter(|model_output| model_output.is_object())?;
    let output = count(&body["eval_count"]);
    let stop = match text(&body["done_reason"]) {
        // Ollama aborts an answer that keeps repeating one token, and sets `done` to false.
        _ if body["done"] == false => Stop::Length,
        "length" if output < answer_tokens.into() => Stop::Window,
        "length" => Stop::Length,
        _ => Stop::Finished,
    };
    Some(Reply {
        model_output: model_output.clone(),
        text: text(&model_output["content"]).into(),
        tool_calls: tool_calls(model_output),
        stop,
        counts: Some(TokenCounts::new(
            count(&body["prompt_eval_count"]),
            0,
            0,
            output,
        )),
        ..Reply::default()
    })
}
