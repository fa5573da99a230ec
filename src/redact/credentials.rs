//! Finds secrets that have no known format, by the name that they are assigned to or their place in a URL or a header.

use bstr::ByteSlice;
use itertools::Itertools;

use super::{Kind, Pattern, Secret, secret::is_placeholder};

/// A value that is assigned to a name such as `password`. All patterns here are matched against the text in lower case.
static ASSIGNMENT: Pattern = Pattern::new(
    &["pass", "pwd", "secret", "token", "key", "credential"],
    r#"(?x)
    (?: (?<password> pass(?:word|wd|phrase) | _pass | _pwd )
      | secret | token | credentials? | key_base
      | (?:api|access|account|auth|encryption|master|private|secret|signing) [_-]? key
      | (?<any_key> _key ) )
    (?: [_-] (?: prod(?:uction)? | live | stag(?:e|ing) | dev | old | new | v?\d{1,2} ) )?
    (?: ["']? \]? [\ \t]* (?: :\ &?(?:'static\ )?str(?:ing)?\ ? | string\ )? (?: := | => | :- | [:=] )
      | ["']? \r?\n [\ \t]+ value:
      | (?<loose> ["'], | ["']? [\])]? \ (?: \|\| | \?\? | or\  ) | [(>\ ] ) )
    (?: \s* b? ["'`] (?<quoted> [\w!\#$%&()*+./:=?@^~-]{8,} ) ["'`]
      | [\ \t]* (?<bare> [\w!\#%*+/@^~-]{8,} =* ) (?: [\s;&"'<}] | $ ) )"#,
);
static URL: Pattern = Pattern::new(&["://"], r"://([\w.%+-]*):([\w!$%&*+.=^~-]+)@([\w.-]+)");
static HEADER: Pattern = Pattern::new(
    &["bearer ", "basic "],
    r"\b(?:bearer|basic) ([\w.+/~-]{16,}=*)",
);

pub fn find(text: &str) -> Vec<Secret> {
    let text = text.as_bytes();
    let lower = text.to_ascii_lowercase();
    let mut secrets = Vec::new();
    for found in ASSIGNMENT.captures(&lower) {
        let Some(span) = found
            .name("quoted")
            .or(found.name("bare"))
            .map(|value| value.range())
        else {
            continue;
        };
        let value = &text[span.clone()];
        let start = found.get_match().start();
        let name = &text[start..span.start];
        let is_loose = found.name("loose").is_some();
        // Without quotes it could be a variable, unless this is `NAME=value` as in a shell.
        let is_literal =
            found.name("quoted").is_some() || name.ends_with(b"=") && name[0].is_ascii_uppercase();
        let is_password = is_literal
            && found.name("password").is_some()
            && (!is_loose || name.starts_with(b"PASS"))
            && looks_like_password(value);
        let is_value = is_literal || !is_loose || name.ends_with(b">");
        // Many keys are not secret, such as a cache key, a public key or a .NET assembly's `PublicKeyToken`.
        let is_generic_key = found.name("any_key").is_some();
        let is_named = !lower[..start].ends_with(b"publickey")
            && (!is_generic_key || name.starts_with(b"_KEY"));
        if is_named && (is_password || is_value && looks_random(value)) {
            secrets.push(Secret {
                span,
                kind: if is_generic_key {
                    Kind::Precaution
                } else {
                    Kind::Credential
                },
            });
        }
    }
    for found in URL.captures(&lower).filter(|found| found[1] != found[2]) {
        let kind = if is_sample_host(&found[3]) {
            Kind::Precaution
        } else {
            Kind::Credential
        };
        let password = found
            .get(2)
            .filter(|password| password.len() >= 6 && !is_not_a_secret(password.as_bytes()));
        secrets.extend(password.map(|password| Secret {
            span: password.range(),
            kind,
        }));
    }
    let headers = HEADER
        .captures(&lower)
        .filter_map(|found| found.get(1))
        .map(|value| value.range());
    secrets.extend(
        headers
            .filter(|span| looks_random(&text[span.clone()]))
            .map(|span| Secret {
                span,
                kind: Kind::Credential,
            }),
    );
    secrets
}

/// Whether the value looks generated: it switches between letters, digits and cases more often than words do.
fn looks_random(value: &[u8]) -> bool {
    let is_switch = |(left, right): &(&u8, &u8)| {
        left.is_ascii_alphanumeric()
            && right.is_ascii_alphanumeric()
            && (left.is_ascii_digit() != right.is_ascii_digit()
                || left.is_ascii_lowercase() && right.is_ascii_uppercase())
    };
    let symbols = value
        .iter()
        .filter(|byte| b"!#$%&*@^".contains(byte))
        .unique()
        .count();
    let switches =
        value.iter().tuple_windows().filter(is_switch).count() + 2 * symbols.saturating_sub(1);
    let has_digit = value.iter().any(u8::is_ascii_digit);
    value.len() >= 16
        && switches * if has_digit { 5 } else { 4 } >= value.len()
        && !is_not_a_secret(value)
}

fn looks_like_password(value: &[u8]) -> bool {
    !value.contains(&b'(')
        && value.iter().any(u8::is_ascii_alphabetic)
        && value.iter().any(u8::is_ascii_digit)
        && !is_not_a_secret(value)
}

/// Whether the value is a placeholder, a variable, a path, a URL or a hash.
fn is_not_a_secret(value: &[u8]) -> bool {
    const WORDS: [&str; 4] = ["pass", "password", "secret", "token"];
    is_placeholder(value)
        || ["$", "%", "./", "../", "~/", "/run/", "/etc/", "arn:"]
            .iter()
            .any(|start| value.starts_with_str(start))
        || value.contains_str("://")
        || WORDS
            .iter()
            .any(|word| value.eq_ignore_ascii_case(word.as_bytes()))
}

fn is_sample_host(host: &[u8]) -> bool {
    !host.contains(&b'.')
        || host.starts_with(b"127.")
        || host.contains_str("example")
        || host.ends_with(b".test")
}

#[cfg(test)]
mod tests {
    use crate::redact::{MASK, mask, testing::random};

    #[test]
    fn a_value_under_a_secret_name_or_in_a_url_or_header_is_masked() {
        let forms = [
            "API_KEY = \"VALUE\"",
            "const clientSecret: string =\n  'VALUE';",
            "const TOKEN: &str = \"VALUE\";",
            "authToken := `VALUE`",
            "{\"password\": \"VALUE\"}",
            ":secret_key_base => 'VALUE'",
            "export AWS_SECRET_ACCESS_KEY=VALUE",
            "  token: VALUE\r\n",
            "postgres://shop:VALUE@db.internal/shop",
            "Authorization: Bearer VALUE",
            "os.getenv(\"SECRET_KEY\", \"VALUE\")",
            "process.env.JWT_SECRET || 'VALUE'",
            "${DB_PASSWORD:-VALUE}",
            "DB_PASSWORD_PROD=VALUE",
            "STRIPE_KEY=VALUE",
            "CREATE ROLE shop WITH PASSWORD 'VALUE';",
            "<password>VALUE</password>",
            "source.setPassword(\"VALUE\")",
            "- name: DB_PASSWORD\n  value: VALUE",
        ];
        for form in forms {
            assert_eq!(
                mask(&form.replace("VALUE", &random(32, 2))),
                form.replace("VALUE", MASK)
            );
        }
        let with_symbols = format!(
            "SECRET_KEY = '{}'",
            ["k9(xq$w", "b@t^l)e", "7m!zr#c"].concat()
        );
        assert_eq!(mask(&with_symbols), format!("SECRET_KEY = '{MASK}'"));
        assert_eq!(
            mask(&format!("DB_PASSWORD=winter{}", 2031)),
            format!("DB_PASSWORD={MASK}")
        );
    }

    #[test]
    fn code_and_placeholders_are_not_masked() {
        let lines = [
            "password = os.environ[\"DB_PASSWORD\"]",
            "connect(password=password2)",
            "check_token(x509Cert2Der4Base64Url)",
            "fields = [\"password\", \"address_line_2\"]",
            "Version=4.0.0.0, PublicKeyToken=b77a5c561934e089",
            "token = base64EncodedSessionToken",
            "token: ${{ secrets.GITHUB_TOKEN }}",
            "api_key = \"your-api-key-here-123\"",
            "const TOKEN = \"x-amz-security-token\"",
            "password: 'Passwords must match'",
            "postgres://postgres:postgres@db/shop",
            "https://user:${PASSWORD}@host.internal",
            "redis://user:password@cache.internal",
        ];
        for line in lines {
            assert_eq!(mask(line), line);
        }
    }
}
