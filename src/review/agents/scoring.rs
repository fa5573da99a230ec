//! Mode `triage`: a small model categorises and scores the hunks, and the agent reads only the top flagged categories.

use std::collections::BTreeMap;

use futures::future::join_all;
use itertools::Itertools;
use minijinja::context;

use super::run::{self, AgentReport};
use crate::{
    config::{Agent, TriageSettings},
    model::{Ask, Priority},
    record::{ScoredBatch, Stage, TriageReport},
    redact::mask,
    review::prompt::{
        Audience, Batch, Failure, Piece, Session,
        answers::{Area, Scores, Sorting},
        render,
    },
};

const WHY: &str = "triage flagged hunks for it";

/// The hunks of one category, with their scores.
#[derive(Default)]
struct HunkGroup {
    pieces: Vec<Piece>,
    scores: ScoredBatch,
}

/// Scores the pieces, and has the agent read the top flagged categories and all pieces that could not be scored.
pub async fn read(
    session: &Session<'_>,
    agent: &Agent,
    pieces: Vec<Piece>,
) -> (AgentReport, TriageReport) {
    let settings = &session.prompts.rules.settings.triage;
    let mut scored = Vec::new();
    let mut unscored = Vec::new();
    for (batch, answer) in session
        .in_batches(pieces, |batch| ask(session, batch))
        .await
    {
        match answer {
            Ok(sorting) => scored.push((batch, sorting)),
            Err(failure) => {
                let cause = failure.cause();
                session.log.note(format!(
                    "Triage failed, so the agent got the hunks unsorted: {cause}"
                ));
                unscored.extend(batch.pieces);
            }
        }
    }
    let groups = rank(&scored, settings);
    let chosen = groups
        .iter()
        .filter(|group| group.scores.read)
        .map(|group| group.pieces.clone());
    let chosen = chosen.chain(Some(unscored).filter(|pieces| !pieces.is_empty()));
    let agents = [(agent, WHY)];
    let calls = chosen
        .map(|pieces| run::read(session, &agents, pieces))
        .collect_vec();
    let mut report = AgentReport::new(
        agent,
        if calls.is_empty() {
            "triage flagged nothing"
        } else {
            WHY
        },
    );
    for part in join_all(calls).await.into_iter().flatten() {
        report.claims.extend(part.claims);
        report.finished.extend(part.finished);
        report.missed.extend(part.missed);
    }
    let left_out = groups
        .iter()
        .filter(|group| !group.scores.read)
        .flat_map(|group| &group.scores.files);
    for path in left_out.chain(report.missed.keys()) {
        if report.finished.remove(path) {
            report.partly_read.insert(path.clone());
        }
    }
    let claims = scored
        .iter()
        .flat_map(|(_, sorting)| &sorting.claims)
        .unique()
        .map(|claim| mask(claim).into());
    let batches = groups.into_iter().map(|group| group.scores).collect();
    (
        report,
        TriageReport {
            claims: claims.collect(),
            batches,
            ..TriageReport::default()
        },
    )
}

/// Groups the hunks by category, the highest score first, and marks the groups that the agent will read.
fn rank(scored: &[(Batch, Sorting)], settings: &TriageSettings) -> Vec<HunkGroup> {
    let mut groups: BTreeMap<Area, HunkGroup> = BTreeMap::new();
    for (batch, sorting) in scored {
        for (number, piece) in (1..).zip(&batch.pieces) {
            let area = sorting
                .hunks
                .iter()
                .find(|tag| tag.number == number)
                .map(|tag| tag.category)
                .unwrap_or_default();
            let group = groups.entry(area).or_default();
            group.scores.category = area.to_string();
            group.pieces.push(piece.clone());
            raise_scores(
                &mut group.scores,
                sorting
                    .batches
                    .iter()
                    .find(|scores| scores.category == area),
                settings,
            );
        }
    }
    let top_score = |group: &HunkGroup| {
        group
            .scores
            .concern
            .max(group.scores.drift)
            .max(group.scores.risk)
            .max(group.scores.rules)
    };
    let mut groups = groups
        .into_values()
        .sorted_by(|one, other| top_score(other).total_cmp(&top_score(one)))
        .collect_vec();
    for group in groups
        .iter_mut()
        .filter(|group| group.scores.flagged)
        .take(settings.max_batches)
    {
        group.scores.read = true;
    }
    for group in &mut groups {
        group.scores.files = group
            .pieces
            .iter()
            .map(|piece| piece.path.to_string())
            .unique()
            .collect();
    }
    groups
}

/// Raises a category's scores to those from one more batch, and flags it if a score reaches its threshold.
///
/// A category that the model did not score is flagged too.
fn raise_scores(batch: &mut ScoredBatch, scores: Option<&Scores>, settings: &TriageSettings) {
    let Some(scores) = scores else {
        batch.flagged = true;
        return;
    };
    for (kept, score, threshold) in [
        (&mut batch.concern, scores.concern, settings.concern),
        (&mut batch.drift, scores.drift, settings.drift),
        (&mut batch.risk, scores.risk, settings.risk),
        (&mut batch.rules, scores.rules, settings.rules),
    ] {
        *kept = kept.max(score.min(1.0));
        batch.flagged |= *kept >= threshold;
    }
}

async fn ask(session: &Session<'_>, batch: Batch) -> Result<Sorting, Failure> {
    let model = session.triage_model();
    let system = &render("scoring.system.md", context! {})?;
    let shared = &session.shared(Audience::Scoring, &batch)?;
    let task = &render("scoring.task.md", context! { hunks => batch.pieces.len() })?;
    session
        .ask(Ask {
            stage: Stage::Triage,
            name: "triage",
            priority: Priority::High,
            model,
            system,
            shared,
            task,
            tools: None,
        })
        .await
}
