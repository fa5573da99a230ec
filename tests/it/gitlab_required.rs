//! The review as a condition of merging on GitLab: statuses in pipelines, the hold job, and approval rules.

use rstest::rstest;
use serde_json::json;

use crate::support::{fixtures::*, *};

const CI_FILE: Files = &[(".gitlab-ci.yml", "test:\n  script: make\n")];
const HELD: &[(&str, &str)] = &[("test", "success"), (HOLD_JOB, "manual")];

fn with_ci() -> Scenario {
    Scenario::on(GitLab).without_pipelines().with_files(CI_FILE)
}

/// Runs a poll, and then the hold jobs that it started.
#[track_caller]
fn poll(mr: &Scenario) -> Run {
    let run = mr.scheduled_poll(&[]).succeeds();
    mr.hold_jobs_run();
    run
}

/// Polls until the watermark has seen everything that we wrote.
fn settle(mr: &Scenario) {
    poll(mr);
    poll(mr);
    mr.model.forget_calls();
}

#[track_caller]
fn expect_a_quiet_poll(mr: &Scenario) {
    mr.model.forget_calls();
    mr.server.forget_requests();
    poll(mr);
    mr.expect_nothing_happened();
}

fn set(mr: &Scenario, setting: &str, value: impl Into<serde_json::Value>) {
    mr.world()
        .gitlab
        .settings
        .insert(setting.into(), value.into());
}

#[test]
fn a_pipeline_is_held_until_the_verdict_and_then_follows_it() {
    let mr = with_ci().opens_with_bug();
    mr.pipeline_starts(HELD);
    assert_eq!(mr.head_pipeline(), Some("manual"));
    poll(&mr);
    assert_eq!(mr.head_pipeline(), Some("failed"));

    mr.replies(MAINTAINER, &mr.thread(), "/fs-dismiss it is a footer");
    poll(&mr);
    assert_eq!(mr.head_pipeline(), Some("success"));
    mr.expect_approved();
    expect_a_quiet_poll(&mr);
}

#[rstest]
#[case(&[("test", "failed"), (HOLD_JOB, "manual")], "failed")]
#[case(&[("test", "success"), ("deploy", "manual"), (HOLD_JOB, "manual")], "manual")]
fn the_projects_own_jobs_still_count(#[case] jobs: &[(&str, &'static str)], #[case] status: &str) {
    let mr = with_ci().opens(CLEAN);
    mr.pipeline_starts(jobs);
    poll(&mr);

    mr.expect_approved();
    assert_eq!(mr.head_pipeline(), Some(status));
}

#[test]
fn merge_requests_with_one_head_are_released_one_by_one() {
    let mr = with_ci().opens(CLEAN);
    let twin = mr.with_same_head(8, "main");
    let draft = mr.with_same_head(9, "main").draft();
    for each in [&mr, &twin, &draft] {
        each.pipeline_starts(HELD);
    }
    settle(&mr);

    let pipelines = [&mr, &twin, &draft].map(|each| each.head_pipeline().unwrap());
    assert_eq!(pipelines, ["success", "success", "manual"]);
}

#[test]
fn a_draft_stays_held() {
    let mr = with_ci().draft().opens(CLEAN);
    mr.pipeline_starts(HELD);
    poll(&mr);

    assert_eq!(mr.head_pipeline(), Some("manual"));
}

#[test]
fn a_hold_job_that_a_person_played_is_retried() {
    let mr = with_ci().opens(CLEAN);
    mr.pipeline_starts(HELD);
    mr.plays_hold_job(AUTHOR);
    mr.hold_jobs_run();
    assert_eq!(mr.head_pipeline(), Some("failed"));

    poll(&mr);
    assert_eq!(mr.head_pipeline(), Some("success"));
}

#[test]
fn a_hold_job_that_keeps_failing_for_us_is_retried_by_each_poll_with_a_warning() {
    let mr = with_ci().opens(CLEAN);
    mr.pipeline_starts(HELD);
    mr.scheduled_poll(&[]).succeeds();
    for _ in 0..3 {
        let now = mr.world().now();
        let mut world = mr.world();
        let job = world.gitlab.jobs.last_mut().unwrap();
        assert_eq!(job.status, "pending");
        (job.status, job.updated) = ("failed", now);
        drop(world);
        mr.scheduled_poll(&[])
            .succeeds()
            .expect_said("`reviewer` must match");
    }
}

#[test]
fn a_poll_killed_at_any_write_lets_no_bug_through_and_the_next_one_finishes() {
    for nth in 0.. {
        let mr = with_ci().opens_with_bug();
        mr.pipeline_starts(HELD);
        mr.server
            .inject(Fault::when(Request::is_write, Upset::KILL).after(nth));
        let was_killed = mr.scheduled_poll(&[]).run().code.is_none();
        mr.server.recovers();
        mr.hold_jobs_run();
        assert_ne!(mr.head_pipeline(), Some("success"), "write {nth}");

        poll(&mr);
        assert_eq!(mr.head_pipeline(), Some("failed"), "write {nth}");
        if !was_killed {
            return assert!(nth > 3);
        }
    }
}

#[test]
fn a_hold_job_that_cannot_be_started_fails_the_job() {
    let mr = with_ci().opens(CLEAN);
    mr.pipeline_starts(HELD);
    mr.server
        .inject(Fault::on("POST .*/play", Upset::status(403)).always());

    mr.scheduled_poll(&[])
        .fails_with("cannot start the job `fs-review-hold`");
    mr.expect_not_mergeable();
}

#[rstest]
fn a_second_pipeline_gets_the_same_verdict_without_a_review(
    #[values(true, false)] is_clean: bool,
    #[values(true, false)] on_branch: bool,
) {
    let mr = match is_clean {
        true => with_ci().opens(CLEAN),
        false => with_ci().opens_with_bug(),
    };
    let branch = mr.pull().branch();
    let start = || {
        mr.custom_pipeline_starts(&[("test", "success")], |pipeline| {
            if on_branch {
                (pipeline.reference, pipeline.source) = (branch.clone(), "push");
            }
        });
    };
    start();
    settle(&mr);
    let verdict = mr.head_pipeline();
    assert_eq!(verdict, Some(if is_clean { "success" } else { "failed" }));

    mr.world().pulls.get_mut(&7).unwrap().updated -= chrono::TimeDelta::hours(2);
    let first = mr.status().unwrap().pipeline;
    start();
    poll(&mr);
    assert_eq!(mr.head_pipeline(), verdict);
    assert_ne!(mr.status().unwrap().pipeline, first);
    mr.model.expect_no_calls();
}

#[rstest]
#[case::invalid_yaml(&[], "failed")]
#[case::skip_ci(&[], "skipped")]
#[case::only_optional_jobs(&[("deploy?", "manual")], "skipped")]
#[case::held_optional_jobs(&[("deploy?", "manual"), (HOLD_JOB, "manual")], "manual")]
fn a_pipeline_that_ran_no_job_is_left_as_it_is(
    #[case] jobs: &[(&str, &'static str)],
    #[case] status: &'static str,
    #[values("", "advisory: true")] settings: &str,
) {
    let mr = with_ci().with_settings(settings).opens(CLEAN);
    mr.custom_pipeline_starts(jobs, |pipeline| pipeline.status_without_jobs = status);
    poll(&mr).expect_said("ran none of the project's jobs");
    assert_eq!(mr.head_pipeline(), Some(status));

    mr.pipeline_starts(HELD);
    poll(&mr);
    assert_eq!(mr.head_pipeline(), Some("success"));
}

#[test]
fn where_a_skipped_pipeline_may_merge_a_finding_fails_it() {
    let mr = with_ci().opens_with_bug();
    set(&mr, "allow_merge_on_skipped_pipeline", true);
    mr.custom_pipeline_starts(&[], |pipeline| pipeline.status_without_jobs = "skipped");
    poll(&mr);

    assert_eq!(mr.head_pipeline(), Some("failed"));
}

#[rstest]
#[case::in_the_target(".gitlab-ci.yml", "", CLEAN)]
#[case::emptied_by_the_change(".gitlab-ci.yml", "", &[(".gitlab-ci.yml", "stages: [test]\n")])]
#[case::added_by_the_change("notes.yml", "", CI_FILE)]
#[case::at_another_path("ci/main.yml", "ci/main.yml", CLEAN)]
#[case::in_another_project("notes.yml", "main.yml@acme/ci", CLEAN)]
fn no_pipeline_is_created_in_a_project_with_ci(
    #[case] file: &'static str,
    #[case] configured: &str,
    #[case] change: Files,
) {
    let mr = Scenario::on(GitLab)
        .without_pipelines()
        .with_files(&[(file, CI_FILE[0].1)])
        .opens(change);
    set(&mr, "ci_config_path", configured);

    poll(&mr).expect_said("the commit has no pipeline");
    assert_eq!(mr.head_pipeline(), None);
}

#[rstest]
#[case::no_file(UNRELATED)]
#[case::only_the_poll(&[(".gitlab-ci.yml", include_str!("../../examples/gitlab/schedule.yml"))])]
fn a_project_with_no_jobs_gets_its_status(#[case] files: Files) {
    let mr = Scenario::on(GitLab).without_pipelines().with_files(files);
    let mr = mr.opens(CLEAN);
    poll(&mr);

    mr.expect_approved();
    assert_eq!(mr.head_pipeline(), Some("success"));
    assert_eq!(mr.world().gitlab.pipelines.len(), 1);
    expect_a_quiet_poll(&mr);
}

#[test]
fn a_forks_branch_name_is_never_mistaken_for_a_branch_of_the_project() {
    let mr = Scenario::on(GitLab).without_pipelines().forked();
    let mr = mr.opens(CLEAN);
    poll(&mr);

    mr.expect_approved();
    let pipelines = mr.world().gitlab.pipelines.clone();
    let refs: Vec<_> = pipelines.iter().map(|it| &it.reference).collect();
    assert_eq!(refs, ["refs/merge-requests/7/head"]);
    expect_a_quiet_poll(&mr);
}

fn with_a_job_of_the_same_name() -> Scenario {
    let mr = with_ci().opens(CLEAN);
    mr.pipeline_starts(&[("test", "success"), ("fs-review", "manual")]);
    mr
}

fn from_a_protected_branch() -> Scenario {
    let mr = with_ci().opens(CLEAN);
    let branch = mr.pull().branch();
    mr.world().protected_branches.push(branch.clone());
    mr.custom_pipeline_starts(HELD, |pipeline| {
        (pipeline.reference, pipeline.source) = (branch, "push");
    });
    mr
}

fn with_its_pipeline_in_the_fork() -> Scenario {
    let mr = with_ci().forked().opens(CLEAN);
    mr.custom_pipeline_starts(HELD, |pipeline| pipeline.project += 1);
    mr
}

#[rstest]
#[case::same_name(with_a_job_of_the_same_name, "has a job of the same name")]
#[case::protected(from_a_protected_branch, "if the branch `change-7` is protected")]
#[case::fork(with_its_pipeline_in_the_fork, "the pipeline runs in the fork")]
fn a_status_that_cannot_be_set_fails_the_job_where_merging_depends_on_it(
    #[case] story: fn() -> Scenario,
    #[case] cause: &str,
) {
    let mr = story();
    for _ in 0..3 {
        mr.scheduled_poll(&[]).fails_with(cause);
    }
    mr.expect_not_mergeable();
    assert!(mr.pull().reviews.is_empty(), "it must never have approved");
    let notes = mr.notes();
    let explained = notes.iter().filter(|note| note.body().contains(cause));
    assert_eq!((notes.len(), explained.count()), (2, 1));

    let mr = story();
    set(&mr, "only_allow_merge_if_pipeline_succeeds", false);
    poll(&mr).expect_said(cause);
    assert!(mr.standing().approved);

    let mr = story();
    mr.scheduled_poll(&["--advisory"]).succeeds();
}

#[test]
fn a_refused_status_does_not_toggle_a_label() {
    let mr = with_ci().opens_with_question();
    mr.pipeline_starts(&[("test", "success"), ("fs-review", "manual")]);
    mr.scheduled_poll(&[]).exits(3);
    assert!(mr.pull().label_events.is_empty());
    assert_eq!(mr.threads().len(), 1);

    mr.model.forget_calls();
    mr.server.forget_requests();
    mr.scheduled_poll(&[]).exits(3);
    mr.scheduled_poll(&[]).exits(3);
    poll(&mr).expect_said("nothing is due");
    let writes = mr.server.writes();
    assert!(
        writes
            .iter()
            .all(|it| !it.path.contains("/merge_requests/"))
    );

    mr.pipeline_starts(HELD);
    poll(&mr);
    mr.expect_left_to_a_person();
    mr.model.expect_no_calls();
}

#[test]
fn run_fails_where_its_own_success_would_pass_a_pipeline_that_ran_nothing_else() {
    let mr = with_ci().opens_with_bug();
    mr.pipeline_starts(&[("deploy?", "manual"), ("review", "running")]);

    mr.ci().fails_with("ran none of the project's jobs");
    mr.expect_threads_at(&["src/page.py:6"]);
}

#[test]
fn auto_devops_counts_as_ci_once_it_has_run() {
    let mr = Scenario::on(GitLab).without_pipelines().opens(CLEAN);
    set(&mr, "auto_devops_enabled", true);
    poll(&mr);
    assert_eq!(mr.head_pipeline(), Some("success"));

    mr.pipeline_starts(&[("build", "success")]);
    mr.author_pushes(UNRELATED);
    poll(&mr);
    assert_eq!(mr.head_pipeline(), None);
}

#[test]
fn an_old_merge_request_is_reviewed_once_its_pipeline_is_held() {
    let mr = with_ci().opens(CLEAN);
    mr.world().pulls.get_mut(&7).unwrap().updated -= chrono::TimeDelta::days(3);
    mr.pipeline_starts(&[("test", "success")]);
    expect_a_quiet_poll(&mr);

    mr.pipeline_starts(HELD);
    poll(&mr);
    mr.expect_approved();
}

#[test]
fn an_advisory_poll_says_that_it_leaves_a_pipeline_held() {
    let mr = with_ci().opens_with_bug();
    mr.pipeline_starts(HELD);

    mr.scheduled_poll(&["--advisory"])
        .succeeds()
        .expect_said("stays blocked");
}

#[test]
fn a_job_that_may_fail_is_not_shown_as_failed_ci() {
    let mr = with_ci().opens(CLEAN);
    mr.pipeline_starts(&[("spelling?", "failed"), ("unit-tests", "failed")]);
    poll(&mr);

    let shown = mr.sticky() + &mr.model.prompts();
    expect_in(&shown, "unit-tests");
    expect_not_in(&shown, "spelling:");
    expect_not_in(&mr.sticky(), "spelling");
}

#[test]
fn run_in_a_branch_pipeline_reviews_the_branchs_merge_request() {
    let mr = Scenario::on(GitLab).opens_with_bug();
    let in_branch_pipeline = |open: &str| {
        mr.ci()
            .env("CI_PIPELINE_SOURCE", "push")
            .env("CI_OPEN_MERGE_REQUESTS", open)
            .without("CI_MERGE_REQUEST_IID")
    };
    in_branch_pipeline("upstream/shop!7").fails_with("no open merge request in this project");
    in_branch_pipeline("acme/shop!7,acme/shop!8").fails_with("several open merge requests");
    in_branch_pipeline("upstream/shop!9,acme/shop!7").succeeds();

    mr.expect_changes_requested();
}

fn with_a_personal_token() -> Scenario {
    let mr = Scenario::on(GitLab);
    mr.world().gitlab.personal_token = true;
    mr
}

#[rstest]
fn the_approval_of_a_tokens_owner_stays(
    #[values("", "advisory: true")] settings: &str,
    #[values(true, false)] before_the_review: bool,
) {
    let mr = with_a_personal_token().with_settings(settings);
    let mr = if before_the_review {
        mr.opens(CLEAN)
    } else {
        mr.opens_with_bug().reviewed()
    };
    mr.is_approved_by(GitLab.reviewer());
    poll(&mr);
    mr.model.finds(wrong_discount());
    mr.author_pushes(&[(PRICE, PRICE_BUGGY)]);
    poll(&mr);

    assert!(mr.standing().approved);
    assert!(mr.world().gitlab.awards.is_empty());
    expect_a_quiet_poll(&mr);
}

#[test]
fn our_own_approval_with_a_personal_token_is_withdrawn() {
    let mr = with_a_personal_token().opens(CLEAN);
    poll(&mr);
    mr.expect_approved();
    expect_a_quiet_poll(&mr);

    mr.model.finds(off_by_one());
    mr.author_pushes(BUGGY);
    poll(&mr);
    mr.expect_changes_requested();
    assert!(mr.world().gitlab.awards.is_empty());
}

#[test]
fn an_approval_that_the_owner_gives_soon_after_ours_was_reset_stays() {
    let mr = with_a_personal_token().opens(CLEAN).reviewed();
    mr.model.finds(off_by_one());
    mr.author_pushes(BUGGY);
    mr.is_unapproved_by(GitLab.reviewer());
    mr.is_approved_by(GitLab.reviewer());
    poll(&mr);

    assert!(mr.standing().approved && mr.standing().changes_requested);
}

fn is_skipped(mr: Scenario) -> Scenario {
    mr.with_settings(&json!({ "skip_authors": [AUTHOR] }).to_string())
        .opens(CLEAN)
}

fn has_nothing_to_review(mr: Scenario) -> Scenario {
    mr.with_settings("ignore: ['src/**']").opens(CLEAN)
}

fn is_overridden(mr: Scenario) -> Scenario {
    let mr = mr.opens_with_bug().reviewed();
    mr.says(MAINTAINER, "/fs-override a hotfix");
    mr
}

fn is_overridden_unread(mr: Scenario) -> Scenario {
    let mr = mr.by(OUTSIDER).opens(CLEAN);
    mr.says(MAINTAINER, "/fs-override a hotfix");
    mr
}

fn is_approved_by_a_person(mr: Scenario) -> Scenario {
    let mr = mr.opens_with_question().reviewed();
    mr.is_approved_by(MAINTAINER);
    mr
}

#[rstest]
fn when_a_rule_requires_our_approval_every_green_status_comes_with_it(
    #[values(
        is_skipped,
        has_nothing_to_review,
        is_overridden,
        is_overridden_unread,
        is_approved_by_a_person
    )]
    story: fn(Scenario) -> Scenario,
) {
    let under_rule = |approvers: &[&'static str]| {
        let mr = Scenario::on(GitLab);
        mr.world().gitlab.approval_rules = Some(vec![approvers.to_vec()]);
        let mr = story(mr);
        poll(&mr);
        assert_eq!(mr.standing().status, Some("success"));
        mr
    };
    for approvers in [&[][..], &[GitLab.reviewer(), MAINTAINER]] {
        assert!(!under_rule(approvers).standing().approved);
    }

    let mr = under_rule(&[GitLab.reviewer()]);
    assert!(mr.standing().approved && mr.standing().labels.is_empty());
    mr.world().variables.clear();
    expect_a_quiet_poll(&mr);
}

#[test]
fn an_approval_for_an_override_ends_with_the_next_push() {
    let mr = Scenario::on(GitLab);
    mr.world().gitlab.approval_rules = Some(vec![vec![GitLab.reviewer()]]);
    let mr = is_overridden_unread(mr);
    poll(&mr);
    assert!(mr.standing().approved);

    mr.author_pushes(UNRELATED);
    poll(&mr);
    mr.expect_not_mergeable();
}
