//! Which findings count against a change, under `blocking.severity` and `blocking.categories`.

use super::is_rule_finding;
use crate::{
    config::Settings,
    findings::Finding,
    record::{Category, Label, Severity, Verification},
};

/// Whether the finding is an issue or a question that the settings count. Only such a one can keep the status from green.
pub fn withholds_approval(finding: &Finding, settings: &Settings) -> bool {
    let blocking = &settings.blocking;
    let always_counts = is_rule_finding(finding) || !finding.may_be_dismissed();
    // Verification may raise an issue's severity, so until then a higher setting does not let it pass.
    let least = if always_counts || finding.is_unverified() {
        blocking.severity.min(Severity::Medium)
    } else {
        blocking.severity
    };
    finding.label >= Label::Question
        && finding.severity >= least
        && (always_counts || is_in_blocking_category(finding, settings))
}

/// Whether `blocking.categories` is empty or covers the finding. `security` covers every category of that kind.
pub fn is_in_blocking_category(finding: &Finding, settings: &Settings) -> bool {
    let categories = &settings.blocking.categories;
    categories.is_empty()
        || is_in_any(finding, categories)
        || categories.contains(&Category::Security) && is_about_security(finding)
}

/// Whether the author's argument cannot withdraw the finding, so that only a fix or a teammate clears it.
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

/// Whether the finding is an issue that blocks, or that may once it is verified.
pub fn may_block(finding: &Finding, settings: &Settings) -> bool {
    finding.label == Label::Issue && withholds_approval(finding, settings)
}

pub(super) fn blocks_merge(finding: &Finding, settings: &Settings) -> bool {
    may_block(finding, settings) && !finding.is_unverified()
}

/// Whether the finding stops a commit. A guess does only if it is about a secret, which a commit cannot take back.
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
    fn what_counts_from_low_medium_and_high(#[case] finding: Finding, #[case] expected: [bool; 3]) {
        let counts = |severity| withholds_approval(&finding, &blocking_from(severity));
        assert_eq!([Low, Medium, High].map(counts), expected);
    }

    #[rstest]
    #[case(High, Confirmed, "logic-error", false)]
    #[case(Critical, Confirmed, "logic-error", true)]
    #[case(High, Certain, "logic-error", true)]
    #[case(Low, Confirmed, "injection", true)]
    #[case(Medium, NotNeeded, "settings", true)]
    fn what_the_author_cannot_argue_away(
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
    fn no_setting_discounts_what_follows_from_the_rules(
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
