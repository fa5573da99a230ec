//! `fs-review local`, the commit hook.

use rstest::rstest;

use crate::support::{fixtures::*, *};

const MIGRATION: (&str, &str) = ("migrations/002_drop.sql", "DROP TABLE orders;\n");
const EXEMPT_MIGRATION: Files = &[(
    MIGRATION.0,
    "DROP TABLE orders; -- fs-review: allow(destructive-migration) archived last year\n",
)];

#[rstest]
#[case::secret("deploy.py", &format!("TOKEN = \"{}\"\n", leaked_token()))]
#[case::destructive_migration(MIGRATION.0, MIGRATION.1)]
#[case::swallowed_error("pay.py", "try:\n    charge()\nexcept Exception:\n    pass\n")]
#[case::disabled_test("pay.test.js", "it.skip('charges once', () => {});\n")]
fn it_blocks_four_kinds_of_finding_without_a_model(#[case] path: &str, #[case] text: &str) {
    let laptop = Laptop::with(&[("pay.test.js", "it('charges once', () => {});\n")]);
    laptop
        .stages(&[(path, text)])
        .job(&["local"])
        .without_model()
        .exits(1)
        .expect_said(path);
}

#[test]
fn it_reads_what_is_staged_and_only_prints_other_findings() {
    let laptop = Laptop::new();
    laptop
        .stages(BUGGY)
        .writes(&[MIGRATION])
        .model
        .finds(off_by_one());
    let run = laptop.job(&["local"]).succeeds();
    run.expect_said(off_by_one().description());
    expect_not_in(&run.said(), MIGRATION.0);

    laptop.job(&["local", "--block", "logic-error"]).exits(1);
}

#[test]
fn a_clean_commit_gets_one_line() {
    let laptop = Laptop::new();
    let run = laptop
        .stages(CLEAN)
        .job(&["local"])
        .without_model()
        .succeeds();

    assert_eq!(
        run.said().trim(),
        "fs-review: no findings. No model read this change."
    );
}

#[test]
fn an_empty_list_blocks_nothing() {
    let laptop = Laptop::new();

    laptop
        .stages(&[MIGRATION])
        .job(&["local", "--block", ""])
        .without_model()
        .succeeds()
        .expect_said(MIGRATION.0);
}

#[test]
fn in_a_merge_it_reads_only_what_the_committer_wrote() {
    let laptop = Laptop::new();
    laptop
        .commits(&[MIGRATION, ("pay.py", "charge(1)\n")])
        .git(&["switch", "--quiet", "main"]);
    laptop.commits(&[("pay.py", "charge(2)\n")]);
    let mut merge = std::process::Command::new("git");
    merge
        .current_dir(laptop.path())
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap());
    merge.args([
        "-c",
        "user.name=author",
        "-c",
        "user.email=author@example.test",
    ]);
    expect_in(
        &String::from_utf8_lossy(&merge.args(["merge", "feature"]).output().unwrap().stdout),
        "CONFLICT",
    );
    laptop
        .stages(&[("pay.py", "charge(3)\n")])
        .job(&["local"])
        .without_model()
        .succeeds()
        .expect_said("no findings");

    laptop.stages(&[(
        "pay.py",
        "try:\n    charge(3)\nexcept Exception:\n    pass\n",
    )]);
    expect_not_in(
        &laptop.job(&["local"]).without_model().exits(1).said(),
        MIGRATION.0,
    );
}

#[test]
fn a_diff_on_standard_input_takes_the_place_of_what_is_staged() {
    let laptop = Laptop::new();
    let diff = format!(
        "--- /dev/null\n+++ b/{}\n@@ -0,0 +1 @@\n+{}",
        MIGRATION.0, MIGRATION.1
    );

    laptop
        .stages(CLEAN)
        .job(&["local"])
        .stdin(diff)
        .exits(1)
        .expect_said(MIGRATION.0);
}

#[test]
fn past_600_lines_the_checks_still_run_and_the_model_does_not() {
    let laptop = Laptop::new();
    laptop.stages(&[MIGRATION, ("big.py", &numbered("value", 600))]);
    laptop.job(&["local"]).exits(1).expect_said("did not read");

    laptop.model.expect_no_calls();
}

#[test]
fn out_of_time_it_keeps_the_checks_findings() {
    let laptop = Laptop::new();
    let _hanging = laptop.model.hangs();

    laptop
        .stages(&[MIGRATION])
        .job(&["local", "--budget", "100ms"])
        .exits(1)
        .expect_said("did not read");
}

#[test]
fn its_own_errors_never_block_a_commit() {
    let laptop = Laptop::new();
    laptop.stages(CLEAN);
    laptop
        .job(&["local"])
        .env("FS_REVIEW_API_KEY", "an-expired-key")
        .succeeds()
        .expect_said("401");
    laptop
        .job(&["local"])
        .env("FS_REVIEW_MODEL", "nonsense")
        .succeeds()
        .expect_said("nonsense");
    laptop
        .job(&["local"])
        .stdin("This is no diff.\n")
        .succeeds()
        .expect_said("patch")
        .expect_said("did not check");
    Scenario::on(GitHub)
        .outside_ci(&["local"])
        .succeeds()
        .expect_said("repository");
}

#[test]
fn a_broken_model_does_not_let_a_checks_finding_through() {
    let laptop = Laptop::new();

    laptop
        .stages(&[MIGRATION])
        .job(&["local"])
        .env("FS_REVIEW_API_KEY", "an-expired-key")
        .exits(1);
}

#[test]
fn a_line_can_be_exempted_but_only_with_a_reason() {
    let laptop = Laptop::new();
    laptop
        .stages(EXEMPT_MIGRATION)
        .job(&["local"])
        .without_model()
        .succeeds();

    let no_reason = EXEMPT_MIGRATION[0].1.replace(" archived last year", "");
    laptop
        .stages(&[(MIGRATION.0, &no_reason)])
        .job(&["local"])
        .without_model()
        .exits(1);
}

#[rstest]
fn in_ci_an_exemption_that_the_change_adds_needs_a_person(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens(EXEMPT_MIGRATION);
    pr.ci_runs();

    pr.expect_left_to_a_person();
    pr.expect_sticky_says("archived last year");
}

#[test]
fn the_manuals_exemption_and_its_hook_id_work() {
    let example = |language: &str| {
        include_str!("../../docs/start/local.md")
            .split("```")
            .find_map(|it| it.strip_prefix(language))
    };
    let laptop = Laptop::new();
    let exempt = example("python\n").unwrap();
    laptop
        .stages(&[("poll.py", exempt)])
        .job(&["local"])
        .without_model()
        .succeeds()
        .expect_said("the next poll");
    laptop
        .stages(&[("poll.py", &exempt.replace("allow", "deny"))])
        .job(&["local"])
        .without_model()
        .exits(1);

    let yaml = |text| serde_saphyr::from_str::<serde_json::Value>(text).unwrap();
    let settings = yaml(example("yaml\n").unwrap());
    let hooks = yaml(include_str!("../../.pre-commit-hooks.yaml"));
    assert!(each(&hooks, "id").contains(&text(&settings["repos"][0]["hooks"][0]["id"])));
}

#[test]
fn a_more_severe_model_finding_on_the_same_line_does_not_hide_a_checks_finding() {
    let laptop = Laptop::new();
    let line = "it.skip('charges once', () => {});";
    let claim = Bug::new(
        "pay.test.js",
        1,
        line,
        "Nothing guards against a double charge any more.",
    );
    laptop
        .stages(&[("pay.test.js", &format!("{line}\n"))])
        .model
        .finds(claim.with("severity", "critical"));
    laptop.job(&["local"]).exits(1).expect_said("double charge");
}

#[rstest]
#[case::unknown_key("mdoe: checks", "FS_REVIEW_MODE", "agents", "mdoe")]
#[case::broken_yaml("mode: [", "FS_REVIEW_MODE", "agents", ".fs-review.yaml")]
#[case::missing_base("base: gone.yaml", "FS_REVIEW_MODE", "agents", "gone.yaml")]
#[case::unknown_mode("mode: agents", "FS_REVIEW_MODE", "cheks", "cheks")]
#[case::unparsed_variable("mode: agents", "FS_REVIEW_ADVISORY", "maybe", "maybe")]
fn with_broken_settings_the_checks_run_on_the_defaults(
    #[case] settings: &str,
    #[case] variable: &str,
    #[case] value: &str,
    #[case] cause: &str,
) {
    let laptop = Laptop::with(&[(".fs-review.yaml", settings)]);
    let hook = || laptop.job(&["local"]).env(variable, value);
    laptop.stages(CLEAN);
    hook()
        .succeeds()
        .expect_said(cause)
        .expect_said("only the checks");

    laptop.stages(&[("deploy.py", &format!("TOKEN = \"{}\"\n", leaked_token()))]);
    hook().exits(1).expect_said("deploy.py");
    laptop.model.expect_no_calls();
}

#[test]
fn an_uncertain_check_finding_blocks_only_once_it_is_verified() {
    let laptop = Laptop::new();
    laptop.stages(&[("pay.js", "charge().catch(() => {});\n")]);
    laptop
        .job(&["local"])
        .without_model()
        .succeeds()
        .expect_said("pay.js:1");

    let confirmed = off_by_one().confirmation().to_string();
    laptop
        .model
        .answers(Stage::Verification, Reply::Text(confirmed));
    laptop
        .job(&["local"])
        .exits(1)
        .expect_said("swallowed-error");
}

#[test]
fn an_agents_unverified_finding_does_not_block() {
    let laptop = Laptop::new();
    laptop.stages(BUGGY).model.finds(off_by_one());

    laptop
        .job(&["local", "--block", "logic-error", "--mode", "single"])
        .succeeds()
        .expect_said(off_by_one().description());
}

/// The hook as `pre-commit run` starts it.
fn by_pre_commit(laptop: &Laptop) -> Job<'_> {
    laptop.job(&["local"]).without_model().env("PRE_COMMIT", 1)
}

fn between<'a>(laptop: &'a Laptop, from: &str, to: &str) -> Job<'a> {
    by_pre_commit(laptop).envs([("PRE_COMMIT_FROM_REF", from), ("PRE_COMMIT_TO_REF", to)])
}

#[test]
fn it_reviews_the_range_that_pre_commit_names() {
    let laptop = Laptop::new();
    laptop.commits(&[MIGRATION]).commits(CLEAN);

    between(&laptop, "main", "HEAD")
        .exits(1)
        .expect_said(MIGRATION.0);
    between(&laptop, "HEAD~1", "HEAD")
        .succeeds()
        .expect_said("Compared feature");
}

#[test]
fn run_by_pre_commit_with_nothing_staged_it_checks_all_tracked_files() {
    let laptop = Laptop::with(&[MIGRATION]);
    laptop.writes(&[("untracked.py", &format!("TOKEN = \"{}\"\n", leaked_token()))]);

    let run = by_pre_commit(&laptop).exits(1);
    run.expect_said(MIGRATION.0)
        .expect_said("all tracked files");
    expect_not_in(&run.said(), "untracked.py");

    laptop.writes(CLEAN).git(&["add", PAGE]);
    by_pre_commit(&laptop)
        .succeeds()
        .expect_said("only the staged change");
}

#[test]
fn an_empty_commit_and_a_checkout_are_not_blocked_by_older_code() {
    let laptop = Laptop::new();
    laptop.commits(&[MIGRATION]);

    let commit = by_pre_commit(&laptop).env("GIT_PREFIX", "");
    assert_eq!(commit.succeeds().said(), "");
    let checkout = between(&laptop, "main", "HEAD")
        .envs([("GIT_PREFIX", ""), ("PRE_COMMIT_CHECKOUT_TYPE", "1")]);
    assert_eq!(checkout.succeeds().said(), "");
}

#[test]
fn an_error_fails_a_run_of_pre_commit_but_not_a_push() {
    let laptop = Laptop::new();

    between(&laptop, "gone", "HEAD").fails_with("gone");
    between(&laptop, "gone", "HEAD")
        .env("GIT_PREFIX", "")
        .succeeds()
        .expect_said("did not check");
}
