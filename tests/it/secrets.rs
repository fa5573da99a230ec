//! Secrets in a change's commits, and the allowlists that a repository keeps.

use rstest::rstest;
use serde_json::Value;

use crate::support::{fixtures::*, *};

const CLIENT: &str = "src/client.py";
const WITHOUT_TOKEN: Files = &[(CLIENT, "TOKEN = read_token()\n")];

fn with_token() -> String {
    format!("TOKEN = \"{}\"\n", leaked_token())
}

/// A pull request whose first commit adds a token, with that commit's short id.
fn opens_with_token(forge: ForgeKind) -> (Scenario, String) {
    let pr = Scenario::on(forge).opens(&[(CLIENT, &with_token())]);
    let commit = pr.head()[..7].to_owned();
    (pr, commit)
}

fn secrets(result: &Value) -> Vec<&str> {
    let findings = result["findings"].as_array().unwrap().iter();
    findings
        .filter(|finding| finding["category"] == "secret")
        .map(|finding| finding["description"].as_str().unwrap())
        .collect()
}

fn reviewed_without_model(laptop: &Laptop) -> Value {
    let job = laptop.job(&["review", "--base", "main", "--format", "json"]);
    job.without_model().run().json()
}

#[rstest]
fn a_secret_that_a_later_commit_removes_needs_a_person(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let (pr, commit) = opens_with_token(forge);
    pr.author_pushes(WITHOUT_TOKEN);
    pr.ci_runs();

    pr.expect_left_to_a_person();
    pr.expect_sticky_says(&format!("Commit {commit} adds a GitHub token"));
    pr.expect_sticky_says("revoke it");
    expect_not_in(&pr.transcript(), &leaked_token());
    expect_not_in(&pr.model.prompts(), &leaked_token());

    pr.author_pushes(CLEAN);
    pr.ci_runs();
    pr.expect_left_to_a_person();
}

#[rstest]
fn removing_a_reported_secret_does_not_fix_it_but_rewriting_the_branch_does(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let (pr, commit) = opens_with_token(forge);
    pr.ci_runs();
    pr.expect_changes_requested();

    for files in [WITHOUT_TOKEN, CLEAN] {
        pr.author_pushes(files);
        pr.ci_runs();
        pr.expect_left_to_a_person();
        pr.expect_open_threads(1);
        pr.expect_sticky_says(&format!("Commit {commit}"));
        pr.expect_sticky_says("0 fixed");
    }

    pr.author_rebases(WITHOUT_TOKEN);
    pr.ci_runs();
    pr.expect_approved();
    pr.expect_open_threads(0);
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Dismissed {
    InTheHead,
    AfterItsRemoval,
    WithoutAThread,
}

#[rstest]
fn a_dismissal_lasts_and_covers_no_other_secret(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values(
        Dismissed::InTheHead,
        Dismissed::AfterItsRemoval,
        Dismissed::WithoutAThread
    )]
    when: Dismissed,
) {
    let (pr, _) = opens_with_token(forge);
    if when != Dismissed::WithoutAThread {
        pr.ci_runs();
    }
    if when != Dismissed::InTheHead {
        pr.author_pushes(WITHOUT_TOKEN);
        pr.ci_runs();
    }
    let id = first_finding_id(&pr.sticky());
    pr.says(MAINTAINER, &format!("/fs-dismiss {id} it is revoked"));
    pr.ci_runs();
    pr.expect_approved();
    for files in [WITHOUT_TOKEN, CLEAN] {
        pr.author_pushes(files);
        pr.ci_runs();
        pr.expect_approved();
    }

    pr.author_pushes(&[(CLIENT, &with_token().replace("R7", "Q8"))]);
    pr.author_pushes(WITHOUT_TOKEN);
    pr.ci_runs();
    pr.expect_left_to_a_person();
}

#[rstest]
fn replacing_a_secret_reports_both(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let (pr, commit) = opens_with_token(forge);
    pr.ci_runs();
    pr.author_pushes(&[(CLIENT, &with_token().replace("R7", "Q8"))]);
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_sticky_says(&format!("Commit {commit}"));
}

#[test]
fn a_secret_that_the_head_still_holds_is_reported_once() {
    let laptop = Laptop::new();
    laptop.commits(&[(CLIENT, &with_token())]);
    laptop.commits(&[(CLIENT, "pass\n"), ("src/moved.py", &with_token())]);

    let result = reviewed_without_model(&laptop);
    assert_eq!(secrets(&result).len(), 1);
    expect_in(secrets(&result)[0], "This commits a GitHub token");
}

#[test]
fn a_deleted_file_and_an_uncommitted_removal_are_found_locally() {
    let laptop = Laptop::new();
    laptop.commits(&[(CLIENT, &with_token())]);
    laptop.commits(&[("deploy.env", &with_token().replace("R7", "Q8"))]);
    laptop.git(&["rm", "-q", "deploy.env"]);
    laptop.commits(CLEAN);
    laptop.writes(WITHOUT_TOKEN);

    let result = reviewed_without_model(&laptop);
    let [first, second] = secrets(&result)[..] else {
        panic!("{result}")
    };
    expect_in(first, "deploy.env:1");
    expect_in(second, "src/client.py:1");
    assert_eq!(result["action"], "comment");
}

#[test]
fn secrets_from_the_target_branch_are_not_reported() {
    let old = with_token().replace("R7", "Q8");
    let laptop = Laptop::with(&[("src/old.py", &old)]);
    laptop.git(&["mv", "src/old.py", "src/renamed.py"]);
    laptop.commits(CLEAN);
    laptop.commits(&[("src/renamed.py", "pass\n")]);
    for text in [&with_token(), "pass\n"] {
        laptop.git(&["switch", "-q", "main"]);
        laptop.commits(&[(CLIENT, text)]);
        laptop.git(&["switch", "-q", "feature"]);
        laptop.git(&["merge", "-q", "--no-edit", "main"]);
    }

    assert_eq!(secrets(&reviewed_without_model(&laptop)), [""; 0]);
}

#[test]
fn a_secret_that_a_merge_commit_itself_adds_is_found() {
    let laptop = Laptop::new();
    laptop.commits(CLEAN);
    laptop.git(&["switch", "-q", "main"]);
    laptop.commits(&[("notes.txt", "news\n")]);
    laptop.git(&["switch", "-q", "feature"]);
    laptop.git(&["merge", "-q", "--no-commit", "main"]);
    laptop.commits(&[(CLIENT, &with_token())]);
    let merge = laptop.git(&["rev-parse", "--short=7", "HEAD"]);
    laptop.commits(WITHOUT_TOKEN);

    expect_in(secrets(&reviewed_without_model(&laptop))[0], merge.trim());
}

#[rstest]
fn a_shallow_checkout_hides_no_commit(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let (pr, commit) = opens_with_token(forge);
    pr.author_pushes(WITHOUT_TOKEN);
    pr.author_pushes(CLEAN);
    pr.job_in(Checkout::Head, &["run"]).succeeds();

    pr.expect_sticky_says(&format!("Commit {commit}"));
}

#[rstest]
#[case::read(5 << 20, "GitHub")]
#[case::too_large(65 << 20, "a file of more than 64 MiB")]
fn a_token_in_an_earlier_version_of_a_large_file_needs_a_person(
    #[case] bytes: usize,
    #[case] said: &str,
) {
    let laptop = Laptop::new();
    laptop.commits(&[("debug.log", &(" \n".repeat(bytes / 2) + &with_token()))]);
    laptop.commits(&[("debug.log", "")]);

    let result = reviewed_without_model(&laptop);
    expect_in(secrets(&result)[0], said);
}

#[test]
fn more_commits_than_the_limit_need_a_person() {
    let laptop = Laptop::new();
    let commit =
        "commit refs/heads/feature\ncommitter a <a@example.com> 1750000000 +0000\ndata 0\n";
    let stream = format!("{commit}from refs/heads/main\n{}", commit.repeat(1000));
    git_with_input(
        laptop.path(),
        &["fast-import", "--quiet"],
        stream.as_bytes(),
    );
    laptop.commits(CLEAN);

    let result = reviewed_without_model(&laptop);
    expect_in(secrets(&result)[0], "more than 1000 commits");
    assert_eq!(result["action"], "comment");
}

#[rstest]
fn a_token_that_the_base_allows_passes_and_stays_masked(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let allowlist = format!("[allowlist]\nregexes = ['{}']\n", leaked_token());
    let pr = Scenario::on(forge)
        .with_files(&[(".gitleaks.toml", &allowlist)])
        .opens(&[(CLIENT, &with_token())]);
    pr.ci_runs();
    pr.expect_approved();
    expect_in(&pr.model.prompts(), "TOKEN = \"[masked-secret]\"");
    expect_not_in(&pr.model.prompts(), &leaked_token());

    pr.author_pushes(WITHOUT_TOKEN);
    pr.ci_runs();
    pr.expect_approved();
}

#[rstest]
fn a_change_cannot_allow_its_own_token(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let marked = with_token().replace('\n', "  # gitleaks:allow\n");
    let allowlist = (".gitleaks.toml", "[allowlist]\npaths = ['.*']\n");
    let pr = Scenario::on(forge)
        .opens(&[(CLIENT, &marked), allowlist])
        .reviewed();
    pr.expect_changes_requested();

    pr.author_pushes(WITHOUT_TOKEN);
    pr.ci_runs();
    pr.expect_left_to_a_person();
}

#[rstest]
fn a_dismissal_does_not_cover_the_secret_that_takes_its_place(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let (pr, _) = opens_with_token(forge);
    pr.ci_runs();
    pr.says(
        MAINTAINER,
        &format!("/fs-dismiss {} it is made up", pr.finding_id()),
    );
    pr.ci_runs();
    pr.expect_approved();

    pr.author_rebases(&[(CLIENT, &with_token().replace("R7", "Q8"))]);
    pr.ci_runs();
    pr.expect_changes_requested();

    pr.author_pushes(WITHOUT_TOKEN);
    pr.ci_runs();
    pr.expect_left_to_a_person();
}
