//! Builds the URLs of code and threads on the forge.

use std::collections::HashMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use super::inert;
use crate::{
    findings::{Finding, NO_FILE},
    forge::Dialect,
    git::Oid,
    state::Review,
};

const MAX_PATH_BYTES: usize = 500;
/// The characters that are percent-encoded in a file's path.
pub(super) const PATH_ESCAPES: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'/');
/// Forges render these files, and show their line numbers only on request.
const RENDERED: [&str; 5] = [".md", ".markdown", ".rst", ".adoc", ".csv"];

/// The URLs for one review. The default has none.
#[derive(Clone, Debug, Default)]
pub struct Links {
    /// The base URL of the files in the reviewed commit.
    head: Option<String>,
    /// The base URL of the files in the merge base.
    base: Option<String>,
    /// The query that makes the forge show a rendered file as source.
    source_query: &'static str,
    /// The old path of each renamed file.
    old_paths: HashMap<String, String>,
    /// The URL of each finding's thread, by the finding's id.
    pub threads: HashMap<String, String>,
}

impl Links {
    /// Creates the links to the code that `review` read.
    pub fn new(pull_url: &str, review: &Review, dialect: Dialect) -> Self {
        // Removing `pull/7`, `merge_requests/7` or `pulls/7` leaves the project's URL.
        let project = pull_url.rsplitn(3, '/').nth(2);
        let route = dialect.files_route;
        let files = |commit: Option<&Oid>| Some(format!("{}/{route}/{}", project?, commit?));
        let diff = &review.revision.diff;
        let renamed = review
            .coverage
            .iter()
            .filter_map(|file| Some((file.path.clone(), file.renamed_from.clone()?)));
        Self {
            head: files(diff.head.as_ref()),
            base: files(diff.merge_bases.first()),
            source_query: dialect.source_query,
            old_paths: renamed.collect(),
            threads: HashMap::new(),
        }
    }

    /// Returns the URL of a place in the reviewed commit.
    pub(super) fn place(&self, path: &str, line: Option<u32>) -> Option<String> {
        self.file_url(self.head.as_ref()?, path, line)
    }

    /// Returns the URL of a finding's code. Removed lines are linked in the merge base.
    pub(super) fn code(&self, finding: &Finding) -> Option<String> {
        if finding.file == NO_FILE || finding.tracking.quote_gone {
            return None;
        }
        if !finding.removed {
            return self.place(&finding.file, finding.line);
        }
        let path = self.old_paths.get(&finding.file).unwrap_or(&finding.file);
        self.file_url(self.base.as_ref()?, path, finding.line)
    }

    pub(super) fn thread(&self, finding: &Finding) -> Option<&str> {
        self.threads.get(&finding.id).map(String::as_str)
    }

    /// Returns the URL of a file, or `None` if its path could lead out of the commit or contains a secret.
    fn file_url(&self, files: &str, path: &str, line: Option<u32>) -> Option<String> {
        let stays_inside = path.split('/').all(|part| !matches!(part, "" | "." | ".."));
        if !stays_inside || path.len() > MAX_PATH_BYTES || inert::plain(path) != path {
            return None;
        }
        let is_rendered = RENDERED.iter().any(|end| path.ends_with(end));
        let anchor = match line {
            Some(line) if is_rendered => format!("?{}#L{line}", self.source_query),
            Some(line) => format!("#L{line}"),
            None => String::new(),
        };
        let path = utf8_percent_encode(path, PATH_ESCAPES);
        Some(format!("{files}/{path}{anchor}"))
    }
}

/// Returns a Markdown link, or `None` unless `url` is an HTTP or HTTPS URL. `text` must be inert.
pub(super) fn link(text: &str, url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let target = url.as_str().replace('(', "%28").replace(')', "%29");
    matches!(url.scheme(), "http" | "https").then(|| format!("[{text}]({target})"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::render::testing::{finding, review};

    fn links(pull_url: &str) -> Links {
        let mut review = review().into_review();
        review.revision.diff.merge_bases = vec!["b".repeat(40).parse().unwrap()];
        review.coverage[1].renamed_from = Some("old.py".into());
        Links::new(pull_url, &review, Dialect::GITHUB)
    }

    #[rstest]
    #[case("https://h/a/b/pull/7", "https://h/a/b")]
    #[case("https://h/git/a/b/-/merge_requests/7", "https://h/git/a/b/-")]
    fn removed_lines_link_to_the_base(#[case] pull_url: &str, #[case] project: &str) {
        let code = |removed| {
            let finding = Finding {
                removed,
                ..finding()
            };
            links(pull_url).code(&finding).unwrap()
        };
        let head = "a".repeat(40);
        let base = "b".repeat(40);
        assert_eq!(code(false), format!("{project}/blob/{head}/src/page.py#L2"));
        assert_eq!(code(true), format!("{project}/blob/{base}/old.py#L2"));
    }

    #[rstest]
    #[case("a b/(c)#?.py", Some("a%20b/%28c%29%23%3F.py#L3"))]
    #[case("README.md", Some("README.md?plain=1#L3"))]
    #[case("%2e%2e\\x", Some("%252e%252e%5Cx#L3"))]
    #[case("../../../other/repo", None)]
    #[case("/etc", None)]
    fn a_path_cannot_link_outside_its_commit(#[case] path: &str, #[case] expected: Option<&str>) {
        let url = links("").file_url("files", path, Some(3));
        assert_eq!(url, expected.map(|end| format!("files/{end}")));
    }
}
