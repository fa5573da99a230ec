//! Prompt caching: the prompt that agents share is billed once.

use std::{thread, time::Duration};

use super::*;

/// A lower bound on the change's size in tokens.
const CHANGE_TOKENS: usize = 2_000;
const LAST_TURN: &str =
    "No more tools can be called. Give your answer now, from what you have read.";

/// Makes a change that is long enough to be cached.
fn long_change(settings: &str) -> Laptop {
    let laptop = shop_with(settings);
    laptop.commits(&[("src/settings.py", &numbered("setting", 500))]);
    laptop
}

fn agent_turns(provider: &Provider) -> Vec<Answered> {
    let mut answered = provider.answered();
    answered.retain(|it| it.call.stage == Stage::Agent);
    answered
}

/// Counts the agents' requests that did not read the change from the cache.
fn times_paid(provider: &Provider) -> usize {
    let turns = agent_turns(provider);
    turns
        .iter()
        .filter(|turn| turn.usage.cache_read < CHANGE_TOKENS)
        .count()
}

fn forbids_tools(turn: &Answered) -> bool {
    let choice = &turn.body["tool_choice"];
    choice == "none" || choice["type"] == "none"
}

#[rstest]
#[case(Anthropic, "anthropic/claude-sonnet-5")]
#[case(Bedrock, "bedrock/us.anthropic.claude-sonnet-4-6")]
#[case(Vertex, "vertex/claude-sonnet-5")]
#[case(OpenRouter, "openai-compatible/anthropic/claude-sonnet-5")]
#[case(LiteLlm, "openai-compatible/claude-sonnet-5")]
#[case(LiteLlm, "openai-compatible/anthropic/claude-sonnet-5")]
#[case(LiteLlm, "openai/claude-sonnet-5")]
#[case(OpenAi, "openai/gpt-5.6-terra")]
#[case(Azure, "azure/gpt-5.6-terra")]
fn agents_that_start_together_pay_for_the_change_once(#[case] service: Service, #[case] id: &str) {
    // Vertex's default policy makes the first request fail, as does GPT's refusal of chat completions.
    let provider =
        Provider::serving(service, id).with(|setup| setup.forbids_structured_outputs = true);
    needs_a_tool_to_find_the_bug(&provider.model);
    // Slow enough that requests which are sent together all miss the cache.
    provider.model.script(|call| {
        if call.stage == Stage::Agent && call.tool_results().is_empty() {
            thread::sleep(Duration::from_millis(200));
        }
        None
    });
    let result = expect_bug_found(provider.review(&long_change("mode: agents")));

    assert!(agent_turns(&provider).len() >= 6);
    assert_eq!(times_paid(&provider), 1);
    assert_eq!(
        result["usage"]["cached_tokens"],
        total(&provider, |it| it.usage.cache_read)
    );
}

#[rstest]
fn each_tool_turn_reads_the_one_before_from_the_cache_and_so_does_the_last(
    #[values(Anthropic, Bedrock, Vertex, OpenRouter, LiteLlm)] service: Service,
) {
    let provider = Provider::start(service);
    provider.model.finds(off_by_one());
    provider
        .model
        .script(|call| (!call.prompt.contains(LAST_TURN)).then(read_hidden_file));
    expect_bug_found(
        provider
            .review(&long_change("mode: single"))
            .env("FS_REVIEW_TOOL_TURNS", 6),
    );

    provider.expect_nothing_refused();
    let turns = agent_turns(&provider);
    assert_eq!(turns.len(), 7);
    assert_eq!(times_paid(&provider), 1);
    for pair in turns[1..].windows(2) {
        assert_eq!(pair[1].usage.cache_read, pair[0].usage.input);
    }
}

/// Reviews with an agent that calls a tool whenever it can, and expects the bug to be found.
fn find_bug_calling_tools_throughout(service: Service, tool_turns: usize) -> Provider {
    let provider = Provider::start(service);
    provider.model.finds(off_by_one());
    provider.model.answers(Stage::Agent, read_hidden_file());
    expect_bug_found(
        provider
            .review(&shop_with_one_reader())
            .env("FS_REVIEW_TOOL_TURNS", tool_turns),
    );
    provider
}

#[rstest]
fn a_model_that_calls_tools_after_its_last_turn_is_then_forbidden_to(
    #[values(Anthropic, OpenRouter)] service: Service,
) {
    let provider = find_bug_calling_tools_throughout(service, 1);

    provider.expect_nothing_refused();
    let forbidden: Vec<_> = agent_turns(&provider).iter().map(forbids_tools).collect();
    assert_eq!(forbidden, [false, false, true]);
}

#[rstest]
fn a_model_that_never_stops_calling_tools_still_answers(
    #[values(OpenAi, Gemini, Ollama, LlamaCpp, Groq)] service: Service,
) {
    let provider = find_bug_calling_tools_throughout(service, 2);

    provider.expect_nothing_refused();
}

#[rstest]
fn a_gateway_costs_about_as_much_as_claude_itself(#[values(OpenRouter, LiteLlm)] service: Service) {
    let provider = Provider::start(service);
    needs_a_tool_to_find_the_bug(&provider.model);
    let direct = Provider::start(Anthropic);
    needs_a_tool_to_find_the_bug(&direct.model);
    let laptop = long_change("mode: single");
    let cost = |provider: &Provider| {
        expect_bug_found(provider.review(&laptop).without("FS_REVIEW_PRICES"))["usage"]["cost_usd"]
            .as_f64()
            .unwrap()
    };

    let ratio = cost(&provider) / cost(&direct);
    // A schema in the prompt adds a little. Without the cache it would be about 1.5.
    assert!((0.95..1.15).contains(&ratio), "{ratio}");
}

#[test]
fn a_gpt_deployment_that_refuses_breakpoints_is_asked_without_them() {
    let provider = Provider::serving(Azure, "azure/gpt-5.6-terra")
        .with(|setup| setup.alias_of = Some("gpt-4.1"));
    needs_a_tool_to_find_the_bug(&provider.model);

    expect_bug_found(provider.review(&long_change("mode: agents")));
}
