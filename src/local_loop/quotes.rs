//! Finds the code that findings quote in the files of a tree.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use crate::{
    change::Change,
    digest::short_digest,
    findings::Finding,
    git::Tree,
    redact,
    review::code::{SearchableLines, Span},
};

/// Searches the files of one tree. Each file is read and masked only once, however many findings it has.
pub struct QuoteFinder {
    tree: Option<Tree>,
    /// The files that were read, by path. `None` means that the file is missing or unreadable.
    files: RefCell<HashMap<String, Option<Rc<File>>>>,
}

struct File {
    text: String,
    /// The lines with their secrets masked, as they are in quotes.
    masked: SearchableLines,
}

impl QuoteFinder {
    /// Creates a finder for `tree`. Without a tree, it finds nothing.
    pub fn new(tree: Option<Tree>) -> Self {
        Self {
            tree,
            files: RefCell::default(),
        }
    }

    /// Counts the copies of the finding's quote in its file.
    pub fn copies(&self, finding: &Finding) -> usize {
        self.count(&finding.file, &finding.quote)
    }

    /// Counts the copies of `code` in a file. Only complete lines match, and spacing is ignored.
    pub fn count(&self, path: &str, code: &str) -> usize {
        self.file(path).map_or(0, |file| file.find(code).count())
    }

    /// Identifies the block around each copy of the finding's quote. Returns a digest of the nearest line above the
    /// copy that is indented less, such as a function's signature.
    pub fn blocks(&self, finding: &Finding) -> Vec<String> {
        let Some(file) = self.file(&finding.file) else {
            return Vec::new();
        };
        let lines: Vec<&str> = file.masked.numbered().map(|(_, line)| line).collect();
        let indentation = |line: &str| line.find(|it: char| !it.is_whitespace());
        let block = |span: Span| {
            let own = indentation(&span.text).unwrap_or_default();
            let mut above = lines
                .iter()
                .take(if own > 0 { span.line as usize } else { 0 });
            let opening = above.rfind(|line| indentation(line).is_some_and(|it| it < own));
            short_digest(opening.iter().flat_map(|line| line.split_whitespace()))
        };
        file.find(&finding.quote).map(block).collect()
    }

    /// Returns the nearest lines above and below a finding that are not blank.
    pub fn neighbours(&self, finding: &Finding) -> Option<[Option<String>; 2]> {
        let file = self.file(&finding.file)?;
        let own = finding.lines()?;
        let mut lines = (1..)
            .zip(file.text.lines())
            .filter(|(_, line)| !line.trim().is_empty());
        let above = lines
            .clone()
            .take_while(|(number, _)| number < own.start())
            .last();
        let below = lines.find(|(number, _)| number > own.end());
        Some([above, below].map(|line| line.map(|(_, text)| text.trim().to_owned())))
    }

    fn file(&self, path: &str) -> Option<Rc<File>> {
        let read = || {
            let text = self.tree.as_ref()?.text(path).ok()??;
            let masked = SearchableLines::new(1, redact::mask_file(path, &text).lines());
            Some(Rc::new(File { text, masked }))
        };
        let mut files = self.files.borrow_mut();
        files.entry(path.to_owned()).or_insert_with(read).clone()
    }
}

impl File {
    fn find(&self, code: &str) -> impl Iterator<Item = Span> + use<> {
        self.masked.find(code).into_iter().filter(Span::is_whole)
    }
}

/// Searches the files before and after a change.
pub struct ChangeQuotes {
    pub base: QuoteFinder,
    pub head: QuoteFinder,
}

impl ChangeQuotes {
    pub fn new(change: &Change) -> Self {
        Self {
            base: QuoteFinder::new(change.base.clone()),
            head: QuoteFinder::new(change.head.clone()),
        }
    }

    /// Returns whether the change adds the quoted code or, for a finding on removed lines, removes it. This is false
    /// for a finding on older code, such as a caller that the change breaks.
    pub fn is_edited(&self, finding: &Finding) -> bool {
        let before = self.base.copies(finding);
        let after = self.head.copies(finding);
        if finding.removed {
            before > after
        } else {
            after > before
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::testing::TestRepo;

    #[test]
    fn quotes_in_the_same_file_are_found_with_one_read() {
        let repo = TestRepo::new();
        let tree = repo.commit(&[("a.py", "def a():\n    run()\ndef b():\n    run()\n")]);
        let finder = QuoteFinder::new(Some(tree));
        assert_eq!(finder.count("a.py", "run()"), 2);

        // Without the tree, only a file that was already read can be searched.
        let finder = QuoteFinder {
            tree: None,
            ..finder
        };
        assert_eq!(finder.count("a.py", "def b():"), 1);
    }
}
