//! Gemini's `generateContent`. Fields follow `types.py` in python-genai; the service also takes them in snake case.

use serde_json::{Map, Value, json};

use super::{
    Refusal, Subset,
    backend::{
        Answer, Backend, Block, HostedModel, ModelRequest, Output, SIGNATURE, THOUGHT, count,
    },
    items, require, require_choice, require_fields, require_key, version,
};
use crate::support::{Request, text};

pub const UNKNOWN: &str = "Invalid JSON payload received. Unknown name \"{}\": Cannot find field.";
/// Source: Google's "Thought signatures".
pub const UNSIGNED: &str = "Function call is missing a thought_signature in functionCall parts.";

pub fn serve(backend: &Backend, request: &Request, body: &Value) -> Result<Value, Refusal> {
    let last = request
        .segments("/v1beta/models")
        .unwrap_or_default()
        .join("/");
    let name = last
        .strip_suffix(":generateContent")
        .ok_or_else(Refusal::no_route)?;
    require_key(request, "x-goog-api-key")?;
    let model = backend.model(name)?;
    let body = &in_camel_case(body);
    require_fields(
        body,
        "contents systemInstruction tools toolConfig generationConfig safetySettings",
        UNKNOWN,
    )?;
    let config = &body["generationConfig"];
    let fields = "maxOutputTokens responseMimeType responseSchema responseJsonSchema thinkingConfig \
        temperature topP seed";
    require_fields(config, fields, UNKNOWN)?;
    check_thinking(&model, &config["thinkingConfig"])?;
    check_turns(&model, items(&body["contents"]))?;
    let declarations = items(&body["tools"])
        .iter()
        .flat_map(|tool| items(&tool["functionDeclarations"]));
    let ask = ModelRequest {
        model: name.into(),
        blocks: blocks(body)?,
        tools: declarations.map(tool).collect::<Result<_, _>>()?,
        must_answer: body["toolConfig"]["functionCallingConfig"]["mode"] == "NONE",
        schema: schema(config, "responseJsonSchema", "responseSchema")?,
        limit: count(&config["maxOutputTokens"]),
        ..ModelRequest::default()
    };
    let is_json = config["responseMimeType"] == "application/json";
    require(
        is_json || !ask.has_schema(),
        "Response schema requires a response mime type of 'application/json'",
    )?;
    check_prompt(&model, &ask, is_json)?;
    let shows_thoughts = config["thinkingConfig"]["includeThoughts"] == true;
    Ok(response(&model, backend.answer(&ask)?, shows_thoughts))
}

/// Checks what both of Gemini's endpoints check: JSON together with tools, and the length.
pub fn check_prompt(model: &HostedModel, ask: &ModelRequest, is_json: bool) -> Result<(), Refusal> {
    // Source: googleapis/python-genai#867. Gemini 3 takes both.
    require(
        !is_json || ask.tools.is_empty() || is_third_or_later(model),
        "Function calling with a response mime type: 'application/json' is unsupported",
    )?;
    let message = format!(
        "The input token count ({}) exceeds the maximum number of tokens allowed.",
        ask.tokens()
    );
    require(model.window_exceeded_by(ask).is_none(), message)
}

pub fn is_third_or_later(model: &HostedModel) -> bool {
    version(&model.name) >= (3, 0)
}

pub fn status_name(refusal: &Refusal) -> &'static str {
    match refusal.status {
        400 if refusal.message.starts_with("Organization Policy") => "FAILED_PRECONDITION",
        400 => "INVALID_ARGUMENT",
        401 => "UNAUTHENTICATED",
        404 => "NOT_FOUND",
        429 => "RESOURCE_EXHAUSTED",
        _ => "UNAVAILABLE",
    }
}

/// Checks the level or the budget. Source: Google's "Gemini thinking".
fn check_thinking(model: &HostedModel, config: &Value) -> Result<(), Refusal> {
    require_fields(
        config,
        "includeThoughts thinkingBudget thinkingLevel",
        UNKNOWN,
    )?;
    let is_pro = model.name.contains("pro");
    let levels = match version(&model.name) {
        (..3, _) => "",
        (3, 0) if is_pro => "low high",
        (3, ..=5) if !is_pro => "minimal low medium high",
        _ if model.name.contains("hydrogen") => "low medium high xhigh",
        _ => "low medium high",
    };
    let level = json!(config["thinkingLevel"].as_str().map(str::to_lowercase));
    require_choice(
        &level,
        levels,
        "Thinking level {} is not supported for this model.",
    )?;
    let Some(budget) = config["thinkingBudget"].as_i64() else {
        return Ok(());
    };
    require(
        level.is_null(),
        "You can only set only one of thinking budget and thinking level.",
    )?;
    let budgets = if is_pro { 128..=32_768 } else { 0..=24_576 };
    require(
        budget == -1 || budgets.contains(&budget),
        format!("The thinking budget {budget} is invalid."),
    )
}

/// Checks signatures, and each result's `id` and `name`. The service answers a wrong `id` with an empty reply.
fn check_turns(model: &HostedModel, contents: &[Value]) -> Result<(), Refusal> {
    let mut unanswered = Vec::new();
    for content in contents {
        require_fields(content, "role parts", UNKNOWN)?;
        require_choice(
            &content["role"],
            "user model",
            "Please use a valid role: user, model.",
        )?;
        let having = |field: &'static str| {
            items(&content["parts"])
                .iter()
                .filter(move |part| part[field].is_object())
        };
        let names =
            |field| having(field).map(move |part| (&part[field]["id"], &part[field]["name"]));
        require(
            names("functionResponse").eq(unanswered),
            "Please ensure that function response turn comes immediately after a function call turn.",
        )?;
        let is_signed = having("functionCall")
            .take(1)
            .all(|part| part["thoughtSignature"] == SIGNATURE);
        require(is_signed || !is_third_or_later(model), UNSIGNED)?;
        unanswered = names("functionCall").collect();
    }
    Ok(())
}

fn blocks(body: &Value) -> Result<Vec<Block>, Refusal> {
    let system = items(&body["systemInstruction"]["parts"]).iter();
    let mut blocks: Vec<_> = system
        .map(|part| Block::new("system", text(&part["text"])))
        .collect();
    for content in items(&body["contents"]) {
        let role = if content["role"] == "model" {
            "assistant"
        } else {
            "user"
        };
        require(
            !items(&content["parts"]).is_empty(),
            "contents.parts must not be empty.",
        )?;
        for part in items(&content["parts"]) {
            require_fields(
                part,
                "text thought thoughtSignature functionCall functionResponse",
                UNKNOWN,
            )?;
            require_fields(&part["functionCall"], "id name args", UNKNOWN)?;
            require_fields(&part["functionResponse"], "id name response", UNKNOWN)?;
            blocks.push(match part.get("functionResponse") {
                Some(result) => {
                    let fields = result["response"]
                        .as_object()
                        .ok_or(Refusal::invalid("Invalid value at 'response'"))?;
                    Block::new("tool", fields.values().map(text).collect::<String>())
                }
                None => Block::new(role, text(&part["text"])),
            });
        }
    }
    Ok(blocks)
}

fn tool(declaration: &Value) -> Result<Value, Refusal> {
    require_fields(
        declaration,
        "name description parameters parametersJsonSchema",
        UNKNOWN,
    )?;
    let parameters = schema(declaration, "parametersJsonSchema", "parameters")?;
    Ok(
        json!({ "name": declaration["name"], "description": declaration["description"], "parameters": parameters }),
    )
}

/// Reads a schema from its JSON Schema field or from its older OpenAPI field.
fn schema(owner: &Value, json_field: &str, older_field: &str) -> Result<Value, Refusal> {
    let (subset, field) = match (owner.get(json_field), owner.get(older_field)) {
        (None, None) => return Ok(Value::Null),
        (Some(_), None) => (Subset::Gemini, json_field),
        (None, Some(_)) => (Subset::GeminiOpenApi, older_field),
        _ => {
            return Err(Refusal::invalid(format!(
                "{older_field} must not be set when {json_field} is set"
            )));
        }
    };
    subset
        .check(&owner[field])
        .map_err(|why| Refusal::invalid(format!("{field}: {why}")))?;
    Ok(owner[field].clone())
}

/// Renames the API's own fields, and leaves schemas, arguments and results as they are.
fn in_camel_case(value: &Value) -> Value {
    let Some(object) = value.as_object() else {
        return value.as_array().map_or(value.clone(), |list| {
            list.iter().map(in_camel_case).collect()
        });
    };
    let mut renamed = Map::new();
    for (field, inner) in object {
        let mut words = field.split('_');
        let mut name = words.next().unwrap().to_owned();
        name.extend(words.map(|word| word[..1].to_uppercase() + &word[1..]));
        let is_data =
            name.ends_with("Schema") || ["parameters", "args", "response"].contains(&name.as_str());
        renamed.insert(
            name,
            if is_data {
                inner.clone()
            } else {
                in_camel_case(inner)
            },
        );
    }
    renamed.into()
}

fn response(model: &HostedModel, Answer { output, usage }: Answer, shows_thoughts: bool) -> Value {
    let (part, finish) = match output {
        Output::Text(text) => (
            Some(json!({ "text": text, "thoughtSignature": SIGNATURE })),
            "STOP",
        ),
        Output::CutOff(text) => (
            (!text.is_empty()).then(|| json!({ "text": text })),
            "MAX_TOKENS",
        ),
        Output::Refusal => (None, "SAFETY"),
        Output::Tool {
            id,
            name,
            arguments,
        } => {
            let mut call = json!({ "name": name, "args": arguments });
            if is_third_or_later(model) {
                call["id"] = id.into();
            }
            (
                Some(json!({ "functionCall": call, "thoughtSignature": SIGNATURE })),
                "STOP",
            )
        }
    };
    let thought = shows_thoughts.then(|| json!({ "text": THOUGHT, "thought": true }));
    let parts: Vec<_> = thought.into_iter().chain(part).collect();
    let mut content = json!({ "role": "model" });
    if !parts.is_empty() {
        content["parts"] = parts.into();
    }
    json!({
        "candidates": [{ "index": 0, "content": content, "finishReason": finish }], "modelVersion": model.name,
        "usageMetadata": {
            "promptTokenCount": usage.input, "candidatesTokenCount": usage.output - usage.thinking,
            "thoughtsTokenCount": usage.thinking, "totalTokenCount": usage.input + usage.output,
        },
    })
}
