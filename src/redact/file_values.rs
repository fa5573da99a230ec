//! Finds the values to mask that depend on the kind of file, such as every value in a `.env` file.

use std::ops::Range;

use super::{
    Pattern,
    literals::{self, Assignments},
    values,
};
use crate::files::{self, CredentialsFormat};

/// The part of a line in a credentials file that stays readable: its key, a section heading, or YAML's merge key.
static KEY: Pattern = Pattern::new(
    &[],
    r#"(?x) ^ (?: \xEF\xBB\xBF )? [\ \t]* (?: [\#;] [\ \t]* )? (?: (?: export | set | - ) \ + )?
    (?: \[ [\w\ ."-]* \] [\ \t]* $
      | " [\w./@:\ -]+ " [\ \t]* :
      | [\w.-]+ : (?: [\ \t] | $ )
      | [A-Z][A-Z0-9_]* = $
      | <<: \ \* [\w-]+ $
      | [\w./@:-]+ [\ \t]* = (?<value> [^=] ) )"#,
);
static KUBERNETES_DATA: Pattern = Pattern::new(
    &["data", "stringData"],
    r#"(?m)^[ \t]*"?(?:data|stringData)"?:[ \t{]*\r?$"#,
);

static KUBERNETES_SECRET: Pattern =
    Pattern::new(&["Secret"], r#"(?m)^[ \t-]*"?kind"?:[ \t]*["']?Secret\b"#);

/// The byte ranges to mask in the text of the file at `path`.
pub fn find(path: &str, text: &str) -> Vec<Range<usize>> {
    match CredentialsFormat::of(path) {
        Some(format) => {
            let mut start = 0;
            let lines = text.split_inclusive('\n').map(|line| {
                start += line.len();
                start - line.len()..start
            });
            lines.filter_map(|line| value(text, line, format)).collect()
        }
        None if files::is_translation(path) => Vec::new(),
        // In a manifest, a key with `password` in it is the name of a script or a package.
        None if files::is_manifest(path) => literals::in_commands(text),
        None if files::is_settings(path) || files::is_script(path) => {
            let assignments = if files::has_extension(path, "cfg cnf conf ini properties") {
                Assignments::Ini
            } else {
                Assignments::Shell
            };
            [
                literals::in_settings(text, assignments),
                kubernetes_secrets(text),
            ]
            .concat()
        }
        None => literals::in_code(text),
    }
}

/// The range to mask in one line of a credentials file. It looks at no other line, so it also works on a hunk.
fn value(text: &str, line: Range<usize>, format: CredentialsFormat) -> Option<Range<usize>> {
    let bytes = text[line.clone()].trim_ascii_end().as_bytes();
    let key_end = match (format, KEY.captures(bytes).next()) {
        (CredentialsFormat::Plain, _) | (CredentialsFormat::Keyed, None) => 0,
        (CredentialsFormat::Shell, None) => return None,
        (_, Some(key)) => key
            .name("value")
            .map_or(key.get_match().end(), |it| it.start()),
    };
    let rest = bytes[key_end..].trim_ascii_start();
    let mut start = bytes.len() - rest.len();
    let mut value = rest.strip_suffix(b",").unwrap_or(rest);
    if let [open @ (b'"' | b'\''), inner @ .., close] = value
        && open == close
    {
        start += 1;
        value = inner;
    }
    let is_structure = value.iter().all(|byte| b"{}[],|>-".contains(byte));
    let is_switch = value == b"true" || value == b"false";
    let is_code = values::is_reference(value)
        || format == CredentialsFormat::Shell && values::is_command(value);
    (!is_structure && !is_switch && !is_code)
        .then(|| line.start + start..line.start + start + value.len())
}

/// The values of a Kubernetes `Secret`.
fn kubernetes_secrets(text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let mut start = 0;
    for document in text.split_inclusive("\n---") {
        if KUBERNETES_SECRET.is_match(document.as_bytes()) {
            let mut done = 0;
            for found in KUBERNETES_DATA.captures(document.as_bytes()) {
                let offset = found.get_match().start();
                if offset >= done {
                    let lines = literals::nested_lines(document.as_bytes(), offset);
                    done = lines.last().map_or(offset, |line| line.end);
                    let lines = lines
                        .into_iter()
                        .map(|line| start + line.start..start + line.end);
                    spans.extend(
                        lines.filter_map(|line| value(text, line, CredentialsFormat::Keyed)),
                    );
                }
            }
        }
        start += document.len();
    }
    spans
}

#[cfg(test)]
mod tests {
    use crate::redact::{MASK, mask_file};

    #[test]
    fn masking_any_file_keeps_its_lines() {
        let pieces = [
            "\n",
            "\r\n",
            "\n  ",
            "\"",
            "'",
            " ",
            "=",
            ": ",
            "é",
            "\\",
            "password",
            "API_TOKEN",
            "quincejam",
            "|",
            ">",
            "<",
            "#",
            "${",
            "}",
            "[",
            "]",
            ",",
            "kind: Secret\ndata:\n  ",
            "\u{feff}",
            MASK,
        ];
        let mut random = fastrand::Rng::with_seed(2);
        for path in [".env", ".envrc", ".netrc", "a.yaml", "a.ini", "a.py"].repeat(500) {
            let text: String = (0..random.usize(..12))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            let masked = mask_file(path, &text);
            assert_eq!(
                masked.matches('\n').count(),
                text.matches('\n').count(),
                "{path}: {text:?}"
            );
        }
    }
}
