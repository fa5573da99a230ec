//! Verifies an open finding again, with a person's argument against it.

use super::{
    ask,
    question::{Question, Subject},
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

pub async fn verify_rebuttal(
    session: &Session<'_>,
    finding: &Finding,
    argument: &str,
) -> Result<ReplyOutcome, Gap> {
    let rebuttal = Rebuttal {
        argument: argument.to_owned(),
        ..Rebuttal::default()
    };
    let question = Question {
        finding: Finding {
            status: Status::Rebutted(rebuttal),
            carried: false,
            ..finding.clone()
        },
        neighbours: Vec::new(),
        earlier_grade: Some(finding.severity),
        subject: Subject::Claim(Vec::new()),
    };
    let ruling = ask::ruling(session, &question).await?.ruling;
    let reasoning = mask(&ruling.reasoning).into_owned();
    if ruling.verdict == Verdict::Confirmed {
        return Ok(ReplyOutcome::Stands {
            finding: finding.id.clone(),
            reasoning,
            trigger: mask(&ruling.trigger).into_owned(),
            harm: mask(&ruling.harm).into_owned(),
            severity: ruling.severity,
        });
    }
    // Only real code is shown: what verification cites, or else the finding's own lines.
    let code = session.code.clone();
    let cited = blocking(move || locate(&code, &ruling.file, ruling.line, &ruling.quote)).await;
    let mut shown = finding.clone();
    if let Some(place) = cited {
        place.give_to(&mut shown);
    }
    Ok(ReplyOutcome::Withdrawn {
        finding: finding.id.clone(),
        reasoning,
        place: shown.place(),
        quote: shown.quote,
    })
}
