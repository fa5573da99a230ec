//! The one HTTP client, so that a proxy or a private CA holds for every connection.

use std::{fs, path::Path, time::Duration};

use reqwest::{Certificate, Client, redirect::Policy};

const MAX_REDIRECTS: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum NetError {
    #[error("cannot use the certificates in {file}: {reason}\nhelp: FS_REVIEW_CA_FILE must name a PEM file")]
    Certificates { file: String, reason: String },
    #[error("cannot set up HTTPS: {0}\nhelp: install the system's CA certificates, and check HTTPS_PROXY")]
    Setup(String),
}

/// Obeys `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. Callers set their own time limits.
pub fn client(ca_file: Option<&Path>) -> Result<Client, NetError> {
    let mut builder = Client::builder()
        .user_agent(concat!("fs-review/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(15))
        .redirect(same_origin_only());
    if let Some(file) = ca_file {
        let unusable = |reason: String| NetError::Certificates { file: file.display().to_string(), reason };
        let pem = fs::read(file).map_err(|error| unusable(error.to_string()))?;
        let certificates = Certificate::from_pem_bundle(&pem).map_err(|error| unusable(explain(&error)))?;
        if certificates.is_empty() {
            return Err(unusable("it holds none".into()));
        }
        builder = builder.tls_certs_merge(certificates);
    }
    builder.build().map_err(|error| NetError::Setup(explain(&error)))
}

/// Keys travel in headers that reqwest does not know to strip, so no redirect may leave their host.
fn same_origin_only() -> Policy {
    Policy::custom(|attempt| {
        let same_origin = attempt.previous().first().is_some_and(|first| first.origin() == attempt.url().origin());
        if same_origin && attempt.previous().len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
    })
}

/// The innermost cause, which is the one that says what happened: "Connection refused", "invalid peer certificate".
pub fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
