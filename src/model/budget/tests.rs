//! Runs random reviews against the allocator, without a server.

use super::{
    allocator::{Allocator, Demand, NextStep, QueuePosition},
    amount::{Amount, CostEstimate},
};
use crate::{
    model::{
        Budget, Priority,
        exchange::{PromptSize, TokenCounts, ToolUse},
        price::Pricing,
    },
    record::Stage,
};

/// A question to a model that calls a tool whenever it may.
struct Question {
    position: QueuePosition,
    prompt_tokens: u64,
    tool_use: ToolUse,
    has_started: bool,
    /// The length limit of its request in flight.
    in_flight: Option<u32>,
}

#[test]
fn the_budget_is_never_exceeded_and_every_started_question_is_answered() {
    let pricing = Pricing::Configured("3/15".parse().unwrap());
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let limit = random.f64() * 3.0;
        let budget = Budget {
            cost_usd: Some(limit),
            ..Budget::default()
        };
        let mut allocator = Allocator::new(budget, random.usize(1..9));
        let priorities = [Priority::High, Priority::Normal, Priority::Low];
        let mut open: Vec<_> = (0..random.usize(1..12))
            .map(|_| Question {
                position: allocator.join(Stage::Agent, priorities[random.usize(..3)]),
                prompt_tokens: random.u64(500..60_000),
                tool_use: ToolUse::Allowed,
                has_started: false,
                in_flight: None,
            })
            .collect();
        let mut spent = 0.0;
        for step in 0.. {
            assert!(
                step < 50_000,
                "seed {seed}: the questions wait for each other"
            );
            if open.is_empty() {
                break;
            }
            let index = random.usize(..open.len());
            let question = &mut open[index];
            let is_over = match question.in_flight.take() {
                Some(limit) => {
                    let answer = random.u64(..=u64::from(limit.min(3000)));
                    let charged = Amount::of(
                        &pricing,
                        TokenCounts::new(question.prompt_tokens, 0, 0, answer),
                    );
                    allocator.finish_request(question.position, charged);
                    spent += charged.cost;
                    question.prompt_tokens += answer + random.u64(..5000);
                    question.tool_use == ToolUse::Forbidden
                }
                None => ask(&mut allocator, question, &pricing).is_err(),
            };
            if is_over {
                let question = open.swap_remove(index);
                allocator.leave(question.position);
            }
        }
        assert!(spent <= limit, "seed {seed}: {spent} of {limit}");
    }
}

/// Acts on the allocator's decision. It is an error if the question is refused.
fn ask(allocator: &mut Allocator, question: &mut Question, pricing: &Pricing) -> Result<(), ()> {
    let size = PromptSize {
        tokens: question.prompt_tokens,
        cached: 0,
    };
    let demand = Demand {
        tool_use: question.tool_use,
        estimate: CostEstimate::new(pricing, size),
        answer_tokens: 16_000,
        min_answer_tokens: 0,
        is_rate_limited: false,
    };
    match allocator.decide(question.position, &demand) {
        NextStep::Wait => {}
        NextStep::EndTools => question.tool_use = ToolUse::Forbidden,
        NextStep::Send(allowance) => {
            question.has_started = true;
            question.in_flight = Some(allowance.answer_tokens);
        }
        NextStep::Refuse(_) => {
            assert!(
                !question.has_started,
                "a question was refused after it had started"
            );
            return Err(());
        }
    }
    Ok(())
}
