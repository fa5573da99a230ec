//! An agent: its prompt, and the files that it reviews.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Globs, hints};
use crate::change::FileChange;

pub(super) const GENERAL: &str = "general";

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Agent {
    pub id: String,
    pub name: String,
    /// Triage reads this to decide whether the agent should review a change.
    pub description: String,
    /// The files that the agent reviews. Empty means every file.
    pub file_types: Globs,
    /// The requested model, as `provider/name`.
    pub model: Option<String>,
    pub enabled: bool,
    pub may_block: bool,
    pub builtin: bool,
    /// The path of the repository's file that defines the agent or overrides the built-in one.
    pub file: Option<String>,
    pub prompt: String,
    /// Prompts for specific models. The key is a model's name, with or without its provider.
    pub prompts: BTreeMap<String, String>,
}

impl Agent {
    pub const ID_HELP: &str = "use lowercase letters, digits and hyphens; `general`, `criteria` and `policy` are reserved";

    pub fn matches(&self, file: &FileChange) -> bool {
        self.file_types.is_empty() || file.paths().any(|path| self.file_types.is_match(path))
    }

    pub fn prompt_for(&self, model: &str) -> &str {
        let bare = model.split_once('/').map_or(model, |(_, name)| name);
        self.prompts
            .get(model)
            .or_else(|| self.prompts.get(bare))
            .unwrap_or(&self.prompt)
    }

    /// Maps an alias to the agent's id. `bugs` is Gryndel's name for `correctness`.
    pub fn canonical_id(id: &str) -> &str {
        match id {
            "bugs" => "correctness",
            other => other,
        }
    }

    pub fn is_valid_id(id: &str) -> bool {
        let is_plain = id
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'));
        is_plain && (1..=60).contains(&id.len()) && ![GENERAL, "criteria", "policy"].contains(&id)
    }

    /// Returns the help text for an unknown agent id.
    pub fn suggest<'a>(id: &str, known: impl IntoIterator<Item = &'a Self>) -> String {
        hints::for_value(
            id,
            &known
                .into_iter()
                .map(|agent| agent.id.as_str())
                .collect::<Vec<_>>(),
        )
    }

    pub(super) fn blank(id: &str) -> Self {
        Self {
            id: id.to_owned(),
            name: id.to_owned(),
            enabled: true,
            may_block: true,
            ..Self::default()
        }
    }
}
