//! A committed secret. `redact` knows what one looks like; this decides which are worth a finding.

use itertools::Itertools;

use super::{Check, Form, Hit, source::Source};
use crate::{
    record::{Category, Severity},
    redact::{self, Kind, Secret},
};

pub const CHECK: Check = Check {
    category: Category::Secret,
    suspects: |hunk| !redact::find(&hunk.text).is_empty(),
    find,
};

static KNOWN: Form = Form {
    severity: Severity::Critical,
    is_certain: true,
    description: "This commits {}. Anyone who can read the repository or its history can use it.",
    remediation: "Revoke it, since deleting the line leaves it in the history. Read the new one from the environment \
                  or a secret store.",
};
static POSSIBLE: Form = Form {
    severity: Severity::High,
    is_certain: false,
    description: "This looks like {} written into the source, where anyone who can read the repository can use it.",
    remediation: "If it is real, revoke it and read the new one from the environment or a secret store.",
};

fn find(source: &Source) -> Vec<Hit> {
    // Tests and samples are full of made-up passwords, and of keys that guard nothing.
    let ships = !source.kind.is_test && !source.kind.is_sample && !source.kind.is_third_party;
    let secrets = redact::find(&source.text)
        .into_iter()
        .coalesce(|first, next| join(source, first, next));
    let hit = |Secret { span, kind }| match kind {
        Kind::Token(name) => Some(Hit::new(&KNOWN, span).about(name)),
        Kind::PrivateKey => {
            Some(Hit::new(if ships { &KNOWN } else { &POSSIBLE }, span).about("a private key"))
        }
        Kind::PossibleToken(name) => ships.then(|| Hit::new(&POSSIBLE, span).about(name)),
        Kind::Credential => ships.then(|| Hit::new(&POSSIBLE, span).about("a password or key")),
        Kind::Precaution => None,
    };
    secrets
        .filter_map(hit)
        .map(|hit| with_armor(source, hit))
        .collect()
}

/// The lines of one key are one secret, and so is a token that its name gives away as well.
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

/// A key's finding starts at its `BEGIN` line, above which there is room for an exemption.
fn with_armor(source: &Source, mut hit: Hit) -> Hit {
    let rows = source.rows_of(&hit.span);
    if let Some(above) = rows
        .start
        .checked_sub(1)
        .filter(|_| rows.len() > 1)
        .map(|row| &source.rows[row].span)
        && let Some(offset) = source.text[above.clone()].find("-----BEGIN ")
    {
        hit.span.start = above.start + offset;
    }
    hit
}

#[cfg(test)]
mod tests {
    use crate::{
        checks::testing::*,
        redact::{MASK, testing::*},
    };

    #[test]
    fn a_token_is_raised_once_and_never_repeated() {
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
    fn certainty_follows_the_format_and_the_place() {
        let (token, key, named) = (
            github_token(),
            private_key(20),
            format!("api_key = '{}'", random(32, 2)),
        );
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
