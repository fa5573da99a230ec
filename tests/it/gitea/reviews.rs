//! Our threads and verdicts, on a forge where every inline comment belongs to a review.

use regex::Regex;
use serde_json::json;

use crate::support::{fixtures::*, gitea::*, *};

/// Starts a review as our account, with one comment, and does not submit it.
fn leaves_pending(pr: &GiteaPull, body: &str) {
    let comment = json!({ "path": PAGE, "new_position": 5, "body": body });
    pr.reviews(
        REVIEWER,
        json!({ "event": "PENDING", "body": "A draft", "comments": [comment] }),
    );
    assert_eq!(pr.pending_comments(), [body]);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn two_findings_on_one_line_keep_their_threads_and_a_dismissal_needs_an_id() {
    let pr = GiteaPull::new().opens_with_bug();
    pr.model().finds(leak_on_the_same_line());
    let pr = pr.reviewed();
    pr.expect_threads_at(&["src/page.py:6"; 2]);
    let leak = pr.thread_about(&leak_on_the_same_line());

    let command = pr.replies(MAINTAINER, &leak, "/fs-dismiss intended");
    pr.ci_runs();
    pr.expect_open_threads(2);
    pr.expect_status_says("2 blocking findings");
    pr.expect_answer(command, "needs the id of a finding");

    pr.replies(
        MAINTAINER,
        &leak,
        &format!("/fs-dismiss {} intended", leak.finding_id()),
    );
    pr.ci_runs();
    pr.expect_changes_requested();
    assert!(pr.shows_closed(&pr.thread_about(&leak_on_the_same_line())));
    assert!(!pr.shows_closed(&pr.thread_about(&off_by_one())));
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_finding_on_a_removed_line_has_its_whole_thread_on_the_old_side() {
    let pr = GiteaPull::new();
    let guard = "    require_login(user)";
    pr.branch_gains(
        "main",
        &[(
            "pay.py",
            &format!("def pay(user):\n{guard}\n    charge(user)\n"),
        )],
    );
    pr.model()
        .finds(Bug::new("pay.py", 2, guard, "Anyone can be charged."));
    let pr = pr
        .opens(&[("pay.py", "def pay(user):\n    charge(user)\n")])
        .reviewed();
    let place = pr.thread().place.unwrap();
    assert_eq!((place.old_line, place.line), (Some(2), None));

    pr.replies(MAINTAINER, &pr.thread(), "/fs-dismiss the caller checks it");
    pr.ci_runs();
    pr.expect_approved();
    assert!(pr.shows_closed(&pr.thread()));
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_comment_in_a_persons_review_is_a_reply_in_the_thread_on_its_line() {
    let pr = GiteaPull::new().opens_with_bug().reviewed();
    pr.model().replies("answer", "It drops an item.");
    let question = pr.replies_in_a_review(AUTHOR, &pr.thread(), "Why?");
    pr.ci_runs();
    pr.expect_answer(question, "It drops an item.");

    pr.replies_in_a_review(MAINTAINER, &pr.thread(), "/fs-dismiss intended");
    pr.ci_runs();
    pr.expect_approved();
    assert_eq!(pr.answers_to(question).len(), 1);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_persons_reply_survives_the_lifting_of_our_change_request() {
    let pr = GiteaPull::new().opens_with_bug().reviewed();
    let reply = pr.replies(AUTHOR, &pr.thread(), "@maintainer, this is a hotfix.");
    pr.ci_runs();
    pr.says(MAINTAINER, "/fs-override a hotfix");
    pr.ci_runs();

    pr.expect_waved_through("a hotfix");
    assert!(pr.thread().comments.iter().any(|it| it.id == reply));
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_pending_review_that_a_job_left_is_not_published() {
    let pr = GiteaPull::new().opens_with_bug();
    leaves_pending(
        &pr,
        "<!-- finding:f_0123456789abcdef -->\nLeft by a job that was killed.",
    );
    pr.ci_runs();

    pr.expect_changes_requested();
    pr.expect_threads_at(&["src/page.py:6"]);
    expect_not_in(&pr.transcript(), "Left by a job");
    assert_eq!(pr.pending_comments(), [""; 0]);
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_persons_draft_on_our_account_is_neither_published_nor_deleted() {
    let draft = "I am not sure about this yet.";
    let pr = GiteaPull::new().opens_with_bug();
    leaves_pending(&pr, draft);
    pr.one_job_runs().expect_said("pending review");

    expect_not_in(&pr.transcript(), draft);
    assert_eq!(pr.pending_comments(), [draft]);
    pr.expect_not_mergeable();
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_replacement_is_shown_as_a_diff_and_every_link_opens() {
    let pr = GiteaPull::new().closing_an_issue("## Acceptance criteria\n- Pages are full\n");
    let pr = pr.opens_with_bug().reviewed();
    expect_in(pr.thread().body(), &format!("```diff\n-{BUGGY_LINE}\n+"));

    let text = format!(
        "{} {}",
        pr.sticky_thread().body(),
        text(&pr.status().unwrap().url)
    );
    let link = Regex::new(r#"https?://[^\s)>"`]+"#).unwrap();
    let links: Vec<_> = link.find_iter(&text).map(|it| it.as_str()).collect();
    assert!(
        links.iter().any(|it| it.ends_with("src/page.py#L6")),
        "{text}"
    );
    let mut browser = Browser::of(MAINTAINER);
    for link in links {
        let path = link
            .strip_prefix(&server_url())
            .or(link.strip_prefix(&pr.server().url));
        let path = path.unwrap_or_else(|| panic!("{link} is not on this Gitea"));
        assert_eq!(browser.opens(path).status, 200, "{link}");
    }
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_comment_that_gitea_cannot_place_does_not_block_the_rest() {
    let long_line = format!("# {}\n", "long ".repeat(14_000));
    let pr = GiteaPull::new();
    pr.model().finds(off_by_one());
    pr.model().finds(wrong_discount());
    let page = format!("{PAGE_BUGGY}{long_line}");
    let pr = pr.opens(&[(PAGE, &page), (PRICE, PRICE_BUGGY)]).reviewed();

    pr.expect_changes_requested();
    pr.expect_sticky_says(off_by_one().description());
    expect_in(pr.thread().body(), wrong_discount().description());
    assert_eq!(pr.pending_comments(), [""; 0]);
    pr.ci_runs_again();
    pr.expect_nothing_happened();
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_conversation_that_our_account_resolved_on_the_page_changes_nothing() {
    let pr = GiteaPull::new().opens_with_bug().reviewed();
    pr.resolves(REVIEWER, &pr.thread());
    pr.ci_runs_again();

    pr.expect_nothing_happened();
    pr.expect_changes_requested();
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn a_findings_text_cannot_mention_a_user_or_close_an_issue() {
    let pr = GiteaPull::new();
    let issue = json!({ "title": "Other work" });
    let issue = pr.repository.write(OWNER, "POST", "/issues", issue);
    let number = &issue["number"];
    let reader = Account::of(READER).login;
    let description = [
        format!("fixes #  \n{number}"),
        format!("http: `http://example.com @{reader} fixes #{number} `"),
        format!("a`b@example.com @{reader} fixes #{number} `"),
        format!("a@example.com@{reader}"),
        "[[https://example.com/a.png]] and a[[1, 2]]".into(),
        "a.rs:100: x".into(),
    ];
    let bug = off_by_one().with("description", description.join("\n\n"));
    pr.model().finds(bug);
    let pr = pr.opens(BUGGY).reviewed();

    let timeline = pr.repository.get(&format!("/issues/{number}/timeline"));
    assert_eq!(each(&timeline, "type"), [""; 0]);
    let mut browser = Browser::of(MAINTAINER);
    let page = browser.opens(&format!("/{}/pulls/{}", pr.repository.name, pr.number));
    let page = String::from_utf8_lossy(&page.body);
    expect_in(&page, "a[\u{200b}[1, 2]]");
    for live in [
        &format!(">@{reader}</a>"),
        "src=\"https://example.com",
        "💯",
    ] {
        expect_not_in(&page, live);
    }
}

#[test]
#[ignore = "needs a real Gitea: run `.ci/run gitea`"]
fn overlapping_jobs_leave_one_thread_one_verdict_and_no_empty_review() {
    let pr = GiteaPull::new().opens_with_bug();
    let ci = &*pr.ci;
    let task = pr.ci.next_task();
    let second_job = || {
        pr.says(MAINTAINER, "/fs-review");
        pr.ci_runs();
    };
    // The first job is held just before it posts its inline comment.
    let was_held = pr
        .server()
        .holds_at_write(2, || drop(ci.run(&task)), second_job);

    assert!(was_held);
    let posts = pr.server().writes();
    let threads = posts.iter().filter(|it| it.text().contains("new_position"));
    assert_eq!(threads.count(), 2, "the jobs did not both open the thread");
    pr.expect_threads_at(&["src/page.py:6"]);
    let verdicts: Vec<_> = pr.pull().reviews.iter().map(|it| it.verdict).collect();
    assert_eq!(verdicts, [Verdict::Commented, Verdict::ChangesRequested]);
}
