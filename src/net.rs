//! The shared HTTP client, so that a proxy or a private CA applies to every connection.

use std::{fs, path::Path, time::Duration};

use bstr::ByteSlice;
use chrono::{DateTime, Utc};
use reqwest::{Certificate, Client, Response, header::HeaderMap, redirect::Policy};

const MAX_REDIRECTS: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum NetError {
    #[error(
        "cannot use the certificates in {file}: {reason}\nhelp: FS_REVIEW_CA_FILE must name a PEM file"
    )]
    Certificates { file: String, reason: String },
    #[error(
        "cannot set up HTTPS: {0}\nhelp: install the system's CA certificates, and check HTTPS_PROXY"
    )]
    Setup(String),
}

/// Builds the client. It uses `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. Callers set their own time limits.
pub fn client(ca_file: Option<&Path>) -> Result<Client, NetError> {
    let mut builder = Client::builder()
        .user_agent(concat!("fs-review/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(15))
        .redirect(same_origin_only());
    if let Some(file) = ca_file {
        let unusable = |reason: String| NetError::Certificates {
            file: file.display().to_string(),
            reason,
        };
        let pem = fs::read(file)
            .map_err(|error| unusable(error.to_string()))?
            .replace("\u{feff}", "");
        let certificates =
            Certificate::from_pem_bundle(&pem).map_err(|error| unusable(explain(&error)))?;
        if certificates.is_empty() {
            return Err(unusable("the file contains no certificate".into()));
        }
        builder = builder.tls_certs_merge(certificates);
    }
    builder
        .build()
        .map_err(|error| NetError::Setup(explain(&error)))
}

/// Follows redirects only within the same origin. reqwest does not strip the custom headers that carry keys.
fn same_origin_only() -> Policy {
    Policy::custom(|attempt| {
        let same_origin = attempt
            .previous()
            .first()
            .is_some_and(|first| first.origin() == attempt.url().origin());
        if same_origin && attempt.previous().len() <= MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    })
}

/// Returns an error's innermost cause, which says what happened, such as "Connection refused".
pub fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .unwrap_or(error)
        .to_string()
}

/// Reads a response's body. Stops and returns `None` once it is longer than `limit`.
pub async fn body(mut response: Response, limit: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if bytes.len() + chunk.len() > limit {
            return Ok(None);
        }
        bytes.extend(chunk);
    }
    Ok(Some(bytes))
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

/// Returns how long the server asks us to wait, from `Retry-After` in seconds or as a date, or from `Retry-After-Ms`.
pub fn asked_wait(headers: &HeaderMap, now: DateTime<Utc>) -> Option<Duration> {
    let number = |name, per_second: f64| {
        Duration::try_from_secs_f64(header(headers, name)?.parse::<f64>().ok()? / per_second).ok()
    };
    number("retry-after-ms", 1000.0)
        .or_else(|| number("retry-after", 1.0))
        .or_else(|| {
            let date = DateTime::parse_from_rfc2822(header(headers, "retry-after")?).ok()?;
            (date.to_utc() - now).to_std().ok()
        })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("retry-after", "7", Some(7000))]
    #[case("retry-after", "0.5", Some(500))]
    #[case("retry-after-ms", "250", Some(250))]
    #[case("retry-after", "Thu, 01 Jan 1970 00:00:30 GMT", Some(30_000))]
    #[case("retry-after", "-1", None)]
    #[case("retry-after", "1e300", None)]
    #[case("retry-after", "soon", None)]
    fn retry_after_is_parsed_in_every_form(
        #[case] name: &'static str,
        #[case] value: &str,
        #[case] millis: Option<u64>,
    ) {
        let mut headers = HeaderMap::new();
        headers.insert(name, value.parse().unwrap());
        assert_eq!(
            asked_wait(&headers, DateTime::UNIX_EPOCH),
            millis.map(Duration::from_millis)
        );
    }
}
