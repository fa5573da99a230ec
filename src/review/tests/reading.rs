//! Tests of which agents run, and of how a large diff is split.

use super::*;

fn two_files() -> Pull {
    Pull::new(
        &[],
        &[("a.py", &lines("a", 20)), ("b.css", "p { color: red }\n")],
    )
}

#[tokio::test]
async fn triage_picks_agents_and_each_sees_only_its_files() {
    let mut pull = two_files();
    pull.answers(
        "agents",
        Ok(json!({ "risk": "high", "agents": ["styles", "nobody"] })),
    );
    let review = pull.review().await;

    assert_eq!(ran(&review), ["correctness", "security", "styles"]);
    assert_eq!(review.triage.risk, Some(Risk::High));
    let prompts = pull.prompts("findings");
    let (with_python, without): (Vec<_>, Vec<_>) =
        prompts.iter().partition(|prompt| prompt.contains("a_19"));
    assert!(only(&without).contains("color: red"));
    assert!(
        with_python
            .iter()
            .map(|prompt| prompt.split("# Your part").next())
            .all_equal()
    );
}

#[tokio::test]
async fn a_failed_triage_runs_every_matching_agent() {
    let mut pull = two_files();
    pull.answers("agents", REFUSED);
    let review = pull.review().await;
    assert!(ran(&review).contains(&"contracts") && !ran(&review).contains(&"frontend"));
    assert!(review.gaps.is_empty() && only(&review.notes).starts_with("Triage failed"));
}

#[tokio::test]
async fn a_small_change_is_triaged_only_on_a_sensitive_path() {
    for (path, triaged) in [("page.py", 0), ("auth/login.py", 1)] {
        let mut pull = Pull::new(&[], &[(path, PAGE)]);
        pull.review().await;
        assert_eq!(pull.prompts("agents").len(), triaged, "{path}");
    }
}

#[tokio::test]
async fn an_agent_that_may_not_block_only_suggests() {
    let mut pull = Pull::with_bug();
    pull.rules
        .agents
        .iter_mut()
        .for_each(|agent| agent.may_block = false);
    assert_eq!(only(&pull.review().await.findings).label, Label::Suggestion);
    assert!(pull.prompts("verdict").is_empty());
}

#[tokio::test]
async fn a_model_with_a_smaller_window_than_configured_still_reads_every_line() {
    let mut pull = Pull::new(&[], &[("a.py", &lines("a", 2000))]);
    pull.mode = Mode::Verified;
    pull.context_tokens = 20_000;
    pull.script(|call| (call.prompt.len() > 14_000).then_some(Err(StatusCode::PAYLOAD_TOO_LARGE)));
    let review = pull.review().await;

    assert_eq!(outcomes(&review), [("a.py", Outcome::Read)]);
    let (read, refused): (Vec<_>, Vec<_>) = pull
        .prompts("findings")
        .into_iter()
        .partition(|it| it.len() <= 14_000);
    let read = read.concat();
    assert!(!refused.is_empty() && lines("a", 2000).lines().all(|line| read.contains(line)));
}

#[tokio::test]
async fn a_model_that_rejects_every_prompt_as_too_long_gets_few_calls() {
    let mut pull = Pull::new(&[], &[("a.py", &lines("a", 2000))]);
    pull.mode = Mode::Verified;
    pull.answers("findings", Err(StatusCode::PAYLOAD_TOO_LARGE));
    assert_eq!(outcomes(&pull.review().await), [("a.py", Outcome::Missed)]);
    assert!(pull.calls().len() < 15);
}

#[tokio::test]
async fn a_line_that_fits_no_batch_leaves_the_review_incomplete() {
    let mut pull = Pull::new(&[], &[("a.py", &"x + ".repeat(5000)), ("b.py", PAGE)]);
    pull.context_tokens = 8000;
    let review = pull.review().await;
    assert_eq!(
        outcomes(&review),
        [("a.py", Outcome::Missed), ("b.py", Outcome::Read)]
    );
    assert_eq!(only(&review.gaps).kind, GapKind::Limit);
}

#[tokio::test]
async fn a_long_description_and_long_guidance_are_truncated_to_fit_the_diff() {
    let mut pull = Pull::new(
        &[("AGENTS.md", &"Be brief. ".repeat(1000))],
        &[("a.py", &lines("a", 300))],
    );
    pull.mode = Mode::Verified;
    pull.context_tokens = 8000;
    pull.intent.description = "é".repeat(30_000);
    let review = pull.review().await;

    let limit = pull
        .operator()
        .await
        .models()
        .unwrap()
        .unwrap()
        .batch_chars();
    assert_eq!(outcomes(&review), [("a.py", Outcome::Read)]);
    assert!(only(&review.notes).contains("did not fit"));
    pull.state = State::default();
    pull.review().await;
    for prompt in pull.prompts("findings") {
        assert!(
            prompt.find("# Your part").unwrap() - prompt.find("# The repository's rules").unwrap()
                <= limit
        );
    }
}
