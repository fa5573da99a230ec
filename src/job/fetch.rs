//! The fetch step of a job: reads the pull request, and loads the change and its rules.

use std::time::Duration;

use super::{Inputs, Job, withdraw::status_only};
use crate::{
    config::Settings,
    error::{Result, RunError},
    forge::{ForgeError, Pull, PullState, Role, StatusState},
    snapshot::{ForgeView, PullSnapshot},
    state::{Failure, Revision},
};

/// The pauses between reads while the API still shows the pull request as it was before the event.
const LAG_PAUSES: [Duration; 6] = [
    Duration::from_millis(250),
    Duration::from_millis(500),
    Duration::from_secs(1),
    Duration::from_secs(2),
    Duration::from_secs(4),
    Duration::from_secs(8),
];

impl Job<'_> {
    /// Reads the pull request, withdraws our approval if the code is unreviewed, and looks up people's permissions.
    pub async fn fetch(&self) -> Result<PullSnapshot> {
        let mut snapshot = self.read().await?;
        if snapshot.is_closed_and_done() {
            return Ok(snapshot);
        }
        self.withdraw_if_unreviewed(&mut snapshot).await?;
        if let Some(login) = snapshot.view.fullsend_requests_changes() {
            tracing::warn!(
                "the change request by {login} is still active, and can block the merge\n\
                 help: remove it with \"Dismiss review\" in the merge box"
            );
        }
        let writers = self.event.known_writer.iter();
        let known = writers.map(|it| (it.login.clone(), Role::Write)).collect();
        let Err(error) = snapshot.look_up_people(&*self.hosted.forge, known).await else {
            return Ok(snapshot);
        };
        if self.may_write() && !snapshot.looks_reviewed() && snapshot.state.overridden.is_none() {
            let status = status_only(
                StatusState::Error,
                "A permission could not be looked up",
                self.default_settings().advisory,
                &snapshot.view,
            );
            self.publish_outcome(&status, &mut snapshot.view).await?;
        }
        Err(error.into())
    }

    /// Loads the change and its rules. A failure is kept in the inputs, so that it is published on the pull request.
    pub async fn load(&self, snapshot: PullSnapshot) -> Inputs {
        let cancelled = failure(&snapshot.view.pull, &RunError::Cancelled);
        let mut inputs = Inputs::new(snapshot, cancelled, self.default_settings());
        self.checkpoint.replace(Some(inputs.clone()));
        self.load_target(&mut inputs).await;
        inputs.merge_snapshot(self.event);
        self.checkpoint.replace(Some(inputs.clone()));
        inputs
    }

    /// Reads the pull request again, and merges what has changed into `inputs`.
    ///
    /// `has_written` says whether this job has already written to the forge while publishing.
    pub(super) async fn refresh(&self, inputs: &mut Inputs, has_written: bool) -> Result<()> {
        let mut snapshot = self.read().await?;
        let request = Revision::of_pull(&snapshot.view.pull).pull_key();
        let has_changed = request != inputs.revision.pull_key();
        if has_changed {
            self.withdraw_if_unreviewed(&mut snapshot).await?;
        }
        snapshot
            .look_up_people(&*self.hosted.forge, inputs.snapshot.commands.roles.clone())
            .await?;
        inputs.snapshot = snapshot;
        if !inputs.snapshot.is_closed_and_done()
            && (has_changed || self.has_new_rules(inputs, has_written).await?)
        {
            self.load_target(inputs).await;
        }
        inputs.merge_snapshot(self.event);
        Ok(())
    }

    /// Returns whether the rules have changed since the target was loaded.
    ///
    /// It checks only if another job may have reviewed under newer rules: either the state holds that job's review, or
    /// we have written and so may have overwritten it.
    async fn has_new_rules(&self, inputs: &Inputs, has_written: bool) -> Result<bool> {
        let found = &inputs.snapshot.state;
        let has_other_review = !inputs.state.has_run(&found.result) && found.review.is_some();
        match &inputs.target {
            Ok(target) if has_written || has_other_review => {
                self.hosted
                    .has_new_rules(&inputs.snapshot.view.pull, target)
                    .await
            }
            _ => Ok(false),
        }
    }

    async fn load_target(&self, inputs: &mut Inputs) {
        let pull = &inputs.snapshot.view.pull;
        let target = self
            .hosted
            .load(pull)
            .await
            .map_err(|error| failure(pull, &error));
        inputs.set_target(target);
    }

    /// Reads the pull request, waiting until the API has caught up with the event.
    ///
    /// If the API does not catch up, this withdraws our verdict and returns an error.
    pub(super) async fn read(&self) -> Result<PullSnapshot> {
        let forge = &*self.hosted.forge;
        let mut pauses = LAG_PAUSES.into_iter();
        let mut pull = forge.pull(self.event.number).await?;
        while self.is_behind_event(&pull).await {
            let Some(pause) = pauses.next() else {
                let error = ForgeError::Unavailable(format!(
                    "the API still shows the pull request as it was before this job's event, at commit {}\n\
                     help: run the job again when the pull request's page shows the change, or push again",
                    pull.head.short()
                ));
                let mut snapshot = self.snapshot_of(self.event.pull.applied_to(pull)).await?;
                self.withdraw_if_unreviewed(&mut snapshot).await?;
                return Err(error.into());
            };
            tracing::info!("waiting for the API to show this job's event");
            tokio::time::sleep(pause).await;
            pull = forge.pull(self.event.number).await?;
        }
        self.snapshot_of(pull).await
    }

    /// Returns whether the API's pull request is older than the event's. One that has changed since the event is not.
    async fn is_behind_event(&self, pull: &Pull) -> bool {
        let event = &self.event.pull;
        let expected = event.applied_to(pull.clone());
        let is_same =
            Revision::of_pull(&expected) == Revision::of_pull(pull) && expected.draft == pull.draft;
        if is_same || pull.state != PullState::Open {
            return false;
        }
        if event.updated > Some(pull.updated) {
            return true;
        }
        if event.former_head.as_ref() != Some(&pull.head) {
            return false;
        }
        // The API shows the head from before the event. That is lag, unless a later push restored that head.
        let pushed = self.hosted.forge.head_pushed_at(pull).await;
        !matches!(pushed, Ok(Some(push)) if push.exact && Some(push.at) > event.updated)
    }

    /// Reads the comments, reviews and statuses. If that fails, it tries to withdraw our approval before returning.
    async fn snapshot_of(&self, pull: Pull) -> Result<PullSnapshot> {
        let forge = &*self.hosted.forge;
        match ForgeView::fetch(forge, &self.hosted.operator.bot, pull.clone()).await {
            Ok(view) => Ok(PullSnapshot::new(view, self.event)),
            Err(error) => {
                if let Err(also) = self.withdraw_without_state(pull).await {
                    tracing::warn!("{also}");
                }
                Err(error.into())
            }
        }
    }

    /// Returns the settings to use until the repository's are loaded: the defaults, with the operator's `advisory`.
    fn default_settings(&self) -> Settings {
        let advisory = self
            .hosted
            .operator
            .overrides
            .as_ref()
            .is_ok_and(|overrides| overrides.advisory == Some(true));
        Settings {
            advisory,
            ..Settings::default()
        }
    }
}

/// Converts an error into a failure that can be stored in the state.
pub(super) fn failure(pull: &Pull, error: &RunError) -> Failure {
    Failure {
        request: Revision::of_pull(pull).pull_key(),
        gap: error.gap(),
        is_temporary: error.is_outage() || matches!(error, RunError::Cancelled),
    }
}
