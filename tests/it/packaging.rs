//! The Action, the component and the examples agree with the binary.

use std::{collections::BTreeSet, fs, path::Path};

use rstest::rstest;
use serde_json::Value;

use crate::support::*;

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

fn keys(map: &Value) -> BTreeSet<&str> {
    map.as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| key.as_str())
        .collect()
}

fn examples(forge: &str) -> Vec<Value> {
    let files = fs::read_dir(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("examples")
            .join(forge),
    )
    .unwrap();
    files
        .map(|file| yaml(&fs::read_to_string(file.unwrap().path()).unwrap()))
        .collect()
}

/// The inputs that `${{ inputs.a || inputs.b }}` names.
fn inputs_in(expression: &Value) -> Vec<&str> {
    let inner = text(expression).strip_prefix("${{ ").unwrap();
    let names = inner.strip_suffix(" }}").unwrap().split(" || ");
    names
        .map(|name| name.strip_prefix("inputs.").unwrap())
        .collect()
}

fn action<'a>(pr: &'a Scenario, with: &[(&str, &str)]) -> Job<'a> {
    action_with_env(pr, with, &[])
}

/// The Action as the runner starts it. `env` is that of the workflow, the job and the step together.
///
/// Every input is in an `INPUT_` variable, and one that was left out is empty. `env` replaces the Action's `runs.env`.
fn action_with_env<'a>(pr: &'a Scenario, with: &[(&str, &str)], env: &[(&str, &str)]) -> Job<'a> {
    let action = yaml(&read("action.yml"));
    let [(_, model), (_, base_url), (_, key)] = pr.model.env();
    let usual = [
        ("model", &*model),
        ("base-url", &base_url),
        ("api-key", &key),
    ];
    let input = |name: &str| {
        let given = with.iter().chain(&usual).find(|(input, _)| *input == name);
        let default = text(&action["inputs"][name]["default"]);
        given.map_or_else(
            || default.replace("${{ github.token }}", TOKEN),
            |(_, value)| value.to_string(),
        )
    };
    let evaluate = |expression: &Value| {
        let mut values = inputs_in(expression).into_iter().map(input);
        values.find(|value| !value.is_empty()).unwrap_or_default()
    };
    let inputs = keys(&action["inputs"])
        .into_iter()
        .map(|name| (format!("INPUT_{}", name.to_uppercase()), input(name)));
    let variables = action["runs"]["env"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, expression)| (name, evaluate(expression)));
    pr.job(&[&evaluate(&action["runs"]["args"][0])])
        .without_model()
        .without("GITHUB_TOKEN")
        .envs(inputs)
        .envs(variables)
        .envs(env.iter().copied())
}

#[rstest]
#[case::neither(&[], &[], TOKEN, None)]
#[case::input(&[("github-token", READ_ONLY_TOKEN)], &[], READ_ONLY_TOKEN, None)]
#[case::variable(&[], &[("GITHUB_TOKEN", READ_ONLY_TOKEN)], READ_ONLY_TOKEN, None)]
#[case::input_and_the_jobs_token(
    &[("github-token", READ_ONLY_TOKEN)], &[("GITHUB_TOKEN", TOKEN)], READ_ONLY_TOKEN, None
)]
#[case::input_and_an_empty_variable(
    &[("github-token", READ_ONLY_TOKEN)], &[("GITHUB_TOKEN", "")], READ_ONLY_TOKEN, None
)]
#[case::input_and_another_token(
    &[("github-token", TOKEN)], &[("GITHUB_TOKEN", READ_ONLY_TOKEN)], READ_ONLY_TOKEN, Some("GITHUB_TOKEN")
)]
#[case::input_and_fullsends_variable(
    &[("github-token", TOKEN)], &[("REVIEW_TOKEN", READ_ONLY_TOKEN)], READ_ONLY_TOKEN, Some("REVIEW_TOKEN")
)]
fn a_given_token_is_used_or_the_variable_that_replaces_it_is_named(
    #[case] with: &[(&str, &str)],
    #[case] env: &[(&str, &str)],
    #[case] used: &str,
    #[case] replaced_by: Option<&str>,
) {
    let pr = Scenario::on(GitHub).opens(fixtures::CLEAN);
    let with = [with, &[("phase", "review")]].concat();
    let run = action_with_env(&pr, &with, env).succeeds();
    let requests = pr.server.requests();
    let sent: BTreeSet<_> = requests
        .iter()
        .filter(|request| !request.is_git())
        .filter_map(|request| request.header("authorization").split(' ').nth(1))
        .collect();
    assert_eq!(sent, BTreeSet::from([used]));
    match replaced_by {
        Some(variable) => expect_in(&run.stderr, &ignored("github-token", variable)),
        None => expect_not_in(&run.stderr, "is ignored"),
    }
}

fn ignored(input: &str, variable: &str) -> String {
    format!("::warning::The input {input} is ignored, because {variable} is set")
}

#[test]
fn a_variable_wins_over_an_input_with_a_warning() {
    let pr = Scenario::on(GitHub).opens(fixtures::CLEAN);
    let with = [("mode", "agents"), ("max-cost", "1")];
    let env = [
        ("FS_REVIEW_MODE", "checks"),
        ("FS_REVIEW_MAX_COST", "1"),
        ("FS_REVIEW_MAX_MINUTES", "5"),
    ];
    let run = action_with_env(&pr, &with, &env).succeeds();
    pr.model.expect_no_calls();
    run.expect_said(&ignored("mode", "FS_REVIEW_MODE"));
    assert_eq!(run.stderr.matches("is ignored").count(), 1);
}

#[test]
fn every_replaced_input_gets_a_warning_that_shows_no_value() {
    let pr = Scenario::on(GitHub).opens(fixtures::CLEAN);
    let action = yaml(&read("action.yml"));
    for (variable, expression) in action["runs"]["env"].as_object().unwrap() {
        let input = inputs_in(expression)[0];
        let run = action_with_env(&pr, &[(input, "given-value")], &[(variable, "")]);
        let run = match input {
            "github-token" => run.env(variable, "another-value"),
            _ => run,
        };
        let run = run.env("GITHUB_EVENT_NAME", "push").run();
        run.expect_said(&ignored(input, variable));
        expect_not_in(&run.said(), "-value");
    }
}

#[test]
fn the_inputs_of_another_action_are_left_alone() {
    let pr = Scenario::on(GitHub).opens(fixtures::CLEAN);
    let run = pr.ci().env("INPUT_MODEL", "another").succeeds();
    expect_not_in(&run.stderr, "is ignored");
}

#[test]
fn with_only_a_model_the_action_reviews_and_sets_the_outputs_that_it_declares() {
    let pr = Scenario::on(GitHub).opens_with_bug();
    action(&pr, &[])
        .env("GITHUB_OUTPUT", pr.file("outputs"))
        .succeeds();
    pr.expect_changes_requested();
    let outputs = fs::read_to_string(pr.file("outputs")).unwrap();
    let names: BTreeSet<_> = outputs
        .lines()
        .filter_map(|line| Some(line.split_once('=')?.0))
        .collect();
    assert_eq!(names, keys(&yaml(&read("action.yml"))["outputs"]));
}

#[test]
fn inputs_that_were_left_out_keep_the_protected_paths_and_the_repositorys_settings() {
    let pr = Scenario::on(GitHub)
        .with_settings("advisory: true\n")
        .opens(&[("scripts/deploy.py", "print(1)\n")]);
    action(&pr, &[]).succeeds();
    pr.expect_standing(Standing::of("pending", &[]));
    pr.expect_status_says("[advisory]");
}

#[test]
fn the_phases_run_as_the_example_has_them() {
    let pr = Scenario::on(GitHub).opens_with_bug();
    let result = pr.file("review.json");
    let without_key = |phase| {
        [
            ("phase", phase),
            ("result", result.as_str()),
            ("model", ""),
            ("api-key", ""),
            ("base-url", ""),
        ]
    };
    action(&pr, &without_key("begin")).succeeds();
    action(
        &pr,
        &[
            ("phase", "review"),
            ("result", &result),
            ("github-token", READ_ONLY_TOKEN),
        ],
    )
    .succeeds();
    action(&pr, &without_key("publish")).succeeds();
    pr.expect_changes_requested();
}

#[test]
fn the_job_that_follows_a_forks_job_settles_an_approval_and_reviews_no_strangers_push() {
    let pr = Scenario::on(GitHub)
        .forked()
        .by(OUTSIDER)
        .opens(&[("scripts/deploy.py", "print(1)\n")]);
    let follow = || {
        action(&pr, &[("number", "7")])
            .env("GITHUB_EVENT_NAME", "workflow_run")
            .succeeds()
    };
    pr.says(MAINTAINER, "/fs-review");
    let pr = pr.clone().reviewed();
    pr.expect_left_to_a_person();

    pr.is_approved_by(MAINTAINER);
    follow();
    assert_eq!(pr.standing().status, Some("success"));
    pr.author_pushes(fixtures::BUGGY);
    follow();
    assert!(pr.status().is_none());
    pr.model.expect_no_calls();
}

#[test]
fn each_input_sets_a_variable_that_is_read() {
    let action = yaml(&read("action.yml"));
    let help = Laptop::new().job(&["run", "--help"]).succeeds().stdout + "FS_REVIEW_STATE_KEY";
    let mut used = BTreeSet::from_iter(inputs_in(&action["runs"]["args"][0]));
    for (variable, input) in action["runs"]["env"].as_object().unwrap() {
        expect_in(&help, variable);
        used.extend(inputs_in(input));
    }
    assert_eq!(used, keys(&action["inputs"]));
}

#[test]
fn the_examples_use_only_inputs_that_exist() {
    let (action, workflows) = (yaml(&read("action.yml")), examples("github"));
    let jobs = workflows
        .iter()
        .flat_map(|workflow| workflow["jobs"].as_object().unwrap().values());
    let steps = jobs.flat_map(|job| job["steps"].as_array().unwrap());
    let ours = steps.filter(|step| text(&step["uses"]).starts_with("OWNER/fs-review@"));
    let used: BTreeSet<_> = ours.flat_map(|step| keys(&step["with"])).collect();
    assert!(
        used.contains("phase") && used.is_subset(&keys(&action["inputs"])),
        "{used:?}"
    );

    let (spec, pipelines) = (
        yaml(
            read("gitlab-ci-component.yml")
                .split("\n---\n")
                .next()
                .unwrap(),
        ),
        examples("gitlab"),
    );
    let used: BTreeSet<_> = pipelines
        .iter()
        .flat_map(|pipeline| keys(&pipeline["include"][0]["inputs"]))
        .collect();
    assert!(
        used.contains("since") && used.is_subset(&keys(&spec["spec"]["inputs"])),
        "{used:?}"
    );
}

#[test]
fn the_template_is_a_copy_of_the_component() {
    let is_same = read("gitlab-ci-component.yml") == read("templates/fs-review.yml");
    assert!(
        is_same,
        "run: cp gitlab-ci-component.yml templates/fs-review.yml"
    );
}
