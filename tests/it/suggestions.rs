//! One-click suggestions, and escaping of text in comments.

use rstest::rstest;

use crate::support::{fixtures::*, *};

/// The code in the thread's suggestion.
fn suggestion(pr: &Scenario) -> Option<String> {
    let body = readable(pr.thread().body());
    let (_, block) = body.split_once("```suggestion")?;
    let (_, code) = block.split_once('\n')?;
    Some(code.split_once("\n```")?.0.to_owned())
}

#[rstest]
#[case("```python\nreturn items[start : start + size]\n```", true)]
#[case(
    "- return items[start : start + size - 1]\n+ return items[start : start + size]",
    true
)]
#[case("N/A", false)]
#[case("    return items[start : start + size", false)]
fn a_replacement_is_repaired_or_dropped_and_the_finding_stays(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[case] replacement: &str,
    #[case] is_offered: bool,
) {
    let pr = Scenario::on(forge).opens(BUGGY);
    pr.model
        .finds(off_by_one().with("replacement", replacement));
    pr.ci_runs();

    pr.expect_changes_requested();
    let applied = suggestion(&pr).map(|code| PAGE_BUGGY.replace(BUGGY_LINE, &code));
    assert_eq!(applied.as_deref(), is_offered.then_some(PAGE_CLEAN));
}

#[rstest]
#[case::gbk([PAGE_BUGGY.trim_end().as_bytes(), b"  # \xb7\xd6\xd2\xb3\n"].concat())]
#[case::crlf(PAGE_BUGGY.replace('\n', "\r\n").into_bytes())]
fn a_file_that_a_suggestion_would_damage_gets_none(#[case] stored: Vec<u8>) {
    let pr = Scenario::on(GitHub).opens_edits(&[(PAGE.into(), Entry::File(stored))].into());
    pr.model.finds(off_by_one());
    pr.ci_runs();

    pr.expect_changes_requested();
    assert_eq!(suggestion(&pr), None);
}

#[rstest]
fn text_from_a_model_or_a_person_is_escaped(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let words = "Step #1 of __init__ drops *args and `**kwargs`.";
    let posted = r"Step `#1` of \_\_init\_\_ drops \*args and `**kwargs`.";
    let pr = Scenario::on(forge).opens(BUGGY);
    pr.model.finds(off_by_one().with("description", words));
    pr.ci_runs();
    expect_in(pr.thread().body(), posted);
    pr.expect_sticky_says(posted);

    pr.replies(MAINTAINER, &pr.thread(), "/fs-dismiss see !3 and ~later");
    pr.ci_runs();
    pr.expect_sticky_says(r"see `!3` and \~later");
}
