//! Decides which question may send what, so that the budget buys finished work.
//!
//! A question starts only when its answer can be paid for, and that money stays reserved until it ends. Tool turns are
//! paid from what is left after every other question and the verification of findings. Nothing here waits or reads a
//! clock.

use std::collections::BTreeMap;

use super::amount::{Amount, Quote};
use crate::{
    model::{Budget, ModelError, Priority, exchange::ToolUse},
    record::Stage,
};

/// With less room than this, an answer would only be paid for and cut off.
const SHORTEST_ANSWER: u32 = 1000;
/// The length reserved for an answer, until the review has seen a longer one.
const USUAL_ANSWER: u32 = 3000;
/// The room reserved for the results of one tool turn. They get more if the budget has it.
const TOOL_RESULT_TOKENS: u64 = 5000;
/// The prompt reserved for verifying a finding that has not been made yet.
const VERIFICATION_TOKENS: u64 = 8000;
/// The part of the budget that agents leave to verification, unless an agent could not run otherwise.
const VERIFICATION_SHARE: f64 = 0.25;
/// The most that is kept for the findings made so far. Their estimates are high, and some need no verification.
const MOST_VERIFICATION_SHARE: f64 = 0.5;

/// The part of the budget that may go to answers which never arrived, before the model counts as down.
const LOST_SHARE: f64 = 0.25;

/// A question's place in the queue. The lowest starts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    priority: Priority,
    number: u64,
    pub stage: Stage,
}

pub struct Allocator {
    budget: Budget,
    concurrency: usize,
    spent: Amount,
    /// The part of `spent` that bought no answer.
    lost: Amount,
    longest_answers: BTreeMap<Stage, u32>,
    joined: u64,
    /// What each waiting question will probably cost.
    waiting: BTreeMap<Place, Amount>,
    started: BTreeMap<Place, Started>,
    /// What it will cost to verify each finding that has been made.
    findings: BTreeMap<String, Amount>,
}

#[derive(Clone, Copy)]
struct Started {
    /// Enough for one more request that ends the question.
    reserved: Amount,
    in_flight: Option<InFlight>,
}

#[derive(Clone, Copy)]
struct InFlight {
    /// The cost of this request and of the one that must follow it, with answers of the usual length.
    usual: Amount,
    most: Amount,
}

/// A request that a question wants to send.
#[derive(Clone, Copy)]
pub struct Demand {
    pub tool_use: ToolUse,
    pub quote: Quote,
    pub answer_tokens: u32,
    /// The request is not worth sending with less room for its answer.
    pub least_answer_tokens: u32,
    /// A rate limit makes each request take longer.
    pub is_rate_limited: bool,
}

/// What one request needs, with an answer of the usual length.
struct Needs {
    /// The request, if nothing is read from the cache.
    this: Amount,
    /// The request, if the cache works as it has so far.
    likely: Amount,
    /// The request that must follow a tool call.
    next: Amount,
    /// What to leave for verification, and the least to leave when no other question can run.
    kept: Amount,
    least_kept: Amount,
}

#[derive(Debug)]
pub enum Decision {
    Send(Grant),
    /// The budget has room for the answer, but not for the tool turn that this request allows.
    EndTools,
    /// Decide again when another request or question has ended.
    Wait,
    Refuse(ModelError),
}

#[derive(Debug)]
pub struct Grant {
    pub answer_tokens: u32,
    /// The budget that left less room for the answer than was wanted.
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

    /// Adds a question to the queue. A verification takes over the money that was kept for one finding.
    pub fn join(&mut self, stage: Stage, priority: Priority) -> Place {
        if stage == Stage::Verification {
            self.findings.pop_first();
        }
        self.joined += 1;
        let place = Place {
            priority,
            number: self.joined,
            stage,
        };
        self.waiting.insert(place, Amount::default());
        place
    }

    pub fn leave(&mut self, place: Place) {
        self.waiting.remove(&place);
        self.started.remove(&place);
    }

    /// Keeps money for verifying a finding. Findings with the same key are verified once.
    pub fn expect_verification(&mut self, key: String, quote: &Quote) {
        let cost = quote.most(quote.size.tokens, self.usual_answer(Stage::Verification));
        self.findings.insert(key, cost);
    }

    /// Whether the budget has room for so many requests, each with an answer as long as an agent's.
    pub fn can_pay_for(&self, calls: usize, quote: &Quote) -> bool {
        let each = quote.most(quote.size.tokens, self.usual_answer(Stage::Agent));
        self.fits(self.spent, each.times(calls as f64))
    }

    /// Records what a request used, and frees the rest of what it could have cost.
    pub fn settle(&mut self, place: Place, charged: Amount) {
        self.spent = self.spent + charged;
        if let Some(started) = self.started.get_mut(&place) {
            started.in_flight = None;
        }
    }

    pub fn lose(&mut self, charged: Amount) {
        self.lost = self.lost + charged;
    }

    pub fn has_lost_much(&self) -> bool {
        !self.fits(Amount::default(), self.lost.times(1.0 / LOST_SHARE))
    }

    /// Notes how long an answer of this stage was, or will be at the least.
    pub fn saw_answer(&mut self, stage: Stage, tokens: u32) {
        self.longest_answers
            .insert(stage, tokens.max(self.longest_answer(stage)));
    }

    fn longest_answer(&self, stage: Stage) -> u32 {
        self.longest_answers.get(&stage).copied().unwrap_or(0)
    }

    /// The length to reserve for an answer.
    pub fn usual_answer(&self, stage: Stage) -> u32 {
        match (stage, self.longest_answer(stage)) {
            // Verification is asked about one finding, so it writes less than an agent.
            (Stage::Verification, 0) => self.usual_answer(Stage::Agent) / 2,
            (_, longest) => USUAL_ANSWER.max(longest.saturating_add(longest / 4)),
        }
    }

    /// How many tokens of tool results a question can pay for, between two of its requests.
    pub fn room_for_results(&self, quote: &Quote) -> u64 {
        let taken = self.spent + self.usual_costs(None) + self.kept_for_findings();
        let (spare, _) = taken.room_for(quote.prompt_token, &self.budget);
        TOOL_RESULT_TOKENS.saturating_add(spare as u64)
    }

    pub fn decide(&mut self, place: Place, demand: &Demand) -> Decision {
        let needs = self.needs(place, demand);
        if let Some(likely) = self.waiting.get_mut(&place) {
            *likely = needs.likely;
            if !self.may_start(place, &needs) {
                return Decision::Wait;
            }
        }
        if let Some(started) = self
            .started
            .get_mut(&place)
            .filter(|_| place.priority == Priority::High)
        {
            // If it needs more than it reserved, the others must leave that much.
            started.reserved = started.reserved.max(needs.this);
        }
        let may_call_tools = self.may_call_tools(place, demand.tool_use, &needs);
        let next = if may_call_tools {
            needs.next
        } else {
            Amount::default()
        };
        let most = |answer_tokens| {
            demand
                .quote
                .most(demand.quote.size.tokens, answer_tokens)
                .max(needs.this + next)
        };

        let taken = self.spent + self.most_costs(place, demand);
        let is_any_in_flight = self.started.values().any(|other| other.in_flight.is_some());
        let kept = if place.priority == Priority::High {
            needs.least_kept
        } else {
            needs.kept
        };
        if is_any_in_flight && !self.fits(taken + kept, most(demand.answer_tokens)) {
            return Decision::Wait;
        }
        if !may_call_tools {
            // Questions of lower priority end their tool turns first, which may leave enough.
            let has_lower = self
                .started
                .keys()
                .any(|other| other.priority > place.priority);
            return match has_lower && demand.tool_use == ToolUse::Allowed {
                true => Decision::Wait,
                false => Decision::EndTools,
            };
        }
        let grant = match self.grant(place, demand, taken, needs.least_kept) {
            Ok(grant) => grant,
            Err(error) => return Decision::Refuse(error),
        };
        let started = Started {
            reserved: needs.next.max(needs.this),
            in_flight: Some(InFlight {
                usual: needs.likely + next,
                most: most(grant.answer_tokens),
            }),
        };
        self.waiting.remove(&place);
        self.started.insert(place, started);
        Decision::Send(grant)
    }

    fn needs(&self, place: Place, demand: &Demand) -> Needs {
        let quote = &demand.quote;
        let answer = self.usual_answer(place.stage).min(demand.answer_tokens);
        let prompt = quote.size.tokens;
        let next = match demand.tool_use {
            ToolUse::Forbidden => Amount::default(),
            _ => quote.most(prompt + u64::from(answer) + TOOL_RESULT_TOKENS, answer),
        };
        let found = self.kept_for_findings();
        let ruling = self
            .usual_answer(Stage::Verification)
            .min(demand.answer_tokens);
        let with_own = found + quote.most(prompt.min(VERIFICATION_TOKENS), ruling);
        let share = Amount::limit(&self.budget).times(VERIFICATION_SHARE);
        let (least_kept, kept) = match (place.stage, place.priority) {
            (Stage::Verification, _) => Default::default(),
            (_, Priority::High) => (found, with_own.max(share)),
            _ => (with_own, with_own.max(share)),
        };
        Needs {
            this: quote.most(prompt, answer),
            likely: quote.likely_prompt + quote.most(0, answer),
            next,
            least_kept,
            kept,
        }
    }

    /// Questions start in the order of the queue. One that the budget has no room for waits for the others to end.
    fn may_start(&self, place: Place, needs: &Needs) -> bool {
        let taken = self.spent + self.usual_costs(None);
        let has_money = self.fits(taken + needs.kept, needs.this);
        let has_room = self.started.len() < self.concurrency && has_money;
        self.waiting.keys().next() == Some(&place) && (has_room || self.started.is_empty())
    }

    /// Whether there is money for the request that must follow if the model calls a tool.
    fn may_call_tools(&self, place: Place, tool_use: ToolUse, needs: &Needs) -> bool {
        let taken = self.spent + self.usual_costs(Some(place));
        let fits_leaving = |kept: Amount| {
            self.fits(taken, needs.this + needs.next)
                && self.fits(taken + kept, needs.likely + needs.next)
        };
        match tool_use {
            ToolUse::Forbidden => true,
            ToolUse::Discouraged => fits_leaving(needs.least_kept),
            ToolUse::Allowed => {
                let waiting = self.waiting.iter().filter(|(other, _)| **other != place);
                let higher = self
                    .started
                    .iter()
                    .filter(|(other, _)| other.priority < place.priority);
                // Each question of higher priority keeps the money for one more turn.
                let for_others = waiting
                    .map(|(_, likely)| *likely)
                    .chain(higher.map(|(_, it)| it.reserved));
                let kept = needs.kept.max(self.kept_for_findings());
                fits_leaving(kept + for_others.sum())
            }
        }
    }

    /// Gives the answer as much room as the budget has, up to what was wanted.
    fn grant(
        &self,
        place: Place,
        demand: &Demand,
        taken: Amount,
        kept: Amount,
    ) -> Result<Grant, ModelError> {
        let quote = &demand.quote;
        let room = |taken: Amount, prompt: Amount| match taken.room_for(prompt, &self.budget) {
            (..1.0, limit) => (0, limit),
            _ => {
                let (tokens, limit) = (taken + prompt).room_for(quote.answer_token, &self.budget);
                (tokens as u32, limit)
            }
        };
        // The budget must hold even if the cache fails. What is kept for verification need not.
        let (within_budget, _) = room(taken, quote.most(quote.size.tokens, 0));
        let (leaving_kept, limit) = room(taken + kept, quote.likely_prompt);
        let (tokens, shortest) = match self.started.contains_key(&place) {
            // What has been paid for is finished, even with money that was kept for verification.
            true => (
                leaving_kept.max(self.usual_answer(place.stage)),
                SHORTEST_ANSWER,
            ),
            false => (
                leaving_kept,
                SHORTEST_ANSWER.max(self.longest_answer(place.stage)),
            ),
        };
        let wanted = demand.answer_tokens;
        let answer_tokens = tokens.min(within_budget).min(wanted);
        if answer_tokens < shortest.max(demand.least_answer_tokens).min(wanted) {
            return Err(limit);
        }
        Ok(Grant {
            answer_tokens,
            limited_by: (answer_tokens < wanted).then_some(limit),
        })
    }

    /// What is kept for verifying the findings that have been made.
    fn kept_for_findings(&self) -> Amount {
        let all: Amount = self.findings.values().copied().sum();
        all.min(Amount::limit(&self.budget).times(MOST_VERIFICATION_SHARE))
    }

    /// What the started questions need to finish, with answers of the usual length.
    fn usual_costs(&self, except: Option<Place>) -> Amount {
        let others = self
            .started
            .iter()
            .filter(|(place, _)| Some(**place) != except);
        others
            .map(|(_, other)| other.in_flight.map_or(other.reserved, |it| it.usual))
            .sum()
    }

    /// What the other started questions cost if every request in flight uses all its room.
    fn most_costs(&self, place: Place, demand: &Demand) -> Amount {
        // When thinking needs more than was reserved, not all can finish. Then the first in the queue does.
        let may_take_from = |other: &Place| demand.least_answer_tokens > 0 && *other > place;
        let cost = |(other, started): (&Place, &Started)| match started.in_flight {
            Some(in_flight) => in_flight.most,
            None if *other == place || may_take_from(other) => Amount::default(),
            None => started.reserved,
        };
        self.started.iter().map(cost).sum()
    }

    fn fits(&self, taken: Amount, more: Amount) -> bool {
        taken.room_for(more, &self.budget).0 >= 1.0
    }
}
