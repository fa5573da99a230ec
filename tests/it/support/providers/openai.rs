//! OpenAI and Azure: their routes, their chat completions, and the rules that Responses shares with those.
//!
//! Fields follow `types/chat/completion_create_params.py` in openai-python, and Azure's routes its `lib/azure.py`.

use serde_json::{Value, json};

use super::{
    Refusal, Subset,
    backend::{Backend, HostedModel, ModelRequest},
    cache::Caching,
    chat, items, require, require_choice, require_fields, require_key, responses, version,
};
use crate::support::{Request, text};

pub const UNKNOWN: &str = "Unknown parameter: '{}'.";
pub const BREAKPOINT: &str = "prompt_cache_breakpoint";
/// The fields that both APIs have.
pub const FIELDS: &str = "model tools tool_choice parallel_tool_calls metadata store stream user service_tier \
    safety_identifier prompt_cache_key prompt_cache_options prompt_cache_retention";

pub fn direct(backend: &Backend, request: &Request, body: &Value) -> Result<Value, Refusal> {
    require_key(request, "authorization")?;
    match request.path.as_str() {
        "/v1/chat/completions" => complete(backend, body),
        "/v1/responses" => responses::respond(backend, body),
        _ => Err(Refusal::no_route()),
    }
}

/// Serves Azure. Only chat completions has a route below a deployment, and only `/v1` needs no dated version.
pub fn azure(backend: &Backend, request: &Request, body: &Value) -> Result<Value, Refusal> {
    require_key(request, "api-key").or_else(|_| require_key(request, "authorization"))?;
    let segments = request.segments("/openai").unwrap_or_default();
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    let date = request
        .param("api-version")
        .filter(|api| api.starts_with("20"));
    match (&segments[..], date) {
        (["v1", ..], Some(_)) => Err(Refusal::invalid("API version not supported")),
        (["v1", "chat", "completions"], None) => complete(backend, body),
        (["v1", "responses"], None) => responses::respond(backend, body),
        (["responses"], Some(date)) => {
            let message = "Azure OpenAI Responses API is enabled only for api-version 2025-03-01-preview and later";
            require(date >= "2025-03-01", message)?;
            responses::respond(backend, body)
        }
        (["deployments", name, "chat", "completions"], Some(_)) => {
            let mut body = body.clone();
            body["model"] = (*name).into();
            complete(backend, &body)
        }
        _ => Err(Refusal::no_route()),
    }
}

fn complete(backend: &Backend, body: &Value) -> Result<Value, Refusal> {
    let model = backend.model(text(&body["model"]))?;
    let own = "messages max_tokens max_completion_tokens response_format reasoning_effort verbosity n seed stop";
    require_fields(body, &format!("{FIELDS} {own}"), UNKNOWN)?;
    for message in items(&body["messages"]) {
        require_fields(
            message,
            "role content name refusal annotations tool_calls tool_call_id",
            UNKNOWN,
        )?;
        for part in items(&message["content"]) {
            require_fields(part, &format!("type text {BREAKPOINT}"), UNKNOWN)?;
        }
    }
    require(
        body["max_tokens"].is_null() || !reasons(&model),
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    )?;
    let mut ask = chat::read(body, Some(BREAKPOINT))?;
    let effort = &body["reasoning_effort"];
    // GPT-5.4 does not reason unless it is asked to. Later models do.
    let is_reasoning = match gpt(&model) {
        (5, 4) => !effort.is_null() && effort != "none",
        later => later > (5, 4) && effort != "none",
    };
    require(
        ask.tools.is_empty() || !is_reasoning,
        format!(
            "Function tools with reasoning_effort are not supported for {} in /v1/chat/completions. \
             To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
            model.name
        ),
    )?;
    check(
        &model,
        &ask,
        &body["response_format"]["json_schema"],
        effort,
    )?;
    set_caching(&model, &mut ask, body, effort)?;
    Ok(chat::detailed_completion(
        &ask,
        backend.answer(&ask)?,
        json!({}),
    ))
}

/// Returns the version of a GPT model, or zero for any other model.
fn gpt(model: &HostedModel) -> (u32, u32) {
    model.name.strip_prefix("gpt-").map_or((0, 0), version)
}

pub fn reasons(model: &HostedModel) -> bool {
    gpt(model) >= (5, 0) || model.name.starts_with("o3") || model.name.starts_with("o4")
}

/// Checks the schemas, the effort and the length. `format` holds the schema's `name` and `strict`.
pub fn check(
    model: &HostedModel,
    ask: &ModelRequest,
    format: &Value,
    effort: &Value,
) -> Result<(), Refusal> {
    let invalid = |what: &str, why| Refusal::invalid(format!("Invalid schema for {what}: {why}"));
    if ask.has_schema() {
        require(
            !model.name.starts_with("gpt-4-turbo"),
            "Invalid parameter: 'response_format' of type 'json_schema' is not supported with this model.",
        )?;
        let name = regex::Regex::new("^[a-zA-Z0-9_-]{1,64}$").unwrap();
        require(
            name.is_match(text(&format["name"])),
            "Invalid 'name': string does not match pattern.",
        )?;
    }
    if format["strict"] == true {
        Subset::OpenAi
            .check(&ask.schema)
            .map_err(|why| invalid("response_format", why))?;
    }
    for tool in ask.tools.iter().filter(|tool| tool["strict"] == true) {
        Subset::OpenAi
            .check(&tool["parameters"])
            .map_err(|why| invalid("function", why))?;
    }
    require(
        effort.is_null() || reasons(model),
        "Unsupported parameter: 'reasoning.effort' is not supported with this model.",
    )?;
    // Source: the models' pages in OpenAI's documentation.
    let efforts = match gpt(model) {
        (..5, _) => "low medium high",
        (5, 0) => "minimal low medium high",
        (5, 1) => "none low medium high",
        (5, _) => "none low medium high xhigh",
        (6, 0) if !model.name.contains("astra") => "none low medium high xhigh max",
        _ => "low medium high xhigh max",
    };
    let supported = efforts.replace(' ', "', '");
    let unsupported =
        "Unsupported value: 'reasoning_effort' does not support '{}' with this model.";
    require_choice(
        effort,
        efforts,
        &format!("{unsupported} Supported values are: '{supported}'."),
    )?;
    require(
        model.window_exceeded_by(ask).is_none(),
        "Your input exceeds the context window of this model.",
    )
}

/// Places the marks that the service adds. From GPT-5.6 that is one at the end; older models cache every prefix.
pub fn set_caching(
    model: &HostedModel,
    ask: &mut ModelRequest,
    body: &Value,
    effort: &Value,
) -> Result<(), Refusal> {
    let options = &body["prompt_cache_options"];
    require_fields(options, "mode ttl", UNKNOWN)?;
    require(
        text(&body["prompt_cache_key"]).len() <= 64,
        "Invalid 'prompt_cache_key': string too long.",
    )?;
    ask.caching = Caching::of_gpt(effort);
    if gpt(model) < (5, 6) {
        let is_marked = ask.blocks.iter().any(|block| block.is_marked);
        require(
            !is_marked,
            format!("{BREAKPOINT} is not supported on this model"),
        )?;
        require(
            options.is_null(),
            "prompt_cache_options is not supported on this model",
        )?;
        ask.blocks
            .iter_mut()
            .for_each(|block| block.is_marked = true);
    } else if let Some(last) = ask.blocks.last_mut() {
        last.is_marked |= options["mode"] != "explicit";
    }
    Ok(())
}
