//! Finds tokens by their issuer's format.

use super::{
    Kind::{self, PossibleToken, Token},
    Pattern, Secret,
    secret::is_placeholder,
};

/// The known formats. Each pattern's capture group is the token's random part.
static FORMATS: [(Kind, Pattern); 23] = [
    (
        Token("a GitHub token"),
        Pattern::new(
            &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"],
            r"gh[pousr]_([[:alnum:]]{30}\w*)",
        ),
    ),
    (
        Token("a GitHub token"),
        Pattern::new(&["github_pat_"], r"github_pat_(\w{40,})"),
    ),
    (
        Token("a GitLab token"),
        Pattern::new(
            &["glpat-", "gldt-", "glrt-", "glptt-"],
            r"gl(?:pat|dt|rt|ptt)-([\w-]{20,}(?:\.\w\w\.\w+)?)",
        ),
    ),
    (
        Token("an AWS access key"),
        Pattern::new(&["AKIA", "ASIA"], r"A[KS]IA([A-Z0-9]{16})\b"),
    ),
    (
        Token("an Anthropic key"),
        Pattern::new(&["sk-ant-"], r"sk-ant-([\w-]{32,})"),
    ),
    (
        Token("an OpenAI key"),
        Pattern::new(
            &["sk-proj-", "sk-svcacct-", "sk-admin-"],
            r"sk-(?:proj|svcacct|admin)-([\w-]{32,})",
        ),
    ),
    (
        Token("an OpenRouter key"),
        Pattern::new(&["sk-or-v1-"], r"sk-or-v1-([[:alnum:]]{32,})"),
    ),
    (
        Token("a Slack token"),
        Pattern::new(
            &["xox", "xapp-"],
            r"(?:xox[abeprs]|xapp)-(\d[[:alnum:]-]{20,})",
        ),
    ),
    (
        Token("a Slack webhook"),
        Pattern::new(
            &["hooks.slack.com"],
            r"hooks\.slack\.com/services/T\w+/B\w+/([[:alnum:]]{20,})",
        ),
    ),
    (
        Token("a live Stripe key"),
        Pattern::new(&["k_live_"], r"[sr]k_live_([[:alnum:]]{20,})"),
    ),
    (
        Token("a Google client secret"),
        Pattern::new(&["GOCSPX-"], r"GOCSPX-([\w-]{24,})"),
    ),
    (
        Token("an npm token"),
        Pattern::new(&["npm_"], r"npm_([[:alnum:]]{36,})"),
    ),
    (
        Token("a PyPI token"),
        Pattern::new(&["pypi-AgE"], r"pypi-AgE([\w-]{50,})"),
    ),
    (
        Token("a Hugging Face token"),
        Pattern::new(&["hf_"], r"hf_([[:alnum:]]{34})\b"),
    ),
    (
        Token("a SendGrid key"),
        Pattern::new(&["SG."], r"SG\.([\w-]{22}\.[\w-]{43,})"),
    ),
    (
        Token("a DigitalOcean token"),
        Pattern::new(&["_v1_"], r"do[opr]_v1_([[:xdigit:]]{64,})"),
    ),
    (
        Token("a Shopify token"),
        Pattern::new(&["shpat_", "shpss_"], r"shp(?:at|ss)_([[:xdigit:]]{32,})"),
    ),
    (
        Token("a Linear key"),
        Pattern::new(&["lin_api_"], r"lin_api_([[:alnum:]]{40,})"),
    ),
    (
        Token("an Atlassian token"),
        Pattern::new(&["ATATT3"], r"ATATT3([\w=-]{60,})"),
    ),
    (
        PossibleToken("an API key"),
        Pattern::new(&["sk-"], r"sk-([[:alnum:]]{32,})"),
    ),
    (
        PossibleToken("a Stripe secret"),
        Pattern::new(
            &["whsec_", "sk_test_"],
            r"(?:whsec|sk_test)_([[:alnum:]]{24,})",
        ),
    ),
    (
        PossibleToken("a Google API key"),
        Pattern::new(&["AIza"], r"AIza([\w-]{35,})"),
    ),
    (
        PossibleToken("a signed JSON Web Token"),
        Pattern::new(&[".eyJ"], r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.([\w-]{20,})"),
    ),
];

pub fn find(text: &str) -> Vec<Secret> {
    let mut secrets = Vec::new();
    for (kind, pattern) in &FORMATS {
        for found in pattern.captures(text.as_bytes()) {
            let span = found.get_match().range();
            if starts_a_word(&text.as_bytes()[..span.start]) {
                let is_real = !is_placeholder(&found[1]) && !is_words(&found[1]);
                secrets.push(Secret {
                    span,
                    kind: if is_real { *kind } else { Kind::Precaution },
                });
            }
        }
    }
    secrets
}

/// Whether a new word starts after this text. An escape such as `\n` or `%3D` also ends a word.
fn starts_a_word(before: &[u8]) -> bool {
    matches!(before, [.., b'\\', _] | [.., b'%', _, _])
        || !before.last().is_some_and(u8::is_ascii_alphanumeric)
}

fn is_words(value: &[u8]) -> bool {
    value.iter().any(|byte| b"-_".contains(byte))
        && value
            .iter()
            .all(|byte| byte.is_ascii_lowercase() || b"-_".contains(byte))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::redact::testing::random;

    #[test]
    fn every_format_is_known() {
        let body = |length| random(length, 5);
        let hex = hex::encode(body(32));
        let samples = [
            ("ghs_", body(36)),
            ("github_pat_", body(82)),
            ("glpat-", body(20)),
            ("AKIA", body(16).to_uppercase()),
            ("sk-ant-", body(90)),
            ("sk-proj-", body(90)),
            ("sk-or-v1-", hex.clone()),
            ("xoxb-1", body(40)),
            ("hooks.slack.com/services/T1/B1/", body(24)),
            ("sk_live_", body(24)),
            ("GOCSPX-", body(28)),
            ("npm_", body(36)),
            ("pypi-AgE", body(80)),
            ("hf_", body(34)),
            ("SG.", format!("{}.{}", body(22), body(43))),
            ("dop_v1_", hex.clone()),
            ("shpat_", hex),
            ("lin_api_", body(40)),
            ("ATATT3", body(180)),
            ("sk-", body(48)),
            ("whsec_", body(32)),
            ("AIza", body(35)),
            ("eyJ", format!("{0}.eyJ{0}.{0}", body(30))),
        ];
        assert_eq!(samples.len(), FORMATS.len(), "each format needs a sample");
        for ((prefix, rest), (kind, _)) in samples.iter().zip(&FORMATS) {
            let span = 3..3 + prefix.len() + rest.len();
            assert_eq!(
                find(&format!("'\\n{prefix}{rest}'")),
                [Secret { span, kind: *kind }],
                "{prefix}"
            );
            assert_eq!(find(&format!("inside{prefix}{rest}")), [], "{prefix}");
        }
    }

    #[test]
    fn sample_tokens_are_masked_but_not_reported() {
        for (prefix, rest) in [
            ("ghp_", "x".repeat(36)),
            ("AKIA", "IOSFODNN7EXAMPLE".into()),
        ] {
            assert_eq!(find(&format!("{prefix}{rest}"))[0].kind, Kind::Precaution);
        }
    }
}
