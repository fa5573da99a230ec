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

/// Bills a token for four bytes, and calls a tool for as long as it may. Its answers have the given length.
async fn busy_model(answer_tokens: u64) -> Server {
    Server::start(move |_, body| {
        let may_call = body.get("tools").is_some() && body.get("tool_choice").is_none();
        let mut reply = if may_call { calls_tool(r#"{"path": "huge"}"#) } else { says(CLEAN) };
        let limit = body["max_tokens"].as_u64().unwrap();
        if answer_tokens > limit {
            reply = completion(json!({ "content": "{" }), "length");
        }
        reply["usage"] = json!({ "prompt_tokens": body.to_string().len() / 4, "completion_tokens": answer_tokens.min(limit) });
        ok(reply)
    })
    .await
}

#[tokio::test]
async fn tool_results_are_cut_to_what_the_budget_can_pay_for() {
    let server = busy_model(100).await;
    let mut settings = server.settings("openai-compatible/small");
    settings
        .prices
        .insert(settings.model.clone(), "10/0".parse().unwrap());
    settings.budget.cost_usd = Some(0.2);
    let models = models(&settings);
    ask(&models).await.unwrap();

    assert!(
        server.seen()[1]
            .body
            .to_string()
            .contains("[cut: no room for more]")
    );
    assert!(models.usage().cost_usd.unwrap() <= 0.2);
}

#[tokio::test]
async fn answers_of_full_length_in_parallel_cannot_overspend() {
    let server = busy_model(2000).await;
    let models = models(&priced(&server, 0.85));
    let outcomes = join_all((0..8).map(|_| ask(&models))).await;

    assert!((0.5..=0.85).contains(&models.usage().cost_usd.unwrap()));
    let mut gaps = outcomes
        .iter()
        .filter_map(|outcome| Some(outcome.as_ref().err()?.gap()))
        .peekable();
    assert!(gaps.peek().is_some());
    assert!(gaps.all(|gap| gap.kind == GapKind::Budget && gap.message.contains("cost budget")));
}

#[tokio::test]
async fn an_answer_cut_off_by_thinking_is_never_retried_with_a_lower_limit() {
    let server = Server::start(|_, body| {
        let limit = body["max_tokens"].as_u64().unwrap();
        let mut reply = if limit < 2500 {
            completion(json!({ "content": "" }), "length")
        } else {
            says(CLEAN)
        };
        reply["usage"]["completion_tokens"] = limit.min(2500).into();
        ok(reply)
    })
    .await;
    let models = models(&priced(&server, 1.1));
    let priorities = [
        Priority::High,
        Priority::Normal,
        Priority::Normal,
        Priority::Normal,
    ];
    let asks = priorities.map(|priority| {
        models.ask::<Report>(Ask {
            priority,
            tools: None,
            ..ASK
        })
    });

    assert!(join_all(asks).await[0].is_ok());
    assert!(
        server
            .seen()
            .iter()
            .all(|seen| seen.body["max_tokens"].as_u64() >= Some(2000))
    );
    assert!(models.usage().cost_usd.unwrap() <= 1.1);
}

#[tokio::test]
async fn a_gateway_that_is_down_does_not_use_up_the_budget() {
    let server = Server::start(|number, _| {
        if number < 4 {
            refusal(502, "no upstream")
        } else {
            ok(says(CLEAN))
        }
    })
    .await;
    let models = server.models();
    ask(&models).await.unwrap();
    let is_counted: Vec<_> = models
        .usage()
        .calls
        .iter()
        .map(|call| call.tokens.input_tokens > 0)
        .collect();
    assert_eq!(is_counted, [true, false, false, false, true]);
}

#[tokio::test]
async fn lost_answers_end_as_an_outage_and_leave_money_for_the_next_run() {
    let server = Server::start(|_, _| refusal(504, "timed out")).await;
    let models = models(&priced(&server, 2.0));
    for _ in 0..8 {
        assert!(matches!(
            ask(&models).await,
            Err(ModelError::Unavailable { .. })
        ));
    }
    assert!((0.5..1.0).contains(&models.usage().cost_usd.unwrap()));
}

#[tokio::test]
async fn a_question_of_high_priority_goes_before_those_that_wait() {
    let server = Server::replying(vec![says(CLEAN)]).await;
    let models = models(&ModelSettings {
        concurrency: 1,
        ..server.settings("openai-compatible/small")
    });
    let asks = [
        ("first", Priority::Normal),
        ("low", Priority::Low),
        ("normal", Priority::Normal),
        ("high", Priority::High),
    ];
    join_all(asks.map(|(name, priority)| {
        models.ask::<Report>(Ask {
            name,
            priority,
            ..ASK
        })
    }))
    .await;

    let order: Vec<_> = models
        .usage()
        .calls
        .into_iter()
        .map(|call| call.name)
        .collect();
    assert_eq!(order, ["first", "high", "normal", "low"]);
}

#[tokio::test]
async fn budget_reserved_for_a_finding_is_used_only_for_verification() {
    let server = Server::replying(vec![says(CLEAN)]).await;
    let models = models(&priced(&server, 0.19));
    models.expect_verification(None, "a finding".into(), 1000);
    let ask_at = async |stage| {
        models
            .ask::<Report>(Ask {
                stage,
                priority: Priority::High,
                ..ASK
            })
            .await
    };

    assert!(matches!(
        ask_at(Stage::Agent).await,
        Err(ModelError::CostBudget)
    ));
    assert!(ask_at(Stage::Verification).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn agents_get_no_tool_turn_in_the_second_half_of_the_time() {
    let meter = budget::Meter::new(Budget::default(), 8);
    tokio::time::advance(Budget::default().time.unwrap().mul_f64(0.6)).await;
    let pricing = price::Pricing::Unknown;
    for (stage, has_tools) in [(Stage::Agent, false), (Stage::Verification, true)] {
        let demand = || budget::Demand {
            min_answer_tokens: 0,
            is_rate_limited: false,
            tool_use: exchange::ToolUse::Allowed,
            estimate: CostEstimate::new(&pricing, PromptSize::default()),
            answer_tokens: 2000,
        };
        let ticket = meter.join(stage, Priority::Normal);
        assert_eq!(
            ticket.reserve(&pricing, demand).await.unwrap().is_some(),
            has_tools
        );
    }
}

#[tokio::test]
async fn an_unused_reservation_goes_to_the_next_agent() {
    let server = Server::replying(vec![says(CLEAN)]).await;
    let models = models(&priced(&server, 0.5));
    assert!(
        join_all((0..8).map(|_| ask(&models)))
            .await
            .iter()
            .all(Result::is_ok)
    );
    assert!((models.usage().cost_usd.unwrap() - 0.08).abs() < 1e-9);
}

#[tokio::test]
async fn an_answer_cut_off_by_the_budget_gives_a_budget_error() {
    let server = Server::replying(vec![completion(json!({ "content": "{" }), "length")]).await;
    let models = models(&priced(&server, 0.15));
    let outcome = models
        .ask::<Report>(Ask {
            priority: Priority::High,
            ..ASK
        })
        .await;
    assert!(matches!(outcome, Err(ModelError::CostBudget)));
    assert!((1499..=1500).contains(&server.seen()[0].body["max_tokens"].as_u64().unwrap()));
}

#[rstest]
#[tokio::test]
async fn the_token_budget_applies_without_a_price(#[values(true, false)] reports_usage: bool) {
    let silent = json!({ "choices": says(CLEAN)["choices"] });
    let server = Server::replying(vec![if reports_usage { says(CLEAN) } else { silent }]).await;
    let mut settings = server.settings("openai-compatible/small");
    settings.budget.tokens = Some(9000);
    let models = models(&settings);
    let outcomes = join_all((0..10).map(|_| ask(&models))).await;

    assert!(
        outcomes
            .iter()
            .any(|outcome| matches!(outcome, Err(ModelError::TokenBudget)))
    );
    let usage = models.usage();
    assert!((1..=9000).contains(&(usage.tokens.input_tokens + usage.tokens.output_tokens)));
    assert_eq!(usage.cost_usd, None);
    assert!(
        models
            .notes()
            .iter()
            .any(|note| note.contains("no known price"))
    );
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
        _ = join_all((0..6).map(|_| ask(&models))) => panic!("the server never answers"),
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
