//! Finds when a pull request's head was pushed, and when its target changed.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{GitHub, api::purpose};
use crate::forge::{
    Pull, PushTime, Result,
    transport::{escaped, found, optional, unreadable},
};

/// Includes automatic changes, which GitHub makes when the base branch is merged and deleted.
const LAST_BASE_CHANGE: &str = "query($owner: String!, $name: String!, $number: Int!) { \
    repository(owner: $owner, name: $name) { pullRequest(number: $number) { \
    timelineItems(last: 1, itemTypes: [BASE_REF_CHANGED_EVENT, AUTOMATIC_BASE_CHANGE_SUCCEEDED_EVENT]) { nodes { \
    ... on BaseRefChangedEvent { createdAt } ... on AutomaticBaseChangeSucceededEvent { createdAt } } } } } }";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    created_at: DateTime<Utc>,
}

#[derive(Deserialize)]
struct Push {
    after: String,
    timestamp: DateTime<Utc>,
}

impl GitHub {
    pub(super) async fn pushed_at(&self, pull: &Pull) -> Result<Option<PushTime>> {
        let read = purpose("find when the head was pushed", "contents: read");
        let source = self.sources.lock().await.get(&pull.number).cloned();
        if let Some(source) = source {
            let path = format!(
                "activity?ref={}",
                escaped(&format!("refs/heads/{}", source.branch))
            );
            let pushes: Option<Vec<Push>> =
                optional(self.api.get_from(read, &source.project, &path).await)?;
            if let Some(push) = pushes
                .into_iter()
                .flatten()
                .find(|push| push.after == pull.head.as_str())
            {
                return Ok(Some(PushTime {
                    at: push.timestamp,
                    exact: true,
                }));
            }
        }
        // The committer chooses this date. It is only a lower bound, and not even that if it is in the future.
        let commit: Option<Value> = found(
            self.api
                .get(read, &format!("commits/{}?per_page=1", pull.head))
                .await,
        )?;
        let date =
            commit.and_then(|commit| commit["commit"]["committer"]["date"].as_str()?.parse().ok());
        Ok(date
            .filter(|date| *date <= pull.updated)
            .map(|at| PushTime { at, exact: false }))
    }

    pub(super) async fn last_base_change(&self, pull: &Pull) -> Result<Option<DateTime<Utc>>> {
        if self.site.token.is_none() {
            return Ok(None);
        }
        let read = purpose("find when the target changed", "pull-requests: read");
        let (owner, name) = self.project.split_once('/').unwrap_or_default();
        let variables = json!({ "owner": owner, "name": name, "number": pull.number });
        let data: Value = self.api.graphql(read, LAST_BASE_CHANGE, variables).await?;
        let nodes = &data["repository"]["pullRequest"]["timelineItems"]["nodes"];
        let events =
            Vec::<Event>::deserialize(nodes).map_err(|error| unreadable(read.action, &error))?;
        Ok(events.iter().map(|event| event.created_at).max())
    }
}
