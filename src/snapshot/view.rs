//! What the forge shows of a pull request, and which of it is ours.

use std::collections::HashMap;

use itertools::Itertools;

use super::markers;
use crate::{
    findings::Finding,
    forge::{
        self, Account, Comment, CommentKind, Conversation, Dialect, Forge, LabelEvent,
        NativeReview, NativeVerdict, Pull, PullState, REVIEW_LABEL, STATUS_NAME, Status, Thread,
        markers::has_marker,
    },
    render::{self, ParsedSticky},
    store::{self, StateCodec},
};

/// Who we are on a pull request.
#[derive(Clone, Default)]
pub struct BotIdentity {
    /// Keeps this job apart from another on the same pull request.
    pub name: Option<String>,
    /// The login that publishes, where this job's own token is another's.
    pub login: Option<String>,
    /// Signs the state.
    pub key: Option<secrecy::SecretString>,
    /// What the names of fullsend's Apps start with, where a team chose that itself.
    pub fullsend_app_set: Option<String>,
}

impl BotIdentity {
    pub fn status_name(&self) -> String {
        self.name.as_ref().map_or(STATUS_NAME.to_owned(), |name| {
            format!("{STATUS_NAME}/{name}")
        })
    }

    /// Whether this job approves, requests changes, sets outcome labels and closes. A named job does not.
    pub fn votes(&self) -> bool {
        self.name.is_none()
    }
}

#[derive(Clone)]
pub struct ForgeView {
    pub bot: BotIdentity,
    pub project: String,
    pub dialect: Dialect,
    pub pull: Pull,
    pub conversation: Conversation,
    /// Of the head.
    pub statuses: Vec<Status>,
    /// Oldest first. `None` until they are needed.
    pub label_events: Option<Vec<LabelEvent>>,
}

/// The thread of one of our findings.
pub struct OurThread<'a> {
    pub thread: &'a Thread,
    /// The latest copy that the thread holds.
    pub finding: Finding,
    pub resolved_by_us: bool,
    /// Whether our latest reply says that it is closed. `None` if we have not replied.
    pub replied_closed: Option<bool>,
    /// That reply says that a person's argument withdrew it.
    pub replied_rebutted: bool,
}

impl OurThread<'_> {
    /// Whether we have marked the finding as closed. A person's resolving the thread does not count.
    pub fn shows_closed(&self) -> bool {
        self.replied_closed.unwrap_or(self.resolved_by_us)
    }
}

impl ForgeView {
    pub async fn fetch(forge: &dyn Forge, bot: &BotIdentity, pull: Pull) -> forge::Result<Self> {
        let (conversation, statuses) =
            tokio::join!(forge.conversation(&pull), forge.statuses((&pull).into()));
        let statuses = match statuses {
            // A token without this optional permission cannot set a status either.
            Err(forge::ForgeError::Denied(_)) => Vec::new(),
            read => read?,
        };
        let mut view = Self::new(forge, bot, pull, conversation?);
        view.statuses = statuses;
        // The label admits only the commit that it was given to, so its time matters.
        if view.pull.draft && view.has_label(REVIEW_LABEL) {
            view.read_label_events(forge).await?;
        }
        Ok(view)
    }

    /// Reads the label events of an open pull request, unless they have been read.
    pub async fn read_label_events(&mut self, forge: &dyn Forge) -> forge::Result<()> {
        if self.label_events.is_none() && self.pull.state == PullState::Open {
            self.label_events = Some(forge.label_events(&self.pull).await?);
        }
        Ok(())
    }

    /// A view without statuses and label events.
    pub fn new(
        forge: &dyn Forge,
        bot: &BotIdentity,
        pull: Pull,
        conversation: Conversation,
    ) -> Self {
        Self {
            bot: bot.clone(),
            project: forge.project().into(),
            dialect: forge.dialect(),
            pull,
            conversation,
            statuses: Vec::new(),
            label_events: None,
        }
    }

    pub fn codec(&self) -> StateCodec {
        let name = self.bot.name.as_deref().unwrap_or_default();
        StateCodec {
            key: self.bot.key.clone(),
            scope: format!(
                "{}#{}#{name}",
                self.project.to_lowercase(),
                self.pull.number
            ),
            max_comment_bytes: self.dialect.max_comment_bytes,
        }
    }

    pub fn is_us(&self, account: &Account) -> bool {
        self.is_our_login(&account.login)
    }

    fn is_our_login(&self, login: &str) -> bool {
        self.bot
            .login
            .as_ref()
            .unwrap_or(&self.conversation.identity.login)
            .eq_ignore_ascii_case(login)
    }

    /// Whether this is fullsend's review agent: its shared App, the owner's own, or that of the team's App set.
    pub(super) fn is_fullsend(&self, account: &Account) -> bool {
        let owner = self.project.split('/').next();
        let app_sets = [
            Some("fullsend-ai"),
            owner,
            self.bot.fullsend_app_set.as_deref(),
        ];
        app_sets.into_iter().flatten().any(|app_set| {
            let login = format!("{app_set}-review[bot]");
            account.login.eq_ignore_ascii_case(&login)
        })
    }

    /// Whether fullsend's accounts or labels appear on the pull request, or we post as its App.
    pub fn shows_fullsend(&self) -> bool {
        let talk = &self.conversation;
        let mut accounts = [&talk.identity, &self.pull.author]
            .into_iter()
            .chain(talk.comments.iter().map(|comment| &comment.author));
        self.bot.fullsend_app_set.is_some()
            || accounts.any(|it| self.is_fullsend(it) || it.bot && it.login.starts_with("fullsend"))
            || self
                .pull
                .labels
                .iter()
                .any(|label| label.starts_with("fullsend-"))
    }

    /// The login of fullsend's review agent, if its change request still stands and is not ours to withdraw.
    pub fn fullsend_requests_changes(&self) -> Option<&str> {
        let reviews = self.conversation.reviews.iter().rev();
        let latest = reviews
            .filter(|review| review.verdict != NativeVerdict::Comment)
            .unique_by(|review| &review.author.login);
        latest
            .filter(|review| review.verdict == NativeVerdict::RequestChanges && !review.withdrawn)
            .map(|review| &review.author)
            .find(|author| self.bot.votes() && self.is_fullsend(author) && !self.is_us(author))
            .map(|author| author.login.as_str())
    }

    /// Every comment that looks like this job's sticky comment, whoever wrote it.
    pub fn stickies(&self) -> impl Iterator<Item = (&Comment, ParsedSticky)> {
        let comments = self
            .conversation
            .comments
            .iter()
            .filter(|comment| comment.kind == CommentKind::General);
        let marked =
            comments.filter_map(|comment| Some((comment, render::parse_sticky(&comment.body)?)));
        marked.filter(|(_, sticky)| sticky.name == self.bot.name)
    }

    /// The sticky comments that hold our state: those that we wrote, else fullsend's if we have edited it.
    ///
    /// There are several only after jobs have overlapped.
    pub fn our_stickies(&self) -> impl Iterator<Item = (&Comment, ParsedSticky)> {
        let own = self
            .stickies()
            .filter(|(comment, _)| self.is_us(&comment.author))
            .collect_vec();
        let adopted = own.is_empty().then(|| self.fullsends_sticky()).flatten();
        own.into_iter()
            .chain(adopted.filter(|(_, sticky)| sticky.hidden.is_some()))
    }

    /// The comment that we edit: our first sticky comment, else the one that fullsend left.
    pub fn sticky(&self) -> Option<(&Comment, ParsedSticky)> {
        self.our_stickies()
            .next()
            .or_else(|| self.fullsends_sticky())
    }

    fn fullsends_sticky(&self) -> Option<(&Comment, ParsedSticky)> {
        self.stickies()
            .filter(|(comment, _)| self.is_fullsend(&comment.author))
            .last()
    }

    /// Oldest first.
    pub fn our_threads(&self) -> Vec<OurThread<'_>> {
        let threads = self
            .conversation
            .threads
            .iter()
            .filter_map(|thread| self.our_thread(thread));
        threads
            .sorted_by_key(|ours| ours.thread.comments.first().map(|first| first.id))
            .collect()
    }

    fn our_thread<'a>(&self, thread: &'a Thread) -> Option<OurThread<'a>> {
        let (first, replies) = thread.comments.split_first()?;
        if !self.is_us(&first.author)
            || !markers::starts_thread(&first.body, self.bot.name.as_deref())
        {
            return None;
        }
        let ours = || {
            replies
                .iter()
                .rev()
                .filter(|reply| self.is_us(&reply.author))
        };
        let says_closed = |reply: &Comment| {
            [(markers::CLOSED, true), (markers::OPEN, false)]
                .into_iter()
                .find(|(marker, _)| reply.body.starts_with(marker))
        };
        Some(OurThread {
            thread,
            finding: ours()
                .chain([first])
                .find_map(|comment| store::hidden_findings(&comment.body).pop())?,
            resolved_by_us: thread.resolved
                && thread
                    .resolved_by
                    .as_ref()
                    .is_some_and(|by| self.is_our_login(by)),
            replied_rebutted: ours()
                .find(|reply| says_closed(reply).is_some())
                .is_some_and(|reply| reply.body.contains(markers::REBUTTED)),
            replied_closed: ours().find_map(says_closed).map(|(_, closed)| closed),
        })
    }

    /// The copies of findings that our reviews hold.
    pub fn findings_in_reviews(&self) -> Vec<Finding> {
        let marker = markers::review(self.bot.name.as_deref());
        let reviews = self
            .conversation
            .reviews
            .iter()
            .filter_map(|review| Some((&review.author, review.body.as_ref()?)));
        let notes = self
            .conversation
            .comments
            .iter()
            .map(|note| (&note.author, &note.body));
        let ours = reviews.chain(notes).filter(|(author, body)| {
            self.is_us(author) && body.lines().any(|line| line.trim_end() == marker)
        });
        ours.flat_map(|(_, body)| store::hidden_findings(body))
            .collect()
    }

    /// Our approvals and change requests that were not withdrawn, oldest first.
    ///
    /// Other workflows may review under the same login, so the marker must be there too. It is missing only from
    /// GitLab's approvals and from what fullsend left.
    pub fn our_verdicts(&self) -> Vec<&NativeReview> {
        let marker = markers::review(self.bot.name.as_deref());
        let is_ours = |review: &&NativeReview| {
            let needs_no_marker = review.body.is_none()
                || review.commit.is_none()
                || self.is_fullsend(&review.author);
            let is_marked = review
                .body
                .as_ref()
                .is_some_and(|body| body.contains(&marker));
            self.is_us(&review.author) && (is_marked || needs_no_marker && self.bot.votes())
        };
        let verdicts = self
            .conversation
            .reviews
            .iter()
            .filter(|review| review.verdict != NativeVerdict::Comment && !review.withdrawn);
        verdicts.filter(is_ours).collect()
    }

    /// General comments, and those in threads.
    pub fn comments(&self) -> impl Iterator<Item = &Comment> {
        let talk = &self.conversation;
        talk.comments
            .iter()
            .chain(talk.threads.iter().flat_map(|thread| &thread.comments))
    }

    /// Whether our status was set for this pull request, and not for another with the same head.
    pub fn has_own_status(&self) -> bool {
        let url = self.our_status().and_then(|status| status.url.as_deref());
        url.is_some_and(|url| url.split('#').next() == Some(&self.pull.url))
    }

    /// Whether we wrote a comment. With a person's token, only a marker tells our comments from theirs.
    pub(super) fn wrote(&self, comment: &Comment) -> bool {
        self.is_us(&comment.author) && has_marker(&comment.body)
    }

    /// This job's posted answers by their keys, oldest first. A key has several only after jobs have overlapped.
    pub fn answers(&self) -> HashMap<&str, Vec<&Comment>> {
        let name = self.bot.status_name();
        self.comments()
            .filter(|comment| self.is_us(&comment.author))
            .unique_by(|comment| comment.id)
            .sorted_by_key(|comment| comment.id)
            .filter_map(|comment| Some((markers::answer_key(&comment.body, &name)?, comment)))
            .into_group_map()
    }

    /// The sticky comments of our other jobs on this pull request.
    pub(super) fn other_jobs(&self) -> Vec<ParsedSticky> {
        let ours = self
            .conversation
            .comments
            .iter()
            .filter(|comment| self.is_us(&comment.author));
        ours.filter_map(|comment| render::parse_sticky(&comment.body))
            .filter(|sticky| sticky.name != self.bot.name)
            .collect()
    }

    pub fn has_our_comment(&self, marker: &str) -> bool {
        self.conversation
            .comments
            .iter()
            .any(|comment| self.is_us(&comment.author) && comment.body.starts_with(marker))
    }

    /// Whether a later review of ours was dismissed. The forge may then no longer count this one either.
    pub fn is_behind_dismissal(&self, review: &NativeReview) -> bool {
        let mut later = self
            .conversation
            .reviews
            .iter()
            .skip_while(|other| *other != review);
        self.dialect.replaces_verdicts
            && later.any(|other| other.withdrawn && self.is_us(&other.author))
    }

    pub fn our_status(&self) -> Option<&Status> {
        let name = self.bot.status_name();
        self.statuses.iter().find(|status| status.name == name)
    }

    /// Whether our status says that a job has begun to review the head.
    pub fn is_under_review(&self) -> bool {
        self.our_status()
            .is_some_and(|status| status.description.ends_with(render::REVIEWING))
    }
}
