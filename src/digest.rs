//! Short digests, used to detect whether something changed.

use sha2::{Digest as _, Sha256};

/// Returns 128 bits of the SHA-256 of the parts. That is too long for an attacker to match the digest of a reviewed change.
pub fn digest<Part: AsRef<[u8]>>(parts: impl IntoIterator<Item = Part>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(&hasher.finalize()[..16])
}

/// Returns the first 32 bits of the digest, for values that are stored many times or that people type.
pub fn short_digest<Part: AsRef<[u8]>>(parts: impl IntoIterator<Item = Part>) -> String {
    digest(parts)[..8].to_owned()
}
