//! Ollama's `/api/chat` and its `/v1`. Sources: its `api/types.go`, `server/routes.go` and `openai/openai.go`.

use serde_json::{Value, json};

use super::{
    Refusal,
    backend::{Answer, Backend, ModelRequest, Output, THOUGHT, count},
    chat, items, require, require_choice, require_fields,
};
use crate::support::{Request, text};

/// The window on a machine with less than 24 GiB of video memory (`docs/context-length.mdx`).
const DEFAULT_WINDOW: usize = 4096;
/// The service ignores an unknown field, so a misspelt one would silently do nothing.
const UNKNOWN: &str = "Ollama would ignore the field '{}'";

pub fn serve(backend: &Backend, request: &Request, body: &Value) -> Result<Value, Refusal> {
    match request.path.as_str() {
        "/api/chat" => native(backend, body),
        "/v1/chat/completions" => compatible(backend, body),
        _ => Err(Refusal::no_route()),
    }
}

fn native(backend: &Backend, body: &Value) -> Result<Value, Refusal> {
    require_fields(
        body,
        "model messages stream format keep_alive tools options think truncate shift",
        UNKNOWN,
    )?;
    require_fields(
        &body["options"],
        "num_ctx num_predict num_keep temperature top_p top_k seed stop",
        UNKNOWN,
    )?;
    require(
        body["stream"] == false,
        "Ollama streams unless `stream` is false",
    )?;
    let messages = items(&body["messages"]);
    for message in messages {
        require_fields(
            message,
            "role content thinking tool_calls tool_name tool_call_id",
            UNKNOWN,
        )?;
        require(
            !message["content"].is_array(),
            "json: cannot unmarshal array into messages.content of type string",
        )?;
        let has_objects = items(&message["tool_calls"])
            .iter()
            .all(|call| call["function"]["arguments"].is_object());
        require(
            has_objects,
            "json: cannot unmarshal string into tool_calls.function.arguments",
        )?;
    }
    if !body["think"].is_boolean() {
        let message =
            r#"invalid think value: "{}" (must be "high", "medium", "low", "max", true, or false)"#;
        require_choice(&body["think"], "low medium high max", message)?;
    }
    let mut ask = ModelRequest {
        model: text(&body["model"]).into(),
        blocks: messages
            .iter()
            .flat_map(|message| chat::blocks(message, None))
            .collect(),
        tools: items(&body["tools"])
            .iter()
            .map(|tool| tool["function"].clone())
            .collect(),
        schema: json!(body["format"].as_object()),
        limit: count(&body["options"]["num_predict"]),
        ..ModelRequest::default()
    };
    let Answer { output, usage } = run(backend, &mut ask, body)?;
    let mut message = json!({ "role": "assistant", "content": "", "thinking": THOUGHT });
    let reason = if matches!(output, Output::CutOff(_)) {
        "length"
    } else {
        "stop"
    };
    match output {
        Output::Text(text) | Output::CutOff(text) => message["content"] = text.into(),
        Output::Refusal => message["content"] = "I cannot help with that.".into(),
        Output::Tool {
            id,
            name,
            arguments,
        } => {
            let function = json!({ "index": 0, "name": name, "arguments": arguments });
            message["tool_calls"] = json!([{ "id": id, "function": function }]);
        }
    }
    Ok(json!({
        "model": ask.model, "created_at": "2026-01-01T00:00:00Z", "message": message, "done": true,
        "done_reason": reason, "prompt_eval_count": usage.input, "eval_count": usage.output,
    }))
}

/// Serves `/v1`, which cannot set the window and knows neither `tool_choice` nor `max_completion_tokens`.
fn compatible(backend: &Backend, body: &Value) -> Result<Value, Refusal> {
    let mut ask = chat::read(body, None)?;
    ask.limit = count(&body["max_tokens"]);
    let think = body["reasoning_effort"]
        .as_str()
        .map(|effort| effort != "none");
    let answer = run(backend, &mut ask, &json!({ "think": think }))?;
    let mut reply = chat::completion(&ask, answer, json!({ "reasoning": THOUGHT }));
    reply["system_fingerprint"] = "fp_ollama".into();
    Ok(reply)
}

/// Runs the model with the `think`, `options`, `truncate` and `shift` in `settings`.
fn run(backend: &Backend, ask: &mut ModelRequest, settings: &Value) -> Result<Answer, Refusal> {
    let setup = backend.model(&ask.model)?.setup;
    let name = &ask.model;
    require(
        ask.tools.is_empty() || !setup.lacks_tools,
        format!("{name} does not support tools"),
    )?;
    let thinks = settings["think"] == true || settings["think"].is_string();
    require(
        !thinks || !setup.lacks_thinking,
        format!("{name:?} does not support thinking"),
    )?;
    // The grammar of a schema leaves no way to call a tool (ollama/ollama#8095).
    ask.must_answer = ask.has_schema();
    let requested = count(&settings["options"]["num_ctx"]).unwrap_or(DEFAULT_WINDOW);
    let window = requested.min(setup.window.unwrap_or(usize::MAX));
    // Before version 0.12.6, Ollama ignores `truncate` and `shift`.
    let may_cut = settings["truncate"] != false || setup.cuts_long_prompts;
    let may_shift = settings["shift"] != false || setup.cuts_long_prompts;
    if may_cut {
        drop_early_messages(ask, window);
    }
    // Source: `completionPromptForRequest` in `llm/llama_server.go`.
    if ask.tokens() >= window {
        require(may_cut, "the input length exceeds the context length")?;
        require(
            may_shift,
            "the prompt is longer than the context length currently available to the model",
        )?;
        ask.keep_last(window / 2 + 2);
    }
    if !may_shift {
        let room = window - ask.tokens();
        ask.limit = Some(ask.limit.map_or(room, |limit| limit.min(room)));
    }
    backend.answer(ask)
}

/// Drops messages from the front, but never a system message or the last. Source: `server/prompt.go`.
fn drop_early_messages(ask: &mut ModelRequest, window: usize) {
    while ask.tokens() > window {
        let earlier = &ask.blocks[..ask.blocks.len() - 1];
        let Some(first) = earlier.iter().position(|block| block.role != "system") else {
            return;
        };
        ask.blocks.remove(first);
    }
}
