//! The providers' APIs. Each module builds a request's URL and body, and parses the reply. None does I/O.
//!
//! Replies are kept as JSON, because a tool turn must be sent back with its provider-specific fields.

mod chat;
mod gemini;
mod messages;
mod ollama;
mod parts;
mod responses;
mod target;

use serde_json::Value;

pub use self::{
    chat::REASONING_FIELDS,
    target::{Post, Target},
};
use super::{
    capabilities::Api,
    exchange::{Reply, Request},
    failure::Failure,
};
use crate::{json::without_nulls, record::Tokens};

/// Builds a request. No temperature is sent: reasoning models reject one.
pub fn post(target: &Target<'_>, request: &Request<'_>) -> Post {
    let mut post = match target.capabilities.api {
        Api::Messages => messages::post(target, request),
        Api::Chat => chat::post(target, request),
        Api::Responses => responses::post(target, request),
        Api::Gemini => gemini::post(target, request),
        Api::Ollama => ollama::post(target, request),
    };
    post.body = without_nulls(post.body);
    post
}

/// Parses the body of a successful HTTP response.
pub fn reply(target: &Target<'_>, body: &[u8]) -> Result<Reply, Failure> {
    let body: Value = serde_json::from_slice(body).map_err(|error| match error.is_eof() {
        true => Failure::Broken(format!("broken JSON: {error}")),
        false => Failure::Unrecognised(format!("the reply is not JSON: {error}")),
    })?;
    // Gateways may report an upstream failure with status 200.
    let places = ["/error", "/choices/0/error"];
    let mut errors = places.iter().filter_map(|place| body.pointer(place));
    if let Some(error) = errors.find(|error| !error.is_null()) {
        return Err(Failure::reported(error));
    }
    let reply = match target.capabilities.api {
        Api::Messages => messages::reply(&body),
        Api::Chat => chat::reply(&body)?,
        Api::Responses => responses::reply(&body),
        Api::Gemini => gemini::reply(&body),
        Api::Ollama => ollama::reply(&body, target.answer_tokens),
    };
    let mut reply =
        reply.ok_or_else(|| Failure::Unrecognised(format!("the reply holds no answer: {body}")))?;
    reply.counts = reply
        .counts
        .filter(|counts| counts.tokens != Tokens::default());
    Ok(reply)
}
