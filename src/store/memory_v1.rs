//! Format 1 of a branch's saved local reviews and dismissals.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use super::{result_v1, state_v2};
use crate::{digest::digest, findings::Finding, git::Oid, state::State};

const VERSION: u32 = 1;

/// Why a file cannot be used.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unusable {
    #[error("it is damaged")]
    Damaged,
    #[error("a newer fs-review wrote it (format {0})")]
    Newer(u32),
}

/// The options of a local review. A review continues an earlier one with the same options.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub base: Option<String>,
    pub head: Option<String>,
    /// A digest of the patch.
    pub patch: Option<String>,
    pub rules: Option<String>,
    pub staged: bool,
    pub paths: Vec<String>,
    /// Whether only the checks ran, without a model.
    pub checks_only: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SavedReview {
    pub request: Request,
    pub at: DateTime<Utc>,
    /// The commit or tree that the change was compared with.
    pub base: Option<Oid>,
    /// A digest of the model and the built-in prompts.
    pub model_and_prompts: String,
    pub state: State,
    /// The findings that the verdict showed, each with whether it blocks.
    pub shown: Vec<result_v1::Finding>,
}

/// A finding that was dismissed locally.
#[derive(Clone, Debug, PartialEq)]
pub struct SavedDismissal {
    pub finding: Finding,
    /// For each copy of the quote in the finding's file, a digest of the line that opens the enclosing block.
    pub blocks: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredDismissal {
    finding: state_v2::Finding,
    blocks: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredReview {
    request: Request,
    at: DateTime<Utc>,
    base: Option<Oid>,
    uncommitted: Option<Oid>,
    model_and_prompts: String,
    state: state_v2::State,
    shown: Vec<result_v1::Finding>,
}

#[derive(Deserialize)]
struct Header {
    version: u32,
}

/// A saved file. The digest detects damage that leaves the JSON valid.
#[derive(Serialize, Deserialize)]
struct File {
    version: u32,
    digest: String,
    content: Box<RawValue>,
}

pub fn encode_reviews(reviews: &[SavedReview]) -> serde_json::Result<String> {
    let store = |it: &SavedReview| StoredReview {
        request: it.request.clone(),
        at: it.at,
        base: it.base.clone(),
        uncommitted: it.uncommitted().cloned(),
        model_and_prompts: it.model_and_prompts.clone(),
        state: (&it.state).into(),
        shown: it.shown.clone(),
    };
    encode(&reviews.iter().map(store).collect::<Vec<_>>())
}

pub fn decode_reviews(bytes: &[u8]) -> Result<Vec<SavedReview>, Unusable> {
    let restore = |it: StoredReview| {
        let mut state = State::from(it.state);
        if let Some(review) = &mut state.review {
            review.revision.diff.uncommitted = it.uncommitted;
        }
        SavedReview {
            request: it.request,
            at: it.at,
            base: it.base,
            model_and_prompts: it.model_and_prompts,
            state,
            shown: it.shown,
        }
    };
    let stored: Vec<StoredReview> = decode(bytes)?;
    Ok(stored.into_iter().map(restore).collect())
}

pub fn encode_dismissal(dismissed: &SavedDismissal) -> serde_json::Result<String> {
    encode(&StoredDismissal {
        finding: (&dismissed.finding).into(),
        blocks: dismissed.blocks.clone(),
    })
}

pub fn decode_dismissal(bytes: &[u8]) -> Result<SavedDismissal, Unusable> {
    let StoredDismissal { finding, blocks } = decode(bytes)?;
    Ok(SavedDismissal {
        finding: finding.into(),
        blocks,
    })
}

fn encode(content: &impl Serialize) -> serde_json::Result<String> {
    let content = serde_json::value::to_raw_value(content)?;
    let file = File {
        version: VERSION,
        digest: digest([content.get()]),
        content,
    };
    Ok(serde_json::to_string(&file)? + "\n")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Unusable> {
    let damaged = |_| Unusable::Damaged;
    let Header { version } = serde_json::from_slice(bytes).map_err(damaged)?;
    if version > VERSION {
        return Err(Unusable::Newer(version));
    }
    let file: File = serde_json::from_slice(bytes).map_err(damaged)?;
    if file.digest != digest([file.content.get()]) {
        return Err(Unusable::Damaged);
    }
    serde_json::from_str(file.content.get()).map_err(damaged)
}

impl Request {
    /// Returns whether this requests a review of all of the change, with a model.
    pub fn is_full_review(&self) -> bool {
        *self == self.full_review()
    }

    /// Returns the request to review all of the same change, with a model.
    pub fn full_review(&self) -> Self {
        Self {
            staged: false,
            paths: Vec::new(),
            checks_only: false,
            ..self.clone()
        }
    }
}

impl SavedReview {
    /// Returns the commit or the tree that was reviewed.
    pub fn files(&self) -> Option<&Oid> {
        self.state.review.as_ref()?.revision.diff.files()
    }

    /// Returns the tree of the uncommitted work that was reviewed, if there was any.
    pub fn uncommitted(&self) -> Option<&Oid> {
        let review = self.state.review.as_ref()?;
        review.revision.diff.uncommitted.as_ref()
    }
}
