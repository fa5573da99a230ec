//! Encodes the state as one signed line that fits in a comment, and decodes it.

use std::{cmp::Reverse, collections::BTreeMap};

use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

use super::{
    payload::{SUFFIX, pack, unpack},
    shorten::{Limits, cut, shorten},
    state_v1,
    state_v2::{self, Status},
};
use crate::state::State;

const VERSION: u32 = 2;
const PREFIX: &str = "<!-- fs-review:state:v";
/// The space that the prefix, the signature and the suffix take.
const FRAME_BYTES: usize = 100;
/// The space that is always left for the comment's visible text.
const MIN_VISIBLE_BYTES: usize = 8_000;
/// How many files of each coverage outcome are stored.
const MAX_PATHS: usize = 500;
/// The same limit when space is short. It is enough for the comment to name a few files.
const FEW_PATHS: usize = 30;

/// Why a stored state is not used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Untrusted {
    #[error("it is missing, truncated or damaged")]
    Damaged,
    #[error("a newer fs-review wrote it (format {0})")]
    Newer(u32),
    #[error("its signature is invalid: it was edited, or written with another key")]
    BadSignature,
    #[error("someone else wrote it; if `{0}` is your reviewer, name it with --login")]
    Foreign(String),
}

/// Encodes and decodes the state of one job on one pull request. With a key, an edited or copied state is rejected.
#[derive(Clone, Default)]
pub struct StateCodec {
    pub key: Option<SecretString>,
    /// Identifies the project, the pull request and the job. It is part of what is signed.
    pub scope: String,
    pub max_comment_bytes: usize,
}

impl StateCodec {
    pub fn encode(&self, state: &State) -> String {
        let (payload, _) = self.fit(state);
        let signature = self
            .mac(VERSION, &payload)
            .map(|mac| hex::encode(mac.finalize().into_bytes()));
        format!(
            "{PREFIX}{VERSION}:{payload}:{}{SUFFIX}",
            signature.unwrap_or_default()
        )
    }

    /// Returns whether encoding the state would lose findings.
    pub fn overflows(&self, state: &State) -> bool {
        self.fit(state).1
    }

    pub fn decode(&self, line: &str) -> Result<State, Untrusted> {
        let (version, rest) = line
            .trim()
            .strip_prefix(PREFIX)
            .and_then(|rest| rest.split_once(':'))
            .ok_or(Untrusted::Damaged)?;
        let version = version.parse().map_err(|_| Untrusted::Damaged)?;
        if version > VERSION {
            return Err(Untrusted::Newer(version));
        }
        let (payload, signature) = rest
            .strip_suffix(SUFFIX)
            .and_then(|rest| rest.split_once(':'))
            .ok_or(Untrusted::Damaged)?;
        if let Some(mac) = self.mac(version, payload) {
            mac.verify_slice(&hex::decode(signature).unwrap_or_default())
                .map_err(|_| Untrusted::BadSignature)?;
        }
        let state = match version {
            1 => unpack::<state_v1::State>(payload).map(State::from),
            VERSION => unpack::<state_v2::State>(payload).map(State::from),
            _ => None,
        };
        state.ok_or(Untrusted::Damaged)
    }

    fn mac(&self, version: u32, payload: &str) -> Option<Hmac<Sha256>> {
        let mac =
            Hmac::<Sha256>::new_from_slice(self.key.as_ref()?.expose_secret().as_bytes()).ok()?;
        Some(mac.chain_update(format!("{version}\n{}\n{payload}", self.scope)))
    }

    /// Returns a payload that fits in the comment, and whether findings were lost.
    ///
    /// Text is shortened first. Then the record of what was read is dropped, and findings are dropped last.
    fn fit(&self, state: &State) -> (String, bool) {
        let mut stored = state_v2::State::from(state);
        for limits in Limits::STEPS {
            let keeps_text = limits.text == Limits::LARGEST.text;
            shorten_state(
                &mut stored,
                limits,
                if keeps_text { MAX_PATHS } else { FEW_PATHS },
            );
            let payload = pack(&stored);
            if payload.len() + FRAME_BYTES <= self.max_comment_bytes / 2 {
                return (payload, stored.overflowed);
            }
        }
        if let Some(review) = &mut stored.review {
            review.context = Default::default();
            review.summary = None;
            review.coverage.clear();
            review.notes.clear();
            review.gaps.truncate(3);
            review
                .criteria
                .iter_mut()
                .for_each(|criterion| cut(&mut criterion.text, 60));
        }
        let max_bytes = self
            .max_comment_bytes
            .saturating_sub(MIN_VISIBLE_BYTES + FRAME_BYTES);
        loop {
            let payload = pack(&stored);
            if payload.len() <= max_bytes || !drop_more(&mut stored) {
                return (payload, stored.overflowed);
            }
        }
    }
}

fn shorten_state(stored: &mut state_v2::State, limits: Limits, paths_per_outcome: usize) {
    for finding in &mut stored.findings {
        shorten(&mut finding.fields, limits);
        if let Status::Withdrawn(why)
        | Status::Exempt(why)
        | Status::Dismissed { reason: why, .. } = &mut finding.status
        {
            cut(why, limits.text);
        }
        if let Status::Rebutted(rebuttal) = &mut finding.status {
            cut(&mut rebuttal.argument, limits.text);
            cut(&mut rebuttal.reasoning, limits.text);
        }
    }
    let Some(review) = &mut stored.review else {
        return;
    };
    review.triage.batches.clear();
    review
        .criteria
        .iter_mut()
        .for_each(|criterion| cut(&mut criterion.explanation, limits.text));
    let mut seen = BTreeMap::new();
    review.coverage.retain(|file| {
        *seen
            .entry(file.outcome)
            .and_modify(|count| *count += 1)
            .or_insert(0)
            < paths_per_outcome
    });
}

/// Drops the next part of the state: the record of what was read, then the criteria, then the least important quarter
/// of the findings. Returns false if there is nothing left to drop.
fn drop_more(stored: &mut state_v2::State) -> bool {
    match &mut stored.review {
        Some(review) if !review.reading.is_empty() => review.reading.clear(),
        Some(review) if !review.criteria.is_empty() => review.criteria.clear(),
        _ if stored.findings.is_empty() => return false,
        _ => {
            stored.overflowed = true;
            stored.findings.sort_by_key(|finding| {
                let is_open = matches!(finding.status, Status::Open);
                Reverse((
                    matches!(
                        finding.status,
                        Status::Dismissed { .. } | Status::Rebutted(_)
                    ),
                    is_open,
                    finding.fields.label,
                    finding.fields.severity,
                ))
            });
            stored.findings.truncate(stored.findings.len() * 3 / 4);
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        findings::{self, Dismissal, Finding},
        record::{Reading, Severity},
        state::Review,
    };

    fn codec(key: &str, scope: &str) -> StateCodec {
        StateCodec {
            key: (!key.is_empty()).then(|| key.into()),
            scope: scope.into(),
            max_comment_bytes: 65_000,
        }
    }

    fn random_state(random: &mut fastrand::Rng, findings: usize, digests: usize) -> State {
        let mut text = |length| {
            std::iter::repeat_with(|| random.alphanumeric())
                .take(length)
                .collect::<String>()
        };
        let findings = (0..findings)
            .map(|_| Finding {
                id: text(8),
                quote: text(600),
                description: text(300) + "é --> \n",
                ..Finding::default()
            })
            .collect();
        let reading = vec![Reading {
            digests: (0..digests).map(|_| text(32)).collect(),
            ..Reading::default()
        }];
        State {
            findings,
            review: Some(Review {
                reading,
                ..Review::default()
            }),
            ..State::default()
        }
    }

    #[test]
    fn a_state_is_decoded_exactly_or_not_at_all() {
        let mut random = fastrand::Rng::with_seed(7);
        for key in ["", "key"] {
            let codec = codec(key, "shop#1");
            let state = random_state(&mut random, 3, 5);
            let line = codec.encode(&state);
            assert_eq!(codec.decode(&line), Ok(state.clone()));
            for _ in 0..300 {
                let mut damaged = line.clone();
                let at = random.usize(..line.len());
                damaged.replace_range(
                    at..random.usize(at + 1..=line.len()),
                    if random.bool() { "" } else { "A" },
                );
                assert!(
                    codec
                        .decode(&damaged)
                        .ok()
                        .is_none_or(|decoded| decoded == state),
                    "{damaged}"
                );
            }
        }
    }

    #[test]
    fn scenarios_and_evidence_are_dropped_first_and_a_copy_restores_them() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut state = random_state(&mut random, 25, 5);
        for finding in &mut state.findings {
            finding.title = "A title".into();
            finding.scenario = std::iter::repeat_with(|| random.alphanumeric())
                .take(1000)
                .collect();
            finding.evidence = "Some evidence".into();
        }
        let codec = codec("", "shop#1");
        let mut decoded = codec.decode(&codec.encode(&state)).unwrap();
        let original = &state.findings[0];
        let expected = Finding {
            scenario: String::new(),
            evidence: String::new(),
            ..original.clone()
        };
        assert_eq!(decoded.findings[0], expected);
        crate::store::restore_text(&mut decoded.findings[0], original);
        assert_eq!(&decoded.findings[0], original);
    }

    #[test]
    fn a_signed_state_cannot_be_forged_or_moved() {
        let reader = codec("key", "shop#1");
        for writer in [
            codec("", "shop#1"),
            codec("other", "shop#1"),
            codec("key", "shop#2"),
        ] {
            assert_eq!(
                reader.decode(&writer.encode(&State::default())),
                Err(Untrusted::BadSignature)
            );
        }
        assert_eq!(
            reader.decode("<!-- fs-review:state:v3:anything -->"),
            Err(Untrusted::Newer(3))
        );
    }

    #[test]
    fn text_is_shortened_before_any_id_status_or_digest_is_lost() {
        let codec = codec("", "");
        let mut state = random_state(&mut fastrand::Rng::with_seed(1), 300, 300);
        state.findings[0].status = findings::Status::Dismissed(Dismissal::default());
        let kept = codec.decode(&codec.encode(&state)).unwrap();
        let essentials = |state: &State| {
            state
                .findings
                .iter()
                .map(|it| (it.id.clone(), it.status.clone()))
                .collect::<Vec<_>>()
        };
        assert_eq!(essentials(&kept), essentials(&state));
        assert_eq!((kept.overflowed, kept.review), (false, state.review));
    }

    #[test]
    fn a_state_that_is_too_large_is_marked_and_keeps_the_most_severe_findings() {
        let codec = codec("", "");
        let mut state = random_state(&mut fastrand::Rng::with_seed(1), 1_000, 0);
        state.findings[999].severity = Severity::Critical;
        let line = codec.encode(&state);
        let kept = codec.decode(&line).unwrap();
        assert!(line.len() <= 57_000 && kept.overflowed && codec.overflows(&state));
        assert_eq!(kept.findings[0].id, state.findings[999].id);
    }
}
