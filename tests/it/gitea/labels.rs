//! Labels, which Gitea creates twice if it is asked twice, and lists that are longer than a page.

use serde_json::json;

use crate::support::{fixtures::*, gitea::*, *};

/// Counts the repository's labels that have this name.
fn count_labels(pr: &GiteaPull, name: &str) -> usize {
    let labels = pr.repository.list("/labels");
    labels.iter().filter(|label| label["name"] == name).count()
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_label_is_created_once_and_a_persons_label_stays() {
    let first = GiteaPull::new().opens(CLEAN).reviewed();
    first.expect_approved();
    let second = first.another().opens(UNRELATED).reviewed();
    second.expect_approved();
    assert_eq!(count_labels(&second, "ready-for-merge"), 1);

    second.is_labelled(MAINTAINER, "paging");
    second.model().finds(off_by_one());
    second.author_pushes(BUGGY);
    second.ci_runs();
    second.expect_changes_requested();
    assert_eq!(Vec::from_iter(second.pull().labels), ["paging"]);
    first.expect_approved();
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn more_labels_reviews_and_statuses_than_fit_a_page_change_nothing() {
    let pr = GiteaPull::new().opens_with_bug();
    // The job of the opening is taken first, so that the jobs of the reviews below can be left out.
    let opening = pr.ci.next_task();
    for nth in 0..=PAGE_LIMIT {
        pr.creates_label(MAINTAINER, &format!("area-{nth}"));
        let review = json!({ "event": "COMMENT", "body": format!("Remark {nth}") });
        let path = format!("/pulls/{}/reviews", pr.number);
        pr.repository.write(MAINTAINER, "POST", &path, review);
        pr.ci.runner.finish(&pr.ci.next_task(), Some(0));
    }
    pr.creates_label(MAINTAINER, "ready-for-merge");
    adds_a_page_of_statuses(&pr, "before");
    assert_eq!(pr.ci.run(&opening).code, Some(0));
    adds_a_page_of_statuses(&pr, "later");

    pr.model().forget_calls();
    pr.server().forget_requests();
    pr.ci_runs_again();
    pr.expect_nothing_happened();
    pr.expect_changes_requested();

    pr.replies(MAINTAINER, &pr.thread(), "/fs-dismiss intended");
    pr.ci_runs();
    pr.expect_approved();
    assert_eq!(count_labels(&pr, "ready-for-merge"), 1);
}

fn adds_a_page_of_statuses(pr: &GiteaPull, name: &str) {
    for nth in 0..=PAGE_LIMIT {
        let status = json!({ "context": format!("{name}-{nth}"), "state": "success" });
        let path = format!("/statuses/{}", pr.head());
        pr.repository.write(MAINTAINER, "POST", &path, status);
    }
}
