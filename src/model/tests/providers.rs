//! Each provider's wire format: a tool call, its result, then the answer.

use rstest::rstest;

use super::*;
use crate::record::Tokens;

const TWO_TURNS: Tokens = Tokens {
    input_tokens: 2000,
    cached_tokens: 1200,
    output_tokens: 200,
};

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

/// One tool turn is allowed, so the second request is the last.
async fn converse(server: &Server, model: &str) -> Vec<Seen> {
    let models = models(&ModelSettings {
        tool_turns: 1,
        ..server.settings(model)
    });
    assert_eq!(ask(&models).await.unwrap().findings, []);
    assert_eq!(models.usage().tokens, TWO_TURNS);
    server.seen()
}

#[rstest]
#[case(
    "openai-compatible/mistral-medium",
    "/v1/chat/completions",
    "authorization",
    "max_tokens"
)]
#[case(
    "openai/gpt-4.1",
    "/v1/chat/completions",
    "authorization",
    "max_completion_tokens"
)]
#[case(
    "azure/our-deployment",
    "/openai/v1/chat/completions",
    "api-key",
    "max_completion_tokens"
)]
#[tokio::test]
async fn chat_completions(
    #[case] model: &str,
    #[case] uri: &str,
    #[case] header: &str,
    #[case] limit: &str,
) {
    let server = Server::replying(vec![calls_tool(r#"{"path": "a.rs"}"#), says(CLEAN)]).await;
    let [first, second] = &converse(&server, model).await[..] else {
        panic!("not two requests")
    };

    assert_eq!(first.uri, uri);
    assert!(first.headers[header].to_str().unwrap().ends_with(KEY));
    assert_eq!(first.body["model"], model.split_once('/').unwrap().1);
    assert_eq!(first.body[limit], 16_000);
    assert!(
        ["temperature", "reasoning_effort", "tool_choice"]
            .iter()
            .all(|name| first.body.get(name).is_none())
    );
    assert_eq!(
        first.body["messages"][1],
        json!({ "role": "user", "content": "The diff.\n\nFind bugs." })
    );
    assert_eq!(first.body["tools"][0]["function"]["name"], "read");
    assert_eq!(first.body["response_format"]["json_schema"]["strict"], true);
    assert_eq!(
        first.body["response_format"]["json_schema"]["schema"]["required"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(second.body["messages"][3]["tool_call_id"], "call_1");
    assert!(
        second.body["messages"][3]["content"]
            .as_str()
            .unwrap()
            .starts_with("text of a.rs")
    );
    assert_eq!(second.body["tool_choice"], "none");
}

#[tokio::test]
async fn an_azure_deployment_keeps_its_api_version() {
    let server = Server::replying(vec![says(CLEAN)]).await;
    let url = format!(
        "{}/openai/deployments/ours/?api-version=2024-10-21",
        server.url
    );
    ask(&models(&settings_at(&url, "azure/gpt-4.1")))
        .await
        .unwrap();
    assert_eq!(
        server.seen()[0].uri,
        "/openai/deployments/ours/chat/completions?api-version=2024-10-21"
    );
}

#[tokio::test]
async fn a_model_that_takes_tools_only_through_responses_is_asked_there() {
    let server = Server::start(|number, _| match number {
        0 => refusal(400, "Function tools are not supported in /v1/chat/completions. Use /v1/responses instead."),
        1 => ok(response(json!([
            { "type": "reasoning", "encrypted_content": "sealed", "summary": [] },
            { "type": "function_call", "call_id": "call_1", "name": "read", "arguments": r#"{"path": "a.rs"}"# },
        ]))),
        _ => ok(response(json!([{ "type": "message", "content": [{ "type": "output_text", "text": CLEAN }] }]))),
    })
    .await;
    let [_, first, second] = &converse(&server, "openai/gpt-5.5").await[..] else {
        panic!("not three requests")
    };

    assert_eq!(first.uri, "/v1/responses");
    assert_eq!(
        (&first.body["store"], &first.body["max_output_tokens"]),
        (&json!(false), &json!(16_000))
    );
    assert_eq!(first.body["tools"][0]["name"], "read");
    assert!(first.body["text"]["format"]["schema"]["properties"]["findings"].is_object());
    assert_eq!(second.body["input"][1]["encrypted_content"], "sealed");
    assert_eq!(second.body["input"][3]["type"], "function_call_output");
}

#[rstest]
#[case("anthropic/claude-sonnet-5", "/v1/messages", "x-api-key")]
#[case(
    "bedrock/arn:aws:bedrock:::profile/ours",
    "/model/arn:aws:bedrock:::profile%2Fours/invoke",
    "authorization"
)]
#[case(
    "vertex/claude-sonnet-5",
    "/v1/projects/shop/locations/global/publishers/anthropic/models/claude-sonnet-5:rawPredict",
    "authorization"
)]
#[tokio::test]
async fn claude_messages(#[case] model: &str, #[case] uri: &str, #[case] header: &str) {
    let turn = json!([
        { "type": "thinking", "thinking": "", "signature": "signed" },
        { "type": "tool_use", "id": "toolu_1", "name": "read", "input": { "path": "a.rs" } },
    ]);
    let answer = claude(json!([{ "type": "text", "text": CLEAN }]), "end_turn");
    let server = Server::replying(vec![claude(turn.clone(), "tool_use"), answer]).await;
    let [first, second] = &converse(&server, model).await[..] else {
        panic!("not two requests")
    };

    let is_direct = model.starts_with("anthropic/");
    assert_eq!(first.uri, uri);
    assert!(first.headers[header].to_str().unwrap().ends_with(KEY));
    assert_eq!(first.headers.contains_key("anthropic-version"), is_direct);
    assert_eq!(first.body.get("model").is_some(), is_direct);
    assert_eq!(first.body.get("anthropic_version").is_some(), !is_direct);
    assert_eq!(
        (&first.body["system"], &first.body["max_tokens"]),
        (&json!("You review."), &json!(16_000))
    );
    let prefix =
        json!([{ "type": "text", "text": "The diff.", "cache_control": { "type": "ephemeral" } }]);
    assert_eq!(first.body["messages"][0]["content"], prefix);
    assert!(first.body["tools"][0]["input_schema"].is_object());
    assert!(first.body["output_config"]["format"]["schema"]["properties"]["findings"].is_object());
    assert_eq!(second.body["messages"][2]["content"], turn);
    assert_eq!(
        second.body["messages"][3]["content"][0]["tool_use_id"],
        "toolu_1"
    );
    assert_eq!(second.body["tool_choice"], json!({ "type": "none" }));
}

#[tokio::test]
async fn a_long_talk_with_claude_keeps_two_cache_marks() {
    let call = claude(
        json!([{ "type": "tool_use", "id": "t", "name": "read", "input": { "path": "a" } }]),
        "tool_use",
    );
    let answer = claude(json!([{ "type": "text", "text": CLEAN }]), "end_turn");
    let server = Server::replying([vec![call; 5], vec![answer]].concat()).await;
    ask(&models(&server.settings("anthropic/scripted")))
        .await
        .unwrap();
    assert_eq!(
        server.seen()[5]
            .body
            .to_string()
            .matches("cache_control")
            .count(),
        2
    );
}

#[tokio::test]
async fn an_older_claude_on_bedrock_gets_the_older_version() {
    let server = Server::start(|_, body| match body["anthropic_version"].as_str() {
        Some("bedrock-2023-05-31") => ok(claude(
            json!([{ "type": "text", "text": CLEAN }]),
            "end_turn",
        )),
        _ => refusal(400, "Invalid API version: 2026-10-21"),
    })
    .await;
    assert_eq!(
        ask(&models(&server.settings("bedrock/older")))
            .await
            .unwrap()
            .findings,
        []
    );
}

#[tokio::test]
async fn gemini_generate_content() {
    let call = json!({ "functionCall": { "name": "read", "args": { "path": "a.rs" } }, "thoughtSignature": "signed" });
    let server = Server::replying(vec![
        gemini(call.clone(), "STOP"),
        gemini(json!({ "text": CLEAN }), "STOP"),
    ])
    .await;
    let [first, second] = &converse(&server, "gemini/gemini-3.5-flash").await[..] else {
        panic!("not two requests")
    };

    assert_eq!(first.uri, "/v1beta/models/gemini-3.5-flash:generateContent");
    assert_eq!(first.headers["x-goog-api-key"], KEY);
    assert_eq!(
        first.body["generationConfig"]["responseMimeType"],
        "application/json"
    );
    assert!(
        first.body["generationConfig"]["responseJsonSchema"]["properties"]["findings"].is_object()
    );
    assert_eq!(
        first.body["tools"][0]["functionDeclarations"][0]["name"],
        "read"
    );
    assert_eq!(second.body["contents"][1]["parts"], json!([call]));
    assert_eq!(
        second.body["contents"][2]["parts"][0]["functionResponse"]["name"],
        "read"
    );
    assert_eq!(
        second.body["toolConfig"]["functionCallingConfig"]["mode"],
        "NONE"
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
#[case("openai/x", json!({ "hello": "world" }), "holds no answer")]
#[tokio::test]
async fn a_failure_with_status_200_is_never_no_findings(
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
