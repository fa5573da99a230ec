//! The record of an override, which `fs-review stats` reads.

use serde::{Deserialize, Serialize};

use crate::git::Oid;

/// Who overrode the verdict on a commit, and why.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct OverrideRecord {
    pub head_sha: Option<Oid>,
    pub by: String,
    pub reason: String,
}
