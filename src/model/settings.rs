//! What the operator decides about models.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use super::{Access, ModelError, ModelId, Price, Provider};

/// Readers miss more as a prompt grows, so a larger window does not get a larger batch.
const MAX_BATCH_CHARS: usize = 160_000;

#[derive(Clone, Debug)]
pub struct ModelSettings {
    pub model: ModelId,
    /// Answers when another model has an outage.
    pub fallback: Option<ModelId>,
    /// The other models that a repository may ask for.
    pub allowed: Vec<ModelId>,
    pub access: BTreeMap<Provider, Access>,
    /// In place of the bundled list prices.
    pub prices: BTreeMap<ModelId, Price>,
    pub budget: Budget,
    pub concurrency: usize,
    /// For one request.
    pub timeout: Duration,
    pub context_tokens: u32,
    pub answer_tokens: u32,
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
            context_tokens: 128_000,
            answer_tokens: 16_000,
            tool_turns: 8,
            recording: None,
        }
    }

    /// Whether every model named has a key and an address.
    pub fn check(&self) -> Result<(), ModelError> {
        let mut named = std::iter::once(&self.model)
            .chain(&self.fallback)
            .chain(&self.allowed);
        if self.is_played_back() {
            return Ok(());
        }
        named.try_for_each(|id| {
            self.access_to(id)
                .check(id, id.provider == self.model.provider)
        })
    }

    pub(super) fn access_to(&self, id: &ModelId) -> Access {
        self.access.get(&id.provider).cloned().unwrap_or_default()
    }

    pub(super) fn is_played_back(&self) -> bool {
        matches!(self.recording, Some(Recording::Play(_)))
    }

    /// The answer shares the window with the prompt, so a small window leaves it only a part.
    pub(super) fn longest_answer(&self) -> u32 {
        self.answer_tokens.min(self.context_tokens / 4).max(1)
    }

    /// Half of the room for input, at three characters a token. The rest is for instructions and tool results.
    pub(super) fn batch_chars(&self) -> usize {
        let room = self.context_tokens.saturating_sub(self.longest_answer()) as usize;
        (room / 2).saturating_mul(3).min(MAX_BATCH_CHARS)
    }
}
