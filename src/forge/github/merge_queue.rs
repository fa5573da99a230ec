//! Finds the pull requests in a merge queue's commit.

use std::collections::{BTreeSet, HashSet};

use serde::Deserialize;

use super::{GitHub, api::purpose, wire};
use crate::{
    forge::{
        MergeGroup, Result,
        transport::{escaped, found, path_of},
    },
    git::Oid,
};

#[derive(Deserialize)]
struct Reference {
    #[serde(rename = "ref")]
    name: String,
    object: wire::Commit,
}

impl GitHub {
    /// The numbers of the pull requests in a merge group.
    ///
    /// The group's branch names only the last one. Those ahead of it are found by their own queue branches, which also
    /// works after a squash or a rebase. With merge commits, their heads are in the group too.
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
    fn the_number_comes_from_the_last_segment_of_a_queue_branch() {
        assert_eq!(
            queued_number("refs/heads/gh-readonly-queue/pr-1-old/pr-27-0a1b"),
            Some(27)
        );
        assert_eq!(queued_number("refs/heads/main"), None);
    }
}
