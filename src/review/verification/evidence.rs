//! Chooses the code and the parts of the diff that verification is shown.

use itertools::Itertools;

use crate::{
    findings::Finding,
    record::Verification,
    review::{
        code::bears_on,
        prompt::{Batch, Piece, Push, Session, Subject, blocking, clip, excerpts},
    },
};

const LINES_AROUND: u32 = 25;
/// How much of the diff is shown to a model that can look up more, and how many rows around each row that is picked.
const EVIDENCE_CHARS: usize = 12_000;
const EVIDENCE_MARGIN: usize = 15;

/// The code around a finding, narrowed until it fits, so that the cited lines are the last to go.
pub async fn excerpt(session: &Session<'_>, finding: &Finding, limit: usize) -> String {
    let Some(lines) = finding.lines().filter(|_| !finding.removed) else {
        return String::new();
    };
    let (code, path) = (session.code.clone(), finding.file.clone());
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

/// The push, for a finding that held before it. Verification then has only to say whether the push fixed it.
pub fn push_since<'a>(session: &Session<'a>, finding: &Finding) -> Option<&'a Push> {
    let has_held = finding.carried
        && finding.is_open()
        && matches!(
            finding.verification,
            Verification::Confirmed | Verification::NotNeeded
        );
    session.prompts.push.filter(|_| has_held)
}

/// The parts of the push that bear on a new claim. Lines that the change added and then removed are in no other diff.
pub fn push_beside_diff(session: &Session<'_>, finding: &Finding, limit: usize) -> String {
    let Some(push) = session.prompts.push.filter(|_| !finding.carried) else {
        return String::new();
    };
    let pieces = bearing_on(finding, push.pieces.clone(), limit.min(EVIDENCE_CHARS / 2));
    Batch { pieces, limit }.text()
}

fn bearing_on(finding: &Finding, pieces: Vec<Piece>, room: usize) -> Vec<Piece> {
    bearing_on_text(
        &format!("{}\n{}", finding.quote, finding.description),
        pieces,
        room,
    )
}

/// The diff, or the parts of it that bear on `text` if it is longer than `room`.
pub fn bearing_on_text(text: &str, pieces: Vec<Piece>, room: usize) -> Vec<Piece> {
    let subject = Subject {
        text,
        names: &[],
        margin: EVIDENCE_MARGIN,
    };
    excerpts(pieces, &subject, room)
}

/// The parts of the diff that bear on a finding: of the push, or else of its file and the files related to it.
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
                .filter(|file| bears_on(&session.context, finding, &file.path));
            let own = session.code.change.file(&finding.file);
            let files = own.into_iter().chain(related).collect_vec();
            session.pieces(&files).await
        }
    };
    let room = match has_tools {
        true => EVIDENCE_CHARS.min(limit / 2),
        false => limit / 2,
    };
    let finding = finding.clone();
    let pieces = blocking(move || bearing_on(&finding, pieces, room));
    Batch {
        pieces: pieces.await,
        limit,
    }
}
