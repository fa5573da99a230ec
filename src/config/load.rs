//! Loads the rules from a git tree.

use std::collections::BTreeSet;

use tokio::{runtime::Handle, task::spawn_blocking};

use super::{
    Agent, ConfigError, Overrides, Rules, SETTINGS_FILE, Settings, agent_list,
    compose::{self, Layer},
    error::FileError,
    path_syntax, skill,
    source::{Fetch, Source, download},
};
use crate::{
    change::Change,
    findings::{self, Finding, finding_id},
    git::Tree,
    record::{Category, Mode, Severity, Verification},
};

const MISNAMED: [&str; 4] = [
    ".fs-review.yml",
    "fs-review.yaml",
    "fs-review.yml",
    ".github/fs-review.yaml",
];

/// Loads the rules, and applies the operator's overrides.
///
/// Without a tree, the defaults are used. Without an HTTP client, a remote `base:` is an error.
pub async fn load(
    tree: Option<&Tree>,
    operator: &Overrides,
    http: Option<&reqwest::Client>,
) -> Result<Rules, ConfigError> {
    let Some(tree) = tree.cloned() else {
        let settings = Settings::default().overridden_by(operator);
        return Ok(Rules::builtin(settings));
    };
    let operator = operator.clone();
    let http = http.cloned();
    let runtime = Handle::current();
    spawn_blocking(move || {
        read(&tree, &operator, &|url| {
            runtime.block_on(download(http.as_ref(), url)).map(Some)
        })
    })
    .await?
}

/// Returns a finding if the rules would fail to load after this change is merged. Remote files are not fetched.
pub fn check_proposed(head: &Tree, change: &Change, operator: &Overrides) -> Option<Finding> {
    let error_in = |tree: &Tree| match read(tree, operator, &|_| Ok(None)) {
        Err(ConfigError::Invalid(error)) => Some(*error),
        _ => None,
    };
    let error = error_in(head)?;
    if change.base.as_ref().and_then(error_in).as_ref() == Some(&error) {
        return None;
    }
    let FileError {
        file,
        line,
        quote,
        problem,
        help,
    } = error;
    Some(Finding {
        id: finding_id(["settings", &file, &problem]),
        severity: Severity::High,
        category: Category::Settings.to_string(),
        file,
        line,
        quote: quote.unwrap_or_default(),
        title: "The review settings are invalid".to_owned(),
        description: format!(
            "Once this is merged, every review fails on its settings: {problem:.400}"
        ),
        remediation: Some(help),
        actionable: true,
        found_by: vec![findings::Source::Check("settings".into())],
        verification: Verification::Certain,
        ..Finding::default()
    })
}

fn read(tree: &Tree, operator: &Overrides, fetch: Fetch<'_>) -> Result<Rules, ConfigError> {
    let remote_bases = &operator.remote_bases;
    let mut source = Source {
        tree,
        remote_bases,
        fetch,
        files: BTreeSet::new(),
        warnings: Vec::new(),
    };
    let layers = compose::layers(&mut source)?;
    let mut settings = compose::merge(&layers)?.overridden_by(operator);
    settings.agents = settings
        .agents
        .iter()
        .map(|id| Agent::canonical_id(id).to_owned())
        .collect();
    let agents = agent_list::read_all(&mut source)?;
    check_agent_ids(&layers, &agents)?;
    let (skills, label_skill) = skill::read_all(&mut source, &layers)?;
    warn_about_ineffective_settings(&mut source, &settings)?;

    let rules = Rules::new(settings, agents, skills, label_skill);
    if rules.agents.is_empty()
        && [Some(rules.settings.mode), rules.settings.gate.others].contains(&Some(Mode::Agents))
    {
        let file = rules
            .all_agents()
            .find_map(|agent| agent.file.as_deref())
            .unwrap_or(SETTINGS_FILE);
        return Err(FileError::new(
            file,
            "no agent is both enabled and allowed",
            "enable one, or set another `mode`",
        )
        .into());
    }
    Ok(Rules {
        warnings: source.warnings,
        files: source.files.into_iter().collect(),
        ..rules
    })
}

fn check_agent_ids(layers: &[Layer], agents: &[Agent]) -> Result<(), ConfigError> {
    for layer in layers {
        let is_known = |id: &str| {
            agents
                .iter()
                .any(|agent| agent.id == Agent::canonical_id(id))
        };
        if let Some(id) = layer
            .references
            .agents
            .iter()
            .find(|id| !is_known(&id.value))
        {
            let problem = format!("unknown agent `{}`", id.value);
            return Err(layer
                .file
                .error_at(
                    id.referenced.line(),
                    problem,
                    Agent::suggest(&id.value, agents),
                )
                .into());
        }
    }
    Ok(())
}

/// Warns about settings that are valid but probably do not have the intended effect.
fn warn_about_ineffective_settings(
    source: &mut Source<'_>,
    settings: &Settings,
) -> Result<(), ConfigError> {
    for name in MISNAMED {
        if !source.files.contains(name) && source.tree.entry(name)?.is_some() {
            source.warnings.push(format!(
                "`{name}` is not read: the settings file is `{SETTINGS_FILE}`"
            ));
        }
    }
    for pattern in settings.ignore.patterns() {
        if !pattern.contains('/') && !source.tree.list(pattern)?.is_empty() {
            source.warnings.push(format!(
                "the pattern `{pattern}` matches files, not the folder: write `{pattern}/`"
            ));
        }
    }
    if let Some(path) = &settings.conventions
        && source.track(path)?.is_none()
    {
        // Protect the path now, because a pull request that creates the file adds a rule.
        source.files.insert(path_syntax::from_root(path));
        source.warnings.push(format!(
            "`conventions` names `{path}`, which does not exist"
        ));
    }
    Ok(())
}
