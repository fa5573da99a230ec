//! Mode `triage`: a small model tags and scores the hunks, and only the top flagged batches reach the agent.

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

#[derive(Default)]
struct Pile {
    pieces: Vec<Piece>,
    scores: ScoredBatch,
}

pub async fn read(
    session: &Session<'_>,
    agent: &Agent,
    pieces: Vec<Piece>,
) -> (AgentReport, TriageReport) {
    let settings = &session.prompts.rules.settings.triage;
    let (mut sorted, mut unsorted) = (Vec::new(), Vec::new());
    for (batch, answer) in session
        .in_batches(pieces, |batch| ask(session, batch))
        .await
    {
        match answer {
            Ok(sorting) => sorted.push((batch, sorting)),
            Err(failure) => {
                let cause = failure.cause();
                session.log.note(format!(
                    "Triage failed, so the agent got the hunks unsorted: {cause}"
                ));
                unsorted.extend(batch.pieces);
            }
        }
    }
    let piles = rank(&sorted, settings);
    let chosen = piles
        .iter()
        .filter(|pile| pile.scores.read)
        .map(|pile| pile.pieces.clone());
    let chosen = chosen.chain(Some(unsorted).filter(|pieces| !pieces.is_empty()));
    let agents = [(agent, WHY)];
    let readings = chosen
        .map(|pieces| run::read(session, &agents, pieces))
        .collect_vec();
    let mut report = AgentReport::idle(
        agent,
        if readings.is_empty() {
            "triage flagged nothing"
        } else {
            WHY
        },
    );
    for part in join_all(readings).await.into_iter().flatten() {
        report.claims.extend(part.claims);
        report.finished.extend(part.finished);
        report.missed.extend(part.missed);
    }
    let left_out = piles
        .iter()
        .filter(|pile| !pile.scores.read)
        .flat_map(|pile| &pile.scores.files);
    for path in left_out.chain(report.missed.keys()) {
        if report.finished.remove(path) {
            report.partly_read.insert(path.clone());
        }
    }
    let claims = sorted
        .iter()
        .flat_map(|(_, sorting)| &sorting.claims)
        .unique()
        .map(|claim| mask(claim).into());
    let batches = piles.into_iter().map(|pile| pile.scores).collect();
    (
        report,
        TriageReport {
            claims: claims.collect(),
            batches,
            ..TriageReport::default()
        },
    )
}

/// One pile for each category, the highest score first.
fn rank(sorted: &[(Batch, Sorting)], settings: &TriageSettings) -> Vec<Pile> {
    let mut piles: BTreeMap<Area, Pile> = BTreeMap::new();
    for (batch, sorting) in sorted {
        for (number, piece) in (1..).zip(&batch.pieces) {
            let area = sorting
                .hunks
                .iter()
                .find(|tag| tag.number == number)
                .map(|tag| tag.category)
                .unwrap_or_default();
            let pile = piles.entry(area).or_default();
            pile.scores.category = area.to_string();
            pile.pieces.push(piece.clone());
            raise(
                &mut pile.scores,
                sorting
                    .batches
                    .iter()
                    .find(|scores| scores.category == area),
                settings,
            );
        }
    }
    let top = |pile: &Pile| {
        pile.scores
            .concern
            .max(pile.scores.drift)
            .max(pile.scores.risk)
            .max(pile.scores.rules)
    };
    let mut piles = piles
        .into_values()
        .sorted_by(|one, other| top(other).total_cmp(&top(one)))
        .collect_vec();
    for pile in piles
        .iter_mut()
        .filter(|pile| pile.scores.flagged)
        .take(settings.max_batches)
    {
        pile.scores.read = true;
    }
    for pile in &mut piles {
        pile.scores.files = pile
            .pieces
            .iter()
            .map(|piece| piece.path.to_string())
            .unique()
            .collect();
    }
    piles
}

/// A category's score is its highest in any part of the change. One that the model did not score is flagged.
fn raise(batch: &mut ScoredBatch, scores: Option<&Scores>, settings: &TriageSettings) {
    let Some(scores) = scores else {
        return batch.flagged = true;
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
    let model = session.prompts.rules.settings.triage.model.as_deref();
    let (system, shared) = (
        &render("scoring.system.md", context! {})?,
        &session.shared(Audience::Scorer, &batch)?,
    );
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
