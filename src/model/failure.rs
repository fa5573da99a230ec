//! Classifies a failed request: which error it is, whether it was billed, and whether to retry.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;

use super::{
    ModelError, ModelId, budget::Charge, error::detail, exchange::MAX_ANSWER_MEGABYTES, rate_limit,
};
use crate::net::{explain, header};

const QUICKEST_ANSWER: Duration = Duration::from_secs(1);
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
    TOO_LARGE,
];
/// Providers also use this for a single request that exceeds a rate limit. Waiting does not help then.
const TOO_LARGE: &str = "request too large";
const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "credit balance is too low",
    "credit_balance_exhausted",
    "insufficient balance",
    "spend_limit",
    "usage_limit_exceeded",
    "api usage limits",
    "budget_exceeded",
    "exceeded_current_quota",
];
const RATE_LIMIT: &[&str] = &[
    "rate limit",
    "rate_limit",
    "ratelimit",
    "throttl",
    "too many requests",
    "resource_exhausted",
    "server busy",
];
const BAD_KEY: &[&str] = &["api_key_invalid", "api key not valid"];
const FILTERED: &[&str] = &["content_filter", "content management policy", "moderation"];
/// Groq, Ollama and llama.cpp answer with an error when the model writes a broken tool call or broken JSON.
const BAD_GENERATION: &[&str] = &[
    "tool_use_failed",
    "json_validate_failed",
    "error parsing tool call",
    "failed to parse tool call",
];

pub enum Failure {
    Status {
        status: StatusCode,
        headers: Box<HeaderMap>,
        body: String,
    },
    /// No connection was made.
    Unreachable(String),
    /// The connection was lost, or the reply is incomplete.
    Broken(String),
    /// The reply is not in this API's format, or the request could not be authenticated.
    Unrecognised(String),
    TooLarge,
    Timeout(Duration),
}

pub enum Retry {
    Never,
    /// Retry a few times.
    Soon,
    /// Retry a few times with longer waits, or with the wait that the server requested.
    Later(Option<Duration>),
    /// Retry until the time runs out.
    AfterRateLimit(Option<Duration>),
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
    /// Builds a failure from the `error` object in a reply with status 200.
    pub fn reported(error: &Value) -> Self {
        let status = ["code", "http_status"].into_iter().find_map(|name| {
            let digits = error[name].to_string();
            StatusCode::from_bytes(digits.trim_matches('"').as_bytes()).ok()
        });
        Self::Status {
            status: status.unwrap_or(StatusCode::BAD_GATEWAY),
            headers: Box::default(),
            body: serde_json::json!({ "error": error }).to_string(),
        }
    }

    /// Converts the failure to an error. `request` describes the request, such as "agent request".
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
            Self::Unrecognised(cause) => {
                return ModelError::Rejected {
                    model,
                    request,
                    detail: detail(cause),
                };
            }
            Self::TooLarge => {
                return ModelError::TooLarge {
                    model,
                    megabytes: MAX_ANSWER_MEGABYTES,
                };
            }
            Self::Timeout(limit) => {
                return ModelError::Timeout {
                    model,
                    limit: format!("{limit:.0?}"),
                };
            }
        };
        let detail = detail(&format!("HTTP {status} {}", explanation(body)));
        let is_rate_limit = match status {
            429 => true,
            400 | 403 | 500.. => self.mentions(RATE_LIMIT) && !self.mentions(OVERFLOW),
            _ => false,
        };
        match status {
            400 | 403 if self.mentions(FILTERED) => ModelError::Declined { model, detail },
            _ if status == 401 || self.mentions(BAD_KEY) => {
                ModelError::KeyRefused { model, detail }
            }
            _ if status == 402 || self.mentions(NO_CREDIT) => ModelError::Quota { model, detail },
            _ if status == 413 || self.mentions(&[TOO_LARGE]) => {
                ModelError::Overflow { model, detail }
            }
            _ if is_rate_limit && rate_limit::is_daily(body) => ModelError::Quota { model, detail },
            _ if is_rate_limit => ModelError::RateLimited { model, detail },
            403 => ModelError::KeyRefused { model, detail },
            400 | 422 | 500 | 502 if self.mentions(OVERFLOW) => {
                ModelError::Overflow { model, detail }
            }
            408 | 409 | 500.. => ModelError::Unavailable { model, detail },
            _ => ModelError::Rejected {
                model,
                request,
                detail,
            },
        }
    }

    /// Returns whether the server rejected the model's own output as invalid.
    pub fn is_bad_generation(&self) -> bool {
        self.mentions(BAD_GENERATION)
    }

    /// Returns what the provider may have billed.
    ///
    /// A gateway error or a lost connection can hide a finished answer. But repeated 502s that each arrive within a
    /// second mean that the gateway cannot reach the model.
    pub fn charge(&self, error: &ModelError, took: Duration, is_repeated: bool) -> Charge {
        match (self, error) {
            (Self::Timeout(_) | Self::TooLarge, _) => Charge::Unfinished,
            (Self::Broken(_), _) => Charge::Lost,
            _ if self.is_bad_generation() => Charge::Lost,
            (Self::Status { status, .. }, ModelError::Unavailable { .. }) => {
                match status.as_u16() {
                    502 if is_repeated && took < QUICKEST_ANSWER => Charge::Nothing,
                    408 | 504 | 524 if is_repeated => Charge::Unfinished,
                    408 | 502 | 504 | 520 | 524 => Charge::Lost,
                    _ => Charge::Nothing,
                }
            }
            _ => Charge::Nothing,
        }
    }

    pub fn retry(&self, error: &ModelError, now: DateTime<Utc>) -> Retry {
        let is_rate_limit = matches!(error, ModelError::RateLimited { .. });
        let is_temporary = is_rate_limit
            || matches!(
                error,
                ModelError::Unavailable { .. } | ModelError::Unreachable { .. }
            );
        let Self::Status {
            status,
            headers,
            body,
        } = self
        else {
            return if is_temporary {
                Retry::Soon
            } else {
                Retry::Never
            };
        };
        let advice = header(headers, "x-should-retry").and_then(|advice| advice.parse().ok());
        match rate_limit::asked_wait(headers, body, now) {
            _ if !advice.unwrap_or(is_temporary) => Retry::Never,
            wait if is_rate_limit => Retry::AfterRateLimit(wait),
            None if status.as_u16() != 529 => Retry::Soon,
            wait => Retry::Later(wait),
        }
    }

    /// Returns whether the error body contains one of the phrases.
    ///
    /// Only the start is searched. A server may echo the prompt, and text in the change must not affect the result.
    pub fn mentions(&self, phrases: &[&str]) -> bool {
        let Self::Status { body, .. } = self else {
            return false;
        };
        let start = body[..body.floor_char_boundary(1000)].to_lowercase();
        phrases.iter().any(|phrase| start.contains(phrase))
    }
}

/// Extracts the message from a provider's error body. Falls back to the whole body.
fn explanation(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let places = [
        "/error/message",
        "/0/error/message",
        "/message",
        "/Message",
        "/error",
        "/detail",
    ];
    places
        .iter()
        .find_map(|place| json.pointer(place)?.as_str())
        .unwrap_or(body)
        .into()
}
