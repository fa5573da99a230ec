//! Reads pushes, changes of the target and label events from a pull request's timeline.

use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::{Gitea, wire};
use crate::{
    forge::{
        LabelChange, LabelEvent, Pull, PushTime, Result,
        transport::{MAX_PAGES, endless},
    },
    git::Oid,
};

/// The timeline is taken to end after this many empty pages. Gitea drops inline comments from a page after it has
/// filled it, and does not say how many pages there are.
const EMPTY_PAGES: usize = 3;

/// Its entries, oldest first.
#[derive(Default)]
pub struct Timeline(Vec<Entry>);

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "type")]
    kind: String,
    user: Option<wire::User>,
    /// For a push it is JSON. For a label it is `1` if the label was added.
    body: String,
    label: Option<wire::Label>,
    created_at: DateTime<Utc>,
}

#[derive(Default, Deserialize)]
struct Push {
    is_force_push: bool,
    /// The new commits. For a force-push, the former head and the new one.
    commit_ids: Vec<Oid>,
}

impl Gitea {
    pub(super) async fn timeline(&self, pull: &Pull) -> Result<Timeline> {
        let action = "read the timeline";
        let path = format!("issues/{}/timeline", pull.number);
        let mut timeline = Timeline::default();
        let mut empty_pages = 0;
        for page in 1..=MAX_PAGES {
            let entries: Vec<Option<Entry>> = self.api.page(action, &path, page).await?;
            empty_pages = if entries.is_empty() {
                empty_pages + 1
            } else {
                0
            };
            if empty_pages == EMPTY_PAGES {
                return Ok(timeline);
            }
            timeline.0.extend(entries.into_iter().flatten());
        }
        Err(endless(action))
    }
}

impl Timeline {
    fn last(&self, kind: &str) -> Option<&Entry> {
        self.0.iter().rfind(|entry| entry.kind == kind)
    }

    /// The time of the latest push. It is only a lower bound if that push did not bring `head`, whose own may be yet
    /// to be recorded. A change of the target counts as a push.
    pub fn pushed_at(&self, head: &Oid) -> Option<PushTime> {
        let entry = self.last("pull_push")?;
        let push: Push = serde_json::from_str(&entry.body).unwrap_or_default();
        let mut pushed = push.commit_ids.iter().skip(push.is_force_push.into());
        Some(PushTime {
            at: entry.created_at,
            exact: pushed.any(|commit| commit == head),
        })
    }

    pub fn retargeted_at(&self) -> Option<DateTime<Utc>> {
        Some(self.last("change_target_branch")?.created_at)
    }

    pub fn label_events(self) -> Vec<LabelEvent> {
        let event = |entry: Entry| {
            Some(LabelEvent {
                label: entry.label.filter(|_| entry.kind == "label")?.name,
                change: match entry.body.as_str() {
                    "1" => LabelChange::Added,
                    _ => LabelChange::Removed,
                },
                by: wire::account(entry.user),
                at: entry.created_at,
            })
        };
        self.0.into_iter().filter_map(event).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_force_push_is_exact_only_for_the_head_that_it_brought() {
        let [former, new] = ["a", "b"].map(|digit| digit.repeat(40).parse::<Oid>().unwrap());
        let timeline = Timeline(vec![Entry {
            kind: "pull_push".into(),
            user: None,
            body: json!({ "is_force_push": true, "commit_ids": [former, new] }).to_string(),
            label: None,
            created_at: DateTime::default(),
        }]);
        assert!(timeline.pushed_at(&new).unwrap().exact);
        assert!(!timeline.pushed_at(&former).unwrap().exact);
    }
}
