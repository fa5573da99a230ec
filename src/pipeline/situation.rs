//! A pull request as a job finds it: what the forge shows, our state, and what people have said.

use std::collections::HashMap;

use futures::future::join_all;

use super::{Hosted, Result};
use crate::{
    config::Settings,
    forge::{Account, Role},
    policy,
    publish::Shown,
    record::{State, hidden::Untrusted},
    trigger::{self, Decision, Event, EventKind, Facts, Voices},
};

pub struct Situation {
    pub shown: Shown,
    /// Empty before the first review, and when the stored one is not trusted.
    pub state: State,
    pub untrusted: Option<Untrusted>,
    pub voices: Voices,
    /// What the description said before, as far as this job knows.
    former_descriptions: Vec<String>,
}

impl Situation {
    /// For a review that obeys no command.
    pub fn of(shown: Shown) -> Self {
        let (state, untrusted) = shown
            .state()
            .map_or_else(|why| (None, Some(why)), |state| (state, None));
        Self {
            shown,
            state: state.unwrap_or_default(),
            untrusted,
            voices: Voices::default(),
            former_descriptions: Vec::new(),
        }
    }

    pub async fn fetch(hosted: &Hosted, event: &Event) -> Result<Self> {
        Self::fetch_knowing(hosted, event, HashMap::new()).await
    }

    pub(super) async fn fetch_again(&self, hosted: &Hosted, event: &Event) -> Result<Self> {
        let mut now = Self::fetch_knowing(hosted, event, self.voices.roles.clone()).await?;
        now.former_descriptions
            .push(self.shown.pull.description.clone());
        Ok(now)
    }

    async fn fetch_knowing(
        hosted: &Hosted,
        event: &Event,
        roles: HashMap<String, Role>,
    ) -> Result<Self> {
        let forge = &*hosted.forge;
        let found = Self::of(Shown::fetch(forge, &hosted.operator.speaker, event.number).await?);
        let shown = &found.shown;
        let mut voices = Voices::gather(event, shown, &found.state);
        voices.roles = roles;

        let author_matters = !matches!(
            event.kind,
            EventKind::Commented { .. } | EventKind::Reviewed { .. }
        );
        let author = Some(shown.pull.author.clone()).filter(|author| author_matters && !author.bot);
        let mut unknown: Vec<Account> = voices.speakers().into_iter().chain(author).collect();
        unknown.sort_by(|one, other| one.login.cmp(&other.login));
        unknown.dedup_by(|one, other| one.login == other.login);
        unknown.retain(|account| !voices.roles.contains_key(&account.login));
        for (account, role) in unknown
            .iter()
            .zip(join_all(unknown.iter().map(|account| forge.role(account))).await)
        {
            match role {
                Ok(role) => drop(voices.roles.insert(account.login.clone(), role)),
                Err(error) => tracing::warn!(
                    "{} is denied, since the lookup failed: {error}",
                    account.login
                ),
            }
        }
        if voices.has_commands_for_a_commit() {
            voices.head_pushed_at = forge.head_pushed_at(&shown.pull).await?.map(|push| push.at);
        }
        Ok(Self {
            voices,
            former_descriptions: Vec::from_iter(event.former_description.clone()),
            ..found
        })
    }

    pub fn decide(&self, event: &Event, has_secrets: bool) -> Decision {
        trigger::decide(&Facts {
            event,
            pull: &self.shown.pull,
            state: &self.state,
            voices: &self.voices,
            has_secrets,
        })
    }

    pub(super) fn is_over(&self) -> bool {
        trigger::is_over(&self.shown.pull, &self.state)
    }

    /// One that was an agent's once stays so, although its signature is edited out before any review is published.
    pub(super) fn is_by_agent(&self, settings: &Settings) -> bool {
        let pull = &self.shown.pull;
        let mut descriptions = self.former_descriptions.iter().chain([&pull.description]);
        self.state.by_agent
            || descriptions.any(|text| policy::is_by_agent(&pull.author.login, text, settings))
    }

    /// Whether the last review was of this head, target and description. Only git can tell about the rest of its basis.
    pub fn looks_reviewed(&self) -> bool {
        let (review, pull) = (&self.state.review, &self.shown.pull);
        review.head_sha.as_ref() == Some(&pull.head)
            && review.basis.target == pull.target
            && review.basis.description == trigger::description_digest(pull)
    }
}
