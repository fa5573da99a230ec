//! Signs requests to Bedrock with an AWS access key. `credentials` reads the key.

use std::time::SystemTime;

use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};
use reqwest::Request;
use secrecy::{ExposeSecret, SecretString};
use url::Position;

use super::error::AuthenticationError;

/// An AWS access key, with the region that it signs for.
#[derive(Clone, Debug)]
pub struct AwsSigner {
    pub(super) key_id: SecretString,
    pub(super) secret_key: SecretString,
    pub(super) session_token: Option<SecretString>,
    pub(super) region: String,
}

impl AwsSigner {
    /// Signs a request with Signature Version 4, and returns the headers to add.
    pub(super) fn headers(
        &self,
        request: &Request,
        time: SystemTime,
    ) -> Result<Vec<(&'static str, String)>, AuthenticationError> {
        let identity = aws_credential_types::Credentials::new(
            self.key_id.expose_secret(),
            self.secret_key.expose_secret(),
            self.session_token
                .as_ref()
                .map(|token| token.expose_secret().to_owned()),
            None,
            "environment",
        )
        .into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name("bedrock")
            .time(time)
            .settings(SigningSettings::default())
            .build()
            .map_err(AuthenticationError::new)?;
        let signed =
            sign(signable(request)?, &parameters.into()).map_err(AuthenticationError::new)?;
        let (headers, _) = signed.into_parts().0.into_parts();
        Ok(headers
            .iter()
            .map(|header| (header.name(), header.value().to_owned()))
            .collect())
    }
}

/// Returns the parts of a request that the signature covers, as the server will see them.
fn signable(request: &Request) -> Result<SignableRequest<'_>, AuthenticationError> {
    // A URL's user, password and fragment are not sent. Its path stays escaped: the signer escapes it once more, as
    // AWS does, so the `%2F` in an ARN is signed as `%252F`.
    let url = request.url();
    let origin = url.origin().ascii_serialization();
    let target = &url[Position::BeforePath..Position::AfterQuery];
    let headers = request
        .headers()
        .iter()
        .filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
    let body = request
        .body()
        .map_or(Some(&[][..]), reqwest::Body::as_bytes)
        .ok_or_else(|| AuthenticationError::new("a streamed body cannot be signed"))?;
    SignableRequest::new(
        request.method().as_str(),
        format!("{origin}{target}"),
        headers,
        SignableBody::Bytes(body),
    )
    .map_err(AuthenticationError::new)
}
