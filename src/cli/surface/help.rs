//! Checks that each command's help has the right flags and a valid example.

use clap::{Arg, Command, CommandFactory};
use itertools::Itertools;
use rstest::rstest;

use super::sources::{all_commands, examples};
use crate::{cli::Cli, text::pattern};

/// Splits an example into words as a shell would, and drops any redirection.
fn words(line: &str) -> Vec<&str> {
    pattern(r"'[^']*'|\S+")
        .find_iter(line)
        .map(|word| word.as_str().trim_matches('\''))
        .take_while(|word| *word != ">")
        .collect()
}

#[test]
fn no_two_flags_collide() {
    Cli::command().debug_assert();
}

#[test]
fn every_command_ends_its_help_with_examples_that_parse() {
    let program = (String::new(), Cli::command());
    for (name, mut command) in all_commands().into_iter().chain([program]) {
        let examples = examples(&command);
        let calls = examples.iter().filter(|line| !line.starts_with('#'));
        for call in calls {
            assert!(call.starts_with(&format!("fs-review {name}")), "{call}");
            if let Err(error) = Cli::command().try_get_matches_from(words(call)) {
                panic!("{call}\n{error}");
            }
        }
        assert!(command.get_about().is_some(), "`{name}` has no summary");
        let help = command.render_long_help().to_string();
        let last = help.trim_end().lines().last().unwrap().trim();
        assert!(last.starts_with("fs-review "), "`{name}` has no example");
    }
}

#[test]
fn every_flag_has_a_description() {
    for (name, command) in all_commands() {
        for flag in command.get_arguments() {
            let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
            assert!(help.starts_with(char::is_uppercase), "{name}: {flag:?}");
        }
    }
}

#[rstest]
#[case("fallback-model", "review, run, poll, doctor, local, replay, eval run")]
#[case("max-reviews-per-day", "run, poll")]
#[case("skip-authors", "run, poll, publish")]
#[case(
    "jira-url",
    "review, run, poll, doctor, publish, context, agents explain, replay"
)]
fn a_shared_flag_is_shown_only_where_it_is_used(#[case] long: &str, #[case] expected: &str) {
    let shows = |command: &Command| {
        let mut flags = command.get_arguments();
        flags.any(|flag| flag.get_long() == Some(long) && !flag.is_hide_set())
    };
    let showing = all_commands()
        .into_iter()
        .filter_map(|(name, command)| shows(&command).then_some(name))
        .join(", ");
    assert_eq!(showing, expected);
}

#[rstest]
fn the_help_does_not_print_urls_that_may_hold_a_password(
    #[values("base-url", "provider-urls", "other-repos", "remote-bases")] long: &str,
) {
    for (name, command) in all_commands() {
        let mut flags = command.get_arguments();
        let flag = flags.find(|flag| flag.get_long() == Some(long));
        assert!(flag.is_none_or(Arg::is_hide_env_values_set), "{name}");
    }
}

#[test]
fn a_hidden_flag_is_accepted() {
    let call = words("fs-review context --model openai/x");
    assert!(Cli::command().try_get_matches_from(call).is_ok());
}
