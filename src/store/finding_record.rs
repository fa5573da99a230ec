//! The short record of a finding that `stats` uses. It is stored in the ledger, or built from a pull request's state.

use serde::{Deserialize, Serialize};

use crate::{
    findings::{Finding, Status},
    record::is_default,
    redact,
};

const TITLE_BYTES: usize = 100;
const REASON_BYTES: usize = 300;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FindingRecord {
    pub id: String,
    pub status: RecordedStatus,
    pub file: String,
    pub line: Option<u32>,
    pub category: String,
    /// The title, or the start of the description if there is no title.
    pub title: String,
    pub found_by: Vec<String>,
    /// The person who dismissed the finding, or whose rebuttal was accepted.
    #[serde(skip_serializing_if = "is_default")]
    pub by: String,
    /// That person's reason, or else the reason why verification withdrew the finding.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RecordedStatus {
    #[default]
    Open,
    Fixed,
    Dismissed,
    /// Withdrawn by verification, with or without a rebuttal.
    Withdrawn,
    Duplicate,
    Exempt,
    Unlocated,
}

impl From<&Status> for RecordedStatus {
    fn from(status: &Status) -> Self {
        match status {
            Status::Open => Self::Open,
            Status::Fixed(_) => Self::Fixed,
            Status::Dismissed(_) => Self::Dismissed,
            _ if status.is_duplicate() => Self::Duplicate,
            Status::Withdrawn(_) | Status::Rebutted(_) => Self::Withdrawn,
            Status::Exempt(_) => Self::Exempt,
            Status::Unlocated => Self::Unlocated,
        }
    }
}

impl From<&Finding> for FindingRecord {
    fn from(finding: &Finding) -> Self {
        let (by, reason) = match &finding.status {
            Status::Dismissed(it) => (it.by.as_str(), it.reason.as_str()),
            Status::Rebutted(it) => (it.by.as_str(), it.argument.as_str()),
            Status::Withdrawn(why) => ("", why.as_str()),
            _ => ("", ""),
        };
        let title = match finding.title.as_str() {
            "" => &finding.description,
            title => title,
        };
        Self {
            id: finding.id.clone(),
            status: (&finding.status).into(),
            file: finding.file.clone(),
            line: finding.line,
            category: finding.category.clone(),
            title: redact::excerpt(title, TITLE_BYTES),
            found_by: finding.found_by.iter().map(ToString::to_string).collect(),
            by: by.to_owned(),
            reason: redact::excerpt(reason, REASON_BYTES),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        findings::{Evidence, next_status},
        record::Rebuttal,
    };

    fn record(status: Status) -> FindingRecord {
        FindingRecord::from(&Finding {
            status,
            ..Finding::default()
        })
    }

    #[test]
    fn a_duplicate_does_not_count_as_withdrawn() {
        let duplicate = next_status(&Status::Open, &Evidence::Duplicate("1a2b3c4d".into()));
        assert_eq!(record(duplicate).status, RecordedStatus::Duplicate);
        let withdrawn = record(Status::Withdrawn("The caller checks it.".into()));
        assert_eq!(withdrawn.status, RecordedStatus::Withdrawn);
    }

    #[test]
    fn an_accepted_argument_is_a_withdrawal_that_names_the_person() {
        let record = record(Status::Rebutted(Rebuttal {
            by: "author".into(),
            argument: "The list is never empty.".into(),
            ..Rebuttal::default()
        }));
        assert_eq!(record.status, RecordedStatus::Withdrawn);
        assert_eq!(
            [record.by, record.reason],
            ["author", "The list is never empty."]
        );
    }
}
