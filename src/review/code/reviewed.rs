//! Gives access to the reviewed code, with secrets masked.
//!
//! The text comes from the head commit. For a patch without a repository, it comes from the hunks.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use super::lines::{SearchableLines, Span, normalise};
use crate::{
    change::{Change, FileChange, Line},
    findings::{Finding, finding_id},
    redact,
};

/// The files of a change. Each is loaded when it is first needed, and then cached.
pub struct ReviewedCode {
    pub change: Arc<Change>,
    files: Mutex<HashMap<String, Arc<Vec<SearchableLines>>>>,
}

impl ReviewedCode {
    pub fn new(change: Arc<Change>) -> Self {
        Self {
            change,
            files: Mutex::default(),
        }
    }

    /// Returns the lines of a file after the change: one block, or one for each hunk of a patch. The list is empty if
    /// there is no such file.
    pub fn lines(&self, path: &str) -> Arc<Vec<SearchableLines>> {
        let mut files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        files
            .entry(path.to_owned())
            .or_insert_with(|| Arc::new(self.load(path)))
            .clone()
    }

    fn load(&self, path: &str) -> Vec<SearchableLines> {
        if let Some(text) = self
            .change
            .head
            .as_ref()
            .and_then(|head| redact::read(head, path).ok()?)
        {
            return vec![SearchableLines::new(1, text.lines())];
        }
        let hunks = self
            .change
            .file(path)
            .into_iter()
            .flat_map(|file| &file.hunks);
        hunks
            .filter_map(|hunk| searchable(hunk.new_side().collect(), |line| line.new))
            .collect()
    }

    /// Returns whether the head or the change has this file.
    pub fn exists(&self, path: &str) -> bool {
        self.change.file(path).is_some() || !self.lines(path).is_empty()
    }

    /// Returns the lines of the head. If `removed` is set, returns the old side of the file's hunks instead.
    pub fn side(&self, path: &str, removed: bool) -> Arc<Vec<SearchableLines>> {
        if !removed {
            return self.lines(path);
        }
        let hunks = self
            .change
            .file(path)
            .into_iter()
            .flat_map(|file| &file.hunks);
        Arc::new(
            hunks
                .filter_map(|hunk| searchable(hunk.old_side().collect(), |line| line.old))
                .collect(),
        )
    }

    /// Returns every match of a quote in the head. If `removed` is set, searches the removed lines instead.
    pub fn find(&self, path: &str, quote: &str, removed: bool) -> Vec<Span> {
        let is_removed = |span: &Span| {
            self.change
                .file(path)
                .is_some_and(|file| file.removed().any(|line| span.contains_line(line.old)))
        };
        self.side(path, removed)
            .iter()
            .flat_map(|lines| lines.find(quote))
            .filter(|span| !removed || is_removed(span))
            .collect()
    }

    /// Returns the matches of a finding's quote that cover whole lines.
    pub fn occurrences(&self, finding: &Finding) -> Vec<Span> {
        self.find(&finding.file, &finding.quote, finding.removed)
            .into_iter()
            .filter(Span::is_whole)
            .collect()
    }

    /// Returns the id for a finding at its current location.
    pub fn id_of(&self, finding: &Finding) -> String {
        let earlier = self
            .occurrences(finding)
            .iter()
            .filter(|span| Some(span.line) < finding.line)
            .count();
        self.id_at(finding, earlier)
    }

    /// Returns the id that a finding has at this occurrence of its quote, counted from 0.
    ///
    /// The id is made from the file's old path and the quote, so it survives a rename and shifted lines.
    pub fn id_at(&self, finding: &Finding, occurrence: usize) -> String {
        let file = self
            .change
            .file(&finding.file)
            .map_or(finding.file.as_str(), FileChange::old_path);
        let side = if finding.removed { "-" } else { "" };
        finding_id([
            file,
            &normalise(&finding.quote),
            &format!("{side}{occurrence}"),
        ])
    }

    /// Returns the lines from `first` to `last`, each with its number in front.
    pub fn excerpt(&self, path: &str, first: u32, last: u32) -> Vec<String> {
        let files = self.lines(path);
        let lines = files
            .iter()
            .flat_map(SearchableLines::numbered)
            .filter(|(number, _)| (first..=last).contains(number));
        lines
            .map(|(number, line)| format!("{number} {line}"))
            .collect()
    }
}

fn searchable(lines: Vec<&Line>, number: fn(&Line) -> u32) -> Option<SearchableLines> {
    Some(SearchableLines::new(
        number(lines.first()?),
        lines.iter().map(|line| line.text.as_str()),
    ))
}

/// Moves a finding to these lines. Its replacement is dropped if the quoted text changes.
pub fn move_to_span(finding: &mut Finding, span: &Span) {
    if finding.quote != span.text {
        finding.replacement = None;
    }
    finding.line = Some(span.line);
    finding.end_line = Some(span.end_line).filter(|end| *end > span.line);
    finding.quote.clone_from(&span.text);
    finding.tracking.quote_gone = false;
    finding.tracking.dropped_quote = None;
}
