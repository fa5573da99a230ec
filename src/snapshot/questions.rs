//! Collects people's questions and arguments, and records the model's replies in the state. Pure.

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;

use super::{
    PullSnapshot,
    command_comment::{CommandComment, Topic},
    markers,
};
use crate::{
    command::{self, Command},
    config::Settings,
    findings::{Evidence, Finding},
    forge::{Comment, markers::is_finding},
    policy::{self, Arguer},
    record::{Asked, Rebuttal, ReplyOutcome},
    redact::mask_prose,
    render::{
        self,
        answers::{self, Refusal},
        replies,
    },
    state::{Questions, State},
    text::{Limit, truncate},
};

/// The limit on the text of a question that is sent to a model.
const COMMENT_BYTES: usize = 6000;

/// The number of comments before a question that are sent to a model.
const EARLIER_COMMENTS: usize = 6;
/// The limit on the text of each of those comments.
const EARLIER_BYTES: usize = 1500;

/// If an unanswered question is older than this, we assume that no job is still answering it.
const LONGEST_JOB: TimeDelta = TimeDelta::minutes(15);

/// A comment that a model may answer. Secrets are masked in its texts.
pub struct Question {
    pub comment: Comment,
    /// The id of the finding whose thread the comment is in, or that the comment names.
    pub finding: Option<String>,
    /// Whether the comment has `/fs-ask`, and so is certainly meant for us.
    pub is_addressed: bool,
    pub by_author: bool,
    /// The comments before it, in its thread or among the general comments.
    pub earlier: String,
    /// The person's own comments in the thread, the latest first. Verification sees only these.
    pub argument: String,
    /// Whether the settings allow replies and a model is available.
    may_reply: bool,
    is_teammate: bool,
    /// An entry for each earlier question by this person that another job is answering: the id of its finding, if any.
    in_progress: Vec<Option<String>>,
    source: CommandComment,
}

impl PullSnapshot {
    /// Returns the questions for this job that `state` does not record as handled, oldest first.
    ///
    /// If replies are off, it returns only those with `/fs-ask`, which are answered with a refusal.
    pub fn questions(&self, state: &State, settings: &Settings, has_model: bool) -> Vec<Question> {
        let asking = self
            .commands
            .asking()
            .filter(|it| !state.questions.has(it.comment.id));
        let questions = asking.map(|it| self.question(it, state, settings, has_model));
        questions
            .filter(|it| it.is_addressed || it.may_reply)
            .collect()
    }

    fn question(
        &self,
        it: &CommandComment,
        state: &State,
        settings: &Settings,
        has_model: bool,
    ) -> Question {
        let person = &it.comment.author;
        let abilities = self.commands.abilities(person, &self.view.pull, settings);
        let before = self.comments_before(it);
        let text = visible_text(&it.comment, COMMENT_BYTES);
        let own_before = before
            .iter()
            .filter(|other| {
                it.thread.is_some() && other.author.is(person) && !self.view.wrote(other)
            })
            .map(|other| visible_text(other, EARLIER_BYTES));
        let with_author = |other: &&Comment| match self.view.wrote(other) {
            true => format!("fs-review: {}", visible_text(other, EARLIER_BYTES)),
            false => format!(
                "{}: {}",
                other.author.login,
                visible_text(other, EARLIER_BYTES)
            ),
        };
        let is_in_progress = |other: &&CommandComment| {
            !other.is_ours_to_answer
                && other.comment.author.is(person)
                && it.comment.created - other.comment.created < LONGEST_JOB
                && (other.comment.created, other.comment.id) < (it.comment.created, it.comment.id)
                && other.commands.iter().any(Command::is_question)
        };
        let in_progress = self.commands.comments.iter().filter(is_in_progress);
        Question {
            finding: subject(it, state),
            is_addressed: it.commands.contains(&Command::Ask),
            by_author: person.is(&self.view.pull.author),
            earlier: before.iter().rev().map(with_author).join("\n\n"),
            argument: without_quotes(
                &[text.clone()]
                    .into_iter()
                    .chain(own_before)
                    .join("\n\nEarlier, they wrote:\n"),
            ),
            comment: Comment {
                body: text,
                ..it.comment.clone()
            },
            may_reply: abilities.replies && has_model,
            is_teammate: abilities.is_teammate,
            in_progress: in_progress.map(|other| subject(other, state)).collect(),
            source: it.clone(),
        }
    }

    /// Returns the last comments before this one in its thread, or among the general comments, the latest first.
    ///
    /// Our findings and sticky comments are left out.
    fn comments_before(&self, it: &CommandComment) -> Vec<&Comment> {
        let conversation = &self.view.conversation;
        let thread = conversation
            .threads
            .iter()
            .find(|thread| Some(&thread.id) == it.thread.as_ref());
        let all = thread.map_or(&conversation.comments, |thread| &thread.comments);
        let before = all
            .iter()
            .take_while(|other| other.id != it.comment.id)
            .collect_vec();
        let is_shown = |other: &&Comment| {
            !is_finding(&other.body) && render::parse_sticky(&other.body).is_none()
        };
        before
            .into_iter()
            .rev()
            .filter(is_shown)
            .take(EARLIER_COMMENTS)
            .collect()
    }
}

/// Returns the id of the finding that a comment is about: that of its thread, or the only one that it names.
fn subject(it: &CommandComment, state: &State) -> Option<String> {
    let text = it.comment.body.to_lowercase();
    let named = state
        .findings
        .iter()
        .filter(|finding| text.contains(&finding.id));
    it.finding
        .clone()
        .or_else(|| Some(named.exactly_one().ok()?.id.clone()))
}

/// Removes quoted lines, because they may be another person's words.
fn without_quotes(text: &str) -> String {
    text.lines()
        .filter(|line| !line.trim_start().starts_with('>'))
        .join("\n")
}

/// Returns a comment's text without marker lines, with secrets masked, and cut to `bytes`.
fn visible_text(comment: &Comment, bytes: usize) -> String {
    let visible = comment
        .body
        .lines()
        .filter(|line| !line.starts_with("<!--"))
        .join("\n");
    truncate(mask_prose(&visible).trim(), Limit::Bytes(bytes), "…").into_owned()
}

impl Question {
    /// Returns the reason not to ask a model, if there is one. A `daily_limit` of 0 means no limit.
    pub fn refusal(
        &self,
        asked: &Questions,
        daily_limit: usize,
        now: DateTime<Utc>,
    ) -> Option<Refusal> {
        if !self.may_reply {
            Some(Refusal::RepliesOff)
        } else if command::is_bare(&self.comment.body) {
            Some(Refusal::NoQuestion)
        } else if daily_limit > 0 && asked.today(now) + self.in_progress.len() >= daily_limit {
            Some(Refusal::DailyReplies(daily_limit))
        } else {
            None
        }
    }

    /// Describes the person for `policy::may_verify_again`. Their questions in progress count as earlier rebuttals.
    pub fn arguer(&self, finding: &Finding, asked: &Questions) -> Arguer {
        let may_be_about_it = |id: &&Option<String>| id.as_ref().is_none_or(|id| *id == finding.id);
        Arguer {
            is_teammate: self.is_teammate,
            earlier_rebuttals: asked.verifications(&finding.id)
                + self.in_progress.iter().filter(may_be_about_it).count(),
        }
    }

    /// Records that no model was asked, and adds an answer with the reason.
    ///
    /// A thread gets the same reason only once, but every `/fs-ask` is answered.
    pub fn refuse(&self, state: &mut State, refusal: Refusal) {
        let why = answers::why(&refusal);
        let was_posted = || {
            let mut waiting = state
                .answers
                .iter()
                .filter(|it| it.thread == self.source.thread);
            self.earlier.contains(&why) || waiting.any(|it| it.text.contains(&why))
        };
        let text = if self.is_addressed {
            answers::refusals([("ask", refusal)]).concat()
        } else if was_posted() {
            String::new()
        } else {
            format!("fs-review cannot answer: {why}")
        };
        self.finish(state, None, None, text);
    }

    /// Records the model's reply in the state.
    ///
    /// The outcome may come from a result file, so the rules for rebuttals are checked again.
    pub fn record(
        &self,
        state: &mut State,
        outcome: &ReplyOutcome,
        settings: &Settings,
        now: DateTime<Utc>,
    ) {
        let (text, verified) = match outcome {
            ReplyOutcome::Silent => (String::new(), None),
            ReplyOutcome::Answer { text } => (replies::answer(text), None),
            ReplyOutcome::Failed { why } => (replies::failed(why), None),
            ReplyOutcome::NotVerified { finding }
            | ReplyOutcome::Withdrawn { finding, .. }
            | ReplyOutcome::Confirmed { finding, .. } => {
                self.record_argument(state, finding, outcome, settings)
            }
        };
        self.finish(state, Some(now), verified, text);
    }

    /// Applies the outcome of an argument. Returns the answer's text, and the finding's id if it was verified again.
    fn record_argument(
        &self,
        state: &mut State,
        id: &str,
        outcome: &ReplyOutcome,
        settings: &Settings,
    ) -> (String, Option<String>) {
        let is_subject = |it: &&mut Finding| {
            it.id == id && it.is_open() && self.finding.as_ref().is_none_or(|own| own == id)
        };
        let Some(finding) = state.findings.iter_mut().find(is_subject) else {
            return (answers::why(&Refusal::NotOpen(id.to_owned())), None);
        };
        if let Err(why) = policy::may_verify_again(finding, self.arguer(finding, &state.questions))
        {
            return (replies::not_verified(finding, why), None);
        }
        let text = match outcome {
            ReplyOutcome::Confirmed {
                reasoning,
                trigger,
                harm,
                severity,
                ..
            } => replies::upheld(finding, reasoning, trigger, harm, *severity),
            ReplyOutcome::Withdrawn {
                reasoning,
                place,
                quote,
                ..
            } => {
                finding.reverse(&Evidence::Rebutted(Rebuttal {
                    by: self.comment.author.login.clone(),
                    by_teammate: self.is_teammate,
                    argument: self.argument.clone(),
                    reasoning: reasoning.clone(),
                }));
                let text = replies::withdrawn(finding, reasoning, place, quote, settings);
                match self.source.finding {
                    Some(_) => format!("{}\n{text}", markers::status(finding)),
                    None => text,
                }
            }
            _ => return (replies::failed("the finding was not verified again"), None),
        };
        (text, Some(id.to_owned()))
    }

    /// Adds the answer to the state, and marks the question as handled.
    fn finish(
        &self,
        state: &mut State,
        model_called: Option<DateTime<Utc>>,
        verified: Option<String>,
        text: String,
    ) {
        let is_withdrawn = |id: &String| {
            state
                .findings
                .iter()
                .any(|it| it.id == *id && !it.is_open())
        };
        let with_verdict = verified.as_ref().is_some_and(is_withdrawn);
        self.source
            .add_answer(state, Topic::Question, text, with_verdict);
        state.questions.add([Asked {
            comment: self.comment.id,
            model_called,
            verified,
        }]);
    }
}
