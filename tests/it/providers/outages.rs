//! Waiting for rate limits, falling back from a slow model, and counting the cost of a lost answer.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use super::*;

const MINUTES: &str = "FS_REVIEW_MAX_MINUTES";

fn too_many(error: Value) -> Response {
    Response::json(429, json!({ "error": error }))
}

fn limit_saying(message: &str) -> Response {
    too_many(json!({ "message": message, "type": "tokens", "code": "rate_limit_exceeded" }))
}

/// Writes Gemini's 429, whose first sentence is also OpenAI's for an empty account. Source: dcdpr/jp#1061.
fn gemini_limit(quota: &str, delay: &str) -> Response {
    let kind = |name| format!("type.googleapis.com/google.rpc.{name}");
    too_many(json!({
        "code": 429, "status": "RESOURCE_EXHAUSTED",
        "message": "You exceeded your current quota, please check your plan and billing details.",
        "details": [
            { "@type": kind("QuotaFailure"), "violations": [{ "quotaId": quota, "quotaValue": "20" }] },
            { "@type": kind("RetryInfo"), "retryDelay": delay },
        ],
    }))
}

fn requests(provider: &Provider) -> usize {
    provider.model.server.requests().len()
}

#[rstest]
#[case::retry_after(Anthropic, limit_saying("Rate limited").header("retry-after", 2))]
#[case::retry_after_ms(Azure, limit_saying("Rate limited").header("retry-after-ms", 2_000))]
#[case::retry_delay(
    Gemini,
    gemini_limit("GenerateRequestsPerMinutePerProjectPerModel", "2.04s")
)]
#[case::try_again_in(
    OpenAi,
    limit_saying("Rate limit reached on tokens per min (TPM). Please try again in 2.04s.")
)]
#[case::retry_after_in_words(
    Azure,
    limit_saying("Requests have exceeded token rate limit. Please retry after 2 seconds.")
)]
fn a_retry_waits_for_the_rate_limits_delay(#[case] service: Service, #[case] limit: Response) {
    let provider = Provider::start(service);
    provider.model.finds(off_by_one());
    let began = OnceLock::new();
    let is_limited =
        move |_: &Request| began.get_or_init(Instant::now).elapsed() < Duration::from_secs(2);
    provider
        .model
        .server
        .inject(Fault::when(is_limited, Upset::Answer(limit)).always());
    expect_bug_found(provider.review(&shop_with_one_reader()));

    assert_eq!(requests(&provider), 2);
}

#[test]
fn many_rate_limits_in_a_row_do_not_end_the_review() {
    let provider = Provider::start(Gemini);
    let limit = gemini_limit("GenerateRequestsPerMinutePerProjectPerModel", "0.02s");
    provider.model.finds(off_by_one());
    provider
        .model
        .server
        .inject(Fault::on("POST", Upset::Answer(limit)).times(6));

    expect_bug_found(provider.review(&shop_with_one_reader()));
}

#[rstest]
#[case::bedrock(
    Bedrock,
    Response::error(429, "Too many tokens, please wait before trying again.")
)]
#[case::vertex(Vertex, too_many(json!({
    "code": 429, "status": "RESOURCE_EXHAUSTED",
    "message": "Quota exceeded for online_prediction_requests_per_base_model. Please submit a quota increase request.",
})))]
#[case::inside_a_success(OpenRouter, Response::ok(json!({ "error": { "code": 429, "message": "Rate limited" } })))]
fn a_rate_limit_that_names_no_delay_is_waited_out_too(
    #[case] service: Service,
    #[case] limit: Response,
) {
    let provider = Provider::start(service);
    provider.model.finds(off_by_one());
    provider
        .model
        .server
        .inject(Fault::on("POST", Upset::Answer(limit)));

    expect_bug_found(provider.review(&shop_with_one_reader()));
}

#[rstest]
#[case::gemini_per_day(
    Gemini,
    gemini_limit("GenerateRequestsPerDayPerProjectPerModel-FreeTier", "1s")
)]
#[case::bedrock_per_day(
    Bedrock,
    Response::error(429, "Too many tokens per day, please wait before trying again.")
)]
#[case::openai_no_credit(OpenAi, too_many(json!({
    "type": "insufficient_quota", "message": "You exceeded your current quota.",
})))]
#[case::anthropic_spend_cap(Anthropic, too_many(json!({
    "type": "rate_limit_error", "message": "You have reached your API usage limits.",
    "details": { "error_code": "enforced_spend_limit_reached" },
})))]
#[case::longer_than_the_budget(Azure, limit_saying("Please retry after 86400 seconds."))]
fn a_quota_that_resets_after_the_time_budget_fails_at_once(
    #[case] service: Service,
    #[case] limit: Response,
) {
    let provider = Provider::start(service);
    provider
        .model
        .server
        .inject(Fault::on("POST", Upset::Answer(limit)).always());
    expect_incomplete(provider.review(&shop_with_one_reader()).env(MINUTES, 0.2));

    assert_eq!(requests(&provider), 1);
}

#[test]
fn a_rate_limit_that_never_lifts_ends_with_the_time_budget() {
    let provider = Provider::start(Anthropic);
    let limit = limit_saying("Rate limited").header("retry-after-ms", 200);
    provider
        .model
        .server
        .inject(Fault::on("POST", Upset::Answer(limit)).always());

    expect_incomplete(provider.review(&shop()).env(MINUTES, 0.03));
}

#[test]
fn fewer_calls_are_in_flight_after_a_rate_limit() {
    let provider = Provider::start(LlamaCpp);
    provider.model.finds(off_by_one());
    // The server takes one call at a time.
    let in_flight = AtomicUsize::new(0);
    provider.model.script(move |_| {
        if in_flight.compare_exchange(0, 1, SeqCst, SeqCst).is_err() {
            return Some(Reply::Status(429));
        }
        thread::sleep(Duration::from_millis(150));
        in_flight.store(0, SeqCst);
        None
    });
    let laptop = shop();
    laptop.commits(&[("src/auth/login.py", "tries = 3\n")]);
    expect_bug_found(provider.review(&laptop));

    let answered = provider.answered().len();
    assert!(answered >= 6, "{answered} calls");
    assert!(
        provider.refused().len() <= 2 * answered,
        "{:#?}",
        provider.refused()
    );
}

#[test]
fn a_model_that_never_answers_leaves_time_for_the_fallback() {
    let provider = Provider::start(Anthropic);
    let _hanging = provider.model.hangs();
    let fallback = Provider::start(Gemini);
    fallback.model.finds(off_by_one());
    let laptop = shop_with_one_reader();
    let review = provider.review(&laptop).envs([
        ("FS_REVIEW_FALLBACK_MODEL", "gemini/gemini-3-flash-preview"),
        (
            "FS_REVIEW_PROVIDER_URLS",
            &format!("gemini={}", fallback.model.server.url),
        ),
        ("GEMINI_API_KEY", MODEL_KEY),
        (MINUTES, "0.08"),
    ]);

    expect_bug_found(review);
}

/// Returns the usage of a one-agent review, without and with a fault in its first request.
fn usage_without_and_with(upset: Upset) -> [Value; 2] {
    let provider = Provider::start(Gemini);
    provider.model.finds(off_by_one());
    let laptop = shop_with_one_reader();
    let usage = || expect_bug_found(provider.review(&laptop))["usage"].take();
    let usual = usage();
    provider.model.server.inject(Fault::on("POST", upset));
    [usual, usage()]
}

#[rstest]
#[case::bad_gateway(Upset::StatusAfter(502))]
#[case::gateway_timeout(Upset::StatusAfter(504))]
#[case::cut_connection(Upset::Drop)]
fn an_answer_that_may_have_been_billed_is_counted(#[case] upset: Upset) {
    let [usual, upset] = usage_without_and_with(upset);

    for field in ["input_tokens", "cost_usd"] {
        let times = upset[field].as_f64().unwrap() / usual[field].as_f64().unwrap();
        assert!(times > 1.5, "{field} is {times} times the usual");
    }
}

#[rstest]
fn a_rejected_request_is_not_counted(#[values(429, 503)] status: u16) {
    let [usual, upset] = usage_without_and_with(Upset::status(status));

    assert_eq!(upset["input_tokens"], usual["input_tokens"]);
}
