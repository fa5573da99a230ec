//! Deserializers that validate each value as it is read, so that an error points to its line.

use std::{fmt, marker::PhantomData, time::Duration};

use serde::{
    Deserialize, Deserializer, Serializer,
    de::{self, Error as _, IntoDeserializer as _, SeqAccess, Visitor},
};
use serde_saphyr::Spanned;

use super::path_syntax;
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

/// Reads a value that may be empty. `compose` then leaves the key unset, so the default given here is never used.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Reads a list without its empty items, or one line whose items are separated by commas.
pub fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    deserializer.deserialize_any(List(PhantomData))
}

pub struct List<T>(pub PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
    type Value = Vec<T>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a list")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Vec<T>, E> {
        Ok(Vec::new())
    }

    fn visit_str<E: de::Error>(self, line: &str) -> Result<Vec<T>, E> {
        let mut braces = 0;
        let items = line.split(|character| {
            braces += i32::from(character == '{') - i32::from(character == '}');
            character == '\n' || character == ',' && braces == 0
        });
        items
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .map(|item| T::deserialize(item.into_deserializer()))
            .collect()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element::<Option<T>>()? {
            items.extend(item);
        }
        Ok(items)
    }
}

/// Reads one of YAML's words for true and false, in any letter case.
pub fn as_bool(word: &str) -> Option<bool> {
    match word.to_lowercase().as_str() {
        "true" | "yes" | "on" | "y" => Some(true),
        "false" | "no" | "off" | "n" => Some(false),
        _ => None,
    }
}

/// Converts a name to the enums' spelling: lowercase, with `-` for `_`.
pub fn as_name(written: &str) -> String {
    written.to_lowercase().replace('_', "-")
}

/// Reads one of an enum's names in any letter case, with `_` or `-`.
pub fn choice<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    let choice = Option::<Choice<T>>::deserialize(deserializer)?;
    Ok(choice.map(|choice| choice.0).unwrap_or_default())
}

/// Reads a [`list`] of [`choice`]s.
pub fn choices<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    let choices: Vec<Choice<T>> = list(deserializer)?;
    Ok(choices.into_iter().map(|choice| choice.0).collect())
}

struct Choice<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Choice<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Name<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Name<T> {
            type Value = T;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("a name")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<T, E> {
                T::deserialize(as_name(name).into_deserializer())
            }
        }
        deserializer.deserialize_string(Name(PhantomData)).map(Self)
    }
}

/// Like [`list`], but keeps the location of each item.
pub fn spanned_list<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Spanned<String>>, D::Error> {
    let written = Spanned::<Written>::deserialize(deserializer)?;
    let on_this_line = |item| Spanned::new(item, written.referenced, written.defined);
    Ok(match &written.value {
        Written::Line(items) => items.iter().cloned().map(on_this_line).collect(),
        Written::List(items) => items.clone(),
    })
}

enum Written {
    Line(Vec<String>),
    List(Vec<Spanned<String>>),
}

impl<'de> Deserialize<'de> for Written {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(WrittenVisitor)
    }
}

struct WrittenVisitor;

impl<'de> Visitor<'de> for WrittenVisitor {
    type Value = Written;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a list")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Written, E> {
        Ok(Written::List(Vec::new()))
    }

    fn visit_str<E: de::Error>(self, line: &str) -> Result<Written, E> {
        List(PhantomData).visit_str(line).map(Written::Line)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Written, A::Error> {
        List(PhantomData).visit_seq(list).map(Written::List)
    }
}

fn checked<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
    is_valid: impl FnOnce(&T) -> bool,
    message: &str,
) -> Result<T, D::Error> {
    match Option::deserialize(deserializer)? {
        Some(value) if !is_valid(&value) => Err(D::Error::custom(message)),
        value => Ok(value.unwrap_or_default()),
    }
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

const MAX_LANGUAGE_CHARS: usize = 40;

/// Reads a language's name or code. `no` means Norwegian here, not YAML's false.
pub fn language<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let is_language = |name: &str| {
        name.starts_with(char::is_alphabetic)
            && name.chars().count() <= MAX_LANGUAGE_CHARS
            && !name.contains(|it: char| it.is_control() || it == '`')
            && !["true", "false"].contains(&name.to_lowercase().as_str())
    };
    checked(
        deserializer,
        |name: &Option<String>| name.as_deref().map(str::trim).is_none_or(is_language),
        "not a language\nhelp: write its name or its code on one short line, such as `German` or `pt-BR`",
    )
}

/// Reads the path of a file, whose folders may be separated by backslashes.
pub fn path<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let path: Option<String> = Option::deserialize(deserializer)?;
    Ok(path.map(|path| path_syntax::with_forward_slashes(&path)))
}

pub fn other_mode<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Mode>, D::Error> {
    let message = "`others` cannot be `gate`\nhelp: to gate every pull request, remove `accounts` and `signature`";
    match Option::deserialize(deserializer)? {
        Some(Choice(Mode::Gate)) => Err(D::Error::custom(message)),
        mode => Ok(mode.map(|Choice(mode)| mode)),
    }
}

pub const NOT_PREFIXES: &str =
    "protected paths are prefixes, not patterns\nhelp: write them like `deploy/` or `Dockerfile`";

/// Normalises a protected path to a prefix of git paths. Returns `None` if it cannot be written as a prefix.
pub fn as_prefix(written: &str) -> Option<String> {
    let path = path_syntax::with_forward_slashes(written.trim()).replace('\\', "");
    let folder = path.strip_suffix("**").filter(|rest| rest.ends_with('/'));
    let prefix = path_syntax::from_root(folder.unwrap_or(&path));
    let is_pattern = prefix.contains(['*', '?']) || prefix.contains('{') && prefix.contains(',');
    let matches_nothing = prefix.starts_with("../") || prefix.contains(char::is_control);
    (!prefix.is_empty() && !is_pattern && !matches_nothing).then_some(prefix)
}

pub fn prefixes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let written: Vec<String> = list(deserializer)?;
    written
        .iter()
        .map(|path| as_prefix(path).ok_or_else(|| D::Error::custom(NOT_PREFIXES)))
        .collect()
}

pub mod wait {
    use super::{Deserialize, Deserializer, Duration, Serializer, or_default, parsed};

    const LONGEST: Duration = Duration::from_secs(6 * 60 * 60);

    pub fn serialize<S: Serializer>(wait: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(*wait))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        or_default(deserializer).map(|Wait(wait)| wait)
    }

    #[derive(Default)]
    struct Wait(Duration);

    impl<'de> Deserialize<'de> for Wait {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            parsed(deserializer, |text| {
                let wait = humantime::parse_duration(text)
                    .ok()
                    .filter(|wait| *wait <= LONGEST);
                wait.map(Self)
                    .ok_or("not a duration of six hours or less\nhelp: write it like `90s` or `5m`")
            })
        }
    }
}
