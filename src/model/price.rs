//! Token prices: the operator's price if set, or else the list price from genai-prices.

use std::str::FromStr;

use genai_prices::{PriceRequest, Usage, UsageKey};
use url::Url;

use super::{ModelId, Provider, exchange::TokenCounts, family::Family};

/// Prices in US dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cached: f64,
}

impl FromStr for Price {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let amount = |part: &str| {
            part.trim()
                .parse()
                .ok()
                .filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
        };
        match text
            .split('/')
            .map(amount)
            .collect::<Option<Vec<f64>>>()
            .as_deref()
        {
            Some(&[input, output]) => Ok(Self {
                input,
                output,
                cached: input,
            }),
            Some(&[input, output, cached]) => Ok(Self {
                input,
                output,
                cached,
            }),
            _ => Err(format!(
                "`{text}` is not INPUT/OUTPUT or INPUT/OUTPUT/CACHED, in dollars per million tokens"
            )),
        }
    }
}

/// Where a model's price comes from.
#[derive(Clone, Debug)]
pub enum Pricing {
    Configured(Price),
    Listed {
        name: String,
        provider: Option<&'static str>,
        url: Option<String>,
    },
    Unknown,
}

impl Pricing {
    /// Looks up a model's list price. The first call decodes the bundled table, which takes tens of milliseconds.
    pub fn listed(id: &ModelId, base: &Url) -> Self {
        let listed = |provider, url| Self::Listed {
            name: id.name.clone(),
            provider,
            url,
        };
        // These families cannot be self-hosted, so use the vendor's price behind any gateway.
        let by_name = (Family::of(&id.name) != Family::Other).then(|| Self::Listed {
            name: id.name.rsplit('/').next().unwrap_or_default().into(),
            provider: None,
            url: None,
        });
        let candidates = match id.provider {
            Provider::Anthropic => vec![listed(Some("anthropic"), None)],
            Provider::OpenAi => vec![listed(Some("openai"), None)],
            Provider::Azure => vec![listed(Some("azure"), None)],
            Provider::Bedrock => vec![listed(Some("aws"), None)],
            Provider::Gemini | Provider::Vertex => vec![listed(Some("google"), None)],
            Provider::Ollama => Vec::new(),
            Provider::Compatible => {
                let hosted =
                    (base.scheme() == "https").then(|| listed(None, Some(base.to_string())));
                hosted.into_iter().chain(by_name).collect()
            }
        };
        candidates
            .into_iter()
            .find(|pricing| pricing.cost(TokenCounts::default()).is_some())
            .unwrap_or(Self::Unknown)
    }

    pub fn cost(&self, counts: TokenCounts) -> Option<f64> {
        let input = counts.tokens.input_tokens as f64;
        let output = counts.tokens.output_tokens as f64;
        let cached = (counts.tokens.cached_tokens as f64).min(input);
        let written = (counts.cache_writes as f64).min(input - cached);
        match self {
            Self::Unknown => None,
            Self::Configured(price) => Some(
                ((input - cached) * price.input + cached * price.cached + output * price.output)
                    / 1e6,
            ),
            Self::Listed {
                name,
                provider,
                url,
            } => {
                let usage = Usage::from([
                    (UsageKey::INPUT_TOKENS, input),
                    (UsageKey::CACHE_READ_TOKENS, cached),
                    (UsageKey::CACHE_WRITE_TOKENS, written),
                    (UsageKey::OUTPUT_TOKENS, output),
                ]);
                let mut request = PriceRequest::new(name, &usage);
                request.provider_id = *provider;
                request.provider_api_url = url.as_deref();
                genai_prices::calculate(&request)
                    .ok()
                    .map(|price| price.total_price)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::record::Tokens;

    fn cost(model: &str, base: &str, counts: TokenCounts) -> Option<f64> {
        Pricing::listed(&model.parse().unwrap(), &base.parse().unwrap()).cost(counts)
    }

    #[test]
    fn cache_reads_and_writes_have_their_own_prices() {
        let tokens = Tokens {
            input_tokens: 100_000,
            cached_tokens: 50_000,
            output_tokens: 1000,
        };
        let cost = cost(
            "anthropic/claude-sonnet-4-5",
            "http://localhost",
            TokenCounts {
                tokens,
                cache_writes: 40_000,
            },
        );
        assert!(
            (cost.unwrap() - (0.03 + 0.015 + 0.15 + 0.015)).abs() < 1e-9,
            "{cost:?}"
        );
    }

    #[rstest]
    #[case("openai/gpt-5", "https://api.openai.com/v1", true)]
    #[case("azure/gpt-5", "https://team.example/openai/v1", true)]
    #[case("gemini/gemini-2.5-pro", "https://gateway.example", true)]
    #[case("vertex/claude-sonnet-4-5@20250929", "https://gateway.example", true)]
    #[case(
        "bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "https://gateway.example",
        true
    )]
    #[case(
        "openai-compatible/anthropic/claude-sonnet-4.5",
        "https://openrouter.ai/api/v1",
        true
    )]
    #[case(
        "openai-compatible/anthropic/claude-sonnet-4-5",
        "http://localhost:4000/v1",
        true
    )]
    #[case("openai-compatible/gpt-5", "http://localhost:4000/v1", true)]
    #[case("openai-compatible/mistral-small", "http://localhost:11434/v1", false)]
    #[case("anthropic/unheard-of", "https://api.anthropic.com/v1", false)]
    fn only_hosted_models_have_a_list_price(
        #[case] model: &str,
        #[case] base: &str,
        #[case] known: bool,
    ) {
        assert_eq!(cost(model, base, TokenCounts::default()).is_some(), known);
    }
}
