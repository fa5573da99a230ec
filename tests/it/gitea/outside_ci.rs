//! Commands on a person's own machine, which knows only `GITEA_HOST` and `GITEA_TOKEN`.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use crate::support::{fixtures::*, gitea::*, *};

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn review_reads_a_pull_request_and_writes_nothing() {
    let pr = GiteaPull::new().opens_with_bug();
    let folder = TempDir::new().unwrap();
    let args = ["review", "--pr", &pr.url(), "--format", "json"];
    let job = pr
        .outside_ci(READER, folder.path(), &args)
        .model(pr.model());
    let result = job.succeeds().json();

    assert_eq!(result["action"], "request-changes");
    assert_eq!(finding_files(&result), [PAGE]);
    assert_eq!(pr.server().writes().first().map(Request::line), None);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn findings_fix_and_stats_read_what_ci_posted() {
    let pr = GiteaPull::new().opens_with_bug().reviewed();
    let elsewhere = TempDir::new().unwrap();
    let args = ["findings", "--pr", &pr.url(), "--format", "json"];
    let listed = pr
        .outside_ci(READER, elsewhere.path(), &args)
        .succeeds()
        .json();
    assert_eq!(
        each(&listed["findings"], "description"),
        [off_by_one().description()]
    );
    assert_eq!(listed["findings"][0]["line"], 6);
    assert_eq!(listed["current"], true);

    let clone = pr.cloned();
    let args = ["fix", "--pr", &pr.number.to_string()];
    pr.outside_ci(AUTHOR, clone.path(), &args).succeeds();
    assert_eq!(
        fs::read_to_string(clone.path().join(PAGE)).unwrap(),
        PAGE_CLEAN
    );

    let args = ["stats", "--format", "json"];
    let stats = pr.outside_ci(READER, clone.path(), &args).succeeds().json();
    assert_eq!(stats["verdicts"], json!({ "request-changes": 1 }));
    assert_eq!(stats["findings"]["open"], 1);
    pr.expect_nothing_happened();
}

/// Prepares `doctor` in a clone, with the reviewer's token and a model that passes.
fn doctor<'a>(pr: &'a GiteaPull, clone: &TempDir) -> Job<'a> {
    pr.model().calls_doctors_tool();
    pr.outside_ci(REVIEWER, clone.path(), &["doctor"])
        .model(pr.model())
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn doctor_passes_and_says_whether_the_branch_requires_our_status() {
    let pr = GiteaPull::new().opens(CLEAN);
    let clone = pr.cloned();
    let before = pr.transcript();
    doctor(&pr, &clone)
        .succeeds()
        .expect_said("`main` does not require the status `fs-review`");

    let pr = pr.requiring_our_status();
    doctor(&pr, &clone)
        .succeeds()
        .expect_said("`main` requires the status `fs-review`");
    assert_eq!(pr.transcript(), before);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn doctor_names_a_missing_scope() {
    let pr = GiteaPull::new();
    let clone = pr.cloned();
    for missing in REVIEWER_SCOPES {
        let others: Vec<_> = REVIEWER_SCOPES
            .into_iter()
            .filter(|it| *it != missing)
            .collect();
        let token = Account::of(REVIEWER).token_with(&others);
        doctor(&pr, &clone)
            .env("GITEA_TOKEN", token)
            .fails_with(missing);
    }
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn init_writes_a_workflow_that_gitea_runs() {
    let pr = GiteaPull::new();
    let clone = pr.cloned();
    fs::remove_dir_all(clone.path().join(".gitea")).unwrap();
    pr.outside_ci(AUTHOR, clone.path(), &["init"]).succeeds();
    let written = [WORKFLOW_PATH, ".fs-review.yaml"];
    let texts = written.map(|path| fs::read_to_string(clone.path().join(path)).unwrap());
    pr.branch_gains("main", &[(written[0], &texts[0]), (written[1], &texts[1])]);

    let pr = pr.opens_with_bug().reviewed();
    assert_eq!(pr.headline(), "Would request changes");
    assert!(!pr.standing().changes_requested);
    pr.expect_threads_at(&["src/page.py:6"]);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn doctor_names_a_repository_that_was_archived_or_renamed() {
    let pr = GiteaPull::new();
    let clone = pr.cloned();
    let edit = |fields| pr.repository.write(OWNER, "PATCH", "", fields);
    edit(json!({ "archived": true }));
    doctor(&pr, &clone).fails_with("is archived");

    let name = format!("{}-2", pr.repository.name.split_once('/').unwrap().1);
    edit(json!({ "archived": false }));
    edit(json!({ "name": name }));
    doctor(&pr, &clone).fails_with(&format!("is now `{}-2`", pr.repository.name));
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn without_actions_a_run_answers_each_comment_once() {
    let pr = GiteaPull::new().opens_with_bug();
    let folder = TempDir::new().unwrap();
    let run = || {
        let args = ["run", "--number", &pr.number.to_string()];
        pr.outside_ci(REVIEWER, folder.path(), &args)
            .env("GITEA_ACTIONS", "true")
            .env("GITHUB_SERVER_URL", &pr.ci.relay.url)
            .env("GITHUB_REPOSITORY", &pr.repository.name)
            .model(pr.model())
            .succeeds()
    };
    run();
    pr.expect_changes_requested();

    let help = pr.says(MAINTAINER, "/fs-help");
    let question = pr.says(MAINTAINER, "/fs-ask Why is this wrong?");
    run();
    run();
    pr.expect_answer(help, "/fs-dismiss");
    assert_eq!(pr.answers_to(question).len(), 1);
}
