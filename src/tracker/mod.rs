//! The issues that a pull request links, on its forge, in Linear or in Jira, and their acceptance criteria.

pub mod criteria;
mod error;
mod jira;
pub mod jira_markup;
mod linear;
pub mod links;
mod request;
mod service;
#[cfg(test)]
mod tests;

use error::MAX_LINKS;
pub use error::TrackerError;
use futures::{StreamExt as _, TryStreamExt as _, stream};
pub use jira::JiraSettings;
pub use linear::LinearSettings;
use links::{Link, Target};
use service::Tracker;

use crate::{
    forge::{Forge, ForgeError, Issue, Pull},
    redact::mask,
};

const AT_ONCE: usize = 6;

/// Its text is untrusted, and has secrets masked.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct LinkedIssue {
    /// `#12` or `ENG-12`.
    pub reference: String,
    /// Linked with `Closes`, `Fixes` or `Resolves`, not with `Refs` or `Part of`.
    pub closes: bool,
    pub title: String,
    pub body: String,
    pub criteria: Vec<String>,
    /// It comes from a tracker that those who can read the pull request may have no access to.
    pub private: bool,
}

#[derive(Clone, Debug, Default)]
pub struct TrackerSettings {
    pub linear: Option<LinearSettings>,
    pub jira: Option<JiraSettings>,
}

pub struct Trackers(Vec<Box<dyn Tracker>>);

impl Trackers {
    pub fn new(settings: TrackerSettings, http: reqwest::Client) -> Self {
        let linear = settings
            .linear
            .map(|settings| Box::new(linear::Linear::new(settings, http.clone())) as _);
        let jira = settings
            .jira
            .map(|settings| Box::new(jira::Jira::new(settings, http)) as _);
        Self([linear, jira].into_iter().flatten().collect())
    }

    /// In the order of the description. Only for the `gate` does a plain checklist give criteria.
    pub async fn linked_issues(
        &self,
        forge: &dyn Forge,
        pull: &Pull,
        gate: bool,
    ) -> Result<Vec<LinkedIssue>, TrackerError> {
        let links = links::find(&pull.description, forge.project(), &pull.url);
        self.read_all(links, gate, |number| forge.issue(number))
            .await
    }

    async fn read_all<Answer: Future<Output = Result<Option<Issue>, ForgeError>>>(
        &self,
        mut links: Vec<Link>,
        gate: bool,
        forge_issue: impl Fn(u64) -> Answer,
    ) -> Result<Vec<LinkedIssue>, TrackerError> {
        links.retain(|link| {
            matches!(link.target, Target::Number(_)) || self.tracker_of(&link.target).is_some()
        });
        let links = links::without_repeats(links);
        if links.len() > MAX_LINKS {
            return Err(TrackerError::TooManyLinks);
        }
        let read = |link: Link| {
            let forge_issue = &forge_issue;
            async move {
                let issue = match (&link.target, self.tracker_of(&link.target)) {
                    (Target::Number(number), _) => forge_issue(*number).await?,
                    (target, Some(tracker)) => Some(tracker.issue(&target.to_string()).await?),
                    (_, None) => None,
                };
                Ok::<_, TrackerError>(issue.map(|issue| LinkedIssue::new(&link, &issue, gate)))
            }
        };
        let issues: Vec<_> = stream::iter(links.into_iter().map(read).collect::<Vec<_>>())
            .buffered(AT_ONCE)
            .try_collect()
            .await?;
        Ok(issues.into_iter().flatten().collect())
    }

    fn tracker_of(&self, target: &Target) -> Option<&dyn Tracker> {
        let Target::Key { project, url, .. } = target else {
            return None;
        };
        self.0
            .iter()
            .map(Box::as_ref)
            .find(|tracker| tracker.serves(project, url.as_ref()))
    }
}

impl LinkedIssue {
    /// For a pull request that the gate leaves to another mode.
    pub fn drop_plain_checklist(&mut self) {
        self.criteria = criteria::find(&self.body, false);
    }

    fn new(link: &Link, issue: &Issue, gate: bool) -> Self {
        let body = mask(issue.body.trim_start_matches('\u{feff}')).replace("\r\n", "\n");
        Self {
            reference: link.target.to_string(),
            closes: link.closes,
            title: mask(&issue.title).into_owned(),
            criteria: criteria::find(&body, gate),
            body,
            private: issue.private,
        }
    }
}
