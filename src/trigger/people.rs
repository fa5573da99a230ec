//! What people have asked for or approved, and what of it they are entitled to.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use itertools::Itertools;

use super::{
    Event, EventKind,
    command::{self, Command},
};
use crate::{
    config::Settings,
    forge::{Account, Comment, NativeReview, NativeVerdict, Pull, Role},
    policy,
    publish::Shown,
    record::{Dismissal, Finding, Override, State},
};

const HANDLED_KEPT: usize = 500;
/// Each costs a request, and anyone can comment.
const MAX_LOOKUPS: usize = 20;

/// The commands not yet handled, and the approvals of the head.
#[derive(Clone, Default)]
pub struct Voices {
    requests: Vec<Request>,
    approvals: Vec<NativeReview>,
    /// By login. Whoever is missing, as after a failed lookup, has no role.
    pub roles: HashMap<String, Role>,
    /// A command from before this was meant for another commit.
    pub head_pushed_at: Option<DateTime<Utc>>,
}

#[derive(Clone)]
struct Request {
    comment: Comment,
    command: Command,
}

impl Voices {
    pub fn gather(event: &Event, shown: &Shown, state: &State) -> Self {
        let mut finding_of: HashMap<u64, String> = (shown.our_threads())
            .flat_map(|ours| {
                ours.thread
                    .comments
                    .iter()
                    .map(move |comment| (comment.id, ours.finding.id.clone()))
            })
            .collect();
        if let EventKind::Commented {
            comment,
            in_reply_to: Some(parent),
        } = &event.kind
        {
            finding_of.extend(
                finding_of
                    .get(parent)
                    .cloned()
                    .map(|finding| (comment.id, finding)),
            );
        }
        let talk = &shown.conversation;
        let listed = talk
            .comments
            .iter()
            .chain(talk.threads.iter().flat_map(|thread| &thread.comments));
        let unhandled = (event
            .comment()
            .into_iter()
            .chain(listed)
            .unique_by(|comment| comment.id))
        .filter(|comment| !comment.author.bot && !state.handled.contains(&comment.id));

        let mut requests = Vec::new();
        for comment in unhandled.sorted_by_key(|comment| comment.created) {
            // A dismissal belongs to no commit, so any run can make up for a job that was cancelled.
            let is_due = matches!(event.kind, EventKind::Swept)
                || event.comment().is_some_and(|own| own.id == comment.id);
            for mut command in command::parse(&comment.body) {
                match &mut command {
                    Command::Dismiss { id, .. } => {
                        *id = id.take().or_else(|| finding_of.get(&comment.id).cloned())
                    }
                    _ if !is_due => continue,
                    _ => {}
                }
                requests.push(Request {
                    comment: comment.clone(),
                    command,
                });
            }
        }
        Self {
            requests,
            approvals: approvals(shown),
            ..Self::default()
        }
    }

    /// Whose roles are needed, the latest speakers first.
    pub fn speakers(&self) -> Vec<Account> {
        let commanders = self
            .requests
            .iter()
            .rev()
            .map(|request| &request.comment.author);
        let approvers = self.approvals.iter().map(|approval| &approval.author);
        commanders
            .unique()
            .take(MAX_LOOKUPS)
            .chain(approvers.unique().take(MAX_LOOKUPS))
            .cloned()
            .collect()
    }

    pub fn has_commands_for_a_commit(&self) -> bool {
        self.requests
            .iter()
            .any(|request| !matches!(request.command, Command::Dismiss { .. }))
    }

    pub fn role(&self, account: &Account) -> Role {
        self.roles.get(&account.login).copied().unwrap_or_default()
    }

    pub(super) fn has_requests(&self) -> bool {
        !self.requests.is_empty()
    }

    fn entitled(&self) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(|request| {
            let needed = if request.command == Command::Review {
                Role::Triage
            } else {
                Role::Write
            };
            self.role(&request.comment.author) >= needed
        })
    }

    fn is_for_head(&self, request: &Request) -> bool {
        self.head_pushed_at
            .is_none_or(|pushed| pushed.timestamp() <= request.comment.created.timestamp())
    }

    /// The comments whose commands will be obeyed or answered.
    pub fn accepted(&self) -> impl Iterator<Item = &Comment> {
        self.entitled()
            .map(|request| &request.comment)
            .unique_by(|comment| comment.id)
    }

    /// Whether there is something to obey or to answer besides a request to review the head.
    pub fn has_orders(&self) -> bool {
        self.entitled()
            .any(|request| request.command != Command::Review || !self.is_for_head(request))
    }

    /// The highest role among those who asked for a review of the head.
    pub fn review_asked_by(&self) -> Option<Role> {
        let asking = self
            .entitled()
            .filter(|request| request.command == Command::Review && self.is_for_head(request));
        asking
            .map(|request| self.role(&request.comment.author))
            .max()
    }

    pub fn approver(&self, state: &State) -> Option<&str> {
        let standing = self
            .approvals
            .iter()
            .filter(|approval| !state.void_approvals.contains(&approval.id));
        let mut approvers = standing.map(|approval| &approval.author);
        approvers
            .find(|account| self.role(account) >= Role::Write)
            .map(|account| account.login.as_str())
    }

    pub fn approval_ids(&self) -> Vec<u64> {
        self.approvals.iter().map(|approval| approval.id).collect()
    }

    /// Writes the commands into the state. `findings` are those that can be dismissed, as people last saw them first.
    pub fn obey(&self, state: &mut State, findings: &[Finding], pull: &Pull, settings: &Settings) {
        if self.entitled().next().is_some() {
            state.refusals.clear();
        }
        for request in self.entitled() {
            let by = &request.comment.author;
            let is_alone = by.is(&pull.author) && !settings.author_may_clear;
            let obeyed = match &request.command {
                Command::Dismiss { id, reason } => {
                    dismissable(id.as_deref(), findings, is_alone, settings)
                        .map(|finding| dismiss(state, finding, &by.login, reason, is_alone))
                }
                _ if !self.is_for_head(request) => {
                    Err("a commit was pushed after it. Repeat it for that commit".into())
                }
                Command::Review => {
                    state.refused_writes.clear();
                    Ok(())
                }
                Command::Override { reason } if reason.is_empty() => {
                    Err("`/fs-override` needs a reason".into())
                }
                Command::Override { .. } if is_alone => Err(ALONE.into()),
                Command::Override { reason } => {
                    let (head, target) = (pull.head.clone(), pull.target.clone());
                    state.overridden = Some(Override {
                        head,
                        target,
                        by: by.login.clone(),
                        reason: reason.clone(),
                    });
                    Ok(())
                }
            };
            state.refusals.extend(
                obeyed
                    .err()
                    .map(|why| format!("{why} (asked by {}).", by.login)),
            );
        }
        state
            .handled
            .extend(self.accepted().map(|comment| comment.id));
        state
            .handled
            .drain(..state.handled.len().saturating_sub(HANDLED_KEPT));
        state
            .refusals
            .drain(..state.refusals.len().saturating_sub(5));
        state
            .overridden
            .take_if(|given| given.head != pull.head || given.target != pull.target);
    }
}

const ALONE: &str = "the author cannot clear this alone. Ask someone else with write permission, or set `author_may_clear`";

fn dismissable<'a>(
    id: Option<&str>,
    findings: &'a [Finding],
    is_alone: bool,
    settings: &Settings,
) -> Result<&'a Finding, String> {
    let id = id.ok_or(
        "`/fs-dismiss` needs the id of a finding, unless it is written in that finding's thread",
    )?;
    match findings.iter().find(|finding| finding.id == id) {
        None => Err(format!("no open finding has the id `{id}`")),
        Some(finding) if !policy::may_be_dismissed(finding) => {
            Err(format!("only an approval settles `{id}`"))
        }
        Some(finding) if is_alone && policy::needs_a_second_person(finding, settings) => {
            Err(ALONE.into())
        }
        Some(finding) => Ok(finding),
    }
}

fn dismiss(state: &mut State, finding: &Finding, by: &str, reason: &str, alone: bool) {
    if state
        .dismissals
        .iter()
        .any(|dismissal| dismissal.covers(finding))
    {
        return;
    }
    for finder in &finding.found_by {
        if let Some(score) = state
            .scores
            .iter_mut()
            .rfind(|score| score.agent == *finder)
        {
            score.dismissed = score.dismissed.saturating_add(1);
        }
    }
    state
        .dismissals
        .retain(|dismissal| dismissal.finding.id != finding.id);
    let finding = Finding {
        remediation: None,
        replacement: None,
        ..finding.clone()
    };
    state.dismissals.push(Dismissal {
        finding,
        by: by.into(),
        reason: reason.into(),
        alone,
    });
}

/// The latest verdicts of people other than the author, where they approve the head.
fn approvals(shown: &Shown) -> Vec<NativeReview> {
    let verdicts = shown
        .conversation
        .reviews
        .iter()
        .rev()
        .filter(|review| review.verdict != NativeVerdict::Comment);
    (verdicts.unique_by(|review| &review.author.login))
        .filter(|review| review.verdict == NativeVerdict::Approve && !review.withdrawn)
        .filter(|review| review.commit.as_ref() == Some(&shown.pull.head))
        .filter(|NativeReview { author, .. }| {
            !author.bot && !author.is(&shown.pull.author) && !shown.is_us(author)
        })
        .cloned()
        .collect()
}
