//! Decides from its front matter which files a rule of Cursor or Copilot applies to.

use itertools::Itertools;

use super::{front_matter::FrontMatter, kind::Tool};
use crate::{config::Globs, text};

const MAX_PATTERNS: usize = 200;

/// Which files of its folder a rule applies to.
pub enum Scope {
    All,
    Matching(Patterns),
    /// The model decides from this description.
    Described(String),
}

pub struct Patterns {
    /// The patterns as written in the file. An exclusion starts with `!`.
    pub written: Vec<String>,
    included: Globs,
    excluded: Globs,
}

/// Returns a rule's scope and its text, or `None` if it is not meant for reviews. An error says why it is invalid.
pub fn parse(tool: Tool, content: &str) -> Result<Option<(Scope, &str)>, String> {
    let (front, body) = text::split_front_matter(content)
        .ok_or("its front matter never ends; close it with a line of `---`")?;
    let front = FrontMatter::parse(front);
    let scope = match tool {
        Tool::Cursor => cursor_scope(&front)?,
        Tool::Copilot => copilot_scope(&front)?,
    };
    Ok(scope.map(|scope| (scope, body)))
}

fn cursor_scope(front: &FrontMatter) -> Result<Option<Scope>, String> {
    let keys = ["alwaysApply", "globs", "description"];
    if !keys.iter().any(|key| front.has(key)) {
        return Err("it has no front matter with `alwaysApply`, `globs` or `description`".into());
    }
    match front.text("alwaysApply").to_lowercase().as_str() {
        "true" | "yes" => return Ok(Some(Scope::All)),
        "false" | "no" | "" => {}
        other => {
            return Err(format!(
                "`alwaysApply` is `{other:.40}`, and must be `true` or `false`"
            ));
        }
    }
    let globs = front.list("globs");
    if !globs.is_empty() {
        return Ok(Some(Scope::Matching(Patterns::new(globs)?)));
    }
    let description = front.text("description");
    Ok((!description.is_empty()).then_some(Scope::Described(description)))
}

fn copilot_scope(front: &FrontMatter) -> Result<Option<Scope>, String> {
    let excluded = front.list("excludeAgent");
    if excluded.iter().any(|agent| agent == "code-review") {
        return Ok(None);
    }
    let globs = front.list("applyTo");
    if globs.is_empty() {
        return Err("it has no front matter with `applyTo`".into());
    }
    Ok(Some(Scope::Matching(Patterns::new(globs)?)))
}

impl Patterns {
    fn new(written: Vec<String>) -> Result<Self, String> {
        if written.len() > MAX_PATTERNS {
            return Err(format!("it has more than {MAX_PATTERNS} patterns"));
        }
        let is_misspelled = |it: &&String| ["|", " *", ": "].iter().any(|sign| it.contains(sign));
        if let Some(pattern) = written.iter().find(is_misspelled) {
            return Err(format!(
                "bad pattern `{pattern:.80}`: separate patterns with commas, and write alternatives as `{{a,b}}`"
            ));
        }
        let included = written.iter().filter(|pattern| !pattern.starts_with('!'));
        let included = from_top(included.map(String::as_str))?;
        if included.is_empty() {
            return Err("all its patterns start with `!`, so it matches no file".into());
        }
        let excluded = from_top(written.iter().filter_map(|it| it.strip_prefix('!')))?;
        Ok(Self {
            written,
            included,
            excluded,
        })
    }

    /// Whether a file in `folder` matches, by its path from that folder or from the top of the repository.
    pub fn is_match(&self, folder: &str, path: &str) -> bool {
        let matches = |globs: &Globs| {
            within(folder, path).is_some_and(|inner| globs.is_match(inner) || globs.is_match(path))
        };
        matches(&self.included) && !matches(&self.excluded)
    }

    /// A pattern such as `*.ts` that would match this file if it were not in a subfolder.
    pub fn missing_only_by_depth(&self, folder: &str, path: &str) -> Option<&str> {
        let name = within(folder, path)?.rsplit_once('/')?.1;
        if !self.included.is_match(name) {
            return None;
        }
        let shallow = self
            .written
            .iter()
            .filter(|pattern| pattern.starts_with('*') && !pattern.contains('/'));
        shallow
            .map(String::as_str)
            .find(|pattern| Globs::new([*pattern]).is_ok_and(|globs| globs.is_match(name)))
    }
}

/// `path` relative to `folder`. `None` if it is outside the folder.
pub fn within<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    match folder {
        "" => Some(path),
        _ => path.strip_prefix(folder)?.strip_prefix('/'),
    }
}

/// Compiles patterns as both tools document them: `*.ts` does not reach into subfolders. A lone `*` is every file.
fn from_top<'a>(patterns: impl Iterator<Item = &'a str>) -> Result<Globs, String> {
    let anchored = patterns.map(|pattern| match pattern {
        "*" => "/**".to_owned(),
        _ if pattern.contains('/') => pattern.to_owned(),
        _ => format!("/{pattern}"),
    });
    // Drop the error's `help:` line, which is about our own settings.
    Globs::new(anchored).map_err(|error| error.to_string().lines().take(1).join(""))
}
