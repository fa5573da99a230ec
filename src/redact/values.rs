//! Distinguishes a value that could be a secret from a placeholder, a reference or code.

use bstr::ByteSlice;

/// Values that are not secrets: types, booleans, validation rules, and common tutorial passwords.
const PLACEHOLDERS: &str = "admin bail boolean changeme change_me change-me confirmed default encrypted false filled guest \
    hashed hidden inherit mysql none null nullable optional pass passed password postgres read required root secret \
    sometimes string test text token true write";
const PLACEHOLDER_PREFIXES: [&str; 6] = ["your-", "your_", "your ", "xxx", "/run/secrets/", "{{"];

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
const REFERENCE_PREFIXES: [&str; 6] = ["var.", "local.", "!secret ", "!ref ", "!vault", "op://"];

/// Whether the value could be a secret, and can be masked without hiding code.
pub fn is_literal(value: &[u8]) -> bool {
    let lower = value.to_ascii_lowercase();
    // Laravel separates the rules for a field with `|`.
    let first = lower.split_str("|").next().unwrap_or_default();
    let is_placeholder = PLACEHOLDERS
        .split_whitespace()
        .any(|it| it.as_bytes() == first)
        || PLACEHOLDER_PREFIXES
            .iter()
            .any(|it| lower.starts_with_str(it));
    let has_word = value
        .iter()
        .any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
    has_word && !is_placeholder && !is_reference(value) && !is_command(value)
}

/// Whether the value has code in it, or is a command line.
pub fn is_command(value: &[u8]) -> bool {
    let has = |parts: &[&str]| parts.iter().any(|part| value.contains_str(part));
    let has_default = value.starts_with(b"${") && value.ends_with(b"}") && !value.contains(&b'(');
    has(&["$(", "#{", "${"]) && !has_default
        || value.contains(&b' ') && has(&["; ", "| ", "&&", "/", "`"])
}

/// Whether the value refers to a secret that is stored elsewhere, as `${TOKEN}` does.
pub fn is_reference(value: &[u8]) -> bool {
    let is_enclosed =
        |(open, close): &(&str, &str)| value.starts_with_str(open) && value.ends_with_str(close);
    // A default or a nested object may hold the secret itself.
    let holds_value = matches!(value, [b'$', b'{', next, ..] | [b'{', next, ..] if *next != b'{')
        && value.contains(&b':')
        && !value.contains_str(":?");
    let lower = value.to_ascii_lowercase();
    BRACKETS.iter().any(is_enclosed) && !holds_value
        || value.strip_prefix(b"$").is_some_and(is_upper_name)
        || REFERENCE_PREFIXES
            .iter()
            .any(|it| lower.starts_with_str(it))
}

/// Whether the name has only capitals, digits and underscores, like a constant or an environment variable.
pub fn is_upper_name(name: &[u8]) -> bool {
    name.iter()
        .all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
}
