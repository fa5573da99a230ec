//! Reads which paths the `.gitattributes` files mark as generated or vendored.

use std::collections::HashMap;

use globset::{GlobBuilder, GlobMatcher};

use crate::git::Tree;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Mark {
    Generated,
    Vendored,
}

/// The `.gitattributes` files of a tree. Each is read on first use.
pub struct Attributes<'a> {
    tree: Option<&'a Tree>,
    folders: HashMap<String, Vec<Rule>>,
}

struct Rule {
    paths: GlobMatcher,
    mark: Mark,
    set: bool,
}

impl<'a> Attributes<'a> {
    pub fn of(tree: Option<&'a Tree>) -> Self {
        Self {
            tree,
            folders: HashMap::new(),
        }
    }

    /// Returns whether `mark` is set or unset for `path`, or `None` if no rule matches. As in git, the deepest
    /// `.gitattributes` file takes precedence, and within a file the last line does.
    pub fn lookup(&mut self, path: &str, mark: Mark) -> Option<bool> {
        let tree = self.tree?;
        let starts = path
            .rmatch_indices('/')
            .map(|(slash, _)| slash + 1)
            .chain([0]);
        starts
            .map(|start| path.split_at(start))
            .find_map(|(folder, rest)| {
                let rules = self.folders.entry(folder.to_owned()).or_insert_with(|| {
                    let text = tree
                        .text(&format!("{folder}.gitattributes"))
                        .ok()
                        .flatten()
                        .unwrap_or_default();
                    text.lines().flat_map(parse_line).collect()
                });
                rules
                    .iter()
                    .rev()
                    .find(|rule| rule.mark == mark && rule.paths.is_match(rest))
                    .map(|rule| rule.set)
            })
    }
}

fn parse_line(line: &str) -> Vec<Rule> {
    let mut words = line.split_whitespace();
    let Some(pattern) = words.next().filter(|pattern| !pattern.starts_with('#')) else {
        return Vec::new();
    };
    let glob = if pattern.contains('/') {
        pattern.trim_start_matches('/').to_owned()
    } else {
        format!("**/{pattern}")
    };
    let rule = |word: &str| {
        let (name, value) = word.split_once('=').unwrap_or((word, "true"));
        let mark = match name.trim_start_matches(['-', '!']) {
            "linguist-generated" | "gitlab-generated" => Mark::Generated,
            "linguist-vendored" => Mark::Vendored,
            _ => return None,
        };
        let paths = GlobBuilder::new(&glob)
            .literal_separator(true)
            .build()
            .ok()?
            .compile_matcher();
        Some(Rule {
            paths,
            mark,
            set: value != "false" && !name.starts_with(['-', '!']),
        })
    };
    words.filter_map(rule).collect()
}
