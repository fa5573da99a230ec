//! Works out from a rejected request which feature the server does not support.

use super::{
    ModelError, Provider,
    api::{REASONING_FIELDS, Target},
    capabilities::{Api, Caching, EffortField, Quirk, ResultMark},
    exchange::Request,
    failure::Failure,
};
use crate::record::Stage;

const TOOLS: &[&str] = &[
    "tools",
    "tool use",
    "tool_choice",
    "tool choice",
    "tool call",
    "function call",
];
const SCHEMA: &[&str] = &[
    "response_format",
    "response format",
    "text.format",
    "schema",
    "output_config",
    "output_format",
    "output format",
    "structured output",
    "structured_output",
    "grammar",
    "json mode",
    "mime type",
];
const EFFORT: &[&str] = &["effort", "think"];
const CACHE_FIELDS: &[&str] = &["prompt_cache", "cache_control"];
const LIMIT_FIELDS: &[&str] = &[
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "maximum tokens",
];
const OVER_LIMIT: &[&str] = &[
    "too large",
    "maximum allowed",
    "valid range",
    "model limit",
    "less than or equal",
];
const SHORTEST_LIMIT: u32 = 2000;

/// Returns the quirk that explains a rejected request. `schema` is the digest of the request's schema.
///
/// If several quirks match, returns the one that disables the least.
pub fn quirk(
    failure: &Failure,
    error: &ModelError,
    target: &Target<'_>,
    request: &Request<'_>,
    schema: &str,
) -> Option<Quirk> {
    use ModelError::{KeyRefused, Rejected, Unavailable};
    let status = match (failure, error) {
        (
            Failure::Status { status, .. },
            Rejected { .. } | Unavailable { .. } | KeyRefused { .. },
        ) => status.as_u16(),
        _ => return None,
    };
    let capabilities = target.capabilities;
    let is_refusal = match status {
        400 | 404 | 422 | 501 => true,
        // Local servers refuse with 500, but most 500s are outages.
        500 => failure.mentions(&[
            "not support",
            "unsupported",
            "requires",
            "invalid",
            "cannot",
        ]),
        403 => failure.mentions(&["structured_output"]),
        _ => false,
    };
    let is_about = |phrases: &[&str]| is_refusal && failure.mentions(phrases);
    let has_tools = !request.tools.is_empty();
    let has_schema = request.schema.is_some();
    let has_effort = capabilities.effort != EffortField::Absent;
    // The operator's base URL may support only chat completions.
    let lacks_api = match (capabilities.api, target.id.provider) {
        (Api::Ollama, provider) => {
            provider != Provider::Ollama && matches!(status, 401 | 403..=405)
        }
        (Api::Responses, Provider::Azure) => matches!(status, 404 | 405),
        _ => false,
    };
    let shorter = target.answer_tokens / 2;
    let signs = [
        (Quirk::OnlyChat, lacks_api),
        (
            Quirk::NeedsResponses,
            capabilities.api == Api::Chat && is_about(&["/v1/responses"]),
        ),
        (
            Quirk::AnswerLimit(shorter),
            shorter >= SHORTEST_LIMIT && is_about(LIMIT_FIELDS) && is_about(OVER_LIMIT),
        ),
        (
            Quirk::MaxCompletionTokens,
            capabilities.api == Api::Chat
                && capabilities.limit_field == "max_tokens"
                && is_about(&["max_completion_tokens"]),
        ),
        (
            Quirk::NoMarkOnResultText,
            capabilities.result_mark == ResultMark::Text && is_about(&["tool_result.content"]),
        ),
        (
            Quirk::NoCacheFields,
            capabilities.caching != Caching::Automatic && is_about(CACHE_FIELDS),
        ),
        (
            Quirk::NoReasoningEcho,
            capabilities.api == Api::Chat
                && capabilities.echoes_reasoning
                && !request.turns.is_empty()
                && is_about(&REASONING_FIELDS),
        ),
        (
            Quirk::NoEffort,
            has_effort && target.effort.is_some() && is_about(EFFORT),
        ),
        (
            Quirk::NoEffort,
            has_effort && capabilities.api == Api::Responses && is_about(&["encrypted content"]),
        ),
        (
            Quirk::NoSchemaWithTools,
            has_schema && has_tools && is_about(TOOLS),
        ),
        (
            Quirk::NoSchema(schema.into()),
            has_schema && is_about(SCHEMA),
        ),
        (Quirk::NoTools, has_tools && is_about(TOOLS)),
    ];
    signs
        .into_iter()
        .find_map(|(quirk, is_seen)| is_seen.then_some(quirk))
}

/// Returns a note for the review about what a quirk disabled, if users need to know.
pub fn user_note(quirk: &Quirk, target: &Target<'_>, stage: Stage) -> Option<String> {
    let model = target.id;
    Some(match quirk {
        Quirk::NoTools => {
            format!("{model} does not take tools, so it read only what it was shown.")
        }
        Quirk::NoSchema(_) => {
            format!(
                "{model} refused the {stage} schema as structured output, so it was written in the prompt."
            )
        }
        Quirk::NoSchemaWithTools => {
            format!(
                "{model} refused a schema together with tools, so the schema was written in the prompt."
            )
        }
        Quirk::NoCacheFields => {
            format!("{model} refused the fields for prompt caching, so they were left out.")
        }
        Quirk::AnswerLimit(_) => {
            format!("{model} refused the answer's length limit, so a lower one was used.")
        }
        Quirk::OnlyChat if target.capabilities.api == Api::Ollama => format!(
            "{model} is served by Ollama, but its own API cannot be reached, so the window could not be set. \
             Set OLLAMA_CONTEXT_LENGTH on the server."
        ),
        // `send` adds the note about reasoning effort, because a model may also lack it without a quirk.
        Quirk::NoEffort
        | Quirk::NoMarkOnResultText
        | Quirk::NoReasoningEcho
        | Quirk::MaxCompletionTokens
        | Quirk::NeedsResponses
        | Quirk::OnlyChat
        | Quirk::IsOllama => {
            return None;
        }
    })
}
