//! The child pipeline that `poll --emit-pipeline` writes: a job for each merge request that is due.

use std::{collections::BTreeMap, env};

use clap::parser::ValueSource;
use serde_json::{Map, Value, json};

use crate::redact;

/// GitLab.com's free tier allows 500 jobs in a pipeline. Any other merge requests wait for the next poll.
const MAX_JOBS: usize = 400;

pub struct ChildPipeline {
    pub image: String,
    pub tags: Vec<String>,
    pub settings: BTreeMap<String, String>,
    /// The status name. It separates the jobs of two polls with different settings.
    pub name: String,
}

impl ChildPipeline {
    /// Builds the pipeline. Each job gets only its merge request's number and checks again whether a review is due,
    /// because another job may have reviewed it in the meantime.
    pub fn with_jobs(&self, due: &[(String, u64)]) -> Value {
        let mut pipeline = Map::new();
        for (project, number) in due.iter().take(MAX_JOBS) {
            let mut job = self.job(&format!(
                "fs-review poll --project {project} --merge-request {number}"
            ));
            job["resource_group"] =
                format!("{}/{}/{number}", self.name, project.replace('+', "-")).into();
            pipeline.insert(format!("{} {project}!{number}", self.name), job);
        }
        if pipeline.is_empty() {
            // A pipeline without a job would fail the job that triggers it.
            pipeline.insert("nothing is due".into(), self.job("echo Nothing is due"));
        }
        pipeline.into()
    }

    fn job(&self, script: &str) -> Value {
        let literal = |(name, value): (&String, &String)| {
            (name.clone(), Value::from(value.replace('$', "$$")))
        };
        let mut variables: Map<String, Value> = self.settings.iter().map(literal).collect();
        variables.insert("GIT_STRATEGY".into(), "none".into());
        let mut job = json!({ "image": { "name": self.image, "entrypoint": [""] }, "variables": variables, "script": [script] });
        if !self.tags.is_empty() {
            job["tags"] = json!(self.tags);
        }
        job
    }
}

/// Returns this poll's options as variables for the child jobs, without the options in `except`.
///
/// The file is an artifact, so it must hold no secret. Keys have no flag, and values that may contain one are left out.
pub fn inherited_settings(
    poll: &clap::Command,
    except: &clap::Command,
) -> BTreeMap<String, String> {
    let mut settings = BTreeMap::new();
    let Ok(given) =
        super::ignoring_empty_variables(poll.clone()).try_get_matches_from(env::args_os().skip(1))
    else {
        return settings;
    };
    settings.extend(
        env::var("REVIEW_PROTECTED_PATHS")
            .map(|paths| ("REVIEW_PROTECTED_PATHS".to_owned(), paths)),
    );
    for option in poll.get_arguments().filter(|option| {
        except
            .get_arguments()
            .all(|own| own.get_id() != option.get_id())
    }) {
        let id = option.get_id().as_str();
        let name = option.get_env().and_then(|name| name.to_str());
        let name = name.or((id == "protected_paths").then_some("REVIEW_PROTECTED_PATHS"));
        let Some(name) =
            name.filter(|name| !name.starts_with("CI_") && !name.starts_with("GITHUB_"))
        else {
            continue;
        };
        if let Some(values) = given
            .get_raw(id)
            .filter(|_| given.value_source(id) != Some(ValueSource::DefaultValue))
        {
            settings.insert(
                name.to_owned(),
                values
                    .map(|value| value.to_string_lossy())
                    .collect::<Vec<_>>()
                    .join(","),
            );
        }
    }
    settings.retain(|name, value| {
        let may_hold_a_key =
            redact::mask(value) != *value || (value.contains("://") && value.contains(['@', '?']));
        if may_hold_a_key {
            tracing::warn!(
                "{name} may hold a secret, so the child jobs get it only if it is a CI/CD variable"
            );
        }
        !may_hold_a_key
    });
    settings
}
