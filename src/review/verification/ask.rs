//! Asks a model to confirm or reject one claim, and to grade it.
//!
//! The call sees the code and the claim, but not the agent's reasoning or severity.

use itertools::Itertools;
use minijinja::context;

use super::{
    evidence::{evidence, excerpt, push_beside_diff, push_since},
    task::{Confirmation, Task, TaskResult},
};
use crate::{
    findings::{Finding, Status},
    model::{Ask, Priority},
    policy,
    record::{Gap, Stage},
    redact::mask,
    review::{
        agents::tool_scope,
        code::{Place, ReviewedCode, SearchableLines, Span, locate},
        prompt::{
            Audience, Failure, Session, Tools,
            answers::{Ruling, RulingWithMatch, Verdict},
            blocking, clip, render,
        },
    },
};

/// How many times the size limit is halved if the model rejects the prompt as too long.
const MAX_HALVINGS: usize = 4;

const NEIGHBOURS_BYTES: usize = 4000;

/// Returns the model's answer. If the prompt is too long, it tries again with a shorter one.
pub(super) async fn ruling(session: &Session<'_>, task: &Task) -> Result<RulingWithMatch, Gap> {
    let limit = session.models.batch_chars();
    let mut answer = ask(session, task, limit).await;
    for halvings in 1..=MAX_HALVINGS {
        if answer.as_ref().is_err_and(|failure| failure.is_too_long) {
            answer = ask(session, task, limit >> halvings).await;
        }
    }
    let explain = |Failure { gap, .. }| {
        Gap::new(
            gap.kind,
            format!("A finding could not be verified: {}", gap.message),
        )
    };
    answer.map_err(explain)
}

/// Verifies one claim or finding. An error is the gap to add to the review.
pub async fn verify(session: &Session<'_>, task: &Task) -> Result<TaskResult, Gap> {
    let RulingWithMatch { ruling, same_as } = ruling(session, task).await?;
    if ruling.verdict == Verdict::Rejected {
        return Ok(TaskResult::Rejected(mask(&ruling.reasoning).into_owned()));
    }
    let code = session.code.clone();
    let finding = task.finding.clone();
    Ok(TaskResult::Confirmed(Confirmation {
        severity: ruling.severity,
        unrepairable: ruling.unrepairable,
        evidence: ruling.evidence(),
        same_as: same_as.trim().to_lowercase(),
        place: blocking(move || new_place(&code, &finding, &ruling)).await,
    }))
}

/// Returns a new location for a confirmed finding whose quote is not in the code.
///
/// It is the code that verification quotes. If that is not found and the finding's own code was rewritten, it is the
/// nearest line that is not blank.
fn new_place(code: &ReviewedCode, finding: &Finding, ruling: &Ruling) -> Option<Place> {
    let cited = || locate(code, &ruling.file, ruling.line, &ruling.quote);
    if finding.status == Status::Unlocated {
        return cited();
    }
    if !finding.tracking.quote_gone {
        return None;
    }
    cited()
        .filter(|place| finding.removed || !place.removed)
        .or_else(|| {
            let file = code.lines(&finding.file);
            let lines = file
                .iter()
                .flat_map(SearchableLines::numbered)
                .filter(|(_, text)| !text.trim().is_empty());
            let (line, text) =
                lines.min_by_key(|(line, _)| line.abs_diff(finding.line.unwrap_or(1)))?;
            let span = Span {
                line,
                end_line: line,
                text: text.to_owned(),
                ..Span::default()
            };
            Some(Place {
                file: finding.file.clone(),
                removed: false,
                span,
            })
        })
}

async fn ask(session: &Session<'_>, task: &Task, limit: usize) -> Result<RulingWithMatch, Failure> {
    let finding = &task.finding;
    let model = session.verification_model();
    let tools = session.tools(tool_scope(|id| finding.is_by_agent(id)));
    let visible = task
        .neighbours
        .iter()
        .filter(|other| other.is_open() || !session.prompts.is_blind());
    let neighbours = clip(
        &visible
            .map(|other| format!("{}: {}", other.id, other.description))
            .join("\n\n"),
        NEIGHBOURS_BYTES.min(limit / 8),
    );
    let values = context! {
        code => excerpt(session, finding, limit / 4).await,
        neighbours => neighbours.as_str(),
        claim => claim(finding, limit / 4),
        argument => argument(finding, limit / 8),
        earlier => finding.carried,
        pushed => push_since(session, finding).is_some(),
        push => push_beside_diff(session, finding, limit / 8),
        lost => finding.tracking.quote_gone,
        unlocated => finding.status == Status::Unlocated,
        removed => finding.removed && !finding.tracking.quote_gone,
        label => finding.label.to_string(),
        earlier_grade => task.earlier_grade.map(|grade| grade.to_string()),
    };
    let batch = evidence(session, finding, tools.is_some(), limit / 4 * 3).await;
    let system = &render(
        "verification.system.md",
        context! { tools => tools.is_some() },
    )?;
    let shared = &session.shared(Audience::Verification, &batch)?;
    let instructions = &render("verification.task.md", values)?;
    let tools = tools.as_ref().map(Tools::as_toolbox);
    let ask = Ask {
        stage: Stage::Verification,
        name: &finding.id,
        priority: if policy::may_block(finding, &session.prompts.rules.settings) {
            Priority::High
        } else {
            Priority::Normal
        },
        model,
        system,
        shared,
        task: instructions,
        tools,
    };
    if neighbours.is_empty() {
        return Ok(RulingWithMatch {
            ruling: session.ask(ask).await?,
            same_as: String::new(),
        });
    }
    session.ask(ask).await
}

/// Returns a person's argument against the finding, unless the code that it was about is gone.
fn argument(finding: &Finding, limit: usize) -> Option<String> {
    let rebuttal = finding.status.rebuttal()?;
    (!finding.tracking.quote_gone).then(|| clip(&rebuttal.argument, limit))
}

/// Describes the claim for the prompt.
fn claim(finding: &Finding, quote_limit: usize) -> String {
    let Finding {
        label,
        category,
        quote,
        description,
        ..
    } = finding;
    let quote = clip(quote, quote_limit);
    format!(
        "{label} ({category}) at {}, on this code:\n{quote}\n\n{description}",
        finding.place()
    )
}
