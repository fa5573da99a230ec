//! A developer's local checkout, without a forge.

use std::{fs, path::Path};

use serde_json::Value;
use tempfile::TempDir;

use super::{Files, Job, Model, Running, finding_files, fixtures::*, git};

pub struct Laptop {
    pub model: Model,
    folder: TempDir,
}

impl Laptop {
    /// Creates a repository with the base files on `main`, and checks out a new branch `feature`.
    pub fn new() -> Self {
        Self::with(&[])
    }

    /// Like `new`, with more files on `main`.
    pub fn with(files: Files) -> Self {
        let laptop = Self {
            model: Model::start(Running::default()),
            folder: TempDir::new().unwrap(),
        };
        laptop.git(&["init", "--quiet", "--template=", "--initial-branch=main"]);
        laptop
            .writes(BASE)
            .commits(files)
            .git(&["switch", "--quiet", "--create", "feature"]);
        laptop
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn git(&self, args: &[&str]) -> String {
        git(self.path(), args)
    }

    pub fn writes(&self, files: Files) -> &Self {
        for (path, text) in files {
            let file = self.path().join(path);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        self
    }

    pub fn stages(&self, files: Files) -> &Self {
        self.writes(files).git(&["add", "--all"]);
        self
    }

    pub fn commits(&self, files: Files) -> &Self {
        self.stages(files)
            .git(&["commit", "--quiet", "--message=Work"]);
        self
    }

    /// Prepares a command in the checkout, with the scripted model.
    pub fn job(&self, args: &[&str]) -> Job<'_> {
        Job::new(self.path(), args).model(&self.model)
    }

    /// Runs `review`, which must succeed, and returns its result.
    #[track_caller]
    pub fn review(&self) -> Value {
        self.json(&["review"])
    }

    /// Runs a command with `--format json`, and returns its output. The command must succeed.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        let args = [args, &["--format", "json"]].concat();
        self.job(&args).succeeds().json()
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path().join(path)).unwrap()
    }

    /// Creates a reviewed branch with the uncommitted bugs `off_by_one` and `wrong_discount`.
    pub fn with_two_findings() -> Self {
        let laptop = Self::new();
        laptop.writes(BUGGY).writes(&[(PRICE, PRICE_BUGGY)]);
        laptop.model.finds(off_by_one());
        laptop.model.finds(wrong_discount());
        assert_eq!(finding_files(&laptop.review()), [PAGE, PRICE]);
        laptop.model.forget_calls();
        laptop
    }

    /// Returns the id of the open finding in this file.
    #[track_caller]
    pub fn finding_in(&self, file: &str) -> String {
        let listed = self.json(&["findings"]);
        let mut findings = listed["findings"].as_array().unwrap().iter();
        let finding = findings.find(|it| it["file"] == file).unwrap();
        finding["id"].as_str().unwrap().to_owned()
    }
}
