//! The flags and variables that choose the models and limit what they spend.

use std::{fmt::Display, str::FromStr, time::Duration};

use itertools::Itertools;
use strum::IntoEnumIterator;
use url::Url;

use super::{
    common::{non_blank, split_list},
    shared_flags, variable,
};
use crate::{
    model::{
        Access, Budget, Credentials, Effort, ModelError, ModelId, ModelSettings, Provider,
        Recording,
    },
    redact,
};

/// The values are strings that are parsed later, because CI passes an omitted input as an empty variable. Keys have no
/// flags, because other processes can read a command line.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = shared_flags::MODELS, about = None, long_about = None)]
pub struct ModelOptions {
    /// The model. Its key is read from FS_REVIEW_API_KEY, or from the provider's standard variable
    #[arg(long, env = "FS_REVIEW_MODEL", value_name = "PROVIDER/NAME")]
    model: Option<String>,
    /// The API URL of the model's provider, such as `http://localhost:8000/v1`
    #[arg(
        long,
        env = "FS_REVIEW_BASE_URL",
        value_name = "URL",
        hide_env_values = true
    )]
    base_url: Option<String>,
    /// The model to use when another model is unavailable
    #[arg(long, env = "FS_REVIEW_FALLBACK_MODEL", value_name = "PROVIDER/NAME")]
    fallback_model: Option<String>,
    /// Other models that a repository's settings and agents may use
    #[arg(long, env = "FS_REVIEW_ALLOWED_MODELS", value_name = "LIST")]
    allowed_models: Option<String>,
    /// The API URLs of other providers, each as `PROVIDER=URL`
    #[arg(
        long,
        env = "FS_REVIEW_PROVIDER_URLS",
        value_name = "LIST",
        hide_env_values = true
    )]
    provider_urls: Option<String>,
    /// The AWS region for `bedrock/` models [default: AWS_REGION, or AWS_DEFAULT_REGION]
    #[arg(long, env = "FS_REVIEW_BEDROCK_REGION", value_name = "REGION")]
    bedrock_region: Option<String>,
    /// The Google Cloud project for `vertex/` models [default: GOOGLE_CLOUD_PROJECT]
    #[arg(long, env = "FS_REVIEW_VERTEX_PROJECT", value_name = "ID")]
    vertex_project: Option<String>,
    /// The region for `vertex/` models [default: global]
    #[arg(long, env = "FS_REVIEW_VERTEX_REGION", value_name = "REGION")]
    vertex_region: Option<String>,
    /// The cost limit for all reviews of one commit. 0 means no limit [default: 2]
    #[arg(long, env = "FS_REVIEW_MAX_COST", value_name = "DOLLARS")]
    max_cost: Option<String>,
    /// The time limit for one review. 0 means no limit [default: 10]
    #[arg(long, env = "FS_REVIEW_MAX_MINUTES", value_name = "MINUTES")]
    max_minutes: Option<String>,
    /// The token limit for all reviews of one commit, counting input, output and cached tokens. 0 means no limit [default: 5000000]
    #[arg(long, env = "FS_REVIEW_MAX_TOKENS", value_name = "N")]
    max_tokens: Option<String>,
    /// Prices in dollars per million tokens, each as `PROVIDER/NAME=INPUT/OUTPUT[/CACHED]`
    #[arg(long, env = "FS_REVIEW_PRICES", value_name = "LIST")]
    prices: Option<String>,
    /// The maximum number of parallel requests [default: 8]
    #[arg(long, env = "FS_REVIEW_CONCURRENCY", value_name = "N")]
    concurrency: Option<String>,
    /// The time limit for one request, such as `90s` [default: 10m]
    #[arg(long, env = "FS_REVIEW_MODEL_TIMEOUT", value_name = "DURATION")]
    model_timeout: Option<String>,
    /// The smallest context window of the models in use. It sets the size of a batch [default: `128000`, or `32768` for `ollama/`]
    #[arg(long, env = "FS_REVIEW_CONTEXT_TOKENS", value_name = "N")]
    context_tokens: Option<String>,
    /// The token limit for one answer with its reasoning, up to a quarter of the window. It is raised if reasoning cuts an answer short [default: 16000]
    #[arg(long, env = "FS_REVIEW_ANSWER_TOKENS", value_name = "N")]
    answer_tokens: Option<String>,
    /// The reasoning effort: `none`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max` [default: the model's own]
    #[arg(long, env = "FS_REVIEW_REASONING_EFFORT", value_name = "LEVEL")]
    reasoning_effort: Option<String>,
    /// The maximum rounds of tool calls before a model must answer. 0 turns tools off [default: 8]
    #[arg(long, env = "FS_REVIEW_TOOL_TURNS", value_name = "N")]
    tool_turns: Option<String>,
    /// Save every model answer in this folder
    #[arg(long, env = "FS_REVIEW_RECORD", value_name = "DIR")]
    record: Option<String>,
    /// Read every answer from this folder instead of calling a model
    #[arg(long, env = "FS_REVIEW_PLAYBACK", value_name = "DIR")]
    playback: Option<String>,
}

type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

impl ModelOptions {
    /// Parses the model settings. `None` if no model is set.
    pub fn settings(&self) -> Result<Option<ModelSettings>, ModelError> {
        self.settings_in(&variable)
    }

    /// Whether the model has a key. If no model is set, checks `FS_REVIEW_API_KEY`.
    pub fn has_key(&self) -> bool {
        match non_blank(&self.model).and_then(|model| model.parse::<ModelId>().ok()) {
            Some(model) => Credentials::read(model.provider, true, None, &variable).is_set(),
            None => variable("FS_REVIEW_API_KEY").is_some(),
        }
    }

    fn settings_in(
        &self,
        environment: Environment<'_>,
    ) -> Result<Option<ModelSettings>, ModelError> {
        // Every key is masked in the output, whether or not it is used.
        Credentials::variables()
            .filter_map(environment)
            .for_each(|key| redact::register(&key));

        let Some(model) = parse_one("FS_REVIEW_MODEL", &self.model, ModelId::from_str)? else {
            return Ok(None);
        };
        let defaults = ModelSettings::new(model.clone());
        let access = Provider::iter()
            .map(|provider| Ok((provider, self.access(provider, &model, environment)?)));
        let settings = ModelSettings {
            fallback: parse_one(
                "FS_REVIEW_FALLBACK_MODEL",
                &self.fallback_model,
                ModelId::from_str,
            )?,
            allowed: parse_list(
                "FS_REVIEW_ALLOWED_MODELS",
                &self.allowed_models,
                ModelId::from_str,
            )?,
            access: access.collect::<Result<_, ModelError>>()?,
            prices: parse_list("FS_REVIEW_PRICES", &self.prices, |item| {
                pair(item, str::parse)
            })?
            .into_iter()
            .collect(),
            budget: self.budget()?,
            concurrency: parse_one("FS_REVIEW_CONCURRENCY", &self.concurrency, at_least(1))?
                .unwrap_or(defaults.concurrency),
            timeout: parse_one("FS_REVIEW_MODEL_TIMEOUT", &self.model_timeout, duration)?
                .unwrap_or(defaults.timeout),
            context_tokens: parse_one(
                "FS_REVIEW_CONTEXT_TOKENS",
                &self.context_tokens,
                at_least(2048),
            )?,
            effort: parse_one("FS_REVIEW_REASONING_EFFORT", &self.reasoning_effort, effort)?,
            answer_tokens: parse_one("FS_REVIEW_ANSWER_TOKENS", &self.answer_tokens, at_least(16))?
                .unwrap_or(defaults.answer_tokens),
            tool_turns: parse_one("FS_REVIEW_TOOL_TURNS", &self.tool_turns, at_least(0))?
                .unwrap_or(defaults.tool_turns),
            recording: self.recording()?,
            model,
        };
        settings.check()?;
        if non_blank(&self.max_cost).is_some() && settings.budget.cost_usd.is_some() {
            settings.check_prices()?;
        }
        Ok(Some(settings))
    }

    /// Returns a provider's key and URL. `FS_REVIEW_API_KEY` and `FS_REVIEW_BASE_URL` apply only to the main model's provider.
    fn access(
        &self,
        provider: Provider,
        main: &ModelId,
        environment: Environment<'_>,
    ) -> Result<Access, ModelError> {
        let is_main = provider == main.provider;
        let main_url =
            parse_one("FS_REVIEW_BASE_URL", &self.base_url, address)?.filter(|_| is_main);
        let urls = parse_list("FS_REVIEW_PROVIDER_URLS", &self.provider_urls, |item| {
            pair::<Provider, _>(item, address)
        })?;
        let or_variables = |value, names: &[&str]| {
            non_blank(value)
                .map(str::to_owned)
                .or_else(|| names.iter().find_map(|name| environment(name)))
        };
        let region = match provider {
            Provider::Bedrock => {
                or_variables(&self.bedrock_region, &["AWS_REGION", "AWS_DEFAULT_REGION"])
            }
            _ => or_variables(&self.vertex_region, &[]),
        };
        Ok(Access {
            credentials: Credentials::read(provider, is_main, region.as_deref(), environment),
            base_url: main_url.or(urls
                .into_iter()
                .find_map(|(named, url)| (named == provider).then_some(url))),
            region,
            project: or_variables(&self.vertex_project, &["GOOGLE_CLOUD_PROJECT"]),
        })
    }

    fn budget(&self) -> Result<Budget, ModelError> {
        let defaults = Budget::default();
        let cost = parse_one("FS_REVIEW_MAX_COST", &self.max_cost, |text| {
            at_least(0.0)(text.trim_start_matches('$'))
        })?;
        let minutes = parse_one("FS_REVIEW_MAX_MINUTES", &self.max_minutes, at_least(0.0))?;
        let time = minutes
            .map(|minutes: f64| Duration::try_from_secs_f64(minutes * 60.0).unwrap_or_default());
        let tokens = parse_one("FS_REVIEW_MAX_TOKENS", &self.max_tokens, at_least(0))?;
        Ok(Budget {
            cost_usd: cost.or(defaults.cost_usd).filter(|cost| *cost > 0.0),
            time: time.or(defaults.time).filter(|time| !time.is_zero()),
            tokens: tokens.or(defaults.tokens).filter(|tokens| *tokens > 0),
        })
    }

    fn recording(&self) -> Result<Option<Recording>, ModelError> {
        match (non_blank(&self.record), non_blank(&self.playback)) {
            (Some(_), Some(_)) => Err(invalid("FS_REVIEW_PLAYBACK", "FS_REVIEW_RECORD is set too")),
            (Some(folder), None) => Ok(Some(Recording::Record(folder.into()))),
            (None, folder) => Ok(folder.map(|folder| Recording::Play(folder.into()))),
        }
    }
}

fn invalid(variable: &'static str, why: &str) -> ModelError {
    ModelError::Setting {
        variable,
        detail: redact::mask(why).into_owned(),
    }
}

fn parse_one<T>(
    variable: &'static str,
    value: &Option<String>,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<T>, ModelError> {
    non_blank(value)
        .map(parse)
        .transpose()
        .map_err(|why| invalid(variable, &why))
}

fn parse_list<T>(
    variable: &'static str,
    value: &Option<String>,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Vec<T>, ModelError> {
    split_list(value.as_deref().unwrap_or_default())
        .iter()
        .map(|item| parse(item))
        .collect::<Result<_, _>>()
        .map_err(|why| invalid(variable, &why))
}

fn pair<Name: FromStr<Err = String>, T>(
    item: &str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<(Name, T), String> {
    let (name, value) = item.split_once('=').ok_or("an item has no `=`")?;
    Ok((name.parse()?, parse(value.trim())?))
}

fn at_least<T: FromStr + PartialOrd + Display>(least: T) -> impl Fn(&str) -> Result<T, String> {
    move |text| {
        let number = text
            .replace('_', "")
            .parse()
            .ok()
            .filter(|number| *number >= least);
        number.ok_or_else(|| format!("`{text}` is not a number of at least {least}"))
    }
}

fn effort(text: &str) -> Result<Effort, String> {
    let level = Effort::iter().find(|level| level.to_string().eq_ignore_ascii_case(text));
    level.ok_or_else(|| format!("`{text}` is not one of {}", Effort::iter().join(", ")))
}

/// Parses a duration. A bare number is seconds.
fn duration(text: &str) -> Result<Duration, String> {
    let duration = text
        .parse()
        .map(Duration::from_secs)
        .or_else(|_| humantime::parse_duration(text))
        .ok();
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| format!("`{text}` is not a time such as 90s or 5m"))
}

/// Parses a URL. The error does not repeat the text, because a URL can contain a password.
fn address(text: &str) -> Result<Url, String> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "it is not a URL that starts with http:// or https://".into())
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};
    use rstest::rstest;
    use secrecy::ExposeSecret;

    use super::*;

    fn command() -> clap::Command {
        ModelOptions::augment_args(clap::Command::new("test"))
    }

    /// Parses flags. The value of each variable in `set` is its own name, backwards.
    fn settings(flags: &str, set: &[&str]) -> Result<Option<ModelSettings>, ModelError> {
        let command = command().mut_args(|flag| flag.env(None));
        let matches =
            command.get_matches_from(std::iter::once("test").chain(flags.split_whitespace()));
        ModelOptions::from_arg_matches(&matches)
            .unwrap()
            .settings_in(&|name| set.contains(&name).then(|| backwards(name)))
    }

    fn backwards(name: &str) -> String {
        name.chars().rev().collect()
    }

    #[test]
    fn an_empty_value_is_unset_and_zero_is_no_limit() {
        assert!(settings("--model= --max-cost=", &[]).unwrap().is_none());
        let flags =
            "--model=openai/x --base-url= --max-cost= --max-minutes=0 --max-tokens=0 --record=";
        let settings = settings(flags, &["OPENAI_API_KEY"]).unwrap().unwrap();
        assert_eq!(
            settings.budget,
            Budget {
                cost_usd: Some(2.0),
                time: None,
                tokens: None
            }
        );
        assert_eq!(settings.recording, None);
    }

    #[test]
    fn each_key_and_address_goes_to_its_own_provider() {
        let flags = "--model=anthropic/x --base-url=https://a.example --fallback-model=openai/y \
                     --allowed-models=openai-compatible/z --provider-urls=openai-compatible=http://b.example/v1";
        let set = ["FS_REVIEW_API_KEY", "ANTHROPIC_API_KEY", "OPENAI_API_KEY"];
        let settings = settings(flags, &set).unwrap().unwrap();
        let of = |provider| {
            let access: &Access = &settings.access[&provider];
            (
                match &access.credentials {
                    Credentials::Key(key) => Some(backwards(key.expose_secret())),
                    _ => None,
                },
                access.base_url.as_ref().and_then(Url::domain),
            )
        };
        assert_eq!(
            of(Provider::Anthropic),
            (Some("FS_REVIEW_API_KEY".into()), Some("a.example"))
        );
        assert_eq!(of(Provider::OpenAi), (Some("OPENAI_API_KEY".into()), None));
        assert_eq!(of(Provider::Compatible), (None, Some("b.example")));
    }

    #[rstest]
    #[case(
        "--model=anthropic/x",
        "anthropic/x has no API key\nhelp: set FS_REVIEW_API_KEY or ANTHROPIC_API_KEY"
    )]
    #[case(
        "--model=openai/x --fallback-model=gemini/y",
        "help: set GEMINI_API_KEY or GOOGLE_API_KEY"
    )]
    #[case("--model=openai-compatible/x", "set FS_REVIEW_BASE_URL")]
    #[case("--model=claude", "not PROVIDER/NAME")]
    #[case("--model=openai/x --base-url=localhost:11434", "starts with http://")]
    #[case("--model=openai/x --max-cost=-1", "FS_REVIEW_MAX_COST")]
    #[case("--model=openai/x --max-minutes=NaN", "FS_REVIEW_MAX_MINUTES")]
    #[case(
        "--model=openai/x --max-cost=2",
        "set FS_REVIEW_PRICES to openai/x=INPUT/OUTPUT"
    )]
    #[case(
        "--model=openai/gpt-5 --fallback-model=ollama/y --max-cost=2",
        "ollama/y has no known price"
    )]
    #[case("--model=openai/x --reasoning-effort=much", "none, minimal, low")]
    #[case("--model=openai/x --concurrency=0", "at least 1")]
    #[case("--model=openai/x --prices=openai/x=3", "INPUT/OUTPUT")]
    #[case(
        "--model=openai/x --record=a --playback=b",
        "FS_REVIEW_RECORD is set too"
    )]
    fn an_invalid_option_is_explained(#[case] flags: &str, #[case] expected: &str) {
        let error = settings(flags, &["OPENAI_API_KEY"])
            .unwrap_err()
            .to_string();
        assert!(error.contains(expected), "{error}");
    }

    #[test]
    fn the_manual_lists_every_key() {
        let manual = concat!(
            include_str!("../../docs/guides/models.md"),
            include_str!("../../docs/reference/models.md")
        );
        assert!(Credentials::variables().all(|name| manual.contains(name)));
    }
}
