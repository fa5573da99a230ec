//! Reads a provider's credentials from the environment, and adds them to a request.
//!
//! Only the variables named here are read. Profiles, login caches and metadata services are never used, because on a
//! shared runner they may have an identity that the operator did not choose.

use std::time::SystemTime;

use itertools::Itertools;
use reqwest::{Request, header::HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use strum::IntoEnumIterator;

use super::{ModelError, ModelId, Provider, aws_signer::AwsSigner, error::AuthenticationError};

/// The key of the main model's provider. It wins over that provider's own variables.
const MAIN_KEY: &str = "FS_REVIEW_API_KEY";
const AZURE_TOKEN: &str = "AZURE_OPENAI_AD_TOKEN";
const AWS_KEY_ID: &str = "AWS_ACCESS_KEY_ID";
const AWS_SECRET_KEY: &str = "AWS_SECRET_ACCESS_KEY";
const AWS_SESSION_TOKEN: &str = "AWS_SESSION_TOKEN";
const AWS_VARIABLES: [&str; 3] = [AWS_KEY_ID, AWS_SECRET_KEY, AWS_SESSION_TOKEN];

/// Returns a variable's trimmed value, or `None` if it is unset or empty.
type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The operator's credentials for one provider.
#[derive(Clone, Debug, Default)]
pub enum Credentials {
    #[default]
    Unset,
    /// An API key, or Vertex's access token. The provider decides which header carries it.
    Key(SecretString),
    /// A Microsoft Entra access token for Azure.
    EntraToken(SecretString),
    /// An AWS access key, which signs each request to Bedrock.
    Aws(AwsSigner),
    /// The variables are invalid. This is reported only if a model of this provider is configured, because the job may
    /// have set them for another tool.
    Unusable(CredentialsProblem),
}

/// What is missing, and how to set it. Never contains a variable's value.
#[derive(Clone, Debug)]
pub struct CredentialsProblem {
    missing: &'static str,
    help: String,
}

/// Lists the variables that hold a provider's key or token. The first that is set wins, as in the vendor's SDK.
///
/// A compatible server never gets the key meant for OpenAI.
fn key_variables(provider: Provider) -> &'static [&'static str] {
    match provider {
        Provider::Anthropic => &["ANTHROPIC_API_KEY"],
        Provider::OpenAi => &["OPENAI_API_KEY"],
        Provider::Compatible => &["OPENAI_COMPATIBLE_API_KEY"],
        Provider::Ollama => &["OLLAMA_API_KEY"],
        Provider::Gemini => &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        Provider::Azure => &[AZURE_TOKEN, "AZURE_OPENAI_API_KEY"],
        Provider::Bedrock => &["AWS_BEARER_TOKEN_BEDROCK"],
        Provider::Vertex => &["GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN"],
    }
}

/// Lists the same variables, after `FS_REVIEW_API_KEY` if the provider is the main model's.
fn variables_to_try(provider: Provider, is_main: bool) -> impl Iterator<Item = &'static str> {
    let own = key_variables(provider).iter().copied();
    is_main.then_some(MAIN_KEY).into_iter().chain(own)
}

fn works_without_key(provider: Provider) -> bool {
    matches!(provider, Provider::Compatible | Provider::Ollama)
}

impl Credentials {
    /// Lists every variable that may hold a secret of any provider.
    pub fn variables() -> impl Iterator<Item = &'static str> {
        Provider::iter()
            .flat_map(key_variables)
            .copied()
            .chain(AWS_VARIABLES)
            .chain([MAIN_KEY])
    }

    /// Reads a provider's credentials. `is_main` says whether `FS_REVIEW_API_KEY` belongs to this provider. Only
    /// Bedrock uses `region`.
    pub fn read(
        provider: Provider,
        is_main: bool,
        region: Option<&str>,
        environment: Environment<'_>,
    ) -> Self {
        let variable = variables_to_try(provider, is_main).find(|name| environment(name).is_some());
        let read = match variable {
            Some(AZURE_TOKEN) => {
                secret(AZURE_TOKEN, environment).map(|token| token.map(Self::EntraToken))
            }
            Some(name) => secret(name, environment).map(|key| key.map(Self::Key)),
            None if provider == Provider::Bedrock => {
                AwsSigner::read(region, environment).map(|signer| signer.map(Self::Aws))
            }
            None => Ok(None),
        };
        read.map_or_else(Self::Unusable, Option::unwrap_or_default)
    }

    /// Returns whether the operator set any credentials, valid or not.
    pub fn is_set(&self) -> bool {
        !matches!(self, Self::Unset)
    }

    /// Checks that these credentials are enough to call the model.
    pub(super) fn check(&self, id: &ModelId, is_main: bool) -> Result<(), ModelError> {
        let CredentialsProblem { missing, help } = match self {
            Self::Unusable(problem) => problem.clone(),
            Self::Unset if !works_without_key(id.provider) => {
                CredentialsProblem::unset(id.provider, is_main)
            }
            _ => return Ok(()),
        };
        Err(ModelError::Missing {
            model: id.to_string(),
            what: missing,
            help,
        })
    }

    /// Lists the values that must be masked.
    pub(super) fn secrets(&self) -> impl Iterator<Item = &str> {
        let secrets = match self {
            Self::Unset | Self::Unusable(_) => Vec::new(),
            Self::Key(secret) | Self::EntraToken(secret) => vec![secret],
            Self::Aws(signer) => [&signer.key_id, &signer.secret_key]
                .into_iter()
                .chain(&signer.session_token)
                .collect(),
        };
        secrets.into_iter().map(ExposeSecret::expose_secret)
    }

    /// Adds the provider's authentication headers to a request.
    ///
    /// Call it last, and again for each attempt. An AWS signature covers the URL, the headers, the body and the time.
    pub(super) fn authenticate(
        &self,
        provider: Provider,
        request: &mut Request,
    ) -> Result<(), AuthenticationError> {
        let headers = match self {
            Self::Unset => Vec::new(),
            Self::Key(key) => vec![key_header(provider, key)],
            Self::EntraToken(token) => vec![bearer_header(token)],
            Self::Aws(signer) => signer.headers(request, SystemTime::now())?,
            Self::Unusable(problem) => return Err(AuthenticationError::new(&problem.help)),
        };
        for (name, value) in headers {
            let mut value = HeaderValue::try_from(value).map_err(AuthenticationError::new)?;
            value.set_sensitive(true);
            request.headers_mut().insert(name, value);
        }
        Ok(())
    }
}

/// A header's name and value.
type Header = (&'static str, String);

fn key_header(provider: Provider, key: &SecretString) -> Header {
    let name = match provider {
        Provider::Anthropic => "x-api-key",
        Provider::Gemini => "x-goog-api-key",
        Provider::Azure => "api-key",
        Provider::OpenAi
        | Provider::Compatible
        | Provider::Ollama
        | Provider::Bedrock
        | Provider::Vertex => {
            return bearer_header(key);
        }
    };
    (name, key.expose_secret().to_owned())
}

fn bearer_header(token: &SecretString) -> Header {
    ("authorization", format!("Bearer {}", token.expose_secret()))
}

/// Reads one secret. Rejects a value with whitespace or non-ASCII characters, which indicates a copying error.
fn secret(
    name: &str,
    environment: Environment<'_>,
) -> Result<Option<SecretString>, CredentialsProblem> {
    let Some(value) = environment(name) else {
        return Ok(None);
    };
    if value.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(Some(value.into()));
    }
    let stray = if value.contains(char::is_whitespace) {
        "a space or a line break"
    } else {
        "a character that no key has"
    };
    Err(CredentialsProblem {
        missing: "usable credentials",
        help: format!("{name} holds {stray}; set it to the key or token alone"),
    })
}

impl CredentialsProblem {
    fn unset(provider: Provider, is_main: bool) -> Self {
        let variables = variables_to_try(provider, is_main).join(" or ");
        let (missing, help) = match provider {
            Provider::Bedrock => (
                "credentials",
                format!("set {AWS_KEY_ID} and {AWS_SECRET_KEY}, or an API key in {variables}"),
            ),
            Provider::Azure => ("API key or token", format!("set {variables}")),
            Provider::Vertex => ("access token", format!("set {variables}")),
            _ => ("API key", format!("set {variables}")),
        };
        Self { missing, help }
    }

    fn incomplete(help: String) -> Self {
        Self {
            missing: "complete AWS credentials",
            help,
        }
    }
}

impl AwsSigner {
    /// Reads the three AWS variables. Returns `None` if none of them is set.
    fn read(
        region: Option<&str>,
        environment: Environment<'_>,
    ) -> Result<Option<Self>, CredentialsProblem> {
        let key_id = secret(AWS_KEY_ID, environment)?;
        let secret_key = secret(AWS_SECRET_KEY, environment)?;
        let session_token = secret(AWS_SESSION_TOKEN, environment)?;
        let set_too = |missing: &str, given: &str| {
            Err(CredentialsProblem::incomplete(format!(
                "{given} is set, so set {missing} too"
            )))
        };
        let (key_id, secret_key) = match (key_id, secret_key) {
            (Some(key_id), Some(secret_key)) => (key_id, secret_key),
            (Some(_), None) => return set_too(AWS_SECRET_KEY, AWS_KEY_ID),
            (None, Some(_)) => return set_too(AWS_KEY_ID, AWS_SECRET_KEY),
            (None, None) if session_token.is_some() => {
                let both = format!("{AWS_KEY_ID} and {AWS_SECRET_KEY}");
                return set_too(&both, AWS_SESSION_TOKEN);
            }
            (None, None) => return Ok(None),
        };
        // AWS gives this prefix to temporary keys, and refuses one that comes without its token.
        if key_id.expose_secret().starts_with("ASIA") && session_token.is_none() {
            return Err(CredentialsProblem::incomplete(format!(
                "{AWS_KEY_ID} is a temporary key, so set {AWS_SESSION_TOKEN} too"
            )));
        }
        let is_region = |name: &&str| {
            name.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        let region = region.filter(is_region).ok_or_else(|| CredentialsProblem {
            missing: "region to sign for",
            help: "set FS_REVIEW_BEDROCK_REGION or AWS_REGION to a region such as us-east-1, even with a base URL"
                .into(),
        })?;
        Ok(Some(Self {
            key_id,
            secret_key,
            session_token,
            region: region.into(),
        }))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rstest::rstest;

    use super::*;

    type Variables<'a> = &'a [(&'a str, &'a str)];

    const KEY_ID: (&str, &str) = (AWS_KEY_ID, "AKIDEXAMPLE");
    const SECRET_KEY: (&str, &str) = (AWS_SECRET_KEY, "secret/of+the-job");
    const SESSION_TOKEN: (&str, &str) = (AWS_SESSION_TOKEN, "session/token+of=the-job");

    fn read_in(region: Option<&str>, provider: Provider, set: Variables<'_>) -> Credentials {
        Credentials::read(provider, true, region, &|name| {
            let found = set.iter().find(|(variable, _)| *variable == name);
            found.map(|(_, value)| value.to_string())
        })
    }

    fn read(provider: Provider, set: Variables<'_>) -> Credentials {
        read_in(Some("eu-west-1"), provider, set)
    }

    fn post(url: &str) -> Request {
        let mut request = Request::new(reqwest::Method::POST, url.parse().unwrap());
        let json = HeaderValue::from_static("application/json");
        request.headers_mut().insert("content-type", json);
        *request.body_mut() = Some("{}".into());
        request
    }

    /// Returns the headers that the credentials add, one on each line.
    fn added(credentials: &Credentials, provider: Provider) -> String {
        let mut request = post("http://localhost/");
        credentials.authenticate(provider, &mut request).unwrap();
        let headers = request.headers().iter();
        headers
            .filter(|(name, _)| *name != "content-type")
            .inspect(|(_, value)| assert!(value.is_sensitive()))
            .map(|(name, value)| format!("{name}: {}", value.to_str().unwrap()))
            .join("\n")
    }

    fn error(credentials: &Credentials, provider: Provider) -> String {
        let id = format!("{provider}/x").parse().unwrap();
        credentials.check(&id, true).unwrap_err().to_string()
    }

    #[rstest]
    #[case(Provider::Anthropic, "x-api-key: ANTHROPIC_API_KEY")]
    #[case(Provider::OpenAi, "authorization: Bearer OPENAI_API_KEY")]
    #[case(
        Provider::Compatible,
        "authorization: Bearer OPENAI_COMPATIBLE_API_KEY"
    )]
    #[case(Provider::Gemini, "x-goog-api-key: GEMINI_API_KEY")]
    #[case(Provider::Azure, "authorization: Bearer AZURE_OPENAI_AD_TOKEN")]
    #[case(Provider::Bedrock, "authorization: Bearer AWS_BEARER_TOKEN_BEDROCK")]
    #[case(Provider::Vertex, "authorization: Bearer GOOGLE_OAUTH_ACCESS_TOKEN")]
    fn a_provider_uses_the_first_of_its_own_variables(
        #[case] provider: Provider,
        #[case] header: &str,
    ) {
        let credentials = Credentials::read(provider, false, None, &|name| Some(name.into()));
        assert_eq!(added(&credentials, provider), header);
    }

    #[rstest]
    #[case(Provider::Azure, &[("AZURE_OPENAI_API_KEY", "key")], "api-key: key")]
    #[case(Provider::Azure, &[(AZURE_TOKEN, "token"), (MAIN_KEY, "key")], "api-key: key")]
    #[case(Provider::Bedrock, &[KEY_ID, (MAIN_KEY, "key")], "authorization: Bearer key")]
    #[case(Provider::Compatible, &[KEY_ID, SECRET_KEY, (AZURE_TOKEN, "token")], "")]
    fn the_variables_decide_the_header(
        #[case] provider: Provider,
        #[case] set: Variables<'_>,
        #[case] header: &str,
    ) {
        assert_eq!(added(&read(provider, set), provider), header);
    }

    /// botocore 1.45.10 computed these signatures.
    #[rstest]
    #[case(
        "http://127.0.0.1:8080/model/us.anthropic.claude-sonnet-4-5-20250929-v1:0/invoke",
        &[KEY_ID, SECRET_KEY, SESSION_TOKEN],
        "8c4036f6ec87101cb2142e8ce7c24c624cc6707dcf8e7177ae4f313d72e9b17e"
    )]
    #[case(
        "https://localhost/model/arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile%2Fabc/invoke",
        &[KEY_ID, SECRET_KEY],
        "4490d6f55f4a0348f1512893ddd58f18459023ae19a7511854d2052bc1c2bc95"
    )]
    #[case(
        "http://user@[::1]:8080/my%20gateway/model/claude/invoke?team=b%20c&a=1#part",
        &[KEY_ID, SECRET_KEY],
        "6b8ffdb2f379e429eb7075527e90fd413918a1b937b33d9373fc2b672ca79d70"
    )]
    fn a_signature_equals_that_of_the_python_sdk(
        #[case] url: &str,
        #[case] set: Variables<'_>,
        #[case] signature: &str,
    ) {
        let Credentials::Aws(signer) = read(Provider::Bedrock, set) else {
            panic!("the access key was not read");
        };
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_440_938_160);
        let headers = signer.headers(&post(url), time).unwrap();
        assert!(
            headers.iter().any(|(_, value)| value.ends_with(signature)),
            "{headers:?}"
        );
    }

    #[test]
    fn a_url_that_cannot_be_signed_is_an_error() {
        let credentials = read(Provider::Bedrock, &[KEY_ID, SECRET_KEY]);
        let mut request = post(&format!("http://localhost/{}", "a".repeat(70_000)));
        let outcome = credentials.authenticate(Provider::Bedrock, &mut request);
        assert!(outcome.is_err());
    }

    #[rstest]
    #[case(Provider::Bedrock, &[], "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or an API key")]
    #[case(Provider::Bedrock, &[KEY_ID], "so set AWS_SECRET_ACCESS_KEY too")]
    #[case(Provider::Bedrock, &[SECRET_KEY, SESSION_TOKEN], "so set AWS_ACCESS_KEY_ID too")]
    #[case(Provider::Bedrock, &[SESSION_TOKEN], "so set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY too")]
    #[case(Provider::Bedrock, &[(AWS_KEY_ID, "ASIAEXAMPLE"), SECRET_KEY], "so set AWS_SESSION_TOKEN too")]
    #[case(
        Provider::Bedrock,
        &[KEY_ID, SECRET_KEY, (AWS_SESSION_TOKEN, "first-half\nsecond-half")],
        "AWS_SESSION_TOKEN holds a space or a line break"
    )]
    #[case(Provider::Azure, &[], "AZURE_OPENAI_AD_TOKEN or AZURE_OPENAI_API_KEY")]
    #[case(Provider::Azure, &[(AZURE_TOKEN, "Bearer abc")], "AZURE_OPENAI_AD_TOKEN holds a space")]
    #[case(Provider::Vertex, &[], "has no access token")]
    #[case(Provider::Compatible, &[(MAIN_KEY, "abc…")], "FS_REVIEW_API_KEY holds a character")]
    fn an_error_names_the_variable_but_not_its_value(
        #[case] provider: Provider,
        #[case] set: Variables<'_>,
        #[case] expected: &str,
    ) {
        let credentials = read(provider, set);
        let error = error(&credentials, provider);
        assert!(error.contains(expected), "{error}");
        assert!(set.iter().all(|(_, value)| !error.contains(value)));
        assert_eq!(credentials.is_set(), !set.is_empty());
    }

    #[rstest]
    fn signing_needs_a_region(#[values(None, Some("US East"), Some("a/b"))] region: Option<&str>) {
        let credentials = read_in(region, Provider::Bedrock, &[KEY_ID, SECRET_KEY]);
        assert!(error(&credentials, Provider::Bedrock).contains("AWS_REGION"));
    }

    #[test]
    fn every_part_of_an_access_key_is_a_secret() {
        let set = [KEY_ID, SECRET_KEY, SESSION_TOKEN];
        let credentials = read(Provider::Bedrock, &set);
        for (name, value) in set {
            assert!(Credentials::variables().contains(&name));
            assert!(credentials.secrets().contains(&value));
            assert!(!format!("{credentials:?}").contains(value));
        }
    }
}
