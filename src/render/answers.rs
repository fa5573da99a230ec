//! The text of our answers to people's commands.

use itertools::Itertools;

use super::{
    headline::Headline,
    inert::{self, code},
    links, rule_entry,
    summary::names,
};
use crate::{
    findings::{Finding, NO_FILE},
    forge::{Comment, Role},
    policy::{Report, is_rule_finding},
};

const RULES_OFFERED: usize = 3;
const REFUSALS_SHOWN: usize = 10;

/// The reason why a command was refused.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    Closed,
    /// The person lacks this role.
    Permission(Role),
    /// The comment has more than this number of commands.
    TooMany(usize),
    /// A commit was pushed after the command was written.
    PushedSince,
    /// The target branch changed after the command was written.
    Retargeted,
    NoReason,
    NoQuestion,
    NoId,
    UnknownId(String),
    NotOpen(String),
    NotDismissed(String),
    /// The finding with this id cannot be dismissed. Only a teammate's approval clears it.
    NeedsApproval(String),
    /// The author gave a command that only a teammate may give.
    NeedsTeammate,
    /// The daily limit of reviews is reached.
    DailyReviews,
    /// The pull request has had this number of replies today, which is the limit.
    DailyReplies(usize),
    RepliesOff,
}

/// What a person may do on a pull request.
#[derive(Clone, Copy)]
pub struct Abilities {
    pub role: Role,
    /// Whether the person may override, and dismiss a blocking finding.
    pub is_teammate: bool,
    /// Whether the settings allow replies from a model.
    pub replies: bool,
}

fn command(name: &str) -> String {
    code(&format!("/fs-{name}"))
}

fn id(id: &str) -> String {
    code(&inert::word(id))
}

fn link(text: &str, url: &str) -> String {
    links::link(text, url).unwrap_or_else(|| text.to_owned())
}

/// Returns the first line of an answer that is posted outside a thread. It links to the comment that is answered.
pub fn lead(comment: &Comment) -> String {
    let comment = link(
        &format!("the comment by {}", code(&comment.author.login)),
        &comment.url,
    );
    format!("**fs-review**, about {comment}:")
}

/// Returns the verdict after a command or an argument, with a link to the sticky comment.
pub fn verdict(report: &Report, sticky_url: &str) -> String {
    let Headline { title, why } = Headline::of(report);
    format!(
        "Verdict: **{title}** ({}). See {}.",
        inert::line(why.trim_end_matches('.'), 200),
        link("the review", sticky_url)
    )
}

/// Returns a paragraph for each refused command, without duplicates. Each item is a command's name and its refusal.
pub fn refusals<'a>(refused: impl IntoIterator<Item = (&'a str, Refusal)>) -> Vec<String> {
    let paragraphs = refused.into_iter().map(|(name, refusal)| match refusal {
        Refusal::TooMany(_) => format!("No command was run: {}", why(&refusal)),
        _ => format!("{} was refused: {}", command(name), why(&refusal)),
    });
    let mut paragraphs = paragraphs.unique().collect_vec();
    if paragraphs.len() > REFUSALS_SHOWN {
        let more = paragraphs.drain(REFUSALS_SHOWN..).count();
        paragraphs.push(format!("And {more} more were refused."));
    }
    paragraphs
}

/// Returns the explanation of a refusal, which starts in lower case.
pub fn why(refusal: &Refusal) -> String {
    let text = match refusal {
        Refusal::Closed => {
            "this pull request is closed, and fs-review takes commands only on open ones."
        }
        Refusal::Permission(Role::Write) => {
            "it needs write permission on this repository. Ask a maintainer, or comment `/fs-help` to see what you can do."
        }
        Refusal::Permission(_) => {
            "it needs triage permission on this repository. Ask a maintainer to comment it."
        }
        Refusal::TooMany(most) => return format!("a comment can hold up to {most} commands."),
        Refusal::PushedSince => "a commit was pushed after it. Repeat it for that commit.",
        Refusal::Retargeted => "the target branch changed after it. Repeat it for the new diff.",
        Refusal::NoReason => "it needs a reason, as in `/fs-override the model is down`.",
        Refusal::NoQuestion => "it needs a question, as in `/fs-ask why does this block?`.",
        Refusal::NoId => {
            "it needs the id of a finding, unless you write it in a thread about only that finding. The review shows each id."
        }
        Refusal::UnknownId(it) => {
            return format!(
                "no finding has the id {}. The review shows each id.",
                id(it)
            );
        }
        Refusal::NotOpen(it) => return format!("{} is no longer open.", id(it)),
        Refusal::NotDismissed(it) => {
            return format!(
                "{} was not dismissed, and not withdrawn on an argument.",
                id(it)
            );
        }
        Refusal::NeedsApproval(it) => {
            return format!(
                "{} cannot be dismissed. A teammate with write permission must approve this commit.",
                id(it)
            );
        }
        Refusal::NeedsTeammate => {
            "the author cannot clear this alone. If a finding is wrong, say why in its thread, or ask a teammate with write permission to give the command. Only `author_may_clear` in the target branch's settings changes this."
        }
        Refusal::DailyReviews => {
            "past the daily limit of reviews, only a person with write permission can ask for one."
        }
        Refusal::DailyReplies(limit) => {
            return format!(
                "this pull request has reached its daily limit of {limit} replies in 24 hours. Ask again later."
            );
        }
        Refusal::RepliesOff => "replies are turned off here, or no model is set up.",
    };
    text.to_owned()
}

/// Returns the answer to an unknown command. `nearest` is the known command that is most like it.
pub fn unknown(typed: &str, nearest: Option<&str>) -> String {
    let step = match nearest {
        Some(name) => format!("Did you mean {}?", command(name)),
        None => "`/fs-help` lists what you can do.".to_owned(),
    };
    format!("{} is an unknown command. {step}", command(typed))
}

pub const REVIEWED: &str = "`/fs-review` has finished.";

pub const OVERRIDDEN: &str = "`/fs-override` is done. It holds until the next push.";

pub fn reopened(findings: &[&Finding]) -> String {
    format!("Reopened {}.", names(findings.iter().map(|it| id(&it.id))))
}

/// Returns the answer to `/fs-dismiss`. For findings that were dismissed with a reason, it offers rules for the
/// settings.
pub fn dismissed(findings: &[&Finding], author: &str) -> String {
    let ids = names(findings.iter().map(|it| id(&it.id)));
    let done = format!("Dismissed {ids}. `/fs-reopen` undoes this.");
    let entries = findings.iter().filter_map(|it| offered_rule(it)).unique();
    // Each entry starts with the line `rules:`, which the settings may hold only once.
    let yaml = entries
        .take(RULES_OFFERED)
        .reduce(|yaml, entry| yaml + entry.trim_start_matches("rules:"));
    let Some(block) = yaml.and_then(|yaml| inert::exact_code_block("yaml", &yaml)) else {
        return done;
    };
    let mut dismissals = findings.iter().filter_map(|it| it.status.dismissal());
    let later = match dismissals.any(|it| it.by.eq_ignore_ascii_case(author)) {
        true => "",
        false => "Once this is merged, later reviews of the same code are shown the reason. ",
    };
    format!("{done}\n\n{later}To make it permanent, add a rule to `.fs-review.yaml`:\n\n{block}")
}

/// Returns a rule that would keep agents from reporting a dismissed finding again.
///
/// Only agents and verification read rules, so there is none for a finding from another source.
fn offered_rule(finding: &Finding) -> Option<String> {
    let reason = finding.status.dismissal()?.reason.trim_end_matches('.');
    if reason.is_empty()
        || finding.follows_check()
        || is_rule_finding(finding)
        || finding.is_imported()
    {
        return None;
    }
    let what = if finding.title.is_empty() {
        &finding.description
    } else {
        &finding.title
    };
    let what = inert::flat(what);
    let rule = format!("{reason}. Do not report: {}", inert::clip(&what, 160));
    Some(rule_entry(
        Some(finding.file.as_str()).filter(|file| *file != NO_FILE),
        &rule,
    ))
}

/// Returns the answer to `/fs-help`, which lists only the commands that this person may use.
pub fn help(abilities: Abilities) -> String {
    let Abilities {
        role,
        is_teammate,
        replies,
    } = abilities;
    let rows = [
        (
            role >= Role::Triage && replies,
            "Reply in a finding's thread, or comment `/fs-ask QUESTION`, to get an answer. If a finding is wrong, name the code that shows it, and it is checked again.",
        ),
        (
            role >= Role::Triage,
            "`/fs-review` reviews this commit again.",
        ),
        (
            is_teammate,
            "`/fs-dismiss ID REASON` dismisses a finding. In its thread, leave out the id.",
        ),
        (
            role >= Role::Write && !is_teammate,
            "`/fs-dismiss ID REASON` dismisses a finding that is marked \"Does not block\".",
        ),
        (
            role >= Role::Write,
            "`/fs-reopen ID` undoes a dismissal or a withdrawal.",
        ),
        (
            is_teammate,
            "`/fs-override REASON` turns the status green for this commit, in your name.",
        ),
        (true, "`/fs-help` shows this list."),
    ];
    let list = rows
        .iter()
        .filter(|(may, _)| *may)
        .map(|(_, row)| format!("- {row}"))
        .join("\n");
    let rest = match role {
        _ if is_teammate => "",
        Role::None | Role::Read => {
            "\n\nYou need triage permission for more. Ask a maintainer to review again, or to dismiss a finding that is wrong."
        }
        Role::Triage | Role::Write => {
            "\n\nA teammate with write permission can dismiss a blocking finding, or override the status."
        }
    };
    format!("You can do this here:\n\n{list}{rest}")
}
