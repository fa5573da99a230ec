//! Values that are checked as they are read, so that an error has their line.

use std::{fmt, time::Duration};

use serde::{
    Deserialize, Deserializer, Serializer,
    de::{self, Error as _, Visitor},
};

use crate::record::Mode;

/// Reads a string and parses it.
pub fn parsed<'de, D: Deserializer<'de>, T, E: fmt::Display>(
    deserializer: D,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<T, D::Error> {
    struct Parser<F>(F);
    impl<T, E: fmt::Display, F: FnOnce(&str) -> Result<T, E>> Visitor<'_> for Parser<F> {
        type Value = T;

        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("text")
        }

        fn visit_str<Error: de::Error>(self, text: &str) -> Result<T, Error> {
            (self.0)(text).map_err(Error::custom)
        }
    }
    deserializer.deserialize_string(Parser(parse))
}

/// A list or a section whose items are all commented out is null to YAML.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

fn checked<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
    is_valid: impl FnOnce(&T) -> bool,
    complaint: &str,
) -> Result<T, D::Error> {
    Some(or_default(deserializer)?)
        .filter(|value| is_valid(value))
        .ok_or_else(|| D::Error::custom(complaint))
}

pub fn score<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    checked(
        deserializer,
        |score| (0.0..=1.0).contains(score),
        "out of range\nhelp: use a number from 0 to 1",
    )
}

pub fn at_least_one<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    checked(
        deserializer,
        |count| *count > 0,
        "out of range\nhelp: use 1 or more",
    )
}

const NOT_A_MODEL: &str =
    "not a model's full name\nhelp: write PROVIDER/NAME, such as `openai/gpt-5-mini`";

pub fn is_model(name: &str) -> bool {
    let has_both_parts = name
        .split_once('/')
        .is_some_and(|(provider, name)| !provider.is_empty() && !name.is_empty());
    has_both_parts && !name.contains("://") && !name.contains(char::is_whitespace)
}

pub fn model<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    checked(
        deserializer,
        |name: &Option<String>| name.as_deref().is_none_or(is_model),
        NOT_A_MODEL,
    )
}

pub fn signature<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let complaint =
        "an empty signature is in every description\nhelp: give its text, or remove the key";
    checked(
        deserializer,
        |text: &Option<String>| text.as_ref().is_none_or(|text| !text.trim().is_empty()),
        complaint,
    )
}

pub fn other_mode<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Mode>, D::Error> {
    let complaint = "`others` cannot be `gate`\nhelp: to gate every pull request, remove `accounts` and `signature`";
    checked(deserializer, |mode| *mode != Some(Mode::Gate), complaint)
}

pub const NOT_PREFIXES: &str =
    "protected paths are prefixes, not patterns\nhelp: write them like `deploy/` or `Dockerfile`";

pub fn is_prefix(path: &str) -> bool {
    !path.is_empty() && !path.contains('*') && !path.starts_with('/') && !path.starts_with("./")
}

pub fn prefixes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    checked(
        deserializer,
        |paths: &Vec<String>| paths.iter().all(|path| is_prefix(path)),
        NOT_PREFIXES,
    )
}

pub mod wait {
    use super::{Deserializer, Duration, Serializer, parsed};

    const LONGEST: Duration = Duration::from_secs(6 * 60 * 60);

    pub fn serialize<S: Serializer>(wait: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(*wait))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        parsed(deserializer, |text| {
            let wait = humantime::parse_duration(text)
                .ok()
                .filter(|wait| *wait <= LONGEST);
            wait.ok_or("not a time of up to six hours\nhelp: write it like `90s` or `5m`")
        })
    }
}
