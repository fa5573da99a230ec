//! The loaded rules: settings, agents and skills.

use std::path::Path;

use serde_json::{Value, json};

use super::{Agent, Settings, Skill, protected};
use crate::digest::digest;

#[derive(Clone, Debug)]
pub struct Rules {
    pub settings: Settings,
    /// The agents that are enabled and allowed by the setting `agents`.
    pub agents: Vec<Agent>,
    /// The agents that are disabled or not allowed.
    pub idle_agents: Vec<Agent>,
    /// The repository's skills, except `label_skill`.
    pub skills: Vec<Skill>,
    pub label_skill: Skill,
    pub warnings: Vec<String>,
    /// Every file and folder that is read as a rule.
    pub files: Vec<String>,
    /// A digest of the parsed rules. Comments and line endings do not affect it.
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

    /// Returns rules with only the built-in agents and skills.
    pub(super) fn builtin(settings: Settings) -> Self {
        Self::new(
            settings,
            Agent::builtins(),
            Vec::new(),
            Skill::issue_labels(),
        )
    }

    /// Returns whether a change to `path` needs a person's approval.
    ///
    /// If `protected_paths` has every default prefix, all rule files are protected too.
    pub fn is_protected(&self, path: &str) -> bool {
        let prefixes = &self.settings.protected_paths;
        let is_rule = || {
            protected::has_rule_file_name(path)
                || self
                    .files
                    .iter()
                    .any(|rule| Path::new(path).starts_with(rule))
        };
        // A list copied from release 0.1.0 still counts, although it lacks the newer defaults.
        let has_defaults = || {
            protected::PREFIXES
                .iter()
                .filter(|default| protected::PREFIXES_IN_0_1_0.contains(default))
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

    /// Returns whether the agent with this id may run.
    pub fn has_agent(&self, id: &str) -> bool {
        self.agents.iter().any(|agent| agent.id == id)
    }

    pub fn all_agents(&self) -> impl Iterator<Item = &Agent> {
        self.agents.iter().chain(&self.idle_agents)
    }
}

/// Returns the settings as they are hashed for the digest.
///
/// Default values hash as they did in release 0.1.0, so that an upgrade does not outdate the review of every open pull
/// request.
fn for_digest(settings: &Settings) -> Value {
    /// The keys added after 0.1.0, each with the JSON pointer of its section. List every new setting here.
    const NEWER_KEYS: &[(&str, &str)] = &[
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
        values["protected_paths"] = json!(protected::PREFIXES_IN_0_1_0);
    }
    for (section, later) in NEWER_KEYS {
        let default = defaults.pointer(&format!("{section}/{later}"));
        if let Some(Value::Object(keys)) = values.pointer_mut(section) {
            keys.retain(|key, value| key != later || Some(&*value) != default);
        }
    }
    values
}

impl Default for Rules {
    fn default() -> Self {
        Self::builtin(Settings::default())
    }
}
