//! Finds committed secrets. `redact` detects them, and this module decides which ones to report.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    rc::Rc,
};

use itertools::Itertools;

use super::{
    Check, Form, Found, Hit, Input,
    allowlist::{Allowlist, Candidate, markers},
    source::Source,
};
use crate::{
    digest::short_digest,
    git::{Oid, Tree},
    record::{Category, Severity},
    redact::{self, Kind, Secret},
    text::{Limit, decode, truncate},
};

pub const CHECK: Check = Check {
    category: Category::Secret,
    may_match: |hunk| !redact::find(&hunk.text).is_empty(),
    find,
    reassess,
};

/// The text before each hash in `.secrets.baseline`.
const BASELINE_HASH_KEY: &str = "\"hashed_secret\": \"";
/// How much of a line, on each side of a secret, an allowlist is matched against.
const MAX_CONTEXT_BYTES: usize = 1000;

static KNOWN: Form = Form {
    severity: Severity::Critical,
    is_certain: true,
    title: "A secret is committed",
    description: "This commits {}. Anyone who can read the repository or its history can use it.",
    remediation: "Revoke it, since deleting the line leaves it in the history. Read the new one from the environment \
                  or a secret store.",
};
static POSSIBLE: Form = Form {
    severity: Severity::High,
    is_certain: false,
    title: "A possible secret is committed",
    description: "This looks like {} written into the source, where anyone who can read the repository can use it.",
    remediation: "If it is real, revoke it and read the new one from the environment or a secret store.",
};

/// A secret in a source.
pub struct Occurrence {
    pub kind: Kind,
    /// The value, and for a private key also its `BEGIN` line.
    span: Range<usize>,
    value: Range<usize>,
}

impl Occurrence {
    /// Identifies the secret, however it is quoted or wrapped. The result is itself secret: never log or store it.
    pub fn identity(&self, source: &Source) -> String {
        let value = source.text[self.value.clone()].chars();
        value.filter(|letter| letter.is_alphanumeric()).collect()
    }

    /// The first line of the value. Any file that holds the secret contains this text.
    pub fn first_line<'a>(&self, source: &'a Source) -> &'a str {
        source.text[self.value.clone()]
            .lines()
            .next()
            .unwrap_or_default()
    }

    /// The secret in the form that allowlists are matched against.
    pub fn candidate<'a>(
        &self,
        source: &'a Source,
        path: &'a str,
        commit: Option<&'a Oid>,
    ) -> Candidate<'a> {
        let row = &source.rows[source.row_at(self.span.start)];
        // On a very long line, only the text around the value counts as its line.
        let text = &source.text;
        let start = text.floor_char_boundary(self.span.start.saturating_sub(MAX_CONTEXT_BYTES));
        let end = text.floor_char_boundary(self.span.end + MAX_CONTEXT_BYTES);
        let line = start.max(row.span.start)..end.min(row.span.end);
        let value = &text[self.span.clone()];
        Candidate {
            kind: self.kind,
            value,
            path,
            line_number: row.number,
            assignment: match self.kind {
                Kind::Credential => &text[line.clone()],
                _ => value,
            },
            line: &text[line],
            commit,
        }
    }

    /// The hit for this secret. `None` if such a secret is not reported in this kind of file.
    pub fn hit(&self, source: &Source) -> Option<Hit> {
        // Tests and samples often hold made-up passwords and throwaway keys.
        let is_production =
            !source.kind.is_test && !source.kind.is_sample && !source.kind.is_third_party;
        let is_hash = source.text[..self.span.start].ends_with(BASELINE_HASH_KEY);
        let (form, name) = match self.kind {
            Kind::Credential if is_hash => return None,
            Kind::Token(name) => (&KNOWN, name),
            Kind::PrivateKey => (
                if is_production { &KNOWN } else { &POSSIBLE },
                "a private key",
            ),
            Kind::PossibleToken(name) if is_production => (&POSSIBLE, name),
            Kind::Credential if is_production => (&POSSIBLE, "a password or key"),
            _ => return None,
        };
        Some(Hit {
            claim: claim(&short_digest([self.identity(source)])),
            ..Hit::new(form, self.span.clone()).with_subject(name)
        })
    }

    fn is_marked(&self, source: &Source) -> bool {
        let above = source.row_at(self.span.start).checked_sub(1);
        let above = above.map_or("", |row| source.row_text(row));
        markers::is_marked(
            &truncate(above, Limit::Bytes(MAX_CONTEXT_BYTES), ""),
            self.candidate(source, "", None).line,
        )
    }
}

/// The `claim` of a finding about the secret with this digest. It keeps a dismissal from applying to another secret.
///
/// It uses only 16 bits of the digest, which is too few to confirm a guess at the value.
pub fn claim(digest: &str) -> String {
    short_digest(digest.get(..4))
}

/// Finds the secrets in a source.
pub fn occurrences(source: &Source) -> Vec<Occurrence> {
    let secrets = redact::find(&source.text)
        .into_iter()
        .coalesce(|first, next| join(source, first, next));
    let occurrence = |Secret { span, kind }| Occurrence {
        kind,
        span: start_of_armor(source, &span).unwrap_or(span.start)..span.end,
        value: span,
    };
    secrets.map(occurrence).collect()
}

/// Calls `visit` for each secret in the files of `tree` that contain one of these strings.
pub fn search(tree: &Tree, needles: &[&str], mut visit: impl FnMut(&Source, &Occurrence)) {
    for path in tree.files_containing(needles).unwrap_or_default() {
        let bytes = tree.read(&path).ok().flatten().unwrap_or_default();
        let source = Source::of_text(&path, &decode(&bytes));
        occurrences(&source)
            .iter()
            .for_each(|it| visit(&source, it));
    }
}

fn find(source: &Source) -> Vec<Hit> {
    let occurrences = occurrences(source);
    occurrences.iter().filter_map(|it| it.hit(source)).collect()
}

/// Drops the secrets that the base allows. A new value on a line that the base marks as allowed becomes `POSSIBLE`.
fn reassess<'a>(input: &Input<'a>, found: Vec<Found<'a>>) -> Vec<Found<'a>> {
    let secrets = occurrences_of(&found);
    let needles = found
        .iter()
        .zip(&secrets)
        .filter_map(|(found, secret)| Some(secret.as_ref()?.first_line(&found.source)));
    let marked = marked_in_base(input.allowlist, &needles.collect_vec());
    let mut old_markers = HashMap::new();
    let mut kept = Vec::new();
    for (mut found, secret) in found.into_iter().zip(secrets) {
        if let Some(secret) = secret {
            let Found { file, source, hit } = &mut found;
            let candidate = secret.candidate(source, &file.path, input.head.map(Tree::id));
            if marked.contains(&secret.identity(source)) || input.allowlist.allows(&candidate) {
                continue;
            }
            let lines = old_markers
                .entry(&file.path)
                .or_insert_with(|| markers::lines_with_old_marker(file));
            if lines.contains(&candidate.line_number) {
                hit.form = &POSSIBLE;
            }
        }
        kept.push(found);
    }
    kept
}

/// The secret of each hit. Each source is searched once.
fn occurrences_of(found: &[Found]) -> Vec<Option<Occurrence>> {
    let mut secrets = Vec::new();
    for in_source in found.chunk_by(|one, next| Rc::ptr_eq(&one.source, &next.source)) {
        let all = occurrences(&in_source[0].source).into_iter();
        let mut by_span: HashMap<_, _> = all.map(|it| (it.span.clone(), it)).collect();
        secrets.extend(
            in_source
                .iter()
                .map(|found| by_span.remove(&found.hit.span)),
        );
    }
    secrets
}

/// The identities of the secrets that a comment in the base allows. Only files with one of `needles` are searched.
pub fn marked_in_base(allowlist: &Allowlist, needles: &[&str]) -> HashSet<String> {
    let mut marked = HashSet::new();
    if let Some(base) = allowlist.base() {
        search(base, needles, |source, secret| {
            if secret.is_marked(source) {
                marked.insert(secret.identity(source));
            }
        });
    }
    marked
}

/// Merges two adjacent secrets if they overlap, or are lines of the same private key.
fn join(source: &Source, first: Secret, next: Secret) -> Result<Secret, (Secret, Secret)> {
    let is_same_key = (first.kind, next.kind) == (Kind::PrivateKey, Kind::PrivateKey)
        && source.row_at(next.span.start) <= source.row_at(first.span.end) + 1;
    if is_same_key || next.span.start < first.span.end {
        let kind = if first.kind == Kind::Credential {
            next.kind
        } else {
            first.kind
        };
        return Ok(Secret {
            span: first.span.start..next.span.end.max(first.span.end),
            kind,
        });
    }
    Err((first, next))
}

/// The offset of a key's `BEGIN` line. The finding starts there, so that an exemption can go on the line above.
fn start_of_armor(source: &Source, value: &Range<usize>) -> Option<usize> {
    let rows = source.rows_of(value);
    let above = rows.start.checked_sub(1).filter(|_| rows.len() > 1)?;
    let offset = source.row_text(above).find("-----BEGIN ")?;
    Some(source.rows[above].span.start + offset)
}

#[cfg(test)]
mod tests {
    use crate::{
        checks::testing::*,
        redact::{MASK, testing::*},
    };

    #[test]
    fn a_token_is_reported_once_and_masked_in_the_finding() {
        let raised = added(
            "app.py",
            &format!("import os\nTOKEN = '{}'\n", github_token()),
        );
        let [raised] = &raised[..] else {
            panic!("{raised:?}")
        };
        assert_eq!(
            (raised.finding.line, &raised.finding.quote),
            (Some(2), &format!("TOKEN = '{MASK}'"))
        );
        assert_eq!(raised.finding.found_by, ["check:secret".into()]);
        assert!(!format!("{raised:?}").contains(&github_token()));
    }

    #[test]
    fn certainty_depends_on_the_format_and_the_kind_of_file() {
        let token = github_token();
        let key = private_key(20);
        let named = format!("api_key = '{}'", random(32, 2));
        expect(
            CERTAIN,
            &[
                ("README.md", &token),
                ("tests/a.py", &format!("# {token}")),
                ("deploy/id", &key),
            ],
        );
        expect(POSSIBLE, &[("app.py", &named), ("testdata/key.pem", &key)]);
        let sample = format!("token = 'ghp_{}'", "x".repeat(36));
        expect(
            QUIET,
            &[
                ("tests/a.py", &named),
                ("docs/a.md", &named),
                ("app.py", &sample),
            ],
        );
        expect(
            QUIET,
            &[(
                "pem.py",
                &format!("HEADER = '{}'", armor("BEGIN", "PRIVATE KEY")),
            )],
        );
    }
}
