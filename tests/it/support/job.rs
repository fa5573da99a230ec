//! Runs the real binary, with only the environment variables that the test sets.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use rustix::process::Pid;
use serde_json::Value;
use tempfile::TempDir;

use super::{Model, Running};

pub struct Job<'a> {
    args: Vec<String>,
    env: BTreeMap<String, String>,
    folder: PathBuf,
    input: Vec<u8>,
    running: Running,
    megabytes: Option<u64>,
    prints_log: bool,
    after_run: Box<dyn Fn() + 'a>,
}

impl<'a> Job<'a> {
    pub fn new(folder: &Path, args: &[&str]) -> Self {
        Self {
            args: args.iter().map(|arg| arg.to_string()).collect(),
            env: BTreeMap::from([("PATH".into(), std::env::var("PATH").unwrap())]),
            folder: folder.into(),
            input: Vec::new(),
            running: Running::default(),
            megabytes: None,
            prints_log: true,
            after_run: Box::new(|| {}),
        }
    }

    /// Publishes the job's process id in `running` so that faults can signal it, and calls `after_run` when it ends.
    pub(super) fn with_hooks(self, running: Running, after_run: impl Fn() + 'a) -> Self {
        Self {
            running,
            after_run: Box::new(after_run),
            ..self
        }
    }

    pub fn env(self, name: &str, value: impl ToString) -> Self {
        self.envs([(name, value)])
    }

    pub fn envs(
        mut self,
        variables: impl IntoIterator<Item = (impl ToString, impl ToString)>,
    ) -> Self {
        self.env.extend(
            variables
                .into_iter()
                .map(|(name, value)| (name.to_string(), value.to_string())),
        );
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.env.remove(name);
        self
    }

    /// Removes all variables except `names` and `PATH`.
    pub(super) fn only(mut self, names: &[&str]) -> Self {
        self.env
            .retain(|name, _| name == "PATH" || names.contains(&name.as_str()));
        self
    }

    pub fn in_folder(self, folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            ..self
        }
    }

    pub fn model(self, model: &Model) -> Self {
        self.envs(model.env())
    }

    pub fn without_model(self) -> Self {
        self.without("FS_REVIEW_MODEL")
            .without("FS_REVIEW_BASE_URL")
            .without("FS_REVIEW_API_KEY")
    }

    /// Replaces the forge's token.
    pub fn token(self, token: &str) -> Self {
        let name = if self.env.contains_key("GITHUB_TOKEN") {
            "GITHUB_TOKEN"
        } else {
            "GITLAB_TOKEN"
        };
        self.env(name, token)
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self {
            input: input.into(),
            ..self
        }
    }

    /// Limits the job's memory. On Linux, allocations above the limit fail.
    pub fn memory_limit(self, megabytes: u64) -> Self {
        Self {
            megabytes: Some(megabytes),
            ..self
        }
    }

    /// Keeps its log out of the test's output.
    pub fn quiet(self) -> Self {
        Self {
            prints_log: false,
            ..self
        }
    }

    /// Runs it, and expects exit status 0.
    #[track_caller]
    pub fn succeeds(self) -> Run {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Run {
        let run = self.run();
        assert_eq!(run.code, Some(code), "\n{}\n{}", run.stdout, run.stderr);
        run
    }

    /// Expects exit status 3, with a message that gives `cause` and a next step.
    #[track_caller]
    pub fn fails_with(self, cause: &str) -> Run {
        let run = self.exits(3);
        run.expect_said(cause).expect_said("help:");
        run
    }

    pub fn command(&self, home: &Path) -> Command {
        let mut command = match self.megabytes {
            None => Command::new(binary()),
            Some(megabytes) => {
                let script = format!(r#"ulimit -d {}; exec "$0" "$@""#, megabytes * 1024);
                let mut shell = Command::new("sh");
                shell.args(["-c", &script]).arg(binary());
                shell
            }
        };
        command
            .args(&self.args)
            .current_dir(&self.folder)
            .env_clear();
        command
            .env("HOME", home)
            .env("TMPDIR", home)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .envs(&self.env);
        command
    }

    #[track_caller]
    pub fn run(self) -> Run {
        // This is also the job's temporary folder, so that a killed job leaves no files behind.
        let home = TempDir::new().unwrap();
        let mut command = self.command(home.path());
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // Another job may be paused while this one runs. Restore its process id afterwards, so that it can be
        // signalled.
        let (mut child, held) = {
            let mut running = self.running.lock().unwrap();
            let child = command.spawn().unwrap();
            let held = running.replace(Pid::from_child(&child));
            (child, held)
        };
        child.stdin.take().unwrap().write_all(&self.input).ok();
        let output = child.wait_with_output().unwrap();
        *self.running.lock().unwrap() = held;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let run = Run {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        };
        if self.prints_log {
            // The test harness shows this only when the test fails.
            eprintln!(
                "$ fs-review {} -> {:?}\n{}",
                self.args.join(" "),
                run.code,
                run.stderr
            );
        }
        assert!(!run.stderr.contains("panicked at"), "{}", run.stderr);
        (self.after_run)();
        run
    }
}

/// Returns the binary that cargo built, unless `FS_REVIEW_BINARY` names another, such as a release build.
fn binary() -> PathBuf {
    std::env::var_os("FS_REVIEW_BINARY").map_or(env!("CARGO_BIN_EXE_fs-review").into(), |path| {
        std::path::absolute(path).unwrap()
    })
}

#[derive(Debug)]
pub struct Run {
    /// The exit status, or `None` if a signal ended the job.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in:\n{}", self.stdout))
    }

    pub fn said(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    /// Asserts that standard output or standard error contains `words`, ignoring case.
    #[track_caller]
    pub fn expect_said(&self, words: &str) -> &Self {
        expect_in(&self.said(), words);
        self
    }
}

/// Asserts that `text` contains `words`, ignoring case.
#[track_caller]
pub fn expect_in(text: &str, words: &str) {
    assert!(
        text.to_lowercase().contains(&words.to_lowercase()),
        "{words:?} is missing from:\n{text}"
    );
}

#[track_caller]
pub fn expect_not_in(text: &str, words: &str) {
    assert!(
        !text.to_lowercase().contains(&words.to_lowercase()),
        "{words:?} should not be in:\n{text}"
    );
}

#[track_caller]
pub fn read_json(file: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

/// Returns one text field of every item in a JSON list.
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array()
        .into_iter()
        .flatten()
        .map(|item| item[field].as_str().unwrap_or_default())
        .collect()
}

/// Returns the file of each finding in a result or a listing.
pub fn finding_files(result: &Value) -> Vec<&str> {
    each(&result["findings"], "file")
}
