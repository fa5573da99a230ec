//! Finds invisible characters that make a person see different text than a compiler or a model reads.

use std::collections::HashSet;

use itertools::Itertools;

use super::{Check, Form, Hit, file_kind::Language, source::Source};
use crate::record::{Category, Severity};

pub const CHECK: Check = Check {
    category: Category::HiddenUnicode,
    may_match: |hunk| !find(hunk).is_empty(),
    find,
    reassess: |_, found| found,
};

const REMEDIATION: &str =
    "Remove it. If it is needed, write it as an escape sequence, which a reader can see.";

static REORDERING: Form = Form {
    severity: Severity::High,
    is_certain: true,
    title: "A hidden character reorders this line",
    description: "This line holds a bidirectional control ({}), so it can be shown in a different order from the one \
                  in which it is run.",
    remediation: REMEDIATION,
};
static HIDDEN_TEXT: Form = Form {
    severity: Severity::High,
    is_certain: true,
    title: "Invisible characters can hide text",
    description: "This line holds invisible characters that can carry hidden text ({}). Programs and models read \
                  them, and a reviewer does not.",
    remediation: REMEDIATION,
};
static IN_CODE: Form = Form {
    severity: Severity::Medium,
    is_certain: true,
    title: "An invisible character is in the code",
    description: "The code on this line holds an invisible character ({}), so names that look the same may differ.",
    remediation: REMEDIATION,
};
static IN_TEXT: Form = Form {
    severity: Severity::Medium,
    is_certain: false,
    title: "An invisible character is in the text",
    description: "This line holds an invisible character ({}), so its text is not what it appears to be.",
    remediation: REMEDIATION,
};

/// The delimiters of strings and comments.
const DELIMITERS: [&str; 8] = ["\"", "'", "`", "/*", "*/", "//", "# ", "--"];
const EMOJI_SELECTOR: char = '\u{fe0f}';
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
    // Binary data decodes to arbitrary characters, and web pages use invisible ones to control line breaks.
    let is_garbled = !is_program && line.contains(char::REPLACEMENT_CHARACTER);
    let is_plain_text = is_garbled
        || source.kind.is_page
        || source.kind.is_translation
        || source.kind.is_test
        || source.kind.is_sample
        || source.kind.is_third_party;
    let closed = closed_controls(line);
    let form_of = |(offset, letter, hidden)| {
        let at = span.start + offset;
        let is_code = is_program && source.code()[at] != b' ';
        let is_test_data = source.kind.is_test && source.syntax().string_at(at).is_some();
        let form = match hidden {
            Hidden::Payload if is_test_data => &IN_TEXT,
            Hidden::Payload => &HIDDEN_TEXT,
            Hidden::Direction if source.kind.is_translation || closed.contains(&offset) => {
                return None;
            }
            Hidden::Direction | Hidden::Override if is_code => &REORDERING,
            Hidden::Direction | Hidden::Override if is_right_to_left && !is_program => return None,
            Hidden::Direction | Hidden::Override
                if is_right_to_left || is_test_data || source.kind.is_translation =>
            {
                &IN_TEXT
            }
            Hidden::Direction if is_garbled || source.kind.language == Language::Prose => &IN_TEXT,
            Hidden::Direction | Hidden::Override => &REORDERING,
            Hidden::Blank | Hidden::Closing if is_right_to_left || closed.contains(&offset) => {
                return None;
            }
            Hidden::Blank if is_code && is_allowed_in_names(letter) => &IN_CODE,
            Hidden::Blank | Hidden::Closing if is_code || !is_plain_text => &IN_TEXT,
            Hidden::Blank | Hidden::Closing => return None,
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
    Some(Hit::new(form, span.clone()).with_subject(names.format(", ").to_string()))
}

/// The kinds of invisible character.
#[derive(Clone, Copy)]
enum Hidden {
    /// Opens an isolate or an embedding, which sets the direction of a run of text.
    Direction,
    /// Opens an override, which can also reverse the letters of a word.
    Override,
    /// Closes an isolate, an embedding or an override. By itself it reorders nothing.
    Closing,
    /// A tag character or a run of variation selectors, which can encode text.
    Payload,
    /// A zero-width character or a filler.
    Blank,
}

/// The offsets of the paired bidirectional controls that enclose only plain text, as in a translated message.
///
/// These are harmless. To disguise code, a control must cross the delimiter of a string or a comment, or nest in
/// another.
fn closed_controls(line: &str) -> HashSet<usize> {
    let controls = line.match_indices(is_bidirectional_control).collect_vec();
    let mut closed = HashSet::new();
    for [(start, opening), (end, closing)] in controls.array_windows() {
        let is_pair = matches!(
            (*opening, *closing),
            ("\u{2066}" | "\u{2067}" | "\u{2068}", "\u{2069}")
                | ("\u{202a}" | "\u{202b}", "\u{202c}")
        );
        let inside = &line[*start..*end];
        if is_pair && !DELIMITERS.iter().any(|it| inside.contains(it)) {
            closed.extend([*start, *end]);
        }
    }
    closed
}

fn is_bidirectional_control(letter: char) -> bool {
    matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether programming languages accept the character in an identifier.
///
/// Any other invisible character in code is a syntax error, or text in a template.
fn is_allowed_in_names(letter: char) -> bool {
    matches!(
        letter,
        '\u{200c}' | '\u{200d}' | '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}'
    )
}

/// The invisible characters of a line, with their offsets. Those that emoji and joined scripts need are left out.
fn hidden_in(line: &str) -> impl Iterator<Item = (usize, char, Hidden)> {
    line.char_indices()
        .filter(|(_, letter)| !letter.is_ascii())
        .filter_map(|(offset, letter)| {
            let mut before = line[..offset].chars().rev();
            let hidden = match letter {
                '\u{202d}' | '\u{202e}' => Hidden::Override,
                '\u{202c}' | '\u{2069}' => Hidden::Closing,
                _ if is_bidirectional_control(letter) => Hidden::Direction,
                _ if is_tag(letter)
                    && before.clone().take(FLAG_TAGS).find(|c| !is_tag(*c)) != Some(BLACK_FLAG) =>
                {
                    Hidden::Payload
                }
                _ if is_selector(letter)
                    && before.clone().take(2).filter(|c| is_selector(*c)).count() == 2
                    // Pasted emoji often repeat this selector, which encodes no text.
                    && !before.clone().take(2).chain([letter]).all(|c| c == EMOJI_SELECTOR) =>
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
    fn controls_that_are_closed_around_plain_text_are_quiet() {
        expect(
            QUIET,
            &[
                ("en.json", "{\"size\": \"\u{2066}{n} MB\u{2069}\"}"),
                (
                    "a.ts",
                    "const to = `\u{2068}${a}\u{2069}, \u{2068}${b}\u{2069}`",
                ),
                ("a.py", "phone = '\u{202a}+1 555 0100\u{202c}'"),
                ("a.tsx", "<b>\u{2066}{size} MB\u{2069}</b>"),
                ("app.ftl", "a = \u{2067}\u{2066}{ $n }'s\u{2069} MB\u{2069}"),
                ("locales/ar.yml", "size: \"\u{202b}%{n}\""),
                ("i18n/pl.json", "\"Zignoruj \u{200b}\u{200b}pamięć\""),
                ("a.md", "Done ✔\u{fe0f}\u{fe0f}\u{fe0f}\u{202c}"),
            ],
        );
    }

    #[test]
    fn controls_that_can_disguise_code_are_certain_even_if_closed() {
        expect(
            CERTAIN,
            &[
                ("a.js", "if (role != 'user\u{2067}' && b == '\u{2069}') {}"),
                ("a.c", "/* \u{2067} */ return; /* \u{2069} */"),
                (
                    "a.py",
                    "a = '\u{2067}\u{2066}b\u{2069} \u{2066}c\u{2069}\u{2069}'",
                ),
                ("a.py", "name = 'a\u{202e}gnp.exe\u{202c}'"),
                ("locales/en.js", "run(\u{2067}a, b)"),
                ("locales/en.json", "\"Hi\u{e0041}\u{e0042}\""),
            ],
        );
    }

    #[test]
    fn test_data_and_text_in_a_template_are_not_certain() {
        expect(
            POSSIBLE,
            &[
                ("tests/test_url.py", "check('//a\u{202e}.com')"),
                ("a.tsx", "<p>Daten\u{ad}schutz</p>"),
                ("locales/en.json", "\"\u{202e}text\u{202c}\""),
                ("a.md", "Open \u{202a}C:/notes"),
            ],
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
