//! Errors from loading settings, agents and skills.

use std::fmt;

use crate::{git::GitError, redact::mask};

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(transparent)]
    Git(#[from] GitError),
    #[error("{0}")]
    Invalid(Box<FileError>),
    #[error(
        "cannot fetch {url}: {reason}\nhelp: check the address, and that it can be read without signing in"
    )]
    Fetch { url: String, reason: String },
    #[error("reading the settings was interrupted: {0}\nhelp: run it again")]
    Interrupted(#[from] tokio::task::JoinError),
}

/// An error in a rule file, and how to fix it.
#[derive(Debug, Default, PartialEq)]
pub struct FileError {
    pub file: String,
    pub line: Option<u32>,
    /// The text of the line, with secrets masked. Omitted if the line may set an API key.
    pub quote: Option<String>,
    pub problem: String,
    pub help: String,
}

impl FileError {
    pub fn new(
        file: impl fmt::Display,
        problem: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        let problem = mask(&problem.into()).into_owned();
        Self {
            file: file.to_string(),
            problem,
            help: help.into(),
            ..Self::default()
        }
    }

    /// Returns the location and the problem, without the help.
    pub fn cause(&self) -> String {
        let Self { file, problem, .. } = self;
        match (self.line, &self.quote) {
            (Some(line), Some(quote)) => {
                format!("{file}:{line}: {problem:.400}\n{line:>4} | {quote:.200}")
            }
            (Some(line), None) => format!("{file}:{line}: {problem:.400}"),
            (None, _) => format!("{file}: {problem:.400}"),
        }
    }
}

impl From<FileError> for ConfigError {
    fn from(error: FileError) -> Self {
        Self::Invalid(Box::new(error))
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}\nhelp: {}", self.cause(), self.help)
    }
}
