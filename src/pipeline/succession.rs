//! What passes from one review of a pull request to the next. Pure.

use std::collections::HashSet;

use chrono::{DateTime, TimeDelta, Utc};
use itertools::Itertools;

use super::{Situation, Subject};
use crate::{
    config::{Rules, Settings},
    digest::digest,
    forge::Role,
    policy,
    record::{
        Basis, Category, Criterion, Dismissal, Finding, Gap, Judgement, Outcome, REVIEW_VERSION,
        Reading, Review, Run, Score, Stage, State, WithheldReason, ledger,
    },
    review::Memory,
    trigger::poll,
};

const RUNS_KEPT: usize = 50;
const SCORES_KEPT: usize = 60;

impl Situation {
    /// Whether the last review was of just what is there now.
    pub(super) fn is_current(&self, subject: &Subject) -> bool {
        self.state.review.head_sha == subject.head && self.state.review.basis == subject.basis
    }

    /// Whether the last verdict stands, so that running again has nothing to add.
    pub(super) fn is_settled(&self, subject: &Subject) -> bool {
        let review = &self.state.review;
        self.is_current(subject)
            && review.complete
            && !review.imported
            && self.voices.review_asked_by().is_none()
    }

    /// The findings that are open, from our threads where the state cannot tell.
    pub(super) fn open_findings(&self) -> Vec<Finding> {
        let review = &self.state.review;
        let is_whole = review.version > 0 && !review.imported && !self.state.overflowed;
        let recovered = self.shown.findings_in_threads().filter(|_| !is_whole);
        (review.standing().cloned().chain(recovered))
            .unique_by(|finding| finding.id.clone())
            .collect()
    }

    /// The state after the commands, which may also name the findings of a review that is not in it yet.
    pub(super) fn obeyed(&self, fresh: Option<&Review>, settings: &Settings) -> State {
        let mut state = self.state.clone();
        let findings = self
            .open_findings()
            .into_iter()
            .chain(fresh.into_iter().flat_map(Review::standing).cloned());
        self.voices.obey(
            &mut state,
            &findings.collect_vec(),
            &self.shown.pull,
            settings,
        );
        state
    }

    /// The open findings that a review has to keep, or to find fixed.
    fn findings_to_follow(&self, dismissals: &[Dismissal], rules: &Rules) -> Vec<Finding> {
        let is_made_afresh =
            |finding: &Finding| policy::is_own(finding) || finding.is_in(Category::Settings);
        let is_dismissed =
            |finding: &Finding| dismissals.iter().any(|dismissal| dismissal.covers(finding));
        let mut open = self.open_findings();
        // Without a quote, as from another reviewer's result, a finding cannot be followed.
        open.retain(|finding| {
            !is_made_afresh(finding) && !is_dismissed(finding) && !finding.found_by.is_empty()
        });
        open.retain(|finding| !rules.ignores(&finding.file));
        open
    }

    /// Another job may have published while this review ran. Not knowing of a finding does not clear it.
    pub(super) fn carry_forgotten(&self, review: &mut Review, rules: &Rules) {
        let withheld = review.withheld.iter().map(|withheld| &withheld.finding);
        let known: HashSet<String> = review
            .findings
            .iter()
            .chain(&review.fixed)
            .chain(withheld)
            .map(|finding| finding.id.clone())
            .collect();
        let open = self.findings_to_follow(&self.obeyed(None, &rules.settings).dismissals, rules);
        let forgotten = open
            .into_iter()
            .filter(|finding| !known.contains(&finding.id));
        review.findings.extend(forgotten.map(|finding| Finding {
            carried: true,
            ..finding
        }));
    }

    /// Asking again until the model misses it clears no unmet criterion. Other code, another issue or other CI does.
    pub(super) fn keep_unmet(&self, review: &mut Review) {
        let last = &self.state.review;
        let evidence = |review: &Review| {
            let is_of_criteria =
                |reading: &&Reading| reading.agents == [Stage::Criteria.to_string()];
            review
                .reading
                .iter()
                .find(is_of_criteria)
                .map(|reading| reading.digests.clone())
        };
        let same_evidence = evidence(review).is_some_and(|digests| Some(digests) == evidence(last))
            && last.context.ci == review.context.ci
            && last.criteria.len() == review.criteria.len();
        for (now, before) in review
            .criteria
            .iter_mut()
            .zip(&last.criteria)
            .filter(|_| same_evidence)
        {
            if before.judgement == Judgement::Unmet && now.judgement != Judgement::Unmet {
                *now = Criterion {
                    binding: now.binding,
                    ..before.clone()
                };
            }
        }
    }

    /// For a review that reads everything, and whose result may be published later.
    pub fn memory_of_findings(&self, subject: &Subject) -> Memory {
        Memory {
            reading: Vec::new(),
            criteria: Vec::new(),
            ..self.memory(subject)
        }
    }

    pub(super) fn memory(&self, subject: &Subject) -> Memory {
        let State {
            review: last,
            dismissals,
            ..
        } = self.obeyed(None, &subject.rules.settings);
        let from_scratch =
            self.voices.review_asked_by().is_some() || last.basis.rules != subject.basis.rules;
        Memory {
            open: self.findings_to_follow(&dismissals, &subject.rules),
            intent_changed: last.version > 0
                && (last.basis.description != subject.basis.description
                    || last.basis.issues != subject.basis.issues),
            previous_head: last
                .head_sha
                .zip(subject.change.head.as_ref())
                .map(|(old, head)| head.repo().tree(&old)),
            reading: if from_scratch {
                Vec::new()
            } else {
                last.reading
            },
            criteria: if from_scratch {
                Vec::new()
            } else {
                last.criteria
            },
            dismissals,
        }
    }

    /// A review that read nothing. It keeps what the last one knew, so that the next can resume.
    pub(super) fn failure(&self, gap: Gap) -> Review {
        let (last, pull) = (&self.state.review, &self.shown.pull);
        let open = self
            .open_findings()
            .into_iter()
            .filter(|finding| !policy::is_own(finding));
        let of_head = Some(last).filter(|last| last.head_sha.as_ref() == Some(&pull.head));
        Review {
            criteria: of_head
                .map(|last| last.criteria.clone())
                .unwrap_or_default(),
            context: of_head.map(|last| last.context.clone()).unwrap_or_default(),
            version: REVIEW_VERSION,
            repo: Some(self.shown.project.clone()),
            pr_number: Some(pull.number),
            head_sha: Some(pull.head.clone()),
            // The rest of the basis says what `reading` belongs to.
            basis: Basis {
                target: pull.target.clone(),
                ..last.basis.clone()
            },
            mode: last.mode,
            findings: open
                .map(|finding| Finding {
                    carried: true,
                    ..finding
                })
                .collect(),
            reading: last.reading.clone(),
            gaps: vec![gap],
            ..Review::default()
        }
    }

    pub(super) fn is_past_daily_limit(&self, limit: usize, now: DateTime<Utc>) -> bool {
        let today = self.state.runs.iter().filter(|run| counts_today(run, now));
        limit > 0 && today.count() >= limit && !self.is_exempt()
    }

    pub(super) fn failed_tries(&self) -> u32 {
        poll::failed_tries(&self.shown.pull, &self.state)
    }

    fn is_exempt(&self) -> bool {
        self.voices.review_asked_by() >= Some(Role::Write)
    }

    /// Puts a review into the state. False if it has nothing that the state lacks.
    pub(super) fn succeed(
        &self,
        state: &mut State,
        review: Review,
        now: DateTime<Utc>,
        waited: Option<u64>,
    ) -> bool {
        let (last, result) = (&state.review, result_digest(&review));
        let same_head = last.head_sha == review.head_sha;
        let repeats = same_head && repeats(last, &review);
        let is_new = !repeats && result != state.result;
        if same_head && last.basis.target != review.basis.target {
            state.void_approvals = self.voices.approval_ids();
        }
        if is_new {
            let counted = !review.usage.calls.is_empty() && !self.is_exempt();
            state.runs.push(Run {
                at: now,
                action: review.action,
                counted,
                push_to_status_seconds: waited,
            });
            let older = ..state.runs.len().saturating_sub(RUNS_KEPT);
            state
                .runs
                .extract_if(older, |run| !counts_today(run, now))
                .for_each(drop);
            add_scores(state, &review);
            state.result = result;
            state.refused_writes.clear();
            if !same_head {
                state
                    .refusals
                    .retain(|refusal| !self.state.refusals.contains(refusal));
            }
        }
        if !repeats {
            let before = if same_head { self.failed_tries() } else { 0 };
            (state.failed_tries, state.failed_on) = match review.complete {
                true => Default::default(),
                false => (
                    before.saturating_add(1),
                    poll::request_digest(&self.shown.pull),
                ),
            };
        }
        // What the state keeps of another reviewer's verdict may have been lowered for a draft.
        if is_new || state.overflowed || review.imported {
            (state.review, state.overflowed, state.placeholder) = (review, false, false);
        }
        is_new
    }
}

fn counts_today(run: &Run, now: DateTime<Utc>) -> bool {
    run.counted && now - run.at < TimeDelta::days(1)
}

/// A second run over the same commit only carries over what the first one found.
fn repeats(last: &Review, review: &Review) -> bool {
    let substance = |review: &Review| {
        // A dismissed finding is not followed, so only the review that met the dismissal still holds it.
        let held = review
            .withheld
            .iter()
            .filter(|held| held.reason.is_filter() && held.reason != WithheldReason::Dismissed);
        let open = review.findings.iter().chain(held.map(|held| &held.finding));
        let ids = open
            .map(|finding| (finding.id.clone(), finding.severity))
            .sorted()
            .collect_vec();
        (ids, review.tally.count(Outcome::Unread))
    };
    [last, review]
        .iter()
        .all(|review| review.complete && !review.imported)
        && review.usage.calls.is_empty()
        && last.basis == review.basis
        && substance(last) == substance(review)
}

/// The calls tell two reviews apart even when they say the same.
fn result_digest(review: &Review) -> String {
    let facts = (
        &review.head_sha,
        &review.basis,
        &review.gaps,
        &review.usage.calls,
        &review.tally,
        &review.notes,
    );
    let ids = review
        .standing()
        .map(|finding| (&finding.id, finding.severity, &finding.description))
        .sorted()
        .collect_vec();
    let imported = review.imported.then_some(review.action);
    digest([serde_json::to_vec(&(facts, ids, imported)).unwrap_or_default()])
}

fn add_scores(state: &mut State, review: &Review) {
    for new in ledger::scores(review) {
        let same = |old: &&mut Score| {
            (&old.agent, &old.model, &old.prompt_version)
                == (&new.agent, &new.model, &new.prompt_version)
        };
        match state.scores.iter_mut().find(same) {
            Some(old) => {
                let counts = [
                    (&mut old.reviews, new.reviews),
                    (&mut old.valid, new.valid),
                    (&mut old.invalid, new.invalid),
                    (&mut old.fixed, new.fixed),
                ];
                counts
                    .into_iter()
                    .for_each(|(count, more)| *count = count.saturating_add(more));
            }
            None => state.scores.push(new),
        }
    }
    state
        .scores
        .drain(..state.scores.len().saturating_sub(SCORES_KEPT));
}
