//! The wording and certainty of this check's findings.

use crate::{checks::Form, record::Severity};

const REMEDIATION: &str = "Release the code that stops using the data first, and keep a copy. If that is done, say so \
                           in a comment: `fs-review: allow(destructive-migration) REASON`.";

pub static IN_MIGRATION: Form = Form {
    severity: Severity::High,
    is_certain: true,
    title: "A migration destroys data",
    description: "This migration {}. Rolling it back does not bring the data back, and code that still uses it breaks \
                  during the release.",
    remediation: REMEDIATION,
};

pub static POSSIBLE: Form = Form {
    severity: Severity::High,
    is_certain: false,
    title: "This can destroy data",
    description: "This {}. If it runs against a database in use, that data is lost.",
    remediation: REMEDIATION,
};
