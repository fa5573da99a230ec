//! Chooses the forge, its server and the token for it.

use std::{collections::HashMap, env, fmt, sync::Arc};

use clap::Args;
use itertools::Itertools;
use reqwest::Client;
use secrecy::SecretString;
use url::Url;

use super::{actions, shared_flags};
use crate::forge::{
    Forge, ForgeError, GitHub, GitLab, Gitea, Job, Pipeline, Result, Site,
    address::{Address, Kind, Server, is_project, parse_url, web_root},
};

/// The token variables, in order of preference. fullsend's names do not identify a forge, so they are used only for the
/// forge that runs the job.
const GITHUB_TOKENS: [&str; 5] = [
    "REVIEW_TOKEN",
    "GITHUB_TOKEN",
    "GH_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "FULLSEND_FORGE_TOKEN",
];
const GITLAB_TOKENS: [&str; 3] = ["REVIEW_TOKEN", "GITLAB_TOKEN", "FULLSEND_FORGE_TOKEN"];
const GITEA_TOKENS: [&str; 2] = ["GITEA_TOKEN", "GITHUB_TOKEN"];
const FULLSEND_TOKENS: [&str; 2] = ["REVIEW_TOKEN", "FULLSEND_FORGE_TOKEN"];

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = shared_flags::FORGE)]
pub struct ForgeOptions {
    /// The GitHub server that GITHUB_TOKEN is for, or in a Gitea job the Gitea server [default: GH_HOST, or `https://github.com`]
    #[arg(long, env = "GITHUB_SERVER_URL", value_name = "URL")]
    github_url: Option<String>,
    /// The URL of GitHub's REST API [default: derived from --github-url]
    #[arg(long, env = "GITHUB_API_URL", value_name = "URL")]
    github_api_url: Option<String>,
    /// The GitLab server that GITLAB_TOKEN is for, with any path prefix [default: GITLAB_HOST, or `https://gitlab.com`]
    #[arg(long, env = "CI_SERVER_URL", value_name = "URL")]
    gitlab_url: Option<String>,
    /// The URL of GitLab's REST API [default: derived from --gitlab-url]
    #[arg(long, env = "CI_API_V4_URL", value_name = "URL")]
    gitlab_api_url: Option<String>,
    #[arg(skip = Variables::of_process())]
    variables: Variables,
}

/// The environment, for values that have no flag: what CI says about the job, and tokens, which would be visible in the
/// process list.
#[derive(Clone, Default)]
struct Variables(HashMap<String, String>);

/// The methods that connect need a running tokio runtime.
impl ForgeOptions {
    /// Connects to the repository of this CI job.
    pub fn in_ci(&self, client: &Client) -> Result<Arc<dyn Forge>> {
        match self.ci() {
            Some(Kind::GitLab) => Ok(Arc::new(self.gitlab_in_ci(client)?)),
            Some(kind) => {
                let site = self.site_with_token(kind, client)?;
                let project = self.variables.project(&["GITHUB_REPOSITORY", "REPO_FULL_NAME"])?;
                self.open(kind, site, project)
            }
            None => Err(ForgeError::Malformed(
                "cannot determine the forge: neither GITHUB_REPOSITORY nor CI_PROJECT_PATH is set\n\
                 help: run this in GitHub Actions, GitLab CI or Gitea Actions; elsewhere, use `fs-review review --pr URL`\n\
                 help: to post on Gitea without Actions, see docs/start/gitea.md#without-actions"
                    .into(),
            )),
        }
    }

    /// Connects to the repository in a pull request's URL, and returns the pull request's number too.
    pub fn for_url(&self, url: &str, client: &Client) -> Result<(Arc<dyn Forge>, u64)> {
        let address = self.address(url)?;
        let number = address.number.ok_or_else(|| {
            ForgeError::Malformed(format!(
                "the address names `{}`, but no pull request\nhelp: it should end in /pull/N, /-/merge_requests/N or /pulls/N",
                address.project
            ))
        })?;
        Ok((self.connect(address, client)?, number))
    }

    /// Connects to the repository at a web or clone URL. Without a URL, connects to this CI job's repository.
    pub fn for_project(&self, url: Option<&str>, client: &Client) -> Result<Arc<dyn Forge>> {
        match url {
            Some(url) => self.connect(self.address(url)?, client),
            None => self.in_ci(client),
        }
    }

    /// Returns every forge token in the environment, used or not, for masking.
    pub fn tokens(&self) -> Vec<String> {
        let names = GITHUB_TOKENS
            .iter()
            .chain(&GITLAB_TOKENS)
            .chain(&["GITEA_TOKEN", "FORGEJO_TOKEN"])
            .chain(&actions::TOKEN_INPUTS)
            .chain(&["CI_JOB_TOKEN"]);
        names
            .filter_map(|name| self.variables.get(name))
            .map(str::to_owned)
            .collect()
    }

    /// Returns the forge whose CI runs this job, if any.
    pub fn ci(&self) -> Option<Kind> {
        let set = |name| self.variables.get(name).is_some();
        match self.variables.get("FULLSEND_FORGE") {
            Some("github") => Some(Kind::GitHub),
            Some("gitlab") => Some(Kind::GitLab),
            _ if self.variables.is_gitea_job() => Some(Kind::Gitea),
            _ if set("GITLAB_CI") => Some(Kind::GitLab),
            _ if set("GITHUB_ACTIONS") || set("GITHUB_REPOSITORY") => Some(Kind::GitHub),
            _ => set("CI_PROJECT_PATH").then_some(Kind::GitLab),
        }
    }

    /// Connects to the GitLab project of this job. A fork's pipeline runs in the fork, so the merge request's project is
    /// preferred.
    pub fn gitlab_in_ci(&self, client: &Client) -> Result<GitLab> {
        let site = self.site_with_token(Kind::GitLab, client)?;
        let path = self.variables.project(&[
            "CI_MERGE_REQUEST_PROJECT_PATH",
            "CI_PROJECT_PATH",
            "REPO_FULL_NAME",
        ])?;
        let id = self
            .variables
            .number("CI_MERGE_REQUEST_PROJECT_ID")
            .or(self.variables.number("CI_PROJECT_ID"));
        Ok(GitLab::new(site, path, id, self.job()).running_in(self.merge_request_pipeline()))
    }

    /// Returns the configured server of a forge. It is an error if the server has no token.
    pub fn site_with_token(&self, kind: Kind, client: &Client) -> Result<Site> {
        let server = self.server(kind)?;
        if server.token.is_some() {
            return Ok(site(server, client));
        }
        Err(ForgeError::Denied(String::from(match kind {
            Kind::GitHub => {
                "GITHUB_TOKEN is not set\nhelp: pass the job's token, `${{ github.token }}`, or an App's"
            }
            Kind::Gitea => {
                "GITEA_TOKEN is not set\nhelp: pass the token of an account with write permission, from a secret"
            }
            Kind::GitLab => {
                "GITLAB_TOKEN is not set, and the job token cannot comment or approve\n\
                 help: store an access token with the `api` scope in a masked CI/CD variable of that name; a \
                 protected variable reaches protected branches only"
            }
        })))
    }

    fn address(&self, url: &str) -> Result<Address> {
        // In Gitea's CI, the `GITHUB_*` variables name the same server, so Gitea goes first.
        let kinds = [Kind::Gitea, Kind::GitHub, Kind::GitLab];
        let known: Vec<Server> = kinds
            .into_iter()
            .map(|kind| self.server(kind))
            .try_collect()?;
        Address::parse(url, &known)
    }

    fn connect(&self, address: Address, client: &Client) -> Result<Arc<dyn Forge>> {
        self.open(
            address.server.kind,
            site(address.server, client),
            &address.project,
        )
    }

    fn open(&self, kind: Kind, site: Site, project: &str) -> Result<Arc<dyn Forge>> {
        Ok(match kind {
            Kind::GitHub => Arc::new(GitHub::new(site, project, self.job())?),
            Kind::GitLab => Arc::new(GitLab::new(site, project, None, self.job())),
            Kind::Gitea => Arc::new(Gitea::new(site, project, self.job())),
        })
    }

    /// Returns the configured server of a forge. The forge's token is sent to no other server.
    fn server(&self, kind: Kind) -> Result<Server> {
        let (web, api, host) = match kind {
            Kind::GitHub => (&self.github_url, &self.github_api_url, "GH_HOST"),
            Kind::GitLab => (&self.gitlab_url, &self.gitlab_api_url, "GITLAB_HOST"),
            Kind::Gitea if self.ci() == Some(kind) => {
                (&self.github_url, &self.github_api_url, "GITEA_HOST")
            }
            Kind::Gitea => (&None, &None, "GITEA_HOST"),
        };
        let web = server_url(web.as_deref())?;
        let api = server_url(api.as_deref())?;
        let web = if web.is_none() && api.is_none() {
            server_url(self.variables.get(host))?
                .as_ref()
                .map(web_root)
                .transpose()?
        } else {
            web
        };
        // Most Gitea servers are self-hosted, so a token is not assumed to be for gitea.com.
        if kind == Kind::Gitea && web.is_none() && api.is_none() {
            return Server::new(kind, None, None);
        }
        let server = Server::new(kind, web, api)?;
        Ok(Server {
            token: self.token(&server)?,
            ..server
        })
    }

    fn token(&self, server: &Server) -> Result<Option<SecretString>> {
        let names: &[&str] = match server.kind {
            Kind::GitHub => &GITHUB_TOKENS,
            Kind::GitLab => &GITLAB_TOKENS,
            Kind::Gitea => &GITEA_TOKENS,
        };
        let belongs = |name: &&&str| match **name {
            "GH_ENTERPRISE_TOKEN" => server.web.host_str() != Some("github.com"),
            "GITHUB_TOKEN" => server.kind == Kind::GitHub || self.ci() == Some(Kind::Gitea),
            name => !FULLSEND_TOKENS.contains(&name) || self.ci() == Some(server.kind),
        };
        let mut set = names
            .iter()
            .filter(belongs)
            .filter_map(|name| Some((name, self.variables.get(name)?)));
        let Some((name, token)) = set.next() else {
            return Ok(None);
        };
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let why = "contains a space or another character that is not valid in a token\nhelp: copy the token again";
            return Err(ForgeError::Denied(format!("{name} {why}")));
        }
        if token.starts_with("glcbt-") || self.variables.get("CI_JOB_TOKEN") == Some(token) {
            return Err(ForgeError::Denied(format!(
                "{name} is a CI job token, which cannot comment, approve or set a status\n\
                 help: use a project, group or personal access token with the `api` scope"
            )));
        }
        Ok(Some(token.into()))
    }

    fn job(&self) -> Job {
        let name = self
            .variables
            .get("GITHUB_JOB")
            .or(self.variables.get("CI_JOB_NAME"));
        let run = match self.ci() {
            Some(Kind::Gitea) => "GITHUB_RUN_NUMBER",
            _ => "GITHUB_RUN_ID",
        };
        Job {
            name: name.map(str::to_owned),
            run: self.variables.get(run).map(str::to_owned),
        }
    }

    fn merge_request_pipeline(&self) -> Option<Pipeline> {
        self.variables
            .get("CI_PIPELINE_SOURCE")
            .filter(|source| *source == "merge_request_event")?;
        let merged = self.variables.get("CI_MERGE_REQUEST_EVENT_TYPE") == Some("merged_result");
        let number = self.variables.number("CI_MERGE_REQUEST_IID")?;
        Some(Pipeline {
            id: self.variables.number("CI_PIPELINE_ID")?,
            sha: self.variables.get("CI_COMMIT_SHA")?.parse().ok()?,
            reference: Some(format!(
                "refs/merge-requests/{number}/{}",
                if merged { "merge" } else { "head" }
            )),
            project_id: self.variables.number("CI_PROJECT_ID"),
            source: None,
            status: None,
            created_at: None,
            updated_at: None,
        })
    }
}

fn site(server: Server, client: &Client) -> Site {
    let Server {
        web, api, token, ..
    } = server;
    Site {
        web,
        api,
        token,
        client: client.clone(),
    }
}

/// Parses a server's URL. A bare host name means HTTPS, and empty means unset.
fn server_url(text: Option<&str>) -> Result<Option<Url>> {
    let with_scheme = |text: &str| {
        if text.contains("://") {
            text.to_owned()
        } else {
            format!("https://{text}")
        }
    };
    text.map(str::trim)
        .filter(|text| !text.is_empty())
        .map(|text| parse_url(&with_scheme(text)))
        .transpose()
}

impl Variables {
    fn of_process() -> Self {
        let mut variables: HashMap<_, _> = env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect();
        if let Some(token) = actions::preferred_token() {
            variables.insert("GITHUB_TOKEN".into(), token);
        }
        Self(variables)
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0
            .get(name)
            .map(|value| value.trim())
            .filter(|value| !value.is_empty())
    }

    fn is_gitea_job(&self) -> bool {
        ["GITEA_ACTIONS", "FORGEJO_ACTIONS"]
            .iter()
            .any(|name| self.get(name) == Some("true"))
    }

    fn number(&self, name: &str) -> Option<u64> {
        self.get(name)?.parse().ok()
    }

    fn project(&self, names: &[&str]) -> Result<&str> {
        names
            .iter()
            .find_map(|name| self.get(name))
            .filter(|path| is_project(path))
            .ok_or_else(|| {
                ForgeError::Malformed(format!(
                    "cannot determine the project\nhelp: set {} to OWNER/NAME",
                    names.join(" or ")
                ))
            })
    }
}

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Variables").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    fn options(variables: &[(&str, &str)]) -> ForgeOptions {
        let variables = variables
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()));
        ForgeOptions {
            variables: Variables(variables.collect()),
            ..ForgeOptions::default()
        }
    }

    fn token_for(url: &str, variables: &[(&str, &str)]) -> Option<String> {
        options(variables)
            .address(url)
            .unwrap()
            .server
            .token
            .map(|token| token.expose_secret().to_owned())
    }

    #[test]
    fn a_token_goes_only_to_its_own_server() {
        let public = "https://github.com/a/b/pull/1";
        let own = "https://git.test/a/b/pull/1";
        let plain = [
            ("GITHUB_TOKEN", ""),
            ("GH_TOKEN", "hub\n"),
            ("GITLAB_TOKEN", "lab"),
        ];
        assert_eq!(
            (token_for(public, &plain), token_for(own, &plain)),
            (Some("hub".into()), None)
        );
        let enterprise = [("GITHUB_TOKEN", "hub"), ("GH_HOST", "git.test")];
        assert_eq!(
            (token_for(public, &enterprise), token_for(own, &enterprise)),
            (None, Some("hub".into()))
        );
        assert_eq!(
            token_for(public, &[("GITLAB_CI", "true"), ("REVIEW_TOKEN", "lab")]),
            None
        );
        assert_eq!(token_for(public, &[("GH_ENTERPRISE_TOKEN", "own")]), None);
    }

    #[test]
    fn gitea_gets_a_token_only_where_its_server_is_named() {
        let pull = "https://gitea.com/a/b/pulls/1";
        let own = ("GITEA_TOKEN", "tea");
        let other = ("GITHUB_TOKEN", "hub");
        let host = ("GITEA_HOST", "gitea.com");
        let job = ("GITEA_ACTIONS", "true");
        assert_eq!(token_for(pull, &[own, other]), None);
        let api = ("GITEA_HOST", "https://gitea.com/api/v1/");
        assert_eq!(token_for(pull, &[api, own]), Some("tea".into()));
        assert_eq!(token_for(pull, &[host, other]), None);
        assert_eq!(token_for(pull, &[host, own, other]), Some("tea".into()));
        assert_eq!(token_for(pull, &[host, job, other]), Some("hub".into()));
        assert_eq!(
            token_for("https://github.com/a/b/pull/1", &[host, own]),
            None
        );
    }

    #[test]
    fn a_gitlab_job_token_is_refused() {
        let options = options(&[("GITLAB_TOKEN", "same"), ("CI_JOB_TOKEN", "same")]);
        assert!(
            options
                .server(Kind::GitLab)
                .unwrap_err()
                .to_string()
                .starts_with("GITLAB_TOKEN is a CI job token")
        );
        assert!(!format!("{options:?}").contains("same"));
    }
}
