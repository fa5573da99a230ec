//! Asks a model whether the change meets each acceptance criterion of the linked issues.

use futures::future::join;
use itertools::Itertools;
use minijinja::context;

use crate::{
    context::Context,
    digest::digest,
    model::{Ask, Priority},
    record::{Criterion, Gap, GapKind, Judgement, Mode, Reading, Stage},
    redact::{mask, mask_prose},
    review::{
        code::{ReviewedCode, locate},
        prompt::{
            Audience, Batch, Failure, Session, ToolScope, Tools,
            answers::{Judged, Judgements},
            blocking, render, text_bytes,
        },
    },
    state::Review,
    text::unticked,
};

const PRIVATE_FAILURE: &str = "the call failed, and its error is not shown because it may quote a private issue\n\
    help: run it again, or see the error with `fs-review review --pr URL --quote-private`";

#[derive(Default)]
pub struct JudgedCriteria {
    pub criteria: Vec<Criterion>,
    pub gaps: Vec<Gap>,
    /// Identifies what was judged. If no call failed, the next review of the same change and criteria reuses these
    /// judgements.
    pub reading: Option<Reading>,
}

/// Returns every criterion of the linked issues, not yet judged.
pub fn unjudged_criteria(context: &Context, mode: Mode) -> Vec<Criterion> {
    let criteria = context
        .intent
        .issues
        .iter()
        .flat_map(|issue| issue.criteria.iter().map(move |text| (issue, text)));
    let unjudged = criteria.map(|(issue, text)| Criterion {
        issue: issue.reference.clone(),
        text: mask_prose(text).into_owned(),
        binding: mode == Mode::Gate || issue.closes,
        explanation: "No model judged it.".to_owned(),
        ..Criterion::default()
    });
    unjudged.collect()
}

/// Judges every criterion, or reuses the judgements of the `last` review if their inputs are unchanged.
pub async fn judge_all(session: &Session<'_>, last: Option<&Review>) -> JudgedCriteria {
    let criteria = unjudged_criteria(&session.context, session.prompts.mode);
    if criteria.is_empty() || session.source.is_empty() {
        return JudgedCriteria {
            criteria,
            ..JudgedCriteria::default()
        };
    }
    let reading = inputs_of(session);
    if let Some(last) =
        last.filter(|last| last.reading.contains(&reading) && last.criteria.len() == criteria.len())
    {
        let keep = |(now, kept): (Criterion, &Criterion)| Criterion {
            text: now.text,
            binding: now.binding,
            ..kept.clone()
        };
        let criteria = criteria.into_iter().zip(&last.criteria).map(keep).collect();
        return JudgedCriteria {
            criteria,
            gaps: Vec::new(),
            reading: Some(reading),
        };
    }
    let issues = &session.context.intent.issues;
    let is_private = |criterion: &Criterion| {
        issues
            .iter()
            .any(|issue| issue.private && issue.reference == criterion.issue)
    };
    // Private criteria get their own calls, so that their text cannot appear in a published explanation.
    let (private, public) = criteria.iter().cloned().partition(is_private);
    let ((private, private_gaps), (public, public_gaps)) = join(
        judge_group(session, Audience::PrivateCriteria, private),
        judge_group(session, Audience::Criteria, public),
    )
    .await;
    let mut private = private.into_iter();
    let mut public = public.into_iter();
    let judged = |criterion| {
        if is_private(criterion) {
            private.next()
        } else {
            public.next()
        }
    };
    let gaps = [private_gaps, public_gaps].concat();
    JudgedCriteria {
        criteria: criteria.iter().filter_map(judged).collect(),
        reading: Some(Reading {
            settled: gaps.is_empty(),
            ..reading
        }),
        gaps,
    }
}

/// Judges the criteria against each batch of the diff, and combines the answers. Returns a gap for each failed call.
async fn judge_group(
    session: &Session<'_>,
    audience: Audience,
    criteria: Vec<Criterion>,
) -> (Vec<Criterion>, Vec<Gap>) {
    if criteria.is_empty() {
        return Default::default();
    }
    let asked = &criteria;
    let pieces = session.pieces(&session.source).await;
    let total_bytes = text_bytes(&pieces);
    let answered = session
        .in_batches(pieces, |batch| {
            ask(session, audience, asked, batch, total_bytes)
        })
        .await;
    let (parts, failures): (Vec<_>, Vec<_>) = answered
        .into_iter()
        .map(|(_, answer)| answer)
        .partition_result();
    let explain = |Failure { gap, .. }| {
        // A refusal or a server's error can repeat the prompt.
        let cause = match (audience, gap.kind) {
            (Audience::PrivateCriteria, GapKind::Failure | GapKind::Limit) => PRIVATE_FAILURE,
            _ => &gap.message,
        };
        Gap::new(
            gap.kind,
            format!("The criteria could not be judged: {cause}"),
        )
    };
    let gaps = failures.into_iter().map(explain).collect_vec();
    let code = session.code.clone();
    let complete = gaps.is_empty();
    let criteria = blocking(move || {
        (1..)
            .zip(criteria)
            .map(|(n, it)| combine_answers(&code, it, n, &parts, complete))
            .collect()
    });
    (criteria.await, gaps)
}

/// Keeps a criterion unmet while the code, the issue and CI are unchanged, so that a rerun cannot clear it.
pub fn keep_unmet(review: &mut Review, last: &Review) {
    let inputs = |review: &Review| {
        let reading = review
            .reading
            .iter()
            .find(|reading| reading.agents == [Stage::Criteria.to_string()])?;
        Some((
            reading.digests.clone(),
            review.context.ci.clone(),
            review.criteria.len(),
        ))
    };
    if inputs(review).is_none() || inputs(review) != inputs(last) {
        return;
    }
    for (now, before) in review.criteria.iter_mut().zip(&last.criteria) {
        if before.judgement == Judgement::Unmet && now.judgement != Judgement::Unmet {
            *now = Criterion {
                text: now.text.clone(),
                binding: now.binding,
                digest: String::new(),
                ..before.clone()
            };
        }
    }
}

/// Returns a `Reading` with one digest of all that the judgements depend on: the edits, the issues and the mode.
fn inputs_of(session: &Session) -> Reading {
    let edits = session.code.change.files.iter().map(|file| file.digest());
    let issues = session.context.intent.issues.iter();
    let asked = issues.map(|issue| {
        digest(
            [&issue.reference, &issue.title, &unticked(&issue.body)]
                .into_iter()
                .chain(&issue.criteria),
        )
    });
    Reading {
        agents: vec![Stage::Criteria.to_string()],
        settled: true,
        digests: vec![digest(
            edits.chain(asked).chain([session.prompts.mode.to_string()]),
        )],
    }
}

/// Returns the triage model in mode `triage`, where the main model must see only flagged hunks. Otherwise returns
/// `None`, which selects the main model.
fn model<'a>(session: &Session<'a>) -> Option<&'a str> {
    session
        .triage_model()
        .filter(|_| session.prompts.mode == Mode::Triage)
}

/// Asks about one batch. `total_bytes` is the size of the whole diff, to tell the model if it sees only a part.
async fn ask(
    session: &Session<'_>,
    audience: Audience,
    criteria: &[Criterion],
    batch: Batch,
    total_bytes: usize,
) -> Result<Judgements, Failure> {
    let tools = session.tools(ToolScope::ThisRepository);
    let criteria = (1..)
        .zip(criteria)
        .map(|(number, it)| format!("{number}. ({}) {}", it.issue, it.text))
        .join("\n");
    let in_parts = text_bytes(&batch.pieces) < total_bytes;
    let system = &render("criteria.system.md", context! { tools => tools.is_some() })?;
    let shared = &session.shared(audience, &batch)?;
    let task = &render("criteria.task.md", context! { criteria, in_parts })?;
    let tools = tools.as_ref().map(Tools::as_toolbox);
    session
        .ask(Ask {
            stage: Stage::Criteria,
            name: "criteria",
            priority: Priority::Normal,
            model: model(session),
            system,
            shared,
            task,
            tools,
        })
        .await
}

/// Combines the answers of all batches about the criterion with this `number`.
///
/// A judgement that quotes real code is used first, and "unmet" is preferred to "met". Without a quote, the criterion
/// is unmet only if every batch says so. `complete` is false if a call failed.
fn combine_answers(
    code: &ReviewedCode,
    criterion: Criterion,
    number: usize,
    parts: &[Judgements],
    complete: bool,
) -> Criterion {
    let answers = parts
        .iter()
        .map(|part| part.criteria.iter().find(|judged| judged.number == number))
        .collect_vec();
    let answers_with = |judgement| {
        answers
            .iter()
            .flatten()
            .copied()
            .filter(move |judged| judged.judgement == judgement)
    };
    let judged_as = |judgement, explanation: &str| Criterion {
        judgement,
        explanation: mask(explanation).into(),
        ..criterion.clone()
    };
    let with_real_quote = |judged: &Judged| {
        let place = locate(code, &judged.file, judged.line, &judged.quote)?;
        Some(Criterion {
            place: Some(format!("{}:{}", place.file, place.span.line)),
            quote: Some(place.span.text),
            ..judged_as(judged.judgement, &judged.explanation)
        })
    };
    if let Some(criterion) = answers_with(Judgement::Unmet)
        .chain(answers_with(Judgement::Met))
        .find_map(with_real_quote)
    {
        return criterion;
    }
    let absent_everywhere = complete && answers_with(Judgement::Unmet).count() == parts.len();
    match (
        answers_with(Judgement::Unmet).next(),
        answers_with(Judgement::CannotTell).next(),
        answers_with(Judgement::Met).next(),
    ) {
        (Some(judged), ..) if absent_everywhere => judged_as(Judgement::Unmet, &judged.explanation),
        (_, Some(judged), _) => judged_as(Judgement::CannotTell, &judged.explanation),
        (.., Some(_)) => judged_as(
            Judgement::CannotTell,
            "The model called it met, but quoted no real code.",
        ),
        _ if complete => judged_as(Judgement::CannotTell, "The model left it out."),
        _ => judged_as(
            Judgement::CannotTell,
            "Not all of the change could be read.",
        ),
    }
}
