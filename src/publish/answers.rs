//! Plans the steps that post our answers to people's comments, each only once.

use super::step::Step;
use crate::{
    record::Answer,
    snapshot::{ForgeView, markers},
};

/// Returns the steps that post the missing answers, and delete the duplicates that overlapping jobs posted.
///
/// `verdict` is the text that is appended to each answer with `with_verdict`.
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

/// Removes the status reply from a thread's step if one of the `answers` gives the same status in that thread.
///
/// Returns `None` if the step was only that reply.
pub fn without_repeat(step: Step, answers: &[Step]) -> Option<Step> {
    let is_in_answer = |id: &str, reply: &str| {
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
        Step::Reply(thread, reply) if is_in_answer(&thread.id, &reply) => None,
        Step::Resolve { thread, if_refused } => Some(Step::Resolve {
            if_refused: if_refused.filter(|reply| !is_in_answer(&thread.id, reply)),
            thread,
        }),
        other => Some(other),
    }
}
