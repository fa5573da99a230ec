//! Builds notices: the answers to commands that change nothing, and so need no state. Pure.

use itertools::Itertools;

use super::{
    PullSnapshot,
    command_comment::{CommandComment, Topic},
};
use crate::{
    command::{self, Command, MAX_COMMANDS},
    config::Settings,
    forge::{Account, Role},
    record::Answer,
    render::answers::{self, Refusal},
};

/// The limit on notices per pull request for a person without triage permission. Anyone can comment.
const MAX_FOR_OUTSIDER: usize = 5;

/// The limit on paragraphs about help and unknown commands in one notice.
const MAX_PARAGRAPHS: usize = 5;

impl PullSnapshot {
    /// Returns the answers to `/fs-help`, and to commands that are unknown, not permitted, or on a closed pull request.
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

    /// Returns `Refusal` if every command that needs a role is refused, and otherwise `Notice`.
    fn topic(&self, it: &CommandComment) -> Topic {
        let role = self.commands.role(&it.comment.author);
        let least = it
            .commands
            .iter()
            .map(Command::role)
            .filter(|least| *least > Role::None)
            .min();
        match least {
            Some(least) if role < least || self.is_closed_and_done() => Topic::Refusal,
            _ => Topic::Notice,
        }
    }

    /// Returns whether a person who has had `given` notices gets another.
    ///
    /// On an open pull request, a person whose role was not looked up gets none. On a closed one no roles are looked
    /// up, so everyone has the limit.
    fn gets_notice(&self, person: &Account, given: usize) -> bool {
        match self.commands.roles.get(&person.login) {
            None if !self.is_closed_and_done() => false,
            Some(role) if *role >= Role::Triage => true,
            _ => given < MAX_FOR_OUTSIDER,
        }
    }

    /// Returns the text of the notice for one comment. It is empty if there is nothing to say.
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
                _ if command.is_fullsends() && (has_fullsend || self.is_closed_and_done()) => {}
                Command::Unknown(typed) => {
                    paragraphs.push(answers::unknown(typed, command::nearest_name(typed)))
                }
                Command::TooMany => refused.push((name, Refusal::TooMany(MAX_COMMANDS))),
                _ if self.is_closed_and_done() => refused.push((name, Refusal::Closed)),
                Command::Help => paragraphs.push(answers::help(abilities)),
                _ if abilities.role < command.role() => {
                    refused.push((name, Refusal::Permission(command.role())))
                }
                _ => {}
            }
        }
        let paragraphs = paragraphs.into_iter().unique().take(MAX_PARAGRAPHS);
        paragraphs.chain(answers::refusals(refused)).join("\n\n")
    }
}
