//! The data that the forge shows for a pull request, and which comments, reviews and statuses in it are ours.

use std::collections::HashMap;

use itertools::Itertools;

use super::markers;
use crate::{
    findings::Finding,
    forge::{
        self, Account, Comment, Conversation, Dialect, Forge, LabelEvent, NativeReview,
        NativeVerdict, Pull, PullState, REVIEW_LABEL, STATUS_NAME, Status, markers::has_marker,
    },
    render,
    store::{self, StateCodec},
};

/// The identity under which a job reads and posts.
#[derive(Clone, Default)]
pub struct BotIdentity {
    /// The job's name, which separates it from other jobs on the same pull request.
    pub name: Option<String>,
    /// The login that publishes reviews, if this job's token belongs to another account.
    pub login: Option<String>,
    /// The key that signs the state.
    pub key: Option<secrecy::SecretString>,
    /// The prefix of the names of fullsend's Apps, if a team chose its own.
    pub fullsend_app_set: Option<String>,
}

impl BotIdentity {
    /// Returns the name of this job's commit status.
    pub fn status_name(&self) -> String {
        self.name.as_ref().map_or(STATUS_NAME.to_owned(), |name| {
            format!("{STATUS_NAME}/{name}")
        })
    }

    /// Returns whether this job approves, requests changes, sets outcome labels and closes. A named job does not.
    pub fn votes(&self) -> bool {
        self.name.is_none()
    }
}

/// A pull request with its comments, reviews and statuses, as the forge showed it at one reading.
#[derive(Clone)]
pub struct ForgeView {
    pub bot: BotIdentity,
    pub project: String,
    pub dialect: Dialect,
    pub pull: Pull,
    pub conversation: Conversation,
    /// The commit statuses of the head.
    pub statuses: Vec<Status>,
    /// The label events, oldest first. They are read only when needed, and are `None` until then.
    pub label_events: Option<Vec<LabelEvent>>,
}

impl ForgeView {
    /// Reads the comments, reviews and statuses of a pull request.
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
        // The label allows a review only of the commit that it was added for, so we need to know when it was added.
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

    /// Creates a view without statuses and label events.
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

    /// Returns the codec that encodes and signs the state for this pull request and job name.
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

    pub(super) fn is_our_login(&self, login: &str) -> bool {
        self.bot
            .login
            .as_ref()
            .unwrap_or(&self.conversation.identity.login)
            .eq_ignore_ascii_case(login)
    }

    /// Returns whether this is fullsend's review agent: its shared App, the owner's own, or that of the team's App set.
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

    /// Returns whether fullsend's accounts or labels appear on the pull request, or we post as its App.
    pub fn shows_fullsend(&self) -> bool {
        let conversation = &self.conversation;
        let mut accounts = [&conversation.identity, &self.pull.author]
            .into_iter()
            .chain(conversation.comments.iter().map(|comment| &comment.author));
        self.bot.fullsend_app_set.is_some()
            || accounts.any(|it| self.is_fullsend(it) || it.bot && it.login.starts_with("fullsend"))
            || self
                .pull
                .labels
                .iter()
                .any(|label| label.starts_with("fullsend-"))
    }

    /// Returns the login of fullsend's review agent, if it has an active change request that we cannot withdraw.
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

    /// Returns the hidden copies of findings in the bodies of our reviews.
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

    /// Returns our approvals and change requests that were not withdrawn, oldest first.
    ///
    /// Other workflows may review under the same login, so a review must also have our marker. Only GitLab's approvals
    /// and the reviews that fullsend left need none.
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

    /// Returns the general comments, followed by those in threads.
    pub fn comments(&self) -> impl Iterator<Item = &Comment> {
        let conversation = &self.conversation;
        conversation.comments.iter().chain(
            conversation
                .threads
                .iter()
                .flat_map(|thread| &thread.comments),
        )
    }

    /// Returns whether our status was set for this pull request, and not for another with the same head.
    pub fn has_own_status(&self) -> bool {
        let url = self.our_status().and_then(|status| status.url.as_deref());
        url.is_some_and(|url| url.split('#').next() == Some(&self.pull.url))
    }

    /// Returns whether we wrote a comment. If we use a person's token, only a marker separates our comments from
    /// theirs.
    pub(super) fn wrote(&self, comment: &Comment) -> bool {
        self.is_us(&comment.author) && has_marker(&comment.body)
    }

    /// Returns this job's posted answers by their keys, oldest first. A key has several only after jobs have
    /// overlapped.
    pub fn answers(&self) -> HashMap<&str, Vec<&Comment>> {
        let name = self.bot.status_name();
        self.comments()
            .filter(|comment| self.is_us(&comment.author))
            .unique_by(|comment| comment.id)
            .sorted_by_key(|comment| comment.id)
            .filter_map(|comment| Some((markers::answer_key(&comment.body, &name)?, comment)))
            .into_group_map()
    }

    /// Returns whether we posted a general comment that starts with `marker`.
    pub fn has_our_comment(&self, marker: &str) -> bool {
        self.conversation
            .comments
            .iter()
            .any(|comment| self.is_us(&comment.author) && comment.body.starts_with(marker))
    }

    /// Returns whether a later review of ours was dismissed. The forge may then not count this one either.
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

    /// Returns whether our status says that a job is reviewing the head.
    pub fn is_under_review(&self) -> bool {
        self.our_status()
            .is_some_and(|status| render::is_reviewing(&status.description))
    }
}
