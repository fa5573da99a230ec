//! Encodes the data that is hidden in comments: deflated JSON in base 64, inside an HTML comment.

use std::io::{Read, Write};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::ZlibDecoder, write::ZlibEncoder};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    result_v1,
    shorten::{Limits, shorten},
    state_v2,
};
use crate::findings::{Finding, Status};

pub const SUFFIX: &str = " -->";
const FINDING_PREFIX: &str = "<!-- fs-review:finding:v1:";
const FINDINGS_PREFIX: &str = "<!-- fs-review:findings:v1:";
const MAX_INFLATED_BYTES: u64 = 16 << 20;
/// The limit on a payload of findings. It leaves space for the visible text on the forge with the smallest comments.
const MAX_FINDINGS_BYTES: usize = 60_000;
/// The limit on a payload that includes scenarios and evidence. It leaves most of the comment for the visible text.
const MAX_EXPLAINED_BYTES: usize = 20_000;

/// Returns the hidden line that stores an open finding in its thread.
pub fn hide_finding(finding: &Finding) -> String {
    let mut stored = result_v1::Finding {
        carried: false,
        ..finding.into()
    };
    shorten(&mut stored, Limits::LARGEST);
    format!("{FINDING_PREFIX}{}{SUFFIX}", pack(&stored))
}

/// Returns the hidden line that stores findings in the body of a review, with as much of their text as fits.
pub fn hide_findings(findings: &[&Finding]) -> String {
    let mut stored: Vec<state_v2::Finding> =
        findings.iter().map(|finding| (*finding).into()).collect();
    let mut payload = String::new();
    for limits in Limits::STEPS {
        stored
            .iter_mut()
            .for_each(|finding| shorten(&mut finding.fields, limits));
        payload = pack(&stored);
        let max_bytes = match limits.explanation {
            0 => MAX_FINDINGS_BYTES,
            _ => MAX_EXPLAINED_BYTES,
        };
        if payload.len() <= max_bytes {
            break;
        }
    }
    format!("{FINDINGS_PREFIX}{payload}{SUFFIX}")
}

/// Returns the findings in the first hidden line of a comment, which may be of either kind.
pub fn hidden_findings(comment: &str) -> Vec<Finding> {
    let read = |line: &str| -> Option<Vec<Finding>> {
        let line = line.trim_end().strip_suffix(SUFFIX)?;
        if let Some(payload) = line.strip_prefix(FINDING_PREFIX) {
            return Some(vec![
                unpack::<result_v1::Finding>(payload)?.with_status(Status::Open),
            ]);
        }
        let stored: Vec<state_v2::Finding> = unpack(line.strip_prefix(FINDINGS_PREFIX)?)?;
        Some(stored.into_iter().map(Finding::from).collect())
    };
    comment.lines().find_map(read).unwrap_or_default()
}

/// Returns `value` as deflated JSON in base 64.
pub fn pack(value: &impl Serialize) -> String {
    let mut deflater = ZlibEncoder::new(Vec::new(), Compression::default());
    // Neither step can fail with our own types and a vector. If one did, the payload would be read as damaged.
    let json = serde_json::to_vec(value).unwrap_or_default();
    BASE64_STANDARD.encode(
        deflater
            .write_all(&json)
            .and_then(|()| deflater.finish())
            .unwrap_or_default(),
    )
}

/// Reverses `pack`. Returns `None` if the payload is damaged or too large.
pub fn unpack<T: DeserializeOwned>(payload: &str) -> Option<T> {
    let deflated = BASE64_STANDARD.decode(payload).ok()?;
    let mut json = Vec::new();
    ZlibDecoder::new(deflated.as_slice())
        .take(MAX_INFLATED_BYTES)
        .read_to_end(&mut json)
        .ok()?;
    serde_json::from_slice(&json).ok()
}
