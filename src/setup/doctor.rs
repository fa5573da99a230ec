//! Tries each thing that a review needs, and goes on after a failure so that one run names them all.

use std::{fmt::Display, path::Path, sync::Arc};

use futures::future::join_all;
use itertools::Itertools;

use crate::{
    config::{self, Rules, SETTINGS_FILE},
    error::{Result, blocking},
    forge::{Dialect, Forge},
    git::{self, Repo, Tree},
    model::Models,
    record::Mode,
    target::Operator,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Health {
    Ok,
    Skipped,
    /// Advice on something that `doctor` does not check.
    Note,
    Warning,
    Failed,
}

pub struct Diagnosis {
    pub topic: &'static str,
    pub health: Health,
    pub text: String,
}

pub enum Connection {
    To(Arc<dyn Forge>),
    /// Why no forge is tried. A local review needs none.
    Unwanted(&'static str),
    Broken(String),
}

pub async fn examine(folder: &Path, operator: &Operator, connection: Connection) -> Vec<Diagnosis> {
    let mut found = vec![git_version()];
    let mut dialect = None;
    let default_branch = match connection {
        Connection::To(forge) => {
            dialect = Some(forge.dialect());
            try_forge(&*forge, &mut found).await
        }
        Connection::Unwanted(why) => {
            found.push(Diagnosis::new("token", Health::Skipped, why));
            None
        }
        Connection::Broken(why) => {
            found.push(Diagnosis::new("token", Health::Failed, why));
            None
        }
    };
    let rules = match read_rules(folder, default_branch, operator).await {
        Ok((rules, source)) => {
            found.push(Diagnosis::new(
                "settings",
                Health::Ok,
                describe(&rules, source),
            ));
            found.extend(
                rules
                    .warnings
                    .iter()
                    .map(|warning| Diagnosis::new("settings", Health::Warning, warning)),
            );
            rules
        }
        Err(error) => {
            found.push(Diagnosis::new("settings", Health::Failed, error));
            Rules::default()
        }
    };
    if !rules.settings.advisory {
        found.extend(dialect.map(stale_approvals));
    }
    found.extend(
        operator
            .trackers
            .as_ref()
            .err()
            .map(|error| Diagnosis::new("trackers", Health::Failed, error)),
    );
    found.extend(try_models(operator, &rules).await);
    found
}

/// Names the setting that removes an approval when no job of ours can. A review's token may not be able to read it.
fn stale_approvals(dialect: Dialect) -> Diagnosis {
    let text = format!(
        "a push with `[skip ci]` or from a fork may start no job that can withdraw a stale approval\n\
         help: check that this is on: {}",
        dialect.stale_approvals_setting
    );
    Diagnosis::new("approvals", Health::Note, text)
}

fn git_version() -> Diagnosis {
    let (major, minor) = git::OLDEST_VERSION;
    match git::version() {
        Ok(found) if found >= git::OLDEST_VERSION => {
            Diagnosis::new("git", Health::Ok, format!("{}.{}", found.0, found.1))
        }
        Ok(found) => {
            let text = format!(
                "{}.{} is too old\nhelp: install git {major}.{minor} or newer",
                found.0, found.1
            );
            Diagnosis::new("git", Health::Failed, text)
        }
        Err(error) => Diagnosis::new("git", Health::Failed, error),
    }
}

/// Gives the default branch, if the token can fetch it.
async fn try_forge(forge: &dyn Forge, found: &mut Vec<Diagnosis>) -> Option<Tree> {
    match forge.try_access().await {
        Ok(tried) => found.extend(
            tried
                .into_iter()
                .map(|access| Diagnosis::of("token", access.outcome.map(|()| access.what))),
        ),
        Err(error) => {
            found.push(Diagnosis::new("token", Health::Failed, error));
            return None;
        }
    }
    let remote = forge.remote();
    let fetched = blocking(move || {
        let repo = Repo::temporary(None)?;
        Ok(repo.tree(&repo.fetch_tip(&remote, "HEAD")?))
    })
    .await;
    found.push(Diagnosis::of(
        "token",
        fetched
            .as_ref()
            .map(|_| format!("fetches the code of {}", forge.project())),
    ));
    fetched.ok()
}

/// From the working tree where there is one, so that an edit can be tried before it is committed.
async fn read_rules(
    folder: &Path,
    default_branch: Option<Tree>,
    operator: &Operator,
) -> Result<(Rules, &'static str)> {
    let folder = folder.to_owned();
    let working_tree = blocking(move || {
        let repo = Repo::open(&folder)
            .ok()
            .filter(|repo| repo.work_tree().is_some());
        Ok(repo
            .map(|repo| repo.working_tree().map(|id| repo.tree(&id)))
            .transpose()?)
    });
    let (tree, source) = match (working_tree.await?, default_branch) {
        (Some(tree), _) => (Some(tree), "the working tree"),
        (None, Some(tree)) => (Some(tree), "the default branch"),
        (None, None) => (None, "a folder outside any repository"),
    };
    Ok((
        config::load(
            tree.as_ref(),
            &operator.overrides.clone()?,
            Some(&operator.http()?),
        )
        .await?,
        source,
    ))
}

fn describe(rules: &Rules, source: &str) -> String {
    let has_file = rules.files.iter().any(|file| file == SETTINGS_FILE);
    let file = if has_file {
        SETTINGS_FILE
    } else {
        "the defaults"
    };
    let advisory = if rules.settings.advisory {
        ", advisory"
    } else {
        ""
    };
    format!(
        "mode {}{advisory} ({file}, for {source})",
        rules.settings.mode
    )
}

async fn try_models(operator: &Operator, rules: &Rules) -> Vec<Diagnosis> {
    let settings = &rules.settings;
    let models = match operator.models() {
        _ if settings.mode == Mode::Checks => {
            return vec![Diagnosis::new(
                "model",
                Health::Skipped,
                "mode checks needs none",
            )];
        }
        Ok(Some(models)) => models,
        Ok(None) => {
            let help = "set FS_REVIEW_MODEL to PROVIDER/NAME and FS_REVIEW_API_KEY to its key, or use `mode: checks`";
            return vec![Diagnosis::new(
                "model",
                Health::Failed,
                format!("none is named\nhelp: {help}"),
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
    let mut found = join_all(distinct.map(|model| try_model(&models, model))).await;
    found.extend(
        models
            .notes()
            .into_iter()
            .map(|note| Diagnosis::new("model", Health::Warning, note)),
    );
    found
}

async fn try_model(models: &Models, model: Option<&str>) -> Diagnosis {
    let name = models.model_name(model);
    match models.probe(model).await {
        Ok(true) => Diagnosis::new(
            "model",
            Health::Ok,
            format!("{name} called a tool and gave a structured answer"),
        ),
        Ok(false) => {
            let help = "choose a model that calls tools, turn tool calls on in its server, and keep FS_REVIEW_TOOL_TURNS above 0";
            let text = format!(
                "{name} answered without calling the tool, so agents could look nothing up\nhelp: {help}"
            );
            Diagnosis::new("model", Health::Warning, text)
        }
        Err(error) => Diagnosis::new("model", Health::Failed, error),
    }
}

impl Diagnosis {
    fn new(topic: &'static str, health: Health, text: impl Display) -> Self {
        Self {
            topic,
            health,
            text: text.to_string(),
        }
    }

    fn of(topic: &'static str, outcome: std::result::Result<impl Display, impl Display>) -> Self {
        outcome.map_or_else(
            |error| Self::new(topic, Health::Failed, error),
            |text| Self::new(topic, Health::Ok, text),
        )
    }
}
