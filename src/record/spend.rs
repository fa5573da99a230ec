//! The record of how much of a commit's budget a review used.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The share of a commit's budget that one review used.
///
/// It is stored in the pull request's state, so it includes neither the cost nor the limit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Spend {
    /// When the review ended. This distinguishes two reviews that used the same share.
    #[schemars(with = "String")]
    pub at: DateTime<Utc>,
    /// A digest of the commit, the limits and the latest `/fs-review`.
    pub budget_id: String,
    /// The share in percent, rounded up.
    pub percent: u8,
}
