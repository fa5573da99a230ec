//! The forge's own git repository, served over smart HTTP.

use std::{
    collections::BTreeMap,
    io::{Read, Write},
    path::Path,
    process::{Command, Stdio},
};

use tempfile::TempDir;

use super::{Request, Response};

/// A list of paths, each with the file's full new text.
pub type Files<'a> = &'a [(&'a str, &'a str)];

/// Runs git without the developer's settings, and returns its output.
pub fn git(folder: &Path, args: &[&str]) -> String {
    String::from_utf8_lossy(&git_with_input(folder, args, b""))
        .trim_end()
        .to_owned()
}

pub fn git_with_input(folder: &Path, args: &[&str], input: &[u8]) -> Vec<u8> {
    let output = pipe(git_command(folder).args(args), input);
    assert!(
        output.status.success(),
        "git {args:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

fn git_command(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .current_dir(folder)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap());
    command.env("GIT_CONFIG_NOSYSTEM", "1").args([
        "-c",
        "maintenance.auto=false",
        "-c",
        "core.fsync=none",
    ]);
    for role in ["AUTHOR", "COMMITTER"] {
        command
            .env(format!("GIT_{role}_NAME"), "author")
            .env(format!("GIT_{role}_EMAIL"), "author@example.com");
        command.env(format!("GIT_{role}_DATE"), "1750000000 +0000");
    }
    command
}

fn pipe(command: &mut Command, input: &[u8]) -> std::process::Output {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).ok();
    child.wait_with_output().unwrap()
}

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    File(Vec<u8>),
    Executable(Vec<u8>),
    Symlink(String),
    Submodule(String),
    Deleted,
}

/// What a commit does to each path.
pub type Edits = BTreeMap<String, Entry>;

pub fn edits(files: Files) -> Edits {
    files
        .iter()
        .map(|(path, text)| (path.to_string(), Entry::File(text.as_bytes().to_vec())))
        .collect()
}

/// A line that a comment can be put on.
#[derive(Clone, Copy, Debug)]
pub struct DiffLine {
    pub hunk: usize,
    pub old: Option<u64>,
    pub new: Option<u64>,
}

#[derive(Debug, Default)]
pub struct FileDiff {
    pub old_path: String,
    pub lines: Vec<DiffLine>,
}

pub struct Origin {
    folder: TempDir,
    commits: u64,
    refs: BTreeMap<String, String>,
}

impl Origin {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        git(
            folder.path(),
            &[
                "init",
                "--quiet",
                "--bare",
                "--template=",
                "--initial-branch=main",
            ],
        );
        Self {
            folder,
            commits: 0,
            refs: BTreeMap::new(),
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Creates a commit and returns its id. The same steps give the same ids, so two scenarios can be compared.
    pub fn commit(
        &mut self,
        reference: &str,
        parents: &[&str],
        message: &str,
        edits: &Edits,
    ) -> String {
        self.commits += 1;
        let data =
            |bytes: &[u8]| [format!("data {}\n", bytes.len()).as_bytes(), bytes, b"\n"].concat();
        let time = 1_750_000_000 + self.commits;
        let mut stream = format!(
            "commit {reference}\nmark :1\ncommitter author <author@example.com> {time} +0000\n"
        );
        stream += &format!("data {}\n{message}\n", message.len());
        for (index, parent) in parents.iter().enumerate() {
            stream += &format!("{} {parent}\n", if index == 0 { "from" } else { "merge" });
        }
        let mut stream = stream.into_bytes();
        for (path, entry) in edits {
            let path = format!(
                "\"{}\"",
                path.replace('\\', "\\\\")
                    .replace('"', "\\\"")
                    .replace('\n', "\\n")
            );
            let inline = |mode, bytes: &[u8]| {
                [
                    format!("M {mode} inline {path}\n").into_bytes(),
                    data(bytes),
                ]
                .concat()
            };
            stream.extend(match entry {
                Entry::File(bytes) => inline("100644", bytes),
                Entry::Executable(bytes) => inline("100755", bytes),
                Entry::Symlink(target) => inline("120000", target.as_bytes()),
                Entry::Submodule(commit) => format!("M 160000 {commit} {path}\n").into_bytes(),
                Entry::Deleted => format!("D {path}\n").into_bytes(),
            });
        }
        stream.extend(b"\nget-mark :1\n");
        let import = [
            "-c",
            "fastimport.unpackLimit=0",
            "fast-import",
            "--quiet",
            "--force",
        ];
        let id = String::from_utf8(git_with_input(self.path(), &import, &stream))
            .unwrap()
            .trim()
            .to_owned();
        self.refs.insert(reference.into(), id.clone());
        id
    }

    pub fn set_ref(&mut self, reference: &str, commit: &str) {
        let file = self.path().join(reference);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, format!("{commit}\n")).unwrap();
        self.refs.insert(reference.into(), commit.into());
    }

    pub fn refs(&self) -> impl Iterator<Item = (&String, &String)> {
        self.refs.iter()
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        self.refs.get(&format!("refs/heads/{branch}")).cloned()
    }

    /// Returns the lines of `path` that the forge's diff shows, or `None` if the file is unchanged.
    pub fn diff(&self, base: &str, head: &str, path: &str) -> Option<FileDiff> {
        let patch = git(
            self.path(),
            &[
                "-c",
                "core.quotePath=false",
                "diff",
                "--find-renames",
                base,
                head,
            ],
        );
        format!("\n{patch}")
            .split("\ndiff --git ")
            .skip(1)
            .find_map(|section| file_diff(section, path))
    }

    pub fn serve(folder: &Path, request: &Request) -> Response {
        let mut command = git_command(folder);
        command.env("GIT_PROTOCOL", request.header("git-protocol"));
        command.args([
            "-c",
            "uploadpack.allowAnySHA1InWant=true",
            "-c",
            "uploadpack.allowFilter=true",
        ]);
        command.args(["upload-pack", "--stateless-rpc"]);
        if request.method == "GET" {
            let refs = pipe(command.args(["--advertise-refs", "."]), b"").stdout;
            let body = [b"001e# service=git-upload-pack\n0000", &refs[..]].concat();
            return Response::bytes(200, "application/x-git-upload-pack-advertisement", body);
        }
        let mut wants = request.body.clone();
        if request.header("content-encoding") == "gzip" {
            wants.clear();
            flate2::read::GzDecoder::new(&request.body[..])
                .read_to_end(&mut wants)
                .unwrap();
        }
        Response::bytes(
            200,
            "application/x-git-upload-pack-result",
            pipe(command.arg("."), &wants).stdout,
        )
    }
}

fn file_diff(section: &str, path: &str) -> Option<FileDiff> {
    let mut hunks = section.split("\n@@ -");
    let header = hunks.next()?;
    let named = |prefix| {
        header
            .lines()
            .find_map(|line| line.strip_prefix(prefix))
            .map(|name| name.trim_end())
    };
    let old_path = named("--- a/").or(named("rename from "));
    if named("+++ b/").or(named("rename to ")).or(old_path)? != path {
        return None;
    }
    let mut diff = FileDiff {
        old_path: old_path.unwrap_or(path).into(),
        lines: Vec::new(),
    };
    for (hunk, text) in hunks.enumerate() {
        let first = |range: &str| range.split([',', ' ']).next()?.parse::<u64>().ok();
        let mut old = first(text)?..;
        let mut new = first(text.split_once('+')?.1)?..;
        for line in text.lines().skip(1).filter(|line| !line.starts_with('\\')) {
            let old = if line.starts_with('+') {
                None
            } else {
                old.next()
            };
            let new = if line.starts_with('-') {
                None
            } else {
                new.next()
            };
            diff.lines.push(DiffLine { hunk, old, new });
        }
    }
    Some(diff)
}
