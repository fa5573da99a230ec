//! The report for a terminal or a CI log.

use std::iter::zip;

use super::{Report, bug_note, measures::measures};
use crate::{
    eval::{
        compare::Comparison,
        score::{BugScore, CaseScore, Catch, Standing},
    },
    render::inert,
};

impl Report {
    pub fn text(&self) -> String {
        let cases = &self.scores.cases;
        let mut sections = vec![
            section(
                "Missed",
                cases.iter().flat_map(|case| bugs(case, Catch::Missed)),
            ),
            section(
                "Doubtful: a finding is at the bug's place, but may be about another defect",
                cases.iter().flat_map(doubts),
            ),
            section(
                "Unmatched: counted as unfounded until you mark them as true",
                cases.iter().flat_map(unmatched),
            ),
        ];
        if sections[1..].iter().any(|lines| !lines.is_empty()) {
            sections.push(vec![format!(
                "Answer the questions about these in {}, then run `fs-review eval report`.",
                self.judgements
            )]);
        }
        let approved = self.approved_bugs().map(|(id, bug)| known_bug(id, bug));
        sections.push(section("Approved, with a known bug", approved));
        sections.extend(self.comparison.as_ref().map(compared));
        sections.push(self.warnings());
        sections.push(self.figures());
        sections.push(
            self.failures
                .iter()
                .map(|failure| format!("Failed: {failure}."))
                .collect(),
        );
        let sections = sections
            .iter()
            .filter(|lines| !lines.is_empty())
            .map(|lines| lines.join("\n"));
        inert::terminal(&sections.collect::<Vec<_>>().join("\n\n")) + "\n"
    }

    fn figures(&self) -> Vec<String> {
        let rows = measures(&self.scores.figures)
            .into_iter()
            .map(|measure| row(measure.name, &measure.value(), &measure.interval()));
        [
            self.headline(),
            self.subtitle(),
            row("", "", "95% interval"),
        ]
        .into_iter()
        .chain(rows)
        .collect()
    }
}

fn row(name: &str, first: &str, second: &str) -> String {
    format!("  {name:<28}{first:>9}   {second}")
        .trim_end()
        .to_owned()
}

fn section(title: &str, lines: impl Iterator<Item = String>) -> Vec<String> {
    let lines: Vec<_> = lines.collect();
    if lines.is_empty() {
        lines
    } else {
        [vec![title.to_owned()], lines].concat()
    }
}

fn entry(lead: &str, place: &str, text: &str) -> String {
    format!("  {}", inert::one_line(&format!("{lead} {place}: {text}")))
}

fn bugs(case: &CaseScore, result: Catch) -> impl Iterator<Item = String> {
    let bugs = case.bugs.iter().filter(move |bug| bug.result == result);
    bugs.map(|bug| known_bug(&case.id, bug))
}

fn known_bug(case: &str, bug: &BugScore) -> String {
    entry(case, &bug.place, &bug.what) + bug_note(bug)
}

fn doubts(case: &CaseScore) -> impl Iterator<Item = String> {
    let findings = case
        .findings
        .iter()
        .filter(|finding| finding.standing == Standing::Doubtful);
    let findings = findings.map(|finding| {
        format!(
            "  {}",
            entry("found at", &finding.place, &finding.description)
        )
    });
    bugs(case, Catch::Doubtful).chain(findings.filter(|_| case.bugs_that_are(Catch::Doubtful) > 0))
}

fn unmatched(case: &CaseScore) -> impl Iterator<Item = String> {
    let findings = case
        .findings
        .iter()
        .filter(|finding| finding.standing == Standing::Unmatched);
    findings.map(|finding| entry(&case.id, &finding.place, &finding.description))
}

fn compared(comparison: &Comparison) -> Vec<String> {
    let pairs = zip(measures(&comparison.before), measures(&comparison.after));
    let rows = pairs.map(|(before, after)| row(before.name, &before.value(), &after.value()));
    let cases = comparison
        .differences
        .iter()
        .map(|case| format!("  {}: {}", case.id, case.describe()));
    let heading = [
        format!("Against the baseline: {}", comparison.subtitle()),
        row("", "baseline", "this run"),
    ];
    heading.into_iter().chain(rows).chain(cases).collect()
}
