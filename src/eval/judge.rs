//! Decides whether a finding is about a known bug.
//!
//! Code compares the places. A separate model call compares the descriptions.

use futures::future::join_all;

use super::{corpus::Bug, opinion::Opinion, run::Trial};
use crate::{
    digest::digest,
    model::{Ask, Models, Priority},
    record::{Label, Stage},
    redact,
    review::untrusted,
    store::result_v1::Finding,
};

pub const PROMPT: &str = include_str!("../../prompts/judge.system.md");
/// How far from a bug a finding may be. It may cite a nearby cause or effect instead of the faulty line.
const MAX_DISTANCE: u32 = 5;

/// A finding at the place of a known bug.
pub struct Pair<'a> {
    /// A digest of both descriptions, so that a judgement stops applying when either is reworded.
    pub id: String,
    pub bug: &'a Bug,
    pub finding: &'a Finding,
}

/// Pairs each known bug with each finding at its place.
pub fn pairs(trial: &Trial) -> Vec<Pair<'_>> {
    let all = itertools::iproduct!(&trial.case.bugs, &trial.findings);
    let near = all.filter(|(bug, finding)| is_at(finding, bug));
    near.map(|(bug, finding)| Pair {
        id: short_id([&claim_id(trial, finding), &bug.what]),
        bug,
        finding,
    })
    .collect()
}

/// Whether a finding reports a defect. Suggestions and nitpicks do not.
pub fn is_claim(finding: &Finding) -> bool {
    finding.label >= Label::Question
}

pub fn claim_id(trial: &Trial, finding: &Finding) -> String {
    short_id([&trial.case.id, &finding.place(), &finding.description])
}

fn short_id<const N: usize>(parts: [&String; N]) -> String {
    digest(parts)[..12].to_owned()
}

/// Whether a finding is at the bug's place. If it has no line numbers in the head, only the file is compared.
pub fn is_at(finding: &Finding, bug: &Bug) -> bool {
    let first = bug.lines.0.saturating_sub(MAX_DISTANCE);
    let last = bug.lines.1.saturating_add(MAX_DISTANCE);
    let lines = finding.lines().filter(|_| !finding.removed);
    finding.file == bug.file
        && lines.is_none_or(|lines| *lines.start() <= last && first <= *lines.end())
}

/// Asks the judge about each pair that has no opinion yet. If a call fails, the pair stays doubtful until the next run.
pub async fn add_opinions(models: &Models, trial: &mut Trial) {
    let open = pairs(trial)
        .into_iter()
        .filter(|pair| !trial.opinions.contains_key(&pair.id));
    let opinions = join_all(open.map(|pair| opinion(models, pair))).await;
    trial.opinions.extend(opinions.into_iter().flatten());
}

async fn opinion(
    models: &Models,
    Pair { id, bug, finding }: Pair<'_>,
) -> Option<(String, Opinion)> {
    let known = format!("{}\n{}", bug.place(), redact::mask(&bug.what));
    let claim = format!(
        "{}\n{}\n\n{}",
        finding.place(),
        finding.quote,
        finding.description
    );
    let task = format!(
        "{}\n\n{}",
        untrusted("known-defect", &known),
        untrusted("finding", &claim)
    );
    let ask = Ask {
        stage: Stage::Verification,
        name: &id,
        priority: Priority::Normal,
        model: None,
        system: PROMPT,
        shared: "",
        task: &task,
        tools: None,
    };
    let answer = models.ask::<Opinion>(ask).await;
    let opinion = answer
        .inspect_err(|error| tracing::warn!("cannot judge {}: {error}", finding.place()))
        .ok()?;
    Some((
        id,
        Opinion {
            reasoning: redact::mask(&opinion.reasoning).into_owned(),
            ..opinion
        },
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finding_is_at_a_bug_if_it_is_in_the_same_file_within_a_few_lines() {
        let bug = Bug {
            file: "a".into(),
            lines: (20, 22),
            what: "".into(),
            needs_other_files: false,
            fixed_by: None,
        };
        let at = |file: &str, line, end_line| Finding {
            file: file.into(),
            line,
            end_line,
            ..Finding::default()
        };
        assert!(is_at(&at("a", Some(27), None), &bug) && is_at(&at("a", Some(1), Some(15)), &bug));
        assert!(!is_at(&at("a", Some(28), None), &bug) && !is_at(&at("b", Some(20), None), &bug));
        assert!(is_at(
            &Finding {
                removed: true,
                ..at("a", Some(90), None)
            },
            &bug
        ));
    }
}
