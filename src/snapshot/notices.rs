//! The answers to commands that change nothing, and so need no state. Pure.

use itertools::Itertools;

use super::{
    PullSnapshot,
    command_comment::{CommandComment, Topic},
};
use crate::{
    config::Settings,
    forge::{Account, Role},
    record::Answer,
    render::answers::{self, Refusal},
    trigger::command::{self, Command, MAX_COMMANDS},
};

/// Anyone can comment, so a person without triage permission gets no more notices than this on one pull request.
const MAX_FOR_OUTSIDER: usize = 5;

/// How many unknown commands of one comment are named.
const MOST_PARAGRAPHS: usize = 5;

impl PullSnapshot {
    /// Answers `/fs-help`, and commands that are unknown, not permitted, or on a closed pull request.
    pub fn notices(&self, settings: &Settings, has_fullsend: bool) -> Vec<Answer> {
        let posted = self.view.answers();
        let mut given = self
            .view
            .comments()
            .unique_by(|comment| comment.id)
            .filter(|comment| {
                [Topic::Notice, Topic::Refusal]
                    .iter()
                    .any(|it| posted.contains_key(it.key(comment).as_str()))
            })
            .counts_by(|comment| &comment.author.login);
        let mut notices = Vec::new();
        for it in self.commands.comments.iter().filter(|it| {
            it.is_ours_to_answer
                && !it
                    .answered
                    .iter()
                    .any(|it| matches!(it, Topic::Decision | Topic::Review))
        }) {
            let person = &it.comment.author;
            let count = given.entry(&person.login).or_default();
            if self.gets_notice(person, *count)
                && let Some(notice) = it.answer(
                    self.topic(it),
                    self.notice(it, settings, has_fullsend),
                    false,
                )
            {
                *count += 1;
                notices.push(notice);
            }
        }
        notices
    }

    fn topic(&self, it: &CommandComment) -> Topic {
        let role = self.commands.role(&it.comment.author);
        let least = it
            .commands
            .iter()
            .map(Command::role)
            .filter(|least| *least > Role::None)
            .min();
        match least {
            Some(least) if role < least || self.is_over() => Topic::Refusal,
            _ => Topic::Notice,
        }
    }

    /// Roles are looked up only on an open pull request, and only for so many people.
    fn gets_notice(&self, person: &Account, given: usize) -> bool {
        match self.commands.roles.get(&person.login) {
            None if !self.is_over() => false,
            Some(role) if *role >= Role::Triage => true,
            _ => given < MAX_FOR_OUTSIDER,
        }
    }

    fn notice(&self, it: &CommandComment, settings: &Settings, has_fullsend: bool) -> String {
        let abilities = self
            .commands
            .abilities(&it.comment.author, &self.view.pull, settings);
        let mut paragraphs = Vec::new();
        let mut refused = Vec::new();
        for command in &it.commands {
            let name = command.name();
            match command {
                Command::Reply => {}
                _ if command.is_fullsends() && (has_fullsend || self.is_over()) => {}
                Command::Unknown(typed) => {
                    paragraphs.push(answers::unknown(typed, command::nearest_name(typed)))
                }
                Command::TooMany => refused.push((name, Refusal::TooMany(MAX_COMMANDS))),
                _ if self.is_over() => refused.push((name, Refusal::Closed)),
                Command::Help => paragraphs.push(answers::help(abilities)),
                _ if abilities.role < command.role() => {
                    refused.push((name, Refusal::Permission(command.role())))
                }
                _ => {}
            }
        }
        let paragraphs = paragraphs.into_iter().unique().take(MOST_PARAGRAPHS);
        paragraphs.chain(answers::refusals(refused)).join("\n\n")
    }
}
