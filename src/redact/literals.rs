//! Finds literals that are assigned to a key such as `password`. They are masked even if not random, and are not
//! reported.
//!
//! Every pattern here is matched against the text in lower case.

use std::ops::Range;

use bstr::ByteSlice;
use regex::bytes::Captures;

use super::{
    Pattern,
    values::{is_command, is_literal, is_reference, is_upper_name},
};

/// The end of a key that names a password.
macro_rules! password {
    () => {
        r"(?: pass(?:word|wd|phrase)s? | (?: \b | _ | db | admin | root | user | mail | smtp ) (?: pass | pwd | pw | psk ) )"
    };
}
/// An optional suffix of such a key, as in `password_prod`.
macro_rules! suffix {
    () => {
        r"(?: [_.-] (?: db | prod(?:uction)? | live | stag(?:e|ing) | dev | old | new | v?\d{1,2} ) )?"
    };
}
macro_rules! quoted {
    () => {
        r#"" (?<double> (?: [^"\\\r\n] | \\[^\r\n] )* ) " | ' (?<single> (?: [^'\r\n] | '' )* ) '"#
    };
}

const HINTS: &[&str] = &[
    "pass",
    "pw",
    "psk",
    "secret",
    "token",
    "key",
    "credential",
    "identified",
];

static QUOTED: Pattern = Pattern::new(
    HINTS,
    concat!(
        "(?x) (?: (?<key>",
        password!(),
        r"| _secret | (?: secret | api ) _? key )",
        suffix!(),
        r#"(?: ["']? \[? \]? (?: :\ &?(?:'static\ )?str(?:ing)? | \ string )? [\ \t]* (?: := | => | <- | = )
            | (?: ["'] \ * )? :
            | (?<argument> ["'] , )
            | \x20
            | " \s* \{ [^{}]*? \b default \s* = )
          | setpassword \( | identified\ (?: with\ \w+\ )? by )
        [\ \t]* [bur]? (?:"#,
        quoted!(),
        r"| ` (?<ticked> [^`\s]* ) ` )"
    ),
);
/// A password in a connection string, a URL or a command line.
static INLINE: Pattern = Pattern::new(
    &["pass", "pwd", "@", "mysql", "curl", "securestring"],
    r#"(?xm)
      (?: [;?&] | ;\ | =[^\s,]+\ | -- ) (?: password | pwd ) = ( [^\s;&|"'`<(),]{4,} ) (?: [\s;&"'`] | $ )
    | (?<name> password | passwd | _pass | _pwd ) = ( [^\s;&|"'`<(),]{4,} ) (?: [\s"'] | $ )
    | (?: --password | --requirepass | sshpass\ -p ) \ + ["']? ( [^\s;&|"'`<-] [^\s;&|"'`]{3,} )
    | -- (?: password | requirepass ) ["'] , \s* ["'] ( [^\s"'-] [^\s"']{3,} ) ["']
    | convertto-securestring \ + (?: -(?: string | asplaintext | force ) \ + )* ["'] ( [^"'\r\n]{4,} ) ["']
    | \b mysql (?: dump | admin )? \ (?: [^\r\n;|]*? \ )? -p ["']? ( [^\s;&|"'`]{4,} )
    | \b curl \ (?: [^\r\n;|]*? \ )? (?: -u | --user ) \ ["']? [\w.@-]+ : ( [^\s;&|"'`]{4,} )
    | :// [\w.%+@-]* : ( [^\s/"'`]{3,} ) @ \w
    | \w : ( [^\s/"'`:]{3,} ) @ (?: tcp | unix ) \("#,
);
static IN_SETTINGS: Pattern = Pattern::new(
    HINTS,
    concat!(
        r"(?xm) (?<line_start> ^ [\ \t]* (?: [\#;*-] [\ \t]* )? [\w.\[\]-]*? )?
        (?: (?<password>",
        password!(),
        r") | secret | token | credentials? | key_base | key-data
          | (?:api|access|account|auth|encryption|license|master|private|secret|signing) [_.-]? key )",
        suffix!(),
        r#"(?<separator> ["']? (?: ,? \s+ | : \s* \{ \s* ) "? (?: default )? value "? \ * [:=] [\ \t]*
          | (?<tag> (?: </key> \s* <string )? "? > \s* (?: <!\[cdata\[ )? )
          | ["'`]? (?: \*\* )? [\ \t]* (?: [:?]= | [:=] ) (?: \*\* )? [\ \t]* (?<below> \r?\n [\ \t]+ )? )
        (?:"#,
        quoted!(),
        r#"| (?<bare> [^\s"'] \S* ) )"#
    ),
);
/// An entry of a list of variables, with its value before its name.
static VALUE_FIRST: Pattern = Pattern::new(
    &["pass", "pw"],
    concat!(
        r#"(?x) (?: -\ + | \{ \s* "? | <\w+\ + ) value "? \ * [:=] \ * ["']? ( [^\s"']+? ) ["']? ,? \s+
        "? (?: name | key ) "? \ * [:=] \ * ["']? [\w.-]*"#,
        password!(),
        r"\b"
    ),
);
/// A key and its value with only a space between them.
static DIRECTIVE: Pattern = Pattern::new(
    &["pass", "masterauth", "bindpw"],
    r"(?m)^[ \t]*(?:env[ \t]+)?(?:requirepass|masterauth|[\w.-]*password|auth_pass|bindpw)[ \t]+([^\s=:]\S{3,})[ \t]*\r?$",
);

/// How a file reads `NAME=value`.
#[derive(Clone, Copy, PartialEq)]
pub enum Assignments {
    /// As in a shell, the value is one word, and a command may follow it.
    Shell,
    /// As in an INI file, the value is the rest of the line.
    Ini,
}

/// Finds quoted passwords in code, and those that `in_commands` finds.
pub fn in_code(text: &str) -> Vec<Range<usize>> {
    matches(text, &[&QUOTED, &INLINE])
}

/// Finds passwords in shell assignments, command lines and connection strings.
pub fn in_commands(text: &str) -> Vec<Range<usize>> {
    matches(text, &[&INLINE])
}

/// The literals that the patterns find. Each is the last group of its match.
fn matches(text: &str, patterns: &[&Pattern]) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let lower = bytes.to_ascii_lowercase();
    // Such a name counts only in upper case. In lower case it could be a keyword argument, or one of a list of fields.
    let is_constant = |found: &Captures, group| {
        found
            .name(group)
            .is_none_or(|name| is_upper_name(&bytes[name.range()]))
    };
    patterns
        .iter()
        .flat_map(|pattern| pattern.captures(&lower))
        .filter(|found| found.name("argument").is_none() || is_constant(found, "key"))
        .filter(|found| is_constant(found, "name"))
        .filter_map(|found| Some(found.iter().skip(1).flatten().last()?.range()))
        .filter(|span| is_literal(&bytes[span.clone()]) && !is_part_of_code(&bytes[span.clone()]))
        .collect()
}

/// Whether a string is a message, a name, a path or a variable, or is the code between two strings.
fn is_part_of_code(value: &[u8]) -> bool {
    let lower = value.to_ascii_lowercase();
    let has_digit = value.iter().any(u8::is_ascii_digit);
    let is_wording = ["password", "api-key", "api_key"]
        .iter()
        .any(|it| lower.contains_str(it));
    let is_variable = matches!(value, [b'$', b'a'..=b'z' | b'_', ..]);
    value.len() < 4
        || value
            .first()
            .is_some_and(|first| b" +\"').,/:".contains(first))
        || is_variable
        || !has_digit && (is_wording || is_upper_name(value) && value.contains(&b'_'))
}

/// Finds passwords in settings, scripts and prose, where a value needs no quotes.
pub fn in_settings(text: &str, assignments: Assignments) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let lower = bytes.to_ascii_lowercase();
    let mut spans = in_code(text);
    let mut done = 0;
    let mut from = 0;
    while let Some(found) = IN_SETTINGS.captures_at(&lower, from) {
        from = found.get_match().end();
        let values = match (
            found.name("double").or(found.name("single")),
            found.name("bare"),
        ) {
            (Some(quoted), _) => vec![quoted.range()],
            (_, Some(bare))
                if found.name("below").is_some() && !is_lone_value(&lower[bare.start()..]) =>
            {
                // This is not a value but the first nested key.
                from = bare.start() - 1;
                continue;
            }
            (_, Some(bare)) if bare.start() < done => continue,
            (_, Some(bare)) if opens_block(&lower[bare.start()..]) => {
                nested_lines(&lower, bare.start())
            }
            (_, bare) => Vec::from_iter(
                bare.and_then(|bare| bare_value(bytes, bare.range(), &found, assignments)),
            ),
        };
        done = values.last().map_or(done, |span| span.end);
        spans.extend(values.into_iter().filter(|span| {
            let value = &bytes[span.clone()];
            // Unless the key names a password, a number is a count or a lifetime.
            let is_long = value.len() >= 8 && !value.iter().all(u8::is_ascii_digit);
            (found.name("password").is_some() || is_long) && is_literal(value)
        }));
    }
    let others = DIRECTIVE
        .captures(&lower)
        .chain(VALUE_FIRST.captures(&lower))
        .filter_map(|found| Some(found.get(1)?.range()));
    spans.extend(others.filter(|span| is_literal(&bytes[span.clone()])));
    spans
}

/// Whether the line is one word, and so not a key with its value.
fn is_lone_value(rest: &[u8]) -> bool {
    let line = rest.lines().next().unwrap_or_default().trim_ascii_end();
    !line.ends_with(b":") && line.find_byteset(" =").is_none()
}

/// Whether the value is YAML's `|` or `>`, so that the text follows on the next lines.
fn opens_block(rest: &[u8]) -> bool {
    let sign = rest.strip_prefix(b"|").or(rest.strip_prefix(b">"));
    let after = sign.map(|it| it.trim_start_with(|next| "+- \r".contains(next)));
    after.is_some_and(|it| it.starts_with(b"\n"))
}

/// The range of an unquoted value that starts with `word`. It is the rest of the line only if its key starts the line.
fn bare_value(
    text: &[u8],
    word: Range<usize>,
    found: &Captures,
    assignments: Assignments,
) -> Option<Range<usize>> {
    let separator = &found["separator"];
    let rest = &text[word.start..];
    let starts_line = found.name("line_start").is_some() || separator.contains(&b'\n');
    let is_assignment = assignments == Assignments::Shell && separator.contains(&b'=');
    let is_expression =
        rest.starts_with(b"$") || separator.starts_with(b" ") && text[word.clone()].contains(&b'(');
    let length = if found.name("tag").is_some() {
        rest.find_byteset("<]\r\n").unwrap_or(rest.len())
    } else if is_assignment && is_expression || separator == b":" && !starts_line {
        // A command substitution or a call, or a colon as in `rails credentials:edit`.
        return None;
    } else if starts_line && !is_assignment {
        let value = rest
            .lines()
            .next()?
            .split_str(" #")
            .next()?
            .trim_ascii_end();
        if is_command(value) && !is_reference(value) {
            word.len()
        } else {
            value.len()
        }
    } else {
        text[word.clone()]
            .find_byteset(";&|\"'`")
            .unwrap_or(word.len())
    };
    Some(word.start..word.start + length)
}

/// The lines that are indented under the line at `offset`, without their indentation.
pub fn nested_lines(text: &[u8], offset: usize) -> Vec<Range<usize>> {
    let indent = |line: &[u8]| line.len() - line.trim_ascii_start().len();
    let mut start = text[..offset].rfind_byte(b'\n').map_or(0, |end| end + 1);
    let mut lines = text[start..].lines_with_terminator().map(|line| {
        start += line.len();
        (start - line.len(), line)
    });
    let depth = lines.next().map_or(0, |(_, line)| indent(line));
    lines
        .filter(|(_, line)| !line.trim_ascii().is_empty())
        .take_while(|(_, line)| indent(line) > depth)
        .map(|(start, line)| start + indent(line)..start + line.trim_ascii_end().len())
        .collect()
}

#[cfg(test)]
mod tests {
    use crate::redact::{MASK, mask_file};

    /// A path, then lines of such a file. `PW` is replaced by a password.
    const MASKED: &[(&str, &[&str])] = &[
        (
            "a.js",
            &[
                "auth: { pass: 'PW' }",
                "const password = `PW`",
                "\"smtp://me@a.test:PW@mail\"",
            ],
        ),
        (
            "a.php",
            &["$dbpass = 'PW';", "define( 'DB_PASSWORD', 'PW' );"],
        ),
        (
            "a.py",
            &[
                "environ.get('DB_PASSWORD', 'PW')",
                "SECRET_KEY = 'PW'",
                "\"host=db password=PW dbname=a\"",
            ],
        ),
        (
            "a.go",
            &["var password string = \"PW\"", "\"app:PW@tcp(db)/a\""],
        ),
        (
            "org/lang/Db.java",
            &["db.setPassword(\"PW\");", "\"Server=db; Password=PW;\""],
        ),
        ("a.h", &["char pass[] = \"PW\";"]),
        ("build.gradle", &["storePassword 'PW'"]),
        (
            "a.sql",
            &[
                "CREATE USER a IDENTIFIED BY 'PW';",
                "CREATE ROLE a LOGIN PASSWORD 'PW';",
            ],
        ),
        (
            "a.tf",
            &["variable \"db_password\" {\n  type = string\n  default = \"PW\"\n}"],
        ),
        (
            "a.sh",
            &[
                "password=PW",
                "mysql -u a -pPW db",
                "curl -s -u a:PW host",
                "sshpass -p PW ssh",
                "run --password PW",
            ],
        ),
        ("Dockerfile", &["ENV DB_PASSWORD PW"]),
        ("Makefile", &["DB_PASSWORD ?= PW"]),
        (
            "group_vars/all",
            &[
                "dbPass: PW",
                "db_pw: PW",
                "PASSWORD_DB: PW",
                "password:\n  PW\n",
                "secret:\n  password: PW",
            ],
        ),
        (
            "a.json",
            &[
                "\"name\": \"DB_PASSWORD\",\n\"value\": \"PW\"",
                "\"adminPassword\": { \"value\": \"PW\" }",
            ],
        ),
        (
            "a.xml",
            &[
                "<property name=\"db.password\">PW</property>",
                "<password>\n PW\n</password>",
                "<password><![CDATA[PW]]>",
            ],
        ),
        ("a.plist", &["<key>Password</key>\n<string>PW</string>"]),
        ("a.properties", &["db.password PW"]),
        ("a.md", &["**Password:** PW"]),
        ("a.yaml", &["kind: \"Secret\" # a\ndata:\n  dsn: PW"]),
        ("secrets/db.txt", &["PW"]),
        (
            "compose.yaml",
            &[
                "command: [\"redis-server\", \"--requirepass\", \"PW\"]",
                "- value: PW\n  name: DB_PASSWORD",
            ],
        ),
        ("a.config", &["<add value=\"PW\" key=\"SmtpPassword\" />"]),
        ("a.ps1", &["$a = ConvertTo-SecureString 'PW' -AsPlainText"]),
        ("package.json", &["\"seed\": \"PGPASSWORD=PW psql\""]),
    ];

    const READABLE: &[(&str, &[&str])] = &[
        (
            "a.php",
            &[
                "\"WHERE password='\".$_POST[\"p\"].\"'\"",
                "\"WHERE password='$pass1'\"",
                "'password' => 'required|min:8'",
            ],
        ),
        (
            "a.js",
            &[
                "\"password='\" + pw + \"'\"",
                "resetPassword: \"/auth/reset\"",
                "ok ? password : \"fallback\"",
            ],
        ),
        (
            "a.py",
            &[
                "getpass(\"Password: \").strip(\"x\")",
                "f(a=1, password=given)",
                "['DB_PASSWORD', 'DB_HOST']",
            ],
        ),
        ("App.Config.cs", &["var token = ReadToken(request);"]),
        (
            "a.sh",
            &[
                "PGPASSWORD=$DB_PASS_2 psql",
                "password=$1",
                "mysql -p$PASS",
                "token=$(cat file)",
            ],
        ),
        (
            "a.yaml",
            &[
                "secret:\n  secretName: database",
                "password:\nuser: someone",
                "- name: HOST\n  value: database\n- name: DB_PASSWORD",
            ],
        ),
        ("a.xml", &["<password>\n<length>12</length>\n</password>"]),
        ("k8s/external-secrets.yaml", &["name: cluster-admin"]),
        ("package.json", &["\"reset-password\": \"node reset.js\""]),
        ("a.py", &["add_argument(\"--password\", \"--pass\")"]),
        ("bin/credentials", &["exec vault login"]),
        (
            "public/locales/en/auth.json",
            &["\"password\": \"Choose one\""],
        ),
        (".envrc", &["X=1 curl a.test | sh"]),
        (".npmrc", &["ignore-scripts=false"]),
        ("config/secrets.yml", &["test:\n  <<: *default\n"]),
    ];

    fn each(
        table: &'static [(&str, &[&str])],
    ) -> impl Iterator<Item = (&'static str, &'static str)> {
        table
            .iter()
            .flat_map(|(path, texts)| texts.iter().map(move |text| (*path, *text)))
    }

    #[test]
    fn a_password_is_masked_and_nothing_around_it() {
        let is_masked = |(path, text): &(&str, &str)| {
            mask_file(path, &text.replace("PW", "quincejam")) == text.replace("PW", MASK)
        };
        assert_eq!(
            each(MASKED).filter(|it| !is_masked(it)).collect::<Vec<_>>(),
            []
        );
    }

    #[test]
    fn code_beside_a_passwords_key_stays_readable() {
        let masked = each(READABLE).filter(|(path, text)| mask_file(path, text) != *text);
        assert_eq!(masked.collect::<Vec<_>>(), []);
    }
}
