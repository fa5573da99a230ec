//! The types of a job: its parameters, its phase, and what it reports when it ends.

use std::{cell::RefCell, collections::HashMap, rc::Rc, time::Instant};

use super::{Inputs, meter::ReviewMeter};
use crate::{
    error::RunError,
    forge::{Event, Pull, StatusState},
    git::Oid,
    policy::{NextStep, Report},
    record::{Gap, Reply},
    render::PullContext,
    review::Progress,
    store::{ledger::LedgerEntry, result_v1},
    target::Hosted,
};

/// The reason why the begin or the review phase has nothing to do.
pub(super) const ONLY_PUBLISH: &str = "this needs no review, only the publish phase";

/// One run on one pull request. Its methods are in the other files of this folder, one file for each step.
pub struct Job<'a> {
    /// The forge client and the operator's configuration.
    pub hosted: &'a Hosted,
    /// The event that started the job.
    pub event: &'a Event,
    pub phase: Phase,
    /// Whether the job may start a review. If not, a review that is due is left for a later job.
    pub may_review: bool,
    pub(super) progress: &'a (dyn Fn(Progress) + Sync),
    pub(super) started: Instant,
    /// A copy of the inputs after the last completed step. If the job is cancelled, it publishes from this copy.
    pub(super) checkpoint: RefCell<Option<Inputs>>,
    /// The spending of the review in progress, so that a cancelled job can still record it.
    pub(super) meter: RefCell<Option<Rc<ReviewMeter>>>,
    /// A cache of the other open pull requests, by their head commit.
    pub(super) same_head: RefCell<HashMap<Oid, Vec<Pull>>>,
}

/// A result that another process wrote, or the reason why it could not be read.
pub type ResultFile = Result<Box<result_v1::Review>, String>;

/// The part of a job that this process does.
pub enum Phase {
    /// Does the whole job.
    All,
    /// Only withdraws our approval and outcome labels from code that has not been reviewed.
    Withdraw,
    /// Withdraws an old approval and sets the status to pending.
    Begin,
    /// Reviews and prepares replies, but writes nothing to the forge.
    Review,
    /// Publishes the result of the review phase, and calls no model.
    Publish(ResultFile),
    /// Publishes the given result, whether or not a review is due.
    Import(ResultFile),
}

/// What a job reports to its caller when it ends.
#[derive(Default)]
pub struct Finished {
    /// The reason why nothing was reviewed, if the job was skipped.
    pub skipped: Option<String>,
    /// Whether the review phase has work to do. Only the begin phase sets this.
    pub review_is_due: bool,
    pub report: Option<Report>,
    pub pull_context: PullContext,
    /// Whether the job reviewed or tried to. It is false if the job only published an earlier review.
    pub reviewed: bool,
    /// The reasons why the job's own work is incomplete.
    pub gaps: Vec<Gap>,
    /// The model's replies to people's comments.
    pub replies: Vec<Reply>,
    /// The commit status that shows the verdict, or `None` if the job set none.
    pub status: Option<StatusState>,
    /// The URL of the sticky comment.
    pub comment_url: Option<String>,
    /// The entries to append to the ledger.
    pub ledger: Vec<LedgerEntry>,
    /// The error, if publishing failed or the job was cancelled. It is a field so that the caller still gets the
    /// report.
    pub error: Option<RunError>,
}

impl<'a> Job<'a> {
    pub fn new(
        hosted: &'a Hosted,
        event: &'a Event,
        phase: Phase,
        progress: &'a (dyn Fn(Progress) + Sync),
    ) -> Self {
        let may_review = !matches!(phase, Phase::Withdraw);
        Self {
            hosted,
            event,
            phase,
            may_review,
            progress,
            started: Instant::now(),
            checkpoint: RefCell::default(),
            meter: RefCell::default(),
            same_head: RefCell::default(),
        }
    }

    /// Returns whether this phase may write to the forge.
    pub(super) fn may_write(&self) -> bool {
        !matches!(self.phase, Phase::Review)
    }
}

impl Finished {
    /// Returns the report of a job that was skipped for the given reason.
    pub fn skipping(reason: &str) -> Self {
        Self {
            skipped: Some(reason.to_owned()),
            ..Self::default()
        }
    }

    /// Returns the report of the begin phase, which says whether the review phase has to run.
    pub(super) fn after_begin(step: NextStep, has_questions: bool) -> Self {
        if has_questions || matches!(step, NextStep::Review(_)) {
            Self {
                review_is_due: true,
                ..Self::default()
            }
        } else {
            Self::skipping(ONLY_PUBLISH)
        }
    }
}
