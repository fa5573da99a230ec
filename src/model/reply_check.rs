//! Checks a successful response for a truncated prompt, a cut-off answer or a refusal.

use super::{
    ModelError,
    api::Target,
    error::detail,
    exchange::{Reply, Request, Stop},
    lock::lock,
    route::Route,
    truncation::{EarlierCounts, was_truncated},
};

/// Returns the error if the reply cannot be used. Records the token count of a truncated prompt in `route`.
///
/// `last_turn` is the token count of the conversation's previous prompt.
pub fn reply_error(
    route: &Route,
    reply: &Reply,
    target: &Target<'_>,
    request: &Request<'_>,
    last_turn: Option<u64>,
) -> Option<ModelError> {
    let model = target.id.to_string();
    let read = reply.counts.map_or(0, |counts| counts.tokens.input_tokens);
    let mut truncated_at = lock(&route.truncated_at);
    if was_truncated(
        target.capabilities.truncation_check,
        request,
        read,
        EarlierCounts {
            last_turn,
            truncated_at: *truncated_at,
        },
    ) {
        *truncated_at = Some(read);
        let detail = format!("the server read only {read} tokens of it");
        return Some(ModelError::Overflow { model, detail });
    }
    match &reply.stop {
        Stop::Finished => None,
        Stop::Length => Some(ModelError::Truncated { model }),
        Stop::Window => Some(ModelError::Overflow {
            model,
            detail: "no room was left for the answer".into(),
        }),
        Stop::Refusal(words) => Some(ModelError::Declined {
            model,
            detail: detail(words),
        }),
    }
}
