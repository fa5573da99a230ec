//! The files that `init` writes. They are the examples, with the user's values in place of the placeholders.

use std::{
    fs::{self, OpenOptions},
    io::{self, ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use chrono::{DateTime, SecondsFormat, Utc};

use crate::{config::SETTINGS_FILE, forge::address::Kind};

pub const EXAMPLE_ACTION: &str = "OWNER/fs-review@main";
pub const EXAMPLE_IMAGE: &str = "$FS_REVIEW_IMAGE";
pub const EXAMPLE_MODEL: &str = "anthropic/claude-sonnet-5";
const EXAMPLE_START: &str = "2027-01-01T00:00:00Z";
const EXAMPLE_PROGRAM: &str = "/usr/local/bin/fs-review";

const WORKFLOW_FILE: &str = ".github/workflows/fs-review.yml";
const PIPELINE_FILE: &str = ".gitlab-ci.yml";
const COMPONENT_FILE: &str = ".fs-review/gitlab-ci.yml";

#[derive(Debug, thiserror::Error)]
#[error("cannot write {path}: {source}\nhelp: run this in a repository that you may write to")]
pub struct Unwritable {
    path: PathBuf,
    source: io::Error,
}

pub struct Choices<'a> {
    pub action: &'a str,
    pub image: &'a str,
    pub model: &'a str,
    pub now: DateTime<Utc>,
}

pub struct NewFile {
    /// From the repository's root, unless it is absolute.
    pub path: PathBuf,
    text: String,
    executable: bool,
    /// What to add by hand to a file of this name that does not mention fs-review.
    addition: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Written {
    Created,
    Kept,
    /// Kept, and it needs this text.
    Lacks(String),
}

pub fn guess_forge(root: &Path, origin: Option<&str>) -> Kind {
    let host = origin.and_then(|url| url.rsplit("://").next()?.split('/').next()).unwrap_or_default().to_lowercase();
    let has_pipeline = root.join(PIPELINE_FILE).exists() && !host.contains("github");
    if host.contains("gitlab") || has_pipeline { Kind::GitLab } else { Kind::GitHub }
}

pub fn ci_files(forge: Kind, choices: &Choices) -> Vec<NewFile> {
    let filled = |example: &str| {
        (example.replace(EXAMPLE_ACTION, choices.action).replace(EXAMPLE_IMAGE, choices.image))
            .replace(EXAMPLE_MODEL, choices.model)
            .replace(EXAMPLE_START, &choices.now.to_rfc3339_opts(SecondsFormat::Secs, true))
    };
    let settings = NewFile::of(SETTINGS_FILE, include_str!("../../examples/fs-review.yaml").into());
    match forge {
        Kind::GitHub => {
            vec![NewFile::of(WORKFLOW_FILE, filled(include_str!("../../examples/github/fs-review.yml"))), settings]
        }
        Kind::GitLab => {
            let pipeline = filled(include_str!("../../examples/gitlab/schedule.yml"));
            let component = NewFile::of(COMPONENT_FILE, include_str!("../../gitlab-ci-component.yml").into());
            vec![
                component,
                settings,
                NewFile { addition: Some(pipeline.clone()), ..NewFile::of(PIPELINE_FILE, pipeline) },
            ]
        }
    }
}

pub fn hook(hooks_folder: &Path, program: &Path) -> NewFile {
    let in_single_quotes = program.display().to_string().replace('\'', r"'\''");
    NewFile {
        path: hooks_folder.join("pre-commit"),
        text: include_str!("../../examples/hooks/pre-commit").replace(EXAMPLE_PROGRAM, &in_single_quotes),
        executable: true,
        addition: Some("fs-review local </dev/null || [ $? -ne 1 ] || exit 1\n".into()),
    }
}

pub fn next_steps(forge: Kind, choices: &Choices) -> Vec<String> {
    let placeholder = match forge {
        Kind::GitHub => (choices.action == EXAMPLE_ACTION)
            .then(|| format!("In {WORKFLOW_FILE}, replace {EXAMPLE_ACTION} with the repository that hosts fs-review.")),
        Kind::GitLab => (choices.image == EXAMPLE_IMAGE)
            .then(|| "Set the CI/CD variable FS_REVIEW_IMAGE to an image built from fs-review's Dockerfile.".into()),
    };
    let steps: &[&str] = match forge {
        Kind::GitHub => &[
            "Store the model's key as the Actions secret FS_REVIEW_API_KEY.",
            "Merge these files into the default branch, and open a pull request.",
        ],
        Kind::GitLab => &[
            "Store an access token with the `api` scope as GITLAB_TOKEN, and the model's key as FS_REVIEW_API_KEY, in \
             masked and protected CI/CD variables.",
            "Merge these files into the default branch, and add a pipeline schedule for it.",
        ],
    };
    placeholder.into_iter().chain(steps.iter().map(|step| step.to_string())).collect()
}

impl NewFile {
    fn of(path: &str, text: String) -> Self {
        Self { path: path.into(), text, executable: false, addition: None }
    }

    /// Whatever has this name already stays as it is, a link that leads nowhere too.
    pub fn write(&self, root: &Path) -> Result<Written, Unwritable> {
        let path = root.join(&self.path);
        let unwritable = |source| Unwritable { path: path.clone(), source };
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(unwritable)?;
        let mode = if self.executable { 0o777 } else { 0o666 };
        match OpenOptions::new().write(true).create_new(true).mode(mode).open(&path) {
            Ok(mut file) => file.write_all(self.text.as_bytes()).map(|()| Written::Created).map_err(unwritable),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let has_it = fs::read(&path).is_ok_and(|old| String::from_utf8_lossy(&old).contains("fs-review"));
                Ok(self.addition.clone().filter(|_| !has_it).map_or(Written::Kept, Written::Lacks))
            }
            Err(error) => Err(unwritable(error)),
        }
    }
}
