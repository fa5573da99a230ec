//! Builds the part of a prompt that agents share: the diff, and as much context as fits.

use std::collections::BTreeSet;

use itertools::Itertools;
use minijinja::context;

use super::{
    Batch, Push,
    batch::{heading, pieces},
    clip, templates,
};
use crate::{
    change::{Change, FileChange},
    config::{Globs, Rules, Skill},
    context::{Context, Note},
    findings::Finding,
    record::{Gap, Mode},
    redact::{mask, mask_prose},
    target::ReviewTarget,
    tracker::LinkedIssue,
};

/// The space to allow for the headings and tags around the sections.
const FRAME_BYTES: usize = 1300;
const PATH_LIST_BYTES: usize = 2000;
const SKILL_BYTES: usize = 24_000;
const PAST_DISMISSALS_BYTES: usize = 4000;
/// The space to allow for the heading and the explanation above past dismissals.
const PAST_DISMISSALS_FRAME_BYTES: usize = 450;

/// The inputs from which the shared part of each prompt is built.
pub struct PromptBuilder<'a> {
    pub change: &'a Change,
    pub context: &'a Context,
    pub rules: &'a Rules,
    pub mode: Mode,
    /// The findings of earlier reviews.
    pub known: &'a [Finding],
    /// The edits since the last review, if agents read only those.
    pub push: Option<&'a Push>,
}

/// The kind of call that a prompt is for. It decides which context the prompt includes.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Agent,
    /// Verification. It gets no skills and no dismissals of this pull request, so that it judges independently.
    Verification,
    /// The call that judges criteria. It gets the same context as verification, without past dismissals.
    Criteria,
    /// The call that judges private criteria. Only it sees private issues, because its text is never stored.
    PrivateCriteria,
    /// The call that scores hunks in mode `triage`.
    Scoring,
}

/// The shared part of a prompt.
pub struct Shared {
    pub text: String,
    /// Whether some of the repository's rules did not fit.
    pub rules_truncated: bool,
    /// The numbers of the merged pull requests whose dismissals it includes.
    pub dismissals_from: Vec<u64>,
}

/// The number of bytes that are still free in a prompt.
struct FreeSpace(usize);

impl FreeSpace {
    /// Truncates the text to `1 / parts` of the free space, and subtracts what it uses. The rest is for later sections.
    fn take(&mut self, text: &str, parts: usize) -> String {
        let taken = clip(text, self.0 / parts);
        self.0 -= taken.len();
        taken
    }
}

/// Returns the shared prompt of an agent that matches every file and has no size limit.
pub fn shown_to_agents(target: &ReviewTarget, context: &Context, mode: Mode) -> String {
    let pieces = target
        .selection
        .source(&target.change)
        .into_iter()
        .flat_map(|file| pieces(context, file));
    let batch = Batch {
        pieces: pieces.collect(),
        limit: usize::MAX,
    };
    let builder = PromptBuilder {
        change: &target.change,
        context,
        rules: &target.rules,
        mode,
        known: &[],
        push: None,
    };
    let shared = builder.shared(Audience::Agent, &batch.paths(), &batch.text(), batch.limit);
    shared.map_or_else(|gap| gap.message, |shared| shared.text)
}

/// Lists the files, each with its number of added and removed lines.
fn path_list<'a>(files: impl Iterator<Item = &'a FileChange>) -> String {
    files
        .map(|file| {
            format!(
                "{} +{} -{}",
                heading(file),
                file.added().count(),
                file.removed().count()
            )
        })
        .join("\n")
}

impl PromptBuilder<'_> {
    /// Returns whether the review is blind, as in mode `gate`.
    ///
    /// A blind review sees the issue, the diff and CI, but nothing that the author or an earlier review said.
    pub fn is_blind(&self) -> bool {
        self.mode == Mode::Gate
    }

    /// Builds the shared prompt for `diff`, which covers `paths`. The context is truncated to fit in `limit` bytes.
    pub fn shared(
        &self,
        audience: Audience,
        paths: &BTreeSet<&str>,
        diff: &str,
        limit: usize,
    ) -> Result<Shared, Gap> {
        let files = paths
            .iter()
            .filter_map(|path| self.change.file(path))
            .collect_vec();
        let mut space = FreeSpace(limit.saturating_sub(diff.len() + FRAME_BYTES));
        let all_guidance = self.guidance(&files, audience);
        let intent = space.take(&self.intent(), 5);
        let issues = space.take(&self.issues(audience), 3);
        let guidance = space.take(&all_guidance, 2);
        let ci = space.take(&self.ci(), 6);
        let dismissals = match audience {
            Audience::Agent => space.take(&self.dismissed(), 4),
            _ => String::new(),
        };
        let (past_dismissals, dismissals_from) = self.past_dismissals(&files, audience, &mut space);
        let others = self
            .change
            .files
            .iter()
            .filter(|file| !paths.contains(file.path.as_str()));
        let others = space.take(
            &clip(
                &path_list(others.take(PATH_LIST_BYTES / 10)),
                PATH_LIST_BYTES,
            ),
            6,
        );
        let push = self.push.filter(|_| audience == Audience::Agent);
        let affected = space.take(push.map_or("", |push| &push.affected), 2);
        let context = push.map_or(self.context, |push| &push.context);
        let notes = space.take(&self.notes(context, &files, diff, audience), 1);
        let rules_truncated = guidance != all_guidance;
        let text = templates::render(
            "shared.md",
            context! { guidance, intent, issues, ci, dismissals, past_dismissals, notes, others, affected, diff },
        )?;
        Ok(Shared {
            text,
            rules_truncated,
            dismissals_from,
        })
    }

    /// Builds a prompt with the intent and the paths but no code, for triage, labels and the summary.
    pub fn outline(&self, files: &[&FileChange], limit: usize) -> Result<String, Gap> {
        let mut space = FreeSpace(limit.saturating_sub(FRAME_BYTES));
        let intent = space.take(&self.intent(), 3);
        let issues = space.take(&self.issues(Audience::Agent), 4);
        let paths = space.take(&path_list(files.iter().copied()), 1);
        templates::render("outline.md", context! { intent, issues, paths })
    }

    /// Returns the masked title and description, or nothing in a blind review.
    pub fn intent(&self) -> String {
        let intent = &self.context.intent;
        let text = if self.is_blind() {
            String::new()
        } else {
            format!("{}\n\n{}", intent.title, intent.description)
        };
        mask_prose(text.trim()).into_owned()
    }

    fn issues(&self, audience: Audience) -> String {
        let show = |issue: &LinkedIssue| match issue.private
            && audience != Audience::PrivateCriteria
        {
            true => format!(
                "## {}\n[It is private, so its text is not shown. It may ask for more than the description says.]",
                issue.reference
            ),
            false => format!("## {}: {}\n{}", issue.reference, issue.title, issue.body),
        };
        mask_prose(&self.context.intent.issues.iter().map(show).join("\n\n")).into()
    }

    fn ci(&self) -> String {
        let checks = self.context.ci.iter().sorted_by_key(|check| check.result);
        mask(
            &checks
                .map(|check| format!("{}: {} {}", check.name, check.result, check.detail))
                .join("\n"),
        )
        .into()
    }

    /// Returns the rules and the guidance files that apply to these files. Agents also get the skills.
    fn guidance(&self, files: &[&FileChange], audience: Audience) -> String {
        let applies = |paths: &Globs| {
            paths.is_empty()
                || files
                    .iter()
                    .flat_map(|file| file.paths())
                    .any(|path| paths.is_match_or_folder(path))
        };
        let rules = self
            .rules
            .settings
            .rules
            .iter()
            .filter(|rule| applies(&rule.paths))
            .map(|rule| {
                let scope = if rule.paths.is_empty() {
                    "every file".to_owned()
                } else {
                    rule.paths.patterns().iter().join(", ")
                };
                format!("## A rule for {scope}\n{}", rule.rule)
            });
        let guidance = self
            .context
            .guidance_for(files)
            .into_iter()
            .map(|file| format!("## {}\n{}\n\n{}", file.path, file.scope, file.text));
        let skills = (audience == Audience::Agent)
            .then(|| self.skills())
            .into_iter()
            .flatten();
        mask(&rules.chain(guidance).chain(skills).join("\n\n")).into()
    }

    /// Returns each skill. One that does not fit in `SKILL_BYTES` has only its name and description.
    fn skills(&self) -> Vec<String> {
        let mut left = SKILL_BYTES;
        let show = |skill: &Skill| {
            let body = if skill.body.len() <= left {
                skill.body.as_str()
            } else {
                ""
            };
            left -= body.len();
            format!("## Skill: {}\n{}\n\n{body}", skill.name, skill.description)
        };
        self.rules.skills.iter().map(show).collect()
    }

    /// Lists the findings that were dismissed on this pull request, with the reasons.
    fn dismissed(&self) -> String {
        let show = |finding: &Finding| {
            let reason = &finding.status.dismissal()?.reason;
            let reason = if reason.is_empty() {
                "none given"
            } else {
                reason
            };
            Some(format!(
                "- {}: {}\n  Reason: {reason}",
                finding.place(),
                finding.description
            ))
        };
        mask(
            &self
                .known
                .iter()
                .filter(|_| !self.is_blind())
                .filter_map(show)
                .join("\n"),
        )
        .into()
    }

    /// Returns the most relevant dismissals from merged pull requests, and the numbers of those pull requests. A
    /// dismissal is included in full or not at all.
    fn past_dismissals(
        &self,
        files: &[&FileChange],
        audience: Audience,
        space: &mut FreeSpace,
    ) -> (String, Vec<u64>) {
        if !matches!(audience, Audience::Agent | Audience::Verification) {
            return Default::default();
        }
        let limit = PAST_DISMISSALS_BYTES.min(space.0 / 3);
        let mut used = PAST_DISMISSALS_FRAME_BYTES;
        let mut texts = Vec::new();
        let mut pulls = Vec::new();
        for past in self.context.dismissals_on(files) {
            let text = past.text();
            if used + text.len() > limit {
                break;
            }
            used += text.len();
            texts.push(text);
            pulls.push(past.pull);
        }
        if !texts.is_empty() {
            space.0 -= used;
        }
        (texts.join("\n\n"), pulls)
    }

    /// Returns the context that was looked up for these files, such as callers, definitions and history.
    fn notes(
        &self,
        context: &Context,
        files: &[&FileChange],
        diff: &str,
        audience: Audience,
    ) -> String {
        if self.is_blind() || audience == Audience::Scoring {
            return String::new();
        }
        // Verification sees only part of a file's diff, so leave out notes on symbols that are not in that part.
        let is_wanted = |note: &&Note| {
            audience == Audience::Agent
                || !note.is_for_agents_only && note.symbol.iter().all(|name| diff.contains(name))
        };
        context
            .notes_on(files, diff)
            .iter()
            .filter(is_wanted)
            .map(|note| format!("## {}\n{}", note.title, note.text))
            .join("\n\n")
    }
}
