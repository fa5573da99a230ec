//! Tests of each scanner's allowlist, in the base and in the change.

use sha1::{Digest as _, Sha1};
use sha2::Sha256;

use crate::{
    checks::testing::*,
    record::Verification::{self, Certain, Unverified},
    redact::testing::{github_token, random},
};

const PATH: &str = "shop/stubs/client.py";

fn filled(text: &str) -> String {
    let token = github_token();
    text.replace(
        "SHA256",
        &hex::encode(Sha256::digest(format!("{token},apikey"))),
    )
    .replace("SHA1", &hex::encode(Sha1::digest(&token)))
    .replace("WORD", &token[8..16].to_uppercase())
    .replace("OTHER", &format!("ghp_{}", random(36, 9)))
    .replace("KEY", &token)
}

/// The findings in `PATH`, after a change that writes `text` there.
fn seen(before: &[(&str, &str)], text: &str) -> Vec<Verification> {
    let before: Vec<_> = before
        .iter()
        .map(|(path, text)| (*path, filled(text)))
        .collect();
    let before: Vec<_> = before
        .iter()
        .map(|(path, text)| (*path, text.as_str()))
        .collect();
    verifications(&before, &[(PATH, &filled(text))])
}

const ALLOWING: &[(&str, &str)] = &[
    (".gitleaks.toml", "[allowlist]\nregexes = ['''KEY''']"),
    (".gitleaks.toml", "[allowlist]\nregexes = ['(', '^ghp_']"),
    (
        ".gitleaks.toml",
        "[extend]\nuseDefault = true\n[[allowlists]]\npaths = ['''(^|/)stubs/''']",
    ),
    (".gitleaks.toml", "[[allowlists]]\nstopwords = ['WORD']"),
    (
        ".gitleaks.toml",
        "[[allowlists]]\nregexTarget = 'line'\nregexes = ['^stub']",
    ),
    (
        ".gitleaks.toml",
        "[[allowlists]]\ncondition = 'AND'\npaths = ['py$']\nregexes = ['KEY']",
    ),
    (
        ".gitleaks.toml",
        "[[allowlists]]\ntargetRules = ['github-pat']\npaths = ['py$']",
    ),
    (
        ".gitleaks.toml",
        "[[rules]]\nid = 'github-pat'\n[[rules.allowlists]]\npaths = ['py$']",
    ),
    (
        ".gitleaks.toml",
        "[[rules]]\nid = 'ours'\nregex = 'ghp_'\n[rules.allowlist]\npaths = ['py$']",
    ),
    (
        ".gitleaksignore",
        "# Stubs\nshop/stubs/client.py:github-pat:1",
    ),
    (
        ".secrets.baseline",
        r#"{"results": {"a.py": [{"hashed_secret": "SHA1"}]}}"#,
    ),
    (
        ".secrets.baseline",
        r#"{"filters_used": [{"path": "a.should_exclude_file", "pattern": ["stubs"]}]}"#,
    ),
    (
        ".github/secret_scanning.yml",
        "paths-ignore:\n  - \"shop/stubs/**\"",
    ),
    (
        ".gitguardian.yaml",
        "version: 2\nsecret:\n  ignored_paths:\n    - 'stubs/*'",
    ),
    (
        ".gitguardian.yaml",
        "secret:\n  ignored-matches:\n    - name:\n      match: SHA256",
    ),
    (".gitguardian.yml", "matches-ignore:\n  - KEY"),
    ("a.py", "use('KEY')  # gitleaks:allow"),
    ("a.go", "use(`KEY`) // trufflehog:ignore"),
    ("a.yml", "a: KEY # ggignore"),
    ("a.py", "use('KEY')  # pragma: allowlist secret"),
    ("a.py", "# pragma: allowlist nextline secret\nuse('KEY')"),
];

#[test]
fn a_secret_that_the_base_allows_is_quiet() {
    for file in ALLOWING {
        assert_eq!(seen(&[*file], "stub('KEY')"), [], "{file:?}");
    }
}

#[test]
fn the_change_cannot_allow_its_own_secret() {
    for (path, text) in ALLOWING {
        let after = [(*path, &*filled(text)), (PATH, &*filled("stub('KEY')"))];
        let seen = verifications(&[], &after);
        assert!(
            !seen.is_empty() && seen.iter().all(|it| *it == Certain),
            "{text}"
        );
    }
}

#[test]
fn an_entry_allows_only_what_it_names() {
    let files = [
        (
            ".gitleaks.toml",
            "[allowlist]\nregexes = ['OTHER', '^stub', '']\npaths = ['^stubs/']",
        ),
        (
            ".gitleaks.toml",
            "[[allowlists]]\ncondition = 'AND'\npaths = ['py$']\nregexes = ['OTHER']",
        ),
        (
            ".gitleaks.toml",
            "[[allowlists]]\ncondition = 'AND'\npaths = ['py$']\nregexes = ['(']",
        ),
        (".gitleaks.toml", "[[allowlists]]\ncondition = 'AND'"),
        (
            ".gitleaks.toml",
            "[[rules]]\nid = 'generic-api-key'\n[rules.allowlist]\npaths = ['py$']",
        ),
        (".gitleaks.toml", "[extend]\npath = '.gitleaks.toml'"),
        (".gitleaks.toml", "[allowlist\npaths = ['py$']"),
        (
            ".gitleaksignore",
            "shop/stubs/client.py:github-pat:2\nabc:shop/stubs/client.py:github-pat:1",
        ),
        (
            ".secrets.baseline",
            r#"{"results": {"a.py": [{"hashed_secret": "SHA1", "is_secret": true}]}}"#,
        ),
        (
            ".github/secret_scanning.yml",
            "paths-ignore:\n  - \"shop/*.py\"",
        ),
        ("a.py", "use('OTHER')  # gitleaks:allow\nuse('KEY')"),
    ];
    for file in files {
        assert_eq!(seen(&[file], "stub('KEY')"), [Certain], "{file:?}");
    }
}

#[test]
fn an_extended_gitleaks_configuration_is_read() {
    let before = [
        (".gitleaks.toml", "[extend]\npath = './ci/common.toml'"),
        ("ci/common.toml", "[allowlist]\npaths = ['stubs']"),
    ];
    assert_eq!(seen(&before, "stub('KEY')"), []);
}

#[test]
fn a_new_value_under_a_marker_of_the_base_is_only_possible() {
    for text in [
        "a = 'OTHER'  # gitleaks:allow\n",
        "# pragma: allowlist nextline secret\na = 'OTHER'\n",
    ] {
        let before = [(PATH, text)];
        assert_eq!(seen(&before, &text.replace("OTHER", "KEY")), [Unverified]);
        assert_eq!(
            seen(&before, &format!("{text}b = 'KEY'  # gitleaks:allow\n")),
            [Certain]
        );
    }
}
