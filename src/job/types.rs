//! A job's parameters, and what it reports when it ends.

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

pub struct Job<'a> {
    pub hosted: &'a Hosted,
    pub event: &'a Event,
    pub phase: Phase,
    /// False where a due review is left for later.
    pub may_review: bool,
    pub(super) progress: &'a (dyn Fn(Progress) + Sync),
    pub(super) started: Instant,
    /// What a cancelled job publishes from, and what it has spent.
    pub(super) checkpoint: RefCell<Option<Inputs>>,
    pub(super) meter: RefCell<Option<Rc<ReviewMeter>>>,
    /// The other open pull requests with each head.
    pub(super) same_head: RefCell<HashMap<Oid, Vec<Pull>>>,
}

/// A result that another process wrote, or why it cannot be read.
pub type ResultFile = Result<Box<result_v1::Review>, String>;

/// The part of a job that this process does.
pub enum Phase {
    All,
    /// Withdraws the verdict from code that was not reviewed, and reviews nothing.
    Withdraw,
    /// Withdraws an old approval and sets the status to pending.
    Begin,
    /// Writes to no forge.
    Review,
    /// Calls no model.
    Publish(ResultFile),
    /// Publishes a result whether or not a review is due.
    Import(ResultFile),
}

#[derive(Default)]
pub struct Finished {
    /// Why nothing was reviewed.
    pub skipped: Option<String>,
    /// After the begin phase: a review phase has work to do.
    pub review_is_due: bool,
    pub report: Option<Report>,
    pub pull_context: PullContext,
    /// The job reviewed or tried to, and did not only publish what was known.
    pub reviewed: bool,
    /// Why the job's own work is incomplete.
    pub gaps: Vec<Gap>,
    /// What models made of people's comments.
    pub replies: Vec<Reply>,
    pub status: Option<StatusState>,
    pub comment_url: Option<String>,
    pub ledger: Vec<LedgerEntry>,
    /// Publishing failed. The report is still here, so that it is not lost.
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

    pub(super) fn may_write(&self) -> bool {
        !matches!(self.phase, Phase::Review)
    }
}

impl Finished {
    pub fn skipping(reason: &str) -> Self {
        Self {
            skipped: Some(reason.to_owned()),
            ..Self::default()
        }
    }

    pub(super) fn after_begin(step: NextStep, has_questions: bool) -> Self {
        if has_questions || matches!(step, NextStep::Review(_)) {
            Self {
                review_is_due: true,
                ..Self::default()
            }
        } else {
            Self::skipping("this needs no review, only the publish phase")
        }
    }
}
