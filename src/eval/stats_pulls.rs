//! Activity from the state that reviews left on a repository's pull requests.

use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream};

use super::stats::{Activity, Fate, Reviewed};
use crate::{
    findings::Status,
    forge::{self, Forge},
    snapshot::{BotIdentity, ForgeView},
    state::State,
};

const PULLS_AT_ONCE: usize = 4;

pub async fn activity(
    forge: &dyn Forge,
    bot: &BotIdentity,
    since: DateTime<Utc>,
) -> forge::Result<Activity> {
    let fetch = async |pull| {
        let conversation = forge.conversation(&pull).await?;
        forge::Result::Ok(ForgeView::new(forge, bot, pull, conversation))
    };
    let mut pulls = stream::iter(forge.recent_pulls(since).await?)
        .map(fetch)
        .buffered(PULLS_AT_ONCE);
    let mut activity = Activity::default();
    while let Some(view) = pulls.try_next().await? {
        match view.stored_state() {
            Ok(Some(state)) => add(&mut activity, &view.pull.url, view.recover(state), since),
            Ok(None) => {}
            Err(why) => activity.left_out.push(format!(
                "#{}: its state is not trusted: {why}",
                view.pull.number
            )),
        }
    }
    Ok(activity)
}

/// The state keeps scores and findings for the whole pull request, so they count if any of its reviews does.
fn add(activity: &mut Activity, pull: &str, state: State, since: DateTime<Utc>) {
    let runs = state.runs.iter().filter(|run| run.at >= since);
    let Some(latest) = runs.clone().map(|run| run.at).max() else {
        return;
    };
    activity.reviews.extend(runs.map(|run| Reviewed {
        at: run.at,
        action: run.action,
        cost_usd: None,
        push_to_status_seconds: run.push_to_status_seconds,
    }));
    activity
        .scores
        .extend(state.scores.into_iter().map(|score| (latest, score)));
    for finding in state.findings {
        let fate = match finding.status {
            Status::Open => Fate::Open,
            Status::Fixed(_) => Fate::Fixed,
            Status::Dismissed(_) => Fate::Dismissed,
            Status::Unlocated | Status::Withdrawn(_) | Status::Rebutted(_) | Status::Exempt(_) => {
                continue;
            }
        };
        activity.fates.insert((pull.to_owned(), finding.id), fate);
    }
}
