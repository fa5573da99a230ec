//! The manual's links lead somewhere, and its README shows real output.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use crate::support::*;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Lists the files in a folder and its subfolders.
fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| match path.is_dir() {
            true => files_under(&path),
            false => vec![path],
        })
        .collect()
}

fn pages() -> Vec<PathBuf> {
    let mut pages = files_under(&root().join("docs"));
    pages.retain(|path| path.extension().is_some_and(|it| it == "md"));
    pages
}

/// Lists the targets of a page's links and images, without web addresses.
fn links(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    Parser::new_ext(&text, Options::ENABLE_TABLES)
        .filter_map(|event| match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                Some(dest_url.to_string())
            }
            _ => None,
        })
        .filter(|target| !target.contains("://"))
        .collect()
}

/// Lists the anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> BTreeSet<String> {
    let text = fs::read_to_string(page).unwrap();
    let mut anchors = BTreeSet::new();
    let mut heading = String::new();
    for event in Parser::new(&text) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading.push_str(&text),
            Event::End(TagEnd::Heading(_)) => {
                let mut anchor = heading.to_lowercase().replace(' ', "-");
                anchor.retain(|it| it.is_alphanumeric() || "-_".contains(it));
                anchors.insert(anchor);
            }
            _ => {}
        }
    }
    anchors
}

/// Says whether `FILE` or `FILE#ANCHOR` exists, relative to the file `from`.
fn exists(from: &Path, target: &str) -> bool {
    let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
    let file = match file {
        "" => from.to_owned(),
        file => from.with_file_name(file),
    };
    file.exists() && (anchor.is_empty() || anchors(&file).contains(anchor))
}

#[test]
fn every_link_has_a_target() {
    let top = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(|name| root().join(name));
    let mut broken = Vec::new();
    for page in pages().iter().chain(&top) {
        let targets = links(page).into_iter();
        let missing = targets.filter(|target| !exists(page, target));
        broken.extend(missing.map(|target| format!("{}: {target}", page.display())));
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_page_that_the_source_or_an_example_names_exists() {
    static PAGE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"docs/(start|guides|reference|background)/[\w-]+\.md(#[\w-]+)?").unwrap()
    });
    let files = ["src", "examples"].map(|folder| files_under(&root().join(folder)));
    let mut named = BTreeSet::new();
    for file in files.concat() {
        let text = fs::read_to_string(file).unwrap();
        named.extend(PAGE.find_iter(&text).map(|it| it.as_str().to_owned()));
    }
    assert!(!named.is_empty());
    named.retain(|target| !exists(&root().join("README.md"), target));
    assert!(named.is_empty(), "{named:#?}");
}

#[test]
fn the_readme_links_to_every_page() {
    let linked = links(&root().join("README.md"));
    let mut pages = pages();
    pages.retain(|page| !linked.iter().any(|target| root().join(target) == *page));
    assert!(pages.is_empty(), "{pages:#?}");
}

#[test]
fn the_readme_shows_what_its_first_command_prints() {
    let review = Laptop::new()
        .job(&["review", "--patch", "-"])
        .without_model()
        .stdin(include_str!("../../examples/refunds.patch"))
        .succeeds();
    let (_, rest) = include_str!("../../README.md")
        .split_once("```text\n")
        .unwrap();
    let (sample, _) = rest.split_once("```").unwrap();
    expect_in(&review.stdout, sample);
}
