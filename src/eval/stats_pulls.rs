//! Activity from the state that reviews left on a repository's pull requests.

use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream};

use super::stats::{Activity, Fate, Reviewed};
use crate::{
    forge::{self, Forge},
    publish::{Shown, Speaker},
    record::{Finding, State, hidden::Untrusted},
    render,
};

const PULLS_AT_ONCE: usize = 4;

pub async fn activity(
    forge: &dyn Forge,
    speaker: &Speaker,
    since: DateTime<Utc>,
) -> forge::Result<Activity> {
    let fetch = async |pull| {
        let conversation = forge.conversation(&pull).await?;
        let project = forge.project().to_owned();
        forge::Result::Ok(Shown {
            speaker: speaker.clone(),
            project,
            pull,
            conversation,
            statuses: Vec::new(),
        })
    };
    let mut pulls = stream::iter(forge.recent_pulls(since).await?)
        .map(fetch)
        .buffered(PULLS_AT_ONCE);
    let mut activity = Activity::default();
    while let Some(shown) = pulls.try_next().await? {
        match shown.state() {
            Ok(Some(state)) => add(&mut activity, &shown, state, since),
            Ok(None) => {}
            Err(why) => activity.left_out.push(format!(
                "#{}: {}",
                shown.pull.number,
                distrust(&shown, &why)
            )),
        }
    }
    Ok(activity)
}

/// The usual cause is a person's own token, with which the bot is someone else.
fn distrust(shown: &Shown, why: &Untrusted) -> String {
    let writer = shown
        .conversation
        .comments
        .iter()
        .find(|comment| render::parse_sticky(&comment.body).is_some());
    match writer.filter(|_| *why == Untrusted::Foreign) {
        Some(comment) => {
            format!(
                "`{}` wrote its state; if that is your reviewer, name it with --login",
                comment.author.login
            )
        }
        None => format!("its state is not trusted: {why}"),
    }
}

/// The state keeps scores and findings for the whole pull request, so they count if any of its reviews does.
fn add(activity: &mut Activity, shown: &Shown, state: State, since: DateTime<Utc>) {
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

    // The state has only the last review's fixes. Our threads remember earlier ones.
    let closed = shown
        .our_threads()
        .filter(|ours| ours.resolved_by_us || ours.answered_as_fixed);
    let mut record = |finding: &Finding, fate| {
        activity
            .fates
            .insert((shown.pull.url.clone(), finding.id.clone()), fate)
    };
    for finding in closed.map(|ours| ours.finding).chain(state.review.fixed) {
        record(&finding, Fate::Fixed);
    }
    for finding in &state.review.findings {
        record(finding, Fate::Open);
    }
    for dismissal in &state.dismissals {
        record(&dismissal.finding, Fate::Dismissed);
    }
}
