//! Checks and grades one claim, in a call that sees the code and the claim, but not the agent's reasoning or severity.

use itertools::Itertools;
use minijinja::context;

use super::{
    evidence::{evidence, excerpt, push_beside_diff, push_since},
    question::{Answer, Confirmation, Question},
};
use crate::{
    findings::{Finding, Status},
    model::{Ask, Priority, Toolbox},
    policy,
    record::{Gap, Stage},
    redact::mask,
    review::{
        agents::CONTRACTS,
        code::{Place, ReviewedCode, SearchableLines, Span, locate},
        prompt::{
            Audience, Failure, Session,
            answers::{Ruling, RulingWithMatch, Verdict},
            blocking, clip, render,
        },
    },
};

/// How often the prompt is halved for a model that has no room for it.
const HALVINGS: usize = 4;

const NEIGHBOURS_CHARS: usize = 4000;

/// Asks the model, with a shorter prompt if it has no room for the whole.
pub(super) async fn ruling(
    session: &Session<'_>,
    question: &Question,
) -> Result<RulingWithMatch, Gap> {
    let whole = session.models.batch_chars();
    let mut answer = ask(session, question, whole).await;
    for halvings in 1..=HALVINGS {
        if answer.as_ref().is_err_and(|failure| failure.overflow) {
            answer = ask(session, question, whole >> halvings).await;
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

pub async fn verify(session: &Session<'_>, question: &Question) -> Result<Answer, Gap> {
    let RulingWithMatch { ruling, same_as } = ruling(session, question).await?;
    if ruling.verdict == Verdict::Rejected {
        return Ok(Answer::Rejected(mask(&ruling.reasoning).into_owned()));
    }
    let code = session.code.clone();
    let finding = question.finding.clone();
    Ok(Answer::Confirmed(Confirmation {
        severity: ruling.severity,
        unrepairable: ruling.unrepairable,
        evidence: ruling.evidence(),
        same_as: same_as.trim().to_lowercase(),
        place: blocking(move || new_place(&code, &finding, &ruling)).await,
    }))
}

/// The place for a finding that has none: where verification points, or else the line that replaced the quoted one.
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

async fn ask(
    session: &Session<'_>,
    question: &Question,
    limit: usize,
) -> Result<RulingWithMatch, Failure> {
    let finding = &question.finding;
    let model = session.prompts.rules.settings.verification.model.as_deref();
    let tools = session.tools(finding.is_by_agent(CONTRACTS));
    let visible = question
        .neighbours
        .iter()
        .filter(|other| other.is_open() || !session.prompts.is_blind());
    let neighbours = clip(
        &visible
            .map(|other| format!("{}: {}", other.id, other.description))
            .join("\n\n"),
        NEIGHBOURS_CHARS.min(limit / 8),
    );
    let task = context! {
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
        earlier_grade => question.earlier_grade.map(|grade| grade.to_string()),
    };
    let batch = evidence(session, finding, tools.is_some(), limit / 4 * 3).await;
    let system = &render(
        "verification.system.md",
        context! { tools => tools.is_some() },
    )?;
    let shared = &session.shared(Audience::Verifier, &batch)?;
    let task = &render("verification.task.md", task)?;
    let tools = tools.as_ref().map(|tools| tools as &dyn Toolbox);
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
        task,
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

/// What a person said against the finding, unless the code that they meant is gone.
fn argument(finding: &Finding, limit: usize) -> Option<String> {
    let rebuttal = finding.status.rebuttal()?;
    (!finding.tracking.quote_gone).then(|| clip(&rebuttal.argument, limit))
}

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
