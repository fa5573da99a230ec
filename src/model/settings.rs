//! The operator's settings for models.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use super::{Access, ModelError, ModelId, Price, Provider, price::Pricing};

/// Models miss more defects in a longer prompt, so batches are capped even with a large context window.
const MAX_BATCH_CHARS: usize = 160_000;
const DEFAULT_WINDOW: u32 = 128_000;
/// Ollama's default is smaller, because it allocates memory for the whole window when it loads a model.
const OLLAMA_WINDOW: u32 = 32_768;

#[derive(Clone, Debug)]
pub struct ModelSettings {
    pub model: ModelId,
    /// The model to use when another has an outage.
    pub fallback: Option<ModelId>,
    /// The other models that a repository may ask for.
    pub allowed: Vec<ModelId>,
    pub access: BTreeMap<Provider, Access>,
    /// Prices that override the bundled list prices.
    pub prices: BTreeMap<ModelId, Price>,
    pub budget: Budget,
    pub concurrency: usize,
    /// The timeout for one request.
    pub timeout: Duration,
    /// The context window of every model, if the operator states one.
    pub context_tokens: Option<u32>,
    pub answer_tokens: u32,
    /// The reasoning effort. `None` uses each model's default.
    pub effort: Option<Effort>,
    /// Rounds of tool calls before a model must answer.
    pub tool_turns: usize,
    pub recording: Option<Recording>,
}

/// The most that one review may spend. `None` is no limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Budget {
    pub cost_usd: Option<f64>,
    pub time: Option<Duration>,
    pub tokens: Option<u64>,
}

impl Budget {
    /// Scales the cost and token limits by `share`, from 0 to 1. The time limit is unchanged.
    pub fn share(self, share: f64) -> Self {
        Self {
            cost_usd: self.cost_usd.map(|limit| limit * share),
            tokens: self.tokens.map(|limit| (limit as f64 * share) as u64),
            ..self
        }
    }
}

/// How much a model should reason before it answers.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    XHigh,
    Max,
}

impl Effort {
    /// Returns the effort as a token budget, for models that do not accept a level.
    pub(super) fn thinking_tokens(self) -> u32 {
        match self {
            Self::None => 0,
            Self::Minimal => 1024,
            Self::Low => 2048,
            Self::Medium => 4096,
            Self::High => 8192,
            Self::XHigh | Self::Max => 16_384,
        }
    }
}

/// A folder of answers, one file for each question.
#[derive(Clone, Debug, PartialEq)]
pub enum Recording {
    Record(PathBuf),
    /// No model is called, and no key is needed.
    Play(PathBuf),
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            cost_usd: Some(2.0),
            time: Some(Duration::from_secs(600)),
            tokens: Some(5_000_000),
        }
    }
}

impl ModelSettings {
    pub fn new(model: ModelId) -> Self {
        Self {
            model,
            fallback: None,
            allowed: Vec::new(),
            access: BTreeMap::new(),
            prices: BTreeMap::new(),
            budget: Budget::default(),
            concurrency: 8,
            timeout: Duration::from_secs(600),
            context_tokens: None,
            answer_tokens: 16_000,
            effort: None,
            tool_turns: 8,
            recording: None,
        }
    }

    /// Checks that every configured model has credentials and an address.
    pub fn check(&self) -> Result<(), ModelError> {
        self.called().try_for_each(|id| {
            self.access_to(id)
                .check(id, id.provider == self.model.provider)
        })
    }

    /// Checks that every configured model has a price, so that the cost limit can be enforced.
    pub fn check_prices(&self) -> Result<(), ModelError> {
        match self
            .called()
            .find(|id| matches!(self.pricing(id), Pricing::Unknown))
        {
            None => Ok(()),
            Some(id) => Err(ModelError::Missing {
                model: id.to_string(),
                what: "known price, so FS_REVIEW_MAX_COST cannot limit it",
                help: format!(
                    "set FS_REVIEW_PRICES to {id}=INPUT/OUTPUT, in dollars per million tokens (0/0 if it is free)"
                ),
            }),
        }
    }

    fn named(&self) -> impl Iterator<Item = &ModelId> {
        std::iter::once(&self.model)
            .chain(&self.fallback)
            .chain(&self.allowed)
    }

    /// Returns the models that may be called. There are none during playback.
    fn called(&self) -> impl Iterator<Item = &ModelId> {
        self.named().filter(|_| !self.is_played_back())
    }

    /// Returns the operator's price for a model, or else its list price.
    pub(super) fn pricing(&self, id: &ModelId) -> Pricing {
        match (self.prices.get(id), self.access_to(id).base(id.provider)) {
            (Some(price), _) => Pricing::Configured(*price),
            (None, Some(base)) => Pricing::listed(id, &base),
            (None, None) => Pricing::Unknown,
        }
    }

    /// The context window that prompts are sized for.
    pub(super) fn window(&self) -> u32 {
        match self.named().any(|id| id.provider == Provider::Ollama) {
            true => self.ollama_window(),
            false => self.context_tokens.unwrap_or(DEFAULT_WINDOW),
        }
    }

    /// The context window that Ollama is told to use.
    pub(super) fn ollama_window(&self) -> u32 {
        self.context_tokens.unwrap_or(OLLAMA_WINDOW)
    }

    pub(super) fn access_to(&self, id: &ModelId) -> Access {
        self.access.get(&id.provider).cloned().unwrap_or_default()
    }

    pub(super) fn is_played_back(&self) -> bool {
        matches!(self.recording, Some(Recording::Play(_)))
    }

    /// Returns the answer limit. It is at most a quarter of the context window, which the prompt needs too.
    pub(super) fn longest_answer(&self) -> u32 {
        self.answer_tokens.min(self.window() / 4).max(1)
    }

    /// Returns the maximum batch size: half of the input tokens, at three characters per token. The rest is for
    /// instructions and tool results.
    pub(super) fn batch_chars(&self) -> usize {
        let room = self.window().saturating_sub(self.longest_answer()) as usize;
        (room / 2).saturating_mul(3).min(MAX_BATCH_CHARS)
    }
}
