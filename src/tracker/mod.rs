//! The issues that a pull request links, on its forge, in Linear or in Jira, and their acceptance criteria.

pub mod criteria;
mod error;
mod headings;
mod jira;
pub mod jira_markup;
mod linear;
pub mod links;
mod request;
mod service;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use error::MAX_OPEN_ISSUES;
pub use error::TrackerError;
use futures::{StreamExt as _, TryStreamExt as _, stream};
pub use headings::Headings;
pub use jira::JiraSettings;
pub use linear::LinearSettings;
use links::{Link, Target};
use service::Tracker;

use crate::{
    config::Settings,
    forge::{Forge, ForgeError, Issue, IssueState, Pull, PullState},
    record::Mode,
    redact::mask,
    text::some_of,
};

const AT_ONCE: usize = 6;
/// With more links than this, the forge is first asked which issues are open, so that the others need no request.
const MANY_LINKS: usize = 200;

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
    #[serde(skip)]
    pub checklist: Checklist,
}

/// The checklist items of an issue that are under no heading of criteria.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Checklist {
    pub items: usize,
    /// The gate takes them for the criteria of an issue that has no others.
    pub is_criteria: bool,
}

/// The issues that a description links, in its order.
#[derive(Debug, Default, PartialEq)]
pub struct Linked {
    pub open: Vec<LinkedIssue>,
    /// The references of those that are closed. Nothing else of them is used.
    pub closed: Vec<String>,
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

    pub async fn linked_issues(
        &self,
        forge: &dyn Forge,
        pull: &Pull,
        settings: &Settings,
    ) -> Result<Linked, TrackerError> {
        let mut links = self.served(links::find(&pull.description, forge.project(), &pull.url));
        let mut closed = Vec::new();
        if links.len() > MANY_LINKS
            && let Some(open) = forge.open_issues().await?
        {
            let open: HashSet<u64> = open.into_iter().collect();
            let is_closed = |link: &mut Link| matches!(link.target, Target::Number(number) if !open.contains(&number));
            closed.extend(
                links
                    .extract_if(.., is_closed)
                    .map(|link| link.target.to_string()),
            );
        }
        let own_since = (pull.state == PullState::Merged).then_some(pull.created);
        let mut linked = self
            .read_all(links, settings, own_since, |number| forge.issue(number))
            .await?;
        linked.closed.extend(closed);
        Ok(linked)
    }

    /// An issue that was closed after `own_since` counts as open: merging this pull request may have closed it.
    async fn read_all<Answer: Future<Output = Result<Option<Issue>, ForgeError>>>(
        &self,
        links: Vec<Link>,
        settings: &Settings,
        own_since: Option<DateTime<Utc>>,
        forge_issue: impl Fn(u64) -> Answer,
    ) -> Result<Linked, TrackerError> {
        let read = |link: Link| {
            let forge_issue = &forge_issue;
            async move {
                let issue = match (&link.target, self.tracker_of(&link.target)) {
                    (Target::Number(number), _) => forge_issue(*number).await?,
                    (target, Some(tracker)) => Some(tracker.issue(&target.to_string()).await?),
                    (_, None) => None,
                };
                Ok::<_, TrackerError>(issue.map(|issue| (link, issue)))
            }
        };
        let is_closed = |issue: &Issue| match (issue.state, own_since) {
            (IssueState::Open, _) => false,
            (IssueState::Closed(_), None) => true,
            (IssueState::Closed(at), Some(since)) => at.is_some_and(|at| at < since),
        };
        let headings = Headings::new(&settings.criteria_headings);
        let mut issues =
            stream::iter(links.into_iter().map(read).collect::<Vec<_>>()).buffered(AT_ONCE);
        let mut linked = Linked::default();
        while let Some(found) = issues.try_next().await? {
            match found {
                Some((link, issue)) if is_closed(&issue) => {
                    linked.closed.push(link.target.to_string())
                }
                Some(_) if linked.open.len() == MAX_OPEN_ISSUES => {
                    return Err(TrackerError::TooManyLinks);
                }
                Some((link, issue)) => {
                    linked
                        .open
                        .push(LinkedIssue::new(&link, &issue, &headings, settings.mode))
                }
                None => {}
            }
        }
        Ok(linked)
    }

    /// The links to the forge or to a connected tracker, each once.
    fn served(&self, mut links: Vec<Link>) -> Vec<Link> {
        links.retain(|link| {
            matches!(link.target, Target::Number(_)) || self.tracker_of(&link.target).is_some()
        });
        links::without_repeats(links)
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
        if std::mem::take(&mut self.checklist.is_criteria) {
            self.criteria.clear();
        }
    }

    fn new(link: &Link, issue: &Issue, headings: &Headings, mode: Mode) -> Self {
        let body = mask(issue.body.trim_start_matches('\u{feff}')).replace("\r\n", "\n");
        let found = criteria::find(&body, headings);
        let checklist = Checklist {
            items: found.checklist.len(),
            is_criteria: mode == Mode::Gate && found.criteria.is_empty(),
        };
        Self {
            reference: link.target.to_string(),
            closes: link.closes,
            title: mask(&issue.title).into_owned(),
            criteria: if checklist.is_criteria {
                found.checklist
            } else {
                found.criteria
            },
            checklist,
            body,
            private: issue.private,
        }
    }
}

/// Says which linked issues and checklists are not judged, without quoting them.
pub fn notes(open: &[LinkedIssue], closed: &[String]) -> Vec<String> {
    const NAMED: usize = 10;
    let with_checklist: Vec<&String> = open
        .iter()
        .filter(|issue| issue.checklist.items > 0 && !issue.checklist.is_criteria)
        .map(|issue| &issue.reference)
        .collect();
    let mut notes = Vec::new();
    if !with_checklist.is_empty() {
        notes.push(format!(
            "A checklist in {} was not judged. If it holds acceptance criteria, add its heading to `criteria_headings` \
             in the settings.",
            some_of(&with_checklist, NAMED, with_checklist.len())
        ));
    }
    if !closed.is_empty() {
        notes.push(format!(
            "Closed issues are not judged: {}.",
            some_of(closed, NAMED, closed.len())
        ));
    }
    notes
}
