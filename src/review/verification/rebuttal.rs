//! Verifies an open finding again, with a person's argument against it.

use super::{
    ask,
    task::{Origin, Task},
};
use crate::{
    findings::{Finding, Status},
    record::{Gap, Rebuttal, ReplyOutcome},
    redact::mask,
    review::{
        code::locate,
        prompt::{Session, answers::Verdict, blocking},
    },
};

/// Returns whether the finding is confirmed or withdrawn, with verification's reasoning.
pub async fn verify_rebuttal(
    session: &Session<'_>,
    finding: &Finding,
    argument: &str,
) -> Result<ReplyOutcome, Gap> {
    let rebuttal = Rebuttal {
        argument: argument.to_owned(),
        ..Rebuttal::default()
    };
    let task = Task {
        finding: Finding {
            status: Status::Rebutted(rebuttal),
            carried: false,
            ..finding.clone()
        },
        neighbours: Vec::new(),
        earlier_grade: Some(finding.severity),
        origin: Origin::Claim(Vec::new()),
    };
    let ruling = ask::ruling(session, &task).await?.ruling;
    let reasoning = mask(&ruling.reasoning).into_owned();
    if ruling.verdict == Verdict::Confirmed {
        return Ok(ReplyOutcome::Confirmed {
            finding: finding.id.clone(),
            reasoning,
            trigger: mask(&ruling.trigger).into_owned(),
            harm: mask(&ruling.harm).into_owned(),
            severity: ruling.severity,
        });
    }
    // Show only real code: what verification quotes if that exists, and otherwise the finding's own lines.
    let code = session.code.clone();
    let cited = blocking(move || locate(&code, &ruling.file, ruling.line, &ruling.quote)).await;
    let mut shown = finding.clone();
    if let Some(place) = cited {
        place.apply_to(&mut shown);
    }
    Ok(ReplyOutcome::Withdrawn {
        finding: finding.id.clone(),
        reasoning,
        place: shown.place(),
        quote: shown.quote,
    })
}
