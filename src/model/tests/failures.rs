//! Retries, refusals, and servers that lack something.

use std::time::Duration;

use futures::{StreamExt, stream};
use rstest::rstest;

use super::*;
use crate::record::GapKind;

#[rstest]
#[case(408, "timed out", 5, "unavailable: HTTP 408")]
#[case(429, "Too many tokens per day", 1, "out of credit or quota")]
#[case(
    429,
    "Request too large for gpt-4o on tokens per min",
    1,
    "too long for"
)]
#[case(429, "Please retry after 86400 seconds.", 1, "no time to wait")]
#[case(
    422,
    "Extra inputs are not permitted: def rate_limit()",
    1,
    "rejected the agent request"
)]
#[case(529, "overloaded", 5, "unavailable")]
#[case(429, "insufficient_quota", 1, "out of credit")]
#[case(400, "prompt is too long: 210000 tokens", 1, "too long for")]
#[case(
    400,
    "the request exceeds the available context size",
    1,
    "too long for"
)]
#[case(400, "API key not valid", 1, "refused the API key")]
#[case(
    404,
    "no such model",
    1,
    "rejected the agent request: HTTP 404 no such model"
)]
#[tokio::test]
async fn only_a_temporary_failure_is_retried(
    #[case] status: u16,
    #[case] message: &'static str,
    #[case] requests: usize,
    #[case] expected: &str,
) {
    let server = Server::start(move |_, _| refusal(status, message)).await;
    let error = ask(&server.models()).await.unwrap_err().to_string();
    assert!(
        error.contains(expected) && error.contains("\nhelp: "),
        "{error}"
    );
    assert_eq!(server.seen().len(), requests);
}

#[rstest]
#[case(refusal(503, "down"), false)]
#[case(refusal(429, "slow down"), false)]
#[case(ok(json!({ "error": { "code": 429, "message": "slow down" } })), false)]
#[case(refusal(504, "timed out"), true)]
#[case(ok(json!({ "error": { "message": "the provider behind us failed" } })), true)]
#[case(([("content-type", "application/json")], r#"{"choices": ["#).into_response(), true)]
#[tokio::test]
async fn a_failure_that_may_hide_an_answer_is_counted(
    #[case] failure: Response,
    #[case] is_counted: bool,
) {
    let server = Server::after(failure, says(CLEAN)).await;
    let models = server.models();
    ask(&models).await.unwrap();

    let [failed, answered] = &models.usage().calls[..] else {
        panic!("not two calls")
    };
    assert!(failed.error.is_some() && answered.error.is_none());
    assert_eq!(failed.tokens.input_tokens > 0, is_counted);
    assert_eq!(failed.tokens.output_tokens > 0, is_counted);
}

#[rstest]
#[case(json!({ "choices": [] }))]
#[case(json!({ "choices": [{ "message": { "content": CLEAN }, "finish_reason": "error" }] }))]
#[case(json!({ "choices": [{ "message": { "content": "" }, "error": { "message": "the provider went away" } }] }))]
#[tokio::test]
async fn a_gateways_empty_or_broken_reply_is_asked_for_again(#[case] reply: Value) {
    let server = Server::replying(vec![reply, says(CLEAN)]).await;
    ask(&server.models()).await.unwrap();
    let seen = server.seen();
    assert_eq!((seen.len(), &seen[0].body), (2, &seen[1].body));
}

#[rstest]
#[case("x-should-retry", "false")]
#[case("retry-after", "86400")]
#[tokio::test]
async fn response_headers_can_prevent_retries(
    #[case] name: &'static str,
    #[case] value: &'static str,
) {
    let server =
        Server::start(move |_, _| ([(name, value)], refusal(503, "down")).into_response()).await;
    assert!(ask(&server.models()).await.is_err());
    assert_eq!(server.seen().len(), 1);
}

#[tokio::test]
async fn a_rejected_key_is_tried_once_and_never_shown() {
    let server =
        Server::start(|_, _| refusal(401, &format!("{} wrong key {KEY}", "x".repeat(370)))).await;
    let models = server.models();
    for _ in 0..3 {
        let error = ask(&models).await.unwrap_err();
        assert!(matches!(error, ModelError::KeyRefused { .. }));
        assert!(!format!("{error:?} {:?}", models.usage()).contains(&KEY[..8]));
    }
    assert_eq!(server.seen().len(), 1);
}

#[tokio::test]
async fn an_unreachable_server_is_not_tried_for_the_next_question() {
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let models = models(&settings_at(
        &format!("http://{}", closed.local_addr().unwrap()),
        "openai-compatible/small",
    ));
    for _ in 0..2 {
        assert!(matches!(
            ask(&models).await,
            Err(ModelError::Unreachable { .. })
        ));
    }
    assert_eq!(models.usage().calls.len(), 5);
}

#[tokio::test]
async fn a_silent_server_hits_the_timeout_or_the_time_budget() {
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let settings = settings_at(
        &format!("http://{}", silent.local_addr().unwrap()),
        "openai-compatible/small",
    );
    let short = Duration::from_millis(20);

    let impatient = models(&ModelSettings {
        timeout: short,
        ..settings.clone()
    });
    assert!(matches!(
        ask(&impatient).await,
        Err(ModelError::Timeout { .. })
    ));
    let hurried = models(&ModelSettings {
        budget: Budget {
            time: Some(short),
            ..settings.budget
        },
        ..settings
    });
    assert_eq!(ask(&hurried).await.unwrap_err().gap().kind, GapKind::Time);
}

#[rstest]
#[case(400, "library/gemma does not support tools", "tools")]
#[case(500, "tools param requires --jinja flag", "tools")]
#[case(400, "Use 'max_completion_tokens' instead", "max_tokens")]
#[tokio::test]
async fn a_rejected_field_is_left_out_of_later_requests(
    #[case] status: u16,
    #[case] message: &'static str,
    #[case] field: &'static str,
) {
    let server = Server::start(move |_, body| {
        body.get(field)
            .map_or(ok(says(CLEAN)), |_| refusal(status, message))
    })
    .await;
    let models = server.models();
    for _ in 0..2 {
        ask(&models).await.unwrap();
    }
    assert_eq!(server.seen().len(), 3);
    assert!(
        server.seen()[2]
            .body
            .to_string()
            .contains("additionalProperties"),
        "the schema is still given"
    );
    assert_eq!(
        models
            .notes()
            .iter()
            .any(|note| note.contains("does not take tools")),
        field == "tools"
    );
}

#[tokio::test]
async fn an_empty_refusal_of_a_tools_result_names_the_stage_and_status() {
    let server = Server::start(|number, _| match number {
        0 => ok(calls_tool(r#"{"path": "a.rs"}"#)),
        _ => StatusCode::BAD_REQUEST.into_response(),
    })
    .await;
    let error = ask(&server.models()).await.unwrap_err().to_string();
    assert!(
        error.contains("agent request that carried a tool's result: HTTP 400"),
        "{error}"
    );
}

#[rstest]
#[tokio::test]
async fn an_enormous_answer_is_refused(
    #[values("openai-compatible/small", "bedrock/small")] model: &str,
) {
    let server = Server::replying(vec![says(&"a".repeat(exchange::MAX_ANSWER_BYTES + 1))]).await;
    assert!(matches!(
        ask(&models(&server.settings(model))).await,
        Err(ModelError::TooLarge { .. })
    ));
}

#[rstest]
#[case(200, "larger than 4 MB")]
#[case(401, "refused the API key")]
#[case(503, "unavailable: HTTP 503")]
#[tokio::test]
async fn a_body_of_unknown_length_is_read_only_up_to_the_limit(
    #[values(
        "anthropic",
        "openai",
        "openai-compatible",
        "gemini",
        "azure",
        "bedrock",
        "vertex"
    )]
    provider: &str,
    #[case] status: u16,
    #[case] expected: &str,
) {
    // The body never ends, so a client that waits for all of it times out.
    let server = Server::start(move |_, _| {
        let megabyte = bytes::Bytes::from(vec![b'a'; 1 << 20]);
        let chunks = stream::repeat(megabyte).take(8).chain(stream::pending());
        let body = axum::body::Body::from_stream(chunks.map(Ok::<_, std::io::Error>));
        let headers = [
            ("content-type", "application/json"),
            ("x-should-retry", "false"),
        ];
        (StatusCode::from_u16(status).unwrap(), headers, body).into_response()
    })
    .await;
    let settings = ModelSettings {
        timeout: Duration::from_secs(30),
        ..server.settings(&format!("{provider}/small"))
    };
    let error = ask(&models(&settings)).await.unwrap_err().to_string();
    assert!(error.contains(expected), "{error}");
}

#[rstest]
#[case(503, true)]
#[case(401, false)]
#[tokio::test]
async fn the_fallback_answers_in_an_outage_only(#[case] status: u16, #[case] answered: bool) {
    let server = Server::start(move |_, body| {
        if body["model"] == "spare" {
            ok(says(CLEAN))
        } else {
            refusal(status, "no")
        }
    })
    .await;
    let fallback = "openai-compatible/spare".parse().ok();
    let models = models(&ModelSettings {
        fallback,
        ..server.settings("openai-compatible/small")
    });
    for _ in 0..2 {
        assert_eq!(ask(&models).await.is_ok(), answered);
    }
    assert_eq!(server.seen().len(), if answered { 5 + 2 } else { 1 });
    assert_eq!(
        models
            .notes()
            .iter()
            .any(|note| note.contains("spare answered in its place")),
        answered
    );
}

#[tokio::test]
async fn a_rate_limit_is_waited_out_if_the_fallback_is_down_too() {
    let server = Server::start(|number, body| match body["model"].as_str() {
        Some("spare") => refusal(402, "no credit"),
        _ if number == 0 => ([("retry-after", "25")], refusal(429, "slow down")).into_response(),
        _ => ok(says(CLEAN)),
    })
    .await;
    let fallback = "openai-compatible/spare".parse().ok();
    let models = models(&ModelSettings {
        fallback,
        ..server.settings("openai-compatible/small")
    });
    ask(&models).await.unwrap();
    assert_eq!(server.seen().len(), 3);
}

#[rstest]
#[case(500, "Internal error while processing a tool call")]
#[case(403, "assumed-role/devtools-ci is not authorized")]
#[tokio::test]
async fn an_unrelated_error_that_mentions_tools_does_not_disable_them(
    #[case] status: u16,
    #[case] message: &'static str,
) {
    let server = Server::start(move |_, _| refusal(status, message)).await;
    ask(&models(&server.settings("openai/gpt-4.1")))
        .await
        .unwrap_err();
    let seen = server.seen();
    assert!(seen.iter().all(|it| it.body == seen[0].body));
}
