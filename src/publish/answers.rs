//! The steps that post our answers to people's comments, each once.

use super::step::Step;
use crate::{
    record::Answer,
    snapshot::{ForgeView, markers},
};

/// Posts the answers that the forge lacks, and deletes those that overlapping jobs repeated.
pub fn steps(answers: &[Answer], verdict: &str, view: &ForgeView) -> Vec<Step> {
    let posted = view.answers();
    let post = |answer: &Answer| {
        let mut threads = view.conversation.threads.iter();
        let marker = markers::answer(&answer.key, &view.bot.status_name());
        let text = &answer.text;
        Step::Answer {
            key: answer.key.clone(),
            thread: threads
                .find(|thread| Some(&thread.id) == answer.thread.as_ref())
                .cloned(),
            body: match answer.with_verdict {
                true => format!("{text}\n\n{verdict}\n\n{marker}"),
                false => format!("{text}\n\n{marker}"),
            },
        }
    };
    let missing = answers
        .iter()
        .filter(|answer| !posted.contains_key(answer.key.as_str()));
    let repeated = posted.values().flat_map(|comments| comments.iter().skip(1));
    missing
        .map(post)
        .chain(repeated.map(|comment| Step::Delete((*comment).clone())))
        .collect()
}

/// Drops from a thread's step the reply about its finding's status, if one of the `answers` gives the same status there.
pub fn without_repeat(step: Step, answers: &[Step]) -> Option<Step> {
    let is_said = |id: &str, reply: &str| {
        answers.iter().any(|answer| match answer {
            Step::Answer {
                thread: Some(thread),
                body,
                ..
            } => thread.id == id && body.lines().next() == reply.lines().next(),
            _ => false,
        })
    };
    match step {
        Step::Reply(thread, reply) if is_said(&thread.id, &reply) => None,
        Step::Resolve { thread, otherwise } => Some(Step::Resolve {
            otherwise: otherwise.filter(|reply| !is_said(&thread.id, reply)),
            thread,
        }),
        other => Some(other),
    }
}
