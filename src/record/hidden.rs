//! The formats that we hide in comments: deflated JSON in base 64, inside an HTML comment.

use std::io::{Read, Write};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::ZlibDecoder, write::ZlibEncoder};
use hmac::{Hmac, KeyInit, Mac};
use itertools::Itertools;
use secrecy::{ExposeSecret, SecretString};
use serde::{Serialize, de::DeserializeOwned};
use sha2::Sha256;

use super::{Finding, Outcome, Review, State, Usage};

const STATE_VERSION: u32 = 1;
const STATE_PREFIX: &str = "<!-- fs-review:state:v";
const FINDING_PREFIX: &str = "<!-- fs-review:finding:v1:";
const SUFFIX: &str = " -->";
const MAX_INFLATED_BYTES: u64 = 16 << 20;
/// Of each outcome: enough for the comment to name a few.
const PATHS_KEPT: usize = 30;
const FEW_DIGESTS: usize = 100;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Untrusted {
    #[error("it is missing, truncated or damaged")]
    Damaged,
    #[error("a newer fs-review wrote it (format {0})")]
    Newer(u32),
    #[error("its signature does not hold: it was edited, or written with another key")]
    BadSignature,
    #[error("someone else wrote it")]
    Foreign,
}

/// Signs a state for one job on one pull request, so that it cannot be edited or copied to another.
#[derive(Clone, Default)]
pub struct Seal {
    pub key: Option<SecretString>,
    pub scope: String,
}

impl Seal {
    fn mac(&self, payload: &str) -> Option<Hmac<Sha256>> {
        let mac =
            Hmac::<Sha256>::new_from_slice(self.key.as_ref()?.expose_secret().as_bytes()).ok()?;
        Some(mac.chain_update(format!("{STATE_VERSION}\n{}\n{payload}", self.scope)))
    }

    /// The state as one line of at most `room` bytes. Many digests go first, then wording, and findings last.
    pub fn close(&self, state: &State, room: usize) -> String {
        let mut state = state.clone();
        let mut reductions = [
            drop_many_digests,
            |state: &mut State| shorten(state, 200),
            drop_details,
            drop_digests,
        ]
        .into_iter();
        loop {
            let payload = pack(&state);
            let signature = self
                .mac(&payload)
                .map(|mac| hex::encode(mac.finalize().into_bytes()))
                .unwrap_or_default();
            let line = format!("{STATE_PREFIX}{STATE_VERSION}:{payload}:{signature}{SUFFIX}");
            if line.len() <= room {
                return line;
            }
            match reductions.next() {
                Some(reduce) => reduce(&mut state),
                None if drop_lightest_findings(&mut state) => {}
                None => return String::new(),
            }
        }
    }

    pub fn open(&self, line: &str) -> Result<State, Untrusted> {
        let (version, rest) = line
            .trim()
            .strip_prefix(STATE_PREFIX)
            .and_then(|rest| rest.split_once(':'))
            .ok_or(Untrusted::Damaged)?;
        match version.parse().map_err(|_| Untrusted::Damaged)? {
            STATE_VERSION => {}
            newer if newer > STATE_VERSION => return Err(Untrusted::Newer(newer)),
            _ => return Err(Untrusted::Damaged),
        }
        let (payload, signature) = rest
            .strip_suffix(SUFFIX)
            .and_then(|rest| rest.split_once(':'))
            .ok_or(Untrusted::Damaged)?;
        if let Some(mac) = self.mac(payload) {
            mac.verify_slice(&hex::decode(signature).unwrap_or_default())
                .map_err(|_| Untrusted::BadSignature)?;
        }
        unpack(payload).ok_or(Untrusted::Damaged)
    }
}

/// What the state keeps of a review.
pub fn for_keeping(review: &Review) -> Review {
    let mut kept = Review {
        usage: Usage::default(),
        body: String::new(),
        ..review.clone()
    };
    kept.triage.batches.clear();
    let mut seen = std::collections::BTreeMap::<Outcome, usize>::new();
    kept.coverage.retain(|file| {
        *seen
            .entry(file.outcome)
            .and_modify(|count| *count += 1)
            .or_default()
            < PATHS_KEPT
    });
    // Only the count of these is shown, and nothing unfounded should travel with the pull request.
    for withheld in kept
        .withheld
        .iter_mut()
        .filter(|withheld| !withheld.reason.is_filter())
    {
        (withheld.finding, withheld.detail) = Default::default();
    }
    kept
}

/// A finding as its own thread keeps it, for when the state is lost.
pub fn hide_finding(finding: &Finding) -> String {
    let mut finding = Finding {
        carried: false,
        blocking: false,
        ..finding.clone()
    };
    shorten_finding(&mut finding, 2_000);
    format!("{FINDING_PREFIX}{}{SUFFIX}", pack(&finding))
}

pub fn hidden_finding(comment: &str) -> Option<Finding> {
    comment.lines().find_map(|line| {
        unpack(
            line.trim_end()
                .strip_prefix(FINDING_PREFIX)?
                .strip_suffix(SUFFIX)?,
        )
    })
}

fn pack(value: &impl Serialize) -> String {
    let mut deflater = ZlibEncoder::new(Vec::new(), Compression::default());
    // Neither can fail on our own types and a vector, and an empty payload reads as damaged.
    let json = serde_json::to_vec(value).unwrap_or_default();
    BASE64_STANDARD.encode(
        deflater
            .write_all(&json)
            .and_then(|()| deflater.finish())
            .unwrap_or_default(),
    )
}

fn unpack<T: DeserializeOwned>(payload: &str) -> Option<T> {
    let deflated = BASE64_STANDARD.decode(payload).ok()?;
    let mut json = Vec::new();
    ZlibDecoder::new(deflated.as_slice())
        .take(MAX_INFLATED_BYTES)
        .read_to_end(&mut json)
        .ok()?;
    serde_json::from_slice(&json).ok()
}

/// A few take next to no room, and save the next run its model calls.
fn drop_many_digests(state: &mut State) {
    if state
        .review
        .reading
        .iter()
        .map(|reading| reading.digests.len())
        .sum::<usize>()
        > FEW_DIGESTS
    {
        drop_digests(state);
    }
}

fn drop_digests(state: &mut State) {
    state.review.reading.clear();
}

fn drop_details(state: &mut State) {
    let review = &mut state.review;
    (review.context, review.coverage, review.notes, review.fixed) = Default::default();
    review.gaps.truncate(3);
    shorten(state, 80);
}

fn shorten(state: &mut State, bytes: usize) {
    let Review {
        findings,
        fixed,
        withheld,
        criteria,
        ..
    } = &mut state.review;
    let withheld = withheld.iter_mut().map(|withheld| &mut withheld.finding);
    let dismissed = state
        .dismissals
        .iter_mut()
        .map(|dismissal| &mut dismissal.finding);
    findings
        .iter_mut()
        .chain(fixed)
        .chain(withheld)
        .chain(dismissed)
        .for_each(|found| shorten_finding(found, bytes));
    criteria
        .iter_mut()
        .for_each(|criterion| cut(&mut criterion.explanation, bytes));
}

/// The quote stays whole, since a finding is recognised by it.
fn shorten_finding(finding: &mut Finding, bytes: usize) {
    cut(&mut finding.description, bytes);
    finding
        .remediation
        .iter_mut()
        .for_each(|text| cut(text, bytes));
    finding.replacement.take_if(|text| text.len() > bytes);
}

fn cut(text: &mut String, bytes: usize) {
    if text.len() > bytes + '…'.len_utf8() {
        text.truncate(text.floor_char_boundary(bytes));
        text.push('…');
    }
}

/// False when there is nothing left to drop.
fn drop_lightest_findings(state: &mut State) -> bool {
    let review = &mut state.review;
    state.overflowed = true;
    if !review.withheld.is_empty() || !review.criteria.is_empty() {
        (review.withheld, review.criteria) = Default::default();
    } else if !review.findings.is_empty() {
        let kept = review.findings.len() * 3 / 4;
        let gravest_first = review
            .findings
            .drain(..)
            .sorted_by_key(|finding| std::cmp::Reverse(finding.severity));
        review.findings = gravest_first.take(kept).collect();
    } else if !state.dismissals.is_empty() {
        state.dismissals.drain(..state.dismissals.len().div_ceil(4));
    } else {
        return false;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Reading, Severity};

    fn seal(key: &str, scope: &str) -> Seal {
        Seal {
            key: (!key.is_empty()).then(|| key.into()),
            scope: scope.into(),
        }
    }

    fn random_state(random: &mut fastrand::Rng, findings: usize, digests: usize) -> State {
        let mut text = |length| {
            std::iter::repeat_with(|| random.alphanumeric())
                .take(length)
                .collect::<String>()
        };
        let mut state = State::default();
        for _ in 0..findings {
            let (id, quote, description) = (text(8), text(60), text(300) + "é --> \n");
            state.review.findings.push(Finding {
                id,
                quote,
                description,
                ..Finding::default()
            });
        }
        state.review.reading = vec![Reading {
            digests: (0..digests).map(|_| text(32)).collect(),
            ..Reading::default()
        }];
        state
    }

    #[test]
    fn a_state_opens_whole_or_not_at_all() {
        let mut random = fastrand::Rng::with_seed(7);
        for key in ["", "key"] {
            let (seal, state) = (seal(key, "shop#1"), random_state(&mut random, 3, 5));
            let line = seal.close(&state, 30_000);
            assert_eq!(seal.open(&line), Ok(state.clone()));
            for _ in 0..300 {
                let mut damaged = line.clone();
                let at = random.usize(..line.len());
                damaged.replace_range(
                    at..random.usize(at + 1..=line.len()),
                    if random.bool() { "" } else { "A" },
                );
                assert!(
                    seal.open(&damaged)
                        .ok()
                        .is_none_or(|opened| opened == state),
                    "{damaged}"
                );
            }
        }
    }

    #[test]
    fn a_signed_state_cannot_be_forged_or_moved() {
        let reader = seal("key", "shop#1");
        for writer in [
            seal("", "shop#1"),
            seal("other", "shop#1"),
            seal("key", "shop#2"),
        ] {
            assert_eq!(
                reader.open(&writer.close(&State::default(), 30_000)),
                Err(Untrusted::BadSignature)
            );
        }
        assert_eq!(
            reader.open("<!-- fs-review:state:v2:anything -->"),
            Err(Untrusted::Newer(2))
        );
    }

    #[test]
    fn short_of_room_digests_go_before_findings_and_light_findings_before_grave_ones() {
        let (mut random, seal) = (fastrand::Rng::with_seed(1), Seal::default());
        let state = random_state(&mut random, 20, 1_000);
        let kept = seal.open(&seal.close(&state, 20_000)).unwrap();
        assert_eq!(
            (kept.review.findings, kept.review.reading),
            (state.review.findings, vec![])
        );

        let state = random_state(&mut random, 70, 5);
        let kept = seal.open(&seal.close(&state, 20_000)).unwrap();
        assert!(kept.review.findings[0].description.ends_with('…'));
        assert_eq!(kept.review.reading, state.review.reading);

        let mut state = random_state(&mut random, 500, 0);
        state.review.findings[499].severity = Severity::Critical;
        let line = seal.close(&state, 20_000);
        let kept = seal.open(&line).unwrap();
        assert!(line.len() <= 20_000 && kept.overflowed);
        assert_eq!(kept.review.findings[0].id, state.review.findings[499].id);
    }
}
