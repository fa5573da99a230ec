//! OpenAI's Responses API. Fields follow `types/responses/*_param.py` in openai-python.

use serde_json::{Value, json};

use super::{
    Refusal,
    backend::{Answer, Backend, Block, HostedModel, ModelRequest, Output, SIGNATURE, count},
    chat, items,
    openai::{self, BREAKPOINT, FIELDS, UNKNOWN},
    require, require_choice, require_fields,
};
use crate::support::text;

pub fn respond(backend: &Backend, body: &Value) -> Result<Value, Refusal> {
    let model = backend.model(text(&body["model"]))?;
    let own = "input instructions include max_output_tokens reasoning text truncation";
    require_fields(body, &format!("{FIELDS} {own}"), UNKNOWN)?;
    require_fields(&body["reasoning"], "effort summary", UNKNOWN)?;
    require_fields(&body["text"], "format verbosity", UNKNOWN)?;
    let format = &body["text"]["format"];
    require_fields(format, "type name schema strict description", UNKNOWN)?;
    for tool in items(&body["tools"]) {
        require_fields(tool, "type name description parameters strict", UNKNOWN)?;
    }
    let wants_encrypted = items(&body["include"]).contains(&"reasoning.encrypted_content".into());
    require(
        !wants_encrypted || openai::reasons(&model),
        "Encrypted content is not supported with this model.",
    )?;
    check_turns(&model, body)?;
    let mut ask = ModelRequest {
        model: text(&body["model"]).into(),
        blocks: blocks(body)?,
        tools: items(&body["tools"]).to_vec(),
        must_answer: body["tool_choice"] == "none",
        schema: format["schema"].clone(),
        limit: count(&body["max_output_tokens"]),
        ..ModelRequest::default()
    };
    let effort = &body["reasoning"]["effort"];
    openai::check(&model, &ask, format, effort)?;
    openai::set_caching(&model, &mut ask, body, effort)?;
    Ok(response(&model, backend.answer(&ask)?))
}

/// Checks that each call has its result, and that earlier items come back with their reasoning.
fn check_turns(model: &HostedModel, body: &Value) -> Result<(), Refusal> {
    let input = items(&body["input"]);
    let of_type = |kind: &'static str| input.iter().filter(move |item| item["type"] == kind);
    let call_ids = |kind| of_type(kind).map(|item| &item["call_id"]);
    require(
        call_ids("function_call").eq(call_ids("function_call_output")),
        "No tool output found for function call.",
    )?;
    let is_lost = |item: &Value| body["store"] == false && item["encrypted_content"] != SIGNATURE;
    if of_type("reasoning").any(is_lost) {
        let message =
            "Item with id 'rs_1' not found. Items are not persisted when `store` is set to false.";
        return Err(Refusal::new(404, message));
    }
    let next_items = input.iter().skip(1).chain([&Value::Null]);
    let mut after_reasoning = input
        .iter()
        .zip(next_items)
        .filter(|(item, _)| item["type"] == "reasoning");
    require(
        after_reasoning
            .all(|(_, next)| next["type"] == "function_call" || next["role"] == "assistant"),
        "Item 'rs_1' of type 'reasoning' was provided without its required following item.",
    )?;
    // The service notices this only if the call has its `id`. Without one, the model loses its reasoning.
    require(
        !openai::reasons(model) || of_type("reasoning").count() >= of_type("function_call").count(),
        "Item 'fc_1' of type 'function_call' was provided without its required 'reasoning' item: 'rs_1'.",
    )
}

fn blocks(body: &Value) -> Result<Vec<Block>, Refusal> {
    let mut blocks = Vec::from_iter(
        body["instructions"]
            .as_str()
            .map(|text| Block::new("system", text)),
    );
    blocks.extend(body["input"].as_str().map(|text| Block::new("user", text)));
    for item in items(&body["input"]) {
        let (fields, role, content) = match item["type"].as_str().unwrap_or("message") {
            "message" => ("role content phase", text(&item["role"]), &item["content"]),
            "function_call" => ("call_id name arguments", "assistant", &item["arguments"]),
            "function_call_output" => ("call_id output", "tool", &item["output"]),
            "reasoning" => {
                require(
                    item["summary"].is_array(),
                    "Missing required parameter: 'summary'.",
                )?;
                (
                    "summary content encrypted_content",
                    "assistant",
                    &item["encrypted_content"],
                )
            }
            other => return Err(Refusal::invalid(format!("Invalid value: '{other}'."))),
        };
        require_fields(item, &format!("type id status {fields}"), UNKNOWN)?;
        let (kinds, fields) = match role {
            "assistant" => ("output_text refusal", "refusal annotations logprobs"),
            _ => ("input_text", BREAKPOINT),
        };
        for part in items(content) {
            require_choice(&part["type"], kinds, "Invalid value: '{}'.")?;
            require_fields(part, &format!("type text {fields}"), UNKNOWN)?;
        }
        blocks.extend(chat::blocks(
            &json!({ "role": role, "content": content }),
            Some(BREAKPOINT),
        ));
    }
    Ok(blocks)
}

fn response(model: &HostedModel, Answer { output, usage }: Answer) -> Value {
    let message = |phase: &str, part: Value| {
        json!({
            "type": "message", "id": format!("msg_{phase}"), "role": "assistant", "status": "completed",
            "phase": phase, "content": [part],
        })
    };
    let words = |text: &str| json!({ "type": "output_text", "text": text, "annotations": [] });
    let reasoning =
        json!({ "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SIGNATURE });
    let mut entries = Vec::from_iter(openai::reasons(model).then_some(reasoning));
    entries.extend(
        model
            .setup
            .commentary
            .iter()
            .map(|text| message("commentary", words(text))),
    );
    let is_cut_off = matches!(output, Output::CutOff(_));
    entries.extend(match output {
        Output::Text(text) | Output::CutOff(text) => {
            (!text.is_empty()).then(|| message("final_answer", words(&text)))
        }
        Output::Refusal => Some(message(
            "final_answer",
            json!({ "type": "refusal", "refusal": "I cannot help with that." }),
        )),
        Output::Tool {
            id,
            name,
            arguments,
        } => Some(json!({
            "type": "function_call", "id": format!("fc_{id}"), "call_id": id, "status": "completed",
            "name": name, "arguments": arguments.to_string(),
        })),
    });
    json!({
        "id": "resp_1", "object": "response", "created_at": 1_750_000_000, "model": model.name, "output": entries,
        "status": if is_cut_off { "incomplete" } else { "completed" }, "error": null,
        "incomplete_details": is_cut_off.then(|| json!({ "reason": "max_output_tokens" })),
        "usage": {
            "input_tokens": usage.input, "output_tokens": usage.output, "total_tokens": usage.input + usage.output,
            "input_tokens_details": { "cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_written },
            "output_tokens_details": { "reasoning_tokens": usage.thinking },
        },
    })
}
