//! Finds the sticky comments on a pull request, and decides which of them may hold our state.

use itertools::Itertools;

use super::ForgeView;
use crate::{
    forge::{Comment, CommentKind},
    render::{self, ParsedSticky},
};

impl ForgeView {
    /// Returns every comment that looks like this job's sticky comment, by any author.
    pub fn stickies(&self) -> impl Iterator<Item = (&Comment, ParsedSticky)> {
        let comments = self.conversation.comments.iter();
        comments
            .filter(|comment| comment.kind == CommentKind::General)
            .filter_map(|comment| Some((comment, render::parse_sticky(&comment.body)?)))
            .filter(|(_, sticky)| sticky.name == self.bot.name)
    }

    /// Returns the sticky comments that hold our state: those that we wrote, or else fullsend's if we took it over.
    ///
    /// There are several only after jobs have overlapped.
    pub fn our_stickies(&self) -> impl Iterator<Item = (&Comment, ParsedSticky)> {
        let own = self
            .stickies()
            .filter(|(comment, _)| self.is_us(&comment.author))
            .collect_vec();
        let adopted = own.is_empty().then(|| self.adoptable_sticky()).flatten();
        own.into_iter()
            .chain(adopted.filter(|(_, sticky)| sticky.hidden.is_some()))
    }

    /// Returns the comment that we edit: our first sticky comment, or else fullsend's if we may take it over.
    pub fn sticky(&self) -> Option<(&Comment, ParsedSticky)> {
        self.our_stickies()
            .next()
            .or_else(|| self.adoptable_sticky())
    }

    /// Returns the comment that shows the previous review, which is ours or fullsend's. Do not read state from it.
    pub fn previous_sticky(&self) -> Option<(&Comment, ParsedSticky)> {
        self.sticky().or_else(|| self.fullsends_sticky())
    }

    /// Returns fullsend's comment if we may take it over and keep our state in it. That needs a signing key.
    ///
    /// A model writes that comment after reading the pull request, so the author may be able to get any line into it.
    /// Only a signature distinguishes a state that we added from one that the author forged.
    fn adoptable_sticky(&self) -> Option<(&Comment, ParsedSticky)> {
        self.bot.key.as_ref().and_then(|_| self.fullsends_sticky())
    }

    fn fullsends_sticky(&self) -> Option<(&Comment, ParsedSticky)> {
        self.stickies()
            .filter(|(comment, _)| self.is_fullsend(&comment.author))
            .last()
    }

    /// Returns the sticky comments of our jobs with other names on this pull request.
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
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        forge::{Account, Conversation, Dialect, Pull, PullState},
        snapshot::BotIdentity,
        state::State,
        store::Untrusted,
    };

    const FULLSEND: &str = "fullsend-ai-review[bot]";

    fn bot(login: &str) -> Account {
        Account {
            login: login.into(),
            id: None,
            bot: true,
        }
    }

    fn empty_view(key: Option<&str>) -> ForgeView {
        ForgeView {
            bot: BotIdentity {
                key: key.map(Into::into),
                ..BotIdentity::default()
            },
            project: "acme/shop".into(),
            dialect: Dialect::GITHUB,
            pull: Pull {
                number: 7,
                url: String::new(),
                title: String::new(),
                description: String::new(),
                author: Account::default(),
                state: PullState::Open,
                draft: false,
                fork: false,
                labels: Vec::new(),
                head: "a".repeat(40).parse().unwrap(),
                target: "main".into(),
                source: "feature".into(),
                base: None,
                default_branch: "main".into(),
                public: true,
                created: Default::default(),
                updated: Default::default(),
            },
            conversation: Conversation {
                identity: bot("github-actions[bot]"),
                ..Conversation::default()
            },
            statuses: Vec::new(),
            label_events: None,
        }
    }

    /// Returns the view of a job with `key`, in which fullsend's comment holds a state that `signed_with` signed.
    fn with_state_in_fullsends_comment(key: Option<&str>, signed_with: Option<&str>) -> ForgeView {
        let state = empty_view(signed_with).codec().encode(&State::default());
        let mut view = empty_view(key);
        view.conversation.comments.push(Comment {
            author: bot(FULLSEND),
            body: format!("<!-- fullsend:review-agent -->\n## Review\n\n{state}"),
            ..Comment::default()
        });
        view
    }

    #[test]
    fn without_a_key_fullsends_comment_is_neither_trusted_nor_edited() {
        let view = with_state_in_fullsends_comment(None, None);
        assert_eq!(
            view.stored_state(),
            Err(Untrusted::Foreign(FULLSEND.into()))
        );
        assert!(view.sticky().is_none());
        assert!(view.previous_sticky().is_some());
    }

    #[test]
    fn with_a_key_only_a_signed_state_in_fullsends_comment_is_trusted() {
        let stored =
            |signed_with| with_state_in_fullsends_comment(Some("key"), signed_with).stored_state();
        assert_eq!(stored(None), Err(Untrusted::BadSignature));
        assert_eq!(stored(Some("key")), Ok(Some(State::default())));
    }
}
