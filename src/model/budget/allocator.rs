//! Decides which requests may be sent, so that the budget is not spent on questions that cannot finish.
//!
//! A question starts only if the budget covers its answer, and that amount stays reserved until it ends. Tool turns use
//! what is left after reserving for the other questions and for verification. This module never waits or reads a clock.

use std::collections::BTreeMap;

use super::amount::{Amount, CostEstimate};
use crate::{
    model::{Budget, ModelError, Priority, exchange::ToolUse},
    record::Stage,
};

/// An answer with a lower token limit would be billed and then cut off.
const MIN_ANSWER_TOKENS: u32 = 1000;
/// The tokens reserved for an answer, until the review has seen a longer one.
const TYPICAL_ANSWER_TOKENS: u32 = 3000;
/// The tokens reserved for the results of one tool turn. They get more if the budget allows.
const TOOL_RESULT_TOKENS: u64 = 5000;
/// The prompt tokens reserved for verifying a finding that has not been reported yet.
const VERIFICATION_TOKENS: u64 = 8000;
/// The share of the budget reserved for verification, unless an agent could not run otherwise.
const VERIFICATION_SHARE: f64 = 0.25;
/// The maximum share reserved for verifying reported findings. Their estimates are high, and some need no verification.
const MAX_VERIFICATION_SHARE: f64 = 0.5;

/// The share of the budget that lost answers may use before the model counts as down.
const LOST_SHARE: f64 = 0.25;

/// A question's position in the queue. The lowest starts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueuePosition {
    priority: Priority,
    number: u64,
    pub stage: Stage,
}

pub struct Allocator {
    budget: Budget,
    concurrency: usize,
    spent: Amount,
    /// The part of `spent` that was billed for lost answers.
    lost: Amount,
    longest_answers: BTreeMap<Stage, u32>,
    joined: u64,
    /// The estimated cost of each waiting question.
    waiting: BTreeMap<QueuePosition, Amount>,
    started: BTreeMap<QueuePosition, Started>,
    /// The estimated cost of verifying each reported finding.
    findings: BTreeMap<String, Amount>,
}

#[derive(Clone, Copy)]
struct Started {
    /// The cost of one more request, which would end the question.
    reserved: Amount,
    in_flight: Option<InFlight>,
}

#[derive(Clone, Copy)]
struct InFlight {
    /// The cost of this request and its required follow-up, with answers of typical length.
    typical_cost: Amount,
    max_cost: Amount,
}

/// A request that needs budget.
#[derive(Clone, Copy)]
pub struct Demand {
    pub tool_use: ToolUse,
    pub estimate: CostEstimate,
    pub answer_tokens: u32,
    /// The request is not worth sending with a lower limit than this.
    pub min_answer_tokens: u32,
    /// Requests take longer under a rate limit, so tool turns end earlier.
    pub is_rate_limited: bool,
}

/// The estimated costs around one request, with an answer of typical length.
struct Needs {
    /// The cost of the request with no cache hits.
    uncached: Amount,
    /// The cost of the request if the cache works as it has so far.
    likely: Amount,
    /// The cost of the follow-up request after a tool call.
    next: Amount,
    /// The amount to leave for verification.
    kept: Amount,
    /// The minimum to leave for verification, when no other question can run.
    min_kept: Amount,
}

#[derive(Debug)]
pub enum NextStep {
    Send(Allowance),
    /// The budget covers an answer, but not another tool turn.
    EndTools,
    /// Decide again when another request or question has ended.
    Wait,
    Refuse(ModelError),
}

#[derive(Debug)]
pub struct Allowance {
    pub answer_tokens: u32,
    /// The budget that made `answer_tokens` lower than requested, if any.
    pub limited_by: Option<ModelError>,
}

impl Allocator {
    pub fn new(budget: Budget, concurrency: usize) -> Self {
        Self {
            budget,
            concurrency: concurrency.max(1),
            spent: Amount::default(),
            lost: Amount::default(),
            longest_answers: BTreeMap::new(),
            joined: 0,
            waiting: BTreeMap::new(),
            started: BTreeMap::new(),
            findings: BTreeMap::new(),
        }
    }

    /// Adds a question to the queue. A verification takes over the amount reserved for one finding.
    pub fn join(&mut self, stage: Stage, priority: Priority) -> QueuePosition {
        if stage == Stage::Verification {
            self.findings.pop_first();
        }
        self.joined += 1;
        let position = QueuePosition {
            priority,
            number: self.joined,
            stage,
        };
        self.waiting.insert(position, Amount::default());
        position
    }

    pub fn leave(&mut self, position: QueuePosition) {
        self.waiting.remove(&position);
        self.started.remove(&position);
    }

    /// Reserves budget for verifying a finding. Findings with the same key are verified once.
    pub fn expect_verification(&mut self, key: String, estimate: &CostEstimate) {
        let cost = estimate.max_cost(
            estimate.size.tokens,
            self.typical_answer(Stage::Verification),
        );
        self.findings.insert(key, cost);
    }

    /// Returns whether the budget covers `calls` requests, each with an answer as long as an agent's.
    pub fn can_pay_for(&self, calls: usize, estimate: &CostEstimate) -> bool {
        let each = estimate.max_cost(estimate.size.tokens, self.typical_answer(Stage::Agent));
        self.fits(self.spent, each.times(calls as f64))
    }

    /// Records the cost of a request, and releases the rest of its reservation.
    pub fn finish_request(&mut self, position: QueuePosition, charged: Amount) {
        self.spent = self.spent + charged;
        if let Some(started) = self.started.get_mut(&position) {
            started.in_flight = None;
        }
    }

    pub fn record_loss(&mut self, charged: Amount) {
        self.lost = self.lost + charged;
    }

    pub fn has_lost_too_much(&self) -> bool {
        !self.fits(Amount::default(), self.lost.times(1.0 / LOST_SHARE))
    }

    /// Records the actual or minimum expected length of an answer in this stage.
    pub fn record_answer_length(&mut self, stage: Stage, tokens: u32) {
        self.longest_answers
            .insert(stage, tokens.max(self.longest_answer(stage)));
    }

    fn longest_answer(&self, stage: Stage) -> u32 {
        self.longest_answers.get(&stage).copied().unwrap_or(0)
    }

    /// Returns the tokens to reserve for an answer.
    pub fn typical_answer(&self, stage: Stage) -> u32 {
        match (stage, self.longest_answer(stage)) {
            // Verification covers one finding, so its answer is shorter than an agent's.
            (Stage::Verification, 0) => self.typical_answer(Stage::Agent) / 2,
            (_, longest) => TYPICAL_ANSWER_TOKENS.max(longest.saturating_add(longest / 4)),
        }
    }

    /// Returns how many tokens of tool results the budget covers before a question's next request.
    pub fn room_for_results(&self, estimate: &CostEstimate) -> u64 {
        let taken = self.spent + self.typical_costs(None) + self.kept_for_findings();
        let (spare, _) = taken.room_for(estimate.prompt_token, &self.budget);
        TOOL_RESULT_TOKENS.saturating_add(spare as u64)
    }

    /// Decides whether to send a request, wait, end the tool turns or fail.
    pub fn decide(&mut self, position: QueuePosition, demand: &Demand) -> NextStep {
        let needs = self.needs(position, demand);
        if let Some(likely) = self.waiting.get_mut(&position) {
            *likely = needs.likely;
            if !self.may_start(position, &needs) {
                return NextStep::Wait;
            }
        }
        if let Some(started) = self
            .started
            .get_mut(&position)
            .filter(|_| position.priority == Priority::High)
        {
            // If it needs more than it reserved, raise the reservation so that other questions leave enough.
            started.reserved = started.reserved.max(needs.uncached);
        }
        let may_call_tools = self.may_call_tools(position, demand.tool_use, &needs);
        let next = if may_call_tools {
            needs.next
        } else {
            Amount::default()
        };
        let max_cost = |answer_tokens| {
            demand
                .estimate
                .max_cost(demand.estimate.size.tokens, answer_tokens)
                .max(needs.uncached + next)
        };

        let taken = self.spent + self.max_costs(position, demand);
        let is_any_in_flight = self.started.values().any(|other| other.in_flight.is_some());
        let kept = if position.priority == Priority::High {
            needs.min_kept
        } else {
            needs.kept
        };
        if is_any_in_flight && !self.fits(taken + kept, max_cost(demand.answer_tokens)) {
            return NextStep::Wait;
        }
        if !may_call_tools {
            // Questions of lower priority end their tool turns first, which may leave enough.
            let has_lower = self
                .started
                .keys()
                .any(|other| other.priority > position.priority);
            return match has_lower && demand.tool_use == ToolUse::Allowed {
                true => NextStep::Wait,
                false => NextStep::EndTools,
            };
        }
        let allowance = match self.allowance(position, demand, taken, needs.min_kept) {
            Ok(allowance) => allowance,
            Err(error) => return NextStep::Refuse(error),
        };
        let started = Started {
            reserved: needs.next.max(needs.uncached),
            in_flight: Some(InFlight {
                typical_cost: needs.likely + next,
                max_cost: max_cost(allowance.answer_tokens),
            }),
        };
        self.waiting.remove(&position);
        self.started.insert(position, started);
        NextStep::Send(allowance)
    }

    fn needs(&self, position: QueuePosition, demand: &Demand) -> Needs {
        let estimate = &demand.estimate;
        let answer = self
            .typical_answer(position.stage)
            .min(demand.answer_tokens);
        let prompt = estimate.size.tokens;
        let next = match demand.tool_use {
            ToolUse::Forbidden => Amount::default(),
            _ => estimate.max_cost(prompt + u64::from(answer) + TOOL_RESULT_TOKENS, answer),
        };
        let found = self.kept_for_findings();
        let verification_answer = self
            .typical_answer(Stage::Verification)
            .min(demand.answer_tokens);
        let with_own =
            found + estimate.max_cost(prompt.min(VERIFICATION_TOKENS), verification_answer);
        let share = Amount::limit(&self.budget).times(VERIFICATION_SHARE);
        let (min_kept, kept) = match (position.stage, position.priority) {
            (Stage::Verification, _) => Default::default(),
            (_, Priority::High) => (found, with_own.max(share)),
            _ => (with_own, with_own.max(share)),
        };
        Needs {
            uncached: estimate.max_cost(prompt, answer),
            likely: estimate.likely_prompt + estimate.max_cost(0, answer),
            next,
            min_kept,
            kept,
        }
    }

    /// Returns whether a question may start. Questions start in queue order. If the budget does not cover one, it waits
    /// for the others to end.
    fn may_start(&self, position: QueuePosition, needs: &Needs) -> bool {
        let taken = self.spent + self.typical_costs(None);
        let has_money = self.fits(taken + needs.kept, needs.uncached);
        let has_room = self.started.len() < self.concurrency && has_money;
        self.waiting.keys().next() == Some(&position) && (has_room || self.started.is_empty())
    }

    /// Returns whether the budget covers the follow-up request that a tool call would need.
    fn may_call_tools(&self, position: QueuePosition, tool_use: ToolUse, needs: &Needs) -> bool {
        let taken = self.spent + self.typical_costs(Some(position));
        let fits_leaving = |kept: Amount| {
            self.fits(taken, needs.uncached + needs.next)
                && self.fits(taken + kept, needs.likely + needs.next)
        };
        match tool_use {
            ToolUse::Forbidden => true,
            ToolUse::Discouraged => fits_leaving(needs.min_kept),
            ToolUse::Allowed => {
                let waiting = self.waiting.iter().filter(|(other, _)| **other != position);
                let higher = self
                    .started
                    .iter()
                    .filter(|(other, _)| other.priority < position.priority);
                // Leave enough for one more turn of each question with a higher priority.
                let for_others = waiting
                    .map(|(_, likely)| *likely)
                    .chain(higher.map(|(_, it)| it.reserved));
                let kept = needs.kept.max(self.kept_for_findings());
                fits_leaving(kept + for_others.sum())
            }
        }
    }

    /// Returns the highest answer limit that the budget allows, up to the requested limit.
    fn allowance(
        &self,
        position: QueuePosition,
        demand: &Demand,
        taken: Amount,
        kept: Amount,
    ) -> Result<Allowance, ModelError> {
        let estimate = &demand.estimate;
        let room = |taken: Amount, prompt: Amount| match taken.room_for(prompt, &self.budget) {
            (..1.0, limit) => (0, limit),
            _ => {
                let (tokens, limit) =
                    (taken + prompt).room_for(estimate.answer_token, &self.budget);
                (tokens as u32, limit)
            }
        };
        // The budget must not be exceeded even if the cache misses. The verification reserve may be.
        let (within_budget, _) = room(taken, estimate.max_cost(estimate.size.tokens, 0));
        let (leaving_kept, limit) = room(taken + kept, estimate.likely_prompt);
        let (tokens, shortest) = match self.started.contains_key(&position) {
            // A started question is finished, even if that uses the verification reserve.
            true => (
                leaving_kept.max(self.typical_answer(position.stage)),
                MIN_ANSWER_TOKENS,
            ),
            false => (
                leaving_kept,
                MIN_ANSWER_TOKENS.max(self.longest_answer(position.stage)),
            ),
        };
        let wanted = demand.answer_tokens;
        let answer_tokens = tokens.min(within_budget).min(wanted);
        if answer_tokens < shortest.max(demand.min_answer_tokens).min(wanted) {
            return Err(limit);
        }
        Ok(Allowance {
            answer_tokens,
            limited_by: (answer_tokens < wanted).then_some(limit),
        })
    }

    /// Returns the amount reserved for verifying the reported findings.
    fn kept_for_findings(&self) -> Amount {
        let all: Amount = self.findings.values().copied().sum();
        all.min(Amount::limit(&self.budget).times(MAX_VERIFICATION_SHARE))
    }

    /// Returns what the started questions need to finish, with answers of typical length.
    fn typical_costs(&self, except: Option<QueuePosition>) -> Amount {
        let others = self
            .started
            .iter()
            .filter(|(position, _)| Some(**position) != except);
        others
            .map(|(_, other)| other.in_flight.map_or(other.reserved, |it| it.typical_cost))
            .sum()
    }

    /// Returns the cost of the other started questions if every request in flight reaches its limit.
    fn max_costs(&self, position: QueuePosition, demand: &Demand) -> Amount {
        // If thinking needs more than was reserved, not every question can finish. The earliest in the queue wins.
        let may_take_from =
            |other: &QueuePosition| demand.min_answer_tokens > 0 && *other > position;
        let cost = |(other, started): (&QueuePosition, &Started)| match started.in_flight {
            Some(in_flight) => in_flight.max_cost,
            None if *other == position || may_take_from(other) => Amount::default(),
            None => started.reserved,
        };
        self.started.iter().map(cost).sum()
    }

    fn fits(&self, taken: Amount, more: Amount) -> bool {
        taken.room_for(more, &self.budget).0 >= 1.0
    }
}
