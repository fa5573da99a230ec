//! Reads the threads and comments of other recent pull requests. Each needs its own requests, so only a few are read.

use futures::future::try_join_all;
use itertools::Itertools;

use super::{Gitea, reviews::reviews_path, wire};
use crate::forge::{MergedPull, PastPulls, PastThread, Pull, PullState, Result};

pub const LATEST_FIRST: &str = "pulls?state=all&sort=recentupdate";
/// How many pull requests' threads are read, in any state.
const RECENT_PULLS: usize = 4;
/// A pull request with more reviews with inline comments than this is skipped, because partial threads could mislead.
const REVIEWS_PER_PULL: usize = 8;
/// How many merged pull requests' general comments are read.
const MERGED_PULLS: usize = 10;

impl Gitea {
    pub(super) async fn read_past_pulls(&self, own: &Pull) -> Result<PastPulls> {
        let listed: Vec<wire::Pull> = self
            .api
            .page("list the pull requests", LATEST_FIRST, 1)
            .await?;
        let others = listed
            .into_iter()
            .filter(|other| other.number != own.number && other.comments > 0)
            .filter_map(wire::Pull::into_pull)
            .collect_vec();
        let recent = others.iter().take(RECENT_PULLS);
        let merged = others.iter().filter(|it| it.state == PullState::Merged);
        let (threads, merged) = tokio::try_join!(
            try_join_all(recent.map(|other| self.past_threads(other))),
            try_join_all(merged.take(MERGED_PULLS).map(|it| self.merged_pull(it)))
        )?;
        Ok(PastPulls {
            threads: threads.concat(),
            merged,
        })
    }

    async fn past_threads(&self, other: &Pull) -> Result<Vec<PastThread>> {
        let path = reviews_path(other.number);
        let mut reviews: Vec<wire::Review> = self.api.page("read the reviews", &path, 1).await?;
        reviews.retain(|review| review.comments_count > 0 && !review.is_pending());
        if reviews.len() > REVIEWS_PER_PULL {
            return Ok(Vec::new());
        }
        let threads = self.threads(other.number, &reviews).await?;
        let past = |thread| PastThread {
            pull: other.number,
            merged: other.state == PullState::Merged,
            thread,
        };
        Ok(threads.into_iter().rev().map(past).collect())
    }

    async fn merged_pull(&self, other: &Pull) -> Result<MergedPull> {
        Ok(MergedPull {
            number: other.number,
            author: other.author.clone(),
            comments: self.general_comments(other.number).await?,
        })
    }
}
