//! One write to the forge, and what stands in for it when it is refused.

use crate::forge::{Comment, NativeReview, NativeVerdict, ReviewDraft, Status, Thread};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// The body is made when the step is taken, so that it records what the forge refused.
    Sticky {
        published: bool,
    },
    Withdraw(NativeReview),
    Submit(ReviewDraft),
    Resolve {
        thread: Thread,
        otherwise: Option<String>,
    },
    Reopen(Thread),
    Reply(Thread, String),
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
    /// The same for the same write in another run.
    pub fn key(&self) -> String {
        match self {
            Self::Sticky { .. } => "comment".into(),
            Self::Withdraw(review) => format!("withdraw:{}", review.id),
            Self::Submit(draft) => {
                let comments =
                    crate::digest::digest(draft.comments.iter().map(|comment| &comment.finding));
                format!("review:{:?}:{}", draft.verdict, &comments[..8])
            }
            Self::Resolve { thread, .. } => format!("resolve:{}", thread.id),
            Self::Reopen(thread) => format!("reopen:{}", thread.id),
            Self::Reply(thread, _) => format!("reply:{}", thread.id),
            Self::Delete(comment) => format!("delete:{}", comment.id),
            Self::AddLabel { name, .. } => format!("label:{name}"),
            Self::RemoveLabel(name) => format!("unlabel:{name}"),
            Self::SetStatus(_) => "status".into(),
            Self::Close => "close".into(),
        }
    }

    /// Whether it is a review of which a forge could take one part and refuse the next.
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
                        hand_off: false,
                        comments,
                        ..draft.clone()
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
            Self::Resolve { thread, otherwise } => {
                Vec::from_iter(otherwise.map(|answer| Self::Reply(thread, answer)))
            }
            _ => Vec::new(),
        }
    }

    /// This step, or what stands in for it if the forge has refused it before.
    pub fn without(self, refused: &[String]) -> Vec<Self> {
        let is_refused = |step: &Self| refused.contains(&step.key());
        let parts = self.clone().fallback();
        let has_refused_part = matches!(self, Self::Submit(_))
            && parts
                .iter()
                .any(|part| part.clone().without(refused) != [part.clone()]);
        if is_refused(&self) || has_refused_part {
            parts
                .into_iter()
                .flat_map(|part| part.without(refused))
                .collect()
        } else {
            vec![self]
        }
    }
}
