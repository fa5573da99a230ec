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
    /// Creates something that has a table's name and no rows of its own.
    CreateView,
    /// Gives something this name.
    RenameTo,
    /// With what it does, in words.
    Destroy(String),
    /// The same, but the statement may not run, or what it destroys is not known.
    MayDestroy(String),
}

impl Step {
    /// Makes a destructive step one that may destroy nothing.
    pub fn doubt(&mut self) {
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
