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
    /// What triage reads to decide whether it fits a change.
    pub description: String,
    /// Empty means every file.
    pub file_types: Globs,
    /// `provider/name`.
    pub model: Option<String>,
    pub enabled: bool,
    pub may_block: bool,
    pub builtin: bool,
    /// The repository's file that defines it, or overrides the built-in.
    pub file: Option<String>,
    pub prompt: String,
    /// By a model's name, with or without its provider.
    pub prompts: BTreeMap<String, String>,
}

impl Agent {
    pub const ID_HELP: &str =
        "use small letters, digits and hyphens; `general`, `criteria` and `policy` are taken";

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

    /// Our id for what Gryndel calls an agent.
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

    /// What to say to someone who named an agent that does not exist.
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
