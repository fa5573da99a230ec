//! Values for the policy's tests.

use crate::{
    findings::Finding,
    record::{Label, Severity, Verification},
};

/// Returns an open logic error that the correctness agent found.
pub fn finding(label: Label, severity: Severity, verification: Verification) -> Finding {
    Finding {
        id: "1".into(),
        category: "logic-error".into(),
        found_by: vec!["correctness".into()],
        label,
        severity,
        verification,
        ..Finding::default()
    }
}
