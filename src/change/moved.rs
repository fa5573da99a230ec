//! Finds moved code: blocks of lines that a change removes in one place and adds, unedited, in another.

use std::collections::{HashMap, VecDeque};

use super::{FileChange, Line, LineKind};

/// The length of the shortest move. Shorter blocks repeat by chance, and are cheap to review anyway.
const MIN_LINES: usize = 6;
/// How many removed blocks are compared with each added one.
const MAX_CANDIDATES: usize = 16;
/// How many removed lines, and how many added lines, are searched. Later ones never count as moved.
const MAX_EDITS: usize = 100_000;

#[derive(Debug, PartialEq, Eq)]
pub struct Move {
    /// The indices of the two files in the list that was given to `find`.
    pub from_file: usize,
    pub to_file: usize,
    pub old_line: u32,
    pub new_line: u32,
    pub length: u32,
    /// Whether every line's indentation changed in the same way. If not, the bytes are identical.
    pub reindented: bool,
}

/// An added or removed line.
struct EditedLine<'a> {
    file: usize,
    /// Identifies a group of edits that have no unchanged line between them.
    run: usize,
    number: u32,
    extension: &'a str,
    indent: &'a str,
    code: &'a str,
}

/// Returns the moves within and between `files`.
///
/// `exact` returns a line's exact text, or `None` if the line must never count as moved.
pub fn find<'a>(
    files: &[&'a FileChange],
    exact: impl Fn(&'a FileChange, &'a Line) -> Option<&'a str>,
) -> Vec<Move> {
    let [removed, added] =
        [LineKind::Removed, LineKind::Added].map(|kind| edits(files, kind, &exact));
    let mut starts: HashMap<_, VecDeque<usize>> = HashMap::new();
    for (at, window) in removed.windows(MIN_LINES).enumerate() {
        starts.entry(key(window)).or_default().push_back(at);
    }
    let mut taken = vec![false; removed.len()];
    let mut moves = Vec::new();
    let mut at = 0;
    while let Some(window) = added.get(at..at + MIN_LINES) {
        let best = starts.get_mut(&key(window)).and_then(|candidates| {
            while candidates.pop_front_if(|start| taken[*start]).is_some() {}
            let measured = candidates.iter().take(MAX_CANDIDATES).map(|&start| {
                let free = removed[start..]
                    .iter()
                    .zip(&taken[start..])
                    .take_while(|(_, taken)| !**taken);
                (start, common_run(free.map(|(edit, _)| edit), &added[at..]))
            });
            measured.rev().max_by_key(|(_, (length, _))| *length)
        });
        let Some((start, (length, reindented))) =
            best.filter(|(_, (length, _))| *length >= MIN_LINES)
        else {
            at += 1;
            continue;
        };
        let from = &removed[start];
        let to = &added[at];
        moves.push(Move {
            from_file: from.file,
            to_file: to.file,
            old_line: from.number,
            new_line: to.number,
            length: length as u32,
            reindented,
        });
        taken[start..start + length].fill(true);
        at += length;
    }
    moves
}

/// Returns the lines of `kind` in all files, up to `MAX_EDITS`.
fn edits<'a>(
    files: &[&'a FileChange],
    kind: LineKind,
    exact: &impl Fn(&'a FileChange, &'a Line) -> Option<&'a str>,
) -> Vec<EditedLine<'a>> {
    let mut edits = Vec::new();
    let mut run = 0;
    for (position, file) in files.iter().enumerate() {
        run += 1;
        let path = if kind == LineKind::Added {
            &file.path
        } else {
            file.old_path()
        };
        let extension = std::path::Path::new(path)
            .extension()
            .and_then(|text| text.to_str())
            .unwrap_or_default();
        for line in file.lines() {
            run += usize::from(line.kind == LineKind::Context);
            let Some(text) = (line.kind == kind).then(|| exact(file, line)).flatten() else {
                continue;
            };
            let (indent, code) =
                text.split_at(text.len() - text.trim_start_matches([' ', '\t']).len());
            let number = if kind == LineKind::Added {
                line.new
            } else {
                line.old
            };
            edits.push(EditedLine {
                file: position,
                run,
                number,
                extension,
                indent,
                code,
            });
            if edits.len() == MAX_EDITS {
                return edits;
            }
        }
    }
    edits
}

fn key<'a>(window: &[EditedLine<'a>]) -> [&'a str; MIN_LINES] {
    std::array::from_fn(|at| window[at].code)
}

/// Returns how many lines at the start of `removed` and `added` match, and whether their indentation changed.
fn common_run<'a>(
    removed: impl Iterator<Item = &'a EditedLine<'a>>,
    added: &[EditedLine],
) -> (usize, bool) {
    let mut length = 0;
    let mut origin = None;
    let mut shift = None;
    let mut blanks_differ = false;
    for (old, new) in removed.zip(added) {
        let step = |edit: &EditedLine| (edit.file, edit.number.wrapping_sub(length));
        let follows = *origin.get_or_insert((step(old), step(new))) == (step(old), step(new));
        // An edit in place is not a move. Nor is a copy to another language, where the text has another meaning.
        if !follows || old.run == new.run || old.extension != new.extension || old.code != new.code
        {
            break;
        }
        if old.code.trim().is_empty() {
            blanks_differ |= old.indent != new.indent;
        } else if *shift.get_or_insert(shift_between(old.indent, new.indent))
            != shift_between(old.indent, new.indent)
        {
            break;
        }
        length += 1;
    }
    (
        length as usize,
        blanks_differ || shift.is_some_and(|shift| shift != ("", "")),
    )
}

/// Returns the whitespace that was removed from the start of the indentation, and the whitespace that was added.
fn shift_between<'o, 'n>(old: &'o str, new: &'n str) -> (&'o str, &'n str) {
    let shared = old
        .bytes()
        .rev()
        .zip(new.bytes().rev())
        .take_while(|(old, new)| old == new)
        .count();
    (&old[..old.len() - shared], &new[..new.len() - shared])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::Change;

    fn block(indent: impl Fn(usize) -> usize) -> String {
        (0..20)
            .map(|step| format!("{}step({step})\n", " ".repeat(indent(step))))
            .collect()
    }

    fn moves_of(after: &[(&str, &str)]) -> Vec<(u32, u32, bool)> {
        let change = Change::of(&[("a.py", &block(|_| 0)), ("b.py", "")], after);
        let moves = find(&change.files.iter().collect::<Vec<_>>(), |_, line| {
            Some(&line.text)
        });
        moves
            .iter()
            .map(|found| (found.new_line, found.length, found.reindented))
            .collect()
    }

    #[test]
    fn a_move_records_whether_its_indentation_changed() {
        assert_eq!(
            moves_of(&[("a.py", ""), ("b.py", &block(|_| 0))]),
            [(1, 20, false)]
        );
        assert_eq!(
            moves_of(&[("a.py", ""), ("b.py", &block(|_| 4))]),
            [(1, 20, true)]
        );
    }

    #[test]
    fn one_line_indented_differently_is_an_edit() {
        let edited = block(|step| if step == 10 { 4 } else { 0 });
        assert_eq!(
            moves_of(&[("a.py", ""), ("b.py", &edited)]),
            [(1, 10, false), (12, 9, false)]
        );
    }

    #[test]
    fn a_copy_an_edit_in_place_and_another_language_are_not_moves() {
        let same = block(|_| 0);
        assert_eq!(
            moves_of(&[("a.py", ""), ("b.py", &same.repeat(2))]).len(),
            1
        );
        assert_eq!(moves_of(&[("a.py", &block(|_| 4))]), []);
        assert_eq!(moves_of(&[("a.py", ""), ("c.sh", &same)]), []);
    }
}
