//! The stages of a review, in order: read, ground and merge, verify, account.

use std::sync::Arc;

use futures::future::join3;
use itertools::Itertools;

use super::{
    Input, Memory,
    account::Account,
    candidates::Candidates,
    code::Code,
    criteria::{self, Assessment},
    docket::{Decided, Docket, Open, Terms},
    labels,
    ledger::Ledger,
    material::Material,
    reader::{self, Report},
    relocate::{Remembered, code_digest, relocate},
    scoring,
    session::{Log, Session, blocking},
    triage::{self, Roster},
    verify::verify,
};
use crate::{
    change::FileChange,
    checks::Raised,
    config::Agent,
    context::Context,
    model::Models,
    record::{Finding, LabelActions, Mode, Review, Tally, TriageReport},
};

/// What the models said before verification.
#[derive(Default)]
struct Heard {
    reports: Vec<Report>,
    triage: TriageReport,
    assessment: Assessment,
    label_actions: Option<LabelActions>,
}

pub async fn review(mut input: Input<'_>) -> Review {
    let raised = std::mem::take(&mut input.raised);
    let Input {
        change,
        selection,
        context,
        rules,
        mode,
        memory,
        ..
    } = &input;
    let (code, source, models) = (
        Arc::new(Code::new(change.clone())),
        selection.source(change),
        models(&input),
    );
    let small = triage::is_small(&source, &selection.checked(change), rules);
    let ledger = ledger(&input, small);
    let session = models
        .ok()
        .map(|models| session(&input, models, &code, &source));

    let roster = Roster {
        source: &source,
        ledger: &ledger,
        small,
        intent_changed: memory.intent_changed,
    };
    let mut heard = match &session {
        Some(session) => hear(session, &roster, &input).await,
        None => Heard::default(),
    };
    let (candidates, open, dismissed) = prepare(&input, &code, raised, &mut heard.reports).await;
    let is_settled = &|path: &str| ledger.is_settled(path);
    let terms = Terms {
        has_model: models.is_ok(),
        waived: *mode == Mode::Single,
        dismissals: &memory.dismissals,
        is_settled,
    };
    let mut docket = Docket::new(open, &dismissed, candidates.findings, &terms);
    let (unverified, notes, criteria) = match &session {
        Some(session) => (
            verify(session, &mut docket).await,
            session.log.notes(),
            heard.assessment.criteria,
        ),
        None => (Vec::new(), Vec::new(), criteria::listed(context, *mode)),
    };
    let decided = stamp(
        &code,
        context,
        docket.decide(&memory.dismissals, &rules.settings.blocking.categories),
    )
    .await;

    let team = &team(&input);
    let account = Account {
        change,
        selection,
        ledger: &ledger,
        team,
        reports: &heard.reports,
        mode: *mode,
        models,
    };
    let coverage = account.coverage();
    let gaps = [account.gaps(), unverified, heard.assessment.gaps].concat();
    let review = Review {
        mode: *mode,
        findings: decided.findings,
        withheld: [candidates.withheld, decided.withheld].concat(),
        fixed: decided.fixed,
        criteria,
        gaps: gaps
            .into_iter()
            .unique_by(|gap| gap.message.clone())
            .collect(),
        tally: Tally::of(&coverage),
        coverage,
        notes,
        triage: heard.triage,
        label_actions: heard.label_actions,
        reading: account
            .reading(&decided.unresolved)
            .into_iter()
            .chain(heard.assessment.reading)
            .collect(),
        ..Review::default()
    };
    Review {
        agents: account.agents(&review),
        ..review
    }
}

/// The models, or why none is asked.
fn models<'a>(input: &Input<'a>) -> Result<&'a Models, &'static str> {
    match input.mode {
        Mode::Checks => Err("mode `checks` uses no model"),
        Mode::Gate if criteria::listed(&input.context, Mode::Gate).is_empty() => {
            Err("there are no criteria to read it against")
        }
        _ => input.models.ok_or("no model was asked to read it"),
    }
}

fn team(input: &Input) -> Vec<Agent> {
    match input.mode {
        Mode::Agents => input.rules.agents.clone(),
        Mode::Checks => Vec::new(),
        _ => vec![Agent::general()],
    }
}

/// A new intent undoes the reading of whoever compares the change with it.
fn ledger(input: &Input, small: bool) -> Ledger {
    let mut ledger = Ledger::new(
        &input.change,
        input.selection,
        &input.context,
        input.mode,
        &input.memory.reading,
    );
    match input.memory.intent_changed {
        true if input.mode == Mode::Agents && !small => ledger.forget_agent(triage::INTENT),
        true => ledger.forget_all(),
        false => {}
    }
    ledger
}

fn material<'a>(input: &'a Input) -> Material<'a> {
    let Input {
        change,
        context,
        rules,
        mode,
        memory,
        ..
    } = input;
    Material {
        change,
        context,
        rules,
        mode: *mode,
        dismissals: &memory.dismissals,
    }
}

fn session<'a>(
    input: &'a Input,
    models: &'a Models,
    code: &Arc<Code>,
    source: &'a [&'a FileChange],
) -> Session<'a> {
    let (code, context, log) = (
        code.clone(),
        input.context.clone(),
        Log::new(input.progress),
    );
    Session {
        models,
        code,
        context,
        material: material(input),
        source,
        other_repos: input.other_repos,
        log,
    }
}

async fn hear(session: &Session<'_>, roster: &Roster<'_>, input: &Input<'_>) -> Heard {
    let unsettled = roster
        .source
        .iter()
        .copied()
        .filter(|file| !roster.ledger.is_settled(&file.path))
        .collect_vec();
    let reading = async {
        if input.mode == Mode::Agents {
            return triage::read(session, roster).await;
        }
        let agent = Agent::general();
        let owed = unsettled
            .iter()
            .copied()
            .filter(|file| !roster.ledger.has_read(&agent.id, &file.path))
            .collect_vec();
        let pieces = session.pieces(&owed).await;
        let (report, triage) = match input.mode {
            Mode::Triage => scoring::read(session, &agent, pieces).await,
            _ => (
                reader::read(session, &agent, pieces, "it is this mode's one reader").await,
                TriageReport::default(),
            ),
        };
        (vec![report], triage)
    };
    let labels = labels::pick(
        session,
        if unsettled.is_empty() {
            &[]
        } else {
            input.repo_labels
        },
    );
    let ((reports, triage), assessment, label_actions) =
        join3(reading, criteria::assess(session, &input.memory), labels).await;
    Heard {
        reports,
        triage,
        assessment,
        label_actions,
    }
}

/// Ties what was raised, and what is remembered, to the code as it is now.
async fn prepare(
    input: &Input<'_>,
    code: &Arc<Code>,
    mut raised: Vec<Raised>,
    reports: &mut [Report],
) -> (Candidates, Vec<Open>, Vec<Remembered>) {
    raised.extend(
        input
            .selection
            .question(&input.change)
            .map(|finding| Raised {
                finding,
                exemption: None,
            }),
    );
    let claims = reports
        .iter_mut()
        .map(|report| (report.agent.clone(), std::mem::take(&mut report.claims)))
        .collect_vec();
    let (code, context, rules) = (code.clone(), input.context.clone(), input.rules.clone());
    let (
        intent,
        Memory {
            open,
            dismissals,
            previous_head,
            ..
        },
    ) = (material(input).intent(), input.memory.clone());
    blocking(move || {
        let find = |finding: Finding| relocate(&code, previous_head.as_ref(), finding);
        // Policy raises its own findings afresh each time.
        let open = open
            .into_iter()
            .filter(|finding| finding.found_by != ["policy"])
            .unique_by(|finding| finding.id.clone());
        let open = open
            .map(|finding| reconsider(&code, &context, find(finding)))
            .collect();
        let dismissed = dismissals
            .into_iter()
            .map(|dismissal| find(dismissal.finding))
            .collect();
        (
            Candidates::gather(&code, &rules, &intent, raised, &claims),
            open,
            dismissed,
        )
    })
    .await
}

/// With no digest to compare, only a quote that is gone shows a change: asking again must not be a way to clear it.
fn reconsider(code: &Code, context: &Context, remembered: Remembered) -> Open {
    let known = &remembered.finding.code_digest;
    let changed = remembered.lost
        || !known.is_empty() && *known != code_digest(code, context, &remembered.finding);
    Open {
        remembered,
        changed,
    }
}

/// Notes what each finding rests on, and puts them in the order of the code.
async fn stamp(code: &Arc<Code>, context: &Arc<Context>, mut decided: Decided) -> Decided {
    let (code, context) = (code.clone(), context.clone());
    blocking(move || {
        for finding in decided
            .findings
            .iter_mut()
            .filter(|finding| !decided.overdue.contains(&finding.id))
        {
            finding.code_digest = code_digest(&code, &context, finding);
        }
        decided
            .findings
            .sort_by(|one, other| (&one.file, one.line).cmp(&(&other.file, other.line)));
        decided
    })
    .await
}
