//! Finds the comments that still need something of this job. Pure.

use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;
use itertools::Itertools;

use super::ForgeView;
use crate::{
    forge::{Comment, Event, EventKind, Thread, markers::is_finding},
    record::Answer,
    render::{ParsedSticky, answers},
    state::State,
    trigger::command::{self, Command, MAX_COMMANDS},
};

/// A comment gets no answer once the pull request has been active for this long after it, unless it started the job.
const ANSWERED_WITHIN: TimeDelta = TimeDelta::days(3);

#[derive(Clone)]
pub(super) struct CommandComment {
    pub comment: Comment,
    /// Those that are not dealt with yet.
    pub commands: Vec<Command>,
    /// The id of its thread.
    pub thread: Option<String>,
    /// The id of the finding in whose thread it stands.
    pub finding: Option<String>,
    /// It started this job.
    pub is_event: bool,
    /// No other job will answer it.
    pub is_ours_to_answer: bool,
    /// It is new enough to be answered.
    pub is_recent: bool,
    /// This job's answers to it that are posted.
    pub answered: Vec<Topic>,
}

/// What in a comment an answer is about. Different steps, or different jobs, give them.
#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Topic {
    /// Commands that change nothing: help, and those that are unknown or not permitted.
    Notice,
    /// A notice that refuses all that the comment asks for, so that no later job obeys it.
    Refusal,
    Decision,
    Review,
    Question,
}

impl Topic {
    pub fn key(self, comment: &Comment) -> String {
        format!("{}-{self}", comment.id)
    }
}

impl CommandComment {
    /// Adds the answer to the state, from which it is posted.
    pub fn add_answer(&self, state: &mut State, topic: Topic, text: String, with_verdict: bool) {
        state.commanded_at = state.commanded_at.max(Some(self.comment.created));
        if let Some(answer) = self.answer(topic, text, with_verdict) {
            state.add_answer(answer);
        }
    }

    /// An answer where the comment was written, unless it is old or has this answer.
    pub fn answer(&self, topic: Topic, text: String, with_verdict: bool) -> Option<Answer> {
        let is_due = self.is_recent && !self.answered.contains(&topic) && !text.is_empty();
        is_due.then(|| Answer {
            key: topic.key(&self.comment),
            thread: self.thread.clone(),
            text: match self.thread {
                Some(_) => text,
                None => format!("{}\n\n{text}", answers::lead(&self.comment)),
            },
            with_verdict,
        })
    }
}

/// The comments with commands or questions that are not dealt with, oldest first.
pub(super) fn gather(event: &Event, view: &ForgeView, state: &State) -> Vec<CommandComment> {
    let reader = Reader::new(event, view, state);
    let listed = |own: &Comment| view.comments().find(|it| it.id == own.id);
    // The event has the text as it was written, and only the listing has the address.
    let own = event.comment().map(|own| Comment {
        url: listed(own).map(|it| it.url.clone()).unwrap_or_default(),
        ..own.clone()
    });
    own.iter()
        .chain(view.comments())
        .unique_by(|comment| comment.id)
        .filter(|comment| !comment.author.bot && !view.wrote(comment))
        .map(|comment| reader.read(comment))
        .filter(|it| !it.commands.is_empty())
        .sorted_by_key(|it| it.comment.created)
        .collect()
}

struct Reader<'a> {
    event: &'a Event,
    view: &'a ForgeView,
    state: &'a State,
    /// By the id of a comment.
    threads: HashMap<u64, &'a Thread>,
    /// By the id of a thread of this job.
    findings: HashMap<&'a str, String>,
    answered: HashSet<&'a str>,
    other_jobs: Vec<ParsedSticky>,
}

impl<'a> Reader<'a> {
    fn new(event: &'a Event, view: &'a ForgeView, state: &'a State) -> Self {
        let mut threads = HashMap::new();
        for thread in &view.conversation.threads {
            threads.extend(thread.comments.iter().map(|comment| (comment.id, thread)));
        }
        // The listing may not have the event's comment yet.
        if let EventKind::Commented {
            comment,
            in_reply_to: Some(parent),
        } = &event.kind
        {
            threads.extend(threads.get(parent).map(|thread| (comment.id, *thread)));
        }
        let ours = view.our_threads().into_iter();
        Self {
            event,
            view,
            state,
            threads,
            findings: ours
                .map(|ours| (ours.thread.id.as_str(), ours.finding.id))
                .collect(),
            answered: view.answers().into_keys().collect(),
            other_jobs: view.other_jobs(),
        }
    }

    fn read(&self, comment: &Comment) -> CommandComment {
        let thread = self.threads.get(&comment.id).copied();
        let is_event = self.event.comment().is_some_and(|own| own.id == comment.id);
        let is_answered = |topic: &Topic| self.answered.contains(topic.key(comment).as_str());
        let mut it = CommandComment {
            comment: comment.clone(),
            commands: Vec::new(),
            thread: thread.map(|thread| thread.id.clone()),
            finding: thread.and_then(|thread| self.findings.get(thread.id.as_str()).cloned()),
            is_event,
            is_ours_to_answer: self.event.answers(comment, &self.view.pull),
            is_recent: is_event || self.view.pull.updated - comment.created < ANSWERED_WITHIN,
            answered: <Topic as strum::IntoEnumIterator>::iter()
                .filter(is_answered)
                .collect(),
        };
        let first = thread.and_then(|thread| thread.comments.first());
        let first = first.filter(|first| self.view.wrote(first));
        let mut commands = command::parse(&comment.body);
        if commands.is_empty() && first.is_some() && !self.addresses_a_person(comment) {
            commands.push(Command::Reply);
        }
        // Where two findings share one conversation, a decision must name its finding.
        let own_finding = it
            .finding
            .as_ref()
            .filter(|_| thread.is_some_and(|it| !it.shares_replies));
        for command in &mut commands {
            if let Command::Dismiss { id: id @ None, .. } | Command::Reopen { id: id @ None } =
                command
            {
                *id = own_finding.cloned();
            }
        }
        let in_other_jobs_thread =
            it.finding.is_none() && first.is_some_and(|first| is_finding(&first.body));
        commands.retain(|command| {
            self.is_pending(command, &it)
                && self.is_for_this_job(command, &it, in_other_jobs_thread)
        });
        it.commands = commands;
        it
    }

    fn is_pending(&self, command: &Command, it: &CommandComment) -> bool {
        if it.answered.contains(&Topic::Refusal) {
            false
        } else if command.is_decision() {
            !self.state.handled.contains(&it.comment.id)
        } else if command.is_question() {
            it.is_recent
                && !it.answered.contains(&Topic::Question)
                && !self.state.questions.has(it.comment.id)
        } else {
            it.is_recent && it.is_ours_to_answer && !it.answered.contains(&Topic::Notice)
        }
    }

    /// Of several jobs on one pull request, each answers about its own findings, and the first by name about the rest.
    fn is_for_this_job(
        &self,
        command: &Command,
        it: &CommandComment,
        in_other_jobs_thread: bool,
    ) -> bool {
        let is_first = self
            .other_jobs
            .iter()
            .all(|other| self.view.bot.name < other.name);
        let is_own = |id: &str| self.state.findings.iter().any(|finding| finding.id == id);
        let is_others = |id: &str| {
            self.other_jobs
                .iter()
                .any(|other| other.visible.contains(id))
        };
        match command {
            Command::Review | Command::Override { .. } => true,
            Command::Dismiss { id: Some(id), .. } | Command::Reopen { id: Some(id) } => {
                is_own(id) || is_first && !is_others(id)
            }
            Command::Ask if it.finding.is_none() && !in_other_jobs_thread => {
                let text = it.comment.body.to_lowercase();
                let words = text.split(|letter: char| !letter.is_ascii_hexdigit());
                let mut ids = words.filter(|word| word.len() == 8).take(MAX_COMMANDS);
                ids.clone().any(is_own) || is_first && !ids.any(is_others)
            }
            _ => it.finding.is_some() || is_first && !in_other_jobs_thread,
        }
    }

    /// Whether the comment opens with a mention of someone other than us.
    fn addresses_a_person(&self, comment: &Comment) -> bool {
        let mut lines = comment.body.lines().map(str::trim);
        let opening = lines.find(|line| !line.is_empty() && !line.starts_with('>'));
        let Some(mention) = opening.and_then(|line| line.strip_prefix('@')) else {
            return false;
        };
        let name = mention
            .split([' ', ',', ':', '[', '?', '!'])
            .next()
            .unwrap_or_default();
        let login = self
            .view
            .conversation
            .identity
            .login
            .trim_end_matches("[bot]");
        !["fs-review", login]
            .iter()
            .any(|ours| ours.eq_ignore_ascii_case(name))
    }
}
