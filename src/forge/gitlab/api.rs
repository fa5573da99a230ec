//! Requests to GitLab's REST API.
//!
//! The gitlab crate builds them and our own client sends them. The crate's client supports no path prefix, and it stops
//! paging at a short page, although any page of notes can be short.

use std::fmt::Display;

use gitlab::api::Endpoint;
use http::{Method, StatusCode, header::CONTENT_TYPE};
use secrecy::ExposeSecret;
use serde::de::DeserializeOwned;
use url::Url;

use crate::{
    forge::{
        Result, Site,
        site::below,
        transport::{self, Effect, PAGE_SIZE, Response, bad_request},
    },
    net, text,
};

/// A request that is ready to be sent.
#[derive(Clone)]
pub struct Call<'a> {
    site: &'a Site,
    /// The project or group that it is about, for error messages.
    subject: &'a str,
    action: String,
    method: Method,
    url: Url,
    body: Option<(&'static str, Vec<u8>)>,
}

impl<'a> Call<'a> {
    /// Prepares a request. `action` completes "cannot …", and `endpoint` is the result of one of the crate's builders.
    pub fn new(
        site: &'a Site,
        subject: &'a str,
        action: &str,
        endpoint: std::result::Result<impl Endpoint, impl Display>,
    ) -> Result<Self> {
        let endpoint = endpoint.map_err(|error| bad_request(action, &error))?;
        let mut url: Url = below(&site.api, &endpoint.endpoint())
            .parse()
            .map_err(|error| bad_request(action, &error))?;
        endpoint.parameters().add_to_url(&mut url);
        let body = endpoint
            .body()
            .map_err(|error| bad_request(action, &error))?;
        Ok(Self {
            site,
            subject,
            action: action.to_owned(),
            method: endpoint.method(),
            url,
            body,
        })
    }

    pub async fn send(self) -> Result<()> {
        self.response().await.map(drop)
    }

    pub async fn json<T: DeserializeOwned>(self) -> Result<T> {
        self.response().await?.json(&self.action)
    }

    pub async fn text(self) -> Result<String> {
        Ok(text::decode(&self.response().await?.body).into_owned())
    }

    pub async fn all<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        self.all_while(|_| true).await
    }

    pub async fn all_while<T: DeserializeOwned>(
        self,
        wanted: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let call = &self;
        transport::pages(&self.action, wanted, |page| async move {
            call.page(page).response().await
        })
        .await
    }

    pub async fn first_page<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        self.page(1).json().await
    }

    fn page(&self, page: u32) -> Self {
        let mut call = self.clone();
        call.url
            .query_pairs_mut()
            .append_pair("per_page", &PAGE_SIZE.to_string())
            .append_pair("page", &page.to_string());
        call
    }

    async fn response(&self) -> Result<Response> {
        self.check(self.send_unchecked().await?)
    }

    /// Sends the request and returns the response whatever its status, for a caller that needs the status.
    pub async fn send_unchecked(&self) -> Result<Response> {
        let effect = Effect::of(&self.method);
        transport::exchange(&self.action, &self.url, effect, || async {
            self.send_once().await.map_err(|error| net::explain(&error))
        })
        .await
    }

    /// Turns an unsuccessful response into an error.
    pub fn check(&self, response: Response) -> Result<Response> {
        response.accept(&self.action, "GitLab", |response| self.help(response))
    }

    async fn send_once(&self) -> reqwest::Result<Response> {
        let mut request = self
            .site
            .client
            .request(self.method.clone(), self.url.clone());
        if let Some(token) = &self.site.token {
            request = request.bearer_auth(token.expose_secret());
        }
        if let Some((kind, body)) = &self.body {
            request = request.header(CONTENT_TYPE, *kind).body(body.clone());
        }
        Response::receive(request).await
    }

    fn help(&self, response: &Response) -> String {
        let subject = self.subject;
        match response.status {
            _ if self.site.token.is_none() => format!(
                "check the name `{subject}`; if it is private, set GITLAB_TOKEN, and unless it is on gitlab.com set \
                 GITLAB_HOST to the server's address with any path prefix"
            ),
            StatusCode::UNAUTHORIZED => {
                "GITLAB_TOKEN is wrong, has expired or is a CI job token: set it to a project, \
                 group or personal access token with the `api` scope"
                    .into()
            }
            StatusCode::FORBIDDEN if response.explanation().contains("insufficient_scope") => {
                "the token lacks the `api` scope: create one that has it, and set GITLAB_TOKEN to that".into()
            }
            StatusCode::FORBIDDEN => {
                format!("the token needs the `api` scope, and its user the Developer role or higher in `{subject}`")
            }
            _ if response.explanation().contains("Project Not Found") => format!(
                "the project `{subject}` does not exist, or the token belongs to another: check its path and id, and \
                 that the token's user is a member"
            ),
            _ => format!("check that it exists in `{subject}`, and that the token can see it"),
        }
    }
}
