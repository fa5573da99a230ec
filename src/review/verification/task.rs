//! The input and the result of one verification.

use crate::{
    findings::Finding,
    record::{Severity, Verification},
    review::code::Place,
};

/// One claim or finding to verify.
pub struct Task {
    pub finding: Finding,
    /// The findings on the same lines. Verification says whether a new claim repeats one of them.
    pub neighbours: Vec<Finding>,
    /// The severity that an earlier review gave the same defect.
    pub earlier_grade: Option<Severity>,
    pub origin: Origin,
}

/// Where a task came from, so that its result can be applied there.
pub enum Origin {
    /// The known finding with this index.
    Known(usize),
    /// A new claim. Holds the other claims of its group.
    Claim(Vec<Finding>),
}

pub enum TaskResult {
    Confirmed(Confirmation),
    /// Holds the model's reasoning.
    Rejected(String),
    /// The model call failed.
    Failed,
}

/// What verification said about a claim that it confirmed.
#[derive(Default)]
pub struct Confirmation {
    pub severity: Severity,
    pub unrepairable: bool,
    pub evidence: String,
    /// The new location, for a finding whose quote was not in the code.
    pub place: Option<Place>,
    /// The id of the neighbour that is the same defect, or `new` if none is. Any other text means no answer.
    pub same_as: String,
}

impl Confirmation {
    /// Sets the finding's severity, evidence and location from this confirmation.
    pub fn apply_to(&self, finding: &mut Finding) {
        finding.unrepairable &= self.unrepairable;
        finding.evidence.clone_from(&self.evidence);
        if finding.is_graded() {
            finding.verification = Verification::Confirmed;
            // This verification saw a person's argument, which must not lower a severity.
            let saw_argument = finding.status.rebuttal().is_some() && !finding.tracking.quote_gone;
            if !saw_argument || self.severity > finding.severity {
                finding.severity = self.severity;
            }
        }
        if let Some(place) = &self.place {
            place.apply_to(finding);
        }
    }
}
