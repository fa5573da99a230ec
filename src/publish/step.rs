//! One write to the forge, and what to do instead when it is refused.

use std::collections::BTreeSet;

use crate::{
    digest::short_digest,
    forge::{Comment, NativeReview, NativeVerdict, ReviewDraft, Status, Thread},
    render,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// The body is made when the step is taken, so that it records what the forge refused.
    Sticky {
        published: bool,
    },
    Withdraw {
        review: NativeReview,
        otherwise: Option<ReviewDraft>,
    },
    Submit(ReviewDraft),
    Resolve {
        thread: Thread,
        otherwise: Option<String>,
    },
    Reopen(Thread),
    Reply(Thread, String),
    /// Answers a comment in its thread, or else with a general comment.
    Answer {
        key: String,
        thread: Option<Thread>,
        body: String,
    },
    Delete(Comment),
    AddLabel {
        name: String,
        colour: Option<&'static str>,
    },
    RemoveLabel(String),
    SetStatus(Status),
    Close,
}

impl Step {
    /// A name that the same write has in every job.
    pub fn key(&self) -> String {
        match self {
            Self::Sticky { .. } => "comment".into(),
            Self::Withdraw { review, .. } => format!("withdraw:{}", review.id),
            Self::Submit(draft) => format!(
                "review:{:?}:{}",
                draft.verdict,
                short_digest(draft.comments.iter().map(|comment| &comment.finding))
            ),
            Self::Resolve { thread, .. } => format!("resolve:{}", thread.id),
            Self::Reopen(thread) => format!("reopen:{}", thread.id),
            Self::Reply(thread, _) => format!("reply:{}", thread.id),
            Self::Answer { key, .. } => format!("answer:{key}"),
            Self::Delete(comment) => format!("delete:{}", comment.id),
            Self::AddLabel { name, .. } => format!("label:{name}"),
            Self::RemoveLabel(name) => format!("unlabel:{name}"),
            Self::SetStatus(_) => "status".into(),
            Self::Close => "close".into(),
        }
    }

    /// Whether the verdict is wrong without it. Such a step notifies nobody, so every job tries it again.
    pub fn is_essential(&self) -> bool {
        matches!(
            self,
            Self::Sticky { .. } | Self::SetStatus(_) | Self::Withdraw { .. } | Self::RemoveLabel(_)
        )
    }

    /// Whether it is a review with more to it than a verdict or one inline comment.
    pub fn has_parts(&self) -> bool {
        matches!(self, Self::Submit(_)) && !self.clone().fallback().is_empty()
    }

    /// What to try when the forge refuses this. A refused review does not say which of its parts was at fault.
    pub fn fallback(self) -> Vec<Self> {
        match self {
            Self::Submit(draft) if !draft.comments.is_empty() => {
                let only = |comments| {
                    Self::Submit(ReviewDraft {
                        verdict: NativeVerdict::Comment,
                        body: render::without_findings_block(&draft.body),
                        hand_off: false,
                        keep_body: false,
                        comments,
                        commit: draft.commit.clone(),
                    })
                };
                if draft.verdict != NativeVerdict::Comment {
                    vec![
                        only(draft.comments.clone()),
                        Self::Submit(ReviewDraft {
                            comments: Vec::new(),
                            ..draft
                        }),
                    ]
                } else if draft.comments.len() > 1 {
                    draft
                        .comments
                        .iter()
                        .map(|comment| only(vec![comment.clone()]))
                        .collect()
                } else {
                    Vec::new()
                }
            }
            Self::Withdraw { otherwise, .. } => Vec::from_iter(otherwise.map(Self::Submit)),
            Self::Resolve { thread, otherwise } => {
                Vec::from_iter(otherwise.map(|reply| Self::Reply(thread, reply)))
            }
            _ => Vec::new(),
        }
    }

    /// This step, or its fallback if the forge has refused it before.
    pub fn without(self, refused: &BTreeSet<String>) -> Vec<Self> {
        if refused.is_empty() {
            return vec![self];
        }
        let parts = self.clone().fallback();
        let allowed: Vec<Self> = parts
            .iter()
            .flat_map(|part| part.clone().without(refused))
            .collect();
        let has_refused_part = matches!(self, Self::Submit(_)) && allowed != parts;
        if refused.contains(&self.key()) || has_refused_part {
            allowed
        } else {
            vec![self]
        }
    }
}
