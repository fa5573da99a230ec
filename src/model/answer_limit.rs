//! The token limit for the answers to one question. It is raised when the model's thinking uses it up.

use super::{exchange::Reply, repair::without_thinking};

/// The limit can grow to this multiple of the configured limit.
const MAX_GROWTH: u32 = 4;

#[derive(Clone, Copy)]
pub struct AnswerLimit {
    pub requested: u32,
    /// With a lower limit than this, the answer would be cut off again.
    pub min: u32,
    max: u32,
}

impl AnswerLimit {
    pub fn growing(requested: u32, configured: u32) -> Self {
        Self {
            requested,
            min: 0,
            max: configured.saturating_mul(MAX_GROWTH),
        }
    }

    pub fn fixed(tokens: u32) -> Self {
        Self {
            requested: tokens,
            min: 0,
            max: tokens,
        }
    }

    /// Returns the limit for a retry after a reply was cut off at `given` tokens.
    ///
    /// `possible` is the most that the model and its context window allow. Returns `None` if a higher limit would not
    /// help. That includes a long answer with little thinking, because a model that rambles fills any limit.
    pub fn after_cutoff(self, reply: &Reply, given: u32, possible: u32) -> Option<Self> {
        let min = given.saturating_add(given / 4);
        let requested = given
            .saturating_mul(2)
            .max(self.requested)
            .min(self.max)
            .min(possible);
        (requested > min && is_mostly_thinking(reply, given)).then_some(Self {
            requested,
            min,
            ..self
        })
    }
}

fn is_mostly_thinking(reply: &Reply, limit: u32) -> bool {
    let answer_bytes = without_thinking(reply.text.trim()).len() as u64;
    let used = reply.counts.map_or(0, |counts| counts.tokens.output_tokens);
    answer_bytes == 0 || used >= u64::from(limit) / 2 && answer_bytes < used * 2
}
