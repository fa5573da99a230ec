//! Generates the reference pages of the commands and of the CI inputs.

use std::collections::HashMap;

use clap::{Arg, ArgAction, Command, CommandFactory};
use itertools::Itertools;
use regex::Captures;
use serde_json::Value;

use super::sources::{all_commands, choices, examples, expect_current, read_yaml};
use crate::{
    cli::{
        Cli, actions,
        shared_flags::{FORGE, MODELS, SETTINGS, TRACKERS},
    },
    text::pattern,
};

const SHARED_HEADINGS: [&str; 4] = [SETTINGS, MODELS, TRACKERS, FORGE];

const COMMANDS_INTRODUCTION: &str = "\
# Commands

Every command, with its examples, flags and variables. This page is generated from `fs-review COMMAND --help`.

A flag overrides its variable, and an empty variable counts as unset. A `LIST` is separated by commas. Results go to
standard output, and progress goes to standard error.

After the commands come the [shared flags](#shared-flags), the [variables that have no flag](#variables-without-a-flag)
and the [exit codes](#exit-codes).
";

const OTHER_VARIABLES: &str = "
## Variables without a flag

Keys and tokens have no flag, because other processes can read a command line.

| Variable | Description |
|---|---|
| `FS_REVIEW_API_KEY` | The key for `--model`. [Models](../guides/models.md) lists each provider's own variables. |
| `GITHUB_TOKEN`, or `GH_TOKEN` | The token for [GitHub](../start/github.md). |
| `GITLAB_TOKEN` | The token for [GitLab](../start/gitlab.md). |
| `GITEA_TOKEN` | The token for [Gitea](../start/gitea.md). Outside CI it also needs `GITEA_HOST`. |
| `GH_HOST`, `GITLAB_HOST`, `GITEA_HOST` | Your own server, as a host name or a URL. Its forge's token is sent only there. |
| `REVIEW_TOKEN` | In GitHub Actions and GitLab CI, a token that overrides the ones above. |
| `LINEAR_API_KEY`, `JIRA_API_TOKEN` | The keys for [Linear and Jira](trackers.md). |
| `FS_REVIEW_STATE_KEY` | A secret that signs the state in the sticky comment. |
| `FULLSEND_OUTPUT_DIR` | The folder for the result that [fullsend](../guides/fullsend.md) reads. |
| `HTTPS_PROXY`, `HTTP_PROXY`, `NO_PROXY` | The proxy settings. |
| `FS_REVIEW_LOG` | The log level: `warn`, `info` (the default) or `debug`. |
| `NO_COLOR` | Turns colour off. |
";

const EXIT_CODES: &str = "
## Exit codes

| Code | Command | Meaning |
|---|---|---|
| 0 | Any | The command finished. This includes a skipped review, a review that requests changes, and failing tests under `tests` |
| 0 | `review --exit-code` | The verdict is `approve` |
| 1 | `review --exit-code` | The verdict is `request-changes` |
| 1 | `local` | A finding blocks the commit |
| 1 | `eval run`, `eval report` | The run failed `--fail-on-regression`, `--min-caught` or `--max-unfounded` |
| 2 | `review --exit-code` | The verdict is `comment` |
| 3 | Any | An error, an invalid flag, an incomplete review, or a failed check in `doctor` |
| 4 | `review --exit-code` | The verdict is `reject` |

There are three exceptions to code 3:

- `review --exit-code` exits with the verdict's code if an incomplete review already has a blocking finding.
- `local` exits with 0 after its own errors, so that they never block a commit. Under `pre-commit run` it exits with 3.
- `poll --emit-pipeline` exits with 0 if it wrote the file, so that the child pipeline starts.
";

const SHARED_INTRODUCTION: &str = "
## Shared flags

Several commands take these flags. Each command above lists the ones that it uses. A default of \"from the settings\" means
the repository's [`.fs-review.yaml`](settings.md), which the flag overrides.
";

const ACTION_INTRODUCTION: &str = "\
# Inputs and outputs

The inputs and outputs of the GitHub Action, and the inputs of the GitLab component. This page is generated from
`action.yml` and `gitlab-ci-component.yml`. [Gitea](../start/gitea.md) uses neither: its workflow sets the variables of
[`fs-review run`](commands.md#run).

## Action inputs

See [GitHub](../start/github.md) for the setup, and [Models](../guides/models.md) for model names and keys.
Separate the items of a list with commas or line breaks. An empty input counts as unset.
";

const ACTION_NOTES: &str = "
For any other option of [`fs-review run`](commands.md#run), set its variable in the step's `env`.
`REVIEW_PROTECTED_PATHS` has no input, because an empty value means that no path is protected.

A variable in the `env` of the step, the job or the workflow overrides its input, and the job logs a warning. There is one
exception: `github-token` overrides a `GITHUB_TOKEN` that is empty or holds the job's own token.

## Action outputs

The step succeeds for every finished review, whatever the verdict. It fails for an error or an incomplete review.
";

const COMPONENT_INTRODUCTION: &str = "
## GitLab component inputs

See [GitLab](../start/gitlab.md) for the setup. Store `GITLAB_TOKEN` and `FS_REVIEW_API_KEY` as masked CI/CD
variables. For any other option of [`fs-review poll`](commands.md#poll), set its variable as a CI/CD variable too.
";

/// Formats a Markdown table without its empty columns. Returns an empty string if there are no rows.
fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = rows.collect_vec();
    if rows.is_empty() {
        return String::new();
    }
    let is_used = |column: &usize| rows.iter().any(|row| !row[*column].is_empty());
    let columns = (0..N).filter(is_used).collect_vec();
    let line = |row: &[String; N]| {
        let mut cells = columns
            .iter()
            .map(|column| row[*column].replace('|', "\\|"));
        format!("| {} |\n", cells.join(" | "))
    };
    format!(
        "\n{}|{}\n{}",
        line(&header.map(String::from)),
        "---|".repeat(columns.len()),
        rows.iter().map(line).join("")
    )
}

/// Formats the flags and variables in a help text as inline code.
fn with_code(help: &str) -> String {
    let names = pattern(r"`[^`]*`|--[a-z][a-z-]*|\b[A-Z]+_[A-Z_]+\b");
    let format = |found: &Captures| code(found[0].trim_matches('`'));
    names.replace_all(help, format).into_owned()
}

/// Formats text as inline code. Empty text stays empty.
fn code(text: &str) -> String {
    if text.is_empty() {
        String::new()
    } else {
        format!("`{text}`")
    }
}

fn link(label: &str, heading: &str) -> String {
    format!("[{label}](#{})", heading.to_lowercase().replace(' ', "-"))
}

/// Splits a description into its text and the value between `open` and `close` at its end, which may be missing.
fn split_suffix<'a>(description: &'a str, open: &str, close: char) -> (&'a str, &'a str) {
    let (text, value) = description.split_once(open).unwrap_or((description, ""));
    (text, value.trim_end_matches(close))
}

/// Returns a flag with its value as a user types it, such as `--base REV`.
fn usage(arg: &Arg) -> String {
    let value = arg
        .get_value_names()
        .filter(|_| arg.get_action().takes_values())
        .map(|names| names.iter().join(" "));
    match (arg.get_long(), value) {
        (Some(long), Some(value)) if arg.is_require_equals_set() => format!("--{long}[={value}]"),
        (Some(long), Some(value)) => format!("--{long} {value}"),
        (Some(long), None) => format!("--{long}"),
        (None, Some(value)) if matches!(arg.get_action(), ArgAction::Append) => {
            format!("{value}...")
        }
        (None, value) => value.unwrap_or_default(),
    }
}

fn flag_row(arg: &Arg) -> [String; 4] {
    let help = arg.get_help().unwrap().to_string();
    let (help, variable) = split_suffix(&help, " [env: ", ']');
    let (help, default) = split_suffix(help, " [default: ", ']');
    let variable = arg.get_env().map_or(variable, |it| it.to_str().unwrap());
    let default = match arg.get_default_values() {
        [value, ..] => code(value.to_str().unwrap()),
        [] if default.contains(' ') => with_code(default),
        [] => code(default),
    };
    let help = with_code(help);
    let description = match choices(arg).iter().map(|it| code(it)).join(", ") {
        choices if choices.is_empty() || arg.is_hide_possible_values_set() => format!("{help}."),
        choices => format!("{help}. One of {choices}."),
    };
    [code(&usage(arg)), code(variable), default, description]
}

fn flag_table<'a>(flags: impl Iterator<Item = &'a Arg>) -> String {
    let header = ["Flag", "Variable", "Default", "Description"];
    table(header, flags.map(flag_row))
}

fn flags_under<'a>(command: &'a Command, heading: &str) -> impl Iterator<Item = &'a Arg> {
    let flags = command.get_arguments();
    flags.filter(move |flag| flag.get_help_heading() == Some(heading))
}

/// Links to each group of shared flags that a command uses, and names the flags if it uses only some of a group.
fn shared_flag_links(command: &Command) -> String {
    let group = |heading: &str| {
        let (hidden, shown): (Vec<&Arg>, Vec<&Arg>) =
            flags_under(command, heading).partition(|flag| flag.is_hide_set());
        let mut names = shown
            .iter()
            .map(|flag| format!("`--{}`", flag.get_long().unwrap()));
        match (shown.len(), hidden.len()) {
            (0, _) => None,
            (_, 0) => Some(format!("- {}: all\n", link(heading, heading))),
            _ => Some(format!(
                "- {}: {}\n",
                link(heading, heading),
                names.join(", ")
            )),
        }
    };
    let list: String = SHARED_HEADINGS.into_iter().filter_map(group).collect();
    if list.is_empty() {
        list
    } else {
        format!("\nShared flags:\n\n{list}")
    }
}

fn command_section(name: &str, command: &Command) -> String {
    let is_shared = |heading| SHARED_HEADINGS.contains(&heading);
    let own_flags = command
        .get_arguments()
        .filter(|flag| !flag.is_hide_set() && !flag.get_help_heading().is_some_and(is_shared));
    format!(
        "\n## `{name}`\n\n{}.\n\n```sh\n{}\n```\n{}{}",
        command.get_about().unwrap(),
        examples(command).join("\n"),
        flag_table(own_flags),
        shared_flag_links(command)
    )
}

#[test]
fn the_page_of_commands_is_current() {
    let program = Cli::command();
    let overview = program.get_subcommands().map(|command| {
        let name = command.get_name();
        let about = command.get_about().unwrap();
        [link(&code(name), name), format!("{about}.")]
    });
    let mut page = COMMANDS_INTRODUCTION.to_owned();
    page += &table(["Command", "Description"], overview);
    for (name, command) in all_commands() {
        page += &command_section(&name, &command);
    }
    page += SHARED_INTRODUCTION;
    // `run` uses every shared flag.
    let run = program.find_subcommand("run").unwrap();
    for heading in SHARED_HEADINGS {
        page += &format!("\n### {heading}\n{}", flag_table(flags_under(run, heading)));
    }
    page += OTHER_VARIABLES;
    page += EXIT_CODES;
    expect_current("docs/reference/commands.md", &page);
}

fn entries(mapping: &Value) -> impl Iterator<Item = (&String, &Value)> {
    mapping.as_object().unwrap().iter()
}

fn description(entry: &Value) -> &str {
    entry["description"].as_str().unwrap()
}

/// Returns the default of an input and its description. An input that is empty by default can describe what that
/// means in a last sentence that starts with "Default:".
fn default_and_description(input: &Value) -> [String; 2] {
    let (description, described) = split_suffix(description(input), " Default: ", '.');
    let default = match &input["default"] {
        _ if !described.is_empty() => described.to_owned(),
        Value::Null => String::new(),
        Value::String(text) => code(text),
        other => code(&other.to_string()),
    };
    [default, description.to_owned()]
}

#[test]
fn the_page_of_inputs_is_current() {
    let action = read_yaml("action.yml");
    let component = read_yaml("gitlab-ci-component.yml");
    let variables: HashMap<&str, &str> = actions::inputs_and_variables().collect();

    let action_inputs = entries(&action["inputs"])
        .filter(|(name, _)| *name != "job-token")
        .map(|(name, input)| {
            let variable = variables.get(name.as_str()).unwrap_or(&"");
            let [default, description] = default_and_description(input);
            [code(name), code(variable), default, description]
        });
    let outputs = entries(&action["outputs"])
        .map(|(name, output)| [code(name), description(output).to_owned()]);
    let component_inputs = entries(&component["spec"]["inputs"]).map(|(name, input)| {
        let [default, description] = default_and_description(input);
        [code(name), default, description]
    });
    let page = [
        ACTION_INTRODUCTION,
        &table(
            ["Input", "Variable", "Default", "Description"],
            action_inputs,
        ),
        ACTION_NOTES,
        &table(["Output", "Description"], outputs),
        COMPONENT_INTRODUCTION,
        &table(["Input", "Default", "Description"], component_inputs),
    ];
    expect_current("docs/reference/inputs.md", &page.concat());
}
