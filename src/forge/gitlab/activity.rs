//! Lists recent activity for a poll, with few requests.

use chrono::{DateTime, Utc};
use gitlab::api::{
    groups::projects::GroupProjects,
    projects::{
        merge_requests::{MergeRequestState, MergeRequests, MergeRequestsBuilder},
        pipelines::Pipelines,
    },
};
use itertools::Itertools;
use serde_json::Value;

use super::{GitLab, api::Call, wire};
use crate::{
    digest::digest,
    forge::{Activity, Job, Result, Site, transport::optional},
};

/// The fields in a fingerprint. A note changes `updated_at` at most once a minute, so the others are needed too.
const FINGERPRINT_FIELDS: [&str; 9] = [
    "updated_at",
    "user_notes_count",
    "sha",
    "state",
    "draft",
    "labels",
    "target_branch",
    "title",
    "description",
];

impl GitLab {
    /// The projects of a group and its subgroups that can have merge requests.
    pub async fn of_group(site: &Site, group: &str) -> Result<Vec<Self>> {
        let mut listed = GroupProjects::builder();
        listed
            .group(group)
            .include_subgroups(true)
            .with_shared(false)
            .archived(false)
            .with_merge_requests_enabled(true);
        let projects: Vec<wire::Project> =
            Call::new(site, group, "list the group's projects", listed.build())?
                .all()
                .await?;
        let connect = |it: wire::Project| {
            Self::new(
                site.clone(),
                &it.path_with_namespace,
                Some(it.id),
                Job::default(),
            )
        };
        Ok(projects.into_iter().map(connect).collect())
    }

    /// Lists all open merge requests, those closed since `closed_since`, and pipelines changed since `pipelines_since`.
    pub async fn all_activity(
        &self,
        closed_since: DateTime<Utc>,
        pipelines_since: DateTime<Utc>,
    ) -> Result<Vec<Activity>> {
        let (open, closed) = tokio::try_join!(
            self.listed(Some(MergeRequestState::Opened), None),
            self.listed(Some(MergeRequestState::Closed), Some(closed_since)),
        )?;
        let listed = [open, closed].concat();
        let pipelines = self.pipeline_activity(pipelines_since, &listed).await?;
        Ok([listed, pipelines].concat())
    }

    /// Lists the merge requests updated since `since`. Also lists commands, approvals and pipelines, because these may
    /// not change `updated_at`.
    pub async fn activity_since(&self, since: DateTime<Utc>) -> Result<Vec<Activity>> {
        let (updated, notes, approvals) = tokio::try_join!(
            self.listed(None, Some(since)),
            async { optional(self.events("commented", since).await) },
            async { optional(self.events("approved", since).await) },
        )?;
        let commands = notes
            .iter()
            .flatten()
            .filter(|event| may_need_answer(&event.note));
        let commands =
            commands.filter_map(|event| from_event(event, event.note["noteable_iid"].as_u64()?));
        let approvals = approvals
            .iter()
            .flatten()
            .filter_map(|event| from_event(event, event.target_iid?));
        let pipelines = self.pipeline_activity(since, &updated).await?;
        Ok(updated
            .into_iter()
            .chain(commands)
            .chain(approvals)
            .chain(pipelines)
            .collect())
    }

    /// Lists the pipelines that changed since `since`. They matter because a new head pipeline lacks our status.
    async fn pipeline_activity(
        &self,
        since: DateTime<Utc>,
        updated: &[Activity],
    ) -> Result<Vec<Activity>> {
        let listed = Pipelines::builder()
            .project(self.id())
            .updated_after(since)
            .build();
        let listed = self.call("list the pipelines", listed)?;
        let pipelines: Vec<wire::Pipeline> = optional(listed.all().await)?.unwrap_or_default();
        let is_updated = |branch: &str| {
            let mut open = updated.iter().filter(|entry| entry.open);
            open.any(|entry| entry.branch.as_deref() == Some(branch))
        };
        let mut others = Vec::new();
        let branches = pipelines.iter().filter_map(wire::Pipeline::branch);
        for branch in branches.unique().filter(|branch| !is_updated(branch)) {
            let mut open = MergeRequests::builder();
            open.project(self.id())
                .state(MergeRequestState::Opened)
                .source_branch(branch);
            others.extend(self.list_activity(&open).await?);
        }
        let entries = pipelines.iter().flat_map(|pipeline| {
            merge_requests_of(pipeline, updated, &others)
                .into_iter()
                .flat_map(|entry| from_pipeline(pipeline, entry, since))
        });
        Ok(entries.collect())
    }

    /// Lists merge requests in the order of creation, so that an update during paging cannot reorder them.
    async fn listed(
        &self,
        state: Option<MergeRequestState>,
        since: Option<DateTime<Utc>>,
    ) -> Result<Vec<Activity>> {
        let mut listed = MergeRequests::builder();
        listed.project(self.id());
        if let Some(state) = state {
            listed.state(state);
        }
        if let Some(since) = since {
            listed.updated_after(since);
        }
        self.list_activity(&listed).await
    }

    async fn list_activity(&self, listed: &MergeRequestsBuilder<'_>) -> Result<Vec<Activity>> {
        let rows: Vec<Value> = self
            .call("list the merge requests", listed.build())?
            .all()
            .await?;
        Ok(rows.iter().filter_map(activity).collect())
    }
}

fn activity(row: &Value) -> Option<Activity> {
    let number = row["iid"].as_u64()?;
    let fields = FINGERPRINT_FIELDS
        .iter()
        .map(|field| row[field].to_string());
    Some(Activity {
        number,
        at: row["updated_at"].as_str()?.parse().ok()?,
        fingerprint: digest([number.to_string()].into_iter().chain(fields)),
        open: row["state"] == "opened",
        has_comments: row["user_notes_count"] != 0,
        labels: serde_json::from_value(row["labels"].clone()).unwrap_or_default(),
        branch: row["source_branch"].as_str().map(str::to_owned),
        head: row["sha"].as_str().and_then(|sha| sha.parse().ok()),
        ..Activity::default()
    })
}

fn from_event(event: &wire::Event, number: u64) -> Option<Activity> {
    let fingerprint = digest([number.to_string(), event.id?.to_string()]);
    Some(Activity {
        at: event.created_at,
        fingerprint,
        ..unlisted(number)
    })
}

/// An entry for a merge request that was not listed. It is taken to be open and to have comments, so that it is read.
fn unlisted(number: u64) -> Activity {
    Activity {
        number,
        open: true,
        has_comments: true,
        is_unlisted: true,
        ..Activity::default()
    }
}

/// The entries of the merge requests that a pipeline may be the head pipeline of.
fn merge_requests_of(
    pipeline: &wire::Pipeline,
    updated: &[Activity],
    others: &[Activity],
) -> Vec<Activity> {
    let is_its_branch = |entry: &&Activity| {
        entry.branch.as_deref() == pipeline.branch() && entry.head.as_ref() == Some(&pipeline.sha)
    };
    let numbers = match pipeline.merge_request_ref() {
        Some((number, _)) => vec![number],
        None => {
            let entries = updated.iter().chain(others).filter(is_its_branch);
            entries.map(|entry| entry.number).collect()
        }
    };
    let entry_of = |number: u64| {
        let listed = updated.iter().find(|entry| entry.number == number).cloned();
        listed.unwrap_or_else(|| unlisted(number))
    };
    numbers.into_iter().map(entry_of).collect()
}

/// One entry for the pipeline's creation and one for its latest update, each only if it is not before `since`.
fn from_pipeline(
    pipeline: &wire::Pipeline,
    entry: Activity,
    since: DateTime<Utc>,
) -> impl Iterator<Item = Activity> {
    let changes = [(pipeline.created_at, false), (pipeline.updated_at, true)];
    changes
        .into_iter()
        .filter_map(move |(at, is_pipeline_update)| {
            let at = at.filter(|at| *at >= since)?;
            let fields = format!("{} {} {at} {is_pipeline_update}", entry.number, pipeline.id);
            Some(Activity {
                at: at.max(entry.at),
                fingerprint: digest([fields]),
                is_pipeline_update,
                ..entry.clone()
            })
        })
}

/// Whether a note has a command, or is in a thread and has none of our markers.
fn may_need_answer(note: &Value) -> bool {
    let body = note["body"].as_str().unwrap_or_default().to_lowercase();
    let has_line = |start: &str| {
        body.lines()
            .any(|line| line.trim_start().starts_with(start))
    };
    note["noteable_type"] == "MergeRequest"
        && (has_line("/fs-") || note["type"].is_string() && !has_line("<!-- f"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_new_note_changes_the_fingerprint_even_if_the_update_time_is_the_same() {
        let with_notes = |count: u32| {
            activity(
                &json!({"iid": 7, "updated_at": "2026-01-01T00:00:00Z", "user_notes_count": count}),
            )
            .unwrap()
        };
        assert_eq!(with_notes(1).fingerprint, with_notes(1).fingerprint);
        assert_ne!(with_notes(1).fingerprint, with_notes(2).fingerprint);
    }
}
