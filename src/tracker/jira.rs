//! Jira Cloud and Data Center, through version 2 of the REST API, where both give a description as wiki markup.

use async_trait::async_trait;
use base64::{Engine as _, prelude::BASE64_STANDARD};
use chrono::DateTime;
use itertools::Itertools as _;
use secrecy::{ExposeSecret as _, SecretString};
use serde_json::Value;
use url::Url;

use super::{
    headings::Headings,
    jira_markup,
    keywords::Service,
    request::{self, Failure, Response},
    service::{Tracker, is_listed},
};
use crate::{
    forge::{Issue, IssueState},
    redact,
};

#[derive(Clone, Debug)]
pub struct JiraSettings {
    /// The site, or `https://api.atlassian.com/ex/jira/CLOUD_ID` for a scoped token.
    pub url: Url,
    /// The account's email address, for Cloud. Without it, the token is a Data Center personal access token.
    pub email: Option<String>,
    pub token: SecretString,
    pub projects: Vec<String>,
}

pub struct Jira {
    settings: JiraSettings,
    authorization: SecretString,
    http: reqwest::Client,
}

impl Jira {
    pub fn new(settings: JiraSettings, http: reqwest::Client) -> Self {
        let token = settings.token.expose_secret();
        let (scheme, credential) = match &settings.email {
            Some(email) => ("Basic", BASE64_STANDARD.encode(format!("{email}:{token}"))),
            None => ("Bearer", token.to_owned()),
        };
        redact::register(token);
        redact::register(&credential);
        Self {
            authorization: format!("{scheme} {credential}").into(),
            settings,
            http,
        }
    }

    /// Whether a link is to the configured site. The gateway for scoped tokens does not show which Cloud site is behind
    /// it, so any Cloud site matches.
    fn is_our_site(&self, url: &Url) -> bool {
        match self.settings.url.host_str() {
            Some("api.atlassian.com") => url
                .host_str()
                .is_some_and(|host| host.ends_with(".atlassian.net")),
            ours => url.host_str() == ours,
        }
    }
}

#[async_trait]
impl Tracker for Jira {
    fn service(&self) -> Service {
        Service::Jira
    }

    fn serves(&self, project: &str, url: Option<&Url>) -> bool {
        is_listed(&self.settings.projects, project) && url.is_none_or(|url| self.is_our_site(url))
    }

    async fn issue(&self, key: &str, headings: &Headings) -> Result<Issue, Failure> {
        let site = self.settings.url.as_str().trim_end_matches('/');
        // A custom field's id differs from site to site, so it is found by its name.
        let request = || {
            self.http.get(format!(
                "{site}/rest/api/2/issue/{key}?fields=*all,-comment,-worklog,-attachment&expand=names"
            ))
        };
        request::send(request, &self.authorization, |response| {
            read(response, headings)
        })
        .await
    }
}

fn read(response: Response, headings: &Headings) -> Result<Issue, Failure> {
    let fields = &response.json["fields"];
    match (fields["summary"].as_str(), request::description(fields)) {
        (Some(title), Some(body)) if response.status.is_success() => Ok(Issue {
            title: title.into(),
            body: with_custom_fields(jira_markup::to_markdown(body), &response.json, headings),
            private: true,
            state: state(fields),
        }),
        _ => Err(response.failure(response.cause(), response.json["errorMessages"][0].as_str())),
    }
}

/// Puts the text fields that hold criteria before the description, each under its name.
fn with_custom_fields(description: String, issue: &Value, headings: &Headings) -> String {
    let names = issue["names"].as_object().into_iter().flatten();
    let sections = names
        .filter(|(id, _)| id.starts_with("customfield_"))
        .filter_map(|(id, name)| name.as_str().zip(issue["fields"][id].as_str()))
        .filter(|(name, text)| headings.is_whole(name) && !text.trim().is_empty())
        // Jira's order varies, and a changed body would be reviewed again.
        .sorted()
        .map(|(name, text)| format!("# {name}\n\n{}\n\n", jira_markup::to_markdown(text)))
        .join("");
    if sections.is_empty() {
        description
    } else {
        format!("{sections}# Description\n\n{description}")
    }
}

/// Reads the state from the status category. Teams name their own statuses, but the categories are fixed.
fn state(fields: &Value) -> IssueState {
    if fields["status"]["statusCategory"]["key"] != "done" {
        return IssueState::Open;
    }
    let resolved = fields["resolutiondate"].as_str().unwrap_or_default();
    let resolved = DateTime::parse_from_str(resolved, "%Y-%m-%dT%H:%M:%S%.f%z").ok();
    IssueState::Closed(resolved.map(|time| time.to_utc()))
}
