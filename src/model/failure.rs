//! What a failed request means: wait, adapt or give up.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;

use super::{
    ModelError, ModelId, Provider,
    error::detail,
    exchange::{Quirk, Request},
};
use crate::net::{asked_wait, explain, header};

const OVERFLOW: &[&str] = &[
    "prompt is too long",
    "input is too long",
    "context window",
    "context length",
    "context_length_exceeded",
    "context size",
    "context limit",
    "input token count",
    "too many input tokens",
    "request too large",
];
const NO_CREDIT: &[&str] = &["insufficient_quota", "credit balance is too low"];
const BAD_KEY: &[&str] = &["api_key_invalid", "api key not valid"];
const FILTERED: &[&str] = &["content_filter", "content management policy", "moderation"];
const ABOUT_TOOLS: &[&str] = &[
    "tools",
    "tool use",
    "tool_choice",
    "tool choice",
    "tool call",
    "function call",
];
const ABOUT_SCHEMA: &[&str] = &[
    "response_format",
    "json_schema",
    "output_config",
    "structured output",
    "output format",
];

pub enum Failure {
    Status {
        status: StatusCode,
        headers: Box<HeaderMap>,
        body: String,
    },
    /// No connection was made.
    Unreachable(String),
    /// The connection broke, or a success held an error.
    Broken(String),
    /// The reply is not this API's at all.
    Foreign(String),
    TooLarge,
    Timeout(Duration),
}

pub enum Retry {
    Never,
    Soon,
    /// The server is busy, and may have said for how long.
    Later(Option<Duration>),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let unreachable = error.is_connect() || error.is_builder();
        let cause = explain(&error.without_url());
        if unreachable {
            Self::Unreachable(cause)
        } else {
            Self::Broken(cause)
        }
    }
}

impl Failure {
    /// `request` says which one it was, such as "agent request".
    pub fn error(&self, id: &ModelId, origin: String, request: String) -> ModelError {
        let model = id.to_string();
        let (status, body) = match self {
            Self::Status { status, body, .. } => (status.as_u16(), body),
            Self::Unreachable(cause) => {
                return ModelError::Unreachable {
                    model,
                    origin,
                    detail: detail(cause),
                };
            }
            Self::Broken(cause) => {
                return ModelError::Unavailable {
                    model,
                    detail: detail(cause),
                };
            }
            Self::Foreign(cause) => {
                return ModelError::Rejected {
                    model,
                    request,
                    detail: detail(cause),
                };
            }
            Self::TooLarge => {
                return ModelError::TooLarge {
                    model,
                    megabytes: super::exchange::MAX_ANSWER_MEGABYTES,
                };
            }
            Self::Timeout(limit) => {
                return ModelError::Timeout {
                    model,
                    limit: humantime::format_duration(*limit).to_string(),
                };
            }
        };
        let detail = detail(&format!("HTTP {status} {}", explanation(body)));
        match status {
            400 | 403 if self.mentions(FILTERED) => ModelError::Declined { model, detail },
            _ if status == 401 || status == 403 || self.mentions(BAD_KEY) => {
                ModelError::KeyRefused { model, detail }
            }
            _ if status == 402 || self.mentions(NO_CREDIT) => ModelError::Quota { model, detail },
            413 => ModelError::Overflow { model, detail },
            400 | 422 | 429 | 500 if self.mentions(OVERFLOW) => {
                ModelError::Overflow { model, detail }
            }
            408 | 409 | 429 | 500.. => ModelError::Unavailable { model, detail },
            _ => ModelError::Rejected {
                model,
                request,
                detail,
            },
        }
    }

    pub fn retry(&self, error: &ModelError, now: DateTime<Utc>) -> Retry {
        let passing = matches!(
            error,
            ModelError::Unavailable { .. } | ModelError::Unreachable { .. }
        );
        let Self::Status {
            status, headers, ..
        } = self
        else {
            return if passing { Retry::Soon } else { Retry::Never };
        };
        let advice = header(headers, "x-should-retry").and_then(|advice| advice.parse().ok());
        match (advice.unwrap_or(passing), asked_wait(headers, now)) {
            (false, _) => Retry::Never,
            (true, None) if !matches!(status.as_u16(), 429 | 529) => Retry::Soon,
            (true, wait) => Retry::Later(wait),
        }
    }

    /// The changes to the request that the server's words point to, the least costly first.
    pub fn quirks(&self, provider: Provider, request: &Request<'_>) -> Vec<Quirk> {
        if !matches!(self, Self::Status { status, .. } if matches!(status.as_u16(), 400 | 404 | 422 | 500 | 501))
        {
            return Vec::new();
        }
        let chat = matches!(
            provider,
            Provider::OpenAi | Provider::Azure | Provider::Compatible
        );
        let cloud = matches!(provider, Provider::Bedrock | Provider::Vertex);
        let signs = [
            (Quirk::Responses, chat && self.mentions(&["/v1/responses"])),
            (
                Quirk::NewLimitName,
                provider == Provider::Compatible && self.mentions(&["max_completion_tokens"]),
            ),
            (
                Quirk::OldVersion,
                cloud && self.mentions(&["anthropic_version", "api version"]),
            ),
            (
                Quirk::NoTools,
                !request.tools.is_empty() && self.mentions(ABOUT_TOOLS),
            ),
            (
                Quirk::NoSchema,
                request.schema.is_some() && self.mentions(ABOUT_SCHEMA),
            ),
        ];
        signs
            .into_iter()
            .filter_map(|(quirk, seen)| seen.then_some(quirk))
            .collect()
    }

    /// Only the start is read: a server that echoes the prompt must not let the change steer us.
    fn mentions(&self, phrases: &[&str]) -> bool {
        let Self::Status { body, .. } = self else {
            return false;
        };
        let start = body[..body.floor_char_boundary(1000)].to_lowercase();
        phrases.iter().any(|phrase| start.contains(phrase))
    }
}

/// The message inside any provider's error body, else the body.
pub fn explanation(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let places = [
        "/error/message",
        "/0/error/message",
        "/message",
        "/error",
        "/detail",
    ];
    places
        .iter()
        .find_map(|place| json.pointer(place)?.as_str())
        .unwrap_or(body)
        .into()
}
