//! The parts of requests and replies that several APIs have in common.

use serde_json::{Value, json};
use url::Url;

use crate::{
    json::without_nulls,
    model::{
        ToolSpec,
        exchange::{Request, TokenCounts, Turn},
    },
};

/// Appends escaped path segments to `base`. Keeps the query, such as Azure's `api-version`.
pub fn join_path(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

pub fn message(role: &str, content: impl Into<Value>) -> Value {
    json!({ "role": role, "content": content.into() })
}

/// Returns the two messages of a correction: the invalid answer, and the request to fix it.
pub fn correction(model_output: &str, request: &str) -> [Value; 2] {
    [message("assistant", model_output), message("user", request)]
}

pub fn system_message(request: &Request<'_>) -> Option<Value> {
    (!request.system.is_empty()).then(|| message("system", request.system))
}

/// Converts the request's tools to an API's format. Returns `None` if there are no tools.
pub fn tools(request: &Request<'_>, form: impl Fn(&ToolSpec) -> Value) -> Option<Vec<Value>> {
    (!request.tools.is_empty()).then(|| request.tools.iter().map(form).collect())
}

/// Builds a text block. Claude caches a prompt up to each marked block.
pub fn text_block(text: &str, is_marked: bool) -> Value {
    without_nulls(json!({ "type": "text", "text": text, "cache_control": cache_mark(is_marked) }))
}

pub fn cache_mark(is_marked: bool) -> Option<Value> {
    is_marked.then(|| json!({ "type": "ephemeral" }))
}

/// Returns each turn, and whether it ends with a cache mark.
///
/// The last two turns are marked, because Claude looks back only 20 blocks from a mark and allows four marks.
pub fn marked_turns<'a>(
    request: &Request<'a>,
    has_marks: bool,
) -> impl Iterator<Item = (&'a Turn, bool)> {
    let first_marked = request.turns.len().saturating_sub(2);
    let turns = request.turns.iter().enumerate();
    turns.map(move |(index, turn)| (turn, has_marks && index >= first_marked))
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn of_type<'a>(list: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    items(list).filter(move |item| item["type"] == kind)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Reads a token count, capped so that sums cannot overflow.
pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0).min(u32::MAX.into())
}

/// Reads the usage of chat completions or Responses. The caller picks the fields, because their names differ.
pub fn openai_usage(input: &Value, details: &Value, output: &Value) -> TokenCounts {
    let writes =
        count(&details["cache_write_tokens"]).max(count(&details["cache_creation_tokens"]));
    TokenCounts::new(
        count(input),
        count(&details["cached_tokens"]),
        writes,
        count(output),
    )
}

/// Reads a tool call's arguments, which OpenAI's APIs give as JSON inside a string.
pub fn arguments(value: &Value) -> Option<Value> {
    match value {
        Value::String(text) if !text.trim().is_empty() => serde_json::from_str(text).ok(),
        Value::Object(_) => Some(value.clone()),
        _ => Some(json!({})),
    }
}
