//! What the reviewer would have said of pull requests that are merged by now.

use serde::Serialize;

use crate::{
    error::RunError,
    forge::{ForgeError, PullState},
    policy::Report,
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

pub async fn replay(
    hosted: &Hosted,
    number: u64,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Replayed, ReplayError> {
    let pull = hosted.forge.pull(number).await?;
    if pull.state != PullState::Merged {
        return Err(ReplayError::NotMerged { url: pull.url });
    }
    let target = hosted.load(&pull).await?;
    // The forge's threads hold what people found out later. Only the gate, which reads none, is given the forge.
    let view = match target.rules.settings.mode {
        Mode::Gate => {
            Some(ForgeView::fetch(&*hosted.forge, &hosted.operator.bot, pull.clone()).await?)
        }
        _ => None,
    };
    let request = ReviewRequest {
        hosted: view.as_ref().map(|view| (&hosted.forge, view)),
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

/// A pull request that was not reviewed in full never counts as one that passed.
#[derive(Debug, Default, Serialize)]
pub struct Flagged {
    pub flagged: usize,
    pub judged: usize,
    pub unjudged: usize,
}

impl Flagged {
    pub fn add(&mut self, action: Action) {
        self.flagged += usize::from(matches!(action, Action::RequestChanges | Action::Reject));
        *if action == Action::Failure {
            &mut self.unjudged
        } else {
            &mut self.judged
        } += 1;
    }
}

impl std::fmt::Display for Flagged {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "flagged {} of {}", self.flagged, self.judged)?;
        if self.unjudged > 0 {
            write!(f, " ({} more could not be reviewed)", self.unjudged)
        } else {
            Ok(())
        }
    }
}
