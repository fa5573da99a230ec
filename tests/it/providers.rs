//! Whole reviews against a strict fake of each provider's API.

mod caching;
mod outages;
mod reasoning;
mod schemas;
mod windows;

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Service::*, fixtures::*, *};

const SETTINGS: &str = ".fs-review.yaml";
/// A file that no prompt shows, and what it says.
const HIDDEN: (&str, &str) = ("notes/contract.txt", "Customers were promised every row.");
const NO_FINDINGS: &str = r#"{"findings": []}"#;

/// Makes a checkout whose branch has `off_by_one`. Two agents read it, and what they find is verified.
fn shop() -> Laptop {
    shop_with("mode: agents")
}

/// Makes the same checkout in a mode with one agent and no verification.
fn shop_with_one_reader() -> Laptop {
    shop_with("mode: single")
}

fn shop_with(settings: &str) -> Laptop {
    let laptop = Laptop::with(&[HIDDEN, (SETTINGS, settings)]);
    laptop.commits(BUGGY);
    laptop
}

fn read_hidden_file() -> Reply {
    Reply::Tool("read_file", json!({ "path": HIDDEN.0 }))
}

/// Makes the model read the hidden file first, and find the bug only after that.
fn needs_a_tool_to_find_the_bug(model: &Model) {
    model.finds(off_by_one().on_seeing(HIDDEN.1));
    model.script(|call| call.tool_results().is_empty().then(read_hidden_file));
}

/// Expects a complete review that blocks on the bug, and returns it.
#[track_caller]
fn expect_bug_found(review: Job) -> Value {
    let result = review.run().json();
    assert_eq!(result["complete"], true, "{:#}", result["gaps"]);
    assert_eq!(
        each(&result["findings"], "description"),
        [off_by_one().description()]
    );
    assert_eq!(result["action"], "request-changes");
    result
}

/// Expects an incomplete review, and returns it.
#[track_caller]
fn expect_incomplete(review: Job) -> Value {
    let result = review.run().json();
    assert_eq!(result["complete"], false);
    assert_ne!(result["action"], "approve");
    result
}

/// Expects that a review with tool turns finds and verifies the bug, and returns the review.
#[track_caller]
fn expect_whole_review(provider: &Provider) -> Value {
    needs_a_tool_to_find_the_bug(&provider.model);
    let result = expect_bug_found(provider.review(&shop()));
    assert_eq!(result["findings"][0]["verification"], "confirmed");
    result
}

/// Lists the review's notes that name this model.
fn notes_about<'a>(result: &'a Value, model: &str) -> Vec<&'a str> {
    let notes = result["notes"].as_array().into_iter().flatten().map(text);
    notes
        .filter(|note| note.contains(model) && !note.contains("price"))
        .collect()
}

fn total(provider: &Provider, count: impl Fn(&Answered) -> usize) -> usize {
    provider.answered().iter().map(count).sum()
}

#[rstest]
fn every_service_gives_a_whole_review_and_its_tokens_are_counted(
    #[values(
        Anthropic,
        Bedrock,
        Vertex,
        OpenAi,
        Azure,
        Gemini,
        Ollama,
        LlamaCpp,
        Vllm,
        Groq,
        DeepSeek,
        OpenRouter,
        LiteLlm,
        GeminiCompatible
    )]
    service: Service,
) {
    let provider = Provider::start(service).with(|setup| setup.thinking_tokens = 100);
    let usage = &expect_whole_review(&provider)["usage"];

    provider.expect_nothing_refused();
    assert_eq!(usage["input_tokens"], total(&provider, |it| it.usage.input));
    assert_eq!(
        usage["cached_tokens"],
        total(&provider, |it| it.usage.cache_read)
    );
    assert_eq!(
        usage["output_tokens"],
        total(&provider, |it| it.usage.output)
    );
}

#[rstest]
#[case::claude_without_thinking(Anthropic, "anthropic/claude-haiku-4-5")]
#[case::claude_without_schemas(Anthropic, "anthropic/claude-sonnet-4-20250514")]
#[case::newest_claude(Anthropic, "anthropic/claude-opus-5-6")]
#[case::recent_claude_on_bedrock(Bedrock, "bedrock/global.anthropic.claude-sonnet-5")]
#[case::gpt_that_reasons(OpenAi, "openai/gpt-5")]
#[case::gemini_that_takes_a_schema_or_tools(Gemini, "gemini/gemini-2.5-pro")]
#[case::the_same_in_chat_form(GeminiCompatible, "openai-compatible/gemini-2.5-pro")]
#[case::newest_gemini(Gemini, "gemini/gemini-4-carbon")]
fn documented_model_limits_are_known_without_a_refused_request(
    #[case] service: Service,
    #[case] id: &str,
) {
    let provider = Provider::serving(service, id);
    expect_whole_review(&provider);

    provider.expect_nothing_refused();
}

#[rstest]
#[case(OpenAi, "openai/ft:gpt-4o:acme::abc123")]
#[case(OpenAi, "openai/mistral-medium")]
#[case(OpenAi, "openai/o3-mini-high")]
#[case(Vllm, "openai-compatible/acme::qwen3-max")]
#[case(Azure, "azure/reviews-low")]
#[case(Anthropic, "anthropic/claude-sonnet-5-high")]
#[case(Gemini, "gemini/gemini-3-pro-low")]
#[case(Ollama, "ollama/hf.co/acme/coder-GGUF:Q4_K_M")]
#[case(Vertex, "vertex/claude-sonnet-4-5@20250929")]
#[case(
    Bedrock,
    "bedrock/arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-4-6"
)]
fn a_models_name_is_sent_as_it_was_given(#[case] service: Service, #[case] id: &str) {
    let provider = Provider::serving(service, id);
    provider.model.finds(off_by_one());

    expect_bug_found(provider.review(&shop_with_one_reader()));
}

#[rstest]
#[case::openai(OpenAi, "openai/gpt-5.6-terra", "/v1")]
#[case::a_gateway(OpenAi, "openai-compatible/reviewer", "/v1")]
#[case::azure_resource(Azure, "azure/reviewer", "")]
#[case::azure_v1(Azure, "azure/reviewer", "/openai/v1/")]
#[case::azure_deployment(
    Azure,
    "azure/reviewer",
    "/openai/deployments/reviewer?api-version=2025-04-01-preview"
)]
#[case::azure_version_without_responses(
    Azure,
    "azure/reviewer",
    "/openai/deployments/reviewer?api-version=2024-10-21"
)]
fn a_model_that_takes_tools_only_through_responses_is_asked_there(
    #[case] service: Service,
    #[case] id: &str,
    #[case] root: &str,
) {
    let provider = Provider::serving(service, id)
        .at(root)
        .with(|setup| setup.alias_of = Some("gpt-5.6-terra"));
    expect_whole_review(&provider);

    let refused = provider.refused();
    assert!(
        refused
            .iter()
            .all(|line| line.contains("/chat/completions: ")),
        "{refused:#?}"
    );
}

#[rstest]
#[case("/openai/deployments/reviewer?api-version=2024-10-21")]
#[case("/openai/deployments/reviewer/chat/completions?api-version=2024-10-21")]
fn an_azure_deployments_url_serves_as_the_base(#[case] root: &str) {
    let provider = Provider::serving(Azure, "azure/reviewer")
        .at(root)
        .with(|setup| setup.alias_of = Some("gpt-4.1"));
    expect_whole_review(&provider);

    provider.expect_nothing_refused();
}

#[rstest]
#[case::an_empty_answer(r#"{"findings": [], "verdict": "rejected", "reason": "It looks right."}"#)]
#[case::prose("I will read the contract first.")]
fn commentary_is_not_the_answer_and_goes_back_as_commentary(#[case] commentary: &str) {
    let provider = Provider::serving(OpenAi, "openai/gpt-5.6-terra")
        .with(|setup| setup.commentary = Some(commentary.into()));
    expect_whole_review(&provider);

    let last = provider.answered().pop().unwrap();
    assert_eq!(last.path, "/v1/responses");
    assert!(each(&last.body["input"], "phase").contains(&"commentary"));
}

#[test]
fn commentary_that_fits_the_schema_does_not_reject_a_finding() {
    let provider = Provider::serving(OpenAi, "openai/gpt-5.6-terra");
    provider.model.finds(off_by_one().rejected());
    provider.review(&shop()).run();
    let rejection = provider.answered().pop().unwrap().text;
    expect_in(&rejection, "rejected");

    let provider = Provider::serving(OpenAi, "openai/gpt-5.6-terra")
        .with(|setup| setup.commentary = Some(rejection));
    expect_whole_review(&provider);
}

#[rstest]
#[case(Anthropic, "anthropic/claude-sonnet-5")]
#[case(OpenAi, "openai/gpt-4.1")]
#[case(OpenAi, "openai/gpt-5.6-terra")]
#[case(Gemini, "gemini/gemini-3-pro")]
#[case(Ollama, "ollama/qwen3")]
fn an_answer_that_is_cut_off_or_refused_is_never_read_as_no_findings(
    #[case] service: Service,
    #[case] id: &str,
) {
    let laptop = shop_with_one_reader();
    for reply in [Reply::Truncated, Reply::Refusal] {
        let provider = Provider::serving(service, id);
        provider.model.answers(Stage::Agent, reply);

        expect_incomplete(provider.review(&laptop));
    }
}

#[rstest]
#[case(Anthropic, json!({
    "content": [{ "type": "text", "text": NO_FINDINGS }], "stop_reason": "schema_enforcement_failed",
}))]
#[case(Gemini, json!({
    "candidates": [{ "content": { "parts": [{ "text": NO_FINDINGS }] }, "finishReason": "CONTINUATION" }],
}))]
#[case(Ollama, json!({ "message": { "role": "assistant", "content": NO_FINDINGS }, "done": false }))]
#[case(OpenRouter, json!({ "choices": [{
    "message": { "role": "assistant", "content": NO_FINDINGS },
    "finish_reason": "error", "error": { "code": 502, "message": "Provider disconnected" },
}] }))]
fn an_answer_that_the_service_calls_unfinished_is_not_used(
    #[case] service: Service,
    #[case] reply: Value,
) {
    let provider = Provider::start(service);
    provider.model.finds(off_by_one());
    provider
        .model
        .server
        .inject(Fault::on("POST", Upset::Answer(Response::ok(reply))));
    let result = provider.review(&shop_with_one_reader()).run().json();

    assert!(
        result["action"] == "request-changes" || result["complete"] == false,
        "{}",
        result["action"]
    );
}
