//! Why a change cannot be loaded, and the limits on its size.

use crate::git::GitError;

pub const MAX_PATCH_BYTES: usize = 48 << 20;
pub(super) const MAX_PATCH_LINES: usize = 1_000_000;

#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    #[error(transparent)]
    Git(#[from] GitError),
    #[error("the patch is broken at line {line}: {problem}\nhelp: make it again with `git diff`")]
    BrokenPatch { line: usize, problem: &'static str },
    #[error(
        "this is not a patch: it has no `diff --git` or `---` and `+++` lines\nhelp: make one with `git diff --no-color`"
    )]
    NotAPatch,
    #[error("the patch is saved as UTF-16\nhelp: let git write it, with `git diff --output=FILE`")]
    Utf16,
    #[error(
        "the change is too large: its patch has more than {} MiB or {MAX_PATCH_LINES} lines\n\
         help: split it into smaller changes",
        MAX_PATCH_BYTES >> 20
    )]
    TooLarge,
}
