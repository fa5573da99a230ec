//! What each check declares and reports.

use std::ops::Range;

use super::source::Source;
use crate::record::{Category, Severity};

pub struct Check {
    /// Also its name.
    pub category: Category,
    /// A cheap look at one hunk: whether the file is worth reading.
    pub suspects: fn(&Source) -> bool,
    pub find: fn(&Source) -> Vec<Hit>,
}

/// One way to fail a check.
pub struct Form {
    pub severity: Severity,
    /// Only for a form that raised no false alarm on the measured commits.
    pub is_certain: bool,
    /// `{}` stands for the hit's subject.
    pub description: &'static str,
    pub remediation: &'static str,
}

pub struct Hit {
    pub form: &'static Form,
    pub span: Range<usize>,
    pub subject: String,
}

impl Hit {
    pub fn new(form: &'static Form, span: Range<usize>) -> Self {
        Self {
            form,
            span,
            subject: String::new(),
        }
    }

    pub fn about(self, subject: impl Into<String>) -> Self {
        Self {
            subject: subject.into(),
            ..self
        }
    }
}
