//! Runs the real binary for the tasks that Gitea queued, with the variables that its runner would set.

use std::{fs, sync::Mutex};

use tempfile::TempDir;

use super::{
    accounts::{REVIEWER, role_of},
    browser::Browser,
    http::{relay, wait_for},
    repository::{KEY_SECRET, Repository},
    runner::{Runner, Task},
};
use crate::support::*;

/// More jobs than this in a row mean that our own writes keep starting new ones.
const MAX_JOBS: usize = 12;

/// The fields of a task's context that the runner sets as `GITHUB_NAME`.
const CONTEXT_FIELDS: [&str; 13] = [
    "actor",
    "base_ref",
    "event_name",
    "head_ref",
    "job",
    "ref",
    "ref_name",
    "repository",
    "repository_owner",
    "run_id",
    "run_number",
    "sha",
    "workflow",
];

/// A repository's runner, with the model and the relay that its jobs use.
pub struct Ci {
    pub runner: Runner,
    /// A proxy between the binary and Gitea.
    pub relay: Server,
    pub model: Model,
    running: Running,
    /// The page of the last run that a person started.
    last_run: Mutex<String>,
}

impl Ci {
    pub fn start(repository: &Repository) -> Self {
        let running = Running::default();
        Self {
            runner: repository.register_runner(),
            relay: Server::watching(running.clone(), |request| Some(relay(request))),
            model: Model::start(running.clone()),
            running,
            last_run: Mutex::default(),
        }
    }

    /// Waits for a task, and takes it.
    #[track_caller]
    pub fn next_task(&self) -> Task {
        wait_for("a task to be queued", || self.runner.fetch_task())
    }

    /// Runs tasks until none is left. Each must exit with 0. Returns the first.
    #[track_caller]
    pub fn run_all(&self) -> Run {
        let first = expect_success(self.run(&self.next_task()));
        // Gitea queues the task for a comment, a review or a label before it answers the write.
        for _ in 0..MAX_JOBS {
            match self.runner.fetch_task() {
                Some(task) => expect_success(self.run(&task)),
                None => return first,
            };
        }
        panic!("jobs keep starting new jobs");
    }

    /// Runs one task, and reports its result to Gitea.
    #[track_caller]
    pub fn run(&self, task: &Task) -> Run {
        eprintln!("{} by {}", task.field("event_name"), task.field("actor"));
        if role_of(task.field("actor")) != REVIEWER {
            let page = format!(
                "/{}/actions/runs/{}",
                task.field("repository"),
                task.field("run_number")
            );
            *self.last_run.lock().unwrap() = page;
        }
        let workspace = TempDir::new().unwrap();
        let files = TempDir::new().unwrap();
        let event = files.path().join("event.json");
        let output = files.path().join("output");
        fs::write(&event, task.context["event"].to_string()).unwrap();
        fs::write(&output, "").unwrap();

        let context = CONTEXT_FIELDS
            .map(|name| (format!("GITHUB_{}", name.to_uppercase()), task.field(name)));
        let mut job = Job::new(workspace.path(), &["run"])
            .envs(["CI", "GITEA_ACTIONS", "GITHUB_ACTIONS"].map(|name| (name, "true")))
            .envs(context)
            .env("GITHUB_SERVER_URL", &self.relay.url)
            .env("GITHUB_API_URL", format!("{}/api/v1", self.relay.url))
            .env("GITHUB_WORKSPACE", workspace.path().display())
            .env("GITHUB_EVENT_PATH", event.display())
            .env("GITHUB_OUTPUT", output.display())
            .envs(task.step_variables())
            // A job with no key keeps the workflow's model, but still cannot reach its provider.
            .env("FS_REVIEW_BASE_URL", &self.model.server.url);
        if task.secrets.contains_key(KEY_SECRET) {
            job = job.model(&self.model);
        }
        let run = job.with_hooks(self.running.clone(), || {}).run();
        self.runner.finish(task, run.code);
        run
    }

    /// Presses "Re-run" on the page of the last run that a person started.
    #[track_caller]
    pub fn queue_again(&self) {
        let page = self.last_run.lock().unwrap().clone();
        Browser::of(MAINTAINER).submits(&format!("{page}/rerun"), &[]);
    }
}

#[track_caller]
fn expect_success(run: Run) -> Run {
    assert_eq!(run.code, Some(0), "\n{}", run.said());
    run
}
