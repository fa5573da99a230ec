//! Dismisses a finding for one branch on this machine, or undoes that.

use super::{
    Memory,
    dismissals::is_dismissal_of,
    memory::{ReadError, WriteError},
    quotes::QuoteFinder,
};
use crate::{
    findings::{Dismissal, Evidence, Finding, Status, next_status},
    store::memory_v1::SavedDismissal,
};

#[derive(Debug, thiserror::Error)]
pub enum DismissError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(
        "the last local review of this branch has no finding `{0}`\n\
         help: `fs-review findings` lists them; to dismiss one on a pull request, comment `/fs-dismiss ID REASON` there"
    )]
    Unknown(String),
    #[error("the finding `{0}` is no longer open\nhelp: `fs-review findings` lists the open ones")]
    Closed(String),
    #[error(
        "the finding `{0}` cannot be dismissed\nhelp: it needs a teammate's approval on the pull request"
    )]
    NeedsApproval(String),
    #[error("this branch has no dismissal of `{0}`\nhelp: check the id, and the branch")]
    NotDismissed(String),
    #[error(transparent)]
    Write(#[from] WriteError),
}

/// Dismisses the finding with this id, from the latest review that has it, and returns it. Dismissing it again replaces
/// the reason.
pub fn dismiss(memory: &Memory, id: &str, reason: String) -> Result<Finding, DismissError> {
    let saved = memory.reviews()?;
    let found = saved.iter().find_map(|review| {
        let shown = review.shown.iter().cloned();
        let mut all = (review.state.findings.iter().cloned())
            .chain(shown.map(|it| it.with_status(Status::Open)));
        Some((review, all.find(|it| it.id == id)?))
    });
    let (review, mut finding) = found.ok_or_else(|| DismissError::Unknown(id.to_owned()))?;
    if finding.status.is_closed() && finding.status.dismissal().is_none() {
        return Err(DismissError::Closed(finding.id));
    }
    if !finding.may_be_dismissed() {
        return Err(DismissError::NeedsApproval(finding.id));
    }
    let by = "you".to_owned();
    finding.status = next_status(
        &Status::Open,
        &Evidence::Dismissed(Dismissal { by, reason }),
    );
    let blocks = QuoteFinder::new(memory.files_of(review)).blocks(&finding);
    let dismissed = SavedDismissal { finding, blocks };
    memory.add_dismissal(&dismissed)?;
    Ok(dismissed.finding)
}

/// Deletes the dismissal of a finding, and returns the finding.
pub fn undo_dismissal(memory: &Memory, id: &str) -> Result<Finding, DismissError> {
    let mut removed = memory.remove_dismissals(|it| is_dismissal_of(it, id))?;
    removed
        .pop()
        .map(|it| it.finding)
        .ok_or_else(|| DismissError::NotDismissed(id.to_owned()))
}
