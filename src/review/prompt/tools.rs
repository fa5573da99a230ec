//! The three read-only tools that a model can call: `read_file`, `search` and `find_symbol`.
//!
//! They read only git objects, never the file system, and secrets are masked in their results.

use std::ops::RangeInclusive;

use async_trait::async_trait;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{blocking, clip, untrusted};
use crate::{
    files::Class,
    git::{GitError, Tree},
    model::{ToolSpec, Toolbox},
    redact::{self, mask},
    symbols,
};

const RESULT_BYTES: usize = 12_000;
const READ_LINES: usize = 250;
const MAX_HITS: usize = 50;
const HIT_BYTES: usize = 240;

#[derive(Clone)]
pub struct Tools {
    pub head: Tree,
    pub base: Option<Tree>,
    /// These are named in every call's tool descriptions, whatever its scope, so that providers can cache the start of
    /// the prompt.
    pub other_repos: Vec<(String, Tree)>,
    pub scope: ToolScope,
}

/// The repositories that a call's tools may read.
#[derive(Clone, Copy, PartialEq)]
pub enum ToolScope {
    ThisRepository,
    /// This one, and the others that the operator allows.
    AllRepositories,
}

/// The arguments of all three tools.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    path: Option<String>,
    start_line: Option<usize>,
    end_line: Option<usize>,
    before: Option<bool>,
    text: Option<String>,
    name: Option<String>,
    repository: Option<String>,
}

#[async_trait]
impl Toolbox for Tools {
    fn tools(&self) -> Vec<ToolSpec> {
        let text = |description: &str| json!({ "type": "string", "description": description });
        let number = |description: &str| json!({ "type": "integer", "description": description });
        let read = json!({
            "path": text("From the repository's root."),
            "start_line": number("The first line to show; 1 for the top."),
            "end_line": number("The last line to show."),
            "before": { "type": "boolean", "description": "True for the file as it was before the change." },
        });
        vec![
            self.spec(
                "read_file",
                &format!("Shows up to {READ_LINES} numbered lines of a file, or lists a folder."),
                read,
            ),
            self.spec(
                "search",
                "Lists the lines that hold a text.",
                json!({ "text": text("Exact, not a pattern.") }),
            ),
            self.spec(
                "find_symbol",
                "Lists a symbol's definitions and uses.",
                json!({ "name": text("Unqualified.") }),
            ),
        ]
    }

    async fn call(&self, name: &str, arguments: Value) -> String {
        let tools = self.clone();
        let name = name.to_owned();
        let result = blocking(move || match serde_json::from_value(arguments) {
            Ok(arguments) => tools
                .run(&name, arguments)
                .unwrap_or_else(|error| format!("The tool failed: {error}")),
            Err(error) => format!("The arguments do not fit the tool: {error}"),
        });
        untrusted("tool-result", &clip(&mask(&result.await), RESULT_BYTES))
    }
}

impl Tools {
    pub fn as_toolbox(&self) -> &dyn Toolbox {
        self
    }

    /// Describes a tool. If there are other repositories, it adds a `repository` parameter.
    fn spec(&self, name: &str, description: &str, mut properties: Value) -> ToolSpec {
        if !self.other_repos.is_empty() {
            let names = self.other_repos.iter().map(|(name, _)| name).join(", ");
            let description = format!(
                "Empty for this repository. The contracts reader may name one of: {names}."
            );
            properties["repository"] = json!({ "type": "string", "description": description });
        }
        let required = properties
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys())
            .collect_vec();
        let parameters = json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
        ToolSpec {
            name: name.to_owned(),
            description: description.to_owned(),
            parameters,
        }
    }

    fn run(&self, tool: &str, arguments: Arguments) -> Result<String, GitError> {
        let tree = match arguments.repository.filter(|name| !name.is_empty()) {
            None if arguments.before == Some(true) => match &self.base {
                Some(base) => base,
                None => return Ok("The files before the change are not at hand.".to_owned()),
            },
            None => &self.head,
            Some(name) => match self
                .other_repos
                .iter()
                .find(|(other, _)| self.scope == ToolScope::AllRepositories && *other == name)
            {
                Some((_, tree)) => tree,
                None => return Ok(format!("You cannot read {name}. Leave `repository` empty.")),
            },
        };
        match (tool, arguments.path, arguments.text, arguments.name) {
            ("read_file", Some(path), ..) => {
                let first = arguments.start_line.unwrap_or(1);
                let last = arguments.end_line.filter(|last| *last >= first);
                read_file(tree, &path, first..=last.unwrap_or(usize::MAX))
            }
            ("search", _, Some(text), _) => {
                search(tree, text.trim().lines().next().unwrap_or_default())
            }
            ("find_symbol", _, _, Some(name)) => find_symbol(tree, name.trim()),
            _ => Ok(
                "Call read_file with `path`, search with `text`, or find_symbol with `name`."
                    .to_owned(),
            ),
        }
    }
}

fn read_file(tree: &Tree, path: &str, wanted: RangeInclusive<usize>) -> Result<String, GitError> {
    let Some(path) = tree.follow_links(path)? else {
        return Ok(format!("{path} is not in that commit."));
    };
    let Some(text) = redact::read(tree, &path)? else {
        return Ok(tree.list(&path)?.keys().join("\n"));
    };
    let lines = (1_usize..)
        .zip(text.lines())
        .filter(|(number, _)| wanted.contains(number))
        // A notebook's text is blank where its outputs were.
        .filter(|(_, line)| !line.is_empty() || Class::by_name(&path) != Some(Class::Notebook))
        .take(READ_LINES);
    let shown = lines
        .map(|(number, line)| format!("{number} {line}"))
        .join("\n");
    Ok(format!(
        "{path} has {} lines.\n{shown}",
        text.lines().count()
    ))
}

fn search(tree: &Tree, needle: &str) -> Result<String, GitError> {
    let paths = tree.files_containing(&[needle])?;
    let hits = paths.iter().flat_map(|path| {
        let text = redact::read(tree, path).ok().flatten().unwrap_or_default();
        let lines = (1_usize..)
            .zip(text.lines())
            .filter(|(_, line)| line.contains(needle) && !line.contains('\0'));
        lines
            .map(|(number, line)| format!("{path}:{number}: {}", line.trim()))
            .take(MAX_HITS + 1)
            .collect_vec()
    });
    Ok(format_hits(tree, hits))
}

fn find_symbol(tree: &Tree, name: &str) -> Result<String, GitError> {
    let hits = symbols::find(tree, name)?
        .into_iter()
        .sorted_by_key(|hit| !hit.is_definition);
    Ok(format_hits(
        tree,
        hits.map(|hit| {
            let role = if hit.is_definition {
                " (definition)"
            } else {
                ""
            };
            format!("{}:{}{role}: {}", hit.file, hit.line, mask(hit.text.trim()))
        }),
    ))
}

/// Formats up to `MAX_HITS` search results, one on each line.
fn format_hits(tree: &Tree, hits: impl Iterator<Item = String>) -> String {
    let mut hits = hits
        .take(MAX_HITS + 1)
        .map(|hit| hit[..hit.floor_char_boundary(HIT_BYTES)].to_owned())
        .collect_vec();
    if let Some(extra) = hits.get_mut(MAX_HITS) {
        *extra = "There are more.".to_owned();
    }
    if hits.is_empty() {
        hits.push("Nothing was found.".to_owned());
    }
    tree.search_gap().into_iter().chain(hits).join("\n")
}
