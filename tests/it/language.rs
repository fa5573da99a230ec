//! The `language` setting.

use rstest::rstest;

use crate::support::{fixtures::*, *};

/// The calls of a review that goes through every stage.
fn calls(forge: ForgeKind, settings: &str) -> Vec<Call> {
    let pr = Scenario::on(forge)
        .with_settings(&format!("labels: true\n{settings}"))
        .with_issue(3, "## Acceptance criteria\n- Pages are full\n")
        .described("Fixes #3")
        .opens(&[(PAGE, PAGE_BUGGY), ("src/sizes.py", &numbered("size", 20))]);
    pr.world().labels.insert("bug".into());
    pr.model.finds(off_by_one());
    pr.ci_runs();
    pr.model.calls()
}

#[rstest]
#[case(GitHub, "日本語")]
#[case(GitLab, "no")]
fn every_stage_is_told_the_language_and_nothing_else_changes(
    #[case] forge: ForgeKind,
    #[case] language: &str,
) {
    let told = calls(forge, &format!("language: {language}\n"));
    for stage in [
        Stage::Agent,
        Stage::Verification,
        Stage::Criteria,
        Stage::Labels,
        Stage::Summary,
    ] {
        assert!(told.iter().any(|call| call.stage == stage), "{stage:?}");
    }
    let system = |call: &Call| text(&call.request["messages"][0]["content"]).to_owned();
    let usual: Vec<_> = calls(forge, "").iter().map(system).collect();
    for prompt in told.iter().map(system) {
        let (before, request) = prompt.split_once("\n\n# Language\n").unwrap();
        expect_in(request, &format!("`{language}`"));
        assert!(usual.iter().any(|usual| usual == before));
    }
}
