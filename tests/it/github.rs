//! GitHub's unexpected API behaviour, and migration from fullsend.

use std::{collections::BTreeSet, fs};

use regex::Regex;
use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{fixtures::*, *};

const PROTECTED: Files = &[("scripts/deploy.py", "print(1)\n")];
const FULLSEND: &str = "fullsend-ai-review[bot]";

fn read(path: &str) -> String {
    fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn the_manual_and_the_examples_use_this_versions_release() {
    let examples = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/github")).unwrap();
    let examples = examples.map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    let used = Regex::new(r"OWNER/fs-review(?:@|/releases/download/)([\w.-]*\w)").unwrap();
    for text in examples.chain(["README.md", "docs/start/github.md"].map(read)) {
        let tags: BTreeSet<_> = used
            .captures_iter(&text)
            .map(|it| it[1].to_owned())
            .collect();
        assert_eq!(tags, [format!("v{}", env!("CARGO_PKG_VERSION"))].into());
        expect_not_in(&text, "run: cargo");
    }
}

#[rstest]
fn each_of_copilots_names_skips_and_gates_its_pull_requests(
    #[values(
        "Copilot",
        "Copilot[bot]",
        "copilot-swe-agent",
        "copilot-swe-agent[bot]",
        "app/copilot-swe-agent"
    )]
    name: &str,
) {
    let reviewed = |settings: String| {
        let pr = Scenario::on(GitHub).with_settings(&settings);
        pr.by(COPILOT).opens(CLEAN).reviewed()
    };
    reviewed(format!("skip_authors: ['{name}']")).expect_waved_through("skipped");

    let gated = reviewed(format!("mode: gate\ngate:\n  accounts: ['{name}']"));
    gated.expect_not_mergeable();
    gated.expect_sticky_says("criteria");
}

#[rstest]
#[case("renovate[bot]", "renovate")]
#[case("copilot-swe-agent[bot]", "Copilot")]
#[case("Copilot", "copilot-swe-agent")]
fn a_person_is_not_skipped_under_a_bots_name(#[case] name: &str, #[case] person: &str) {
    let pr = Scenario::on(GitHub).with_settings(&format!("skip_authors: ['{name}']"));
    pr.world().roles.insert(person.into(), Role::Write);
    let pr = pr.by(person).opens_with_bug().reviewed();

    pr.expect_changes_requested();
}

#[test]
fn a_comment_by_copilot_counts_as_a_bot_comment() {
    let pr = Scenario::on(GitHub).opens(CLEAN);
    pr.says(COPILOT, "/fs-review");
    pr.ci_runs().expect_said("from a bot");

    assert!(pr.server.requests().is_empty());
}

#[test]
fn a_deleted_account_fails_no_job_and_decides_nothing() {
    let pr = Scenario::on(GitHub).opens(PROTECTED).reviewed();
    pr.is_approved_by(DELETED);
    pr.ci_runs();
    pr.says(DELETED, "/fs-override gone");
    pr.ci_runs();

    pr.expect_left_to_a_person();
}

#[rstest]
#[case::rebase(|pr: &Scenario| pr.author_rebases(&[]))]
#[case::update_branch(Scenario::author_updates_branch)]
fn an_approval_that_github_moves_to_a_new_head_does_not_count(
    #[case] update: fn(&Scenario),
    #[values(true, false)] shows_activity: bool,
) {
    let pr = Scenario::on(GitHub).opens(PROTECTED).reviewed();
    if !shows_activity {
        pr.server
            .inject(Fault::on("/activity$", Upset::status(404)).always());
    }
    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();
    pr.expect_headline("Approved by a person");

    pr.branch_gains("main", UNRELATED);
    update(&pr);
    assert_eq!(pr.pull().reviews.last().unwrap().commit, pr.head());
    pr.ci_runs();
    pr.expect_left_to_a_person();
    pr.is_reopened_by(MAINTAINER);
    pr.ci_runs();
    pr.expect_left_to_a_person();

    pr.is_approved_by(MAINTAINER);
    pr.ci_runs();
    pr.expect_headline("Approved by a person");
}

#[test]
fn our_approval_that_github_moves_to_a_new_head_is_withdrawn() {
    let pr = Scenario::on(GitHub).opens(CLEAN).reviewed();
    pr.branch_gains("main", UNRELATED);
    pr.author_updates_branch();
    pr.job(&["run", "--phase", "begin"]).succeeds();

    pr.expect_not_mergeable();
}

#[test]
fn a_job_waits_until_the_api_shows_its_push() {
    let pr = Scenario::on(GitHub).opens(UNRELATED).reviewed();
    pr.model.finds(off_by_one());
    pr.api_lags(2);
    pr.author_pushes(BUGGY);
    pr.ci_runs();

    pr.expect_changes_requested();
}

#[test]
fn a_job_waits_until_the_api_shows_its_new_target() {
    let pr = Scenario::on(GitHub).with(|pull| pull.target = "stack".into());
    pr.branch_gains("stack", BUGGY);
    pr.model.finds(off_by_one());
    let pr = pr.opens(UNRELATED).reviewed();
    pr.api_lags(3);
    pr.author_retargets("main");
    pr.ci_runs();

    pr.expect_changes_requested();
}

#[test]
fn a_push_that_the_api_never_shows_fails_the_job_and_ends_our_approval() {
    let pr = Scenario::on(GitHub).opens(CLEAN).reviewed();
    pr.api_lags(usize::MAX);
    pr.author_pushes(BUGGY);
    pr.ci().fails_with("still shows");

    pr.expect_not_mergeable();
    pr.model.expect_no_calls();
}

#[rstest]
fn the_late_job_of_an_earlier_push_reviews_the_head(#[values(true, false)] is_undone: bool) {
    let pr = Scenario::on(GitHub).opens(CLEAN);
    let first = pr.head();
    pr.author_pushes(UNRELATED);
    let late = pr.ci();
    if is_undone {
        pr.world().set_head(pr.number, first);
    } else {
        pr.author_pushes(&[("src/more.py", "more = 1\n")]);
    }
    late.succeeds();

    pr.expect_approved();
}

/// A clean change that links an issue, so that its review uses every permission.
fn linked_change(permissions: &Value) -> Scenario {
    let pr = Scenario::on(GitHub)
        .with_issue(3, "Pages start at one.")
        .described("Closes #3")
        .opens(CLEAN);
    pr.token_has(permissions);
    pr
}

#[test]
fn the_first_workflow_has_exactly_the_permissions_that_a_review_needs() {
    let refusals = |permissions: &Value| {
        let pr = linked_change(permissions);
        pr.ci().run();
        pr.world().forbidden.clone()
    };
    let granted = first_workflows_permissions();
    assert_eq!(refusals(&granted), [""; 0]);

    for (scope, level) in granted.as_object().unwrap() {
        expect_in(
            &read("docs/start/github.md"),
            &format!("| `{scope}: {}` |", text(level)),
        );
        let mut fewer = granted.clone();
        fewer[scope] = json!(if level == "write" { "read" } else { "none" });
        assert_ne!(refusals(&fewer), [""; 0], "{scope} could be lower");
    }
}

#[rstest]
#[case("app-token.yml", &["review"])]
#[case("azure.yml", &["review"])]
#[case("bedrock.yml", &["review"])]
#[case("commands.yml", &["review"])]
#[case("forks.yml", &["review"])]
#[case("gate.yml", &["review"])]
#[case("phases.yml", &["begin", "review", "publish"])]
#[case("vertex.yml", &["review"])]
fn each_examples_jobs_have_the_permissions_that_they_need(
    #[case] example: &str,
    #[case] jobs: &[&str],
) {
    let workflow = read(&format!("examples/github/{example}"));
    // Advisory is the example's own choice only where it does not tell the reader to change it.
    let is_advisory = workflow.contains("advisory: true\n");
    let workflow: Value = serde_saphyr::from_str(&workflow).unwrap();
    let pr = linked_change(&json!({}));
    for name in jobs {
        let job = &workflow["jobs"][name];
        let inputs = job["steps"].as_array().unwrap().iter();
        let inputs = inputs.filter_map(|step| step["with"].as_object()).flatten();
        let mut permissions = job["permissions"].clone();
        let mut phase = "all";
        for (input, value) in inputs {
            if let Some(scope) = input.strip_prefix("permission-") {
                permissions[scope] = value.clone();
            } else if input == "phase" {
                phase = text(value);
            }
        }
        pr.token_has(&permissions);
        pr.job(&["run", "--phase", phase, "--result", &pr.file("review.json")])
            .env("FS_REVIEW_ADVISORY", is_advisory)
            .succeeds();
    }

    assert_eq!(pr.world().forbidden, [""; 0]);
    assert_eq!(pr.standing().status, Some("success"));
}

#[test]
fn without_issues_write_only_a_label_that_does_not_exist_is_left_out() {
    let mut permissions = first_workflows_permissions();
    permissions["issues"] = json!("read");
    let pr = linked_change(&permissions);
    let run = pr.ci_runs();
    run.expect_said("`issues: write`")
        .expect_said("create the label");
    expect_not_in(&run.said(), "pull-requests: write");
    pr.expect_standing(Standing {
        approved: true,
        ..Standing::of("success", &[])
    });

    pr.world().labels.insert("ready-for-merge".into());
    pr.author_pushes(UNRELATED);
    expect_not_in(&pr.ci_runs().said(), "issues: write");
    pr.expect_approved();
}

#[test]
fn the_manual_says_that_an_advisory_thread_waits_for_a_person() {
    let pr = Scenario::on(GitHub).with_settings("advisory: true");
    pr.token_has(&first_workflows_permissions());
    let pr = pr.opens_with_bug().reviewed();
    pr.author_pushes(CLEAN);
    pr.model.sees_fixed(&off_by_one());
    pr.ci_runs();

    assert_eq!(pr.thread().resolved_by, None);
    expect_in(&pr.thread().last_reply(), "Fixed");
    expect_in(
        &read("docs/start/github.md"),
        "Require conversation resolution",
    );
}

#[rstest]
#[case::with_a_label_to_add(|pr: Scenario| pr.opens(CLEAN), 1)]
#[case::without(Scenario::opens_with_bug, 0)]
fn label_events_are_read_only_before_a_label_changes(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[case] open: fn(Scenario) -> Scenario,
    #[case] expected: usize,
) {
    let pr = open(Scenario::on(forge));
    pr.ci_runs();
    pr.ci_runs();

    let route = forge.pick("/issues/7/events", "/resource_label_events");
    let requests = pr.server.requests();
    let reads = requests.iter().filter(|it| it.path.ends_with(route));
    assert_eq!(reads.count(), expected);
}

#[test]
fn our_approval_is_withdrawn_while_the_label_events_are_down() {
    let pr = Scenario::on(GitHub).opens(CLEAN).reviewed();
    pr.server
        .inject(Fault::on("/issues/7/events", Upset::status(502)).always());
    pr.author_pushes(UNRELATED);
    pr.ci().fails_with("502");

    pr.expect_not_mergeable();
}

/// Adds the comment and the change request of fullsend's review agent. Returns the comment's id.
fn fullsend_requests_changes(pr: &Scenario, login: &str) -> u64 {
    let head = pr.head();
    let body = format!("{STICKY_MARKER}\n<!-- **Head SHA:** {head} -->\n## Review\n\nOld news");
    let mut world = pr.world();
    let id = world.start_thread(pr.number, login, &body, None).id;
    world.add_review(pr.number, login, Verdict::ChangesRequested, &head, "See it");
    id
}

#[rstest]
#[case(FULLSEND, "")]
#[case("acme-review[bot]", "")]
#[case("robots-review[bot]", "robots")]
fn fullsends_comment_is_taken_over_and_says_how_to_lift_its_change_request(
    #[case] login: &str,
    #[case] app_set: &str,
) {
    let pr = Scenario::on(GitHub).opens(CLEAN);
    let id = fullsend_requests_changes(&pr, login);
    let job = || {
        pr.ci()
            .env("FULLSEND_APP_SET", app_set)
            .env("FS_REVIEW_STATE_KEY", "the-operators-key")
            .succeeds()
    };
    let comment = || readable(&pr.world().find_comment(id).unwrap().2.body);
    job().expect_said("Dismiss review");

    pr.expect_approved();
    assert!(pr.notes().is_empty(), "{}", pr.transcript());
    for words in ["**Approved", login, "Dismiss review"] {
        expect_in(&comment(), words);
    }
    assert_eq!(pr.pull().reviews[0].verdict, Verdict::ChangesRequested);
    pr.model.forget_calls();
    pr.server.forget_requests();
    job();
    pr.expect_nothing_happened();

    pr.world().touch(pr.number).reviews[0].verdict = Verdict::Dismissed;
    job();
    expect_not_in(&comment(), "Dismiss review");
}

#[rstest]
fn another_accounts_comment_is_not_mistaken_for_fullsends(
    #[values("fullsend-ai-review", "robots-review[bot]")] login: &str,
) {
    let pr = Scenario::on(GitHub).opens(CLEAN);
    fullsend_requests_changes(&pr, login);
    pr.ci_runs();

    expect_not_in(&pr.sticky(), "Dismiss review");
}

/// What fullsend gives to its fix agent: the body of the latest change request.
fn text_for_the_fix_agent(pr: &Scenario) -> String {
    let mut reviews = pr.pull().reviews.into_iter();
    let request = reviews.rfind(|review| review.verdict == Verdict::ChangesRequested);
    readable(&request.unwrap().body)
}

#[test]
fn each_change_request_holds_the_findings_that_are_open() {
    let pr = Scenario::on(GitHub).opens_with_two_bugs().reviewed();
    let body = text_for_the_fix_agent(&pr);
    for words in [
        "src/page.py:6",
        off_by_one().description(),
        wrong_discount().description(),
        "Remediation:",
    ] {
        expect_in(&body, words);
    }

    pr.author_pushes(CLEAN);
    pr.model.sees_fixed(&off_by_one());
    pr.ci_runs();
    let body = text_for_the_fix_agent(&pr);
    expect_in(&body, wrong_discount().description());
    expect_not_in(&body, off_by_one().description());
}

#[test]
fn the_findings_are_not_repeated_when_a_refused_review_is_posted_in_parts() {
    let pr = Scenario::on(GitHub).opens_with_two_bugs();
    let has_both = |request: &Request| !request.fields()["comments"][1].is_null();
    pr.server
        .inject(Fault::when(has_both, Upset::status(422)).always());
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_open_threads(2);
    let reviews = pr.pull().reviews;
    let listing = reviews.iter().filter(|it| it.body.contains("Remediation:"));
    assert_eq!(listing.count(), 1);
}
