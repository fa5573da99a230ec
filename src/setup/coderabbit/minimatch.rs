//! Translates a pattern from minimatch, CodeRabbit's glob library, into our glob syntax.
//!
//! In minimatch a pattern always matches the whole path from the top, and a folder's name does not match its files.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use crate::{
    config::{Globs, MAX_PATTERN_BYTES},
    text::pattern,
};

const MAX_ALTERNATIVES: usize = 100;

#[derive(Debug, PartialEq)]
pub struct Translation {
    pub patterns: Vec<String>,
    pub fit: Fit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fit {
    /// The same files match, apart from letter case.
    Exact,
    /// The translation matches more files. For example, `dist/` matches nothing in minimatch, and the folder's files here.
    Wider,
}

/// Translates a pattern, or returns `None` if our syntax cannot express it. `files` is used to distinguish file names from
/// folder names.
pub fn translate(original: &str, files: &[String]) -> Option<Translation> {
    static UNSUPPORTED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[!#]|[?*+@!]\(|\[[!^]|\[:|\\(?:[^\[\]()]|$)"));
    if original.len() > MAX_PATTERN_BYTES {
        return None;
    }
    let braced = extglobs_as_braces(original);
    if UNSUPPORTED.is_match(&braced) {
        return None;
    }
    let tight = braced.split(',').map(str::trim).join(",");
    let alternatives = expand_braces(&tight)?;
    let is_exact = tight == braced && alternatives.iter().all(|glob| is_exact(glob, files));
    let patterns = alternatives
        .iter()
        .flat_map(|glob| split_list(glob))
        .map(|glob| normalise(&glob))
        .collect::<Option<Vec<_>>>()?;
    Globs::new(&patterns).ok()?;
    Some(Translation {
        patterns: patterns.into_iter().unique().collect(),
        fit: if is_exact { Fit::Exact } else { Fit::Wider },
    })
}

/// Rewrites `@(a|b)` as `{a,b}`, and `?(a|b)` as `{,a,b}`.
fn extglobs_as_braces(glob: &str) -> String {
    static EXTGLOB: LazyLock<Regex> = LazyLock::new(|| pattern(r"([@?])\(([\w.|-]+)\)"));
    // An empty choice could join two stars into `**`, which matches across folders.
    if glob.contains(")*") {
        return glob.to_owned();
    }
    let rewrite = |found: &Captures| match (&found[1], found[2].replace('|', ",")) {
        ("?", choices) => format!("{{,{choices}}}"),
        (_, choices) if choices.contains(',') => format!("{{{choices}}}"),
        (_, only) => only,
    };
    EXTGLOB.replace_all(glob, rewrite).into_owned()
}

/// A final list of extensions, as in `*.{ts,tsx}`. It means the same in our patterns, so it is not expanded.
static EXTENSIONS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\*[\w.-]*\.\{\w[\w.]*(?:,\w[\w.]*)+\}$"));

/// Expands braces into alternatives. `None` if there are too many, and for braces that hold no list, such as `{1..3}`.
fn expand_braces(glob: &str) -> Option<Vec<String>> {
    static INNERMOST: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{([^{}]*,[^{}]*)\}"));
    let mut pending = vec![glob.to_owned()];
    let mut expanded = Vec::new();
    while let Some(glob) = pending.pop() {
        let start = without_extensions(&glob);
        match INNERMOST.captures(start) {
            Some(found) => {
                let choices = found[1].rsplit(',');
                pending.extend(choices.map(|choice| glob.replacen(&found[0], choice, 1)));
            }
            None if start.contains(['{', '}']) => return None,
            None => expanded.push(glob),
        }
        if pending.len() + expanded.len() > MAX_ALTERNATIVES {
            return None;
        }
    }
    Some(expanded)
}

fn without_extensions(glob: &str) -> &str {
    &glob[..EXTENSIONS
        .find(glob)
        .map_or(glob.len(), |found| found.start())]
}

/// Splits `*.js,*.ts`, which people write for two patterns.
fn split_list(glob: &str) -> Vec<String> {
    let start = without_extensions(glob);
    match start.rsplit_once(',') {
        Some((others, _)) => {
            let last = &glob[others.len() + 1..];
            others.split(',').chain([last]).map(String::from).collect()
        }
        None => vec![glob.to_owned()],
    }
}

/// Anchors a pattern at the top, and writes `*` for each `**` that is only part of a name.
fn normalise(glob: &str) -> Option<String> {
    static STARS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\*{2,}"));
    let names = glob.split('/').map(|name| match name {
        "**" => name.into(),
        _ => STARS.replace_all(name, "*"),
    });
    match names.collect_vec().as_slice() {
        [name] if name.is_empty() => None,
        [name] if name != "**" => Some(format!("/{name}")),
        names => Some(names.join("/")),
    }
}

fn is_exact(glob: &str, files: &[String]) -> bool {
    let matched_nothing = glob.split('/').any(|name| matches!(name, "" | "."));
    !matched_nothing
        && split_list(glob).len() == 1
        && !has_name_in_brackets(glob, files)
        && !may_name_a_folder(glob, files)
}

/// Whether brackets are part of a name, as in `app/[id]`. Ours match that name, and minimatch matches one character.
fn has_name_in_brackets(glob: &str, files: &[String]) -> bool {
    static WHOLE_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|/)\[[^/]*\](?:$|[/.])"));
    static BRACKETS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[[^\]\\]+\]"));
    WHOLE_NAME.is_match(glob)
        || BRACKETS
            .find_iter(glob)
            .any(|found| files.iter().any(|file| file.contains(found.as_str())))
}

/// Whether the last name has no wildcard, and is not known to be that of a file.
fn may_name_a_folder(glob: &str, files: &[String]) -> bool {
    let name = glob.rsplit('/').next().unwrap_or(glob);
    if name.contains(['*', '?']) {
        return false;
    }
    let matches_a_file = |pattern: String| {
        let globs = Globs::new(normalise(&pattern));
        globs.is_ok_and(|globs| files.iter().any(|file| globs.is_match(file)))
    };
    let has_extension = name.trim_start_matches('.').contains('.');
    matches_a_file(format!("{glob}/")) || !has_extension && !matches_a_file(glob.to_owned())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{Fit::*, *};

    #[rstest]
    #[case("dist/**", "dist/**", Exact)]
    #[case("**", "**", Exact)]
    #[case("*.js", "/*.js", Exact)]
    #[case("**.js", "/*.js", Exact)]
    #[case("src/**/**.*", "src/**/*.*", Exact)]
    #[case("go.sum", "/go.sum", Exact)]
    #[case("**/Makefile", "**/Makefile", Exact)]
    #[case("**/*.{ts,tsx}", "**/*.{ts,tsx}", Exact)]
    #[case("{src/**,*.md}", "src/** /*.md", Exact)]
    #[case("{a,b{c,d}}/*.{x,y}", "a/*.{x,y} bc/*.{x,y} bd/*.{x,y}", Exact)]
    #[case("test{,s}/**", "test/** tests/**", Exact)]
    #[case("**/*.@(js|ts)", "**/*.{js,ts}", Exact)]
    #[case("**/*.ts?(x)", "**/*.ts **/*.tsx", Exact)]
    #[case("**/*.[jt]s", "**/*.[jt]s", Exact)]
    #[case("app/(shop)/**", "app/(shop)/**", Exact)]
    #[case(r"app/\[id\]/**", r"app/\[id\]/**", Exact)]
    #[case("app/[id]/**", "app/[id]/**", Wider)]
    #[case("post-[id].*", "/post-[id].*", Wider)]
    #[case("dist/", "dist/", Wider)]
    #[case("dist", "/dist", Wider)]
    #[case("**/conf.d", "**/conf.d", Wider)]
    #[case("./dist/**", "./dist/**", Wider)]
    #[case("/dist/**", "/dist/**", Wider)]
    #[case("**/*.{ts, tsx}", "**/*.{ts,tsx}", Wider)]
    #[case("**/*.js, **/*.{ts,tsx}", "**/*.js **/*.{ts,tsx}", Wider)]
    fn a_pattern_is_translated(#[case] original: &str, #[case] ours: &str, #[case] fit: Fit) {
        let files = ["lib/Makefile", "etc/conf.d/a", "post-[id].vue"].map(String::from);
        let patterns = ours.split(' ').map(String::from).collect();
        assert_eq!(
            translate(original, &files),
            Some(Translation { patterns, fit })
        );
    }

    #[test]
    fn an_unsupported_pattern_is_refused() {
        let explosive = "{a,b}".repeat(90);
        for original in [
            "",
            "!a/**",
            "#a",
            "src/!(gen)/**",
            "+(a|b).js",
            "*?(a)*",
            "v{1..3}/**",
            "{a}/**",
            "{a,b",
            "[[:digit:]]*",
            "a[!b]*",
            r"src\gen\*",
            "../a/**",
            "a\u{1b}/**",
            &explosive,
        ] {
            assert_eq!(translate(original, &[]), None, "{original}");
        }
    }
}
