//! What one statement or call of a migration does to a table or a column.

use std::ops::Range;

pub struct Step {
    pub action: Action,
    /// In lower case. Empty if the name is computed.
    pub table: String,
    /// `None` for a step on the whole table.
    pub column: Option<String>,
    pub span: Range<usize>,
}

pub enum Action {
    Create,
    /// Creates a view or a proxy model, which has a table's name but no rows of its own.
    CreateView,
    /// Renames another table or column to this name.
    RenameTo,
    /// Destroys data. The text describes how, for the finding.
    Destroy(String),
    /// Like `Destroy`, but the statement may not run, or its target is unknown.
    MayDestroy(String),
}

impl Step {
    /// Turns `Destroy` into `MayDestroy`.
    pub fn mark_uncertain(&mut self) {
        if let Action::Destroy(what) = &mut self.action {
            self.action = Action::MayDestroy(std::mem::take(what));
        }
    }

    /// `table` or `table column`. Empty if either name is computed.
    pub fn name(&self) -> String {
        match &self.column {
            None => self.table.clone(),
            Some(column) if column.is_empty() || self.table.is_empty() => String::new(),
            Some(column) => format!("{} {column}", self.table),
        }
    }
}
