//! What people do to a pull request on Gitea. Gitea itself decides which jobs follow.

use std::{thread, time::Duration};

use chrono::Utc;
use serde_json::{Value, json};

use super::{
    Account, Browser, GiteaPull, OWNER, REVIEWER,
    http::{send, wait_for},
};
use crate::support::*;

/// Gitea's error message for a merge while it is still checking for conflicts.
const STILL_CHECKING: &str = "Please try again later";

impl Conversation for GiteaPull {
    fn closing_an_issue(mut self, text: &str) -> Self {
        let issue = json!({ "title": "Paging", "body": text });
        let issue = self.repository.write(MAINTAINER, "POST", "/issues", issue);
        self.description = format!("Closes #{}", issue["number"]);
        self
    }

    fn opens(mut self, files: Files) -> Self {
        self.edits.replace(edits(files));
        self.pushes_onto("main", &edits(files));
        self.repository.wait_for_push(&self.source, &self.branch);
        let (source_owner, _) = self.source.split_once('/').unwrap();
        let pull = json!({
            "title": self.title, "body": self.description,
            "head": format!("{source_owner}:{}", self.branch), "base": "main",
        });
        let pull = self.repository.write(self.author, "POST", "/pulls", pull);
        self.number = number(&pull["number"]).unwrap();
        self
    }

    fn branch_gains(&self, branch: &str, files: Files) {
        let repository = &self.repository;
        let parent = repository.tip(branch).or(repository.tip("main")).unwrap();
        repository.commit(branch, &[&parent], &edits(files));
        repository.push(OWNER, &repository.name, branch);
    }

    fn author_pushes(&self, files: Files) {
        self.edits.borrow_mut().extend(edits(files));
        self.updates_head(&self.branch, &edits(files));
    }

    fn author_rebases(&self, files: Files) {
        self.edits.borrow_mut().extend(edits(files));
        self.updates_head(&self.pull().target, &self.edits.borrow());
    }

    fn says(&self, person: &str, body: &str) -> u64 {
        let path = format!("/issues/{}/comments", self.number);
        let comment = self.acts(person, "POST", &path, json!({ "body": body }));
        number(&comment["id"]).unwrap()
    }

    /// Replies as the web page does, which starts the event `issue_comment`. The API cannot do this.
    fn replies(&self, person: &str, thread: &Thread, body: &str) -> u64 {
        let place = thread.place.as_ref().unwrap();
        let (side, line) = match place.line {
            Some(line) => ("proposed", line),
            None => ("previous", place.old_line.unwrap()),
        };
        let path = format!(
            "/{}/pulls/{}/files/reviews/comments",
            self.repository.name, self.number
        );
        let fields = [
            ("origin", "timeline"),
            ("single_review", "true"),
            ("reply", &self.review_that_holds(thread.id).to_string()),
            ("path", &place.path),
            ("side", side),
            ("line", &line.to_string()),
            ("content", body),
        ];
        let mut browser = Browser::of(person);
        wait_for_next_second();
        browser.submits(&path, &fields);
        self.last_comment_by(person)
    }

    #[track_caller]
    fn one_job_runs(&self) -> Run {
        self.ci.run(&self.ci.next_task())
    }

    #[track_caller]
    fn ci_runs(&self) -> Run {
        self.ci.run_all()
    }

    #[track_caller]
    fn ci_runs_again(&self) -> Run {
        self.ci.queue_again();
        self.ci.run_all()
    }
}

impl GiteaPull {
    /// Submits a review with a comment on a thread's line, which starts the event `pull_request_review`.
    ///
    /// Returns the comment's id.
    pub fn replies_in_a_review(&self, person: &str, thread: &Thread, body: &str) -> u64 {
        let place = thread.place.as_ref().unwrap();
        let comment = json!({
            "path": place.path, "new_position": place.line, "old_position": place.old_line, "body": body,
        });
        self.reviews(person, json!({ "event": "COMMENT", "comments": [comment] }));
        self.last_comment_by(person)
    }

    /// Posts a review of the head. `review` is the body of the API request.
    pub fn reviews(&self, person: &str, review: Value) {
        self.acts(
            person,
            "POST",
            &format!("/pulls/{}/reviews", self.number),
            review,
        );
    }

    pub fn is_approved_by(&self, person: &str) {
        self.reviews(person, json!({ "event": "APPROVED" }));
    }

    /// Creates a label in the repository, and returns its id.
    pub fn creates_label(&self, person: &str, name: &str) -> Value {
        let label = json!({ "name": name, "color": "#cccccc" });
        self.repository.write(person, "POST", "/labels", label)["id"].take()
    }

    /// Creates a label, and adds it to the pull request.
    pub fn is_labelled(&self, person: &str, name: &str) {
        let labels = json!({ "labels": [self.creates_label(person, name)] });
        self.acts(
            person,
            "POST",
            &format!("/issues/{}/labels", self.number),
            labels,
        );
    }

    /// Removes all labels, and adds one that exists.
    pub fn is_labelled_again(&self, person: &str, name: &str) {
        let path = format!("/issues/{}/labels", self.number);
        self.repository.write(person, "DELETE", &path, json!({}));
        self.acts(person, "POST", &path, json!({ "labels": [name] }));
    }

    /// Removes `WIP: ` from the title.
    pub fn author_marks_ready(&self) {
        self.author_edits(json!({ "title": self.title.strip_prefix("WIP: ").unwrap() }));
    }

    pub fn author_retargets(&self, branch: &str) {
        self.author_edits(json!({ "base": branch }));
    }

    /// Closes it, pushes and reopens it. Gitea records no such push.
    pub fn author_pushes_while_it_is_closed(&self, files: Files) {
        self.author_edits(json!({ "state": "closed" }));
        self.pushes_onto(&self.branch, &edits(files));
        self.repository.wait_for_push(&self.source, &self.branch);
        // Unlike the API, the page moves the pull request's head when it reopens it.
        let path = format!("/{}/issues/{}/comments", self.repository.name, self.number);
        Browser::of(self.author).submits(&path, &[("status", "reopen")]);
    }

    /// Asks `REVIEWER` for a review.
    pub fn author_requests_our_review(&self) {
        let path = format!("/pulls/{}/requested_reviewers", self.number);
        let reviewers = json!({ "reviewers": [Account::of(REVIEWER).login] });
        self.acts(self.author, "POST", &path, reviewers);
    }

    /// Presses "Resolve conversation".
    pub fn resolves(&self, person: &str, thread: &Thread) {
        let path = format!("/{}/issues/resolve_conversation", self.repository.name);
        let id = thread.id.to_string();
        let fields = [
            ("origin", "timeline"),
            ("action", "Resolve"),
            ("comment_id", &id),
        ];
        Browser::of(person).submits(&path, &fields);
    }

    /// Asks Gitea to merge, as a maintainer who is no admin. The error is the reason that Gitea gives.
    pub fn merge(&self) -> Result<(), String> {
        let route = self
            .repository
            .route(&format!("/pulls/{}/merge", self.number));
        let api = Account::of(MAINTAINER).api;
        wait_for("the check for conflicts", || {
            let response = send(api.request("POST", &route).json(&json!({ "Do": "merge" })));
            if response.status == 200 {
                return Some(Ok(()));
            }
            let refusal: Value = serde_json::from_slice(&response.body).unwrap();
            let reason = text(&refusal["message"]);
            (reason != STILL_CHECKING).then(|| Err(reason.to_owned()))
        })
    }

    fn author_edits(&self, fields: Value) {
        self.acts(
            self.author,
            "PATCH",
            &format!("/pulls/{}", self.number),
            fields,
        );
    }

    fn acts(&self, person: &str, method: &str, path: &str, body: Value) -> Value {
        wait_for_next_second();
        self.repository.write(person, method, path, body)
    }

    /// Pushes one commit on the tip of the branch `parent`, as the pull request's branch.
    fn pushes_onto(&self, parent: &str, edits: &Edits) {
        let parent = self.repository.tip(parent).unwrap();
        self.repository.commit(&self.branch, &[&parent], edits);
        self.repository
            .push(self.author, &self.source, &self.branch);
    }

    /// Pushes, and waits until Gitea has updated the pull request. Its last step is to start the run.
    fn updates_head(&self, parent: &str, edits: &Edits) {
        let before = self.repository.count_runs();
        self.pushes_onto(parent, edits);
        wait_for("the run of a push", || {
            (self.repository.count_runs() > before).then_some(())
        });
    }

    fn last_comment_by(&self, person: &str) -> u64 {
        let pull = self.pull();
        let theirs = pull.comments().filter(|(_, it)| it.author == person);
        theirs.map(|(_, comment)| comment.id).max().unwrap()
    }
}

/// Waits for the clock's next second. Gitea's times are whole seconds, and no person reacts within the same one.
pub fn wait_for_next_second() {
    let elapsed = Duration::from_nanos(Utc::now().timestamp_subsec_nanos().into());
    thread::sleep(Duration::from_secs(1).saturating_sub(elapsed));
}
