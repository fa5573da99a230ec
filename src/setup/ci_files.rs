//! Finds mistakes in the repository's CI files, for `doctor`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{
    diagnosis::{Diagnosis, Health},
    init::{COMPONENT_FILE, PLACEHOLDER_OWNER, release_tag},
    layout::{PIPELINE_FILE, WORKFLOW_FOLDERS},
};
use crate::{
    forge::{STATUS_NAME, ci_config, hold_job_name},
    git::{GitError, Tree},
    text::pattern,
};

/// The default of the component's input `reviewer`.
const DEFAULT_REVIEWER: &str = "project_*_bot*|group_*_bot*|service_account_*";
const TOPIC: &str = "ci";

/// What was found in the CI files.
#[derive(Default)]
pub struct CiFiles {
    pub mistakes: Vec<Diagnosis>,
    /// For each step or component that reviews, whether it is advisory.
    advisory: Vec<bool>,
    pub has_hold_job: bool,
    /// The shell pattern of the logins that the component's hold job accepts.
    pub reviewer: Option<String>,
}

impl CiFiles {
    pub fn read(tree: &Tree) -> Result<Self, GitError> {
        let mut found = Self::default();
        for folder in WORKFLOW_FOLDERS {
            for name in tree.list(folder)?.keys() {
                let path = format!("{folder}/{name}");
                if name.ends_with(".yml") || name.ends_with(".yaml") {
                    found.add_workflow(&path, &tree.text(&path)?.unwrap_or_default());
                }
            }
        }
        if let Some(text) = tree.text(PIPELINE_FILE)? {
            found.add_pipeline(&text, &tree.text(COMPONENT_FILE)?.unwrap_or_default());
        }
        Ok(found)
    }

    pub fn is_advisory(&self) -> bool {
        !self.advisory.is_empty() && !self.advisory.contains(&false)
    }

    fn add(&mut self, health: Health, text: String) {
        if self.mistakes.iter().all(|known| known.text != text) {
            self.mistakes.push(Diagnosis::new(TOPIC, health, text));
        }
    }

    fn add_workflow(&mut self, path: &str, text: &str) {
        let workflow = parse(text);
        for (id, job) in workflow["jobs"].as_object().into_iter().flatten() {
            if job["name"].as_str().unwrap_or(id) == STATUS_NAME {
                let text = format!(
                    "{path} has a job named `{STATUS_NAME}`, which can be mistaken for the required status\nhelp: rename the job"
                );
                self.add(Health::Warning, text);
            }
            for step in job["steps"].as_array().into_iter().flatten() {
                if let Some(action) = step["uses"].as_str().filter(|it| is_ours(it)) {
                    self.check_reference(path, action);
                    self.advisory.push(is_true(&step["with"]["advisory"]));
                } else if step["run"]
                    .as_str()
                    .is_some_and(|it| it.contains("fs-review run"))
                {
                    self.advisory
                        .push(is_true(&step["env"]["FS_REVIEW_ADVISORY"]));
                }
            }
        }
    }

    fn add_pipeline(&mut self, text: &str, component_copy: &str) {
        let pipeline = parse(text);
        let defines_job = |text: &str, name: &str| {
            let key = format!("{name}:");
            text.lines().any(|line| line.starts_with(&key))
        };
        self.has_hold_job = defines_job(text, &hold_job_name(STATUS_NAME));
        if defines_job(text, STATUS_NAME) {
            self.add(Health::Failed, same_name(PIPELINE_FILE, "rename the job"));
        }
        for include in ci_config::includes(pipeline.get("include")) {
            let component = include["component"].as_str().filter(|it| is_ours(it));
            let is_copy = include["local"]
                .as_str()
                .map(|it| it.trim_start_matches('/'))
                == Some(COMPONENT_FILE);
            match component {
                Some(component) => self.check_reference(PIPELINE_FILE, component),
                None if is_copy => {}
                None => continue,
            }
            let inputs = &include["inputs"];
            let is_advisory = is_true(&inputs["advisory"]);
            let is_required = is_true(&inputs["required"]) && !is_advisory;
            self.has_hold_job |= is_required;
            self.advisory.push(is_advisory);
            if is_required {
                let reviewer = inputs["reviewer"].as_str().unwrap_or(DEFAULT_REVIEWER);
                self.reviewer = Some(reviewer.to_owned());
            }
            if let Some(image) = inputs["image"].as_str().filter(|it| has_placeholder(it)) {
                self.add(Health::Failed, placeholder(PIPELINE_FILE, image));
            }
            if is_copy && is_required && defines_job(component_copy, STATUS_NAME) {
                let help = "delete this copy of the component, and run `fs-review init --forge gitlab` for a new one";
                self.add(Health::Failed, same_name(COMPONENT_FILE, help));
            }
            let runs_in = inputs["runs-in"].as_str().unwrap_or("schedule");
            if matches!(runs_in, "schedule" | "child-pipeline") && ci_config::has_own_jobs(text) {
                let text = format!(
                    "{PIPELINE_FILE} polls beside the project's own jobs, so each schedule or webhook starts those jobs too\n\
                     help: poll from a separate project; `fs-review init --forge gitlab` prints the steps"
                );
                self.add(Health::Warning, text);
            }
        }
    }

    /// Checks `OWNER/NAME@REF`. The name of a ref does not say whether it is a tag, so only its form is checked.
    fn check_reference(&mut self, path: &str, reference: &str) {
        static PINNED: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"@(v?\d+(\.\d+)*([-+][\w.-]+)?|[0-9a-f]{40})$"));
        if has_placeholder(reference) {
            self.add(Health::Failed, placeholder(path, reference));
        } else if !PINNED.is_match(reference) {
            let text = format!(
                "{path} uses `{reference}`, which looks like a branch. Only a release has a prebuilt image, so \
                 the Action compiles in every job\nhelp: use a release's tag, such as {}",
                release_tag()
            );
            self.add(Health::Warning, text);
        }
    }
}

fn has_placeholder(name: &str) -> bool {
    name.split('/').any(|part| part == PLACEHOLDER_OWNER)
}

fn placeholder(path: &str, name: &str) -> String {
    format!(
        "{path} still has the placeholder `{name}`\nhelp: replace {PLACEHOLDER_OWNER} with the owner of your copy of fs-review"
    )
}

/// Returns the message for a GitLab job that has the same name as our status.
pub fn same_name(place: &str, help: &str) -> String {
    format!(
        "{place} has a job named `{STATUS_NAME}`, so GitLab refuses the status of that name\nhelp: {help}"
    )
}

/// Parses the last YAML document, which follows any header. Returns null for invalid YAML, which the forge reports itself.
fn parse(text: &str) -> Value {
    let documents: Vec<Value> = serde_saphyr::from_multiple(text).unwrap_or_default();
    documents.into_iter().next_back().unwrap_or_default()
}

fn is_ours(reference: &str) -> bool {
    reference.contains("fs-review") && reference.contains('@') && !reference.contains("://")
}

fn is_true(value: &Value) -> bool {
    *value == true || *value == "true"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_reviewer_is_the_components() {
        let component = include_str!("../../gitlab-ci-component.yml");
        assert!(component.contains(&format!("default: {DEFAULT_REVIEWER}\n")));
    }
}
