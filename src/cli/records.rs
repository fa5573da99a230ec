//! Writes the ledger, and the result file that fullsend reads.

use std::path::{Path, PathBuf};

use super::{
    Result,
    files::{append_lines, json, write},
    variable,
};
use crate::store::{ledger::LedgerEntry, result, result_v1::Review};

#[derive(clap::Args)]
pub struct Records {
    /// Append a line to this JSONL file for each review, and for each update between reviews
    #[arg(long, env = "FS_REVIEW_LEDGER", value_name = "FILE")]
    ledger: Option<PathBuf>,
}

impl Records {
    /// Writes fullsend's result if `FULLSEND_OUTPUT_DIR` is set, and appends to the ledger even if that fails.
    pub fn save(&self, review: Option<&Review>, entries: &[LedgerEntry]) -> Result<()> {
        let review = review.filter(|review| review.skipped.is_none());
        let for_fullsend = match review.zip(variable("FULLSEND_OUTPUT_DIR")) {
            Some((review, folder)) => write(
                &Path::new(&folder).join("agent-result.json"),
                &json(&result::strict(review))?,
            ),
            None => Ok(()),
        };
        if let Some(ledger) = &self.ledger {
            for entry in entries {
                append_lines(ledger, &(serde_json::to_string(entry)? + "\n"))?;
            }
        }
        Ok(for_fullsend?)
    }
}
