//! The commands and approvals on a pull request, and the roles of the people who gave them.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use itertools::Itertools;

use super::{
    ForgeView,
    command_comment::{self, CommandComment},
};
use crate::{
    config::Settings,
    forge::{Account, Comment, Event, NativeReview, NativeVerdict, Pull, PushTime, Role},
    policy::Request,
    render::answers::Abilities,
    state::{Grant, State},
    trigger::command::Command,
};

/// Each costs a request, and anyone can comment.
const MAX_LOOKUPS: usize = 20;

#[derive(Clone, Default)]
pub struct Commands {
    /// Those that are not dealt with, oldest first.
    pub(super) comments: Vec<CommandComment>,
    /// The approvals of the head by people other than the author.
    pub(super) approvals: Vec<NativeReview>,
    /// By login. Whoever is missing has no role.
    pub roles: HashMap<String, Role>,
    pub(super) pushed: Option<PushTime>,
    /// When the head was pushed, if that is what started this job.
    pub(super) pushed_by_event: Option<DateTime<Utc>>,
    pub(super) retargeted: Option<DateTime<Utc>>,
    /// There is no trusted state, so old commands are being read again.
    pub(super) state_is_lost: bool,
}

impl Commands {
    pub(super) fn gather(
        event: &Event,
        view: &ForgeView,
        state: &State,
        state_is_lost: bool,
    ) -> Self {
        let is_of_head = event.pull.head.as_ref() == Some(&view.pull.head);
        Self {
            comments: command_comment::gather(event, view, state),
            pushed_by_event: event.pushed_at.filter(|_| is_of_head),
            approvals: approvals(view),
            state_is_lost,
            ..Self::default()
        }
    }

    /// The people whose roles are needed: the one who started this job, then the latest.
    pub(super) fn people(&self) -> impl Iterator<Item = &Account> {
        let latest_first = self
            .comments
            .iter()
            .filter(|it| it.is_event)
            .chain(self.comments.iter().rev())
            .filter(|it| it.is_ours_to_answer || it.commands.iter().any(Command::is_decision));
        let commenters = latest_first
            .map(|it| &it.comment.author)
            .unique()
            .take(MAX_LOOKUPS);
        commenters.chain(
            self.approvals
                .iter()
                .map(|approval| &approval.author)
                .unique()
                .take(MAX_LOOKUPS),
        )
    }

    pub fn role(&self, account: &Account) -> Role {
        self.roles.get(&account.login).copied().unwrap_or_default()
    }

    /// What a person may do on this pull request.
    pub(super) fn abilities(
        &self,
        person: &Account,
        pull: &Pull,
        settings: &Settings,
    ) -> Abilities {
        let role = self.role(person);
        Abilities {
            role,
            is_teammate: role >= Role::Write
                && (settings.author_may_clear || !person.is(&pull.author)),
            replies: settings.allows_replies(),
        }
    }

    /// Whether a comment holds decisions, and none that its author may make.
    pub fn lacks_permission(&self, comment: &Comment) -> bool {
        let is_it = |it: &CommandComment| it.comment.id == comment.id;
        let mut decisions = self.all().filter(|(_, command)| command.is_decision());
        decisions.any(|(it, _)| is_it(it)) && !self.decisions().any(|(it, _)| is_it(it))
    }

    fn all(&self) -> impl Iterator<Item = (&CommandComment, &Command)> {
        self.comments
            .iter()
            .flat_map(|it| it.commands.iter().map(move |command| (it, command)))
    }

    /// The commands whose authors have the permission for them.
    pub(super) fn permitted(&self) -> impl Iterator<Item = (&CommandComment, &Command)> {
        self.all()
            .filter(|(it, command)| self.role(&it.comment.author) >= command.role())
    }

    /// The permitted commands that change the verdict or ask for a review.
    pub(super) fn decisions(&self) -> impl Iterator<Item = (&CommandComment, &Command)> {
        self.permitted()
            .filter(|(_, command)| command.is_decision())
    }

    /// The comments whose commands this job obeys or refuses, apart from old ones that it only reads again.
    pub fn to_answer(&self) -> impl Iterator<Item = &Comment> {
        let answered = self.permitted().filter(|(it, command)| match command {
            Command::Review | Command::Ask => it.is_ours_to_answer,
            _ => command.is_decision() && (it.is_ours_to_answer || !self.state_is_lost),
        });
        answered
            .map(|(it, _)| &it.comment)
            .dedup_by(|one, next| one.id == next.id)
    }

    /// Whether this job has a command to obey that changes the verdict or asks for a review.
    pub fn has_decision(&self) -> bool {
        self.decisions().any(|(it, _)| it.is_ours_to_answer)
    }

    /// Whether this job has a command to obey or a reply to answer.
    pub fn has_work(&self) -> bool {
        self.to_answer().next().is_some() || self.asking().next().is_some()
    }

    /// The comments whose questions this job answers.
    pub(super) fn asking(&self) -> impl Iterator<Item = &CommandComment> {
        self.permitted()
            .filter(|(it, command)| it.is_ours_to_answer && command.is_question())
            .map(|(it, _)| it)
            .dedup_by(|one, next| one.comment.id == next.comment.id)
    }

    /// Whether the head was pushed before the comment was written. `None` if that cannot be determined.
    pub(super) fn is_about_head(&self, it: &CommandComment) -> Option<bool> {
        let created = it.comment.created;
        match self.pushed {
            Some(pushed) if created < pushed.at => Some(false),
            _ if it.is_event => Some(true),
            // GitHub's times are whole seconds. With the state lost, a tie may be a command for the commit before.
            Some(pushed) if created == pushed.at && self.state_is_lost => None,
            Some(PushTime { exact: true, .. }) => Some(true),
            _ => it.is_ours_to_answer.then_some(true),
        }
    }

    pub(super) fn review_requests(&self) -> impl Iterator<Item = &CommandComment> {
        let requests = self.permitted().filter(|(it, command)| {
            **command == Command::Review && self.is_about_head(it) == Some(true)
        });
        requests.map(|(it, _)| it)
    }

    /// The comments that ask any job to review the head.
    pub fn all_requests(&self) -> impl Iterator<Item = &Comment> {
        self.review_requests().map(|it| &it.comment)
    }

    pub fn allow_review(&self) -> bool {
        self.all_requests().next().is_some()
    }

    /// The comments that ask this job to review the head.
    fn requesting_comments(&self) -> impl Iterator<Item = &Comment> {
        self.review_requests()
            .filter(|it| it.is_ours_to_answer)
            .map(|it| &it.comment)
    }

    /// The request for a review that this job has not answered yet.
    pub fn request(&self, state: &State) -> Option<Request> {
        let request = |comment: &Comment| {
            if self.role(&comment.author) >= Role::Write {
                Request::ByWriter
            } else {
                Request::ByTriager
            }
        };
        self.requesting_comments()
            .filter(|comment| !state.handled.contains(&comment.id))
            .map(request)
            .max()
    }

    /// The new budget that comes with that request.
    pub fn grant(&self, state: &State) -> Option<Grant> {
        self.requesting_comments()
            .filter(|comment| !state.handled.contains(&comment.id))
            .map(|comment| Grant {
                at: comment.created,
                comment: comment.id,
            })
            .max()
    }
}

/// The latest verdicts of people other than the author, where they approve the head.
fn approvals(view: &ForgeView) -> Vec<NativeReview> {
    let verdicts = view
        .conversation
        .reviews
        .iter()
        .rev()
        .filter(|review| review.verdict != NativeVerdict::Comment);
    (verdicts.unique_by(|review| &review.author.login))
        .filter(|review| review.verdict == NativeVerdict::Approve && !review.withdrawn)
        .filter(|review| review.commit.as_ref() == Some(&view.pull.head))
        .filter(|NativeReview { author, .. }| {
            !author.bot && !author.is(&view.pull.author) && !view.is_us(author)
        })
        .cloned()
        .collect()
}
