//! Events in a pull request's timeline.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{GitHub, api::purpose};
use crate::forge::{Pull, Result, transport::unreadable};

/// GitHub changes the base by itself when the base branch is merged and deleted.
const LAST_BASE_CHANGE: &str = "query($owner: String!, $name: String!, $number: Int!) { \
    repository(owner: $owner, name: $name) { pullRequest(number: $number) { \
    timelineItems(last: 1, itemTypes: [BASE_REF_CHANGED_EVENT, AUTOMATIC_BASE_CHANGE_SUCCEEDED_EVENT]) { nodes { \
    ... on BaseRefChangedEvent { createdAt } ... on AutomaticBaseChangeSucceededEvent { createdAt } } } } } }";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    created_at: DateTime<Utc>,
}

impl GitHub {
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
