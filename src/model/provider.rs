//! The names of providers and models.

use std::{fmt, str::FromStr};

use itertools::Itertools;
use strum::IntoEnumIterator;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Provider {
    Anthropic,
    OpenAi,
    #[strum(serialize = "openai-compatible")]
    Compatible,
    Gemini,
    Azure,
    Bedrock,
    Vertex,
    Ollama,
}

impl FromStr for Provider {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::iter()
            .find(|provider| provider.to_string().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| {
                format!(
                    "`{text}` is not a provider; the providers are {}",
                    Self::iter().join(", ")
                )
            })
    }
}

/// A model's full name, `provider/name`. The name may contain more slashes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ModelId {
    pub provider: Provider,
    pub name: String,
}

impl FromStr for ModelId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().split_once('/') {
            Some((provider, name)) if !name.is_empty() => Ok(Self {
                provider: provider.parse()?,
                name: name.into(),
            }),
            _ => Err(format!(
                "`{text}` is not PROVIDER/NAME; the providers are {}",
                Provider::iter().join(", ")
            )),
        }
    }
}

impl fmt::Display for ModelId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.provider, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_keeps_its_own_slashes() {
        let id: ModelId = "openai-compatible/qwen/qwen3-coder".parse().unwrap();
        assert_eq!(
            (id.provider, id.name.as_str()),
            (Provider::Compatible, "qwen/qwen3-coder")
        );
        assert!(
            "gpt-5"
                .parse::<ModelId>()
                .unwrap_err()
                .contains("anthropic, openai, openai-compatible")
        );
    }
}
