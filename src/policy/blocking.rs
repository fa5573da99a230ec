//! Decides which findings count against a change, under the settings `blocking.severity` and `blocking.categories`.

use super::is_rule_finding;
use crate::{
    config::Settings,
    findings::Finding,
    record::{Category, Label, Severity, Verification},
};

/// Returns whether the finding is an issue or a question whose severity and category count under the settings.
///
/// Only such a finding can keep the status from being green. The finding's status is not considered.
pub fn withholds_approval(finding: &Finding, settings: &Settings) -> bool {
    let blocking = &settings.blocking;
    let always_counts = is_rule_finding(finding) || !finding.may_be_dismissed();
    // Verification may raise an issue's severity. So an unverified issue counts from medium, even if
    // `blocking.severity` is higher.
    let min_severity = if always_counts || finding.is_unverified() {
        blocking.severity.min(Severity::Medium)
    } else {
        blocking.severity
    };
    finding.label >= Label::Question
        && finding.severity >= min_severity
        && (always_counts || is_in_blocking_category(finding, settings))
}

/// Returns whether `blocking.categories` is empty or covers the finding. `security` covers all security categories.
pub fn is_in_blocking_category(finding: &Finding, settings: &Settings) -> bool {
    let categories = &settings.blocking.categories;
    categories.is_empty()
        || is_in_any(finding, categories)
        || categories.contains(&Category::Security) && is_about_security(finding)
}

/// Returns whether only a fix or a teammate can clear the finding, so that the author's argument cannot.
pub fn needs_teammate(finding: &Finding) -> bool {
    finding.tracking.reopened
        || finding.severity == Severity::Critical
        || is_about_security(finding)
        || finding.verification == Verification::Certain
        || is_rule_finding(finding)
}

fn is_about_security(finding: &Finding) -> bool {
    use Category::{Authorization, HiddenUnicode, Injection, Secret, Security};
    let kinds = [Security, Injection, Authorization, Secret, HiddenUnicode];
    is_in_any(finding, &kinds)
}

/// Returns whether the finding is an issue that blocks, or that may block once it is verified.
pub fn may_block(finding: &Finding, settings: &Settings) -> bool {
    finding.label == Label::Issue && withholds_approval(finding, settings)
}

/// Returns whether the finding blocks the merge. An unverified issue does not: it needs a person's judgement.
pub(super) fn blocks_merge(finding: &Finding, settings: &Settings) -> bool {
    may_block(finding, settings) && !finding.is_unverified()
}

/// Returns whether the finding makes the commit hook fail.
///
/// An uncertain finding does so only if it is about a secret, because a committed secret stays in the history.
pub(super) fn blocks_commit(finding: &Finding, categories: &[Category]) -> bool {
    let is_established = match finding.verification {
        Verification::Certain => true,
        Verification::Confirmed => finding.label == Label::Issue,
        _ => false,
    };
    is_in_any(finding, categories) && (is_established || finding.is_in(Category::Secret))
}

fn is_in_any(finding: &Finding, categories: &[Category]) -> bool {
    categories.iter().any(|category| finding.is_in(*category))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        findings::Source,
        policy::testing::finding,
        record::{Label::*, Severity::*, Verification::*},
    };

    fn blocking_from(severity: Severity) -> Settings {
        let mut settings = Settings::default();
        settings.blocking.severity = severity;
        settings
    }

    #[rstest]
    #[case(finding(Issue, Low, Confirmed), [true, false, false])]
    #[case(finding(Issue, Medium, Confirmed), [true, true, false])]
    #[case(finding(Issue, Medium, Waived), [true, true, false])]
    #[case(finding(Issue, High, Certain), [true, true, true])]
    #[case(finding(Issue, Low, Unverified), [true, false, false])]
    #[case(finding(Issue, Medium, Unverified), [true, true, true])]
    #[case(finding(Question, Low, NotNeeded), [true, false, false])]
    #[case(finding(Question, Medium, NotNeeded), [true, true, false])]
    #[case(finding(Suggestion, Medium, NotNeeded), [false; 3])]
    fn blocking_severity_decides_which_findings_withhold_approval(
        #[case] finding: Finding,
        #[case] expected: [bool; 3],
    ) {
        let counts = |severity| withholds_approval(&finding, &blocking_from(severity));
        assert_eq!([Low, Medium, High].map(counts), expected);
    }

    #[rstest]
    #[case(High, Confirmed, "logic-error", false)]
    #[case(Critical, Confirmed, "logic-error", true)]
    #[case(High, Certain, "logic-error", true)]
    #[case(Low, Confirmed, "injection", true)]
    #[case(Medium, NotNeeded, "settings", true)]
    fn critical_security_certain_and_settings_findings_need_a_teammate(
        #[case] severity: Severity,
        #[case] verification: Verification,
        #[case] category: &str,
        #[case] expected: bool,
    ) {
        let mut finding = finding(Issue, severity, verification);
        finding.category = category.into();
        assert_eq!(needs_teammate(&finding), expected);
    }

    #[rstest]
    #[case("logic-error", "correctness", false)]
    #[case("security", "check:dependency-source", false)]
    #[case("acceptance-criteria", "policy", true)]
    #[case("exemption", "check:secret", true)]
    #[case("settings", "check:settings", true)]
    fn findings_from_the_rules_withhold_approval_under_any_settings(
        #[case] category: &str,
        #[case] source: &str,
        #[case] expected: bool,
    ) {
        let mut settings = blocking_from(Critical);
        settings.blocking.categories = vec![Category::Secret];
        let finding = Finding {
            category: category.into(),
            found_by: vec![Source::from(source)],
            ..finding(Question, Medium, Certain)
        };
        assert_eq!(withholds_approval(&finding, &settings), expected);
    }
}
