//! The errors of loading a change, and the limits on its size.

use crate::git::GitError;

pub const MAX_PATCH_BYTES: usize = 48 << 20;
pub(super) const MAX_PATCH_LINES: usize = 1_000_000;

#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    #[error(transparent)]
    Git(#[from] GitError),
    #[error("the patch is broken at line {line}: {problem}\nhelp: create it again with `git diff`")]
    BrokenPatch { line: usize, problem: &'static str },
    #[error(
        "this is not a patch in a supported format: {0}\nhelp: create one with `git diff --output=FILE`"
    )]
    NotAPatch(&'static str),
    #[error(
        "the patch is in a mail that is encoded as {0}\nhelp: apply it to a branch with `git am`, and review that branch"
    )]
    EncodedMail(&'static str),
    #[error(
        "the patches do not follow one another: two of them disagree about the content of {0}\n\
         help: give them in order, or make one patch with `git diff BASE...HEAD`"
    )]
    NotASeries(String),
    #[error(
        "the change is too large: its patch has more than {} MiB or {MAX_PATCH_LINES} lines\n\
         help: split it into smaller changes",
        MAX_PATCH_BYTES >> 20
    )]
    TooLarge,
}
