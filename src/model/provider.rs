//! The providers: their names, addresses and keys.

use std::{fmt, str::FromStr};

use itertools::Itertools;
use secrecy::{ExposeSecret, SecretString};
use strum::IntoEnumIterator;
use url::Url;

use super::ModelError;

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
}

impl Provider {
    /// Where its own tools keep the key. A compatible server is never handed the key meant for OpenAI.
    pub fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["ANTHROPIC_API_KEY"],
            Self::OpenAi => &["OPENAI_API_KEY"],
            Self::Compatible => &["OPENAI_COMPATIBLE_API_KEY"],
            Self::Gemini => &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
            Self::Azure => &["AZURE_OPENAI_API_KEY"],
            Self::Bedrock => &["AWS_BEARER_TOKEN_BEDROCK"],
            Self::Vertex => &["GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN"],
        }
    }

    pub(super) fn speaks_messages(self) -> bool {
        matches!(self, Self::Anthropic | Self::Bedrock | Self::Vertex)
    }
}

impl FromStr for Provider {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::iter()
            .find(|provider| provider.to_string().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| {
                format!(
                    "`{text}` is not a provider; they are {}",
                    Self::iter().join(", ")
                )
            })
    }
}

/// `provider/name`. The name may hold slashes of its own.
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

/// How to reach one provider.
#[derive(Clone, Debug, Default)]
pub struct Access {
    pub key: Option<SecretString>,
    pub base_url: Option<Url>,
    /// Bedrock and Vertex.
    pub region: Option<String>,
    /// Vertex.
    pub project: Option<String>,
}

impl Access {
    /// `is_main` says whether `FS_REVIEW_API_KEY` and `FS_REVIEW_BASE_URL` belong to this provider.
    pub(super) fn check(&self, id: &ModelId, is_main: bool) -> Result<(), ModelError> {
        let lacks = |what, help: String| {
            Err(ModelError::Missing {
                model: id.to_string(),
                what,
                help,
            })
        };
        let variables = is_main
            .then_some(&"FS_REVIEW_API_KEY")
            .into_iter()
            .chain(id.provider.key_variables());
        let variables = variables.copied().collect_vec().join(" or ");
        match self.secret() {
            None if id.provider != Provider::Compatible => {
                return lacks("API key", format!("set {variables}"));
            }
            Some(key) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
                return lacks(
                    "usable API key",
                    format!("{variables} holds a space or a line break; copy it again"),
                );
            }
            _ => {}
        }
        match id.provider {
            Provider::Vertex if self.project.is_none() => {
                lacks("project", "set FS_REVIEW_VERTEX_PROJECT".into())
            }
            _ if self.base(id.provider).is_some() => Ok(()),
            Provider::Bedrock => lacks(
                "region",
                "set FS_REVIEW_BEDROCK_REGION or AWS_REGION".into(),
            ),
            Provider::Vertex => lacks(
                "region",
                "set FS_REVIEW_VERTEX_REGION to a region, or to global".into(),
            ),
            _ if is_main => lacks(
                "address",
                "set FS_REVIEW_BASE_URL to the server's URL, ending in /v1".into(),
            ),
            provider => lacks(
                "address",
                format!("add {provider}=URL to FS_REVIEW_PROVIDER_URLS"),
            ),
        }
    }

    pub(super) fn secret(&self) -> Option<&str> {
        self.key.as_ref().map(ExposeSecret::expose_secret)
    }

    pub(super) fn vertex_region(&self) -> &str {
        self.region.as_deref().unwrap_or("global")
    }

    /// The API's root. An address with no path gets the provider's usual one.
    pub(super) fn base(&self, provider: Provider) -> Option<Url> {
        let mut url = self
            .base_url
            .clone()
            .or_else(|| self.usual_host(provider)?.parse().ok())?;
        if url.path() == "/" {
            url.set_path(match provider {
                Provider::Gemini => "/v1beta",
                Provider::Azure => "/openai/v1",
                Provider::Bedrock => "/",
                _ => "/v1",
            });
        }
        Some(url)
    }

    fn usual_host(&self, provider: Provider) -> Option<String> {
        let host = match provider {
            Provider::Anthropic => "api.anthropic.com".into(),
            Provider::OpenAi => "api.openai.com".into(),
            Provider::Gemini => "generativelanguage.googleapis.com".into(),
            Provider::Compatible | Provider::Azure => return None,
            Provider::Bedrock => format!("bedrock-runtime.{}.amazonaws.com", self.region.as_ref()?),
            Provider::Vertex => match self.vertex_region() {
                "global" => "aiplatform.googleapis.com".into(),
                region @ ("us" | "eu") => format!("aiplatform.{region}.rep.googleapis.com"),
                region => format!("{region}-aiplatform.googleapis.com"),
            },
        };
        Some(format!("https://{host}"))
    }
}

/// `base` with more segments, each escaped. A query, such as Azure's `api-version`, stays.
pub(super) fn below(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(Provider::Anthropic, None, "https://api.anthropic.com/v1")]
    #[case(
        Provider::Bedrock,
        Some("eu-west-1"),
        "https://bedrock-runtime.eu-west-1.amazonaws.com/"
    )]
    #[case(Provider::Vertex, None, "https://aiplatform.googleapis.com/v1")]
    #[case(
        Provider::Vertex,
        Some("eu"),
        "https://aiplatform.eu.rep.googleapis.com/v1"
    )]
    #[case(
        Provider::Vertex,
        Some("us-east5"),
        "https://us-east5-aiplatform.googleapis.com/v1"
    )]
    fn a_provider_has_its_usual_address(
        #[case] provider: Provider,
        #[case] region: Option<&str>,
        #[case] url: &str,
    ) {
        let access = Access {
            region: region.map(Into::into),
            ..Access::default()
        };
        assert_eq!(access.base(provider).unwrap().as_str(), url);
    }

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
