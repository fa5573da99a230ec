//! What the reviewer would have said of pull requests that are merged by now.

use serde::Serialize;

use crate::{
    forge::{ForgeError, PullState},
    pipeline::{Assessment, Hosted, PipelineError, Subject, assess},
    publish::Shown,
    record::{Action, Mode, Review},
    review::Progress,
};

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error("it is not merged\nhelp: review it with `fs-review review --pr {url}`")]
    NotMerged { url: String },
    #[error(transparent)]
    Forge(#[from] ForgeError),
    #[error(transparent)]
    Pipeline(#[from] PipelineError),
}

pub struct Replayed {
    pub title: String,
    pub subject: Subject,
    pub review: Review,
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
    let subject = hosted.subject(&pull).await?;
    // The forge's threads hold what people found out later. Only the gate, which reads none, is given the forge.
    let shown = match subject.rules.settings.mode {
        Mode::Gate => Some(Shown::fetch(&*hosted.forge, &hosted.operator.speaker, number).await?),
        _ => None,
    };
    let on_forge = shown.as_ref().map(|shown| (&hosted.forge, shown));
    let review = assess(Assessment {
        hosted: on_forge,
        ..Assessment::local(&subject, &hosted.operator, progress)
    })
    .await?;
    let review = Review {
        repo: Some(hosted.forge.project().to_owned()),
        pr_number: Some(number),
        ..review
    };
    Ok(Replayed {
        title: pull.title,
        subject,
        review,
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
