//! Skills: instructions in `NAME/SKILL.md` that extend the agents.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    ConfigError,
    compose::Layer,
    path_syntax,
    source::{Location, RuleFile, Source},
    yaml,
};

const FOLDERS: [&str; 2] = [".agents/skills", ".claude/skills"];
const ISSUE_LABELS: &str = "issue-labels";
/// The names of fullsend's built-in skills. Here, the built-in agents replace the first three.
const BUILTIN_NAMES: [&str; 4] = ["pr-review", "code-review", "docs-review", ISSUE_LABELS];
const MAX_SKILLS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Skill {
    /// The name of the skill's folder.
    pub name: String,
    pub description: String,
    pub body: String,
}

/// A skill's front matter. Unknown keys are allowed, because other tools read the same files.
#[derive(Default, Deserialize)]
#[serde(default)]
struct FrontMatter {
    description: Option<String>,
}

impl Skill {
    pub(super) fn issue_labels() -> Self {
        let content = include_str!("../../prompts/skills/issue-labels.md").to_owned();
        Self::parse(
            ISSUE_LABELS,
            &RuleFile {
                location: Location::Repo(ISSUE_LABELS.into()),
                content,
            },
        )
    }

    fn parse(name: &str, file: &RuleFile) -> Self {
        let (front, body) = yaml::split_front_matter(file).unwrap_or(("", file.content.trim()));
        // A description that contains `: ` is invalid YAML, but it is common and other tools accept it.
        let description = match yaml::parse::<FrontMatter>(file, front) {
            Ok(front) => front.description,
            Err(_) => front
                .lines()
                .find_map(|line| line.strip_prefix("description:"))
                .map(str::to_owned),
        };
        Self {
            name: name.to_owned(),
            description: description.unwrap_or_default().trim().into(),
            body: body.into(),
        }
    }
}

/// Returns the repository's skills, sorted by name, and the skill that chooses labels.
pub(super) fn read_all(
    source: &mut Source<'_>,
    layers: &[Layer],
) -> Result<(Vec<Skill>, Skill), ConfigError> {
    let mut skills = listed(source, layers)?;
    let mut found = BTreeMap::new();
    for folder in FOLDERS {
        for name in source
            .names_in(folder)?
            .into_iter()
            .filter(|name| !skills.contains_key(name))
        {
            found.entry(name).or_insert(folder);
        }
    }
    for (name, folder) in found {
        if skills.len() >= MAX_SKILLS {
            source.warnings.push(format!(
                "only {MAX_SKILLS} skills are read: `{name}` and those after it are not"
            ));
            break;
        }
        skills.extend(discover(source, folder, &name)?.map(|skill| (name, skill)));
    }
    let label_skill = skills
        .remove(ISSUE_LABELS)
        .unwrap_or_else(Skill::issue_labels);
    Ok((skills.into_values().collect(), label_skill))
}

/// Reads the skills listed under `skills:`. A later file's skill replaces an earlier one with the same name.
fn listed(
    source: &mut Source<'_>,
    layers: &[Layer],
) -> Result<BTreeMap<String, Skill>, ConfigError> {
    let mut skills = BTreeMap::new();
    for layer in layers {
        for (index, folder) in layer.references.skills.iter().enumerate() {
            let line = folder.referenced.line();
            if index == MAX_SKILLS {
                return Err(layer
                    .file
                    .error_at(line, format!("more than {MAX_SKILLS} skills"), "list fewer")
                    .into());
            }
            let folder = path_syntax::with_forward_slashes(&folder.value);
            let folder = folder.trim_end_matches("/SKILL.md").trim_end_matches('/');
            let name = folder.rsplit('/').next().unwrap_or(folder);
            let file = source.follow(&layer.file, line, &format!("{folder}/SKILL.md"))?;
            skills.extend(file.map(|file| (name.to_owned(), Skill::parse(name, &file))));
        }
    }
    Ok(skills)
}

/// Returns whether the front matter has `fs-review: ignore` under `metadata`. `init --skill` writes that.
fn is_for_other_tools(file: &RuleFile) -> bool {
    let front = yaml::split_front_matter(file)
        .ok()
        .and_then(|(front, _)| yaml::parse::<serde_json::Value>(file, front).ok());
    front.is_some_and(|front| front["metadata"]["fs-review"] == "ignore")
}

/// Reads a skill from a standard folder. Errors become warnings, because a skill written for another tool must not stop
/// reviews.
fn discover(
    source: &mut Source<'_>,
    folder: &str,
    name: &str,
) -> Result<Option<Skill>, ConfigError> {
    let warning = match source.read(&format!("{folder}/{name}/SKILL.md")) {
        Ok(Some(_)) if BUILTIN_NAMES.contains(&name) => format!(
            "the built-in skill `{name}` shadows `{folder}/{name}`: rename yours, or list its folder under `skills:`"
        ),
        Ok(Some(file)) if is_for_other_tools(&file) => return Ok(None),
        Ok(file) => return Ok(file.map(|file| Skill::parse(name, &file))),
        Err(ConfigError::Invalid(error)) => {
            format!("the skill `{name}` is not read: {}", error.problem)
        }
        Err(error) => return Err(error),
    };
    source.warnings.push(warning);
    Ok(None)
}
