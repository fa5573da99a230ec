//! Amounts of money and tokens, and what one request may cost.

use std::{iter::Sum, ops::Add};

use crate::model::{
    Budget, ModelError,
    exchange::{PromptSize, TokenCounts},
    price::Pricing,
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amount {
    pub cost: f64,
    pub tokens: f64,
}

impl Amount {
    /// Returns the cost and the total tokens. Without a known price the cost is 0, so only the token budget applies.
    pub fn of(pricing: &Pricing, counts: TokenCounts) -> Self {
        Self {
            cost: pricing.cost(counts).unwrap_or(0.0),
            tokens: counts.tokens.input_tokens as f64 + counts.tokens.output_tokens as f64,
        }
    }

    /// Returns a budget's limits, with 0 for a limit that is not set.
    pub fn limit(budget: &Budget) -> Self {
        Self {
            cost: budget.cost_usd.unwrap_or(0.0),
            tokens: budget.tokens.unwrap_or(0) as f64,
        }
    }

    pub fn times(self, factor: f64) -> Self {
        Self {
            cost: self.cost * factor,
            tokens: self.tokens * factor,
        }
    }

    pub fn max(self, other: Self) -> Self {
        Self {
            cost: self.cost.max(other.cost),
            tokens: self.tokens.max(other.tokens),
        }
    }

    pub fn min(self, other: Self) -> Self {
        Self {
            cost: self.cost.min(other.cost),
            tokens: self.tokens.min(other.tokens),
        }
    }

    /// Returns how many times `each` fits in the rest of the budget, and the error for the limit that is reached first.
    pub fn room_for(self, each: Self, budget: &Budget) -> (f64, ModelError) {
        let room = |limit: Option<f64>, used: f64, each: f64| match limit {
            Some(limit) if each > 0.0 => (limit - used) / each,
            _ => f64::INFINITY,
        };
        let by_cost = room(budget.cost_usd, self.cost, each.cost);
        let token_limit = budget.tokens.map(|tokens| tokens as f64);
        let by_tokens = room(token_limit, self.tokens, each.tokens);
        if by_cost <= by_tokens {
            (by_cost, ModelError::CostBudget)
        } else {
            (by_tokens, ModelError::TokenBudget)
        }
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            cost: self.cost + other.cost,
            tokens: self.tokens + other.tokens,
        }
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), Self::add)
    }
}

/// The estimated prices for one request.
#[derive(Clone, Copy, Debug)]
pub struct CostEstimate {
    pub size: PromptSize,
    /// The price of one prompt token, if it is written to the cache.
    pub prompt_token: Amount,
    /// The cost of the whole prompt, if the provider's cache works as it has so far.
    pub likely_prompt: Amount,
    pub answer_token: Amount,
}

impl CostEstimate {
    pub fn new(pricing: &Pricing, size: PromptSize) -> Self {
        let input_tokens = size.tokens.max(1);
        let price = |cached: u64, answer| {
            let written = input_tokens.saturating_sub(cached);
            Amount::of(
                pricing,
                TokenCounts::new(input_tokens, cached, written, answer),
            )
        };
        let prompt = price(0, 0);
        Self {
            size,
            prompt_token: prompt.times(1.0 / input_tokens as f64),
            likely_prompt: price(size.cached, 0),
            answer_token: price(0, 1) + prompt.times(-1.0),
        }
    }

    /// Returns the maximum cost of a request with these token counts.
    pub fn max_cost(&self, prompt_tokens: u64, answer_tokens: u32) -> Amount {
        self.prompt_token.times(prompt_tokens as f64)
            + self.answer_token.times(answer_tokens.into())
    }
}
