//! Agents: the built-in ones, and a team's own.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Serialize;

use super::{
    AGENTS_FOLDER, ConfigError, Globs, agent_file,
    error::Mistake,
    hints,
    source::{Place, Source, Text},
};
use crate::change::FileChange;

const MAX_AGENTS: usize = 50;
const GENERAL: &str = "general";

macro_rules! prompts {
    ($($id:literal),*) => { [$(($id, include_str!(concat!("../../prompts/agents/", $id, ".md")))),*] };
}

const BUILTINS: &[(&str, &str)] = &prompts![
    "correctness",
    "security",
    "intent",
    "style",
    "docs",
    "contracts",
    "database",
    "frontend",
    "styles",
    "structure"
];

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

    /// The one reader of the modes that have no specialists.
    pub fn general() -> Self {
        builtin(GENERAL, include_str!("../../prompts/agents/general.md")).unwrap_or_default()
    }

    /// A test keeps the built-in files valid.
    pub fn builtins() -> Vec<Self> {
        static PARSED: LazyLock<Vec<Agent>> = LazyLock::new(|| {
            BUILTINS
                .iter()
                .flat_map(|(id, text)| builtin(id, text))
                .collect()
        });
        PARSED.clone()
    }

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

fn builtin(id: &str, text: &str) -> Result<Agent, ConfigError> {
    let file = Text::decode(
        Place::Repo(format!("prompts/agents/{id}.md")),
        text.as_bytes(),
    )?;
    agent_file::apply(
        &file,
        Agent {
            builtin: true,
            ..Agent::blank(id)
        },
    )
}

/// The built-ins with the repository's changes, then its own agents.
pub(super) fn read_all(source: &mut Source<'_>) -> Result<Vec<Agent>, ConfigError> {
    let mut agents = Agent::builtins();
    for name in source
        .names_in(AGENTS_FOLDER)?
        .iter()
        .filter(|name| *name != "README.md" && !name.starts_with('.'))
    {
        let path = format!("{AGENTS_FOLDER}/{name}");
        let Some(id) = name.strip_suffix(".md").map(Agent::canonical_id) else {
            source.warnings.push(format!(
                "`{path}` is not read: an agent is a file named ID.md"
            ));
            continue;
        };
        let refuse =
            |problem: String, help: &str| ConfigError::from(Mistake::new(&path, problem, help));
        if !Agent::is_valid_id(id) {
            return Err(refuse(
                format!("`{id}` cannot be an agent's id"),
                Agent::ID_HELP,
            ));
        }
        let file = source
            .read(&path)?
            .ok_or_else(|| refuse("it leads to no file".into(), "make it a plain file"))?;
        let from = |agent: Agent| {
            agent_file::apply(
                &file,
                Agent {
                    file: Some(path.clone()),
                    ..agent
                },
            )
        };
        match agents.iter_mut().find(|agent| agent.id == id) {
            Some(Agent {
                file: Some(other), ..
            }) => {
                return Err(refuse(
                    format!("`{other}` is the same agent"),
                    "keep one of the two",
                ));
            }
            Some(agent) => *agent = from(agent.clone())?,
            None => agents.push(from(Agent::blank(id))?),
        }
        if agents.len() > BUILTINS.len() + MAX_AGENTS {
            return Err(refuse(
                format!("there are more than {MAX_AGENTS} agents"),
                "merge or remove some",
            ));
        }
    }
    Ok(agents)
}
