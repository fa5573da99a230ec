use crate::{change::ChangeError, error::RunError, git::GitError};

#[derive(Debug, thiserror::Error)]
pub enum EvalError {
    #[error("the case {case} cannot be right: {problem}\nhelp: correct its line in the corpus")]
    Mislabelled { case: String, problem: String },
    #[error(transparent)]
    Git(#[from] GitError),
    #[error(transparent)]
    Change(#[from] ChangeError),
    #[error(transparent)]
    Pipeline(#[from] RunError),
    #[error(
        "{file}, line {line}: {problem}\nhelp: correct that line or remove it; docs/measuring.md has the format"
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
        "case {case}: {problem}\nhelp: name a full clone of its repository with `--repo {repo}=PATH`"
    )]
    NotHere {
        case: String,
        repo: String,
        problem: String,
    },
    #[error(
        "{file} is not a run that this version can read: {problem}\nhelp: name a file that `eval run` saved"
    )]
    BadRun { file: String, problem: String },
    #[error(
        "{file} holds a run with another {what}\nhelp: name a new file with --save, or replace it with --restart"
    )]
    OtherSetup { file: String, what: &'static str },
    #[error(
        "cannot save the run in {file}: {source}\nhelp: name a file in a folder that you may write to"
    )]
    Unsaved {
        file: String,
        source: std::io::Error,
    },
    #[error(
        "the two runs have no finished case in common\nhelp: run both on the same cases of the same corpus"
    )]
    NothingShared,
    #[error(
        "no change in this history fits a corpus\nhelp: mine a full clone; `git fetch --unshallow` makes one"
    )]
    NothingMined,
}
