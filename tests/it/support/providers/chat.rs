//! The chat completions format, which many services share. Source: `types/chat` in openai-python.

use serde_json::{Value, json};

use super::{
    Refusal,
    backend::{Answer, Block, ModelRequest, Output, count},
    items, require,
};
use crate::support::text;

/// Reads a request. A part of a message is marked for caching if it has the field `mark`.
pub fn read(body: &Value, mark: Option<&str>) -> Result<ModelRequest, Refusal> {
    let messages = items(&body["messages"]);
    check_tool_turns(messages)?;
    let tools = items(&body["tools"]);
    require(
        body["tool_choice"].is_null() || !tools.is_empty(),
        "'tool_choice' is only allowed when 'tools' are specified.",
    )?;
    Ok(ModelRequest {
        model: text(&body["model"]).into(),
        blocks: messages
            .iter()
            .flat_map(|message| blocks(message, mark))
            .collect(),
        tools: tools.iter().map(|tool| tool["function"].clone()).collect(),
        must_answer: body["tool_choice"] == "none",
        schema: body["response_format"]["json_schema"]["schema"].clone(),
        limit: count(&body["max_completion_tokens"]).or(count(&body["max_tokens"])),
        ..ModelRequest::default()
    })
}

fn check_tool_turns(messages: &[Value]) -> Result<(), Refusal> {
    for (index, message) in messages
        .iter()
        .enumerate()
        .filter(|(_, message)| message["role"] != "tool")
    {
        let calls = items(&message["tool_calls"]);
        let results = messages[index + 1..]
            .iter()
            .take_while(|next| next["role"] == "tool");
        require(
            results
                .map(|result| &result["tool_call_id"])
                .eq(calls.iter().map(|call| &call["id"])),
            "An assistant message with 'tool_calls' must be followed by tool messages \
             responding to each 'tool_call_id'.",
        )?;
        let has_text_arguments = calls
            .iter()
            .all(|call| call["function"]["arguments"].is_string());
        require(
            has_text_arguments,
            "Invalid type for 'function.arguments': expected a string.",
        )?;
    }
    Ok(())
}

pub fn blocks(message: &Value, mark: Option<&str>) -> Vec<Block> {
    let role = text(&message["role"]).replace("developer", "system");
    let content = &message["content"];
    let whole = content.as_str().map(|content| Block::new(&role, content));
    let parts = items(content).iter().map(|part| {
        Block::new(&role, text(&part["text"]))
            .marked_if(mark.is_some_and(|mark| part[mark].is_object()))
    });
    let calls = items(&message["tool_calls"])
        .iter()
        .map(|call| Block::new(&role, call["function"]["arguments"].to_string()));
    whole.into_iter().chain(parts).chain(calls).collect()
}

/// Lists the assistant's earlier messages that called a tool.
pub fn tool_turns(body: &Value) -> impl Iterator<Item = &Value> {
    items(&body["messages"])
        .iter()
        .filter(|message| !items(&message["tool_calls"]).is_empty())
}

/// Writes the reply. `extras` holds the service's own fields of the message.
pub fn completion(ask: &ModelRequest, Answer { output, usage }: Answer, extras: Value) -> Value {
    let mut message = extras;
    message["role"] = "assistant".into();
    message["content"] = Value::Null;
    let (field, value, finish) = match output {
        Output::Text(text) => ("content", text.into(), "stop"),
        Output::CutOff(text) => ("content", text.into(), "length"),
        Output::Refusal => ("refusal", "I cannot help with that.".into(), "stop"),
        Output::Tool {
            id,
            name,
            arguments,
        } => {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            (
                "tool_calls",
                json!([{ "id": id, "type": "function", "function": function }]),
                "tool_calls",
            )
        }
    };
    message[field] = value;
    let counts = json!({
        "prompt_tokens": usage.input, "completion_tokens": usage.output, "total_tokens": usage.input + usage.output,
    });
    json!({
        "id": "chatcmpl-1", "object": "chat.completion", "created": 1_750_000_000, "model": ask.model,
        "choices": [{ "index": 0, "message": message, "finish_reason": finish }],
        "usage": counts,
    })
}

/// Writes the reply of a service that also counts cached tokens and thinking.
pub fn detailed_completion(ask: &ModelRequest, answer: Answer, extras: Value) -> Value {
    let usage = answer.usage;
    let mut reply = completion(ask, answer, extras);
    reply["usage"]["prompt_tokens_details"] =
        json!({ "cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_written });
    reply["usage"]["completion_tokens_details"] = json!({ "reasoning_tokens": usage.thinking });
    reply
}
