//! Runs the mode's agents. At the same time, it judges the acceptance criteria and chooses labels.

use futures::future::join3;

use super::{
    criteria::{self, JudgedCriteria},
    labels,
    plan::AgentPlan,
    run::{self, AgentReport},
    scoring, triage,
};
use crate::{
    config::Agent,
    context::Context,
    forge::RepoLabel,
    record::{LabelActions, Mode, TriageReport},
    review::prompt::Session,
    state::Review,
};

/// Everything that the models returned before verification.
#[derive(Default)]
pub struct AgentsOutput {
    pub reports: Vec<AgentReport>,
    pub triage: TriageReport,
    pub criteria: JudgedCriteria,
    pub label_actions: Option<LabelActions>,
}

impl AgentsOutput {
    /// Returns the output of a review that has no model: the criteria, not judged, and nothing else.
    pub fn without_model(context: &Context, mode: Mode) -> Self {
        let criteria = JudgedCriteria {
            criteria: criteria::unjudged_criteria(context, mode),
            ..JudgedCriteria::default()
        };
        Self {
            criteria,
            ..Self::default()
        }
    }
}

/// Runs the agents, judges the criteria and chooses from the repository's `labels`, all concurrently.
///
/// `last` is the previous review, if its results can be reused.
pub async fn run_agents(
    session: &Session<'_>,
    plan: &AgentPlan<'_>,
    last: Option<&Review>,
    labels: &[RepoLabel],
) -> AgentsOutput {
    let mode = session.prompts.mode;
    let agent = Agent::general();
    let files = match mode {
        Mode::Agents => plan.files_to_read(),
        _ => plan.files_for(&agent),
    };
    // Prepare the diff before any call starts, so that the agents are the first to reserve budget.
    let pieces = match session.prompts.push {
        Some(push) => push.pieces.clone(),
        None => session.pieces(&files).await,
    };
    let reading = async {
        if mode == Mode::Agents {
            return triage::read(session, plan, &pieces).await;
        }
        if mode == Mode::Triage {
            let (report, triage) = scoring::read(session, &agent, pieces).await;
            return (vec![report], triage);
        }
        let reports = run::read(session, &[(&agent, "it is this mode's one agent")], pieces).await;
        (reports, TriageReport::default())
    };
    let skips_labels = plan.unfinished_files().is_empty() || plan.is_small_push();
    let labels = labels::pick(session, if skips_labels { &[] } else { labels });
    let ((reports, triage), criteria, label_actions) =
        join3(reading, criteria::judge_all(session, last), labels).await;
    AgentsOutput {
        reports,
        triage,
        criteria,
        label_actions,
    }
}
