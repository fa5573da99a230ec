//! Shortens a diff to the rows that are most relevant to a subject, measured by the words that they share with it.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::batch::{Piece, text_bytes};
use crate::symbols::{is_distinctive, words_in};

/// The shortest row that can count as quoted. A shorter one can be in the subject's text by chance.
const MIN_QUOTED_BYTES: usize = 12;
/// The weight of an identifier of several words, such as `retry_limit`, relative to a plain word.
const DISTINCTIVE_WEIGHT: f64 = 3.0;

/// What the excerpts should be about.
pub struct Subject<'a> {
    pub text: &'a str,
    /// Symbol names. Rows that contain one are preferred to rows that only share words with the text.
    pub names: &'a [String],
    /// How many rows are shown on each side of a row that is picked.
    pub margin: usize,
}

struct Row<'a> {
    piece: usize,
    text: &'a str,
    /// The words of the subject that the row contains.
    shared: Vec<&'a str>,
}

/// How relevant the row at `index` is. The fields are compared in this order.
struct Relevance {
    has_name: bool,
    is_quoted: bool,
    score: f64,
    index: usize,
}

/// Returns the parts of `pieces` that are most relevant to the subject, in their original order and within `max_bytes`.
/// If all pieces fit, they are returned unchanged.
pub fn excerpts(pieces: Vec<Piece>, subject: &Subject, max_bytes: usize) -> Vec<Piece> {
    if text_bytes(&pieces) <= max_bytes {
        return pieces;
    }
    let rows = rows(&pieces, subject);
    let is_shown = choose(&rows, subject, max_bytes);
    let runs = rows
        .iter()
        .zip(is_shown)
        .chunk_by(|(row, is_shown)| is_shown.then_some(row.piece));
    runs.into_iter()
        .filter_map(|(piece, run)| {
            Some(pieces[piece?].with_lines(&run.map(|(row, _)| row.text).collect_vec()))
        })
        .collect()
}

fn rows<'a>(pieces: &'a [Piece], subject: &Subject) -> Vec<Row<'a>> {
    let names = subject.names.iter().map(String::as_str);
    let wanted: HashSet<&str> = words_in(subject.text).chain(names).collect();
    let row = |piece, text| Row {
        piece,
        text,
        shared: words_in(text)
            .filter(|word| wanted.contains(word))
            .unique()
            .collect(),
    };
    (0..)
        .zip(pieces)
        .flat_map(|(index, piece)| piece.text.lines().map(move |text| row(index, text)))
        .collect()
}

/// Returns for each row whether it is shown.
///
/// Rows that are quoted or contain a name are added first, without margins, in up to half of the space. Otherwise the
/// margins of the first rows could use all of it.
fn choose(rows: &[Row], subject: &Subject, max_bytes: usize) -> Vec<bool> {
    let ranked = ranked(rows, subject);
    let mut is_shown = vec![false; rows.len()];
    let mut used = 0;
    let exact = ranked.iter().filter(|it| it.has_name || it.is_quoted);
    let without_margins = exact.map(|it| (it.index, 0, max_bytes / 2));
    let with_margins = ranked
        .iter()
        .map(|it| (it.index, subject.margin, max_bytes));
    for (index, margin, limit) in without_margins.chain(with_margins) {
        let window = (index.saturating_sub(margin)..rows.len().min(index + margin + 1))
            .filter(|at| rows[*at].piece == rows[index].piece && !is_shown[*at])
            .collect_vec();
        let size: usize = window.iter().map(|at| rows[*at].text.len() + 1).sum();
        if used + size <= limit {
            used += size;
            window.into_iter().for_each(|at| is_shown[at] = true);
        }
    }
    is_shown
}

/// Returns the rows that have something in common with the subject, the most relevant first. Rare words weigh more.
fn ranked(rows: &[Row], subject: &Subject) -> Vec<Relevance> {
    let counts: HashMap<&str, usize> = rows.iter().flat_map(|row| row.shared.clone()).counts();
    let weight = |word: &&str| {
        let rarity = (1.0 + rows.len() as f64 / counts[word] as f64).ln();
        match is_distinctive(word) {
            true => rarity * DISTINCTIVE_WEIGHT,
            false => rarity,
        }
    };
    let quoted: HashSet<&str> = subject.text.lines().map(str::trim).collect();
    let names: HashSet<&str> = subject.names.iter().map(String::as_str).collect();
    let relevance = |(index, row): (usize, &Row)| {
        let code = row
            .text
            .trim_start_matches(|it: char| it == ' ' || it.is_ascii_digit());
        let code = code.strip_prefix(['+', '-']).unwrap_or(code).trim();
        Relevance {
            has_name: row.shared.iter().any(|word| names.contains(word)),
            is_quoted: code.len() >= MIN_QUOTED_BYTES && quoted.contains(code),
            score: row.shared.iter().map(weight).sum(),
            index,
        }
    };
    let all = rows.iter().enumerate().map(relevance);
    all.filter(|it| it.is_quoted || it.score > 0.0)
        .sorted_by(|one, other| {
            (other.has_name, other.is_quoted)
                .cmp(&(one.has_name, one.is_quoted))
                .then(other.score.total_cmp(&one.score))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn piece(path: &str, special: &[(usize, &str)]) -> Piece {
        let row = |number: usize| {
            let code = special.iter().find(|(at, _)| *at == number);
            let code = code.map_or("return other(value)", |(_, code)| code);
            format!("{number:>4} + {code}")
        };
        Piece {
            path: path.into(),
            heading: path.into(),
            text: (1..=100).map(row).join("\n").into(),
        }
    }

    fn first_rows(subject: &Subject, max_bytes: usize) -> Vec<String> {
        let pieces = vec![
            piece("a", &[(50, "total = retry_limit * 2")]),
            piece("b", &[(1, "send(value)"), (70, "close_all(handles)")]),
        ];
        let shown = excerpts(pieces, subject, max_bytes);
        assert!(shown.iter().map(|it| it.text.len()).sum::<usize>() <= max_bytes);
        let start = |it: &Piece| format!("{}:{}", it.path, it.text[..4].trim());
        shown.iter().map(start).collect()
    }

    #[test]
    fn names_come_first_then_quoted_rows_then_rare_words() {
        let subject = Subject {
            text: "close_all(handles)\nIt may return a value above the retry_limit.",
            names: &["send".to_owned()],
            margin: 2,
        };
        assert_eq!(first_rows(&subject, 80), ["b:1"]);
        assert_eq!(first_rows(&subject, 110), ["b:1", "b:70"]);
        assert_eq!(first_rows(&subject, 210), ["b:1", "b:68"]);
        assert_eq!(first_rows(&subject, 350), ["a:48", "b:1", "b:68"]);
        assert_eq!(first_rows(&subject, 10_000), ["a:1", "b:1"]);
    }
}
