//! Separates code from comments and strings, in one pass. A parser would be slower, and needs a whole, valid file.

use std::ops::Range;

use bstr::ByteSlice;

use super::file_kind::Language::{self, *};

#[derive(Default)]
pub struct Syntax {
    /// The text with spaces for its comments and for the content of its strings, so offsets stay the same.
    pub code: Vec<u8>,
    pub comments: Vec<Range<usize>>,
    /// The content of each string, without its quotes.
    pub strings: Vec<Range<usize>>,
}

enum Piece {
    Code,
    Comment {
        length: usize,
    },
    Literal {
        content: Range<usize>,
        length: usize,
    },
}

/// How many lines a string may span.
#[derive(Clone, Copy, PartialEq)]
enum Lines {
    One,
    Many,
}

impl Syntax {
    pub fn of(text: &[u8], language: Language) -> Self {
        let mut syntax = Self {
            code: text.to_vec(),
            ..Self::default()
        };
        let mut heredoc = None;
        let mut at = 0;
        while at < text.len() {
            let (before, rest) = text.split_at(at);
            if matches!(language, Ruby | Php) {
                heredoc = heredoc.or_else(|| heredoc_name(rest));
            }
            let piece = match heredoc.take_if(|_| rest[0] == b'\n') {
                Some(name) => heredoc_body(rest, name),
                None => piece(before, rest, language),
            };
            at += match piece {
                Piece::Code => 1,
                Piece::Comment { length } => {
                    syntax.comments.push(at..at + length);
                    length
                }
                Piece::Literal { content, length } => {
                    syntax.strings.push(at + content.start..at + content.end);
                    length
                }
            };
        }
        for span in syntax.comments.iter().chain(&syntax.strings) {
            syntax.code[span.clone()]
                .iter_mut()
                .filter(|byte| **byte != b'\n')
                .for_each(|byte| *byte = b' ');
        }
        syntax
    }

    /// The string that holds the byte at `offset`.
    pub fn string_at(&self, offset: usize) -> Option<&Range<usize>> {
        self.string_from(offset).filter(|it| it.start <= offset)
    }

    /// The first string that ends after `offset`.
    pub fn string_from(&self, offset: usize) -> Option<&Range<usize>> {
        self.strings
            .get(self.strings.partition_point(|it| it.end <= offset))
    }

    /// The comments that overlap `span`.
    pub fn comments_in(&self, span: Range<usize>) -> impl Iterator<Item = &Range<usize>> {
        let first = self
            .comments
            .partition_point(|comment| comment.end <= span.start);
        self.comments[first..]
            .iter()
            .take_while(move |comment| comment.start < span.end)
    }
}

/// Classifies the text at the start of `rest`.
fn piece(before: &[u8], rest: &[u8], language: Language) -> Piece {
    let starts_word = before.last().is_none_or(u8::is_ascii_whitespace);
    match (language, rest) {
        (Python | Ruby | Php | Elixir, [b'#', ..])
        | (JavaScript | Go | Rust | Java | Php, [b'/', b'/', ..])
        | (Sql, [b'-', b'-', ..]) => line_comment(rest),
        (Other | Prose, [b'#' | b';', ..] | [b'/', b'/', ..] | [b'-', b'-', b' ', ..])
            if starts_word =>
        {
            line_comment(rest)
        }
        (JavaScript | Go | Rust | Java | Php | Sql, [b'/', b'*', ..]) => block_comment(rest, "*/"),
        (Other | Prose, [b'/', b'*', b' ', ..]) => block_comment(rest, "*/"),
        (Other | Prose, [b'<', b'!', b'-', b'-', ..]) => block_comment(rest, "-->"),
        (Ruby, [b'=', b'b', b'e', b'g', b'i', b'n', ..]) if starts_word => {
            block_comment(rest, "\n=end")
        }
        (Python | Java | Elixir, [b'"', b'"', b'"', ..]) | (Python, [b'\'', b'\'', b'\'', ..]) => {
            escaped(rest, 3, Lines::Many)
        }
        (JavaScript, [b'`', ..]) | (Rust | Php | Elixir, [b'"', ..]) | (Php, [b'\'', ..]) => {
            escaped(rest, 1, Lines::Many)
        }
        (Go, [b'`', ..]) | (Sql, [b'\'', ..]) => raw(rest, 1, &rest[..1]),
        (Rust, [b'r', b'"' | b'#', ..]) => rust_raw_string(rest),
        // Any other apostrophe starts a lifetime.
        (Rust, [b'\'', b'\\', ..] | [b'\'', _, b'\'', ..]) => escaped(rest, 1, Lines::One),
        (Python | JavaScript | Go | Java | Ruby, [b'"' | b'\'', ..]) | (Other, [b'"', ..]) => {
            escaped(rest, 1, Lines::One)
        }
        (JavaScript | Ruby, [b'/', ..]) if expects_value(before) => escaped(rest, 1, Lines::One),
        _ => Piece::Code,
    }
}

fn line_comment(rest: &[u8]) -> Piece {
    Piece::Comment {
        length: rest.find_byte(b'\n').unwrap_or(rest.len()),
    }
}

fn block_comment(rest: &[u8], close: &str) -> Piece {
    Piece::Comment {
        length: rest[2..]
            .find(close)
            .map_or(rest.len(), |end| 2 + end + close.len()),
    }
}

/// A string with backslash escapes, delimited by its first `quotes` bytes.
///
/// A single-line string ends with its line at the latest, so a stray quote affects only that line.
fn escaped(rest: &[u8], quotes: usize, lines: Lines) -> Piece {
    let mut at = quotes;
    while at < rest.len() && (lines == Lines::Many || rest[at] != b'\n') {
        if rest[at..].starts_with(&rest[..quotes]) {
            return Piece::Literal {
                content: quotes..at,
                length: at + quotes,
            };
        }
        at += if rest[at] == b'\\' { 2 } else { 1 };
    }
    let length = at.min(rest.len());
    Piece::Literal {
        content: quotes..length,
        length,
    }
}

fn raw(rest: &[u8], opening: usize, close: &[u8]) -> Piece {
    let end = rest[opening..]
        .find(close)
        .map_or(rest.len(), |end| opening + end);
    Piece::Literal {
        content: opening..end,
        length: rest.len().min(end + close.len()),
    }
}

fn rust_raw_string(rest: &[u8]) -> Piece {
    let hashes = rest[1..].iter().take_while(|byte| **byte == b'#').count();
    match rest.get(1 + hashes) {
        Some(b'"') => raw(rest, hashes + 2, &[b"\"", &rest[1..=hashes]].concat()),
        _ => Piece::Code,
    }
}

/// Whether a value is expected after this text, so that a slash starts a regex and is not a division.
fn expects_value(before: &[u8]) -> bool {
    let before = before.trim_ascii_end();
    before
        .last()
        .is_none_or(|byte| b"(,=:[!&|?{;~".contains(byte))
        || before.ends_with(b"return")
}

fn heredoc_name(rest: &[u8]) -> Option<&[u8]> {
    let rest = rest.strip_prefix(b"<<")?;
    let name = &rest[rest
        .iter()
        .take_while(|byte| b"~-'\"".contains(byte))
        .count()..];
    let length = name
        .iter()
        .take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_')
        .count();
    name.first()?.is_ascii_uppercase().then(|| &name[..length])
}

fn heredoc_body(rest: &[u8], name: &[u8]) -> Piece {
    let lines = rest.lines_with_terminator().take_while(|line| {
        // PHP's closing name is followed by the rest of its statement.
        let after = line.trim_ascii().strip_prefix(name);
        !after.is_some_and(|after| after.first().is_none_or(|byte| b";,) ".contains(byte)))
    });
    let length = lines.map(<[u8]>::len).sum();
    Piece::Literal {
        content: 0..length,
        length,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_strings_are_blanked() {
        let cases = [
            (Python, "a = '''x\n'x''' # x\nb = \"\\\"x\""),
            (JavaScript, "a(/x'/, `x\nx`) /* x */ / b // x"),
            (Go, "a(`x\\`, '\"', b) // x"),
            (Rust, "fn a<'a>() { r#\"x\"x\"#; '\"'; b; \"x\nx\" }"),
            (Java, "a(\"\"\"\nx\"x\n\"\"\", b)"),
            (Ruby, "a(<<~SQL)\n x's\nSQL\n=begin\nx\n=end\nb # x"),
            (Php, "a('x\nx', <<<'SQL'\n x's\n SQL); /** x */ $b"),
            (Elixir, "a(\"\"\"\nx\"x\n\"\"\", b) # x"),
            (Sql, "a 'x''x\\' b -- x"),
        ];
        for (language, text) in cases {
            let code = Syntax::of(text.as_bytes(), language).code;
            assert!(
                !code.contains(&b'x') && code.contains(&b'a') && code.contains(&b'b'),
                "{}",
                code.as_bstr()
            );
            assert_eq!(code.lines().count(), text.lines().count());
        }
    }
}
