//! Decides from a path whether a file is guidance, and for which tool.

use crate::symbols::folder_of;

const NAMES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "REVIEW.md"];
const CURSOR_RULES: &str = ".cursor/rules";
const COPILOT_RULES: &str = ".github/instructions";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// It applies to a whole folder, and may import other files.
    WithImports,
    /// It applies to a whole folder.
    Plain,
    /// Its front matter says which files it applies to.
    Scoped(Tool),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Cursor,
    Copilot,
}

/// The kind of a guidance file, and the folder to which it is limited. The root is "".
pub fn kind_of(path: &str) -> Option<(Kind, &str)> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let folder_name = folder.rsplit('/').next();
    if NAMES.contains(&name) {
        return Some(match folder_name {
            Some(".claude") => (Kind::WithImports, folder_of(folder)),
            _ => (Kind::WithImports, folder),
        });
    }
    if name == "BUGBOT.md" && folder_name == Some(".cursor") {
        return Some((Kind::Plain, folder_of(folder)));
    }
    if path == ".github/copilot-instructions.md" {
        return Some((Kind::Plain, ""));
    }
    if name.ends_with(".instructions.md") && owner_of(folder, COPILOT_RULES) == Some("") {
        return Some((Kind::Scoped(Tool::Copilot), ""));
    }
    let is_markdown = name.ends_with(".md") && !name.eq_ignore_ascii_case("README.md");
    owner_of(folder, CURSOR_RULES)
        .filter(|_| name.ends_with(".mdc") || is_markdown)
        .map(|owner| (Kind::Scoped(Tool::Cursor), owner))
}

/// Whether a folder at this path would hold Cursor's or Copilot's rules.
pub fn is_rules_folder(path: &str) -> bool {
    owner_of(path, CURSOR_RULES).is_some() || owner_of(path, COPILOT_RULES) == Some("")
}

/// The part of `path` before `rules`, such as `web` for `web/.cursor/rules/ui`. `None` outside such a folder.
fn owner_of<'a>(path: &'a str, rules: &str) -> Option<&'a str> {
    path.match_indices(rules).find_map(|(at, _)| {
        let after = &path[at + rules.len()..];
        let owner = match &path[..at] {
            "" => "",
            before => before.strip_suffix('/')?,
        };
        (after.is_empty() || after.starts_with('/')).then_some(owner)
    })
}
