//! The commands and approvals on a pull request, and the roles of the people who gave them.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use itertools::Itertools;

use super::{
    ForgeView,
    command_comment::{self, CommandComment},
};
use crate::{
    command::Command,
    config::Settings,
    forge::{Account, Comment, Event, NativeReview, NativeVerdict, Pull, PushTime, Role},
    policy::Request,
    render::answers::Abilities,
    state::{Grant, State},
};

/// The limit on role lookups for commenters, and again for approvers. Each costs a request, and anyone can comment.
const MAX_LOOKUPS: usize = 20;

/// The unhandled commands and the approvals on a pull request.
#[derive(Clone, Default)]
pub struct Commands {
    /// The comments with unhandled commands, oldest first.
    pub(super) comments: Vec<CommandComment>,
    /// The approvals of the head by people other than the author.
    pub(super) approvals: Vec<NativeReview>,
    /// People's roles, by login. A person who is not listed has no role.
    pub roles: HashMap<String, Role>,
    /// The time at which the head was pushed, according to the forge. It is looked up only if a decision needs it.
    pub(super) pushed: Option<PushTime>,
    /// The time at which the head was pushed, if that push started this job.
    pub(super) pushed_by_event: Option<DateTime<Utc>>,
    /// The time at which the target branch was last changed. It is looked up only if a decision needs it.
    pub(super) retargeted: Option<DateTime<Utc>>,
    /// Whether there is no trusted state, so that old commands are being read again.
    pub(super) state_is_lost: bool,
}

impl Commands {
    /// Collects the commands and approvals. The roles and times are added by `PullSnapshot::look_up_people`.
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

    /// Returns the people whose roles are needed: the one who started this job, the latest commenters, the approvers.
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

    /// Returns what a person may do on this pull request.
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

    /// Returns whether a comment has decisions, and its author lacks the permission for all of them.
    pub fn lacks_permission(&self, comment: &Comment) -> bool {
        let is_same_comment = |it: &CommandComment| it.comment.id == comment.id;
        let mut decisions = self.all().filter(|(_, command)| command.is_decision());
        decisions.any(|(it, _)| is_same_comment(it))
            && !self.decisions().any(|(it, _)| is_same_comment(it))
    }

    fn all(&self) -> impl Iterator<Item = (&CommandComment, &Command)> {
        self.comments
            .iter()
            .flat_map(|it| it.commands.iter().map(move |command| (it, command)))
    }

    /// Returns the commands whose authors have the permission for them.
    pub(super) fn permitted(&self) -> impl Iterator<Item = (&CommandComment, &Command)> {
        self.all()
            .filter(|(it, command)| self.role(&it.comment.author) >= command.role())
    }

    /// Returns the permitted commands that change the verdict or ask for a review.
    pub(super) fn decisions(&self) -> impl Iterator<Item = (&CommandComment, &Command)> {
        self.permitted()
            .filter(|(_, command)| command.is_decision())
    }

    /// Returns the comments whose commands this job applies or refuses.
    ///
    /// Old comments that are only read again because the state is lost are left out.
    pub fn to_answer(&self) -> impl Iterator<Item = &Comment> {
        let answered = self.permitted().filter(|(it, command)| match command {
            Command::Review | Command::Ask => it.is_ours_to_answer,
            _ => command.is_decision() && (it.is_ours_to_answer || !self.state_is_lost),
        });
        answered
            .map(|(it, _)| &it.comment)
            .dedup_by(|one, next| one.id == next.id)
    }

    /// Returns whether this job has to apply a command that changes the verdict or asks for a review.
    pub fn has_decision(&self) -> bool {
        self.decisions().any(|(it, _)| it.is_ours_to_answer)
    }

    /// Returns whether this job has a command to apply or a question to answer.
    pub fn has_work(&self) -> bool {
        self.to_answer().next().is_some() || self.asking().next().is_some()
    }

    /// Returns the comments whose questions this job answers.
    pub(super) fn asking(&self) -> impl Iterator<Item = &CommandComment> {
        self.permitted()
            .filter(|(it, command)| it.is_ours_to_answer && command.is_question())
            .map(|(it, _)| it)
            .dedup_by(|one, next| one.comment.id == next.comment.id)
    }

    /// Returns whether the comment was written after the head was pushed, or `None` if that cannot be determined.
    pub(super) fn is_about_head(&self, it: &CommandComment) -> Option<bool> {
        let created = it.comment.created;
        match self.pushed {
            Some(pushed) if created < pushed.at => Some(false),
            _ if it.is_event => Some(true),
            // GitHub's times are whole seconds. If the state is lost, a tie may be a command for the previous commit.
            Some(pushed) if created == pushed.at && self.state_is_lost => None,
            Some(PushTime { exact: true, .. }) => Some(true),
            _ => it.is_ours_to_answer.then_some(true),
        }
    }

    /// Returns the comments with a permitted `/fs-review` of the head, whichever job has to answer them.
    pub(super) fn review_requests(&self) -> impl Iterator<Item = &CommandComment> {
        let requests = self.permitted().filter(|(it, command)| {
            **command == Command::Review && self.is_about_head(it) == Some(true)
        });
        requests.map(|(it, _)| it)
    }

    /// Like `review_requests`, but returns the plain comments.
    pub fn all_requests(&self) -> impl Iterator<Item = &Comment> {
        self.review_requests().map(|it| &it.comment)
    }

    /// Returns whether a person with the permission has asked any job to review the head.
    pub fn allow_review(&self) -> bool {
        self.all_requests().next().is_some()
    }

    /// Returns the comments that ask this job to review the head, and that `state` does not record as handled.
    fn requesting_comments(&self) -> impl Iterator<Item = &Comment> {
        self.review_requests()
            .filter(|it| it.is_ours_to_answer)
            .map(|it| &it.comment)
    }

    /// Returns the review request that this job has not answered yet. Of several, a writer's takes priority.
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

    /// Returns the new budget that the latest unanswered review request grants.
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

/// Returns the approvals of the head by people other than the author. Only each person's latest verdict counts.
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
