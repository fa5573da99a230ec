//! Reads the commands and the repository's files, for the tests in this folder.

use std::{env, fs, path::PathBuf};

use clap::{Arg, Command, CommandFactory};
use serde_json::Value;

use crate::cli::Cli;

fn path(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(name)
}

pub fn read(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap()
}

/// Parses the first document of a YAML file.
pub fn read_yaml(name: &str) -> Value {
    serde_saphyr::from_str(read(name).split("\n---\n").next().unwrap()).unwrap()
}

/// Asserts that a generated file contains `text`. With `UPDATE_SCHEMAS` set, writes the file first.
pub fn expect_current(name: &str, text: &str) {
    if env::var_os("UPDATE_SCHEMAS").is_some() {
        fs::write(path(name), text).unwrap();
    }
    assert!(
        read(name) == text,
        "{name} is stale: run `UPDATE_SCHEMAS=1 cargo test`"
    );
}

/// Returns every command and subcommand with its full name, such as `eval run`.
pub fn all_commands() -> Vec<(String, Command)> {
    subcommands(&Cli::command(), "")
}

fn subcommands(parent: &Command, prefix: &str) -> Vec<(String, Command)> {
    let mut found = Vec::new();
    for command in parent.get_subcommands() {
        let name = format!("{prefix}{}", command.get_name());
        let children = subcommands(command, &format!("{name} "));
        found.push((name, command.clone()));
        found.extend(children);
    }
    found
}

/// Returns the lines under the heading "Examples:" in a command's help, including the comments.
pub fn examples(command: &Command) -> Vec<String> {
    let text = command.get_after_help().map(ToString::to_string);
    let text = text.unwrap_or_default();
    let lines = text.lines().skip(1);
    lines.map(|line| line.trim().to_owned()).collect()
}

/// Returns the values that a flag accepts, or nothing if they are not a fixed list.
pub fn choices(arg: &Arg) -> Vec<String> {
    if !arg.get_action().takes_values() {
        return Vec::new();
    }
    arg.get_possible_values()
        .iter()
        .filter(|choice| !choice.is_hide_set())
        .map(|choice| choice.get_name().to_owned())
        .collect()
}
