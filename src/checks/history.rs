//! Finds secrets that one commit of the change adds and a later commit removes.

use std::collections::{BTreeSet, HashMap, HashSet};

use itertools::Itertools;

use super::{
    Allowlist, FileKind, Input, secret,
    source::{Side, Source, hunks_of},
};
use crate::{
    change::FileChange,
    digest::short_digest,
    findings::{self, Finding, NO_FILE, finding_id},
    git::{GitError, MAX_COMPARED_BYTES, Oid, Repo, Tree, Version},
    record::{Category, Label, Severity, Verification},
    redact,
    text::decode,
};

/// The name of this check in a finding's `found_by`.
const NAME: &str = "secret-in-history";
const MAX_COMMITS: usize = 1000;
const MAX_BYTES: u64 = 256 << 20;
/// Secrets beyond this number are reported together, as one finding.
const MAX_FINDINGS: usize = 20;

/// A finding about an earlier commit. Its `code_digest` identifies the secret, and survives a rebase.
#[derive(Clone, Debug)]
pub struct HistoryFinding {
    pub finding: Finding,
    /// The path and the masked quote of each place where a commit held the secret.
    pub places: BTreeSet<(String, String)>,
}

/// The commits of a change.
pub struct Commits<'a> {
    pub merge_bases: &'a [Oid],
    pub head: &'a Oid,
}

/// Finds the secrets in earlier commits. If some commits cannot be read, the last finding says so.
pub fn secrets_in_history(
    input: &Input,
    commits: &Commits,
    is_ignored: impl Fn(&str) -> bool,
) -> Vec<HistoryFinding> {
    let Some(head) = input.head.filter(|_| !commits.merge_bases.is_empty()) else {
        return Vec::new();
    };
    let mut scan = Scan {
        input,
        head,
        leaks: HashMap::new(),
        bytes: 0,
    };
    let unread = scan.read(commits, is_ignored).err();
    let mut findings = findings_for(scan.into_removed(commits.merge_bases));
    findings.extend(unread.map(|why| incomplete_scan_finding(&why, commits.head)));
    findings
}

/// Finds the secrets that one patch of a series adds and that are not in `net`, the combined change.
pub fn secrets_in_series(
    entries: &[&FileChange],
    net: &[FileChange],
    allowlist: &Allowlist,
) -> Vec<HistoryFinding> {
    let shown = |file: &FileChange, side| {
        hunks_of(file, side)
            .iter()
            .flat_map(identities)
            .collect_vec()
    };
    let mut leaks = HashMap::new();
    let mut inherited = HashSet::new();
    for file in entries {
        inherited.extend(shown(file, Side::Old));
        for source in hunks_of(file, Side::New) {
            record_leaks(&mut leaks, allowlist, &file.path, None, &source, &inherited);
        }
    }
    for identity in net
        .iter()
        .flat_map(|file| [shown(file, Side::Old), shown(file, Side::New)].concat())
    {
        leaks.remove(&identity);
    }
    findings_for(leaks.into_values().collect())
}

/// Makes a finding of each leak, the certain ones first.
fn findings_for(mut leaks: Vec<Leak>) -> Vec<HistoryFinding> {
    leaks.sort_by_key(|leak| (!leak.is_certain, leak.order));
    let rest = leaks.split_off(MAX_FINDINGS.min(leaks.len()));
    let findings = leaks.into_iter().map(Leak::into_finding);
    findings.chain(combined_finding(rest)).collect()
}

/// Why some commits were not scanned. The text becomes part of a finding.
#[derive(Debug, thiserror::Error)]
enum ScanError {
    #[error("it has more than {MAX_COMMITS} commits")]
    TooManyCommits,
    #[error("its earlier commits hold more than {} MiB of files", MAX_BYTES >> 20)]
    TooManyBytes,
    #[error("an earlier commit holds a file of more than {} MiB", MAX_COMPARED_BYTES >> 20)]
    FileTooLarge,
    #[error("git could not read all of its commits")]
    Git(#[from] GitError),
}

struct Scan<'a> {
    input: &'a Input<'a>,
    head: &'a Tree,
    /// The key is `Occurrence::identity`.
    leaks: HashMap<String, Leak>,
    bytes: u64,
}

/// A secret that a commit of the change adds.
struct Leak {
    /// How many leaks were found before this one.
    order: usize,
    digest: String,
    first_line: String,
    subject: String,
    is_certain: bool,
    /// `None` in a series of patches.
    commit: Option<Oid>,
    path: String,
    line: u32,
    places: BTreeSet<(String, String)>,
}

impl Scan<'_> {
    fn read(
        &mut self,
        commits: &Commits,
        is_ignored: impl Fn(&str) -> bool,
    ) -> Result<(), ScanError> {
        let repo = self.head.repo();
        let listed = repo.commits_since(commits.merge_bases, commits.head, MAX_COMMITS + 1)?;
        if listed.iter().all(|commit| commit == self.head.id()) {
            return Ok(());
        }
        let mut outcome = Ok(());
        for version in repo.versions_in(&listed)? {
            if self.bytes > MAX_BYTES {
                return Err(ScanError::TooManyBytes);
            }
            if !is_ignored(&version.path) {
                // After an error, the remaining files are still read.
                outcome = outcome.and(self.read_version(&version));
            }
        }
        if listed.len() > MAX_COMMITS {
            return Err(ScanError::TooManyCommits);
        }
        outcome
    }

    fn read_version(&mut self, version: &Version) -> Result<(), ScanError> {
        let in_head = self.head.entry(&version.path)?;
        if in_head.is_some_and(|entry| entry.id == version.blob) {
            return Ok(());
        }
        let repo = self.head.repo();
        let text = text_of(repo, &version.blob)?;
        self.bytes += text.len() as u64;
        if redact::find(&text).is_empty() {
            return Ok(());
        }
        let mut inherited = HashSet::new();
        for parent in &version.parents {
            let source = Source::of_text(&version.path, &text_of(repo, parent)?);
            inherited.extend(identities(&source));
        }
        let source = Source::of_text(&version.path, &text);
        record_leaks(
            &mut self.leaks,
            self.input.allowlist,
            &version.path,
            Some(&version.commit),
            &source,
            &inherited,
        );
        Ok(())
    }

    /// Returns the leaks that are in neither the base nor the head. The `secret` check reports those in the head.
    fn into_removed(self, merge_bases: &[Oid]) -> Vec<Leak> {
        if self.leaks.is_empty() {
            return Vec::new();
        }
        let needles = self
            .leaks
            .values()
            .map(|it| it.first_line.as_str())
            .collect_vec();
        let mut known = secret::marked_in_base(self.input.allowlist, &needles);
        for base in merge_bases {
            secret::search(&self.head.repo().tree(base), &needles, |source, secret| {
                known.insert(secret.identity(source));
            });
        }
        for file in self.input.files {
            known.extend(hunks_of(file, Side::New).iter().flat_map(identities));
            // Unlike `hunks`, these include a notebook's outputs.
            for hunk in file.forge_hunks.iter().flatten() {
                let kind = FileKind::of(&file.path);
                known.extend(identities(&Source::new(kind, &hunk.lines, Side::New)));
            }
        }
        let removed = self.leaks.into_iter().filter(|(it, _)| !known.contains(it));
        removed.map(|(_, leak)| leak).collect()
    }
}

/// Adds the secrets in `source` to `leaks`, except those in `inherited`, which the file had before this commit.
fn record_leaks(
    leaks: &mut HashMap<String, Leak>,
    allowlist: &Allowlist,
    path: &str,
    commit: Option<&Oid>,
    source: &Source,
    inherited: &HashSet<String>,
) {
    for secret in secret::occurrences(source) {
        let Some(hit) = secret.hit(source) else {
            continue;
        };
        let identity = secret.identity(source);
        let candidate = secret.candidate(source, path, commit);
        let is_new = !leaks.contains_key(&identity) && !inherited.contains(&identity);
        if is_new && !allowlist.allows(&candidate) {
            let leak = Leak {
                order: leaks.len(),
                digest: short_digest([&identity]),
                first_line: secret.first_line(source).to_owned(),
                subject: hit.subject.clone(),
                is_certain: hit.form.is_certain,
                commit: commit.cloned(),
                path: path.to_owned(),
                line: candidate.line_number,
                places: BTreeSet::new(),
            };
            leaks.insert(identity.clone(), leak);
        }
        if let Some(leak) = leaks.get_mut(&identity) {
            let masked = &source.masked(source.rows_of(&hit.span))[0];
            leak.places.insert(place(path, masked));
        }
    }
}

/// Reads the text of a blob. Fails if it is too large.
fn text_of(repo: &Repo, blob: &Oid) -> Result<String, ScanError> {
    let bytes = repo.blob(blob, MAX_COMPARED_BYTES)?;
    Ok(decode(&bytes.ok_or(ScanError::FileTooLarge)?).into_owned())
}

fn identities(source: &Source) -> Vec<String> {
    let secrets = secret::occurrences(source);
    secrets.iter().map(|it| it.identity(source)).collect()
}

/// An entry of `places`: the path, and the masked start of the quote's first line.
fn place(path: &str, quote: &str) -> (String, String) {
    const MAX_CHARS: usize = 200;
    let start = quote.chars().take_while(|letter| *letter != '\n');
    let start: String = start.take(MAX_CHARS).collect();
    (
        path.to_owned(),
        redact::mask_file(path, &start).into_owned(),
    )
}

impl HistoryFinding {
    /// Whether a commit held the secret in the file of this finding.
    pub fn was_in_file_of(&self, finding: &Finding) -> bool {
        self.places.iter().any(|(path, _)| *path == finding.file)
    }

    /// Whether the finding is known to be about a different secret. False for an agent's finding, or one without a
    /// claim.
    pub fn is_other_secret_than(&self, finding: &Finding) -> bool {
        let claim = &finding.tracking.claim;
        finding.follows_check()
            && !claim.is_empty()
            && *claim != secret::claim(&self.finding.code_digest)
    }

    /// Whether a commit held the secret in the code that this finding quotes.
    pub fn was_quoted_by(&self, finding: &Finding) -> bool {
        self.places.contains(&place(&finding.file, &finding.quote))
    }
}

impl Leak {
    fn into_finding(self) -> HistoryFinding {
        let doubt = if self.is_certain {
            ""
        } else {
            "what looks like "
        };
        let source = self
            .commit
            .map_or("A patch of the series".to_owned(), |commit| {
                format!("Commit {}", commit.short())
            });
        let description = format!(
            "{source} adds {doubt}{} at `{}:{}`. The line is gone, but anyone who can read that commit can still \
             use it, so revoke it.",
            self.subject, self.path, self.line
        );
        let mut finding = question("An earlier commit holds a secret", description, self.digest);
        finding.file = self.path;
        if self.is_certain {
            finding.severity = Severity::Critical;
            finding.verification = Verification::Certain;
        }
        HistoryFinding {
            finding,
            places: self.places,
        }
    }
}

/// Combines the leaks into one finding.
///
/// Its digest covers all of them, so a dismissal does not apply to a secret that is added later.
fn combined_finding(leaks: Vec<Leak>) -> Option<HistoryFinding> {
    let digest = short_digest(leaks.iter().map(|leak| &leak.digest));
    let count = leaks.len();
    let mut findings = leaks.into_iter().map(Leak::into_finding);
    let mut first = findings.next()?;
    if count > 1 {
        first.places.extend(findings.flat_map(|it| it.places));
        first.finding.description += &format!(" This finding also stands for {} more.", count - 1);
        first.finding.id = finding_id([NAME, &digest]);
        first.finding.code_digest = digest;
    }
    Some(first)
}

/// The finding that says that some commits were not scanned.
///
/// Its digest covers the head, so a dismissal does not apply to a later push.
fn incomplete_scan_finding(why: &ScanError, head: &Oid) -> HistoryFinding {
    let description =
        format!("Not all earlier commits of this change were checked for secrets, because {why}.");
    let mut finding = question(
        "Some commits were not checked for secrets",
        description,
        short_digest([head.as_str()]),
    );
    finding.remediation = Some(
        "Scan the commits with a secret scanner and dismiss this finding, or squash them."
            .to_owned(),
    );
    HistoryFinding {
        finding,
        places: BTreeSet::new(),
    }
}

/// A finding labelled as a question. It has no line and no quote, because the code is not in the reviewed commit.
fn question(title: &str, description: String, digest: String) -> Finding {
    Finding {
        id: finding_id([NAME, &digest]),
        severity: Severity::High,
        label: Label::Question,
        category: Category::Secret.to_string(),
        file: NO_FILE.to_owned(),
        title: title.to_owned(),
        description: redact::mask(&description).into_owned(),
        remediation: Some(
            "Revoke it, then dismiss this finding or rewrite the branch without it. A forge can keep old commits \
             after a force push, so revoke it in any case."
                .to_owned(),
        ),
        found_by: vec![findings::Source::Check(NAME.to_owned())],
        verification: Verification::NotNeeded,
        code_digest: digest,
        ..Finding::default()
    }
}
