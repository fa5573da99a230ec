//! The text that `init` prints about a CodeRabbit file.

use itertools::Itertools;

use super::{
    imported::Imported,
    note::{Note, Notes},
};
use crate::{config::SETTINGS_FILE, render::inert};

const MAX_NAME_CHARS: usize = 100;

pub fn failure(source: &str, cause: &str) -> String {
    format!(
        "Nothing was carried over from {source}.\n{cause}\n\
         help: fix it and run `fs-review init` again, which prints what to add to {SETTINGS_FILE}\n"
    )
}

pub fn nothing(source: &str) -> String {
    format!("{source} has nothing that can be carried over.\n")
}

/// Lists what to add to an existing settings file.
pub fn addition(source: &str, yaml: &str) -> String {
    if yaml.is_empty() {
        return format!("{SETTINGS_FILE} has all that can be carried over from {source}.\n");
    }
    format!(
        "To carry {source} over, add this to {SETTINGS_FILE}. Where that has the key already, merge the two:\n\n{yaml}"
    )
}

/// Lists what was imported into a new settings file.
pub fn summary(source: &str, imported: &Imported) -> String {
    let lists = [
        ("ignore", imported.ignore.len()),
        ("paths", imported.paths.len()),
        ("rules", imported.rules.len()),
        ("skip_authors", imported.skip_authors.len()),
    ];
    let keys = lists
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .map(|(key, count)| format!("`{key}` ({count})"))
        .chain(imported.language.as_ref().map(|_| "`language`".into()))
        .chain(imported.summary.map(|_| "`summary`".into()))
        .join(", ");
    format!("Carried over from {source}: {keys}.\n")
}

/// Lists what was left out, and then what changed its meaning.
pub fn notes(notes: &Notes) -> String {
    let line = |(note, subjects): (&Note, &Vec<String>)| {
        let names = subjects
            .iter()
            .unique()
            .map(|name| format!("`{:.MAX_NAME_CHARS$}`", inert::one_line(name)))
            .join(", ");
        match note {
            Note::OtherKeys(section) if !section.is_empty() => {
                format!("- {} of `{section}`: {names}\n", label(note))
            }
            _ if names.is_empty() => format!("- {}.\n", label(note)),
            _ => format!("- {}: {names}\n", label(note)),
        }
    };
    let (left_out, changed): (Vec<_>, Vec<_>) =
        notes.iter().partition(|(note, _)| note.is_omission());
    [("Not carried over", left_out), ("To check", changed)]
        .into_iter()
        .filter(|(_, notes)| !notes.is_empty())
        .map(|(heading, notes)| format!("\n{heading}:\n{}", notes.into_iter().map(line).join("")))
        .collect()
}

fn label(note: &Note) -> &'static str {
    match note {
        Note::UnsupportedFilter => "Filters that our patterns cannot express",
        Note::UnsupportedRule => "Instructions for paths that our patterns cannot express",
        Note::EmptyFilter => {
            "Filters that are not text, as happens to a leading `!` without quotes"
        }
        Note::WiderExclusion => {
            "Filters that could exclude more here than in CodeRabbit, where a folder needs `/**`. \
             If you want one, add it to `ignore` without the `!`"
        }
        Note::ExcludesAll => "Filters that exclude every file",
        Note::IncludesCancelDefaults => {
            "Includes that may only cancel CodeRabbit's default exclusions. \
             To review only pull requests that touch them, add them to `paths`"
        }
        Note::IncludesWouldSkipMore => {
            "All includes, because one would miss files here, by its syntax or its letter case"
        }
        Note::Malformed => "Values that are incomplete or of the wrong type",
        Note::OtherKeys(_) => "Other keys",
        Note::IncludesSelectPullRequests => {
            "Includes became `paths`. A pull request that touches one is reviewed in full, and any other is skipped"
        }
        Note::WiderPattern => {
            "Paths that may match more here, such as the files in a folder of that name"
        }
        Note::OnlyAtTop => {
            "Patterns that match only in the top folder, as in CodeRabbit. \
             For every folder, remove the leading `/` that was added"
        }
        Note::LoginMatchesBot => "Logins that here also skip a bot of that name",
        Note::LostCharacters => "Instructions that lost characters, because the file is not UTF-8",
        Note::LetterCase => "Letter case matters in our patterns, unlike in CodeRabbit's",
    }
}
