//! Each defect gives one finding, and deduplication loses no true claim.

use rstest::rstest;
use serde_json::json;

use crate::support::{fixtures::*, *};

const NEW_LINES: &str = "# New since the last review";

#[rstest]
fn a_false_claim_does_not_hide_a_true_one_on_its_line(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(BUGGY);
    let false_claim = leak_on_the_same_line()
        .with("severity", "critical")
        .rejected();
    pr.model.finds(false_claim.on_seeing("Your part: Security"));
    pr.model
        .finds(off_by_one().on_seeing("Your part: Correctness"));
    pr.ci_runs();

    pr.expect_changes_requested();
    expect_in(pr.thread().body(), off_by_one().description());
    expect_not_in(&pr.transcript(), leak_on_the_same_line().description());
}

#[rstest]
fn a_second_defect_on_a_line_stays_open_when_the_first_is_dismissed(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    let first = pr.finding_id();
    pr.model.finds_nothing();
    pr.model.finds(leak_on_the_same_line());
    pr.says(MAINTAINER, "/fs-review");
    pr.ci_runs();
    pr.says(MAINTAINER, &format!("/fs-dismiss {first} intended"));
    pr.ci_runs();

    pr.expect_changes_requested();
    let second = pr.thread_about(&leak_on_the_same_line());
    assert_ne!(second.finding_id(), first);
    assert!(!pr.shows_closed(&second));
}

#[rstest]
fn verification_can_say_that_other_words_mean_the_same_defect(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    let reworded = off_by_one().with("description", "This slice ends too early.");
    let answer = json!({ "verdict": "confirmed", "same_as": pr.finding_id() });
    pr.model.verifies(&reworded, answer);
    pr.model.finds_nothing();
    pr.model.finds(reworded);
    pr.says(MAINTAINER, "/fs-review");
    pr.ci_runs();

    pr.expect_threads_at(&["src/page.py:6"]);
    pr.expect_status_says("1 blocking finding");
}

#[rstest]
fn a_quote_that_leaves_out_a_line_is_located(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values("\n    ...\n", "\n")] gap: &str,
) {
    let pr = Scenario::on(forge).opens(BUGGY);
    let quote = format!("def page(items, number, size):{gap}{BUGGY_LINE}");
    pr.model
        .finds(off_by_one().with("line", 4).with("quote", quote));
    pr.model
        .verifies(&off_by_one(), off_by_one().confirmation());
    pr.ci_runs();

    pr.expect_changes_requested();
    expect_in(pr.thread().body(), off_by_one().description());
}

#[rstest]
fn a_confirmed_issue_that_cannot_be_located_needs_a_person(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens(BUGGY);
    pr.model
        .finds(off_by_one().with("quote", "yield from cursor.fetch_all()"));
    pr.ci_runs();

    pr.expect_left_to_a_person();
    pr.expect_sticky_says("could not be located");
    expect_not_in(&pr.transcript(), off_by_one().description());
}

#[test]
fn a_rejected_issue_that_cannot_be_located_does_not_withhold_approval() {
    let pr = Scenario::on(GitHub).opens(BUGGY);
    pr.model.finds(
        off_by_one()
            .with("quote", "yield from cursor.fetch_all()")
            .rejected(),
    );
    pr.ci_runs();

    pr.expect_approved();
}

#[rstest]
fn a_critical_remark_is_verified_as_an_issue(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values("suggestion", "nitpick")] label: &str,
) {
    let pr = Scenario::on(forge).opens(BUGGY);
    pr.model.finds(
        off_by_one()
            .with("severity", "critical")
            .with("label", label),
    );
    pr.ci_runs();

    pr.expect_changes_requested();
    assert_eq!(pr.model.calls_at(Stage::Verification).len(), 1);
}

#[rstest]
fn an_agent_that_may_not_block_reports_at_most_medium(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(&[("values.py", &numbered("value", 40))]);
    let remark = Bug::new("values.py", 3, "value_3 = 3", "This name says nothing.");
    pr.model.finds(
        remark
            .with("severity", "critical")
            .on_seeing("Your part: Style"),
    );
    pr.ci_runs();

    pr.expect_approved();
    expect_not_in(&pr.transcript(), "critical");
    expect_in(pr.thread().body(), "[medium]");
}

#[rstest]
fn undoing_a_rename_leaves_one_open_thread(#[values(GitHub, GitLab)] forge: ForgeKind) {
    // Enough unchanged lines for git to see a rename.
    let rest = numbered("limit", 20);
    let buggy = format!("{PAGE_BUGGY}{rest}");
    let mut renamed = edits(&[("src/paging.py", &buggy)]);
    renamed.insert(PAGE.into(), Entry::Deleted);
    let pr = Scenario::on(forge)
        .with_files(&[(PAGE, &format!("{PAGE_BEFORE}{rest}"))])
        .opens_edits(&renamed);
    pr.model.finds(off_by_one().with("file", "src/paging.py"));
    let pr = pr.reviewed().with(|pull| pull.edits.clear());
    pr.author_rebases(&[(PAGE, &buggy)]);
    let bug = off_by_one();
    pr.model.verifies(&bug, bug.confirmation());
    pr.model.finds_nothing();
    pr.model.finds(bug);
    pr.ci_runs();

    pr.expect_open_threads(1);
    pr.expect_changes_requested();
    pr.expect_status_says("1 blocking finding");
}

#[rstest]
fn after_a_rebase_agents_are_told_which_lines_are_new_and_a_bug_in_old_lines_still_blocks(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens(BUGGY);
    pr.ci_runs();
    expect_not_in(&pr.model.prompts(), NEW_LINES);

    pr.model.forget_calls();
    pr.model.finds(off_by_one());
    pr.branch_gains(
        "main",
        &[(PAGE, &format!("{PAGE_BEFORE}\n\nPAGE_SIZE = 10\n"))],
    );
    pr.author_rebases(&[(PAGE, &format!("{PAGE_BUGGY}\n\nPAGE_SIZE = 20\n"))]);
    pr.ci_runs();
    pr.expect_changes_requested();
    for call in pr.model.calls_at(Stage::Agent) {
        let (_, rest) = call
            .prompt
            .split_once(NEW_LINES)
            .expect("new lines are not listed");
        let section = rest.split("\n# ").next().unwrap();
        expect_in(section, PAGE);
        expect_not_in(section, BUGGY_LINE);
    }
}

fn with_the_bug_dismissed(forge: ForgeKind) -> Scenario {
    let pr = Scenario::on(forge).opens_with_bug().reviewed();
    pr.says(MAINTAINER, &format!("/fs-dismiss {}", pr.finding_id()));
    pr.model.finds_nothing();
    pr.reviewed()
}

/// Another defect, in nearly the words of `off_by_one`.
fn similar_bug() -> Bug {
    let description = format!("{} It also copies the list.", off_by_one().description());
    off_by_one().with("description", description)
}

fn is_new() -> serde_json::Value {
    json!({ "verdict": "confirmed", "same_as": "new" })
}

#[rstest]
fn verification_can_say_that_similar_words_mean_another_defect(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = with_the_bug_dismissed(forge);
    pr.model.finds(similar_bug());
    pr.model.verifies(&similar_bug(), is_new());
    pr.says(MAINTAINER, "/fs-review");
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_open_threads(1);
}

#[rstest]
fn a_claim_beside_a_dismissed_finding_is_kept_when_verification_is_down(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = with_the_bug_dismissed(forge);
    pr.model.finds(similar_bug());
    pr.model.answers(Stage::Verification, Reply::Status(400));
    pr.author_pushes(&[(PAGE, &format!("{PAGE_BUGGY}\n\nPAGE_SIZE = 20\n"))]);
    pr.ci().exits(3);
    pr.expect_not_mergeable();

    pr.model.recovers();
    pr.model.verifies(&similar_bug(), is_new());
    pr.ci_runs();
    pr.expect_changes_requested();
}
