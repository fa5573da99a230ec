//! Converts a Jupyter notebook to code: its cells without their outputs, at their line numbers in the notebook's file.

use bstr::ByteSlice;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

/// Separates lines of a cell that the file has on one line.
pub const LINE_BREAK: char = '\r';

#[derive(Deserialize)]
struct Notebook<'a> {
    #[serde(borrow)]
    cells: Vec<Cell<'a>>,
}

#[derive(Deserialize)]
struct Cell<'a> {
    cell_type: String,
    #[serde(borrow)]
    source: &'a RawValue,
}

/// The lines of every cell, each with the number of the file's line that holds it. `None` if it is not a notebook.
///
/// A cell opens with a `# %%` line, and text that is not code becomes comments.
pub fn cell_lines(json: &str) -> Option<Vec<(u32, String)>> {
    parsed_lines(json).or_else(|| scanned_lines(json))
}

fn parsed_lines(json: &str) -> Option<Vec<(u32, String)>> {
    let notebook: Notebook = serde_json::from_str(json).ok()?;
    let mut counted = 0;
    let mut number = 1;
    let mut line_of = |value: &RawValue| {
        let start = value.get().as_ptr().addr() - json.as_ptr().addr();
        number += json.as_bytes().get(counted..start)?.find_iter("\n").count();
        counted = start;
        u32::try_from(number).ok()
    };
    let mut lines = Vec::new();
    for cell in notebook.cells {
        let (opening, prefix) = cell_markers(cell.cell_type == "code");
        lines.push((line_of(cell.source)?, opening.to_owned()));
        // The source is a list of strings, or one string.
        let parts = serde_json::from_str(cell.source.get()).unwrap_or_else(|_| vec![cell.source]);
        let mut is_unfinished = false;
        for part in parts {
            let number = line_of(part)?;
            let text: String = serde_json::from_str(part.get()).ok()?;
            for (index, line) in text.lines().enumerate() {
                match lines.last_mut().filter(|_| index == 0 && is_unfinished) {
                    Some((_, start)) => start.push_str(line),
                    None => lines.push((number, format!("{prefix}{line}"))),
                }
            }
            is_unfinished = !text.ends_with('\n') && (is_unfinished || !text.is_empty());
        }
    }
    Some(lines)
}

/// Finds the cells by Jupyter's usual layout, without parsing. This is for format 3, and for a file that is not valid
/// JSON.
fn scanned_lines(json: &str) -> Option<Vec<(u32, String)>> {
    let mut lines = Vec::new();
    let mut is_code = true;
    let mut is_in_cell = false;
    for (number, line) in (1..).zip(json.lines()) {
        let (opening, prefix) = cell_markers(is_code);
        let text = line.trim();
        if let Some(kind) = text.strip_prefix("\"cell_type\":") {
            is_code = kind.contains("\"code\"");
        } else if matches!(text, "\"source\": [" | "\"input\": [") {
            is_in_cell = true;
            lines.push((number, opening.to_owned()));
        } else if text.starts_with(']') {
            is_in_cell = false;
        } else if is_in_cell
            || ["<<<<<<<", "=======", ">>>>>>>"]
                .iter()
                .any(|it| line.starts_with(it))
        {
            let code =
                code_on(line).map_or_else(|| text.to_owned(), |code| format!("{prefix}{code}"));
            lines.push((number, code));
        }
    }
    lines.iter().find(|(_, line)| line.starts_with("# %%"))?;
    // Jupyter accepts `NaN`, which is not valid JSON.
    if serde_json::from_str::<IgnoredAny>(&json.replace("NaN", "0")).is_err() {
        lines.insert(
            0,
            (1, "# [The notebook's file is not valid JSON.]".to_owned()),
        );
    }
    Some(lines)
}

/// The line that opens a cell, and the prefix of each of its lines.
fn cell_markers(is_code: bool) -> (&'static str, &'static str) {
    if is_code {
        ("# %%", "")
    } else {
        ("# %% [markdown]", "# ")
    }
}

/// Joins the lines into a text that has each at its line number, with blank lines in between.
pub fn as_text(lines: &[(u32, String)]) -> String {
    let mut text = String::new();
    let mut at = 1;
    for (number, line) in lines {
        if *number == at && !text.is_empty() {
            text.push(LINE_BREAK);
        }
        text.extend((at..*number).map(|_| '\n'));
        text.push_str(line);
        at = *number;
    }
    text + "\n"
}

/// The code on one line of a notebook, for when only a hunk is available. `None` unless the line is a JSON string.
pub fn code_on(line: &str) -> Option<String> {
    let code: String = serde_json::from_str(line.trim().trim_end_matches(',')).ok()?;
    Some(code.trim_end_matches('\n').replace('\n', " "))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn cells_are_code_on_the_files_own_lines() {
        let notebook = json!({ "cells": [
            { "cell_type": "markdown", "source": "Totals\nby day" },
            { "cell_type": "code", "outputs": [{ "text": ["hidden"] }], "source": ["a = rows[\"sum\"]\n", "\n", "print(", "a)"] },
        ]});
        let json = serde_json::to_string_pretty(&notebook).unwrap();
        let text = as_text(&cell_lines(&json).unwrap());

        let line_of = |text: &str, words| text.lines().position(|line| line.contains(words));
        assert_eq!(
            line_of(&text, "a = rows[\"sum\"]"),
            line_of(&json, "a = rows")
        );
        assert_eq!(
            line_of(&text, "# Totals\r# by day"),
            line_of(&json, "Totals")
        );
        assert_eq!(line_of(&text, "print(a)"), line_of(&json, "print("));
        assert_eq!(line_of(&text, "hidden"), None);
        assert_eq!(cell_lines("<<<<<<< HEAD\n{}"), None);
    }

    #[test]
    fn the_cells_are_found_beside_a_merge_conflict() {
        let json = "{\n\"outputs\": [\n\"plot\"\n],\n\"source\": [\n<<<<<<< HEAD\n\"a = \\\"b\\\"\\n\",\n]";
        assert_eq!(
            as_text(&cell_lines(json).unwrap()),
            "# [The notebook's file is not valid JSON.]\n\n\n\n# %%\n<<<<<<< HEAD\na = \"b\"\n"
        );
    }
}
