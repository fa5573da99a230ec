//! The code and the rules come from git objects, whatever CI has checked out.

use rstest::rstest;

use crate::support::{fixtures::*, *};

#[rstest]
fn line_numbers_come_from_the_head_in_any_checkout(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values(Checkout::Head, Checkout::MergeCommit, Checkout::Main)] checkout: Checkout,
) {
    let pr = Scenario::on(forge).opens_with_bug();
    // In the merge commit this moves the bug down two lines.
    pr.branch_gains(
        "main",
        &[
            (PAGE, &format!("# one\n# two\n{PAGE_BEFORE}")),
            ("later.py", "only_on_main = 1\n"),
        ],
    );
    pr.job_in(checkout, &["run"]).succeeds();

    pr.expect_threads_at(&["src/page.py:6"]);
    expect_not_in(&pr.model.prompts(), "only_on_main");
}

#[rstest]
fn rules_come_from_the_target_only_if_it_is_protected(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values(true, false)] protected: bool,
) {
    let pr = Scenario::on(forge).with(|pull| pull.target = "release".into());
    pr.branch_gains("release", &[(".fs-review.yaml", "ignore: ['src/**']")]);
    pr.world()
        .protected_branches
        .extend(protected.then(|| "release".into()));
    let pr = pr.opens_with_bug();
    pr.ci_runs();

    if protected {
        pr.expect_waved_through("nothing to review")
    } else {
        pr.expect_changes_requested()
    }
}

#[rstest]
fn a_pull_request_is_reviewed_by_its_url_and_nothing_is_posted(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).self_hosted().opens_with_bug();
    let url = pr.world().pull_url(pr.number);
    let (server, token) = forge.pick(
        ("GITHUB_SERVER_URL", "GITHUB_TOKEN"),
        ("CI_SERVER_URL", "GITLAB_TOKEN"),
    );
    let job = pr
        .outside_ci(&["review", "--pr", &url, "--format", "json"])
        .env(token, TOKEN);
    let job = job.env(server, &pr.world().url);
    let result = job.succeeds().json();

    assert_eq!(
        (&result["action"], &result["pr_number"]),
        (&"request-changes".into(), &7.into())
    );
    assert_eq!(result["head_sha"], pr.head());
    assert!(pr.server.writes().is_empty());
}

#[test]
fn every_kind_of_changed_path_is_accounted_for() {
    let moved = numbered("moved", 20);
    let pr = Scenario::on(GitHub).with_files(&[
        ("old.py", &moved),
        ("gone.py", "gone = 1\n"),
        ("run.sh", "true\n"),
    ]);
    let mut change = edits(&[
        ("new.py", &moved),
        ("odd \"name\".py", "a = 1\r\n"),
        ("yarn.lock", "# lock\n"),
    ]);
    change.extend([
        ("old.py".into(), Entry::Deleted),
        ("gone.py".into(), Entry::Deleted),
        ("run.sh".into(), Entry::Executable(b"true\n".into())),
        ("link".into(), Entry::Symlink("src/page.py".into())),
        (
            "logo.png".into(),
            Entry::File(b"\x89PNG\r\n\x1a\n\0\0".into()),
        ),
        ("engine".into(), Entry::Submodule("1".repeat(40))),
    ]);
    let pr = pr.opens_edits(&change);
    pr.job(&["run", "--result", &pr.file("review.json")])
        .succeeds();

    let coverage = &read_json(pr.file("review.json"))["coverage"];
    let mut outcomes: Vec<_> = each(coverage, "path")
        .into_iter()
        .zip(each(coverage, "outcome"))
        .collect();
    outcomes.sort();
    let expected = [
        ("engine", "unread"),
        ("gone.py", "read"),
        ("link", "read"),
        ("logo.png", "skipped"),
        ("new.py", "read"),
        ("odd \"name\".py", "read"),
        ("run.sh", "read"),
        ("yarn.lock", "skipped"),
    ];
    assert_eq!(outcomes, expected);
}

#[rstest]
fn a_branch_far_behind_its_target_has_its_files_fetched_once(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug();
    for number in 0..110 {
        pr.branch_gains(
            "main",
            &[("later.py", &format!("only_on_main = {number}\n"))],
        );
    }
    pr.ci_runs();

    pr.expect_threads_at(&["src/page.py:6"]);
    expect_not_in(&pr.model.prompts(), "only_on_main");
    let requests = pr.server.requests().into_iter().filter(Request::is_git);
    let fetches = requests
        .map(|request| request.text())
        .filter(|body| body.contains("command=fetch"));
    assert_eq!(
        fetches
            .filter(|body| !body.contains("filter tree:0"))
            .count(),
        1
    );
}
