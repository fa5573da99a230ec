//! A poll of GitLab during an outage, and with more merge requests than its cap.

use std::{fs, thread, time::Duration};

use serde_json::Value;

use crate::support::{fixtures::*, *};

const CAP: &str = "--max-reviews-per-poll";

fn opens_another(mr: &Scenario, number: u64) -> Scenario {
    mr.another(number)
        .opens(&[("number.py", &format!("number = {number}\n"))])
}

#[test]
fn a_forge_outage_does_not_count_as_an_attempt() {
    let mr = Scenario::on(GitLab).opens(CLEAN);
    mr.scheduled_poll(&[]).succeeds();
    mr.model.finds(off_by_one());
    mr.author_pushes(BUGGY);
    mr.server
        .inject(Fault::on("GET .*/merge_requests/7", Upset::status(503)).always());
    for _ in 0..3 {
        mr.scheduled_poll(&[]).exits(3);
    }
    mr.server.recovers();
    mr.scheduled_poll(&[]).succeeds();

    mr.expect_changes_requested();
}

#[test]
fn a_push_that_waits_behind_the_cap_loses_its_approval() {
    let first = Scenario::on(GitLab).opens(CLEAN);
    let both = [opens_another(&first, 8), first];
    both[0].scheduled_poll(&[]).succeeds();
    both[0].model.finds(off_by_one());
    for mr in &both {
        mr.expect_approved();
        mr.author_pushes(BUGGY);
    }
    both[0].scheduled_poll(&[CAP, "1"]).succeeds();

    for mr in &both {
        mr.expect_not_mergeable();
    }
    let reviewed = both.iter().filter(|mr| mr.standing().changes_requested);
    assert_eq!(reviewed.count(), 1);
}

#[test]
fn the_longest_waiting_merge_request_gets_the_last_review_even_if_it_loads_slowly() {
    let first = Scenario::on(GitLab).opens(CLEAN);
    let second = opens_another(&first, 8);
    let delay = Upset::call(|| thread::sleep(Duration::from_secs(1)));
    first
        .server
        .inject(Fault::on("GET .*/merge_requests/7", delay));
    first.scheduled_poll(&[CAP, "1"]).succeeds();

    first.expect_approved();
    assert!(second.status().is_none());
}

/// Runs a poll that emits a pipeline, and then that pipeline's jobs.
fn poll_with_child_jobs(mr: &Scenario) {
    let file = mr.file("child.yml");
    mr.scheduled_poll(&["--emit-pipeline", &file, CAP, "2"])
        .run();
    let pipeline: Value = serde_saphyr::from_str(&fs::read_to_string(file).unwrap()).unwrap();
    for job in pipeline.as_object().unwrap().values() {
        if let Some(options) = text(&job["script"][0]).strip_prefix("fs-review poll ") {
            let variables = job["variables"].as_object().into_iter().flatten();
            mr.scheduled_poll(&options.split(' ').collect::<Vec<_>>())
                .envs(variables.map(|(name, value)| (name, text(value))))
                .run();
        }
    }
}

#[test]
fn merge_requests_that_refuse_our_notes_take_turns_and_are_given_up() {
    let mr = Scenario::on(GitLab).opens(CLEAN);
    // The healthy one is in the middle, so that neither the oldest first nor the newest first reaches it.
    let [_, healthy, _, _] = [8, 9, 10, 11].map(|number| opens_another(&mr, number));
    let refused = "POST .*/merge_requests/(7|8|10|11)/(notes|discussions)";
    let forbidden = Upset::Answer(Response::error(403, "403 Forbidden"));
    mr.server.inject(Fault::on(refused, forbidden).always());
    for _ in 0..3 {
        poll_with_child_jobs(&mr);
    }
    healthy.expect_approved();

    // Three tries for each of four, two at a time.
    for _ in 3..7 {
        poll_with_child_jobs(&mr);
    }
    mr.model.forget_calls();
    poll_with_child_jobs(&mr);
    mr.model.expect_no_calls();
}

#[test]
fn merge_requests_over_the_cap_need_few_requests() {
    let requests_with = |waiting: u64| {
        let mr = Scenario::on(GitLab).opens(CLEAN);
        for number in 8..8 + waiting {
            opens_another(&mr, number);
        }
        mr.scheduled_poll(&[CAP, "1"]).succeeds();
        assert!(!mr.model.calls().is_empty());
        mr.server.requests().len()
    };
    let few = requests_with(10);
    let many = requests_with(40);

    assert!(many < few + 10, "{many} requests after {few}");
}
