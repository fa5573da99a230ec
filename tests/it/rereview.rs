//! A later review reads only what changed, and posts no duplicates.

use rstest::rstest;

use crate::support::{fixtures::*, *};

#[rstest]
fn a_second_run_calls_no_model_and_writes_nothing(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values(BUGGY, CLEAN)] files: Files,
) {
    let pr = Scenario::on(forge).opens(files);
    pr.model.finds(off_by_one());
    let pr = pr.reviewed();
    pr.ci_runs();

    pr.expect_nothing_happened();
}

#[rstest]
fn fixing_the_bug_resolves_its_thread_and_lifts_the_change_request(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.author_pushes(CLEAN);
    pr.model.sees_fixed(&off_by_one());
    pr.ci_runs();

    pr.expect_approved();
    assert_eq!(pr.thread().resolved_by.as_deref(), Some(forge.reviewer()));
    assert_eq!(
        pr.sticky_thread()
            .body()
            .matches("<summary>Previous run")
            .count(),
        1
    );
    insta::assert_snapshot!(format!("fixed_on_{forge:?}"), pr.transcript());
}

#[rstest]
fn a_token_that_cannot_resolve_answers_once(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.world().permits.resolve = false;
    pr.model.sees_fixed(&off_by_one());
    for push in [CLEAN, UNRELATED] {
        pr.author_pushes(push);
        pr.ci_runs();
    }

    assert_eq!(
        (pr.thread().comments.len(), pr.thread().resolved_by),
        (2, None)
    );
    expect_in(&pr.thread().comments[1].body, "fixed");
}

#[rstest]
fn after_a_push_only_what_changed_is_read_again(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.author_pushes(UNRELATED);
    pr.ci_runs();

    expect_in(&pr.model.prompts(), "Hello, {name}");
    expect_not_in(&pr.model.prompts(), "start = number * size");
    pr.expect_changes_requested();
    pr.expect_threads_at(&["src/page.py:6"]);
    pr.expect_sticky_says(off_by_one().description());
}

#[test]
fn one_more_hunk_in_300_files_costs_a_twentieth_at_most() {
    let module = |index: usize, edited: &[usize]| {
        let call =
            |line| format!("compute(\n    {line} * unit_price / len(parts),\n    retries=3,\n)");
        let value = |line| {
            if edited.contains(&line) {
                call(line)
            } else {
                line.to_string()
            }
        };
        let text: String = (1..=60)
            .map(|line| format!("setting_{index}_{line} = {}\n", value(line)))
            .collect();
        (format!("src/module_{index}.py"), Entry::File(text.into()))
    };
    let pr = Scenario::on(GitHub);
    pr.branch_gains_edits("main", &(0..300).map(|index| module(index, &[])).collect());
    let pr = pr.opens_edits(&(0..300).map(|index| module(index, &[10, 50])).collect());
    pr.ci_runs();
    let prompt_chars = || pr.model.prompts().len();
    let first = prompt_chars();

    pr.model.forget_calls();
    pr.author_pushes_edits(&[module(7, &[10, 30, 50])].into());
    pr.ci_runs();
    let second = prompt_chars();
    pr.expect_approved();
    expect_in(&pr.model.prompts(), "setting_7_30 = compute");
    assert!(second * 20 <= first, "{second} characters after {first}");
}

#[rstest]
fn a_rebase_needs_no_agent_and_the_new_commit_is_approved(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens(CLEAN).reviewed();
    pr.branch_gains("main", UNRELATED);
    pr.author_rebases(&[]);
    pr.ci_runs();

    pr.model.expect_no_calls();
    pr.expect_approved();
    assert_eq!(pr.pull().reviews.last().unwrap().commit, pr.head());
}

#[test]
fn a_push_that_changes_only_indentation_is_read() {
    let pr = Scenario::on(GitHub)
        .opens(&[("pay.py", "if paid:\n    log()\n    ship()\n")])
        .reviewed();
    pr.author_rebases(&[("pay.py", "if paid:\n    log()\nship()\n")]);
    pr.ci_runs();

    assert!(!pr.model.calls_at(Stage::Agent).is_empty());
}

#[rstest]
fn a_finding_keeps_its_thread_through_a_rename(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    let id = pr.finding_id();
    let mut renamed = edits(&[("src/paging.py", PAGE_BUGGY)]);
    renamed.insert(PAGE.into(), Entry::Deleted);
    pr.author_pushes_edits(&renamed);
    pr.model.finds_nothing();
    pr.model.finds(off_by_one().with("file", "src/paging.py"));
    pr.ci_runs();

    pr.expect_changes_requested();
    assert_eq!((pr.finding_id(), pr.thread().resolved_by), (id, None));
    pr.expect_sticky_says("src/paging.py:6");
}

#[rstest]
fn asking_again_reads_everything_but_clears_nothing(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.model.sees_fixed(&off_by_one());
    pr.says(AUTHOR, "/fs-review");
    pr.ci_runs();

    assert!(
        pr.model
            .calls_at(Stage::Agent)
            .iter()
            .any(|call| call.prompt.contains("start = number * size"))
    );
    pr.expect_changes_requested();
    assert_eq!(pr.thread().resolved_by, None);
}

#[rstest]
fn an_incomplete_review_resumes_where_it_stopped(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    let failed = std::sync::Once::new();
    pr.model.script(move |_| {
        let mut reply = None;
        failed.call_once(|| reply = Some(Reply::Refusal));
        reply
    });
    pr.ci().exits(3);
    pr.expect_incomplete();

    pr.model.forget_calls();
    pr.ci_runs();
    pr.expect_approved();
    assert_eq!(pr.model.calls_at(Stage::Agent).len(), 1);
}

#[rstest]
fn a_stale_approval_is_gone_after_the_begin_phase(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values("push", "retarget", "intent")] what: &str,
) {
    let pr = Scenario::on(forge).opens(CLEAN).reviewed();
    pr.expect_approved();
    match what {
        "push" => pr.author_pushes(UNRELATED),
        "intent" => pr.author_describes("Also rewrites billing."),
        _ => {
            pr.branch_gains("release", UNRELATED);
            pr.author_retargets("release");
        }
    }
    pr.job(&["run", "--phase", "begin"])
        .without_model()
        .succeeds();
    pr.expect_standing(Standing::of("pending", &[]));

    pr.ci_runs();
    pr.expect_approved();
}

#[test]
fn new_rules_on_the_target_cause_a_new_review() {
    let pr = Scenario::on(GitHub).opens(CLEAN).reviewed();
    pr.branch_gains("main", &[("AGENTS.md", "Pages are numbered from one.\n")]);
    pr.ci_runs();

    expect_in(&pr.model.prompts(), "Pages are numbered from one.");
}

#[rstest]
fn a_head_that_moves_during_the_review_is_not_approved_unread(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens(CLEAN);
    pr.model.finds(off_by_one());
    let author = pr.clone();
    pr.model.server.inject(Fault::on(
        "POST",
        Upset::call(move || author.author_pushes(BUGGY)),
    ));
    pr.ci().run();
    pr.expect_not_mergeable();
    assert!(
        pr.pull()
            .reviews
            .iter()
            .all(|review| review.verdict != Verdict::Approved)
    );

    pr.ci_runs();
    pr.expect_changes_requested();
}

#[test]
fn the_comment_stays_within_the_limit_however_many_findings_and_runs() {
    let pr = Scenario::on(GitHub).opens(&[("big.py", &numbered("value", 400))]);
    let mut random = fastrand::Rng::with_seed(4);
    for line in (1..400).step_by(8) {
        let noise: String = (0..2_000)
            .map(|at| {
                if at % 9 == 0 {
                    ' '
                } else {
                    random.alphanumeric()
                }
            })
            .collect();
        pr.model.finds(Bug::new(
            "big.py",
            line,
            &format!("value_{line} = {line}"),
            &format!("Fault {line}:{noise}"),
        ));
    }
    let pr = pr.with_settings("mode: single").reviewed();
    for push in [UNRELATED, CLEAN] {
        pr.author_pushes(push);
        pr.ci_runs();
    }

    pr.expect_changes_requested();
    assert!(pr.sticky_thread().body().len() <= 65_536);
    assert_eq!(pr.threads().len(), 50);
}

#[rstest]
fn the_summary_is_found_behind_pages_of_other_comments(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug();
    let chatter = || {
        for count in 0..110 {
            pr.says(READER, &format!("Comment {count}"));
        }
    };
    chatter();
    pr.author_pushes(UNRELATED);
    pr.ci_runs();
    chatter();
    pr.author_pushes(&[("src/more.py", "more = 1\n")]);
    pr.ci_runs();

    expect_in(pr.sticky_thread().body(), &pr.head());
    pr.expect_threads_at(&["src/page.py:6"]);
}

#[rstest]
fn a_forks_change_request_starts_no_fix_agent(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).forked().opens_with_bug();
    pr.says(MAINTAINER, "/fs-review");
    pr.ci_runs();

    assert_eq!(pr.standing().status, Some("failure"));
    assert!(
        pr.notes()
            .iter()
            .all(|note| !note.body().contains(FIX_MARKER))
    );
}

#[rstest]
fn a_finding_is_closed_when_its_file_is_ignored(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.branch_gains("main", &[(".fs-review.yaml", "ignore: [page.py]\n")]);
    pr.ci_runs();

    pr.expect_waved_through("nothing to review");
}

#[test]
fn on_gitlab_advice_that_changes_corrects_its_status() {
    let pr = Scenario::on(GitLab)
        .with_settings("advisory: true\n")
        .opens(BUGGY)
        .reviewed();
    pr.model.finds(off_by_one());
    pr.says(MAINTAINER, "/fs-review");
    pr.ci_runs();

    pr.expect_status_says("would request changes");
}
