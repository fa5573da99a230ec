//! Finds the account that posts reviews in CI, for commands that read a pull request with another account's token.

use std::{cell::RefCell, collections::HashMap};

use itertools::Itertools;

use super::ForgeView;
use crate::forge::{Account, Comment, Forge, Role, markers::is_finding};

/// The account of a GitHub workflow's own token.
const GITHUB_ACTIONS: &str = "github-actions[bot]";

/// Finds the reviewer's account. It caches, by login, whether an account has write permission.
#[derive(Default)]
pub struct Reviewers(RefCell<HashMap<String, bool>>);

impl Reviewers {
    /// Sets the login in `view` to the account that reviewed the pull request.
    ///
    /// It does nothing if a login was given, or if the token's own account wrote a sticky comment.
    pub async fn identify(&self, forge: &dyn Forge, view: &mut ForgeView) {
        let is_own = |(comment, _): (&Comment, _)| view.is_us(&comment.author);
        if view.bot.login.is_none() && !view.stickies().any(is_own) {
            view.bot.login = self.find_login(forge, view).await;
        }
    }

    /// Finds the reviewer from the status, or else from the sticky comments and the findings' threads.
    async fn find_login(&self, forge: &dyn Forge, view: &mut ForgeView) -> Option<String> {
        if let Some(login) = author_linked_from_status(view) {
            return Some(login);
        }
        let stickies = view.stickies().map(|(comment, _)| comment);
        let threads = view.comments().filter(|it| is_finding(&it.body));
        let comments = stickies.chain(threads).collect_vec();
        if let Some(login) = self.trusted_bot(forge, view, &comments).await {
            return Some(login);
        }
        // Only the status can identify any other author of a sticky comment. The caller may not have read it.
        if view.statuses.is_empty() && view.stickies().next().is_some() {
            let statuses = forge.statuses((&view.pull).into()).await;
            view.statuses = statuses.unwrap_or_default();
        }
        author_linked_from_status(view)
    }

    /// Returns the login of the first trusted bot among the authors of `comments`.
    ///
    /// On GitLab anyone can choose a name that looks like a bot's, so an unknown bot needs write permission.
    /// fullsend's review agent is not trusted, because its comments can repeat text from the pull request.
    async fn trusted_bot(
        &self,
        forge: &dyn Forge,
        view: &ForgeView,
        comments: &[&Comment],
    ) -> Option<String> {
        let authors = comments.iter().map(|comment| &comment.author);
        let bots = authors.filter(|author| author.bot && !view.is_fullsend(author));
        for bot in bots.unique() {
            if bot.login == GITHUB_ACTIONS || self.may_write(forge, bot).await {
                return Some(bot.login.clone());
            }
        }
        None
    }

    async fn may_write(&self, forge: &dyn Forge, account: &Account) -> bool {
        if let Some(known) = self.0.borrow().get(&account.login) {
            return *known;
        }
        let role = forge.role(account).await;
        let may_write = role.is_ok_and(|role| role >= Role::Write);
        self.0.borrow_mut().insert(account.login.clone(), may_write);
        may_write
    }
}

/// Returns the author of the sticky comment that our status links to. Setting a status needs write permission.
fn author_linked_from_status(view: &ForgeView) -> Option<String> {
    let url = view.our_status()?.url.as_ref()?;
    let (comment, _) = view.stickies().find(|(comment, _)| comment.url == *url)?;
    Some(comment.author.login.clone())
}
