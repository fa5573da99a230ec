use rstest::rstest;

use crate::support::{fixtures::*, *};

fn on_line(file: &str, line: u32) -> Bug {
    Bug::new(
        file,
        line,
        &format!("value_{line} = {line}"),
        &format!("Number {line} is wrong."),
    )
}

/// The-PR-Agent/pr-agent#3131
#[rstest]
fn a_comment_on_an_unchanged_line_has_both_line_numbers(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).with_files(&[("a.py", &numbered("value", 5))]);
    let pr = pr.opens(&[("a.py", &format!("inserted = 0\n{}", numbered("value", 5)))]);
    pr.model.finds(on_line("a.py", 2).with("line", 3));
    pr.ci_runs();

    let place = pr.thread().place.unwrap();
    assert_eq!((place.old_line, place.line), (Some(2), Some(3)));
}

/// sourcebot-dev/sourcebot#1149
#[rstest]
fn a_comment_in_a_renamed_file_lands_inline(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let mut renamed = edits(&[("b.py", &numbered("value", 21))]);
    renamed.insert("a.py".into(), Entry::Deleted);
    let pr = Scenario::on(forge)
        .with_files(&[("a.py", &numbered("value", 20))])
        .opens_edits(&renamed);
    pr.model.finds(on_line("b.py", 21));
    pr.ci_runs();

    pr.expect_threads_at(&["b.py:21"]);
    assert_eq!(pr.thread().place.unwrap().old_path, "a.py");
}

/// devops-thiago/ThrillhouseBot#249
#[rstest]
fn a_range_across_two_hunks_is_narrowed_and_loses_its_replacement(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let edited = numbered("value", 14)
        .replace("value_2 = 2", "value_2 = -2")
        .replace("value_13 = 13", "value_13 = -13");
    let pr = Scenario::on(forge)
        .with_files(&[("a.py", &numbered("value", 14))])
        .opens(&[("a.py", &edited)]);
    let quote = edited
        .lines()
        .skip(1)
        .take(12)
        .collect::<Vec<_>>()
        .join("\n");
    pr.model.finds(
        Bug::new("a.py", 2, &quote, "Both signs are wrong.")
            .with("replacement", quote.replace('-', "")),
    );
    pr.ci_runs();

    let place = pr.thread().place.unwrap();
    assert!(place.line.unwrap() - place.start_line.or(place.line).unwrap() < 6);
    expect_not_in(pr.thread().body(), "```suggestion");
}

/// reviewdog/reviewdog#999
#[rstest]
fn a_suggestions_fence_is_longer_than_any_inside_it(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(&[("README.md", "# Shop\nRun make.\n")]);
    pr.model.finds(
        Bug::new("README.md", 2, "Run make.", "It is cargo.")
            .with("replacement", "Run:\n```sh\ncargo run\n```"),
    );
    pr.ci_runs();

    let fence = forge.pick("````suggestion", "````suggestion:-0+0");
    expect_in(
        pr.thread().body(),
        &format!("{fence}\nRun:\n```sh\ncargo run\n```\n````"),
    );
}

/// The-PR-Agent/pr-agent#2037
#[rstest]
fn a_reworded_finding_gets_no_second_thread(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.model.finds_nothing();
    pr.model.finds(
        Bug::new(
            PAGE,
            6,
            "start + size - 1",
            "Every page lacks its last item.",
        )
        .with("category", "data-loss"),
    );
    pr.says(MAINTAINER, "/fs-review");
    pr.ci_runs();

    pr.expect_threads_at(&["src/page.py:6"]);
}

/// reviewdog/reviewdog#1150
#[rstest]
fn a_force_push_that_shifts_the_line_brings_no_comment_back(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.branch_gains("main", &[(PAGE, &format!("# Licence\n{PAGE_BEFORE}"))]);
    pr.author_rebases(&[(PAGE, &format!("# Licence\n{PAGE_BUGGY}"))]);
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_threads_at(&["src/page.py:6"]);
    pr.expect_sticky_says("src/page.py:7");
}

/// The-PR-Agent/pr-agent#2402
#[test]
fn a_reply_does_not_stop_the_summary_being_reused() {
    let pr = Scenario::on(GitLab).opens(CLEAN).reviewed();
    pr.replies(AUTHOR, &pr.sticky_thread(), "Thank you.");
    pr.author_pushes(UNRELATED);
    pr.ci_runs();

    expect_in(pr.sticky_thread().body(), &pr.head());
    assert_eq!(pr.sticky_thread().comments[1].body, "Thank you.");
}

/// The-PR-Agent/pr-agent#353
#[rstest]
fn one_refused_comment_neither_loses_nor_repeats_the_others(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens(&[("a.py", &numbered("value", 30))]);
    [5, 15, 25]
        .into_iter()
        .for_each(|line| pr.model.finds(on_line("a.py", line)));
    let places_the_second = |request: &Request| {
        let fields = request.fields();
        let in_a_review = fields["comments"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|comment| comment["line"] == 15);
        in_a_review || fields["position"]["new_line"] == "15"
    };
    pr.server
        .inject(Fault::when(places_the_second, Upset::status(forge.pick(422, 400))).always());
    let pr = pr.reviewed();

    pr.expect_changes_requested();
    pr.expect_threads_at(&["a.py:5", "a.py:25"]);
    pr.expect_sticky_says("Number 15 is wrong.");
    pr.ci_runs();
    pr.expect_nothing_happened();
}

#[test]
fn a_comment_that_is_refused_in_any_place_does_not_repeat_those_before_it() {
    let pr = Scenario::on(GitLab).opens(&[("a.py", &numbered("value", 30))]);
    [5, 15, 25]
        .into_iter()
        .for_each(|line| pr.model.finds(on_line("a.py", line)));
    let is_the_second = |request: &Request| {
        request.path.ends_with("/discussions")
            && request.fields()["body"].to_string().contains("Number 15")
    };
    pr.server
        .inject(Fault::when(is_the_second, Upset::status(400)).always());
    let pr = pr.reviewed();

    pr.expect_changes_requested();
    pr.expect_threads_at(&["a.py:5", "a.py:25"]);
    pr.expect_sticky_says("Number 15 is wrong.");
    pr.ci_runs();
    pr.expect_nothing_happened();
}

#[rstest]
fn a_path_that_the_model_decorates_is_still_found(
    #[values("`a.py`", "a.py:2", "./a.py:2-3")] file: &str,
) {
    let pr = Scenario::on(GitHub).opens(&[("a.py", &numbered("value", 3))]);
    pr.model.finds(on_line("a.py", 2).with("file", file));
    pr.ci_runs();

    pr.expect_threads_at(&["a.py:2"]);
}

/// anthropics/claude-code-action#789
#[rstest]
fn two_differently_configured_jobs_do_not_interfere(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug();
    let both_run = || {
        pr.ci_runs();
        pr.ci()
            .env("FS_REVIEW_NAME", "quick")
            .env("FS_REVIEW_MODE", "checks")
            .succeeds();
    };
    both_run();
    pr.expect_changes_requested();
    assert_eq!(
        pr.notes()
            .iter()
            .filter(|note| note.body().contains("fs-review:state"))
            .count(),
        2
    );
    assert_eq!(
        pr.status_of(&pr.head(), "fs-review/quick").unwrap().state,
        "pending"
    );

    pr.model.forget_calls();
    pr.server.forget_requests();
    both_run();
    pr.expect_nothing_happened();
}
