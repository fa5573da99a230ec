//! Finds dependencies whose download source changed in a lockfile or a manifest.

mod address;

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use itertools::Itertools;

use self::address::{expand_shorthands, is_repository, registry, sources};
use super::{
    Class,
    names::{Names, file_name, has_extension, has_word, is_among, is_under},
};

/// Which URLs in a file are sources of dependencies.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Everywhere,
    /// Only those under a key or a section that `SOURCE_SECTIONS` names.
    InSections,
}

const MANIFESTS: [(Scope, &str); 2] = [
    (
        Scope::Everywhere,
        ".gitmodules .npmrc .yarnrc .yarnrc.yml gemfile go.mod gradle-wrapper.properties maven-wrapper.properties \
         pip.conf pipfile podfile",
    ),
    (
        Scope::InSections,
        "build.gradle build.gradle.kts cargo.toml chart.yaml composer.json nuget.config package.json pom.xml \
         pubspec.yaml pyproject.toml renv.lock settings.gradle settings.gradle.kts",
    ),
];
const SOURCE_SECTIONS: &str = "dependenc index overrides packagesources patch registries remoteurl \
    repositories resolutions source";
/// A URL under one of these keys describes a package. Nothing is downloaded from it.
const DESCRIBING_KEYS: &str = "_readme abandoned author authors bugreports bugs deprecated extra funding homepage \
    license maintainers notification-url suggest support";
/// In these lockfiles it is usual for a package to come from its own repository.
const FROM_REPOSITORIES: &str = "composer.lock package.resolved";
const DOWNLOAD_KEYS: &str = "resolved resolution tarball";

static TABLE: LazyLock<Names<Scope>> = LazyLock::new(|| Names::new(&MANIFESTS));

/// A dependency that comes from a new source.
#[derive(Debug, PartialEq)]
pub struct Move {
    /// The line number in the new text.
    pub line: u32,
    /// A host, and for a repository its owner too.
    pub to: String,
}

struct Download {
    line: u32,
    dependency: String,
    /// A host, and on a shared host also the repository's owner.
    source: String,
}

fn scope(path: &str) -> Option<Scope> {
    let is_requirements = has_extension(path, "txt in")
        && (has_word(path, "requirements constraints") || is_under(path, "requirements"));
    if path.ends_with(".cargo/config.toml") {
        return Some(Scope::InSections);
    }
    let is_list = is_requirements || Class::by_name(path) == Some(Class::Lockfile);
    TABLE.get(path).or(is_list.then_some(Scope::Everywhere))
}

/// Whether the file can list the sources of dependencies.
pub fn names_sources(path: &str) -> bool {
    scope(path).is_some()
}

/// Finds dependencies whose source changed, and new ones from a source that is neither in use nor a public registry.
///
/// Both versions of the file are given as numbered lines. Each new source is returned once.
pub fn moves<'a>(
    path: &str,
    old: impl Iterator<Item = (u32, &'a str)>,
    new: impl Iterator<Item = (u32, &'a str)>,
) -> Vec<Move> {
    let Some(scope) = scope(path) else {
        return Vec::new();
    };
    let name = file_name(path);
    let old = downloads(old, name, scope);
    let in_use: HashSet<&str> = old.iter().map(|it| it.source.as_str()).collect();
    let sources_of: HashMap<&str, HashSet<&str>> = old
        .iter()
        .map(|it| (it.dependency.as_str(), it.source.as_str()))
        .into_grouping_map()
        .collect();
    let has_moved = |download: &Download| {
        let source = download.source.as_str();
        match sources_of
            .get(download.dependency.as_str())
            .filter(|_| !download.dependency.is_empty())
        {
            // Moving from a repository back to the public registry is the fix that we suggest, so it is not reported.
            Some(before)
                if registry(source).is_some() && before.iter().all(|it| is_repository(it)) =>
            {
                false
            }
            Some(before) => !before.contains(source),
            None if is_repository(source) && is_among(name, FROM_REPOSITORIES) => false,
            None => !in_use.contains(source) && registry(source).is_none(),
        }
    };
    downloads(new, name, scope)
        .into_iter()
        .filter(has_moved)
        .unique_by(|it| it.source.clone())
        .map(|it| Move {
            line: it.line,
            to: it.source,
        })
        .collect()
}

/// Finds the downloads in a file. It relies on indentation and sections, so it works for JSON, YAML, TOML and similar
/// formats.
fn downloads<'a>(
    lines: impl Iterator<Item = (u32, &'a str)>,
    name: &str,
    scope: Scope,
) -> Vec<Download> {
    const MAX_DEPTH: usize = 32;
    let mut found = Vec::new();
    let mut parents: Vec<(usize, &str)> = Vec::new();
    let mut section = "";
    let mut named: Option<(usize, &str)> = None;
    for (number, line) in lines {
        let text = line.trim();
        let is_comment = ["#", ";", "// ", "<!--"]
            .iter()
            .any(|it| text.starts_with(it));
        if text.is_empty() || is_comment {
            continue;
        }
        let indent = line.len() - line.trim_start().len();
        let (key, value) = key_and_value(text);
        parents.retain(|(depth, _)| *depth < indent);
        named.take_if(|(depth, _)| indent < *depth || text == "[[package]]");
        if indent == 0 && text.starts_with('[') {
            section = text;
        } else if is_among(key, "name identity") && parents.len() != 1 {
            // Only a package's own name counts. A top-level JSON name is the project's, and a deeper one is an
            // author's.
            named = named
                .filter(|(depth, _)| *depth < indent)
                .or(Some((indent, value)));
        }
        let keys = || parents.iter().map(|(_, key)| *key).chain([key]);
        let code = text
            .split(" #")
            .next()
            .and_then(|it| it.split(" //").next())
            .unwrap_or_default();
        let may_have_address = code.contains(['/', '%']) || key == "owner";
        if may_have_address && is_source(keys(), section, scope) {
            let dependency = match (scope, named, parents.last()) {
                (Scope::InSections, ..) | (_, None, None) => key,
                (_, Some((_, name)), _) | (_, None, Some(&(_, name))) => name,
            };
            let code = expand_shorthands(name, code);
            found.extend(sources(&code).map(|source| Download {
                line: number,
                dependency: without_version(dependency).to_owned(),
                source,
            }));
        }
        if parents.len() < MAX_DEPTH {
            parents.push((indent, key));
        }
    }
    found
}

/// Whether a URL under these keys is a source. The innermost key is last.
fn is_source<'a>(keys: impl Iterator<Item = &'a str>, section: &'a str, scope: Scope) -> bool {
    let keys = keys.collect_vec();
    let own = keys.last().copied().unwrap_or_default();
    if scope == Scope::InSections {
        return keys.iter().chain([&section]).any(|key| {
            let key = key.to_ascii_lowercase();
            SOURCE_SECTIONS.split(' ').any(|part| key.contains(part))
        }) && !section.contains("urls")
            && !keys
                .iter()
                .any(|key| is_among(key, "scripts sources support"));
    }
    is_among(own, DOWNLOAD_KEYS)
        || own != "description"
            && section != "[package.extras]"
            && !keys.iter().any(|key| is_among(key, DESCRIBING_KEYS))
}

fn key_and_value(text: &str) -> (&str, &str) {
    let text = text.trim_start_matches(['-', ' ', '<']);
    let (key, value) = match text.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"'),
        None => text.split_once([':', '=', ' ', '>']),
    }
    .unwrap_or((text, ""));
    (key, value.trim_matches([':', '=', ' ', '"', ',']))
}

/// Removes the version from a name such as `left-pad@^1.0` or `@types/node@20`.
fn without_version(name: &str) -> &str {
    let version = name
        .match_indices('@')
        .find(|(at, _)| *at > 0 && !name[..*at].ends_with('/'));
    version.map_or(name, |(at, _)| &name[..at])
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn moved(path: &str, old: &str, new: &str) -> Vec<String> {
        let found = moves(path, (1..).zip(old.lines()), (1..).zip(new.lines()));
        found.into_iter().map(|it| it.to).collect()
    }

    const NPM: &str = "{\n  \"name\": \"shop\",\n  \"packages\": {\n    \"node_modules/tool\": {\n      \
        \"resolved\": \"https://other.test/tool.tgz\"\n    },\n    \"node_modules/pad\": {\n      \
        \"resolved\": \"https://registry.npmjs.org/pad/-/pad-1.0.tgz\"\n    }\n  }\n}";
    const YARN: &str = "tool@1:\n  resolved \"https://other.test/t.tgz\"\n\n\"@a/pad@^1.0\":\n  \
        resolved \"https://registry.yarnpkg.com/@a/pad/-/pad-1.0.tgz\"";
    const CARGO: &str = "[[package]]\nname = \"pad\"\nversion = \"1.0\"\n\
        source = \"registry+https://github.com/rust-lang/crates.io-index\"";
    const RENV: &str = "\"Repositories\": [\n  \"URL\": \"https://cran.test\"\n],\n\
        \"Packages\": {\n  \"pad\": {\n    \"URL\": \"https://home.test\"";
    const COMPOSER: &str = "{\n  \"packages\": [\n    {\n      \"name\": \"acme/pad\",\n      \"dist\": {\n        \
        \"url\": \"https://api.github.com/repos/acme/pad/zipball/1.0\"\n      },\n      \"funding\": [\n        {\n          \
        \"url\": \"https://fund.test/acme\"\n        }\n      ]\n    }\n  ]\n}";

    #[rstest]
    #[case(
        "package-lock.json",
        NPM,
        "registry.npmjs.org",
        "evil.test",
        "evil.test"
    )]
    #[case(
        "package-lock.json",
        NPM,
        "registry.npmjs.org",
        "other.test",
        "other.test"
    )]
    #[case(
        "package-lock.json",
        NPM,
        "other.test",
        "registry.npmjs.org",
        "registry.npmjs.org"
    )]
    #[case(
        "package-lock.json",
        NPM,
        "npmjs.org",
        "npmjs.org@evil.test",
        "evil.test"
    )]
    #[case(
        "yarn.lock",
        YARN,
        "1.0\":\n  resolved \"https://registry.yarnpkg.com",
        "2\":\n  resolved \"https://other.test",
        "other.test"
    )]
    #[case(
        "Cargo.lock",
        CARGO,
        "rust-lang/crates.io-index",
        "a/pad#1",
        "github.com/a"
    )]
    #[case(
        "composer.lock",
        COMPOSER,
        "repos/acme",
        "repos/fork",
        "github.com/fork"
    )]
    #[case(
        "Gemfile.lock",
        "GEM\n  remote: https://rubygems.org/",
        "rubygems.org",
        "gems.test",
        "gems.test"
    )]
    #[case(
        "gradle-wrapper.properties",
        "distributionUrl=https\\://services.gradle.org/a.zip",
        "services.gradle.org",
        "a.test",
        "a.test"
    )]
    #[case(
        "requirements.txt",
        "flask==3\n",
        "flask",
        "--extra-index-url https://a.test/simple\nflask",
        "a.test"
    )]
    #[case(
        "package.json",
        "{\n \"dependencies\": {\n  \"pad\": \"^1\"",
        "^1",
        "github:a/pad",
        "github.com/a"
    )]
    #[case(
        "poetry.lock",
        "[[package]]\nname = \"pad\"\nEND",
        "END",
        "[package.source]\nurl = \"https://a.test\"",
        "a.test"
    )]
    #[case(
        "go.mod",
        "require a.test/pad v1\n",
        "v1",
        "v1\nreplace a.test/pad => b.test/pad v1",
        "b.test"
    )]
    #[case(
        ".gitmodules",
        "[submodule \"a\"]\n\turl = git@a.test:a/b.git",
        "a.test",
        "b.test",
        "b.test"
    )]
    #[case(
        "Gemfile",
        "gem 'a', github: 'a/a'\ngem 'pad'",
        "'pad'",
        "'pad', github: 'fork/pad'",
        "github.com/fork"
    )]
    #[case(
        "package.json",
        "{\n \"dependencies\": {\n  \"pad\": \"^1\"",
        "^1",
        "fork/pad#main",
        "github.com/fork"
    )]
    #[case(
        "flake.lock",
        "\"locked\": {\n  \"owner\": \"NixOS\"",
        "NixOS",
        "fork",
        "github.com/fork"
    )]
    #[case(
        ".terraform.lock.hcl",
        "provider \"registry.terraform.io/a/b\" {",
        "registry.terraform.io",
        "a.test",
        "a.test"
    )]
    #[case(
        "requirements/base.txt",
        "pad==1",
        "==1",
        " @ https://a.test/pad.zip",
        "a.test"
    )]
    #[case(
        "yarn.lock",
        "\"pad@npm:^1\":\n  resolution: \"pad@npm:1.0\"",
        "1.0",
        "1.0::__archiveUrl=https%3A%2F%2Fa.test%2Fpad.tgz",
        "a.test"
    )]
    #[case("renv.lock", RENV, "cran.test", "a.test", "a.test")]
    fn a_new_source_is_a_move(
        #[case] path: &str,
        #[case] old: &str,
        #[case] from: &str,
        #[case] to: &str,
        #[case] expected: &str,
    ) {
        assert_eq!(moved(path, old, &old.replace(from, to)), [expected]);
    }

    #[rstest]
    #[case("package-lock.json", NPM, "1.0", "1.1")]
    #[case("package-lock.json", NPM, "pad", "other")]
    #[case("yarn.lock", YARN, "registry.yarnpkg.com", "registry.npmjs.org")]
    #[case("Cargo.lock", CARGO, "1.0", "1.1")]
    #[case("composer.lock", COMPOSER, "fund.test", "donate.test")]
    #[case("composer.lock", COMPOSER, "acme/pad", "other/pad")]
    #[case(
        "package.json",
        "{\n \"homepage\": \"https://a.test\"",
        "a.test",
        "b.test"
    )]
    #[case(
        "pyproject.toml",
        "[project.urls]\nSource = \"https://a.test\"",
        "a.test",
        "b.test"
    )]
    #[case(
        "go.mod",
        "require a.test/pad v1\n",
        "v1",
        "v1\nreplace a.test/pad => a.test/pad v2"
    )]
    #[case("Gemfile", "gem 'pad'", "'pad'", "'pad' # see https://a.test/1")]
    #[case(
        "Cargo.lock",
        "name = \"pad\"\nsource = \"git+https://github.com/a/pad\"",
        "a/pad",
        "rust-lang/crates.io-index"
    )]
    #[case("renv.lock", RENV, "home.test", "a.test")]
    #[case("yarn.lock", "\"@tools/git@^1.0\":", "1.0", "2.0")]
    #[case("yarn.lock", "\"@tools/git@npm:1.0\":", "tools", "other")]
    fn an_ordinary_version_bump_is_not_a_move(
        #[case] path: &str,
        #[case] old: &str,
        #[case] from: &str,
        #[case] to: &str,
    ) {
        assert_eq!(moved(path, old, &old.replace(from, to)), [""; 0]);
    }
}
