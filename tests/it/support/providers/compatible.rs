//! Other servers of chat completions, each with its own rules.

use serde_json::{Value, json};

use super::{
    Refusal, Service, Subset,
    backend::{Backend, HostedModel, SIGNATURE, THOUGHT},
    cache::Caching,
    chat, claude, gemini, items, require, require_choice, require_fields, require_key,
};
use crate::support::{Request, text, text_of};

const FIELDS: &str = "model messages tools tool_choice parallel_tool_calls response_format max_tokens \
    max_completion_tokens reasoning_effort stream temperature top_p stop n user";

pub fn serve(
    service: Service,
    backend: &Backend,
    request: &Request,
    body: &Value,
) -> Result<Value, Refusal> {
    if request.path != format!("{}/chat/completions", service.root()) {
        return Err(Refusal::no_route());
    }
    require_key(request, "authorization")?;
    let model = backend.model(text(&body["model"]))?;
    match service {
        Service::Groq => groq(backend, &model, body),
        Service::DeepSeek => deepseek(backend, body),
        Service::OpenRouter | Service::LiteLlm => claude_gateway(service, backend, &model, body),
        Service::GeminiCompatible => gemini_compatible(backend, &model, body),
        _ => self_hosted(service, backend, &model, body),
    }
}

/// Serves llama.cpp or vLLM, which ignore unknown fields.
fn self_hosted(
    service: Service,
    backend: &Backend,
    model: &HostedModel,
    body: &Value,
) -> Result<Value, Refusal> {
    let mut ask = chat::read(body, None)?;
    let length = ask.tokens();
    let window = model.setup.window.unwrap_or(usize::MAX);
    // Sources: llama.cpp's `tools/server` and vLLM's `entrypoints/openai`.
    let (thinking, no_tools, too_long) = match service {
        Service::LlamaCpp => (
            "reasoning_content",
            Refusal::new(500, "tools param requires --jinja flag"),
            format!(
                "request ({length} tokens) exceeds the available context size ({window} tokens), try increasing it"
            ),
        ),
        _ => (
            "reasoning",
            Refusal::invalid(
                "\"auto\" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set",
            ),
            format!(
                "This model's maximum context length is {window} tokens. \
                 However, your request has {length} input tokens."
            ),
        ),
    };
    if model.setup.lacks_tools && !ask.tools.is_empty() {
        return Err(no_tools);
    }
    if length > window {
        require(model.setup.cuts_long_prompts, too_long)?;
        ask.keep_last(window);
    }
    // The grammar of a schema leaves no way to call a tool (`common/chat-auto-parser-generator.cpp`; vllm#39929).
    ask.must_answer |= ask.has_schema();
    Ok(chat::completion(
        &ask,
        backend.answer(&ask)?,
        json!({ thinking: THOUGHT }),
    ))
}

/// Serves Groq. Sources: `types/chat` in groq-python, Groq's "Structured Outputs", and janhq/jan#8136.
fn groq(backend: &Backend, model: &HostedModel, body: &Value) -> Result<Value, Refusal> {
    let unknown = "property '{}' is unsupported";
    require_fields(
        body,
        &format!("{FIELDS} seed include_reasoning reasoning_format service_tier"),
        unknown,
    )?;
    for message in items(&body["messages"]) {
        require_fields(
            message,
            "role content name reasoning tool_calls tool_call_id",
            unknown,
        )?;
        for part in items(&message["content"]) {
            require_fields(part, "type text", unknown)?;
        }
    }
    let ask = chat::read(body, None)?;
    let is_gpt_oss = model.name.contains("gpt-oss");
    require(
        !ask.has_schema_and_tools(),
        "json mode cannot be combined with tool/function calling",
    )?;
    require(
        !ask.has_schema() || is_gpt_oss,
        "This model does not support response format `json_schema`.",
    )?;
    if body["response_format"]["json_schema"]["strict"] == true {
        let invalid =
            |why| Refusal::invalid(format!("invalid JSON schema for response_format: {why}"));
        Subset::OpenAi.check(&ask.schema).map_err(invalid)?;
    }
    let effort = &body["reasoning_effort"];
    require(
        effort.is_null() || is_gpt_oss,
        "`reasoning_effort` is not supported with this model",
    )?;
    require_choice(
        effort,
        "low medium high",
        "`reasoning_effort` must be one of `low`, `medium`, or `high`",
    )?;
    let extras = if is_gpt_oss {
        json!({ "reasoning": THOUGHT })
    } else {
        json!({})
    };
    Ok(chat::completion(&ask, backend.answer(&ask)?, extras))
}

/// Serves DeepSeek, which requires `reasoning_content` to be sent back, while Groq rejects that field. Source:
/// DeepSeek's "Thinking Mode" and "JSON Output".
fn deepseek(backend: &Backend, body: &Value) -> Result<Value, Refusal> {
    require(
        chat::tool_turns(body).all(|turn| turn["reasoning_content"] == THOUGHT),
        "The `reasoning_content` in the thinking mode must be passed back to the API.",
    )?;
    let ask = chat::read(body, None)?;
    require(
        !ask.has_schema(),
        "This response_format type is unavailable now",
    )?;
    Ok(chat::completion(
        &ask,
        backend.answer(&ask)?,
        json!({ "reasoning_content": THOUGHT }),
    ))
}

/// Serves Claude through a gateway, which caches only what is marked and needs the signed thinking back.
///
/// Sources: each gateway's pages on prompt caching and on reasoning. The real ones may hide dropped thinking.
fn claude_gateway(
    service: Service,
    backend: &Backend,
    model: &HostedModel,
    body: &Value,
) -> Result<Value, Refusal> {
    let (plain, signed, thinking) = match service {
        Service::OpenRouter => (
            "reasoning",
            "reasoning_details",
            json!([{
                "type": "reasoning.text", "text": THOUGHT, "signature": SIGNATURE, "format": "anthropic-claude-v1",
            }]),
        ),
        _ => (
            "reasoning_content",
            "thinking_blocks",
            json!([{ "type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE }]),
        ),
    };
    require(
        chat::tool_turns(body).all(|turn| turn[signed] == thinking),
        "Expected `thinking` or `redacted_thinking`, but found `tool_use`.",
    )?;
    let mut body = body.clone();
    if service == Service::LiteLlm {
        move_result_marks(&mut body)?;
    }
    let mut ask = chat::read(&body, Some("cache_control"))?;
    let choice = body["tool_choice"].as_str().unwrap_or("auto");
    ask.caching = Caching::of_claude(
        &model.name,
        choice,
        json!([body["reasoning_effort"], body["reasoning"]]),
    );
    claude::check_prompt(model, &ask)?;
    Ok(chat::detailed_completion(
        &ask,
        backend.answer(&ask)?,
        json!({ plain: THOUGHT, signed: thinking }),
    ))
}

/// Moves the mark of each tool message to its text, where `chat::read` looks for it.
///
/// LiteLLM makes a `tool_result` of the message, and leaves a mark that was on the text inside it. Source: its
/// `prompt_templates/factory.py`.
fn move_result_marks(body: &mut Value) -> Result<(), Refusal> {
    let messages = body["messages"].as_array_mut().into_iter().flatten();
    for result in messages.filter(|message| message["role"] == "tool") {
        claude::check_result(&result["content"])?;
        let part = json!({ "text": text_of(&result["content"]), "cache_control": result["cache_control"] });
        result["content"] = json!([part]);
    }
    Ok(())
}

/// Serves Gemini's own endpoint. Sources: Google's "OpenAI compatibility" and "Thought signatures".
fn gemini_compatible(
    backend: &Backend,
    model: &HostedModel,
    body: &Value,
) -> Result<Value, Refusal> {
    require_fields(body, &format!("{FIELDS} extra_body"), gemini::UNKNOWN)?;
    require_choice(
        &body["reasoning_effort"],
        "none minimal low medium high",
        "Invalid reasoning_effort: {}",
    )?;
    let signature = json!({ "google": { "thought_signature": SIGNATURE } });
    let is_signed =
        chat::tool_turns(body).all(|turn| turn["tool_calls"][0]["extra_content"] == signature);
    require(
        is_signed || !gemini::is_third_or_later(model),
        gemini::UNSIGNED,
    )?;
    let ask = chat::read(body, None)?;
    gemini::check_prompt(model, &ask, ask.has_schema())?;
    let mut reply = chat::completion(&ask, backend.answer(&ask)?, json!({}));
    if let Some(call) = reply.pointer_mut("/choices/0/message/tool_calls/0") {
        call["extra_content"] = signature;
    }
    Ok(reply)
}
