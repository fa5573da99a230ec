//! Reads the activity from the state that jobs left on a repository's pull requests.

use std::{cell::RefCell, collections::HashMap};

use chrono::{DateTime, Utc};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::activity::{Activity, PullActivity, PullId, Reviewed};
use crate::{
    forge::{self, Account, Forge, Role},
    snapshot::{BotIdentity, ForgeView},
    state::State,
    store::Untrusted,
};

const PULLS_AT_ONCE: usize = 4;
/// The account of a GitHub workflow's own token.
const GITHUB_ACTIONS: &str = "github-actions[bot]";

/// Whether each login that was looked up is a bot of the repository.
type Trusted = RefCell<HashMap<String, bool>>;

/// Reads the pull requests that were updated since then.
pub async fn activity(
    forge: &dyn Forge,
    bot: &BotIdentity,
    since: DateTime<Utc>,
) -> forge::Result<Activity> {
    let trusted = Trusted::default();
    let fetch = async |pull| {
        let conversation = forge.conversation(&pull).await?;
        let mut view = ForgeView::new(forge, bot, pull, conversation);
        if bot.login.is_none() && matches!(view.stored_state(), Err(Untrusted::Foreign(_))) {
            view.bot.login = reviewer_login(forge, &view, &trusted).await;
        }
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

/// Finds the repository's own bot that wrote the sticky comment.
async fn reviewer_login(forge: &dyn Forge, view: &ForgeView, trusted: &Trusted) -> Option<String> {
    let authors = view.stickies().map(|(comment, _)| &comment.author);
    for author in authors.filter(|author| author.bot).unique() {
        let known = trusted.borrow().get(&author.login).copied();
        let is_trusted = match known {
            Some(is_trusted) => is_trusted,
            None => is_own_bot(forge, author).await,
        };
        trusted
            .borrow_mut()
            .insert(author.login.clone(), is_trusted);
        if is_trusted {
            return Some(author.login.clone());
        }
    }
    None
}

/// Whether a bot acts for the repository. On GitLab anyone can take a name like a bot's, so it must be a member too.
async fn is_own_bot(forge: &dyn Forge, bot: &Account) -> bool {
    bot.login == GITHUB_ACTIONS || forge.role(bot).await.is_ok_and(|role| role >= Role::Write)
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
