//! All automatic runs on one commit share one budget, and only a person grants more.

use std::{
    fs,
    io::Read,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
};

use base64::{Engine, prelude::BASE64_STANDARD};
use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{fixtures::*, *};

const MAX_COST: &str = "FS_REVIEW_MAX_COST";

/// A pull request with a limit on its cost.
struct Limited {
    pr: Scenario,
    /// In input tokens. A thousand cost one dollar.
    limit: usize,
}

impl Limited {
    /// The limit is `reviews` times what a whole review of the change costs.
    fn to(reviews: f64, forge: ForgeKind) -> Self {
        let opened = || Scenario::on(forge).opens(&[("big.py", &numbered("value", 600))]);
        let unlimited = opened();
        unlimited.ci_runs();
        Self {
            pr: opened(),
            limit: (spent(&unlimited) as f64 * reviews) as usize,
        }
    }

    /// Returns a pull request whose first run used up the budget.
    fn used_up(forge: ForgeKind) -> Self {
        let limited = Self::to(0.7, forge);
        limited.ci().exits(3);
        limited.expect_within_limit();
        limited.forget();
        limited
    }

    fn limits<'a>(&self, job: Job<'a>) -> Job<'a> {
        job.env("FS_REVIEW_PRICES", "openai-compatible/scripted=1000/0")
            .env(MAX_COST, self.limit as f64 / 1000.0)
            .env("FS_REVIEW_MAX_REVIEWS_PER_DAY", 0)
    }

    fn ci(&self) -> Job<'_> {
        self.limits(self.pr.ci())
    }

    fn poll(&self) -> Job<'_> {
        self.limits(self.pr.scheduled_poll(&[]))
    }

    /// Only the review phase is told the model and the limits.
    fn run_phases(&self) {
        self.phase("begin").without_model().succeeds();
        self.limits(self.phase("review")).run();
        self.phase("publish").without_model().run();
    }

    fn phase(&self, name: &str) -> Job<'_> {
        let file = self.pr.file("review.json");
        self.pr.job(&["run", "--phase", name, "--result", &file])
    }

    /// Makes every agent refuse, so that each call is billed but gives no result.
    fn agents_refuse(&self) {
        self.pr.model.answers(Stage::Agent, Reply::Refusal);
    }

    fn forget(&self) {
        self.pr.model.forget_calls();
        self.pr.server.forget_requests();
    }

    #[track_caller]
    fn expect_within_limit(&self) {
        let spent = spent(&self.pr);
        assert!(spent <= self.limit, "{spent} of {}", self.limit);
    }

    #[track_caller]
    fn expect_used_up(&self) {
        self.expect_within_limit();
        self.pr.expect_incomplete();
        self.pr.expect_status_says("budget");
        self.pr.expect_status_says("/fs-review");
        self.pr.expect_sticky_says("/fs-review");
        self.pr.expect_sticky_says("FS_REVIEW_MAX_");
    }
}

/// The tokens of input that the scripted model has charged for.
fn spent(pr: &Scenario) -> usize {
    let calls = pr.model.calls();
    calls.iter().map(|call| call.prompt.len() / 4).sum()
}

#[test]
fn polls_skip_a_commit_once_its_budget_is_used_up() {
    let it = Limited::to(0.7, GitLab);
    it.poll().exits(3);
    it.expect_within_limit();

    it.forget();
    for _ in 0..3 {
        let run = it.poll().run();
        it.pr.expect_nothing_happened();
        assert_eq!(run.code, Some(0));
    }
    let event = json!({
        "object_kind": "merge_request", "user": { "username": AUTHOR },
        "project": { "id": 42, "path_with_namespace": PROJECT },
        "object_attributes": { "iid": 7, "action": "update" },
    });
    let payload = it.pr.file("payload");
    fs::write(&payload, event.to_string()).unwrap();
    it.poll()
        .env("CI_PIPELINE_SOURCE", "trigger")
        .env("TRIGGER_PAYLOAD", payload)
        .succeeds();
    it.pr.expect_nothing_happened();
    it.expect_used_up();
}

#[test]
fn polls_share_the_token_budget_of_a_model_with_no_price() {
    let it = Limited::to(1.5, GitLab);
    it.agents_refuse();
    for _ in 0..4 {
        let poll = it.pr.scheduled_poll(&[]);
        poll.env("FS_REVIEW_MAX_TOKENS", it.limit).run();
    }

    it.expect_used_up();
    it.pr.expect_sticky_says("FS_REVIEW_MAX_TOKENS");
}

#[rstest]
fn rerunning_the_job_does_not_renew_the_budget(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let it = Limited::used_up(forge);
    let run = it.ci().exits(3);

    it.pr.expect_nothing_happened();
    run.expect_said("/fs-review");
}

#[rstest]
fn no_event_on_the_same_commit_renews_the_budget(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let it = Limited::used_up(forge);
    let pr = &it.pr;
    let events: [&dyn Fn(); 6] = [
        &|| pr.is_labelled(MAINTAINER, "ready-for-review"),
        &|| pr.author_describes("Adds many values."),
        &|| {
            pr.is_closed_by(AUTHOR);
            pr.is_reopened_by(AUTHOR);
        },
        &|| pr.branch_gains("main", &[(".fs-review.yaml", "ignore: ['*.txt']")]),
        &|| {
            pr.branch_gains("release", UNRELATED);
            pr.author_retargets("release");
        },
        &|| {
            pr.says(OUTSIDER, "/fs-review");
        },
    ];
    for event in events {
        event();
        it.ci().run();
        pr.model.expect_no_calls();
        it.expect_used_up();
    }
}

#[rstest]
fn retries_after_failures_share_the_budget(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let it = Limited::to(1.5, forge);
    it.agents_refuse();
    for _ in 0..4 {
        it.ci().exits(3);
    }

    it.expect_used_up();
}

#[rstest]
#[case::cancelled(true)]
#[case::out_of_time(false)]
fn runs_that_are_stopped_share_the_budget(
    #[values(GitHub, GitLab)] forge: ForgeKind,
    #[case] is_cancelled: bool,
) {
    let it = Limited::to(1.2, forge);
    let model = &it.pr.model;
    let mut unanswered = 0;
    for run in 0..5 {
        // New rules force a full review. The fourth call of each run is never answered.
        let rules = format!("ignore: ['{run}.txt']");
        it.pr.branch_gains("main", &[(".fs-review.yaml", &rules)]);
        let (release, released) = mpsc::channel::<()>();
        let released = Mutex::new(released);
        let before = model.calls().len();
        let count = AtomicUsize::new(0);
        model.script(move |_| {
            if count.fetch_add(1, Ordering::SeqCst) >= 3 {
                released.lock().unwrap().recv().ok();
            }
            None
        });
        let mut job = it.ci().env("FS_REVIEW_CONCURRENCY", 1);
        if is_cancelled {
            model
                .server
                .inject(Fault::on("POST", Upset::Cancel).after(3));
        } else {
            job = job.env("FS_REVIEW_MAX_MINUTES", "0.03");
        }
        job.exits(3);
        let hanging = model.calls().into_iter().skip(before + 3);
        unanswered += hanging.map(|call| call.prompt.len() / 4).sum::<usize>();
        drop(release);
        model.recovers();
        model.server.recovers();
    }

    assert!(spent(&it.pr) - unanswered <= it.limit);
    it.pr.expect_incomplete();
}

#[test]
fn a_poll_retries_after_an_outage_with_the_remaining_budget() {
    let it = Limited::to(20.0, GitLab);
    let bug = Bug::new("big.py", 1, "value_1 = 1", "The first value is wrong.");
    it.pr.model.finds(bug);
    it.pr.model.answers(Stage::Verification, Reply::Status(503));
    it.poll().exits(3);
    it.pr.model.recovers();
    it.poll().succeeds();

    it.pr.expect_changes_requested();
    it.expect_within_limit();
}

#[rstest]
fn each_request_grants_one_budget_and_the_review_resumes(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let it = Limited::used_up(forge);
    for _ in 0..6 {
        it.forget();
        it.pr.says(TRIAGER, "/fs-review");
        let run = it.ci().run();
        it.ci().run();
        assert!(spent(&it.pr) > 0);
        it.expect_within_limit();
        if run.code == Some(0) {
            break;
        }
    }

    it.pr.expect_approved();
}

#[rstest]
fn retries_of_a_request_share_its_budget(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let it = Limited::used_up(forge);
    it.pr.model.script(|_| Some(Reply::Status(401)));
    it.pr.says(MAINTAINER, "/fs-review");
    it.ci().exits(3);
    it.pr.model.recovers();
    it.forget();

    it.agents_refuse();
    for _ in 0..5 {
        it.ci().exits(3);
    }
    assert!(spent(&it.pr) > 0);
    it.expect_used_up();
}

#[rstest]
fn a_new_commit_has_its_own_budget_and_going_back_renews_nothing(
    #[values(GitHub, GitLab)] forge: ForgeKind,
) {
    let it = Limited::used_up(forge);
    let first = it.pr.head();
    it.pr.author_pushes(&[("big.py", "value = 1\n")]);
    it.ci().run();
    assert!(spent(&it.pr) > 0);

    it.forget();
    it.pr.world().set_head(it.pr.number, first);
    it.limits(it.pr.job(&["run", "--number", "7"])).exits(3);
    it.pr.model.expect_no_calls();
    it.expect_used_up();
}

#[test]
fn the_next_poll_resumes_when_the_limit_is_raised() {
    let it = Limited::used_up(GitLab);
    for _ in 0..3 {
        it.poll().succeeds();
    }
    it.poll().env(MAX_COST, it.limit).succeeds();

    it.pr.expect_approved();
}

#[test]
fn jobs_with_different_limits_do_not_renew_each_others_budget() {
    let it = Limited::used_up(GitLab);
    it.ci().env(MAX_COST, 0.001).exits(3);
    it.ci().run();

    it.pr.model.expect_no_calls();
}

#[rstest]
fn phases_share_the_budget_too(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let mut it = Limited::to(1.5, forge);
    it.agents_refuse();
    for _ in 0..4 {
        it.run_phases();
    }
    it.expect_used_up();

    it.pr.model.recovers();
    it.limit *= 10;
    it.run_phases();
    it.pr.expect_approved();
}

#[test]
fn publishing_a_result_twice_counts_it_once() {
    let it = Limited::to(20.0, GitHub);
    it.agents_refuse();
    it.run_phases();
    let once = stored_state(&it.pr)["spent"].clone();
    it.phase("publish").without_model().run();

    assert_eq!(once.as_array().map(Vec::len), Some(1));
    assert_eq!(stored_state(&it.pr)["spent"], once);
}

#[test]
fn the_state_holds_no_cost_and_no_limit() {
    let it = Limited::to(20.0, GitHub);
    it.ci().succeeds();

    let state = stored_state(&it.pr);
    let fields: Vec<_> = state["spent"][0].as_object().unwrap().keys().collect();
    assert_eq!(fields.len(), 3, "{fields:?}");
    assert!(state["spent"][0]["percent"].is_u64());
    assert_eq!(state["review"]["usage"]["cost_usd"], Value::Null);
    assert_eq!(state["review"]["usage"]["input_tokens"], 0);
    expect_not_in(&it.pr.transcript(), "$");
}

#[test]
fn a_local_review_of_the_pull_request_has_a_budget_of_its_own() {
    let it = Limited::used_up(GitHub);
    let url = format!("{}/pull/7", it.pr.world().web_url());
    it.limits(it.pr.job(&["review", "--pr", &url])).run();

    assert!(spent(&it.pr) > 0);
}

fn stored_state(pr: &Scenario) -> Value {
    let sticky = pr.sticky_thread();
    let (_, rest) = sticky.body().split_once("fs-review:state:v2:").unwrap();
    let (payload, _) = rest.split_once(':').unwrap();
    let deflated = BASE64_STANDARD.decode(payload).unwrap();
    let mut json = String::new();
    flate2::read::ZlibDecoder::new(deflated.as_slice())
        .read_to_string(&mut json)
        .unwrap();
    serde_json::from_str(&json).unwrap()
}
