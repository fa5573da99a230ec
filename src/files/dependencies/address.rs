//! Finds the URLs in a line of a lockfile or a manifest, and the source that each belongs to.

use std::sync::LazyLock;

use regex::Regex;

use crate::{files::names::is_among, text::pattern};

/// Anyone can publish on these hosts, so a source on them includes the repository's owner.
const SHARED_HOSTS: &str = "github.com gitlab.com bitbucket.org codeberg.org";

/// The public registries. The hosts in one row are one source.
const REGISTRIES: [&str; 15] = [
    "registry.npmjs.org registry.npmjs.com registry.yarnpkg.com",
    "pypi.org files.pythonhosted.org pypi.python.org",
    "crates.io index.crates.io static.crates.io",
    "rubygems.org",
    "repo.maven.apache.org repo1.maven.org",
    "services.gradle.org",
    "api.nuget.org",
    "repo.packagist.org packagist.org",
    "pub.dev pub.dartlang.org",
    "conda.anaconda.org",
    "cdn.cocoapods.org",
    "jsr.io npm.jsr.io",
    "deno.land",
    "registry.terraform.io registry.opentofu.org",
    "bcr.bazel.build",
];

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"://(?:[^/ \t"'?#]*@)?(?<host>[^/ \t"'?#:<,)]+)(?::[0-9]+)?[/:]?(?<path>[A-Za-z0-9_./-]*)"#,
    )
});
/// Short forms of a URL. Each row has the file that uses it (empty for any), its pattern, and its expansion.
static SHORTHANDS: LazyLock<[(&str, Regex, &str); 7]> = LazyLock::new(|| {
    [
        // `@tools/git@1.0` is a package with its version.
        (
            "",
            r"(^|[^/])git@([A-Za-z0-9_.-]+):([A-Za-z0-9_.~-]*/)",
            "$1://$2/$3",
        ),
        (
            "",
            r#"\b(github|gitlab)(?::|: ["']|" => ")([A-Za-z0-9_-]+/)"#,
            "://$1.com/$2",
        ),
        (
            "package.json",
            r#": "([A-Za-z0-9_-]+/[A-Za-z0-9_.-]+["\#])"#,
            "://github.com/$1",
        ),
        ("yarn.lock", "%3A%2F%2F([^%]+)", "://$1/"),
        ("flake.lock", r#""owner": ""#, "://github.com/"),
        (".terraform.lock.hcl", r#"^provider ""#, "://"),
        ("go.mod", r"=> ([a-z0-9-]+\.)", "://$1"),
    ]
    .map(|(name, source, address)| (name, pattern(source), address))
});

/// Removes backslashes and expands each shorthand to a URL. `name` is the file's name.
pub fn expand_shorthands(name: &str, code: &str) -> String {
    // In `go.mod`, a module that is replaced by itself only gets another version.
    let is_pinned = code.split_once(" => ").is_some_and(|(old, new)| {
        old.split(' ')
            .any(|word| word.contains('/') && new.split(' ').next() == Some(word))
    });
    let shorthands = SHORTHANDS
        .iter()
        .filter(|(file, ..)| !is_pinned && (file.is_empty() || *file == name));
    shorthands.fold(code.replace('\\', ""), |code, (_, short, address)| {
        short.replace_all(&code, *address).into_owned()
    })
}

/// The source of each URL in the code: its host, and on a shared host also the owner.
pub fn sources(code: &str) -> impl Iterator<Item = String> {
    ADDRESS.captures_iter(code).map(|found| {
        let host = found["host"].to_ascii_lowercase();
        let path = found["path"].to_ascii_lowercase();
        let owner = path
            .trim_start_matches("repos/")
            .split('/')
            .next()
            .unwrap_or_default();
        match host.as_str() {
            "github.com" if path.trim_end_matches(".git") == "rust-lang/crates.io-index" => {
                "crates.io".to_owned()
            }
            "api.github.com" | "codeload.github.com" => format!("github.com/{owner}"),
            host if is_among(host, SHARED_HOSTS) => format!("{host}/{owner}"),
            host => registry(host).unwrap_or(host).to_owned(),
        }
    })
}

/// The main host of the public registry that this host belongs to.
pub fn registry(host: &str) -> Option<&'static str> {
    let hosts = REGISTRIES.iter().find(|hosts| is_among(host, hosts))?;
    hosts.split(' ').next()
}

/// Whether the source is an owner on a shared host, such as `github.com/acme`.
pub fn is_repository(source: &str) -> bool {
    source.contains('/')
}
