//! Finds the comments with commands or questions that this job has not handled yet. Pure.

use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;
use itertools::Itertools;

use super::ForgeView;
use crate::{
    command::{self, Command, MAX_COMMANDS},
    forge::{Comment, Event, EventKind, Thread, markers::is_finding},
    record::Answer,
    render::{ParsedSticky, answers},
    state::State,
};

/// A comment is not answered if the pull request was last updated this long after it, unless it started the job.
const ANSWERED_WITHIN: TimeDelta = TimeDelta::days(3);

/// A person's comment, with its unhandled commands.
#[derive(Clone)]
pub(super) struct CommandComment {
    pub comment: Comment,
    /// The commands that have not been handled yet.
    pub commands: Vec<Command>,
    /// The id of the comment's thread, or `None` for a general comment.
    pub thread: Option<String>,
    /// The id of the finding whose thread the comment is in.
    pub finding: Option<String>,
    /// Whether the comment started this job.
    pub is_event: bool,
    /// Whether this job has to answer it, because no other job will.
    pub is_ours_to_answer: bool,
    /// Whether it is new enough to be answered.
    pub is_recent: bool,
    /// The topics on which an answer to it is already posted.
    pub answered: Vec<Topic>,
}

/// The part of a comment that an answer is about. One comment can get an answer on each, from different steps or jobs.
#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Topic {
    /// Commands that change nothing: help, and those that are unknown or not permitted.
    Notice,
    /// A notice that refuses everything in the comment, so that no later job applies it.
    Refusal,
    Decision,
    Review,
    Question,
}

impl Topic {
    /// Returns the key of the answer to `comment` on this topic. It is part of the answer's marker.
    pub fn key(self, comment: &Comment) -> String {
        format!("{}-{self}", comment.id)
    }
}

impl CommandComment {
    /// Adds an answer to the state. It is posted from there while publishing.
    pub fn add_answer(&self, state: &mut State, topic: Topic, text: String, with_verdict: bool) {
        state.commanded_at = state.commanded_at.max(Some(self.comment.created));
        if let Some(answer) = self.answer(topic, text, with_verdict) {
            state.add_answer(answer);
        }
    }

    /// Builds an answer to post where the comment was written.
    ///
    /// Returns `None` if the comment is too old, already has an answer on this topic, or `text` is empty.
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

/// Returns the comments with unhandled commands or questions, oldest first.
pub(super) fn gather(event: &Event, view: &ForgeView, state: &State) -> Vec<CommandComment> {
    let extractor = CommandExtractor::new(event, view, state);
    let listed = |own: &Comment| view.comments().find(|it| it.id == own.id);
    // Take the text from the event, which has it as it was written. Only the listing has the URL.
    let own = event.comment().map(|own| Comment {
        url: listed(own).map(|it| it.url.clone()).unwrap_or_default(),
        ..own.clone()
    });
    own.iter()
        .chain(view.comments())
        .unique_by(|comment| comment.id)
        .filter(|comment| !comment.author.bot && !view.wrote(comment))
        .map(|comment| extractor.extract(comment))
        .filter(|it| !it.commands.is_empty())
        .sorted_by_key(|it| it.comment.created)
        .collect()
}

/// Extracts from a comment the commands that this job still has to handle.
struct CommandExtractor<'a> {
    event: &'a Event,
    view: &'a ForgeView,
    state: &'a State,
    /// The thread of each comment, by the comment's id.
    threads: HashMap<u64, &'a Thread>,
    /// The finding's id for each of this job's threads, by the thread's id.
    findings: HashMap<&'a str, String>,
    /// The keys of the answers that are already posted.
    answered: HashSet<&'a str>,
    /// The sticky comments of the jobs with other names.
    other_jobs: Vec<ParsedSticky>,
}

impl<'a> CommandExtractor<'a> {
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

    fn extract(&self, comment: &Comment) -> CommandComment {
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
        // A decision without an id applies to the thread's finding, unless two findings share the thread.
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

    /// Returns whether a command has not been handled yet.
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

    /// Returns whether this job handles a command, if jobs with different names review the same pull request.
    ///
    /// Each job handles the commands about its own findings, and all handle `/fs-review` and `/fs-override`. The job
    /// whose name sorts first handles the rest.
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

    /// Returns whether the comment starts with a mention of someone other than us.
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
