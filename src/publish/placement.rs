//! Places a finding in the diff, as an inline comment.

use crate::{
    change::{Change, Line, LineKind},
    files::StoredLines,
    findings::{Finding, NO_FILE},
    forge::{Anchor, Dialect, InlineComment},
    policy::Verdict,
    render::{self, Position, PullContext},
    snapshot::markers,
};

/// Returns the inline comment for a finding, or `None` if only the sticky comment can show it. `name` is the job's.
pub fn inline_comment(
    finding: &Finding,
    verdict: &Verdict,
    pull: &PullContext,
    change: &Change,
    dialect: Dialect,
    name: Option<&str>,
) -> Option<InlineComment> {
    let placed = place(finding, change);
    if placed.is_none()
        && (!dialect.unplaced_notes || finding.file == NO_FILE || finding.line.is_none())
    {
        return None;
    }
    let applicable = placed.as_ref().is_some_and(|it| it.is_whole_quote)
        && !finding.removed
        && !would_be_damaged(finding, change);
    let suggestion = applicable.then_some(dialect.suggestions);
    let markers = markers::thread(finding, name);
    Some(InlineComment {
        finding: finding.id.clone(),
        anchor: placed.map(|it| it.anchor),
        body: format!(
            "{markers}{}",
            render::inline_comment(finding, verdict, pull, Position::OnLines(suggestion))
        ),
        unplaced_body: format!(
            "{markers}{}",
            render::inline_comment(finding, verdict, pull, Position::Elsewhere)
        ),
    })
}

/// Returns whether the forge would change line endings, or drop a byte-order mark, when it applies the suggestion.
fn would_be_damaged(finding: &Finding, change: &Change) -> bool {
    let stored = || {
        let head = change
            .head
            .as_ref()
            .filter(|_| finding.replacement.is_some())?;
        let text = String::from_utf8(head.read(&finding.file).ok()??).ok()?;
        StoredLines::find(&text, finding.line?, &finding.quote)
    };
    stored().is_some_and(|lines| !lines.takes_suggestion())
}

/// The position of a finding in the diff.
struct Placement {
    anchor: Anchor,
    /// Whether the anchor covers all of the quoted lines. A suggestion can be applied only then.
    is_whole_quote: bool,
}

/// Places a finding on its quoted lines, in the first hunk that has any of them.
fn place(finding: &Finding, change: &Change) -> Option<Placement> {
    let file = change.file(&finding.file)?;
    let quoted = finding.lines()?;
    let number = |line: &Line| if finding.removed { line.old } else { line.new };
    let is_quoted = |line: &&Line| {
        (line.kind == LineKind::Removed) == finding.removed && quoted.contains(&number(line))
    };
    let shown = file.forge_hunks.as_ref().unwrap_or(&file.hunks);
    let (first, last) = shown.iter().find_map(|hunk| {
        Some((
            hunk.lines.iter().find(is_quoted)?,
            hunk.lines.iter().rfind(is_quoted)?,
        ))
    })?;
    let anchor = Anchor {
        path: file.path.clone(),
        old_path: file.old_path().to_owned(),
        old_line: (last.kind != LineKind::Added).then_some(last.old),
        new_line: (last.kind != LineKind::Removed).then_some(last.new),
        start_line: (number(first) < number(last)).then(|| number(first)),
    };
    Some(Placement {
        anchor,
        is_whole_quote: quoted == (number(first)..=number(last)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::testing::{pull, report_of};

    #[test]
    fn a_range_across_hunks_is_narrowed_and_loses_its_suggestion() {
        let patch = "--- a/a.rs\n+++ b/a.rs\n@@ -1,2 +1,3 @@\n+new\n one\n two\n@@ -9 +10 @@\n-old\n+newer\n";
        let change = Change::from_patch(patch.as_bytes()).unwrap();
        let comment = |line, end_line| {
            let finding = Finding {
                file: "a.rs".into(),
                line: Some(line),
                end_line,
                replacement: Some("better".into()),
                ..Finding::default()
            };
            let verdict = report_of(Vec::new()).verdict;
            inline_comment(&finding, &verdict, &pull(), &change, Dialect::GITHUB, None)
        };

        let across = comment(2, Some(10)).unwrap();
        let anchor = across.anchor.unwrap();
        assert_eq!(
            (anchor.start_line, anchor.old_line, anchor.new_line),
            (Some(2), Some(2), Some(3))
        );
        assert!(!across.body.contains("```suggestion"));
        assert!(
            comment(10, None)
                .unwrap()
                .body
                .contains("```suggestion\nbetter")
        );
        assert_eq!(comment(6, None), None);
    }
}
