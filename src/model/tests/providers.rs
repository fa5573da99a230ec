//! Tests of each API's failure replies, and of the expected capabilities. The integration tests run whole reviews
//! against strict fakes.

use rstest::rstest;

use super::*;
use crate::model::capabilities::{Address, Api, Caching, Capabilities, Schemas};

const ONE_FINDING: &str = r#"{"findings": [{"line": 3, "weight": "low"}]}"#;

fn claude(content: Value, stop_reason: &str) -> Value {
    let usage = json!({
        "input_tokens": 100, "cache_creation_input_tokens": 300, "cache_read_input_tokens": 600, "output_tokens": 100,
    });
    json!({ "type": "message", "role": "assistant", "content": content, "stop_reason": stop_reason, "usage": usage })
}

fn gemini(part: Value, reason: &str) -> Value {
    json!({
        "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": reason }],
        "usageMetadata": {
            "promptTokenCount": 1000, "cachedContentTokenCount": 600, "candidatesTokenCount": 30,
            "thoughtsTokenCount": 70, "totalTokenCount": 1100,
        },
    })
}

fn response(output: Value) -> Value {
    json!({
        "id": "resp_1", "object": "response", "status": "completed", "model": "gpt-5.5", "output": output,
        "usage": { "input_tokens": 1000, "input_tokens_details": { "cached_tokens": 600 }, "output_tokens": 100 },
    })
}

#[rstest]
#[case(
    "openai/gpt-5.6",
    Address::Default,
    Api::Responses,
    Schemas::Always,
    Caching::Breakpoint
)]
#[case(
    "openai/gpt-4.1",
    Address::Custom,
    Api::Chat,
    Schemas::Always,
    Caching::Key
)]
#[case(
    "openai/Qwen/Qwen3",
    Address::Custom,
    Api::Chat,
    Schemas::WithoutTools,
    Caching::Automatic
)]
#[case(
    "azure/our-deployment",
    Address::Custom,
    Api::Chat,
    Schemas::Always,
    Caching::Key
)]
#[case(
    "azure/gpt-5.5",
    Address::Custom,
    Api::Responses,
    Schemas::Always,
    Caching::Key
)]
#[case(
    "anthropic/claude-opus-4-1",
    Address::Default,
    Api::Messages,
    Schemas::Never,
    Caching::Marks
)]
#[case(
    "bedrock/arn:aws:bedrock:::profile/ours",
    Address::Default,
    Api::Messages,
    Schemas::Always,
    Caching::Marks
)]
#[case(
    "openai-compatible/anthropic/claude-sonnet-5",
    Address::Custom,
    Api::Chat,
    Schemas::WithoutTools,
    Caching::Marks
)]
#[case(
    "gemini/gemini-2.5-pro",
    Address::Default,
    Api::Gemini,
    Schemas::WithoutTools,
    Caching::Automatic
)]
#[case(
    "ollama/gpt-oss:20b",
    Address::Default,
    Api::Ollama,
    Schemas::WithoutTools,
    Caching::Automatic
)]
fn capabilities_are_chosen_from_the_model_and_address(
    #[case] model: &str,
    #[case] address: Address,
    #[case] api: Api,
    #[case] schemas: Schemas,
    #[case] caching: Caching,
) {
    let capabilities = Capabilities::of(&model.parse().unwrap(), address);
    assert_eq!(
        (capabilities.api, capabilities.schemas, capabilities.caching),
        (api, schemas, caching)
    );
}

#[rstest]
#[case(
    "azure/x",
    "/openai/deployments/ours/chat/completions?api-version=1",
    "/openai/deployments/ours/chat/completions?api-version=1"
)]
#[case(
    "azure/gpt-5.5",
    "/openai/deployments/ours/?api-version=1",
    "/openai/v1/responses"
)]
#[case("gemini/models/x", "", "/v1beta/models/x:generateContent")]
#[case("anthropic/x", "/v1/messages", "/v1/messages")]
#[case("ollama/x", "/v1/", "/api/chat")]
#[case("ollama/x", "/team/api", "/team/api/chat")]
#[case(
    "bedrock/arn:aws:::profile/ours",
    "",
    "/model/arn:aws:::profile%2Fours/invoke"
)]
#[tokio::test]
async fn a_base_url_leads_to_the_endpoint(
    #[case] model: &str,
    #[case] path: &str,
    #[case] uri: &str,
) {
    let server = Server::start(|_, _| refusal(400, "no")).await;
    let settings = settings_at(&format!("{}{path}", server.url), model);
    ask(&models(&settings)).await.unwrap_err();
    assert_eq!(server.seen()[0].uri, uri);
}

#[rstest]
#[case(ok(says(CLEAN)), true)]
#[case(refusal(400, "Use /v1/responses instead."), false)]
#[tokio::test]
async fn a_proxy_without_responses_gets_chat_completions(
    #[case] chat: Response,
    #[case] is_answered: bool,
) {
    let chat = Arc::new(Mutex::new(Some(chat)));
    let server = Server::start(move |_, body| match body.get("messages") {
        Some(_) => chat.lock().unwrap().take().unwrap(),
        None => refusal(404, "Resource not found"),
    })
    .await;
    assert_eq!(
        ask(&models(&server.settings("azure/gpt-5.4")))
            .await
            .is_ok(),
        is_answered
    );
    assert_eq!(server.seen().len(), 2);
}

#[tokio::test]
async fn a_length_limit_that_is_refused_is_lowered() {
    let server = Server::start(|_, body| match body["max_tokens"].as_u64() {
        Some(..=8192) => ok(says(CLEAN)),
        _ => refusal(
            400,
            "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
        ),
    })
    .await;
    let models = server.models();
    ask(&models).await.unwrap();
    assert!(
        models
            .notes()
            .iter()
            .any(|note| note.contains("a lower one was used"))
    );
}

#[rstest]
#[case(
    "openai-compatible/x",
    says(CLEAN),
    refusal(400, "tool_use_failed: the context window of the tool")
)]
#[case("gemini/x", gemini(json!({ "text": CLEAN }), "STOP"), ok(gemini(json!({ "text": CLEAN }), "MALFORMED_FUNCTION_CALL")))]
#[case(
    "azure/gpt-5.5",
    response(json!([{ "type": "message", "content": [{ "type": "output_text", "text": CLEAN }] }])),
    ok(response(json!([{ "type": "message", "phase": "commentary", "content": [{ "type": "output_text", "text": CLEAN }] }])))
)]
#[case(
    "azure/gpt-5.5",
    response(json!([{ "type": "message", "content": [{ "type": "output_text", "text": CLEAN }] }])),
    ok(response(json!([
        { "type": "message", "phase": "final_answer", "content": [{ "type": "output_text", "text": ONE_FINDING }] },
        { "type": "message", "phase": "final_answer", "content": [{ "type": "output_text", "text": CLEAN }] },
    ])))
)]
#[case(
    "anthropic/x",
    claude(json!([{ "type": "text", "text": CLEAN }]), "end_turn"),
    ok(claude(json!([{ "type": "thinking", "thinking": CLEAN }]), "end_turn"))
)]
#[tokio::test]
async fn a_turn_with_no_answer_is_asked_for_again(
    #[case] model: &str,
    #[case] answer: Value,
    #[case] first: Response,
) {
    let server = Server::after(first, answer).await;
    ask(&models(&server.settings(model))).await.unwrap();
    assert!(
        server.seen()[1]
            .body
            .to_string()
            .contains("That answer cannot be used")
    );
}

#[rstest]
#[case("openai/x", completion(json!({ "content": CLEAN }), "length"), "cut off")]
#[case("openai/x", completion(json!({ "content": CLEAN }), "content_filter"), "refused to answer")]
#[case("openai/x", completion(json!({ "content": null, "refusal": "I cannot." }), "stop"), "answer: I cannot.")]
#[case("anthropic/x", claude(json!([{ "type": "text", "text": CLEAN }]), "max_tokens"), "cut off")]
#[case("anthropic/x", claude(json!([]), "refusal"), "refused to answer")]
#[case("bedrock/x", claude(json!([]), "schema_enforcement_failed"), "refused to answer")]
#[case("vertex/x", claude(json!([]), "model_context_window_exceeded"), "too long")]
#[case("gemini/x", gemini(json!({ "text": CLEAN }), "MAX_TOKENS"), "cut off")]
#[case("gemini/x", json!({ "candidates": [{ "finishReason": "SAFETY" }] }), "answer: SAFETY")]
#[case("gemini/x", json!({ "promptFeedback": { "blockReason": "OTHER" } }), "answer: OTHER")]
#[case("ollama/x", json!({ "message": { "content": CLEAN }, "done": false }), "cut off")]
#[case("ollama/x", json!({ "message": { "content": CLEAN }, "done_reason": "length", "eval_count": 9 }), "too long")]
#[case("gemini/x", gemini(json!({ "text": CLEAN }), "CONTINUATION"), "cut off")]
#[case("openai/x", json!({ "hello": "world" }), "holds no answer")]
#[tokio::test]
async fn a_failure_with_status_200_is_an_error(
    #[case] model: &str,
    #[case] body: Value,
    #[case] why: &str,
) {
    let server = Server::replying(vec![body]).await;
    let error = ask(&models(&server.settings(model)))
        .await
        .unwrap_err()
        .to_string();
    assert!(error.contains(why), "{error}");
    assert_eq!(server.seen().len(), 1);
}
