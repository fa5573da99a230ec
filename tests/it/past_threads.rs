//! What the model is told about threads on earlier pull requests.

use rstest::rstest;

use crate::support::{fixtures::*, *};

/// Starts a thread on the first line of the file that `CLEAN` changes.
fn maintainer_comments(pr: &Scenario, body: &str) -> Thread {
    let path = CLEAN[0].0;
    let place = Place {
        path: path.into(),
        old_path: path.into(),
        start_line: None,
        line: Some(1),
        old_line: Some(1),
        commit: pr.head(),
    };
    pr.world()
        .start_thread(pr.number, MAINTAINER, body, Some(place))
        .clone()
}

/// Opens pull request 8, after 7 was closed with one resolved and one open thread on the same file.
fn after_a_discussion(forge: ForgeKind) -> Scenario {
    let earlier = Scenario::on(forge).opens(CLEAN);
    let settled = maintainer_comments(&earlier, "Pages start at one");
    earlier.resolves(MAINTAINER, &settled);
    maintainer_comments(&earlier, "The size needs a limit");
    earlier.is_closed_by(MAINTAINER);
    earlier.another(8).opens(CLEAN)
}

/// The line above a maintainer's comment in the prompts.
#[track_caller]
fn title_of(pr: &Scenario, body: &str) -> String {
    let prompts = pr.model.prompts();
    let (before, _) = prompts
        .split_once(&format!("\n{MAINTAINER}: {body}"))
        .unwrap();
    before.lines().last().unwrap().to_owned()
}

#[rstest]
fn each_thread_has_its_real_state(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = after_a_discussion(forge);
    pr.ci_runs();

    let place = format!("at {}:1, in the earlier pull request 7", CLEAN[0].0);
    expect_in(
        &title_of(&pr, "Pages start at one"),
        &format!("Resolved thread {place}"),
    );
    expect_in(
        &title_of(&pr, "The size needs a limit"),
        &format!("Open thread {place}"),
    );
}

#[rstest]
fn a_thread_of_this_pull_request_is_not_also_an_earlier_one(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens(CLEAN);
    maintainer_comments(&pr, "Why this name?");
    pr.ci_runs();

    expect_in(&title_of(&pr, "Why this name?"), "in this pull request");
    expect_not_in(&pr.model.prompts(), "in the earlier pull request");
}

#[test]
fn without_a_token_no_thread_is_called_open() {
    let pr = after_a_discussion(GitHub);
    let own = maintainer_comments(&pr, "Why this name?");
    pr.resolves(MAINTAINER, &own);
    pr.world().public = true;
    pr.world().self_hosted = true;
    let url = pr.world().pull_url(pr.number);
    pr.outside_ci(&["review", "--pr", &url])
        .env("GITHUB_SERVER_URL", &pr.server.url)
        .succeeds();

    expect_in(&title_of(&pr, "Pages start at one"), "Thread at");
    expect_in(&title_of(&pr, "Why this name?"), "Thread at");
    expect_not_in(&pr.model.prompts(), "Open thread");
}
