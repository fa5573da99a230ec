//! Findings that follow from the rules alone. They are made afresh for every verdict.

use crate::{
    record::{
        Category, Criterion, Finding, Judgement, Label, NO_FILE, Review, Severity, Verification,
        finding_id,
    },
    text,
};

const FINDER: &str = "policy";
const PATHS_NAMED: usize = 10;

pub fn is_own(finding: &Finding) -> bool {
    finding.is_in(Category::ProtectedPath) || finding.is_in(Category::AcceptanceCriteria)
}

pub fn add_own_findings(review: &mut Review, protected: &[&str]) {
    review
        .findings
        .retain(|finding| !is_own(finding) || !finding.found_by.iter().eq([FINDER]));
    review
        .withheld
        .retain(|withheld| !is_own(&withheld.finding));
    let criteria = review
        .criteria
        .iter()
        .filter(|criterion| criterion.binding)
        .filter_map(criterion_finding);
    review
        .findings
        .extend(criteria.chain(protected_finding(protected)));
}

/// What the gate holds a pull request to when there is nothing else to hold it to.
pub fn no_criteria(linked: &[String]) -> Criterion {
    let explanation = match linked {
        [] => "It links no issue that can be found. Add a line such as `Closes #12` to the description.".to_owned(),
        _ => format!("{} lists none. Add them under a heading `Acceptance criteria`.", linked.join(", ")),
    };
    Criterion {
        text: "The description links an issue that has acceptance criteria.".into(),
        binding: true,
        judgement: Judgement::Unmet,
        explanation,
        ..Criterion::default()
    }
}

fn criterion_finding(criterion: &Criterion) -> Option<Finding> {
    let (label, severity, opening) = match criterion.judgement {
        Judgement::Met => return None,
        Judgement::Unmet => (Label::Issue, Severity::High, "Unmet criterion"),
        Judgement::CannotTell => (
            Label::Question,
            Severity::Medium,
            "The change does not show this criterion met",
        ),
    };
    let source = if criterion.issue.is_empty() {
        String::new()
    } else {
        format!(" ({})", criterion.issue)
    };
    Some(Finding {
        id: finding_id([
            criterion.issue.as_str(),
            if criterion.digest.is_empty() {
                &criterion.text
            } else {
                &criterion.digest
            },
        ]),
        label,
        severity,
        description: format!("{opening}{source}: {}", criterion.text),
        remediation: Some(criterion.explanation.clone()).filter(|text| !text.is_empty()),
        actionable: label == Label::Issue,
        ..own(Category::AcceptanceCriteria)
    })
}

fn protected_finding(paths: &[&str]) -> Option<Finding> {
    let named = text::some_of(
        paths.iter().map(|path| format!("`{path}`")),
        PATHS_NAMED,
        paths.len(),
    );
    Some(Finding {
        id: finding_id(["protected-path"]),
        file: (*paths.first()?).to_owned(),
        label: Label::Question,
        severity: Severity::Medium,
        description: format!(
            "The change touches protected paths, so a person has to approve it: {named}."
        ),
        ..own(Category::ProtectedPath)
    })
}

fn own(category: Category) -> Finding {
    Finding {
        category: category.to_string(),
        file: NO_FILE.into(),
        found_by: vec![FINDER.into()],
        verification: Verification::Certain,
        ..Finding::default()
    }
}
