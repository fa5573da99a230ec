//! Reviews the cases of a corpus, several at once, saving the run as each one ends.

use std::{path::Path, sync::Arc};

use futures::{StreamExt, stream};

use super::{
    EvalError, judge,
    locate::Located,
    run::{Run, Setup, Trial},
};
use crate::{
    config::Rules,
    digest::digest,
    error::{self, RunError},
    git::Tree,
    model::{ModelId, Recording},
    policy::Report,
    review::{self, Progress, ReviewRequest, review_and_decide},
    target::{
        Operator,
        local::{self, LocalChange},
    },
};

pub struct Runner {
    operator: Operator,
    /// A copy of the operator that uses the judging model.
    judge: Option<Operator>,
    /// Rules that replace those of each case's base.
    rules: Option<Arc<Rules>>,
    pub setup: Setup,
}

impl Runner {
    pub async fn new(
        mut operator: Operator,
        judge: Option<ModelId>,
        rules: Option<&Tree>,
    ) -> error::Result<Self> {
        // Other repositories would be read in their present state, which is later than every case.
        operator.other_repos.clear();
        let overrides = operator.overrides.clone()?;
        let settings = operator.models.clone()?;
        let judge = judge.zip(settings.clone()).map(|(model, mut settings)| {
            settings.model = model;
            settings.fallback = None;
            settings
        });
        let loaded = operator.load_rules(rules).await?;
        let prompts = [
            review::prompts_digest(),
            judge::PROMPT.to_owned(),
            loaded.digest.clone(),
        ];
        let setup = Setup {
            model: settings.as_ref().map(|settings| settings.model.to_string()),
            judge: judge.as_ref().map(|settings| settings.model.to_string()),
            mode: overrides.mode.or(rules.map(|_| loaded.settings.mode)),
            played_back: settings
                .is_some_and(|settings| matches!(settings.recording, Some(Recording::Play(_)))),
            rules: digest(prompts),
        };
        let judge = judge.map(|settings| Operator {
            models: Ok(Some(settings)),
            ..operator.clone()
        });
        // Report a missing key once, here, instead of once for each case.
        judge
            .iter()
            .chain([&operator])
            .try_for_each(|operator| operator.models().map(drop))?;
        Ok(Self {
            operator,
            judge,
            rules: rules.map(|_| Arc::new(loaded)),
            setup,
        })
    }

    /// Reviews the cases that `run` has not finished, and saves it to `file` after each one.
    pub async fn complete(
        &self,
        run: &mut Run,
        file: &Path,
        cases: &[Located],
        at_once: usize,
        progress: &dyn Fn(Progress),
    ) -> Result<(), EvalError> {
        let earlier: Vec<_> = cases
            .iter()
            .map(|located| run.finished(&located.case))
            .collect();
        for (located, earlier) in cases.iter().zip(&earlier) {
            // Save a placeholder, so that an interrupted run does not look complete.
            let waiting =
                || Trial::unfinished(&located.case, "it has not been reviewed yet".to_owned());
            run.keep(earlier.clone().unwrap_or_else(waiting));
        }
        run.save(file)?;
        let mut done = earlier.iter().flatten().count();
        let total = cases.len();
        progress(Progress {
            done,
            total,
            doing: if done > 0 { "resuming" } else { "reviewing" }.to_owned(),
        });

        let attempts = cases
            .iter()
            .zip(earlier)
            .map(|(located, earlier)| async move {
                (earlier.is_none(), self.trial(located, earlier).await)
            });
        let mut attempts = stream::iter(attempts).buffer_unordered(at_once);
        while let Some((is_new, trial)) = attempts.next().await {
            if is_new {
                done += 1;
                let state = if trial.problem.is_some() {
                    "not finished"
                } else {
                    "reviewed"
                };
                progress(Progress {
                    done,
                    total,
                    doing: format!("{}: {state}", trial.case.id),
                });
            }
            run.keep(trial);
            run.save(file)?;
        }
        Ok(())
    }

    async fn trial(&self, located: &Located, earlier: Option<Trial>) -> Trial {
        let mut trial = match earlier {
            Some(trial) => trial,
            None => match self.review(located).await {
                Ok(report) => Trial::of(&located.case, &report),
                Err(error) => Trial::unfinished(&located.case, error.to_string()),
            },
        };
        let judge = self.judge.as_ref().filter(|_| trial.problem.is_none());
        if let Some(models) = judge.and_then(|judge| judge.models().ok().flatten()) {
            judge::add_opinions(&models, &mut trial).await;
        }
        trial
    }

    /// Reviews a case. The review gets the two commits and their history, and none of the labels.
    async fn review(&self, located: &Located) -> Result<Report, RunError> {
        let range = LocalChange::Range {
            base: Some(located.start.to_string()),
            head: Some(located.case.head.to_string()),
        };
        let mut target = local::load(
            &located.folder,
            range,
            local::Choices::default(),
            &self.operator,
        )
        .await?;
        if let Some(rules) = self.rules.clone() {
            target = target.under_rules(rules).await?;
        }
        let request = ReviewRequest {
            in_ci: true,
            may_summarise: false,
            ..ReviewRequest::local(&target, &self.operator, &|_| {})
        };
        review_and_decide(request, None).await
    }
}
