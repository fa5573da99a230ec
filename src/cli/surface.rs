//! What users write against: the reference of flags is generated, and nothing that was released may go.

use std::{collections::BTreeSet, env, fs, path::PathBuf};

use clap::{Arg, Command, CommandFactory};
use itertools::Itertools;
use serde_json::Value;

use super::Cli;

const INTRODUCTION: &str = "# Commands and flags

This page is generated from the program. A flag wins over its variable, and an empty variable counts as unset. Keys and
tokens have no flag: see [Models](models.md), [GitHub](github.md), [GitLab](gitlab.md), [Gitea](gitea.md) and [Trackers](trackers.md).
`FS_REVIEW_LOG=debug` logs more.

The exit status is 0 for a finished review or a skip, and 3 for an error or an incomplete review. `local` and `eval` exit
with 1 when they block.
";

fn path(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn read(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap()
}

fn expect_current(name: &str, text: &str) {
    if env::var_os("UPDATE_SCHEMAS").is_some() {
        fs::write(path(name), text).unwrap();
    }
    assert!(
        read(name) == text,
        "{name} is stale: run `UPDATE_SCHEMAS=1 cargo test`"
    );
}

/// Every command below this one, with the words that call it.
fn commands(parent: &Command, prefix: &str) -> Vec<(String, Command)> {
    let with_children = |command: &Command| {
        let name = format!("{prefix}{}", command.get_name());
        [
            vec![(name.clone(), command.clone())],
            commands(command, &format!("{name} ")),
        ]
        .concat()
    };
    parent.get_subcommands().flat_map(with_children).collect()
}

fn spelling(arg: &Arg) -> String {
    let value = arg
        .get_value_names()
        .filter(|_| arg.get_action().takes_values())
        .map(|names| names.iter().join(" "));
    match (arg.get_long(), value) {
        (Some(long), Some(value)) if arg.is_require_equals_set() => format!("--{long}[={value}]"),
        (long, value) => long
            .map(|long| format!("--{long}"))
            .into_iter()
            .chain(value)
            .join(" "),
    }
}

fn choices(arg: &Arg) -> Vec<String> {
    let choices = if arg.get_action().takes_values() {
        arg.get_possible_values()
    } else {
        Vec::new()
    };
    choices
        .iter()
        .filter(|choice| !choice.is_hide_set())
        .map(|choice| choice.get_name().to_owned())
        .collect()
}

fn table<'a>(args: impl Iterator<Item = &'a Arg>) -> String {
    let row = |arg: &Arg| {
        let variable = arg
            .get_env()
            .map(|name| format!("`{}`", name.display()))
            .unwrap_or_default();
        let choices = Some(choices(arg))
            .filter(|all| !all.is_empty())
            .map(|all| format!("One of {}", all.join(", ")));
        let default = arg
            .get_default_values()
            .first()
            .map(|value| format!("Default: {}", value.display()));
        let meaning = arg
            .get_help()
            .map(ToString::to_string)
            .into_iter()
            .chain(choices)
            .chain(default)
            .join(". ");
        format!(
            "| `{}` | {variable} | {} |\n",
            spelling(arg),
            meaning.replace('|', "\\|")
        )
    };
    let rows: String = args.filter(|arg| !arg.is_hide_set()).map(row).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("\n| Flag | Variable | Meaning |\n|---|---|---|\n{rows}")
    }
}

#[test]
fn no_two_flags_collide() {
    Cli::command().debug_assert();
}

#[test]
fn only_commands_that_call_a_model_show_its_flags() {
    let showing = commands(&Cli::command(), "")
        .into_iter()
        .filter_map(|(name, mut command)| {
            let help = command.render_long_help().to_string();
            help.contains("--fallback-model").then_some(name)
        });
    assert_eq!(
        showing.collect_vec(),
        [
            "review", "run", "poll", "doctor", "local", "replay", "eval run"
        ]
    );
    let hidden = ["fs-review", "context", "--model", "openai/x"];
    assert!(Cli::command().try_get_matches_from(hidden).is_ok());
}

#[test]
fn the_reference_is_current() {
    let (mut page, mut shared) = (INTRODUCTION.to_owned(), Vec::<(String, String)>::new());
    for (name, command) in commands(&Cli::command(), "") {
        let under = |heading| {
            table(
                command
                    .get_arguments()
                    .filter(|arg| arg.get_help_heading() == heading),
            )
        };
        page += &format!(
            "\n## `{name}`\n\n{}.\n{}",
            command.get_about().unwrap(),
            under(None)
        );
        let headings = command
            .get_arguments()
            .filter(|arg| !arg.is_hide_set())
            .filter_map(Arg::get_help_heading)
            .unique()
            .collect_vec();
        let mut links = Vec::new();
        for heading in headings {
            let group = (heading.to_owned(), under(Some(heading)));
            match shared.iter().find(|(known, _)| known == heading) {
                Some(known) if *known != group => page += &group.1,
                known => {
                    links.push(format!(
                        "[{heading}](#{})",
                        heading.to_lowercase().replace(' ', "-").replace('\'', "")
                    ));
                    shared.extend(known.is_none().then_some(group));
                }
            }
        }
        if !links.is_empty() {
            page += &format!("\nAlso: {}.\n", links.join(", "));
        }
    }
    page.extend(
        shared
            .iter()
            .map(|(heading, table)| format!("\n## {heading}\n{table}")),
    );
    expect_current("docs/reference.md", &page);
}

/// The fields and the allowed words of a JSON schema, by their place in a document.
fn fields(root: &Value, schema: &Value, place: &str, found: &mut BTreeSet<String>) {
    if let Some(target) = schema["$ref"]
        .as_str()
        .and_then(|reference| root.pointer(&reference[1..]))
    {
        fields(root, target, place, found);
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        found.insert(format!("{place}.{name}"));
        fields(root, field, &format!("{place}.{name}"), found);
    }
    let words = schema["enum"]
        .as_array()
        .into_iter()
        .flatten()
        .chain(schema.get("const"));
    found.extend(
        words
            .filter_map(Value::as_str)
            .map(|word| format!("{place} = {word}")),
    );
    let alternatives = ["anyOf", "oneOf", "allOf"]
        .into_iter()
        .filter_map(|key| schema[key].as_array())
        .flatten();
    for inner in alternatives
        .chain(schema.get("items"))
        .chain(schema.get("additionalProperties"))
    {
        fields(root, inner, place, found);
    }
}

fn surface() -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for (name, command) in commands(&Cli::command(), "") {
        for arg in command.get_arguments() {
            let flag = arg
                .get_long()
                .map_or_else(|| "ARGUMENT".to_owned(), |long| format!("--{long}"));
            found.extend(
                arg.get_env()
                    .map(|variable| format!("variable {}", variable.display())),
            );
            found.extend(
                choices(arg)
                    .iter()
                    .map(|choice| format!("command {name} {flag} {choice}")),
            );
            found.insert(format!("command {name} {flag}"));
        }
    }
    let yaml = |name| {
        serde_saphyr::from_str::<Value>(read(name).split("\n---\n").next().unwrap()).unwrap()
    };
    let (action, component) = (yaml("action.yml"), yaml("gitlab-ci-component.yml"));
    for (kind, names) in [
        ("action input", &action["inputs"]),
        ("action output", &action["outputs"]),
        ("component input", &component["spec"]["inputs"]),
    ] {
        found.extend(
            names
                .as_object()
                .unwrap()
                .keys()
                .map(|name| format!("{kind} {name}")),
        );
    }
    for document in ["review", "settings"] {
        let schema =
            serde_json::from_str(&read(&format!("schemas/{document}.schema.json"))).unwrap();
        fields(&schema, &schema, document, &mut found);
    }
    found
}

#[test]
fn every_released_flag_input_setting_and_result_field_is_still_there() {
    const RELEASED: &str = "tests/fixtures/contract.txt";
    let (released, surface) = (read(RELEASED), surface());
    let gone = released
        .lines()
        .filter(|line| !surface.contains(*line))
        .collect_vec();
    assert!(
        gone.is_empty(),
        "users rely on these, so bring them back: {gone:#?}"
    );
    expect_current(RELEASED, &(surface.iter().join("\n") + "\n"));
}
