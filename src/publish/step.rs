//! A single write to the forge, and what to try instead if the forge refuses it.

use std::collections::BTreeSet;

use crate::{
    digest::short_digest,
    forge::{Comment, NativeReview, NativeVerdict, ReviewDraft, Status, Thread},
    render,
};

/// One write to the forge.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Writes the sticky comment. Its body is rendered at that time, so that it records which writes were refused.
    Sticky {
        published: bool,
    },
    /// Withdraws a native review. If the forge refuses, `if_refused` is submitted to replace it.
    Withdraw {
        review: NativeReview,
        if_refused: Option<ReviewDraft>,
    },
    /// Submits a native review.
    Submit(ReviewDraft),
    /// Resolves a thread. If the forge refuses, `if_refused` is posted as a reply.
    Resolve {
        thread: Thread,
        if_refused: Option<String>,
    },
    Reopen(Thread),
    Reply(Thread, String),
    /// Answers a comment in its thread, or with a general comment if it has no thread.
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
    /// Closes the pull request.
    Close,
}

impl Step {
    /// Returns a key that identifies this write in every job. The state stores the keys of refused writes.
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

    /// Returns whether the forge would show a wrong verdict without this step.
    ///
    /// Such a step sends no notification, so every job tries it again even if it was refused before.
    pub fn is_essential(&self) -> bool {
        matches!(
            self,
            Self::Sticky { .. } | Self::SetStatus(_) | Self::Withdraw { .. } | Self::RemoveLabel(_)
        )
    }

    /// Returns whether this submits a review that has more than only a verdict, or only one inline comment.
    pub fn has_parts(&self) -> bool {
        matches!(self, Self::Submit(_)) && !self.clone().fallback().is_empty()
    }

    /// Returns the steps to try if the forge refuses this one.
    ///
    /// A refused review is split into its parts, because the forge does not say which part it refused.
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
            Self::Withdraw { if_refused, .. } => Vec::from_iter(if_refused.map(Self::Submit)),
            Self::Resolve { thread, if_refused } => {
                Vec::from_iter(if_refused.map(|reply| Self::Reply(thread, reply)))
            }
            _ => Vec::new(),
        }
    }

    /// Returns this step, or its fallback if the forge has refused the step or a part of it before.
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
