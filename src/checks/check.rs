//! The types with which a check is declared and reports its hits.

use std::{ops::Range, rc::Rc};

use super::{allowlist::Allowlist, source::Source};
use crate::{
    change::FileChange,
    git::Tree,
    record::{Category, Severity},
};

/// A test of the change that needs no model. `CHECKS` lists them all.
pub struct Check {
    /// The category of its findings, which is also the check's name.
    pub category: Category,
    /// A cheap test of one hunk. The file is read in full only if this is true for one of its hunks.
    pub may_match: fn(&Source) -> bool,
    /// Finds all hits in the source. The caller drops those on unchanged or moved lines.
    pub find: fn(&Source) -> Vec<Hit>,
    /// Drops hits or makes them less certain, using other files or the base. It must keep their order.
    pub reassess: for<'a> fn(&Input<'a>, Vec<Found<'a>>) -> Vec<Found<'a>>,
}

/// What the checks read.
pub struct Input<'a> {
    /// The changed files, not yet masked.
    pub files: &'a [&'a FileChange],
    /// The reviewed tree. Without it, checks see only the hunks and not the whole file.
    pub head: Option<&'a Tree>,
    pub allowlist: &'a Allowlist,
}

/// A hit with the file that it is in.
pub struct Found<'a> {
    pub file: &'a FileChange,
    pub source: Rc<Source>,
    pub hit: Hit,
}

/// One pattern of defect that a check reports, with the text of its finding.
pub struct Form {
    pub severity: Severity,
    /// Whether the finding skips verification. Set it only if the form had no false positive on the measured commits.
    pub is_certain: bool,
    pub title: &'static str,
    /// `{}` is replaced by the hit's subject.
    pub description: &'static str,
    pub remediation: &'static str,
}

/// One match of a check in a source.
pub struct Hit {
    pub form: &'static Form,
    /// Byte offsets in the source's text.
    pub span: Range<usize>,
    /// The text that replaces `{}` in the form's description.
    pub subject: String,
    /// The name of the test, table or column that it is about. Empty if it has none.
    pub name: String,
    /// Distinguishes hits that have the same description and the same masked quote. Empty if that cannot happen.
    pub claim: String,
}

/// Identifies a hit. It stays the same when the code is moved, indented or quoted differently.
pub type Identity = (String, Vec<u8>);

impl Hit {
    pub fn new(form: &'static Form, span: Range<usize>) -> Self {
        Self {
            form,
            span,
            subject: String::new(),
            name: String::new(),
            claim: String::new(),
        }
    }

    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ..self
        }
    }

    pub fn with_subject(self, subject: impl Into<String>) -> Self {
        Self {
            subject: subject.into(),
            ..self
        }
    }

    pub fn description(&self) -> String {
        self.form.description.replace("{}", &self.subject)
    }

    pub fn identity(&self, source: &Source) -> Identity {
        if !self.name.is_empty() {
            return (self.description(), self.name.clone().into_bytes());
        }
        let bytes = source.text.as_bytes()[self.span.clone()].iter().copied();
        (
            self.description(),
            bytes
                .filter(|byte| !byte.is_ascii_whitespace() && !byte.is_ascii_punctuation())
                .collect(),
        )
    }
}
