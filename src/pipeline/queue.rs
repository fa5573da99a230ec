//! The status of a merge queue's commit, from the verdicts of the pull requests in it.

use super::{Hosted, Result};
use crate::forge::{MergeGroup, Status, StatusState};

pub async fn settle(hosted: &Hosted, group: &MergeGroup) -> Result<Status> {
    let (forge, name) = (&*hosted.forge, hosted.operator.speaker.status_name());
    let mut verdicts = Vec::new();
    for number in forge.queued_pulls(group).await? {
        let statuses = forge.statuses(&forge.pull(number).await?.head).await?;
        verdicts.push((number, statuses.into_iter().find(|status| status.name == name).map(|status| status.state)));
    }
    let (state, description) = combine(&verdicts);
    let status = Status { name, state, description, url: None };
    if !forge.statuses(&group.head).await?.iter().any(|old| Status { url: None, ..old.clone() } == status) {
        forge.set_status(None, &group.head, &status).await?;
    }
    Ok(status)
}

/// Never pending: nothing would come to settle it, and the queue would wait for its time-out.
fn combine(verdicts: &[(u64, Option<StatusState>)]) -> (StatusState, String) {
    match verdicts.iter().find(|(_, state)| *state != Some(StatusState::Success)) {
        Some((number, Some(StatusState::Failure))) => {
            (StatusState::Failure, format!("#{number} did not pass its review"))
        }
        Some((number, _)) => (StatusState::Error, format!("#{number} has no passing review")),
        None if verdicts.is_empty() => (StatusState::Error, "Cannot tell which pull requests are in this group".into()),
        None => (StatusState::Success, "Every pull request in the group passed its review".into()),
    }
}
