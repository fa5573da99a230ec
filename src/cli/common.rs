//! Shared by all commands: the error type, the exit code of a failure, and helpers that read variables.

use std::env;

/// The exit code for any error, and for an incomplete review.
pub const FAILED: u8 = 3;

pub type Error = Box<dyn std::error::Error + Send + Sync>;

pub type Result<T> = std::result::Result<T, Error>;

/// Returns a variable's trimmed value. `None` if it is unset or blank.
pub fn variable(name: &str) -> Option<String> {
    env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

/// Returns a flag's trimmed value. `None` if it is unset or blank.
pub fn non_blank(value: &Option<String>) -> Option<&str> {
    value
        .as_deref()
        .map(str::trim)
        .filter(|value| !value.is_empty())
}

/// Splits a list at commas and line breaks, and drops the empty items.
pub fn split_list(text: &str) -> Vec<String> {
    text.split([',', '\n'])
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .map(str::to_owned)
        .collect()
}

/// Whether this is a CI job. `CI=1` does not count, because some editors set it for their coding agents.
pub fn is_in_ci() -> bool {
    let is_true = |name| variable(name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    ["CI", "GITHUB_ACTIONS", "GITLAB_CI"]
        .into_iter()
        .any(is_true)
}

/// Makes a command treat empty variables as unset, because CI passes an omitted input as an empty variable.
pub fn ignoring_empty_variables(command: clap::Command) -> clap::Command {
    let is_empty = |name: &std::ffi::OsStr| env::var_os(name).is_some_and(|value| value.is_empty());
    command
        .mut_args(|arg| {
            if arg.get_env().is_some_and(is_empty) {
                arg.env(None)
            } else {
                arg
            }
        })
        .mut_subcommands(ignoring_empty_variables)
}
