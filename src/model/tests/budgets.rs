//! Cost, tokens and concurrency.

use futures::future::join_all;
use rstest::rstest;

use super::*;
use crate::record::GapKind;

/// Only answers cost: a cent for the scripted 100 tokens, and 20 cents for the 2,000 that are reserved.
fn priced(server: &Server, cost_usd: f64) -> ModelSettings {
    let mut settings = ModelSettings {
        answer_tokens: 2000,
        ..server.settings("openai-compatible/small")
    };
    settings
        .prices
        .insert(settings.model.clone(), "0/100".parse().unwrap());
    settings.budget.cost_usd = Some(cost_usd);
    settings
}

#[tokio::test]
async fn agents_in_parallel_cannot_overspend() {
    let server = Server::start(|_, body| {
        let mut reply = says(CLEAN);
        reply["usage"]["completion_tokens"] = body["max_tokens"].clone();
        ok(reply)
    })
    .await;
    let models = models(&priced(&server, 0.55));
    let outcomes = join_all((0..8).map(|_| ask(&models))).await;

    assert!(
        (models.usage().cost_usd.unwrap() - 0.5).abs() < 1e-9,
        "two whole answers and a shorter one"
    );
    let gaps: Vec<_> = outcomes
        .iter()
        .filter_map(|outcome| Some(outcome.as_ref().err()?.gap()))
        .collect();
    assert_eq!(gaps.len(), 5);
    assert!(
        gaps.iter()
            .all(|gap| gap.kind == GapKind::Budget && gap.message.contains("cost budget"))
    );
}

#[tokio::test]
async fn room_that_was_reserved_and_not_used_goes_to_the_next_agent() {
    let server = Server::replying(vec![says(CLEAN)]).await;
    let models = models(&priced(&server, 0.3));
    assert!(
        join_all((0..8).map(|_| ask(&models)))
            .await
            .iter()
            .all(Result::is_ok)
    );
    assert!((models.usage().cost_usd.unwrap() - 0.08).abs() < 1e-9);
}

#[tokio::test]
async fn an_answer_cut_short_by_the_budget_blames_the_budget() {
    let server = Server::replying(vec![completion(json!({ "content": "{" }), "length")]).await;
    assert!(matches!(
        ask(&models(&priced(&server, 0.15))).await,
        Err(ModelError::CostBudget)
    ));
    assert_eq!(server.seen()[0].body["max_tokens"], 1000);
}

#[rstest]
#[tokio::test]
async fn without_a_price_the_token_budget_still_holds(#[values(true, false)] reports_usage: bool) {
    let silent = json!({ "choices": says(CLEAN)["choices"] });
    let server = Server::replying(vec![if reports_usage { says(CLEAN) } else { silent }]).await;
    let mut settings = server.settings("openai-compatible/small");
    settings.budget.tokens = Some(5000);
    let models = models(&settings);
    let outcomes = join_all((0..10).map(|_| ask(&models))).await;

    assert!(
        outcomes
            .iter()
            .any(|outcome| matches!(outcome, Err(ModelError::TokenBudget)))
    );
    let usage = models.usage();
    assert!((1..=5000).contains(&(usage.tokens.input_tokens + usage.tokens.output_tokens)));
    assert_eq!(usage.cost_usd, None);
    assert!(models.notes()[0].contains("no known price"));
}

#[tokio::test]
async fn no_more_requests_are_in_flight_than_allowed() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let settings = settings_at(
        &format!("http://{}", listener.local_addr().unwrap()),
        "openai-compatible/small",
    );
    let models = models(&ModelSettings {
        concurrency: 2,
        ..settings
    });
    tokio::select! {
        _ = join_all((0..6).map(|_| ask(&models))) => panic!("nobody answered"),
        _ = async { (listener.accept().await, listener.accept().await) } => {}
    }
    assert_eq!(
        models.usage().calls.len(),
        2,
        "abandoned requests are listed, and no third was begun"
    );
}

#[tokio::test]
async fn a_question_can_move_to_another_thread() {
    let models = Server::replying(vec![says(CLEAN)]).await.models();
    assert!(
        tokio::spawn(async move { ask(&models).await })
            .await
            .unwrap()
            .is_ok()
    );
}
