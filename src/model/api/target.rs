//! The inputs and the output of building a request.

use serde_json::Value;
use url::Url;

use crate::model::{
    Access, Effort, ModelId,
    capabilities::{Caching, Capabilities, EffortField},
    exchange::Request,
};

/// The model, address and options for one request.
pub struct Target<'a> {
    pub id: &'a ModelId,
    pub access: &'a Access,
    pub base: &'a Url,
    pub capabilities: &'a Capabilities,
    pub effort: Option<Effort>,
    pub answer_tokens: u32,
    pub window_tokens: u32,
}

impl Target<'_> {
    /// Returns whether a request gets Claude's cache marks.
    pub(super) fn marks_cache(&self, request: &Request<'_>) -> bool {
        request.is_worth_caching && self.capabilities.caching == Caching::Marks
    }

    /// Returns the effort, if the model accepts it in this format.
    pub(super) fn effort_as(&self, field: EffortField) -> Option<Effort> {
        self.effort.filter(|_| self.capabilities.effort == field)
    }
}

/// A request, ready to send.
pub struct Post {
    pub url: Url,
    pub headers: &'static [(&'static str, &'static str)],
    pub body: Value,
}
