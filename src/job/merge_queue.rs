//! The status of a merge queue's commit, from the verdicts of the pull requests in it.

use crate::{
    error::Result,
    forge::{Forge, MergeGroup, Status, StatusState},
    publish,
    target::Hosted,
};

pub async fn settle(hosted: &Hosted, group: &MergeGroup) -> Result<Status> {
    let (forge, name) = (&*hosted.forge, hosted.operator.bot.status_name());
    let verdicts = verdicts(forge, group, &name).await;
    let (state, description) = match &verdicts {
        Ok(verdicts) => combine(verdicts),
        Err(_) => (
            StatusState::Error,
            "The verdicts in this group could not be read".into(),
        ),
    };
    let status = Status {
        name,
        state,
        description,
        url: None,
    };
    let set = publish::ensure_status(forge, (&group.head).into(), &status).await;
    verdicts?;
    set?;
    Ok(status)
}

async fn verdicts(
    forge: &dyn Forge,
    group: &MergeGroup,
    name: &str,
) -> Result<Vec<(u64, Option<StatusState>)>> {
    let mut verdicts = Vec::new();
    for number in forge.queued_pulls(group).await? {
        let statuses = forge.statuses((&forge.pull(number).await?).into()).await?;
        verdicts.push((
            number,
            statuses
                .into_iter()
                .find(|status| status.name == name)
                .map(|status| status.state),
        ));
    }
    Ok(verdicts)
}

/// The status for a group. It is never pending: nothing would come to settle it, and the queue would wait for its time-out.
fn combine(verdicts: &[(u64, Option<StatusState>)]) -> (StatusState, String) {
    match verdicts
        .iter()
        .find(|(_, state)| *state != Some(StatusState::Success))
    {
        Some((number, Some(StatusState::Failure))) => (
            StatusState::Failure,
            format!("#{number} did not pass its review"),
        ),
        Some((number, _)) => (
            StatusState::Error,
            format!("#{number} has no passing review"),
        ),
        None if verdicts.is_empty() => (
            StatusState::Error,
            "Cannot tell which pull requests are in this group".into(),
        ),
        None => (
            StatusState::Success,
            "Every pull request in the group passed its review".into(),
        ),
    }
}
