//! Reads how long to wait from a provider's rate limit response.

use std::{sync::LazyLock, time::Duration};

use chrono::{DateTime, Utc};
use regex::Regex;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::{
    net::{self, header},
    text::pattern,
};

/// Returns the requested wait, from `Retry-After`, Google's `retryDelay`, the message or a limit's reset time.
pub fn asked_wait(headers: &HeaderMap, body: &str, now: DateTime<Utc>) -> Option<Duration> {
    let retry_delay = || {
        google_details(body)
            .iter()
            .find_map(|it| duration(it["retryDelay"].as_str()?))
    };
    net::asked_wait(headers, now)
        .or_else(retry_delay)
        .or_else(|| wait_in_message(body))
        .or_else(|| reset_wait(headers, now))
}

/// Returns whether the limit is a daily quota, or zero. Google suggests a short wait even for these.
pub fn is_daily(body: &str) -> bool {
    let is_daily_quota = |detail: &Value| detail["violations"].to_string().contains("PerDay");
    google_details(body).iter().any(is_daily_quota)
        || body.contains(", limit: 0")
        || body.contains("per day") && wait_in_message(body).is_none()
}

fn google_details(body: &str) -> Vec<Value> {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let details = json
        .pointer("/error/details")
        .or(json.pointer("/0/error/details"));
    details
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default()
}

/// Reads "try again in 1m26.4s" and "retry after 60 seconds".
fn wait_in_message(body: &str) -> Option<Duration> {
    static SENTENCE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)(?:try again|retry) (?:in|after) ((?:[0-9]+(?:\.[0-9]+)? ?[a-z]+)+)")
    });
    duration(&SENTENCE.captures(body)?[1])
}

/// Returns the time until every exhausted limit is reset. The headers come in pairs, such as
/// `x-ratelimit-remaining-tokens` and `x-ratelimit-reset-tokens`.
fn reset_wait(headers: &HeaderMap, now: DateTime<Utc>) -> Option<Duration> {
    let used_up = headers.keys().map(|name| name.as_str()).filter(|name| {
        name.contains("ratelimit")
            && name.contains("remaining")
            && header(headers, name) == Some("0")
    });
    let resets = used_up.filter_map(|name| header(headers, &name.replace("remaining", "reset")));
    resets
        .filter_map(|reset| duration(reset).or_else(|| (date(reset)? - now).to_std().ok()))
        .max()
}

/// Reads a time with units, or a number of seconds that is too small to be a date.
fn duration(text: &str) -> Option<Duration> {
    match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds)
            .ok()
            .filter(|_| seconds < 1e9),
        Err(_) => humantime::parse_duration(text).ok(),
    }
}

/// Reads RFC 3339, or seconds or milliseconds since 1970.
fn date(text: &str) -> Option<DateTime<Utc>> {
    match text.parse::<i64>() {
        Ok(millis @ 1_000_000_000_000..) => DateTime::from_timestamp_millis(millis),
        Ok(seconds) => DateTime::from_timestamp_secs(seconds),
        Err(_) => text.parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const NOW: &str = "2026-01-01T00:00:00Z";

    fn millis(headers: &[(&'static str, &str)], body: &str) -> Option<u128> {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        Some(asked_wait(&headers.collect(), body, NOW.parse().unwrap())?.as_millis())
    }

    #[rstest]
    #[case(
        r#"{"error": {"details": [{}, {"retryDelay": "45.5s"}]}}"#,
        Some(45_500)
    )]
    #[case(r#"[{"error": {"details": [{"retryDelay": "3s"}]}}]"#, Some(3000))]
    #[case("Please try again in 1m26.4s. Need more?", Some(86_400))]
    #[case("Please try again in 20ms.", Some(20))]
    #[case("Please retry after 60 seconds. Or ask for more.", Some(60_000))]
    #[case("Please try again in 99999999999999999999999s.", None)]
    #[case("Please try again later.", None)]
    fn a_wait_is_read_from_the_body(#[case] body: &str, #[case] wait: Option<u128>) {
        assert_eq!(millis(&[], body), wait);
    }

    #[rstest]
    #[case(
        "x-ratelimit-remaining-tokens",
        "x-ratelimit-reset-tokens",
        "1m0.5s",
        60_500
    )]
    #[case(
        "x-ratelimit-remaining-tokens-minute",
        "x-ratelimit-reset-tokens-minute",
        "11.5",
        11_500
    )]
    #[case(
        "anthropic-ratelimit-tokens-remaining",
        "anthropic-ratelimit-tokens-reset",
        "2026-01-01T00:00:09Z",
        9000
    )]
    #[case("x-ratelimit-remaining", "x-ratelimit-reset", "1767225607000", 7000)]
    #[case("x-ratelimit-remaining", "x-ratelimit-reset", "1767225607", 7000)]
    fn a_reset_counts_only_for_a_limit_that_is_used_up(
        #[case] remaining: &'static str,
        #[case] reset: &'static str,
        #[case] value: &str,
        #[case] wait: u128,
    ) {
        assert_eq!(millis(&[(remaining, "0"), (reset, value)], ""), Some(wait));
        assert_eq!(millis(&[(remaining, "12"), (reset, value)], ""), None);
    }
}
