//! Locates claims and earlier findings, verifies those that need it, and gives each finding its status.

use std::{collections::HashSet, mem, sync::Arc};

use itertools::Itertools;

use super::{
    ask,
    claims::Claims,
    known::Known,
    task::TaskResult,
    tracker::{Options, Tracker},
};
use crate::{
    context::Context,
    findings::{CodeChange, Finding, Ruling, Status},
    policy,
    record::{Gap, Label, Mode, Severity, Verification},
    review::{
        ReviewRequest,
        agents::AgentReport,
        code::{ReviewedCode, code_digest},
        coverage::ReadCache,
        prompt::{Session, blocking},
    },
    state::Discarded,
};

/// The result of the verification stage.
pub struct Verified {
    /// All findings, in every status. Those that quote code are sorted by file and line.
    pub findings: Vec<Finding>,
    pub discarded: Vec<Discarded>,
    /// One gap for each verification that failed.
    pub gaps: Vec<Gap>,
    /// Files that the next review must read again.
    pub unresolved: Vec<String>,
}

/// Turns the claims of the agents and the checks, and the earlier findings, into the findings of this review.
///
/// Without a session, nothing is verified, but findings are still located and the checks' claims are added.
pub async fn verify_findings(
    request: &ReviewRequest<'_>,
    session: Option<&Session<'_>>,
    code: &Arc<ReviewedCode>,
    context: &Arc<Context>,
    cache: &ReadCache,
    reports: &[AgentReport],
) -> Verified {
    // Imported findings and those from the rules have no quote to follow. `run_review` updates them by id.
    let is_followed =
        |finding: &Finding| !finding.is_imported() && !policy::is_rule_finding(finding);
    let (followed, others): (Vec<_>, Vec<_>) = request
        .known_findings()
        .iter()
        .cloned()
        .partition(is_followed);
    let (known, claims) = locate(request, session, code, context, followed, reports).await;

    let options = Options {
        has_model: session.is_some(),
        skips_verification: request.mode == Mode::Single,
        settings: &request.target.rules.settings,
        is_finished: &|path| cache.is_finished(path),
    };
    let mut tracker = Tracker::new(known, claims.claims, options);
    let mut gaps = Vec::new();
    // Verify in rounds, because the result for one claim can decide how another on the same lines is treated.
    while let Some(session) = session {
        let tasks = tracker.next_tasks();
        if tasks.is_empty() {
            break;
        }
        let calls = tasks.iter().map(|task| ask::verify(session, task));
        let results = session.run_concurrently(calls.collect()).await;
        for (task, result) in tasks.into_iter().zip(results) {
            gaps.extend(result.as_ref().err().cloned());
            tracker.apply_result(task, result.unwrap_or(TaskResult::Failed));
        }
    }
    exempt_verified(request, code, &mut tracker).await;
    tracker.mark_duplicates();
    let Tracker {
        known,
        discarded,
        unresolved,
        ..
    } = tracker;
    let findings = finalise(request, code, context, known).await;
    Verified {
        findings: [findings, others].concat(),
        discarded: [claims.discarded, discarded].concat(),
        gaps,
        unresolved,
    }
}

/// Locates the earlier findings (`followed`) and the new claims in the reviewed code.
async fn locate(
    request: &ReviewRequest<'_>,
    session: Option<&Session<'_>>,
    code: &Arc<ReviewedCode>,
    context: &Arc<Context>,
    followed: Vec<Finding>,
    reports: &[AgentReport],
) -> (Vec<Known>, Claims) {
    let prompts = session.map(|session| &session.prompts);
    let intent = prompts.map(|it| it.intent()).unwrap_or_default();
    let push = prompts.and_then(|it| it.push);
    let pushed_names = push
        .map(|it| it.changed_names_nearby(context))
        .unwrap_or_default();
    let target = request.target;
    let raised = target.raised.clone();
    let reported = reports
        .iter()
        .flat_map(|report| {
            report
                .claims
                .iter()
                .map(|claim| (report.agent.clone(), claim.clone()))
        })
        .collect_vec();
    let code = code.clone();
    let context = context.clone();
    let rules = target.rules.clone();
    let rules_key = target.revision.rules_key();
    let previous = request.previous_head();
    blocking(move || {
        let (_, hidden) = policy::split_by_visibility(&followed, &rules.settings);
        let hidden: HashSet<String> = hidden
            .iter()
            .map(|(it, _)| it)
            .filter(|it| it.verification != Verification::Unverified)
            .filter(|it| !policy::may_block(it, &rules.settings))
            .map(|it| it.id.clone())
            .collect();
        let mut claims = Claims::gather(&code, &rules, &intent, raised, &reported);
        let follow = |finding: Finding| {
            let mut known = Known::locate(finding, &code, &context, previous.as_ref(), &rules_key);
            if policy::may_block(&known.finding, &rules.settings) {
                known.note_pushed_names(&code, &pushed_names);
            }
            known.is_hidden = hidden.contains(&known.finding.id);
            if known.is_hidden && known.observed.code == CodeChange::Gone {
                known.observed.ruling = Ruling::Rejected("Its code is gone.".to_owned());
            }
            // A change to its code may make an issue severe enough to block.
            known.needs_regrading = known.finding.label == Label::Issue
                && known.finding.verification == Verification::Confirmed
                && known.observed.code == CodeChange::Changed
                && known.finding.severity < rules.settings.blocking.severity;
            known.is_hidden &= !known.needs_regrading;
            claims.exempt(&mut known, &code, &rules);
            known
        };
        (followed.into_iter().map(follow).collect(), claims)
    })
    .await
}

/// Applies exemptions again, because verification can move a finding and grouping can change its category.
async fn exempt_verified(
    request: &ReviewRequest<'_>,
    code: &Arc<ReviewedCode>,
    tracker: &mut Tracker<'_>,
) {
    let mut known = mem::take(&mut tracker.known);
    let code = code.clone();
    let rules = request.target.rules.clone();
    let (known, exemption_claims) = blocking(move || {
        let mut exemptions = Claims::default();
        let may_be_exempt =
            |known: &&mut Known| !known.is_rejected() && !known.finding.follows_check();
        for known in known.iter_mut().filter(may_be_exempt) {
            exemptions.exempt(known, &code, &rules);
        }
        (known, exemptions.claims)
    })
    .await;
    tracker.known = known;
    tracker.add_claims(exemption_claims);
}

/// Gives each finding its new status, and records the code and the rules that the status applies to.
async fn finalise(
    request: &ReviewRequest<'_>,
    code: &Arc<ReviewedCode>,
    context: &Arc<Context>,
    known: Vec<Known>,
) -> Vec<Finding> {
    let code = code.clone();
    let context = context.clone();
    let revision = request.target.revision.clone();
    let skips_verification = request.mode == Mode::Single;
    blocking(move || {
        let finalise_one = |known: Known| {
            // If it still needs verification, it keeps its old digests, so that the next review verifies it.
            let needs_verification = known.needs_verification(skips_verification);
            let is_still_fixed =
                matches!(known.finding.status, Status::Fixed(_)) && known.is_rejected();
            let was_restored = known.observed.code == CodeChange::Restored;
            let mut finding = known.into_finding(revision.diff.commit());
            if needs_verification {
                finding.tracking.quote_gone |= was_restored;
            } else if is_still_fixed {
                finding.code_digest.clear();
            } else if !finding.status.is_closed() || finding.status.rebuttal().is_some() {
                finding.code_digest = code_digest(&code, &context, &finding);
                finding.tracking.rules = revision.rules_key();
            }
            finding.unrepairable &= finding.verification == Verification::Confirmed
                && finding.severity == Severity::Critical;
            finding
        };
        let findings = known.into_iter().map(finalise_one);
        findings
            .sorted_by(|one, other| (&one.file, one.line).cmp(&(&other.file, other.line)))
            .collect()
    })
    .await
}
