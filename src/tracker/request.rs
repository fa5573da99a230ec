//! Sends a request to a tracker, with retries, limits on time and size, and error messages.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable as _};
use reqwest::{RequestBuilder, StatusCode, header};
use secrecy::{ExposeSecret as _, SecretString};
use serde_json::Value;

use super::{TrackerError, keywords::Service};
use crate::{net, redact::mask};

const TIME_LIMIT: Duration = Duration::from_secs(20);
const MAX_RESPONSE_BYTES: usize = 4 << 20;
const FIRST_PAUSE: Duration = Duration::from_millis(if cfg!(test) { 1 } else { 500 });
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

pub struct Response {
    pub status: StatusCode,
    /// Null when it is not JSON.
    pub json: Value,
    retry_after: Option<Duration>,
}

pub struct Failure {
    cause: Cause,
    reason: String,
    retry_after: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Unavailable,
    Denied,
    Missing,
    /// Refused for another reason, which the server's message gives.
    Refused,
    Malformed,
}

impl Response {
    /// Builds a failure that includes the server's message, if there is one.
    pub fn failure(&self, cause: Cause, message: Option<&str>) -> Failure {
        let message = message
            .map(|message| format!(": {:.300}", mask(message)))
            .unwrap_or_default();
        Failure {
            cause,
            reason: format!("it answered {}{message}", self.status),
            retry_after: self.retry_after,
        }
    }

    pub fn cause(&self) -> Cause {
        match self.status.as_u16() {
            401 | 403 => Cause::Denied,
            // A page that is not JSON comes from a wrong address.
            404 if !self.json.is_null() => Cause::Missing,
            408 | 429 | 500.. => Cause::Unavailable,
            _ => Cause::Malformed,
        }
    }
}

impl Failure {
    fn new(cause: Cause, reason: impl Into<String>) -> Self {
        Self {
            cause,
            reason: reason.into(),
            retry_after: None,
        }
    }

    pub fn is_missing(&self) -> bool {
        self.cause == Cause::Missing
    }

    pub fn into_error(self, tracker: Service, key: &str) -> TrackerError {
        let help = match self.cause {
            Cause::Unavailable => "review again when the tracker is available",
            Cause::Denied => "check that the tracker's key is valid and may read issues",
            Cause::Missing => {
                "check the link; a wrong key, or one that may not see the issue, gets the same response"
            }
            Cause::Refused => "show this message to the tracker's administrator",
            Cause::Malformed => "check the tracker's address: the response is not from its API",
        };
        TrackerError::Unreadable {
            tracker,
            key: key.to_owned(),
            reason: self.reason,
            help,
        }
    }
}

pub async fn send<T>(
    request: impl Fn() -> RequestBuilder,
    authorization: &SecretString,
    read: impl Fn(Response) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let mut authorization =
        header::HeaderValue::from_str(authorization.expose_secret()).map_err(|_| {
            Failure::new(
                Cause::Denied,
                "the key contains a character that cannot be sent",
            )
        })?;
    authorization.set_sensitive(true);
    let attempt =
        || async { read(receive(request().header(header::AUTHORIZATION, &authorization)).await?) };
    attempt
        .retry(
            ExponentialBuilder::new()
                .with_min_delay(FIRST_PAUSE)
                .with_max_times(2),
        )
        .when(|failure: &Failure| failure.cause == Cause::Unavailable)
        .adjust(|failure, pause| {
            pause
                .map(|pause| failure.retry_after.unwrap_or(pause))
                .filter(|pause| *pause <= LONGEST_PAUSE)
        })
        .await
}

async fn receive(request: RequestBuilder) -> Result<Response, Failure> {
    let unreachable = |error: reqwest::Error| {
        Failure::new(Cause::Unavailable, net::explain(&error.without_url()))
    };
    let response = request
        .header(header::ACCEPT, "application/json")
        .timeout(TIME_LIMIT)
        .send()
        .await
        .map_err(unreachable)?;
    let status = response.status();
    let retry_after = net::asked_wait(response.headers(), chrono::Utc::now());
    let too_large = || {
        Failure::new(
            Cause::Malformed,
            format!("its response is over {} MiB", MAX_RESPONSE_BYTES >> 20),
        )
    };
    let body = net::body(response, MAX_RESPONSE_BYTES)
        .await
        .map_err(unreachable)?
        .ok_or_else(too_large)?;
    Ok(Response {
        status,
        json: serde_json::from_slice(&body).unwrap_or_default(),
        retry_after,
    })
}

/// An issue's description, which must be text or null. Anything else gives `None`, so that it is not mistaken for an
/// issue with no criteria.
pub fn description(issue: &Value) -> Option<&str> {
    issue.get("description").and_then(|text| {
        if text.is_null() {
            Some("")
        } else {
            text.as_str()
        }
    })
}
