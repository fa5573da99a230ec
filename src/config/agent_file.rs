//! Parses an agent file: YAML front matter, then the prompt.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_saphyr::Spanned;

use super::{Agent, ConfigError, Globs, source::RuleFile, values, yaml};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
    #[serde(alias = "file-types")]
    file_types: Option<Globs>,
    provider: Option<Spanned<String>>,
    model: Option<Spanned<String>>,
    enabled: Option<bool>,
    #[serde(alias = "may-block")]
    may_block: Option<bool>,
    #[serde(deserialize_with = "values::or_default")]
    prompts: BTreeMap<String, Option<String>>,
}

/// Overrides the fields of `agent` that the file sets.
pub fn apply(file: &RuleFile, agent: Agent) -> Result<Agent, ConfigError> {
    let (front, body) = yaml::split_front_matter(file)?;
    let front: FrontMatter = yaml::parse(file, front)?;
    let agent = Agent {
        model: model(file, &front)?.or(agent.model),
        name: front
            .name
            .filter(|name| !name.trim().is_empty())
            .unwrap_or(agent.name),
        description: front
            .description
            .map_or(agent.description, |text| text.trim().to_owned()),
        file_types: front.file_types.unwrap_or(agent.file_types),
        enabled: front.enabled.unwrap_or(agent.enabled),
        may_block: front.may_block.unwrap_or(agent.may_block),
        prompt: if body.is_empty() {
            agent.prompt
        } else {
            body.to_owned()
        },
        prompts: front
            .prompts
            .into_iter()
            .filter_map(|(model, prompt)| Some((model, prompt?)))
            .collect(),
        ..agent
    };
    let missing = match &agent {
        Agent { description, .. } if description.is_empty() => {
            "a `description` in the front matter"
        }
        Agent { prompt, .. } if prompt.is_empty() => "a prompt below the front matter",
        _ => return Ok(agent),
    };
    let problem = format!(
        "`{}` is not a built-in agent, so it needs {missing}",
        agent.id
    );
    let help = format!(
        "add it, or to change a built-in agent, name the file after its id: {}",
        Agent::suggest(&agent.id, &known(&agent))
    );
    Err(file.error_at(1, problem, help).into())
}

/// Returns the agents to suggest in an error.
///
/// A built-in file is parsed while `Agent::builtins` is initialising, so calling it then would deadlock.
fn known(agent: &Agent) -> Vec<Agent> {
    if agent.builtin {
        Vec::new()
    } else {
        Agent::builtins()
    }
}

fn model(file: &RuleFile, front: &FrontMatter) -> Result<Option<String>, ConfigError> {
    let (name, line) = match (&front.provider, &front.model) {
        (None, None) => return Ok(None),
        (Some(provider), Some(model)) => (
            format!("{}/{}", provider.value, model.value),
            model.referenced.line(),
        ),
        (Some(provider), None) => (String::new(), provider.referenced.line()),
        (None, Some(model)) => (model.value.clone(), model.referenced.line()),
    };
    if values::is_model(&name) {
        return Ok(Some(name));
    }
    Err(file
        .error_at(
            line,
            "not a model's full name",
            "write `model: PROVIDER/NAME`, or both `provider` and `model`",
        )
        .into())
}
