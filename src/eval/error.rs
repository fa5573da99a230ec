//! The errors of `fs-review eval`.

use crate::{change::ChangeError, error::RunError, git::GitError};

#[derive(Debug, thiserror::Error)]
pub enum EvalError {
    #[error("case {case} is mislabelled: {problem}\nhelp: correct its line in the corpus")]
    Mislabelled { case: String, problem: String },
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Change(#[from] ChangeError),
    #[error(transparent)]
    Pipeline(#[from] RunError),
    #[error(
        "{file}, line {line}: {problem}\nhelp: correct that line or remove it; docs/reference/evaluation.md has the format"
    )]
    BadLine {
        file: String,
        line: usize,
        problem: String,
    },
    #[error("{0} has no cases\nhelp: make some with `fs-review eval mine --output FILE`")]
    NoCases(String),
    #[error("the corpus has no case `{0}`\nhelp: use a case's `id`")]
    UnknownCase(String),
    #[error(
        "case {case}: {problem}\nhelp: point to a full clone of its repository with `--repo {repo}=PATH`"
    )]
    CommitsNotFound {
        case: String,
        repo: String,
        problem: String,
    },
    #[error(
        "{file} is not a run that this version can read: {problem}\nhelp: use a file that `eval run` saved"
    )]
    BadRun { file: String, problem: String },
    #[error(
        "cannot resume the run in {file}: it used another {what}\nhelp: choose a new file with --save, or start again with --restart"
    )]
    DifferentSetup { file: String, what: &'static str },
    #[error(
        "cannot save the run in {file}: {source}\nhelp: give --save a file in a folder that you can write to"
    )]
    CannotSave {
        file: String,
        source: std::io::Error,
    },
    #[error(
        "the two runs have no finished case in common\nhelp: run both on the same cases of the same corpus"
    )]
    NoSharedCases,
    #[error(
        "no commit in this history is suitable for a corpus\nhelp: use a full clone; `git fetch --unshallow` makes one"
    )]
    NothingMined,
}
