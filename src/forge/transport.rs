//! HTTP handling that all forges share: time limits, retries, paging and error messages.

use std::time::Duration;

use bytes::Bytes;
use chrono::Utc;
use http::{HeaderMap, Method, StatusCode};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::{ForgeError, Result};
use crate::{net, redact::mask};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const PAUSES: [Duration; 3] = [
    Duration::from_millis(200),
    Duration::from_millis(600),
    Duration::from_millis(1800),
];
/// The longest wait before a retry. If a rate limit lasts longer, the request fails.
const LONGEST_PAUSE: Duration = Duration::from_secs(90);
pub const MAX_PAGES: u32 = 300;
const MAX_EXPLANATION_CHARS: usize = 400;
pub const PAGE_SIZE: u32 = 100;
/// Phrases in rate limit errors that may not say how long to wait. GitHub sends them with 403 or 422, and advises
/// waiting a minute.
const RATE_LIMIT_PHRASES: [&str; 4] = [
    "secondary rate limit",
    "submitted too quickly",
    "; abuse",
    "requested too many times",
];
/// Phrases in GitLab's 409 response when another request has locked the resource.
const LOCK_PHRASES: [&str; 2] = ["is in progress", "Resource lock"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Reads,
    Writes,
}

impl Effect {
    pub fn of(method: &Method) -> Self {
        match *method {
            Method::GET => Self::Reads,
            _ => Self::Writes,
        }
    }
}

#[derive(Debug)]
pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// Sends a request, with retries. `action` completes "cannot …".
pub async fn exchange<F>(
    action: &str,
    url: &Url,
    effect: Effect,
    send: impl Fn() -> F,
) -> Result<Response>
where
    F: Future<Output = std::result::Result<Response, String>>,
{
    let mut pauses = PAUSES.into_iter();
    loop {
        let timed_out = |_| Err(format!("no answer in {} seconds", TIME_LIMIT.as_secs()));
        let outcome = tokio::time::timeout(TIME_LIMIT, send())
            .await
            .unwrap_or_else(timed_out);
        let Some(pause) = pauses
            .next()
            .and_then(|usual| pause_before_retry(outcome.as_ref().ok(), effect, usual))
        else {
            return outcome.map_err(|cause| {
                ForgeError::Unavailable(format!(
                    "cannot {action}: cannot reach {}: {cause}\n\
                     help: check the address, HTTPS_PROXY and FS_REVIEW_CA_FILE, then run again",
                    url.origin().ascii_serialization()
                ))
            });
        };
        tracing::debug!("trying again in {pause:?} to {action}");
        tokio::time::sleep(pause).await;
    }
}

fn pause_before_retry(
    response: Option<&Response>,
    effect: Effect,
    usual: Duration,
) -> Option<Duration> {
    let transient = response.is_none_or(Response::is_transient);
    let retry = response.is_some_and(Response::is_limited_or_locked)
        || (transient && effect == Effect::Reads);
    let pause = response
        .and_then(Response::requested_pause)
        .unwrap_or(usual);
    (retry && pause <= LONGEST_PAUSE).then_some(pause)
}

/// Reads pages until the last one, or until a page ends with an item that is not `wanted`.
///
/// Pages are requested by number. An address in a `Link` header is never followed, so the token goes to no other host.
pub async fn pages<T: DeserializeOwned, F: Future<Output = Result<Response>>>(
    action: &str,
    wanted: impl Fn(&T) -> bool,
    fetch: impl Fn(u32) -> F,
) -> Result<Vec<T>> {
    let mut items = Vec::new();
    for page in 1..=MAX_PAGES {
        let response = fetch(page).await?;
        let before = items.len();
        items.extend(response.json::<Vec<T>>(action)?);
        // The total may count items that the token cannot see, so an empty page ends the list too.
        let lacks_items = items.len() > before && response.total() > Some(items.len());
        let has_more = response.has_next_page() || lacks_items;
        if !has_more || items.last().is_some_and(|last| !wanted(last)) {
            items.retain(wanted);
            return Ok(items);
        }
    }
    Err(too_many_pages(action))
}

pub fn too_many_pages(action: &str) -> ForgeError {
    ForgeError::Malformed(format!(
        "cannot {action}: the list has too many pages\nhelp: check any proxy in front of the API"
    ))
}

impl Response {
    /// Sends a request once, and reads the whole response.
    pub async fn receive(request: reqwest::RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        Ok(Self {
            status: response.status(),
            headers: response.headers().clone(),
            body: response.bytes().await?,
        })
    }

    pub fn json<T: DeserializeOwned>(&self, action: &str) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| unreadable(action, &error))
    }

    /// Turns an unsuccessful response into an error. `help` gives the next step for 401, 403, 404 and 410.
    pub fn accept(
        self,
        action: &str,
        forge: &str,
        help: impl FnOnce(&Self) -> String,
    ) -> Result<Self> {
        if self.status.is_success() {
            // A gateway's sign-in page can have status 200, and must not count as a successful write.
            let is_html = self
                .header("content-type")
                .is_some_and(|kind| kind.starts_with("text/html"));
            let is_page = is_html && self.body.trim_ascii_start().starts_with(b"<");
            return if is_page {
                Err(unreadable(action, &"it is a web page"))
            } else {
                Ok(self)
            };
        }
        let (kind, help): (fn(String) -> ForgeError, String) = match self.status.as_u16() {
            _ if self.is_limited_or_locked() => (
                ForgeError::Unavailable,
                "run again when the rate limit or the lock has passed".into(),
            ),
            _ if self.is_transient() => (
                ForgeError::Unavailable,
                "run again when the server has recovered".into(),
            ),
            300..=399 => (
                ForgeError::Malformed,
                "it redirects to another host: give the API's final address".into(),
            ),
            401 | 403 => (ForgeError::Denied, help(&self)),
            404 | 410 => (ForgeError::NotFound, help(&self)),
            _ => (
                ForgeError::Refused,
                "fix the problem that the server reports, then run again".into(),
            ),
        };
        Err(kind(format!(
            "cannot {action}: {forge} answered {}{}\nhelp: {help}",
            self.status,
            self.explanation()
        )))
    }

    /// The server's error message on one line, after a colon. Empty if there is none, as for an HTML page.
    pub fn explanation(&self) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let errors = body["errors"].as_array().into_iter().flatten();
        let details = errors.map(|error| {
            error
                .get("message")
                .or_else(|| error.get("code"))
                .unwrap_or(error)
        });
        let text = [&body["message"], &body["error"], &body["error_description"]]
            .into_iter()
            .chain(details)
            .filter(|part| !part.is_null())
            .map(|part| {
                part.as_str()
                    .map_or_else(|| part.to_string(), str::to_owned)
            })
            .join("; ");
        if text.is_empty() {
            text
        } else {
            format!(": {}", one_line(&text))
        }
    }

    fn header(&self, name: &str) -> Option<&str> {
        net::header(&self.headers, name)
    }

    /// The length of the whole list. For some of Gitea's lists, nothing else mentions_any that there are more pages.
    fn total(&self) -> Option<usize> {
        self.header("x-total-count")?.parse().ok()
    }

    fn has_next_page(&self) -> bool {
        self.header("x-next-page")
            .is_some_and(|page| !page.is_empty())
            || self
                .header("link")
                .is_some_and(|links| links.contains(r#"rel="next""#))
    }

    fn is_transient(&self) -> bool {
        self.status.is_server_error() || self.status == StatusCode::REQUEST_TIMEOUT
    }

    /// Whether a rate limit or a lock stopped the request. It was not applied, so even a write can be sent again.
    fn is_limited_or_locked(&self) -> bool {
        match self.status {
            StatusCode::TOO_MANY_REQUESTS => true,
            StatusCode::FORBIDDEN => self.requested_pause().is_some(),
            StatusCode::UNPROCESSABLE_ENTITY => self.mentions_any(&RATE_LIMIT_PHRASES),
            StatusCode::CONFLICT => self.mentions_any(&LOCK_PHRASES),
            _ => false,
        }
    }

    fn mentions_any(&self, phrases: &[&str]) -> bool {
        let explanation = self.explanation();
        phrases.iter().any(|phrase| explanation.contains(phrase))
    }

    fn requested_pause(&self) -> Option<Duration> {
        let number = |name| self.header(name)?.parse::<u64>().ok();
        let until_reset = || {
            let reset = number("x-ratelimit-reset")
                .filter(|_| number("x-ratelimit-remaining") == Some(0))?;
            Some(
                reset
                    .saturating_sub(Utc::now().timestamp().unsigned_abs())
                    .saturating_add(1),
            )
        };
        let unspecified = || self.mentions_any(&RATE_LIMIT_PHRASES).then_some(60);
        net::asked_wait(&self.headers, Utc::now())
            .or_else(|| until_reset().or_else(unspecified).map(Duration::from_secs))
    }
}

/// Puts text on one line of bounded length. Secrets are masked first, so that the cut cannot split a token.
pub fn one_line(text: &str) -> String {
    let text = mask(text);
    let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
    words
        .filter(|word| !word.is_empty())
        .join(" ")
        .chars()
        .take(MAX_EXPLANATION_CHARS)
        .collect()
}

pub fn unreadable(action: &str, cause: &dyn std::fmt::Display) -> ForgeError {
    ForgeError::Malformed(format!(
        "cannot {action}: unexpected response from the API: {}\n\
         help: check that GITHUB_API_URL, CI_API_V4_URL or GITEA_HOST points to the API, and not to a sign-in page",
        one_line(&cause.to_string())
    ))
}

pub fn bad_request(action: &str, cause: &dyn std::fmt::Display) -> ForgeError {
    ForgeError::Malformed(format!(
        "cannot {action}: {cause}\nhelp: check the forge's address and the project's name"
    ))
}

/// Escapes text for use as one path segment or one query value.
pub fn escaped(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Escapes a branch name for a URL's path, and keeps its slashes.
pub fn path_of(branch: &str) -> String {
    branch.split('/').map(escaped).join("/")
}

/// Turns `NotFound` into `None`.
pub fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(ForgeError::NotFound(_)) => Ok(None),
        other => other.map(Some),
    }
}

/// Turns any error except `Unavailable` into `None`, for a step that is not required.
pub fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(outage @ ForgeError::Unavailable(_)) => Err(outage),
        Err(error) => {
            tracing::debug!("{error}");
            Ok(None)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const USUAL: Duration = Duration::from_millis(5);

    fn response(status: u16, headers: &[(&'static str, &str)], body: &str) -> Response {
        Response {
            status: StatusCode::from_u16(status).unwrap(),
            headers: headers
                .iter()
                .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
                .collect(),
            body: body.to_owned().into(),
        }
    }

    #[test]
    fn a_write_is_sent_again_only_after_a_rate_limit() {
        let pause =
            |response: Option<&Response>| pause_before_retry(response, Effect::Writes, USUAL);
        assert_eq!(pause(None), None);
        assert_eq!(
            pause(Some(&response(502, &[("retry-after", "1")], ""))),
            None
        );
        assert_eq!(pause(Some(&response(403, &[], ""))), None);
        assert_eq!(pause(Some(&response(429, &[], ""))), Some(USUAL));
        assert_eq!(
            pause(Some(&response(403, &[("retry-after", "7")], ""))),
            Some(Duration::from_secs(7))
        );
    }

    #[test]
    fn a_rate_limit_or_a_lock_is_retried_whatever_its_status() {
        let pause = |status, body: &str| {
            pause_before_retry(Some(&response(status, &[], body)), Effect::Writes, USUAL)
        };
        let invalid =
            |error: &str| format!(r#"{{"message": "Validation Failed", "errors": [{error}]}}"#);
        let minute = Some(Duration::from_secs(60));
        assert_eq!(
            pause(422, &invalid(r#""was submitted too quickly""#)),
            minute
        );
        assert_eq!(pause(422, &invalid(r#"{"code": "abuse"}"#)), minute);
        assert_eq!(
            pause(422, &invalid(r#""src/abuse.py is not in the diff""#)),
            None
        );
        assert_eq!(
            pause(
                409,
                r#"{"message": "Another update to this commit status is in progress"}"#
            ),
            Some(USUAL)
        );
        assert_eq!(
            pause(
                409,
                r#"{"message": "SHA does not match HEAD of source branch"}"#
            ),
            None
        );
    }

    #[test]
    fn a_read_is_sent_again_unless_the_wait_is_long() {
        let pause =
            |response: Option<&Response>| pause_before_retry(response, Effect::Reads, USUAL);
        assert_eq!(pause(None), Some(USUAL));
        assert_eq!(pause(Some(&response(503, &[], ""))), Some(USUAL));
        assert_eq!(pause(Some(&response(404, &[], ""))), None);
        let spent = [
            ("x-ratelimit-remaining", "0"),
            ("x-ratelimit-reset", "99999999999"),
        ];
        assert_eq!(pause(Some(&response(403, &spent, ""))), None);
    }

    #[test]
    fn an_error_includes_the_servers_message_on_one_line() {
        let body =
            r#"{"message": "Validation\nFailed", "errors": ["no such line", {"code": "invalid"}]}"#;
        let error = response(422, &[], body)
            .accept("post", "GitHub", |_| String::new())
            .unwrap_err();
        assert!(matches!(error, ForgeError::Refused(_)));
        assert!(
            error
                .to_string()
                .contains(": Validation Failed; no such line; invalid\nhelp: "),
            "{error}"
        );
    }

    #[tokio::test]
    async fn paging_goes_past_a_short_page_and_stops_at_an_unwanted_item() {
        let fetch = |page: u32| async move {
            Ok(response(200, &[("x-next-page", "9")], &format!("[{page}]")))
        };
        assert_eq!(
            pages("list", |item: &u32| *item < 4, fetch).await.unwrap(),
            [1, 2, 3]
        );
        assert!(matches!(
            pages("list", |_: &u32| true, fetch).await,
            Err(ForgeError::Malformed(_))
        ));
    }
}
