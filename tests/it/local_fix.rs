//! `findings` and `fix` after a local review.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use rstest::rstest;

use crate::support::{fixtures::*, *};

const FIXED_LINE: &str = "    return items[start : start + size]";

fn reviewed(text: &str, bugs: impl IntoIterator<Item = Bug>) -> Laptop {
    let laptop = Laptop::new();
    bugs.into_iter().for_each(|bug| laptop.model.finds(bug));
    laptop.writes(&[(PAGE, text)]).review();
    laptop.model.forget_calls();
    laptop
}

#[test]
fn findings_are_listed_at_their_present_lines() {
    let laptop = reviewed(
        PAGE_BUGGY,
        [off_by_one().with("scenario", "A page of 2 has 1 item.")],
    );
    assert_eq!(laptop.json(&["findings"])["current"], true);
    laptop.writes(&[(PAGE, &format!("import os\n\n{PAGE_BUGGY}"))]);

    let listed = laptop
        .job(&["findings", "--format", "json"])
        .without_model()
        .succeeds()
        .json();
    let finding = &listed["findings"][0];
    assert_eq!(
        (&finding["line"], &finding["replacement"]),
        (&8.into(), &FIXED_LINE.into())
    );
    assert_eq!(
        (&finding["blocking"], &listed["current"]),
        (&true.into(), &false.into())
    );
    let text = laptop.job(&["findings"]).succeeds();
    text.expect_said("src/page.py:8")
        .expect_said("A page of 2 has 1 item.");

    assert_eq!(
        laptop.writes(CLEAN).json(&["findings"])["findings"][0]["code_changed"],
        true
    );
    laptop.model.expect_no_calls();
}

#[rstest]
fn without_a_review_findings_and_fix_say_what_to_do(#[values("findings", "fix")] command: &str) {
    Laptop::new()
        .job(&[command])
        .fails_with("run `fs-review review`");
}

#[rstest]
#[case::line_feeds(|text: &str| text.to_owned())]
#[case::crlf(|text: &str| text.replace('\n', "\r\n"))]
#[case::byte_order_mark(|text: &str| format!("\u{feff}{text}"))]
#[case::no_last_line_ending(|text: &str| text.trim_end().replace('\n', "\r\n"))]
fn a_file_keeps_its_line_endings_and_its_mode(#[case] saved: fn(&str) -> String) {
    let new = "    end = start + size\n    return items[start:end]";
    let laptop = reviewed(&saved(PAGE_BUGGY), [off_by_one().with("replacement", new)]);
    let file = laptop.path().join(PAGE);
    fs::set_permissions(&file, Permissions::from_mode(0o750)).unwrap();
    let head = laptop.git(&["rev-parse", "HEAD"]);
    let fixed = saved(&PAGE_BUGGY.replace(BUGGY_LINE, new));

    let patch = laptop.job(&["fix", "--dry-run"]).succeeds().stdout;
    assert_eq!(laptop.read(PAGE), saved(PAGE_BUGGY));
    laptop
        .job(&["fix"])
        .succeeds()
        .expect_said("Applied 1 suggested change");
    assert_eq!(laptop.read(PAGE), fixed);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!(laptop.git(&["rev-parse", "HEAD"]), head);
    assert_eq!(laptop.git(&["diff", "--cached"]), "");

    git_with_input(laptop.path(), &["apply", "--reverse"], patch.as_bytes());
    assert_eq!(laptop.read(PAGE), saved(PAGE_BUGGY));
    laptop.model.expect_no_calls();
}

#[test]
fn checked_out_line_endings_are_kept_under_autocrlf() {
    let laptop = Laptop::new();
    laptop.git(&["config", "core.autocrlf", "true"]);
    laptop.model.finds(off_by_one());
    laptop
        .writes(&[(PAGE, &PAGE_BUGGY.replace('\n', "\r\n"))])
        .review();
    laptop.job(&["fix"]).succeeds();
    assert_eq!(laptop.read(PAGE), PAGE_CLEAN.replace('\n', "\r\n"));
}

#[test]
fn code_is_fixed_where_it_has_moved_to() {
    let twin = format!("def rest(items, start, size):\n{FIXED_LINE}\n");
    let laptop = reviewed(&format!("{PAGE_BUGGY}{twin}"), [off_by_one()]);
    laptop.commits(&[]).git(&["mv", PAGE, "src/paging.py"]);
    laptop.writes(&[("src/paging.py", &format!("import os\n{PAGE_BUGGY}{twin}"))]);
    let job = laptop.job(&["fix"]).in_folder(&laptop.path().join("src"));
    job.succeeds().expect_said("src/paging.py:7");
    assert_eq!(
        laptop.read("src/paging.py"),
        format!("import os\n{PAGE_CLEAN}{twin}")
    );
}

#[rstest]
#[case::replaces(FIXED_LINE.to_owned())]
#[case::only_adds(format!("    size += 1\n{BUGGY_LINE}"))]
fn fix_is_idempotent_and_does_not_change_a_copy(#[case] new: String) {
    let copy = format!("\n\ndef all_but_last(items, start, size):\n{BUGGY_LINE}\n");
    let laptop = reviewed(
        &format!("{PAGE_BUGGY}{copy}"),
        [off_by_one().with("replacement", &*new)],
    );
    let fixed = PAGE_BUGGY.replace(BUGGY_LINE, &new) + &copy;
    laptop.job(&["fix"]).succeeds();
    assert_eq!(laptop.read(PAGE), fixed);

    laptop
        .job(&["fix"])
        .succeeds()
        .expect_said("already applied");
    assert_eq!(laptop.read(PAGE), fixed);
}

#[rstest]
#[case::edited(PAGE_BUGGY.replace("- 1", "- 2"), "has changed")]
#[case::indented(PAGE_BUGGY.replace(BUGGY_LINE, &format!("    if items:\n    {BUGGY_LINE}")), "has changed")]
#[case::copied(
    format!("def a(items, start, size):\n{BUGGY_LINE}\ndef b(items, start, size):\n{BUGGY_LINE}\n{}", PAGE_BUGGY.replace(BUGGY_LINE, "    pass")),
    "may be other code"
)]
#[case::fixed_by_hand_and_used_elsewhere(
    format!("def a(items, start, size):\n{BUGGY_LINE}\n{}", PAGE_BUGGY.replace(BUGGY_LINE, "    pass")),
    "may be other code"
)]
fn code_without_a_certain_match_is_skipped(#[case] now: String, #[case] why: &str) {
    let laptop = reviewed(PAGE_BUGGY, [off_by_one()]);
    let outcome = laptop.writes(&[(PAGE, &now)]).json(&["fix"]);
    expect_in(each(&outcome["skipped"], "reason")[0], why);
    assert_eq!(laptop.read(PAGE), now);
}

#[rstest]
fn no_symlink_is_followed(#[values(PAGE, "src")] link: &str) {
    let laptop = reviewed(PAGE_BUGGY, [off_by_one()]);
    let outside = tempfile::TempDir::new().unwrap();
    let moved = outside.path().join("moved");
    fs::rename(laptop.path().join(link), &moved).unwrap();
    symlink(&moved, laptop.path().join(link)).unwrap();

    laptop.job(&["fix"]).succeeds().expect_said("symlink");
    assert_eq!(laptop.read(PAGE), PAGE_BUGGY);
    assert!(laptop.path().join(link).is_symlink());
}

#[test]
fn several_changes_in_a_file_are_applied_unless_they_overlap() {
    let start = Bug::new(
        PAGE,
        5,
        "    start = number * size",
        "Pages count from one.",
    )
    .with(
        "replacement",
        "    index = number - 1\n    start = index * size",
    );
    let other = leak_on_the_same_line()
        .with("severity", "medium")
        .with("replacement", "    return []");
    let laptop = reviewed(PAGE_BUGGY, [start, off_by_one(), other]);

    let outcome = laptop.json(&["fix"]);
    assert_eq!(each(&outcome["applied"], "id").len(), 2);
    expect_in(each(&outcome["skipped"], "reason")[0], "overlaps");
    let fixed = PAGE_CLEAN.replace("start = number", "index = number - 1\n    start = index");
    assert_eq!(laptop.read(PAGE), fixed);
}

#[test]
fn ids_choose_the_findings_and_a_dismissed_one_is_left_alone() {
    let laptop = Laptop::with_two_findings();
    let page = laptop.finding_in(PAGE);
    let price = laptop.finding_in(PRICE);
    laptop
        .job(&["fix", &page, "0a1b2c3d"])
        .fails_with("nothing was changed");
    laptop
        .job(&["fix", &price])
        .succeeds()
        .expect_said("no suggested change");
    laptop.job(&["dismiss", &page, "intended"]).succeeds();
    laptop.job(&["fix"]).succeeds();
    assert_eq!(laptop.read(PAGE), PAGE_BUGGY);
}

#[test]
fn a_change_that_was_applied_and_then_edited_is_not_applied_again() {
    let guard = format!("    size += 1\n{BUGGY_LINE}");
    let laptop = reviewed(PAGE_BUGGY, [off_by_one().with("replacement", guard)]);
    laptop.job(&["fix"]).succeeds();
    let edited = laptop.read(PAGE).replace("+= 1", "+= 1  # for the slice");
    laptop.writes(&[(PAGE, &edited)]).job(&["fix"]).succeeds();
    assert_eq!(laptop.read(PAGE), edited);
}

#[test]
fn a_function_that_moved_past_other_code_is_fixed() {
    let others = numbered("value", 30);
    let laptop = reviewed(&format!("{PAGE_BUGGY}{others}"), [off_by_one()]);
    laptop
        .writes(&[(PAGE, &format!("{others}{PAGE_BUGGY}"))])
        .job(&["fix"])
        .succeeds();
    assert_eq!(laptop.read(PAGE), format!("{others}{PAGE_CLEAN}"));
}
