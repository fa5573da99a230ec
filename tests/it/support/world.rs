//! The state of a fake forge. The GitHub and GitLab APIs both read and write it.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use serde_json::Value;

pub use super::github::first_workflows_permissions;
use super::{Edits, FileDiff, Origin, git};

pub const PROJECT: &str = "acme/shop";
pub const TOKEN: &str = "token-of-the-reviewer";
pub const READ_ONLY_TOKEN: &str = "token-that-only-reads";

/// The default author of a pull request, who has write permission.
pub const AUTHOR: &str = "author";
pub const MAINTAINER: &str = "maintainer";
pub const TRIAGER: &str = "triager";
pub const READER: &str = "reader";
pub const OUTSIDER: &str = "outsider";
/// GitHub's coding agent, which REST and events call `Copilot`.
pub const COPILOT: &str = "copilot-swe-agent[bot]";
/// A deleted account, which GitHub reports as null.
pub const DELETED: &str = "ghost";

pub type Time = DateTime<Utc>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForgeKind {
    GitHub,
    GitLab,
}

impl ForgeKind {
    /// Returns the account that the tokens belong to.
    pub fn reviewer(self) -> &'static str {
        self.pick("github-actions[bot]", "project_42_bot_1a2b")
    }

    /// Returns the account of an unrelated bot.
    pub fn bot(self) -> &'static str {
        self.pick("renovate[bot]", "project_42_bot_3c4d")
    }

    pub fn pick<T>(self, on_github: T, on_gitlab: T) -> T {
        if self == Self::GitHub {
            on_github
        } else {
            on_gitlab
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    None,
    Read,
    Triage,
    Write,
    Maintain,
}

#[derive(Clone, Debug)]
pub struct Comment {
    pub id: u64,
    pub author: String,
    pub body: String,
    pub created: Time,
    pub updated: Time,
    pub reactions: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Place {
    pub path: String,
    pub old_path: String,
    pub start_line: Option<u64>,
    pub line: Option<u64>,
    pub old_line: Option<u64>,
    pub commit: String,
}

/// A thread of comments. Every comment is in one: a general comment starts a thread with no place.
#[derive(Clone, Debug)]
pub struct Thread {
    pub id: u64,
    pub place: Option<Place>,
    pub comments: Vec<Comment>,
    /// Whether it can be resolved. A plain note on GitLab cannot be, until someone replies.
    pub resolvable: bool,
    /// Whether it is one of GitLab's system notes.
    pub system: bool,
    pub resolved_by: Option<String>,
}

impl Thread {
    pub fn body(&self) -> &str {
        &self.comments[0].body
    }

    /// Returns `path:line`, or `None` for a general comment.
    pub fn at(&self) -> Option<String> {
        self.place.as_ref().map(|place| {
            format!(
                "{}:{}",
                place.path,
                place.line.or(place.old_line).unwrap_or(0)
            )
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Approved,
    ChangesRequested,
    Commented,
    Dismissed,
}

/// A native review. On GitLab it is always an approval.
#[derive(Clone, Debug)]
pub struct Review {
    pub id: u64,
    pub author: String,
    pub verdict: Verdict,
    pub commit: String,
    pub body: String,
    pub created: Time,
}

/// One push. GitLab calls it a diff version.
#[derive(Clone, Debug)]
pub struct Version {
    pub id: u64,
    pub head: String,
    pub target_tip: String,
    pub created: Time,
}

#[derive(Clone, Debug)]
pub struct LabelEvent {
    pub id: u64,
    pub by: String,
    pub label: String,
    pub added: bool,
    pub created: Time,
}

#[derive(Clone, Debug, Default)]
pub struct Pull {
    pub number: u64,
    pub title: String,
    pub description: String,
    pub author: String,
    pub target: String,
    /// The source branch, if the test needs a particular name.
    pub source: Option<String>,
    pub draft: bool,
    pub closed: bool,
    pub merged: bool,
    pub fork: bool,
    /// The edits of all its commits, which a rebase applies again.
    pub edits: Edits,
    /// The pushes, oldest first. There is at least one once the pull request is opened.
    pub versions: Vec<Version>,
    /// When the target last changed.
    pub retargeted: Option<Time>,
    pub labels: BTreeSet<String>,
    pub label_events: Vec<LabelEvent>,
    pub threads: Vec<Thread>,
    pub reviews: Vec<Review>,
    pub created: Time,
    pub updated: Time,
}

impl Pull {
    pub fn version(&self) -> &Version {
        self.versions.last().unwrap()
    }

    pub fn head(&self) -> &str {
        &self.version().head
    }

    pub fn branch(&self) -> String {
        let usual = || format!("change-{}", self.number);
        self.source.clone().unwrap_or_else(usual)
    }

    pub fn comments(&self) -> impl Iterator<Item = (&Thread, &Comment)> {
        self.threads
            .iter()
            .flat_map(|thread| thread.comments.iter().map(move |comment| (thread, comment)))
    }
}

#[derive(Clone, Debug)]
pub struct Status {
    pub id: u64,
    pub commit: String,
    pub name: String,
    /// The state, with the forge's own name for it.
    pub state: String,
    pub description: String,
    pub url: Value,
    pub pipeline: Option<u64>,
    pub created: Time,
}

/// A check run on GitHub and a job on GitLab.
#[derive(Clone, Debug)]
pub struct Check {
    pub id: u64,
    pub commit: String,
    pub name: String,
    /// Whether it passed, or `None` while it runs.
    pub passed: Option<bool>,
}

/// What the forge lets the reviewer's token do.
#[derive(Clone, Debug)]
pub struct Permits {
    /// GitHub's setting "Allow GitHub Actions to create and approve pull requests".
    pub approve: bool,
    /// Whether it may resolve threads. On GitHub this needs `contents: write`.
    pub resolve: bool,
    /// False under GitHub's setting "Restrict who can dismiss pull request reviews".
    pub dismiss: bool,
    /// A GitHub workflow's `permissions`, for the REST API.
    pub scopes: Value,
}

#[derive(Clone)]
pub struct Saved(BTreeMap<u64, Pull>, Vec<Status>, BTreeSet<String>);

pub struct World {
    pub forge: ForgeKind,
    /// Where the forge's web pages are, with any prefix.
    pub url: String,
    pub project: String,
    pub origin: Origin,
    pub pulls: BTreeMap<u64, Pull>,
    /// The title and the body of each issue.
    pub issues: BTreeMap<u64, (String, String)>,
    /// When each closed issue was closed.
    pub closed_issues: BTreeMap<u64, Time>,
    pub roles: BTreeMap<String, Role>,
    pub labels: BTreeSet<String>,
    pub protected_branches: Vec<String>,
    pub statuses: Vec<Status>,
    pub checks: Vec<Check>,
    /// GitLab's CI/CD variables.
    pub variables: BTreeMap<String, String>,
    pub branch_rules: super::github::rules::BranchRules,
    pub gitlab: super::gitlab::State,
    pub permits: Permits,
    /// The account that the forge reports for the token.
    pub token_owner: &'static str,
    pub public: bool,
    pub self_hosted: bool,
    /// The things that fs-review did and must never do, such as running a quick action. Any entry fails the test.
    pub violations: Vec<String>,
    /// The requests for which a GitHub job's token lacked the permission.
    pub forbidden: Vec<String>,
    last_id: u64,
    clock: Time,
}

impl World {
    pub fn new(forge: ForgeKind) -> Self {
        let roles = [
            (AUTHOR, Role::Write),
            (MAINTAINER, Role::Maintain),
            (TRIAGER, Role::Triage),
            (READER, Role::Read),
            (OUTSIDER, Role::None),
            (forge.reviewer(), forge.pick(Role::None, Role::Write)),
            (forge.bot(), forge.pick(Role::None, Role::Write)),
        ];
        Self {
            forge,
            url: String::new(),
            project: PROJECT.into(),
            origin: Origin::new(),
            pulls: BTreeMap::new(),
            issues: BTreeMap::new(),
            closed_issues: BTreeMap::new(),
            roles: roles
                .into_iter()
                .map(|(login, role)| (login.to_owned(), role))
                .collect(),
            labels: BTreeSet::new(),
            protected_branches: vec!["main".into()],
            statuses: Vec::new(),
            checks: Vec::new(),
            variables: BTreeMap::new(),
            branch_rules: Default::default(),
            gitlab: Default::default(),
            permits: Permits {
                approve: true,
                resolve: true,
                dismiss: true,
                scopes: first_workflows_permissions(),
            },
            token_owner: forge.reviewer(),
            public: false,
            self_hosted: false,
            violations: Vec::new(),
            forbidden: Vec::new(),
            last_id: 1000,
            clock: Time::default(),
        }
    }

    pub fn save(&self) -> Saved {
        Saved(
            self.pulls.clone(),
            self.statuses.clone(),
            self.labels.clone(),
        )
    }

    /// Undoes what jobs have written since `save`.
    pub fn restore(&mut self, saved: &Saved) {
        Saved(self.pulls, self.statuses, self.labels) = saved.clone();
    }

    pub fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Returns the current time, but at least one second after the last call, because GitHub's times are whole seconds.
    pub fn now(&mut self) -> Time {
        self.clock = Utc::now()
            .trunc_subsecs(0)
            .max(self.clock + TimeDelta::seconds(1));
        self.clock
    }

    pub fn role(&self, login: &str) -> Role {
        self.roles.get(login).copied().unwrap_or(Role::None)
    }

    /// Returns the pull requests that have been opened, newest first.
    pub fn listed_pulls(&self, by_update: bool) -> Vec<&Pull> {
        let mut pulls: Vec<_> = self
            .pulls
            .values()
            .filter(|pull| !pull.versions.is_empty())
            .collect();
        pulls.sort_by_key(|pull| {
            std::cmp::Reverse(if by_update {
                pull.updated
            } else {
                pull.created
            })
        });
        pulls
    }

    /// Marks a pull request as just updated, and returns it.
    pub fn touch(&mut self, number: u64) -> &mut Pull {
        let now = self.now();
        let pull = self.pulls.get_mut(&number).unwrap();
        pull.updated = now;
        pull
    }

    pub fn pull_ref(&self, number: u64, kind: &str) -> String {
        format!(
            "refs/{}/{number}/{kind}",
            self.forge.pick("pull", "merge-requests")
        )
    }

    /// Creates a commit on `parent` and makes it the head. A fork's branch is not created in this repository.
    pub fn push(&mut self, number: u64, parent: &str, message: &str, edits: &Edits) {
        let head = self
            .origin
            .commit(&self.pull_ref(number, "head"), &[parent], message, edits);
        self.touch(number).edits.extend(edits.clone());
        self.set_head(number, head);
    }

    /// Makes an existing commit the head.
    pub fn set_head(&mut self, number: u64, head: String) {
        self.origin.set_ref(&self.pull_ref(number, "head"), &head);
        let pull = &self.pulls[&number];
        if let Some(branch) = (!pull.fork).then(|| pull.branch()) {
            self.origin.set_ref(&format!("refs/heads/{branch}"), &head);
        }
        self.add_version(number, head);
    }

    pub fn add_version(&mut self, number: u64, head: String) {
        let target_tip = self.origin.tip(&self.pulls[&number].target).unwrap();
        let version = Version {
            id: self.new_id(),
            head,
            target_tip,
            created: self.now(),
        };
        self.touch(number).versions.push(version);
    }

    pub fn merge_base(&self, version: &Version) -> String {
        git(
            self.origin.path(),
            &["merge-base", &version.target_tip, &version.head],
        )
    }

    pub fn diff(&self, version: &Version, path: &str) -> Option<FileDiff> {
        self.origin
            .diff(&self.merge_base(version), &version.head, path)
    }

    fn new_comment(&mut self, author: &str, body: &str) -> Comment {
        let id = self.new_id();
        let now = self.now();
        Comment {
            id,
            author: author.into(),
            body: body.into(),
            created: now,
            updated: now,
            reactions: Vec::new(),
        }
    }

    pub fn start_thread(
        &mut self,
        number: u64,
        author: &str,
        body: &str,
        place: Option<Place>,
    ) -> &mut Thread {
        let comment = self.new_comment(author, body);
        let resolvable = place.is_some();
        let thread = Thread {
            id: comment.id,
            place,
            comments: vec![comment],
            resolvable,
            system: false,
            resolved_by: None,
        };
        self.touch(number).threads.push_mut(thread)
    }

    /// Adds a system note on GitLab, which records most events that way.
    pub fn system_note(&mut self, number: u64, by: &str, body: &str) {
        if self.forge == ForgeKind::GitLab {
            self.start_thread(number, by, body, None).system = true;
        }
    }

    pub fn thread_mut(&mut self, id: u64) -> Option<&mut Thread> {
        self.pulls
            .values_mut()
            .flat_map(|pull| &mut pull.threads)
            .find(|thread| thread.id == id)
    }

    /// Returns a comment with its pull request's number and its thread.
    pub fn find_comment(&self, id: u64) -> Option<(u64, &Thread, &Comment)> {
        self.pulls.values().find_map(|pull| {
            pull.comments()
                .find(|(_, comment)| comment.id == id)
                .map(|(thread, comment)| (pull.number, thread, comment))
        })
    }

    pub fn comment_mut(&mut self, id: u64) -> Option<&mut Comment> {
        let thread = self.find_comment(id)?.1.id;
        self.thread_mut(thread)?
            .comments
            .iter_mut()
            .find(|comment| comment.id == id)
    }

    pub fn edit_comment(&mut self, id: u64, body: &str) {
        let now = self.touch(self.find_comment(id).unwrap().0).updated;
        let comment = self.comment_mut(id).unwrap();
        comment.body = body.into();
        comment.updated = now;
    }

    /// Deletes a comment, and its thread if that becomes empty.
    pub fn delete_comment(&mut self, id: u64) {
        for pull in self.pulls.values_mut() {
            pull.threads
                .iter_mut()
                .for_each(|thread| thread.comments.retain(|comment| comment.id != id));
            pull.threads.retain(|thread| !thread.comments.is_empty());
        }
    }

    /// Adds a reply to a thread, and returns the new comment's id.
    pub fn reply(&mut self, number: u64, thread: u64, author: &str, body: &str) -> u64 {
        let comment = self.new_comment(author, body);
        let thread = self
            .touch(number)
            .threads
            .iter_mut()
            .find(|other| other.id == thread)
            .unwrap();
        thread.resolvable = true;
        thread.comments.push_mut(comment).id
    }

    pub fn add_review(
        &mut self,
        number: u64,
        author: &str,
        verdict: Verdict,
        commit: &str,
        body: &str,
    ) -> Review {
        self.system_note(number, author, "approved this merge request");
        let id = self.new_id();
        let created = self.now();
        let review = Review {
            id,
            author: author.into(),
            verdict,
            commit: commit.into(),
            body: body.into(),
            created,
        };
        self.touch(number).reviews.push_mut(review).clone()
    }

    /// Revokes `author`'s approval. Returns whether there was one.
    pub fn unapprove(&mut self, number: u64, author: &str) -> bool {
        let theirs =
            |review: &Review| review.author == author && review.verdict == Verdict::Approved;
        let Some(index) = self.pulls[&number].reviews.iter().rposition(theirs) else {
            return false;
        };
        self.touch(number).reviews[index].verdict = Verdict::Dismissed;
        self.system_note(number, author, "unapproved this merge request");
        true
    }

    /// Adds or removes a label, and returns whether anything changed. Like both forges, it creates a label that the
    /// repository lacks.
    pub fn set_label(&mut self, number: u64, by: &str, label: &str, added: bool) -> bool {
        if self.pulls[&number].labels.contains(label) == added {
            return false;
        }
        self.labels.insert(label.into());
        // On GitLab, a scoped label replaces the others of its scope.
        let scope = |name: &str| name.rsplit_once("::").map(|(scope, _)| scope.to_owned());
        if added && self.forge == ForgeKind::GitLab && scope(label).is_some() {
            for other in self.pulls[&number].labels.clone() {
                if scope(&other) == scope(label) {
                    self.set_label(number, by, &other, false);
                }
            }
        }
        let event = LabelEvent {
            id: self.new_id(),
            by: by.into(),
            label: label.into(),
            added,
            created: self.now(),
        };
        let pull = self.touch(number);
        pull.label_events.push(event);
        if added {
            pull.labels.insert(label.into())
        } else {
            pull.labels.remove(label)
        }
    }

    pub fn close_issue(&mut self, number: u64) {
        let now = self.now();
        self.closed_issues.insert(number, now);
    }

    pub fn open_issues(&self) -> impl Iterator<Item = u64> {
        let numbers = self.issues.keys().copied();
        numbers.filter(|number| !self.closed_issues.contains_key(number))
    }

    /// Returns a commit's newest status of each name, newest first.
    pub fn latest_statuses(&self, commit: &str) -> Vec<&Status> {
        let mut names = BTreeSet::new();
        self.statuses
            .iter()
            .rev()
            .filter(|status| status.commit == commit && names.insert(&status.name))
            .collect()
    }
}

pub fn user_id(login: &str) -> u64 {
    login
        .bytes()
        .fold(7, |id, byte| (id * 31 + u64::from(byte)) % 1_000_003)
}

/// Reads a number from JSON, or from the digits in a form field.
pub fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
