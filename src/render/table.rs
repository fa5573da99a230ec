//! Aligns text in columns for a terminal.

use itertools::Itertools;

/// The limit on a column's width. A longer cell shifts only the rest of its own row.
const WIDEST_COLUMN: usize = 64;

pub fn table<const N: usize>(heads: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = std::iter::once(heads.map(str::to_owned))
        .chain(rows)
        .collect_vec();
    let widest = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or_default()
    };
    let widths: [usize; N] = std::array::from_fn(|column| widest(column).min(WIDEST_COLUMN));
    let line = |row: &[String; N]| {
        row.iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}"))
            .join("  ")
    };
    rows.iter()
        .map(|row| line(row).trim_end().to_owned())
        .join("\n")
}
