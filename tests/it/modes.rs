//! Modes, agents, skills, rules and labels: what a team can customize.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{fixtures::*, *};

const SETTINGS: &str = ".fs-review.yaml";
const PAYMENTS: (&str, &str) = (
    ".fs-review/agents/payments.md",
    "---\nname: Payments\ndescription: Charges and refunds.\nfile_types: [billing/]\n---\nLook for double charges.\n",
);

fn agents_that_ran(result: &Value) -> Vec<&str> {
    let agents = each(&result["agents"], "id")
        .into_iter()
        .zip(each(&result["agents"], "status"));
    agents
        .filter_map(|(id, status)| (status == "ran").then_some(id))
        .collect()
}

fn triage_picks(model: &Model, agents: &[&str]) {
    model.answers(Stage::Triage, Reply::Json(json!({ "agents": agents })));
}

#[rstest]
#[case::verified("verified", 1, 1, "request-changes")]
#[case::single("single", 1, 0, "request-changes")]
#[case::checks("checks", 0, 0, "comment")]
fn a_mode_selects_the_agents_and_whether_findings_are_verified(
    #[case] mode: &str,
    #[case] readers: usize,
    #[case] verifications: usize,
    #[case] action: &str,
) {
    let laptop = Laptop::with(&[(SETTINGS, &format!("\u{feff}mode: {mode}\r\n"))]);
    laptop.commits(BUGGY).model.finds(off_by_one());

    assert_eq!(laptop.review()["action"], action);
    assert_eq!(laptop.model.calls_at(Stage::Agent).len(), readers);
    assert_eq!(laptop.model.calls().len(), readers + verifications);
}

#[rstest]
fn mode_checks_needs_no_model_in_ci_and_never_approves(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge)
        .with_settings("mode: checks")
        .opens(CLEAN);
    pr.ci().without_model().succeeds();

    pr.expect_left_to_a_person();
}

#[test]
fn a_small_change_gets_two_agents_unless_its_path_is_sensitive() {
    let laptop = Laptop::new();
    assert_eq!(
        agents_that_ran(&laptop.commits(CLEAN).review()),
        ["correctness", "security"]
    );
    assert_eq!(laptop.model.calls().len(), 2);

    laptop
        .commits(&[("src/auth/login.py", "tries = 3\n")])
        .review();
    assert_eq!(laptop.model.calls_at(Stage::Triage).len(), 1);
}

#[test]
fn moved_lines_do_not_make_a_change_large() {
    let kept = numbered("kept", 60);
    let moved = numbered("moved", 30);
    let laptop = Laptop::with(&[("old.py", &format!("{kept}{moved}"))]);
    laptop.commits(&[("old.py", &kept), ("new.py", &moved)]);
    assert_eq!(
        agents_that_ran(&laptop.review()),
        ["correctness", "security"]
    );
}

#[test]
fn triage_picks_the_agents_and_if_it_fails_all_that_match_run() {
    let laptop = Laptop::new();
    triage_picks(
        &laptop.commits(&[("big.py", &numbered("value", 20))]).model,
        &["docs", "styles"],
    );
    assert_eq!(
        agents_that_ran(&laptop.json(&["review", "--fresh"])),
        ["correctness", "security", "docs"]
    );

    laptop.model.answers(Stage::Triage, Reply::Refusal);
    let result = laptop.json(&["review", "--fresh"]);
    assert_eq!(
        agents_that_ran(&result),
        [
            "correctness",
            "security",
            "intent",
            "style",
            "docs",
            "contracts",
            "structure"
        ]
    );
    assert_eq!(result["action"], "approve");
}

#[test]
fn mode_triage_shows_the_agent_only_the_top_flagged_batches() {
    let laptop = Laptop::with(&[(SETTINGS, "mode: triage\ntriage: {max_batches: 1}")]);
    laptop.commits(&[
        ("a.py", "first_value = 1\n"),
        ("b.py", "second_value = 2\n"),
        ("c.py", "third_value = 3\n"),
    ]);
    let scores = |concerns: [f64; 3]| {
        let areas = || (1..).zip(["api", "logic", "tests"]);
        let hunks: Value = areas()
            .map(|(number, area)| json!({ "number": number, "category": area }))
            .collect();
        let batches: Value = areas()
            .zip(concerns)
            .map(|((_, area), it)| json!({ "category": area, "concern": it }))
            .collect();
        laptop.model.answers(
            Stage::Triage,
            Reply::Json(json!({ "hunks": hunks, "batches": batches })),
        );
    };
    scores([0.1, 0.1, 0.1]);
    assert_eq!(laptop.json(&["review", "--fresh"])["action"], "comment");
    assert!(laptop.model.calls_at(Stage::Agent).is_empty());

    scores([0.8, 0.9, 0.1]);
    assert_eq!(
        each(&laptop.json(&["review", "--fresh"])["coverage"], "outcome"),
        ["unread", "read", "unread"]
    );
    let read = laptop.model.calls_at(Stage::Agent).remove(0).prompt;
    assert!(read.contains("second_value = 2") && !read.contains("first_value = 1"));
}

#[rstest]
fn a_teams_own_agent_reads_only_its_files_and_is_named(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).with_files(&[PAYMENTS]);
    let pr = pr.opens(&[
        ("billing/charge.py", &numbered("fee", 20)),
        (PAGE, PAGE_CLEAN),
    ]);
    triage_picks(&pr.model, &["payments"]);
    pr.model.finds(
        Bug::new("billing/charge.py", 3, "fee_3 = 3", "Charged twice.")
            .on_seeing("Look for double charges."),
    );
    pr.ci_runs();

    pr.expect_changes_requested();
    expect_in(pr.thread().body(), "Payments");
    let calls = pr.model.calls_at(Stage::Agent);
    let own = calls
        .iter()
        .find(|call| call.prompt.contains("Look for double charges."))
        .unwrap();
    expect_not_in(&own.prompt, "start = number * size");
}

#[test]
fn an_agent_with_no_matching_file_or_outside_the_list_costs_nothing() {
    let laptop = Laptop::with(&[PAYMENTS, (SETTINGS, "agents: [bugs, security, payments]")]);
    let result = laptop
        .commits(&[("big.py", &numbered("value", 20))])
        .review();

    assert_eq!(agents_that_ran(&result), ["correctness", "security"]);
    expect_not_in(&laptop.model.prompts(), "double charges");
}

#[test]
fn one_field_of_a_built_in_can_be_overridden() {
    let advice_only = "---\nmay_block: false\n---\n";
    let laptop = Laptop::with(&[
        (".fs-review/agents/correctness.md", advice_only),
        (".fs-review/agents/security.md", advice_only),
    ]);
    laptop.commits(BUGGY).model.finds(off_by_one());
    let result = laptop.review();

    assert_eq!(
        each(&result["findings"], "description"),
        [off_by_one().description()]
    );
    assert_eq!(result["findings"][0]["blocking"], false);
}

#[test]
fn a_repository_gets_only_the_models_that_the_operator_allows() {
    let laptop = Laptop::with(&[(SETTINGS, "verification: {model: openai-compatible/careful}")]);
    laptop.commits(BUGGY).model.finds(off_by_one());
    laptop
        .job(&["review"])
        .run()
        .expect_said("openai-compatible/careful");
    assert!(
        laptop
            .model
            .calls()
            .iter()
            .all(|call| call.model() == "scripted")
    );

    laptop.model.forget_calls();
    laptop
        .job(&["review"])
        .env("FS_REVIEW_ALLOWED_MODELS", "openai-compatible/careful")
        .succeeds();
    assert_eq!(
        laptop.model.calls_at(Stage::Verification)[0].model(),
        "careful"
    );
}

#[test]
fn the_fallback_model_answers_in_an_outage() {
    let laptop = Laptop::new();
    laptop
        .commits(CLEAN)
        .model
        .script(|call| (call.model() == "scripted").then_some(Reply::Status(503)));
    let job = laptop
        .job(&["review", "--exit-code"])
        .env("FS_REVIEW_FALLBACK_MODEL", "openai-compatible/spare");

    job.succeeds().expect_said("spare");
}

#[test]
fn skills_and_the_rules_for_the_changed_paths_reach_the_agents() {
    let rules = "rules:\n- {paths: ['src/**'], rule: Pages start at zero.}\n- {paths: ['web/**'], rule: No inline CSS.}";
    let laptop = Laptop::with(&[
        (SETTINGS, "base: team/review.yaml"),
        ("team/review.yaml", rules),
        (
            ".agents/skills/flags/SKILL.md",
            "---\ndescription: Feature flags.\n---\nA new flag is off by default.\n",
        ),
        (
            ".agents/skills/issue-labels/SKILL.md",
            "---\ndescription: Ours.\n---\nLabel everything urgent.\n",
        ),
    ]);
    laptop
        .commits(CLEAN)
        .job(&["review"])
        .succeeds()
        .expect_said("issue-labels");

    let prompts = laptop.model.prompts();
    assert!(
        prompts.contains("Pages start at zero.")
            && prompts.contains("A new flag is off by default.")
    );
    assert!(!prompts.contains("No inline CSS.") && !prompts.contains("Label everything urgent."));
}

#[test]
fn the_comment_level_caps_remarks_and_the_rest_are_counted() {
    let laptop = Laptop::with(&[(SETTINGS, "comment_level: whisper")]);
    laptop.commits(&[("big.py", &numbered("value", 60))]);
    for line in (5..60).step_by(10) {
        let remark = Bug::new(
            "big.py",
            line,
            &format!("value_{line} = {line}"),
            &format!("Rename number {line}."),
        );
        laptop
            .model
            .finds(remark.with("label", "nitpick").with("severity", "low"));
    }
    let result = laptop.review();

    let capped = each(&result["withheld"], "reason");
    assert!(!capped.is_empty() && capped.iter().all(|reason| *reason == "comment-level"));
    assert_eq!(capped.len() + each(&result["findings"], "id").len(), 6);
}

#[rstest]
fn a_change_that_breaks_the_settings_is_reported(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(&[(SETTINGS, "advisory: true\nmode: agnets\n")]);
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_threads_at(&[".fs-review.yaml:2"]);
}

#[rstest]
fn only_labels_that_exist_and_control_nothing_are_added(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge)
        .with_settings("labels: true")
        .opens_with_bug();
    pr.world()
        .labels
        .extend(["area::paging", "ready-for-merge", "fullsend-fix"].map(String::from));
    let chosen = [
        "area::paging",
        "invented",
        "ready-for-merge",
        "fullsend-fix",
    ];
    pr.model
        .answers(Stage::Labels, Reply::Json(json!({ "labels": chosen })));
    pr.ci_runs();

    assert_eq!(Vec::from_iter(pr.pull().labels), ["area::paging"]);
}

#[test]
fn the_contracts_agent_is_shown_users_in_another_repository() {
    let client = Laptop::with(&[(
        "app.py",
        "from shop.page import page\n\nrows = page(orders_of_the_client, 0, 10)\n",
    )]);
    let laptop = Laptop::new();
    laptop.commits(&[
        (PAGE, &PAGE_CLEAN.replace("size):", "size, order):")),
        ("big.py", &numbered("value", 20)),
    ]);
    laptop
        .job(&["review"])
        .env("FS_REVIEW_OTHER_REPOS", client.path().display())
        .succeeds();

    expect_in(&laptop.model.prompts(), "orders_of_the_client");
}
