//! Runs the stages of a review in order: the agents, verification, and the record of which files were read.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;

use super::{
    ReviewRequest,
    agents::{self, AgentPlan, AgentsOutput, run_agents},
    code::{ReviewedCode, new_lines},
    coverage::{CoverageBuilder, ReadCache},
    gather::Gathered,
    prompt::{Session, blocking},
    summary::{Schedule, SummaryPlan, with_summary},
    verification::verify_findings,
};
use crate::{
    config::Agent,
    model::Models,
    record::{Mode, Tally},
    state::Review,
};

/// Runs all stages, including the summary. Without `models`, only the checks report findings.
pub async fn run_stages(
    request: &ReviewRequest<'_>,
    gathered: Gathered,
    models: Option<&Models>,
) -> Review {
    let ReviewRequest { target, mode, .. } = *request;
    let context = &gathered.context;
    let code = Arc::new(ReviewedCode::new(target.change.clone()));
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
    let mut agent_plan = AgentPlan::new(target, mode, cache, intent_changed);
    if let Some((push, last)) = push.zip(last) {
        agent_plan.narrow_to(push, last, &target.rules);
    }
    let new_lines = match push {
        Some(_) => BTreeMap::new(),
        None => lines_since_last_review(request, &agent_plan, &code).await,
    };
    let session = models.ok().map(|models| {
        let known = request.known_findings();
        let mut session = Session::new(request, &gathered, models, code.clone(), known);
        session.prompts.push = push;
        session.new_lines = new_lines;
        session
    });

    let summary_plan = SummaryPlan::new(request, &agent_plan, gathered.pushed_lines);
    let schedule = Schedule::new(session.as_ref(), &agent_plan, summary_plan);
    let stages = read_and_verify(
        request,
        &gathered,
        &code,
        session.as_ref(),
        agent_plan,
        models,
    );
    with_summary(schedule, Box::pin(stages)).await
}

/// Runs every stage except the summary. If there is no session, the error in `models` gives the reason.
async fn read_and_verify(
    request: &ReviewRequest<'_>,
    gathered: &Gathered,
    code: &Arc<ReviewedCode>,
    session: Option<&Session<'_>>,
    mut agent_plan: AgentPlan<'_>,
    models: Result<&Models, &'static str>,
) -> Review {
    let ReviewRequest { target, mode, .. } = *request;
    let context = &gathered.context;
    let last = request.reusable_review();
    let mut output = match session {
        Some(session) => run_agents(session, &agent_plan, last, &gathered.labels).await,
        None => AgentsOutput::without_model(context, mode),
    };
    agent_plan.keep_earlier_reading(&mut output.reports);
    // Keep the highest risk so far. Triage rates only the latest push, and a rerun must not lower a high rating.
    let earlier_risk = request.last_review().and_then(|last| last.triage.risk);
    output.triage.risk = output.triage.risk.max(earlier_risk);
    output.triage.failed |= last.is_some_and(|last| last.triage.failed);
    let verified = verify_findings(
        request,
        session,
        code,
        context,
        &agent_plan.cache,
        &output.reports,
    )
    .await;

    let enabled_agents = match mode {
        Mode::Agents => target.rules.agents.clone(),
        Mode::Checks => Vec::new(),
        _ => vec![Agent::general()],
    };
    let builder = CoverageBuilder {
        change: &target.change,
        selection: &target.selection,
        cache: &agent_plan.cache,
        enabled_agents: &enabled_agents,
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

/// Describes the new lines of each file that is read again in full.
///
/// The result is empty unless this review builds on an earlier, complete one.
async fn lines_since_last_review(
    request: &ReviewRequest<'_>,
    agent_plan: &AgentPlan<'_>,
    code: &Arc<ReviewedCode>,
) -> BTreeMap<String, String> {
    let last = request.review_to_build_on();
    let Some(previous) = last.and(request.previous_head()) else {
        return BTreeMap::new();
    };
    let paths = agent_plan
        .unfinished_files()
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
