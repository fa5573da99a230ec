//! The part of JSON Schema that each provider documents.

use serde_json::Value;

use super::{is_listed, items};
use crate::support::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subset {
    /// Anthropic's "Structured outputs", under "JSON Schema limitations" and "Schema complexity limits".
    Claude,
    /// Strict mode as Azure's "Structured outputs" gives it. OpenAI's own limits are wider.
    OpenAi,
    /// `response_json_schema` in python-genai's `types.py`. The service ignores most other keywords.
    Gemini,
    /// The OpenAPI `Schema` of Gemini's older fields, `parameters` and `responseSchema`.
    GeminiOpenApi,
    /// The keywords of `ToolProperty` in Ollama's `api/types.go`. Ollama drops all others.
    OllamaTool,
}

impl Subset {
    /// Fails with the first rule that the schema breaks. The message is the provider's, where that is known.
    pub fn check(self, schema: &Value) -> Result<(), String> {
        let is_object = text(&schema["type"]).eq_ignore_ascii_case("object");
        rule(
            is_object && schema["anyOf"].is_null(),
            "the schema must be of type 'object'",
        )?;
        let nodes = nodes(schema);
        for node in &nodes {
            for keyword in node.as_object().ok_or("a schema must be an object")?.keys() {
                rule(
                    is_listed(keyword, self.keywords()),
                    format!("'{keyword}' is not supported"),
                )?;
            }
            self.check_node(node)?;
        }
        let count = |each: fn(&Value) -> usize| nodes.iter().copied().map(each).sum::<usize>();
        match self {
            Self::Claude => {
                rule(
                    count(|node| optional(node).count()) <= 24,
                    "too many optional parameters",
                )?;
                let unions = count(|node| {
                    properties(node)
                        .filter(|(_, child)| is_union(child))
                        .count()
                });
                rule(unions <= 16, "too many parameters with union types")
            }
            Self::OpenAi => {
                rule(
                    count(|node| properties(node).count()) <= 100,
                    "more than 100 properties",
                )?;
                rule(depth(schema) <= 5, "more than 5 levels of nesting")
            }
            _ => Ok(()),
        }
    }

    fn keywords(self) -> &'static str {
        match self {
            Self::Claude => {
                "type title description properties required additionalProperties items enum const \
                anyOf allOf $ref $defs definitions default format pattern minItems"
            }
            Self::OpenAi => {
                "type title description properties required additionalProperties items enum const anyOf $ref $defs"
            }
            Self::Gemini => {
                "type title description properties required additionalProperties items enum anyOf oneOf \
                $id $ref $defs $anchor format prefixItems minItems maxItems minimum maximum propertyOrdering"
            }
            Self::GeminiOpenApi => {
                "type title description properties required items enum anyOf nullable format pattern \
                default example minItems maxItems minLength maxLength minimum maximum propertyOrdering"
            }
            Self::OllamaTool => {
                "type description properties required additionalProperties items enum anyOf $defs"
            }
        }
    }

    fn check_node(self, node: &Value) -> Result<(), String> {
        let is_object = has_type(node, "object");
        let is_closed = !is_object || node["additionalProperties"] == false;
        let choices = items(&node["enum"]);
        rule(
            node["enum"].is_null() || !choices.is_empty(),
            "Enum must be a non-empty array",
        )?;
        rule(
            !has_type(node, "array") || node["items"].is_object(),
            "array schema missing items",
        )?;
        match self {
            Self::Claude => {
                rule(
                    is_closed,
                    "For 'object' type, 'additionalProperties' must be explicitly set to false",
                )?;
                rule(
                    node["minItems"].as_u64().unwrap_or(0) <= 1,
                    "'minItems' must be 0 or 1",
                )?;
                let formats = "date-time time date duration email hostname uri ipv4 ipv6 uuid";
                let format = node["format"].as_str();
                rule(
                    format.is_none_or(|format| is_listed(format, formats)),
                    "this 'format' is not supported",
                )?;
                let has_siblings = node.get("type").or(node.get("properties")).is_some();
                rule(
                    node["anyOf"].is_null() || !has_siblings,
                    "'anyOf' cannot stand beside 'type' or 'properties'",
                )?;
                // Source: BerriAI/litellm#37881.
                let kind = &node["type"];
                let mismatch = format!(
                    "Enum value {} does not match declared type '{kind}'",
                    node["enum"][0]
                );
                rule(choices.is_empty() || !kind.is_array(), mismatch)
            }
            Self::OpenAi => {
                rule(
                    is_closed,
                    "'additionalProperties' is required to be supplied and to be false",
                )?;
                rule(
                    optional(node).next().is_none(),
                    "'required' must include every key in properties",
                )?;
                let is_typed = ["type", "anyOf", "$ref"]
                    .iter()
                    .any(|keyword| node.get(keyword).is_some());
                rule(is_typed, "schema must have a 'type' key")
            }
            Self::Gemini => {
                let is_plain = |choice: &Value| choice.is_string() || choice.is_number();
                rule(
                    choices.iter().all(is_plain),
                    "'enum' is only for strings and numbers",
                )
            }
            Self::GeminiOpenApi => {
                rule(
                    !node["type"].is_array(),
                    "Proto field is not repeating, cannot start list",
                )?;
                rule(
                    choices.iter().all(Value::is_string),
                    "enum: only allowed for STRING type",
                )?;
                rule(
                    !is_object || properties(node).next().is_some(),
                    "properties: should be non-empty for OBJECT type",
                )
            }
            Self::OllamaTool => Ok(()),
        }
    }
}

fn rule(condition: bool, message: impl Into<String>) -> Result<(), String> {
    condition.then_some(()).ok_or_else(|| message.into())
}

fn has_type(node: &Value, name: &str) -> bool {
    text(&node["type"]).eq_ignore_ascii_case(name) || items(&node["type"]).contains(&name.into())
}

fn is_union(node: &Value) -> bool {
    node["type"].is_array() || node["anyOf"].is_array()
}

fn properties(node: &Value) -> impl Iterator<Item = (&String, &Value)> {
    node["properties"].as_object().into_iter().flatten()
}

fn optional(node: &Value) -> impl Iterator<Item = &String> {
    let required = items(&node["required"]);
    properties(node)
        .map(|(name, _)| name)
        .filter(|name| !required.contains(&name.as_str().into()))
}

fn children(node: &Value) -> impl Iterator<Item = &Value> {
    let named = ["properties", "$defs", "definitions"]
        .into_iter()
        .filter_map(|keyword| node[keyword].as_object());
    let listed = ["anyOf", "oneOf", "allOf", "prefixItems"]
        .into_iter()
        .flat_map(|keyword| items(&node[keyword]));
    named
        .flat_map(|map| map.values())
        .chain(listed)
        .chain(node.get("items"))
}

/// Lists a schema and every schema inside it.
fn nodes(schema: &Value) -> Vec<&Value> {
    [schema]
        .into_iter()
        .chain(children(schema).flat_map(nodes))
        .collect()
}

fn depth(node: &Value) -> usize {
    usize::from(has_type(node, "object")) + children(node).map(depth).max().unwrap_or(0)
}
