//! Reads rule files from the git tree, or from a URL that the operator allows.

use std::{collections::BTreeSet, fmt, time::Duration};

use sha2::{Digest as _, Sha256};
use url::Url;

use super::{ConfigError, error::FileError, path_syntax};
use crate::{
    git::{GitError, Tree},
    net,
    redact::mask,
    text,
};

pub const MAX_RULE_BYTES: usize = 256 << 10;
const FETCH_TIME: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    Repo(String),
    Remote(Url),
}

impl Location {
    /// Resolves a path or URL relative to this file. Returns `None` for an invalid URL.
    pub fn join(&self, reference: &str) -> Option<Self> {
        let reference = &path_syntax::with_forward_slashes(reference);
        match self {
            _ if reference.contains("://") => Url::parse(reference).ok().map(Self::Remote),
            Self::Remote(url) => url.join(reference).ok().map(Self::Remote),
            Self::Repo(path) => Some(Self::Repo(match path.rsplit_once('/') {
                Some((folder, _)) if !reference.starts_with('/') => format!("{folder}/{reference}"),
                _ => reference.to_owned(),
            })),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Repo(path) => out.write_str(path),
            // Omit the user and the query, which may contain a token.
            Self::Remote(url) => {
                write!(out, "{}{}", url.origin().ascii_serialization(), url.path())
            }
        }
    }
}

/// A decoded rule file, with no byte-order mark and with LF line endings.
#[derive(Clone, Debug)]
pub struct RuleFile {
    pub location: Location,
    pub content: String,
}

impl RuleFile {
    pub fn decode(location: Location, bytes: &[u8]) -> Result<Self, ConfigError> {
        if bytes.len() > MAX_RULE_BYTES {
            return Err(too_large(&location));
        }
        let content = text::decode(bytes)
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        Ok(Self {
            location,
            content: format!("{}\n", content.trim_end_matches('\n')),
        })
    }

    /// Builds an error that quotes a line of this file. Pass 0 if the line is unknown.
    pub fn error_at(
        &self,
        line: u64,
        problem: impl Into<String>,
        help: impl Into<String>,
    ) -> FileError {
        let found = (1..)
            .zip(self.content.lines())
            .take_while(|(number, _)| u64::from(*number) <= line)
            .last();
        let (line, quote) = found
            .map(|(number, text): (u32, _)| (number, mask(text).into_owned()))
            .unzip();
        FileError {
            line,
            quote,
            ..FileError::new(&self.location, problem, help)
        }
    }
}

fn too_large(location: &Location) -> ConfigError {
    FileError::new(
        location,
        format!("it is larger than {} KiB", MAX_RULE_BYTES >> 10),
        "shorten it",
    )
    .into()
}

/// Downloads a remote file. Returns `None` if the caller skips remote files.
pub type Fetch<'a> = &'a dyn Fn(&Url) -> Result<Option<Vec<u8>>, ConfigError>;

/// Reads rule files, and records their paths so that they can be protected.
pub struct Source<'a> {
    pub tree: &'a Tree,
    pub remote_bases: &'a [String],
    pub fetch: Fetch<'a>,
    pub files: BTreeSet<String>,
    pub warnings: Vec<String>,
}

impl Source<'_> {
    /// Reads a file, following symlinks inside the tree.
    pub fn read(&mut self, path: &str) -> Result<Option<RuleFile>, ConfigError> {
        let Some(real) = self.track(path)? else {
            return Ok(None);
        };
        let location = Location::Repo(real.clone());
        match self.tree.read(&real) {
            Err(GitError::TooLarge(_)) => Err(too_large(&location)),
            bytes => bytes?
                .map(|bytes| RuleFile::decode(location, &bytes))
                .transpose(),
        }
    }

    /// Resolves a path, and records the target and each symlink on the way as rule files.
    pub fn track(&mut self, path: &str) -> Result<Option<String>, GitError> {
        let real = self
            .tree
            .follow_links_noting(path, |link| self.files.extend([link]))?;
        self.files.extend(real.clone());
        Ok(real)
    }

    /// Lists a folder and records it, so that files added to it later are protected too.
    pub fn names_in(&mut self, folder: &str) -> Result<Vec<String>, GitError> {
        let Some(real) = self.track(folder)? else {
            return Ok(Vec::new());
        };
        Ok(self.tree.list(&real)?.keys().cloned().collect())
    }

    /// Reads the file that a line of `from` refers to. Returns `None` only for a skipped remote file.
    pub fn follow(
        &mut self,
        from: &RuleFile,
        line: u64,
        reference: &str,
    ) -> Result<Option<RuleFile>, ConfigError> {
        let invalid = |problem: String, help: &str| Err(from.error_at(line, problem, help).into());
        match from.location.join(reference) {
            None => invalid(
                "this is not a URL".into(),
                "write it like `https://example.com/review/base.yaml`",
            ),
            Some(Location::Repo(path)) => match self.read(&path)? {
                Some(text) => Ok(Some(text)),
                None => invalid(
                    format!("there is no file `{path}`"),
                    "give a path relative to this file's folder",
                ),
            },
            Some(Location::Remote(url))
                if !self
                    .remote_bases
                    .iter()
                    .any(|prefix| is_under(&url, prefix)) =>
            {
                invalid(
                    "only the operator may allow a remote file".into(),
                    "add the start of its URL to FS_REVIEW_REMOTE_BASES, or copy the file into the repository",
                )
            }
            Some(Location::Remote(url)) => match (self.fetch)(&url)? {
                Some(bytes) if !matches_checksum(&url, &bytes) => invalid(
                    "the remote file does not have this SHA-256".into(),
                    "check what changed in the file, then update `#sha256=`",
                ),
                bytes => bytes
                    .map(|bytes| RuleFile::decode(Location::Remote(url), &bytes))
                    .transpose(),
            },
        }
    }
}

/// Returns whether `url` is under `prefix`.
///
/// Compares the origin and whole path segments, so `/acme` allows neither `/acme-fork` nor `/acme/..%2Fother`.
fn is_under(url: &Url, prefix: &str) -> bool {
    let Ok(prefix) = Url::parse(prefix.trim()) else {
        return false;
    };
    let rest = url.path().strip_prefix(prefix.path().trim_end_matches('/'));
    let has_parent_segment = |rest: &str| {
        percent_encoding::percent_decode_str(rest)
            .decode_utf8_lossy()
            .contains("..")
    };
    url.origin() == prefix.origin()
        && rest.is_some_and(|rest| {
            (rest.is_empty() || rest.starts_with('/')) && !has_parent_segment(rest)
        })
}

fn matches_checksum(url: &Url, bytes: &[u8]) -> bool {
    let pin = url
        .fragment()
        .and_then(|fragment| fragment.strip_prefix("sha256="));
    pin.is_none_or(|pin| pin.eq_ignore_ascii_case(&hex::encode(Sha256::digest(bytes))))
}

/// Downloads a file without credentials, and stops at the size limit.
pub async fn download(http: Option<&reqwest::Client>, url: &Url) -> Result<Vec<u8>, ConfigError> {
    let failed = |reason: String| ConfigError::Fetch {
        url: Location::Remote(url.clone()).to_string(),
        reason,
    };
    let network_error = |error: reqwest::Error| failed(net::explain(&error.without_url()));
    let http = http.ok_or_else(|| failed("this command does not use the network".into()))?;
    let response = http
        .get(url.clone())
        .timeout(FETCH_TIME)
        .send()
        .await
        .map_err(network_error)?;
    if !response.status().is_success() {
        return Err(failed(format!("the server answered {}", response.status())));
    }
    net::body(response, MAX_RULE_BYTES)
        .await
        .map_err(network_error)?
        .ok_or_else(|| too_large(&Location::Remote(url.clone())))
}
