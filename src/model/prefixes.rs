//! Tracks shared prompt prefixes, to estimate prompt sizes and to get more cache hits.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::sync::OwnedMutexGuard;

use super::{
    exchange::{PromptSize, Request, TokenCounts, tokens_in},
    lock::lock,
};

/// The maximum time that a request waits for the first request with the same prefix. The cache is ready once the
/// provider starts the first answer, long before that answer is complete.
const HEAD_START: Duration = Duration::from_secs(5);
/// Providers do not cache shorter prefixes.
const SHORTEST_CACHED_BYTES: usize = 2000;
/// The tokens that a provider adds to a prompt, such as its tool instructions.
const PROVIDER_TOKENS: u64 = 500;

/// The provider's count of the first `bytes` of a prompt.
#[derive(Clone, Copy)]
pub struct Measured {
    /// The count of the whole prompt.
    pub prompt_tokens: u64,
    bytes: usize,
    size: PromptSize,
}

impl Measured {
    const NOTHING: Self = Self {
        prompt_tokens: 0,
        bytes: 0,
        size: PromptSize {
            tokens: PROVIDER_TOKENS,
            cached: 0,
        },
    };

    /// Measures a request and its reply. The next request in the conversation repeats both.
    pub fn turn(request: &Request<'_>, counts: TokenCounts) -> Self {
        let tokens = counts.tokens.input_tokens + counts.tokens.output_tokens;
        Self {
            prompt_tokens: counts.tokens.input_tokens,
            bytes: request.bytes(),
            size: PromptSize {
                tokens,
                cached: counts.in_cache(),
            },
        }
    }

    /// Estimates a prompt that starts with what was measured.
    pub fn estimate(self, bytes: usize) -> PromptSize {
        PromptSize {
            tokens: self.size.tokens + tokens_in(bytes.saturating_sub(self.bytes)),
            ..self.size
        }
    }
}

#[derive(Default)]
pub struct Prefixes {
    measured: Mutex<HashMap<String, Measured>>,
    first_requests: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

impl Prefixes {
    /// Estimates the first request of a conversation, from the reply to another with the same prefix if there is one.
    pub fn estimate(&self, request: &Request<'_>, bytes: usize) -> PromptSize {
        let measured = lock(&self.measured).get(request.cache_key).copied();
        measured.unwrap_or(Measured::NOTHING).estimate(bytes)
    }

    /// Records the token count of a conversation's first request.
    pub fn measure(&self, request: &Request<'_>, counts: TokenCounts) {
        let size = PromptSize {
            tokens: counts.tokens.input_tokens,
            cached: counts.in_cache(),
        };
        let bytes = request.system.len() + request.prefix.len();
        lock(&self.measured).insert(
            request.cache_key.into(),
            Measured {
                prompt_tokens: size.tokens,
                bytes,
                size,
            },
        );
    }

    /// Waits for the first request with the same prefix, so that this one can use the cache.
    ///
    /// The first request gets a guard, which it must drop when its reply arrives.
    pub async fn wait_for_first(&self, request: &Request<'_>) -> Option<OwnedMutexGuard<()>> {
        if !request.is_worth_caching
            || request.prefix.len() + request.system.len() < SHORTEST_CACHED_BYTES
        {
            return None;
        }
        let is_answered = || lock(&self.measured).contains_key(request.cache_key);
        if is_answered() {
            return None;
        }
        let first = lock(&self.first_requests)
            .entry(request.cache_key.into())
            .or_default()
            .clone();
        // If the first was refused, the next takes its place.
        let guard = tokio::time::timeout(HEAD_START, first.lock_owned())
            .await
            .ok()?;
        (!is_answered()).then_some(guard)
    }
}
