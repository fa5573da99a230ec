//! Reads what Gitea shows into the types that the fakes use, so that the same expectations apply.

use serde_json::Value;

use super::{GiteaPull, accounts::role_of};
use crate::support::*;

/// Starts the last line of our reply in a thread. The id of the thread's first comment follows.
const THREAD_MARKER: &str = "<!-- fs-review:thread ";
/// Starts a first comment that we folded, because the API cannot resolve a thread.
const FOLDED_MARKER: &str = "<!-- fs-review:resolved -->\n<details>";

impl Page for GiteaPull {
    /// Reads the pull request without its history of pushes, its reactions and its pending reviews.
    fn pull(&self) -> Pull {
        let pull = self.repository.get(&format!("/pulls/{}", self.number));
        let reviews = self.submitted_reviews();
        let mut threads = self.general_comments();
        for comment in self.inline_comments(&reviews) {
            self.add_to_its_thread(&mut threads, &comment);
        }
        let labels = each(&pull["labels"], "name");
        Pull {
            number: self.number,
            title: text(&pull["title"]).into(),
            target: text(&pull["base"]["ref"]).into(),
            closed: pull["state"] == "closed",
            merged: pull["merged"] == true,
            labels: labels.into_iter().map(String::from).collect(),
            reviews: reviews.iter().map(read_review).collect(),
            threads,
            ..Pull::default()
        }
    }

    fn status(&self) -> Option<Status> {
        let commit = self.head();
        let statuses = self.repository.list(&format!("/statuses/{commit}"));
        let ours = statuses.iter().filter(|it| it["context"] == "fs-review");
        let status = ours.max_by_key(|status| id(status))?;
        Some(Status {
            id: id(status),
            commit,
            name: text(&status["context"]).into(),
            state: text(&status["status"]).into(),
            description: text(&status["description"]).into(),
            url: status["target_url"].clone(),
            pipeline: None,
            created: time(&status["created_at"]),
        })
    }

    fn reviewer(&self) -> &str {
        self.reviewer
    }

    fn server(&self) -> &Server {
        &self.ci.relay
    }

    fn model(&self) -> &Model {
        &self.ci.model
    }

    fn is_on_gitlab(&self) -> bool {
        false
    }
}

impl GiteaPull {
    pub fn head(&self) -> String {
        self.repository.tip(&self.branch).unwrap()
    }

    /// Reads the text of each comment in a review that is not submitted.
    pub fn pending_comments(&self) -> Vec<String> {
        let mut reviews = self.all_reviews();
        reviews.retain(|review| review["state"] == "PENDING");
        let comments = self.inline_comments(&reviews);
        comments.iter().map(|it| text(&it["body"]).into()).collect()
    }

    /// Finds the id of the review that an inline comment belongs to.
    pub(super) fn review_that_holds(&self, comment: u64) -> u64 {
        let comments = self.inline_comments(&self.submitted_reviews());
        let comment = comments.iter().find(|it| id(it) == comment).unwrap();
        number(&comment["pull_request_review_id"]).unwrap()
    }

    fn all_reviews(&self) -> Vec<Value> {
        self.repository
            .list(&format!("/pulls/{}/reviews", self.number))
    }

    fn submitted_reviews(&self) -> Vec<Value> {
        let mut reviews = self.all_reviews();
        reviews.retain(|review| review["state"] != "PENDING");
        reviews.sort_by_key(id);
        reviews
    }

    fn general_comments(&self) -> Vec<Thread> {
        let comments = self
            .repository
            .get(&format!("/issues/{}/comments", self.number));
        let comments = comments.as_array().unwrap().iter();
        comments
            .map(|comment| start_thread(comment, None))
            .collect()
    }

    /// Reads the comments of these reviews, oldest first.
    fn inline_comments(&self, reviews: &[Value]) -> Vec<Value> {
        let mut comments = Vec::new();
        for review in reviews.iter().filter(|it| it["comments_count"] != 0) {
            let path = format!("/pulls/{}/reviews/{}/comments", self.number, id(review));
            comments.extend_from_slice(self.repository.get(&path).as_array().unwrap());
        }
        comments.sort_by_key(id);
        comments
    }

    /// Gitea has no threads: it shows the comments on one line together. A person's comment joins the last thread
    /// on its line. Ours joins the thread that it names, or else starts one.
    fn add_to_its_thread(&self, threads: &mut Vec<Thread>, inline: &Value) {
        let new = start_thread(inline, Some(read_place(inline)));
        let mut on_its_line = threads.iter_mut().filter(|it| is_same_line(it, &new));
        let thread = if new.comments[0].author != self.reviewer {
            on_its_line.next_back()
        } else if let Some(named) = named_thread(new.body()) {
            let thread = on_its_line.find(|thread| thread.id == named);
            assert!(thread.is_some(), "not on its thread's line: {inline:#}");
            thread
        } else {
            None
        };
        match thread {
            Some(thread) => thread.comments.extend(new.comments),
            None => threads.push(new),
        }
    }
}

fn is_same_line(one: &Thread, other: &Thread) -> bool {
    let new_line = |thread: &Thread| thread.place.as_ref().and_then(|place| place.line);
    one.at() == other.at() && new_line(one) == new_line(other)
}

fn named_thread(body: &str) -> Option<u64> {
    let id = body.lines().last()?.strip_prefix(THREAD_MARKER)?;
    id.strip_suffix(" -->")?.parse().ok()
}

fn start_thread(comment: &Value, place: Option<Place>) -> Thread {
    let is_folded = text(&comment["body"]).starts_with(FOLDED_MARKER);
    Thread {
        id: id(comment),
        resolvable: place.is_some(),
        place,
        comments: vec![Comment {
            id: id(comment),
            author: author(comment),
            body: text(&comment["body"]).into(),
            created: time(&comment["created_at"]),
            updated: time(&comment["updated_at"]),
            reactions: Vec::new(),
        }],
        system: false,
        resolved_by: is_folded.then(|| author(comment)),
    }
}

fn read_place(comment: &Value) -> Place {
    let line = |field: &str| number(&comment[field]).filter(|line| *line > 0);
    Place {
        path: text(&comment["path"]).into(),
        old_path: text(&comment["path"]).into(),
        start_line: None,
        line: line("position"),
        old_line: line("original_position"),
        commit: text(&comment["commit_id"]).into(),
    }
}

fn read_review(review: &Value) -> Review {
    let verdict = match text(&review["state"]) {
        _ if review["dismissed"] == true => Verdict::Dismissed,
        "APPROVED" => Verdict::Approved,
        "REQUEST_CHANGES" => Verdict::ChangesRequested,
        _ => Verdict::Commented,
    };
    Review {
        id: id(review),
        author: author(review),
        verdict,
        commit: text(&review["commit_id"]).into(),
        body: text(&review["body"]).into(),
        created: time(&review["submitted_at"]),
    }
}

fn id(item: &Value) -> u64 {
    number(&item["id"]).unwrap()
}

fn author(item: &Value) -> String {
    role_of(text(&item["user"]["login"])).into()
}

fn time(value: &Value) -> Time {
    text(value).parse().unwrap()
}
