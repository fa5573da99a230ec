//! A git that is too old gets one message, from every command that needs a newer one.

use std::{env, fs, os::unix::fs::PermissionsExt};

use rstest::rstest;
use tempfile::TempDir;

use crate::support::{fixtures::*, *};

const MESSAGE: &str = "git 2.34 is too old";

/// A `git` that reports an old version, refuses the options that this version lacks, and runs the real one otherwise.
struct OldGit(TempDir);

impl OldGit {
    fn new(version: &str, lacks: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let script = format!(
            r#"#!/bin/sh
for word; do
  case $word in
    --version) echo "git version {version}"; exit 0 ;;
    {lacks}) echo "error: unknown option $word" >&2; exit 129 ;;
  esac
done
PATH=${{PATH#*:}} exec git "$@"
"#
        );
        let file = folder.path().join("git");
        fs::write(&file, script).unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
        Self(folder)
    }

    fn of_ubuntu_22() -> Self {
        Self::new("2.34.1", "--batch-command*|--write-tree")
    }

    fn path(&self) -> String {
        format!("{}:{}", self.0.path().display(), env::var("PATH").unwrap())
    }
}

#[rstest]
#[case(&["review"])]
#[case(&["context"])]
#[case(&["agents", "list"])]
#[case(&["init", "--hook"])]
#[case(&["doctor"])]
fn a_local_command_names_the_version(#[case] args: &[&str]) {
    let laptop = Laptop::new();
    let git = OldGit::of_ubuntu_22();
    let job = laptop.commits(BUGGY).job(args).env("PATH", git.path());

    let run = job.fails_with(MESSAGE);
    run.expect_said("2.38 or newer");
    expect_not_in(&run.said(), "damaged");
}

#[rstest]
fn a_job_names_the_version(#[values(GitHub, GitLab)] forge: ForgeKind) {
    let pr = Scenario::on(forge).opens(CLEAN);
    let git = OldGit::of_ubuntu_22();
    pr.ci().env("PATH", git.path()).fails_with(MESSAGE);

    pr.expect_incomplete();
}

#[test]
fn the_hook_names_the_version_and_checks_the_diff_alone() {
    let laptop = Laptop::new();
    let git = OldGit::of_ubuntu_22();
    let hook = || laptop.job(&["local"]).env("PATH", git.path());
    laptop.stages(BUGGY);
    hook()
        .succeeds()
        .expect_said(MESSAGE)
        .expect_said("on the diff alone");
    hook().env("PRE_COMMIT", 1).fails_with(MESSAGE);

    laptop.stages(&[("deploy.py", &format!("TOKEN = \"{}\"\n", leaked_token()))]);
    hook().exits(1).expect_said("deploy.py");
    laptop.model.expect_no_calls();
}

#[test]
fn a_git_that_lacks_only_merges_in_memory_still_checks_a_merge() {
    let laptop = Laptop::new();
    let git = OldGit::new("2.37.3", "--write-tree");
    laptop.commits(CLEAN).git(&["switch", "--quiet", "main"]);
    laptop.git(&["merge", "--no-ff", "--no-commit", "feature"]);
    laptop.stages(&[("migrations/002_drop.sql", "DROP TABLE orders;\n")]);

    let hook = laptop.job(&["local"]).env("PATH", git.path());
    hook.exits(1).expect_said("git 2.37 is too old");
}

#[test]
fn a_git_that_works_is_not_asked_for_its_version() {
    let laptop = Laptop::new();
    let folder = TempDir::new().unwrap();
    let trace = folder.path().join("trace");
    let hook = laptop.stages(CLEAN).job(&["local"]).without_model();
    hook.env("GIT_TRACE", trace.display()).succeeds();

    let commands = fs::read_to_string(trace).unwrap();
    expect_in(&commands, "git cat-file");
    expect_not_in(&commands, "git version");
}
