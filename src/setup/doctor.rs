//! Checks everything that a review needs. It continues after a failure, so that one run reports every problem.

use std::{path::Path, sync::Arc};

use futures::future::join_all;
use itertools::Itertools;

use super::{
    ci_files::CiFiles,
    diagnosis::{Diagnosis, Health},
    merge_rules::{self, Setup},
};
use crate::{
    config::{self, Rules, SETTINGS_FILE, Settings},
    error::{Result, blocking},
    forge::Forge,
    git::{self, Repo, Tree},
    model::{ModelError, Models},
    record::Mode,
    review::answer_shapes,
    target::Operator,
};

/// The result of connecting to the forge.
pub enum Connection {
    To(Arc<dyn Forge>),
    /// No connection was attempted, for this reason. A local review needs none.
    Skipped(&'static str),
    Failed(String),
}

/// Runs every check, and returns the lines of the report.
pub async fn examine(folder: &Path, operator: &Operator, connection: Connection) -> Vec<Diagnosis> {
    let version = git::version().map(|(major, minor)| format!("version {major}.{minor}"));
    let has_git = version.is_ok();
    let mut diagnoses = vec![Diagnosis::of("git", version)];
    let forge = match &connection {
        Connection::To(forge) => Some(&**forge),
        Connection::Skipped(why) => {
            diagnoses.push(Diagnosis::new("token", Health::Skipped, why));
            None
        }
        Connection::Failed(why) => {
            diagnoses.push(Diagnosis::new("token", Health::Failed, why));
            None
        }
    };
    let default_branch = match forge {
        Some(forge) => check_forge(forge, &mut diagnoses).await,
        None => None,
    };
    // A token that cannot fetch the code was reported already.
    let forge = forge.filter(|_| default_branch.is_some());
    let (tree, source) = choose_tree(folder, default_branch)
        .await
        .unwrap_or_else(|error| {
            diagnoses.extend(has_git.then(|| Diagnosis::new("settings", Health::Failed, error)));
            (None, "a working tree that cannot be read")
        });
    let rules = match read_rules(tree.as_ref(), operator).await {
        Ok(rules) => {
            diagnoses.push(Diagnosis::new(
                "settings",
                Health::Ok,
                describe(&rules, source),
            ));
            diagnoses.extend(
                rules
                    .warnings
                    .iter()
                    .map(|warning| Diagnosis::new("settings", Health::Warning, warning)),
            );
            rules
        }
        Err(error) => {
            diagnoses.push(Diagnosis::new("settings", Health::Failed, error));
            Rules::default()
        }
    };
    diagnoses.extend(check_ci(tree, forge, &rules.settings).await);
    diagnoses.extend(
        operator
            .trackers
            .as_ref()
            .err()
            .map(|error| Diagnosis::new("trackers", Health::Failed, error)),
    );
    diagnoses.extend(check_models(operator, &rules).await);
    diagnoses
}

/// Checks the CI files, and whether the forge's settings make the review required.
async fn check_ci(
    tree: Option<Tree>,
    forge: Option<&dyn Forge>,
    settings: &Settings,
) -> Vec<Diagnosis> {
    let files = blocking(move || Ok(tree.as_ref().map(CiFiles::read).transpose()?)).await;
    let files = match files {
        Ok(files) => files.unwrap_or_default(),
        Err(error) => return vec![Diagnosis::new("ci", Health::Failed, error)],
    };
    let setup = Setup {
        advisory: settings.advisory || files.is_advisory(),
        approve: settings.approve,
        has_hold_job: files.has_hold_job,
        reviewer: files.reviewer.as_deref(),
    };
    let mut diagnoses = files.mistakes;
    if let Some(forge) = forge {
        match forge.merge_rules().await {
            Ok(rules) => diagnoses.extend(merge_rules::diagnose(&rules, setup)),
            Err(error) => {
                let text = format!("the token cannot see whether the review is required: {error}");
                diagnoses.push(Diagnosis::new("merge", Health::Note, text));
            }
        }
    }
    diagnoses
}

/// Checks the token's permissions. Returns the default branch, if the token can fetch it.
async fn check_forge(forge: &dyn Forge, diagnoses: &mut Vec<Diagnosis>) -> Option<Tree> {
    match forge.try_access().await {
        Ok(tried) => diagnoses.extend(tried.into_iter().map(|access| match access.outcome {
            Err(error) if access.is_optional => Diagnosis::new("token", Health::Warning, error),
            outcome => Diagnosis::of("token", outcome.map(|()| access.what)),
        })),
        Err(error) => {
            diagnoses.push(Diagnosis::new("token", Health::Failed, error));
            return None;
        }
    }
    let remote = forge.remote();
    let fetched = blocking(move || {
        let repo = Repo::temporary(None)?;
        Ok(repo.tree(&repo.fetch_tip(&remote, "HEAD")?))
    })
    .await;
    diagnoses.push(Diagnosis::of(
        "token",
        fetched
            .as_ref()
            .map(|_| format!("can fetch the code of {}", forge.project())),
    ));
    fetched.ok()
}

/// Returns the tree to read the settings from, and its name. It prefers the working tree, so that an edit can be checked
/// before it is committed.
async fn choose_tree(
    folder: &Path,
    default_branch: Option<Tree>,
) -> Result<(Option<Tree>, &'static str)> {
    let folder = folder.to_owned();
    let working_tree = blocking(move || {
        let repo = Repo::open(&folder)
            .ok()
            .filter(|repo| repo.work_tree().is_some());
        Ok(repo
            .map(|repo| repo.working_tree().map(|id| repo.tree(&id)))
            .transpose()?)
    });
    Ok(match (working_tree.await?, default_branch) {
        (Some(tree), _) => (Some(tree), "the working tree"),
        (None, Some(tree)) => (Some(tree), "the default branch"),
        (None, None) => (None, "a folder outside any repository"),
    })
}

async fn read_rules(tree: Option<&Tree>, operator: &Operator) -> Result<Rules> {
    let overrides = operator.overrides.clone()?;
    Ok(config::load(tree, &overrides, Some(&operator.http()?)).await?)
}

fn describe(rules: &Rules, source: &str) -> String {
    let has_file = rules.files.iter().any(|file| file == SETTINGS_FILE);
    let file = if has_file {
        format!("with {SETTINGS_FILE} from {source}")
    } else {
        format!("with default settings (no {SETTINGS_FILE} was read from {source})")
    };
    let advisory = if rules.settings.advisory {
        ", advisory"
    } else {
        ""
    };
    format!("mode `{}`{advisory}, {file}", rules.settings.mode)
}

async fn check_models(operator: &Operator, rules: &Rules) -> Vec<Diagnosis> {
    let settings = &rules.settings;
    let models = match operator.models() {
        _ if settings.mode == Mode::Checks => {
            return vec![Diagnosis::new(
                "model",
                Health::Skipped,
                "mode `checks` needs no model",
            )];
        }
        Ok(Some(models)) => models,
        Ok(None) => {
            let help = "set FS_REVIEW_MODEL to PROVIDER/NAME and FS_REVIEW_API_KEY to its key, or use `mode: checks`";
            return vec![Diagnosis::new(
                "model",
                Health::Failed,
                format!("no model is set\nhelp: {help}"),
            )];
        }
        Err(error) => return vec![Diagnosis::new("model", Health::Failed, error)],
    };
    let of_agents = rules.agents.iter().map(|agent| &agent.model);
    let fallback = models.fallback_name();
    let requested = [
        &None,
        &fallback,
        &settings.triage.model,
        &settings.verification.model,
    ]
    .into_iter()
    .chain(of_agents);
    let distinct = requested
        .map(Option::as_deref)
        .unique_by(|model| models.model_name(*model));
    let mut diagnoses = join_all(distinct.map(|model| check_model(&models, model))).await;
    diagnoses.extend(
        models
            .notes()
            .into_iter()
            .map(|note| Diagnosis::new("model", Health::Warning, note)),
    );
    diagnoses
}

/// Tries each schema that a review sends, then a tool call. Returns whether the tool was called.
async fn probe(models: &Models, model: Option<&str>) -> std::result::Result<bool, ModelError> {
    for (stage, shape) in answer_shapes()? {
        models.probe_schema(model, stage, shape).await?;
    }
    models.probe(model).await
}

async fn check_model(models: &Models, model: Option<&str>) -> Diagnosis {
    let name = models.model_name(model);
    match probe(models, model).await {
        Ok(true) => Diagnosis::new(
            "model",
            Health::Ok,
            format!("{name} called a tool and gave a structured answer"),
        ),
        Ok(false) => {
            let help = "choose a model that calls tools, enable tool calls on its server, and keep FS_REVIEW_TOOL_TURNS above 0";
            let text = format!(
                "{name} answered without calling the tool, so agents could not read or search other files\nhelp: {help}"
            );
            Diagnosis::new("model", Health::Warning, text)
        }
        Err(error) => Diagnosis::new("model", Health::Failed, error),
    }
}
