//! Errors from calling a model.

use std::fmt::Display;

use itertools::Itertools;

use crate::{
    record::{Gap, GapKind},
    redact::mask,
    text::{Limit, truncate},
};

const MAX_DETAIL_CHARS: usize = 400;

/// An error from calling a model.
///
/// Build every `detail` field with [`detail`], which masks secrets. Messages are posted on pull requests, so they must
/// not include costs. `render::problem` recognises these errors by their wording.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ModelError {
    #[error(
        "{variable} cannot be used: {detail}\nhelp: correct or unset it; docs/reference/models.md lists the options"
    )]
    Setting {
        variable: &'static str,
        detail: String,
    },
    #[error("the model {model} has no {what}\nhelp: {help}")]
    Missing {
        model: String,
        what: &'static str,
        help: String,
    },
    #[error(
        "{model} refused the API key or token: {detail}\n\
         help: check FS_REVIEW_API_KEY or the provider's own variable, that it has not expired, and that it may use this model"
    )]
    KeyRefused { model: String, detail: String },
    #[error(
        "the account for {model} is out of credit or quota: {detail}\nhelp: check its billing, spending limits and daily quota"
    )]
    Quota { model: String, detail: String },
    #[error(
        "cannot reach {model} at {origin}: {detail}\n\
         help: check that the server is running, and FS_REVIEW_BASE_URL, HTTPS_PROXY and FS_REVIEW_CA_FILE"
    )]
    Unreachable {
        model: String,
        origin: String,
        detail: String,
    },
    #[error(
        "{model} is unavailable: {detail}\nhelp: try again later, or name another model in FS_REVIEW_FALLBACK_MODEL"
    )]
    Unavailable { model: String, detail: String },
    #[error(
        "{model} is unavailable until its rate limit ends, and there is no time to wait: {detail}\n\
         help: try again later, raise FS_REVIEW_MAX_MINUTES, or name another model in FS_REVIEW_FALLBACK_MODEL"
    )]
    RateLimited { model: String, detail: String },
    #[error(
        "{model} did not answer within {limit}\nhelp: raise FS_REVIEW_MODEL_TIMEOUT and FS_REVIEW_MAX_MINUTES, or use a faster model"
    )]
    Timeout { model: String, limit: String },
    #[error(
        "{model} rejected the {request}: {detail}\n\
         help: check FS_REVIEW_MODEL and FS_REVIEW_BASE_URL; `fs-review doctor` tests the model"
    )]
    Rejected {
        model: String,
        request: String,
        detail: String,
    },
    #[error(
        "the prompt is too long for {model}: {detail}\nhelp: set FS_REVIEW_CONTEXT_TOKENS to the model's context window, or use a model with a larger window"
    )]
    Overflow { model: String, detail: String },
    #[error(
        "the answer of {model} was cut off at its length limit\nhelp: raise FS_REVIEW_ANSWER_TOKENS, or lower FS_REVIEW_REASONING_EFFORT"
    )]
    Truncated { model: String },
    #[error(
        "the answer of {model} is larger than {megabytes} MB\nhelp: check that the server respects `max_tokens`"
    )]
    TooLarge { model: String, megabytes: usize },
    #[error(
        "{model} refused to answer: {detail}\nhelp: have a person review this change, or use another model"
    )]
    Declined { model: String, detail: String },
    #[error(
        "{model} gave no usable answer: {detail}\nhelp: use a model that supports JSON-schema output"
    )]
    Malformed { model: String, detail: String },
    #[error(
        "the review's cost budget ran out\nhelp: raise FS_REVIEW_MAX_COST; on a pull request, `/fs-review` also grants a new budget"
    )]
    CostBudget,
    #[error(
        "the review's token budget ran out\nhelp: raise FS_REVIEW_MAX_TOKENS; on a pull request, `/fs-review` also grants a new budget"
    )]
    TokenBudget,
    #[error(
        "the review's time budget ran out\nhelp: raise FS_REVIEW_MAX_MINUTES; on a pull request, `/fs-review` also tries again"
    )]
    TimeBudget,
    #[error("cannot use the recording {file}: {detail}\nhelp: {help}")]
    Recording {
        file: String,
        detail: String,
        help: &'static str,
    },
    #[error(
        "the schema of an answer is invalid: {0}\nhelp: this is a bug in fs-review; please report it"
    )]
    Schema(String),
}

impl ModelError {
    pub fn gap(&self) -> Gap {
        let kind = match self {
            Self::CostBudget | Self::TokenBudget => GapKind::Budget,
            Self::TimeBudget => GapKind::Time,
            Self::Overflow { .. } => GapKind::Limit,
            Self::Missing { .. } => GapKind::NoModel,
            _ => GapKind::Failure,
        };
        Gap::new(kind, self.to_string())
    }

    /// Returns whether the prompt was too long, so that a shorter one may succeed.
    pub fn is_overflow(&self) -> bool {
        matches!(self, Self::Overflow { .. })
    }

    /// Returns whether the model is unavailable, so that another one may succeed.
    pub(super) fn is_outage(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. }
                | Self::Unavailable { .. }
                | Self::RateLimited { .. }
                | Self::Timeout { .. }
                | Self::Quota { .. }
        )
    }

    /// Returns the message without its help.
    pub(super) fn cause(&self) -> String {
        self.to_string().lines().next().unwrap_or_default().into()
    }

    pub(super) fn malformed(model: &impl Display, problem: &str) -> Self {
        Self::Malformed {
            model: model.to_string(),
            detail: detail(problem),
        }
    }
}

/// Why credentials could not be added to a request. Trying again does not help.
#[derive(Debug, thiserror::Error)]
#[error("cannot add the credentials to the request: {0}")]
pub struct AuthenticationError(String);

impl AuthenticationError {
    pub(super) fn new(cause: impl ToString) -> Self {
        Self(cause.to_string())
    }
}

/// Shortens text from a server or a model to one line. Secrets are masked first, so that truncation cannot split one.
pub(super) fn detail(text: &str) -> String {
    let masked = mask(text);
    let words = masked.split(|letter: char| letter.is_whitespace() || letter.is_control());
    let line = words
        .filter(|word| !word.is_empty())
        .take(MAX_DETAIL_CHARS)
        .join(" ");
    truncate(&line, Limit::Chars(MAX_DETAIL_CHARS), "…").into_owned()
}
