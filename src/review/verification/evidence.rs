//! Chooses the code and the parts of the diff that verification is shown.

use itertools::Itertools;

use crate::{
    findings::Finding,
    record::Verification,
    review::{
        code::is_related,
        prompt::{Batch, Piece, Push, Session, Subject, blocking, clip, excerpts},
    },
};

const LINES_AROUND: u32 = 25;
/// How much of the diff is shown to a model that has tools to look up more.
const EVIDENCE_BYTES: usize = 12_000;
/// How many rows are shown on each side of a relevant row.
const EVIDENCE_MARGIN: usize = 15;

/// Returns the code around a finding. If it does not fit in `limit`, the surrounding lines are dropped first.
pub async fn excerpt(session: &Session<'_>, finding: &Finding, limit: usize) -> String {
    let Some(lines) = finding.lines().filter(|_| !finding.removed) else {
        return String::new();
    };
    let code = session.code.clone();
    let path = finding.file.clone();
    blocking(move || {
        let around = |more: u32| {
            code.excerpt(
                &path,
                lines.start().saturating_sub(more),
                lines.end().saturating_add(more),
            )
        };
        let fitting = [LINES_AROUND, 5]
            .into_iter()
            .map(|more| around(more).join("\n"))
            .find(|text| text.len() <= limit);
        match fitting.unwrap_or_else(|| clip(&around(0).join("\n"), limit)) {
            text if text.is_empty() => format!("{path} has no such lines any more."),
            text => format!("## {path}\n{text}"),
        }
    })
    .await
}

/// Returns the push if the finding was open and accepted before it. Verification then only has to decide whether the
/// push fixed it.
pub fn push_since<'a>(session: &Session<'a>, finding: &Finding) -> Option<&'a Push> {
    let was_accepted = finding.carried
        && finding.is_open()
        && matches!(
            finding.verification,
            Verification::Confirmed | Verification::NotNeeded
        );
    session.prompts.push.filter(|_| was_accepted)
}

/// Returns the parts of the push that are relevant to a new claim.
///
/// Lines that an earlier commit added and this push removed appear only there, not in the change's diff.
pub fn push_beside_diff(session: &Session<'_>, finding: &Finding, limit: usize) -> String {
    let Some(push) = session.prompts.push.filter(|_| !finding.carried) else {
        return String::new();
    };
    let pieces = relevant_to_finding(finding, push.pieces.clone(), limit.min(EVIDENCE_BYTES / 2));
    Batch { pieces, limit }.text()
}

fn relevant_to_finding(finding: &Finding, pieces: Vec<Piece>, max_bytes: usize) -> Vec<Piece> {
    relevant_to_text(
        &format!("{}\n{}", finding.quote, finding.description),
        pieces,
        max_bytes,
    )
}

/// Returns the diff. If it is longer than `max_bytes`, returns only the parts that are relevant to `text`.
pub fn relevant_to_text(text: &str, pieces: Vec<Piece>, max_bytes: usize) -> Vec<Piece> {
    let subject = Subject {
        text,
        names: &[],
        margin: EVIDENCE_MARGIN,
    };
    excerpts(pieces, &subject, max_bytes)
}

/// Returns the parts of the diff that are relevant to a finding.
///
/// They come from the push if `push_since` returns one, and otherwise from the finding's file and related files.
pub async fn evidence(
    session: &Session<'_>,
    finding: &Finding,
    has_tools: bool,
    limit: usize,
) -> Batch {
    let pieces = match push_since(session, finding) {
        Some(push) => push.pieces.clone(),
        None => {
            let related = session
                .source
                .iter()
                .copied()
                .filter(|file| is_related(&session.context, finding, &file.path));
            let own = session.code.change.file(&finding.file);
            let files = own.into_iter().chain(related).collect_vec();
            session.pieces(&files).await
        }
    };
    let max_bytes = match has_tools {
        true => EVIDENCE_BYTES.min(limit / 2),
        false => limit / 2,
    };
    let finding = finding.clone();
    let pieces = blocking(move || relevant_to_finding(&finding, pieces, max_bytes));
    Batch {
        pieces: pieces.await,
        limit,
    }
}
