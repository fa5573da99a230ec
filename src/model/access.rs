//! How to reach a provider: its address and credentials.

use url::Url;

use super::{Credentials, ModelError, ModelId, Provider};

/// Endpoint paths to strip from a base URL. Cloud portals show the full URL, and users paste it.
const ENDPOINTS: [&str; 4] = ["/chat/completions", "/responses", "/messages", "/api/chat"];

/// How to reach one provider.
#[derive(Clone, Debug, Default)]
pub struct Access {
    pub credentials: Credentials,
    pub base_url: Option<Url>,
    /// Used by Bedrock and Vertex.
    pub region: Option<String>,
    /// Used by Vertex.
    pub project: Option<String>,
}

impl Access {
    /// Checks that the model has credentials and an address.
    ///
    /// `is_main` is true if `FS_REVIEW_API_KEY` and `FS_REVIEW_BASE_URL` apply to this provider.
    pub(super) fn check(&self, id: &ModelId, is_main: bool) -> Result<(), ModelError> {
        let missing = |what, help: String| {
            Err(ModelError::Missing {
                model: id.to_string(),
                what,
                help,
            })
        };
        self.credentials.check(id, is_main)?;
        match id.provider {
            Provider::Vertex if self.project.is_none() => {
                missing("project", "set FS_REVIEW_VERTEX_PROJECT".into())
            }
            _ if self.base(id.provider).is_some() => Ok(()),
            Provider::Bedrock => missing(
                "region",
                "set FS_REVIEW_BEDROCK_REGION or AWS_REGION".into(),
            ),
            Provider::Vertex => missing(
                "region",
                "set FS_REVIEW_VERTEX_REGION to a region, or to global".into(),
            ),
            _ if is_main => missing(
                "address",
                "set FS_REVIEW_BASE_URL to the server's URL, ending in /v1".into(),
            ),
            provider => missing(
                "address",
                format!("add {provider}=URL to FS_REVIEW_PROVIDER_URLS"),
            ),
        }
    }

    pub(super) fn vertex_region(&self) -> &str {
        self.region.as_deref().unwrap_or("global")
    }

    /// Returns the API's base URL. A URL without a path gets the provider's default path.
    pub(super) fn base(&self, provider: Provider) -> Option<Url> {
        let mut url = self
            .base_url
            .clone()
            .or_else(|| self.default_host(provider)?.parse().ok())?;
        let path = url.path().trim_end_matches('/').to_owned();
        if let Some(root) = ENDPOINTS.iter().find_map(|end| path.strip_suffix(end)) {
            url.set_path(root);
        } else if path.is_empty() {
            url.set_path(match provider {
                Provider::Gemini => "/v1beta",
                Provider::Azure => "/openai/v1",
                Provider::Bedrock | Provider::Ollama => "/",
                _ => "/v1",
            });
        }
        Some(url)
    }

    fn default_host(&self, provider: Provider) -> Option<String> {
        let host = match provider {
            Provider::Anthropic => "api.anthropic.com".into(),
            Provider::OpenAi => "api.openai.com".into(),
            Provider::Gemini => "generativelanguage.googleapis.com".into(),
            Provider::Ollama => return Some("http://localhost:11434".into()),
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
    fn a_provider_has_a_default_address(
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
}
