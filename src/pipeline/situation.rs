//! A pull request as a job finds it: what the forge shows, our state, and what people have said.

use futures::future::join_all;

use super::{Hosted, Result};
use crate::{
    forge::Account,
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
}

impl Situation {
    /// `known` spares looking the same people up again.
    pub async fn fetch(hosted: &Hosted, event: &Event, known: Option<&Voices>) -> Result<Self> {
        let forge = &*hosted.forge;
        let shown = Shown::fetch(forge, &hosted.operator.speaker, event.number).await?;
        let (state, untrusted) = shown.state().map_or_else(|why| (None, Some(why)), |state| (state, None));
        let state = state.unwrap_or_default();
        let mut voices = Voices::gather(event, &shown, &state);
        voices.roles = known.map(|known| known.roles.clone()).unwrap_or_default();

        let author_matters = !matches!(event.kind, EventKind::Commented { .. } | EventKind::Reviewed { .. });
        let author = Some(shown.pull.author.clone()).filter(|author| author_matters && !author.bot);
        let mut unknown: Vec<Account> = voices.speakers().into_iter().chain(author).collect();
        unknown.sort_by(|one, other| one.login.cmp(&other.login));
        unknown.dedup_by(|one, other| one.login == other.login);
        unknown.retain(|account| !voices.roles.contains_key(&account.login));
        for (account, role) in unknown.iter().zip(join_all(unknown.iter().map(|account| forge.role(account))).await) {
            match role {
                Ok(role) => drop(voices.roles.insert(account.login.clone(), role)),
                Err(error) => tracing::warn!("{} is denied, since the lookup failed: {error}", account.login),
            }
        }
        if voices.has_commands_for_a_commit() {
            voices.head_pushed_at = forge.head_pushed_at(&shown.pull).await?;
        }
        Ok(Self { shown, state, untrusted, voices })
    }

    pub fn decide(&self, event: &Event, has_secrets: bool) -> Decision {
        trigger::decide(&Facts { event, pull: &self.shown.pull, state: &self.state, voices: &self.voices, has_secrets })
    }

    /// Whether the last review was of this head, target and description. Only git can tell about the rest of its basis.
    pub fn looks_reviewed(&self) -> bool {
        let (review, pull) = (&self.state.review, &self.shown.pull);
        review.head_sha.as_ref() == Some(&pull.head)
            && review.basis.target == pull.target
            && review.basis.description == trigger::description_digest(pull)
    }
}
