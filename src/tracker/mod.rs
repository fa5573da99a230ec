//! The issues that a pull request links, on its forge, in Linear or in Jira, and their acceptance criteria.

pub mod criteria;
mod error;
mod headings;
mod jira;
pub mod jira_markup;
pub mod keywords;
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
use links::{Link, PullTexts, Target};
use service::Tracker;
use url::Url;

use crate::{
    config::Settings,
    forge::{Forge, ForgeError, Issue, IssueState, Pull, PullState},
    record::Mode,
    redact::mask,
    text::some_of,
};

const CONCURRENT_READS: usize = 6;
/// With more links than this, the forge is first asked which issues are open, so that the others need no request.
const MANY_LINKS: usize = 200;

/// An open issue that the pull request links. Its text is untrusted, and secrets in it are masked.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct LinkedIssue {
    /// `#12` or `ENG-12`.
    pub reference: String,
    /// The link says that the change completes it, as `Closes` does and `Part of` does not.
    pub closes: bool,
    pub title: String,
    pub body: String,
    pub criteria: Vec<String>,
    /// People who can read the pull request may have no access to the issue.
    pub private: bool,
    #[serde(skip)]
    pub checklist: Checklist,
}

/// The checklist items of an issue that are under no heading of criteria.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Checklist {
    pub items: usize,
    /// They are used as the criteria. Gate mode does this for an issue that has no others.
    pub is_criteria: bool,
}

/// The issues that a pull request links, in its order.
#[derive(Debug, Default, PartialEq)]
pub struct Linked {
    pub open: Vec<LinkedIssue>,
    pub unread: Unread,
}

/// The references of the linked issues that are not reviewed against.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unread {
    pub closed: Vec<String>,
    /// They do not exist, or we may not see them.
    pub missing: Vec<String>,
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
        let mut links = self.links(&PullTexts {
            title: &pull.title,
            description: &pull.description,
            branch: &pull.source,
            project: forge.project(),
            url: &pull.url,
            dialect: forge.dialect(),
        });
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
        let merged_pull_created = (pull.state == PullState::Merged).then_some(pull.created);
        let mut linked = self
            .read_all(links, settings, merged_pull_created, |number| {
                forge.issue(number)
            })
            .await?;
        linked.unread.closed.extend(closed);
        Ok(linked)
    }

    /// Reads the linked issues.
    ///
    /// `merged_pull_created` is the pull request's creation time, if it is merged. An issue that was closed after that
    /// counts as open, because the merge may have closed it.
    async fn read_all<F: Future<Output = Result<Option<Issue>, ForgeError>>>(
        &self,
        links: Vec<Link>,
        settings: &Settings,
        merged_pull_created: Option<DateTime<Utc>>,
        forge_issue: impl Fn(u64) -> F,
    ) -> Result<Linked, TrackerError> {
        let headings = Headings::new(&settings.criteria_headings);
        let read = |link: Link| {
            let forge_issue = &forge_issue;
            let headings = &headings;
            async move {
                let issue = match &link.target {
                    Target::Number(number) => forge_issue(*number).await?,
                    Target::Key { project, url, .. } => {
                        match self.tracker_of(project, url.as_ref()) {
                            Some(tracker) => read_from(tracker, &link, headings).await?,
                            None => None,
                        }
                    }
                };
                Ok::<_, TrackerError>((link, issue))
            }
        };
        let is_closed = |issue: &Issue| match (issue.state, merged_pull_created) {
            (IssueState::Open, _) => false,
            (IssueState::Closed(_), None) => true,
            (IssueState::Closed(at), Some(since)) => at.is_some_and(|at| at < since),
        };
        let mut issues = stream::iter(links.into_iter().map(read).collect::<Vec<_>>())
            .buffered(CONCURRENT_READS);
        let mut linked = Linked::default();
        while let Some((link, issue)) = issues.try_next().await? {
            match issue {
                None => linked.unread.missing.push(link.target.to_string()),
                Some(issue) if is_closed(&issue) => {
                    linked.unread.closed.push(link.target.to_string())
                }
                Some(_) if linked.open.len() == MAX_OPEN_ISSUES => {
                    return Err(TrackerError::TooManyLinks);
                }
                Some(issue) => {
                    linked
                        .open
                        .push(LinkedIssue::new(&link, &issue, &headings, settings.mode))
                }
            }
        }
        Ok(linked)
    }

    fn links(&self, pull: &PullTexts) -> Vec<Link> {
        links::find(pull, |project, url| {
            self.tracker_of(project, url).map(Tracker::service)
        })
    }

    fn tracker_of(&self, project: &str, url: Option<&Url>) -> Option<&dyn Tracker> {
        self.0
            .iter()
            .map(Box::as_ref)
            .find(|tracker| tracker.serves(project, url))
    }
}

/// Reads an issue from a tracker. A missing issue is an error if the description links it, because a wrong token can
/// get the same response.
async fn read_from(
    tracker: &dyn Tracker,
    link: &Link,
    headings: &Headings,
) -> Result<Option<Issue>, TrackerError> {
    let key = link.target.to_string();
    match tracker.issue(&key, headings).await {
        Ok(issue) => Ok(Some(issue)),
        Err(failure) if failure.is_missing() && !link.is_in_description => Ok(None),
        Err(failure) => Err(failure.into_error(tracker.service(), &key)),
    }
}

impl LinkedIssue {
    /// Stops using a plain checklist as the criteria. Call it when gate mode passes the pull request to another mode.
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
pub fn notes(open: &[LinkedIssue], unread: &Unread) -> Vec<String> {
    const MAX_NAMED: usize = 10;
    let named = |references: &[String]| {
        (!references.is_empty()).then(|| some_of(references, MAX_NAMED, references.len()))
    };
    let references_of = |is_wanted: fn(&LinkedIssue) -> bool| {
        let issues = open.iter().filter(|issue| is_wanted(issue));
        named(
            &issues
                .map(|issue| issue.reference.clone())
                .collect::<Vec<_>>(),
        )
    };
    let with_checklist =
        references_of(|issue| issue.checklist.items > 0 && !issue.checklist.is_criteria);
    let without_criteria =
        references_of(|issue| issue.checklist.items == 0 && issue.criteria.is_empty());
    let notes = [
        with_checklist.map(|issues| {
            format!(
                "A checklist in {issues} was not judged. If it holds acceptance criteria, add its heading to \
                 `criteria_headings` in the settings."
            )
        }),
        without_criteria.map(|issues| {
            format!(
                "No acceptance criteria were found in {issues}. To have them judged, list them under a heading \
                 `Acceptance criteria`."
            )
        }),
        named(&unread.closed).map(|issues| format!("Closed issues are not judged: {issues}.")),
        named(&unread.missing).map(|issues| {
            format!(
                "These issues were not found, and so not judged: {issues}. If they exist, check that the token may \
                 read them."
            )
        }),
    ];
    notes.into_iter().flatten().collect()
}
