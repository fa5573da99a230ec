//! The state of one model during a review: its connection, rate limit, quirks and outages.

use std::{
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::time::Instant;
use url::Url;

use super::{
    Access, ModelError, ModelId, ModelSettings,
    capabilities::{Address, Capabilities, Quirk, Quirks},
    lock::lock,
    prefixes::Prefixes,
    price::Pricing,
    retries::Fallback,
    throttle::Throttle,
};

/// How long no requests are sent to a model after an outage.
const COOLDOWN: Duration = Duration::from_secs(30);
/// Longer than any review.
pub const LONG_COOLDOWN: Duration = Duration::from_secs(24 * 3600);

pub struct Route {
    pub id: ModelId,
    pub access: Access,
    pub http: reqwest::Client,
    pub throttle: Throttle,
    pub prefixes: Prefixes,
    /// The server's token count for the last prompt that it truncated.
    pub truncated_at: Mutex<Option<u64>>,
    pricing: OnceLock<Pricing>,
    answer_tokens: AtomicU32,
    quirks: Mutex<Quirks>,
    /// The end of the cooldown, and the error that requests fail with until then.
    down: Mutex<Option<(Instant, ModelError)>>,
}

impl Route {
    pub fn new(id: &ModelId, settings: &ModelSettings, http: &reqwest::Client) -> Self {
        let access = settings.access_to(id);
        access
            .credentials
            .secrets()
            .for_each(crate::redact::register);
        Self {
            id: id.clone(),
            access,
            http: http.clone(),
            throttle: Throttle::new(),
            prefixes: Prefixes::default(),
            truncated_at: Mutex::default(),
            pricing: OnceLock::new(),
            answer_tokens: AtomicU32::new(settings.longest_answer()),
            quirks: Mutex::default(),
            down: Mutex::default(),
        }
    }

    pub fn base(&self) -> Result<Url, ModelError> {
        self.access
            .base(self.id.provider)
            .ok_or_else(|| ModelError::Missing {
                model: self.id.to_string(),
                what: "address",
                help: "set FS_REVIEW_BASE_URL".into(),
            })
    }

    /// Returns the model's pricing. It is looked up on first use, because decoding the price table is slow.
    pub fn pricing(&self, settings: &ModelSettings) -> &Pricing {
        self.pricing.get_or_init(|| settings.pricing(&self.id))
    }

    /// Returns the model's capabilities for a question whose schema has this digest.
    pub fn capabilities(&self, schema: &str) -> Capabilities {
        let address = self
            .access
            .base_url
            .as_ref()
            .map_or(Address::Default, |_| Address::Custom);
        let listed = Capabilities::of(&self.id, address);
        listed.with(&lock(&self.quirks), schema)
    }

    /// Records a quirk. Returns whether the capabilities now differ from `used`.
    pub fn learn(&self, quirk: Quirk, used: &Capabilities, schema: &str) -> bool {
        lock(&self.quirks).insert(quirk);
        self.capabilities(schema) != *used
    }

    /// Returns the initial answer limit for a question.
    pub fn answer_tokens(&self) -> u32 {
        self.answer_tokens.load(Relaxed)
    }

    /// Raises the initial answer limit for later questions.
    pub fn raise_answer_tokens(&self, tokens: u32) {
        self.answer_tokens.fetch_max(tokens, Relaxed);
    }

    /// Starts a cooldown if other requests would get the same error. During it, they fail without being sent.
    pub fn start_cooldown_after(&self, error: &ModelError, fallback: Fallback) {
        use ModelError::{KeyRefused, Quota, RateLimited, Timeout, Unavailable, Unreachable};
        match (error, fallback) {
            (KeyRefused { .. }, _) | (Timeout { .. }, Fallback::Available) => {
                self.start_cooldown(error, LONG_COOLDOWN)
            }
            (Unreachable { .. } | Quota { .. } | RateLimited { .. }, _)
            | (Unavailable { .. }, Fallback::Available) => {
                self.start_cooldown(error, COOLDOWN);
            }
            _ => {}
        }
    }

    pub fn start_cooldown(&self, error: &ModelError, duration: Duration) {
        if self.check_health().is_ok() {
            *lock(&self.down) = Some((Instant::now() + duration, error.clone()));
        }
    }

    pub fn end_cooldown(&self) {
        *lock(&self.down) = None;
    }

    pub fn check_health(&self) -> Result<(), ModelError> {
        match &*lock(&self.down) {
            Some((until, error)) if *until > Instant::now() => Err(error.clone()),
            _ => Ok(()),
        }
    }
}
