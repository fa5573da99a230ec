//! Everything that a repository and the operator say about a review.

use std::path::Path;

use serde_json::json;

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
        let digest = digest([json!([settings, agents, skills, label_skill]).to_string()]);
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

    /// A list that was set is the whole truth. With the default list, every rule file counts too.
    pub fn is_protected(&self, path: &str) -> bool {
        let prefixes = &self.settings.protected_paths;
        let is_rule = || {
            protected::is_named_as_a_rule(path)
                || self
                    .files
                    .iter()
                    .any(|rule| Path::new(path).starts_with(rule))
        };
        prefixes.iter().any(|prefix| path.starts_with(prefix))
            || (prefixes == protected::PREFIXES && is_rule())
    }

    pub fn ignores(&self, path: &str) -> bool {
        self.settings.ignore.is_match(path) && !self.is_protected(path)
    }

    pub fn is_sensitive(&self, path: &str) -> bool {
        self.is_protected(path) || self.settings.sensitive_paths.is_match(path)
    }

    pub fn all_agents(&self) -> impl Iterator<Item = &Agent> {
        self.agents.iter().chain(&self.idle_agents)
    }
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
