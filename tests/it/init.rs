//! `init`, and the hook that it installs.

use std::{fs, os::unix::fs::symlink, process::Command};

use rstest::rstest;

use crate::support::*;

const WORKFLOW: &str = ".github/workflows/fs-review.yml";

fn read(laptop: &Laptop, path: &str) -> String {
    fs::read_to_string(laptop.path().join(path)).unwrap()
}

/// Tries to commit with a PATH that lacks fs-review, as an editor's PATH may.
fn can_commit(laptop: &Laptop, files: Files) -> bool {
    let mut git = Command::new("git");
    git.current_dir(laptop.stages(files).path())
        .env_clear()
        .env("PATH", "/usr/local/bin:/usr/bin:/bin");
    git.args([
        "-c",
        "user.name=author",
        "-c",
        "user.email=author@example.test",
        "commit",
        "--message=Work",
    ]);
    git.output().unwrap().status.success()
}

#[test]
fn on_github_it_writes_the_first_example_and_settings_that_load() {
    let laptop = Laptop::new();
    Job::new(&laptop.path().join("src"), &["init"])
        .succeeds()
        .expect_said("replace OWNER/fs-review@v");
    assert_eq!(
        read(&laptop, WORKFLOW),
        include_str!("../../examples/github/fs-review.yml")
    );
    expect_in(&read(&laptop, WORKFLOW), "advisory: true");
    for setting in ["\napprove: low-risk\n", "\nclose_rejected: false\n"] {
        expect_in(&read(&laptop, ".fs-review.yaml"), setting);
    }
    laptop
        .job(&["doctor"])
        .fails_with("still has the placeholder `OWNER/fs-review@v")
        .expect_said("mode `agents`, with .fs-review.yaml");
}

#[rstest]
#[case("README.md", ".gitea/workflows/fs-review.yml")]
#[case(".github/workflows/ci.yml", WORKFLOW)]
#[case(".forgejo/workflows/ci.yml", ".forgejo/workflows/fs-review.yml")]
fn a_workflow_for_gitea_hides_no_other_workflow(#[case] existing: &str, #[case] written: &str) {
    let laptop = Laptop::with(&[(existing, "name: ci\n")]);
    laptop.git(&[
        "remote",
        "add",
        "origin",
        "ssh://git@code.test:2222/a/b.git",
    ]);
    laptop
        .job(&["init", "--image", "registry.test/fs-review:1"])
        .env("GITEA_HOST", "http://code.test:3000")
        .succeeds()
        .expect_said("secret FS_REVIEW_TOKEN");
    expect_in(
        &read(&laptop, written),
        "image: registry.test/fs-review:1\n",
    );
    expect_in(&read(&laptop, written), "GITEA_TOKEN");
}

#[test]
fn a_workflow_for_github_is_not_kept_as_one_for_gitea() {
    let laptop = Laptop::new();
    laptop.job(&["init"]).succeeds();
    laptop
        .job(&["init", "--forge", "gitea"])
        .succeeds()
        .expect_said("not a workflow for Gitea");
}

#[test]
fn flags_fill_the_placeholders() {
    let laptop = Laptop::new();
    let run = laptop
        .job(&[
            "init",
            "--action",
            "acme/fs-review@v1",
            "--model",
            "openai/gpt-5",
        ])
        .succeeds();
    let workflow = read(&laptop, WORKFLOW);
    assert!(
        workflow.contains("uses: acme/fs-review@v1\n")
            && workflow.contains("model: openai/gpt-5\n"),
        "{workflow}"
    );
    expect_not_in(&run.said(), "OWNER");
}

#[rstest]
fn a_value_that_would_break_the_file_is_refused(
    #[values(
        "--action=acme/fs-review",
        "--model=gpt-5",
        "--image=a\nb: c",
        "--project=shop",
        "--forge=bitbucket"
    )]
    flag: &str,
) {
    let laptop = Laptop::new();
    laptop
        .job(&["init", flag])
        .exits(3)
        .expect_said("invalid value");
    assert_eq!(laptop.git(&["status", "--porcelain"]), "");
}

#[test]
fn on_gitlab_it_writes_a_pipeline_that_starts_now() {
    let laptop = Laptop::new();
    laptop.git(&[
        "remote",
        "add",
        "origin",
        "git@gitlab.example.test:acme/shop.git",
    ]);
    let before = chrono::Utc::now().timestamp();
    laptop
        .job(&["init", "--image", "registry.example.test/fs-review:1"])
        .succeeds()
        .expect_said("schedule");

    let pipeline: serde_json::Value =
        serde_saphyr::from_str(&read(&laptop, ".gitlab-ci.yml")).unwrap();
    let include = &pipeline["include"][0];
    let inputs = &pipeline["include"][0]["inputs"];
    assert_eq!(
        read(&laptop, text(&include["local"])),
        include_str!("../../gitlab-ci-component.yml")
    );
    assert_eq!(
        (text(&inputs["image"]), &inputs["advisory"]),
        ("registry.example.test/fs-review:1", &true.into())
    );
    let since = text(&inputs["since"]).parse::<Time>().unwrap().timestamp();
    assert!((before..=chrono::Utc::now().timestamp()).contains(&since));
    assert!(!laptop.path().join(".github").exists());
}

#[test]
fn a_poll_project_names_the_projects_that_it_reviews_and_gets_no_settings() {
    let laptop = Laptop::new();
    laptop
        .job(&["init", "--project", "acme/shop, acme/web/docs"])
        .succeeds()
        .expect_said("service account")
        .expect_said("/trigger/pipeline?token=");

    let pipeline: serde_json::Value =
        serde_saphyr::from_str(&read(&laptop, ".gitlab-ci.yml")).unwrap();
    assert_eq!(
        pipeline["include"][0]["inputs"]["projects"],
        "acme/shop,acme/web/docs"
    );
    assert!(!laptop.path().join(".fs-review.yaml").exists());
}

#[test]
fn a_project_with_jobs_is_not_told_to_poll_itself() {
    let laptop = Laptop::with(&[(".gitlab-ci.yml", "deploy:\n  script: make\n")]);
    let run = laptop.job(&["init", "--forge", "gitlab"]).succeeds();

    run.expect_said("Create a separate, empty project")
        .expect_said("runs-in: another-project");
    expect_not_in(&run.said(), "add a pipeline schedule");
}

#[test]
fn a_pipeline_file_with_no_jobs_is_not_mistaken_for_the_poll() {
    Laptop::with(&[(".gitlab-ci.yml", "stages: [test]\n")])
        .job(&["init", "--project", "acme/shop"])
        .succeeds()
        .expect_said("Delete .gitlab-ci.yml");
}

#[test]
fn nothing_is_overwritten() {
    let laptop = Laptop::with(&[(".gitlab-ci.yml", "test:\r\n  script: make\r\n")]);
    symlink("elsewhere", laptop.path().join(".fs-review.yaml")).unwrap();
    laptop.writes(&[(".git/hooks/pre-commit", "#!/bin/sh\nmake lint\n")]);

    let run = laptop
        .job(&["init", "--forge", "gitlab", "--hook"])
        .succeeds();
    run.expect_said("kept .fs-review.yaml")
        .expect_said("- local: .fs-review/gitlab-ci.yml")
        .expect_said("fs-review local");
    assert_eq!(
        read(&laptop, ".gitlab-ci.yml"),
        "test:\r\n  script: make\r\n"
    );
    assert_eq!(
        read(&laptop, ".git/hooks/pre-commit"),
        "#!/bin/sh\nmake lint\n"
    );
    assert!(!laptop.path().join("elsewhere").exists());
}

#[test]
fn a_second_run_asks_for_nothing_to_be_added() {
    let laptop = Laptop::new();
    let init = || {
        laptop
            .job(&["init", "--forge", "gitlab", "--hook"])
            .succeeds()
    };
    init();
    let again = init().stdout;
    assert!(
        !again.contains("wrote") && !again.contains("Add this"),
        "{again}"
    );
}

#[rstest]
fn the_hook_blocks_a_secret_and_lets_other_commits_through(
    #[values(None, Some("my hooks"))] hooks_path: Option<&str>,
) {
    let laptop = Laptop::new();
    if let Some(path) = hooks_path {
        laptop.git(&["config", "core.hooksPath", path]);
    }
    laptop.job(&["init", "--hook"]).succeeds();
    assert!(!laptop.path().join(WORKFLOW).exists());

    assert!(can_commit(&laptop, &[("src/size.py", "SIZE = 10\n")]));
    assert!(!can_commit(
        &laptop,
        &[(
            "src/keys.py",
            &format!("TOKEN = \"{}\"\n", fixtures::leaked_token())
        )]
    ));
}

#[test]
fn a_hook_needs_a_repository() {
    let folder = tempfile::TempDir::new().unwrap();
    Job::new(folder.path(), &["init", "--hook", "--forge", "github"])
        .fails_with("needs a git repository");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn where_pre_commit_manages_the_hook_it_names_what_to_add_to_its_settings() {
    let laptop = Laptop::new();
    laptop.writes(&[(
        ".git/hooks/pre-commit",
        "#!/bin/sh\n# File generated by pre-commit: https://pre-commit.com\n",
    )]);
    let said = laptop.job(&["init", "--hook"]).succeeds().stdout;
    let settings = format!(
        "repos:{}",
        said.split_once(".pre-commit-config.yaml:").unwrap().1
    );
    let parsed: serde_json::Value = serde_saphyr::from_str(&settings).unwrap();
    assert_eq!(parsed["repos"][0]["hooks"][0]["entry"], "fs-review local");

    let again = laptop
        .writes(&[(".pre-commit-config.yaml", &settings)])
        .job(&["init", "--hook"])
        .succeeds();
    expect_not_in(&again.stdout, "add this");
}

#[rstest]
fn no_hook_is_written_where_other_repositories_would_run_it(
    #[values("global", "local", "symlink")] moved_by: &str,
) {
    let laptop = Laptop::new();
    let shared = tempfile::TempDir::new().unwrap();
    let hooks = shared.path().join("hooks");
    fs::create_dir(&hooks).unwrap();
    let global = shared.path().join("gitconfig");
    let setting = ["core.hooksPath", hooks.to_str().unwrap()];
    match moved_by {
        "global" => drop(laptop.git(&[
            "config",
            "--file",
            global.to_str().unwrap(),
            setting[0],
            setting[1],
        ])),
        "local" => drop(laptop.git(&["config", setting[0], setting[1]])),
        _ => symlink(&hooks, laptop.path().join(".git/hooks")).unwrap(),
    }

    laptop
        .job(&["init", "--hook"])
        .env("GIT_CONFIG_GLOBAL", global.display())
        .succeeds()
        .expect_said("other repositories")
        .expect_said("fs-review local");
    assert_eq!(fs::read_dir(hooks).unwrap().count(), 0);
}

#[rstest]
#[case(".githooks", ".githooks/pre-commit")]
#[case(".husky/_", ".husky/pre-commit")]
fn no_hook_is_written_in_the_teams_own_hooks_folder(#[case] folder: &str, #[case] hook: &str) {
    let laptop = Laptop::with(&[(".githooks/pre-push", "make test\n")]);
    laptop.git(&["config", "core.hooksPath", folder]);

    laptop
        .job(&["init", "--hook"])
        .succeeds()
        .expect_said(&format!("did not write {hook}"))
        .expect_said("fs-review local");
    assert_eq!(laptop.git(&["status", "--porcelain"]), "");
}

#[test]
fn the_skill_is_written_for_coding_agents_and_not_read_by_reviews() {
    let laptop = Laptop::with(&[("CLAUDE.md", "Use tabs.\n")]);
    laptop.job(&["init", "--skill"]).succeeds();
    let files = [".agents", ".claude"].map(|it| format!("{it}/skills/fs-review/SKILL.md"));
    let written = laptop.git(&["ls-files", "--others"]);
    assert_eq!(written.lines().collect::<Vec<_>>(), files);
    let skill = laptop.read(&files[0]);
    let front: serde_json::Value =
        serde_saphyr::from_str(skill.split("---\n").nth(1).unwrap()).unwrap();
    assert_eq!(front["name"], "fs-review");
    assert!((1..=1024).contains(&front["description"].as_str().unwrap().len()));

    laptop.commits(&[]).git(&["branch", "--force", "main"]);
    laptop.writes(fixtures::BUGGY).review();
    expect_in(&laptop.model.prompts(), "Use tabs.");
    expect_not_in(&laptop.model.prompts(), "fs-review dismiss");
}
