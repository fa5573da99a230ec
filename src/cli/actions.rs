//! The inputs, the step summary and the step outputs of GitHub Actions.
//!
//! `action.yml` copies each input to a variable. The runner skips the copy if the workflow, the job or the step sets
//! that variable in its `env`. It always passes the input as `INPUT_NAME` too, so we can detect this.

use std::{
    io::{self, Write},
    path::Path,
};

use super::{Result, files, variable};
use crate::{job::Finished, render::inert, store::result_v1::Review};

/// The runner drops a summary of more than 1 MiB.
const MAX_SUMMARY_BYTES: usize = 1_000_000;

/// The variables in which the runner passes the tokens that are inputs.
pub const TOKEN_INPUTS: [&str; 2] = ["INPUT_GITHUB-TOKEN", "INPUT_JOB-TOKEN"];

/// Returns one of the Action's inputs. `None` if it is empty, or if another action runs this program.
fn input(name: &str) -> Option<String> {
    variable("INPUT_JOB-TOKEN")?;
    variable(&format!("INPUT_{}", name.to_uppercase()))
}

/// Returns the input `github-token`, if it should be used in place of `GITHUB_TOKEN`.
///
/// Many workflows set that variable to the job's own token for other steps, so that value does not override the input.
pub fn preferred_token() -> Option<String> {
    let in_variable = variable("GITHUB_TOKEN");
    input("github-token").filter(|_| in_variable.is_none() || in_variable == input("job-token"))
}

/// Returns each input with its variable, from the lines of `action.yml` such as `VARIABLE: ${{ inputs.NAME }}`.
pub fn inputs_and_variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("../../action.yml").lines().filter_map(|line| {
        let (variable, expression) = line.trim().split_once(": ${{ inputs.")?;
        Some((expression.split(' ').next()?, variable))
    })
}

/// Adds a warning to the job for each input that a variable overrides.
pub fn warn_of_ignored_inputs() {
    for (name, usual_variable) in inputs_and_variables() {
        let Some(given) = input(name) else { continue };
        let source = match name {
            "github-token" if variable("REVIEW_TOKEN").is_some() => "REVIEW_TOKEN",
            "github-token" if preferred_token().is_some() => continue,
            _ => usual_variable,
        };
        if variable(source) != Some(given) {
            // The logger escapes workflow commands, so write directly. Both names come from our own `action.yml`.
            let _ = writeln!(
                io::stderr(),
                "::warning::The input {name} is ignored, because {source} is set in the env of the step, the job \
                 or the workflow. Remove one of the two."
            );
        }
    }
}

/// Adds the review, or the reason for a skip, to the step summary.
pub fn write_summary(finished: &Finished, review: Option<&Review>) -> Result<()> {
    if let Some(file) = variable("GITHUB_STEP_SUMMARY") {
        let skipped = finished
            .skipped
            .as_ref()
            .map(|reason| format!("fs-review skipped this: {}.", inert::markdown(reason)));
        if let Some(summary) = skipped.as_ref().or(review.map(|review| &review.body)) {
            files::append(
                Path::new(&file),
                &format!(
                    "{}\n",
                    &summary[..summary.floor_char_boundary(MAX_SUMMARY_BYTES)]
                ),
            )?;
        }
    }
    Ok(())
}

/// Sets the step outputs that `action.yml` declares.
pub fn write_outputs(
    finished: &Finished,
    review: Option<&Review>,
    result_file: Option<&Path>,
) -> Result<()> {
    if let Some(file) = variable("GITHUB_OUTPUT") {
        let findings = review.map_or(&[][..], |review| &review.findings);
        let skipped = finished.skipped.as_ref().map(|_| "skipped".to_owned());
        let outputs = [
            (
                "action",
                skipped.or(review.map(|review| review.action.to_string())),
            ),
            (
                "complete",
                Some(review.is_some_and(|review| review.complete).to_string()),
            ),
            ("findings", Some(findings.len().to_string())),
            (
                "blocking",
                Some(
                    findings
                        .iter()
                        .filter(|finding| finding.blocking)
                        .count()
                        .to_string(),
                ),
            ),
            ("status", finished.status.map(|status| status.to_string())),
            ("skipped", finished.skipped.clone()),
            ("review-due", Some(finished.review_is_due.to_string())),
            ("comment-url", finished.comment_url.clone()),
            ("result", result_file.map(|file| file.display().to_string())),
        ];
        // Remove line breaks, so that a value cannot set another output.
        let lines = outputs.map(|(name, value)| {
            format!(
                "{name}={}\n",
                value.unwrap_or_default().replace(char::is_control, " ")
            )
        });
        files::append(Path::new(&file), &lines.concat())?;
    }
    Ok(())
}
