//! Checks each claim in a fresh call that sees the code and the claim, and none of the finder's reasoning.

use itertools::Itertools;
use minijinja::context;

use super::{
    answers::{Ruling, Verdict},
    batch::{Batch, pack},
    code::Code,
    docket::{Case, Docket, State},
    ground::{Place, locate},
    material::{Audience, clip},
    prompts::render,
    relocate::bears_on,
    session::{Failure, Session, blocking},
    sheet::{Sheet, Span},
};
use crate::{
    model::{Ask, Toolbox},
    record::{Finding, Gap, Label, Stage, Verification},
    redact::mask,
};

const LINES_AROUND: u32 = 25;
/// How often the prompt is halved for a model that has no room for it.
const HALVINGS: usize = 4;

/// Returns a gap for each finding that could not be verified.
pub async fn verify(session: &Session<'_>, docket: &mut Docket) -> Vec<Gap> {
    let due = docket
        .cases
        .iter_mut()
        .filter(|case| case.state == State::Due);
    session
        .few_at_once(due.map(|case| settle(session, case)).collect())
        .await
        .into_iter()
        .flatten()
        .collect()
}

async fn settle(session: &Session<'_>, case: &mut Case) -> Option<Gap> {
    match rule_on(session, case).await {
        Ok(ruling) if ruling.verdict == Verdict::Confirmed => confirm(session, case, ruling).await,
        Ok(ruling) => case.state = State::Rejected(mask(&ruling.reasoning).into_owned()),
        Err(Failure { gap, .. }) => {
            case.state = State::Undecided;
            return Some(Gap::new(
                gap.kind,
                format!("A finding could not be verified: {}", gap.message),
            ));
        }
    }
    None
}

async fn confirm(session: &Session<'_>, case: &mut Case, ruling: Ruling) {
    case.state = State::Stands;
    case.finding.unrepairable &= ruling.unrepairable;
    if case.finding.label == Label::Issue {
        case.finding.verification = Verification::Confirmed;
    }
    if case.lost {
        let (code, finding) = (session.code.clone(), case.finding.clone());
        match blocking(move || new_place(&code, &finding, &ruling)).await {
            Some(place) => place.give_to(&mut case.finding),
            None => case.state = State::Rejected("Its code is gone.".to_owned()),
        }
    }
}

/// Where verification points, or else the line that took the place of the quoted one.
fn new_place(code: &Code, finding: &Finding, ruling: &Ruling) -> Option<Place> {
    let cited = locate(code, &ruling.file, ruling.line, &ruling.quote)
        .filter(|place| finding.removed || !place.removed);
    cited.or_else(|| {
        let sheets = code.sheets(&finding.file);
        let lines = sheets
            .iter()
            .flat_map(Sheet::numbered)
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

async fn rule_on(session: &Session<'_>, case: &Case) -> Result<Ruling, Failure> {
    let whole = session.models.batch_chars();
    let mut ruling = ask(session, case, whole).await;
    for halvings in 1..=HALVINGS {
        if ruling.as_ref().is_err_and(|failure| failure.overflow) {
            ruling = ask(session, case, whole >> halvings).await;
        }
    }
    ruling
}

async fn ask(session: &Session<'_>, case: &Case, limit: usize) -> Result<Ruling, Failure> {
    let finding = &case.finding;
    let model = session
        .material
        .rules
        .settings
        .verification
        .model
        .as_deref();
    let tools = session.tools(
        finding
            .found_by
            .iter()
            .any(|agent| agent == super::reader::CONTRACTS),
    );
    let task = context! {
        code => excerpt(session, finding, limit / 4).await,
        claim => claim(finding),
        earlier => finding.carried,
        lost => case.lost,
        removed => finding.removed && !case.lost,
        label => finding.label.to_string(),
        unrepairable => finding.unrepairable,
    };
    let batch = evidence(session, finding, limit / 4 * 3).await;
    let system = &render(
        "verification.system.md",
        context! { tools => tools.is_some() },
    )?;
    let (shared, task) = (
        &session.shared(Audience::Judge, &batch)?,
        &render("verification.task.md", task)?,
    );
    let tools = tools.as_ref().map(|tools| tools as &dyn Toolbox);
    session
        .ask(Ask {
            stage: Stage::Verification,
            name: &finding.id,
            model,
            system,
            shared,
            task,
            tools,
        })
        .await
}

fn claim(finding: &Finding) -> String {
    let Finding {
        severity,
        label,
        category,
        quote,
        description,
        ..
    } = finding;
    format!(
        "A {severity} {label} ({category}) at {}, on this code:\n{quote}\n\n{description}",
        finding.place()
    )
}

/// Narrowed until it fits, so that the cited lines are the last to go.
async fn excerpt(session: &Session<'_>, finding: &Finding, limit: usize) -> String {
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

/// The diff of the finding's file and of the changed files that bear on it: the batch with its quote, if many.
async fn evidence(session: &Session<'_>, finding: &Finding, limit: usize) -> Batch {
    let files = session
        .source
        .iter()
        .copied()
        .filter(|file| bears_on(&session.context, finding, &file.path));
    let files = session
        .code
        .change
        .file(&finding.file)
        .into_iter()
        .chain(files)
        .collect_vec();
    let batches = pack(session.pieces(&files).await, limit).batches;
    let quoted = finding
        .quote
        .lines()
        .map(str::trim)
        .max_by_key(|line| line.len())
        .unwrap_or_default();
    let has_quote = |batch: &Batch| {
        batch
            .pieces
            .iter()
            .any(|it| *it.path == finding.file && it.text.contains(quoted))
    };
    batches
        .into_iter()
        .find_or_first(has_quote)
        .unwrap_or(Batch {
            pieces: Vec::new(),
            limit,
        })
}
