//! Everything that a repository and the operator say about a review.

use std::path::Path;

use serde_json::{Value, json};

use super::{Agent, Settings, Skill, protected};
use crate::digest::digest;

#[derive(Clone, Debug)]
pub struct Rules {
    pub settings: Settings,
    /// The enabled ones that the settings allow.
    pub agents: Vec<Agent>,
    /// The disabled ones, and those that the settings leave out.
    pub idle_agents: Vec<Agent>,
    /// The repository's.
    pub skills: Vec<Skill>,
    pub label_skill: Skill,
    pub warnings: Vec<String>,
    /// Every file and folder that is read as a rule.
    pub files: Vec<String>,
    /// Of what the rules mean, so a comment or a line ending does not alter it.
    pub digest: String,
}

impl Rules {
    pub(super) fn new(
        settings: Settings,
        agents: Vec<Agent>,
        skills: Vec<Skill>,
        label_skill: Skill,
    ) -> Self {
        let is_allowed =
            |agent: &Agent| settings.agents.is_empty() || settings.agents.contains(&agent.id);
        let (agents, idle_agents) = agents
            .into_iter()
            .partition(|agent| agent.enabled && is_allowed(agent));
        let digest =
            digest([json!([for_digest(&settings), agents, skills, label_skill]).to_string()]);
        Self {
            settings,
            agents,
            idle_agents,
            skills,
            label_skill,
            warnings: Vec::new(),
            files: Vec::new(),
            digest,
        }
    }

    /// Whether a change to `path` needs a person. With a list that has every default prefix, rule files count too.
    pub fn is_protected(&self, path: &str) -> bool {
        let prefixes = &self.settings.protected_paths;
        let is_rule = || {
            protected::is_named_as_a_rule(path)
                || self
                    .files
                    .iter()
                    .any(|rule| Path::new(path).starts_with(rule))
        };
        // A list that was copied from the first release lacks the later defaults.
        let has_defaults = || {
            protected::PREFIXES
                .iter()
                .filter(|default| protected::FIRST_PREFIXES.contains(default))
                .all(|default| prefixes.iter().any(|prefix| prefix == default))
        };
        prefixes.iter().any(|prefix| path.starts_with(prefix)) || (is_rule() && has_defaults())
    }

    pub fn ignores(&self, path: &str) -> bool {
        self.settings.ignore.is_match(path) && !self.is_protected(path)
    }

    pub fn is_sensitive(&self, path: &str) -> bool {
        self.is_protected(path) || self.settings.sensitive_paths.is_match(path)
    }

    /// Whether the agent with this id may run.
    pub fn has_agent(&self, id: &str) -> bool {
        self.agents.iter().any(|agent| agent.id == id)
    }

    pub fn all_agents(&self) -> impl Iterator<Item = &Agent> {
        self.agents.iter().chain(&self.idle_agents)
    }
}

/// The settings as they go into the digest. What a repository has not set looks as it did in release 0.1.0, so that an
/// upgrade does not put every open pull request's review out of date.
fn for_digest(settings: &Settings) -> Value {
    /// Each with the JSON pointer of its section.
    const LATER_KEYS: &[(&str, &str)] = &[
        ("", "criteria_headings"),
        ("", "approve"),
        ("", "low_risk"),
        ("", "skip_branches"),
        ("", "summary"),
        ("", "replies"),
        ("", "language"),
        ("/blocking", "severity"),
    ];
    let defaults = json!(Settings::default());
    let mut values = json!(settings);
    if settings.protected_paths == protected::PREFIXES {
        values["protected_paths"] = json!(protected::FIRST_PREFIXES);
    }
    for (section, later) in LATER_KEYS {
        let default = defaults.pointer(&format!("{section}/{later}"));
        if let Some(Value::Object(keys)) = values.pointer_mut(section) {
            keys.retain(|key, value| key != later || Some(&*value) != default);
        }
    }
    values
}

impl Default for Rules {
    fn default() -> Self {
        Self::new(
            Settings::default(),
            Agent::builtins(),
            Vec::new(),
            Skill::issue_labels(),
        )
    }
}
