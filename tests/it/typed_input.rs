//! Settings, patterns and issues in the irregular forms that people type.

use rstest::rstest;
use serde_json::json;

use crate::support::{fixtures::*, *};

const CRITERIA: &str = "## Acceptance criteria\n- A page holds `size` items\n";

#[test]
fn a_folder_with_brackets_is_matched_by_its_name() {
    let settings = "mode:\nadvisory:\nlabels:\npaths:\n  - app/[locale]/\n\
        rules:\n  - paths: app/[locale]/\n    rule: Translate every string.\n";
    let pr = Scenario::on(GitHub)
        .with_settings(settings)
        .opens(&[("app/[locale]/page.ts", "export const title = 'Shop';\n")]);
    pr.ci_runs();

    pr.expect_approved();
    expect_in(&pr.model.prompts(), "Translate every string.");
}

#[rstest]
#[case(&["docs/CODEOWNERS"], "Needs a person's review")]
#[case(&[".gitlab/CODEOWNERS"], "Needs a person's review")]
#[case(&[".secrets.baseline"], "Needs a person's review")]
#[case(&["scripts/build.py"], "Needs a person's review")]
#[case(&["profiles/views.py", "plugins/a.py", "images/resize.py", "agents/a.py"], "Approved")]
fn codeowners_is_protected_and_ordinary_folders_are_not(
    #[case] paths: &[&str],
    #[case] headline: &str,
) {
    let files: Vec<_> = paths
        .iter()
        .map(|path| (*path, "# Empty for now.\n"))
        .collect();
    Scenario::on(GitHub)
        .opens(&files)
        .reviewed()
        .expect_headline(headline);
}

#[rstest]
fn a_checklist_is_mentioned_until_its_heading_is_set(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge)
        .with_issue(
            12,
            "### Akzeptanzkriterien\n\n- [ ] Eine Seite hat `size` Einträge\n",
        )
        .described("Closes #12")
        .opens(CLEAN)
        .reviewed();
    pr.expect_approved();
    pr.expect_sticky_says("A checklist in `#12` was not judged");

    pr.branch_gains(
        "main",
        &[(".fs-review.yaml", "criteria_headings: [Akzeptanzkriterien]")],
    );
    pr.ci_runs();
    pr.expect_left_to_a_person();
    pr.expect_sticky_says("| #12 | Eine Seite hat `size` Einträge |");
    expect_not_in(&pr.sticky(), "A checklist in");
}

#[rstest]
fn closed_issues_do_not_block(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values(3, 110, 900)] count: u64,
) {
    let mut pr = Scenario::on(forge).with_issue(12, CRITERIA);
    let mut notes = String::new();
    for number in 100..100 + count {
        pr = pr.with_issue(number, CRITERIA);
        pr.world().closed_issues.insert(number, Time::default());
        notes += &format!("- A fix, closes #{number}\n");
    }
    let pr = pr.described(&notes).opens(CLEAN);
    pr.ci_runs();
    pr.expect_approved();
    pr.expect_sticky_says("Closed issues are not judged: `#100`");
    assert!(pr.server.requests().len() < 300);

    pr.author_describes(&format!("{notes}\nCloses #12"));
    pr.ci_runs();
    pr.expect_left_to_a_person();
}

#[test]
fn a_closed_issue_does_not_satisfy_the_gate() {
    let pr = Scenario::on(GitHub)
        .with_settings("mode: gate")
        .with_issue(12, CRITERIA)
        .described("Closes #12");
    pr.world().close_issue(12);
    let pr = pr.opens(CLEAN).reviewed();

    pr.expect_changes_requested();
    pr.expect_sticky_says("no open issue");
}

#[rstest]
fn a_merged_pull_request_is_checked_against_the_issues_that_it_closed(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge)
        .with_issue(11, CRITERIA)
        .with_issue(12, CRITERIA)
        .described("Closes #11, #12");
    pr.world().close_issue(11);
    let pr = pr.opens(CLEAN);
    pr.is_merged();
    pr.world().close_issue(12);
    let url = pr.world().pull_url(pr.number);
    let result = pr
        .job(&["review", "--pr", &url, "--format", "json"])
        .run()
        .json();

    assert_eq!(each(&result["criteria"], "issue"), ["#12"]);
}

#[rstest]
#[case(json!("6-7"))]
#[case(json!(null))]
fn a_slightly_malformed_answer_is_accepted_without_a_retry(#[case] line: serde_json::Value) {
    let bug = off_by_one()
        .with("line", line)
        .with("severity", "High")
        .with("category", "Logic Error");
    let answer = json!({ "findings": json!([bug.fields()]).to_string() });
    let pr = Scenario::on(GitHub).opens(BUGGY);
    pr.model
        .answers(Stage::Agent, Reply::Text(answer.to_string()));
    pr.ci_runs();

    pr.expect_threads_at(&["src/page.py:6"]);
    expect_not_in(&pr.model.prompts(), "That answer cannot be used");
}
