//! A prompt that a server truncates is never counted as read.

use super::*;

const FIRST_LINE: &str = "setting_1 = 1";

/// Makes a change of about 8,000 tokens, twice Ollama's default window, with a bug on its first line.
fn long_change(provider: &Provider) -> Laptop {
    let bug = Bug::new("settings.py", 1, FIRST_LINE, off_by_one().description());
    provider
        .model
        .finds(bug.on_seeing(&format!("{FIRST_LINE}\n")));
    let laptop = Laptop::with(&[(SETTINGS, "mode: single")]);
    laptop.commits(&[("settings.py", &numbered("setting", 1200))]);
    laptop
}

#[track_caller]
fn expect_found_or_incomplete(provider: &Provider) {
    let result = provider.review(&long_change(provider)).run().json();

    let is_found = each(&result["findings"], "file") == ["settings.py"];
    assert!(
        is_found || result["complete"] == false,
        "{:#}",
        result["coverage"]
    );
    assert_ne!(result["action"], "approve");
}

#[rstest]
#[case::its_own_name("ollama/qwen3", "")]
#[case::its_own_name_and_v1("ollama/qwen3", "/v1")]
#[case::as_a_compatible_server("openai-compatible/qwen3", "/v1")]
#[case::as_openai("openai/gpt-oss:20b", "/v1")]
fn ollama_reads_a_prompt_that_is_longer_than_its_default_window(
    #[case] id: &str,
    #[case] root: &str,
) {
    let provider = Provider::serving(Ollama, id).at(root);
    expect_bug_found(provider.review(&long_change(&provider)));

    provider.expect_nothing_refused();
    assert!(provider.answered().iter().any(|it| it.usage.input > 4_096));
    let last = provider.answered().pop().unwrap();
    assert_eq!(last.path, "/api/chat");
    assert_eq!(last.body["options"]["num_ctx"], 32_768);
    assert_eq!([&last.body["truncate"], &last.body["shift"]], [false; 2]);
}

#[test]
fn ollamas_window_is_the_operators_and_the_same_in_every_request() {
    let provider = Provider::start(Ollama);
    needs_a_tool_to_find_the_bug(&provider.model);
    expect_bug_found(
        provider
            .review(&shop())
            .env("FS_REVIEW_CONTEXT_TOKENS", 20_000),
    );

    for answered in provider.answered() {
        assert_eq!(answered.body["options"]["num_ctx"], 20_000);
    }
}

#[test]
fn ollama_as_a_compatible_server_keeps_its_tool_turns() {
    expect_whole_review(&Provider::serving(Ollama, "openai-compatible/qwen3").at("/v1"));
}

#[rstest]
fn a_prompt_that_the_server_refuses_as_too_long_is_split(
    #[values(Ollama, LlamaCpp, Vllm, Anthropic, OpenRouter, OpenAi, Gemini)] service: Service,
) {
    let provider = Provider::start(service).with(|setup| setup.window = Some(7_000));
    let laptop = long_change(&provider);
    expect_bug_found(
        provider
            .review(&laptop)
            .env("FS_REVIEW_CONTEXT_TOKENS", 128_000),
    );

    assert!(!provider.refused().is_empty());
}

#[rstest]
#[case::an_old_ollama(Ollama, 4_096)]
#[case::a_power_of_two(LlamaCpp, 4_096)]
#[case::half_of_one_and_two_more(LlamaCpp, 4_098)]
#[case::a_round_number(LlamaCpp, 3_500)]
fn a_prompt_that_is_silently_cut_is_never_approved(
    #[case] service: Service,
    #[case] window: usize,
) {
    let provider = Provider::start(service).with(|setup| {
        setup.window = Some(window);
        setup.cuts_long_prompts = true;
    });

    expect_found_or_incomplete(&provider);
}

#[test]
fn a_window_too_small_for_any_prompt_leaves_the_review_incomplete() {
    let provider = Provider::start(Ollama).with(|setup| setup.window = Some(256));

    expect_incomplete(provider.review(&shop()));
    assert!(provider.answered().is_empty());
}

#[test]
fn ollama_behind_a_proxy_that_hides_its_own_api_is_not_trusted_with_a_long_prompt() {
    let provider = Provider::serving(Ollama, "openai-compatible/qwen3").at("/v1");
    provider
        .model
        .server
        .inject(Fault::on("/api/", Upset::status(404)).always());

    expect_found_or_incomplete(&provider);
}

#[test]
fn a_prompt_that_is_larger_than_a_minutes_tokens_is_split() {
    let provider = Provider::start(OpenAi);
    let message = "Request too large for gpt-4.1 on tokens per min (TPM): Limit 7000, Requested 9000. \
        The input or output tokens must be reduced in order to run successfully.";
    let error =
        json!({ "error": { "message": message, "type": "tokens", "code": "rate_limit_exceeded" } });
    let is_too_large = |request: &Request| request.body.len() > 30_000;
    provider
        .model
        .server
        .inject(Fault::when(is_too_large, Upset::Answer(Response::json(429, error))).always());

    expect_bug_found(
        provider
            .review(&long_change(&provider))
            .env("FS_REVIEW_MAX_MINUTES", 0.3),
    );
    assert!(provider.model.server.requests().iter().any(is_too_large));
}
