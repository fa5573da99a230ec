//! Locates the claims of the checks and the agents in the code, and applies exemptions.

use super::known::Known;
use crate::{
    checks::{self, Exemption, Raised},
    config::Rules,
    findings::{Finding, Source, Status, finding_id, group},
    policy::{may_block, withholds_approval},
    record::{Category, Label, Severity, Verification},
    redact::mask,
    review::{
        code::{ReviewedCode, ground},
        prompt::answers::Claim,
    },
    state::{DiscardReason, Discarded},
};

#[derive(Default)]
pub struct Claims {
    /// The claims to consider. Each is open, unlocated or exempt.
    pub claims: Vec<Finding>,
    /// The claims that are in an ignored file, or whose quote was not found.
    pub discarded: Vec<Discarded>,
}

impl Claims {
    /// Collects the claims of the checks (`raised`) and of the agents (`reported`, each with the agent's id).
    ///
    /// A claim whose quote is not found is discarded, unless it could block and its file exists. `intent` is the text
    /// that a claim about scope may quote.
    pub fn gather(
        code: &ReviewedCode,
        rules: &Rules,
        intent: &str,
        raised: Vec<Raised>,
        reported: &[(String, Claim)],
    ) -> Self {
        let mut gathered = Self::default();
        for Raised {
            mut finding,
            exemption,
        } in raised
        {
            finding.id = code.id_of(&finding);
            gathered.add(finding.with_claim(), exemption, rules);
        }
        let mut ungrounded = Vec::new();
        let mut ignored = Vec::new();
        for (agent, claim) in reported {
            let mut claim = ground(code, intent, claim, agent);
            if claim.label == Label::Question && withholds_approval(&claim, &rules.settings) {
                claim.verification = Verification::Unverified;
            }
            let is_unlocated = claim.status == Status::Unlocated;
            if claim.line.is_some() && rules.ignores(&claim.file) {
                ignored.push(claim);
            } else if is_unlocated
                && !(may_block(&claim, &rules.settings) && code.exists(&claim.file))
            {
                ungrounded.push(claim);
            } else {
                let exemption = exemption_of(code, &claim);
                gathered.add(claim, exemption, rules);
            }
        }
        for (claims, reason) in [
            (ungrounded, DiscardReason::Ungrounded),
            (ignored, DiscardReason::Ignored),
        ] {
            let claims = group(claims)
                .into_iter()
                .map(|group| group.into_finding(|_| true));
            gathered.discarded.extend(claims.map(|claim| Discarded {
                claim,
                reason: reason.clone(),
            }));
        }
        gathered
    }

    /// Marks a known finding as exempt if its file is ignored or a comment exempts its current lines.
    ///
    /// Comments are not looked up for a check's finding, because the check reports its exemptions itself.
    pub fn exempt(&mut self, known: &mut Known, code: &ReviewedCode, rules: &Rules) {
        let finding = &known.finding;
        if finding.status.is_closed() || known.exemption.is_some() {
            return;
        }
        if finding.line.is_some() && rules.ignores(&finding.file) {
            known.exemption = Some("Its file is ignored.".to_owned());
        } else if let Some(exemption) =
            exemption_of(code, finding).filter(|_| !finding.follows_check())
        {
            self.claims
                .extend(exemption_question(finding, &exemption, rules));
            known.exemption = Some(exemption.reason);
        }
    }

    fn add(&mut self, mut claim: Finding, exemption: Option<Exemption>, rules: &Rules) {
        if let Some(exemption) = exemption {
            self.claims
                .extend(exemption_question(&claim, &exemption, rules));
            claim.status = Status::Exempt(exemption.reason);
        }
        self.claims.push(claim);
    }
}

/// Returns the exemption that a comment on or above the finding's lines gives it.
fn exemption_of(code: &ReviewedCode, finding: &Finding) -> Option<Exemption> {
    let lines = checks::exemptable_lines(finding)?;
    let nearby = code.excerpt(&finding.file, lines.start().saturating_sub(1), *lines.end());
    if !nearby
        .iter()
        .any(|line| line.contains(checks::EXEMPTION_MARKER))
    {
        return None;
    }
    checks::exemption_of(
        &code.change,
        &finding.file,
        lines,
        finding.category.parse().ok()?,
    )
}

/// Returns a finding that asks a person to approve an exemption.
///
/// Returns `None` unless the change itself adds the exemption, and the exempted finding could prevent approval.
fn exemption_question(exempted: &Finding, exemption: &Exemption, rules: &Rules) -> Option<Finding> {
    let question = Finding {
        id: finding_id([exempted.id.as_str(), "exemption"]),
        severity: Severity::Medium,
        label: Label::Question,
        category: Category::Exemption.to_string(),
        file: exempted.file.clone(),
        line: exempted.line,
        end_line: exempted.end_line,
        quote: exempted.quote.clone(),
        title: "The change exempts code from a check".to_owned(),
        description: format!(
            "This change exempts this code from the {} check, with the reason: \"{}\". Does that hold?",
            exempted.category,
            mask(&exemption.reason)
        ),
        remediation: Some(
            "Have a maintainer approve the exemption, or remove it and fix the code.".to_owned(),
        ),
        found_by: vec![Source::Check(exempted.category.clone())],
        verification: Verification::Certain,
        ..Finding::default()
    };
    // An exempt issue is never verified, so the agent's severity is not reliable. Assume the worst.
    let mut at_worst = exempted.clone();
    if exempted.is_unverified() && !exempted.only_checks_found() {
        at_worst.severity = Severity::Critical;
    }
    (exemption.added && withholds_approval(&at_worst, &rules.settings))
        .then(|| question.with_claim())
}
