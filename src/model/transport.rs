//! Sends an HTTP request to a provider, and reads the response up to a size limit.

use super::{Credentials, Provider, api::Post, exchange::MAX_ANSWER_BYTES, failure::Failure};

const MAX_ERROR_BYTES: usize = 64 << 10;

/// Returns the body of a successful response, or fails if it is too large. An oversized error body is truncated
/// instead, so that its status is still reported.
pub async fn send(
    http: &reqwest::Client,
    credentials: &Credentials,
    provider: Provider,
    Post { url, headers, body }: Post,
) -> Result<Vec<u8>, Failure> {
    let request = http.post(url).json(&{ body });
    let request = headers.iter().fold(request, |request, (name, value)| {
        request.header(*name, *value)
    });
    let mut request = request.build()?;
    credentials
        .authenticate(provider, &mut request)
        .map_err(|error| Failure::Unrecognised(error.to_string()))?;
    let mut response = http.execute(request).await?;
    let mut body = Vec::new();
    while body.len() <= MAX_ANSWER_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    if !response.status().is_success() {
        body.truncate(MAX_ERROR_BYTES);
        return Err(Failure::Status {
            status: response.status(),
            headers: Box::new(response.headers().clone()),
            body: String::from_utf8_lossy(&body).into_owned(),
        });
    }
    if body.len() > MAX_ANSWER_BYTES {
        return Err(Failure::TooLarge);
    }
    Ok(body)
}
