//! What the checks and the agents raised, as grounded findings with ids and without duplicates.

use super::{answers::Claim, code::Code, ground::ground, merge};
use crate::{
    checks::{Exemption, Raised},
    config::Rules,
    record::{
        Category, Finding, Label, Severity, Verification, Withheld, WithheldReason, finding_id,
    },
    redact::mask,
};

#[derive(Default)]
pub struct Candidates {
    pub findings: Vec<Finding>,
    pub withheld: Vec<Withheld>,
}

impl Candidates {
    pub fn gather(
        code: &Code,
        rules: &Rules,
        intent: &str,
        raised: Vec<Raised>,
        claims: &[(String, Vec<Claim>)],
    ) -> Self {
        let mut candidates = Self::default();
        raised
            .into_iter()
            .for_each(|raised| candidates.add_raised(code, raised));
        let exempt: Vec<Withheld> = candidates.withheld.clone();
        let (mut ungrounded, mut excused) = (Vec::new(), Vec::new());
        for (agent, claim) in claims
            .iter()
            .flat_map(|(agent, claims)| claims.iter().map(move |claim| (agent, claim)))
        {
            match ground(code, intent, claim, agent) {
                Ok(finding) if is_excused(&finding, rules, &exempt) => excused.push(finding),
                Ok(finding) => candidates.findings.push(finding),
                Err(finding) => ungrounded.push(*finding),
            }
        }
        for (findings, reason) in [
            (ungrounded, WithheldReason::Ungrounded),
            (excused, WithheldReason::Exempt),
        ] {
            let withhold = |finding| Withheld {
                finding,
                reason,
                detail: String::new(),
            };
            candidates
                .withheld
                .extend(merge::duplicates(findings, &[]).into_iter().map(withhold));
        }
        Self {
            findings: merge::duplicates(candidates.findings, &rules.settings.blocking.categories),
            withheld: candidates.withheld,
        }
    }

    fn add_raised(
        &mut self,
        code: &Code,
        Raised {
            mut finding,
            exemption,
        }: Raised,
    ) {
        finding.id = code.id_of(&finding);
        let Some(exemption) = exemption else {
            return self.findings.push(finding);
        };
        self.findings
            .extend(exemption.added.then(|| question(&finding, &exemption)));
        self.withheld.push(Withheld {
            finding,
            reason: WithheldReason::Exempt,
            detail: mask(&exemption.reason).into(),
        });
    }
}

/// Its file is ignored, or it says again what a check was exempted from saying.
fn is_excused(finding: &Finding, rules: &Rules, exempt: &[Withheld]) -> bool {
    let ignored = finding.line.is_some() && rules.ignores(&finding.file);
    ignored
        || exempt.iter().any(|it| {
            it.finding.category == finding.category && merge::overlap(&it.finding, finding)
        })
}

fn question(exempted: &Finding, exemption: &Exemption) -> Finding {
    Finding {
        // Only an approval settles it, so it shares no thread with a defect in the same code.
        id: finding_id([exempted.id.as_str(), "exemption"]),
        severity: Severity::Medium,
        label: Label::Question,
        category: Category::Exemption.to_string(),
        description: format!(
            "This change exempts this code from the {} check, with the reason: \"{}\". Does that hold?",
            exempted.category,
            mask(&exemption.reason)
        ),
        remediation: Some(
            "Have a maintainer approve the exemption, or remove it and fix the code.".to_owned(),
        ),
        replacement: None,
        actionable: false,
        verification: Verification::Certain,
        ..exempted.clone()
    }
}
