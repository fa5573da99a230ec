//! Reads pushes, changes of the target and label events from a pull request's timeline.

use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::{Gitea, wire};
use crate::{
    forge::{
        LabelChange, LabelEvent, Pull, PushTime, Result,
        transport::{MAX_PAGES, too_many_pages},
    },
    git::Oid,
};

/// The timeline is taken to end after this many empty pages. Gitea drops inline comments from a page after it has
/// filled it, and does not say how many pages there are.
const EMPTY_PAGES: usize = 3;

/// A pull request's timeline, oldest entry first.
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
    /// The last one is the new head.
    commit_ids: Vec<Oid>,
}

impl Gitea {
    /// When the head was pushed. Always reads the timeline, because Gitea records a push a moment late.
    pub(super) async fn pushed_at(&self, pull: &Pull) -> Result<PushTime> {
        let timeline = self.timeline(pull).await?;
        let retargeted = timeline.retargeted_at();
        self.retargets.lock().await.insert(pull.number, retargeted);
        Ok(match timeline.pushed_at(&pull.head, Utc::now()) {
            Some(time) => time,
            // The pull request was migrated. Its earlier comments now show the migrating user as their author, so they
            // must not count as commands.
            None => PushTime {
                at: self.repository().await?.created_at,
                exact: false,
            },
        })
    }

    /// When the target last changed. Needs no request directly after `pushed_at`.
    pub(super) async fn last_retarget(&self, pull: &Pull) -> Result<Option<DateTime<Utc>>> {
        let known = self.retargets.lock().await.remove(&pull.number);
        match known {
            Some(time) => Ok(time),
            None => Ok(self.timeline(pull).await?.retargeted_at()),
        }
    }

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
        Err(too_many_pages(action))
    }
}

impl Timeline {
    /// When `head` was pushed. A change of the target counts as a push. `None` if no push was ever recorded.
    fn pushed_at(&self, head: &Oid, now: DateTime<Utc>) -> Option<PushTime> {
        let last_push = self.0.iter().rposition(|entry| entry.kind == "pull_push")?;
        let (entry, later) = self.0[last_push..].split_first()?;
        let push: Push = serde_json::from_str(&entry.body).unwrap_or_default();
        if push.commit_ids.last() == Some(head) {
            return Some(PushTime {
                at: entry.created_at,
                exact: true,
            });
        }
        // Gitea records a push a moment after it shows the new head, and never while the pull request is closed.
        let reopening = later.iter().rfind(|entry| entry.kind == "reopen");
        Some(PushTime {
            at: reopening.map_or(now, |entry| entry.created_at),
            exact: false,
        })
    }

    fn retargeted_at(&self) -> Option<DateTime<Utc>> {
        let retarget = self
            .0
            .iter()
            .rfind(|entry| entry.kind == "change_target_branch")?;
        Some(retarget.created_at)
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
    fn a_push_that_was_not_recorded_is_not_taken_for_an_earlier_one() {
        let [former, pushed, unrecorded] = ["a", "b", "c"].map(|digit| digit.repeat(40));
        let second = |seconds| DateTime::from_timestamp(seconds, 0).unwrap();
        let entry = |kind: &str, seconds| Entry {
            kind: kind.into(),
            user: None,
            body: json!({ "commit_ids": [former, pushed] }).to_string(),
            label: None,
            created_at: second(seconds),
        };
        let time = |timeline: &Timeline, head: &str| {
            let time = timeline.pushed_at(&head.parse().unwrap(), second(9));
            time.map(|it| (it.at.timestamp(), it.exact))
        };
        let open = Timeline(vec![entry("reopen", 1), entry("pull_push", 2)]);
        assert_eq!(time(&open, &pushed), Some((2, true)));
        assert_eq!(time(&open, &former), Some((9, false)));
        let reopened = Timeline(vec![entry("pull_push", 2), entry("reopen", 5)]);
        assert_eq!(time(&reopened, &unrecorded), Some((5, false)));
    }
}
