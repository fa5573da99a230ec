//! Notes that show the first changed lines of data files and snapshots which are too large to review.

use super::{
    diff_text::row,
    notes::{Note, Notes, clipped},
};
use crate::change::FileChange;

const FILES: usize = 20;
const LINES: usize = 5;
const LINE_BYTES: usize = 200;

pub fn notes(files: &[&FileChange]) -> Notes {
    let mut notes = Notes::default();
    let with_new_lines = files.iter().filter(|file| file.added().next().is_some());
    for file in with_new_lines.take(FILES) {
        let rows = file.added().take(LINES);
        let rows = rows.map(|line| row(line.new, '+', &clipped(&line.text, LINE_BYTES)));
        let title = format!("A sample of {}, which is not reviewed", file.path);
        notes.add(
            None,
            Note::new("samples", &title, &rows.collect::<String>()),
        );
    }
    notes
}
