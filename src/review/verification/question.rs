//! What verification is asked about one finding, and what it answers.

use crate::{
    findings::Finding,
    record::{Severity, Verification},
    review::code::Place,
};

/// One verification.
pub struct Question {
    pub finding: Finding,
    /// The findings on the same lines, one of which a new claim may repeat.
    pub neighbours: Vec<Finding>,
    /// What an earlier review graded the same defect.
    pub earlier_grade: Option<Severity>,
    pub subject: Subject,
}

pub enum Subject {
    Known(usize),
    /// A new claim, with the others of its group.
    Claim(Vec<Finding>),
}

pub enum Answer {
    Confirmed(Confirmation),
    Rejected(String),
    Failed,
}

#[derive(Default)]
pub struct Confirmation {
    pub severity: Severity,
    pub unrepairable: bool,
    pub evidence: String,
    /// Where the defect is, for a finding that had no place.
    pub place: Option<Place>,
    /// The id of a neighbour, `new`, or anything else if verification did not say.
    pub same_as: String,
}

impl Confirmation {
    /// Gives the finding its grade, its evidence and its place.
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
            place.give_to(finding);
        }
    }
}
