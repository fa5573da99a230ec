//! Path patterns, as used by `ignore`, `paths`, `rules` and an agent's `file_types`.

use std::borrow::Cow;

use globset::{Glob, GlobBuilder, GlobSet};
use itertools::Itertools;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use super::{
    path_syntax,
    values::{self, parsed},
};

pub const MAX_PATTERN_BYTES: usize = 500;

#[derive(Debug, thiserror::Error)]
#[error(
    "bad pattern `{pattern:.80}`: {reason}\nhelp: patterns look like `tsx`, `*.test.ts`, `vendor/` or `**/gen/**`"
)]
pub struct GlobError {
    pattern: String,
    reason: String,
}

#[derive(Clone, Debug, Default)]
pub struct Globs {
    patterns: Vec<String>,
    set: GlobSet,
}

impl Globs {
    pub fn new(patterns: impl IntoIterator<Item = impl Into<String>>) -> Result<Self, GlobError> {
        let patterns: Vec<String> = patterns.into_iter().map(Into::into).collect();
        let globs: Vec<Vec<Glob>> = patterns
            .iter()
            .map(|pattern| compile(pattern))
            .collect::<Result<_, _>>()?;
        let set = GlobSet::new(globs.iter().flatten()).map_err(|error| GlobError {
            pattern: patterns.join(", "),
            reason: error.kind().to_string(),
        })?;
        Ok(Self { patterns, set })
    }

    /// Returns whether any pattern matches. An empty list matches nothing.
    pub fn is_match(&self, path: &str) -> bool {
        self.set.is_match(path)
    }

    /// Like `is_match`, but a single word such as `src` also matches that top-level folder. Use it only where extra
    /// matches are harmless.
    pub fn is_match_or_folder(&self, path: &str) -> bool {
        let top = path.split('/').next();
        self.is_match(path) || self.patterns.iter().any(|word| Some(word.trim()) == top)
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }
}

/// Applies the checks that patterns of paths, branches and labels have in common.
pub fn check_pattern(pattern: &str) -> Result<(), String> {
    if pattern.trim().is_empty() {
        return Err("it is empty".into());
    }
    if pattern.starts_with('!') {
        return Err("a pattern cannot be negated".into());
    }
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(format!("it is longer than {MAX_PATTERN_BYTES} bytes"));
    }
    Ok(())
}

fn compile(pattern: &str) -> Result<Vec<Glob>, GlobError> {
    let bad = |reason: String| GlobError {
        pattern: pattern.to_owned(),
        reason,
    };
    check_pattern(pattern).map_err(bad)?;
    if pattern.trim().contains(char::is_control) {
        return Err(bad(
            "in double quotes, a backslash escapes the next character; write `/` between folders"
                .into(),
        ));
    }
    let path = path_syntax::with_forward_slashes(pattern.trim());
    if path.split('/').any(|name| name == "..") {
        return Err(bad(
            "it is relative to the repository root, so it cannot contain `..`".into(),
        ));
    }
    let build = |glob: &String| {
        GlobBuilder::new(glob)
            .literal_separator(true)
            .backslash_escape(true)
            .build()
    };
    let (globs, errors): (Vec<_>, Vec<_>) = expand(&path)
        .iter()
        .flat_map(|glob| path_syntax::interpretations(glob))
        .map(|glob| build(&glob))
        .partition_result();
    match errors.first() {
        Some(error) if globs.is_empty() => Err(bad(error.kind().to_string())),
        _ => Ok(globs),
    }
}

/// Expands a pattern into globs that match whole paths.
fn expand(pattern: &str) -> Vec<String> {
    let last_name = pattern.rsplit('/').next().unwrap_or(pattern);
    let is_literal = !last_name.contains(['*', '?']);
    let from_root = path_syntax::from_root(pattern);
    if from_root.is_empty() || pattern.ends_with('/') {
        vec![format!("{from_root}**")]
    } else if pattern.contains('/') && is_literal {
        vec![format!("{from_root}/**"), from_root]
    } else if pattern.contains('/') {
        vec![from_root]
    } else if is_literal && pattern.starts_with('.') {
        vec![format!("**/*{pattern}")]
    } else if is_literal && !pattern.contains('.') {
        // A single word may be an extension (`tsx`) or a file name (`Makefile`), so match both.
        vec![format!("**/*.{pattern}"), format!("**/{pattern}")]
    } else {
        vec![format!("**/{pattern}")]
    }
}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

impl Serialize for Globs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.patterns.serialize(serializer)
    }
}

/// One pattern. Each is validated separately, so that an error points to its line.
struct Pattern(String);

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parsed(deserializer, |pattern| {
            compile(pattern).map(|_| Self(pattern.to_owned()))
        })
    }
}

impl<'de> Deserialize<'de> for Globs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let patterns: Vec<Pattern> = values::list(deserializer)?;
        Self::new(patterns.into_iter().map(|pattern| pattern.0)).map_err(D::Error::custom)
    }
}

impl JsonSchema for Globs {
    fn schema_name() -> Cow<'static, str> {
        "Patterns".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Vec::<String>::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("tsx", "web/ui/a.tsx", "web/tsx/a.ts")]
    #[case(".tsx", "a.tsx", "a.TSX")]
    #[case(".env", "api/.env", "api/.environment")]
    #[case("Makefile", "lib/Makefile", "lib/Makefile.bak")]
    #[case("go.mod", "api/go.mod", "api/cargo.mod")]
    #[case("*.test.ts", "deep/er/a.test.ts", "a.test.ts/b.js")]
    #[case("*.{css,less}", "ui/a.less", "ui/a.scss")]
    #[case("migrations/**", "migrations/a/1.sql", "app/migrations/1.sql")]
    #[case("**/migrations/**", "app/migrations/1.sql", "app/migrations.sql")]
    #[case("vendor/", "vendor/a/b.go", "vendored/b.go")]
    #[case("src/billing", "src/billing/a/b.go", "src/billing.go")]
    #[case("src/*.rs", "src/a.rs", "src/deep/a.rs")]
    #[case("/README.md", "README.md", "docs/README.md")]
    #[case("./docs/", "docs/a.md", "web/docs/a.md")]
    #[case("././docs//api", "docs/api/a.md", "docs/a.md")]
    #[case("./*.md", "a.md", "docs/a.md")]
    #[case("app/[locale]/", "app/[locale]/page.tsx", "app/l/page.tsx")]
    #[case("app/[locale]", "app/[locale]/page.tsx", "app/e")]
    #[case("app/[user-id]/**", "app/[user-id]/a.ts", "app/u/a.ts")]
    #[case("**/[...slug]/*.[jt]s", "app/[...slug]/a.js", "app/s/a.js")]
    #[case("app/[[...slug]]/", "app/[[...slug]]/a.ts", "app/[...slug]/a.ts")]
    #[case("[id].tsx", "pages/[id].tsx", "pages/i.tsx")]
    #[case(
        "pages/post-[user-id].vue",
        "pages/post-[user-id].vue",
        "pages/post-u.vue"
    )]
    #[case("app/(shop)/@modal/", "app/(shop)/@modal/a.ts", "app/shop/@modal/a.ts")]
    #[case("api/{id}/*.{ts,js}", "api/{id}/get.ts", "api/{id}/get.py")]
    #[case("{{project.name}}/", "{{project.name}}/a.py", "project/a.py")]
    #[case("*.{js}", "a.js", "a.ts")]
    #[case("src/{gen,out}", "src/out/a.ts", "src/in/a.ts")]
    #[case("[Bb]in/", "Bin/a", "tin/a")]
    #[case("src/[a-c]/", "src/b/a", "src/d/a")]
    #[case("src/[ab].py", "src/b.py", "src/c.py")]
    #[case(r"app/\[locale\]/", "app/[locale]/a.ts", "app/l/a.ts")]
    #[case("app/[[]locale[]]/", "app/[locale]/a.ts", "app/l/a.ts")]
    #[case(r"src\billing\", "src/billing/a.cs", "srcbilling/a.cs")]
    #[case(r".\src\**\*.cs", "src/a/b.cs", "lib/src/b.cs")]
    #[case(r"app\(shop)\[id]\", "app/(shop)/[id]/a.ts", "app/(shop)/i/a.ts")]
    #[case(r"src\\gen", "src/gen/a.cs", "gen/a.cs")]
    fn a_pattern_matches(#[case] pattern: &str, #[case] hit: &str, #[case] miss: &str) {
        let globs = Globs::new([pattern]).unwrap();
        assert!(globs.is_match(hit));
        assert!(!globs.is_match(miss));
    }

    #[test]
    fn an_invalid_pattern_is_rejected() {
        let nested = format!("{}a{}", "{".repeat(20_000), "}".repeat(20_000));
        for pattern in [
            "",
            " ",
            "!keep.rs",
            "src/[a",
            "{a,b",
            "../a",
            "src\u{8}in",
            &nested,
        ] {
            assert!(
                Globs::new([pattern])
                    .unwrap_err()
                    .to_string()
                    .starts_with("bad pattern"),
                "{pattern:.20}"
            );
        }
    }
}
