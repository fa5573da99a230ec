//! The commands that people write in comments.

use pulldown_cmark::{Event, Parser, Tag};

const MAX_REASON_CHARS: usize = 300;
/// A comment with more commands than this is refused whole.
pub const MAX_COMMANDS: usize = 500;

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Review,
    /// Without an id, it means the finding in whose thread it stands.
    Dismiss {
        id: Option<String>,
        reason: String,
    },
    Override {
        reason: String,
    },
    /// The comment has more than `MAX_COMMANDS`.
    TooMany,
}

/// `/fs-review` and `/fs-override` must open the comment. `/fs-dismiss` may open any line that is not quoted or code.
pub fn parse(comment: &str) -> Vec<Command> {
    if !comment.to_ascii_lowercase().contains("/fs-") {
        return Vec::new();
    }
    let opening = match first_word(comment) {
        (word, _) if word.eq_ignore_ascii_case("/fs-review") => Some(Command::Review),
        (word, rest) if word.eq_ignore_ascii_case("/fs-override") => Some(Command::Override {
            reason: reason(rest),
        }),
        _ => None,
    };
    let quoted: Vec<_> = (Parser::new(comment).into_offset_iter())
        .filter(|(event, _)| matches!(event, Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock)))
        .map(|(_, span)| span)
        .collect();
    let mut end = 0;
    let dismissals = comment.split_inclusive('\n').filter_map(|line| {
        end += line.len();
        let (word, rest) = first_word(line);
        let last_letter = (end - line.len() + line.trim_end().len()).saturating_sub(1);
        let block = quoted.get(quoted.partition_point(|span| span.end <= last_letter));
        let is_quoted = block.is_some_and(|span| span.contains(&last_letter));
        (word.eq_ignore_ascii_case("/fs-dismiss") && !is_quoted).then(|| dismissal(rest))
    });
    let commands: Vec<_> = opening
        .into_iter()
        .chain(dismissals)
        .take(MAX_COMMANDS + 1)
        .collect();
    if commands.len() > MAX_COMMANDS {
        vec![Command::TooMany]
    } else {
        commands
    }
}

fn dismissal(arguments: &str) -> Command {
    let (word, rest) = first_word(arguments);
    let id = word
        .trim_matches(|letter: char| letter.is_ascii_punctuation())
        .trim_start_matches("f_")
        .to_lowercase();
    if id.len() == 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        Command::Dismiss {
            id: Some(id),
            reason: reason(rest),
        }
    } else {
        Command::Dismiss {
            id: None,
            reason: reason(arguments),
        }
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_once(char::is_whitespace).unwrap_or((text, ""))
}

fn reason(text: &str) -> String {
    let masked = crate::redact::mask(text);
    masked
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .take(MAX_REASON_CHARS)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_commands_as_people_type_them() {
        let dismiss = |id: Option<&str>, reason: &str| Command::Dismiss {
            id: id.map(Into::into),
            reason: reason.into(),
        };
        assert_eq!(parse("\r\n /FS-review please"), [Command::Review]);
        assert_eq!(
            parse("/fs-override the model\r\nis down"),
            [Command::Override {
                reason: "the model is down".into()
            }]
        );
        assert_eq!(
            parse("Two of these:\r\n/fs-dismiss `0A1b2c3d`: intended\r\n/fs-dismiss not a bug"),
            [
                dismiss(Some("0a1b2c3d"), "intended"),
                dismiss(None, "not a bug")
            ]
        );
    }

    #[test]
    fn talk_about_a_command_is_no_command() {
        for text in [
            "try /fs-review",
            "/fs-reviewer",
            "> /fs-dismiss 0a1b2c3d",
            "```\n/fs-dismiss 0a1b2c3d\n```",
        ] {
            assert_eq!(parse(text), [], "{text}");
        }
    }
}
