//! A pull request on a real Gitea, with the jobs that Gitea queues for the example workflow.
//!
//! `.ci/run gitea` provides the server. Each test has a repository of its own, so tests can share it.

mod accounts;
mod actions;
mod browser;
mod ci;
mod http;
mod page;
mod repository;
mod runner;

use std::{cell::RefCell, path::Path, rc::Rc};

use serde_json::{Value, json};
use tempfile::TempDir;

use self::{
    accounts::{ACTIONS_ACCOUNT, unique},
    ci::Ci,
    repository::{Repository, authorization},
};
pub use self::{
    accounts::{Account, OWNER, REVIEWER, REVIEWER_SCOPES},
    actions::wait_for_next_second,
    browser::Browser,
    http::{Api, PAGE_LIMIT, send, server_url},
    repository::{TOKEN_SECRET, WORKFLOW_PATH},
};
use super::*;

pub struct GiteaPull {
    pub repository: Rc<Repository>,
    pub ci: Rc<Ci>,
    /// It is 0 until the pull request is opened.
    pub number: u64,
    title: String,
    description: String,
    author: &'static str,
    /// The repository that holds its branch.
    source: String,
    branch: String,
    /// The edits of all its commits, which a rebase applies again.
    edits: RefCell<Edits>,
    reviewer: &'static str,
}

impl GiteaPull {
    /// Creates a private repository with the base files and the workflow. `AUTHOR`'s pull request is not yet opened.
    pub fn new() -> Self {
        Self::first_in(Repository::of_a_person())
    }

    /// Like `new`, in an organisation. `READER` is in a team that reads, and the others are in one that writes.
    pub fn in_an_organisation() -> Self {
        Self::first_in(Repository::of_an_organisation())
    }

    fn first_in(repository: Repository) -> Self {
        let ci = Ci::start(&repository);
        Self::unopened(Rc::new(repository), Rc::new(ci))
    }

    /// Returns one more pull request in the same repository, not yet opened.
    pub fn another(&self) -> Self {
        Self::unopened(self.repository.clone(), self.ci.clone())
    }

    fn unopened(repository: Rc<Repository>, ci: Rc<Ci>) -> Self {
        Self {
            number: 0,
            title: "Tidy the paging code".into(),
            description: "Names the start of a page.".into(),
            author: AUTHOR,
            source: repository.name.clone(),
            branch: unique("change"),
            edits: RefCell::default(),
            reviewer: REVIEWER,
            repository,
            ci,
        }
    }

    /// Deletes the secret with the reviewer's token, so that jobs have only their own token.
    pub fn with_only_the_jobs_token(mut self) -> Self {
        let path = format!("/actions/secrets/{TOKEN_SECRET}");
        self.repository.write(OWNER, "DELETE", &path, json!({}));
        self.reviewer = ACTIONS_ACCOUNT;
        self
    }

    /// Stores a token of the reviewer that has one more scope.
    pub fn with_scope(self, scope: &str) -> Self {
        let token = Account::of(REVIEWER).token_with(&[&REVIEWER_SCOPES[..], &[scope]].concat());
        self.repository.set_secret(TOKEN_SECRET, &token);
        self
    }

    /// Protects `main`. `rules` is the body of the API request.
    pub fn with_protection(self, mut rules: Value) -> Self {
        rules["rule_name"] = "main".into();
        self.repository
            .write(OWNER, "POST", "/branch_protections", rules);
        self
    }

    /// Protects `main`, so that a merge needs a green status `fs-review`.
    pub fn requiring_our_status(self) -> Self {
        self.with_protection(
            json!({ "enable_status_check": true, "status_check_contexts": ["fs-review"] }),
        )
    }

    pub fn draft(mut self) -> Self {
        self.title.insert_str(0, "WIP: ");
        self
    }

    /// Makes the repository public. `OUTSIDER` forks it, and is the author.
    pub fn in_an_outsiders_fork(mut self) -> Self {
        let repository = &self.repository;
        repository.wait_for_push(&repository.name, "main");
        repository.write(OWNER, "PATCH", "", json!({ "private": false }));
        let fork = repository.write(OUTSIDER, "POST", "/forks", json!({}));
        self.source = text(&fork["full_name"]).into();
        self.author = OUTSIDER;
        self
    }

    /// The address of its page, through the relay.
    pub fn url(&self) -> String {
        format!("{}/pulls/{}", self.repository_url(), self.number)
    }

    fn repository_url(&self) -> String {
        format!("{}/{}", self.ci.relay.url, self.repository.name)
    }

    /// Clones the repository as the author, on the pull request's branch if it is open.
    pub fn cloned(&self) -> TempDir {
        let folder = TempDir::new().unwrap();
        let branch = if self.number == 0 {
            "main"
        } else {
            &self.branch
        };
        let url = format!("{}.git", self.repository_url());
        let args = [
            "-c",
            &authorization(self.author),
            "clone",
            "--branch",
            branch,
            &url,
            ".",
        ];
        git(folder.path(), &args);
        folder
    }

    /// Prepares a command on a person's own machine, which knows only the server and that person's token.
    pub fn outside_ci(&self, person: &str, folder: &Path, args: &[&str]) -> Job<'_> {
        Job::new(folder, args)
            .env("GITEA_HOST", &self.ci.relay.url)
            .env("GITEA_TOKEN", Account::of(person).api.token)
    }
}
