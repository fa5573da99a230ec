//! The interface that Linear and Jira share.

use async_trait::async_trait;
use url::Url;

use super::{headings::Headings, keywords::Service, request::Failure};
use crate::forge::Issue;

#[async_trait]
pub trait Tracker: Send + Sync {
    fn service(&self) -> Service;
    /// Whether the operator lists this team or project, and the link, if it was a URL, leads here.
    fn serves(&self, project: &str, url: Option<&Url>) -> bool;
    /// With a body in Markdown, which includes any other field that is named like one of `headings`.
    async fn issue(&self, key: &str, headings: &Headings) -> Result<Issue, Failure>;
}

/// Whether `project` is among `projects`, in any case.
pub fn lists(projects: &[String], project: &str) -> bool {
    projects
        .iter()
        .any(|listed| listed.eq_ignore_ascii_case(project))
}
