//! Commits, trees, blobs and fetching, through the git command.
//!
//! Only plumbing with explicit flags is used, so that the user's git settings do not affect the results.

mod branches;
mod bulk;
mod cat_file;
mod checkout;
mod commits;
mod diff;
mod fetch;
mod merge_base;
mod objects;
mod oid;
mod pack;
mod process;
mod remote;
mod repo;
#[cfg(test)]
pub mod testing;
mod tree;
mod uncommitted;
mod version;

pub use branches::Branch;
pub use bulk::Listed;
pub use checkout::{HooksFolder, HooksOwner};
pub use commits::Version;
pub use oid::Oid;
pub use remote::{Network, Remote};
pub use repo::Repo;
pub use tree::Tree;
pub use uncommitted::{Direction, Untracked};
pub use version::version;

/// The first git with `merge-tree --write-tree`. `cat-file --batch-command` came with 2.36.
pub const OLDEST_VERSION: (u32, u32) = (2, 38);
/// Larger files are not read whole.
pub const MAX_FILE_BYTES: u64 = 4 << 20;
/// A changed file that is larger than `MAX_FILE_BYTES` still has its edits read, up to this size.
pub const MAX_COMPARED_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("cannot run git: {0}\nhelp: {help}", help = install_help())]
    NotRunnable(#[source] std::io::Error),
    #[error("git {major}.{minor} is too old\nhelp: {help}", help = install_help())]
    TooOld { major: u32, minor: u32 },
    #[error(
        "cannot write git's temporary files: {0}\nhelp: set TMPDIR to a folder with free space"
    )]
    Scratch(#[source] std::io::Error),
    #[error(
        "{0} is not in a git repository\nhelp: run this in a checkout, or name a change with `--patch` or `--pr`"
    )]
    NotARepository(String),
    #[error("unknown revision `{0}`\nhelp: check the spelling, or run `git fetch` to get it")]
    UnknownRevision(String),
    #[error("{0} and {1} share no history\nhelp: name a base that the change started from")]
    Unrelated(String, String),
    #[error(
        "cannot fetch from {url}: {reason}\nhelp: check the address, HTTPS_PROXY, FS_REVIEW_CA_FILE, and that the token may read the code"
    )]
    Fetch { url: String, reason: String },
    #[error("git object {0} is missing or damaged\nhelp: run `git fetch`, then `git fsck`")]
    BadObject(Oid),
    #[error("{0} is larger than {limit} MiB, so it is not read", limit = MAX_FILE_BYTES >> 20)]
    TooLarge(String),
    #[error("`git {command}` failed: {reason}")]
    Failed { command: String, reason: String },
}

fn install_help() -> String {
    let (major, minor) = OLDEST_VERSION;
    format!("install git {major}.{minor} or newer and put it on PATH")
}
