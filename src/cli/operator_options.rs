//! The flags that the commands share, and the `Operator` that is built from them.

use std::{env, path::PathBuf, sync::Arc};

use clap::builder::BoolishValueParser;

use super::{
    Result, common::split_list, forge_options::ForgeOptions, model_options::ModelOptions,
    shared_flags, tracker_options::TrackerOptions, variable,
};
use crate::{
    config::{NOT_PREFIXES, Overrides, as_prefix},
    error::Misconfigured,
    forge::Forge,
    git, redact,
    snapshot::BotIdentity,
    target::{Hosted, Operator},
};

#[derive(clap::Args)]
#[command(next_help_heading = shared_flags::SETTINGS)]
pub struct OperatorOptions {
    /// The review mode: `agents`, `verified`, `single`, `triage`, `gate` or `checks` [default: from the settings]
    #[arg(long, env = "FS_REVIEW_MODE")]
    mode: Option<String>,
    /// Only comment: never approve, request changes or close [default: from the settings]
    #[arg(long, env = "FS_REVIEW_ADVISORY", value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    advisory: Option<bool>,
    /// Hide findings below this severity: `info`, `low`, `medium`, `high` or `critical` [default: from the settings]
    #[arg(
        long,
        env = "REVIEW_FINDING_SEVERITY_THRESHOLD",
        value_name = "SEVERITY"
    )]
    severity_threshold: Option<String>,
    /// Path prefixes where a change needs a teammate's approval. An empty list protects nothing [default: from the settings] [env: REVIEW_PROTECTED_PATHS]
    #[arg(long, value_name = "LIST")]
    protected_paths: Option<String>,
    /// Skip the pull requests of these authors [default: from the settings]
    #[arg(long, env = "REVIEW_SKIP_AUTHORS", value_name = "LIST")]
    skip_authors: Option<String>,
    /// URL prefixes from which `base:` may load settings
    #[arg(
        long,
        env = "FS_REVIEW_REMOTE_BASES",
        value_name = "LIST",
        hide_env_values = true
    )]
    remote_bases: Option<String>,
    /// Other repositories to search for callers of the changed code: projects on the same forge, or git URLs
    #[arg(
        long,
        env = "FS_REVIEW_OTHER_REPOS",
        value_name = "LIST",
        hide_env_values = true
    )]
    other_repos: Option<String>,
    /// Allow the review of a public pull request to quote trackers and other repositories
    #[arg(long, env = "FS_REVIEW_QUOTE_PRIVATE", value_parser = BoolishValueParser::new())]
    quote_private: bool,
    /// The maximum number of reviews of one pull request in 24 hours. 0 means no limit
    #[arg(
        long,
        env = "FS_REVIEW_MAX_REVIEWS_PER_DAY",
        value_name = "N",
        default_value_t = 6
    )]
    max_reviews_per_day: usize,
    /// The maximum number of model replies on one pull request in 24 hours. 0 means no limit
    #[arg(
        long,
        env = "FS_REVIEW_MAX_REPLIES_PER_DAY",
        value_name = "N",
        default_value_t = 20
    )]
    max_replies_per_day: usize,
    /// The model that wrote the change. Mode `gate` refuses to review with the same model
    #[arg(long, env = "FS_REVIEW_AUTHOR_MODEL", value_name = "NAME")]
    author_model: Option<String>,
    /// The name of the review job, if several review the same pull request. Its status is `fs-review/NAME`
    #[arg(long, env = "FS_REVIEW_NAME", value_parser = job_name)]
    name: Option<String>,
    /// The login that publishes the reviews, if the token belongs to a different account
    #[arg(long, env = "FS_REVIEW_LOGIN")]
    login: Option<String>,
    /// A PEM file with extra certificate authorities to trust, for every connection
    #[arg(long, env = "FS_REVIEW_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
    #[command(flatten)]
    pub models: ModelOptions,
    #[command(flatten)]
    trackers: TrackerOptions,
    #[command(flatten)]
    pub forge: ForgeOptions,
}

impl OperatorOptions {
    /// Builds the operator. It also registers the secrets for masking, and configures git's network access.
    pub fn operator(&self) -> Operator {
        let state_key = variable("FS_REVIEW_STATE_KEY");
        self.forge
            .tokens()
            .iter()
            .chain(&state_key)
            .for_each(|secret| redact::register(secret));
        let ca_file = self.ca_file();
        let http_proxy = variable("HTTP_PROXY").or_else(|| variable("http_proxy"));
        let own_ca_file = variable("GIT_SSL_CAINFO").map(PathBuf::from);
        git::Network {
            ca_file: ca_file.clone(),
            own_ca_file,
            http_proxy,
        }
        .install();
        Operator {
            overrides: self.overrides(),
            models: self.models.settings().map_err(Misconfigured::by),
            trackers: self.trackers.settings().map_err(Misconfigured::by),
            has_model_key: self.models.has_key(),
            bot: BotIdentity {
                name: self.name.clone(),
                login: self.login.clone(),
                key: state_key.map(Into::into),
                fullsend_app_set: variable("FULLSEND_APP_SET"),
            },
            ca_file,
            reviews_per_day: self.max_reviews_per_day,
            replies_per_day: self.max_replies_per_day,
            other_repos: self
                .other_repos
                .as_deref()
                .map(split_list)
                .unwrap_or_default(),
            quote_private: self.quote_private,
            author_model: self.author_model.clone(),
            http: Arc::default(),
        }
    }

    /// Connects to the repository of this CI job.
    pub fn in_ci(&self) -> Result<Hosted> {
        let operator = self.operator();
        Ok(hosted(self.forge.in_ci(&operator.http()?)?, operator))
    }

    /// Connects to the repository in a pull request's URL, and returns the pull request's number too.
    pub fn at_url(&self, url: &str) -> Result<(Hosted, u64)> {
        let operator = self.operator();
        let (forge, number) = self.forge.for_url(url, &operator.http()?)?;
        Ok((hosted(forge, operator), number))
    }

    /// Returns the CA file from the flag, or else from the variables of a GitLab runner or of OpenSSL.
    fn ca_file(&self) -> Option<PathBuf> {
        let mut implied = ["CI_SERVER_TLS_CA_FILE", "SSL_CERT_FILE"]
            .into_iter()
            .filter_map(variable)
            .map(PathBuf::from);
        self.ca_file
            .clone()
            .or_else(|| implied.find(|file| file.is_file()))
    }

    fn overrides(&self) -> std::result::Result<Overrides, Misconfigured> {
        // These are parsed here and not by clap, so that a job with an invalid value still withdraws an old approval.
        let mode = self.mode.as_deref().map(|text| {
            let help = "use agents, verified, single, triage, gate or checks";
            text.trim()
                .parse()
                .map_err(|_| Misconfigured(format!("the mode is `{text}`\nhelp: {help}")))
        });
        let threshold = self.severity_threshold.as_deref().map(|text| {
            text.trim().parse().map_err(|_| {
                Misconfigured(format!(
                    "REVIEW_FINDING_SEVERITY_THRESHOLD is `{text}`\nhelp: use info, low, medium, high or critical"
                ))
            })
        });
        // An empty value is not the same as unset here: fullsend's users set it to protect nothing.
        let protected = self
            .protected_paths
            .clone()
            .or_else(|| env::var("REVIEW_PROTECTED_PATHS").ok());
        if protected
            .as_ref()
            .is_some_and(|text| text.contains(',') && split_list(text).is_empty())
        {
            let help = "name some paths, or leave it empty to protect none";
            return Err(Misconfigured(format!(
                "REVIEW_PROTECTED_PATHS has only commas\nhelp: {help}"
            )));
        }
        let prefix = |path: &String| {
            as_prefix(path).ok_or_else(|| {
                Misconfigured(format!(
                    "REVIEW_PROTECTED_PATHS has `{path}`: {NOT_PREFIXES}"
                ))
            })
        };
        let protected_paths = protected
            .map(|text| split_list(&text).iter().map(prefix).collect())
            .transpose()?;
        Ok(Overrides {
            mode: mode.transpose()?,
            advisory: self.advisory,
            severity_threshold: threshold.transpose()?,
            protected_paths,
            skip_authors: self.skip_authors.as_deref().map(split_list),
            remote_bases: self
                .remote_bases
                .as_deref()
                .map(split_list)
                .unwrap_or_default(),
        })
    }
}

/// Combines a forge and an operator with the job's checkout folder.
pub fn hosted(forge: Arc<dyn Forge>, operator: Operator) -> Hosted {
    let workspace = variable("GITHUB_WORKSPACE").or_else(|| variable("CI_PROJECT_DIR"));
    Hosted {
        forge,
        operator,
        checkout: workspace
            .map(PathBuf::from)
            .or_else(|| env::current_dir().ok()),
    }
}

fn job_name(name: &str) -> std::result::Result<String, &'static str> {
    let is_plain = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_plain && (1..=40).contains(&name.len()) && name != "tests" && !name.contains("--") {
        Ok(name.to_owned())
    } else {
        Err("use up to 40 letters, digits, `-` and `_`; `tests` is reserved")
    }
}
