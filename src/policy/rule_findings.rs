//! Creates the findings that follow from the rules: unmet acceptance criteria and changes to protected paths.

use crate::{
    findings::{Finding, NO_FILE, Source, finding_id},
    record::{Category, Criterion, Judgement, Label, Severity, Verification},
    text,
};

/// The number of protected paths that a finding lists.
const PATHS_NAMED: usize = 10;

/// Returns whether a finding follows from the rules or is about the settings.
///
/// Every review reports such a finding again under the same id, so it is not tracked through the code.
pub fn is_rule_finding(finding: &Finding) -> bool {
    finding.found_by.contains(&Source::Policy) || finding.is_in(Category::Settings)
}

/// Returns a finding for each binding criterion that is unmet or could not be determined.
pub fn criteria_findings(criteria: &[Criterion]) -> Vec<Finding> {
    criteria
        .iter()
        .filter(|criterion| criterion.binding)
        .filter_map(criterion_finding)
        .collect()
}

/// Returns the unmet criterion that the gate reports if none of the `linked` issues has criteria.
pub fn no_criteria(linked: &[String]) -> Criterion {
    let explanation = match linked {
        [] => "It links no open issue that can be found. Add a line such as `Closes #12` to the description.".to_owned(),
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
    let (label, severity, title, opening) = match criterion.judgement {
        Judgement::Met => return None,
        Judgement::Unmet => (
            Label::Issue,
            Severity::High,
            "An acceptance criterion is not met",
            "Unmet criterion",
        ),
        Judgement::CannotTell => (
            Label::Question,
            Severity::Medium,
            "An acceptance criterion needs a person's check",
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
        title: title.to_owned(),
        description: format!("{opening}{source}: {}", criterion.text),
        remediation: Some(criterion.explanation.clone()).filter(|text| !text.is_empty()),
        actionable: label == Label::Issue,
        ..policy_finding(Category::AcceptanceCriteria)
    })
}

/// Returns the finding that asks a person to approve changes to protected `paths`, or `None` if there are none.
pub(super) fn protected_finding(paths: &[&str]) -> Option<Finding> {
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
        title: "Protected paths need a person's approval".to_owned(),
        description: format!(
            "The change touches protected paths, so a person has to approve it: {named}."
        ),
        ..policy_finding(Category::ProtectedPath)
    })
}

fn policy_finding(category: Category) -> Finding {
    Finding {
        category: category.to_string(),
        file: NO_FILE.into(),
        found_by: vec![Source::Policy],
        verification: Verification::Certain,
        ..Finding::default()
    }
}
