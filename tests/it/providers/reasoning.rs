//! Reasoning effort, and what happens when thinking uses up the output limit.

use super::*;

const EFFORT: &str = "FS_REVIEW_REASONING_EFFORT";

#[rstest]
#[case(Anthropic, "anthropic/claude-sonnet-5", "/output_config/effort")]
#[case(
    Bedrock,
    "bedrock/us.anthropic.claude-sonnet-4-6",
    "/output_config/effort"
)]
#[case(Vertex, "vertex/claude-sonnet-5", "/output_config/effort")]
#[case(OpenAi, "openai/gpt-5", "/reasoning_effort")]
#[case(OpenAi, "openai/gpt-5.6-terra", "/reasoning/effort")]
#[case(
    Gemini,
    "gemini/gemini-3-pro",
    "/generationConfig/thinkingConfig/thinkingLevel"
)]
#[case(Ollama, "ollama/gpt-oss", "/think")]
#[case(Groq, "openai-compatible/openai/gpt-oss-120b", "/reasoning_effort")]
fn the_effort_goes_in_the_apis_own_field_and_only_when_set(
    #[case] service: Service,
    #[case] id: &str,
    #[case] field: &str,
) {
    let provider = Provider::serving(service, id);
    needs_a_tool_to_find_the_bug(&provider.model);
    let laptop = shop_with_one_reader();
    let sent = || {
        provider
            .answered()
            .pop()
            .unwrap()
            .body
            .pointer(field)
            .map(|effort| text(effort).to_lowercase())
    };

    expect_bug_found(provider.review(&laptop));
    assert_eq!(sent(), None);
    expect_bug_found(provider.review(&laptop).env(EFFORT, "low"));
    assert_eq!(sent().as_deref(), Some("low"));
}

#[rstest]
#[case(Anthropic, "anthropic/claude-haiku-4-5", "max")]
#[case(Anthropic, "anthropic/claude-sonnet-4-6", "xhigh")]
#[case(Anthropic, "anthropic/claude-sonnet-5", "minimal")]
#[case(Anthropic, "anthropic/claude-opus-5-6", "none")]
#[case(OpenAi, "openai/gpt-4.1", "medium")]
#[case(OpenAi, "openai/gpt-5", "none")]
#[case(OpenAi, "openai/gpt-6-astra", "none")]
#[case(Gemini, "gemini/gemini-2.5-pro", "none")]
#[case(Gemini, "gemini/gemini-2.5-flash", "max")]
#[case(Gemini, "gemini/gemini-3-pro", "medium")]
#[case(GeminiCompatible, "openai-compatible/gemini-3-pro", "xhigh")]
#[case(Groq, "openai-compatible/openai/gpt-oss-120b", "minimal")]
#[case(Ollama, "ollama/gpt-oss", "xhigh")]
fn an_unsupported_effort_keeps_the_tools_and_the_schema(
    #[case] service: Service,
    #[case] id: &str,
    #[case] effort: &str,
) {
    let provider = Provider::serving(service, id);
    needs_a_tool_to_find_the_bug(&provider.model);
    let result = expect_bug_found(provider.review(&shop_with_one_reader()).env(EFFORT, effort));

    expect_not_in(&notes_about(&result, id).concat(), "schema");
}

#[test]
fn a_model_that_cannot_think_is_asked_without_an_effort_and_the_review_says_so() {
    let provider = Provider::start(Ollama).with(|setup| setup.lacks_thinking = true);
    needs_a_tool_to_find_the_bug(&provider.model);
    let result = expect_bug_found(provider.review(&shop()).env(EFFORT, "high"));

    expect_in(&notes_about(&result, "qwen3").concat(), "effort");
}

#[test]
fn an_unknown_effort_is_an_error_that_lists_the_known_ones() {
    let provider = Provider::start(Anthropic);
    let run = provider.review(&shop()).env(EFFORT, "hard").run();

    assert_ne!(run.code, Some(0));
    run.expect_said("xhigh");
    provider.model.expect_no_calls();
}

#[rstest]
#[case(Anthropic, "anthropic/claude-sonnet-5")]
#[case(OpenAi, "openai/gpt-5")]
#[case(OpenAi, "openai/gpt-5.6-terra")]
#[case(Gemini, "gemini/gemini-3-pro")]
#[case(Ollama, "ollama/qwen3")]
#[case(LlamaCpp, "openai-compatible/qwen3")]
#[case(OpenRouter, "openai-compatible/anthropic/claude-sonnet-5")]
fn thinking_that_reaches_the_output_limit_is_retried_with_twice_the_limit(
    #[case] service: Service,
    #[case] id: &str,
) {
    let provider = Provider::serving(service, id).with(|setup| setup.thinking_tokens = 3_000);
    provider.model.finds(off_by_one());
    let result = expect_bug_found(
        provider
            .review(&shop_with_one_reader())
            .env("FS_REVIEW_ANSWER_TOKENS", 2_000),
    );

    let limits: Vec<_> = provider.answered().iter().map(|it| it.limit).collect();
    assert_eq!(limits, [Some(2_000), Some(4_000)]);
    assert_eq!(
        result["usage"]["output_tokens"],
        total(&provider, |it| it.usage.output)
    );
}

#[test]
fn thinking_that_never_ends_is_given_up() {
    let provider = Provider::start(Anthropic).with(|setup| setup.thinking_tokens = 1_000_000);
    expect_incomplete(
        provider
            .review(&shop_with_one_reader())
            .env("FS_REVIEW_MAX_COST", 0),
    );

    provider.expect_nothing_refused();
    assert!(provider.answered().len() <= 3);
}
