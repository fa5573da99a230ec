//! The interface that Linear and Jira share.

use async_trait::async_trait;
use url::Url;

use super::TrackerError;
use crate::forge::Issue;

#[async_trait]
pub trait Tracker: Send + Sync {
    /// Whether the operator lists this team or project, and the link, if it was a URL, leads here.
    fn serves(&self, project: &str, url: Option<&Url>) -> bool;
    /// With a body in Markdown. A missing issue is an error: trackers answer alike for one that the key may not see.
    async fn issue(&self, key: &str) -> Result<Issue, TrackerError>;
}

/// Whether `project` is among `projects`, in any case.
pub fn lists(projects: &[String], project: &str) -> bool {
    projects
        .iter()
        .any(|listed| listed.eq_ignore_ascii_case(project))
}
