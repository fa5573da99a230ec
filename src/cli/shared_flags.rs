//! Decides which of the shared flags each command shows in its help.
//!
//! Every command that flattens `OperatorOptions` accepts all of its flags, so that a script can pass the same ones to
//! each. The flags that have no effect on a command are hidden from its help.

use clap::{Arg, Command};

/// The help headings of the shared flags.
pub const SETTINGS: &str = "Settings";
pub const MODELS: &str = "Models";
pub const TRACKERS: &str = "Trackers";
pub const FORGE: &str = "Forge";

/// Hides the shared flags that `command` or its subcommands do not use.
pub fn hide_unused(command: Command) -> Command {
    let name = command.get_name().to_owned();
    hide_unused_in(command, &name)
}

fn hide_unused_in(command: Command, name: &str) -> Command {
    command
        .mut_args(|flag| {
            let hidden = !is_used_by(name, &flag);
            flag.hide(hidden)
        })
        .mut_subcommands(|subcommand| {
            let name = format!("{name} {}", subcommand.get_name());
            hide_unused_in(subcommand, &name)
        })
}

/// Whether a flag has an effect on the command with this full name, such as `eval run`.
fn is_used_by(command: &str, flag: &Arg) -> bool {
    let runs_jobs = matches!(command, "run" | "poll");
    let reviews_pulls = runs_jobs || matches!(command, "review" | "replay");
    let calls_models = reviews_pulls || matches!(command, "doctor" | "local" | "eval run");
    let loads_rules = !matches!(command, "stats" | "tests");
    let uses_forge = !matches!(command, "local" | "eval run");
    let long = flag.get_long().unwrap_or_default();
    match flag.get_help_heading() {
        Some(MODELS) => calls_models,
        Some(TRACKERS) => uses_forge && loads_rules && !matches!(command, "findings" | "fix"),
        Some(FORGE) if command == "poll" => long.starts_with("gitlab-"),
        Some(FORGE) => uses_forge,
        Some(SETTINGS) => match long {
            "mode" | "protected-paths" | "remote-bases" => loads_rules,
            "severity-threshold" => loads_rules && !matches!(command, "context" | "agents explain"),
            "advisory" => reviews_pulls || matches!(command, "publish" | "doctor"),
            "skip-authors" => runs_jobs || command == "publish",
            "other-repos" => reviews_pulls || matches!(command, "context" | "local"),
            "quote-private" => reviews_pulls || command == "context",
            "author-model" => reviews_pulls,
            "max-reviews-per-day" | "max-replies-per-day" => runs_jobs,
            "name" | "login" => {
                uses_forge && !matches!(command, "doctor" | "tests" | "agents explain")
            }
            _ => true,
        },
        _ => true,
    }
}
