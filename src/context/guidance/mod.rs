//! The team's written guidance. It is read from the rules tree only, so a change cannot supply its own guidance.

mod budget;
mod front_matter;
mod guides;
mod imports;
mod kind;
mod load;
mod rule;
mod scope;
#[cfg(test)]
mod tests;

pub use budget::Guidance;
pub(super) use guides::Guides;
pub(super) use load::load;

use crate::{change::Change, git::Tree};

/// A digest that changes when guidance does, and every path that is read as guidance.
pub fn digest_and_files(
    rules_tree: Option<&Tree>,
    conventions: Option<&str>,
    change: &Change,
) -> (String, Vec<String>) {
    // `Context::gather` gets the same error, and reports it.
    let guides = load(rules_tree, conventions, change).unwrap_or_default();
    (guides.digest(), guides.paths())
}

/// Parses `text` as each kind of guidance file.
#[cfg(any(test, feature = "fuzzing"))]
pub fn fuzz(text: &str) {
    for import in imports::imports_of(text) {
        imports::without_dots(&import);
    }
    for tool in [kind::Tool::Cursor, kind::Tool::Copilot] {
        let _ = scope::parse(tool, text);
    }
}
