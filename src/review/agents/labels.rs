//! Asks a model which of the repository's labels fit the change.

use itertools::Itertools;
use minijinja::context;

use crate::{
    forge::RepoLabel,
    model::{Ask, Priority},
    policy::may_choose_label,
    record::{LabelAction, LabelActions, Stage},
    redact::mask,
    review::prompt::{Failure, Session, answers::Labels, clip, render},
};

const MAX_LABELS: usize = 5;
const OUTLINE_BYTES: usize = 8000;

/// Returns the labels to add, or `None` if there are none. A failed call only adds a note to the review.
pub async fn pick(session: &Session<'_>, labels: &[RepoLabel]) -> Option<LabelActions> {
    let offered = labels
        .iter()
        .filter(|label| may_choose_label(&label.name, &session.prompts.rules.settings))
        .collect_vec();
    if offered.is_empty() {
        return None;
    }
    let note = |failure: &Failure| {
        let cause = failure.cause();
        session.log.note(format!("No labels were chosen: {cause}"));
    };
    let answer = ask(session, &offered).await.inspect_err(note).ok()?;
    let chosen = answer.labels.iter().filter_map(|name| {
        offered
            .iter()
            .find(|it| it.name.eq_ignore_ascii_case(name.trim()))
    });
    let actions = chosen
        .map(|label| label.name.clone())
        .unique()
        .take(MAX_LABELS)
        .map(LabelAction::Add)
        .collect_vec();
    let reason = Some(mask(answer.reason.trim())).filter(|reason| !reason.is_empty());
    let reason = reason.map_or_else(|| "They fit the change.".to_owned(), String::from);
    (!actions.is_empty()).then_some(LabelActions { reason, actions })
}

async fn ask(session: &Session<'_>, offered: &[&RepoLabel]) -> Result<Labels, Failure> {
    let rules = session.prompts.rules;
    let model = session.triage_model();
    let limit = session.models.batch_chars() / 2;
    let labels = offered
        .iter()
        .map(|label| format!("{}\t{}", label.name, label.description))
        .join("\n");
    let skill = mask(rules.label_skill.body.trim()).into_owned();
    let system = &render("labels.system.md", context! { skill, most => MAX_LABELS })?;
    let shared = &session
        .prompts
        .outline(&session.source, limit.min(OUTLINE_BYTES))?;
    let task = &render(
        "labels.task.md",
        context! { labels => clip(&mask(&labels), limit) },
    )?;
    session
        .ask(Ask {
            stage: Stage::Labels,
            name: "labels",
            priority: Priority::Low,
            model,
            system,
            shared,
            task,
            tools: None,
        })
        .await
}
