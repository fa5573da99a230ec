//! The data that a job passes from step to step. Pure.

use crate::{
    config::Settings,
    forge::{Event, EventKind},
    git::Oid,
    policy::{self, Admission, AdmissionFacts, Waiting},
    record::{Action, Usage},
    snapshot::PullSnapshot,
    state::{Failure, JobResult, Revision, State},
    store::ledger::Statuses,
    target::ReviewTarget,
};

/// Everything that a job has fetched or produced so far. The verdict is decided from it.
#[derive(Clone)]
pub struct Inputs {
    /// The pull request as it was last read.
    pub snapshot: PullSnapshot,
    /// The change and its rules, or the reason why they could not be loaded.
    pub(super) target: Result<ReviewTarget, Failure>,
    /// The current revision. If the target is not loaded, it has only the parts that the forge provides.
    pub(super) revision: Revision,
    /// The repository's settings, or the defaults until a target has been loaded.
    pub(super) settings: Settings,
    /// The job's working state: every stored state that it has read, merged with its own result and people's decisions.
    pub(super) state: State,
    /// The reason why the head is not reviewed until a person asks, if there is one.
    pub(super) waiting: Option<Waiting>,
    /// The commit that the job works on. The head may have moved since the job started.
    pub(super) commit: Oid,
    /// The job's own review or failure, if it produced one.
    pub(super) result: Option<JobResult>,
    /// Whether `result` was new to the state. It is false if the same result is published a second time.
    pub(super) result_is_new: bool,
    /// Whether the job is in its last round, after which it starts no further review. It is set when the first review
    /// turns out to be out of date, and when the job is cancelled.
    pub(super) is_last_round: bool,
    /// The statuses that the job first read, or last wrote to the ledger. A difference from them needs a ledger entry.
    pub(super) reported: Statuses,
    /// The model usage of the job's replies, including their verification. Publishing moves it to the ledger.
    pub(super) reply_usage: Usage,
}

impl Inputs {
    /// Creates inputs whose target is not loaded yet. `not_loaded` is reported if the job ends before it is.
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
            is_last_round: false,
            reported: Statuses::of(&snapshot.state),
            reply_usage: Usage::default(),
            snapshot,
        }
    }

    /// Stores the result of loading the target, and takes the revision and the settings from it.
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
        // We close a rejected pull request while publishing. So if a rejection was published and the pull request is
        // open, a person reopened it. Remember the findings, so that we do not close it for them again.
        let was_closed = found.published || matches!(event.kind, EventKind::Reopened);
        if was_closed
            && self.snapshot.is_open()
            && found
                .posted
                .as_ref()
                .is_some_and(|posted| posted.action == Action::Reject)
        {
            let rejected_for = found
                .findings
                .iter()
                .filter(|it| it.is_open() && (it.unrepairable || it.is_imported()));
            state
                .closed_for
                .extend(rejected_for.map(|finding| finding.id.clone()));
        }
        if state.review_of(&self.revision).is_some() {
            state.failure = None;
        }
        self.waiting = self.snapshot.waiting(&state, event);
        self.state = state;
    }

    /// Returns whether the repository's rules require a review, and in which mode.
    pub(super) fn admission(&self) -> Admission {
        let Ok(target) = &self.target else {
            return Admission::Review(self.settings.mode);
        };
        let has_open_finding = self
            .state
            .findings
            .iter()
            .any(|it| !it.status.is_closed() && policy::withholds_approval(it, &self.settings));
        let facts = AdmissionFacts {
            pull: &self.snapshot.view.pull,
            change: &target.change,
            source_branch: target.source_branch,
            by_agent: self.state.by_agent,
            must_review: has_open_finding
                || self.snapshot.commands.allow_review()
                || self.state.review_of(&self.revision).is_some(),
            touches_protected: !target.protected_paths().is_empty(),
        };
        policy::admit(&facts, &self.settings)
    }

    /// Returns whether the repository or the pull request shows that fullsend is installed.
    pub(super) fn has_fullsend(&self) -> bool {
        self.target.as_ref().is_ok_and(|target| target.has_fullsend)
            || self.snapshot.view.shows_fullsend()
    }

    /// Returns whether people gave commands that the stored state does not record yet, or answers wait to be posted.
    pub fn has_new_decisions(&self) -> bool {
        self.state.handled != self.snapshot.state.handled || !self.state.answers.is_empty()
    }

    /// Returns the failure recorded since the latest review, if it is for the current head, target and description.
    pub(super) fn failure(&self) -> Option<&Failure> {
        self.state
            .failure
            .as_ref()
            .filter(|failure| failure.request == self.revision.pull_key())
    }
}
