//! Reads what people see on a pull request, and makes assertions about it.

use std::{fmt::Write, sync::LazyLock};

use regex::Regex;

use super::*;

pub const STICKY_MARKER: &str = "<!-- fullsend:review-agent -->";
pub const FIX_MARKER: &str = "<!-- fullsend:changes-requested -->";
const CLOSED_MARKER: &str = "<!-- fs-review:fixed -->";
const REOPENED_MARKER: &str = "<!-- fs-review:open -->";
const HISTORY_MARKER: &str = "<!-- sticky:history-start -->";
const PROMPT_MARKER: &str = "<!-- fs-review:prompt -->";
const OUTCOME_LABELS: [&str; 3] = ["ready-for-merge", "requires-manual-review", "rejected"];

/// Everything that decides whether a pull request can merge.
#[derive(Debug, Default, PartialEq)]
pub struct Standing {
    /// The commit status, with GitHub's names. An error is `failure` too, because GitLab has one name for both.
    pub status: Option<&'static str>,
    pub labels: Vec<String>,
    pub approved: bool,
    pub changes_requested: bool,
}

/// A pull request's page on any forge, and what a test expects of it.
pub trait Page {
    /// Reads the pull request as it is now.
    fn pull(&self) -> Pull;

    /// Reads the status `fs-review` on the head.
    fn status(&self) -> Option<Status>;

    /// Returns the account that we post as.
    fn reviewer(&self) -> &str;

    /// Returns the server that receives the job's requests to the forge.
    fn server(&self) -> &Server;

    fn model(&self) -> &Model;

    /// Returns whether the forge is GitLab, where a change request is a note, and both a failure and an error are
    /// `failed`.
    fn is_on_gitlab(&self) -> bool;

    fn our_threads(&self) -> Vec<Thread> {
        let ours = |thread: &Thread| !thread.system && thread.comments[0].author == self.reviewer();
        self.pull().threads.into_iter().filter(ours).collect()
    }

    /// Returns the reviewer's general comments.
    fn notes(&self) -> Vec<Thread> {
        self.our_threads()
            .into_iter()
            .filter(|thread| thread.place.is_none())
            .collect()
    }

    /// Returns the reviewer's inline threads.
    fn threads(&self) -> Vec<Thread> {
        self.our_threads()
            .into_iter()
            .filter(|thread| thread.place.is_some())
            .collect()
    }

    #[track_caller]
    fn sticky_thread(&self) -> Thread {
        let mut found: Vec<_> = self
            .notes()
            .into_iter()
            .filter(|note| note.body().contains(STICKY_MARKER))
            .collect();
        assert_eq!(
            found.len(),
            1,
            "expected one sticky comment in:\n{}",
            self.transcript()
        );
        found.remove(0)
    }

    /// Returns the visible text of the sticky comment, without its prompt and its history. There must be exactly one.
    #[track_caller]
    fn sticky(&self) -> String {
        let sticky = self.sticky_thread();
        readable(sticky.body().split(PROMPT_MARKER).next().unwrap())
    }

    /// Returns the sticky comment's collapsed prompt for a coding agent.
    #[track_caller]
    fn agent_prompt(&self) -> Option<String> {
        let sticky = self.sticky_thread();
        let (_, prompt) = sticky.body().split_once(PROMPT_MARKER)?;
        Some(readable(prompt))
    }

    #[track_caller]
    fn expect_sticky_says(&self, words: &str) {
        expect_in(&self.sticky(), words);
    }

    /// Asserts that the inline threads are at exactly these places, given as `path:line` in any order.
    #[track_caller]
    fn expect_threads_at(&self, places: &[&str]) {
        let mut found: Vec<_> = self.threads().iter().filter_map(Thread::at).collect();
        let mut places = places.to_vec();
        found.sort();
        places.sort();
        assert_eq!(found, places, "\n{}", self.transcript());
    }

    /// Returns the inline thread. There must be exactly one.
    #[track_caller]
    fn thread(&self) -> Thread {
        assert_eq!(
            self.threads().len(),
            1,
            "expected one inline thread in:\n{}",
            self.transcript()
        );
        self.threads().remove(0)
    }

    /// Returns the finding id in the only inline thread.
    #[track_caller]
    fn finding_id(&self) -> String {
        self.thread().finding_id()
    }

    /// Returns the inline threads that do not show their finding as closed.
    fn open_threads(&self) -> Vec<Thread> {
        let mut threads = self.threads();
        threads.retain(|thread| !self.shows_closed(thread));
        threads
    }

    /// Returns whether we resolved the thread, or our last reply about the finding's status says that it is closed.
    fn shows_closed(&self, thread: &Thread) -> bool {
        let reviewer = self.reviewer();
        let last_status = thread.comments.iter().rfind(|reply| {
            reply.author == reviewer
                && (reply.body.starts_with(CLOSED_MARKER)
                    || reply.body.starts_with(REOPENED_MARKER))
        });
        thread.resolved_by.as_deref() == Some(reviewer)
            || last_status.is_some_and(|reply| reply.body.starts_with(CLOSED_MARKER))
    }

    /// Returns the first inline thread with this bug's description.
    #[track_caller]
    fn thread_about(&self, bug: &Bug) -> Thread {
        let mut threads = self.threads().into_iter();
        match threads.find(|thread| thread.body().contains(bug.description())) {
            Some(thread) => thread,
            None => panic!(
                "no thread says {:?} in:\n{}",
                bug.description(),
                self.transcript()
            ),
        }
    }

    #[track_caller]
    fn expect_open_threads(&self, count: usize) {
        assert_eq!(self.open_threads().len(), count, "\n{}", self.transcript());
    }

    /// Returns the sticky comment's first bold text, without its colon.
    #[track_caller]
    fn headline(&self) -> String {
        let sticky = self.sticky();
        let bold = sticky.split("**").nth(1).unwrap_or_default();
        bold.trim_end_matches(':').into()
    }

    /// Asserts the headline, and that the status, the label and the native review match it. Do not use this for
    /// advisory reviews.
    #[track_caller]
    fn expect_headline(&self, headline: &str) {
        assert_eq!(self.headline(), headline, "\n{}", self.transcript());
        assert!(
            self.agrees_with_headline(),
            "the headline disagrees with the rest of:\n{}",
            self.transcript()
        );
    }

    /// Returns whether the status, the outcome label and the native review match the headline.
    #[track_caller]
    fn agrees_with_headline(&self) -> bool {
        let standing = self.standing();
        let state = self.status().map(|status| status.state);
        let has_state = |on_github| state.as_deref() == Some(failed_state(self, on_github));
        // Until there is a new verdict, an earlier change request may stay.
        let has_no_verdict = standing.labels.is_empty() && !standing.approved;
        match self.headline().as_str() {
            "Approved" => {
                standing
                    == Standing {
                        approved: true,
                        ..Standing::of("success", &["ready-for-merge"])
                    }
            }
            "Changes requested" => {
                has_state("failure") && has_no_verdict && standing.changes_requested
            }
            "Needs a person's review" => {
                standing == Standing::of("pending", &["requires-manual-review"])
            }
            "Rejected" => {
                has_state("failure") && standing.labels == ["rejected"] && !standing.approved
            }
            "Review incomplete" => has_state("error") && has_no_verdict,
            "Out of date" => matches!(standing.status, None | Some("pending")) && has_no_verdict,
            "Passed" | "Nothing to review" | "Skipped" | "Overridden" | "Approved by a person" => {
                standing == Standing::of("success", &[])
            }
            _ => false,
        }
    }

    #[track_caller]
    fn expect_status_says(&self, words: &str) {
        expect_in(
            &self.status().expect("there is no status").description,
            words,
        );
    }

    /// Returns the visible text of our answers to a comment. Each must be in the comment's thread, or be a general
    /// comment if there is no thread.
    #[track_caller]
    fn answers_to(&self, comment: u64) -> Vec<String> {
        let pull = self.pull();
        let (asked_in, _) = pull.comments().find(|(_, it)| it.id == comment).unwrap();
        let answers = pull
            .comments()
            .filter(|(_, it)| it.body.contains(&format!(":answer {comment}-")));
        let read = |(thread, answer): (&Thread, &Comment)| {
            let is_general = !asked_in.resolvable && thread.place.is_none();
            assert!(
                is_general || thread.id == asked_in.id,
                "misplaced answer in:\n{}",
                self.transcript()
            );
            readable(&answer.body)
        };
        answers.map(read).collect()
    }

    /// Returns the replies in the only inline thread, formatted as in the transcript.
    fn replies_in_thread(&self) -> String {
        let transcript = self.transcript();
        let (_, thread) = transcript.rsplit_once("\n=== ").unwrap();
        let replies = thread.splitn(3, "\n--- ").nth(2).unwrap_or_default();
        format!("--- {replies}")
    }

    /// Asserts that a comment has exactly one answer and that it contains `words`. Returns the answer.
    #[track_caller]
    fn expect_answer(&self, comment: u64, words: &str) -> String {
        let mut answers = self.answers_to(comment);
        assert_eq!(
            answers.len(),
            1,
            "expected one answer in:\n{}",
            self.transcript()
        );
        expect_in(&answers[0], words);
        answers.remove(0)
    }

    fn standing(&self) -> Standing {
        let pull = self.pull();
        let ours = pull
            .reviews
            .iter()
            .filter(|review| review.author == self.reviewer());
        // A later approval or change request replaces the previous one. A review that only comments does not.
        let verdict = ours
            .map(|review| review.verdict)
            .rfind(|verdict| *verdict != Verdict::Commented);
        let asks_in_a_note = self.is_on_gitlab()
            && self
                .notes()
                .iter()
                .any(|note| note.body().contains(FIX_MARKER));
        Standing {
            status: self.status().map(|status| match status.state.as_str() {
                "success" => "success",
                "pending" | "running" => "pending",
                _ => "failure",
            }),
            labels: pull
                .labels
                .iter()
                .filter(|label| OUTCOME_LABELS.contains(&label.as_str()))
                .cloned()
                .collect(),
            approved: verdict == Some(Verdict::Approved),
            changes_requested: verdict == Some(Verdict::ChangesRequested) || asks_in_a_note,
        }
    }

    #[track_caller]
    fn expect_standing(&self, standing: Standing) {
        assert_eq!(self.standing(), standing, "\n{}", self.transcript());
    }

    #[track_caller]
    fn expect_approved(&self) {
        self.expect_standing(Standing {
            approved: true,
            ..Standing::of("success", &["ready-for-merge"])
        });
    }

    #[track_caller]
    fn expect_changes_requested(&self) {
        self.expect_standing(Standing {
            changes_requested: true,
            ..Standing::of("failure", &[])
        });
    }

    #[track_caller]
    fn expect_left_to_a_person(&self) {
        self.expect_standing(Standing::of("pending", &["requires-manual-review"]));
    }

    #[track_caller]
    fn expect_incomplete(&self) {
        self.expect_standing(Standing::of("failure", &[]));
        assert_eq!(self.status().unwrap().state, failed_state(self, "error"));
    }

    /// Asserts a green status that says `why`, with no approval and no label.
    #[track_caller]
    fn expect_waved_through(&self, why: &str) {
        self.expect_standing(Standing::of("success", &[]));
        self.expect_status_says(why);
    }

    /// Asserts that there is no approval, no `ready-for-merge` label and no green status.
    #[track_caller]
    fn expect_not_mergeable(&self) {
        let standing = self.standing();
        let labelled = standing
            .labels
            .iter()
            .any(|label| label == "ready-for-merge");
        assert!(
            !standing.approved && !labelled && standing.status != Some("success"),
            "{}",
            self.transcript()
        );
    }

    /// Asserts that there was no model call, and no write except a poll's watermark, since the scenario began or
    /// `reviewed` was last called.
    #[track_caller]
    fn expect_nothing_happened(&self) {
        self.model().expect_no_calls();
        let writes = self.server().writes();
        assert_eq!(
            writes
                .iter()
                .map(Request::line)
                .find(|line| !line.contains("/variables")),
            None
        );
    }

    /// Returns the whole pull request as a person sees it. Values that differ between identical runs are replaced.
    fn transcript(&self) -> String {
        let pull = self.pull();
        let status = self.status().map_or("none".into(), |status| {
            format!("{}: {}", status.state, status.description)
        });
        let mut page = format!(
            "status: {status}\nlabels: {:?}\nclosed: {}\n",
            pull.labels, pull.closed
        );
        for review in &pull.reviews {
            writeln!(
                page,
                "\n=== review by {}: {:?}\n{}",
                review.author,
                review.verdict,
                readable(&review.body)
            )
            .unwrap();
        }
        let mut threads: Vec<_> = pull
            .threads
            .iter()
            .filter(|thread| !thread.system)
            .collect();
        threads.sort_by_key(|thread| thread.at());
        for thread in threads {
            let resolved = if thread.resolved_by.is_some() {
                ", resolved"
            } else {
                ""
            };
            writeln!(
                page,
                "\n=== {}{resolved}",
                thread.at().unwrap_or("comment".into())
            )
            .unwrap();
            for comment in &thread.comments {
                let reactions: String = comment
                    .reactions
                    .iter()
                    .map(|name| format!(" :{name}:"))
                    .collect();
                writeln!(
                    page,
                    "--- {}{reactions}\n{}",
                    comment.author,
                    readable(&comment.body)
                )
                .unwrap();
            }
        }
        let page = page.replace(&self.server().url, "https://forge.example");
        Regex::new(r"(#issuecomment-|#note_|#discussion_r)\d+")
            .unwrap()
            .replace_all(&page, "${1}ID")
            .into_owned()
    }
}

/// Returns the forge's name for the status that GitHub calls `on_github`, which is `failure` or `error`.
fn failed_state(page: &(impl Page + ?Sized), on_github: &'static str) -> &'static str {
    if page.is_on_gitlab() {
        "failed"
    } else {
        on_github
    }
}

impl Page for Scenario {
    fn pull(&self) -> Pull {
        self.world().pulls[&self.number].clone()
    }

    fn status(&self) -> Option<Status> {
        self.status_of(&self.head(), "fs-review")
    }

    fn reviewer(&self) -> &str {
        self.forge.reviewer()
    }

    fn server(&self) -> &Server {
        &self.server
    }

    fn model(&self) -> &Model {
        &self.model
    }

    fn is_on_gitlab(&self) -> bool {
        self.forge == GitLab
    }
}

impl Scenario {
    pub fn status_of(&self, commit: &str, name: &str) -> Option<Status> {
        self.world()
            .latest_statuses(commit)
            .into_iter()
            .find(|status| status.name == name)
            .cloned()
    }

    pub fn reactions_to(&self, comment: u64) -> Vec<String> {
        self.world()
            .find_comment(comment)
            .unwrap()
            .2
            .reactions
            .clone()
    }
}

impl Thread {
    /// Returns the finding id in the thread's first comment.
    #[track_caller]
    pub fn finding_id(&self) -> String {
        first_finding_id(&readable(self.body()))
    }

    #[track_caller]
    pub fn last_reply(&self) -> String {
        assert!(
            self.comments.len() > 1,
            "no reply to:\n{}",
            readable(self.body())
        );
        readable(&self.comments.last().unwrap().body)
    }
}

#[track_caller]
pub fn first_finding_id(text: &str) -> String {
    static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b[0-9a-f]{8}\b").unwrap());
    let id = ID.find(text).expect("the finding shows no id");
    id.as_str().into()
}

impl Standing {
    pub fn of(status: &'static str, labels: &[&str]) -> Self {
        Self {
            status: Some(status),
            labels: labels.iter().map(|label| label.to_string()).collect(),
            ..Self::default()
        }
    }
}

/// Returns the visible text of a comment, without its history.
pub fn readable(body: &str) -> String {
    static HIDDEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)<!--.*?-->\n?").unwrap());
    let current = body.split(HISTORY_MARKER).next().unwrap();
    HIDDEN.replace_all(current, "").trim().to_owned()
}
