//! Gives the real binary GitHub's example of each event that starts the first workflow.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use super::package_file;
use crate::support::{Job, Server, TOKEN, expect_not_in, read_json, text};

#[test]
#[ignore = "run by `.ci/run schemas`"]
fn every_example_of_an_event_is_read() {
    let workflow: Value =
        serde_saphyr::from_str(include_str!("../../../examples/github/fs-review.yml")).unwrap();
    let mut events = Vec::new();
    for server in fs::read_dir(package_file("webhooks-examples")).unwrap() {
        let index = server.unwrap().path().join("index.json");
        if index.is_file() {
            events.extend(read_json(index).as_array().unwrap().clone());
        }
    }
    let mut total = 0;
    for (name, trigger) in workflow["on"].as_object().unwrap() {
        let examples: Vec<_> = events
            .iter()
            .filter(|event| text(&event["name"]) == name)
            .flat_map(|event| event["examples"].as_array().unwrap())
            .collect();
        assert!(!examples.is_empty(), "there is no example of {name}");
        for example in &examples {
            let starts_job = trigger["types"]
                .as_array()
                .is_none_or(|types| types.contains(&example["action"]));
            expect_read(name, example, starts_job);
        }
        total += examples.len();
    }
    eprintln!("{total} example events are read");
}

/// Expects the job to ask for the event's pull request, or to skip the event. The forge answers 404 to everything.
fn expect_read(name: &str, payload: &Value, starts_job: bool) {
    let forge = Server::start(|_| None);
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("event.json");
    fs::write(&file, payload.to_string()).unwrap();
    let run = Job::new(folder.path(), &["run"])
        .env("GITHUB_EVENT_NAME", name)
        .env("GITHUB_EVENT_PATH", file.display())
        .env("GITHUB_REPOSITORY", "acme/shop")
        .env("GITHUB_SERVER_URL", &forge.url)
        .env("GITHUB_API_URL", &forge.url)
        .env("GITHUB_TOKEN", TOKEN)
        .quiet()
        .run();
    expect_not_in(&run.said(), "event is broken");

    // No example holds a command, a reply or our label.
    let is_comment = !payload["comment"].is_null()
        || payload["action"] == "submitted" && payload["review"]["state"] == "commented";
    let is_for_us = starts_job && !is_comment && payload["label"].is_null();
    let understood = if is_for_us {
        let subject = match payload["pull_request"]["number"].as_u64() {
            Some(number) => format!("/pulls/{number}"),
            None => text(&payload["merge_group"]["head_sha"]).to_owned(),
        };
        let requests = forge.requests();
        requests.iter().any(|asked| asked.path.ends_with(&subject))
    } else {
        run.code == Some(0) && run.stdout.starts_with("skipped:")
    };
    assert!(understood, "{name} {}:\n{}", payload["action"], run.said());
}
