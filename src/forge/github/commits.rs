//! Where commits came from: when a head was pushed, and which pull requests a merge queue put together.

use std::collections::{BTreeSet, HashSet};

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::Value;

use super::{GitHub, api::purpose, wire};
use crate::{
    forge::{
        MergeGroup, Pull, PushTime, Result,
        transport::{escaped, found, optional, path_of},
    },
    git::Oid,
};

#[derive(Deserialize)]
struct Push {
    after: String,
    timestamp: DateTime<Utc>,
}

#[derive(Deserialize)]
struct Reference {
    #[serde(rename = "ref")]
    name: String,
    object: wire::Commit,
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

    /// A group's branch names only its last pull request. Those ahead of it have queue branches of their own, which
    /// survive a squash or a rebase; after a true merge their heads are in the group too.
    pub(super) async fn pulls_in(&self, group: &MergeGroup) -> Result<Vec<u64>> {
        let read = purpose(
            "find the pull requests in the merge group",
            "contents: read",
        );
        let target = path_of(&group.target);
        let span = format!("compare/{target}...{}", group.head);
        let queue = format!("git/matching-refs/heads/gh-readonly-queue/{target}/");
        let open = format!("pulls?state=open&base={}", escaped(&group.target));
        let (comparison, queue, open) = tokio::try_join!(
            async {
                found(
                    self.api
                        .list_in::<wire::Commit>(read, &span, "commits")
                        .await,
                )
            },
            async { found(self.api.get::<Vec<Reference>>(read, &queue).await) },
            self.api.list::<wire::Pull>(read, &open),
        )?;
        let commits: HashSet<Oid> = comparison.into_iter().flatten().map(|it| it.sha).collect();
        let ahead = queue
            .iter()
            .flatten()
            .filter(|branch| commits.contains(&branch.object.sha));
        let named = ahead
            .map(|branch| &branch.name)
            .chain([&group.head_ref])
            .filter_map(|name| queued_number(name));
        let merged = open
            .iter()
            .filter(|pull| commits.contains(&pull.head.sha))
            .map(|pull| pull.number);
        Ok(named
            .chain(merged)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect())
    }
}

fn queued_number(branch: &str) -> Option<u64> {
    branch
        .rsplit('/')
        .next()?
        .strip_prefix("pr-")?
        .split('-')
        .next()?
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_branch_names_its_pull_request_whatever_the_target_is_called() {
        assert_eq!(
            queued_number("refs/heads/gh-readonly-queue/pr-1-old/pr-27-0a1b"),
            Some(27)
        );
        assert_eq!(queued_number("refs/heads/main"), None);
    }
}
