//! Reads the pull request, and withdraws our approval from unread code before anything else can fail.

use std::time::Duration;

use super::{Inputs, Job};
use crate::{
    config::Settings,
    error::{Result, RunError},
    forge::{Conversation, ForgeError, NativeVerdict, Pull, PullState, Role, StatusState},
    policy::{Outcome, OutcomeLabel},
    publish::{Publication, Publisher},
    render::ADVISORY,
    snapshot::{ForgeView, PullSnapshot},
    state::{Failure, Revision},
};

/// The pauses while the API shows a pull request from before the event.
const LAG_PAUSES: [Duration; 6] = [
    Duration::from_millis(250),
    Duration::from_millis(500),
    Duration::from_secs(1),
    Duration::from_secs(2),
    Duration::from_secs(4),
    Duration::from_secs(8),
];

impl Job<'_> {
    pub async fn fetch(&self) -> Result<PullSnapshot> {
        let mut snapshot = self.read().await?;
        if snapshot.is_over() {
            return Ok(snapshot);
        }
        self.withdraw_from_unread(&mut snapshot).await?;
        if let Some(login) = snapshot.view.fullsend_requests_changes() {
            tracing::warn!(
                "the change request by {login} still stands, and can block the merge\n\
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
            self.show(&status, &mut snapshot.view).await?;
        }
        Err(error.into())
    }

    /// Loads the change and its rules. If that fails, the pull request is told why.
    pub async fn load(&self, snapshot: PullSnapshot) -> Inputs {
        let cancelled = failure(&snapshot.view.pull, &RunError::Cancelled);
        let mut inputs = Inputs::new(snapshot, cancelled, self.default_settings());
        self.checkpoint.replace(Some(inputs.clone()));
        self.load_target(&mut inputs).await;
        inputs.merge_snapshot(self.event);
        self.checkpoint.replace(Some(inputs.clone()));
        inputs
    }

    /// Reads the pull request again, and merges what has happened since into `inputs`.
    pub(super) async fn refresh(&self, inputs: &mut Inputs, has_written: bool) -> Result<()> {
        let mut snapshot = self.read().await?;
        let request = Revision::of_pull(&snapshot.view.pull).request();
        let has_changed = request != inputs.revision.request();
        if has_changed {
            self.withdraw_from_unread(&mut snapshot).await?;
        }
        snapshot
            .look_up_people(&*self.hosted.forge, inputs.snapshot.commands.roles.clone())
            .await?;
        inputs.snapshot = snapshot;
        if !inputs.snapshot.is_over()
            && (has_changed || self.has_new_rules(inputs, has_written).await?)
        {
            self.load_target(inputs).await;
        }
        inputs.merge_snapshot(self.event);
        Ok(())
    }

    /// Looks only where another job may have reviewed under newer rules: its review is there, or we may have overwritten it.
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

    /// Reads the pull request, once the API has caught up with the event. If it does not, our verdict is withdrawn.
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
                self.withdraw_from_unread(&mut snapshot).await?;
                return Err(error.into());
            };
            tracing::info!("waiting for the API to show this job's event");
            tokio::time::sleep(pause).await;
            pull = forge.pull(self.event.number).await?;
        }
        self.snapshot_of(pull).await
    }

    /// Whether the pull request differs from the event's because it is older, and not because more has happened since.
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
        // A later push may have brought the former head back.
        let pushed = self.hosted.forge.head_pushed_at(pull).await;
        !matches!(pushed, Ok(Some(push)) if push.exact && Some(push.at) > event.updated)
    }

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

    pub(super) async fn withdraw_from_unread(&self, snapshot: &mut PullSnapshot) -> Result<()> {
        let view = &snapshot.view;
        let approves = view
            .our_verdicts()
            .iter()
            .any(|given| given.verdict == NativeVerdict::Approve);
        let is_ours = view.sticky().is_some()
            || snapshot.was_reviewed()
            || approves && view.has_label(OutcomeLabel::ReadyForMerge.name());
        if !self.may_write() || !snapshot.is_open() || !is_ours || snapshot.looks_reviewed() {
            return Ok(());
        }
        // A status belongs to the commit, so it outlives a new target or description.
        let now = Revision::of_pull(&view.pull);
        let state = &snapshot.state;
        let is_overridden = state
            .overridden
            .as_ref()
            .is_some_and(|given| given.diff.is_same(&now.diff));
        // A skip or an override needs no review, and an approval rule may have had us approve it.
        let has_passed = state.posted.as_ref().is_some_and(|posted| {
            posted.request == now.request() && posted.status == StatusState::Success
        });
        if has_passed && view.conversation.requires_our_approval {
            return Ok(());
        }
        let is_outlived = state
            .posted
            .as_ref()
            .is_some_and(|posted| posted.head == view.pull.head && posted.request != now.request());
        self.show(
            &withdrawal(view, is_outlived && !is_overridden),
            &mut snapshot.view,
        )
        .await
    }

    /// While the comments cannot be read, only our green status shows that the head was reviewed.
    async fn withdraw_without_state(&self, pull: Pull) -> Result<()> {
        let forge = &*self.hosted.forge;
        let bot = &self.hosted.operator.bot;
        if !self.may_write() || !bot.votes() || pull.state != PullState::Open {
            return Ok(());
        }
        let mut view = ForgeView::new(forge, bot, pull, Conversation::default());
        view.statuses = forge
            .statuses((&view.pull).into())
            .await
            .unwrap_or_default();
        if is_green(&view) && !self.event.edited {
            return Ok(());
        }
        view.conversation.reviews = forge
            .own_approvals(view.pull.number)
            .await
            .unwrap_or_default();
        view.conversation.identity = view
            .conversation
            .reviews
            .first()
            .map(|given| given.author.clone())
            .unwrap_or_default();
        // Without our login, a label that we added with a person's token would pass for that person's.
        if view.conversation.reviews.is_empty() {
            view.label_events = Some(Vec::new());
        }
        view.pull
            .labels
            .retain(|label| label.eq_ignore_ascii_case(OutcomeLabel::ReadyForMerge.name()));
        Publisher::new(forge)
            .pass(withdrawal(&view, true), &mut view)
            .await?;
        Ok(())
    }

    /// Publishes something that has no comment.
    pub(super) async fn show(&self, publication: &Publication, view: &mut ForgeView) -> Result<()> {
        Ok(Publisher::new(&*self.hosted.forge)
            .publish(publication, view)
            .await?)
    }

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

fn is_green(view: &ForgeView) -> bool {
    view.our_status()
        .is_some_and(|status| status.state == StatusState::Success)
}

/// No approval and no outcome label. With `status_too`, a green status becomes pending.
fn withdrawal(view: &ForgeView, status_too: bool) -> Publication {
    if !status_too || !is_green(view) {
        return Publication::default();
    }
    let advisory = view
        .our_status()
        .is_some_and(|status| status.description.starts_with(ADVISORY));
    status_only(
        StatusState::Pending,
        "out of date: the pull request changed after the last review",
        advisory,
        view,
    )
}

/// No approval, no outcome label, and a status that goes with no verdict.
pub(super) fn status_only(
    status: StatusState,
    description: &str,
    advisory: bool,
    view: &ForgeView,
) -> Publication {
    let would_block_advice = advisory && view.dialect.status_is_job;
    Publication {
        outcome: Outcome {
            status: (!would_block_advice).then_some(status),
            ..Outcome::default()
        },
        status_description: format!("{}{description}", if advisory { ADVISORY } else { "" }),
        summary: None,
    }
}

pub(super) fn failure(pull: &Pull, error: &RunError) -> Failure {
    Failure {
        request: Revision::of_pull(pull).request(),
        gap: error.gap(),
        is_temporary: error.is_outage() || matches!(error, RunError::Cancelled),
    }
}
