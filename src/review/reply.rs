//! Has a model answer one comment, and sends an argument against a finding to verification.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;
use minijinja::context;

use super::{
    ReviewRequest,
    code::{ReviewedCode, relocate},
    gather::gather_context,
    prompt::{
        Audience, Batch, Log, PromptBuilder, Session,
        answers::{Response, Stance},
        blocking, clip, render,
    },
    verification::{bearing_on_text, evidence, excerpt, verify_rebuttal},
};
use crate::{
    findings::{Finding, Status},
    model::{Ask, Models, Priority, Toolbox},
    policy::{self, Report},
    record::{Gap, GapKind, Reply, ReplyOutcome, Stage, Usage},
    redact::mask,
    render::{self, first_line},
    snapshot::Question,
    state::Questions,
};

/// How much of the diff is shown for a comment that is about no one finding.
const DIFF_CHARS: usize = 30_000;
const REVIEW_CHARS: usize = 3000;
const FINDINGS_CHARS: usize = 12_000;

/// Answers a question about the review in `report`. `asked` are the earlier questions.
pub async fn reply(
    request: ReviewRequest<'_>,
    report: &Report,
    question: &Question,
    asked: &Questions,
) -> Reply {
    let mut usage = Usage::default();
    let outcome = match request.operator.models() {
        Ok(Some(models)) => {
            let outcome = Box::pin(converse(&request, &models, report, question, asked)).await;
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

async fn converse(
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
    let session = Session {
        models,
        code: Arc::new(ReviewedCode::new(target.change.clone())),
        context: gathered.context.clone(),
        prompts: PromptBuilder {
            change: &target.change,
            context: &gathered.context,
            rules: &target.rules,
            mode: request.mode,
            known: &report.review.findings,
            push: None,
        },
        source: &target.selection.source(&target.change),
        new_lines: BTreeMap::new(),
        other_repos: &gathered.other_repos,
        log: Log::new(request.progress),
    };
    let findings = &report.review.findings;
    let subject = findings
        .iter()
        .find(|it| Some(&it.id) == question.finding.as_ref());
    let subject = in_head(&session, subject).await;
    let response = ask(&session, report, question, subject.as_ref()).await?;
    let text = mask(response.reply.trim()).into_owned();
    let disputed = match response.stance {
        Stance::None if !question.is_addressed => return Ok(ReplyOutcome::Silent),
        Stance::None | Stance::Answer => None,
        Stance::Withdraw if subject.is_some() => subject,
        Stance::Withdraw => in_head(&session, meant(findings, &response.finding_id)).await,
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

/// The open finding with this id, or else the only open one.
fn meant<'a>(findings: &'a [Finding], id: &str) -> Option<&'a Finding> {
    let open = || findings.iter().filter(|finding| finding.is_open());
    let named = open().find(|finding| finding.id == id.trim());
    named.or(open().exactly_one().ok())
}

/// The finding at its lines in the head, which may be newer than the last review.
async fn in_head(session: &Session<'_>, finding: Option<&Finding>) -> Option<Finding> {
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
    let tools = session.tools(false);
    let (batch, code) = match subject {
        Some(finding) => (
            evidence(session, finding, tools.is_some(), limit).await,
            excerpt(session, finding, limit / 4).await,
        ),
        None => (
            diff_about(session, &question.comment.body, limit).await,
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
        review => clip(&describe_review(report), REVIEW_CHARS.min(limit / 8)),
        blocking_severity => session.prompts.rules.settings.blocking.severity.to_string(),
        findings => clip(&findings, FINDINGS_CHARS.min(limit / 4)),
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
        shared: &session.shared(Audience::Verifier, &batch)?,
        task: &render("reply.task.md", task)?,
        tools: tools.as_ref().map(|tools| tools as &dyn Toolbox),
    };
    session.ask(ask).await.map_err(|failure| failure.gap)
}

/// The diff, or the parts of it that bear on `text` if it is long.
async fn diff_about(session: &Session<'_>, text: &str, limit: usize) -> Batch {
    let pieces = session.pieces(session.source).await;
    let text = text.to_owned();
    let pieces = blocking(move || bearing_on_text(&text, pieces, DIFF_CHARS.min(limit / 2)));
    Batch {
        pieces: pieces.await,
        limit,
    }
}

/// The verdict, and how the review went.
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
