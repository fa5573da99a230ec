//! Short digests, for telling whether something changed.

use sha2::{Digest as _, Sha256};

/// 128 bits of SHA-256 over the parts, so that nobody can craft a second change with the digest of a reviewed one.
pub fn digest<Part: AsRef<[u8]>>(parts: impl IntoIterator<Item = Part>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(&hasher.finalize()[..16])
}

/// The first 32 bits of the digest, for values that are stored many times or that people type.
pub fn short_digest<Part: AsRef<[u8]>>(parts: impl IntoIterator<Item = Part>) -> String {
    digest(parts)[..8].to_owned()
}
