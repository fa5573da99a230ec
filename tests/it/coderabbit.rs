//! `init` in a repository that has CodeRabbit's settings.

use std::{fs, os::unix::fs::symlink};

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::*;

const THEIRS: &str = ".coderabbit.yaml";
const OURS: &str = ".fs-review.yaml";
const EXAMPLE: &str = include_str!("../../examples/fs-review.yaml");
const TYPICAL: &str = r#"language: no
early_access: true
chat:
  auto_reply: true
reviews:
  profile: chill
  high_level_summary: false
  auto_review:
    drafts: true
    ignore_usernames: ["renovate[bot]", release]
  path_filters: ["!dist/**", "!*.md", "!build/", "!src/!(app)/**", "src/**"]
  path_instructions:
    - path: "**/*.{ts,tsx}"
      instructions: &strict |
        - Avoid `any`.
        - Größen: in Bytes.
    - path: docs/
      instructions: *strict
"#;

fn init(laptop: &Laptop) -> String {
    laptop.job(&["init"]).succeeds().stdout
}

fn written(laptop: &Laptop) -> String {
    fs::read_to_string(laptop.path().join(OURS)).unwrap()
}

fn settings(laptop: &Laptop) -> Value {
    serde_saphyr::from_str(&written(laptop)).unwrap()
}

/// Merges the settings, and reviews a change under them.
fn expect_to_load(laptop: &Laptop) {
    laptop.commits(&[]).git(&["branch", "--force", "main"]);
    laptop.commits(&[("src/size.py", "SIZE = 10\n")]);
    expect_not_in(&laptop.job(&["review"]).succeeds().said(), "warning");
}

#[test]
fn it_writes_the_settings_and_names_what_it_left_out() {
    let laptop = Laptop::with(&[(THEIRS, TYPICAL)]);
    let said = init(&laptop);
    let report = said.split("\nNext:").next().unwrap();
    insta::assert_snapshot!(format!("{report}\n---\n{}", written(&laptop)));
    expect_to_load(&laptop);
    expect_in(&init(&laptop), "has all that can be carried over");
}

#[test]
fn instructions_are_imported_unchanged() {
    let long = "A sentence,  with: two spaces # and more. ".repeat(450) + "End";
    let word = "x".repeat(20_000);
    let texts = [
        "Say \"no\", don't: # really",
        "one\n\n  indented: yes\n# no comment\n---\n...\nlast",
        "trailing  \n\ttab\n \nend",
        "金額は整数。🙂 \u{a0}\u{2028}\u{85}\u{feff}.",
        "bell\u{7} escape\u{1b}[0m\r\nreturn",
        "name: \"\"\nignore: []\n",
        "null",
        "true",
        "12",
        "*a &b !c \\n",
        &long,
        &word,
    ];
    let items = texts.map(|text| json!({ "path": "src/**", "instructions": text }));
    let file = json!({ "reviews": { "path_instructions": items } }).to_string();
    let laptop = Laptop::with(&[(
        THEIRS,
        &file.replace('\u{85}', "\\N").replace('\u{feff}', "\\uFEFF"),
    )]);
    init(&laptop);
    assert_eq!(
        each(&settings(&laptop)["rules"], "rule"),
        texts.map(str::trim)
    );
    expect_to_load(&laptop);
}

#[rstest]
#[case(r#"["src/**", "**/*.svg"]"#, json!(["src/**", "**/*.svg"]), "reviewed in full")]
#[case(r#"["**/*.svg"]"#, Value::Null, "default exclusions")]
#[case(r#"["**", "src/**"]"#, Value::Null, "default exclusions")]
#[case(r#"["src/**", "lib/+(a|b)/**"]"#, Value::Null, "would miss files")]
#[case(r#"["SRC/**"]"#, Value::Null, "would miss files")]
#[case(r#"["!**/*"]"#, Value::Null, "exclude every file")]
#[case(r#"["!src"]"#, Value::Null, "could exclude more")]
#[case("\n    - !dist/**", Value::Null, "without quotes")]
#[case(r#""!dist/**""#, Value::Null, "wrong type")]
fn imported_filters_skip_no_extra_files(
    #[case] filters: &str,
    #[case] paths: Value,
    #[case] words: &str,
) {
    let laptop = Laptop::with(&[(THEIRS, &format!("reviews:\n  path_filters: {filters}\n"))]);
    expect_in(&init(&laptop), words);
    assert_eq!(settings(&laptop)["paths"], paths);
    assert_eq!(settings(&laptop)["ignore"], json!([]));
}

#[test]
fn existing_settings_are_kept_and_what_they_lack_is_printed() {
    let old = "ignore: [dist/**]\nsummary: false\n";
    let laptop = Laptop::with(&[(THEIRS, TYPICAL), (OURS, old)]);
    let said = init(&laptop);
    assert_eq!(written(&laptop), old);
    let (_, rest) = said.split_once("merge the two:").unwrap();
    let (yaml, _) = rest.split_once("Not carried over").unwrap();
    let addition: Value = serde_saphyr::from_str(yaml).unwrap();
    assert_eq!(addition["ignore"], json!(["/*.md"]));
    assert_eq!(addition["summary"], Value::Null);
    assert_eq!(
        addition["rules"][1]["rule"],
        "- Avoid `any`.\n- Größen: in Bytes."
    );
}

#[test]
fn the_files_encoding_and_line_endings_do_not_matter() {
    let result = |bytes: &[u8]| {
        let laptop = Laptop::new();
        fs::write(laptop.path().join(".coderabbit.yml"), bytes).unwrap();
        (init(&laptop), written(&laptop))
    };
    let plain = result(TYPICAL.as_bytes());
    expect_in(&plain.1, "Größen");
    let windows = format!("\u{feff}{}", TYPICAL.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(result(windows.as_bytes()), plain);
    assert_eq!(result(&utf16), plain);
}

#[rstest]
#[case("", "has nothing that can be carried over")]
#[case("# later\nreviews:\n", "has nothing that can be carried over")]
#[case("reviews: [a]\n", "Other keys: `reviews`")]
#[case("- a\n", "no `key: value` settings")]
#[case("reviews:\n  path_filters: [*.js]\n", ".coderabbit.yaml:2: ")]
#[case(&"#".repeat(300_000), "larger than 256 KiB")]
#[case(
    &format!("reviews:\n  path_instructions: [&a {{path: a/**, instructions: {}}}, *a, *a]", "x".repeat(100_000)),
    "the result would not load"
)]
fn an_empty_or_broken_file_leaves_the_usual_settings(#[case] file: &str, #[case] words: &str) {
    let laptop = Laptop::with(&[(THEIRS, file)]);
    expect_in(&init(&laptop), words);
    assert_eq!(written(&laptop), EXAMPLE);
}

#[test]
fn a_link_is_followed_only_inside_the_repository() {
    let inside = Laptop::with(&[("config/rabbit.yaml", TYPICAL)]);
    symlink("config/rabbit.yaml", inside.path().join(THEIRS)).unwrap();
    expect_in(&init(&inside), "Carried over from");

    let other = Laptop::new();
    symlink(inside.path().join(THEIRS), other.path().join(THEIRS)).unwrap();
    expect_in(&init(&other), "leads to no file in the repository");
    assert_eq!(written(&other), EXAMPLE);
}
