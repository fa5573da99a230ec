//! Reads a result that another process wrote, and checks it against the pull request and its commits.

use std::collections::HashSet;

use super::{Inputs, Job, Phase, ResultFile, review::Produced};
use crate::{
    error::{Result, RunError},
    findings::{self, Finding},
    policy::NextStep,
    record::{Gap, GapKind, LabelAction, Tally},
    state::{Failure, JobResult, Review},
    store::result_v1,
    target::ReviewTarget,
};

impl Job<'_> {
    /// Checks a result file, and converts it into the output of the review step.
    ///
    /// Returns an error if the result is for another pull request, or for a commit that was never its head.
    pub(super) async fn read_result(
        &self,
        inputs: &mut Inputs,
        file: &ResultFile,
        step: NextStep,
    ) -> Result<Produced> {
        let is_import = matches!(self.phase, Phase::Import(_));
        let is_due = step != NextStep::Publish;
        let failed = |gap| {
            Produced::Result(JobResult::Failed(Failure {
                request: inputs.revision.pull_key(),
                gap,
                is_temporary: false,
            }))
        };
        let result = match file {
            Err(why) if is_due || is_import => return Ok(failed(Gap::new(GapKind::NoOutput, why))),
            // Only the repository's rules can skip a change, so a result that claims a skip is a failure.
            Ok(result) if result.skipped.is_some() && is_due => {
                return Ok(failed(Gap::new(
                    GapKind::NoOutput,
                    "A change that needs a review was skipped.",
                )));
            }
            Ok(result) if result.skipped.is_none() => result,
            _ => return Ok(Produced::Nothing),
        };
        self.check_destination(inputs, result).await?;
        // The spending counts, whether or not the result is used.
        inputs.state.spending.add(result.spent.clone());
        let mut review = result.clone().into_review();
        let target = match &inputs.target {
            _ if !is_due && !is_import => {
                review
                    .findings
                    .retain(|it| it.is_open() && !it.is_imported() && inputs.waiting.is_none());
                return Ok(Produced::Findings(review.findings));
            }
            Ok(target) => target,
            // Without the change and its rules, nothing in the result can be checked.
            Err(failure) => return Ok(Produced::Result(JobResult::Failed(failure.clone()))),
        };
        if let Some(gap) = review
            .gaps
            .first()
            .filter(|_| review.imported.is_none() && review.coverage.is_empty())
        {
            let is_for_head = review.revision.diff.head.is_none()
                || review.revision.diff.head == inputs.revision.diff.head;
            return Ok(if is_for_head {
                failed(gap.clone())
            } else {
                Produced::Nothing
            });
        }
        check_against(&mut review, target, &inputs.state.findings);
        self.drop_unknown_labels(&mut review).await;
        Ok(Produced::Result(JobResult::Reviewed(Box::new(review))))
    }

    /// Returns an error unless the result is for this pull request, and for its current or an earlier head.
    async fn check_destination(&self, inputs: &Inputs, result: &result_v1::Review) -> Result<()> {
        let project = self.hosted.forge.project();
        let pull = &inputs.snapshot.view.pull;
        let is_for_this_pull = result
            .repo
            .as_ref()
            .is_some_and(|repo| repo.eq_ignore_ascii_case(project))
            && result.pr_number == Some(pull.number);
        let is_for_a_head = match (&result.head_sha, &inputs.target) {
            (Some(commit), Ok(target)) if *commit != pull.head => {
                self.hosted.was_a_head(commit, target).await?
            }
            _ => true,
        };
        if is_for_this_pull && is_for_a_head {
            return Ok(());
        }
        let number = result
            .pr_number
            .map(|number| format!("#{number}"))
            .unwrap_or_default();
        let commit = result
            .head_sha
            .as_ref()
            .map(|commit| format!(" at {}", commit.short()))
            .unwrap_or_default();
        Err(RunError::WrongResult {
            found: format!(
                "{}{number}{commit}",
                result.repo.as_deref().unwrap_or("a local change")
            ),
            expected: format!("{project}#{} at {}", pull.number, pull.head.short()),
        })
    }

    /// Drops the additions of labels that the repository does not have, because adding a label would create it.
    async fn drop_unknown_labels(&self, review: &mut Review) {
        if let Some(labels) = &mut review.label_actions {
            let known = self.hosted.forge.labels().await.unwrap_or_default();
            labels.actions.retain(|action| match action {
                LabelAction::Add(name) => known.iter().any(|label| label.name == *name),
                LabelAction::Remove(_) => true,
            });
        }
    }
}

/// Fills in a result's missing data from the target and the `known` findings.
///
/// If the result does not cover every changed file, this adds a gap.
fn check_against(review: &mut Review, target: &ReviewTarget, known: &[Finding]) {
    if review.imported.is_some() {
        let head = review.revision.diff.head.take();
        review.revision = target.revision.clone();
        review.revision.diff.head = head.or(review.revision.diff.head.take());
        let mut reported = std::mem::replace(
            &mut review.findings,
            known
                .iter()
                .filter(|it| it.is_imported())
                .cloned()
                .collect(),
        );
        reported.retain(|it| it.is_open() && it.is_imported());
        findings::track_by_id(
            &mut review.findings,
            Finding::is_imported,
            reported,
            review.revision.diff.head.as_ref(),
        );
    } else if review.revision == target.revision {
        review.tally = Tally::of(&review.coverage);
        review.gaps.extend(
            target
                .intent_gap
                .clone()
                .filter(|gap| !review.gaps.contains(gap)),
        );
        let covered: HashSet<&str> = review
            .coverage
            .iter()
            .map(|file| file.path.as_str())
            .collect();
        if let Some(file) = target
            .change
            .files
            .iter()
            .find(|file| !covered.contains(file.path.as_str()))
        {
            review.gaps.push(Gap::new(
                GapKind::Failure,
                format!("The result does not account for `{}`.", file.path),
            ));
        }
    }
    // Findings without tracking data are ordered after the known ones.
    if review.imported.is_some()
        || review
            .findings
            .iter()
            .any(|finding| finding.tracking.checked.is_empty())
    {
        findings::stamp(&mut review.findings, known, &review.revision.key());
    }
}
