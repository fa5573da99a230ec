//! Literals under a password's key. They are hidden whatever they look like, and raise no finding.

use std::ops::Range;

use bstr::ByteSlice;
use regex::bytes::Captures;

use super::Pattern;

/// All three are matched against the text in lower case.
static IN_CODE: Pattern = Pattern::new(
    &["pass", "pwd"],
    r#"(?x)
    (?: pass(?:word|wd|phrase) | _pass | _pwd )
    ["']? \]? [\ \t]* (?: :\ &?(?:'static\ )?str(?:ing)?\ ? )? (?: := | => | [:=] ) [\ \t]* [bur]?
    (?: " (?<double> (?: [^"\\\r\n] | \\[^\r\n] ){4,200} ) " | ' (?<single> [^'\r\n]{4,200} ) ' )
    | (?: [;?&] (?: password | pwd ) | --password ) = (?<inline> [^\s;&|"'`<]{4,} )
    | (?<name> password | passwd | _pass | _pwd ) = (?<shell> [^\s;&|"'`<(),]{4,} ) (?: \s | $ )"#,
);
static IN_SETTINGS: Pattern = Pattern::new(
    &["pass", "pwd", "secret", "token", "key", "credential"],
    r#"(?xm)
    (?<line_start> ^ [\ \t]* (?: [\#;*-] [\ \t]* )? [\w.\[\]-]*? )?
    (?: (?<password> pass(?:word|wd|phrase)s? | (?: \b | _ ) (?: pass | pwd ) | requirepass )
      | secret | token | credentials? | key_base | key-data
      | (?:api|access|account|auth|encryption|license|master|private|secret|signing) [_.-]? key )
    (?: [_.-] (?: prod(?:uction)? | live | stag(?:e|ing) | dev | old | new | v?\d{1,2} ) )?
    (?<separator> ["'`]? [\ \t]* [:=] [\ \t]* | ["']? \r?\n [\ \t]+ value: [\ \t]* | " [\ \t]+ value= | > )
    (?: " (?<double> (?: [^"\\\r\n] | \\[^\r\n] )* ) "
      | ' (?<single> (?: [^'\r\n] | '' )* ) '
      | (?<bare> [^\s"'] \S* ) )"#,
);
static DIRECTIVE: Pattern = Pattern::new(
    &["pass", "masterauth"],
    r"(?m)^[ \t]*(?:requirepass|masterauth|password|auth_pass|bindpw)[ \t]+([^\s=:]\S{3,})[ \t]*\r?$",
);

/// Values that are no secret: types, switches, and what every tutorial uses.
const STAND_INS: &str = "admin boolean changeme change_me change-me default false guest hidden inherit mysql none null \
    optional pass password postgres read required root secret string test text token true write";

/// In code: quoted literals, shell assignments, and parts of connection strings.
pub fn in_code(text: &str) -> Vec<Range<usize>> {
    let (bytes, lower) = (text.as_bytes(), text.as_bytes().to_ascii_lowercase());
    let literal = |found: Captures| {
        // In lower case it could be an argument whose value is a variable.
        let is_shell = found
            .name("name")
            .is_none_or(|name| !bytes[name.range()].iter().any(u8::is_ascii_lowercase));
        let found = ["double", "single", "inline", "shell"]
            .iter()
            .find_map(|name| found.name(name))?;
        let value = found.as_bytes();
        // A message or the name of a field, or the code between two strings.
        let is_wording = value.contains_str("password") && !value.iter().any(u8::is_ascii_digit);
        let is_between = value.starts_with(b" ") || value.starts_with(b"+");
        (is_shell && !is_wording && !is_between && is_literal(value)).then(|| found.range())
    };
    IN_CODE.captures(&lower).filter_map(literal).collect()
}

/// In settings and prose, where a value needs no quotes. With `has_commands`, `NAME=value` is a shell's assignment.
pub fn in_settings(text: &str, has_commands: bool) -> Vec<Range<usize>> {
    let lower = text.as_bytes().to_ascii_lowercase();
    let mut spans = in_code(text);
    let mut done = 0;
    for found in IN_SETTINGS.captures(&lower) {
        let values = match (
            found.name("double").or(found.name("single")),
            found.name("bare"),
        ) {
            (Some(quoted), _) => vec![quoted.range()],
            (_, Some(bare)) if bare.start() < done => continue,
            (_, Some(bare)) if matches!(bare.as_bytes(), b"|" | b"|-" | b"|+" | b">" | b">-") => {
                nested_lines(&lower, bare.start())
            }
            (_, bare) => Vec::from_iter(
                bare.and_then(|bare| bare_value(&lower, bare.range(), &found, has_commands)),
            ),
        };
        done = values.last().map_or(done, |span| span.end);
        spans.extend(values.into_iter().filter(|span| {
            let value = &lower[span.clone()];
            // A number under another key is a count or a lifetime.
            let is_long = value.len() >= 8 && !value.iter().all(u8::is_ascii_digit);
            (found.name("password").is_some() || is_long) && is_literal(value)
        }));
    }
    let directives = DIRECTIVE.captures(&lower).filter_map(|found| found.get(1));
    spans.extend(
        directives
            .filter(|it| is_literal(it.as_bytes()))
            .map(|it| it.range()),
    );
    spans
}

/// Where the value ends that starts with `word`. It is the rest of the line only if its key starts the line.
fn bare_value(
    text: &[u8],
    word: Range<usize>,
    found: &Captures,
    has_commands: bool,
) -> Option<Range<usize>> {
    let separator = &found["separator"];
    let starts_line = found.name("line_start").is_some() || separator.contains(&b'\n');
    let is_shell = has_commands && separator == b"=";
    let length = if separator == b">" {
        text[word.start..].find_byteset("<\r\n")?
    } else if starts_line && !is_shell {
        let line = text[word.start..].lines().next()?;
        let value = line.split_str(" #").next()?.trim_ascii_end();
        if is_command(value) && !is_reference(value) {
            word.len()
        } else {
            value.len()
        }
    } else if separator == b":" {
        // As in `rails credentials:edit`.
        return None;
    } else {
        text[word.clone()]
            .find_byteset(";&|\"'`")
            .unwrap_or(word.len())
    };
    Some(word.start..word.start + length)
}

/// The lines that are indented under the line at `offset`, without their indentation.
pub fn nested_lines(text: &[u8], offset: usize) -> Vec<Range<usize>> {
    let indent = |line: &[u8]| line.len() - line.trim_ascii_start().len();
    let mut start = text[..offset].rfind_byte(b'\n').map_or(0, |end| end + 1);
    let mut lines = text[start..].lines_with_terminator().map(|line| {
        start += line.len();
        (start - line.len(), line)
    });
    let depth = lines.next().map_or(0, |(_, line)| indent(line));
    lines
        .filter(|(_, line)| !line.trim_ascii().is_empty())
        .take_while(|(_, line)| indent(line) > depth)
        .map(|(start, line)| start + indent(line)..start + line.trim_ascii_end().len())
        .collect()
}

/// Whether the value could be a secret, and hiding it hides no code.
fn is_literal(value: &[u8]) -> bool {
    let is_word = |word: &str| value.eq_ignore_ascii_case(word.as_bytes());
    let is_stand_in = STAND_INS.split_whitespace().any(is_word)
        || ["your-", "your_", "your ", "xxx", "/run/secrets/", "{{"]
            .iter()
            .any(|it| value.starts_with_str(it));
    let has_word = value
        .iter()
        .any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
    has_word && !is_stand_in && !is_reference(value) && !is_command(value)
}

/// Whether the value has code in it, or is a command line.
fn is_command(value: &[u8]) -> bool {
    let has = |parts: &[&str]| parts.iter().any(|part| value.contains_str(part));
    let has_default = value.starts_with(b"${") && value.ends_with(b"}") && !value.contains(&b'(');
    has(&["$(", "#{", "${"]) && !has_default
        || value.contains(&b' ') && has(&["; ", "| ", "&&", "/", "`"])
}

/// Whether the value only says where the real one comes from, or is code.
pub fn is_reference(value: &[u8]) -> bool {
    const BRACKETS: [(&str, &str); 9] = [
        ("${", "}"),
        ("$(", ")"),
        ("#{", "}"),
        ("{{", "}}"),
        ("<%", "%>"),
        ("%(", ")s"),
        ("%env(", ")%"),
        ("<", ">"),
        ("{", "}"),
    ];
    let is_name = |name: &[u8]| {
        name.iter()
            .all(|byte| byte.is_ascii_alphabetic() || *byte == b'_')
    };
    let is_enclosed =
        |(open, close): &(&str, &str)| value.starts_with_str(open) && value.ends_with_str(close);
    // A default or a nested object may hold the secret itself.
    let holds_value = value.starts_with(b"${")
        && !value.starts_with(b"${{")
        && value.contains(&b':')
        && !value.contains_str(":?")
        || value.starts_with(b"{") && !value.starts_with(b"{{") && value.contains(&b':');
    BRACKETS.iter().any(is_enclosed) && !holds_value
        || value.strip_prefix(b"$").is_some_and(is_name)
        || ["!secret ", "!ref ", "!vault", "op://"].iter().any(|it| {
            value
                .get(..it.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(it.as_bytes()))
        })
}
