//! Splits a diff into batches that fit in a model's context window. Nothing is truncated.

use std::{collections::BTreeSet, sync::Arc};

use itertools::Itertools;

use crate::{change::FileChange, context::Context, redact::mask};

/// The space to allow for the markup around a piece's heading.
const HEADING_BYTES: usize = 32;

/// A hunk, or a part of one, formatted for a prompt.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    pub path: Arc<str>,
    /// The path, and what happened to the file.
    pub heading: Arc<str>,
    pub text: Arc<str>,
}

/// The pieces that go in one prompt.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub pieces: Vec<Piece>,
    /// The maximum size in bytes of the diff and its context together.
    pub limit: usize,
}

/// The result of `pack`.
#[derive(Default)]
pub struct Packed {
    pub batches: Vec<Batch>,
    /// Single lines that are too long for any batch.
    pub too_long: Vec<Piece>,
}

/// Formats a file's diff for a prompt.
pub fn pieces(context: &Context, file: &FileChange) -> Vec<Piece> {
    let path: Arc<str> = file.path.as_str().into();
    let heading: Arc<str> = heading(file).into();
    let piece = |text: String| Piece {
        path: path.clone(),
        heading: heading.clone(),
        text: text.into(),
    };
    context.diff_text(file).into_iter().map(piece).collect()
}

/// Returns the file's path and what happened to it.
///
/// Line breaks are escaped, so that a path cannot imitate the heading of another file.
pub fn heading(file: &FileChange) -> String {
    let from = file
        .renamed_from
        .as_ref()
        .map(|old| format!(" from {old}"))
        .unwrap_or_default();
    mask(&format!("{} ({}{from})", file.path, file.status)).replace('\n', "\\n")
}

/// Returns the size of the pieces' text, without their headings.
pub fn text_bytes(pieces: &[Piece]) -> usize {
    pieces.iter().map(|piece| piece.text.len()).sum()
}

impl Piece {
    fn size(&self) -> usize {
        self.heading.len() + HEADING_BYTES + self.text.len()
    }

    /// Returns a piece of the same file with these lines.
    pub fn with_lines(&self, lines: &[&str]) -> Self {
        Self {
            text: lines.join("\n").into(),
            ..self.clone()
        }
    }

    fn halves(&self) -> Option<[Self; 2]> {
        let lines = self.text.lines().collect_vec();
        let (first, second) = lines.split_at(lines.len() / 2);
        (!first.is_empty()).then(|| [self.with_lines(first), self.with_lines(second)])
    }

    /// Splits the piece into parts that each fit in a batch with this `limit`.
    ///
    /// `pack` would split it too. Doing it first lets all agents share one copy of the parts.
    pub fn split_for(self, limit: usize) -> Vec<Self> {
        self.split_to(max_diff_bytes(limit))
    }

    fn split_to(self, max_bytes: usize) -> Vec<Self> {
        match (self.size() > max_bytes).then(|| self.halves()).flatten() {
            Some(halves) => halves
                .into_iter()
                .flat_map(|half| half.split_to(max_bytes))
                .collect(),
            None => vec![self],
        }
    }
}

/// Returns how much of a batch the diff may use. A third is reserved for the context.
fn max_diff_bytes(limit: usize) -> usize {
    limit / 3 * 2
}

/// Packs the pieces into batches, in order. A file that fits in one batch is never split between two.
pub fn pack(pieces: Vec<Piece>, limit: usize) -> Packed {
    let max_bytes = max_diff_bytes(limit);
    let split = pieces
        .into_iter()
        .flat_map(|piece| piece.split_to(max_bytes));
    let (pieces, too_long): (Vec<_>, Vec<_>) = split.partition(|piece| piece.size() <= max_bytes);
    let mut batches: Vec<Batch> = Vec::new();
    let mut left = 0;
    for file in pieces.chunk_by(|one, next| one.path == next.path) {
        let size: usize = file.iter().map(Piece::size).sum();
        if size > left && size <= max_bytes {
            left = 0;
        }
        for piece in file {
            match batches.last_mut().filter(|_| piece.size() <= left) {
                Some(batch) => batch.pieces.push(piece.clone()),
                None => {
                    batches.push(Batch {
                        pieces: vec![piece.clone()],
                        limit,
                    });
                    left = max_bytes;
                }
            }
            left -= piece.size();
        }
    }
    Packed { batches, too_long }
}

impl Batch {
    pub fn size(&self) -> usize {
        self.pieces.iter().map(Piece::size).sum()
    }

    pub fn paths(&self) -> BTreeSet<&str> {
        self.pieces.iter().map(|piece| &*piece.path).collect()
    }

    /// Splits the batch in two, for a model that rejected it as too long. Returns `None` for a single line.
    pub fn halves(&self) -> Option<[Self; 2]> {
        let halves = match &self.pieces[..] {
            [] => return None,
            [only] => only.halves()?.map(|half| vec![half]),
            pieces => <[_; 2]>::from(pieces.split_at(pieces.len() / 2)).map(<[Piece]>::to_vec),
        };
        Some(halves.map(|pieces| Self {
            pieces,
            limit: self.limit / 2,
        }))
    }

    /// Returns the diff with one heading for each file.
    pub fn text(&self) -> String {
        let files = self.pieces.chunk_by(|one, next| one.path == next.path);
        let show = |file: &[Piece]| {
            let hunks = file
                .iter()
                .map(|piece| piece.text.trim_end_matches('\n'))
                .join("\n\n");
            format!("## {}\n{hunks}", file[0].heading)
        };
        files.map(show).join("\n\n")
    }

    /// Returns the diff with a numbered heading for each piece, so that an answer can refer to it.
    pub fn numbered_text(&self) -> String {
        let show = |(number, piece): (usize, &Piece)| {
            format!("## Hunk {number}: {}\n{}", piece.heading, piece.text)
        };
        (1..).zip(&self.pieces).map(show).join("\n\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_in_one_batch_that_fits_or_is_reported() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let piece = |index: usize| {
                let text = (0..random.usize(1..30))
                    .map(|n| format!("{index}.{n}{}", "x".repeat(random.usize(..150))));
                let path: Arc<str> = format!("file{}", index / 3).into();
                Piece {
                    heading: path.clone(),
                    path,
                    text: text.collect_vec().join("\n").into(),
                }
            };
            let pieces = (0..9).map(piece).collect_vec();
            let limit = random.usize(..3000);
            let packed = pack(pieces.clone(), limit);

            assert!(
                packed
                    .batches
                    .iter()
                    .all(|batch| batch.numbered_text().len() <= limit)
            );
            assert!(
                packed
                    .too_long
                    .iter()
                    .all(|piece| piece.text.lines().count() == 1)
            );
            let halved = packed
                .batches
                .iter()
                .flat_map(|batch| batch.halves().map_or(vec![batch.clone()], Vec::from));
            let kept = halved
                .flat_map(|batch| batch.pieces)
                .chain(packed.too_long)
                .collect_vec();
            let lines = |pieces: &[Piece]| {
                pieces
                    .iter()
                    .flat_map(|it| it.text.lines().map(str::to_owned))
                    .sorted()
                    .collect_vec()
            };
            assert_eq!(lines(&kept), lines(&pieces));
        }
    }
}
