//! Asks a model to reply to a person's comment. If the comment argues against a finding, verification decides.

use std::sync::Arc;

use itertools::Itertools;
use minijinja::context;

use super::{
    ReviewRequest,
    code::{ReviewedCode, relocate},
    gather::gather_context,
    prompt::{
        Audience, Batch, Session, ToolScope, Tools,
        answers::{Response, Stance},
        blocking, clip, render,
    },
    verification::{evidence, excerpt, relevant_to_text, verify_rebuttal},
};
use crate::{
    findings::{Finding, Status},
    model::{Ask, Models, Priority},
    policy::{self, Report},
    record::{Gap, GapKind, Reply, ReplyOutcome, Stage, Usage},
    redact::mask,
    render::{self, first_line},
    snapshot::Question,
    state::Questions,
};

/// How much of the diff is shown for a comment that is not about a specific finding.
const DIFF_BYTES: usize = 30_000;
const REVIEW_BYTES: usize = 3000;
const FINDINGS_BYTES: usize = 12_000;

/// Replies to a question about the review in `report`. `asked` holds the questions that were handled before.
pub async fn reply(
    request: ReviewRequest<'_>,
    report: &Report,
    question: &Question,
    asked: &Questions,
) -> Reply {
    let mut usage = Usage::default();
    let outcome = match request.operator.models() {
        Ok(Some(models)) => {
            let outcome =
                Box::pin(ask_and_verify(&request, &models, report, question, asked)).await;
            usage = models.usage();
            outcome.map_err(|gap| gap.message)
        }
        Ok(None) => Err("no model is set up".to_owned()),
        Err(error) => Err(error.to_string()),
    };
    Reply {
        comment: question.comment.id,
        outcome: outcome.unwrap_or_else(|why| ReplyOutcome::Failed {
            why: mask(&why).into_owned(),
        }),
        usage,
    }
}

/// Asks for a reply. The model cannot withdraw a finding itself: if it wants to, the finding is verified again.
async fn ask_and_verify(
    request: &ReviewRequest<'_>,
    models: &Models,
    report: &Report,
    question: &Question,
    asked: &Questions,
) -> Result<ReplyOutcome, Gap> {
    let target = request.target;
    let gathered = gather_context(request)
        .await
        .map_err(|error| Gap::new(GapKind::Failure, error.to_string()))?;
    let findings = &report.review.findings;
    let code = Arc::new(ReviewedCode::new(target.change.clone()));
    let session = Session::new(request, &gathered, models, code, findings);
    let subject = findings
        .iter()
        .find(|it| Some(&it.id) == question.finding.as_ref());
    let subject = relocated_to_head(&session, subject).await;
    let response = ask(&session, report, question, subject.as_ref()).await?;
    let text = mask(response.reply.trim()).into_owned();
    let disputed = match response.stance {
        Stance::None if !question.is_addressed => return Ok(ReplyOutcome::Silent),
        Stance::None | Stance::Answer => None,
        Stance::Withdraw if subject.is_some() => subject,
        Stance::Withdraw => {
            relocated_to_head(&session, find_disputed(findings, &response.finding_id)).await
        }
    };
    match disputed.filter(Finding::is_open) {
        None => Ok(ReplyOutcome::Answer { text }),
        Some(finding) => match policy::may_verify_again(&finding, question.arguer(&finding, asked))
        {
            Ok(()) => verify_rebuttal(&session, &finding, &question.argument).await,
            Err(_) => Ok(ReplyOutcome::NotVerified {
                finding: finding.id,
            }),
        },
    }
}

/// Returns the open finding with this id. If there is none, and only one finding is open, returns that one.
fn find_disputed<'a>(findings: &'a [Finding], id: &str) -> Option<&'a Finding> {
    let open = || findings.iter().filter(|finding| finding.is_open());
    let named = open().find(|finding| finding.id == id.trim());
    named.or(open().exactly_one().ok())
}

/// Returns a copy of the finding, moved to its lines in the head. The head may be newer than the last review.
async fn relocated_to_head(session: &Session<'_>, finding: Option<&Finding>) -> Option<Finding> {
    let mut finding = finding?.clone();
    let code = session.code.clone();
    blocking(move || {
        if finding.line.is_some() {
            relocate(&code, None, &mut finding);
        }
        Some(finding)
    })
    .await
}

async fn ask(
    session: &Session<'_>,
    report: &Report,
    question: &Question,
    subject: Option<&Finding>,
) -> Result<Response, Gap> {
    let limit = session.models.batch_chars() / 2;
    let tools = session.tools(ToolScope::ThisRepository);
    let (batch, code) = match subject {
        Some(finding) => (
            evidence(session, finding, tools.is_some(), limit).await,
            excerpt(session, finding, limit / 4).await,
        ),
        None => (
            relevant_diff(session, &question.comment.body, limit).await,
            String::new(),
        ),
    };
    let closed = report
        .review
        .findings
        .iter()
        .filter(|it| it.status.is_closed_by_person());
    let listed = match subject {
        Some(finding) => vec![finding],
        None => report.verdict.shown.iter().chain(closed).collect(),
    };
    let findings = listed.iter().map(|it| describe(it, report)).join("\n\n");
    let task = context! {
        review => clip(&describe_review(report), REVIEW_BYTES.min(limit / 8)),
        blocking_severity => session.prompts.rules.settings.blocking.severity.to_string(),
        findings => clip(&findings, FINDINGS_BYTES.min(limit / 4)),
        is_about_one => subject.is_some(),
        code,
        earlier => clip(&question.earlier, limit / 4),
        by_author => question.by_author,
        is_addressed => question.is_addressed,
        comment => clip(&question.comment.body, limit / 4),
    };
    let ask = Ask {
        stage: Stage::Reply,
        name: "reply",
        priority: Priority::High,
        model: None,
        system: &render("reply.system.md", context! { tools => tools.is_some() })?,
        shared: &session.shared(Audience::Verification, &batch)?,
        task: &render("reply.task.md", task)?,
        tools: tools.as_ref().map(Tools::as_toolbox),
    };
    session.ask(ask).await.map_err(|failure| failure.gap)
}

/// Returns the diff. If it is long, returns only the parts that are relevant to `text`.
async fn relevant_diff(session: &Session<'_>, text: &str, limit: usize) -> Batch {
    let pieces = session.pieces(&session.source).await;
    let text = text.to_owned();
    let pieces = blocking(move || relevant_to_text(&text, pieces, DIFF_BYTES.min(limit / 2)));
    Batch {
        pieces: pieces.await,
        limit,
    }
}

/// Describes the verdict, the gaps, the agents and the notes for the prompt.
fn describe_review(report: &Report) -> String {
    let review = &report.review;
    let gaps = report.verdict.gaps().map(|gap| gap.message.clone());
    let agents = review
        .agents
        .iter()
        .map(|agent| format!("Agent {}: {:?}; {}", agent.id, agent.status, agent.why));
    [first_line(report, render::Audience::Local)]
        .into_iter()
        .chain(gaps)
        .chain(agents)
        .chain(review.notes.clone())
        .join("\n")
}

/// Describes a finding for the prompt.
fn describe(finding: &Finding, report: &Report) -> String {
    let status = match &finding.status {
        _ if report.verdict.blocks(finding) => "open, and blocks the merge".to_owned(),
        Status::Open | Status::Unlocated => "open, and does not block".to_owned(),
        Status::Fixed(_) => "fixed".to_owned(),
        Status::Rebutted(it) if !it.by_teammate => {
            "withdrawn on an argument, so the approval is left to a teammate".to_owned()
        }
        Status::Withdrawn(_) | Status::Rebutted(_) => "withdrawn".to_owned(),
        Status::Exempt(_) => "exempt".to_owned(),
        Status::Dismissed(it) => format!("dismissed by {}: {}", it.by, it.reason),
    };
    let Finding {
        id,
        severity,
        label,
        category,
        ..
    } = finding;
    let lead = format!(
        "{id}: {severity} {label} ({category}) at {}, {status}",
        finding.place()
    );
    let remediation = finding.remediation.clone().unwrap_or_default();
    [
        &lead,
        &finding.description,
        &finding.scenario,
        &finding.evidence,
        &remediation,
    ]
    .into_iter()
    .filter(|text| !text.is_empty())
    .join("\n")
}
