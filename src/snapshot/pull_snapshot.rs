//! Combines the forge's view of a pull request, our state, and people's commands.

use std::collections::HashMap;

use futures::future::try_join_all;
use itertools::Itertools;

use super::{Commands, ForgeView};
use crate::{
    command::Command,
    forge::{self, Event, Forge, PullState, Role},
    policy::Waiting,
    record::Action,
    state::{Revision, State},
    store::Untrusted,
};

/// A pull request at one reading.
#[derive(Clone)]
pub struct PullSnapshot {
    pub view: ForgeView,
    /// The stored state, merged with the copies of findings in our threads and reviews.
    pub state: State,
    /// The reason why the stored state was not used, if it was not.
    pub untrusted: Option<Untrusted>,
    pub commands: Commands,
}

impl PullSnapshot {
    /// Reads the state and the commands from a view. Roles are unknown until `look_up_people` has run.
    pub fn new(view: ForgeView, event: &Event) -> Self {
        let stored = view.stored_state();
        let untrusted = stored.as_ref().err().cloned();
        let stored = stored.ok().flatten();
        let is_lost = stored.is_none();
        let state = view.recover(stored.unwrap_or_default());
        let commands = Commands::gather(event, &view, &state, is_lost);
        Self {
            view,
            state,
            untrusted,
            commands,
        }
    }

    /// Fetches the roles that are not `known`, and the times that show which diff a decision was about.
    pub async fn look_up_people(
        &mut self,
        forge: &dyn Forge,
        known: HashMap<String, Role>,
    ) -> forge::Result<()> {
        let pull = &self.view.pull;
        let commands = &mut self.commands;
        let author = Some(&pull.author).filter(|author| !author.bot);
        let people = commands
            .people()
            .chain(author)
            .unique_by(|account| &account.login);
        let unknown = people
            .filter(|account| !known.contains_key(&account.login))
            .cloned()
            .collect_vec();
        let found = try_join_all(unknown.iter().map(|account| forge.role(account))).await?;
        let roles = known
            .into_iter()
            .chain(unknown.into_iter().map(|account| account.login).zip(found))
            .collect();

        // A decision must not count without the times. So work on a copy, and keep it only if every lookup succeeds.
        let mut looked_up = commands.clone();
        looked_up.roles = roles;
        let has = |wanted: fn(&Command) -> bool| {
            looked_up.permitted().any(|(_, command)| wanted(command))
        };
        let has_override = has(|command| matches!(command, Command::Override { .. }));
        let may_be_moved = self.view.dialect.moves_approvals && !looked_up.approvals.is_empty();
        if has_override || may_be_moved || has(|command| *command == Command::Review) {
            looked_up.pushed = forge.head_pushed_at(pull).await?;
        }
        if has_override || !looked_up.approvals.is_empty() {
            looked_up.retargeted = forge.retargeted_at(pull).await?;
        }
        *commands = looked_up;
        Ok(())
    }

    /// Returns whether the latest review has the current head, target and description.
    ///
    /// The rest of the revision, such as the rules, can only be compared after the change is loaded.
    pub fn looks_reviewed(&self) -> bool {
        self.state
            .looks_reviewed(&Revision::of_pull(&self.view.pull))
    }

    /// Returns whether the pull request shows signs of an earlier review, even if its state is lost.
    pub fn was_reviewed(&self) -> bool {
        self.state.review.is_some() || !self.state.findings.is_empty() || self.view.has_own_status()
    }

    pub fn is_open(&self) -> bool {
        self.view.pull.state == PullState::Open
    }

    /// Returns whether the pull request is closed and nothing is left to publish.
    ///
    /// It is false if our job closed the pull request, but was stopped before it finished publishing.
    pub fn is_closed_and_done(&self) -> bool {
        let pull = &self.view.pull;
        let is_rejected = self
            .state
            .posted
            .as_ref()
            .is_some_and(|posted| posted.head == pull.head && posted.action == Action::Reject);
        !self.is_open() && (self.state.published || !is_rejected)
    }

    /// Returns the reason why the head is not reviewed until a person asks, or `None` if it may be reviewed.
    pub fn waiting(&self, state: &State, event: &Event) -> Option<Waiting> {
        let pull = &self.view.pull;
        if state.admitted.as_ref() == Some(&pull.head) || self.commands.allow_review() {
            None
        } else if pull.draft && !event.labelled {
            Some(Waiting::Draft)
        } else if !pull.author.bot && self.commands.role(&pull.author) < Role::Triage {
            Some(Waiting::Outsider)
        } else {
            None
        }
    }
}
