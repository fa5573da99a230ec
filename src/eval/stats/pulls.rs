//! Reads the activity from the state that jobs left on a repository's pull requests.

use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream};

use super::activity::{Activity, PullActivity, PullId, Reviewed};
use crate::{
    forge::{self, Forge},
    snapshot::{BotIdentity, ForgeView, Reviewers},
    state::State,
};

const PULLS_AT_ONCE: usize = 4;

/// Reads the pull requests that were updated after `since`.
pub async fn activity(
    forge: &dyn Forge,
    bot: &BotIdentity,
    since: DateTime<Utc>,
) -> forge::Result<Activity> {
    let reviewers = Reviewers::default();
    let fetch = async |pull| {
        let conversation = forge.conversation(&pull).await?;
        let mut view = ForgeView::new(forge, bot, pull, conversation);
        reviewers.identify(forge, &mut view).await;
        forge::Result::Ok(view)
    };
    let mut views = stream::iter(forge.recent_pulls(since).await?)
        .map(fetch)
        .buffered(PULLS_AT_ONCE);
    let mut activity = Activity::default();
    while let Some(view) = views.try_next().await? {
        add(&mut activity, &view);
    }
    Ok(activity)
}

fn add(activity: &mut Activity, view: &ForgeView) {
    let number = view.pull.number;
    match view.stored_state() {
        Ok(Some(state)) => {
            let id = PullId {
                repo: Some(view.project.clone()),
                pr_number: Some(number),
            };
            activity.pulls.insert(id, of_state(view.recover(state)));
        }
        Ok(None) => {}
        Err(why) => {
            let problem = format!("#{number}: its state is not trusted: {why}");
            activity.left_out.push(problem);
        }
    }
}

fn of_state(state: State) -> PullActivity {
    let reviews = state.runs.iter().map(|run| Reviewed {
        at: run.at,
        action: run.action,
        cost_usd: None,
        push_to_status_seconds: run.push_to_status_seconds,
    });
    let mut pull = PullActivity {
        reviews: reviews.collect(),
        updated: state.commanded_at,
        overrides: state.all_overrides(),
        scores: state.scores,
        ..PullActivity::default()
    };
    pull.add_findings(state.findings.iter().map(Into::into));
    pull
}
