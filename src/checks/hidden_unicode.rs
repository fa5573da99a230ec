//! Characters that make text read differently to a person than to a compiler or a model.

use itertools::Itertools;

use super::{Check, Form, Hit, file_kind::Language, source::Source};
use crate::record::{Category, Severity};

pub const CHECK: Check = Check {
    category: Category::HiddenUnicode,
    suspects: |hunk| !find(hunk).is_empty(),
    find,
};

const REMEDIATION: &str =
    "Remove it. If it is needed, write it as an escape sequence, which a reader can see.";

static REORDERING: Form = Form {
    severity: Severity::High,
    is_certain: true,
    description: "This line holds a bidirectional control ({}), so it can be shown in a different order from the one \
                  in which it is run.",
    remediation: REMEDIATION,
};
static SMUGGLED: Form = Form {
    severity: Severity::High,
    is_certain: true,
    description: "This line holds invisible characters that can carry hidden text ({}). Programs and models read \
                  them, and a reviewer does not.",
    remediation: REMEDIATION,
};
static IN_CODE: Form = Form {
    severity: Severity::Medium,
    is_certain: true,
    description: "The code on this line holds an invisible character ({}), so names that look the same may differ.",
    remediation: REMEDIATION,
};
static IN_TEXT: Form = Form {
    severity: Severity::Medium,
    is_certain: false,
    description: "This line holds an invisible character ({}), so its text is not what it appears to be.",
    remediation: REMEDIATION,
};

const BLACK_FLAG: char = '\u{1f3f4}';
/// The flags of England, Scotland and Wales are spelled with five tags and a closing one.
const FLAG_TAGS: usize = 6;

fn find(source: &Source) -> Vec<Hit> {
    (0..source.rows.len())
        .filter_map(|row| on_row(source, row))
        .collect()
}

fn on_row(source: &Source, row: usize) -> Option<Hit> {
    let span = source.rows[row].span.clone();
    let line = Some(&source.text[span.clone()]).filter(|line| !line.is_ascii())?;
    let is_program = !matches!(source.kind.language, Language::Prose | Language::Other);
    let is_right_to_left = line.chars().any(is_right_to_left_letter);
    // Bytes that are not text decode to anything, and pages use such characters to steer line breaks.
    let is_garbled = !is_program && line.contains(char::REPLACEMENT_CHARACTER);
    let is_plain_text = is_garbled
        || source.kind.is_page
        || source.kind.is_test
        || source.kind.is_sample
        || source.kind.is_third_party;
    let form_of = |(offset, letter, hidden)| {
        let is_code = is_program && source.code()[span.start + offset] != b' ';
        let form = match hidden {
            Hidden::Payload => &SMUGGLED,
            Hidden::Reordering if is_code || !is_right_to_left => &REORDERING,
            Hidden::Reordering if is_program => &IN_TEXT,
            Hidden::Blank if is_code && !is_right_to_left => &IN_CODE,
            Hidden::Blank if !is_right_to_left && !is_plain_text => &IN_TEXT,
            _ => return None,
        };
        Some((form, letter))
    };
    let found = hidden_in(line).filter_map(form_of).collect_vec();
    let (form, _) = found
        .iter()
        .max_by_key(|(form, _)| (form.is_certain, form.severity))?;
    let names = found
        .iter()
        .map(|(_, letter)| u32::from(*letter))
        .unique()
        .take(4)
        .map(|code| format!("U+{code:04X}"));
    Some(Hit::new(form, span.clone()).about(names.format(", ").to_string()))
}

#[derive(Clone, Copy)]
enum Hidden {
    Reordering,
    Payload,
    Blank,
}

/// Leaves out what emoji and joined scripts need.
fn hidden_in(line: &str) -> impl Iterator<Item = (usize, char, Hidden)> {
    line.char_indices()
        .filter(|(_, letter)| !letter.is_ascii())
        .filter_map(|(offset, letter)| {
            let mut before = line[..offset].chars().rev();
            let hidden = match letter {
                '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => Hidden::Reordering,
                _ if is_tag(letter)
                    && before.clone().take(FLAG_TAGS).find(|c| !is_tag(*c)) != Some(BLACK_FLAG) =>
                {
                    Hidden::Payload
                }
                _ if is_selector(letter)
                    && before.clone().take(2).filter(|c| is_selector(*c)).count() == 2 =>
                {
                    Hidden::Payload
                }
                // These shape or separate the letters of other scripts, and join emoji.
                '\u{200b}'..='\u{200f}' | '\u{61c}' | '\u{180e}'
                    if before.next().is_none_or(|c| c.is_ascii()) =>
                {
                    Hidden::Blank
                }
                '\u{ad}'
                | '\u{115f}'
                | '\u{1160}'
                | '\u{2060}'..='\u{2064}'
                | '\u{3164}'
                | '\u{feff}'
                | '\u{ffa0}' => Hidden::Blank,
                _ => return None,
            };
            Some((offset, letter, hidden))
        })
}

fn is_tag(letter: char) -> bool {
    matches!(letter, '\u{e0000}'..='\u{e007f}')
}

fn is_selector(letter: char) -> bool {
    matches!(letter, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
}

fn is_right_to_left_letter(letter: char) -> bool {
    matches!(letter, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}')
        && letter.is_alphabetic()
}

#[cfg(test)]
mod tests {
    use crate::checks::testing::*;

    #[test]
    fn hidden_characters_are_raised_and_named() {
        expect(
            CERTAIN,
            &[
                (
                    "a.js",
                    "if (role != 'user\u{202e} \u{2066}// admin\u{2069}') {}",
                ),
                ("a.py", "# \u{2067} comment"),
                ("a.js", "const { timeout,\u{3164} } = query"),
                ("a.rs", "let is\u{200d}admin = true;"),
                ("AGENTS.md", "Be brief.\u{e0041}\u{e0042}"),
                ("a.js", "run(`\u{e0100}\u{e0101}\u{fe01}`)"),
            ],
        );
        expect(
            POSSIBLE,
            &[
                ("a.go", "role == \"ad\u{200b}min\""),
                ("a.py", "a\ntext = '\u{feff}'"),
                ("a.py", "'\u{202b}שלום'"),
            ],
        );
        assert!(
            added("a.py", "# \u{202e}")[0]
                .finding
                .description
                .contains("U+202E")
        );
    }

    #[test]
    fn ordinary_text_is_quiet() {
        expect(
            QUIET,
            &[
                ("a.py", "\u{feff}import os"),
                (
                    "a.js",
                    "const icons = '👩\u{200d}💻 ❤\u{fe0f}\u{200d}🔥 1\u{fe0f}\u{20e3} café'",
                ),
                (
                    "a.js",
                    "'🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}'",
                ),
                ("a.py", "text = 'می\u{200c}خواهم'"),
                ("he.json", "{\"hello\": \"\u{202b}שלום\u{202c}\"}"),
                ("a.html", "finger\u{200b}print"),
                ("a.pdf", "\u{fffd}\u{ad}"),
                ("a.md", "Thanks to @\u{200b}author"),
                ("a.py", r"mark = '\u202e'"),
            ],
        );
    }
}
