//! Imports go one way, as the table in `docs/architecture.md` says.

use std::{collections::HashMap, fs, path::Path};

use itertools::Itertools;
use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Each source file's top module, path and code, without its tests.
fn sources() -> Vec<(String, String, String)> {
    let src = Path::new(ROOT).join("src");
    let (mut unvisited, mut sources) = (vec![src.clone()], Vec::new());
    while let Some(path) = unvisited.pop() {
        let name = path
            .strip_prefix(&src)
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned();
        if path.is_dir() {
            unvisited.extend(
                fs::read_dir(path)
                    .unwrap()
                    .map(|entry| entry.unwrap().path()),
            );
        } else if name.ends_with(".rs")
            && name != "main.rs"
            && !name.contains("tests/")
            && !name.ends_with("testing.rs")
        {
            let code = fs::read_to_string(path).unwrap();
            let code = code
                .split("#[cfg(test)]\nmod tests {")
                .next()
                .unwrap()
                .to_owned();
            sources.push((
                name.split(['/', '.']).next().unwrap().to_owned(),
                name,
                code,
            ));
        }
    }
    sources
}

#[test]
fn a_folder_imports_only_from_rows_below_its_own() {
    let manual = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let rows = manual
        .lines()
        .skip_while(|line| !line.starts_with("| In `src/`"))
        .skip(2)
        .take_while(|line| !line.is_empty());
    let row_of: HashMap<&str, usize> = (rows.enumerate())
        .flat_map(|(row, line)| {
            line.split('|')
                .nth(1)
                .unwrap()
                .split('`')
                .skip(1)
                .step_by(2)
                .map(move |name| (name, row))
        })
        .collect();
    let (paths, nested) = (
        Regex::new(r"crate::(\w+|\{[^;]*\};)").unwrap(),
        Regex::new(r"::(\{[^{}]*\}|\w+)").unwrap(),
    );

    for (module, file, code) in sources() {
        let own_row = row_of
            .get(module.as_str())
            .unwrap_or_else(|| panic!("`{module}` is not in the table"));
        for path in paths.captures_iter(&code) {
            let mut heads = path[1].to_owned();
            while nested.is_match(&heads) {
                heads = nested.replace_all(&heads, "").into_owned();
            }
            for imported in heads
                .split(|letter: char| !letter.is_alphanumeric())
                .filter(|name| !name.is_empty())
            {
                assert!(
                    imported == module || row_of[imported] > *own_row,
                    "{file} imports `{imported}`"
                );
            }
        }
    }
}

#[test]
fn only_the_commands_read_the_environment() {
    let reads = Regex::new(r"\benv::(vars?|args)(_os)?\(").unwrap();
    let readers = sources().into_iter().filter(|(module, file, code)| {
        module != "cli" && !file.ends_with("tests.rs") && reads.is_match(code)
    });
    assert_eq!(
        readers.map(|(_, file, _)| file).collect_vec(),
        Vec::<String>::new()
    );
}
