//! Reviews pull requests that are already merged, to show what the verdicts would have been.

use std::sync::Arc;

use serde::Serialize;

use super::interval;
use crate::{
    config::Rules,
    error::RunError,
    forge::{ForgeError, PullState},
    policy::{Conclusion, Report, Verdict},
    record::{Action, Mode},
    review::{Progress, ReviewRequest, review_and_decide},
    snapshot::ForgeView,
    target::{Hosted, ReviewTarget},
};

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error("it is not merged\nhelp: review it with `fs-review review --pr {url}`")]
    NotMerged { url: String },
    #[error(transparent)]
    Forge(#[from] ForgeError),
    #[error(transparent)]
    Run(#[from] RunError),
}

pub struct Replayed {
    pub title: String,
    pub target: ReviewTarget,
    pub report: Report,
}

/// Reviews a merged pull request as it was when merged. `rules` replace those that its target had then.
pub async fn replay(
    hosted: &Hosted,
    number: u64,
    rules: Option<Arc<Rules>>,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Replayed, ReplayError> {
    let pull = hosted.forge.pull(number).await?;
    if pull.state != PullState::Merged {
        return Err(ReplayError::NotMerged { url: pull.url });
    }
    let mut target = hosted.load(&pull).await?;
    if let Some(rules) = rules {
        target = target.under_rules(rules).await?;
    }
    // Threads may reveal bugs that people found later. So only mode `gate`, which reads no threads, gets the forge.
    let view = match target.rules.settings.mode {
        Mode::Gate => {
            Some(ForgeView::fetch(&*hosted.forge, &hosted.operator.bot, pull.clone()).await?)
        }
        _ => None,
    };
    let request = ReviewRequest {
        hosted: view.as_ref().map(|view| (&hosted.forge, view)),
        may_summarise: false,
        ..ReviewRequest::local(&target, &hosted.operator, progress)
    };
    let report = Report {
        pull: Some((hosted.forge.project().to_owned(), number)),
        ..review_and_decide(request, None).await?
    };
    Ok(Replayed {
        title: pull.title,
        target,
        report,
    })
}

/// Counts the verdicts. A pull request that was not reviewed in full never counts as one that passed.
#[derive(Debug, Default, Serialize)]
pub struct Totals {
    /// How many would have been blocked.
    pub flagged: usize,
    /// How many would have got our approval, and not only a green status.
    pub approved: usize,
    /// How many were reviewed in full.
    pub judged: usize,
    pub unjudged: usize,
}

impl Totals {
    /// Counts one pull request. `verdict` is `None` for one that could not be replayed.
    pub fn add(&mut self, verdict: Option<&Verdict>) {
        let Some(verdict) = verdict.filter(|it| it.action() != Action::Failure) else {
            self.unjudged += 1;
            return;
        };
        self.judged += 1;
        self.flagged += usize::from(verdict.action().blocks());
        self.approved += usize::from(verdict.conclusion == Conclusion::Approved);
    }
}

impl std::fmt::Display for Totals {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            flagged,
            approved,
            judged,
            unjudged,
        } = self;
        if let Some(share) = interval::share(*approved, *judged) {
            writeln!(
                f,
                "would have approved {approved} of {judged} ({:.0}%)",
                share.value * 100.0
            )?;
        }
        write!(f, "flagged {flagged} of {judged}")?;
        if *unjudged > 0 {
            write!(f, " ({unjudged} more could not be reviewed)")?;
        }
        Ok(())
    }
}
