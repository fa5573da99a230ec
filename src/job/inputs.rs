//! Everything that a job has fetched and learned so far. Pure.

use crate::{
    config::Settings,
    forge::{Event, EventKind},
    git::Oid,
    policy::{self, Admission, Applicant, Waiting},
    record::{Action, Usage},
    snapshot::PullSnapshot,
    state::{Failure, JobResult, Revision, State},
    store::ledger::Statuses,
    target::ReviewTarget,
};

#[derive(Clone)]
pub struct Inputs {
    /// The pull request as it was last read.
    pub snapshot: PullSnapshot,
    /// The change and its rules, or why they could not be loaded.
    pub(super) target: Result<ReviewTarget, Failure>,
    /// Without a target, only the forge's part of the revision, and the default settings.
    pub(super) revision: Revision,
    pub(super) settings: Settings,
    /// Every state that the job has read, merged with its own result and with people's decisions.
    pub(super) state: State,
    pub(super) waiting: Option<Waiting>,
    /// The commit that the job works on. The head may have moved since.
    pub(super) commit: Oid,
    pub(super) result: Option<JobResult>,
    /// The state did not hold that result before.
    pub(super) result_is_new: bool,
    /// The job has already reviewed a second time, because its first result was out of date.
    pub(super) was_renewed: bool,
    /// The statuses that the job found, or last wrote to the ledger.
    pub(super) reported: Statuses,
    /// What the job's replies to people used, with their verification. Publishing moves it to the ledger.
    pub(super) reply_usage: Usage,
}

impl Inputs {
    /// Inputs whose target is not loaded yet.
    pub(super) fn new(snapshot: PullSnapshot, not_loaded: Failure, settings: Settings) -> Self {
        Self {
            target: Err(not_loaded),
            revision: Revision::of_pull(&snapshot.view.pull),
            settings,
            state: State::default(),
            waiting: None,
            commit: snapshot.view.pull.head.clone(),
            result: None,
            result_is_new: false,
            was_renewed: false,
            reported: Statuses::of(&snapshot.state),
            reply_usage: Usage::default(),
            snapshot,
        }
    }

    pub(super) fn set_target(&mut self, target: Result<ReviewTarget, Failure>) {
        self.revision = Revision::of_pull(&self.snapshot.view.pull);
        if let Ok(target) = &target {
            self.revision = target.revision.clone();
            self.settings = target.rules.settings.clone();
        }
        self.target = target;
    }

    /// Merges the snapshot's state into the job's, and applies people's decisions.
    pub(super) fn merge_snapshot(&mut self, event: &Event) {
        let PullSnapshot {
            view,
            commands,
            state: found,
            ..
        } = &self.snapshot;
        let pull = &view.pull;
        let mut state = std::mem::take(&mut self.state).merge(found.clone(), &self.revision);
        commands.apply(&mut state, pull, &self.revision.diff, &self.settings);

        let mut descriptions = event.former_description.iter().chain([&pull.description]);
        state.by_agent |=
            descriptions.any(|text| policy::is_by_agent(&pull.author.login, text, &self.settings));
        // Closing is part of publishing, so a published rejection of an open pull request was undone by a person.
        let was_closed = found.published || matches!(event.kind, EventKind::Reopened);
        if was_closed
            && self.snapshot.is_open()
            && found
                .posted
                .as_ref()
                .is_some_and(|posted| posted.action == Action::Reject)
        {
            let grounds = found
                .findings
                .iter()
                .filter(|it| it.is_open() && (it.unrepairable || it.is_imported()));
            state
                .closed_for
                .extend(grounds.map(|finding| finding.id.clone()));
        }
        if state.review_of(&self.revision).is_some() {
            state.failure = None;
        }
        self.waiting = self.snapshot.waiting(&state, event);
        self.state = state;
    }

    /// Whether the repository's rules want a review, and in which mode.
    pub(super) fn admission(&self) -> Admission {
        let Ok(target) = &self.target else {
            return Admission::Review(self.settings.mode);
        };
        let is_open = self
            .state
            .findings
            .iter()
            .any(|it| !it.status.is_closed() && policy::withholds_approval(it, &self.settings));
        let applicant = Applicant {
            pull: &self.snapshot.view.pull,
            change: &target.change,
            source_branch: target.source_branch,
            by_agent: self.state.by_agent,
            is_wanted: is_open
                || self.snapshot.commands.allow_review()
                || self.state.review_of(&self.revision).is_some(),
            touches_protected: !target.protected_paths().is_empty(),
        };
        policy::admit(&applicant, &self.settings)
    }

    /// Whether fullsend is installed, as far as the repository or the pull request shows.
    pub(super) fn has_fullsend(&self) -> bool {
        self.target.as_ref().is_ok_and(|target| target.has_fullsend)
            || self.snapshot.view.shows_fullsend()
    }

    /// Whether people gave commands that the stored state does not hold yet.
    pub fn has_new_decisions(&self) -> bool {
        self.state.handled != self.snapshot.state.handled || !self.state.answers.is_empty()
    }

    /// The failure since the latest review, if it was of what is there now.
    pub(super) fn failure(&self) -> Option<&Failure> {
        self.state
            .failure
            .as_ref()
            .filter(|failure| failure.request == self.revision.request())
    }
}
