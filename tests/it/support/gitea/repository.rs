//! A test's own repository: its people, its secrets and its branches.

use std::sync::Mutex;

use serde_json::{Value, json};

use super::{
    accounts::{Account, OWNER, REVIEWER, unique},
    http::{Api, server_url, wait_for},
    runner::Runner,
};
use crate::support::{fixtures::BASE, *};

pub const WORKFLOW_PATH: &str = ".gitea/workflows/fs-review.yml";
/// The secret that holds the token of the reviewer's account.
pub const TOKEN_SECRET: &str = "FS_REVIEW_TOKEN";
/// The secret that holds the model's key.
pub const KEY_SECRET: &str = "FS_REVIEW_API_KEY";

const PERMISSIONS: [(&str, &[&str]); 2] = [
    ("write", &[AUTHOR, MAINTAINER, REVIEWER]),
    ("read", &[READER]),
];

/// Returns the example workflow, without the line that makes the review advisory.
fn workflow() -> String {
    include_str!("../../../../examples/gitea/fs-review.yml")
        .split_inclusive('\n')
        .filter(|line| !line.contains("FS_REVIEW_ADVISORY"))
        .collect()
}

pub struct Repository {
    /// `OWNER/NAME`.
    pub name: String,
    /// Where commits are made before they are pushed.
    local: Mutex<Origin>,
}

impl Repository {
    /// Creates a private repository of a person, with collaborators.
    pub fn of_a_person() -> Self {
        let repository = Self::create("/user/repos");
        for (permission, roles) in PERMISSIONS {
            for role in roles {
                let path = format!("/collaborators/{}", Account::of(role).login);
                repository.write(OWNER, "PUT", &path, json!({ "permission": permission }));
            }
        }
        repository
    }

    /// Creates a private repository of a new organisation. People have access only through its two teams.
    pub fn of_an_organisation() -> Self {
        let owner = Account::of(OWNER).api;
        let name = unique("acme");
        owner.write("POST", "/orgs", json!({ "username": name }));
        for (permission, roles) in PERMISSIONS {
            let units = ["repo.code", "repo.issues", "repo.pulls", "repo.actions"];
            let units = Value::from_iter(units.map(|unit| (unit, permission)));
            let team = json!({
                "name": permission, "permission": permission, "units_map": units, "includes_all_repositories": true,
            });
            let team = owner.write("POST", &format!("/orgs/{name}/teams"), team);
            for role in roles {
                let path = format!("/teams/{}/members/{}", team["id"], Account::of(role).login);
                owner.write("PUT", &path, json!({}));
            }
        }
        Self::create(&format!("/orgs/{name}/repos"))
    }

    fn create(route: &str) -> Self {
        let options = json!({ "name": unique("shop"), "private": true, "default_branch": "main" });
        let created = Account::of(OWNER).api.write("POST", route, options);
        let repository = Self {
            name: text(&created["full_name"]).into(),
            local: Mutex::new(Origin::new()),
        };
        let mut files = edits(BASE);
        files.extend(edits(&[(WORKFLOW_PATH, &workflow())]));
        repository.commit("main", &[], &files);
        repository.push(OWNER, &repository.name, "main");
        repository.set_secret(TOKEN_SECRET, &Account::of(REVIEWER).api.token);
        repository.set_secret(KEY_SECRET, MODEL_KEY);
        repository
    }

    pub fn set_secret(&self, name: &str, value: &str) {
        let path = format!("/actions/secrets/{name}");
        self.write(OWNER, "PUT", &path, json!({ "data": value }));
    }

    /// Returns the API's path for something in the repository.
    pub fn route(&self, path: &str) -> String {
        format!("/repos/{}{path}", self.name)
    }

    /// Reads something in the repository, as a site admin, who also sees pending reviews.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        Api::of_site_admin().get(&self.route(path))
    }

    /// Like `get`, for every page of a list.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        Api::of_site_admin().list(&self.route(path))
    }

    /// Changes something in the repository, as `person`.
    #[track_caller]
    pub fn write(&self, person: &str, method: &str, path: &str, body: Value) -> Value {
        Account::of(person)
            .api
            .write(method, &self.route(path), body)
    }

    /// Registers a runner that takes only this repository's tasks.
    pub fn register_runner(&self) -> Runner {
        let path = "/actions/runners/registration-token";
        Runner::register(text(&self.write(OWNER, "POST", path, json!({}))["token"]))
    }

    /// Counts the runs that events have started.
    pub fn count_runs(&self) -> u64 {
        let runs = self.get("/actions/runs?limit=1&page=1");
        runs["total_count"].as_u64().unwrap()
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        self.local.lock().unwrap().tip(branch)
    }

    /// Makes a commit the tip of `branch`, without pushing it.
    pub fn commit(&self, branch: &str, parents: &[&str], edits: &Edits) {
        let reference = format!("refs/heads/{branch}");
        let mut local = self.local.lock().unwrap();
        local.commit(&reference, parents, "Work", edits);
    }

    /// Force-pushes a branch over HTTP to `destination`, which is this repository's name or a fork's.
    pub fn push(&self, person: &str, destination: &str, branch: &str) {
        let url = format!("{}/{destination}.git", server_url());
        let local = self.local.lock().unwrap();
        let args = [
            "-c",
            &authorization(person),
            "push",
            "--force",
            &url,
            branch,
        ];
        git(local.path(), &args);
    }

    /// Waits until Gitea has handled the last push of a branch.
    ///
    /// A pull request that is opened sooner may get that push as a second event.
    pub fn wait_for_push(&self, destination: &str, branch: &str) {
        let commit = self.tip(branch).unwrap();
        let feed = format!("/repos/{destination}/activities/feeds");
        wait_for("a push to be handled", || {
            let activities = Api::of_site_admin().get(&feed);
            let mut contents = each(&activities, "content").into_iter();
            contents.any(|it| it.contains(&commit)).then_some(())
        });
    }
}

/// Returns the setting with which git signs in as `person`.
pub fn authorization(person: &str) -> String {
    let token = Account::of(person).api.token;
    format!("http.extraHeader=Authorization: Bearer {token}")
}
