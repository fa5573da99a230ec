//! Loads the built-in agents and the repository's own.

use std::sync::LazyLock;

use super::{
    AGENTS_FOLDER, ConfigError,
    agent::{Agent, GENERAL},
    agent_file,
    error::FileError,
    source::{Location, RuleFile, Source},
};

const MAX_AGENTS: usize = 50;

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

impl Agent {
    /// Returns the agent for the modes that run only one.
    pub fn general() -> Self {
        builtin(GENERAL, include_str!("../../prompts/agents/general.md")).unwrap_or_default()
    }

    /// Returns the built-in agents. An invalid file would be left out, so a test checks them all.
    pub fn builtins() -> Vec<Self> {
        static PARSED: LazyLock<Vec<Agent>> = LazyLock::new(|| {
            BUILTINS
                .iter()
                .flat_map(|(id, text)| builtin(id, text))
                .collect()
        });
        PARSED.clone()
    }
}

fn builtin(id: &str, text: &str) -> Result<Agent, ConfigError> {
    let file = RuleFile::decode(
        Location::Repo(format!("prompts/agents/{id}.md")),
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

/// Returns the built-in agents with the repository's overrides, followed by the repository's own agents.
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
        let invalid =
            |problem: String, help: &str| ConfigError::from(FileError::new(&path, problem, help));
        if !Agent::is_valid_id(id) {
            return Err(invalid(
                format!("`{id}` cannot be an agent's id"),
                Agent::ID_HELP,
            ));
        }
        let file = source.read(&path)?.ok_or_else(|| {
            invalid(
                "it does not resolve to a file".into(),
                "make it a regular file",
            )
        })?;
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
                return Err(invalid(
                    format!("`{other}` defines the same agent"),
                    "keep one of the two",
                ));
            }
            Some(agent) => *agent = from(agent.clone())?,
            None => agents.push(from(Agent::blank(id))?),
        }
        if agents.len() > BUILTINS.len() + MAX_AGENTS {
            return Err(invalid(
                format!("there are more than {MAX_AGENTS} agents"),
                "merge or remove some",
            ));
        }
    }
    Ok(agents)
}
