//! Detects a model's family and version from its name.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// A major and a minor number.
pub type Version = (u32, u32);

/// The version of a model whose name has none, such as `claude-mythos-preview` or `gemini-flash-latest`.
const NEWEST: Version = (99, 0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Claude(Version),
    /// OpenAI's hosted models. The o-series counts as GPT-5, because both are reasoning models.
    Gpt(Version),
    Gemini(Version),
    /// An open model, or a name that the operator chose.
    Other,
}

impl Family {
    /// Reads names such as `claude-3-5-haiku`, `us.anthropic.claude-sonnet-4-5-20250929-v1:0` and `ft:gpt-4o:acme::1`.
    pub fn of(name: &str) -> Self {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            let version = r"(?<major>[0-9])(?:[.-](?<minor>[0-9]{1,2})(?:[^0-9]|$))?";
            pattern(&format!(
                "(?:^|[/.:])(?<family>claude-(?:[a-z]+-)?|gemini-|gpt-|o)(?:{version})?"
            ))
        });
        let name = name.to_lowercase();
        let family = NAME.captures_iter(&name).find_map(|parts| {
            let number = |part| parts.name(part)?.as_str().parse().ok();
            let version = number("major").map(|major| (major, number("minor").unwrap_or(0)));
            match &parts["family"] {
                "gpt-" => version.filter(|_| !name.contains("gpt-oss")).map(Self::Gpt),
                "o" => version.map(|_| Self::Gpt((5, 0))),
                "gemini-" => Some(Self::Gemini(version.unwrap_or(NEWEST))),
                _ => Some(Self::Claude(version.unwrap_or(NEWEST))),
            }
        });
        family.unwrap_or(Self::Other)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{Family::*, *};

    #[rstest]
    #[case("claude-sonnet-5", Claude((5, 0)))]
    #[case("claude-sonnet-4-20250514", Claude((4, 0)))]
    #[case("claude-3-5-haiku-latest", Claude((3, 5)))]
    #[case("anthropic/claude-opus-4.6", Claude((4, 6)))]
    #[case("us.anthropic.claude-sonnet-4-5-20250929-v1:0", Claude((4, 5)))]
    #[case("claude-haiku-4-5@20251001", Claude((4, 5)))]
    #[case("claude-mythos-preview", Claude(NEWEST))]
    #[case("ft:gpt-4o:acme::abc123", Gpt((4, 0)))]
    #[case("openai/gpt-5.6-sol", Gpt((5, 6)))]
    #[case("gpt-5-2025-08-07", Gpt((5, 0)))]
    #[case("o3-mini", Gpt((5, 0)))]
    #[case("google/gemini-2.5-pro", Gemini((2, 5)))]
    #[case("gemini-4-argon", Gemini((4, 0)))]
    #[case("openai/gpt-oss-120b", Other)]
    #[case("olmo3", Other)]
    #[case("qwen3-claude-4-distill", Other)]
    fn the_family_is_detected_from_the_name(#[case] name: &str, #[case] family: Family) {
        assert_eq!(Family::of(name), family);
    }
}
