//! Finds or creates a repository, and builds the git commands that run in it.

use std::{
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex},
};

use super::{
    GitError, Network, Oid,
    cat_file::CatFile,
    process::{stdout_of, subcommand},
    version::too_old,
};
use crate::scratch::Scratch;

const SETTINGS: [&str; 6] = [
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "gc.auto=0",
    "maintenance.auto=false",
    // Git would otherwise map gigabytes of packs, which fails under a memory cap.
    "core.packedGitWindowSize=32m",
    "core.packedGitLimit=128m",
];
const TEMPORARY_FOLDER: &str = "repo.git";
/// Variables that would redirect git or change its output. They are removed from its environment.
const IGNORED_VARIABLES: [&str; 5] = [
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_DIFF_OPTS",
];

/// A git repository. Copies of this value share one `git cat-file` process.
#[derive(Clone)]
pub struct Repo(pub(super) Arc<Inner>);

pub(super) struct Inner {
    pub layout: Layout,
    /// A temporary folder for what we write, so that a review leaves nothing in the user's repository.
    pub scratch: Scratch,
    pub reader: Mutex<Option<CatFile>>,
}

/// Where a repository keeps its files.
pub(super) struct Layout {
    pub git_dir: PathBuf,
    pub objects: PathBuf,
    pub shallow_file: PathBuf,
    pub index: PathBuf,
    pub work_tree: Option<PathBuf>,
    pub sha256: bool,
}

impl Layout {
    pub fn find(folder: &Path) -> Result<Self, GitError> {
        let mut probe = Command::new("git");
        probe.current_dir(folder).args([
            "-c",
            "safe.directory=*",
            "rev-parse",
            "--path-format=absolute",
            "--git-dir",
        ]);
        for path in ["objects", "shallow", "index"] {
            probe.args(["--git-path", path]);
        }
        // The last answer is missing in a bare repository, and git then fails after giving the others.
        let output = probe
            .args(["--show-object-format", "--show-toplevel"])
            .output()
            .map_err(GitError::NotRunnable)?;
        let text = String::from_utf8_lossy(&output.stdout);
        let lines: Vec<&str> = text.lines().collect();
        let [git_dir, objects, shallow_file, index, format, top @ ..] = &lines[..] else {
            return Err(GitError::NotARepository(folder.display().to_string()));
        };
        // `rev-parse` prints an option that it does not know.
        if git_dir.starts_with("--")
            && let Some(error) = too_old()
        {
            return Err(error);
        }
        Ok(Self {
            git_dir: git_dir.into(),
            objects: objects.into(),
            shallow_file: shallow_file.into(),
            index: index.into(),
            work_tree: top.first().map(PathBuf::from),
            sha256: *format == "sha256",
        })
    }
}

impl Repo {
    /// The repository that `folder` is in.
    pub fn open(folder: &Path) -> Result<Self, GitError> {
        Ok(Self::at(Layout::find(folder)?, new_scratch()?))
    }

    /// A temporary repository to fetch into. It borrows the objects of `checkout`, which is never written to.
    pub fn temporary(checkout: Option<&Path>) -> Result<Self, GitError> {
        // A partial clone is not used, because it has commits without their files.
        let lender = checkout
            .and_then(|folder| Self::open(folder).ok())
            .filter(|repo| !repo.is_partial());
        Self::borrowing(lender.as_ref())
    }

    /// A temporary repository that reads the objects of `lender` too.
    pub(super) fn borrowing(lender: Option<&Self>) -> Result<Self, GitError> {
        let lender = lender.map(|repo| &repo.0.layout);
        let scratch = new_scratch()?;
        let git_dir = scratch.path().join(TEMPORARY_FOLDER);
        let layout = Layout {
            objects: git_dir.join("objects"),
            shallow_file: git_dir.join("shallow"),
            index: git_dir.join("index"),
            work_tree: None,
            sha256: lender.is_some_and(|lender| lender.sha256),
            git_dir,
        };
        let repo = Self::at(layout, scratch);
        let own = &repo.0.layout;
        let format = if own.sha256 {
            "--object-format=sha256"
        } else {
            "--object-format=sha1"
        };
        repo.run(&["init", "--quiet", "--bare", "--template=", format])?;
        if let Some(lender) = lender {
            fs::write(
                own.objects.join("info/alternates"),
                lender.objects.as_os_str().as_encoded_bytes(),
            )
            .map_err(GitError::Scratch)?;
            if lender.shallow_file.exists() {
                fs::copy(&lender.shallow_file, &own.shallow_file).map_err(GitError::Scratch)?;
            }
        }
        Ok(repo)
    }

    pub(super) fn at(layout: Layout, scratch: Scratch) -> Self {
        Self(Arc::new(Inner {
            layout,
            scratch,
            reader: Mutex::default(),
        }))
    }

    pub fn work_tree(&self) -> Option<&Path> {
        self.0.layout.work_tree.as_deref()
    }

    /// Git's folder for this worktree.
    pub fn git_dir(&self) -> &Path {
        &self.0.layout.git_dir
    }

    /// Git's folder for what all worktrees share.
    pub fn common_dir(&self) -> Result<PathBuf, GitError> {
        let output = self.run(&["rev-parse", "--path-format=absolute", "--git-common-dir"])?;
        let name = output.strip_suffix(b"\n").unwrap_or(&output);
        Ok(OsStr::from_bytes(name).into())
    }

    /// The commit that `revision` names.
    pub fn resolve(&self, revision: &str) -> Result<Oid, GitError> {
        let commit = format!("{revision}^{{commit}}");
        self.run_for_oid(self.command(&[
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
            &commit,
        ]))
        .map_err(|_| GitError::UnknownRevision(revision.to_owned()))
    }

    /// Whether we created this repository, and so may write to it.
    pub(super) fn is_temporary(&self) -> bool {
        self.0.layout.git_dir == self.0.scratch.path().join(TEMPORARY_FOLDER)
    }

    pub(super) fn is_partial(&self) -> bool {
        self.run(&[
            "config",
            "--local",
            "--get-regexp",
            r"^(remote\..*\.promisor|extensions\.partialclone)$",
        ])
        .is_ok()
    }

    /// Runs git and returns its output. Callers spell out every flag that a user's settings could change.
    pub fn run(&self, args: &[&str]) -> Result<Vec<u8>, GitError> {
        self.run_with_input(args, b"")
    }

    pub fn run_with_input(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>, GitError> {
        stdout_of(self.command(args), input)
    }

    pub(super) fn run_for_oid(&self, command: Command) -> Result<Oid, GitError> {
        let name = subcommand(&command);
        let output = stdout_of(command, b"")?;
        let parsed = String::from_utf8_lossy(&output).trim().parse::<Oid>();
        parsed.map_err(|error| GitError::Failed {
            command: name,
            reason: error.to_string(),
        })
    }

    pub(super) fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("git");
        for name in IGNORED_VARIABLES {
            command.env_remove(name);
        }
        // Setting `GIT_DIR` also skips git's ownership check, which fails on a checkout that is mounted in a container.
        command
            .current_dir(self.work_tree().unwrap_or(self.0.scratch.path()))
            .env("GIT_DIR", &self.0.layout.git_dir)
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", self.scratch_objects())
            .env("GIT_NO_REPLACE_OBJECTS", "1")
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("LC_ALL", "C");
        for setting in SETTINGS {
            command.args(["-c", setting]);
        }
        Network::configure(&mut command, self.0.scratch.path());
        command.args(args);
        command
    }

    pub(super) fn scratch_objects(&self) -> PathBuf {
        self.0.scratch.path().join("objects")
    }
}

pub(super) fn new_scratch() -> Result<Scratch, GitError> {
    let scratch = Scratch::new().map_err(GitError::Scratch)?;
    fs::create_dir(scratch.path().join("objects")).map_err(GitError::Scratch)?;
    Network::write_authorities(scratch.path()).map_err(GitError::Scratch)?;
    Ok(scratch)
}
