//! The commands that people write in comments.

use std::{ops::Range, sync::LazyLock};

use itertools::Itertools;
use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

use crate::{
    forge::Role,
    text::{nearest, pattern},
};

const MAX_REASON_CHARS: usize = 300;

/// The most commands in one comment. With more, none of them runs.
pub const MAX_COMMANDS: usize = 500;

const NAMES: [&str; 6] = ["ask", "dismiss", "help", "override", "reopen", "review"];

/// fullsend's other commands, which start with `/fs-` too.
const FULLSEND_NAMES: [&str; 6] = ["code", "fix", "fix-stop", "prioritize", "retro", "triage"];

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Review,
    /// Without an id, it applies to the finding of the thread that it is posted in.
    Dismiss {
        id: Option<String>,
        reason: String,
    },
    Reopen {
        id: Option<String>,
    },
    Override {
        reason: String,
    },
    /// The whole comment is the question.
    Ask,
    /// A comment with no command in one of our threads. `parse` never gives this.
    Reply,
    Help,
    /// An unknown command, with the name after `/fs-` in lower case.
    Unknown(String),
    /// The comment has more than `MAX_COMMANDS`.
    TooMany,
}

impl Command {
    /// The lowest role that may use the command.
    pub fn role(&self) -> Role {
        match self {
            Self::Help | Self::Unknown(_) | Self::TooMany => Role::None,
            Self::Review | Self::Ask | Self::Reply => Role::Triage,
            Self::Dismiss { .. } | Self::Reopen { .. } | Self::Override { .. } => Role::Write,
        }
    }

    /// Whether it changes the verdict or asks for a review.
    pub fn is_decision(&self) -> bool {
        self.role() > Role::None && !self.is_question()
    }

    /// Whether a model answers it.
    pub fn is_question(&self) -> bool {
        matches!(self, Self::Ask | Self::Reply)
    }

    pub fn is_fullsends(&self) -> bool {
        matches!(self, Self::Unknown(name) if FULLSEND_NAMES.contains(&name.as_str()))
    }

    /// Its name after `/fs-`.
    pub fn name(&self) -> &str {
        match self {
            Self::Review => "review",
            Self::Dismiss { .. } => "dismiss",
            Self::Reopen { .. } => "reopen",
            Self::Override { .. } => "override",
            Self::Ask | Self::Reply => "ask",
            Self::Help | Self::TooMany => "help",
            Self::Unknown(name) => name,
        }
    }
}

/// The known command name that is closest to `typed`, if any is close.
pub fn nearest_name(typed: &str) -> Option<&'static str> {
    nearest(typed, &NAMES, 0.6)
}

/// Parses the commands in a comment. A command must start a line that is not quoted and not code.
pub fn parse(comment: &str) -> Vec<Command> {
    let names = names(comment);
    let ends = names.iter().skip(1).map(|(span, _)| span.start);
    let commands = names
        .iter()
        .zip(ends.chain([comment.len()]))
        .flat_map(|((span, name), end)| read(name, &comment[span.end..end]))
        .take(MAX_COMMANDS + 1)
        .collect_vec();
    if commands.len() > MAX_COMMANDS {
        vec![Command::TooMany]
    } else {
        commands
    }
}

/// Whether the comment holds one command and no other text.
pub fn is_bare(comment: &str) -> bool {
    matches!(&names(comment)[..], [(span, _)] if comment[span.clone()].trim() == comment.trim())
}

/// Where each command's name is, with the punctuation after it, and the name in lower case.
fn names(comment: &str) -> Vec<(Range<usize>, String)> {
    // A path such as `/fs-review/docs` or `/fs-review.yaml` is not a command.
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?mi)^[\s\u{feff}--\n]*/fs-([a-z][a-z_-]{0,30})(?:[,:;，：]|[.!?]*(?:[\s--\n]|$))",
        )
    });
    if !NAME.is_match(comment) {
        return Vec::new();
    }
    let mut code = Parser::new(comment)
        .into_offset_iter()
        .filter(|(event, _)| {
            matches!(
                event,
                Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock) | Event::Code(_)
            )
        })
        .map(|(_, span)| span)
        .peekable();
    let outside_code = NAME.captures_iter(comment).filter_map(|found| {
        let name = found.get(1)?;
        while code.next_if(|span| span.end <= name.start()).is_some() {}
        let is_code = code.peek().is_some_and(|span| span.contains(&name.start()));
        (!is_code).then(|| (found.get_match().range(), name.as_str().to_lowercase()))
    });
    outside_code.take(MAX_COMMANDS + 1).collect()
}

/// Parses one command. `text` is what follows the name, up to the next command. Each finding id gives one `Command`.
fn read(name: &str, text: &str) -> Vec<Command> {
    let (line, below) = text.split_once('\n').unwrap_or((text, ""));
    let (ids, rest) = leading_ids(line);
    let ids = match ids.is_empty() {
        true => vec![None],
        false => ids.into_iter().map(Some).collect(),
    };
    match name {
        "dismiss" => {
            let reason = reason(if rest.trim().is_empty() { below } else { rest });
            let dismiss = |id| Command::Dismiss {
                id,
                reason: reason.clone(),
            };
            ids.into_iter().map(dismiss).collect()
        }
        "reopen" => ids.into_iter().map(|id| Command::Reopen { id }).collect(),
        "override" => vec![Command::Override {
            reason: reason(text),
        }],
        "review" => vec![Command::Review],
        "ask" => vec![Command::Ask],
        "help" => vec![Command::Help],
        _ => vec![Command::Unknown(name.to_owned())],
    }
}

/// The finding ids at the start of a line, and the rest of it.
fn leading_ids(line: &str) -> (Vec<String>, &str) {
    static ID: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)^\s*(?:and\s+)?[[:punct:]]*(?:f_)?([0-9a-f]{8})(?:[[:punct:]]*(?:\s|$)|`?,)")
    });
    let mut ids = Vec::new();
    let mut rest = line;
    while let Some(found) = ID.captures(rest).filter(|_| ids.len() <= MAX_COMMANDS) {
        ids.push(found[1].to_lowercase());
        rest = &rest[found.get_match().end()..];
    }
    (ids, rest)
}

/// A person's reason as it is stored: masked, on one line, and of a bounded length.
pub fn reason(text: &str) -> String {
    let masked = crate::redact::mask(text);
    let words = masked.split_whitespace().join(" ");
    words.chars().take(MAX_REASON_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn dismiss(id: Option<&str>, reason: &str) -> Command {
        Command::Dismiss {
            id: id.map(Into::into),
            reason: reason.into(),
        }
    }

    #[rstest]
    #[case("\r\n /FS-review please")]
    #[case("Fixed both.\r\n\r\n/fs-review\r\n")]
    #[case("Fixed both.\n/fs-review")]
    #[case("/fs-review, please")]
    #[case("\u{feff}/fs-review!")]
    #[case("```\ncode\n```\n/fs-review.")]
    fn a_command_may_start_any_line(#[case] comment: &str) {
        assert_eq!(parse(comment), [Command::Review]);
    }

    #[test]
    fn a_reason_ends_at_the_next_command() {
        assert_eq!(
            parse("/fs-override the model\r\nis down\n/fs-help"),
            [
                Command::Override {
                    reason: "the model is down".into()
                },
                Command::Help
            ]
        );
        assert_eq!(
            parse("Two:\r\n/fs-dismiss `0A1b2c3d`: intended\r\nThanks\r\n/fs-dismiss\r\nnot a bug"),
            [
                dismiss(Some("0a1b2c3d"), "intended"),
                dismiss(None, "not a bug")
            ]
        );
    }

    #[rstest]
    #[case("/fs-dismiss 0a1b2c3d 4e5f6a7b both are intended")]
    #[case("/fs-dismiss 0a1b2c3d,4e5f6a7b: both are intended")]
    #[case("/fs-dismiss `0a1b2c3d`, and `f_4e5f6a7b` both are intended")]
    fn one_command_dismisses_several_findings(#[case] comment: &str) {
        assert_eq!(
            parse(comment),
            ["0a1b2c3d", "4e5f6a7b"].map(|id| dismiss(Some(id), "both are intended"))
        );
    }

    #[rstest]
    #[case("try /fs-review")]
    #[case("`/fs-review`")]
    #[case("`one\n/fs-review\ntwo`")]
    #[case("    /fs-review")]
    #[case("/fs-review.yaml has it")]
    #[case("/fs-review/docs has it")]
    #[case("> /fs-dismiss 0a1b2c3d")]
    #[case("```\n/fs-dismiss 0a1b2c3d\n```")]
    #[case("<!--\n/fs-override hidden\n-->")]
    fn a_quoted_or_mentioned_command_is_ignored(#[case] comment: &str) {
        assert_eq!(parse(comment), []);
    }

    #[rstest]
    #[case("reveiw", "review")]
    #[case("dimiss", "dismiss")]
    #[case("overide", "override")]
    #[case("hlep", "help")]
    fn an_unknown_command_has_a_nearest_name(#[case] typed: &str, #[case] nearest: &str) {
        assert_eq!(
            parse(&format!("/fs-{typed}")),
            [Command::Unknown(typed.into())]
        );
        assert_eq!(nearest_name(typed), Some(nearest));
    }

    #[test]
    fn a_comment_with_too_many_ids_is_refused() {
        let ids = "0a1b2c3d ".repeat(MAX_COMMANDS + 1);
        assert_eq!(parse(&format!("/fs-dismiss {ids}")), [Command::TooMany]);
    }
}
