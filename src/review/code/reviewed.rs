//! The masked text of the reviewed code, from the head or, for a bare patch, from its hunks.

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

    /// The lines of a file as it stands after the change. Empty if there is no such file.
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

    /// Whether the head or the change has this file.
    pub fn exists(&self, path: &str) -> bool {
        self.change.file(path).is_some() || !self.lines(path).is_empty()
    }

    /// The lines of the head, or with `removed` the old side of the file's hunks.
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

    /// Every place of a quote in the head, or with `removed` among the removed lines.
    pub fn find(&self, path: &str, quote: &str, removed: bool) -> Vec<Span> {
        let is_removed = |span: &Span| {
            self.change
                .file(path)
                .is_some_and(|file| file.removed().any(|line| span.holds(line.old)))
        };
        self.side(path, removed)
            .iter()
            .flat_map(|lines| lines.find(quote))
            .filter(|span| !removed || is_removed(span))
            .collect()
    }

    /// The places where a finding's quote stands as whole lines.
    pub fn occurrences(&self, finding: &Finding) -> Vec<Span> {
        self.find(&finding.file, &finding.quote, finding.removed)
            .into_iter()
            .filter(Span::is_whole)
            .collect()
    }

    pub fn id_of(&self, finding: &Finding) -> String {
        let earlier = self
            .occurrences(finding)
            .iter()
            .filter(|span| Some(span.line) < finding.line)
            .count();
        self.id_at(finding, earlier)
    }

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

    /// Numbered lines around a place.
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

/// Moves a finding to these lines.
pub fn put_at(finding: &mut Finding, span: &Span) {
    if finding.quote != span.text {
        finding.replacement = None;
    }
    finding.line = Some(span.line);
    finding.end_line = Some(span.end_line).filter(|end| *end > span.line);
    finding.quote.clone_from(&span.text);
    finding.tracking.quote_gone = false;
    finding.tracking.dropped_quote = None;
}
