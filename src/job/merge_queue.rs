//! Sets the status of a merge queue's commit from the verdicts of the pull requests in it.

use crate::{
    error::Result,
    forge::{Forge, MergeGroup, Status, StatusState},
    publish,
    target::Hosted,
};

/// Sets the status of a merge group and returns it.
///
/// If the verdicts cannot be read, it sets an error status and then returns the error.
pub async fn set_group_status(hosted: &Hosted, group: &MergeGroup) -> Result<Status> {
    let forge = &*hosted.forge;
    let name = hosted.operator.bot.status_name();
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

/// Returns the number of each pull request in the group, with the state of its status called `name`, if it has one.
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

/// Returns the state and the description of the group's status.
///
/// The state is never pending: no later job would update it, so the queue would wait until it timed out.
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
            "The pull requests in this group could not be determined".into(),
        ),
        None => (
            StatusState::Success,
            "Every pull request in the group passed its review".into(),
        ),
    }
}
