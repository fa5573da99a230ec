//! The masked text of the reviewed code, from the head or, for a bare patch, from its hunks.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use super::sheet::{Sheet, Span, normalise};
use crate::{
    change::{Change, FileChange, Line},
    record::{Finding, finding_id},
    redact::mask,
};

pub struct Code {
    pub change: Arc<Change>,
    sheets: Mutex<HashMap<String, Arc<Vec<Sheet>>>>,
}

impl Code {
    pub fn new(change: Arc<Change>) -> Self {
        Self {
            change,
            sheets: Mutex::default(),
        }
    }

    /// The file as it stands after the change. Empty if there is none.
    pub fn sheets(&self, path: &str) -> Arc<Vec<Sheet>> {
        let mut sheets = self.sheets.lock().unwrap_or_else(PoisonError::into_inner);
        sheets
            .entry(path.to_owned())
            .or_insert_with(|| Arc::new(self.load(path)))
            .clone()
    }

    fn load(&self, path: &str) -> Vec<Sheet> {
        if let Some(text) = self
            .change
            .head
            .as_ref()
            .and_then(|head| head.text(path).ok()?)
        {
            return vec![Sheet::new(1, mask(&text).lines())];
        }
        let hunks = self
            .change
            .file(path)
            .into_iter()
            .flat_map(|file| &file.hunks);
        hunks
            .filter_map(|hunk| sheet_of(hunk.new_side().collect(), |line| line.new))
            .collect()
    }

    /// Every place of a quote, in the head or else among the removed lines.
    pub fn find(&self, path: &str, quote: &str, removed: bool) -> Vec<Span> {
        if !removed {
            return self
                .sheets(path)
                .iter()
                .flat_map(|sheet| sheet.find(quote))
                .collect();
        }
        let Some(file) = self.change.file(path) else {
            return Vec::new();
        };
        let sheets = file
            .hunks
            .iter()
            .filter_map(|hunk| sheet_of(hunk.old_side().collect(), |line| line.old));
        let spans = sheets.flat_map(|sheet| sheet.find(quote));
        spans
            .filter(|span| file.removed().any(|line| span.holds(line.old)))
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
        let sheets = self.sheets(path);
        let lines = sheets
            .iter()
            .flat_map(Sheet::numbered)
            .filter(|(number, _)| (first..=last).contains(number));
        lines
            .map(|(number, line)| format!("{number} {line}"))
            .collect()
    }
}

fn sheet_of(lines: Vec<&Line>, number: fn(&Line) -> u32) -> Option<Sheet> {
    Some(Sheet::new(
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
}

/// Moves a finding to where another one is.
pub fn put_with(finding: &mut Finding, other: &Finding) {
    finding.file.clone_from(&other.file);
    finding.quote.clone_from(&other.quote);
    (finding.line, finding.end_line, finding.removed) = (other.line, other.end_line, other.removed);
    finding.replacement = None;
}
