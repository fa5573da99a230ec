//! Escapes text that GitLab would run as a quick action by our user, such as the line `/approve`.

use itertools::Itertools;

/// Escapes every line that looks like a quick action.
///
/// Code blocks are included, because GitLab versions differ on where one ends. Carriage returns are removed first, as
/// GitLab does.
pub fn escape_commands(body: &str) -> String {
    let escape = |line: &str| {
        if is_command(line) {
            format!("\\{line}")
        } else {
            line.to_owned()
        }
    };
    body.replace('\r', "")
        .trim_start()
        .split('\n')
        .map(escape)
        .join("\n")
}

pub fn has_command(body: &str) -> bool {
    body.replace('\r', "").lines().any(is_command)
}

fn is_command(line: &str) -> bool {
    let name = line
        .strip_prefix('/')
        .and_then(|rest| rest.split(char::is_whitespace).next());
    name.is_some_and(|name| {
        !name.is_empty()
            && name
                .chars()
                .all(|letter| letter.is_alphanumeric() || letter == '_')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_escaped_in_code_blocks_and_around_carriage_returns() {
        assert_eq!(
            escape_commands(" /close\n\r/APP\rROVE\n```\n/label ~x\n"),
            "\\/close\n\\/APPROVE\n```\n\\/label ~x\n"
        );
    }

    #[test]
    fn code_and_our_own_commands_are_left_alone() {
        let text = "// comment\n/* block */\n/usr/bin/env\n/fs-review\nand /close\n/";
        assert_eq!(escape_commands(text), text);
    }

    #[test]
    fn no_command_remains_and_escaping_twice_changes_nothing() {
        let mut random = fastrand::Rng::with_seed(5);
        let pieces = ["/", "close", "\r", "\n", " ", "```", "\\", "é"];
        for _ in 0..500 {
            let text: String = (0..12)
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            let safe = escape_commands(&text);
            assert!(!has_command(&safe), "{text:?}");
            assert_eq!(escape_commands(&safe), safe);
        }
    }
}
