//! Parses YAML with size limits, and reports errors with their line.

use serde::de::DeserializeOwned;
use serde_saphyr::{Error, MessageFormatter as _, UserMessageFormatter, granit_parser::Parser};

use super::{
    ConfigError,
    error::FileError,
    hints,
    source::{Location, RuleFile},
};
use crate::text;

const MAX_DEPTH: usize = 16;
const MAX_NODES: usize = 20_000;
const MAX_EXPANDED_BYTES: usize = 1 << 20;

/// Parses `yaml`, which is the whole file or its front matter. Returns the default if it has only comments.
pub fn parse<T: DeserializeOwned + Default>(file: &RuleFile, yaml: &str) -> Result<T, ConfigError> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_total_scalar_bytes: MAX_EXPANDED_BYTES,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_NODES },
    };
    let yaml = with_blank_strings_as_null(yaml);
    let value: Result<Option<T>, _> = serde_saphyr::from_str_with_options(&yaml, options);
    value
        .map(Option::unwrap_or_default)
        .map_err(|error| explain(file, &error).into())
}

/// Decodes and parses a whole file from the repository.
pub fn parse_file<T: DeserializeOwned + Default>(
    path: &str,
    bytes: &[u8],
) -> Result<T, ConfigError> {
    let file = RuleFile::decode(Location::Repo(path.to_owned()), bytes)?;
    parse(&file, &file.content)
}

/// Rewrites each `""` as null, so that both mean "not set". Every position in the text stays the same.
fn with_blank_strings_as_null(yaml: &str) -> String {
    let is_blank_string = |text: &&str| {
        ['"', '\''].into_iter().any(|quote| {
            let inside = text
                .strip_prefix(quote)
                .and_then(|rest| rest.strip_suffix(quote));
            inside.is_some_and(|inside| inside.bytes().all(|byte| byte == b' '))
        })
    };
    let mut rewritten = yaml.to_owned();
    for (_, span) in Parser::new_from_str(yaml).map_while(Result::ok) {
        if let Some(range) = span.byte_range()
            && let Some(blank) = yaml.get(range.clone()).filter(is_blank_string)
        {
            rewritten.replace_range(range, &format!("~{}", " ".repeat(blank.len() - 1)));
        }
    }
    rewritten
}

/// Splits a file into front matter and body. The front matter keeps its opening `---`, so line numbers stay correct.
pub fn split_front_matter(file: &RuleFile) -> Result<(&str, &str), ConfigError> {
    text::split_front_matter(&file.content).ok_or_else(|| {
        let help = "close it with a line of `---`";
        file.error_at(1, "the front matter never ends", help).into()
    })
}

fn explain(file: &RuleFile, error: &Error) -> FileError {
    let line = error.location().map_or(0, |location| location.line());
    match error.original_error() {
        Error::SerdeUnknownField { field, .. } if hints::is_operator_only(field) => {
            let problem = format!("only the operator sets `{field}`");
            let help = "endpoints, keys, budgets and commands come from flags, the environment or the CI job's inputs";
            FileError {
                quote: None,
                ..file.error_at(line, problem, help)
            }
        }
        Error::SerdeUnknownField {
            field, expected, ..
        } => file.error_at(
            line,
            format!("unknown key `{field}`"),
            hints::for_key(field, expected),
        ),
        Error::SerdeUnknownVariant {
            variant, expected, ..
        } => file.error_at(
            line,
            format!("unknown value `{variant}`"),
            hints::for_value(variant, expected),
        ),
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => {
            let problem =
                format!("it expands past {MAX_NODES} values, {MAX_DEPTH} levels or 1 MiB");
            file.error_at(
                line,
                problem,
                "write the values out, with fewer aliases and less nesting",
            )
        }
        other => {
            let message = UserMessageFormatter
                .format_message(other)
                .replace("\\nhelp: ", "\nhelp: ");
            let message = message
                .replace("mapping start", "`key: value` here")
                .replace("sequence start", "a list");
            let message =
                message.replace("invalid u64", "this is not a whole number without quotes");
            match message.split_once("\nhelp: ") {
                Some((problem, help)) => file.error_at(line, problem, help),
                None => {
                    let error = file.error_at(line, message, "");
                    FileError {
                        help: hints::for_line(error.quote.as_deref().unwrap_or_default()),
                        ..error
                    }
                }
            }
        }
    }
}
