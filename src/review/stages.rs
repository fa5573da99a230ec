//! The stages of a review, in order: the agents read, their claims are verified, and every file is accounted for.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;

use super::{
    ReviewRequest,
    agents::{self, AgentsOutput, Roster, run_agents},
    code::{ReviewedCode, new_lines},
    coverage::{CoverageBuilder, ReadCache},
    gather::Gathered,
    prompt::{Log, PromptBuilder, Session, blocking},
    summary::{Schedule, SummaryPlan, with_summary},
    verification::verify_findings,
};
use crate::{
    config::Agent,
    model::Models,
    record::{Mode, Tally},
    state::Review,
};

pub async fn run_stages(
    request: &ReviewRequest<'_>,
    gathered: Gathered,
    models: Option<&Models>,
) -> Review {
    let ReviewRequest { target, mode, .. } = *request;
    let context = &gathered.context;
    let code = Arc::new(ReviewedCode::new(target.change.clone()));
    let source = target.selection.source(&target.change);
    let models = match mode {
        Mode::Checks => Err("mode `checks` uses no model"),
        Mode::Gate if agents::unjudged_criteria(context, mode).is_empty() => {
            Err("there are no criteria to read it against")
        }
        _ => models.ok_or("no model was asked to read it"),
    };

    let last = request.reusable_review();
    let cache = ReadCache::new(
        &target.change,
        &target.selection,
        context,
        mode,
        last.map_or(&[], |last| &last.reading),
    );
    let intent_changed = last.is_some_and(|last| !last.revision.has_same_intent(&target.revision));
    let push = gathered.push.as_ref();
    let mut roster = Roster::new(target, mode, cache, intent_changed);
    if let Some((push, last)) = push.zip(last) {
        roster.narrow_to(push, last, &target.rules);
    }
    let prompts = PromptBuilder {
        change: &target.change,
        context,
        rules: &target.rules,
        mode,
        known: request.known_findings(),
        push,
    };
    let new_lines = match push {
        Some(_) => BTreeMap::new(),
        None => lines_since_last_review(request, &roster, &code).await,
    };
    let session = models.ok().map(|models| Session {
        models,
        code: code.clone(),
        context: context.clone(),
        prompts,
        source: &source,
        new_lines,
        other_repos: &gathered.other_repos,
        log: Log::new(request.progress),
    });

    let plan = SummaryPlan::new(request, &roster, gathered.pushed_lines);
    let schedule = Schedule::new(session.as_ref(), &roster, plan);
    let findings = read_and_verify(request, &gathered, &code, session.as_ref(), roster, models);
    with_summary(schedule, Box::pin(findings)).await
}

/// Every stage but the summary. Without a session, `models` says why there is none.
async fn read_and_verify(
    request: &ReviewRequest<'_>,
    gathered: &Gathered,
    code: &Arc<ReviewedCode>,
    session: Option<&Session<'_>>,
    mut roster: Roster<'_>,
    models: Result<&Models, &'static str>,
) -> Review {
    let ReviewRequest { target, mode, .. } = *request;
    let context = &gathered.context;
    let last = request.reusable_review();
    let mut output = match session {
        Some(session) => run_agents(session, &roster, last, &gathered.labels).await,
        None => AgentsOutput::without_model(context, mode),
    };
    roster.keep_earlier_reading(&mut output.reports);
    // A push is rated alone, and asking again must not clear a high rating.
    let earlier_risk = request.last_review().and_then(|last| last.triage.risk);
    output.triage.risk = output.triage.risk.max(earlier_risk);
    output.triage.failed |= last.is_some_and(|last| last.triage.failed);
    let verified = verify_findings(
        request,
        session,
        code,
        context,
        &roster.cache,
        &output.reports,
    )
    .await;

    let team = match mode {
        Mode::Agents => target.rules.agents.clone(),
        Mode::Checks => Vec::new(),
        _ => vec![Agent::general()],
    };
    let builder = CoverageBuilder {
        change: &target.change,
        selection: &target.selection,
        cache: &roster.cache,
        team: &team,
        reports: &output.reports,
        mode,
        models,
    };
    let coverage = builder.coverage();
    let gaps = [builder.gaps(), verified.gaps, output.criteria.gaps].concat();
    Review {
        mode,
        agents: builder.agents(&verified.findings, &verified.discarded),
        findings: verified.findings,
        discarded: verified.discarded,
        criteria: output.criteria.criteria,
        gaps: gaps
            .into_iter()
            .unique_by(|gap| gap.message.clone())
            .collect(),
        tally: Tally::of(&coverage),
        coverage,
        notes: session
            .map(|session| session.log.notes())
            .unwrap_or_default(),
        context: gathered.report(),
        triage: output.triage,
        label_actions: output.label_actions,
        reading: builder
            .reading(&verified.unresolved)
            .into_iter()
            .chain(output.criteria.reading)
            .collect(),
        ..Review::default()
    }
}

/// For each file that is read again in full, which of its lines are new. Empty unless a complete review came before.
async fn lines_since_last_review(
    request: &ReviewRequest<'_>,
    roster: &Roster<'_>,
    code: &Arc<ReviewedCode>,
) -> BTreeMap<String, String> {
    let last = request.review_to_build_on();
    let Some(previous) = last.and(request.previous_head()) else {
        return BTreeMap::new();
    };
    let paths = roster
        .unsettled()
        .iter()
        .map(|file| file.path.clone())
        .collect_vec();
    let code = code.clone();
    blocking(move || {
        paths
            .into_iter()
            .filter_map(|path| Some((path.clone(), new_lines(&code, &previous, &path)?)))
            .collect()
    })
    .await
}
