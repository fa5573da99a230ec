//! Finds the commits of a case in a local clone.

use std::path::PathBuf;

use super::{EvalError, corpus::Case};
use crate::git::{GitError, Oid, Repo, Tree};

/// A case whose commits were found in a local clone.
pub struct Located {
    pub(super) case: Case,
    pub(super) folder: PathBuf,
    /// The merge base. The case's own `base` may be newer, and would then bring in later rules and guidance.
    pub(super) start: Oid,
}

impl Located {
    /// Finds the case's commits in `folder`, and checks its labels against them.
    pub fn find(case: &Case, folder: PathBuf) -> Result<Self, EvalError> {
        let look = || -> Result<(Oid, Tree), GitError> {
            if !folder.is_dir() {
                return Err(GitError::NotARepository(folder.display().to_string()));
            }
            let repo = Repo::open(&folder)?;
            let base = repo.resolve(case.base.as_str())?;
            let head = repo.resolve(case.head.as_str())?;
            let merge_bases = repo.merge_bases(&repo.remote(), &base, &head)?;
            let start = merge_bases.into_iter().next().unwrap_or(base);
            Ok((start, repo.tree(&head)))
        };
        let (start, head) = look().map_err(|error| EvalError::CommitsNotFound {
            case: case.id.clone(),
            repo: case.repo.clone(),
            problem: error
                .to_string()
                .lines()
                .next()
                .unwrap_or_default()
                .to_owned(),
        })?;
        match mislabelling(case, &start, &head) {
            Some(problem) => Err(EvalError::Mislabelled {
                case: case.id.clone(),
                problem,
            }),
            None => Ok(Self {
                case: case.clone(),
                folder,
                start,
            }),
        }
    }
}

/// Describes a label that no review could match. It would otherwise be counted as a missed bug.
fn mislabelling(case: &Case, start: &Oid, head: &Tree) -> Option<String> {
    if start == head.id() {
        return Some("its `head` adds nothing to its `base`".to_owned());
    }
    case.bugs.iter().find_map(|bug| match head.text(&bug.file) {
        Ok(None) => Some(format!("its `head` has no file `{}`", bug.file)),
        Ok(Some(text)) if text.lines().count() < bug.lines.0 as usize => Some(format!(
            "`{}` has no line {} in its `head`",
            bug.file, bug.lines.0
        )),
        _ => None,
    })
}
