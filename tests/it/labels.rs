//! Which labels a review sets, and which it leaves alone.

use rstest::rstest;
use serde_json::json;

use crate::support::{fixtures::*, *};

const READY: &str = "ready-for-merge";
const MANUAL: &str = "requires-manual-review";
const EVENTS: &str = "/(issues/7/events|resource_label_events)";

fn labels(pr: &Scenario) -> Vec<String> {
    Vec::from_iter(pr.pull().labels)
}

/// The repository has these labels, and the model asks for all of them.
fn model_chooses(pr: &Scenario, names: &[&str]) {
    pr.world()
        .labels
        .extend(names.iter().map(|name| name.to_string()));
    pr.model
        .answers(Stage::Labels, Reply::Json(json!({ "labels": names })));
}

#[rstest]
fn an_advisory_review_sets_no_outcome_label(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let advisory = || Scenario::on(forge).with_settings("advisory: true");
    for pr in [advisory().opens(CLEAN), advisory().opens_with_question()] {
        pr.ci_runs();
        assert_eq!(labels(&pr), [""; 0]);
    }
}

#[rstest]
fn an_advisory_review_removes_our_earlier_label(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge)
        .with_settings("advisory: true")
        .opens(CLEAN)
        .reviewed();
    pr.world()
        .set_label(pr.number, forge.reviewer(), READY, true);
    pr.ci_runs();

    assert_eq!(labels(&pr), [""; 0]);
}

#[rstest]
fn a_persons_hold_stays_until_they_lift_it(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[values(MANUAL, "do-not-merge/hold")] hold: &str,
) {
    let pr = Scenario::on(forge).opens(CLEAN).reviewed();
    pr.is_labelled(MAINTAINER, hold);
    pr.is_reopened_by(MAINTAINER);
    pr.ci_runs();
    assert_eq!(labels(&pr), [hold]);

    pr.author_pushes(UNRELATED);
    let pr = pr.reviewed();
    assert_eq!(labels(&pr), [hold]);
    pr.ci_runs();
    pr.expect_nothing_happened();

    pr.is_unlabelled(MAINTAINER, hold);
    pr.ci_runs();
    pr.expect_approved();
}

#[rstest]
fn a_hold_that_a_person_added_before_ours_stays_when_our_verdict_changes(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_question();
    pr.world().set_label(pr.number, MAINTAINER, MANUAL, true);
    pr.ci_runs();
    pr.author_pushes(CLEAN);
    pr.model.sees_fixed(&off_by_one());
    pr.ci_runs();

    assert_eq!(pr.headline(), "Approved");
    assert_eq!(labels(&pr), [MANUAL]);
}

#[rstest]
fn ready_for_merge_is_withdrawn_unless_a_person_added_it(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    for (by, left) in [(MAINTAINER, &[READY][..]), (forge.bot(), &[])] {
        let pr = Scenario::on(forge).opens_with_bug();
        pr.world().set_label(pr.number, by, READY, true);
        pr.ci_runs();
        assert_eq!(labels(&pr), left);
    }
}

#[rstest]
fn a_label_that_a_person_removed_stays_off(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    model_chooses(&pr, &["bug", "area/paging"]);
    pr.ci_runs();
    assert_eq!(labels(&pr), ["area/paging", "bug", READY]);

    pr.is_unlabelled(MAINTAINER, "bug");
    pr.is_unlabelled(MAINTAINER, READY);
    pr.author_pushes(UNRELATED);
    pr.ci_runs();
    pr.says(MAINTAINER, "/fs-review");
    pr.ci_runs();
    assert_eq!(labels(&pr), ["area/paging"]);
}

#[rstest]
fn without_label_events_the_last_verdict_says_whose_hold_it_is(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let pr = Scenario::on(forge).opens_with_question();
    pr.server
        .inject(Fault::on(EVENTS, Upset::status(404)).always());
    pr.ci_runs();
    pr.expect_left_to_a_person();
    pr.author_pushes(CLEAN);
    pr.model.sees_fixed(&off_by_one());
    pr.ci_runs();
    pr.expect_approved();

    pr.is_labelled(MAINTAINER, MANUAL);
    pr.author_pushes(UNRELATED);
    pr.ci_runs();
    assert_eq!(labels(&pr), [MANUAL]);
}

#[rstest]
#[case("", &["bug", "kind/fix"])]
#[case("labels: ['Team/*', lgtm]", &["lgtm", "team/web"])]
#[case("labels: false", &[])]
fn a_model_is_offered_only_the_labels_that_the_settings_allow(
    #[case] settings: &str,
    #[case] allowed: &[&str],
) {
    let all = [
        "automerge",
        "lgtm",
        "safe to test",
        "team/web",
        "bug",
        "kind/fix",
    ];
    let pr = Scenario::on(GitHub)
        .with_settings(settings)
        .opens_with_bug();
    model_chooses(&pr, &all);
    pr.ci_runs();

    assert_eq!(labels(&pr), allowed);
    for call in pr.model.calls_at(Stage::Labels) {
        expect_not_in(&call.prompt, "automerge");
    }
}

#[test]
fn a_persons_scoped_label_is_not_replaced() {
    let pr = Scenario::on(GitLab).opens_with_bug();
    pr.world()
        .set_label(pr.number, MAINTAINER, "priority::1", true);
    model_chooses(&pr, &["priority::3", "type::bug"]);
    pr.ci_runs();

    assert_eq!(labels(&pr), ["priority::1", "type::bug"]);
}
