//! Many findings, files or commands lose no blocker and no decision, and add no needless cost.

use std::iter::repeat_with;

use fastrand::Rng;
use itertools::Itertools;
use rstest::rstest;
use serde_json::json;

use crate::support::{fixtures::*, *};

/// Random words, which do not compress and do not look like a secret.
fn words(random: &mut Rng, count: usize) -> String {
    let mut word = || {
        repeat_with(|| random.lowercase())
            .take(6)
            .collect::<String>()
    };
    (0..count).map(|_| word()).join(" ")
}

/// Plants `count` bugs that each quote `lines` lines, and returns the text of their file.
fn plant(pr: &Scenario, file: &str, count: u32, lines: u32) -> String {
    let mut random = Rng::with_seed(count.into());
    let mut text = String::new();
    for first in (0..count).map(|index| index * lines + 1) {
        let quote = (first..first + lines)
            .map(|line| format!("text_{line} = \"{}\"", words(&mut random, 8)))
            .join("\n");
        let description = format!("Wrong text: {}.", words(&mut random, 30));
        pr.model.finds(Bug::new(file, first, &quote, &description));
        text += &format!("{quote}\n");
    }
    text
}

#[test]
fn the_last_of_many_findings_still_blocks_when_the_others_are_fixed() {
    let pr = Scenario::on(GitHub).with_settings("mode: single");
    let many = plant(&pr, "many.py", 60, 20);
    pr.model.finds(wrong_discount().with("severity", "medium"));
    let pr = pr.opens(&[("many.py", &many), (PRICE, PRICE_BUGGY)]);
    pr.ci().run();

    pr.model.finds_nothing();
    pr.model.answers(
        Stage::Verification,
        Reply::Json(json!({ "verdict": "rejected" })),
    );
    pr.model
        .verifies(&wrong_discount(), wrong_discount().confirmation());
    pr.author_pushes(&[("many.py", "text = \"\"\n")]);
    pr.ci().run();

    pr.expect_not_mergeable();
    if !pr.sticky().contains("too many findings") {
        pr.expect_headline("Changes requested");
        pr.expect_status_says("1 blocking finding");
    }
}

#[rstest]
#[case::long_quotes(60, 20)]
#[case::short_quotes(180, 1)]
fn a_dismissal_among_many_findings_holds_and_the_rest_are_counted(
    #[case] count: u32,
    #[case] lines: u32,
) {
    let pr = Scenario::on(GitHub).with_settings("mode: single");
    let many = plant(&pr, "many.py", count, lines);
    let pr = pr.opens(&[("many.py", &many)]).reviewed();
    pr.model.finds_nothing();
    pr.replies(MAINTAINER, &pr.threads()[0], "/fs-dismiss intended");
    pr.ci().run();
    pr.author_pushes(UNRELATED);
    pr.ci().run();

    pr.expect_status_says(&format!("{} blocking findings", count - 1));
    pr.expect_headline("Changes requested");
    assert!(pr.shows_closed(&pr.threads()[0]));
}

#[test]
fn one_more_hunk_is_cheap_in_300_files_with_45_findings() {
    let pr = Scenario::on(GitHub).with_settings("mode: single");
    let module = |index: usize, lines| {
        let text = numbered(&format!("setting_{index}"), lines);
        (format!("src/module_{index}.py"), Entry::File(text.into()))
    };
    let mut files: Edits = (0..300).map(|index| module(index, 20)).collect();
    files.extend(edits(&[("many.py", &plant(&pr, "many.py", 45, 8))]));
    let pr = pr.opens_edits(&files);
    pr.ci_runs();
    let first = pr.model.prompts().len();

    pr.model.forget_calls();
    pr.author_pushes_edits(&[module(7, 21)].into());
    pr.ci_runs();
    let second = pr.model.prompts();
    expect_in(&second, "setting_7_21");
    assert!(
        second.len() * 5 <= first,
        "{} characters after {first}",
        second.len()
    );
    pr.expect_changes_requested();
}

#[rstest]
fn a_new_secret_is_raised_after_twenty_dismissed_ones(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let keys = |count| -> String {
        let mut random = Rng::with_seed(1);
        let mut token = || {
            repeat_with(|| random.alphanumeric())
                .take(36)
                .collect::<String>()
        };
        (1..=count)
            .map(|line| format!("KEY_{line} = \"ghp_{}\"\n", token()))
            .collect()
    };
    let pr = Scenario::on(forge)
        .opens(&[("keys.py", &keys(20))])
        .reviewed();
    let commands = pr
        .threads()
        .iter()
        .map(|thread| format!("/fs-dismiss {} revoked", thread.finding_id()))
        .join("\n");
    pr.says(MAINTAINER, &commands);
    pr.ci_runs();
    pr.expect_approved();

    pr.author_pushes(&[("keys.py", &keys(21))]);
    pr.ci_runs();
    pr.expect_changes_requested();
    pr.expect_sticky_says("keys.py:21");
}

#[rstest]
fn comments_with_thousands_of_commands_do_not_exhaust_memory(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens(CLEAN).reviewed();
    for _ in 0..4 {
        pr.says(OUTSIDER, &"/fs-dismiss\n".repeat(5_400));
    }
    pr.model.finds(off_by_one());
    pr.author_pushes(BUGGY);
    let job = match forge {
        GitHub => pr.ci(),
        GitLab => pr.scheduled_poll(&[]),
    };
    job.memory_limit(1_000).succeeds();

    pr.expect_changes_requested();
}

#[rstest]
fn suggestions_that_are_not_shown_are_not_verified_after_a_push(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).with_settings("mode: verified");
    let mut random = Rng::with_seed(1);
    for line in 1..=60 {
        let quote = format!("value_{line} = {line}");
        let remark = Bug::new("values.py", line, &quote, &words(&mut random, 6));
        pr.model
            .finds(remark.with("label", "suggestion").with("severity", "low"));
    }
    let pr = pr
        .opens(&[("values.py", &numbered("value", 60))])
        .reviewed();
    let shown = pr.threads().len();
    assert_eq!(shown, 10);
    pr.author_pushes(&[("values.py", &numbered("value", 61))]);
    pr.ci_runs();

    let verified = pr.model.calls_at(Stage::Verification).len();
    assert!(verified <= shown, "{verified} verifications");
    pr.expect_approved();
}
