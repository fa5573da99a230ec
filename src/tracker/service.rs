//! The interface that Linear and Jira share.

use async_trait::async_trait;
use url::Url;

use super::{headings::Headings, keywords::Service, request::Failure};
use crate::forge::Issue;

#[async_trait]
pub trait Tracker: Send + Sync {
    fn service(&self) -> Service;
    /// Whether the operator listed this team or project, and `url`, if given, is on this tracker.
    fn serves(&self, project: &str, url: Option<&Url>) -> bool;
    /// Reads an issue. Its body is Markdown, and includes any custom field whose name is one of `headings`.
    async fn issue(&self, key: &str, headings: &Headings) -> Result<Issue, Failure>;
}

/// Whether `project` is among `projects`, in any case.
pub fn is_listed(projects: &[String], project: &str) -> bool {
    projects
        .iter()
        .any(|listed| listed.eq_ignore_ascii_case(project))
}
