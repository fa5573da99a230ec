//! Patterns of branch names, for `skip_branches`.

use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Deserializer, Serialize};

use super::{globs::check_pattern, values::parsed};

/// A pattern that matches a whole branch name. `**` matches `/`, and `*` does not.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct BranchPattern {
    written: String,
    #[serde(skip)]
    set: GlobSet,
}

impl BranchPattern {
    pub fn matches(&self, branch: &str) -> bool {
        self.set.is_match(branch)
    }

    fn new(written: &str) -> Result<Self, String> {
        let set = compile(written.trim()).map_err(|reason| {
            format!(
                "bad branch pattern `{written:.80}`: {reason}\nhelp: patterns look like `main`, `release/*` or `release/**`"
            )
        })?;
        Ok(Self {
            written: written.to_owned(),
            set,
        })
    }
}

fn compile(pattern: &str) -> Result<GlobSet, String> {
    let name = pattern.strip_prefix("refs/heads/").unwrap_or(pattern);
    check_pattern(name)?;
    let glob = if name.ends_with('/') {
        format!("{name}**")
    } else {
        name.to_owned()
    };
    GlobBuilder::new(&glob)
        .literal_separator(true)
        .build()
        .and_then(|glob| GlobSet::new([glob]))
        .map_err(|error| error.kind().to_string())
}

impl PartialEq for BranchPattern {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl<'de> Deserialize<'de> for BranchPattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parsed(deserializer, Self::new)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("main", "main", "feature/main")]
    #[case("main", "main", "x.main")]
    #[case("main", "main", "main/x")]
    #[case("main", "main", "Main")]
    #[case("release/1.0", "release/1.0", "release/1.0/fix")]
    #[case("release/*", "release/1.0", "release/1.0/fix")]
    #[case("release/*", "release/1.0", "my/release/1.0")]
    #[case("release/**", "release/1.0/fix", "released")]
    #[case("release/", "release/1.0/fix", "release")]
    #[case("*-stable", "17-stable", "my/17-stable")]
    #[case("v[0-9].x", "v2.x", "vv.x")]
    #[case("refs/heads/{main,next}", "next", "last")]
    fn the_whole_name_must_match(#[case] pattern: &str, #[case] hit: &str, #[case] miss: &str) {
        let pattern = BranchPattern::new(pattern).unwrap();
        assert_eq!((pattern.matches(hit), pattern.matches(miss)), (true, false));
    }

    #[test]
    fn an_invalid_pattern_is_an_error_with_help() {
        for pattern in [" ", "!main", "release/[0", &"{".repeat(9_000)] {
            let error = BranchPattern::new(pattern).unwrap_err();
            assert!(error.contains("help: patterns look like"), "{error}");
        }
    }
}
