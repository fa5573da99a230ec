//! Anthropic's Messages API: its own, on Bedrock and on Vertex.
//!
//! Fields follow `types/*_param.py` in anthropic-sdk-python, and routes follow its Bedrock and Vertex clients.

use serde_json::{Value, json};

use super::{
    Refusal, Subset,
    backend::{
        Answer, Backend, Block, HostedModel, ModelRequest, Output, SIGNATURE, THOUGHT, count,
    },
    cache::Caching,
    is_listed, items, require, require_choice, require_fields, require_key, version,
};
use crate::support::{Request, text, text_of};

pub const VERTEX_PROJECT: &str = "acme-reviews";
const NEWEST_API: &str = "2026-10-21";
const FIELDS: &str = "max_tokens messages system tools tool_choice thinking output_config \
    metadata stop_sequences stream";
const EXTRA: &str = "{}: Extra inputs are not permitted";

pub fn direct(backend: &Backend, request: &Request, body: &Value) -> Result<Value, Refusal> {
    if request.path != "/v1/messages" {
        return Err(Refusal::no_route());
    }
    require_key(request, "x-api-key")?;
    let api = request.header("anthropic-version");
    require(
        ["2023-06-01", NEWEST_API].contains(&api),
        "anthropic-version: header is required",
    )?;
    require_fields(
        body,
        &format!("{FIELDS} model cache_control service_tier"),
        EXTRA,
    )?;
    messages(backend, text(&body["model"]), body)
}

pub fn bedrock(backend: &Backend, request: &Request, body: &Value) -> Result<Value, Refusal> {
    let segments = request.segments("/model").unwrap_or_default();
    let model = match &segments[..] {
        [model, action] if action == "invoke" => model,
        _ => return Err(Refusal::no_route()),
    };
    require_key(request, "authorization")?;
    require_fields(
        body,
        &format!("{FIELDS} anthropic_version anthropic_beta"),
        EXTRA,
    )?;
    // Bedrock has the newest version only from Claude 4.7 (Anthropic's "Versions").
    let own_name = backend.model(model)?.name;
    let has_newest = version(&own_name) >= (4, 7);
    let api = text(&body["anthropic_version"]);
    require(
        api == "bedrock-2023-05-31" || api == NEWEST_API && has_newest,
        format!("Invalid API version: {api}"),
    )?;
    // Source: vercel/ai#14773, and LiteLLM's map of models.
    let takes_schema = !own_name.ends_with("opus-4-7") && !own_name.ends_with("fable-5");
    require(
        takes_schema || body["output_config"]["format"].is_null(),
        EXTRA.replace("{}", "output_config.format"),
    )?;
    messages(backend, model, body)
}

pub fn vertex(backend: &Backend, request: &Request, body: &Value) -> Result<Value, Refusal> {
    let models =
        format!("/v1/projects/{VERTEX_PROJECT}/locations/global/publishers/anthropic/models");
    let last = request.segments(&models).unwrap_or_default().join("/");
    let model = last
        .strip_suffix(":rawPredict")
        .ok_or_else(Refusal::no_route)?;
    require_key(request, "authorization")?;
    require_fields(body, &format!("{FIELDS} anthropic_version"), EXTRA)?;
    let api = text(&body["anthropic_version"]);
    require(
        ["vertex-2023-10-16", NEWEST_API].contains(&api),
        "anthropic_version: Field required",
    )?;
    // Source: vercel/ai#20717.
    let has_strict_tool = items(&body["tools"])
        .iter()
        .any(|tool| tool["strict"] == true);
    let is_structured = has_strict_tool || !body["output_config"]["format"].is_null();
    require(
        !(is_structured && backend.model(model)?.setup.forbids_structured_outputs),
        format!(
            "Organization Policy constraint constraints/vertexai.allowedPartnerModelFeatures violated for \
             `projects/1` attempting to use a disallowed feature structured_outputs for Partner model {model}."
        ),
    )?;
    messages(backend, model, body)
}

fn messages(backend: &Backend, name: &str, body: &Value) -> Result<Value, Refusal> {
    let model = backend.model(name)?;
    check_settings(&model.name, body)?;
    let thinks = match body["thinking"]["type"].as_str() {
        Some(mode) => mode != "disabled",
        None => version(&model.name) >= (5, 0),
    };
    check_turns(items(&body["messages"]), thinks)?;
    let choice = body["tool_choice"]["type"].as_str().unwrap_or("auto");
    let thinking = json!([body["thinking"], body["output_config"]["effort"]]);
    let ask = ModelRequest {
        model: name.into(),
        blocks: blocks(body)?,
        tools: items(&body["tools"])
            .iter()
            .map(tool)
            .collect::<Result<_, _>>()?,
        must_answer: choice == "none",
        schema: body["output_config"]["format"]["schema"].clone(),
        limit: count(&body["max_tokens"]),
        caching: Caching::of_claude(&model.name, choice, thinking),
    };
    check_prompt(&model, &ask)?;
    Ok(message(name, backend.answer(&ask)?, thinks))
}

/// Checks what Claude checks behind any gateway: the schema, the marks and the lengths.
pub fn check_prompt(model: &HostedModel, ask: &ModelRequest) -> Result<(), Refusal> {
    let name = &model.name;
    let most = if version(name) < (4, 6) {
        64_000
    } else {
        128_000
    };
    let limit = ask.limit.unwrap_or(most);
    require(
        limit <= most,
        format!(
            "max_tokens: {limit} > {most}, which is the maximum allowed number of output tokens for {name}"
        ),
    )?;
    if ask.has_schema() {
        require(
            version(name) >= (4, 5),
            format!("'{name}' does not support output format."),
        )?;
        let invalid = |why| {
            Refusal::invalid(format!(
                "output_config.format.schema: Invalid schema: {why}"
            ))
        };
        Subset::Claude.check(&ask.schema).map_err(invalid)?;
    }
    let too_complex = model
        .setup
        .too_complex
        .and_then(|name| ask.schema["properties"].get(name));
    require(
        too_complex.is_none(),
        "Schema is too complex for compilation.",
    )?;
    let marks = ask.blocks.iter().filter(|block| block.is_marked).count();
    require(
        marks <= 4,
        format!("A maximum of 4 blocks with cache_control may be provided. Found {marks}."),
    )?;
    match model.window_exceeded_by(ask) {
        Some(window) => Err(Refusal::invalid(format!(
            "prompt is too long: {} tokens > {window} maximum",
            ask.tokens()
        ))),
        None => Ok(()),
    }
}

/// Checks the limit, the thinking and the effort. Source: Anthropic's "Effort" and "Adaptive thinking".
fn check_settings(model: &str, body: &Value) -> Result<(), Refusal> {
    let limit = count(&body["max_tokens"]).ok_or(Refusal::invalid("max_tokens: Field required"))?;
    let config = &body["output_config"];
    require_fields(config, "effort format", EXTRA)?;
    require_fields(&config["format"], "type schema", EXTRA)?;
    let (efforts, thinking) = match version(model) {
        (4, 5) if model.contains("opus") => ("low medium high", "enabled disabled"),
        (..4, _) | (4, ..6) => ("", "enabled disabled"),
        (4, 6) => ("low medium high max", "adaptive enabled disabled"),
        (4, _) | (5, 0) => ("low medium high xhigh max", "adaptive disabled"),
        _ => ("low medium high xhigh max", "adaptive"),
    };
    require(
        config["effort"].is_null() || !efforts.is_empty(),
        "This model does not support the effort parameter.",
    )?;
    let levels = efforts.replace(' ', ", ");
    require_choice(
        &config["effort"],
        efforts,
        &format!("This model does not support effort level '{{}}'. Supported levels: {levels}."),
    )?;
    require_choice(
        &body["thinking"]["type"],
        thinking,
        "\"thinking.type.{}\" is not supported for this model.",
    )?;
    let budget = count(&body["thinking"]["budget_tokens"]);
    require(
        body["thinking"]["type"] != "enabled"
            || budget.is_some_and(|budget| (1024..limit).contains(&budget)),
        "`max_tokens` must be greater than `thinking.budget_tokens`, which must be at least 1024",
    )?;
    require_choice(
        &body["tool_choice"]["type"],
        "auto none",
        "tool_choice: type \"{}\" is not supported for this model.",
    )
}

/// Checks the order of the turns. Dropped thinking is refused; the service may instead turn thinking off.
fn check_turns(messages: &[Value], thinks: bool) -> Result<(), Refusal> {
    let ends_with_user = messages.last().is_some_and(|last| last["role"] == "user");
    require(
        ends_with_user,
        "The conversation must end with a user message.",
    )?;
    let mut unanswered = Vec::new();
    for message in messages {
        require_fields(message, "role content", EXTRA)?;
        require(
            is_listed(text(&message["role"]), "user assistant"),
            "messages: Unexpected role",
        )?;
        let content = items(&message["content"]);
        let results = content
            .iter()
            .take_while(|block| block["type"] == "tool_result");
        require(
            results.map(|result| &result["tool_use_id"]).eq(unanswered),
            "`tool_use` ids were found without `tool_result` blocks immediately after",
        )?;
        let calls = content.iter().filter(|block| block["type"] == "tool_use");
        unanswered = calls.map(|call| &call["id"]).collect();
        require(
            unanswered.is_empty() || !thinks || content[0] == thinking_block(),
            "`thinking` blocks in the latest assistant message cannot be modified.",
        )?;
    }
    Ok(())
}

/// Checks that a tool's result has no mark inside it. Users report this refusal; the documentation does not name it.
pub fn check_result(content: &Value) -> Result<(), Refusal> {
    require(
        items(content)
            .iter()
            .all(|part| part["cache_control"].is_null()),
        "cache_control may not be specified within `tool_result.content`. Instead, place it directly on `tool_result`",
    )
}

fn thinking_block() -> Value {
    json!({ "type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE })
}

fn blocks(body: &Value) -> Result<Vec<Block>, Refusal> {
    let system = body.get("system").map(|content| ("system", content));
    let turns = items(&body["messages"])
        .iter()
        .map(|message| (text(&message["role"]), &message["content"]));
    let mut blocks = Vec::new();
    for (role, content) in system.into_iter().chain(turns) {
        if content.is_string() {
            blocks.push(block(role, &json!({ "type": "text", "text": content }))?);
        }
        for part in items(content) {
            blocks.push(block(role, part)?);
        }
    }
    if let Some(last) = blocks.last_mut() {
        last.is_marked |= body["cache_control"].is_object();
    }
    Ok(blocks)
}

fn block(role: &str, part: &Value) -> Result<Block, Refusal> {
    let (fields, block) = match text(&part["type"]) {
        "text" => (
            "type text cache_control",
            Block::new(role, text(&part["text"])),
        ),
        "thinking" => (
            "type thinking signature",
            Block::new(role, text(&part["signature"])),
        ),
        "tool_use" => (
            "type id name input caller cache_control",
            Block::new(role, part["input"].to_string()),
        ),
        "tool_result" => (
            "type tool_use_id content is_error cache_control",
            Block::new("tool", text_of(&part["content"])),
        ),
        other => {
            return Err(Refusal::invalid(format!(
                "Input tag '{other}' does not match any of the expected tags"
            )));
        }
    };
    require_fields(part, fields, EXTRA)?;
    check_result(&part["content"])?;
    require(
        !block.text.trim().is_empty(),
        "text content blocks must contain non-whitespace text",
    )?;
    require_fields(&part["cache_control"], "type ttl", EXTRA)?;
    Ok(block.marked_if(part["cache_control"]["type"] == "ephemeral"))
}

fn tool(tool: &Value) -> Result<Value, Refusal> {
    require_fields(
        tool,
        "type name description input_schema strict cache_control",
        EXTRA,
    )?;
    let schema = &tool["input_schema"];
    require(
        schema["type"] == "object",
        "input_schema.type: Input should be 'object'",
    )?;
    if tool["strict"] == true {
        Subset::Claude.check(schema).map_err(Refusal::invalid)?;
    }
    Ok(json!({ "name": tool["name"], "description": tool["description"], "parameters": schema }))
}

fn message(model: &str, Answer { output, usage }: Answer, thinks: bool) -> Value {
    let text_block =
        |text: String| (!text.is_empty()).then(|| json!({ "type": "text", "text": text }));
    let (block, stop) = match output {
        Output::Text(text) => (text_block(text), "end_turn"),
        Output::CutOff(text) => (text_block(text), "max_tokens"),
        Output::Refusal => (None, "refusal"),
        Output::Tool {
            id,
            name,
            arguments,
        } => (
            Some(json!({ "type": "tool_use", "id": id, "name": name, "input": arguments })),
            "tool_use",
        ),
    };
    let content: Value = thinks
        .then(thinking_block)
        .into_iter()
        .chain(block)
        .collect();
    json!({
        "id": "msg_1", "type": "message", "role": "assistant", "model": model, "content": content,
        "stop_reason": stop, "stop_sequence": null,
        "usage": {
            "input_tokens": usage.input - usage.cache_read - usage.cache_written,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_written,
            "output_tokens": usage.output,
        },
    })
}
