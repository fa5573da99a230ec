//! Finds the account that reviews in CI, for commands that read a pull request with another account's token.

use std::{cell::RefCell, collections::HashMap};

use itertools::Itertools;

use super::ForgeView;
use crate::forge::{Account, Comment, Forge, Role, markers::is_finding};

/// The account of a GitHub workflow's own token.
const GITHUB_ACTIONS: &str = "github-actions[bot]";

/// Remembers for each login that was looked up whether it may write to the repository.
#[derive(Default)]
pub struct Reviewers(RefCell<HashMap<String, bool>>);

impl Reviewers {
    /// Makes `view` take the repository's reviewer for us, unless a login was given or the token's account has reviewed.
    pub async fn identify(&self, forge: &dyn Forge, view: &mut ForgeView) {
        let is_own = |(comment, _): (&Comment, _)| view.is_us(&comment.author);
        if view.bot.login.is_none() && !view.stickies().any(is_own) {
            view.bot.login = self.login(forge, view).await;
            // An ordinary account is known only by the status, which the caller may not have read.
            if view.bot.login.is_none()
                && view.statuses.is_empty()
                && view.stickies().next().is_some()
            {
                view.statuses = forge
                    .statuses((&view.pull).into())
                    .await
                    .unwrap_or_default();
                view.bot.login = self.login(forge, view).await;
            }
        }
    }

    async fn login(&self, forge: &dyn Forge, view: &ForgeView) -> Option<String> {
        // Only someone who may write can set the status, which links to the reviewer's comment.
        let linked = view.our_status().and_then(|status| status.url.as_ref());
        let stickies = || view.stickies().map(|(comment, _)| comment);
        if let Some(comment) = stickies().find(|comment| Some(&comment.url) == linked) {
            return Some(comment.author.login.clone());
        }
        let threads = view.comments().filter(|it| is_finding(&it.body));
        let authors = stickies().chain(threads).map(|comment| &comment.author);
        // On GitLab anyone can take a name like a bot's, so it must be a member too.
        for author in authors.filter(|author| author.bot).unique() {
            let is_known = author.login == GITHUB_ACTIONS || view.is_fullsend(author);
            if is_known || self.may_write(forge, author).await {
                return Some(author.login.clone());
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
